/* Faults that other libraries shipped in maps, reductions, scans and histograms, in both styles. */
#include "tests/runtime/fixture.h"

#include <math.h>

static const char *const styles[] = {"style=cpu", "style=gpu"};

static oclk_status run_with(fixture *f, oclk_kernel *kernel, const char *setting, const oclk_arg *args, size_t count)
{
    oclk_plan *plan;
    oclk_status status = oclk_plan_create(
        kernel, args, count, &(oclk_plan_options){sizeof(oclk_plan_options), .setting = setting}, &plan, &f->error);
    if (!status)
        status = oclk_plan_enqueue(plan, f->queue, args, count, NULL, 0, NULL, NULL, &f->error);
    oclk_plan_release(plan);
    return status;
}

static oclk_arg upload(fixture *f, oclk_type type, const void *values, int64_t count)
{
    cl_mem buffer;
    assert_ok(f, oclk_buffer_create(f->context, (size_t)count * oclk_type_size(type), values, &buffer, &f->error));
    return oclk_vector(fixture_keep(f, buffer), type, count);
}

static void download(fixture *f, oclk_arg array, void *values, int64_t count)
{
    assert_ok(f,
              oclk_buffer_read(f->queue, array.buffer, (size_t)count * oclk_type_size(array.type), values, &f->error));
}

static void a_group_larger_than_the_array_writes_nothing_past_it(void **state)
{
    enum { N = 64, ROOM = 1024 };
    fixture *f = *state;
    double values[ROOM];
    for (int k = 0; k < ROOM; k++)
        values[k] = 1;
    oclk_arg args[] = {oclk_f64(2), upload(f, OCLK_F64, values, ROOM), upload(f, OCLK_F64, values, ROOM)};
    args[1].extents[0] = args[2].extents[0] = N;
    oclk_kernel *axpy = fixture_kernel(f, "axpy");
    assert_ok(f, run_with(f, axpy, "style=cpu", args, 3));
    assert_ok(f, run_with(f, axpy, "style=gpu,group=128,width=4", args, 3));
    download(f, args[2], values, ROOM);
    for (int k = 0; k < ROOM; k++)
        assert_true(values[k] == (k < N ? 5 : 1));
}

static int64_t argmax_of(fixture *f, oclk_kernel *argmax, const char *setting, const float *values, int64_t count)
{
    int64_t found = -2;
    oclk_arg args[] = {upload(f, OCLK_F32, values, count), upload(f, OCLK_I64, &found, 1)};
    args[1].rank = 0;
    assert_ok(f, run_with(f, argmax, setting, args, 2));
    download(f, args[1], &found, 1);
    return found;
}

static void argmax_gives_the_first_tie_and_the_first_nan(void **state)
{
    static const float ties[1000] = {[3] = 7, [64] = 7, [999] = 7},
                       nans[5000] = {1, NAN, 5, NAN, [32] = NAN, [4999] = NAN};
    static const int64_t lengths[] = {8, 33, 1000, 5000};
    fixture *f = *state;
    oclk_kernel *argmax = fixture_kernel(f, "argmax");
    for (int k = 0; k < COUNT_OF(styles); k++) {
        assert_int_equal(argmax_of(f, argmax, styles[k], ties, COUNT_OF(ties)), 3);
        for (int n = 0; n < COUNT_OF(lengths); n++)
            assert_int_equal(argmax_of(f, argmax, styles[k], nans, lengths[n]), 1);
    }
}

enum { LONGEST_SCAN = 256 * 256 + 1 };

static void check_counts_up(fixture *f, oclk_arg y)
{
    int64_t *values = arena_array(&f->pool, int64_t, y.extents[0]);
    download(f, y, values, y.extents[0]);
    for (int64_t k = 0; k < y.extents[0]; k++)
        assert_int_equal(values[k], k);
}

/* In place, so that no earlier result can pass for this one. */
static oclk_arg ones(fixture *f, int64_t count)
{
    int64_t *values = arena_array(&f->pool, int64_t, count);
    for (int64_t k = 0; k < count; k++)
        values[k] = 1;
    return upload(f, OCLK_I64, values, count);
}

/* Blocks are powers of two, so these lengths are just below, at and just past a whole number of them. */
static void an_exclusive_scan_is_right_at_the_ends_of_blocks(void **state)
{
    fixture *f = *state;
    oclk_kernel *scan = fixture_kernel(f, "exclusive_cumsum");
    for (int k = 0; k < COUNT_OF(styles); k++) {
        for (int64_t block = 256; block < LONGEST_SCAN; block *= 16) {
            for (int64_t count = block - 1; count <= block + 1; count++) {
                oclk_arg x = ones(f, count);
                assert_ok(f, run_with(f, scan, styles[k], (oclk_arg[]){x, x}, 2));
                check_counts_up(f, x);
            }
        }
    }

    cl_context opencl = oclk_context_opencl(f->context);
    cl_command_queue loose =
        clCreateCommandQueue(opencl, oclk_context_device(f->context), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (!loose)
        return;
    cl_event gate = clCreateUserEvent(opencl, NULL), done;
    oclk_arg x = ones(f, 100000);
    assert_ok(f, oclk_enqueue(scan, loose, (oclk_arg[]){x, x}, 2, 1, &gate, &done, &f->error));
    clSetUserEventStatus(gate, CL_COMPLETE);
    assert_int_equal(clWaitForEvents(1, &done), CL_SUCCESS);
    check_counts_up(f, x);
    clReleaseEvent(done);
    clReleaseEvent(gate);
    clReleaseCommandQueue(loose);
}

/* On PoCL, a loop of compare-and-swap beside a barrier has crashed, and float updates are such loops. */
static void keys_out_of_range_touch_nothing(void **state)
{
    enum { REPEATS = 1000, KEYS = 5 * REPEATS };
    fixture *f = *state;
    int32_t keys[KEYS];
    for (int k = 0; k < KEYS; k++)
        keys[k] = (int32_t[]){-1, 0, 3, 4, INT32_MAX}[k % 5];
    oclk_kernel *scatter = fixture_kernel(f, "scatter_add");
    for (int k = 0; k < COUNT_OF(styles); k++) {
        oclk_arg args[] = {upload(f, OCLK_I32, keys, KEYS), floats(fixture_ramp(f, KEYS, 1, 0), KEYS, 0, 1),
                           floats(fixture_ramp(f, 6, 7, 0), 4, 1, 1)};
        assert_ok(f, run_with(f, scatter, styles[k], args, 3));
        const float wanted[] = {7, 7 + REPEATS, 7, 7, 7 + REPEATS, 7};
        assert_memory_equal(fixture_read(f, args[2].buffer, 6), wanted, sizeof wanted);
    }
}

static void a_sum_of_ones_passes_two_to_the_24(void **state)
{
    fixture *f = *state;
    oclk_kernel *sum = fixture_kernel(f, "sum");
    for (int k = 0; k < COUNT_OF(styles); k++) {
        oclk_arg args[] = {floats(fixture_ramp(f, 1, 1, 0), 20000000, 0, 0),
                           oclk_array(fixture_ramp(f, 1, 0, 0), OCLK_F32, 0, NULL, NULL)};
        assert_ok(f, run_with(f, sum, styles[k], args, 2));
        assert_ramp(f, args[1].buffer, 1, 20000000, 0);
    }
}

/* PoCL keeps each item's registers on one thread's stack, and has miscompiled barriers under conditions in loops. */
static void barriers_neither_overflow_the_stack_nor_repeat_work(void **state)
{
    enum { N = 1024 };
    fixture *f = *state;
    oclk_arg square = oclk_matrix(NULL, OCLK_F32, 4096, 4096);
    assert_fails(f,
                 run_with(f, fixture_kernel(f, "gemm"), "style=gpu,tile=512x256x4,reg=16x16",
                          (oclk_arg[]){oclk_f32(1), square, square, oclk_f32(0), square}, 5),
                 OCLK_ERROR_SETTING, "private");

    oclk_kernel *nested =
        fixture_kernel(f, "kernel k(n: i32, x: f32[N], inout y: f32[1]) { repeat a in 2 { repeat b in 2 {"
                          "y[i] = y[i] + sum(x[j] for j in N) if a + b < n; } } }");
    oclk_arg args[] = {oclk_i32(2), floats(fixture_ramp(f, N, 1, 0), N, 0, 1),
                       floats(fixture_ramp(f, 1, 0, 0), 1, 0, 1)};
    assert_ok(f, run_with(f, nested, "style=gpu", args, 3));
    assert_ramp(f, args[2].buffer, 1, 3 * N, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(a_group_larger_than_the_array_writes_nothing_past_it),
        device_test(argmax_gives_the_first_tie_and_the_first_nan),
        device_test(an_exclusive_scan_is_right_at_the_ends_of_blocks),
        device_test(keys_out_of_range_touch_nothing),
        device_test(a_sum_of_ones_passes_two_to_the_24),
        device_test(barriers_neither_overflow_the_stack_nor_repeat_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
