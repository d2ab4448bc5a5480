/* Values as the language types them, and the conversions between them. */
#include "front/elaborate.h"

#include <inttypes.h>
#include <math.h>

const elab_value *elab_unknown(void)
{
    static const elab_value unknown = {.kind = VALUE_UNKNOWN};
    return &unknown;
}

static elab_value *typed_value(elaborator *e, ir_type type, ir_node *node, ir_node *imaginary)
{
    if (node->depth > MAX_INLINED_DEPTH || (imaginary && imaginary->depth > MAX_INLINED_DEPTH))
        elab_fail(e, e->at->at.main,
                  "with fns and scalar `let`s inlined, this is a chain of more than %d operations, which is the limit",
                  MAX_INLINED_DEPTH);
    elab_value *value = arena_new(e->pool, elab_value);
    *value = (elab_value){.kind = VALUE_TYPED, .type = type, .node = node, .imaginary = imaginary};
    return value;
}

const elab_value *elab_real(elaborator *e, ir_node *node)
{
    return typed_value(e, node->type, node, NULL);
}

const elab_value *elab_complex(elaborator *e, ir_node *real, ir_node *imaginary)
{
    return typed_value(e, real->type == IR_F64 ? IR_C128 : IR_C64, real, imaginary);
}

bool elab_is_complex(ir_type type)
{
    return type == IR_C64 || type == IR_C128;
}

const elab_value *elab_load(elaborator *e, ir_type type, ir_node *const *nodes)
{
    if (elab_is_complex(type))
        return elab_complex(e, nodes[0], nodes[1]);
    if (ir_load_type(type) == type)
        return elab_real(e, nodes[0]);
    ir_node *widened = type == IR_BOOL ? nodes[0] : ir_cast(e->g, ir_load_type(type), nodes[0]);
    elab_value *value = typed_value(e, widened->type, widened, NULL);
    value->stored = nodes[0];
    return value;
}

const elab_value *elab_tuple(elaborator *e, elab_values parts)
{
    if (parts.count == 1)
        return parts.items[0];
    elab_value *tuple = arena_new(e->pool, elab_value);
    tuple->kind = VALUE_TUPLE;
    list_each (part, parts)
        list_push(e->pool, &tuple->parts, *part);
    elab_spend(e, parts.count);
    return tuple;
}

const elab_value *elab_literal_value(elaborator *e, value_kind kind, elab_literal literal)
{
    elab_value *value = arena_new(e->pool, elab_value);
    *value = (elab_value){.kind = kind, .literal = arena_copy(e->pool, &literal, 1, sizeof literal)};
    return value;
}

bool elab_is_inexact(const elab_value *value)
{
    return value->kind == VALUE_FLOAT_LITERAL ||
           (value->kind == VALUE_TYPED && (ir_type_is_float(value->type) || elab_is_complex(value->type)));
}

const char *elab_describe(const elaborator *e, const elab_value *value)
{
    switch (value->kind) {
    case VALUE_TYPED: return ir_type_name(value->type);
    case VALUE_INTEGER_LITERAL: return "an integer";
    case VALUE_FLOAT_LITERAL: return "a float";
    case VALUE_TUPLE: return arena_format(e->pool, "a tuple of %d", value->parts.count);
    default: return "one value";
    }
}

void elab_flatten(elaborator *e, const elab_value *value, ir_nodes *nodes)
{
    list_push(e->pool, nodes, value->node);
    if (value->imaginary)
        list_push(e->pool, nodes, value->imaginary);
}

void elab_flatten_type(elaborator *e, ir_type type, elab_types *types)
{
    list_push(e->pool, types, ir_part_type(type));
    if (elab_is_complex(type))
        list_push(e->pool, types, ir_part_type(type));
}

const elab_value *elab_single(const elaborator *e, const elab_value *value, const syntax *at)
{
    if (value->kind == VALUE_TUPLE)
        elab_fail(e, at->at.main, "expected one value, but this is %s", elab_describe(e, value));
    return value;
}

elab_values elab_parts(elaborator *e, const elab_value *value, int count, const syntax *at, const char *what)
{
    elab_values parts = {0};
    if (value->kind != VALUE_TUPLE)
        list_push(e->pool, &parts, value);
    list_each (part, value->parts)
        list_push(e->pool, &parts, *part);
    if (parts.count != count)
        elab_fail(e, at->at.main, "expected %s for %s, but this is %s",
                  count == 1 ? "one value" : arena_format(e->pool, "a tuple of %d", count), what,
                  parts.count == 1 ? "one value" : elab_describe(e, value));
    return parts;
}

static _Noreturn void fail_to_fit(const elaborator *e, const elab_literal *literal, ir_type type)
{
    elab_fail(e, literal->origin->at.main, "%s%" PRIu64 " does not fit in %s, the type that it takes here",
              literal->negative ? "-" : "", literal->magnitude, ir_type_name(type));
}

static ir_node *integer_literal(elaborator *e, const elab_literal *literal, ir_type type)
{
    ir_value magnitude = {.u = literal->magnitude};
    bool negative = literal->negative && magnitude.u;
    if (ir_type_is_float(type)) {
        double rounded = ir_value_cast(type, IR_F64, ir_value_cast(IR_U64, type, magnitude)).f;
        if (!isfinite(rounded))
            fail_to_fit(e, literal, type);
        return ir_float(e->g, type, negative ? -rounded : rounded);
    }
    uint64_t limit =
        negative ? 0 - ir_type_extreme(e->g, type, false)->value.u : ir_type_extreme(e->g, type, true)->value.u;
    if (magnitude.u > limit)
        fail_to_fit(e, literal, type);
    return ir_const(e->g, type, (ir_value){.u = negative ? 0 - magnitude.u : magnitude.u});
}

static ir_node *convert_node(elaborator *e, ir_node *node, ir_type type)
{
    if (node->type == type)
        return node;
    return type == IR_BOOL ? ir_binary(e->g, IR_NE, node, ir_int(e->g, node->type, 0)) : ir_cast(e->g, type, node);
}

static ir_node *float_literal(elaborator *e, const elab_literal *literal, ir_type type)
{
    ir_type met = ir_type_is_float(type) ? type : e->frame->default_float;
    double magnitude = met == IR_F32 ? literal->as_f32 : literal->as_f64;
    return convert_node(e, ir_float(e->g, met, literal->negative ? -magnitude : magnitude), type);
}

/* The real part of `value` in `type`, which is not complex. */
static ir_node *real_part_in(elaborator *e, const elab_value *value, ir_type type)
{
    if (value->literal && value->literal->lookup)
        return elab_look_up(e, value->literal, type);
    if (value->literal && value->kind == VALUE_INTEGER_LITERAL)
        return integer_literal(e, value->literal, type);
    if (value->literal)
        return float_literal(e, value->literal, type);
    if (value->kind == VALUE_UNKNOWN)
        return ir_var(e->g, "unknown", type, 1);
    return value->stored && value->stored->type == type ? value->stored : convert_node(e, value->node, type);
}

void elab_store(elaborator *e, const elab_value *value, ir_type type, const syntax *at, ir_nodes *nodes)
{
    if (value->imaginary && !elab_is_complex(type))
        elab_fail(e, at->at.main, "%s cannot be stored in %s: expected a real value, such as real(...) or abs(...)",
                  ir_type_name(value->type), ir_type_name(type));
    ir_type part = ir_part_type(type);
    list_push(e->pool, nodes, real_part_in(e, value, part));
    if (elab_is_complex(type))
        list_push(e->pool, nodes, value->imaginary ? convert_node(e, value->imaginary, part) : ir_int(e->g, part, 0));
}

const elab_value *elab_convert(elaborator *e, const elab_value *value, ir_type type, const syntax *at)
{
    if (type == IR_NO_TYPE)
        return elab_unknown();
    if (value->kind == VALUE_TYPED && value->type == type && !value->stored && type != IR_BOOL)
        return value;
    ir_node *room[2];
    ir_nodes nodes = {room, 0, COUNT_OF(room)};
    elab_store(e, value, type, at, &nodes);
    return elab_load(e, type, nodes.items);
}

const elab_value *elab_settle(elaborator *e, const elab_value *value)
{
    if (value->literal)
        return elab_convert(e, value, elab_common_type(e, &value, 1, false), value->literal->origin);
    return value->stored && value->type != IR_BOOL ? elab_real(e, value->node) : value;
}

ir_type elab_common_type(const elaborator *e, const elab_value *const *values, int count, bool needs_float)
{
    static const int ranks[IR_TYPE_COUNT] = {[IR_U32] = 1, [IR_I64] = 2, [IR_U64] = 3, [IR_F32] = 4, [IR_F64] = 5};
    ir_type common = e->frame->default_integer;
    bool is_complex = false;
    for (int k = 0; k < count; k++) {
        const elab_value *value = values[k];
        if (value->kind == VALUE_UNKNOWN)
            return IR_NO_TYPE;
        needs_float |= value->kind == VALUE_FLOAT_LITERAL;
        is_complex |= value->imaginary != NULL;
        if (value->kind == VALUE_TYPED && ranks[value->node->type] > ranks[common])
            common = value->node->type;
    }
    if (is_complex)
        return common == IR_F64 ? IR_C128 : IR_C64;
    return needs_float && !ir_type_is_float(common) ? e->frame->default_float : common;
}

ir_node *elab_truth(elaborator *e, const elab_value *value)
{
    ir_node *real = real_part_in(e, value->literal ? elab_settle(e, value) : value, IR_BOOL);
    return value->imaginary ? ir_or(e->g, real, convert_node(e, value->imaginary, IR_BOOL)) : real;
}

void elab_refuse_truncation(const elaborator *e, const elab_value *value, ir_type type, const syntax *at)
{
    if (elab_is_inexact(value) && !value->imaginary && (ir_type_is_integer(type) || type == IR_BOOL))
        elab_fail(e, at->at.main,
                  "this is %s, and would be truncated to %s: expected an integer, or a cast such as %s(...)",
                  elab_describe(e, value), ir_type_name(type), ir_type_name(type));
}
