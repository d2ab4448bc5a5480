/* Binding a call's arguments to a kernel, with no device: `buffer` is never looked at. Nothing here allocates.
 * A failure is OCLK_ERROR_ARGUMENT, and names the argument and the values that disagree. */
#ifndef OCLK_IR_ARRAY_BIND_H
#define OCLK_IR_ARRAY_BIND_H

#include "ir/array/kernel.h"

#include <oclk/arg.h>

oclk_status ir_bind_count(const char *kernel_name, int parameters, const oclk_arg *args, size_t count,
                          oclk_error *error);
/* Checks that an argument has this type. */
oclk_status ir_bind_type(const char *name, ir_type type, const oclk_arg *arg, oclk_error *error);

/* Fills the slots of sizes, scalars, offsets and strides from `args`, one for each parameter, and zeroes the kernel's
 * other slots. Checks kinds, ranks, types, extents, dimensions and requirements. The stride of an axis with at most one
 * element is never used, so it is replaced by one that makes the axis merge with its neighbour, and the offset and
 * strides of an array with no elements by a dense array's. */
oclk_status ir_bind(const ir_kernel *kernel, const oclk_arg *args, ir_value *slots, oclk_error *error);

/* The parts of it for a caller that works out extents from sizes: one scalar, and one dimension of an array, which
 * fails if it is negative, too large or divides by zero. */
oclk_status ir_bind_scalar(const ir_parameter *parameter, const oclk_arg *arg, ir_value *slots, oclk_error *error);
oclk_status ir_bind_extent(const ir_array *array, int axis, const ir_value *slots, int64_t *extent, oclk_error *error);
/* Sets the size to what gives its axis this `extent`; to 0 if the dimension does not vary with it. */
oclk_status ir_bind_linear_size(const ir_linear_size *linear, int64_t extent, ir_value *slots, oclk_error *error);
/* The least and the greatest element of its buffer that an array touches, both from 0 to 2^56; {0, -1} if it has none.
 */
oclk_status ir_bind_reach(const char *name, const oclk_arg *arg, ir_interval *reach, oclk_error *error);

/* A constructor that is given nonsense leaves `kind` 0. It may say why in `flags`, with two values in `extents`. */
enum { IR_ARG_BAD_ORDER = 1, IR_ARG_SHORT_LEADING };
/* Checks an argument's kind, type and rank, which is -1 for a scalar. */
oclk_status ir_bind_form(const char *name, int rank, const oclk_arg *arg, oclk_error *error);

#endif
