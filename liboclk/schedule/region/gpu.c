/* The region family in GPU style. Neighbouring items take neighbouring points of each member in turn. A stencil's group
 * has one tile, with its lets in local memory. A group of a shared pass takes a few rows at a time, and reads them
 * again from the cache. */
#include "ir/group/collective.h"
#include "lower/long_sum.h"
#include "schedule/region/region.h"

#include <math.h>

enum { GROUP = 256, ROW = 64, TILE_POINTS = 2048, MOST_ROWS = 32, POINTS_FOR_EACH_HALO = 8, PASS_ROWS = 2 };

static double tile_points(const tiling *t)
{
    double points = 1;
    for (int k = 0; k < t->region->grid.count; k++)
        points *= (double)t->sides[k];
    return points;
}

/* How many times over the tiles compute the let with the widest halo. */
static double redundancy(const tiling *t)
{
    double most = 1;
    list_each (member, t->region->members) {
        double own = 1;
        for (int k = 0; k < member->work->ranges.count; k++) {
            const region_span *span = &member->spans[k];
            if (span->scale)
                own *= (double)tiling_span_points(t, member, k) / (double)(span->scale * t->sides[span->dimension]);
        }
        most = fmax(most, own);
    }
    return most;
}

/* Leaves room for two groups on a compute unit. Returns whether such a tile is mostly its own points. */
static bool choose_stencil_tile(tiling *t)
{
    const ir_ranges *grid = &t->region->grid;
    int last = grid->count - 1;
    for (int k = 0; k < last; k++)
        t->sides[k] = 1;
    t->sides[last] = power_of_two_from(call_estimate_points(t->c, &grid->items[last], 1), last ? ROW : TILE_POINTS);
    list_each (member, t->region->members)
        for (const region_span *span = member->spans; span < member->spans + member->work->ranges.count; span++)
            if (span->scale && span->dimension < last)
                t->sides[span->dimension] =
                    clamp(power_of_two_from((double)(POINTS_FOR_EACH_HALO * (span->most - span->least)), MOST_ROWS),
                          t->sides[span->dimension], MOST_ROWS);
    for (int k = last - 1; k >= 0; k--)
        while (2 * tile_points(t) < TILE_POINTS && (double)t->sides[k] < call_estimate_points(t->c, &grid->items[k], 1))
            t->sides[k] *= 2;
    double room = (double)t->c->target->local_bytes / 2;
    while (tile_points(t) > 1 && (tiling_local_bytes(t) > room || tile_points(t) > TILE_POINTS)) {
        int longest = last; /* a row counts for a quarter of its length, since long ones are coalesced */
        for (int k = 0; k < last; k++)
            longest = t->sides[k] > 1 && t->sides[k] * (longest == last ? 4 : 1) >= t->sides[longest] ? k : longest;
        t->sides[longest] /= 2;
    }
    return tiling_local_bytes(t) <= room && redundancy(t) <= 2.5;
}

/* Binds a member's indices to one of the points that a tile may take. Returns whether this tile takes it. */
static ir_node *bind_point(scope *s, const tiling *t, const region_member *member, ir_node *point)
{
    ir_graph *g = t->l->g;
    ir_node *is_taken = ir_bool(g, true);
    for (int k = member->work->ranges.count - 1; k >= 0; k--) {
        const region_span *span = &member->spans[k];
        ir_range part = tiling_part_of(t, member->work->ranges.items[k], span);
        ir_node *digit = k ? launch_take_digit(t->l, &point, ir_index(g, tiling_span_points(t, member, k))) : point;
        ir_node *first = ir_plus(g, ir_times(g, lower(s, t->origins[span->dimension]), span->scale), span->least);
        ir_node *index = ir_add(g, first, digit);
        is_taken = ir_and(g, is_taken, ir_and(g, ir_le(g, ir_index(g, 0), index), ir_lt(g, index, lower(s, part.hi))));
        scope_bind(s, part.index, index);
    }
    return is_taken;
}

static void lower_stencil_member(const scope *outer, const tiling *t, const region_member *member)
{
    launch *l = t->l;
    step *work = member->work;
    scope *s = scope_inside(outer);
    ir_node *points = ir_index(l->g, 1);
    for (int k = 0; k < work->ranges.count; k++)
        points = ir_times(l->g, points, tiling_span_points(t, member, k));
    if (!member->is_local) {
        group_statement *loop = lower_loop(l, "point", l->b->kernel->local_id, points, t->items);
        group_statement *taken = group_if(l->b, bind_point(s, t, member, loop->range.index));
        lower_stores(s, work);
        group_end_if(l->b, taken, NULL);
        lower_end_loop(l, loop);
        return;
    }
    const group_buffer **lets = arena_array(l->c->pool, const group_buffer *, work->stores.count);
    ir_node **values = arena_array(l->c->pool, ir_node *, work->stores.count);
    for (int k = 0; k < work->stores.count; k++)
        lets[k] = launch_buffer_of(l, work->stores.items[k].array);
    group_statement *combine = group_combine(l->b, lets, work->stores.count, NULL);
    combine->condition = bind_point(s, t, member, combine->collective->indices.items[0]);
    for (int k = 0; k < work->stores.count; k++)
        values[k] = lower(s, work->stores.items[k].value);
    group_end_combine(l->b, combine, values);
}

typedef struct pass_member {
    const tiling *t;
    step *work;
} pass_member;

static void lower_columns(scope *s, void *data)
{
    const pass_member *own = data;
    const ir_range *columns = &own->work->ranges.items[own->work->ranges.count - 1];
    group_statement *loop =
        lower_loop(s->l, columns->index->name, s->l->b->kernel->local_id, lower(s, columns->hi), own->t->items);
    scope *inner = scope_inside(s);
    scope_bind(inner, columns->index, loop->range.index);
    lower_stores(inner, own->work);
    lower_end_loop(s->l, loop);
}

/* Each item folds its own columns, the group joins them, and its first item stores. */
static void lower_row_fold(scope *s, void *data)
{
    const pass_member *own = data;
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_node *whole = step_nodes_of(l->c, own->work, IR_FOLD).items[0], *items = ir_index(g, own->t->items);
    ir_fold fold = ir_fold_of(g->pool, whole);
    ir_range columns = fold.ranges.items[0];
    ir_range trips = step_range(l->c, "trip", columns.lo, ir_ceildiv(g, columns.hi, items));
    ir_node *column = ir_add(g, ir_mul(g, trips.index, items), l->b->kernel->local_id);
    fold.ranges.items[0] =
        (ir_range){trips.index, trips.lo, ir_ceildiv(g, ir_sub(g, columns.hi, l->b->kernel->local_id), items)};
    ir_node *share = ir_replace(g, ir_fold_node(g, &fold), columns.index, column);
    ir_node **parts = arena_array(g->pool, ir_node *, fold.op->count);
    for (int k = 0; k < fold.op->count; k++)
        parts[k] = lower(s, ir_part(g, share, k));
    scope_bind_fold(s, whole, group_reduce(l->b, fold.op, parts, (group_span){0}));
    group_statement *first = group_if(l->b, ir_eq(g, l->b->kernel->local_id, ir_index(g, 0)));
    lower_stores(s, own->work);
    group_end_if(l->b, first, NULL);
}

/* What a member stores for a row, other items may read in the next, so a barrier ends it. */
static void lower_pass_member(const scope *s, const tiling *t, const region_member *member)
{
    step *work = member->work;
    bool has_rows = member->spans[0].scale;
    ir_range rows = tiling_part_of(t, work->ranges.items[0], member->spans);
    lower_nest(scope_inside(s), &rows, has_rows, has_rows && work->ranges.count == 1 ? lower_row_fold : lower_columns,
               &(pass_member){t, work});
    if (has_rows)
        group_barrier(t->l->b);
}

void region_gpu_lower(call *c, step *work, knobs *k)
{
    tiling t = {.c = c, .region = work->region, .lanes = 1, .tiles_each = 1};
    bool is_stencil = t.region->members.items[0].is_local, fits = !is_stencil || choose_stencil_tile(&t);
    if (!knob_switch(k, "stage", true, fits)) {
        region_lower_apart(c, work);
        return;
    }
    int last = t.region->grid.count - 1;
    int64_t shape[] = {!is_stencil ? PASS_ROWS : last ? t.sides[last - 1] : 1, is_stencil ? t.sides[last] : 1};
    knob_shape(k, "tile", 2, is_stencil ? (int64_t[]){32, 32} : (int64_t[]){1, 1}, shape,
               is_stencil ? 2 * TILE_POINTS : SUM_BLOCK);
    if (is_stencil && last)
        t.sides[last - 1] = shape[0];
    t.sides[last] = shape[is_stencil];
    t.items = (int)knob_number(k, "group", 1, clamp(GROUP, 1, c->target->max_group_size), (ir_interval){1, 1 << 20});
    if (t.region->members.items[t.region->members.count - 1].column_fold)
        t.tiles_each = tiling_tiles_for_partials(&t, 1);
    tiling_lower(&t, is_stencil ? lower_stencil_member : lower_pass_member);
}
