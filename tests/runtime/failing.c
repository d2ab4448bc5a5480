#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */
#include "tests/runtime/failing.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

failing_plan failing;

static bool is_due(long *countdown)
{
    return *countdown > 0 && --*countdown == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);

void *__wrap_realloc(void *block, size_t size)
{
    void *moved = is_due(&failing.allocations) ? NULL : __real_realloc(block, size);
    errno = moved ? errno : ENOMEM;
    failing.blocks += moved && !block;
    return moved;
}

void *__wrap_malloc(size_t size)
{
    return __wrap_realloc(NULL, size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    void *block = __wrap_malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void __wrap_free(void *block)
{
    failing.blocks -= block != NULL;
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* `made` is how many references a success adds. */
#define FALLIBLE(name, made, parameters, arguments)                                                                    \
    cl_int name parameters                                                                                             \
    {                                                                                                                  \
        cl_int code = is_due(&failing.opencl_calls) ? failing.code : REAL(name) arguments;                             \
        failing.references += code == CL_SUCCESS && (made);                                                            \
        return code;                                                                                                   \
    }

#define CREATOR(type, name, parameters, arguments)                                                                     \
    type name parameters                                                                                               \
    {                                                                                                                  \
        bool fails = is_due(&failing.opencl_calls);                                                                    \
        if (fails && code)                                                                                             \
            *code = failing.code;                                                                                      \
        type made = fails ? NULL : REAL(name) arguments;                                                               \
        failing.references += made != NULL;                                                                            \
        return made;                                                                                                   \
    }

#define RELEASER(type, name)                                                                                           \
    cl_int name(type object)                                                                                           \
    {                                                                                                                  \
        failing.references--;                                                                                          \
        return REAL(name)(object);                                                                                     \
    }

#define INQUIRY(type, name)                                                                                            \
    FALLIBLE(name, 0, (type object, cl_uint what, size_t size, void *answer, size_t *needed),                          \
             (object, what, size, answer, needed))
/* NOLINTEND(bugprone-macro-parentheses) */

INQUIRY(cl_platform_id, clGetPlatformInfo)
INQUIRY(cl_device_id, clGetDeviceInfo)
INQUIRY(cl_context, clGetContextInfo)
INQUIRY(cl_command_queue, clGetCommandQueueInfo)
INQUIRY(cl_mem, clGetMemObjectInfo)
INQUIRY(cl_program, clGetProgramInfo)
INQUIRY(cl_event, clGetEventInfo)

RELEASER(cl_context, clReleaseContext)
RELEASER(cl_command_queue, clReleaseCommandQueue)
RELEASER(cl_mem, clReleaseMemObject)
RELEASER(cl_program, clReleaseProgram)
RELEASER(cl_kernel, clReleaseKernel)
RELEASER(cl_event, clReleaseEvent)

CREATOR(cl_context, clCreateContext,
        (const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
         void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *code),
        (properties, count, devices, notify, data, code))
CREATOR(cl_command_queue, clCreateCommandQueue,
        (cl_context context, cl_device_id device, cl_command_queue_properties properties, cl_int *code),
        (context, device, properties, code))
CREATOR(cl_mem, clCreateBuffer, (cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *code),
        (context, flags, size, host, code))
CREATOR(cl_program, clCreateProgramWithSource,
        (cl_context context, cl_uint count, const char **strings, const size_t *lengths, cl_int *code),
        (context, count, strings, lengths, code))
CREATOR(cl_program, clCreateProgramWithBinary,
        (cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
         const unsigned char **binaries, cl_int *statuses, cl_int *code),
        (context, count, devices, lengths, binaries, statuses, code))
CREATOR(cl_kernel, clCreateKernel, (cl_program program, const char *name, cl_int *code), (program, name, code))

FALLIBLE(clRetainContext, 1, (cl_context context), (context))
FALLIBLE(clRetainEvent, 1, (cl_event event), (event))
FALLIBLE(clGetDeviceIDs, 0,
         (cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids, cl_uint *count),
         (platform, type, room, ids, count))
FALLIBLE(clSetKernelArg, 0, (cl_kernel kernel, cl_uint position, size_t size, const void *value),
         (kernel, position, size, value))
FALLIBLE(clEnqueueMarkerWithWaitList, event,
         (cl_command_queue queue, cl_uint count, const cl_event *waits, cl_event *event), (queue, count, waits, event))
FALLIBLE(clEnqueueCopyBuffer, event,
         (cl_command_queue queue, cl_mem from, cl_mem to, size_t from_at, size_t to_at, size_t size, cl_uint count,
          const cl_event *waits, cl_event *event),
         (queue, from, to, from_at, to_at, size, count, waits, event))
FALLIBLE(clEnqueueReadBuffer, event,
         (cl_command_queue queue, cl_mem from, cl_bool blocks, size_t at, size_t size, void *to, cl_uint count,
          const cl_event *waits, cl_event *event),
         (queue, from, blocks, at, size, to, count, waits, event))

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *data)
{
    if (failing.refuses_builds)
        return CL_BUILD_PROGRAM_FAILURE;
    return is_due(&failing.opencl_calls) ? failing.code
                                         : REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_uint what, size_t size, void *answer,
                                size_t *needed)
{
    if (is_due(&failing.opencl_calls))
        return failing.code;
    cl_int code = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, size, answer, needed);
    if (what == CL_KERNEL_WORK_GROUP_SIZE && failing.reported_group_limit)
        *(size_t *)answer = failing.reported_group_limit;
    return code;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *items, const size_t *group, cl_uint count, const cl_event *waits,
                              cl_event *event)
{
    if (is_due(&failing.opencl_calls) || is_due(&failing.launches))
        return failing.code;
    if (failing.real_group_limit && *group > failing.real_group_limit)
        return CL_OUT_OF_RESOURCES;
    cl_int code = REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, count, waits, event);
    failing.references += code == CL_SUCCESS && event;
    failing.largest_group = *group > failing.largest_group ? *group : failing.largest_group;
    return code;
}
