/* The import makes indices of + - * / % where they reach a subscript or a comparison. This does the same for the other
 * spellings of a digit of an index, and wherever they stand, so that later rewrites see one form of each:
 *
 *     x[k >> 1] * (k & 1)    becomes    x[floordiv(k, 2)] * i64(mod(k, 2))
 *     (i - r) % 2 == 0       becomes    mod(i - r, 2) == 0 */
#include "ir/value/interval.h"
#include "transform/normal.h"

enum { DEEPEST_INDEX = 8, LARGEST_SHIFT = 30 };

static bool is_moderate(const ir_node *index)
{
    return index && index->range.min > -IR_MAX_EXTENT && index->range.max < IR_MAX_EXTENT;
}

static bool takes_digit(const ir_node *node)
{
    if (node->type != IR_I64 || node->arg_count != 2 || node->args[1]->op != IR_CONST)
        return false;
    int64_t by = node->args[1]->value.i;
    if (node->op == IR_AND)
        return by > 0 && by < INT32_MAX && (by & (by + 1)) == 0;
    if (node->op == IR_SHR)
        return by > 0 && by <= LARGEST_SHIFT;
    return node->op >= IR_DIV && node->op <= IR_MOD && by > 0 && by <= INT32_MAX;
}

/* An i64 as an index, if it is made of indices and cannot wrap; else NULL. */
static ir_node *as_index(ir_graph *g, ir_node *node, int depth)
{
    ir_node *index = NULL;
    bool shifts_left = node->op == IR_SHL && node->args[1]->op == IR_CONST && node->args[1]->value.u <= LARGEST_SHIFT;
    if (node->op == IR_CONST) {
        index = ir_index(g, node->value.i);
    } else if (node->op == IR_CAST && node->args[0]->type == IR_INDEX) {
        index = node->args[0];
    } else if (depth < DEEPEST_INDEX &&
               (takes_digit(node) || shifts_left || (node->op >= IR_ADD && node->op <= IR_MUL))) {
        ir_node *a = as_index(g, node->args[0], depth + 1), *b = a ? as_index(g, node->args[1], depth + 1) : NULL;
        index = b ? ir_binary(g, node->op, a, b) : NULL;
    }
    return is_moderate(index) ? index : NULL;
}

/* A remainder is 0 whichever way its quotient rounds. */
static ir_node *with_floored_remainder(ir_graph *g, ir_node *test)
{
    ir_node *rest = test->args[0];
    if ((test->op != IR_EQ && test->op != IR_NE) || rest->op != IR_REM || !ir_is_int(test->args[1], 0))
        return test;
    return ir_binary(g, test->op, ir_mod(g, rest->args[0], rest->args[1]), test->args[1]);
}

static ir_node *exact(call *c, step *work, ir_node *node)
{
    (void)work;
    ir_graph *g = c->graph;
    if (takes_digit(node) || (node->op == IR_CAST && node->type == IR_INDEX && node->args[0]->type == IR_I64)) {
        ir_node *index = as_index(g, node->op == IR_CAST ? node->args[0] : node, 0);
        return index ? ir_cast(g, node->type, index) : node;
    }
    /* Vectors of 64-bit integers convert one lane at a time. */
    if (node->op == IR_CAST && ir_type_is_float(node->type) && node->args[0]->type == IR_I64 &&
        interval_fits(node->args[0]->range, IR_I32) && as_index(g, node->args[0], 0))
        return ir_cast(g, node->type, ir_cast(g, IR_I32, as_index(g, node->args[0], 0)));
    if (node->op < IR_LT || node->op > IR_NE)
        return node;
    if (node->args[0]->type == IR_I64) {
        ir_node *a = as_index(g, node->args[0], 0), *b = as_index(g, node->args[1], 0);
        node = a && b ? ir_binary(g, node->op, a, b) : node;
    }
    return node->arg_count == 2 && node->args[0]->type == IR_INDEX ? with_floored_remainder(g, node) : node;
}

static void normalise(call *c, step *work)
{
    step_rewrite(c, work, exact);
}

void steps_normalise_indices(call *c, steps *block)
{
    steps_each_assignment(c, block, normalise);
}
