/* Arguments to and from DLPack tensors. This header is optional: it needs DLPack's own, version 0.6 or later, and adds
 * nothing to the library.
 *
 * A tensor on an OpenCL device has its cl_mem as `data`. Neither form owns the buffer, so keep the tensor's owner until
 * the call has been enqueued. Both functions fail as those of <oclk/oclk.h> do. */
#ifndef OCLK_DLPACK_H
#define OCLK_DLPACK_H

#include <dlpack/dlpack.h>
#include <oclk/arg.h>
#include <stdio.h>
#include <string.h>

/* The DLPack type of an oclk_type, or one of 0 bits. Codes that DLPack 0.6 has no name for are given as numbers. */
static inline DLDataType oclk_dlpack_type(oclk_type type)
{
    DLDataType result = {0, (uint8_t)(8 * oclk_type_size(type)), 1};
    switch (type) {
    case OCLK_F64:
    case OCLK_F32:
    case OCLK_F16: result.code = kDLFloat; break;
    case OCLK_BF16: result.code = kDLBfloat; break;
    case OCLK_F8E4M3: result.code = 10; break; /* kDLFloat8_e4m3fn */
    case OCLK_F8E5M2: result.code = 12; break; /* kDLFloat8_e5m2 */
    case OCLK_I64:
    case OCLK_I32:
    case OCLK_I16:
    case OCLK_I8: result.code = kDLInt; break;
    case OCLK_U64:
    case OCLK_U32:
    case OCLK_U16:
    case OCLK_U8: result.code = kDLUInt; break;
    case OCLK_BOOL: result.code = 6; break; /* kDLBool */
    case OCLK_C64:
    case OCLK_C128: result.code = kDLComplex; break;
    }
    return result;
}

/* Not for callers. */
static inline oclk_status oclk_dlpack_fail_(oclk_error *error, const char *problem, const char *field, long long value)
{
    if (error) {
        memset(error, 0, sizeof *error);
        error->status = OCLK_ERROR_ARGUMENT;
        if (field)
            snprintf(error->message, sizeof error->message, "%s: its %s is %lld", problem, field, value);
        else
            snprintf(error->message, sizeof error->message, "%s", problem);
    }
    return OCLK_ERROR_ARGUMENT;
}

static inline oclk_status oclk_arg_from_dlpack(const DLTensor *tensor, oclk_arg *array, oclk_error *error)
{
    if (array)
        memset(array, 0, sizeof *array);
    if (!tensor || !array)
        return oclk_dlpack_fail_(error, tensor ? "'array' is NULL" : "'tensor' is NULL", NULL, 0);
    if (tensor->device.device_type != kDLOpenCL)
        return oclk_dlpack_fail_(error, "the tensor is not on an OpenCL device", "device_type",
                                 tensor->device.device_type);
    if (tensor->ndim < 0 || tensor->ndim > OCLK_MAX_RANK || (tensor->ndim && !tensor->shape))
        return oclk_dlpack_fail_(error, "the tensor needs a shape of 0 to 8 axes", "ndim", tensor->ndim);
    if (tensor->dtype.lanes != 1)
        return oclk_dlpack_fail_(error, "the tensor's elements must not be vectors", "dtype.lanes",
                                 tensor->dtype.lanes);
    for (int type = OCLK_F64; type <= OCLK_C128; type++) {
        DLDataType known = oclk_dlpack_type((oclk_type)type);
        if (known.code != tensor->dtype.code || known.bits != tensor->dtype.bits)
            continue;
        uint64_t size = known.bits / 8U;
        if (tensor->byte_offset % size || tensor->byte_offset > INT64_MAX)
            return oclk_dlpack_fail_(error, "the tensor must start at a whole element", "byte_offset",
                                     (long long)tensor->byte_offset);
        *array =
            oclk_array((struct _cl_mem *)tensor->data, (oclk_type)type, tensor->ndim, tensor->shape, tensor->strides);
        array->offset = (int64_t)(tensor->byte_offset / size);
        return OCLK_OK;
    }
    return oclk_dlpack_fail_(error, "oclk has no type with the tensor's code and width", "dtype.bits",
                             tensor->dtype.bits);
}

/* The tensor's shape and strides point into `array`, which must outlive it. `device_id` is only passed on. */
static inline oclk_status oclk_arg_to_dlpack(oclk_arg *array, int device_id, DLTensor *tensor, oclk_error *error)
{
    if (tensor)
        memset(tensor, 0, sizeof *tensor);
    if (!array || !tensor)
        return oclk_dlpack_fail_(error, array ? "'tensor' is NULL" : "'array' is NULL", NULL, 0);
    int64_t size = (int64_t)oclk_type_size(array->type);
    if (array->kind != OCLK_ARG_ARRAY || !size || array->rank < 0 || array->rank > OCLK_MAX_RANK)
        return oclk_dlpack_fail_(error, "the argument is not a valid array", NULL, 0);
    if (array->offset < 0 || array->offset > INT64_MAX / size)
        return oclk_dlpack_fail_(error, "the array starts outside any buffer", "offset", array->offset);
    tensor->data = array->buffer;
    tensor->device.device_type = kDLOpenCL;
    tensor->device.device_id = device_id;
    tensor->ndim = array->rank;
    tensor->dtype = oclk_dlpack_type(array->type);
    tensor->shape = array->extents;
    tensor->strides = array->strides;
    tensor->byte_offset = (uint64_t)(array->offset * size);
    return OCLK_OK;
}

#endif
