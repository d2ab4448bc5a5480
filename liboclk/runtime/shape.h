/* What a call's launch list and its tuning are chosen by. */
#ifndef OCLK_RUNTIME_SHAPE_H
#define OCLK_RUNTIME_SHAPE_H

#include "ir/array/kernel.h"

typedef struct call_shape {
    /* A word for each array, with a sign for each axis: 0 or 1 for those strides, and a, b, ... for the others from
     * the least in magnitude, after a minus if negative. Three row-major matrices are "a1 a1 a1". */
    char *strides;
    /* The kernel's sizes, then its integer scalars, since bounds and dimensions may use any of them. */
    int64_t *sizes;
    int size_count;
} call_shape;

/* Bytes enough for shape_describe(). */
size_t shape_room(const ir_kernel *kernel);
/* The result points into `room`, which is aligned for any type. */
call_shape shape_describe(const ir_kernel *kernel, const ir_value *slots, void *room);

/* size_class() of the magnitude, with the sign. */
int64_t signed_class(int64_t value);

#endif
