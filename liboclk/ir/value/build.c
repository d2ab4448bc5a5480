/* Builds lane-wise operations: checks the operands, folds constants, and applies the identities that hold for every
 * value, NaN, the infinities and -0 included. Splats are taken off the operands and put back on the result. */
#include "ir/value/dot.h"
#include "ir/value/rules.h"
#include "ir/value/sum.h"

#include <math.h>

static void check_operands(ir_graph *g, ir_op op, ir_node *const *args, int count)
{
    if (ir_op_about(op)->arity != count)
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "%s does not take %d operand%s", ir_op_name(op), count,
                   count == 1 ? "" : "s");
    for (int k = 1; k < count; k++)
        if (args[k]->type != args[0]->type)
            arena_fail(g->pool, OCLK_ERROR_INTERNAL, "%s needs operands of one type, not %s and %s", ir_op_name(op),
                       ir_type_name(args[0]->type), ir_type_name(args[k]->type));
    if (!ir_op_takes(op, args[0]->type))
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "%s does not take %s", ir_op_name(op), ir_type_name(args[0]->type));
}

static bool rounds_to_integer(ir_op op)
{
    return op >= IR_FLOOR && op <= IR_TRUNC;
}

static ir_node *negate_condition(ir_graph *g, ir_node *a)
{
    if (a->op == IR_EQ || a->op == IR_NE)
        return ir_binary(g, a->op == IR_EQ ? IR_NE : IR_EQ, a->args[0], a->args[1]);
    if ((a->op == IR_LT || a->op == IR_LE) && !ir_type_is_float(a->args[0]->type))
        return ir_binary(g, a->op == IR_LT ? IR_LE : IR_LT, a->args[1], a->args[0]);
    return NULL;
}

static ir_node *unary_identity(ir_graph *g, ir_op op, ir_node *a)
{
    if ((op == IR_NEG || op == IR_NOT) && a->op == op)
        return a->args[0];
    if (op == IR_PINNED && a->op == op)
        return a;
    if (op == IR_ABS && (a->op == IR_ABS || a->range.min >= 0))
        return a;
    if (op == IR_ABS && a->op == IR_NEG)
        return ir_unary(g, IR_ABS, a->args[0]);
    if (rounds_to_integer(op) && rounds_to_integer(a->op))
        return a;
    if (a->type == IR_BOOL)
        return negate_condition(g, a);
    return a->type == IR_INDEX ? ir_index_unary(g, op, a) : NULL;
}

ir_node *ir_unary(ir_graph *g, ir_op op, ir_node *a)
{
    check_operands(g, op, &a, 1);
    ir_type type = ir_op_is_test(op) ? IR_BOOL : a->type;
    int lanes = a->lanes;
    a = ir_unsplat(a);
    ir_node *result = ir_fold_constants(g, op, type, &a, 1);
    if (!result)
        result = unary_identity(g, op, a);
    return ir_splat(g, result ? result : ir_make(g, op, type, &a, 1), lanes);
}

static bool is_float(const ir_node *node, double value)
{
    return node->op == IR_CONST && node->value.u == (ir_value){.f = value}.u;
}

static bool is_float_neutral(ir_op op, const ir_node *b)
{
    switch (op) {
    case IR_ADD: return is_float(b, -0.0);
    case IR_SUB: return is_float(b, 0.0);
    case IR_MUL:
    case IR_DIV:
    case IR_POW: return is_float(b, 1);
    case IR_MIN: return is_float(b, INFINITY);
    case IR_MAX: return is_float(b, -INFINITY);
    case IR_FMIN:
    case IR_FMAX: return b->op == IR_CONST && isnan(b->value.f);
    default: return false;
    }
}

static ir_node *float_identity(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    bool chooses = op >= IR_MIN && op <= IR_FMAX;
    if (is_float_neutral(op, b) || (chooses && a == b))
        return a;
    if (chooses && is_float_neutral(op, a))
        return b;
    if (op == IR_POW && is_float(b, 2))
        return ir_mul(g, a, a);
    return op == IR_LT && a == b ? ir_bool(g, false) : NULL;
}

static bool has_arg(const ir_node *node, ir_op op, const ir_node *arg)
{
    return node->op == op && (node->args[0] == arg || node->args[node->arg_count - 1] == arg);
}

/* For AND and OR, and for MIN and MAX, each of which absorbs its dual. */
static ir_node *absorption(ir_op op, ir_op dual, ir_node *a, ir_node *b)
{
    if (a == b || has_arg(a, op, b) || has_arg(b, dual, a))
        return a;
    return has_arg(b, op, a) || has_arg(a, dual, b) ? b : NULL;
}

static ir_node *bitwise_identity(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    bool all_ones = b->op == IR_CONST && b == ir_int(g, b->type, -1);
    if (ir_is_int(b, 0))
        return op == IR_AND ? b : a;
    if (all_ones)
        return op == IR_AND ? a : op == IR_OR ? b : ir_not(g, a);
    if (has_arg(a, IR_NOT, b) || has_arg(b, IR_NOT, a))
        return ir_int(g, a->type, op == IR_AND ? 0 : -1);
    if (op != IR_XOR)
        return absorption(op, op == IR_AND ? IR_OR : IR_AND, a, b);
    if (has_arg(b, IR_XOR, a))
        return b->args[b->args[0] == a];
    if (has_arg(a, IR_XOR, b))
        return a->args[a->args[0] == b];
    return a == b ? ir_int(g, a->type, 0) : NULL;
}

static ir_node *integer_comparison(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    bool below = interval_below(a->range, b->range), above = interval_below(b->range, a->range);
    if (a == b)
        return ir_bool(g, op == IR_LE || op == IR_EQ);
    if (below || above)
        return ir_bool(g, op == IR_NE || (below && op != IR_EQ));
    if (op == IR_LT && interval_at_most(b->range, a->range))
        return ir_bool(g, false);
    if (op == IR_LE && interval_at_most(a->range, b->range))
        return ir_bool(g, true);
    if ((op == IR_EQ || op == IR_NE) && a->op == IR_CAST && a->args[0]->type == IR_BOOL && b->op == IR_CONST)
        return (op == IR_EQ) == ir_is_int(b, 1) ? a->args[0] : ir_not(g, a->args[0]);
    return NULL;
}

static ir_node *integer_identity(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    switch (op) {
    case IR_ADD:
    case IR_SHL:
    case IR_SHR: return ir_is_int(b, 0) ? a : NULL;
    case IR_SUB: return ir_is_int(b, 0) ? a : a == b ? ir_int(g, a->type, 0) : NULL;
    case IR_MUL:
    case IR_DIV:
    case IR_FLOORDIV: return ir_is_int(b, 1) ? a : ir_is_int(b, 0) ? b : NULL;
    case IR_REM:
    case IR_MOD: return a == b || ir_is_int(b, 1) || ir_is_int(b, 0) ? ir_int(g, a->type, 0) : NULL;
    case IR_MIN:
    case IR_MAX:
        if (interval_at_most(a->range, b->range))
            return op == IR_MIN ? a : b;
        if (interval_at_most(b->range, a->range))
            return op == IR_MIN ? b : a;
        return absorption(op, op == IR_MIN ? IR_MAX : IR_MIN, a, b);
    case IR_AND:
    case IR_OR:
    case IR_XOR: return bitwise_identity(g, op, a, b);
    default: return ir_op_is_test(op) ? integer_comparison(g, op, a, b) : NULL;
    }
}

/* (x op c) op d is x op (c op d). */
static ir_node *gather_constants(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    bool associates = ir_op_commutes(op, a->type) && op != IR_MULHI && !ir_op_is_test(op);
    if (!associates || a->op != op || b->op != IR_CONST || a->args[1]->op != IR_CONST)
        return NULL;
    if (a->type == IR_INDEX && (op == IR_ADD || op == IR_MUL))
        return NULL;
    return ir_binary(g, op, a->args[0], ir_binary(g, op, a->args[1], b));
}

static ir_node *simplified_binary(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    ir_node *result = ir_fold_constants(g, op, ir_op_is_test(op) ? IR_BOOL : a->type, (ir_node *[]){a, b}, 2);
    if (result)
        return result;
    if (ir_type_is_float(a->type))
        return float_identity(g, op, a, b);
    if (a->type == IR_BOOL && ir_op_is_test(op))
        return op == IR_NE ? ir_binary(g, IR_XOR, a, b) : ir_not(g, ir_binary(g, IR_XOR, a, b));
    bool is_index = a->type == IR_INDEX;
    result = gather_constants(g, op, a, b);
    if (!result)
        result = integer_identity(g, op, a, b);
    return result || !is_index ? result : ir_index_binary(g, NULL, op, a, b);
}

ir_node *ir_binary(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    ir_node *args[] = {a, b};
    check_operands(g, op, args, 2);
    int lanes = ir_common_lanes(g, args, 2);
    a = ir_unsplat(a);
    b = ir_unsplat(b);
    /* Constants go last, and the rest in order of creation. */
    bool swap = ir_op_commutes(op, a->type) && b->op != IR_CONST && (a->op == IR_CONST || a->id > b->id);
    ir_node *first = swap ? b : a, *second = swap ? a : b;
    ir_node *result = simplified_binary(g, op, first, second);
    return ir_splat(g, result ? result : ir_make_binary(g, op, first, second), lanes);
}

ir_node *ir_fma(ir_graph *g, ir_node *a, ir_node *b, ir_node *c)
{
    ir_node *args[] = {a, b, c};
    check_operands(g, IR_FMA, args, 3);
    int lanes = ir_common_lanes(g, args, 3);
    for (int k = 0; k < 3; k++)
        args[k] = ir_unsplat(args[k]);
    ir_node *result = ir_fold_constants(g, IR_FMA, a->type, args, 3);
    if (!result && (is_float(args[0], 1) || is_float(args[1], 1)))
        result = ir_add(g, is_float(args[0], 1) ? b : a, c);
    return ir_splat(g, result ? result : ir_make(g, IR_FMA, a->type, args, 3), lanes);
}

static ir_node *simplified_select(ir_graph *g, ir_node *condition, ir_node *yes, ir_node *no)
{
    if (ir_is_true(condition) || yes == no)
        return yes;
    if (ir_is_false(condition))
        return no;
    if (condition->op == IR_NOT)
        return ir_select(g, condition->args[0], no, yes);
    if (yes->op == IR_SELECT && yes->args[0] == condition)
        return ir_select(g, condition, yes->args[1], no);
    if (no->op == IR_SELECT && no->args[0] == condition)
        return ir_select(g, condition, yes, no->args[2]);
    if (yes->type == IR_BOOL && yes->op == IR_CONST)
        return ir_is_true(yes) ? ir_or(g, condition, no) : ir_and(g, ir_not(g, condition), no);
    if (no->type == IR_BOOL && no->op == IR_CONST)
        return ir_is_true(no) ? ir_or(g, ir_not(g, condition), yes) : ir_and(g, condition, yes);
    ir_node *args[] = {condition, yes, no};
    ir_node *folded = ir_fold_constants(g, IR_SELECT, yes->type, args, 3);
    return folded ? folded : ir_make(g, IR_SELECT, yes->type, args, 3);
}

ir_node *ir_select(ir_graph *g, ir_node *condition, ir_node *if_true, ir_node *if_false)
{
    if (condition->type != IR_BOOL || if_true->type != if_false->type || if_true->type == IR_TUPLE)
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "select needs a bool and two values of one type, not %s, %s and %s",
                   ir_type_name(condition->type), ir_type_name(if_true->type), ir_type_name(if_false->type));
    int lanes = ir_common_lanes(g, (ir_node *[]){condition, if_true, if_false}, 3);
    return ir_splat(g, simplified_select(g, ir_unsplat(condition), ir_unsplat(if_true), ir_unsplat(if_false)), lanes);
}

static bool is_scalar_type(ir_type type)
{
    return type == IR_BOOL || ir_type_is_integer(type) || ir_type_is_float(type);
}

static bool keeps_value(const ir_node *cast)
{
    const ir_node *from = cast->args[0];
    if (ir_type_is_float(from->type))
        return cast->type == IR_F64 || cast->type == IR_F32 ? from->type != IR_F64 : false;
    if (!ir_type_is_integer(cast->type))
        return false;
    return interval_fits(from->range, cast->type) ||
           (ir_type_is_signed(from->type) && ir_type_is_signed(cast->type) && ir_type_bytes(cast->type) == 8);
}

static ir_node *cast_identity(ir_graph *g, ir_type type, ir_node *a)
{
    if (a->op == IR_STEP && ir_type_is_integer(a->type) && ir_type_is_integer(type))
        return ir_step(g, type, a->lanes);
    if (a->op != IR_CAST)
        return NULL;
    ir_node *source = a->args[0];
    bool integers = ir_type_is_integer(source->type) && ir_type_is_integer(a->type) && ir_type_is_integer(type);
    if (integers && ir_type_bytes(type) <= ir_type_bytes(a->type))
        return ir_cast(g, type, source);
    bool widens_for_a_float = source->type == IR_I32 && a->type == IR_I64 && ir_type_is_float(type);
    return keeps_value(a) && (integers || source->type == type || widens_for_a_float) ? ir_cast(g, type, source) : NULL;
}

static ir_node *convert(ir_graph *g, ir_op op, ir_type type, ir_node *a)
{
    bool fits =
        op == IR_CAST || (ir_type_bytes(type) == ir_type_bytes(a->type) && type != IR_BOOL && a->type != IR_BOOL);
    if (a->type == type)
        return a;
    if (!fits || !is_scalar_type(type) || !is_scalar_type(a->type))
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "cannot %s %s to %s", ir_op_name(op), ir_type_name(a->type),
                   ir_type_name(type));
    int lanes = a->lanes;
    a = ir_unsplat(a);
    ir_node *result = ir_fold_constants(g, op, type, &a, 1);
    if (!result && op == IR_CAST)
        result = cast_identity(g, type, a);
    if (!result && op == IR_BITCAST && a->op == IR_BITCAST)
        result = ir_bitcast(g, type, a->args[0]);
    return ir_splat(g, result ? result : ir_make(g, op, type, &a, 1), lanes);
}

ir_node *ir_cast(ir_graph *g, ir_type type, ir_node *a)
{
    return convert(g, IR_CAST, type, a);
}

ir_node *ir_bitcast(ir_graph *g, ir_type type, ir_node *a)
{
    return convert(g, IR_BITCAST, type, a);
}

static ir_node *rebuild_linear(ir_graph *g, const ir_node *model, ir_node *const *args)
{
    ir_sum sum;
    sum_start(&sum, model->value.i);
    for (int k = 0; k < model->arg_count; k++)
        sum_add(&sum, args[k], model->factors[k]);
    if (!sum.overflowed)
        return ir_splat(g, sum_node(g, &sum), ir_common_lanes(g, args, model->arg_count));
    ir_node *total = ir_index(g, model->value.i);
    for (int k = 0; k < model->arg_count; k++)
        total = ir_add(g, total, ir_times(g, args[k], model->factors[k]));
    return total;
}

ir_node *ir_rebuild(ir_graph *g, const ir_node *model, ir_node *const *args)
{
    switch (model->op) {
    case IR_CONST: return ir_const(g, model->type, model->value);
    case IR_VAR:
        return ir_graph_owns(g, model) ? (ir_node *)model
                                       : ir_in_slot(ir_var_like(g, model, model->lanes), model->slot);
    case IR_STEP: return ir_step(g, model->type, model->lanes);
    case IR_FMA: return ir_fma(g, args[0], args[1], args[2]);
    case IR_SELECT: return ir_select(g, args[0], args[1], args[2]);
    case IR_CAST:
    case IR_BITCAST: return convert(g, model->op, model->type, args[0]);
    case IR_LINEAR: return rebuild_linear(g, model, args);
    case IR_SPLAT: return ir_splat(g, args[0], model->lanes);
    case IR_PACK: return ir_pack(g, args, model->lanes);
    case IR_SHUFFLE:
        return ir_shuffle(g, args[0], model->arg_count == 2 ? args[1] : NULL, model->factors, model->lanes);
    case IR_WORDS: return ir_as_words(g, args[0]);
    default: break;
    }
    if (ir_op_is_dot(model->op))
        return ir_dot(g, model->op, args[0], args[1]);
    if (ir_op_is_opaque(model->op))
        return ir_opaque(g, model->op, model->type, model->ref, model->value.i, args, model->arg_count);
    return model->arg_count < 2 ? ir_unary(g, model->op, args[0]) : ir_binary(g, model->op, args[0], args[1]);
}

bool ir_is_float_product(const ir_node *node)
{
    return (node->op == IR_MUL || node->op == IR_DIV) && ir_type_is_float(node->type);
}
