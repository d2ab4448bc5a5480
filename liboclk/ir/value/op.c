/* The table of operations. */
#include "ir/value/op.h"

enum {
    FLOATS = IR_TAKES_FLOAT,
    INTEGERS = IR_TAKES_INTEGER,
    NUMBERS = IR_TAKES_FLOAT | IR_TAKES_INTEGER,
    BITS = IR_TAKES_INTEGER | IR_TAKES_BOOL
};

static const ir_op_info operations[IR_OP_COUNT] = {
    [IR_CONST] = {"const", 0, 0, NULL, 0},
    [IR_VAR] = {"var", 0, 0, NULL, 0},
    [IR_STEP] = {"step", 0, 0, NULL, 0},
    [IR_NEG] = {"neg", 1, NUMBERS, "-", 12},
    [IR_NOT] = {"not", 1, BITS, "~", 12},
    [IR_ABS] = {"abs", 1, NUMBERS, NULL, 0},
    [IR_POPCOUNT] = {"popcount", 1, INTEGERS, NULL, 0},
    [IR_CLZ] = {"clz", 1, INTEGERS, NULL, 0},
    [IR_FLOOR] = {"floor", 1, FLOATS, NULL, 0},
    [IR_CEIL] = {"ceil", 1, FLOATS, NULL, 0},
    [IR_ROUND] = {"round", 1, FLOATS, NULL, 0},
    [IR_RINT] = {"rint", 1, FLOATS, NULL, 0},
    [IR_TRUNC] = {"trunc", 1, FLOATS, NULL, 0},
    [IR_SQRT] = {"sqrt", 1, FLOATS, NULL, 0},
    [IR_RSQRT] = {"rsqrt", 1, FLOATS, NULL, 0},
    [IR_PINNED] = {"pinned", 1, FLOATS, NULL, 0},
    [IR_EXP] = {"exp", 1, FLOATS, NULL, 0},
    [IR_EXP2] = {"exp2", 1, FLOATS, NULL, 0},
    [IR_EXPM1] = {"expm1", 1, FLOATS, NULL, 0},
    [IR_LOG] = {"log", 1, FLOATS, NULL, 0},
    [IR_LOG2] = {"log2", 1, FLOATS, NULL, 0},
    [IR_LOG1P] = {"log1p", 1, FLOATS, NULL, 0},
    [IR_SIN] = {"sin", 1, FLOATS, NULL, 0},
    [IR_COS] = {"cos", 1, FLOATS, NULL, 0},
    [IR_TAN] = {"tan", 1, FLOATS, NULL, 0},
    [IR_TANH] = {"tanh", 1, FLOATS, NULL, 0},
    [IR_ASIN] = {"asin", 1, FLOATS, NULL, 0},
    [IR_ACOS] = {"acos", 1, FLOATS, NULL, 0},
    [IR_ATAN] = {"atan", 1, FLOATS, NULL, 0},
    [IR_SINH] = {"sinh", 1, FLOATS, NULL, 0},
    [IR_COSH] = {"cosh", 1, FLOATS, NULL, 0},
    [IR_ASINH] = {"asinh", 1, FLOATS, NULL, 0},
    [IR_ACOSH] = {"acosh", 1, FLOATS, NULL, 0},
    [IR_ATANH] = {"atanh", 1, FLOATS, NULL, 0},
    [IR_ERFC] = {"erfc", 1, FLOATS, NULL, 0},
    [IR_CBRT] = {"cbrt", 1, FLOATS, NULL, 0},
    [IR_LOG10] = {"log10", 1, FLOATS, NULL, 0},
    [IR_LGAMMA] = {"lgamma", 1, FLOATS, NULL, 0},
    [IR_TGAMMA] = {"tgamma", 1, FLOATS, NULL, 0},
    [IR_ERF] = {"erf", 1, FLOATS, NULL, 0},
    [IR_ADD] = {"add", 2, NUMBERS, "+", 10},
    [IR_SUB] = {"sub", 2, NUMBERS, "-", 10},
    [IR_MUL] = {"mul", 2, NUMBERS, "*", 11},
    [IR_DIV] = {"div", 2, NUMBERS, "/", 11},
    [IR_REM] = {"rem", 2, NUMBERS, "%", 11},
    [IR_FLOORDIV] = {"floordiv", 2, NUMBERS, NULL, 0},
    [IR_MOD] = {"mod", 2, NUMBERS, NULL, 0},
    [IR_MULHI] = {"mulhi", 2, INTEGERS, NULL, 0},
    [IR_MIN] = {"min", 2, NUMBERS, NULL, 0},
    [IR_MAX] = {"max", 2, NUMBERS, NULL, 0},
    [IR_FMIN] = {"fmin", 2, FLOATS, NULL, 0},
    [IR_FMAX] = {"fmax", 2, FLOATS, NULL, 0},
    [IR_POW] = {"pow", 2, FLOATS, NULL, 0},
    [IR_ATAN2] = {"atan2", 2, FLOATS, NULL, 0},
    [IR_HYPOT] = {"hypot", 2, FLOATS, NULL, 0},
    [IR_COPYSIGN] = {"copysign", 2, FLOATS, NULL, 0},
    [IR_AND] = {"and", 2, BITS, "&", 6},
    [IR_OR] = {"or", 2, BITS, "|", 4},
    [IR_XOR] = {"xor", 2, BITS, "^", 5},
    [IR_SHL] = {"shl", 2, INTEGERS, "<<", 9},
    [IR_SHR] = {"shr", 2, INTEGERS, ">>", 9},
    [IR_FMA] = {"fma", 3, FLOATS, NULL, 0},
    [IR_ISNAN] = {"isnan", 1, FLOATS, NULL, 0},
    [IR_ISINF] = {"isinf", 1, FLOATS, NULL, 0},
    [IR_LT] = {"lt", 2, NUMBERS, "<", 8},
    [IR_LE] = {"le", 2, NUMBERS, "<=", 8},
    [IR_EQ] = {"eq", 2, NUMBERS | BITS, "==", 7},
    [IR_NE] = {"ne", 2, NUMBERS | BITS, "!=", 7},
    [IR_SELECT] = {"select", 0, 0, NULL, 0},
    [IR_CAST] = {"cast", 0, 0, NULL, 0},
    [IR_BITCAST] = {"bitcast", 0, 0, NULL, 0},
    [IR_LINEAR] = {"linear", 0, 0, NULL, 0},
    [IR_SPLAT] = {"splat", 0, 0, NULL, 0},
    [IR_PACK] = {"pack", 0, 0, NULL, 0},
    [IR_SHUFFLE] = {"shuffle", 0, 0, NULL, 0},
    [IR_DOT_I16] = {"dot_i16", 0, 0, NULL, 0},
    [IR_DOT_I8] = {"dot_i8", 0, 0, NULL, 0},
    [IR_DOT_U8] = {"dot_u8", 0, 0, NULL, 0},
    [IR_DOT_U8_I8] = {"dot_u8_i8", 0, 0, NULL, 0},
    [IR_WORDS] = {"words", 0, 0, NULL, 0},
    [IR_READ] = {"read", 0, 0, NULL, 0},
    [IR_FETCH] = {"fetch", 0, 0, NULL, 0},
    [IR_FOLD] = {"fold", 0, 0, NULL, 0},
    [IR_LOOP] = {"loop", 0, 0, NULL, 0},
    [IR_PART] = {"part", 0, 0, NULL, 0},
};

const ir_op_info *ir_op_about(ir_op op)
{
    return &operations[op];
}

const char *ir_op_name(ir_op op)
{
    return operations[op].name;
}

bool ir_op_takes(ir_op op, ir_type type)
{
    if (type == IR_BOOL)
        return operations[op].takes & IR_TAKES_BOOL;
    if (ir_load_type(type) != type)
        return false;
    return operations[op].takes & (ir_type_is_float(type) ? FLOATS : ir_type_is_integer(type) ? INTEGERS : 0);
}

bool ir_op_commutes(ir_op op, ir_type type)
{
    if (op == IR_MIN || op == IR_MAX)
        return !ir_type_is_float(type);
    return op == IR_ADD || op == IR_MUL || op == IR_MULHI || op == IR_AND || op == IR_OR || op == IR_XOR ||
           op == IR_EQ || op == IR_NE;
}

bool ir_op_is_lanewise(ir_op op)
{
    return op >= IR_NEG && op <= IR_LINEAR;
}

bool ir_op_is_function(ir_op op)
{
    return (op >= IR_EXP && op <= IR_ERF) || (op >= IR_POW && op <= IR_HYPOT);
}

bool ir_op_is_test(ir_op op)
{
    return op >= IR_ISNAN && op <= IR_NE;
}

bool ir_op_is_opaque(ir_op op)
{
    return op >= IR_READ;
}
