/* Tuned settings inside an application: finding, loading and making them. It takes its locale from the environment. */
#include "base/random.h"
#include "tests/runtime/fixture.h"

#include <locale.h>
#include <oclk/tune.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };

typedef struct choice {
    oclk_origin origin;
    const char *setting;
} choice;

static choice choose(fixture *f, oclk_kernel *kernel, int64_t count, int64_t stride, const char *setting)
{
    oclk_arg args[] = {floats(NULL, count, 0, stride), floats(NULL, count, 0, 1)};
    oclk_plan *plan;
    assert_ok(f, oclk_plan_create(kernel, args, 2, &(oclk_plan_options){sizeof(oclk_plan_options), .setting = setting},
                                  &plan, &f->error));
    choice chosen = {oclk_plan_origin(plan), arena_format(&f->pool, "%s", oclk_plan_setting(plan))};
    oclk_plan_release(plan);
    return chosen;
}

static void plant(fixture *f, oclk_kernel *kernel, int64_t count, const char *setting)
{
    fixture_plant(f, kernel, (oclk_arg[]){floats(NULL, count, 0, 1), floats(NULL, count, 0, 1)}, 2, setting);
}

static oclk_kernel *reopen(fixture *f, const char *source)
{
    fixture_reopen(f, (oclk_context_options){.flags = OCLK_NO_BINARY_CACHE});
    return fixture_kernel(f, source);
}

static void a_shape_takes_the_nearest_entry_that_fits(void **state)
{
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    const char *cpu = choose(f, twice, N, 1, "style=cpu").setting;
    const char *gpu = choose(f, twice, N, 1, "style=gpu").setting;
    assert_int_equal(choose(f, twice, N, 1, NULL).origin, OCLK_ORIGIN_DEFAULT);
    plant(f, twice, N, gpu);
    assert_int_equal(choose(f, twice, N, 1, NULL).origin, OCLK_ORIGIN_TUNED);
    plant(f, twice, 16 * N, cpu);
    plant(f, twice, 2 * N, "gone:since=1");

    twice = reopen(f, "kernel renamed(p: f32[L], out q: f32[L]) { q[j] = 2 * p[j]; /* the same */ }");
    assert_string_equal(choose(f, twice, N - 10, 1, NULL).setting, gpu);
    assert_string_equal(choose(f, twice, 2 * N, 1, NULL).setting, gpu);
    choice nearer = choose(f, twice, 6 * N, 1, NULL);
    assert_string_equal(nearer.setting, cpu);
    assert_int_equal(nearer.origin, OCLK_ORIGIN_TUNED);
    assert_int_equal(choose(f, twice, 1000 * N, 1, NULL).origin, OCLK_ORIGIN_DEFAULT);
    assert_int_equal(choose(f, twice, N, 2, NULL).origin, OCLK_ORIGIN_DEFAULT);
    assert_int_equal(choose(f, fixture_kernel(f, MIRRORED), N, 1, NULL).origin, OCLK_ORIGIN_DEFAULT);
    fixture_run_twice(f, twice, N);

    fixture_reopen(f, (oclk_context_options){.flags = OCLK_NO_BINARY_CACHE | OCLK_NO_SETTING_CACHE});
    assert_int_equal(choose(f, fixture_kernel(f, TWICE), N, 1, NULL).origin, OCLK_ORIGIN_DEFAULT);
}

static char *planted_file(fixture *f, size_t *length)
{
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    plant(f, twice, N, choose(f, twice, N, 1, "style=gpu").setting);
    char *bytes;
    assert_int_equal(file_read(f->context->settings.path, 1 << 20, &bytes, length), 0);
    char *copy = arena_copy(&f->pool, bytes, *length + 1, 1);
    free(bytes);
    return copy;
}

static void shipped_settings_load_from_a_file_a_folder_or_memory(void **state)
{
    fixture *f = *state;
    size_t length;
    char *bytes = planted_file(f, &length);
    const char *paths[] = {arena_format(&f->pool, "%s", f->context->settings.path), f->folder, NULL};
    for (int k = 0; k < COUNT_OF(paths); k++) {
        fixture_reopen(f, (oclk_context_options){.flags = OCLK_NO_BINARY_CACHE | OCLK_NO_SETTING_CACHE});
        oclk_kernel *twice = fixture_kernel(f, TWICE);
        assert_int_equal(choose(f, twice, N, 1, NULL).origin, OCLK_ORIGIN_DEFAULT);
        assert_ok(f, paths[k] ? oclk_cache_load(f->context, paths[k], &f->error)
                              : oclk_cache_load_memory(f->context, bytes, length, &f->error));
        assert_int_equal(choose(f, twice, N, 1, NULL).origin, OCLK_ORIGIN_TUNED);
    }
    assert_fails(f, oclk_cache_load(f->context, fixture_path(f, "absent"), &f->error), OCLK_ERROR_FILE, "absent");
    strstr(bytes, f->context->facts.name)[0] = '#';
    assert_fails(f, oclk_cache_load_memory(f->context, bytes, length, &f->error), OCLK_ERROR_FILE, "another device");
}

static void a_damaged_file_never_gives_a_wrong_result(void **state)
{
    fixture *f = *state;
    size_t length;
    char *bytes = planted_file(f, &length);
    const char *path = arena_format(&f->pool, "%s", f->context->settings.path);
    uint64_t seed = 7;
    int reported = 0;
    enum { ROUNDS = 40 };
    for (int round = 0; round < ROUNDS; round++) {
        char *damaged = arena_copy(&f->pool, bytes, length, 1);
        int64_t place = random_below(&seed, (int64_t)length - 1);
        damaged[place] = (char)(damaged[place] ^ 1 << random_below(&seed, 8));
        assert_int_equal(file_replace(path, damaged, round % 4 ? length : round ? (size_t)place : 0, false), 0);
        fixture_reopen(f, (oclk_context_options){0});
        fixture_run_twice(f, fixture_kernel(f, TWICE), N);
        if (oclk_cache_check(f->context, &f->error)) {
            assert_non_null(strstr(f->error.message, path));
            reported++;
        }
    }
    assert_in_range(reported, ROUNDS / 4, ROUNDS - 1);
}

static int stop_at_three(const oclk_tune_progress *progress, void *calls)
{
    assert_int_equal(++*(int *)calls, progress->candidates);
    assert_null(progress->failure);
    assert_true(progress->seconds > 0 && progress->best_seconds > 0 && progress->default_seconds > 0);
    return progress->candidates == 3;
}

static void tuning_leaves_the_callers_arrays_alone(void **state)
{
    fixture *f = *state;
    const char *source = "kernel k(x: f32[N], inout y: f32[N]) { y[i] = 1.5 * x[i] + 0.25 + y[i]; }";
    fixture_reopen(f, (oclk_context_options){0});
    oclk_kernel *kernel = fixture_kernel(f, source);
    oclk_arg args[] = {floats(fixture_ramp(f, 2 * N, 0, 1), N, N, 1), floats(fixture_ramp(f, N, 0, 1), N, 0, 1)};
    int calls = 0;
    oclk_tune_options options = {sizeof options, 600, stop_at_three, &calls};
    oclk_tune_result result = {.struct_size = sizeof result};
    assert_ok(f, oclk_tune(kernel, args, 2, &options, &result, &f->error));
    assert_true(result.was_stopped && result.candidates == 3 && result.seconds > 0);
    assert_ramp(f, args[1].buffer, N, 0, 1);
    assert_int_equal(binary_cache_trim(&f->context->binaries, UINT64_MAX).files, 0);

    kernel = reopen(f, source);
    assert_int_equal(choose(f, kernel, N, 1, NULL).origin, OCLK_ORIGIN_TUNED);
    assert_ok(f, oclk_enqueue(kernel, f->queue, args, 2, 0, NULL, NULL, &f->error));
    assert_ramp(f, args[1].buffer, N, 1.5f * N + 0.25f, 2.5f);
}

static void a_result_that_cannot_be_written_is_still_used(void **state)
{
    fixture *f = *state;
    assert_int_equal(file_replace(fixture_path(f, "settings"), "", 0, false), 0);
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    oclk_arg args[] = {floats(NULL, N, 0, 1), floats(NULL, N, 0, 1)};
    oclk_tune_options options = {sizeof options, .budget_seconds = 0.01};
    assert_fails(f, oclk_tune(twice, args, 2, &options, NULL, &f->error), OCLK_ERROR_FILE, "the setting found was");
    assert_int_equal(choose(f, twice, N, 1, NULL).origin, OCLK_ORIGIN_TUNED);
}

static void subscripts_are_not_made_up(void **state)
{
    fixture *f = *state;
    oclk_kernel *gather = fixture_kernel(f, "kernel k(at: i32[N], x: f32[N], out y: f32[N]) { y[i] = x[at[i]]; }");
    oclk_arg args[] = {oclk_vector(NULL, OCLK_I32, N), floats(NULL, N, 0, 1), floats(NULL, N, 0, 1)};
    assert_fails(f, oclk_tune(gather, args, 3, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT, "'at' serves as");
}

/* With an argument, it insists that the locale has a decimal comma. */
int main(int argc, char **argv)
{
    (void)argv;
    setlocale(LC_ALL, "");
    if (argc > 1 && strcmp(localeconv()->decimal_point, ",") != 0)
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        device_test(a_shape_takes_the_nearest_entry_that_fits),
        device_test(shipped_settings_load_from_a_file_a_folder_or_memory),
        device_test(a_damaged_file_never_gives_a_wrong_result),
        device_test(tuning_leaves_the_callers_arrays_alone),
        device_test(a_result_that_cannot_be_written_is_still_used),
        device_test(subscripts_are_not_made_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
