/* Equal bins over a range of doubles, as the fixed-point line that the kernel integer_histogram takes. */
#ifndef OCLK_KERNELS_INTEGER_BINS_H
#define OCLK_KERNELS_INTEGER_BINS_H

#include "ir/value/type.h"

/* A value is in the range if its distance d = u64(value) - first is at most `span`. Its bin is then
 * (mulhi(d << up, slope) + offset) >> down, or the last bin if that is past it. */
typedef struct integer_bins {
    uint64_t first, span, slope, offset;
    int up, down;
} integer_bins;

/* `low` and `high` are finite and in order, and `count` is below 2^31. False if the range holds no value of `type`. */
bool integer_bins_find(ir_type type, double low, double high, int64_t count, integer_bins *bins);

#endif
