/* A stencil's boundary condition is often spelt as a choice of subscripts. Interiors and time tiles look for periodic
 * and clamped subscripts, so such a choice becomes one of those where its step's ranges prove them equal:
 *
 *     x[i == 0 ? N - 1 : i - 1]    x[mod(i - 1, N)]
 *     x[i + 1 < N ? i + 1 : i]     x[min(i + 1, N - 1)]
 */
#include "transform/dependence.h"
#include "transform/normal.h"

/* The prover learns nothing from a failed equality, so one at the end of a range becomes an inequality. */
static ir_node *as_inequality(ir_graph *g, const ir_facts *known, ir_node *test)
{
    if (test->op == IR_NOT)
        return ir_not(g, as_inequality(g, known, test->args[0]));
    if ((test->op != IR_EQ && test->op != IR_NE) || test->args[0]->type != IR_INDEX)
        return test;
    for (int k = 0; k < 2; k++) {
        ir_node *low = test->args[k], *high = test->args[!k];
        if (ir_proves(g, known, ir_le(g, low, high)))
            return test->op == IR_EQ ? ir_le(g, high, low) : ir_lt(g, low, high);
    }
    return test;
}

static bool proves_equal(ir_graph *g, const ir_facts *known, ir_node *a, ir_node *b)
{
    return ir_proves(g, known, ir_le(g, a, b)) && ir_proves(g, known, ir_le(g, b, a));
}

/* What equals `plain` under the facts `within` and `other` under the facts `beyond`; or NULL. */
static ir_node *as_edge(ir_graph *g, const ir_facts *within, const ir_facts *beyond, ir_node *plain, ir_node *other,
                        ir_node *extent)
{
    ir_node *zero = ir_index(g, 0), *last = ir_plus(g, extent, -1);
    if (!ir_proves(g, within, ir_le(g, zero, plain)) || !ir_proves(g, within, ir_le(g, plain, last)))
        return NULL;
    if (proves_equal(g, beyond, other, zero) && ir_proves(g, beyond, ir_le(g, plain, zero)))
        return ir_max(g, plain, zero);
    if (proves_equal(g, beyond, other, last) && ir_proves(g, beyond, ir_le(g, last, plain)))
        return ir_min(g, plain, last);
    bool wraps = proves_equal(g, beyond, other, ir_add(g, plain, extent)) ||
                 proves_equal(g, beyond, other, ir_sub(g, plain, extent));
    return wraps && ir_proves(g, beyond, ir_le(g, zero, other)) && ir_proves(g, beyond, ir_le(g, other, last))
               ? ir_mod(g, plain, extent)
               : NULL;
}

static ir_node *normalise_subscript(call *c, step *work, ir_node *subscript, ir_node *extent)
{
    ir_graph *g = c->graph;
    if (subscript->op != IR_SELECT || extent->arg_count || ir_is_wild(subscript) || !node_is_of_indices(c, subscript))
        return subscript;
    dependence_reader reader = dependence_reader_of(c, work, &(ir_ranges){0});
    const ir_facts *known = dependence_facts(&reader, &subscript, 1);
    ir_node *test = as_inequality(g, known, subscript->args[0]);
    const ir_facts *arms[] = {ir_assume(g, known, test), ir_assume(g, known, ir_not(g, test))};
    for (int k = 0; k < 2; k++) {
        ir_node *plain = subscript->args[1 + k];
        ir_node *edge = call_is_uniform(c, plain) || ir_depends(g, plain, extent)
                            ? NULL
                            : as_edge(g, arms[k], arms[!k], plain, subscript->args[2 - k], extent);
        if (edge)
            return edge;
    }
    return subscript;
}

static ir_node *normalise_read(call *c, step *work, ir_node *node)
{
    if (node->op != IR_READ)
        return node;
    const step_array *array = node->ref;
    ir_node *subscripts[IR_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++)
        subscripts[axis] = normalise_subscript(c, work, node->args[axis], array->extents[axis]);
    return ir_rebuild(c->graph, node, subscripts);
}

static void normalise(call *c, step *work)
{
    step_rewrite(c, work, normalise_read);
}

void steps_normalise_edges(call *c, steps *block)
{
    steps_each_assignment(c, block, normalise);
}
