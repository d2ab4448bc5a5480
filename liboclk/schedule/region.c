/* The region family runs the steps of a region one after another on each tile of its grid: see transform/region.h.
 *
 * A local let keeps its extents, and so its bounds tests, but takes the strides of a tile and an offset that moves with
 * it. A column fold adds each tile's rows to partial results that its task owns, which a second launch joins. */
#include "transform/region.h"
#include "lower/long_sum.h"
#include "lower/row.h"
#include "schedule/family.h"
#include "schedule/outline.h"

#include <math.h>

enum {
    LONG_ROW = 4096,
    SHORT_ROW = 256,
    POINTS_FOR_EACH_HALO = 8,
    MOST_ROWS = 16,
    FOLD_VECTORS = 4,
    LARGEST_SIDE = 1 << 20
};

typedef struct tiling {
    call *c;
    const step_region *region;
    launch *l;
    int lanes;
    int64_t sides[IR_MAX_RANK];
    ir_node *origins[IR_MAX_RANK]; /* variables, which stand for the tile's first point */
} tiling;

static verdict judge(call *c, step *work)
{
    (void)c;
    return work->region ? VERDICT_TAKES : VERDICT_REFUSES("it is one statement");
}

static void lower_apart(call *c, step *work, knobs *k)
{
    (void)k;
    list_each (member, work->body) {
        steps flat = {0};
        step_flatten(c, *member, &(ir_ranges){0});
        step_outline_folds(c, *member, &flat);
        list_each (each, flat)
            family_schedule_helper(c, *each);
    }
}

/* The most points that a tile takes of one range of a local member. */
static int64_t span_points(const tiling *t, const region_member *member, int position)
{
    const region_span *span = &member->spans[position];
    if (!span->scale)
        return member->work->ranges.items[position].hi->value.i;
    return span->scale * (t->sides[span->dimension] - 1) + span->most - span->least + 1;
}

static double local_bytes(const tiling *t)
{
    double bytes = 0;
    list_each (member, t->region->members) {
        double points = member->is_local;
        for (int k = 0; k < member->work->ranges.count && member->is_local; k++)
            points *= (double)span_points(t, member, k);
        list_each (store, member->work->stores)
            bytes += points * ir_type_bytes(store->array->type);
    }
    return bytes;
}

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
                          t->sides[span->dimension], LARGEST_SIDE);
    double room = fmin((double)target->cache_bytes, (double)target->local_bytes) / 2;
    while (local_bytes(t) > room && t->sides[last] > SHORT_ROW)
        t->sides[last] /= 2;
    for (int halvings = 0; halvings < 2 && local_bytes(t) > room; halvings++)
        for (int k = 0; k < last; k++)
            t->sides[k] = (t->sides[k] + 1) / 2;
    return local_bytes(t) <= room;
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

static void move_to_local_memory(const tiling *t, const region_member *let)
{
    ir_graph *g = t->c->graph;
    list_each (store, let->work->stores) {
        step_array *array = (step_array *)store->array;
        int64_t stride = 1;
        array->offset = ir_index(g, 0);
        for (int axis = array->rank - 1; axis >= 0; axis--) {
            const region_span *span = &let->spans[axis];
            ir_node *first = ir_plus(g, ir_times(g, t->origins[span->dimension], span->scale), span->least);
            array->strides[axis] = ir_index(g, stride);
            array->offset = ir_sub(g, array->offset, ir_times(g, first, stride));
            stride *= span_points(t, let, axis);
        }
        launch_keep_locally(t->l, array, stride);
    }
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

/* The part of a range that the tile takes. */
static ir_range part_of(const tiling *t, ir_range range, const region_span *span)
{
    ir_graph *g = t->c->graph;
    if (!span->scale)
        return range;
    ir_node *first = t->origins[span->dimension];
    ir_node *end = ir_min(g, ir_plus(g, first, t->sides[span->dimension]), t->region->grid.items[span->dimension].hi);
    range.hi = ir_min(g, ir_plus(g, ir_times(g, end, span->scale), span->most + 1 - span->scale), range.hi);
    range.lo = ir_min(g, ir_max(g, ir_plus(g, ir_times(g, first, span->scale), span->least), range.lo), range.hi);
    return range;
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
        parts[position] = part_of(t, work->ranges.items[position], &member->spans[position]);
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

/* A column fold in three parts: `clear` and `add` run in each task, and the member itself is left to join the tasks. */
static void split_column_fold(const tiling *t, const region_member *member, ir_node *tasks, step **clear, step **add)
{
    call *c = t->c;
    ir_graph *g = c->graph;
    step *work = member->work;
    ir_node *node = step_nodes_of(c, work, IR_FOLD).items[0], *always = ir_bool(g, true);
    ir_fold fold = ir_fold_of(c->pool, node);
    const ir_range *columns = work->ranges.items;
    ir_range task = step_range(c, "task", columns->lo, tasks);
    ir_range whole = fold.ranges.items[0];
    fold.ranges.items[0] = step_range(c, whole.index->name, whole.lo,
                                      ir_min(g, ir_sub(g, whole.hi, t->origins[0]), ir_index(g, t->sides[0])));
    ir_node *rows =
        ir_replace(g, ir_fold_node(g, &fold), whole.index, ir_add(g, t->origins[0], fold.ranges.items[0].index));
    *clear = step_beside(c, work, NULL);
    list_push(c->pool, &(*clear)->ranges, *columns);
    *add = step_copy(c, *clear);
    ir_node **partials = arena_array(c->pool, ir_node *, fold.op->count);
    for (int k = 0; k < fold.op->count; k++) {
        const step_array *array =
            step_array_create(c, "partial", fold.op->left[k]->type,
                              (ir_node *[]){tasks, index_round_up(g, columns->hi, IR_MAX_LANES)}, 2);
        ir_node *own[] = {t->l->task, columns->index};
        ir_node *joined =
            ir_binary(g, step_simple_join(fold.op, k), step_fetch(c, array, own, always), ir_part(g, rows, k));
        list_push(c->pool, &(*clear)->stores, step_flat_store(c, array, own, fold.op->neutral[k]));
        list_push(c->pool, &(*add)->stores, step_flat_store(c, array, own, joined));
        partials[k] = step_fetch(c, array, (ir_node *[]){task.index, columns->index}, always);
    }
    step_replace(c, work, node, ir_fold_node(g, &(ir_fold){fold.op, {&task, 1, 0}, NULL, partials}));
}

static void lower_tiles(tiling *t, const step *whole)
{
    call *c = t->c;
    ir_graph *g = c->graph;
    const ir_ranges *grid = &t->region->grid;
    const region_member *last = &t->region->members.items[t->region->members.count - 1];
    ir_node *tiles = ir_index(g, 1);
    double cost = 0, count = 1;
    for (int at = 0; at < grid->count; at++) {
        t->origins[at] = step_range(c, "origin", grid->items[at].lo, grid->items[at].hi).index;
        tiles = ir_mul(g, tiles, ir_ceildiv(g, grid->items[at].hi, ir_index(g, t->sides[at])));
        count *= ceil(fmax(call_estimate_points(c, &grid->items[at], 1), 1) / (double)t->sides[at]);
    }
    list_each (member, whole->body)
        cost += step_total_cost(c, *member);
    int64_t each = family_task_points(c, count, cost / count);
    if (last->column_fold) /* few tasks have few partial results, and short ones keep their digits */
        each = clamp((int64_t)(count / (4 * c->target->compute_units)), each < SUM_BLOCK ? each : SUM_BLOCK, SUM_BLOCK);
    ir_node *tasks = ir_ceildiv(g, tiles, ir_index(g, each));
    t->l = launch_begin_tasks(c, "region", tasks);
    list_each (member, t->region->members)
        if (member->is_local)
            move_to_local_memory(t, member);
    list_each (member, t->region->members)
        step_flatten_accesses(c, member->work, &(ir_ranges){0});
    scope *s = scope_root(t->l);
    region_member clear = {0}, add = {0};
    if (last->column_fold) {
        split_column_fold(t, last, tasks, &clear.work, &add.work);
        lower_member(s, t, &clear);
    }
    group_statement *loop = lower_task_loop(t->l, "tile", each, tiles);
    ir_node *position = loop->range.index;
    for (int at = grid->count - 1; at >= 0; at--) {
        ir_node *digit =
            launch_take_digit(t->l, &position, ir_ceildiv(g, grid->items[at].hi, ir_index(g, t->sides[at])));
        scope_bind(s, t->origins[at], ir_times(g, digit, t->sides[at]));
    }
    list_each (member, t->region->members)
        lower_member(s, t, member == last && add.work ? &add : member);
    lower_end_loop(t->l, loop);
    launch_end(t->l);
    if (last->column_fold)
        family_schedule_helper(c, last->work);
}

static void lower_cpu(call *c, step *work, knobs *k)
{
    tiling t = {.c = c, .region = work->region, .lanes = IR_MAX_LANES};
    list_each (member, work->body) {
        step *flat = step_copy(c, *member);
        step_flatten_accesses(c, flat, &(ir_ranges){0});
        t.lanes = (int)clamp(family_natural_width(c, flat), 1, t.lanes);
    }
    bool is_stencil = t.region->members.items[0].is_local, fits = !is_stencil || choose_stencil_tile(&t);
    if (!knob_switch(k, "stage", true, fits)) {
        lower_apart(c, work, k);
        return;
    }
    int last = t.region->grid.count - 1;
    int64_t shape[] = {!is_stencil ? choose_rows(&t) : last ? t.sides[last - 1] : 1, is_stencil ? t.sides[last] : 1};
    t.lanes = knob_width(k, t.lanes);
    knob_shape(k, "tile", 2, (int64_t[]){1, is_stencil ? 1024 : 1}, shape, is_stencil ? LARGEST_SIDE : SUM_BLOCK);
    if (is_stencil && last)
        t.sides[last - 1] = shape[0];
    t.sides[last] = shape[is_stencil];
    lower_tiles(&t, work);
}

static const char *const keys[] = {"width", "tile", "stage", NULL};
const family region_family = {"region", keys, {{judge, lower_cpu}, {judge, lower_apart}}};
