/* A division costs as much as ten products. Where the terms of a float sum divide by a value that all the points of a
 * small axis share, the factors that they also share are divided first:
 *
 *     a[i, c] = sum(m[j] * d[i, j, c] / r[i, j] for j in N)
 *     a[i, c] = sum(is_normal(s) ? s * d[i, j, c] : m[j] * d[i, j, c] / r[i, j] for j in N)    where s = m[j] / r[i, j]
 *
 * The test keeps out any overflow or underflow that the plain reading lacks, and lowering makes its second arm a rare
 * branch. This runs before lets are inlined, so a product that one names keeps its grouping. */
#include "transform/normal.h"

enum { LONGEST_AXIS = 32, MOST_FACTORS = 4, MUCH_WORK = 1 << 16 };

/* The term with its quotient shared between the values of `index`; or the term itself. */
static ir_node *share_over(call *c, ir_node *term, const ir_node *index)
{
    ir_graph *g = c->graph;
    ir_nodes factors = {0}, divisors = {0};
    ir_node *own = term;
    while (ir_is_float_product(own) && factors.count + divisors.count < MOST_FACTORS) {
        int varying = ir_depends(g, own->args[1], index);
        if (varying == ir_depends(g, own->args[0], index) || (varying && own->op == IR_DIV))
            break;
        list_push(c->pool, own->op == IR_DIV ? &divisors : &factors, own->args[!varying]);
        own = own->args[varying];
    }
    if (!factors.count || !divisors.count)
        return term;
    ir_node *shared = factors.items[0], *is_safe = ir_bool(g, true);
    for (int k = 1; k < factors.count + divisors.count; k++) {
        shared = k < factors.count ? ir_mul(g, shared, factors.items[k])
                                   : ir_binary(g, IR_DIV, shared, divisors.items[k - factors.count]);
        is_safe = ir_and(g, is_safe, ir_test_normal(g, shared));
    }
    return ir_select(g, is_safe, ir_mul(g, shared, own), term);
}

static ir_node *share_in_sum(call *c, step *work, ir_node *node)
{
    if (node->op != IR_FOLD)
        return node;
    ir_fold fold = ir_fold_of(c->pool, node);
    if (fold.op->count != 1 || step_simple_join(fold.op, 0) != IR_ADD)
        return node;
    list_each (range, work->ranges) {
        int64_t extent = range_constant_extent(range);
        ir_node *term = fold.values[0];
        if (extent > 1 && extent <= LONGEST_AXIS && (fold.values[0] = share_over(c, term, range->index)) != term)
            return ir_fold_node(c->graph, &fold);
    }
    return node;
}

static void share(call *c, step *work)
{
    if (step_may_regroup(c, work) && step_nodes_of(c, work, IR_DIV).count && step_total_cost(c, work) >= MUCH_WORK)
        step_rewrite(c, work, share_in_sum);
}

void steps_share_quotients(call *c, steps *block)
{
    steps_each_assignment(c, block, share);
}
