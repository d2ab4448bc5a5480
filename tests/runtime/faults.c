/* The library when memory runs out, when OpenCL fails, and when a device takes less than it said it would. */
#include "autotune/store.h"
#include "tests/runtime/failing.h"
#include "tests/runtime/fixture.h"

#include <oclk/ops.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 1000, PLANNING_STEP = 4, STEP_COUNT = 8 };

/* An application's whole life, in steps that can each be tried again. */
typedef struct application {
    const char *folder, *record_file;
    const json_t *tuning;
    oclk_context *context;
    cl_command_queue queue;
    oclk_kernel *kernel;
    oclk_plan *plan;
    cl_mem x, y;
    float values[N];
} application;

static oclk_status take_step(application *a, int step, oclk_error *error)
{
    oclk_context_options options = {sizeof options, .cache_dir = a->folder, .record_file = a->record_file};
    oclk_arg args[] = {floats(a->x, N, 0, 1), floats(a->y, N, 0, 1)};
    oclk_arg in_place[] = {args[1], args[1]};
    merge_report report;
    switch (step) {
    case 0: return oclk_context_open(NULL, &options, &a->context, &a->queue, error);
    case 1: return oclk_kernel_parse(a->context, MIRRORED, NULL, &a->kernel, error);
    case 2: return oclk_buffer_create(a->context, sizeof a->values, a->values, &a->x, error);
    case 3: return oclk_buffer_create(a->context, sizeof a->values, NULL, &a->y, error);
    case PLANNING_STEP: return oclk_plan_create(a->kernel, args, 2, NULL, &a->plan, error);
    case 5: {
        oclk_status status = oclk_plan_enqueue(a->plan, a->queue, args, 2, NULL, 0, NULL, NULL, error);
        return status ? status : oclk_enqueue(a->kernel, a->queue, in_place, 2, 0, NULL, NULL, error);
    }
    case 6: return oclk_buffer_read(a->queue, a->y, sizeof a->values, a->values, error);
    default: return store_keep(a->context, a->tuning, &report, error);
    }
}

/* Returns how many steps failed. `spared`, unless it is NULL, is a countdown that runs only while the program is built
 * and saved, since nothing else differs from a warm start. */
static int live(fixture *f, const json_t *tuning, long *spared)
{
    application a = {f->folder, fixture_path(f, "calls.jsonl"), tuning, .context = NULL};
    long blocks = failing.blocks;
    long references = failing.references;
    for (int k = 0; k < N; k++)
        a.values[k] = (float)k;
    int failures = 0;
    for (int step = 0; step < STEP_COUNT; step++) {
        oclk_error error = {0};
        long held = spared && step != PLANNING_STEP ? *spared : 0;
        if (held)
            *spared = 0;
        oclk_status status = take_step(&a, step, &error);
        if (held)
            *spared = held;
        assert_int_equal(status, error.status);
        assert_int_equal(status != OCLK_OK, error.message[0] != '\0');
        failures += status != OCLK_OK;
        if (status)
            assert_ok(f, take_step(&a, step, &f->error));
    }
    for (int k = 0; k < N; k++)
        assert_true(a.values[k] == (float)(4 * k + 6));
    clReleaseMemObject(a.x);
    clReleaseMemObject(a.y);
    clReleaseCommandQueue(a.queue);
    oclk_plan_release(a.plan);
    oclk_kernel_release(a.kernel);
    oclk_context_release(a.context);
    assert_int_equal(failing.blocks, blocks);
    assert_int_equal(failing.references, references);
    return failures;
}

static json_t *read_tuning(fixture *f)
{
    json_t *root;
    assert_ok(f, settings_file_read(f->context->settings.path, NULL, false, &root, &f->error));
    return root;
}

/* From an empty binary cache, which is read, missed and written; then from a full one. */
static void fail_each_in_turn(fixture *f, long *countdown)
{
    oclk_arg args[] = {floats(NULL, 5, 0, 1), floats(NULL, 5, 0, 1)};
    fixture_plant(f, fixture_kernel(f, TWICE), args, 2, "general:");
    json_t *tuning = read_tuning(f);
    binary_cache binaries;
    binary_cache_open(&binaries, f->folder, 0);
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        int failures = 0;
        bool has_failed = true;
        for (long turn = 1; has_failed; turn++) {
            if (!is_warm)
                binary_cache_trim(&binaries, 0);
            *countdown = turn;
            failures += live(f, tuning, is_warm ? NULL : countdown);
            has_failed = *countdown == 0;
            *countdown = 0;
            json_t *after = read_tuning(f);
            assert_true(json_equal(after, tuning));
            json_decref(after);
        }
        assert_true(failures > 10);
    }
    assert_int_not_equal(access(arena_format(&f->pool, "%s.kept-1", f->context->settings.path), F_OK), 0);
    binary_cache_close(&binaries);
    json_decref(tuning);
}

static void each_allocation_may_fail(void **state)
{
    fail_each_in_turn(*state, &failing.allocations);
}

static void each_opencl_call_may_fail(void **state)
{
    failing.code = CL_OUT_OF_HOST_MEMORY;
    fail_each_in_turn(*state, &failing.opencl_calls);
}

/* The first turn builds the program, which the context keeps, and every turn makes the operation's kernel again. */
static void each_allocation_of_an_operation_may_fail(void **state)
{
    fixture *f = *state;
    oclk_arg x = oclk_matrix(fixture_ramp(f, 6, 0, 1), OCLK_F32, 2, 3);
    oclk_arg y = oclk_matrix(fixture_ramp(f, 6, 0, 0), OCLK_F32, 3, 2);
    long blocks = 0, turn = 0;
    for (bool has_failed = true; has_failed; turn++) {
        f->error = (oclk_error){0};
        failing.allocations = turn;
        oclk_status status = oclk_permute(f->context, f->queue, (int[]){1, 0}, x, y, 0, NULL, NULL, &f->error);
        has_failed = failing.allocations == 0;
        failing.allocations = 0;
        if (status) {
            assert_fails(f, status, OCLK_ERROR_MEMORY, "memory");
            assert_ok(f, oclk_permute(f->context, f->queue, (int[]){1, 0}, x, y, 0, NULL, NULL, &f->error));
        }
        kernel_cache_close(&f->context->kernels);
        kernel_cache_open(&f->context->kernels);
        blocks = turn ? blocks : failing.blocks;
        assert_int_equal(failing.blocks, blocks);
    }
    assert_true(turn > 5);
    assert_memory_equal(fixture_read(f, y.buffer, 6), ((float[]){0, 3, 1, 4, 2, 5}), 6 * sizeof(float));
}

#define TOTAL "kernel total(x: f32[M, N], out y: f32[M]) { y[i] = sum(x[i, j] for j in N); }"

/* A context that takes its device for a GPU has defaults with large groups. */
static oclk_kernel *total_on_a_gpu(fixture *f, oclk_arg args[2])
{
    fixture_reopen(f, (oclk_context_options){.flags = OCLK_NO_BINARY_CACHE});
    ir_target *target = &f->context->facts.target;
    *target =
        (ir_target){true, .compute_units = 4, .max_group_size = 256, .local_bytes = 32768, .parameter_bytes = 1024};
    target_complete(target, "", "");
    args[0] = oclk_array(fixture_ramp(f, N, 0, 1), OCLK_F32, 2, (int64_t[]){N, N}, (int64_t[]){0, 1});
    args[1] = floats(fixture_ramp(f, N, 0, 0), N, 0, 1);
    failing.largest_group = 0;
    return fixture_kernel(f, TOTAL);
}

static void sum_within(fixture *f, oclk_kernel *total, const oclk_arg args[2], size_t least, size_t most)
{
    assert_ok(f, oclk_enqueue(total, f->queue, args, 2, 0, NULL, NULL, &f->error));
    assert_ramp(f, args[1].buffer, N, (float)(N * (N - 1)) / 2, 0);
    assert_in_range(failing.largest_group, least, most);
}

static void a_tuned_or_default_group_steps_down_to_the_kernels_limit(void **state)
{
    fixture *f = *state;
    oclk_arg args[2];
    oclk_kernel *total = total_on_a_gpu(f, args);
    sum_within(f, total, args, 32, 256);
    oclk_plan *plan;
    assert_ok(f, oclk_plan_create(total, args, 2, NULL, &plan, &f->error));
    oclk_plan_options large = {sizeof large, .setting = arena_format(&f->pool, "%s", oclk_plan_setting(plan))};
    fixture_plant(f, total, args, 2, large.setting);
    oclk_plan_release(plan);

    for (size_t limit = 16; limit; limit /= 16) {
        failing.reported_group_limit = limit;
        total = total_on_a_gpu(f, args);
        sum_within(f, total, args, 1, limit);
        assert_fails(f, oclk_plan_create(total, args, 2, &large, &plan, &f->error), OCLK_ERROR_SETTING,
                     "allows its kernel");
        oclk_plan_options overrides = {sizeof overrides, .setting = "style=gpu,vectors=2"};
        assert_ok(f, oclk_plan_create(total, args, 2, &overrides, &plan, &f->error));
        assert_non_null(strstr(oclk_plan_setting(plan), "vectors=2"));
        oclk_plan_release(plan);
    }
    failing.reported_group_limit = 0;
}

static void a_refused_launch_steps_down_once_and_for_all(void **state)
{
    fixture *f = *state;
    oclk_arg args[2];
    oclk_kernel *total = total_on_a_gpu(f, args);
    failing.real_group_limit = 16;
    f->error.status = OCLK_OK;
    sum_within(f, total, args, 1, 16);
    assert_int_equal(f->error.status, OCLK_OK);
    int64_t compiled = context_count(f->context).lists_compiled;
    assert_true(compiled > 1);
    sum_within(f, total, args, 1, 16);
    assert_int_equal(context_count(f->context).lists_compiled, compiled);
    failing.real_group_limit = 0;
}

static void a_call_that_has_changed_its_inputs_is_not_run_again(void **state)
{
    fixture *f = *state;
    oclk_arg unused[2];
    total_on_a_gpu(f, unused);
    oclk_kernel *kernel =
        fixture_kernel(f, "kernel k(inout x: f32[N], out y: f32[N]) { x[i] = x[i] + 1; y[i] = x[N - 1 - i]; }");
    oclk_arg x = floats(fixture_ramp(f, N, 0, 1), N, 0, 1);
    oclk_arg y = floats(fixture_ramp(f, N, 0, 0), N, 0, 1);
    failing.code = CL_OUT_OF_RESOURCES;
    failing.launches = 2;
    assert_fails(f, RUN(f, kernel, x, y), OCLK_ERROR_OPENCL, "CL_OUT_OF_RESOURCES");
    assert_ramp(f, x.buffer, N, 1, 1);
    assert_ok(f, RUN(f, kernel, x, y));
    assert_ramp(f, y.buffer, N, N + 1, -1);
}

static void a_build_that_always_fails_is_reported_and_forgotten(void **state)
{
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    oclk_arg x = floats(fixture_ramp(f, N, 0, 1), N, 0, 1);
    failing.refuses_builds = true;
    assert_fails(f, RUN(f, twice, x, x), OCLK_ERROR_OPENCL, "CL_BUILD_PROGRAM_FAILURE");
    assert_int_equal(f->error.opencl_code, CL_BUILD_PROGRAM_FAILURE);
    failing.refuses_builds = false;
    fixture_run_twice(f, twice, N);
}

static void nothing_grows_over_many_calls(void **state)
{
    fixture *f = *state;
    oclk_kernel *mirrored = fixture_kernel(f, MIRRORED);
    cl_mem x = fixture_ramp(f, N, 0, 1);
    cl_mem y = fixture_ramp(f, N, 0, 0);
    failing_plan settled = {0};
    for (int call = 0; call < 10000; call++) {
        int64_t count = N - call % 400;
        assert_ok(f, RUN(f, mirrored, floats(x, count, 0, 1), floats(y, count, 0, 1)));
        if (call == 400)
            settled = failing;
    }
    assert_int_equal(failing.blocks, settled.blocks);
    assert_int_equal(failing.references, settled.references);
    assert_ramp(f, y, N, 2, 2);
}

int main(void)
{
    json_set_alloc_funcs(malloc, free);
    const struct CMUnitTest tests[] = {
        device_test(a_tuned_or_default_group_steps_down_to_the_kernels_limit),
        device_test(a_refused_launch_steps_down_once_and_for_all),
        device_test(a_call_that_has_changed_its_inputs_is_not_run_again),
        device_test(a_build_that_always_fails_is_reported_and_forgotten),
        device_test(nothing_grows_over_many_calls),
        device_test(each_allocation_may_fail),
        device_test(each_allocation_of_an_operation_may_fail),
        device_test(each_opencl_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
