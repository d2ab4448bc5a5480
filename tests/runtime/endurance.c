/* Whether memory, open files and OpenCL objects stay flat over a long life, beyond what bare OpenCL shows. The
 * library's own blocks and references are counted exactly; the heap and the resident set include the driver's. */
#include "tests/runtime/failing.h"
#include "tests/runtime/fixture.h"

#include <dirent.h>
#include <malloc.h>
#include <oclk/ops.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    N = 2000,
    SIZES = 1000,
    CALLS = 100000,
    CONTEXTS = 1000,
    HEAP_ALLOWANCE = 256 << 10,
    RESIDENT_ALLOWANCE = 4 << 20
};

typedef struct usage {
    long heap, resident, files, blocks, references;
} usage;

static usage usage_now(void)
{
    usage now = {.blocks = failing.blocks, .references = failing.references};
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    now.heap = (long)(heap.uordblks + heap.hblkhd);
    FILE *pages = fopen("/proc/self/statm", "r");
    DIR *files = opendir("/proc/self/fd");
    if (!pages || !files || fscanf(pages, "%*d %ld", &now.resident) != 1)
        abort();
    now.resident *= sysconf(_SC_PAGESIZE);
    while (readdir(files))
        now.files++;
    closedir(files);
    fclose(pages);
    return now;
}

/* From the end of a warm-up, which meets every size, to the end of `rounds` more. */
static usage growth(fixture *f, const char *title, void (*round)(fixture *f, int number), int warm_up, int rounds)
{
    usage before = {0};
    for (int number = 0; number < warm_up + rounds; number++) {
        if (number == warm_up)
            before = usage_now();
        round(f, number);
    }
    usage after = usage_now();
    usage grown = {after.heap - before.heap, after.resident - before.resident, after.files - before.files,
                   after.blocks - before.blocks, after.references - before.references};
    printf("%-14s %6d rounds: heap %+ld KiB, resident %+ld KiB, files %+ld, blocks %+ld, OpenCL references %+ld\n",
           title, rounds, grown.heap / 1024, grown.resident / 1024, grown.files, grown.blocks, grown.references);
    return grown;
}

static void check_flat(usage ours, usage bare)
{
    assert_true(ours.heap <= bare.heap + HEAP_ALLOWANCE);
    assert_true(ours.resident <= bare.resident + RESIDENT_ALLOWANCE);
    assert_true(ours.files <= bare.files);
    assert_int_equal(ours.blocks, 0);
    assert_int_equal(ours.references, 0);
}

static const char *bare_source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }";
static cl_kernel bare_kernel;
static unsigned char bare_binary[1 << 20];
static size_t bare_bytes;

static cl_kernel kernel_of(cl_program program)
{
    assert_int_equal(clBuildProgram(program, 0, NULL, "", NULL, NULL), CL_SUCCESS);
    cl_kernel kernel = clCreateKernel(program, "twice", NULL);
    clReleaseProgram(program);
    return kernel;
}

static void launch_bare(cl_kernel kernel, cl_command_queue queue, cl_mem x, size_t items)
{
    cl_event done;
    assert_int_equal(clSetKernelArg(kernel, 0, sizeof(cl_mem), &x), CL_SUCCESS);
    assert_int_equal(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &(size_t){1}, 0, NULL, &done), CL_SUCCESS);
    clWaitForEvents(1, &done);
    clReleaseEvent(done);
}

static void call_bare(fixture *f, int number)
{
    launch_bare(bare_kernel, f->queue, f->buffers.items[0], (size_t)(N - number % SIZES));
}

/* In turn: scratch, an operation, and a plan. */
static void call_oclk(fixture *f, int number)
{
    int64_t count = N - number / 3 % SIZES;
    oclk_arg args[] = {floats(f->buffers.items[0], count, 0, 1), floats(f->buffers.items[1], count, 0, 1)};
    oclk_plan *plan = NULL;
    cl_event done;
    if (number % 3 == 0) {
        assert_ok(f, oclk_enqueue(f->kernels.items[0], f->queue, args, 2, 0, NULL, &done, &f->error));
    } else if (number % 3 == 1) {
        assert_ok(f, oclk_scan(f->context, f->queue, OCLK_SUM, 0, args[0], args[1], 0, NULL, &done, &f->error));
    } else {
        assert_ok(f, oclk_plan_create(f->kernels.items[0], args, 2, NULL, &plan, &f->error));
        assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 0, NULL, &done, &f->error));
    }
    oclk_plan_release(plan);
    clWaitForEvents(1, &done);
    clReleaseEvent(done);
}

static void over_many_calls(void **state)
{
    fixture *f = *state;
    fixture_ramp(f, N, 0, 0);
    fixture_ramp(f, N, 0, 0);
    fixture_kernel(f, MIRRORED);
    cl_program program = clCreateProgramWithSource(oclk_context_opencl(f->context), 1, &bare_source, NULL, NULL);
    bare_kernel = kernel_of(program);
    usage bare = growth(f, "bare calls", call_bare, 3 * SIZES, CALLS);
    check_flat(growth(f, "oclk calls", call_oclk, 3 * SIZES, CALLS), bare);
    clReleaseKernel(bare_kernel);
}

/* Like the library, it builds once and loads that binary thereafter. */
static void live_bare(fixture *f, int number)
{
    cl_device_id device = oclk_context_device(f->context);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem x = clCreateBuffer(context, CL_MEM_READ_WRITE, N * sizeof(float), NULL, NULL);
    cl_program program = number ? clCreateProgramWithBinary(context, 1, &device, &bare_bytes,
                                                            (const unsigned char *[]){bare_binary}, NULL, NULL)
                                : clCreateProgramWithSource(context, 1, &bare_source, NULL, NULL);
    cl_kernel kernel = kernel_of(program);
    launch_bare(kernel, queue, x, N);
    if (!number) {
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bare_bytes, &bare_bytes, NULL);
        assert_in_range(bare_bytes, 1, sizeof bare_binary);
        clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(void *), (unsigned char *[]){bare_binary}, NULL);
    }
    clReleaseKernel(kernel);
    clReleaseMemObject(x);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

static void live_oclk(fixture *f, int number)
{
    fixture life = {0};
    oclk_context_options options = {sizeof options, .cache_dir = f->folder};
    assert_ok(f, oclk_context_open(NULL, &options, &life.context, &life.queue, &f->error));
    oclk_arg x = floats(fixture_ramp(&life, N, (float)number, 1), N, 0, 1);
    assert_ok(f, oclk_axpy(life.context, life.queue, oclk_f32(1), x, x, 0, NULL, NULL, &f->error));
    assert_ramp(&life, x.buffer, N, 2 * (float)number, 2);
    fixture_release(&life);
}

static void over_many_contexts(void **state)
{
    usage bare = growth(*state, "bare contexts", live_bare, 20, CONTEXTS);
    check_flat(growth(*state, "oclk contexts", live_oclk, 20, CONTEXTS), bare);
}

int main(void)
{
    json_set_alloc_funcs(malloc, free);
    const struct CMUnitTest tests[] = {device_test(over_many_calls), device_test(over_many_contexts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
