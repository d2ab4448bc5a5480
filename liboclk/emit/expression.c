/* Pure nodes as C expressions. A node with one use is written in place, and any other gets a temporary. */
#include "base/number.h"
#include "emit/writer.h"
#include "ir/value/dot.h"
#include "ir/value/op.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A longer expression gets a temporary. A product may be longer, since only within one expression is it fused. */
enum { LONGEST_INLINE = 90, LONGEST_PRODUCT = 400 };

#define VALUE(w, binding, type, ...) ((c_value){arena_format((w)->pool, __VA_ARGS__), (binding), (type)})

const char *c_bound(c_writer *w, c_value value, c_binding binding)
{
    return value.binding >= binding ? value.text : arena_format(w->pool, "(%s)", value.text);
}

static c_value float_literal(c_writer *w, c_type type, double value)
{
    bool single = type.element == IR_F32;
    w->program->uses_f64 |= !single;
    if (isnan(value)) {
        uint64_t bits = 0;
        uint32_t single_bits = 0;
        ir_value_store(type.element, single ? (void *)&single_bits : (void *)&bits, (ir_value){.f = value});
        return single ? VALUE(w, C_PRIMARY, type, "as_float(0x%" PRIx32 "u)", single_bits)
                      : VALUE(w, C_PRIMARY, type, "as_double(0x%" PRIx64 "UL)", bits);
    }
    if (isinf(value))
        return VALUE(w, C_UNARY, type, "%s%sINFINITY", value < 0 ? "-" : "", single ? "" : "(double)");
    char digits[NUMBER_TEXT_SIZE];
    return VALUE(w, signbit(value) ? C_UNARY : C_PRIMARY, type, "%s%s", number_format(digits, value, single),
                 single ? "f" : "");
}

static c_value scalar_literal(c_writer *w, ir_type element, ir_value value)
{
    c_type type = {element, 1};
    c_binding binding = value.i < 0 ? C_UNARY : C_PRIMARY;
    switch (element) {
    case IR_F64:
    case IR_F32: return float_literal(w, type, value.f);
    case IR_I64:
        return value.i == INT64_MIN ? VALUE(w, C_PRIMARY, type, "LONG_MIN")
                                    : VALUE(w, binding, type, "%" PRId64 "L", value.i);
    case IR_U64: return VALUE(w, C_PRIMARY, type, "%" PRIu64 "UL", value.u);
    case IR_BOOL:
    case IR_I32:
        return (int32_t)value.i == INT32_MIN ? VALUE(w, C_PRIMARY, type, "INT_MIN")
                                             : VALUE(w, binding, type, "%" PRId32, (int32_t)value.i);
    case IR_U32: return VALUE(w, C_PRIMARY, type, "%" PRIu64 "u", value.u);
    default: return VALUE(w, C_UNARY, type, "(%s)%" PRId64, c_type_name(w->program, type), value.i);
    }
}

c_value c_literal(c_writer *w, c_type type, ir_value value)
{
    return c_convert(w, scalar_literal(w, type.element, value), type);
}

static c_value call(c_writer *w, c_type type, const char *function, c_value argument)
{
    if (function[0] == '(')
        return VALUE(w, C_UNARY, type, "%s%s", function, c_bound(w, argument, C_UNARY));
    return VALUE(w, C_PRIMARY, type, "%s(%s)", function, argument.text);
}

/* A bracket keeps two minus signs apart. */
static c_value prefix(c_writer *w, const char *symbol, c_value operand)
{
    return VALUE(w, C_UNARY, operand.type, "%s%s", symbol, c_bound(w, operand, C_PRIMARY));
}

c_value c_convert(c_writer *w, c_value value, c_type type)
{
    c_type converted = {type.element, value.type.lanes};
    bool same = strcmp(c_type_name(w->program, value.type), c_type_name(w->program, converted)) == 0;
    if (!same)
        value = call(w, converted, c_converter(w->program, converted), value);
    if (value.type.lanes == type.lanes)
        return (c_value){value.text, value.binding, type};
    if (type.element == IR_BOOL)
        value = prefix(w, "-", value);
    return VALUE(w, C_UNARY, type, "(%s)(%s)", c_type_name(w->program, type), value.text);
}

c_value c_value_as(c_writer *w, ir_node *node, c_type type)
{
    if (node->op == IR_CONST && node->type == IR_INDEX)
        return c_literal(w, type, node->value);
    return c_convert(w, c_value_of(w, node), type);
}

/* An operand of a C operator, which broadcasts a scalar itself. */
static c_value operand(c_writer *w, ir_node *node, c_type type)
{
    return c_value_as(w, node, (c_type){type.element, type.element == IR_BOOL ? type.lanes : node->lanes});
}

/* Mixed operators other than sums of products are bracketed, as people would. */
static c_value infix(c_writer *w, c_type type, c_value a, const char *symbol, c_value b)
{
    c_binding binding = strchr("*/%", symbol[0]) ? C_PRODUCT : strchr("+-", symbol[0]) ? C_SUM : C_LOOSE;
    bool compares = binding == C_LOOSE && strchr("<=!", symbol[0]) && strcmp(symbol, "<<") != 0;
    c_binding left = compares ? C_SUM : binding == C_LOOSE ? C_UNARY : binding;
    c_binding right = binding == C_SUM ? C_PRODUCT : compares ? C_SUM : C_UNARY;
    return VALUE(w, binding, type, "%s %s %s", c_bound(w, a, left), symbol, c_bound(w, b, right));
}

static c_value binary(c_writer *w, const ir_node *node, c_type type, const char *symbol)
{
    bool shifts = node->op == IR_SHL || node->op == IR_SHR;
    c_value a = shifts ? c_value_as(w, node->args[0], type) : operand(w, node->args[0], type);
    return infix(w, type, a, symbol, operand(w, node->args[1], type));
}

static c_value listed(c_writer *w, c_type type, const char *function, const ir_node *node, c_type argument_type)
{
    text arguments = {.pool = w->pool};
    for (int k = 0; k < node->arg_count; k++)
        text_format(&arguments, "%s%s", k > 0 ? ", " : "", c_value_as(w, node->args[k], argument_type).text);
    return VALUE(w, function[0] == '(' ? C_UNARY : C_PRIMARY, type, "%s(%s)", function, text_string(&arguments));
}

static c_value function(c_writer *w, const ir_node *node, c_type type)
{
    c_type argument_type = type.element == IR_BOOL ? (c_type){node->args[0]->type, type.lanes} : type;
    return listed(w, type, c_operation(w->program, node->op, argument_type), node, argument_type);
}

/* Lowering has seen to the rounding. What is left is that a CPU driver's functions may give other last bits at another
 * width. */
static c_value pinned(c_writer *w, ir_node *operand, c_type type)
{
    bool is_inexact = ir_op_is_function(operand->op) || operand->op == IR_RSQRT;
    if (!is_inexact || w->program->target->is_gpu)
        return c_value_as(w, operand, type);
    return listed(w, type, c_operation_at_one_width(w->program, operand->op, type), operand, type);
}

static c_value add_term(c_writer *w, c_type type, c_value sum, int64_t factor, const c_value *term)
{
    bool subtracts = sum.text && factor < 0 && factor != INT64_MIN;
    c_value scaled = scalar_literal(w, type.element, (ir_value){.i = subtracts ? -factor : factor});
    if (term && (factor == 1 || (subtracts && factor == -1)))
        scaled = *term;
    else if (term)
        scaled = factor == -1 ? prefix(w, "-", *term) : infix(w, type, scaled, "*", *term);
    return sum.text ? infix(w, type, sum, subtracts ? "-" : "+", scaled) : scaled;
}

/* Scalars come before vectors, and outer scopes before inner, so the driver finds partial sums to share and hoist. */
static c_value linear(c_writer *w, const ir_node *node, c_type type)
{
    int *order = arena_array(w->pool, int, node->arg_count), *keys = arena_array(w->pool, int, node->arg_count);
    for (int k = 0; k < node->arg_count; k++) {
        keys[k] =
            (node->args[k]->lanes > 1) << 30 | c_node_of(w, node->args[k])->home->depth << 1 | (node->factors[k] < 0);
        int at = k;
        for (; at > 0 && keys[order[at - 1]] > keys[k]; at--)
            order[at] = order[at - 1];
        order[at] = k;
    }
    c_value sum = {0};
    for (int k = 0; k < node->arg_count; k++) {
        c_value term = operand(w, node->args[order[k]], type);
        sum = add_term(w, type, sum, node->factors[order[k]], &term);
    }
    return node->value.i == 0 ? sum : add_term(w, type, sum, node->value.i, NULL);
}

static c_value division(c_writer *w, const ir_node *node, c_type type)
{
    ir_node *a = node->args[0], *b = node->args[1];

    bool quotient = node->op == IR_DIV || node->op == IR_FLOORDIV,
         floors = node->op == IR_FLOORDIV || node->op == IR_MOD;
    if (ir_type_is_float(type.element))
        return node->op == IR_DIV ? binary(w, node, type, "/") : function(w, node, type);
    int64_t constant = b->op == IR_CONST ? b->value.i : 0;
    if (floors && constant > 0 && (constant & (constant - 1)) == 0) {
        ir_value bits = {.i = quotient ? __builtin_ctzll((uint64_t)constant) : constant - 1};
        c_value dividend = c_value_as(w, a, type);
        return infix(w, type, dividend, quotient ? ">>" : "&", scalar_literal(w, type.element, bits));
    }
    bool positive = node->type == IR_U64 ? constant != 0 : b->range.min > 0;
    if (positive && (!floors || !ir_type_is_signed(node->type) || a->range.min >= 0))
        return binary(w, node, type, quotient ? "/" : "%");
    return function(w, node, type);
}

static c_value comparison(c_writer *w, const ir_node *node, c_type type)
{
    const c_node *a = c_node_of(w, node->args[0]), *b = c_node_of(w, node->args[1]);
    c_type compared = {a->type.element, type.lanes};
    if (a->node->type == IR_INDEX) {
        bool narrow_a = a->type.element == IR_I32 || c_fits_int(a->node->range);
        bool narrow_b = b->type.element == IR_I32 || c_fits_int(b->node->range);
        bool prefers_narrow = a->type.element == IR_I32 || b->type.element == IR_I32;
        compared.element = narrow_a && narrow_b && prefers_narrow ? IR_I32 : IR_I64;
    }
    const char *symbol = node->op == IR_LT ? "<" : node->op == IR_LE ? "<=" : node->op == IR_EQ ? "==" : "!=";
    c_value result = binary(w, node, compared, symbol);
    result.type.element = type.lanes == 1 ? IR_BOOL : c_integer(c_type_bytes(compared) / type.lanes, true);
    return c_convert(w, result, type);
}

static c_value selection(c_writer *w, const ir_node *node, c_type type)
{
    c_value condition = c_value_of(w, node->args[0]);
    if (condition.type.lanes > 1)
        condition = c_convert(w, condition, (c_type){c_integer(c_type_bytes(type) / type.lanes, true), type.lanes});
    c_value if_true = c_value_as(w, node->args[1], type), if_false = c_value_as(w, node->args[2], type);
    c_value chosen = VALUE(w, C_LOOSE, type, "%s ? %s : %s", c_bound(w, condition, C_SUM), c_bound(w, if_true, C_SUM),
                           c_bound(w, if_false, C_SUM));
    /* C has promoted a narrow scalar. */
    return c_type_bytes(type) < 4 && type.lanes == 1 ? call(w, type, c_converter(w->program, type), chosen) : chosen;
}

static c_value cast(c_writer *w, c_value value, ir_type to)
{
    ir_type from = value.type.element;
    c_type type = {to, value.type.lanes};
    if (from == IR_BOOL) {
        value.type.element = IR_I32;
        return cast(w, type.lanes > 1 ? prefix(w, "-", value) : value, to);
    }
    if (to == IR_BOOL) {
        if (c_is_narrow_float(from))
            value = cast(w, value, IR_F32);
        c_type mask = {type.lanes == 1 ? IR_BOOL : c_integer(ir_type_bytes(value.type.element), true), type.lanes};
        return c_convert(w, infix(w, mask, value, "!=", scalar_literal(w, value.type.element, (ir_value){0})), type);
    }
    if (from != to &&
        (c_is_narrow_float(from) || c_is_narrow_float(to) || (ir_type_is_float(from) && !ir_type_is_float(to))))
        return call(w, type, c_conversion(w->program, from, to, type.lanes), value);
    return c_convert(w, value, type);
}

static c_value bitcast(c_writer *w, const ir_node *node, c_type type)
{
    ir_node *source = node->args[0];
    c_value value = c_value_as(w, source, (c_type){source->type == IR_INDEX ? IR_I64 : source->type, type.lanes});
    if (source->type == IR_BOOL)
        value = cast(w, value, IR_U8);
    if (node->type == IR_BOOL)
        return cast(w, c_convert(w, value, (c_type){IR_U8, type.lanes}), IR_BOOL);
    c_type whole = {node->type == IR_INDEX ? IR_I64 : node->type, type.lanes};
    return c_convert(w, VALUE(w, C_PRIMARY, whole, "as_%s(%s)", c_type_name(w->program, whole), value.text), type);
}

static c_value swizzle(c_writer *w, c_value from, const int64_t *picks, int lanes)
{
    text digits = {.pool = w->pool};
    for (int lane = 0; lane < lanes; lane++)
        text_format(&digits, "%x", (int)(picks[lane] % from.type.lanes));
    c_type type = {from.type.element, lanes};
    return VALUE(w, C_PRIMARY, type, "%s.s%s", c_bound(w, from, C_PRIMARY), text_string(&digits));
}

/* Its lanes, repeated to fill the type. */
static c_value widened(c_writer *w, ir_node *node, c_type type)
{
    static const int64_t in_order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (node->lanes == 1 || node->lanes == type.lanes)
        return c_value_as(w, node, type);
    return swizzle(w, c_value_as(w, node, (c_type){type.element, node->lanes}), in_order, type.lanes);
}

static c_value shuffle(c_writer *w, const ir_node *node, c_type type)
{
    if (node->arg_count == 1) {
        c_value from = c_value_as(w, node->args[0], (c_type){type.element, node->args[0]->lanes});
        c_value picked = swizzle(w, from, node->factors, type.lanes);
        return type.element == IR_BOOL && type.lanes == 1 ? prefix(w, "-", picked) : picked;
    }
    int first = node->args[0]->lanes, second = node->args[1]->lanes;
    c_type source = {type.element, first > second ? first : second};
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        picks[lane] = node->factors[lane] + (node->factors[lane] < first ? 0 : source.lanes - first);
    c_value a = widened(w, node->args[0], source), b = widened(w, node->args[1], source);
    return VALUE(w, C_PRIMARY, type, "%s(%s, %s)", c_shuffle(w->program, source, picks, type.lanes), a.text, b.text);
}

static c_value pack(c_writer *w, const ir_node *node, c_type type)
{
    const char *constructor = arena_format(w->pool, "(%s)", c_type_name(w->program, type));
    c_value packed = listed(w, type, constructor, node, (c_type){type.element, 1});
    return type.element == IR_BOOL ? prefix(w, "-", packed) : packed;
}

static c_value stepvector(c_writer *w, c_type type)
{
    text lanes = {.pool = w->pool};
    for (int lane = 0; lane < type.lanes; lane++) {
        ir_value number = ir_value_cast(IR_I32, type.element, (ir_value){.i = lane});
        text_format(&lanes, "%s%s", lane > 0 ? ", " : "", scalar_literal(w, type.element, number).text);
    }
    return VALUE(w, C_UNARY, type, "(%s)(%s)", c_type_name(w->program, type), text_string(&lanes));
}

/* A dot product is added to something, by the same instruction where that has no other use for it. */
static c_value dot(c_writer *w, const ir_node *node, c_type type, c_value addend)
{
    c_value a = c_value_as(w, node->args[0], type), b = c_value_as(w, node->args[1], type);
    return VALUE(w, C_PRIMARY, type, "%s(%s, %s, %s)", c_dot(w->program, node->op, type.lanes), a.text, b.text,
                 addend.text);
}

static c_value wrapping_sum(c_writer *w, const ir_node *node, c_type type)
{
    for (int k = 1; k >= 0; k--) {
        const c_node *term = c_node_of(w, node->args[k]);
        if (ir_op_is_dot(term->node->op) && term->uses == 1 && !term->hoisted && !term->name)
            return dot(w, term->node, type, c_value_as(w, node->args[!k], type));
    }
    return function(w, node, type);
}

static c_value compute(c_writer *w, const c_node *info)
{
    const ir_node *node = info->node;
    c_type type = info->type;
    bool wraps = node->type == IR_I32 || node->type == IR_I64;
    bool is_unsigned = node->type == IR_U32 || node->type == IR_U64;
    switch (node->op) {
    case IR_CONST: return c_literal(w, type, node->value);
    case IR_STEP: return stepvector(w, type);
    case IR_NEG: return wraps ? function(w, node, type) : prefix(w, "-", c_value_as(w, node->args[0], type));
    case IR_NOT:
        return prefix(w, node->type == IR_BOOL && type.lanes == 1 ? "!" : "~", c_value_as(w, node->args[0], type));
    case IR_ABS: return is_unsigned ? c_value_as(w, node->args[0], type) : function(w, node, type);
    case IR_ADD: return wraps ? wrapping_sum(w, node, type) : binary(w, node, type, "+");
    case IR_SUB: return wraps ? function(w, node, type) : binary(w, node, type, "-");
    case IR_MUL: return wraps ? function(w, node, type) : binary(w, node, type, "*");
    case IR_DIV:
    case IR_REM:
    case IR_FLOORDIV:
    case IR_MOD: return division(w, node, type);
    case IR_AND: return binary(w, node, type, "&");
    case IR_OR: return binary(w, node, type, "|");
    case IR_XOR: return binary(w, node, type, "^");
    case IR_SHL: return binary(w, node, type, "<<");
    case IR_SHR: return binary(w, node, type, ">>");
    case IR_LT:
    case IR_LE:
    case IR_EQ:
    case IR_NE: return comparison(w, node, type);
    case IR_SELECT: return selection(w, node, type);
    case IR_CAST: return cast(w, c_value_of(w, node->args[0]), type.element);
    case IR_BITCAST: return bitcast(w, node, type);
    case IR_LINEAR: return linear(w, node, type);
    case IR_PINNED: return pinned(w, node->args[0], type);
    case IR_SPLAT: return c_value_as(w, node->args[0], type);
    case IR_PACK: return pack(w, node, type);
    case IR_SHUFFLE: return shuffle(w, node, type);
    case IR_WORDS:
        return VALUE(w, C_PRIMARY, type, "as_%s(%s)", c_type_name(w->program, type), c_value_of(w, node->args[0]).text);
    default:
        return ir_op_is_dot(node->op) ? dot(w, node, type, c_literal(w, type, (ir_value){0})) : function(w, node, type);
    }
}

static c_value named(c_writer *w, c_node *info, c_value value)
{
    const ir_node *node = info->node;
    const char *hint = node->op == IR_STEP      ? "step"
                       : node->type == IR_INDEX ? "at"
                       : node->type == IR_BOOL  ? "is"
                                                : "t";
    value = c_declare(w, info->place, hint, value);
    info->name = value.text;
    return value;
}

c_value c_value_of(c_writer *w, ir_node *node)
{
    c_node *info = c_node_of(w, node);
    w->read_overwritten |= info->overwritten;
    if (info->name)
        return (c_value){info->name, C_PRIMARY, info->type};
    c_value value = compute(w, info);
    size_t longest = info->node->op == IR_MUL ? LONGEST_PRODUCT : LONGEST_INLINE;
    if (ir_unsplat(info->node)->op == IR_CONST || (info->uses == 1 && !info->hoisted && strlen(value.text) <= longest))
        return value;
    return named(w, info, value);
}

void c_write_followers(c_writer *w, const c_node *variable)
{
    list_each (follower, variable->followers)
        if (!(*follower)->name)
            named(w, *follower, compute(w, *follower));
}
