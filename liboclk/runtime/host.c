/* Conveniences for programs that have only host memory. */
#include "runtime/context.h"

#include <inttypes.h>

static oclk_status open_device(cl_device_id device, cl_context *opencl, cl_command_queue *queue, oclk_error *error)
{
    cl_platform_id platform;
    cl_int code = clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    if (code != CL_SUCCESS)
        return error_set_opencl(error, code, "asking for the device's platform");
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    *opencl = clCreateContext(properties, 1, &device, NULL, NULL, &code);
    if (!*opencl)
        return error_set_opencl(error, code, "making an OpenCL context");
    *queue = clCreateCommandQueue(*opencl, device, 0, &code);
    return *queue ? OCLK_OK : error_set_opencl(error, code, "making a command queue");
}

oclk_status oclk_context_open(const char *choice, const oclk_context_options *options, oclk_context **result,
                              cl_command_queue *queue, oclk_error *error)
{
    if (result)
        *result = NULL;
    if (queue)
        *queue = NULL;
    if (!result || !queue)
        return error_null(error, result ? "queue" : "result");
    oclk_context_options chosen;
    oclk_status status = options_read(&chosen, sizeof chosen, options, "oclk_context_options", error);
    cl_device_id device = NULL;
    if (!status)
        status = chosen.flags & OCLK_NO_ENVIRONMENT ? device_choose(choice ? choice : "", &device, error)
                                                    : oclk_device_find(choice, &device, error);
    cl_context opencl = NULL;
    if (!status)
        status = open_device(device, &opencl, queue, error);
    if (!status)
        status = oclk_context_create(opencl, device, options, result, error);
    if (status && *queue) {
        clReleaseCommandQueue(*queue);
        *queue = NULL;
    }
    if (opencl)
        clReleaseContext(opencl);
    return status;
}

oclk_status oclk_buffer_create(oclk_context *context, size_t bytes, const void *data, cl_mem *result, oclk_error *error)
{
    if (result)
        *result = NULL;
    if (!context || !result)
        return error_null(error, context ? "result" : "context");
    if (bytes > context->facts.largest_buffer_bytes)
        return error_set(error, OCLK_ERROR_UNSUPPORTED,
                         "a buffer of %zu bytes is needed, but the largest that %s allows is %" PRIu64, bytes,
                         context->facts.name, context->facts.largest_buffer_bytes);
    /* OpenCL has no empty buffers. */
    bool filled = data && bytes;
    cl_int code;
    *result = clCreateBuffer(context->opencl, CL_MEM_READ_WRITE | (filled ? CL_MEM_COPY_HOST_PTR : 0),
                             bytes ? bytes : 1, filled ? (void *)data : NULL, &code);
    return *result ? OCLK_OK : error_set_opencl(error, code, "making a buffer of %zu bytes", bytes);
}

/* Also puts up a barrier, since a copy on an out-of-order queue would wait for nothing. */
static oclk_status begin_transfer(cl_command_queue queue, cl_mem buffer, size_t bytes, const void *data,
                                  oclk_error *error)
{
    if (!queue || (bytes && (!buffer || !data)))
        return error_null(error, !queue ? "queue" : !buffer ? "buffer" : "data");
    size_t size = 0;
    cl_int code = bytes ? clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL) : CL_SUCCESS;
    if (code != CL_SUCCESS)
        return error_set_opencl(error, code, "asking for a buffer's size");
    if (bytes > size)
        return error_set(error, OCLK_ERROR_ARGUMENT, "cannot copy %zu bytes, since the buffer has %zu", bytes, size);
    code = bytes ? clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL) : clFinish(queue);
    return code == CL_SUCCESS ? OCLK_OK : error_set_opencl(error, code, "waiting for the queue's earlier work");
}

oclk_status oclk_buffer_write(cl_command_queue queue, cl_mem buffer, size_t bytes, const void *data, oclk_error *error)
{
    oclk_status status = begin_transfer(queue, buffer, bytes, data, error);
    if (status || !bytes)
        return status;
    /* A blocking write promises only that `data` is free again. */
    cl_int code = clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL);
    if (code == CL_SUCCESS)
        code = clFinish(queue);
    return code == CL_SUCCESS ? OCLK_OK : error_set_opencl(error, code, "writing %zu bytes to a buffer", bytes);
}

oclk_status oclk_buffer_read(cl_command_queue queue, cl_mem buffer, size_t bytes, void *data, oclk_error *error)
{
    oclk_status status = begin_transfer(queue, buffer, bytes, data, error);
    if (status || !bytes)
        return status;
    cl_int code = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL);
    return code == CL_SUCCESS ? OCLK_OK : error_set_opencl(error, code, "reading %zu bytes from a buffer", bytes);
}
