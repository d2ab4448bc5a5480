/* Two devices in one OpenCL context, with one cache folder. */
#include "tests/runtime/fixture.h"

enum { N = 1000 };

static void two_devices_of_one_context_work_in_turn(void **state)
{
    fixture *f = *state;
    cl_device_id devices[2];
    size_t count = 0;
    assert_ok(f, oclk_device_list(devices, 2, &count, &f->error));
    cl_context both = count < 2 ? NULL : clCreateContext(NULL, 2, devices, NULL, NULL, NULL);
    if (!both)
        skip();
    fixture sides[2] = {0};
    oclk_context_options options = {sizeof options, .cache_dir = f->folder};
    for (int round = 0; round < 2; round++) {
        for (int k = 0; k < 2; k++) {
            assert_ok(f, oclk_context_create(both, devices[k], &options, &sides[k].context, &f->error));
            sides[k].queue = clCreateCommandQueue(both, devices[k], 0, NULL);
            fixture_run_twice(&sides[k], fixture_kernel(&sides[k], TWICE), N);
            assert_int_equal(context_count(sides[k].context).programs_loaded, round);
        }
        assert_fails(&sides[0], RUN(&sides[0], sides[1].kernels.items[0], oclk_f32(0)), OCLK_ERROR_ARGUMENT,
                     "another device");
        for (int k = 0; k < 2; k++)
            fixture_release(&sides[k]);
    }
    clReleaseContext(both);
}

int main(void)
{
    /* So that PoCL has two. */
    os_set_variable("POCL_DEVICES", "pthread basic", false);
    const struct CMUnitTest tests[] = {device_test(two_devices_of_one_context_work_in_turn)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
