/* Puts a scan in the form in which it takes O(N), however it is spelt.
 *
 * - A fold of several ranges, one of which ends at an index of the target, becomes a scan of a fold of the others. So a
 *   summed-area table is a scan of a scan.
 * - Ragged ranges that each run along an axis of the target become those whole axes and a condition.
 * - Where the ranges stay ragged, as over segments, the scanned one goes last, and one work-item walks it in order. */
#include "transform/normal.h"

#include <string.h>

static void move_to_end(ir_ranges *ranges, int position)
{
    ir_range moved = ranges->items[position];
    memmove(ranges->items + position, ranges->items + position + 1,
            (size_t)(ranges->count - position - 1) * sizeof moved);
    ranges->items[ranges->count - 1] = moved;
}

static bool bounds_vary(call *c, const ir_range *range, const ir_range *with, int count)
{
    return step_varies(c, range->lo, with, count) || step_varies(c, range->hi, with, count);
}

static ir_node *nest_scans(call *c, const step *work, ir_node *node)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node);
    for (int k = 0; fold.ranges.count > 1 && k < (fold.op->commutative ? fold.ranges.count : 1); k++) {
        ir_range *range = &fold.ranges.items[k];
        if (call_is_uniform(c, ir_sub(g, range->hi, range->lo)) || bounds_vary(c, range, fold.ranges.items, k))
            continue;
        ir_fold rest = ir_fold_of(c->pool, node);
        move_to_end(&rest.ranges, k);
        rest.ranges.count--;
        ir_node *inner = nest_scans(c, work, ir_fold_node(g, &rest));
        ir_node **parts = arena_array(c->pool, ir_node *, fold.op->count);
        for (int part = 0; part < fold.op->count; part++)
            parts[part] = ir_part(g, inner, part);
        ir_node *outer = ir_fold_node(g, &(ir_fold){fold.op, {range, 1, 0}, NULL, parts});
        if (step_scan_index(c, work, outer))
            return outer;
    }
    return node;
}

static void split_folds(call *c, step *work)
{
    enum { MOST_RANGES = 4 }; /* the search for an order is factorial */
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    ir_map nested = {.pool = c->pool};
    list_each (fold, folds) {
        if ((*fold)->value.i < 2 || (*fold)->value.i > MOST_RANGES)
            continue;
        ir_node *rebuilt = ir_substitute(c->graph, *fold, &nested);
        ir_node *scan = nest_scans(c, work, rebuilt);
        ir_map_put(&nested, *fold, scan);
        work->is_recut |= scan != rebuilt;
    }
    if (nested.count)
        step_substitute(c, work, &nested);
}

static bool widen_to_axes(call *c, step *work)
{
    ir_graph *g = c->graph;
    list_each (range, work->ranges)
        if (!step_target_extent(work, range->index))
            return false;
    ir_map renamed = {.pool = c->pool};
    list_each (range, work->ranges) {
        if (step_range_is_plain(c, range))
            continue;
        ir_range whole = step_range(c, range->index->name, ir_index(g, 0), step_target_extent(work, range->index));
        ir_node *inside = ir_and(g, ir_le(g, range->lo, whole.index), ir_lt(g, whole.index, range->hi));
        work->condition = ir_and(g, inside, work->condition);
        ir_map_put(&renamed, range->index, whole.index);
        *range = whole;
    }
    step_substitute(c, work, &renamed);
    work->is_recut = true;
    return true;
}

static void expose_scans(call *c, step *work)
{
    split_folds(c, work);
    if (step_ranges_are_plain(c, &work->ranges))
        return;
    const ir_range *along = NULL;
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    list_each (fold, folds)
        along = step_scan_index(c, work, *fold) ? step_scan_index(c, work, *fold) : along;
    if (!along || (!work->may_collide && widen_to_axes(c, work)))
        return;
    for (const ir_range *later = along + 1; later < work->ranges.items + work->ranges.count; later++)
        if (bounds_vary(c, later, along, 1))
            return;
    move_to_end(&work->ranges, (int)(along - work->ranges.items));
}

void steps_expose_scans(call *c, steps *block)
{
    list_each (work, *block) {
        if ((*work)->kind == IR_ASSIGN)
            expose_scans(c, *work);
        steps_expose_scans(c, &(*work)->body);
    }
}
