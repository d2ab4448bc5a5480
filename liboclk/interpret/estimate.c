/* How errors pass through each operation. Sums and products have formulas. Most of the rest are monotonic, and are
 * tried at the corners of their operands' intervals. */
#include "interpret/estimate.h"

#include "base/os.h"
#include "ir/value/eval.h"

#include <float.h>
#include <math.h>

enum { MAX_ARGS = 3 };

/* The bounds of the OpenCL C specification, in units in the last place, plus one for the host's own rounding. It gives
 * none for lgamma, which is held to tgamma's. */
static const double function_ulps[IR_OP_COUNT] = {
    [IR_DIV] = 3.5, [IR_SQRT] = 4,    [IR_RSQRT] = 3,   [IR_EXP] = 4,   [IR_EXP2] = 4,  [IR_EXPM1] = 4, [IR_LOG] = 4,
    [IR_LOG2] = 4,  [IR_LOG1P] = 3,   [IR_SIN] = 5,     [IR_COS] = 5,   [IR_TAN] = 6,   [IR_TANH] = 6,  [IR_ERF] = 17,
    [IR_POW] = 17,  [IR_ATAN2] = 7,   [IR_HYPOT] = 5,   [IR_MOD] = 1,   [IR_ASIN] = 5,  [IR_ACOS] = 5,  [IR_ATAN] = 6,
    [IR_SINH] = 5,  [IR_COSH] = 5,    [IR_ASINH] = 5,   [IR_ACOSH] = 5, [IR_ATANH] = 6, [IR_ERFC] = 17, [IR_CBRT] = 3,
    [IR_LOG10] = 4, [IR_LGAMMA] = 17, [IR_TGAMMA] = 17,
};

chance estimate_chance(estimate condition)
{
    if (condition.error == 0)
        return condition.value.i ? CHANCE_CERTAIN : CHANCE_NEVER;
    return condition.value.i ? CHANCE_LIKELY : CHANCE_UNLIKELY;
}

double estimate_epsilon(ir_type type)
{
    return type == IR_F64 ? DBL_EPSILON : FLT_EPSILON;
}

double estimate_largest(ir_type type)
{
    return type == IR_F64 ? DBL_MAX : FLT_MAX;
}

double estimate_smallest(ir_type type)
{
    return type == IR_F64 ? DBL_MIN : FLT_MIN;
}

static bool is_wide_float(ir_type type)
{
    return type == IR_F32 || type == IR_F64;
}

double estimate_real(ir_type type, ir_value value)
{
    return is_wide_float(type) ? value.f : ir_value_cast(type, IR_F64, value).f;
}

double estimate_distance(ir_type type, ir_value a, ir_value b)
{
    if (!ir_type_is_float(type)) {
        bool less = type == IR_U64 ? a.u < b.u : a.i < b.i;
        return (double)(less ? b.u - a.u : a.u - b.u);
    }
    double x = estimate_real(type, a), y = estimate_real(type, b);
    if (x == y || (isnan(x) && isnan(y)))
        return 0;
    return isfinite(x) && isfinite(y) ? fabs(x - y) : INFINITY;
}

estimate estimate_settle(ir_type type, estimate x)
{
    if (!is_wide_float(type))
        return x;
    double size = fabs(x.value.f);
    if (size < estimate_smallest(type) && size > 0)
        x.error += estimate_smallest(type);
    if (x.error != 0 && !(size + x.error < estimate_largest(type)))
        x.error = INFINITY;
    return x;
}

estimate estimate_either(ir_type type, estimate first, estimate second)
{
    first.error = fmax(first.error, estimate_distance(type, first.value, second.value) + second.error);
    return first;
}

estimate estimate_change(ir_type type, estimate before, estimate after, chance happens)
{
    if (happens == CHANCE_CERTAIN)
        return after;
    return happens == CHANCE_LIKELY ? estimate_either(type, after, before) : estimate_either(type, before, after);
}

static bool fits_integer(ir_type type, double low, double high)
{
    double span = ldexp(1, 8 * ir_type_bytes(type));
    return ir_type_is_signed(type) ? low > -span / 2 && high < span / 2 : low >= 0 && high < span;
}

estimate estimate_cast(ir_type from, ir_type to, estimate x)
{
    estimate result = {ir_value_cast(from, to, x.value), x.error};
    if (x.error == 0 || isinf(x.error))
        return estimate_settle(to, result);
    double centre = estimate_real(from, x.value), low = centre - x.error, high = centre + x.error;
    if (to == IR_BOOL) {
        result.error = low <= 0 && high >= 0;
    } else if (ir_type_is_float(from) || ir_type_is_float(to)) {
        result.error = fmax(estimate_distance(to, result.value, ir_value_cast(IR_F64, to, (ir_value){.f = low})),
                            estimate_distance(to, result.value, ir_value_cast(IR_F64, to, (ir_value){.f = high})));
        if (!ir_type_is_float(from) && is_wide_float(to))
            result.error += estimate_epsilon(to) * fabs(centre); /* `centre` may have been rounded */
    } else if (from != IR_BOOL && !fits_integer(to, ir_type_is_signed(from) ? low : fmax(low, 0), high)) {
        result.error = INFINITY;
    }
    return estimate_settle(to, result);
}

static double comparison_error(ir_type type, const estimate *args)
{
    double slack = args[0].error + args[1].error;
    if (isinf(slack))
        return 1;
    if (ir_type_is_float(type) && !(isfinite(args[0].value.f) && isfinite(args[1].value.f)))
        return 0;
    return estimate_distance(type, args[0].value, args[1].value) <= slack;
}

static double integer_error(const ir_node *node, const estimate *args, ir_value result)
{
    ir_type type = node->type;
    double error = args[0].error;
    switch (node->op) {
    case IR_MIN:
    case IR_MAX: return fmax(error, args[1].error);
    case IR_NEG:
    case IR_ABS: break;
    case IR_ADD:
    case IR_SUB: error += args[1].error; break;
    case IR_MUL:
        error = fabs(estimate_real(type, args[0].value)) * args[1].error +
                (fabs(estimate_real(type, args[1].value)) + args[1].error) * error;
        break;
    default: return INFINITY;
    }
    double centre = estimate_real(type, result);
    return fits_integer(type, centre - error, centre + error) ? error : INFINITY;
}

static double logic_error(ir_op op, const estimate *args)
{
    if (op != IR_AND && op != IR_OR)
        return 1;
    chance deciding = op == IR_AND ? CHANCE_NEVER : CHANCE_CERTAIN;
    return estimate_chance(args[0]) != deciding && estimate_chance(args[1]) != deciding;
}

static double corner_error(const ir_node *node, const estimate *args, ir_value result)
{
    double error = 0;
    for (int corner = 0; corner < 1 << node->arg_count; corner++) {
        ir_value values[MAX_ARGS];
        for (int k = 0; k < node->arg_count; k++) {
            values[k] = args[k].value;
            if (args[k].error != 0) {
                values[k].f += corner >> k & 1 ? args[k].error : -args[k].error;
                values[k] = ir_value_cast(IR_F64, node->type, values[k]);
            }
        }
        error = fmax(error, estimate_distance(node->type, result, ir_eval_op(node, values)));
    }
    return error;
}

static bool may_be_zero(estimate x)
{
    return x.error != 0 && fabs(x.value.f) <= x.error;
}

/* Whether the quotient may cross a whole number, where a remainder jumps. */
static bool may_wrap_around(const estimate *args)
{
    double a = fabs(args[0].value.f), b = fabs(args[1].value.f), margin = 1 + 4 * DBL_EPSILON;
    return floor((a - args[0].error) / (b + args[1].error) / margin) !=
           floor((a + args[0].error) / (b - args[1].error) * margin);
}

/* What the operands' errors do to a function's result, before it rounds. */
static double inherited_error(const ir_node *node, const estimate *args, ir_value result)
{
    switch (node->op) {
    case IR_NEG:
    case IR_ABS:
    case IR_SIN:
    case IR_COS: return args[0].error;
    case IR_HYPOT: return isfinite(result.f) ? args[0].error + args[1].error : INFINITY;
    case IR_TAN:
        if (args[0].error >= fabs(cos(args[0].value.f)) / 2)
            return INFINITY;
        break;
    case IR_DIV:
    case IR_FLOORDIV:
        if (may_be_zero(args[1]))
            return INFINITY;
        break;
    case IR_REM:
    case IR_MOD:
        if (may_be_zero(args[1]))
            return INFINITY;
        if (isfinite(result.f) && may_wrap_around(args))
            return 2 * (fabs(args[1].value.f) + args[1].error);
        break;
    case IR_POW:
        if ((may_be_zero(args[0]) && args[1].value.f <= args[1].error) || (args[0].value.f < 0 && args[1].error != 0))
            return INFINITY;
        break;
    case IR_LGAMMA:
    case IR_TGAMMA:
        /* Between their poles both are convex or concave, so the corners bound them. */
        if (ceil(args[0].value.f - args[0].error) <= fmin(args[0].value.f + args[0].error, 0))
            return INFINITY;
        break;
    case IR_COPYSIGN:
        if (isnan(result.f))
            break;
        if (may_be_zero(args[1]))
            return 2 * fabs(args[0].value.f) + args[0].error + estimate_smallest(node->type);
        return args[0].error;
    case IR_ATAN2:
        if (fabs(args[0].value.f) <= args[0].error && args[1].value.f <= args[1].error)
            return INFINITY;
        break;
    default: break;
    }
    return corner_error(node, args, result);
}

static double function_error(const ir_node *node, const estimate *args, ir_value result, bool exact_args)
{
    ir_op op = node->op;
    double epsilon = estimate_epsilon(node->type);
    double error = exact_args ? 0 : inherited_error(node, args, result);
    if (op == IR_COPYSIGN && isnan(args[1].value.f) && !isnan(result.f)) /* a NaN may have either sign */
        return error + 2 * fabs(result.f) + estimate_smallest(node->type);
    if (!isfinite(result.f))
        return error;
    if (op == IR_LGAMMA && result.f > estimate_largest(node->type) / 2) /* x log x may overflow before x is taken off */
        return INFINITY;
    if (op == IR_LGAMMA) /* near its zeros, only the absolute error is small */
        error += function_ulps[op] * epsilon;
    if (op == IR_FLOORDIV && isfinite(args[0].value.f) && !isinf(error)) {
        estimate blurred[] = {args[0], args[1]};
        blurred[0].error += (function_ulps[IR_DIV] + 1) * epsilon * fabs(args[0].value.f);
        return corner_error(node, blurred, result);
    }
    bool picks_a_zero = op >= IR_MIN && op <= IR_FMAX && args[0].value.f == 0 && args[1].value.f == 0 &&
                        args[0].value.u != args[1].value.u;
    bool underflows = (op == IR_EXP || op == IR_EXP2 || op == IR_POW || op == IR_ERFC || op == IR_TGAMMA) &&
                      result.f == 0 && isnormal(args[0].value.f);
    if (picks_a_zero || underflows)
        error += estimate_smallest(node->type);
    return isinf(error) ? error : error + function_ulps[op] * epsilon * (fabs(result.f) + error);
}

static double product_error(const estimate *args)
{
    return fabs(args[0].value.f) * args[1].error + (fabs(args[1].value.f) + args[1].error) * args[0].error;
}

/* Of + - * and fma, which round correctly. A product may also reach a sum unrounded. */
static double arithmetic_error(const ir_node *node, const estimate *args, ir_value result, bool exact_args,
                               bool regrouped)
{
    double a = args[0].value.f, b = args[1].value.f;
    if (!isfinite(result.f)) {
        if (isfinite(a) && isfinite(b) && (regrouped || node->op == IR_MUL))
            return INFINITY;
        return exact_args ? 0 : corner_error(node, args, result);
    }
    if (exact_args && !regrouped) {
        if (node->op != IR_MUL)
            return 0;
        return fabs(node->type == IR_F32 ? a * b - result.f : os_exact_math()->fma(a, b, -result.f));
    }
    double error = node->op == IR_MUL   ? product_error(args)
                   : node->op == IR_FMA ? product_error(args) + args[2].error
                                        : args[0].error + args[1].error;
    return error + (regrouped ? 2 : 1) * estimate_epsilon(node->type) * (fabs(result.f) + error);
}

static double result_error(const ir_node *node, const estimate *args, ir_value result, double inherited, bool regrouped)
{
    ir_op op = node->op;
    if (op == IR_BITCAST) {
        ir_type from = node->args[0]->type;
        bool any_nan = ir_type_is_float(from) && isnan(estimate_real(from, args[0].value));
        return inherited != 0 || any_nan ? INFINITY : 0;
    }
    if (is_wide_float(node->type)) {
        if (isinf(inherited))
            return INFINITY;
        if (op == IR_ADD || op == IR_MUL || op == IR_SUB || op == IR_FMA)
            return arithmetic_error(node, args, result, inherited == 0, regrouped);
        return function_error(node, args, result, inherited == 0);
    }
    if (inherited == 0)
        return 0;
    if (op == IR_ISNAN || op == IR_ISINF)
        return isinf(inherited) != 0;
    if (op >= IR_LT && op <= IR_NE)
        return comparison_error(node->args[0]->type, args);
    return node->type == IR_BOOL ? logic_error(op, args) : integer_error(node, args, result);
}

estimate estimate_apply(const ir_node *node, const estimate *args, bool regrouped)
{
    if (node->op == IR_CAST)
        return estimate_cast(node->args[0]->type, node->type, args[0]);
    ir_value values[MAX_ARGS] = {{0}};
    double inherited = 0;
    for (int k = 0; k < node->arg_count; k++) {
        values[k] = args[k].value;
        inherited += args[k].error;
    }
    ir_value result = ir_eval_op(node, values);
    return estimate_settle(node->type, (estimate){result, result_error(node, args, result, inherited, regrouped)});
}
