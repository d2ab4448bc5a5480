/* Rough counts of the scalar operations in a step, which steer defaults and which `explain` prints. */
#include "ir/step/step.h"

enum { FUNCTION_COST = 12, DIVISION_COST = 4 };

static double own_cost(const ir_node *node)
{
    if (node->type == IR_INDEX || node->op <= IR_STEP || node->op >= IR_FOLD || node->op == IR_PINNED)
        return 0;
    if (ir_op_is_function(node->op))
        return FUNCTION_COST;
    if ((node->op >= IR_DIV && node->op <= IR_MOD) || node->op == IR_SQRT || node->op == IR_RSQRT)
        return DIVISION_COST;
    return 1;
}

static double trips_of(call *c, const step_nesting *nesting, const ir_node *index, ir_map *known)
{
    const ir_range *range = ir_map_get(&nesting->ranges, index);
    double *trips = ir_map_get(known, index);
    if (!trips) {
        ir_map_put(known, index, trips = arena_new(c->pool, double));
        *trips = range ? call_estimate_points(c, range, 1) : 1;
    }
    return *trips;
}

/* A node counts once for each trip of the folds and loops that it varies with. */
double step_cost(call *c, step *work)
{
    step_nesting nesting = step_find_nesting(c, work);
    ir_map trips = {.pool = c->pool};
    double cost = work->stores.count;
    list_each (node, nesting.nodes) {
        int ranges = (*node)->op == IR_FOLD ? (int)(*node)->value.i : (*node)->op == IR_LOOP;
        for (int k = 0; k < ranges; k++)
            cost += trips_of(c, &nesting, (*node)->args[3 * k], &trips);
        double own = own_cost(*node);
        ir_nodes variables = own > 0 ? step_free_variables(c, *node) : (ir_nodes){0};
        list_each (variable, variables)
            if (ir_map_get(&nesting.binders, *variable))
                own *= trips_of(c, &nesting, *variable, &trips);
        cost += own;
    }
    return cost;
}

static bool is_in_inner_fold(call *c, const step_nesting *nesting, ir_node *node)
{
    ir_nodes variables = step_free_variables(c, node);
    list_each (variable, variables) {
        ir_node *binder = ir_map_get(&nesting->binders, *variable);
        if (binder && (node->op == IR_FOLD || nesting_is_inner(c, nesting, binder)))
            return true;
    }
    return false;
}

/* Tiling shares a value among the points that it does not vary with, but not a fold inside another, nor its terms. */
static double times_computed(call *c, const step_nesting *nesting, ir_node *node, ir_map *trips)
{
    if (is_in_inner_fold(c, nesting, node)) {
        ir_ranges around = nesting_ranges_around(c, nesting, node);
        return call_estimate_points(c, around.items, around.count);
    }
    ir_nodes variables = step_free_variables(c, node);
    double times = 1;
    list_each (variable, variables)
        times *= trips_of(c, nesting, *variable, trips);
    return times;
}

static double joins_of(call *c, const ir_node *node, bool is_scan)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    return fold.op->count * (is_scan ? 1 : call_estimate_points(c, fold.ranges.items, fold.ranges.count));
}

double step_total_cost(call *c, step *work)
{
    step_nesting nesting = step_find_nesting(c, work);
    ir_map trips = {.pool = c->pool};
    double cost = work->stores.count * call_estimate_points(c, work->ranges.items, work->ranges.count);
    list_each (node, nesting.nodes) {
        double own = own_cost(*node);
        if ((*node)->op == IR_FOLD)
            own = joins_of(c, *node, !nesting_is_inner(c, &nesting, *node) && step_scan_index(c, work, *node));
        cost += own > 0 ? own * times_computed(c, &nesting, *node, &trips) : 0;
    }
    return cost;
}
