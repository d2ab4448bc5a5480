/* Comparisons of indices. Each is brought to `difference < 0` or `difference == 0`, reduced, and then written with
 * the positive terms on the left and the negative ones on the right, so that equal tests are the same node. */
#include "ir/value/rules.h"
#include "ir/value/sum.h"

#include <float.h>

static int count_wild(const ir_sum *sum)
{
    int count = 0;
    for (int k = 0; k < sum->count; k++)
        count += ir_is_wild(sum->terms[k].node);
    return count;
}

/* Leaves out the constant. A wild term, of which there is at most one, stands alone. */
static void split_sides(const ir_sum *difference, ir_sum *left, ir_sum *right)
{
    const ir_term *wild = NULL;
    for (int k = 0; k < difference->count; k++)
        if (ir_is_wild(difference->terms[k].node))
            wild = &difference->terms[k];
    sum_start(left, 0);
    sum_start(right, 0);
    for (int k = 0; k < difference->count; k++) {
        ir_term term = difference->terms[k];
        bool goes_left = wild && term.node != wild->node ? wild->factor < 0 : term.factor > 0;
        sum_add(goes_left ? left : right, term.node, goes_left ? term.factor : -term.factor);
    }
}

static bool has_room(const ir_sum *side, int64_t constant)
{
    ir_interval range = sum_range(side);
    return constant >= 0 ? range.max <= INT64_MAX - constant : range.min >= INT64_MIN - constant;
}

static ir_node *write_sides(ir_graph *g, ir_op op, const ir_sum *difference)
{
    ir_sum left, right;
    int64_t c = difference->constant;
    split_sides(difference, &left, &right);
    bool fits_left = has_room(&left, c), fits_right = has_room(&right, -c);
    bool preferred_left = fits_left && fits_right ? c > 0 : fits_left || (!fits_right && count_wild(&left) == 0);
    bool goes_left = left.count == 0 || (right.count != 0 && preferred_left);
    sum_add_constant(goes_left ? &left : &right, c, goes_left ? 1 : -1);
    ir_node *a = sum_node(g, &left), *b = sum_node(g, &right);
    return ir_make_binary(g, op, a, b);
}

/* x / d + c < 0 is x + c d < 0, and c - x / d < 0 is (c + 1) d - 1 - x < 0. */
static bool multiply_out(ir_sum *difference)
{
    if (difference->count != 1)
        return false;
    ir_term term = difference->terms[0];
    if (term.node->op != IR_FLOORDIV || term.node->args[1]->op != IR_CONST || term.node->args[1]->value.i <= 0)
        return false;
    int64_t divisor = term.node->args[1]->value.i;
    ir_sum product;
    sum_start(&product, term.factor < 0 ? divisor - 1 : 0);
    sum_add_constant(&product, difference->constant, divisor);
    sum_add(&product, term.node->args[0], term.factor);
    if (product.overflowed || count_wild(&product) > 1)
        return false;
    *difference = product;
    return true;
}

static ir_node *is_negative(ir_graph *g, const ir_facts *known, ir_sum *difference)
{
    if (sum_at_most(g, known, difference, -1))
        return ir_bool(g, true);
    if (sum_at_least(g, known, difference, 0))
        return ir_bool(g, false);
    if (known)
        return NULL;
    ir_sum coarse, fine;
    sum_divide(difference, sum_gcd(difference));
    if (multiply_out(difference))
        return is_negative(g, NULL, difference);
    if (sum_split_fine(g, NULL, difference, 0, &coarse, &fine))
        return is_negative(g, NULL, &coarse);
    return write_sides(g, IR_LT, difference);
}

static ir_node *is_zero(ir_graph *g, const ir_facts *known, ir_op op, ir_sum *difference)
{
    ir_congruence congruence = sum_congruence(difference);
    ir_interval range = sum_bounds(g, known, difference);
    if (congruence.residue != 0 || range.min > 0 || range.max < 0)
        return ir_bool(g, op == IR_NE);
    if (difference->count == 0 || interval_is_point(range))
        return ir_bool(g, op == IR_EQ);
    if (known)
        return NULL;
    int64_t common = sum_gcd(difference);
    if (difference->constant % common != 0)
        return ir_bool(g, op == IR_NE);
    sum_divide(difference, common);
    if (difference->terms[0].factor < 0)
        sum_negate(difference);
    return write_sides(g, op, difference);
}

/* Moves no term, since that could make a side overflow. It only drops what is too small to matter. */
static ir_node *as_written(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    if (op == IR_LE) {
        ir_node *opposite = ir_unsplat(ir_lt(g, b, a));
        return opposite->op == IR_CONST ? ir_not(g, opposite) : ir_make(g, IR_NOT, IR_BOOL, &opposite, 1);
    }
    ir_sum left, coarse, fine;
    sum_of(&left, a);
    if (op == IR_LT && sum_split_fine(g, NULL, &left, int_gcd(b->modulus, b->residue), &coarse, &fine))
        return ir_lt(g, sum_node(g, &coarse), b);
    return ir_make_binary(g, op, a, b);
}

/* With facts, this only decides a comparison that is already in its form. */
ir_node *ir_index_compare(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b)
{
    ir_sum difference;
    sum_of_difference(&difference, a, b);
    sum_add_constant(&difference, op == IR_LE, -1);
    if (difference.overflowed || (!known && count_wild(&difference) > 1))
        return as_written(g, op, a, b);
    return op == IR_LT || op == IR_LE ? is_negative(g, known, &difference) : is_zero(g, known, op, &difference);
}

ir_node *ir_test_normal(ir_graph *g, ir_node *a)
{
    ir_node *size = ir_unary(g, IR_ABS, a);
    return ir_and(g, ir_le(g, ir_float(g, a->type, a->type == IR_F32 ? FLT_MIN : DBL_MIN), size),
                  ir_le(g, size, ir_float(g, a->type, a->type == IR_F32 ? FLT_MAX : DBL_MAX)));
}

bool ir_is_normal_test(ir_graph *g, const ir_node *node)
{
    if (node->op != IR_AND)
        return false;
    if (node->args[0]->op != IR_LE)
        return ir_is_normal_test(g, node->args[0]) && ir_is_normal_test(g, node->args[1]);
    ir_node *size = node->args[0]->args[node->args[0]->args[0]->op == IR_CONST];
    return size->op == IR_ABS && ir_type_is_float(size->type) && node == ir_test_normal(g, size->args[0]);
}
