/* What a call refuses, and the unusual arguments that it must get right. */
#include "tests/runtime/fixture.h"

#include <string.h>

enum { N = 100 };

#define REFUSED(f, words, kernel, ...) assert_fails(f, RUN(f, kernel, __VA_ARGS__), OCLK_ERROR_ARGUMENT, words)

static void wrong_arguments_are_named_and_nothing_runs(void **state)
{
    fixture *f = *state;
    oclk_kernel *gemm = fixture_kernel(f, "gemm");
    cl_mem in = fixture_ramp(f, N, 1, 0);
    cl_mem out = fixture_ramp(f, N, 7, 1);
    oclk_arg one = oclk_f32(1);
    oclk_arg a = oclk_matrix(in, OCLK_F32, 4, 5);
    oclk_arg b = oclk_matrix(in, OCLK_F32, 5, 6);
    oclk_arg c = oclk_matrix(out, OCLK_F32, 4, 6);
    REFUSED(f, "takes 5 arguments, but was given 4", gemm, one, a, b, one);
    REFUSED(f, "'alpha' must be a scalar", gemm, a, a, b, one, c);
    REFUSED(f, "'a' must be an array of rank 2", gemm, one, one, b, one, c);
    REFUSED(f, "'b' must have rank 2, but has rank 1", gemm, one, a, floats(in, 5, 0, 1), one, c);
    REFUSED(f, "'b' is of type i32, but its type is T, which 'a' makes f32", gemm, one, a,
            oclk_matrix(in, OCLK_I32, 5, 6), one, c);
    REFUSED(f, "axis 0 of argument 'b' has the extent 7, but it is K, which axis 1 of 'a' makes 5", gemm, one, a,
            oclk_matrix(in, OCLK_F32, 7, 6), one, c);
    REFUSED(f, "'beta' is not a valid oclk_arg", gemm, one, a, b, (oclk_arg){0}, c);
    REFUSED(f, "'a' has the type 99", gemm, one, oclk_matrix(in, (oclk_type)99, 4, 5), b, one, c);
    REFUSED(f, "'a' has the extent -4", gemm, one, oclk_matrix(in, OCLK_F32, -4, 5), b, one, c);
    REFUSED(f, "buffer of argument 'a' is NULL", gemm, one, oclk_matrix(NULL, OCLK_F32, 4, 5), b, one, c);
    REFUSED(f, "'kernel' is NULL", NULL, one);
    assert_fails(f, oclk_enqueue(gemm, f->queue, NULL, 5, 0, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT, "NULL");
    cl_event event = (cl_event)f;
    oclk_arg args[] = {one, a, b, one, c};
    assert_fails(f, oclk_enqueue(gemm, NULL, args, 5, 0, NULL, &event, &f->error), OCLK_ERROR_ARGUMENT, "'queue'");
    assert_null(event);
    assert_fails(f, oclk_enqueue(gemm, f->queue, args, 5, 1, NULL, NULL, &f->error), OCLK_ERROR_ARGUMENT, "wait_list");
    assert_int_equal(oclk_enqueue(gemm, f->queue, args, 4, 0, NULL, NULL, NULL), OCLK_ERROR_ARGUMENT);
    assert_ramp(f, out, N, 7, 1);
    assert_int_equal(context_count(f->context).lists_compiled, 0);
}

static void views_must_fit_their_buffers(void **state)
{
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    cl_mem x = fixture_ramp(f, N, 0, 1);
    oclk_arg y = floats(fixture_ramp(f, N, 0, 0), N, 0, 1);
    REFUSED(f, "it needs 101 elements (404 bytes), and the buffer has 100", twice, floats(x, N, 1, 1), y);
    REFUSED(f, "'x' reaches element -1", twice, floats(x, N, N - 2, -1), y);
    REFUSED(f, "'x' reaches element -5", twice, floats(x, N, -5, 1), y);
    /* Each of these wraps around to something small. */
    REFUSED(f, "past the end of any buffer", twice, floats(x, N, INT64_MAX, 1), y);
    REFUSED(f, "past the end of any buffer", twice, floats(x, N, 0, INT64_MIN), y);
    REFUSED(f, "past the end of any buffer", twice, floats(x, N, INT64_C(1) << 62, 0), y);
    REFUSED(f, "outside 0 to 281474976710655", twice, floats(x, INT64_C(1) << 48, 0, 0), y);
    assert_ok(f, RUN(f, twice, floats(x, N, N - 1, -1), y));
    assert_ramp(f, y.buffer, N, 2 * (N - 1), -2);
}

static void dimensions_and_requirements_are_checked(void **state)
{
    fixture *f = *state;
    oclk_kernel *kernel = fixture_kernel(f, "kernel k(d: i32, x: f32[N], out y: f32[(N - 4) / d]) {\n"
                                            "require N != 9; y[i] = x[i]; }");
    cl_mem x = fixture_ramp(f, N, 0, 1);
    cl_mem y = fixture_ramp(f, N, 0, 0);
    REFUSED(f, "dimension 0 of 'y' divides by zero", kernel, oclk_i32(0), floats(x, 8, 0, 1), floats(y, 0, 0, 1));
    REFUSED(f, "dimension 0 of 'y' is negative: -2", kernel, oclk_i32(1), floats(x, 2, 0, 1), floats(y, 0, 0, 1));
    REFUSED(f, "extent 3, but its dimension is 2", kernel, oclk_i32(2), floats(x, 8, 0, 1), floats(y, 3, 0, 1));
    REFUSED(f, "requires N != 9 (line 2), which is false, N = 9", kernel, oclk_i32(1), floats(x, 9, 0, 1),
            floats(y, 5, 0, 1));
    REFUSED(f, "'d' is 4294967296, which its type i32 cannot hold", kernel, oclk_i64(INT64_C(1) << 32),
            floats(x, 8, 0, 1), floats(y, 2, 0, 1));
    REFUSED(f, "'d' must be of type i32, but is of type f32", kernel, oclk_f32(2), floats(x, 8, 0, 1),
            floats(y, 2, 0, 1));
}

static void scalars_convert_to_their_parameters(void **state)
{
    fixture *f = *state;
    oclk_kernel *kernel = fixture_kernel(f, "kernel k(h: f16, n: u8, z: c64, b: bool, out y: f32[N]) {"
                                            "y[i] = h * i + n + real(z) + imag(z) + b; }");
    oclk_arg y = floats(fixture_ramp(f, N, 0, 0), N, 0, 1);
    assert_ok(f, RUN(f, kernel, oclk_f64(0.50001), oclk_i64(255), oclk_i32(3), oclk_i32(7), y));
    assert_ramp(f, y.buffer, N, 259, 0.5f);
    assert_ok(f, RUN(f, kernel, oclk_i32(2), oclk_i32(255), oclk_scalar(OCLK_C128, (double[]){1, 10}), oclk_i32(7), y));
    assert_ramp(f, y.buffer, N, 267, 2);
    REFUSED(f, "'n' is -1, which its type u8", kernel, oclk_f32(1), oclk_i32(-1), oclk_f32(1), oclk_i32(1), y);
}

static cl_mem flagged(fixture *f, cl_mem_flags flags, size_t bytes, void *host)
{
    return fixture_keep(f, clCreateBuffer(oclk_context_opencl(f->context), flags, bytes, host, NULL));
}

static void foreign_and_read_only_buffers_are_refused(void **state)
{
    fixture *f = *state;
    fixture *other;
    assert_int_equal(fixture_open((void **)&other), 0);
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    oclk_arg x = floats(fixture_ramp(f, N, 0, 1), N, 0, 1);
    oclk_arg y = floats(fixture_ramp(f, N, 0, 1), N, 0, 1);
    REFUSED(f, "'x' belongs to another OpenCL context", twice, floats(fixture_ramp(other, N, 0, 1), N, 0, 1), y);
    REFUSED(other, "queue belongs to another OpenCL context", twice, x, y);
    REFUSED(f, "'y' is an output, but its buffer is read-only", twice, x,
            floats(flagged(f, CL_MEM_READ_ONLY, sizeof(float[N]), NULL), N, 0, 1));
    REFUSED(f, "'x' is an input, but its buffer is write-only", twice,
            floats(flagged(f, CL_MEM_WRITE_ONLY, sizeof(float[N]), NULL), N, 0, 1), y);
    fixture_run_twice(other, fixture_kernel(other, TWICE), N);
    fixture_run_twice(f, twice, N);
    assert_int_equal(fixture_close((void **)&other), 0);
}

static void a_write_only_buffer_is_never_read(void **state)
{
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    oclk_arg x = floats(fixture_ramp(f, N, 0, 1), N, 0, 1);
    oclk_arg y = floats(flagged(f, CL_MEM_WRITE_ONLY, sizeof(float[N]), NULL), N, 0, 1);
    assert_ok(f, RUN(f, twice, x, y));
    REFUSED(f, "'x' is an input, but its buffer is write-only", twice, y, x);
    REFUSED(f, "'y' is write-only, but the kernel reads it", fixture_kernel(f, "axpy"), oclk_f32(2), x, y);
    oclk_kernel *rounds = fixture_kernel(f, "kernel k(x: f32[N], inout y: f32[N]) { repeat r in 2 { y[i] *= x[i]; } }");
    REFUSED(f, "'y' is write-only, but the kernel reads it", rounds, x, y);
    assert_ramp(f, y.buffer, N, 0, 2);
}

static void outputs_must_be_disjoint(void **state)
{
    fixture *f = *state;
    oclk_kernel *split =
        fixture_kernel(f, "kernel k(out p: f32[N], out q: f32[N]) { p[i] = 2 * i; q[i] = 2 * i + 1; }");
    cl_mem both = fixture_ramp(f, 2 * N, 0, 0);
    REFUSED(f, "the outputs 'p' and 'q' may overlap", split, floats(both, N, 0, 1), floats(both, N, N - 1, 1));
    REFUSED(f, "'q' is an output, but with its strides", split, floats(both, N, 0, 1), floats(both, N, N, 0));
    assert_ok(f, RUN(f, split, floats(both, N, 0, 2), floats(both, N, 1, 2)));
    assert_ramp(f, both, 2 * N, 0, 1);
}

static void an_input_may_overlap_an_output(void **state)
{
    enum { LONG = 50000, FAR = 1000 };
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    cl_mem same = fixture_ramp(f, LONG, 0, 1);
    assert_ok(f, RUN(f, twice, floats(same, LONG, 0, 1), floats(same, LONG, 0, 1)));
    assert_ramp(f, same, LONG, 0, 2);

    cl_mem shifted = fixture_ramp(f, FAR + LONG + 1, 0, 1);
    assert_ok(f, RUN(f, twice, floats(shifted, LONG, FAR, 1), floats(shifted, LONG, FAR + 1, 1)));
    const float *values = fixture_read(f, shifted, FAR + LONG + 1);
    for (int k = 0; k <= FAR + LONG; k++)
        assert_true(values[k] == (float)(k <= FAR ? k : 2 * (k - 1)));

    oclk_kernel *reverse = fixture_kernel(f, "kernel k(x: f32[N], out y: f32[N]) { y[i] = x[N - 1 - i]; }");
    assert_ok(f, RUN(f, reverse, floats(same, LONG, 0, 1), floats(same, LONG, 0, 1)));
    assert_ramp(f, same, LONG, 2 * (LONG - 1), -2);
}

static cl_mem part_of(fixture *f, cl_mem whole, size_t first, size_t count)
{
    cl_buffer_region region = {first * sizeof(float), count * sizeof(float)};
    return fixture_keep(f, clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL));
}

static void sub_buffers_are_known_by_their_parents(void **state)
{
    enum { PART = 4096 };
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    oclk_kernel *split = fixture_kernel(f, "kernel k(out p: f32[N], out q: f32[N]) { p[i] = 1; q[i] = 2; }");
    cl_mem whole = fixture_ramp(f, 4 * PART, 0, 1);
    cl_mem front = part_of(f, whole, 0, 2 * PART);
    cl_mem middle = part_of(f, whole, PART, 2 * PART);
    REFUSED(f, "may overlap", split, floats(front, N, PART, 1), floats(middle, N, 0, 1));
    REFUSED(f, "past the end", twice, floats(front, N, 2 * PART - 1, 1), floats(middle, N, 0, 1));
    assert_ok(f, RUN(f, twice, floats(front, 2 * PART, 0, 1), floats(middle, 2 * PART, 0, 1)));
    assert_ramp(f, middle, 2 * PART, 0, 2);
}

static void host_pointers_need_only_element_alignment(void **state)
{
    enum { COUNT = 1024 };
    fixture *f = *state;
    oclk_kernel *twice = fixture_kernel(f, TWICE);
    float *host = arena_array(&f->pool, float, 4 * COUNT);
    for (int k = 0; k < COUNT; k++)
        host[1 + k] = (float)k;
    oclk_arg x = floats(flagged(f, CL_MEM_USE_HOST_PTR, sizeof(float[COUNT]), host + 1), COUNT, 0, 1);
    oclk_arg y = floats(flagged(f, CL_MEM_USE_HOST_PTR, sizeof(float[COUNT]), host + COUNT + 3), COUNT, 0, 1);
    fixture_run_twice(f, twice, COUNT);
    assert_ok(f, RUN(f, twice, x, y));
    assert_ramp(f, y.buffer, COUNT, 0, 2);
    x.buffer = flagged(f, CL_MEM_USE_HOST_PTR, sizeof(float[COUNT]), (char *)(host + 2 * COUNT + 8) + 1);
    REFUSED(f, "'x' is not aligned to the 4 bytes", twice, x, y);
}

static void too_many_arrays_give_a_clear_error_or_the_sum(void **state)
{
    enum { ARRAYS = 200 };
    fixture *f = *state;
    text source = {.pool = &f->pool};
    oclk_arg *args = arena_array(&f->pool, oclk_arg, ARRAYS + 1);
    text_add(&source, "kernel total(");
    for (int k = 0; k <= ARRAYS; k++) {
        text_format(&source, k < ARRAYS ? "x%d: f32[N], " : "out x%d: f32[N]) { x200[i] = 0", k);
        args[k] = floats(fixture_ramp(f, 10, 0, 1), 10, 0, 1);
    }
    for (int k = 0; k < ARRAYS; k++)
        text_format(&source, " + x%d[i]", k);
    text_add(&source, "; }");
    oclk_kernel *total = fixture_kernel(f, text_string(&source));
    oclk_status status = oclk_enqueue(total, f->queue, args, ARRAYS + 1, 0, NULL, NULL, &f->error);
    if (status)
        assert_fails(f, status, OCLK_ERROR_UNSUPPORTED, "bytes of arguments, and the limit");
    assert_ramp(f, args[ARRAYS].buffer, 10, 0, status ? 1 : ARRAYS);
}

static void options_may_be_older_or_newer(void **state)
{
    fixture *f = *state;
    cl_context opencl = oclk_context_opencl(f->context);
    cl_device_id device = oclk_context_device(f->context);
    struct {
        oclk_context_options known;
        uint64_t unknown;
    } newer = {{.struct_size = sizeof newer, .cache_dir = f->folder}, 0};
    oclk_context *made;
    assert_ok(f, oclk_context_create(opencl, device, &newer.known, &made, &f->error));
    assert_string_equal(made->cache_dir, f->folder);
    oclk_context_release(made);
    newer.unknown = 1;
    assert_fails(f, oclk_context_create(opencl, device, &newer.known, &made, &f->error), OCLK_ERROR_UNSUPPORTED,
                 "newer");
    assert_null(made);
    newer.known.struct_size = offsetof(oclk_context_options, cache_dir);
    assert_ok(f, oclk_context_create(opencl, device, &newer.known, &made, &f->error));
    assert_string_not_equal(made->cache_dir, f->folder);
    oclk_context_release(made);
    newer.known.struct_size = 0;
    assert_fails(f, oclk_context_create(opencl, device, &newer.known, &made, &f->error), OCLK_ERROR_ARGUMENT,
                 "sizeof(oclk_context_options)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(wrong_arguments_are_named_and_nothing_runs),
        device_test(views_must_fit_their_buffers),
        device_test(dimensions_and_requirements_are_checked),
        device_test(scalars_convert_to_their_parameters),
        device_test(foreign_and_read_only_buffers_are_refused),
        device_test(a_write_only_buffer_is_never_read),
        device_test(outputs_must_be_disjoint),
        device_test(an_input_may_overlap_an_output),
        device_test(sub_buffers_are_known_by_their_parents),
        device_test(host_pointers_need_only_element_alignment),
        device_test(too_many_arrays_give_a_clear_error_or_the_sum),
        device_test(options_may_be_older_or_newer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
