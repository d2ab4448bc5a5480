/* An integer's bin is floor((value - low) * count / (high - low)). No float of a device holds a 64-bit integer, and a
 * 64-bit division is slow, so the host turns that line into a slope and an offset in fixed point.
 *
 * The three roundings on the way each lose less than one unit in the last place, and the offset adds three back, so a
 * value on an edge never falls below it. With whole ends, any other value is at least 1 / (high - low) of a bin below
 * the next edge. That is more than three units while (high - low) * count < 2^53, so such bins are exact. */
#include "kernels/integer_bins.h"

#include "ir/value/eval.h"

#include <math.h>

enum { LOST_UNITS = 3 };

static int bit_length(uint64_t value)
{
    int bits = 0;
    for (; value; value >>= 1)
        bits++;
    return bits;
}

/* floor(dividend * 2^exponent / divisor), which must fit, by long division. Each step is exact in doubles. */
static uint64_t scaled_quotient(double dividend, double divisor, int exponent)
{
    int dividend_exponent, divisor_exponent;
    double remainder = frexp(dividend, &dividend_exponent);
    divisor = frexp(divisor, &divisor_exponent);
    uint64_t quotient = 0;
    for (int bit = exponent + dividend_exponent - divisor_exponent; bit >= 0; bit--) {
        bool fits = remainder >= divisor;
        quotient = 2 * quotient + fits;
        remainder = 2 * (fits ? remainder - divisor : remainder);
    }
    return quotient;
}

/* The nearest value of the type, as the bits of a u64. */
static uint64_t saturated(ir_type type, double value)
{
    return type == IR_BOOL ? value > 0 : ir_value_cast(IR_F64, type, (ir_value){.f = value}).u;
}

bool integer_bins_find(ir_type type, double low, double high, int64_t count, integer_bins *bins)
{
    bool is_signed = type != IR_BOOL && ir_type_is_signed(type);
    double past_greatest = ldexp(1, type == IR_BOOL ? 1 : 8 * ir_type_bytes(type) - is_signed);
    double first = fmax(ceil(low), is_signed ? -past_greatest : 0);
    if (first > high || first >= past_greatest)
        return false;
    *bins = (integer_bins){.first = saturated(type, first), .down = 62 - bit_length((uint64_t)count)};
    bins->span = saturated(type, floor(high)) - bins->first;

    /* Halving both ends moves no edge, and keeps their distance finite. */
    int halved = isinf(high - low) != 0, gap_exponent;
    double width = ldexp(high, -halved) - ldexp(low, -halved), gap = frexp(first - low, &gap_exponent);
    bins->offset = scaled_quotient(gap * (double)count, width, bins->down + gap_exponent - halved) + LOST_UNITS;
    if (bins->span) {
        bins->up = 64 - bit_length(bins->span);
        bins->slope = scaled_quotient((double)count, width, 64 + bins->down - bins->up - halved);
    }
    return true;
}
