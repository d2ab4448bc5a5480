/* The self-check of the matrix instruction. No device here has the instruction, so its twin stands in for one that
 * works, and a kernel with a fault for one that does not. */
#include "runtime/matrix_check.h"

#include "emit/emit.h"
#include "tests/runtime/fixture.h"

#include <string.h>

static void right_products_pass(void **state)
{
    const fixture *f = *state;
    assert_true(matrix_check_passes(f->context, matrix_check_source, IR_F16, false));
}

static void one_missing_term_in_either_order_fails(void **state)
{
    fixture *f = *state;
    int orders = 0;
    for (const char *at = matrix_check_source; (at = strstr(at, "in 64)")) != NULL; at++, orders++) {
        char *source = arena_format(&f->pool, "%s", matrix_check_source);
        *strchr(source + (at - matrix_check_source), '4') = '3';
        assert_false(matrix_check_passes(f->context, source, orders ? IR_I8 : IR_BF16, false));
    }
    assert_int_equal(orders, 2);
}

static const char *source_of(fixture *f, const char *setting)
{
    oclk_kernel *kernel = fixture_kernel(f, "kernel k(a: f16[32, 32], out c: f32[32, 32]) {"
                                            "    c[i, j] = sum(a[i, k] * a[j, k] for k in 32); }");
    oclk_arg args[] = {oclk_matrix(NULL, OCLK_F16, 32, 32), oclk_matrix(NULL, OCLK_F32, 32, 32)};
    oclk_plan *plan;
    oclk_plan_options options = {sizeof options, .setting = setting};
    assert_ok(f, oclk_plan_create(kernel, args, COUNT_OF(args), &options, &plan, &f->error));
    const char *source = arena_format(&f->pool, "%s", plan_launch_list(plan)->source);
    oclk_plan_release(plan);
    return source;
}

static void a_device_that_only_looks_the_part_gets_the_twin(void **state)
{
    fixture *f = *state;
    if (f->context->facts.target.matrix_unit)
        skip();
    f->context->facts.target.matrix_unit = UNIT_RDNA4;
    assert_null(strstr(source_of(f, "style=gpu,matrix=off"), EMIT_MMA));
    assert_int_equal(f->context->passed_matrix_types | f->context->failed_matrix_types, 0);
    assert_null(strstr(source_of(f, "style=gpu,matrix=rows"), EMIT_MMA));
    assert_int_equal(f->context->failed_matrix_types, 1U << IR_F16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {device_test(right_products_pass),
                                       device_test(one_missing_term_in_either_order_fails),
                                       device_test(a_device_that_only_looks_the_part_gets_the_twin)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
