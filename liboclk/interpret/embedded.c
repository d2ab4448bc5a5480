#include "interpret/embedded.h"

#include <float.h>
#include <math.h>

/* Truncation errors all have one sign and never cancel, so a blocked sum may lose a last place for each term of a
 * block. */
enum { LONGEST_BLOCK = 1024 };

/* The embedded profile's bounds less the full profile's, in units in the last place. */
static const double extra_ulps[IR_OP_COUNT] = {
    [IR_DIV] = 0.5, [IR_SQRT] = 1, [IR_RSQRT] = 2, [IR_EXP] = 1,   [IR_EXP2] = 1, [IR_EXPM1] = 1,
    [IR_LOG] = 1,   [IR_LOG2] = 1, [IR_LOG1P] = 2, [IR_LOG10] = 1, [IR_CBRT] = 2};

static bool truncates(const ir_target *device, ir_type type)
{
    return device && device->rounds_to_zero && type == IR_F32;
}

static estimate widen(ir_type type, estimate x, double ulps)
{
    if (ulps == 0 || !isfinite(x.value.f))
        return x;
    x.error += ulps * estimate_epsilon(type) * (fabs(x.value.f) + x.error);
    return estimate_settle(type, x);
}

/* An overflow that is rounded towards zero gives the largest finite value. */
static estimate truncated(estimate result, bool had_finite_operands, double ulps)
{
    if (isinf(result.value.f) && had_finite_operands)
        result.error = INFINITY;
    return widen(IR_F32, result, ulps);
}

estimate embedded_cast(const ir_target *device, ir_type from, ir_type to, estimate x, estimate result)
{
    if (!truncates(device, to) || ir_type_bytes(from) < 4 || from == IR_F32)
        return result;
    double real = estimate_real(from, x.value);
    bool is_exact = x.error == 0 && real == result.value.f && (from == IR_F64 || fabs(real) < 0x1p53);
    return is_exact ? result : truncated(result, isfinite(real), 1);
}

/* Of an addition, subtraction or multiplication whose f32 operands are held as doubles. */
static bool is_exact(ir_op op, double a, double b, double result)
{
    if (op == IR_MUL)
        return a * b == result;
    b = op == IR_SUB ? -b : b;
    return op != IR_FMA && result - a == b && result - b == a;
}

estimate embedded_apply(const ir_target *device, const ir_node *node, const estimate *args, bool regrouped,
                        estimate result)
{
    ir_op op = node->op;
    if (!device || !device->is_embedded || (node->type != IR_F32 && node->type != IR_F64))
        return result;
    if (op == IR_CAST)
        return embedded_cast(device, node->args[0]->type, node->type, args[0], result);
    if (op != IR_ADD && op != IR_SUB && op != IR_MUL && op != IR_FMA)
        return widen(node->type, result, extra_ulps[op]);
    double a = args[0].value.f, b = args[1].value.f;
    if (!truncates(device, node->type) || (result.error == 0 && is_exact(op, a, b, result.value.f)))
        return result;
    return truncated(result, isfinite(a) && isfinite(b), regrouped ? 2 : 1);
}

estimate embedded_tally(const ir_target *device, const tally *gathered, const ir_node *join, bool unblocked,
                        estimate result)
{
    /* A product's bound already has a whole last place for each factor. */
    if (!truncates(device, join->type) || join->op != IR_ADD || gathered->terms < 2 || !isfinite(result.value.f))
        return result;
    double roundings = unblocked ? (double)gathered->terms : fmin((double)gathered->terms, LONGEST_BLOCK);
    result.error += roundings * FLT_EPSILON * (gathered->large + result.error);
    return estimate_settle(IR_F32, result);
}
