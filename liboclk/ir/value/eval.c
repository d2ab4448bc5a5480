/* The meaning of each operation, on the host. The constant folder, formulas and the interpreter all use it. */
#include "ir/value/eval.h"

#include "base/os.h"
#include "ir/value/op.h"

#include <math.h>

static double float_unary(ir_op op, double a)
{
    switch (op) {
    case IR_NEG: return -a;
    case IR_ABS: return fabs(a);
    case IR_FLOOR: return floor(a);
    case IR_CEIL: return ceil(a);
    case IR_ROUND: return round(a);
    case IR_RINT: return rint(a);
    case IR_TRUNC: return trunc(a);
    case IR_PINNED: return a;
    case IR_SQRT: return os_exact_math()->sqrt(a);
    case IR_RSQRT: return 1 / sqrt(a);
    case IR_EXP: return exp(a);
    case IR_EXP2: return exp2(a);
    case IR_EXPM1: return expm1(a);
    case IR_LOG: return log(a);
    case IR_LOG2: return log2(a);
    case IR_LOG1P: return log1p(a);
    case IR_SIN: return os_exact_math()->sin(a);
    case IR_COS: return os_exact_math()->cos(a);
    case IR_TAN: return os_exact_math()->tan(a);
    case IR_TANH: return tanh(a);
    case IR_ASIN: return asin(a);
    case IR_ACOS: return acos(a);
    case IR_ATAN: return atan(a);
    case IR_SINH: return sinh(a);
    case IR_COSH: return cosh(a);
    case IR_ASINH: return asinh(a);
    case IR_ACOSH: return acosh(a);
    case IR_ATANH: return atanh(a);
    case IR_ERFC: return erfc(a);
    case IR_CBRT: return cbrt(a);
    case IR_LOG10: return log10(a);
    case IR_LGAMMA: return lgamma(a);
    case IR_TGAMMA: return tgamma(a);
    default: return erf(a);
    }
}

/* Takes the sign of the divisor, as in NumPy. */
static double float_mod(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The floor of the exact quotient, which agrees with float_mod() where floor(a / b) would not. */
static double float_floordiv(double a, double b)
{
    if (b == 0)
        return a / b;
    double rest = fmod(a, b);
    double quotient = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static double float_binary(ir_op op, double a, double b)
{
    switch (op) {
    case IR_ADD: return a + b;
    case IR_SUB: return a - b;
    case IR_MUL: return a * b;
    case IR_DIV: return a / b;
    case IR_REM: return fmod(a, b);
    case IR_FLOORDIV: return float_floordiv(a, b);
    case IR_MOD: return float_mod(a, b);
    case IR_MIN: return isnan(a) || a < b ? a : b;
    case IR_MAX: return isnan(a) || a > b ? a : b;
    case IR_FMIN: return isnan(b) || a < b ? a : b;
    case IR_FMAX: return isnan(b) || a > b ? a : b;
    case IR_POW: return os_exact_math()->pow(a, b);
    case IR_ATAN2: return atan2(a, b);
    case IR_COPYSIGN: return copysign(a, b);
    default: return hypot(a, b);
    }
}

/* Computing an f32 in double and rounding it again is exact for + - * / and sqrt, but not for fma. */
static double float_op(ir_op op, ir_type type, const ir_value *args)
{
    if (op == IR_FMA && type == IR_F32)
        return os_exact_math()->fmaf((float)args[0].f, (float)args[1].f, (float)args[2].f);
    if (op == IR_FMA)
        return os_exact_math()->fma(args[0].f, args[1].f, args[2].f);
    double result = op < IR_ADD ? float_unary(op, args[0].f) : float_binary(op, args[0].f, args[1].f);
    return type == IR_F32 ? (float)result : result;
}

static bool less(ir_type type, ir_value a, ir_value b)
{
    return ir_type_is_float(type) ? a.f < b.f : type == IR_U64 ? a.u < b.u : a.i < b.i;
}

static bool equal(ir_type type, ir_value a, ir_value b)
{
    return ir_type_is_float(type) ? a.f == b.f : a.u == b.u;
}

static bool test(ir_op op, ir_type type, const ir_value *args)
{
    switch (op) {
    case IR_ISNAN: return isnan(args[0].f);
    case IR_ISINF: return isinf(args[0].f);
    case IR_LT: return less(type, args[0], args[1]);
    case IR_LE: return less(type, args[0], args[1]) || equal(type, args[0], args[1]);
    case IR_EQ: return equal(type, args[0], args[1]);
    default: return !equal(type, args[0], args[1]);
    }
}

static uint64_t divide(ir_op op, ir_type type, ir_value a, ir_value b)
{
    bool wants_quotient = op == IR_DIV || op == IR_FLOORDIV;
    if (b.u == 0)
        return 0;
    if (!ir_type_is_signed(type))
        return wants_quotient ? a.u / b.u : a.u % b.u;
    if (b.i == -1)
        return wants_quotient ? 0 - a.u : 0;
    int64_t quotient = a.i / b.i, rest = a.i % b.i;
    if ((op == IR_FLOORDIV || op == IR_MOD) && rest != 0 && (rest < 0) != (b.i < 0)) {
        quotient--;
        rest += b.i;
    }
    return (uint64_t)(wants_quotient ? quotient : rest);
}

static uint64_t high_product(ir_type type, ir_value a, ir_value b)
{
    if (ir_type_bytes(type) == 4)
        return a.u * b.u >> 32;
    uint64_t a_low = a.u & UINT32_MAX, a_high = a.u >> 32, b_low = b.u & UINT32_MAX, b_high = b.u >> 32;
    uint64_t first = a_high * b_low + (a_low * b_low >> 32), second = a_low * b_high + (first & UINT32_MAX);
    uint64_t high = a_high * b_high + (first >> 32) + (second >> 32);
    return ir_type_is_signed(type) ? high - (a.i < 0 ? b.u : 0) - (b.i < 0 ? a.u : 0) : high;
}

static uint64_t integer_unary(ir_op op, ir_type type, ir_value a)
{
    uint64_t bits = ir_value_bits(type, a);
    switch (op) {
    case IR_NEG: return 0 - a.u;
    case IR_NOT: return type == IR_BOOL ? !a.u : ~a.u;
    case IR_ABS: return ir_type_is_signed(type) && a.i < 0 ? 0 - a.u : a.u;
    case IR_POPCOUNT: return (uint64_t)__builtin_popcountll(bits);
    default: return 8 * (uint64_t)ir_type_bytes(type) - (bits ? 64 - (uint64_t)__builtin_clzll(bits) : 0);
    }
}

static uint64_t integer_binary(ir_op op, ir_type type, ir_value a, ir_value b)
{
    uint64_t shift = b.u & (ir_type_bytes(type) == 8 ? 63 : 31);
    switch (op) {
    case IR_ADD: return a.u + b.u;
    case IR_SUB: return a.u - b.u;
    case IR_MUL: return a.u * b.u;
    case IR_MULHI: return high_product(type, a, b);
    case IR_MIN: return less(type, a, b) ? a.u : b.u;
    case IR_MAX: return less(type, a, b) ? b.u : a.u;
    case IR_AND: return a.u & b.u;
    case IR_OR: return a.u | b.u;
    case IR_XOR: return a.u ^ b.u;
    case IR_SHL: return a.u << shift;
    case IR_SHR: return ir_type_is_signed(type) && a.i < 0 ? ~(~a.u >> shift) : a.u >> shift;
    default: return divide(op, type, a, b);
    }
}

ir_value ir_eval(ir_op op, ir_type from, ir_type to, const ir_value *args)
{
    if (op == IR_SELECT)
        return args[args[0].i ? 1 : 2];
    if (op == IR_CAST)
        return ir_value_cast(from, to, args[0]);
    if (op == IR_BITCAST)
        return ir_value_from_bits(to, ir_value_bits(from, args[0]));
    if (ir_op_is_test(op))
        return (ir_value){.i = test(op, from, args)};
    if (ir_type_is_float(to))
        return (ir_value){.f = float_op(op, to, args)};
    return ir_value_from_bits(to,
                              op < IR_ADD ? integer_unary(op, to, args[0]) : integer_binary(op, to, args[0], args[1]));
}

ir_value ir_eval_op(const ir_node *node, const ir_value *args)
{
    if (node->op != IR_LINEAR)
        return ir_eval(node->op, node->args[0]->type, node->type, args);
    ir_value sum = node->value;
    for (int k = 0; k < node->arg_count; k++)
        sum.u += (uint64_t)node->factors[k] * args[k].u;
    return sum;
}
