/* NumPy's einsum notation, as a module with one kernel: `einsum(x0, x1, ..., out y)`. */
#ifndef OCLK_FRONT_EINSUM_H
#define OCLK_FRONT_EINSUM_H

#include "front/front.h"

enum { EINSUM_MAX_OPERANDS = 64 };

/* Each size is named by its letter, and those of an ellipsis are e0, e1, ... The letter `y` is taken. */
#define EINSUM_SIZE_OF_Y "y_size"

typedef struct einsum_array {
    ir_type type;
    int rank;
    int64_t extents[OCLK_MAX_RANK];
} einsum_array;

/* Gives a finished module, and in `result`, which may be NULL, the type and shape of NumPy's result. The kernel serves
 * every call whose operands have these types and ranks, and broadcast on the same axes; beyond that, the extents only
 * choose the order of contraction. */
oclk_status einsum_build(const char *subscripts, const einsum_array *operands, int count, oclk_builder **module,
                         einsum_array *result, oclk_error *error);

#endif
