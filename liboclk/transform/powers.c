/* A driver's pow() costs as much as thirty products. A power whose exponent is a small constant, whole or half, becomes
 * products and a root, with the results that pow() has at zeros, infinities and negative bases:
 *
 *     pow(x, -1.5)    becomes    1 / (b * sqrt(b)),  where b is x, but for -0 and -inf, which lose their signs */
#include "transform/transform.h"

#include <math.h>

enum { LARGEST_EXPONENT = 8 }; /* keeps the rounding errors within the 16 units that pow() is allowed */

/* For a positive exponent. */
static ir_node *whole_power(ir_graph *g, ir_node *base, int exponent)
{
    if (exponent == 1)
        return base;
    ir_node *half = whole_power(g, base, exponent / 2), *square = ir_mul(g, half, half);
    return exponent % 2 ? ir_mul(g, square, base) : square;
}

static ir_node *expanded(ir_graph *g, ir_node *base, double exponent)
{
    ir_type type = base->type;
    int whole = (int)fabs(exponent);
    ir_node *one = ir_float(g, type, 1), *power = one;
    if (fabs(exponent) > whole) {
        ir_node *is_unsigned =
            ir_or(g, ir_eq(g, base, ir_float(g, type, 0)), ir_eq(g, base, ir_float(g, type, -(double)INFINITY)));
        base = ir_select(g, is_unsigned, ir_unary(g, IR_ABS, base), base);
        power = ir_unary(g, IR_SQRT, base);
    }
    if (whole)
        power = ir_mul(g, power, whole_power(g, base, whole));
    return exponent < 0 ? ir_binary(g, IR_DIV, one, power) : power;
}

void steps_expand_powers(call *c, steps *block)
{
    list_each (work, *block) {
        steps_expand_powers(c, &(*work)->body);
        ir_nodes powers = (*work)->kind == IR_ASSIGN ? step_nodes_of(c, *work, IR_POW) : (ir_nodes){0};
        ir_map replaced = {.pool = c->pool};
        list_each (power, powers) {
            const ir_node *exponent = (*power)->args[1];
            double value = exponent->value.f;
            if (exponent->op == IR_CONST && fabs(value) <= LARGEST_EXPONENT && 2 * value == rint(2 * value))
                ir_map_put(&replaced, *power,
                           expanded(c->graph, ir_substitute(c->graph, (*power)->args[0], &replaced), value));
        }
        if (replaced.count)
            step_substitute(c, *work, &replaced);
        /* A `let` that has become cheap may now be inlined. */
        list_each (store, (*work)->stores)
            (*work)->is_recut |= replaced.count && store->array && store->array->is_let;
    }
}
