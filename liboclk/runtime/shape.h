/* What a call's launch list and its tuning are chosen by. */
#ifndef OCLK_RUNTIME_SHAPE_H
#define OCLK_RUNTIME_SHAPE_H

#include "ir/array/kernel.h"

typedef struct call_shape {
    /* A word for each array, with a sign for each axis: 0 or 1 for those strides, and a, b, ... for the others from
     * the least in magnitude, after a minus if negative. Three row-major matrices are "a1 a1 a1". */
    char *strides;
    /* The kernel's sizes, then its integer scalars, which bounds, subscripts and dimensions may use. */
    int64_t *sizes;
    int size_count;
    uint64_t ignored; /* a bit for each of those that is no size at all, such as a seed, and is given as 0 */
} call_shape;

/* Bytes enough for shape_describe(). */
size_t shape_room(const ir_kernel *kernel);
/* The result points into `room`, which is aligned for any type. */
call_shape shape_describe(const ir_kernel *kernel, const ir_value *slots, void *room);

/* size_class() of the magnitude, with the sign. */
int64_t signed_class(int64_t value);

#endif
