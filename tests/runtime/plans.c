/* Plans, what is compiled when, scratch, and the order of a call's commands. */
#include "runtime/kernel.h"
#include "tests/runtime/fixture.h"

#include <pthread.h>
#include <string.h>

enum { N = 1000 };

static oclk_plan *plan_for(fixture *f, oclk_kernel *kernel, const oclk_arg *args, size_t count, const char *setting)
{
    oclk_plan *plan;
    oclk_plan_options options = {sizeof options, .setting = setting};
    assert_ok(f, oclk_plan_create(kernel, args, count, &options, &plan, &f->error));
    return plan;
}

static void a_new_size_in_a_class_compiles_nothing(void **state)
{
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    fixture_run_twice(f, twice, N);
    for (int64_t count = N - 20; count <= size_class(N); count++)
        fixture_run_twice(f, twice, count);
    assert_int_equal(context_count(f->context).lists_compiled, 1);
    fixture_run_twice(f, fixture_kernel(f, TWICE), N);
    assert_int_equal(context_count(f->context).programs_built, 1);
}

static void a_plan_takes_new_buffers_offsets_and_scalars(void **state)
{
    fixture *f = *state;
    oclk_kernel *kernel = fixture_kernel(f, "kernel k(a: f32, n: i32, x: f32[N], out y: f32[N]) {"
                                            "require n >= 0; y[i] = a * x[i] + n; }");
    oclk_arg args[] = {oclk_f32(0), oclk_i32(1), floats(NULL, N, 1, 1), floats(NULL, N, 1, 1)};
    oclk_plan *plan = plan_for(f, kernel, args, 4, NULL);
    assert_int_equal(oclk_plan_origin(plan), OCLK_ORIGIN_DEFAULT);
    for (int round = 0; round < 4; round++) {
        args[0] = oclk_f32((float)(round % 2 + 1));
        args[1] = oclk_i32(1000 * round);
        args[2] = floats(fixture_ramp(f, N + 4, 0, 1), N, round, 1);
        args[3] = floats(fixture_ramp(f, N, 0, 0), N, 0, 1);
        assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 4, NULL, 0, NULL, NULL, &f->error));
        assert_ramp(f, args[3].buffer, N, (float)((round % 2 + 1001) * round), (float)(round % 2 + 1));
    }
    args[2].offset = 5;
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, args, 4, NULL, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT,
                 "'x' runs past the end");
    args[2] = floats(args[2].buffer, N, 0, 0);
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, args, 4, NULL, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT,
                 "'x' has the stride 0, but the plan was made for 1");
    args[2].extents[0] = args[3].extents[0] = N - 1;
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, args, 4, NULL, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT,
                 "'x' has the extent 999, but the plan was made for 1000");
    args[1] = oclk_i32(-1);
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, args, 4, NULL, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT,
                 "requires n >= 0");
    assert_int_equal(context_count(f->context).lists_compiled, 1);
    oclk_plan_release(plan);
}

static void a_misaligned_plan_takes_aligned_calls_but_is_not_theirs(void **state)
{
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    oclk_arg args[] = {floats(fixture_ramp(f, N + 1, 0, 1), N, 1, 1), floats(fixture_ramp(f, N, 0, 0), N, 0, 1)};
    oclk_plan *misaligned = plan_for(f, twice, args, 2, "style=gpu");
    args[0].offset = 0;
    assert_ok(f, oclk_plan_enqueue(misaligned, f->queue, args, 2, NULL, 0, NULL, NULL, &f->error));
    assert_ramp(f, args[1].buffer, N, 0, 2);
    oclk_plan *aligned = plan_for(f, twice, args, 2, "style=gpu");
    assert_null(strstr(oclk_plan_setting(misaligned), "width=4"));
    assert_non_null(strstr(oclk_plan_setting(aligned), "width=4"));
    oclk_plan_release(misaligned);
    oclk_plan_release(aligned);
}

static void a_bad_setting_from_the_caller_is_an_error(void **state)
{
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    oclk_arg args[] = {floats(NULL, N, 0, 1), floats(NULL, N, 0, 1)};
    oclk_plan *plan = plan_for(f, twice, args, 2, "style=gpu");
    assert_int_equal(oclk_plan_origin(plan), OCLK_ORIGIN_GIVEN);
    oclk_plan_release(plan);
    oclk_plan_options options = {sizeof options, .setting = "stile=gpu"};
    assert_fails(f, oclk_plan_create(twice, args, 2, &options, &plan, &f->error), OCLK_ERROR_SETTING, "stile");
    assert_null(plan);
}

static void scratch_comes_from_the_caller_or_is_reused(void **state)
{
    fixture *f = *state;
    oclk_arg args[] = {floats(fixture_ramp(f, 2 * N, 0, 1), N, 0, 1), floats(fixture_ramp(f, N, 0, 0), N, 0, 1)};
    oclk_plan *plan = plan_for(f, fixture_kernel(f, MIRRORED), args, 2, NULL);
    size_t count = oclk_plan_scratch_bytes(plan) / sizeof(float);
    assert_in_range(count, N, 3 * N);
    cl_mem small = fixture_ramp(f, count - 1, 0, 0);
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, args, 2, small, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT,
                 "this call needs");
    oclk_arg inside[] = {floats(fixture_ramp(f, count, 0, 1), N, 0, 1), args[1]};
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, inside, 2, inside[0].buffer, 0, NULL, NULL, &f->error),
                 OCLK_ERROR_ARGUMENT, "overlaps argument 'x'");
    assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 2, fixture_ramp(f, count, 0, 0), 0, NULL, NULL, &f->error));
    assert_ramp(f, args[1].buffer, N, 2, 2);
    assert_int_equal(context_count(f->context).scratch_buffers_made, 0);
    for (int round = 0; round < 50; round++)
        assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 0, NULL, NULL, &f->error));
    assert_int_equal(context_count(f->context).scratch_buffers_made, 1);
    assert_ramp(f, args[1].buffer, N, 2, 2);
    oclk_plan_release(plan);
}

static void scratch_fits_the_largest_round(void **state)
{
    fixture *f = *state;
    oclk_kernel *kernel = fixture_kernel(f, "kernel k(inout x: f32[N]) { repeat r in 5 {"
                                            "let t[i in (r * (4 - r) + 1) * 200] = sum(x[j] for j in N) * 0 + x[i]; "
                                            "x[i] = t[N - 1 - i] * 0 + x[i] + t[i]; } }");
    cl_mem x = fixture_ramp(f, N, 1, 0);
    assert_ok(f, RUN(f, kernel, floats(x, N, 0, 1)));
    const float *values = fixture_read(f, x, N);
    for (int k = 0; k < N; k++)
        assert_true(values[k] == (k < 200 ? 32 : k < 800 ? 8 : 2));
}

static cl_int state_of(cl_event event)
{
    cl_int state;
    assert_int_equal(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL), CL_SUCCESS);
    return state;
}

/* Were enqueueing to wait for the device, this would never end. The results are read through another queue, so only
 * the returned event orders them. */
static void one_event_covers_a_call_on_an_out_of_order_queue(void **state)
{
    enum { LONG = 100000, CALLS = 4 };
    fixture *f = *state;
    cl_context opencl = oclk_context_opencl(f->context);
    cl_command_queue loose =
        clCreateCommandQueue(opencl, oclk_context_device(f->context), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (!loose)
        skip();
    oclk_kernel *mirrored = fixture_kernel(f, MIRRORED);
    cl_event gate = clCreateUserEvent(opencl, NULL);
    cl_event done[CALLS];
    cl_mem outputs[CALLS];
    for (int k = 0; k < CALLS; k++) {
        cl_mem x = fixture_ramp(f, LONG, (float)k, 1);
        outputs[k] = k == 1 ? x : fixture_ramp(f, LONG, 0, 0);
        int64_t count = k == CALLS - 1 ? 0 : LONG;
        oclk_arg args[] = {floats(x, count, 0, 1), floats(outputs[k], count, 0, 1)};
        assert_ok(f, oclk_enqueue(mirrored, loose, args, 2, 1, &gate, &done[k], &f->error));
    }
    clFlush(loose);
    assert_ramp(f, outputs[0], LONG, 0, 0);
    assert_true(context_count(f->context).scratch_buffers_made >= CALLS - 1);
    for (int k = 0; k < CALLS; k++)
        assert_true(state_of(done[k]) > CL_COMPLETE);
    clSetUserEventStatus(gate, CL_COMPLETE);
    for (int k = 0; k < CALLS; k++) {
        assert_int_equal(clWaitForEvents(1, &done[k]), CL_SUCCESS);
        assert_ramp(f, outputs[k], k == CALLS - 1 ? 0 : LONG, (float)(2 * k + 2), 2);
        clReleaseEvent(done[k]);
    }
    clReleaseEvent(gate);
    clReleaseCommandQueue(loose);
}

static void handles_may_be_released_in_any_order_with_work_in_flight(void **state)
{
    fixture *f = *state;
    oclk_context *context;
    oclk_kernel *kernel;
    oclk_context_options options = {sizeof options, OCLK_NO_BINARY_CACHE, .cache_dir = f->folder};
    cl_context opencl = oclk_context_opencl(f->context);
    assert_ok(f, oclk_context_create(opencl, oclk_context_device(f->context), &options, &context, &f->error));
    assert_ok(f, oclk_kernel_parse(context, MIRRORED, NULL, &kernel, &f->error));
    oclk_context_release(context);
    oclk_arg args[] = {floats(fixture_ramp(f, N, 0, 1), N, 0, 1), floats(fixture_ramp(f, N, 0, 0), N, 0, 1)};
    oclk_plan *plan = plan_for(f, kernel, args, 2, NULL);
    oclk_kernel_release(kernel);
    cl_event gate = clCreateUserEvent(opencl, NULL);
    assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 1, &gate, NULL, &f->error));
    oclk_plan_release(plan);
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    assert_ramp(f, args[1].buffer, N, 2, 2);
}

static void the_table_of_launch_lists_is_bounded(void **state)
{
    enum { SIDE = 12 };
    fixture *f = *state;
    oclk_kernel *kernel =
        fixture_kernel(f, "kernel k(a: i64, b: i64, c: i64, out y: f32[N]) { let sized[j in a + b + c] = j; "
                          "y[i] = f32(a) - f32(b) + f32(c); }");
    oclk_arg y = floats(fixture_ramp(f, 2, 0, 0), 2, 0, 1);
    for (int k = 0; k < SIDE * SIDE * SIDE; k++)
        assert_ok(f, RUN(f, kernel, oclk_i64(1 << k % SIDE), oclk_i64(1 << k / SIDE % SIDE),
                         oclk_i64(1 << k / SIDE / SIDE), y));
    assert_ramp(f, y.buffer, 2, 1 << (SIDE - 1), 0);
    assert_int_equal(context_count(f->context).lists_compiled, SIDE * SIDE * SIDE);
    assert_int_equal(context_count(f->context).programs_built, 1);
    assert_int_equal(kernel->variant_count, 1024);
}

enum { THREADS = 8, SIDE = 32, ROUNDS = 50 };

typedef struct multiplier {
    pthread_t thread;
    atomic_int *unstarted;
    oclk_kernel *gemm;
    cl_command_queue queue;
    oclk_arg args[5];
    oclk_status status;
} multiplier;

static void *multiply(void *data)
{
    multiplier *m = data;
    start_together(m->unstarted);
    for (int round = 0; round < ROUNDS && !m->status; round++)
        m->status = oclk_enqueue(m->gemm, m->queue, m->args, 5, 0, NULL, NULL, NULL);
    clFinish(m->queue);
    return NULL;
}

/* Half of them share one kernel, and the others have their own, so both tables are raced. */
static void threads_share_a_cold_context(void **state)
{
    fixture *f = *state;
    atomic_int unstarted = THREADS;
    multiplier threads[THREADS];
    oclk_kernel *shared = fixture_kernel(f, "gemm");
    oclk_arg ones = oclk_matrix(fixture_ramp(f, SIDE * SIDE, 1, 0), OCLK_F32, SIDE, SIDE);
    for (int k = 0; k < THREADS; k++) {
        oclk_arg c = oclk_matrix(fixture_ramp(f, SIDE * SIDE, 0, 1), OCLK_F32, SIDE, SIDE);
        threads[k] = (multiplier){
            .unstarted = &unstarted,
            .gemm = k % 2 ? shared : fixture_kernel(f, "gemm"),
            .queue = clCreateCommandQueue(oclk_context_opencl(f->context), oclk_context_device(f->context), 0, NULL),
            .args = {oclk_i32(k), ones, ones, oclk_f32(1), c}};
        assert_int_equal(pthread_create(&threads[k].thread, NULL, multiply, &threads[k]), 0);
    }
    for (int k = 0; k < THREADS; k++) {
        pthread_join(threads[k].thread, NULL);
        assert_int_equal(threads[k].status, OCLK_OK);
        assert_ramp(f, threads[k].args[4].buffer, SIDE * SIDE, (float)(k * SIDE * ROUNDS), 1);
        clReleaseCommandQueue(threads[k].queue);
    }
    assert_int_equal(context_count(f->context).programs_built, 1);
    assert_int_equal(context_count(f->context).lists_compiled, 1 + THREADS / 2);
}

/* The kernel is released while its rounds are still to be fed, and a later command must see all of them. */
static void a_long_repeat_is_fed_behind_an_unsignalled_event(void **state)
{
    enum { ROUNDS = 40000 };
    fixture *f = *state;
    oclk_kernel *kernel;
    assert_ok(f, oclk_kernel_parse(f->context, "kernel k(n: i32, inout x: f32[N]) { repeat t in n { x[i] += 1; } }",
                                   NULL, &kernel, &f->error));
    oclk_arg args[] = {oclk_i32(ROUNDS), floats(fixture_ramp(f, N, 0, 1), N, 0, 1)};
    oclk_plan *plan = plan_for(f, kernel, args, 2, "map:width=4,step=2");
    cl_event start = clCreateUserEvent(oclk_context_opencl(f->context), NULL), done;
    assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 1, &start, &done, &f->error));
    oclk_plan_release(plan);
    oclk_kernel_release(kernel);
    cl_command_type type = 0;
    clGetEventInfo(done, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    assert_int_equal(type, CL_COMMAND_MARKER);
    clSetUserEventStatus(start, CL_COMPLETE);
    assert_ramp(f, args[1].buffer, N, ROUNDS, 1);
    clReleaseEvent(start);
    clReleaseEvent(done);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(a_new_size_in_a_class_compiles_nothing),
        device_test(a_long_repeat_is_fed_behind_an_unsignalled_event),
        device_test(a_plan_takes_new_buffers_offsets_and_scalars),
        device_test(a_misaligned_plan_takes_aligned_calls_but_is_not_theirs),
        device_test(a_bad_setting_from_the_caller_is_an_error),
        device_test(scratch_comes_from_the_caller_or_is_reused),
        device_test(scratch_fits_the_largest_round),
        device_test(one_event_covers_a_call_on_an_out_of_order_queue),
        device_test(handles_may_be_released_in_any_order_with_work_in_flight),
        device_test(the_table_of_launch_lists_is_bounded),
        device_test(threads_share_a_cold_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
