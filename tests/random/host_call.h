/* One call of a random case, on the host: its arguments, and buffers with sentinels wherever no view lies. */
#ifndef OCLK_TESTS_RANDOM_HOST_CALL_H
#define OCLK_TESTS_RANDOM_HOST_CALL_H

#include "ir/array/kernel.h"

#include <jansson.h>
#include <oclk/arg.h>

typedef struct host_buffer {
    char *before, *after;
    size_t bytes;
} host_buffer;

typedef struct host_call {
    const ir_kernel *kernel;
    ir_value *slots;
    oclk_arg *args;
    int *buffer_of; /* by parameter; -1 for a scalar */
    int buffer_count;
    host_buffer *buffers;
} host_call;

/* From the JSON that cases.py makes. Fails through `pool`. */
host_call host_call_create(arena *pool, const ir_kernel *kernel, const json_t *description);
/* Each parameter's buffer, before or after the call. */
void **host_call_buffers(arena *pool, const host_call *call, bool after);
/* Says which element of the integer output `name` is not zero after the call, or is NULL. */
const char *host_call_witness(arena *pool, const host_call *call, const char *name);
/* Says which byte outside the outputs has changed, or is NULL. It spoils the outputs in `after`. */
const char *host_call_damage(arena *pool, const host_call *call);

#endif
