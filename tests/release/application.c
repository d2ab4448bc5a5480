/* A program as a user of release 6768dc8 wrote it. It checks its own results, and prints where each plan's setting came
 * from. Usage: application [CACHE.json]. Never change it to make a test pass. */
#include <oclk/builder.h>
#include <oclk/ops.h>
#include <oclk/tune.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 48, AREA = SIDE * SIDE, BINS = 4 };
enum { HALF_ONE = 0x3c00, HALF_TWO = 0x4000, HALF_OF_ONE = 0x3800, HALF_96_AND_A_HALF = 0x5608 };

static oclk_context *context;
static cl_command_queue queue;
static oclk_error error;

static void must(oclk_status status)
{
    if (status) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void expect(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "%s is wrong\n", what);
        exit(1);
    }
}

static cl_mem upload(const void *data, size_t bytes)
{
    cl_mem buffer;
    must(oclk_buffer_create(context, bytes, data, &buffer, &error));
    return buffer;
}

/* Reads the buffer, and releases it. */
static void collect(cl_mem buffer, void *data, size_t bytes)
{
    must(oclk_buffer_read(queue, buffer, bytes, data, &error));
    clReleaseMemObject(buffer);
}

/* Releases the kernel. */
static void run_planned(const char *name, oclk_kernel *kernel, const oclk_arg *args, size_t count, const char *setting)
{
    static const char *const origins[] = {"", "default", "tuned", "given"};
    oclk_plan_options options = {.struct_size = sizeof options, .setting = setting};
    oclk_plan *plan;
    must(oclk_plan_create(kernel, args, count, &options, &plan, &error));
    must(oclk_plan_enqueue(plan, queue, args, count, NULL, 0, NULL, NULL, &error));
    printf("%s %s %s\n", name, origins[oclk_plan_origin(plan)], oclk_plan_setting(plan));
    oclk_plan_release(plan);
    oclk_kernel_release(kernel);
}

static void multiply_halves(void)
{
    uint16_t values[AREA], alpha = HALF_TWO, beta = HALF_OF_ONE;
    for (int k = 0; k < AREA; k++)
        values[k] = HALF_ONE;
    cl_mem a = upload(values, sizeof values), c = upload(values, sizeof values);
    oclk_arg ones = oclk_matrix(a, OCLK_F16, SIDE, SIDE);
    oclk_arg args[] = {oclk_scalar(OCLK_F16, &alpha), ones, ones, oclk_scalar(OCLK_F16, &beta),
                       oclk_matrix(c, OCLK_F16, SIDE, SIDE)};
    oclk_kernel *gemm;
    must(oclk_kernel_standard(context, "gemm", &gemm, &error));
    run_planned("gemm", gemm, args, 5, NULL);
    collect(c, values, sizeof values);
    for (int k = 0; k < AREA; k++)
        expect(values[k] == HALF_96_AND_A_HALF, "gemm");
    clReleaseMemObject(a);
}

/* Each row of `x` holds 0, 1, 2, 3, 0, 1, ... */
static void count_values(cl_mem x)
{
    uint32_t counts[BINS];
    cl_mem count = upload(NULL, sizeof counts);
    oclk_arg args[] = {oclk_vector(x, OCLK_F32, AREA), oclk_f32(-0.5f), oclk_f32(3.5f),
                       oclk_vector(count, OCLK_U32, BINS)};
    oclk_kernel *histogram;
    must(oclk_kernel_standard(context, "range_histogram", &histogram, &error));
    run_planned("range_histogram", histogram, args, 4, NULL);
    must(oclk_buffer_read(queue, count, sizeof counts, counts, &error));
    for (int k = 0; k < BINS; k++)
        expect(counts[k] == AREA / BINS, "range_histogram");

    oclk_arg left = oclk_array(x, OCLK_F32, 2, (int64_t[]){SIDE, SIDE / 2}, (int64_t[]){SIDE, 1});
    must(oclk_histogram(context, queue, -0.5, 3.5, left, args[3], 0, NULL, NULL, &error));
    collect(count, counts, sizeof counts);
    for (int k = 0; k < BINS; k++)
        expect(counts[k] == AREA / BINS / 2, "oclk_histogram");
}

static void find_maxima(cl_mem x)
{
    int32_t places[SIDE];
    cl_mem y = upload(NULL, sizeof places);
    must(oclk_reduce(context, queue, OCLK_ARGMAX, oclk_matrix(x, OCLK_F32, SIDE, SIDE),
                     oclk_matrix(y, OCLK_I32, SIDE, 1), 0, NULL, NULL, &error));
    collect(y, places, sizeof places);
    for (int k = 0; k < SIDE; k++)
        expect(places[k] == 3, "oclk_reduce");
}

static void sum_with_the_builder(cl_mem x)
{
    oclk_builder *b = oclk_builder_create();
    oclk_value n = oclk_build_name(b, "N"), i = oclk_build_name(b, "i");
    oclk_build_begin(b, "kernel", "total");
    oclk_build_array(b, "in", "x", "f32", &n, 1);
    oclk_build_array(b, "out", "y", "f32", NULL, 0);
    oclk_value range = oclk_build_range(b, "i", OCLK_NO_VALUE, n);
    oclk_value sum = oclk_build_fold(b, "sum", oclk_build_element(b, "x", &i, 1), &range, 1, OCLK_NO_VALUE);
    oclk_build_assign(b, oclk_build_element(b, "y", NULL, 0), "", sum, NULL, 0, OCLK_NO_VALUE);
    oclk_build_end(b);
    oclk_kernel *kernel;
    must(oclk_kernel_from_builder(context, b, NULL, &kernel, &error));
    oclk_builder_release(b);

    float total;
    cl_mem y = upload(NULL, sizeof total);
    run_planned("total", kernel, (oclk_arg[]){oclk_vector(x, OCLK_F32, AREA), oclk_array(y, OCLK_F32, 0, NULL, NULL)},
                2, NULL);
    collect(y, &total, sizeof total);
    expect(total == 1.5f * AREA, "total");
}

static void scan_with_a_setting(cl_mem x)
{
    static const char source[] = "kernel turned(x: f32[N, N], out t: f32[N, N], out y: f32[N, N]) {\n"
                                 "    t[i, j] = x[j, i];\n"
                                 "    y[i, j] = sum(t[i, k] for k in j + 1);\n"
                                 "}\n";
    float sums[SIDE][SIDE];
    cl_mem t = upload(NULL, sizeof sums), y = upload(NULL, sizeof sums);
    oclk_arg args[] = {oclk_matrix(x, OCLK_F32, SIDE, SIDE), oclk_matrix(t, OCLK_F32, SIDE, SIDE),
                       oclk_matrix(y, OCLK_F32, SIDE, SIDE)};
    oclk_kernel *kernel;
    must(oclk_kernel_parse(context, source, NULL, &kernel, &error));
    run_planned("turned", kernel, args, 3, "map:width=4,tile=16x32;scan:width=2");
    collect(y, sums, sizeof sums);
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            expect(sums[i][j] == (float)(i % BINS * (j + 1)), "turned");
    clReleaseMemObject(t);
}

int main(int argc, char **argv)
{
    oclk_context_options options = {.struct_size = sizeof options, .flags = OCLK_NO_BINARY_CACHE};
    must(oclk_context_open(NULL, &options, &context, &queue, &error));
    if (argc > 1)
        must(oclk_cache_load(context, argv[1], &error));
    float values[AREA];
    for (int k = 0; k < AREA; k++)
        values[k] = (float)(k % BINS);
    cl_mem x = upload(values, sizeof values);
    multiply_halves();
    count_values(x);
    find_maxima(x);
    sum_with_the_builder(x);
    scan_with_a_setting(x);
    clReleaseMemObject(x);
    clReleaseCommandQueue(queue);
    oclk_context_release(context);
    return 0;
}
