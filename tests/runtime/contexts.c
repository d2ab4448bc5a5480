/* Nothing of one OpenCL context or queue is used in another where it does not belong. */
#include "runtime/saving.h"
#include "tests/runtime/fixture.h"

#include <oclk/ops.h>

enum { N = 1000 };

static void multiply(fixture *f)
{
    oclk_arg a = oclk_matrix(fixture_ramp(f, 4, 1, 1), OCLK_F32, 2, 2);
    oclk_arg c = oclk_matrix(fixture_ramp(f, 4, 0, 0), OCLK_F32, 2, 2);
    assert_ok(f, oclk_gemm(f->context, f->queue, oclk_f32(1), a, a, oclk_f32(0), c, 0, NULL, NULL, &f->error));
    assert_memory_equal(fixture_read(f, c.buffer, 4), ((float[]){7, 10, 15, 22}), 4 * sizeof(float));
}

static void mirror(fixture *f, oclk_kernel *mirrored)
{
    cl_mem y = fixture_ramp(f, N, 0, 0);
    assert_ok(f, RUN(f, mirrored, floats(fixture_ramp(f, N, 0, 1), N, 0, 1), floats(y, N, 0, 1)));
    assert_ramp(f, y, N, 2, 2);
}

/* A driver may give a new context the address of one that has gone. The fixture's own lives throughout. */
static void a_new_opencl_context_gets_its_own_programs_and_scratch(void **state)
{
    fixture *lasting = *state;
    multiply(lasting);
    for (int round = 0; round < 3; round++) {
        fixture f = {0};
        oclk_context_options options = {sizeof options, .cache_dir = lasting->folder};
        assert_ok(&f, oclk_context_open(NULL, &options, &f.context, &f.queue, &f.error));
        assert_ptr_not_equal(oclk_context_opencl(f.context), oclk_context_opencl(lasting->context));
        multiply(&f);
        mirror(&f, fixture_kernel(&f, MIRRORED));
        context_counts counts = context_count(f.context);
        assert_int_equal(round ? counts.programs_loaded : counts.programs_built, 2);
        saving_finish(f.context, false); /* a release saves only what it can in a moment */
        assert_int_equal(counts.scratch_buffers_made, 1);
        fixture_release(&f);
        multiply(lasting);
    }
}

/* test_other_drivers.py runs this on a driver that refuses a reuse which nothing has synchronised. */
static void scratch_passes_from_queue_to_queue(void **state)
{
    fixture *f = *state;
    oclk_kernel *mirrored = fixture_kernel(f, MIRRORED);
    cl_command_queue first = f->queue;
    cl_command_queue second = clCreateCommandQueue(f->context->opencl, f->context->device, 0, NULL);
    for (int round = 0; round < 5; round++) {
        f->queue = round % 2 ? second : first;
        mirror(f, mirrored);
        assert_int_equal(clFinish(f->queue), CL_SUCCESS);
    }
    assert_int_equal(context_count(f->context).scratch_buffers_made, 1);
    clReleaseCommandQueue(second);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {device_test(a_new_opencl_context_gets_its_own_programs_and_scratch),
                                       device_test(scratch_passes_from_queue_to_queue)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
