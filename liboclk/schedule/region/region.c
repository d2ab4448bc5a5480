#include "schedule/region/region.h"

#include "lower/long_sum.h"
#include "schedule/outline.h"

#include <math.h>

static verdict judge(call *c, step *work)
{
    (void)c;
    return work->region ? VERDICT_TAKES : VERDICT_REFUSES("it is one statement");
}

void region_lower_apart(call *c, step *work)
{
    list_each (member, work->body) {
        steps flat = {0};
        step_flatten(c, *member, &(ir_ranges){0});
        step_outline_folds(c, *member, &flat);
        list_each (each, flat)
            family_schedule_helper(c, *each);
    }
}

int64_t tiling_span_points(const tiling *t, const region_member *member, int position)
{
    const region_span *span = &member->spans[position];
    if (!span->scale)
        return member->work->ranges.items[position].hi->value.i;
    return span->scale * (t->sides[span->dimension] - 1) + span->most - span->least + 1;
}

double tiling_local_bytes(const tiling *t)
{
    double bytes = 0;
    list_each (member, t->region->members) {
        double points = member->is_local;
        for (int k = 0; k < member->work->ranges.count && member->is_local; k++)
            points *= (double)tiling_span_points(t, member, k);
        list_each (store, member->work->stores)
            bytes += points * ir_type_bytes(store->array->type);
    }
    return bytes;
}

ir_range tiling_part_of(const tiling *t, ir_range range, const region_span *span)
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
            stride *= tiling_span_points(t, let, axis);
        }
        launch_keep_locally(t->l, array, stride);
    }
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

double tiling_estimate_tiles(const tiling *t)
{
    const ir_ranges *grid = &t->region->grid;
    double count = 1;
    for (int at = 0; at < grid->count; at++)
        count *= ceil(fmax(call_estimate_points(t->c, &grid->items[at], 1), 1) / (double)t->sides[at]);
    return count;
}

int64_t tiling_tiles_for_partials(const tiling *t, int64_t fewest)
{
    int64_t even = (int64_t)(tiling_estimate_tiles(t) / (4 * t->c->target->compute_units));
    return clamp(even, fewest < SUM_BLOCK ? fewest : SUM_BLOCK, SUM_BLOCK);
}

void tiling_lower(tiling *t, void (*lower_member)(const scope *s, const tiling *t, const region_member *member))
{
    call *c = t->c;
    ir_graph *g = c->graph;
    const ir_ranges *grid = &t->region->grid;
    const region_member *last = &t->region->members.items[t->region->members.count - 1];
    ir_node *tiles = ir_index(g, 1);
    for (int at = 0; at < grid->count; at++) {
        t->origins[at] = step_range(c, "origin", grid->items[at].lo, grid->items[at].hi).index;
        tiles = ir_mul(g, tiles, ir_ceildiv(g, grid->items[at].hi, ir_index(g, t->sides[at])));
    }
    ir_node *tasks = ir_ceildiv(g, tiles, ir_index(g, t->tiles_each));
    t->l = c->style == STYLE_CPU ? launch_begin_tasks(c, "region", tasks) : launch_begin(c, "region", t->items, tasks);
    t->l->task = t->l->task ? t->l->task : t->l->b->kernel->group_id;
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
    bool has_one_tile = c->style == STYLE_GPU && t->tiles_each == 1;
    group_statement *loop = has_one_tile ? NULL : lower_task_loop(t->l, "tile", t->tiles_each, tiles);
    ir_node *position = loop ? loop->range.index : t->l->task;
    for (int at = grid->count - 1; at >= 0; at--) {
        ir_node *digit =
            launch_take_digit(t->l, &position, ir_ceildiv(g, grid->items[at].hi, ir_index(g, t->sides[at])));
        scope_bind(s, t->origins[at], ir_times(g, digit, t->sides[at]));
    }
    list_each (member, t->region->members)
        lower_member(s, t, member == last && add.work ? &add : member);
    if (loop)
        lower_end_loop(t->l, loop);
    launch_end(t->l);
    if (last->column_fold)
        family_schedule_helper(c, last->work);
}

static const char *const keys[] = {"width", "tile", "stage", "group", NULL};
const family region_family = {"region", keys, {{judge, region_cpu_lower}, {judge, region_gpu_lower}}};
