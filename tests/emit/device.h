/* Runs group kernels on the first OpenCL device, with nothing of the run-time in between. */
#ifndef OCLK_TESTS_EMIT_DEVICE_H
#define OCLK_TESTS_EMIT_DEVICE_H

#include "../ir/graph_test.h"
#include "ir/group/group.h"

/* Which of a helper's variants the driver is led to compile. */
typedef enum device_form { FORM_BEST, FORM_AVX2, FORM_STANDARD, FORM_GPU, FORM_COUNT } device_form;

typedef struct device_array {
    void *data; /* copied there and back */
    size_t bytes;
} device_array;

/* For cmocka_run_group_tests(). */
int device_open(void **state);
int device_close(void **state);

/* Whether OCLK_TEST_THOROUGH asks for every width in every form, and not a few. */
bool device_is_thorough(void);
/* Runs the passes on the kernels, and builds them in place of the last program. Returns the source. */
const char *device_build(group_kernel *const *kernels, int count, device_form form);
/* An array for each global buffer, and a value for each parameter. */
void device_run(const group_kernel *kernel, size_t groups, const device_array *arrays, const ir_value *scalars);

device_array device_array_of(arena *pool, ir_type type, int count);
ir_value device_get(device_array array, ir_type type, int64_t at);
void device_set(device_array array, ir_type type, int64_t at, ir_value value);
uint64_t device_random(uint64_t *seed);

#endif
