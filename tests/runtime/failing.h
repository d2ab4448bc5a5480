/* Allocation and OpenCL as the library sees them in one test program: counted, and able to fail on request.
 * Allocation is redirected by the linker's --wrap, and the OpenCL functions are defined over the loader's. */
#ifndef OCLK_TESTS_RUNTIME_FAILING_H
#define OCLK_TESTS_RUNTIME_FAILING_H

#include <oclk/oclk.h>
#include <stdbool.h>

typedef struct failing_plan {
    /* Each counts down, and the call that takes it from 1 to 0 fails. */
    long allocations, opencl_calls, launches;
    cl_int code; /* that the OpenCL call gives */

    size_t reported_group_limit; /* of every built kernel, if not 0 */
    size_t real_group_limit;     /* above which launches are refused, if not 0 */
    bool refuses_builds;

    /* What is alive, and what has been seen. */
    long blocks, references;
    size_t largest_group;
} failing_plan;

extern failing_plan failing;

#endif
