/* The constructors of oclk_arg. */
#include "ir/value/type.h"

#include <oclk/arg.h>
#include <string.h>

size_t oclk_type_size(oclk_type type)
{
    return type >= OCLK_F64 && type <= OCLK_C128 ? (size_t)ir_type_bytes((ir_type)type) : 0;
}

oclk_arg oclk_scalar(oclk_type type, const void *value)
{
    oclk_arg arg = {.type = type};
    if (value) {
        arg.kind = OCLK_ARG_SCALAR;
        memcpy(arg.value, value, oclk_type_size(type));
    }
    return arg;
}

oclk_arg oclk_f32(float value)
{
    return oclk_scalar(OCLK_F32, &value);
}

oclk_arg oclk_f64(double value)
{
    return oclk_scalar(OCLK_F64, &value);
}

oclk_arg oclk_i32(int32_t value)
{
    return oclk_scalar(OCLK_I32, &value);
}

oclk_arg oclk_i64(int64_t value)
{
    return oclk_scalar(OCLK_I64, &value);
}

oclk_arg oclk_array(struct _cl_mem *buffer, oclk_type type, int rank, const int64_t *extents, const int64_t *strides)
{
    oclk_arg arg = {.kind = OCLK_ARG_ARRAY, .type = type, .rank = rank, .buffer = buffer};
    if (rank > OCLK_MAX_RANK)
        return arg;
    if (rank > 0 && !extents)
        return (oclk_arg){.type = type};
    int64_t dense = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        arg.extents[axis] = extents[axis];
        arg.strides[axis] = strides ? strides[axis] : dense;
        /* A stride that fits no buffer is refused later, by name. */
        if (extents[axis] > 1 && __builtin_mul_overflow(dense, extents[axis], &dense))
            dense = INT64_MAX;
    }
    return arg;
}

oclk_arg oclk_vector(struct _cl_mem *buffer, oclk_type type, int64_t length)
{
    return oclk_array(buffer, type, 1, &length, NULL);
}

oclk_arg oclk_matrix(struct _cl_mem *buffer, oclk_type type, int64_t rows, int64_t columns)
{
    return oclk_array(buffer, type, 2, (int64_t[]){rows, columns}, NULL);
}

oclk_arg oclk_transposed(oclk_arg array)
{
    oclk_arg result = array;
    int triangle = array.kind == OCLK_ARG_ARRAY ? array.flags & (OCLK_LOWER | OCLK_UPPER) : 0;
    if (triangle == OCLK_LOWER || triangle == OCLK_UPPER)
        result.flags ^= OCLK_LOWER | OCLK_UPPER;
    for (int axis = 0; axis < array.rank && array.rank <= OCLK_MAX_RANK; axis++) {
        result.extents[axis] = array.extents[array.rank - 1 - axis];
        result.strides[axis] = array.strides[array.rank - 1 - axis];
    }
    return result;
}

oclk_arg oclk_flagged(oclk_arg array, int flags)
{
    /* One that could not be made keeps the reason in its flags. */
    if (array.kind)
        array.flags |= flags;
    return array;
}
