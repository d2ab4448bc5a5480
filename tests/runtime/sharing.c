/* Which calls share programs, and plans over ranges of sizes. */
#include "base/random.h"
#include "runtime/kernel.h"
#include "tests/runtime/fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct census {
    fixture *f;
    const ir_target *target;
    LIST(uint64_t) sources;
    arena work;
    compile_request request;
} census;

static void note_source(void *data)
{
    census *c = data;
    const launch_list *list = context_compile(NULL, &c->work, c->request);
    uint64_t hash = XXH3_64bits(list->source, strlen(list->source));
    list_each (known, c->sources)
        if (*known == hash)
            return;
    if (list->entries.count)
        list_push(&c->f->pool, &c->sources, hash);
}

/* Compiles as far as OpenCL C, for a built-in target. */
static void count_call(census *c, oclk_kernel *kernel, const oclk_arg *args, size_t count)
{
    call bound;
    const instance *typed;
    call_begin(&bound);
    assert_ok(c->f, kernel_bind(kernel, &bound, args, count, true, &typed, &c->f->error));
    c->request = (compile_request){typed->kernel, bound.slots, c->target, .aligned = true};
    assert_ok(c->f, arena_run(&c->work, note_source, c, &c->f->error));
    arena_release(&c->work);
    call_end(&bound);
}

static oclk_arg matrix(cl_mem buffer, int64_t rows, int64_t columns, bool by_columns)
{
    return by_columns ? oclk_transposed(oclk_matrix(buffer, OCLK_F32, columns, rows))
                      : oclk_matrix(buffer, OCLK_F32, rows, columns);
}

static void random_sizes_need_few_programs(void **state)
{
    enum { CALLS = 100, LARGEST = 256, MOST_PROGRAMS = 10 };
    fixture *f = *state;
    census products = {f, .target = target_named("cpu-avx2")}, sums = products, softmaxes = products;
    oclk_kernel *gemm = fixture_kernel(f, "gemm"), *row_sums = fixture_kernel(f, "row_sums"),
                *softmax = fixture_kernel(f, "softmax");
    uint64_t seed = 1;
    for (int k = 0; k < CALLS; k++) {
        int64_t m = 1 + random_below(&seed, LARGEST), n = 1 + random_below(&seed, LARGEST),
                depth = 1 + random_below(&seed, LARGEST);
        oclk_arg c = matrix(NULL, m, n, false);
        count_call(
            &products, gemm,
            (oclk_arg[]){oclk_f32(1), matrix(NULL, m, depth, k % 2), matrix(NULL, depth, n, k / 2 % 2), oclk_f32(0), c},
            5);
        count_call(&sums, row_sums, (oclk_arg[]){matrix(NULL, m, n, k % 2), floats(NULL, m, 0, 1)}, 2);
        count_call(&softmaxes, softmax, (oclk_arg[]){c, c}, 2);
    }
    assert_in_range(products.sources.count, 2, MOST_PROGRAMS);
    assert_in_range(sums.sources.count, 2, MOST_PROGRAMS);
    assert_in_range(softmaxes.sources.count, 2, MOST_PROGRAMS);
}

/* Element k of `a` is k, and `b` is all 2, so each result is twice a sum along a row of `a`. */
static void multiply_and_check(fixture *f, oclk_kernel *gemm, const cl_mem *buffers, const int64_t *sizes, int layout)
{
    oclk_arg a = matrix(buffers[0], sizes[0], sizes[2], layout & 1),
             c = matrix(buffers[2], sizes[0], sizes[1], layout & 2);
    if (layout & 4 && sizes[2]) {
        a.offset = (sizes[2] - 1) * a.strides[1];
        a.strides[1] = -a.strides[1];
    }
    assert_ok(f, RUN(f, gemm, oclk_f32(1), a, matrix(buffers[1], sizes[2], sizes[1], layout & 4), oclk_f32(0), c));
    const float *found = fixture_read(f, buffers[2], (size_t)(sizes[0] * sizes[1] + 1));
    for (int64_t i = 0; i < sizes[0]; i++) {
        int64_t sum = 0;
        for (int64_t k = 0; k < sizes[2]; k++)
            sum += a.offset + i * a.strides[0] + k * a.strides[1];
        for (int64_t j = 0; j < sizes[1]; j++)
            assert_true(found[i * c.strides[0] + j * c.strides[1]] == (float)(2 * sum));
    }
}

static void tiny_calls_of_any_strides_share_a_program(void **state)
{
    fixture *f = *state;
    fixture_reopen(f, (oclk_context_options){.flags = OCLK_NO_BINARY_CACHE});
    oclk_kernel *gemm = fixture_kernel(f, "gemm");
    cl_mem buffers[] = {fixture_ramp(f, 100, 0, 1), fixture_ramp(f, 100, 2, 0), fixture_ramp(f, 100, 0, 0)};
    for (int k = 0; k < 1000; k++)
        multiply_and_check(f, gemm, buffers, (int64_t[]){k % 10, k / 10 % 10, k / 100}, k % 7);
    assert_int_equal(context_count(f->context).programs_built, 2); /* the other is for K = 0 */
    assert_in_range(context_count(f->context).lists_compiled, 2, 8);
}

static void small_calls_share_a_program_unless_asked_not_to(void **state)
{
    fixture *f = *state;
    fixture_reopen(f, (oclk_context_options){.flags = OCLK_NO_BINARY_CACHE});
    oclk_kernel *gemm = fixture_kernel(f, "gemm");
    cl_mem buffers[] = {fixture_ramp(f, 1 << 16, 0, 1), fixture_ramp(f, 1 << 16, 2, 0), fixture_ramp(f, 1 << 17, 0, 0)};
    const int64_t sizes[][3] = {{256, 256, 2}, {2, 255, 256}, {200, 3, 100}, {33, 17, 65}};
    for (int k = 0; k < COUNT_OF(sizes); k++)
        multiply_and_check(f, gemm, buffers, sizes[k], 0);
    assert_int_equal(context_count(f->context).lists_compiled, 1);
    fixture_reopen(f, (oclk_context_options){.flags = OCLK_SPECIALIZE | OCLK_NO_BINARY_CACHE});
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    fixture_run_twice(f, twice, 3);
    fixture_run_twice(f, twice, 4);
    assert_int_equal(context_count(f->context).lists_compiled, 2);
}

static oclk_status plan_over(fixture *f, oclk_kernel *kernel, const oclk_arg *args, size_t count, oclk_range range,
                             oclk_plan **plan)
{
    oclk_plan_options options = {sizeof options, .ranges = &range, .range_count = 1};
    return oclk_plan_create(kernel, args, count, &options, plan, &f->error);
}

static int machine_codes;

static int count_machine_code(const char *path, const struct stat *facts, int kind)
{
    (void)facts;
    machine_codes += kind == FTW_F && strstr(path, ".so");
    return 0;
}

/* The shared libraries in PoCL's cache; 0 on other drivers. */
static int count_driver_files(void)
{
    machine_codes = 0;
    const char *folder = getenv("POCL_CACHE_DIR");
    if (folder)
        ftw(folder, count_machine_code, 16);
    return machine_codes;
}

static void a_plan_serves_its_range_with_no_compile(void **state)
{
    enum { ROWS = 3, LONGEST = 3000 };
    fixture *f = *state;
    oclk_kernel *kernel =
        fixture_kernel(f, "kernel k(x: f32[M, L], out y: f32[M]) { y[i] = sum(x[i, j] for j in L) + 1234; }");
    cl_mem x = fixture_ramp(f, ROWS * (LONGEST + 1), 0, 1), y = fixture_ramp(f, ROWS, 0, 0);
    oclk_arg args[] = {matrix(x, ROWS, 1, false), floats(y, ROWS, 0, 1)};
    oclk_plan *plan;
    assert_ok(f, plan_over(f, kernel, args, 2, (oclk_range){"L", 0, LONGEST}, &plan));
    context_counts planned = context_count(f->context);
    int files = count_driver_files();
    assert_true(files > 0 || !context_facts(f->context)->compiles_at_launch);
    for (int64_t length = 0; length <= 2000; length += length < 70 ? 1 : 97) {
        args[0] = matrix(x, ROWS, length, false);
        int64_t stride = args[0].strides[0] = length % 2 ? length : LONGEST;
        assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 0, NULL, NULL, &f->error));
        int64_t first = length * (length - 1) / 2 + 1234;
        assert_ramp(f, y, ROWS, (float)first, (float)(length * stride));
    }
    assert_int_equal(context_count(f->context).lists_compiled, planned.lists_compiled);
    assert_int_equal(count_driver_files(), files);
    assert_in_range(planned.programs_built, 1, 4);

    args[0] = matrix(x, ROWS, LONGEST + 1, false);
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT,
                 "L is 3001, outside the plan's range of 0 to 3000");
    args[0] = matrix(x, ROWS, 10, true);
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT,
                 "axis 1 of argument 'x' has the stride 3, but the plan was made for 1");
    args[0] = matrix(x, args[1].extents[0] = 2, 10, false);
    assert_fails(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT,
                 "M is 2, but the plan has no range for it");
    oclk_plan_release(plan);
}

static void an_array_may_be_empty_in_part_of_a_range(void **state)
{
    fixture *f = *state;
    oclk_kernel *kernel =
        fixture_kernel(f, "kernel k(pages: f32[N / 16], out y: f32[N]) { y[i] = i + sum(pages[p] for p in N / 16); }");
    cl_mem pages = fixture_ramp(f, 4, 1, 0), y = fixture_ramp(f, 64, 0, 0);
    oclk_plan *plan;
    assert_ok(f, plan_over(f, kernel, (oclk_arg[]){floats(NULL, 4, 0, 1), floats(NULL, 64, 0, 1)}, 2,
                           (oclk_range){"N", 1, 64}, &plan));
    for (int64_t count = 1; count <= 64; count++) {
        int64_t full = count / 16;
        oclk_arg args[] = {floats(full ? pages : NULL, full, 0, 1), floats(y, count, 0, 1)};
        assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 2, NULL, 0, NULL, NULL, &f->error));
        assert_ramp(f, y, (size_t)count, (float)full, 1);
    }
    oclk_plan_release(plan);
}

static void bad_ranges_are_refused(void **state)
{
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    oclk_arg args[] = {floats(NULL, 10, 0, 1), floats(NULL, 10, 0, 1)};
    static const struct {
        oclk_range range;
        const char *words;
    } cases[] = {{{"M", 1, 20}, "no size or integer scalar 'M'; it has N"},
                 {{NULL, 1, 20}, "the name of range 0 is NULL"},
                 {{"N", 20, 1}, "the range of N is 20 to 1"},
                 {{"N", -1, 20}, "the range of N is -1 to 20"},
                 {{"N", 1, INT64_MAX}, "lie within 0 to"},
                 {{"N", 1, 9}, "N is 10, outside the plan's range of 1 to 9"}};
    oclk_plan *plan;
    for (int k = 0; k < COUNT_OF(cases); k++)
        assert_fails(f, plan_over(f, twice, args, 2, cases[k].range, &plan), OCLK_ERROR_ARGUMENT, cases[k].words);
    oclk_plan_options options = {sizeof options, .range_count = 2};
    assert_fails(f, oclk_plan_create(twice, args, 2, &options, &plan, &f->error), OCLK_ERROR_ARGUMENT,
                 "'ranges' is NULL");
    options.ranges = (oclk_range[]){{"N", 1, 20}, {"N", 1, 30}};
    assert_fails(f, oclk_plan_create(twice, args, 2, &options, &plan, &f->error), OCLK_ERROR_ARGUMENT,
                 "N has two ranges");
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    /* A cache of its own shows what the driver compiles. */
    char driver_cache[] = "driver-cache-XXXXXX";
    if (!mkdtemp(driver_cache) || setenv("POCL_CACHE_DIR", driver_cache, 1) != 0 || unsetenv("OCLK_SPECIALIZE") != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        device_test(random_sizes_need_few_programs),
        device_test(tiny_calls_of_any_strides_share_a_program),
        device_test(small_calls_share_a_program_unless_asked_not_to),
        device_test(a_plan_serves_its_range_with_no_compile),
        device_test(an_array_may_be_empty_in_part_of_a_range),
        device_test(bad_ranges_are_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(driver_cache, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failures;
}
