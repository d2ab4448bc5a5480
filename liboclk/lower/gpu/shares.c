/* Stores in GPU style whose points are dealt out in numbered shares. A share is a few vectors along the last range,
 * which interleave with those of its neighbours. One that is all in the interior runs with no tests, and any other
 * takes its points one by one. Folds that no tile holds run in each lane. */
#include "ir/value/index.h"
#include "lower/gpu/gpu.h"
#include "lower/interior.h"

enum { FOLD_UNROLL = 4 };

typedef struct shares_of_row {
    step *work;
    const ir_range *ranges;
    int count;
    int lanes, vectors;
} shares_of_row;

/* From one of an item's vectors to the next. */
static int64_t spacing_of(const shares_of_row *shares)
{
    return shares->vectors > 1 ? ITEMS_WARP : 1;
}

static ir_node *segments_in_row(ir_graph *g, const shares_of_row *shares)
{
    return ir_ceildiv(g, ranges_points(g, &shares->ranges[shares->count - 1], 1),
                      ir_index(g, spacing_of(shares) * shares->vectors * shares->lanes));
}

static ir_node *count_shares(ir_graph *g, const shares_of_row *shares)
{
    ir_node *rows = ranges_points(g, shares->ranges, shares->count - 1);
    return ir_times(g, ir_mul(g, rows, segments_in_row(g, shares)), spacing_of(shares));
}

/* All the loads come first, since a driver cannot move one above a store. */
static void lower_whole_share(const scope *s, const shares_of_row *shares, ir_node *first)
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

static void lower_edge_share(const scope *s, const shares_of_row *shares, ir_node *first, ir_node *extent)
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

/* Runs the step's stores for one share. `s` binds the step's other indices, and has no mask. */
static void lower_share(const scope *s, const shares_of_row *shares, ir_node *number)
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

ir_node *items_count_shares(ir_graph *g, const ir_ranges *ranges, int lanes, int vectors)
{
    return count_shares(g, &(shares_of_row){NULL, ranges->items, ranges->count, lanes, vectors});
}

void gpu_store_shares(const scope *s, const gpu_lowering *t, const tile_op *op)
{
    launch *l = t->l;
    const tile_span *span = op->sides[SIDE_COLUMNS];
    shares_of_row shares = {op->work, span ? span->ranges.items : NULL, span ? span->ranges.count : 0, op->spread.lanes,
                            op->spread.vectors};
    group_statement *branch = group_if(l->b, t->team.active);
    if (span && span->source == SPAN_GRID) {
        lower_share(s, &shares, t->team.number);
        group_end_if(l->b, branch, NULL);
        items_unroll(l, FOLD_UNROLL);
        return;
    }
    ir_node *count = span ? count_shares(t->g, &shares) : ir_index(t->g, 1);
    group_statement *loop = lower_loop(l, "share", t->team.member, launch_uniform(l, "shares", count), t->team.size);
    scope *inner = scope_inside(s);
    inner->mask = NULL;
    if (span)
        lower_share(inner, &shares, loop->range.index);
    else
        lower_stores(inner, op->work);
    lower_end_loop(l, loop);
    group_end_if(l->b, branch, NULL);
}
