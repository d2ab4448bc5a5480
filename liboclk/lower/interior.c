#include "lower/interior.h"

#include "ir/value/index.h"

ir_node *interior_margin(call *c, const ir_node *comparison)
{
    const int64_t limit = INT64_MAX - INT64_MAX / 4;
    if (comparison->op != IR_LT || comparison->args[0]->type != IR_INDEX)
        return NULL;
    ir_node *margin = ir_sub(c->graph, comparison->args[0], comparison->args[1]);
    return margin->range.min > -limit && margin->range.max < limit ? margin : NULL;
}

ir_node *interior_solve(call *c, ir_node *margin, ir_node *index, bool *is_upper)
{
    ir_graph *g = c->graph;
    ir_node *factor;
    ir_node *rest;
    if (!ir_split_linear(g, margin, index, &factor, &rest) || factor->op != IR_CONST || factor->value.i == 0)
        return NULL;
    *is_upper = factor->value.i > 0;
    if (*is_upper)
        return ir_ceildiv(g, ir_times(g, rest, -1), factor);
    return ir_plus(g, ir_floordiv(g, rest, ir_times(g, factor, -1)), 1);
}

int64_t interior_estimate(call *c, ir_node *node)
{
    ir_nodes fetches = nodes_of(c, node, IR_FETCH);
    ir_map zeros = {.pool = c->pool};
    list_each (fetch, fetches)
        ir_map_put(&zeros, *fetch, ir_const(c->graph, (*fetch)->type, (ir_value){0}));
    return call_estimate(c, fetches.count ? ir_substitute(c->graph, node, &zeros) : node, -1);
}

/* Whether a row of the step can compute `node` before its innermost loop. */
static bool rests_on_indices(call *c, const step *work, ir_node *node)
{
    ir_nodes variables = nodes_of(c, node, IR_VAR);
    list_each (variable, variables)
        if ((*variable)->slot == IR_NO_SLOT && step_range_position(&work->ranges, *variable) < 0)
            return false;
    return true;
}

static void add_test(call *c, const step *work, const ir_ranges *inner, ir_node *comparison, ir_node *index,
                     interior *inside)
{
    ir_graph *g = c->graph;
    ir_node *margin = interior_margin(c, comparison);
    if (!margin)
        return;
    /* An interior in which the step does nothing would be of no use. */
    ir_nodes required = {0};
    ir_clauses(g, work->condition, &required);
    bool outcome = nodes_contain(&required, comparison) || interior_estimate(c, margin) < 0;
    /* A loaded shift is presumed small, but nothing is presumed of a loaded length. */
    if (nodes_of(c, margin, IR_FETCH).count && (!outcome || !ir_depends(g, margin, index)))
        return;
    if (!outcome)
        margin = ir_plus(g, ir_times(g, margin, -1), -1);
    margin = step_extreme(c, margin, inner, true);
    if (!margin || !rests_on_indices(c, work, margin))
        return;
    if (ir_depends(g, margin, index)) {
        bool is_upper = false;
        ir_node *bound = interior_solve(c, margin, index, &is_upper);
        if (!bound)
            return;
        list_push(c->pool, is_upper ? &inside->his : &inside->los, bound);
    } else {
        inside->exists = ir_and(g, inside->exists, ir_lt(g, margin, ir_index(g, 0)));
    }
    list_push(c->pool, &inside->tests, (interior_test){comparison, outcome});
}

interior interior_find(call *c, step *work, ir_node *index)
{
    interior inside = {.exists = ir_bool(c->graph, true)};
    ir_ranges inner = step_inner_ranges(c, work);
    ir_nodes comparisons = step_nodes_of(c, work, IR_LT);
    list_each (comparison, comparisons)
        add_test(c, work, &inner, *comparison, index, &inside);
    return inside;
}

static void add_gate(call *c, ir_node *gate, ir_node *index, interior *inside)
{
    if (gate->op == IR_AND) {
        for (int k = 0; k < gate->arg_count; k++)
            add_gate(c, gate->args[k], index, inside);
        return;
    }
    bool is_upper = false;
    ir_node *margin = interior_margin(c, gate);
    ir_node *bound = margin ? interior_solve(c, margin, index, &is_upper) : NULL;
    if (bound && call_is_uniform(c, bound)) {
        list_push(c->pool, is_upper ? &inside->his : &inside->los, bound);
        list_push(c->pool, &inside->tests, (interior_test){gate, true});
    }
}

interior interior_of_reads(call *c, ir_node *node, ir_node *index)
{
    interior inside = {.exists = ir_bool(c->graph, true)};
    ir_nodes fetches = nodes_of(c, node, IR_FETCH);
    list_each (fetch, fetches)
        add_gate(c, (*fetch)->args[1], index, &inside);
    return inside;
}

ir_node *interior_covers(scope *s, const interior *inside, ir_node *lo, ir_node *hi)
{
    ir_graph *g = s->l->g;
    ir_node *covers = lower(s, inside->exists);
    list_each (bound, inside->los)
        covers = ir_and(g, covers, ir_le(g, lower(s, *bound), lo));
    list_each (bound, inside->his)
        covers = ir_and(g, covers, ir_le(g, hi, lower(s, *bound)));
    return covers;
}

void interior_narrow(scope *s, const interior *inside, ir_node **lo, ir_node **hi)
{
    ir_graph *g = s->l->g;
    ir_node *end = *hi;
    list_each (bound, inside->los)
        *lo = ir_max(g, *lo, lower(s, *bound));
    list_each (bound, inside->his)
        *hi = ir_min(g, *hi, lower(s, *bound));
    if (!inside->tests.count)
        return;
    *lo = ir_min(g, *lo, end);
    *hi = ir_select(g, lower(s, inside->exists), ir_max(g, *hi, *lo), *lo);
}

void interior_assume(scope *s, const interior *inside)
{
    list_each (test, inside->tests)
        scope_bind(s, test->comparison, ir_bool(s->l->g, test->outcome));
}
