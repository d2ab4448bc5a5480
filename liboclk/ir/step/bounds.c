/* The extremes that an index takes over some ranges. */
#include "ir/step/step.h"
#include "ir/value/index.h"

ir_node *step_extreme(call *c, ir_node *index, const ir_ranges *ranges, bool greatest)
{
    for (int k = ranges->count - 1; k >= 0; k--) {
        const ir_range *range = &ranges->items[k];
        ir_node *factor;
        ir_node *rest;
        if (!ir_depends(c->graph, index, range->index))
            continue;
        if (!ir_split_linear(c->graph, index, range->index, &factor, &rest) || factor->op != IR_CONST)
            return NULL;
        ir_node *end = (factor->value.i > 0) == greatest ? ir_plus(c->graph, range->hi, -1) : range->lo;
        index = ir_add(c->graph, rest, ir_mul(c->graph, factor, end));
    }
    return index;
}

/* Whether a product or a quotient rises with its other operand than this one. */
static bool is_steady_scale(call *c, const ir_node *operand, const ir_ranges *ranges)
{
    return operand->range.min >= 0 && !step_varies(c, operand, ranges->items, ranges->count);
}

static ir_node *bound_terms(call *c, ir_node *index, const ir_ranges *ranges, bool greatest, int nesting)
{
    enum { DEEPEST_NESTING = 6 };
    ir_graph *g = c->graph;
    ir_node *exact = step_extreme(c, index, ranges, greatest);
    bool scales = ((index->op == IR_FLOORDIV || index->op == IR_MUL) && is_steady_scale(c, index->args[1], ranges)) ||
                  (index->op == IR_MUL && is_steady_scale(c, index->args[0], ranges));
    bool is_sum = index->op == IR_LINEAR;
    if (!exact && nesting < DEEPEST_NESTING && index->op == IR_SELECT &&
        !step_varies(c, index->args[0], ranges->items, ranges->count)) {
        ir_node *first = bound_terms(c, index->args[1], ranges, greatest, nesting + 1);
        ir_node *second = bound_terms(c, index->args[2], ranges, greatest, nesting + 1);
        return first && second ? ir_select(g, index->args[0], first, second) : NULL;
    }
    if (exact || nesting == DEEPEST_NESTING || ir_is_wild(index) ||
        !(is_sum || scales || index->op == IR_MIN || index->op == IR_MAX))
        return exact;
    ir_node *bound = is_sum ? ir_index(g, index->value.i) : NULL;
    for (int k = 0; k < index->arg_count; k++) {
        ir_node *term =
            bound_terms(c, index->args[k], ranges, greatest != (is_sum && index->factors[k] < 0), nesting + 1);
        if (!term || ir_is_wild(index->args[k]))
            return NULL;
        if (is_sum)
            bound = ir_add(g, bound, ir_times(g, term, index->factors[k]));
        else
            bound = bound ? ir_binary(g, index->op, bound, term) : term;
    }
    return bound;
}

ir_node *step_bound(call *c, ir_node *index, const ir_ranges *ranges, bool greatest)
{
    return bound_terms(c, index, ranges, greatest, 0);
}
