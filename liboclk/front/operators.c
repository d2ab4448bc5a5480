/* The typing and the meaning of each operator. */
#include "front/elaborate.h"

ir_type elab_real_type(const elaborator *e, const elab_value *const *operands, int count, bool needs_integers,
                       const char *symbol, const syntax *at)
{
    for (int k = 0; k < count; k++)
        if (needs_integers ? elab_is_inexact(operands[k]) : operands[k]->imaginary != NULL)
            elab_fail(e, at->at.main, "`%s` expected %s, but was given %s%s", symbol,
                      needs_integers ? "integers" : "real numbers", elab_describe(e, operands[k]),
                      *symbol == '^' ? "; it is exclusive or, and a power is `pow`" : "");
    return elab_common_type(e, operands, count, false);
}

/* A real operand gets no imaginary part, so that 2 * (inf, 1) is not spoilt by 0 * inf. */
static const elab_value *complex_operand(elaborator *e, const elab_value *value, ir_type type, const syntax *at)
{
    return elab_convert(e, value, value->imaginary ? type : ir_part_type(type), at);
}

static const elab_value *complex_sum(elaborator *e, ir_op op, const elab_value *a, const elab_value *b)
{
    ir_node *real = ir_binary(e->g, op, a->node, b->node);
    if (a->imaginary && b->imaginary)
        return elab_complex(e, real, ir_binary(e->g, op, a->imaginary, b->imaginary));
    if (a->imaginary)
        return elab_complex(e, real, a->imaginary);
    return elab_complex(e, real, op == IR_SUB ? ir_unary(e->g, IR_NEG, b->imaginary) : b->imaginary);
}

static const elab_value *complex_scaled(elaborator *e, ir_op op, const elab_value *z, ir_node *scale)
{
    ir_node *real = ir_binary(e->g, op, z->node, scale);
    return elab_complex(e, real, ir_binary(e->g, op, z->imaginary, scale));
}

static const elab_value *complex_product(elaborator *e, const elab_value *a, const elab_value *b)
{
    if (!a->imaginary || !b->imaginary)
        return a->imaginary ? complex_scaled(e, IR_MUL, a, b->node) : complex_scaled(e, IR_MUL, b, a->node);
    ir_graph *g = e->g;
    ir_node *rr = ir_mul(g, a->node, b->node), *ii = ir_mul(g, a->imaginary, b->imaginary);
    ir_node *ri = ir_mul(g, a->node, b->imaginary), *ir = ir_mul(g, a->imaginary, b->node);
    ir_node *real = ir_sub(g, rr, ii);
    return elab_complex(e, real, ir_add(g, ri, ir));
}

/* Smith's method, which never squares the divisor and so does not overflow where the quotient would not. */
static const elab_value *complex_quotient(elaborator *e, const elab_value *a, const elab_value *b)
{
    if (!b->imaginary)
        return complex_scaled(e, IR_DIV, a, b->node);
    ir_graph *g = e->g;
    ir_node *zero = ir_int(g, b->node->type, 0), *a_imaginary = a->imaginary ? a->imaginary : zero;
    ir_node *real_size = ir_unary(g, IR_ABS, b->node), *imaginary_size = ir_unary(g, IR_ABS, b->imaginary);
    ir_node *mostly_real = ir_le(g, imaginary_size, real_size);
    ir_node *large = ir_select(g, mostly_real, b->node, b->imaginary);
    ir_node *small = ir_select(g, mostly_real, b->imaginary, b->node);
    ir_node *with_large = ir_select(g, mostly_real, a->node, a_imaginary);
    ir_node *with_small = ir_select(g, mostly_real, a_imaginary, a->node);
    ir_node *small_is_zero = ir_eq(g, small, zero);
    ir_node *ratio = ir_select(g, small_is_zero, zero, ir_binary(g, IR_DIV, small, large));
    ir_node *scale = ir_add(g, large, ir_mul(g, small, ratio));
    ir_node *real = ir_binary(g, IR_DIV, ir_add(g, with_large, ir_mul(g, with_small, ratio)), scale);
    ir_node *other = ir_binary(g, IR_DIV, ir_sub(g, with_small, ir_mul(g, with_large, ratio)), scale);
    return elab_complex(e, real, ir_select(g, mostly_real, other, ir_unary(g, IR_NEG, other)));
}

static const elab_value *in_type(elaborator *e, ir_op op, ir_type type, const elab_value *a, const elab_value *b,
                                 const syntax *at)
{
    if (type == IR_NO_TYPE)
        return elab_unknown();
    ir_node *left = elab_convert(e, a, type, at)->node, *right = elab_convert(e, b, type, at)->node;
    return elab_real(e, ir_binary(e->g, op, left, right));
}

const elab_value *elab_arithmetic(elaborator *e, ir_op op, const char *symbol, const elab_value *a, const elab_value *b,
                                  const syntax *at)
{
    const elab_value *operands[] = {a, b};
    if (op == IR_REM || op == IR_MIN || op == IR_MAX)
        return in_type(e, op, elab_real_type(e, operands, 2, false, symbol, at), a, b, at);
    ir_type type = elab_common_type(e, operands, 2, false);
    if (!elab_is_complex(type))
        return in_type(e, op, type, a, b, at);
    a = complex_operand(e, a, type, at);
    b = complex_operand(e, b, type, at);
    return op == IR_MUL   ? complex_product(e, a, b)
           : op == IR_DIV ? complex_quotient(e, a, b)
                          : complex_sum(e, op, a, b);
}

static const elab_value *compare(elaborator *e, const syntax *node, const elab_value *const *operands)
{
    const syntax_operator *op = node->op;
    ir_type type = op->precedence == PRECEDENCE_ORDER ? elab_real_type(e, operands, 2, false, op->symbol, node)
                                                      : elab_common_type(e, operands, 2, false);
    if (type == IR_NO_TYPE)
        return elab_real(e, elab_truth(e, elab_unknown()));
    bool swapped = op->symbol[0] == '>';
    const elab_value *a = elab_convert(e, operands[swapped], type, node);
    const elab_value *b = elab_convert(e, operands[!swapped], type, node);
    ir_node *result = ir_binary(e->g, op->op, a->node, b->node);
    if (a->imaginary)
        result = ir_binary(e->g, op->op == IR_EQ ? IR_AND : IR_OR, result,
                           ir_binary(e->g, op->op, a->imaginary, b->imaginary));
    return elab_real(e, result);
}

static bool both_bool(const elab_value *a, const elab_value *b)
{
    return a->type == IR_BOOL && b->type == IR_BOOL;
}

static const elab_value *bool_from(elaborator *e, ir_node *node, const elab_value *a, const elab_value *b)
{
    return a->stored || b->stored ? elab_load(e, IR_BOOL, &node) : elab_real(e, node);
}

static const elab_value *bitwise(elaborator *e, const syntax *node, const elab_value *const *operands)
{
    const elab_value *a = operands[0], *b = operands[1];
    if (both_bool(a, b))
        return bool_from(e, ir_binary(e->g, node->op->op, a->node, b->node), a, b);
    return in_type(e, node->op->op, elab_real_type(e, operands, 2, true, node->op->symbol, node), a, b, node);
}

static const elab_value *shift(elaborator *e, const syntax *node, const elab_value *const *operands)
{
    elab_real_type(e, operands, 2, true, node->op->symbol, node);
    return in_type(e, node->op->op, elab_common_type(e, operands, 1, false), operands[0], operands[1], node);
}

static const elab_value *logical(elaborator *e, ir_op op, const elab_value *const *operands)
{
    ir_node *left = elab_truth(e, operands[0]), *right = elab_truth(e, operands[1]);
    return elab_real(e, ir_binary(e->g, op, left, right));
}

static const elab_value *with_sign(elaborator *e, const syntax *node, const elab_value *value)
{
    bool negate = node->op->op == IR_NEG;
    if (value->literal) {
        elab_literal literal = *value->literal;
        literal.negative ^= negate;
        literal.origin = node;
        return elab_literal_value(e, value->kind, literal);
    }
    value = elab_convert(e, value, elab_common_type(e, &value, 1, false), node);
    if (!negate || value->kind == VALUE_UNKNOWN)
        return value;
    ir_node *real = ir_unary(e->g, IR_NEG, value->node);
    return value->imaginary ? elab_complex(e, real, ir_unary(e->g, IR_NEG, value->imaginary)) : elab_real(e, real);
}

static const elab_value *prefix(elaborator *e, const syntax *node, const elab_value *value)
{
    if (node->op->symbol[0] == '!')
        return elab_real(e, ir_not(e->g, elab_truth(e, value)));
    if (node->op->symbol[0] != '~')
        return with_sign(e, node, value);
    if (value->type == IR_BOOL)
        elab_fail(e, node->at.main, "`~` on a bool would never give 0: expected `!`");
    value = elab_convert(e, value, elab_real_type(e, &value, 1, true, "~", node), node);
    return value->kind == VALUE_UNKNOWN ? value : elab_real(e, ir_unary(e->g, IR_NOT, value->node));
}

static const elab_value *choose_one(elaborator *e, ir_node *condition, const elab_value *a, const elab_value *b,
                                    const syntax *at)
{
    if (both_bool(a, b))
        return bool_from(e, ir_select(e->g, condition, a->node, b->node), a, b);
    ir_type type = elab_common_type(e, (const elab_value *[]){a, b}, 2, false);
    if (type == IR_NO_TYPE)
        return elab_unknown();
    a = elab_convert(e, a, type, at);
    b = elab_convert(e, b, type, at);
    ir_node *real = ir_select(e->g, condition, a->node, b->node);
    return a->imaginary ? elab_complex(e, real, ir_select(e->g, condition, a->imaginary, b->imaginary))
                        : elab_real(e, real);
}

static const elab_value *choose(elaborator *e, const syntax *node, const elab_value *const *operands)
{
    ir_node *condition = elab_truth(e, elab_single(e, operands[0], node->items.items[0]));
    int count = operands[1]->kind == VALUE_TUPLE ? operands[1]->parts.count : 1;
    elab_values chosen = elab_parts(e, operands[1], count, node, "`?:`");
    elab_values others = elab_parts(e, operands[2], count, node->items.items[2], "this arm of `?:`, like the other");
    for (int k = 0; k < count; k++)
        chosen.items[k] = choose_one(e, condition, chosen.items[k], others.items[k], node);
    return elab_tuple(e, chosen);
}

const elab_value *elab_operator(elaborator *e, const syntax *node, const elab_value *const *operands)
{
    const syntax_operator *op = node->op;
    if (op->precedence == PRECEDENCE_CHOICE)
        return choose(e, node, operands);
    for (int k = 0; k < op->operands; k++)
        elab_single(e, operands[k], node->items.items[k]);
    switch (op->precedence) {
    case PRECEDENCE_OR:
    case PRECEDENCE_AND: return logical(e, op->op, operands);
    case PRECEDENCE_BIT_OR:
    case PRECEDENCE_BIT_XOR:
    case PRECEDENCE_BIT_AND: return bitwise(e, node, operands);
    case PRECEDENCE_EQUALITY:
    case PRECEDENCE_ORDER: return compare(e, node, operands);
    case PRECEDENCE_SHIFT: return shift(e, node, operands);
    case PRECEDENCE_PREFIX: return prefix(e, node, operands[0]);
    default: return elab_arithmetic(e, op->op, op->symbol, operands[0], operands[1], node);
    }
}
