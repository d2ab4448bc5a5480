/* Writes out a short range of a step as a tuple of stores. Nodes are shared, so whatever does not vary with the range
 * is computed once. That holds inside folds too, since the copies of a fold become one fold of tuples:
 *
 *     a[i, c] = sum(f(i, j) * p[j, c] for j in N) for c in 2
 *     (a[i, 0], a[i, 1]) = sum((f(i, j) * p[j, 0], f(i, j) * p[j, 1]) for j in N) */
#include "transform/normal.h"

enum { MOST_PARTS = 9 }; /* accumulators of one fold: more would spill */

static bool can_widen(call *c, const ir_node *node, const ir_node *index, int64_t extent)
{
    if (node->op == IR_LOOP)
        return false;
    ir_fold fold = ir_fold_of(c->pool, node);
    list_each (range, fold.ranges)
        if (ir_depends(c->graph, range->lo, index) || ir_depends(c->graph, range->hi, index))
            return false;
    return fold.op->count * extent <= MOST_PARTS && !ir_depends(c->graph, fold.condition, index) &&
           !step_operator_has_loop(c, fold.op);
}

/* Tells each of the `copies` where its parts of a fold are in the fold that holds them all. */
static void widen_fold(call *c, ir_node *node, ir_map *copies, int count)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node), wide = fold;
    int parts = fold.op->count;
    const ir_operator **ops = arena_array(c->pool, const ir_operator *, count);
    wide.values = arena_array(c->pool, ir_node *, count * parts);
    for (int k = 0; k < count * parts; k++) {
        ops[k / parts] = fold.op;
        wide.values[k] = ir_substitute(g, fold.values[k % parts], &copies[k / parts]);
    }
    wide.op = count > 1 ? operators_side_by_side(c, ops, count) : fold.op;
    ir_node *all = ir_fold_node(g, &wide);
    for (int k = 0; k < count * parts; k++)
        ir_map_put(&copies[k / parts], ir_part(g, node, k % parts), ir_part(g, all, k));
}

bool step_unroll_range(call *c, step *work, int position, int64_t extent)
{
    ir_graph *g = c->graph;
    ir_node *index = work->ranges.items[position].index;
    bool is_flat = work->stores.items[0].offset != NULL;
    if (work->update || work->may_collide || (!is_flat && ir_depends(g, work->condition, index)))
        return false;
    list_each (range, work->ranges)
        if (ir_depends(g, range->lo, index) || ir_depends(g, range->hi, index))
            return false;
    ir_nodes nodes = step_nodes(c, work), folds = {0};
    list_each (node, nodes) {
        if ((*node)->type != IR_TUPLE || !ir_depends(g, *node, index))
            continue;
        if (!can_widen(c, *node, index, extent))
            return false;
        list_push(c->pool, &folds, *node);
    }
    ir_map *copies = arena_array(c->pool, ir_map, extent);
    for (int at = 0; at < extent; at++) {
        copies[at].pool = c->pool;
        ir_map_put(&copies[at], index, ir_index(g, at));
    }
    list_each (fold, folds)
        widen_fold(c, *fold, copies, (int)extent);

    /* The gates of a flat step hold its condition too. */
    if (ir_depends(g, work->condition, index))
        work->condition = ir_bool(g, true);
    step rolled = *work;
    work->stores = (__typeof__(work->stores)){0};
    for (int at = 0; at < extent; at++) {
        step *copy = step_copy(c, &rolled);
        copy->ranges.count = 0;
        step_substitute(c, copy, &copies[at]);
        list_each (store, copy->stores)
            list_push(c->pool, &work->stores, *store);
    }
    work->ranges = step_copy(c, work)->ranges;
    ranges_remove(&work->ranges, position);
    work->reads = (ir_nodes){0};
    return true;
}
