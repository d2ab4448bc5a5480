/* The region family in CPU style. A tile has long rows, and stays in a core's cache from the first member to the last.
 */
#include "lower/long_sum.h"
#include "lower/row.h"
#include "schedule/region/region.h"

#include <math.h>

enum { LONG_ROW = 4096, SHORT_ROW = 256, POINTS_FOR_EACH_HALO = 8, MOST_ROWS = 16, FOLD_VECTORS = 4 };

/* Long rows, and enough of them for the halo to be a small part. Returns whether such a tile fits the cache. */
static bool choose_stencil_tile(tiling *t)
{
    const ir_target *target = t->c->target;
    int last = t->region->grid.count - 1;
    for (int k = 0; k <= last; k++)
        t->sides[k] = k == last ? LONG_ROW : 1;
    list_each (member, t->region->members)
        for (const region_span *span = member->spans; span < member->spans + member->work->ranges.count; span++)
            if (span->scale && span->dimension < last)
                t->sides[span->dimension] =
                    clamp(POINTS_FOR_EACH_HALO * (span->most - span->least + 1 - span->scale) / span->scale,
                          t->sides[span->dimension], REGION_LARGEST_SIDE);
    double room = fmin((double)target->cache_bytes, (double)target->local_bytes) / 2;
    while (tiling_local_bytes(t) > room && t->sides[last] > SHORT_ROW)
        t->sides[last] /= 2;
    for (int halvings = 0; halvings < 2 && tiling_local_bytes(t) > room; halvings++)
        for (int k = 0; k < last; k++)
            t->sides[k] = (t->sides[k] + 1) / 2;
    return tiling_local_bytes(t) <= room;
}

/* As many rows as stay in cache from the first member to the last. */
static int64_t choose_rows(const tiling *t)
{
    step *first = t->region->members.items[0].work;
    ir_ranges inner = step_inner_ranges(t->c, first);
    double columns = call_estimate_points(t->c, inner.count ? inner.items : first->ranges.items + 1, 1);
    double row_bytes = columns * t->c->target->vector_bytes / t->lanes;
    return power_of_two_from((double)t->c->target->cache_bytes / 4 / fmax(row_bytes, 1) - 0.5, MOST_ROWS);
}

typedef struct nest {
    row_loop row;
    ir_range along; /* the row's part of its range */
} nest;

static void lower_innermost(scope *s, void *data)
{
    const nest *own = data;
    if (own->row.range)
        row_lower(s, &own->row, lower(s, own->along.lo), lower(s, own->along.hi));
    else
        lower_stores(s, own->row.work);
}

/* Runs a flat member on the tile. Vectors run along its last range, or else along the folds of each of its rows. */
static void lower_member(const scope *s, const tiling *t, const region_member *member)
{
    call *c = t->c;
    step *work = member->work;
    int count = work->ranges.count;
    const ir_range *innermost = &work->ranges.items[count - 1];
    ir_range parts[IR_MAX_RANK];
    for (int position = 0; position < count; position++)
        parts[position] = tiling_part_of(t, work->ranges.items[position], &member->spans[position]);
    nest own = {{.work = work}, parts[count - 1]};
    bool has_row = t->region->members.items[0].is_local || !member->spans[count - 1].scale;
    t->l->fold_lanes = has_row ? 0 : t->lanes;
    t->l->fold_vectors = FOLD_VECTORS;
    if (has_row) {
        interior_expose_boundaries(c, work, innermost->index);
        own.row = (row_loop){work, innermost, t->lanes, step_nodes_of(c, work, IR_FOLD).count ? FOLD_VECTORS : 1,
                             .inside = interior_find(c, work, innermost->index)};
    }
    lower_nest(scope_inside(s), parts, count - has_row, lower_innermost, &own);
}

void region_cpu_lower(call *c, step *work, knobs *k)
{
    tiling t = {.c = c, .region = work->region, .items = 1, .lanes = IR_MAX_LANES};
    list_each (member, work->body) {
        step *flat = step_copy(c, *member);
        step_flatten_accesses(c, flat, &(ir_ranges){0});
        t.lanes = (int)clamp(family_natural_width(c, flat), 1, t.lanes);
    }
    bool is_stencil = t.region->members.items[0].is_local, fits = !is_stencil || choose_stencil_tile(&t);
    if (!knob_switch(k, "stage", true, fits)) {
        region_lower_apart(c, work);
        return;
    }
    int last = t.region->grid.count - 1;
    int64_t shape[] = {!is_stencil ? choose_rows(&t) : last ? t.sides[last - 1] : 1, is_stencil ? t.sides[last] : 1};
    t.lanes = knob_width(k, t.lanes);
    knob_shape(k, "tile", 2, (int64_t[]){1, is_stencil ? 1024 : 1}, shape,
               is_stencil ? REGION_LARGEST_SIDE : SUM_BLOCK);
    if (is_stencil && last)
        t.sides[last - 1] = shape[0];
    t.sides[last] = shape[is_stencil];
    double cost = 0, count = tiling_estimate_tiles(&t);
    list_each (member, work->body)
        cost += step_total_cost(c, *member);
    t.tiles_each = family_task_points(c, count, cost / count);
    if (t.region->members.items[t.region->members.count - 1].column_fold)
        t.tiles_each = tiling_tiles_for_partials(&t, t.tiles_each);
    tiling_lower(&t, lower_member);
}
