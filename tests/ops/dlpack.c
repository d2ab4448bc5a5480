/* Arguments to and from DLPack tensors. */
#include "tests/runtime/fixture.h"

#include <oclk/dlpack.h>

static void every_type_and_view_comes_back(void **state)
{
    (void)state;
    for (oclk_type type = OCLK_F64; type <= OCLK_C128; type++) {
        oclk_arg view = oclk_array((cl_mem)&type, type, 3, (int64_t[]){2, 3, 4}, (int64_t[]){0, -5, 1}), again;
        view.offset = 11;
        DLTensor tensor;
        assert_int_equal(oclk_arg_to_dlpack(&view, 3, &tensor, NULL), OCLK_OK);
        assert_int_equal(tensor.byte_offset, 11 * tensor.dtype.bits / 8);
        assert_int_equal(tensor.device.device_id, 3);
        assert_int_equal(oclk_arg_from_dlpack(&tensor, &again, NULL), OCLK_OK);
        assert_memory_equal(&view, &again, sizeof view);
    }
}

static void a_tensor_is_run_or_refused_by_its_field(void **state)
{
    fixture *f = *state;
    const DLTensor good = {fixture_ramp(f, 1002, 0, 1), {kDLOpenCL, 0}, 1, {kDLFloat, 32, 1},
                           (int64_t[]){1000},           NULL,           8};
    oclk_arg x, y = floats(fixture_ramp(f, 1000, 0, 0), 1000, 0, 1);
    assert_ok(f, oclk_arg_from_dlpack(&good, &x, &f->error));
    assert_ok(f, RUN(f, fixture_kernel(f, TWICE), x, y));
    assert_ramp(f, y.buffer, 1000, 4, 2);

    DLTensor bad[] = {good, good, good, good, good};
    bad[0].device.device_type = kDLCPU;
    bad[1].ndim = 9;
    bad[2].dtype.lanes = 4;
    bad[3].dtype.bits = 24;
    bad[4].byte_offset = 6;
    const char *words[] = {"device_type is 1", "ndim is 9", "lanes is 4", "bits is 24", "byte_offset is 6"};
    for (int k = 0; k < COUNT_OF(bad); k++)
        assert_fails(f, oclk_arg_from_dlpack(&bad[k], &x, &f->error), OCLK_ERROR_ARGUMENT, words[k]);
    assert_fails(f, oclk_arg_from_dlpack(NULL, &x, &f->error), OCLK_ERROR_ARGUMENT, "'tensor' is NULL");
    x = oclk_f32(1);
    assert_fails(f, oclk_arg_to_dlpack(&x, 0, bad, &f->error), OCLK_ERROR_ARGUMENT, "not a valid array");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_type_and_view_comes_back),
                                       device_test(a_tensor_is_run_or_refused_by_its_field)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
