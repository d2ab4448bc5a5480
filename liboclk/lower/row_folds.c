/* Folds along the rows of a matrix in CPU style, several rows at a time:
 *
 *     y[i] = sum(a[i, k] * x[k] for k in i + 1)
 *
 * A core draws more from memory through four streams than through one, and the rows share each load of `x`. Their
 * bounds may rise or fall by one from each row to the next, as in a triangle. */
#include "ir/value/index.h"
#include "lower/fill.h"
#include "lower/fold.h"
#include "lower/row.h"
#include "target/fitted.h"

static bool moves_gently(call *c, ir_node *bound, ir_node *index)
{
    ir_node *factor, *rest;
    return !ir_is_wild(bound) && !nodes_of(c, bound, IR_FETCH).count &&
           ir_split_linear(c->graph, bound, index, &factor, &rest) && factor->op == IR_CONST && factor->value.i >= -1 &&
           factor->value.i <= 1;
}

ir_node *rows_joint_fold(call *c, step *work)
{
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    if (!work->ranges.count || folds.count != 1 || work->update || work->may_collide ||
        step_nodes_of(c, work, IR_LOOP).count)
        return NULL;
    ir_node *node = folds.items[0], *row = work->ranges.items[work->ranges.count - 1].index;
    ir_fold fold = ir_fold_of(c->pool, node);
    return fold.ranges.count == 1 && fold.op->commutative && fold.op->count <= 2 && ir_depends(c->graph, node, row) &&
                   moves_gently(c, fold.ranges.items->lo, row) && moves_gently(c, fold.ranges.items->hi, row) &&
                   fold_runs_in_vectors(c, node)
               ? node
               : NULL;
}

/* A step with a condition on its rows would fold some for nothing. */
bool rows_prefer_joint_fold(call *c, step *work)
{
    ir_node *node = rows_joint_fold(c, work);
    if (!node)
        return false;
    const ir_range *rows = &work->ranges.items[work->ranges.count - 1];
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_node *length = ir_sub(c->graph, fold.ranges.items->hi, fold.ranges.items->lo);
    return fold.op->count == 1 && !ir_depends(c->graph, work->condition, rows->index) &&
           call_estimate_points(c, rows, 1) >= 2 * ROWS_FOLDED_TOGETHER &&
           call_estimate(c, length, length->range.max) >= CPU_LONG_ROW &&
           fill_stride(c, node, fold.ranges.items->index) == 1 && fill_stride(c, node, rows->index) > 1;
}

void rows_lower_jointly(scope *const *scopes, ir_node *const *is_real, int count, step *work, ir_node *fold)
{
    group_builder *b = scopes[0]->l->b;
    lower_fold_in_each(scopes, count, fold);
    for (int k = 0; k < count; k++) {
        group_statement *branch = group_if(b, is_real[k]);
        lower_stores(scopes[k], work);
        group_end_if(b, branch, NULL);
    }
}

/* A spare row repeats the last real one, and is not stored. */
void rows_lower_in_blocks(scope *s, void *work)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    const ir_ranges *ranges = &((step *)work)->ranges;
    const ir_range *rows = &ranges->items[ranges->count - 1];
    ir_node *hi = lower(s, rows->hi), *is_real[ROWS_FOLDED_TOGETHER];
    group_statement *loop = lower_loop(l, rows->index->name, lower(s, rows->lo), hi, ROWS_FOLDED_TOGETHER);
    scope *scopes[ROWS_FOLDED_TOGETHER];
    for (int k = 0; k < ROWS_FOLDED_TOGETHER; k++) {
        ir_node *row = ir_plus(g, loop->range.index, k);
        is_real[k] = ir_lt(g, row, hi);
        scopes[k] = scope_inside(s);
        scope_bind(scopes[k], rows->index, ir_min(g, row, ir_plus(g, hi, -1)));
    }
    int vectors = l->fold_vectors;
    l->fold_vectors = (vectors + 1) / 2;
    rows_lower_jointly(scopes, is_real, ROWS_FOLDED_TOGETHER, work, rows_joint_fold(l->c, work));
    l->fold_vectors = vectors;
    lower_end_loop(l, loop);
}
