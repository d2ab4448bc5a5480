/* The map family in GPU style. Neighbouring items take neighbouring vectors along the target's innermost index. An item
 * whose points are all in the interior runs with no tests, and any other takes them one by one. Folds run in each lane.
 */
#include "schedule/map/map.h"

#include "ir/value/index.h"
#include "schedule/gpu/items.h"

enum { SCALARS_FOR_EACH_ITEM = 4, FOLD_UNROLL = 4, SHORTEST_SHARED_ROW = 512 };

/* From one of an item's vectors to the next. */
static int64_t spacing_of(const map_shares *shares)
{
    return shares->vectors > 1 ? ITEMS_WARP : 1;
}

static ir_node *segments_in_row(ir_graph *g, const map_shares *shares)
{
    return ir_ceildiv(g, ranges_points(g, &shares->ranges[shares->count - 1], 1),
                      ir_index(g, spacing_of(shares) * shares->vectors * shares->lanes));
}

ir_node *map_count_shares(ir_graph *g, const map_shares *shares)
{
    ir_node *rows = ranges_points(g, shares->ranges, shares->count - 1);
    return ir_times(g, ir_mul(g, rows, segments_in_row(g, shares)), spacing_of(shares));
}

/* All the loads come first, since a driver cannot move one above a store. */
static void lower_whole_share(const scope *s, const map_shares *shares, ir_node *first)
{
    launch *l = s->l;
    scope *vectors[ITEMS_MOST_VECTORS];
    for (int k = 0; k < shares->vectors; k++) {
        vectors[k] = scope_inside(s);
        ir_node *at = ir_plus(l->g, first, k * spacing_of(shares) * shares->lanes);
        scope_bind(vectors[k], shares->ranges[shares->count - 1].index, lower_lanes_from(l, at, shares->lanes));
        if (shares->vectors > 1 && ir_is_true(shares->work->condition))
            lower_step_invariants(vectors[k], shares->work, NULL, 0);
    }
    for (int k = 0; k < shares->vectors; k++)
        lower_stores(vectors[k], shares->work);
}

static void lower_edge_share(const scope *s, const map_shares *shares, ir_node *first, ir_node *extent)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    group_statement *vectors = lower_loop(l, "vector", ir_index(g, 0), ir_index(g, shares->vectors), 1);
    ir_node *at = ir_add(g, first, ir_times(g, vectors->range.index, spacing_of(shares) * shares->lanes));
    group_statement *lanes = lower_loop(l, "point", at, ir_min(g, ir_plus(g, at, shares->lanes), extent), 1);
    scope *inner = scope_inside(s);
    scope_bind(inner, shares->ranges[shares->count - 1].index, lanes->range.index);
    lower_stores(inner, shares->work);
    lower_end_loop(l, lanes);
    lower_end_loop(l, vectors);
}

void map_lower_share(const scope *s, const map_shares *shares, ir_node *number)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    const ir_range *along = &shares->ranges[shares->count - 1];
    int64_t spacing = spacing_of(shares);
    ir_node *place = launch_take_digit(l, &number, ir_index(g, spacing));
    ir_node *segment = shares->count > 1 ? launch_take_digit(l, &number, segments_in_row(g, shares)) : number;
    scope *row = scope_inside(s);
    scope_bind_flat(row, shares->ranges, shares->count - 1, number);

    ir_node *first = ir_times(g, ir_add(g, ir_times(g, segment, spacing * shares->vectors), place), shares->lanes);
    ir_node *end = ir_plus(g, first, ((shares->vectors - 1) * spacing + 1) * shares->lanes);
    ir_node *extent = lower(row, along->hi);
    interior inside = interior_find(l->c, shares->work, along->index);
    bool ragged = shares->vectors > 1 || !ir_is_multiple(extent, shares->lanes);
    ir_node *whole = interior_covers(row, &inside, first, end);
    group_statement *branch = group_if(l->b, ragged ? ir_and(g, whole, ir_le(g, end, extent)) : whole);
    scope *usual = scope_inside(row);
    interior_assume(usual, &inside);
    lower_whole_share(usual, shares, first);
    group_else(l->b, branch, NULL, 0);
    lower_edge_share(row, shares, first, extent);
    group_end_if(l->b, branch, NULL);
}

/* A point that loops is work enough for an item, so it shares one only where there are points to spare. */
static void choose_shares(call *c, map_shares *shares, knobs *k)
{
    step *work = shares->work;
    ir_ranges along = {.items = &work->ranges.items[work->ranges.count - 1], .count = 1};
    double points = call_estimate_points(c, work->ranges.items, work->ranges.count);
    bool loops = step_nodes_of(c, work, IR_PART).count > 0;
    bool plenty = points >= SCALARS_FOR_EACH_ITEM * items_wanted(c);
    shares->lanes = 1;
    if (family_can_vectorize(c, work, along.items->index)) {
        bool narrow = step_nodes_of(c, work, IR_LOOP).count || (loops && !plenty);
        shares->lanes = knob_width(k, narrow ? 1 : items_aligned_width(c, work, &along, IR_MAX_LANES, false));
    }
    bool several =
        shares->lanes == 1 && !loops && plenty && call_estimate_points(c, along.items, 1) >= SHORTEST_SHARED_ROW;
    shares->vectors =
        (int)knob_number(k, "vectors", 1, several ? SCALARS_FOR_EACH_ITEM : 1, (ir_interval){1, ITEMS_MOST_VECTORS});
    call_explain(c, "  each item takes %d x %d along %s", shares->vectors, shares->lanes, along.items->index->name);
}

void map_gpu_lower(call *c, step *work, knobs *k)
{
    if (transpose_gpu_lower(c, work, k))
        return;
    ir_graph *g = c->graph;
    map_shares shares = {.work = work, .ranges = work->ranges.items, .count = work->ranges.count};
    choose_shares(c, &shares, k);
    int group = items_group_size(c, k, ITEMS_GROUP, 0);
    ir_node *count = map_count_shares(g, &shares);

    launch *l = launch_begin(c, "map", group, ir_ceildiv(g, count, ir_index(g, group)));
    group_statement *active = group_if(l->b, ir_lt(g, items_global_id(l), launch_uniform(l, "shares", count)));
    map_lower_share(items_scope(l, work), &shares, items_global_id(l));
    group_end_if(l->b, active, NULL);
    items_unroll(l, FOLD_UNROLL);
    launch_end(l);
}
