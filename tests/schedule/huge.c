/* Arrays of more than 2^31 elements, in both styles. A stride of 0 makes one without the memory. With
 * OCLK_TEST_THOROUGH they are also real, which takes two buffers of 2 GiB. */
#include "tests/runtime/fixture.h"

#include <stdlib.h>

/* A square of bytes, all 1 but for a 7 that lies past 2^31. */
enum { SIDE = 46400, MARK = 7 };
static const int64_t length = (int64_t)SIDE * SIDE, marked = (INT64_C(1) << 31) + 12345;

static const char *style;

static void run(fixture *f, const char *source, const oclk_arg *args, size_t count)
{
    oclk_plan *plan;
    oclk_plan_options options = {sizeof options, .setting = style};
    assert_ok(f, oclk_plan_create(fixture_kernel(f, source), args, count, &options, &plan, &f->error));
    assert_ok(f, oclk_plan_enqueue(plan, f->queue, args, count, NULL, 0, NULL, NULL, &f->error));
    oclk_plan_release(plan);
}

static cl_mem bytes(fixture *f, int64_t count, unsigned char value)
{
    cl_mem buffer;
    assert_ok(f, oclk_buffer_create(f->context, (size_t)count, NULL, &buffer, &f->error));
    assert_int_equal(clEnqueueFillBuffer(f->queue, buffer, &value, 1, 0, (size_t)count, 0, NULL, NULL), CL_SUCCESS);
    return fixture_keep(f, buffer);
}

static int64_t element(fixture *f, cl_mem buffer, ir_type type, int64_t at)
{
    uint64_t raw;
    size_t size = (size_t)ir_type_bytes(type);
    assert_int_equal(clEnqueueReadBuffer(f->queue, buffer, CL_TRUE, (size_t)at * size, size, &raw, 0, NULL, NULL),
                     CL_SUCCESS);
    return ir_value_cast(type, IR_I64, ir_value_load(type, &raw)).i;
}

static oclk_arg single(cl_mem buffer, oclk_type type)
{
    return oclk_array(buffer, type, 0, NULL, NULL);
}

/* An f32 sum that is not blocked stalls at 2^24, and an index of 32 bits never reaches 2^31. */
static void one_element_many_times(void **state)
{
    fixture *f = *state;
    cl_mem total = bytes(f, 4, 0), past = bytes(f, 4, 0);
    oclk_arg args[] = {floats(fixture_ramp(f, 1, 1, 0), length, 0, 0), single(total, OCLK_F32), single(past, OCLK_I32)};
    run(f,
        "kernel k(x: f32[N], out total: f32[], out past: i32[]) {"
        "(total[], past[]) = sum((x[i], i >= 2147483648) for i in N); }",
        args, COUNT_OF(args));
    assert_true(llabs(element(f, total, IR_F32, 0) - length) < length / 1000000);
    assert_int_equal(element(f, past, IR_I32, 0), length - (INT64_C(1) << 31));
}

static void check_maps(fixture *f, cl_mem x, cl_mem y)
{
    run(f, "kernel k(x: u8[N], out y: u8[N]) { y[i] = x[i] + 1; }",
        (oclk_arg[]){oclk_vector(x, OCLK_U8, length), oclk_vector(y, OCLK_U8, length)}, 2);
    assert_int_equal(element(f, y, IR_U8, marked), MARK + 1);
    assert_int_equal(element(f, y, IR_U8, length - 1), 2);

    run(f, "transpose", (oclk_arg[]){oclk_matrix(x, OCLK_U8, SIDE, SIDE), oclk_matrix(y, OCLK_U8, SIDE, SIDE)}, 2);
    assert_int_equal(element(f, y, IR_U8, marked % SIDE * SIDE + marked / SIDE), MARK);
    assert_int_equal(element(f, y, IR_U8, marked), 1);
    assert_int_equal(element(f, y, IR_U8, length - 1), 1);
}

static void check_folds(fixture *f, cl_mem x, cl_mem y)
{
    oclk_arg all = oclk_vector(x, OCLK_U8, length);
    run(f, "argmax", (oclk_arg[]){all, single(y, OCLK_I64)}, 2);
    assert_int_equal(element(f, y, IR_I64, 0), marked);

    run(f, "histogram", (oclk_arg[]){all, oclk_vector(y, OCLK_U32, 256)}, 2);
    assert_int_equal(element(f, y, IR_U32, 1), length - 1);
    assert_int_equal(element(f, y, IR_U32, MARK), 1);

    run(f, "cumsum", (oclk_arg[]){all, oclk_vector(y, OCLK_U8, length)}, 2);
    assert_int_equal(element(f, y, IR_U8, marked - 1), marked % 256);
    assert_int_equal(element(f, y, IR_U8, marked), (marked + MARK) % 256);
    assert_int_equal(element(f, y, IR_U8, length - 1), (length + MARK - 1) % 256);
}

/* The mark is in A's last row: first by its stride, and then by its offset, where the indices stay small. */
static void check_products(fixture *f, cl_mem x, cl_mem y)
{
    enum { ROWS = 33, DEPTH = 64 };
    oclk_arg args[] = {oclk_matrix(x, OCLK_U8, ROWS, DEPTH), oclk_matrix(x, OCLK_U8, DEPTH, ROWS),
                       oclk_matrix(y, OCLK_I32, ROWS, ROWS)};
    const int64_t strides[] = {marked / (ROWS - 1), DEPTH};
    for (int k = 0; k < COUNT_OF(strides); k++) {
        args[0].strides[0] = strides[k];
        args[0].offset = marked - (ROWS - 1) * strides[k];
        run(f, "kernel k(a: u8[M, K], b: u8[K, N], out c: i32[M, N]) { c[i, j] = sum(a[i, k] * b[k, j] for k in K); }",
            args, COUNT_OF(args));
        assert_int_equal(element(f, y, IR_I32, 0), DEPTH);
        assert_int_equal(element(f, y, IR_I32, ROWS * ROWS - 1), DEPTH + MARK - 1);
    }
}

static void real_arrays(void **state)
{
    fixture *f = *state;
    if (!getenv("OCLK_TEST_THOROUGH") || f->context->facts.largest_buffer_bytes < (uint64_t)length)
        skip();
    cl_mem x = bytes(f, length, 1), y = bytes(f, length, 0);
    assert_int_equal(
        clEnqueueWriteBuffer(f->queue, x, CL_TRUE, (size_t)marked, 1, &(unsigned char){MARK}, 0, NULL, NULL),
        CL_SUCCESS);
    check_maps(f, x, y);
    check_folds(f, x, y);
    check_products(f, x, y);
}

int main(void)
{
    static const char *const styles[] = {"style=cpu", "style=gpu"};
    const struct CMUnitTest tests[] = {device_test(one_element_many_times), device_test(real_arrays)};
    int failed = 0;
    for (int k = 0; k < COUNT_OF(styles); k++) {
        style = styles[k];
        failed += cmocka_run_group_tests_name(style, tests, NULL, NULL);
    }
    return failed;
}
