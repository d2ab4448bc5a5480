/* A long fold that is the same when two indices of its target change places, as in a Gram matrix, is computed for one
 * triangle. Operands of a commutative operation are kept in one order, so the test is whether two nodes are equal.
 *
 *     g[i, j] = sum(x[k, i] * x[k, j] for k in K) / K
 *     t[i, j] = sum(x[k, i] * x[k, j] for k in K) if j <= i;  g[i, j] = (j <= i ? t[i, j] : t[j, i]) / K */
#include "transform/normal.h"

enum { SHORTEST_SIDE = 128, SHORTEST_FOLD = 192 }; /* below these, the second pass costs what the triangle saves */

static bool is_symmetric(call *c, ir_node *fold, const ir_range *rows, const ir_range *columns)
{
    ir_map swapped = {.pool = c->pool};
    ir_map_put(&swapped, rows->index, columns->index);
    ir_map_put(&swapped, columns->index, rows->index);
    return rows->hi == columns->hi && call_estimate_points(c, rows, 1) >= SHORTEST_SIDE &&
           ir_substitute(c->graph, fold, &swapped) == fold;
}

/* Returns the step that computes the triangle, and makes `work` read that. */
static step *take_triangle(call *c, step *work, ir_node *fold, int row, int column)
{
    ir_graph *g = c->graph;
    step *triangle = step_beside(c, work, "triangle");
    ir_node *extents[IR_MAX_RANK], *mirrored[IR_MAX_RANK];
    step_store store = {.value = ir_part(g, fold, 0)};
    for (int k = 0; k < work->ranges.count; k++) {
        list_push(c->pool, &triangle->ranges, work->ranges.items[k]);
        extents[k] = work->ranges.items[k].hi;
        store.subscripts[k] = work->ranges.items[k].index;
        mirrored[k] = work->ranges.items[k == row ? column : k == column ? row : k].index;
    }
    store.array = step_array_create(c, "triangle", store.value->type, extents, work->ranges.count);
    list_push(c->pool, &triangle->stores, store);
    triangle->condition = ir_le(g, store.subscripts[column], store.subscripts[row]);
    step_replace(c, work, store.value,
                 ir_select(g, triangle->condition, step_read(c, store.array, store.subscripts),
                           step_read(c, store.array, mirrored)));
    triangle->keeps_grouping = work->keeps_grouping;
    work->role = "mirror";
    work->is_recut = triangle->is_recut = true;
    call_explain(c, "line %d is symmetric, so one triangle is computed", work->line);
    return triangle;
}

static step *halve(call *c, step *work)
{
    if (work->kind != IR_ASSIGN || !ir_is_true(work->condition) || work->ranges.count < 2 ||
        work->ranges.count > IR_MAX_RANK || step_needs_plain_nest(c, work))
        return NULL;
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    if (folds.count != 1 || step_nodes_of(c, work, IR_LOOP).count)
        return NULL;
    ir_fold fold = ir_fold_of(c->pool, folds.items[0]);
    if (fold.op->count != 1 || call_estimate_points(c, fold.ranges.items, fold.ranges.count) < SHORTEST_FOLD)
        return NULL;
    list_each (range, work->ranges)
        if (!ir_depends(c->graph, folds.items[0], range->index))
            return NULL;
    for (int column = 1; column < work->ranges.count; column++)
        for (int row = 0; row < column; row++)
            if (is_symmetric(c, folds.items[0], &work->ranges.items[row], &work->ranges.items[column]))
                return take_triangle(c, work, folds.items[0], row, column);
    return NULL;
}

void steps_halve_symmetric(call *c, steps *block)
{
    steps rewritten = {0};
    list_each (work, *block) {
        steps_halve_symmetric(c, &(*work)->body);
        step *triangle = halve(c, *work);
        if (triangle)
            list_push(c->pool, &rewritten, triangle);
        list_push(c->pool, &rewritten, *work);
    }
    *block = rewritten;
}
