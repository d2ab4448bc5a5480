/* See device.h. */
#include "device.h"

#include "emit/emit.h"
#include "passes/passes.h"

#include <oclk/oclk.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PLATFORMS = 8, LOG_BYTES = 4000 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;

int device_open(void **state)
{
    (void)state;
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    for (cl_uint k = 0; k < count && k < MAX_PLATFORMS && !device; k++)
        clGetDeviceIDs(platforms[k], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = device ? clCreateContext(NULL, 1, &device, NULL, NULL, NULL) : NULL;
    queue = context ? clCreateCommandQueue(context, device, 0, NULL) : NULL;
    return queue ? 0 : -1;
}

int device_close(void **state)
{
    (void)state;
    if (program)
        clReleaseProgram(program);
    return clReleaseCommandQueue(queue) | clReleaseContext(context);
}

bool device_is_thorough(void)
{
    return getenv("OCLK_TEST_THOROUGH") != NULL;
}

const char *device_build(group_kernel *const *kernels, int count, device_form form)
{
    static const char *const prefixes[FORM_COUNT] = {"", "#undef __AVX512VL__\n", "#undef __SSE4_1__\n", ""};
    ir_target target = {.is_gpu = form == FORM_GPU, .has_f64 = true, .has_int64_atomics = true};
    text source = {.pool = kernels[0]->graph->pool};
    for (int k = 0; k < count; k++)
        passes_run(kernels[k], &(pass_options){.target = &target, .validate = true});
    text_add(&source, prefixes[form]);
    emit_program(&source, (const group_kernel *const *)kernels, count, &target);

    if (program)
        clReleaseProgram(program);
    program = clCreateProgramWithSource(context, 1, &(const char *){source.chars}, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS) {
        size_t size = 0;
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
        char *log = arena_alloc(source.pool, size + 1, 1);
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
        fprintf(stderr, "%s\n%.*s\n", source.chars, LOG_BYTES, log);
        fail_msg("the driver refused %s", kernels[0]->name);
    }
    return source.chars;
}

void device_run(const group_kernel *kernel, size_t groups, const device_array *arrays, const ir_value *scalars)
{
    cl_kernel entry = clCreateKernel(program, kernel->name, NULL);
    cl_mem *buffers = arena_array(kernel->graph->pool, cl_mem, kernel->buffers.count);
    cl_uint count = 0;
    list_each (buffer, kernel->buffers) {
        if ((*buffer)->space != GROUP_GLOBAL)
            continue;
        buffers[count] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, arrays[count].bytes, arrays[count].data, NULL);
        assert_int_equal(clSetKernelArg(entry, count, sizeof(cl_mem), &buffers[count]), CL_SUCCESS);
        count++;
    }
    for (int k = 0; k < kernel->parameters.count; k++) {
        ir_type type = kernel->parameters.items[k]->type;
        uint64_t bytes;
        ir_value_store(type, &bytes, scalars[k]);
        assert_int_equal(clSetKernelArg(entry, count + (cl_uint)k, (size_t)ir_type_bytes(type), &bytes), CL_SUCCESS);
    }
    size_t size = (size_t)kernel->group_size, items = groups * size;
    assert_int_equal(clEnqueueNDRangeKernel(queue, entry, 1, NULL, &items, &size, 0, NULL, NULL), CL_SUCCESS);
    for (cl_uint k = 0; k < count; k++) {
        assert_int_equal(
            clEnqueueReadBuffer(queue, buffers[k], CL_TRUE, 0, arrays[k].bytes, arrays[k].data, 0, NULL, NULL),
            CL_SUCCESS);
        clReleaseMemObject(buffers[k]);
    }
    clReleaseKernel(entry);
}

device_array device_array_of(arena *pool, ir_type type, int count)
{
    size_t bytes = (size_t)count * (size_t)ir_type_bytes(type);
    return (device_array){arena_alloc(pool, bytes, 1), bytes};
}

static void *element(device_array array, ir_type type, int64_t at)
{
    assert_true(at >= 0 && (size_t)(at * ir_type_bytes(type)) < array.bytes);
    return (char *)array.data + at * ir_type_bytes(type);
}

ir_value device_get(device_array array, ir_type type, int64_t at)
{
    return ir_value_load(type, element(array, type, at));
}

void device_set(device_array array, ir_type type, int64_t at, ir_value value)
{
    ir_value_store(type, element(array, type, at), value);
}

uint64_t device_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed ^ *seed >> 32) * 0x9e3779b97f4a7c15U >> 32 | (*seed & ~(uint64_t)UINT32_MAX);
}
