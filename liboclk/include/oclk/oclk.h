/* oclk compiles kernels written in index notation, and runs them on your OpenCL context, queues and buffers.
 *
 *     oclk_context_create(context, device, NULL, &oclk, &error);
 *     oclk_kernel_parse(oclk, "kernel twice(x: f32[N], out y: f32[N]) { y[i] = 2 * x[i]; }", NULL, &twice, &error);
 *     oclk_arg args[] = {oclk_vector(x, OCLK_F32, n), oclk_vector(y, OCLK_F32, n)};
 *     oclk_enqueue(twice, queue, args, 2, 0, NULL, &done, &error);
 *
 * These hold for every function:
 * - A failure returns a status, fills `error` unless it is NULL, and sets the handle or event asked for to NULL.
 * - Nothing that you pass has to outlive the call, and `options` may be NULL for the defaults.
 * - Paths are UTF-8, on Windows too.
 * - Any number of threads may use one handle at once.
 * - A handle keeps alive those it was made from, so release them in any order, even with work in flight.
 *   Releasing NULL does nothing. */
#ifndef OCLK_OCLK_H
#define OCLK_OCLK_H

#include <oclk/arg.h>
#include <oclk/types.h>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct oclk_context oclk_context; /* one device of one cl_context, with its programs and tuned settings */
typedef struct oclk_kernel oclk_kernel;   /* a kernel, for all types, sizes and strides */
typedef struct oclk_plan oclk_plan;       /* a kernel, compiled for one set of types, sizes and strides */
struct oclk_builder;                      /* see <oclk/builder.h> */

#define OCLK_VERSION_MAJOR 1
#define OCLK_VERSION_MINOR 1
#define OCLK_VERSION_PATCH 0
/* The version of the library that is running, such as "1.2.0", which may be later than this header's. */
OCLK_API const char *oclk_version(void);

/* ---- Contexts ---- */

enum {
    OCLK_NO_BINARY_CACHE = 1,  /* neither read nor write compiled programs on disk */
    OCLK_NO_SETTING_CACHE = 2, /* neither read nor write tuned settings on disk */
    OCLK_NO_ENVIRONMENT = 4,   /* ignore the variables whose names start with OCLK_ */
    OCLK_VALIDATE = 8,         /* check the compiler's work after every pass, as OCLK_VALIDATE=1 does; slow */
    OCLK_SPECIALIZE = 16       /* give small calls programs of their own too, as OCLK_SPECIALIZE=1 does */
};

/* Set `struct_size` and leave zero whatever you don't need. */
typedef struct oclk_context_options {
    size_t struct_size; /* sizeof(oclk_context_options) */
    uint64_t flags;
    const char *cache_dir;       /* default: $OCLK_CACHE_DIR, then the system's usual place, such as ~/.cache/oclk */
    uint64_t binary_cache_bytes; /* the least recently used programs are deleted beyond this; default 256 MiB */
    const char *record_file;     /* logs the calls made, for `oclk tune --workload`; default: $OCLK_RECORD */
} oclk_context_options;

/* Retains `context`, of which `device` must be a member. A cache that cannot be used is not an error. */
OCLK_API oclk_status oclk_context_create(cl_context context, cl_device_id device, const oclk_context_options *options,
                                         oclk_context **result, oclk_error *error);
OCLK_API void oclk_context_release(oclk_context *context);

/* Both are borrowed from `context`. */
OCLK_API cl_context oclk_context_opencl(const oclk_context *context);
OCLK_API cl_device_id oclk_context_device(const oclk_context *context);

/* ---- Kernels ---- */

/* `name` picks one of the kernels in `source`, and may be NULL if there is only one. Nothing is compiled yet. */
OCLK_API oclk_status oclk_kernel_parse(oclk_context *context, const char *source, const char *name,
                                       oclk_kernel **result, oclk_error *error);
/* The same from a builder, which this finishes if you have not. The builder is still yours to release. */
OCLK_API oclk_status oclk_kernel_from_builder(oclk_context *context, struct oclk_builder *builder, const char *name,
                                              oclk_kernel **result, oclk_error *error);
/* One of the kernels that come with the library, such as "gemm". `oclk emit NAME --stage array` shows its parameters,
 * and an unknown name lists them all. */
OCLK_API oclk_status oclk_kernel_standard(oclk_context *context, const char *name, oclk_kernel **result,
                                          oclk_error *error);
/* NumPy's einsum, such as "ij,jk->ik". The kernel's arguments are the operands and then the output. It serves all
 * operands that have these types and ranks, and that broadcast on the same axes; their buffers are not used here.
 * `output`, unless NULL, gets a row-major view with the type and shape of NumPy's result, for you to give a buffer. */
OCLK_API oclk_status oclk_kernel_einsum(oclk_context *context, const char *subscripts, const oclk_arg *operands,
                                        size_t count, oclk_arg *output, oclk_kernel **result, oclk_error *error);
OCLK_API void oclk_kernel_release(oclk_kernel *kernel);

/* Runs `kernel` on `queue` after the events in `wait_list`. `args` are in the order of its parameters.
 *
 * The first call with new types, or with sizes or strides of a new class, compiles. No call waits for the device.
 * The arguments are all checked before anything is launched. An input may overlap an output, and the result is as if
 * it had been copied first; outputs must be disjoint.
 *
 * Unless `event` is NULL it receives an event, yours to release, that completes when all the call's work has, on an
 * out-of-order queue and with empty arrays too. */
OCLK_API oclk_status oclk_enqueue(oclk_kernel *kernel, cl_command_queue queue, const oclk_arg *args, size_t arg_count,
                                  cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);

/* ---- Plans ---- */

/* The values that a size or an integer scalar may take, both ends included. */
typedef struct oclk_range {
    const char *name; /* as in the kernel's text */
    int64_t least, greatest;
} oclk_range;

typedef struct oclk_plan_options {
    size_t struct_size; /* sizeof(oclk_plan_options) */
    /* A complete setting, or overrides such as "style=gpu,layout=blocks". One that does not fit is an error.
     * Default: the tuned setting if there is one, else the default for the device. */
    const char *setting;
    /* Up to 8. The plan then serves every call inside them, and makes all its programs at once, machine code included.
     * The arguments are any one such call. A stride that steps over an axis whose extent may change may change too. */
    const oclk_range *ranges;
    size_t range_count;
} oclk_plan_options;

typedef enum oclk_origin { OCLK_ORIGIN_DEFAULT = 1, OCLK_ORIGIN_TUNED = 2, OCLK_ORIGIN_GIVEN = 3 } oclk_origin;

/* Compiles `kernel` for arguments like `args`, whose buffers are not touched and may be NULL. */
OCLK_API oclk_status oclk_plan_create(oclk_kernel *kernel, const oclk_arg *args, size_t arg_count,
                                      const oclk_plan_options *options, oclk_plan **result, oclk_error *error);
OCLK_API void oclk_plan_release(oclk_plan *plan);

/* As oclk_enqueue(), but it never compiles. The arrays must have the types, extents and strides that were planned,
 * but for its ranges; buffers, offsets and scalars may be new. A plan may rely on the 16-byte alignment of its arrays'
 * first elements, and on the size of integer scalars, and refuses a call that breaks what it relies on: so plan with
 * the worst case.
 *
 * `scratch` is a buffer of at least oclk_plan_scratch_bytes() that nothing else uses until the call's work is done.
 * With NULL the library provides one. */
OCLK_API oclk_status oclk_plan_enqueue(oclk_plan *plan, cl_command_queue queue, const oclk_arg *args, size_t arg_count,
                                       cl_mem scratch, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                       oclk_error *error);

/* The temporary device memory that a call with the planned arguments, or the largest in its ranges, needs; often 0. */
OCLK_API size_t oclk_plan_scratch_bytes(const oclk_plan *plan);
/* The complete setting, which lives as long as the plan, and where it came from. Over ranges, that of the largest
 * calls. */
OCLK_API const char *oclk_plan_setting(const oclk_plan *plan);
OCLK_API oclk_origin oclk_plan_origin(const oclk_plan *plan);

/* ---- For programs that have only host memory ---- */

/* Counts the devices of every platform, and writes the first `capacity` of them. Fails with OCLK_ERROR_NO_DEVICE, and
 * says why, if there are none. */
OCLK_API oclk_status oclk_device_list(cl_device_id *devices, size_t capacity, size_t *count, oclk_error *error);
/* `choice` is a position in that list, or part of the name of a device or its platform, in either case.
 * NULL or "" means $OCLK_DEVICE, or failing that the first GPU, or failing that the first device. */
OCLK_API oclk_status oclk_device_find(const char *choice, cl_device_id *device, oclk_error *error);

/* Finds a device as above, and makes a context and an in-order queue on it. Release them with oclk_context_release()
 * and clReleaseCommandQueue(). */
OCLK_API oclk_status oclk_context_open(const char *choice, const oclk_context_options *options, oclk_context **result,
                                       cl_command_queue *queue, oclk_error *error);

/* Makes a buffer, which you release with clReleaseMemObject(), and fills it from `data` unless that is NULL.
 * `bytes` may be 0. */
OCLK_API oclk_status oclk_buffer_create(oclk_context *context, size_t bytes, const void *data, cl_mem *result,
                                        oclk_error *error);
/* These copy the first `bytes` of a buffer, after the queue's earlier work, and wait until that is done. */
OCLK_API oclk_status oclk_buffer_write(cl_command_queue queue, cl_mem buffer, size_t bytes, const void *data,
                                       oclk_error *error);
OCLK_API oclk_status oclk_buffer_read(cl_command_queue queue, cl_mem buffer, size_t bytes, void *data,
                                      oclk_error *error);

#ifdef __cplusplus
}
#endif

#endif
