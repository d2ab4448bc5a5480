/* Faults that other libraries' matrix products have had, under each stage layout. Every value is a small integer, so
 * results are exact, and all that lies outside C must stay as it was. The one argument, if any, picks a layout. */
#include "ir/group/layout.h"
#include "tests/runtime/fixture.h"

#include <math.h>
#include <string.h>

typedef struct matrix {
    int64_t offset, row_stride, column_stride; /* zero strides stand for row-major */
} matrix;

typedef struct product {
    int64_t m, n, k;
    float alpha, beta;
    matrix a, b, c;
    bool has_nan_c;
    const char *overrides;
} product;

static const char *layout;

static oclk_arg place(fixture *f, matrix at, int64_t rows, int64_t columns, int modulus, float **host, size_t *count)
{
    oclk_arg arg = oclk_matrix(NULL, OCLK_F32, rows, columns);
    arg.offset = at.offset;
    arg.strides[0] = at.row_stride ? at.row_stride : arg.strides[0];
    arg.strides[1] = at.column_stride ? at.column_stride : 1;
    *count =
        rows && columns ? (size_t)(at.offset + (rows - 1) * arg.strides[0] + (columns - 1) * arg.strides[1] + 1) : 0;
    *host = arena_array(&f->pool, float, *count);
    for (size_t k = 0; k < *count; k++)
        (*host)[k] = modulus ? (float)((int)(k * 7 % (size_t)modulus) - 4) : NAN;
    arg.buffer = fixture_floats(f, *host, *count);
    return arg;
}

static float *at(const oclk_arg *view, float *host, int64_t row, int64_t column)
{
    return host + view->offset + row * view->strides[0] + column * view->strides[1];
}

static void multiply(fixture *f, product p)
{
    float *a;
    float *b;
    float *c;
    size_t count;
    oclk_arg args[5] = {oclk_f32(p.alpha), [3] = oclk_f32(p.beta)};
    args[1] = place(f, p.a, p.m, p.k, 11, &a, &count);
    args[2] = place(f, p.b, p.k, p.n, 13, &b, &count);
    args[4] = place(f, p.c, p.m, p.n, p.has_nan_c ? 0 : 17, &c, &count);
    oclk_plan *plan;
    oclk_plan_options options = {
        sizeof options, .setting = arena_format(&f->pool, "layout=%s%s", layout, p.overrides ? p.overrides : "")};
    assert_ok(f, oclk_plan_create(fixture_kernel(f, "gemm"), args, 5, &options, &plan, &f->error));
    cl_event done;
    assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, 5, NULL, 0, NULL, &done, &f->error));
    assert_int_equal(clWaitForEvents(1, &done), CL_SUCCESS);
    clReleaseEvent(done);
    oclk_plan_release(plan);

    for (int64_t i = 0; i < p.m; i++) {
        for (int64_t j = 0; j < p.n; j++) {
            float sum = 0;
            for (int64_t k = 0; k < p.k; k++)
                sum += *at(&args[1], a, i, k) * *at(&args[2], b, k, j);
            float *element = at(&args[4], c, i, j);
            *element = p.alpha * sum + (p.beta == 0 ? 0 : p.beta * *element);
        }
    }
    const float *found = fixture_read(f, args[4].buffer, count);
    for (size_t k = 0; k < count; k++)
        if (found[k] != c[k])
            fail_msg("%s: element %zu is %g, and not %g", options.setting, k, found[k], c[k]);
}

static void zero_beta_never_reads_c(void **state)
{
    multiply(*state, (product){33, 17, 5, 1, 0, .has_nan_c = true});
}

static void empty_sizes_scale_c_and_give_an_event(void **state)
{
    multiply(*state, (product){4, 4, 0, 1, 0, .has_nan_c = true});
    multiply(*state, (product){4, 4, 0, .alpha = 1, .beta = 2});
    multiply(*state, (product){0, 4, 4, .alpha = 1, .beta = 2});
}

static void widths_need_not_be_whole_vectors(void **state)
{
    multiply(*state, (product){4, 5, 4, .alpha = 2, .beta = 1});
    multiply(*state, (product){1, 1, 1, .alpha = 2, .beta = 1});
    multiply(*state, (product){7, 13, 31, .alpha = 2, .beta = 1});
}

static void tiles_may_have_unequal_sides(void **state)
{
    multiply(*state, (product){40, 80, 60, 1, 1, .overrides = ",tile=16x32x16,reg=4x16"});
    multiply(*state, (product){40, 80, 60, 1, 1, .overrides = ",tile=32x16x16,reg=4x16"});
}

static void each_operand_has_its_own_offset_and_strides(void **state)
{
    multiply(*state, (product){16, 16, 16, 1, 1, .a = {.offset = 1}, .b = {.offset = 2}, .c = {.offset = 3}});
    multiply(*state, (product){16, 16, 16, 1, 1, .a = {1, 48, 3}, .b = {.offset = 2}, .c = {3, 1, 17}});
}

static void a_leading_dimension_may_exceed_the_width(void **state)
{
    fixture *f = *state;
    multiply(f, (product){3, 5, 4, 1, 1, .c = {2, 8, 1}});
    cl_mem in = fixture_ramp(f, 20, 1, 0);
    oclk_arg c = oclk_array(fixture_ramp(f, 22, 0, 1), OCLK_F32, 2, (int64_t[]){3, 5}, (int64_t[]){8, 1});
    c.offset = 2;
    assert_fails(f,
                 RUN(f, fixture_kernel(f, "gemm"), oclk_f32(1), oclk_matrix(in, OCLK_F32, 3, 4),
                     oclk_matrix(in, OCLK_F32, 4, 5), oclk_f32(1), c),
                 OCLK_ERROR_ARGUMENT, "it needs 23 elements (92 bytes), and the buffer has 22");
    assert_ramp(f, c.buffer, 22, 0, 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        device_test(zero_beta_never_reads_c),
        device_test(empty_sizes_scale_c_and_give_an_event),
        device_test(widths_need_not_be_whole_vectors),
        device_test(tiles_may_have_unequal_sides),
        device_test(each_operand_has_its_own_offset_and_strides),
        device_test(a_leading_dimension_may_exceed_the_width),
    };
    int failed = 0;
    for (int k = 0; k < LAYOUT_COUNT; k++) {
        layout = layout_names[k];
        if (argc < 2 || strcmp(argv[1], layout) == 0)
            failed += cmocka_run_group_tests_name(layout, tests, NULL, NULL);
    }
    return failed;
}
