#include "lower/limits.h"

#include "ir/value/index.h"
#include "lower/interior.h"

static ir_node *margin_of(call *c, const ir_node *clause)
{
    ir_node *margin = interior_margin(c, clause);
    return margin && !nodes_of(c, margin, IR_FETCH).count && !nodes_of(c, margin, IR_PART).count &&
                   !nodes_of(c, margin, IR_READ).count
               ? margin
               : NULL;
}

void limits_push_margins(call *c, ir_node *condition, ir_nodes *margins)
{
    ir_nodes clauses = {0};
    ir_clauses(c->graph, condition, &clauses);
    list_each (clause, clauses) {
        ir_node *margin = margin_of(c, *clause);
        if (margin)
            list_push(c->pool, margins, margin);
    }
}

void limits_narrow(call *c, const tile_limits *limits, const ir_ranges *box, ir_node **lo, ir_node **hi)
{
    ir_graph *g = c->graph;
    for (int k = 0; k < limits->margins.count && limits->index; k++) {
        ir_node *least = step_bound(c, limits->margins.items[k], box, false);
        bool is_upper = false;
        ir_node *bound = least ? interior_solve(c, least, limits->index, &is_upper) : NULL;
        if (bound && is_upper)
            *hi = ir_min(g, *hi, bound);
        else if (bound)
            *lo = ir_max(g, *lo, bound);
    }
    list_each (margin, limits->needed) {
        ir_node *least = step_bound(c, *margin, box, false);
        if (least)
            *hi = ir_select(g, ir_lt(g, least, ir_index(g, 0)), *hi, *lo);
    }
}

static ir_node *may_be(call *c, ir_node *mask, bool outcome, const ir_ranges *box, int nesting)
{
    enum { DEEPEST_NESTING = 6 };
    ir_graph *g = c->graph;
    if (nesting == DEEPEST_NESTING)
        return ir_bool(g, true);
    if (mask->op == IR_NOT)
        return may_be(c, mask->args[0], !outcome, box, nesting + 1);
    if (mask->op == IR_AND || mask->op == IR_OR)
        return ir_binary(g, (mask->op == IR_AND) == outcome ? IR_AND : IR_OR,
                         may_be(c, mask->args[0], outcome, box, nesting + 1),
                         may_be(c, mask->args[1], outcome, box, nesting + 1));
    if (mask->op == (outcome ? IR_EQ : IR_NE) && mask->args[0]->type == IR_INDEX)
        return ir_and(g, may_be(c, ir_lt(g, mask->args[0], mask->args[1]), false, box, nesting + 1),
                      may_be(c, ir_lt(g, mask->args[1], mask->args[0]), false, box, nesting + 1));
    ir_node *margin = margin_of(c, mask);
    ir_node *extreme = margin ? step_bound(c, margin, box, !outcome) : NULL;
    if (!extreme)
        return ir_bool(g, true);
    return outcome ? ir_lt(g, extreme, ir_index(g, 0)) : ir_le(g, ir_index(g, 0), extreme);
}

ir_node *limits_may_hold(call *c, ir_node *mask, const ir_ranges *box)
{
    return may_be(c, mask, true, box, 0);
}

/* Whether `test` is made of limits alone. If so, narrows the core to where they hold. */
static bool narrow_core(call *c, const tile_limits *limits, const ir_ranges *box, ir_node *test, limits_core *core)
{
    ir_graph *g = c->graph;
    ir_nodes clauses = {0}, margins = {0};
    if (test->type != IR_BOOL || !limits->index)
        return false;
    ir_clauses(g, test, &clauses);
    limits_push_margins(c, test, &margins);
    if (margins.count != clauses.count)
        return false;
    limits_core narrowed = *core;
    list_each (margin, margins) {
        bool is_upper = false;
        ir_node *most = nodes_contain(&limits->margins, *margin) ? step_bound(c, *margin, box, true) : NULL;
        ir_node *bound = most ? interior_solve(c, most, limits->index, &is_upper) : NULL;
        if (!bound)
            return false;
        ir_node **end = is_upper ? &narrowed.hi : &narrowed.lo;
        *end = *end ? (is_upper ? ir_min : ir_max)(g, *end, bound) : bound;
    }
    *core = narrowed;
    return true;
}

limits_core limits_find_core(call *c, const tile_limits *limits, const ir_ranges *box, const ir_nodes *tests)
{
    limits_core core = {0};
    list_each (test, *tests)
        if (narrow_core(c, limits, box, *test, &core))
            list_push(c->pool, &core.tests, *test);
    return core;
}

bool limits_decide(call *c, const tile_limits *limits, const ir_ranges *box, ir_node *test)
{
    return narrow_core(c, limits, box, test, &(limits_core){0});
}
