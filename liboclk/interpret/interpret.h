/* The reference: array IR run on the host, sharing nothing with the schedules. Beside each value it carries a bound
 * on how far a correct device may be from it, which is what a check allows. Everything here fails through `pool`. */
#ifndef OCLK_INTERPRET_INTERPRET_H
#define OCLK_INTERPRET_INTERPRET_H

#include "ir/array/kernel.h"
#include "target/target.h"

typedef struct interpret_call {
    const ir_kernel *kernel;
    const ir_value *slots;
    /* For each parameter, the host memory that its offset counts from, as it is before the call. A scalar's is
     * ignored, and so is an `out` array's unless it is being written. */
    void *const *buffers;
} interpret_call;

/* Accesses outside an array. A read is counted once for each value of the innermost index that it varies with. */
typedef struct interpret_stray {
    int line;
    const char *array;
    int64_t reads, writes;
} interpret_stray;
typedef LIST(interpret_stray) interpret_strays;

/* Runs the whole kernel, and writes its outputs to their buffers. Returns the strays in order of line. */
interpret_strays interpret_run(arena *pool, const interpret_call *call);

/* Work is counted in steps, one for each operation; a core takes some tens of millions a second. Zeros are defaults. */
typedef struct reference_options {
    uint64_t seed;
    int64_t sample_steps;    /* an output that needs more is sampled, where its elements can be computed one by one */
    int64_t step_limit;      /* fail with OCLK_ERROR_UNSUPPORTED rather than work more than this; none by default */
    const ir_target *device; /* whose arithmetic is allowed for; by default that of OpenCL's full profile */
} reference_options;

/* What a call should give. It can judge any number of results, and does not need the inputs again. It does read the
 * elements of an `inout` buffer that the kernel leaves alone. */
typedef struct reference reference;

typedef struct reference_verdict {
    int64_t elements; /* in all the outputs; a complex number counts twice */
    int64_t compared; /* fewer, where an output was sampled */
    int64_t unjudged; /* of those compared: rounding could have made them anything */
    int64_t wrong;
    double worst;      /* the greatest error among the right elements, as a share of its tolerance */
    char message[256]; /* about the first wrong element; empty if there is none */
} reference_verdict;

/* `options` may be NULL. Writes to no buffer. */
const reference *reference_create(arena *pool, const interpret_call *call, const reference_options *options);
/* `results` are laid out as the call's buffers; only outputs are read. Allocates nothing and cannot fail. */
reference_verdict reference_compare(const reference *expected, void *const *results);
/* Those met while computing the elements that are compared. */
interpret_strays reference_strays(const reference *expected);

#endif
