/* A variant is a launch list with its built program: what serves some classes of calls of a kernel. */
#ifndef OCLK_RUNTIME_VARIANT_H
#define OCLK_RUNTIME_VARIANT_H

#include "runtime/script.h"
#include "runtime/shape.h"

/* A kernel with its types bound. */
typedef struct instance {
    struct instance *next;
    arena pool;
    const ir_kernel *kernel;
    uint64_t hash;
    ir_type types[];
} instance;

typedef struct variant {
    atomic_int references;
    atomic_bool refused; /* the driver would not launch it, so the next call looks for a smaller one */

    arena pool;
    launch_list list;
    script ready;
    program *code; /* NULL if there is nothing to launch */
    oclk_origin origin;
    bool aligned;
    ir_target target;
} variant;

typedef struct variant_request {
    oclk_context *context;
    const instance *typed;
    call *bound;
    call_shape shape;
    const char *setting;   /* the caller's, or NULL */
    const call_set *calls; /* a piece of a plan's ranges, or NULL */
} variant_request;

/* With the caller's setting; else with the nearest tuned one that works; else with the defaults, for ever smaller
 * limits until the device accepts them. */
oclk_status variant_create(const variant_request *request, variant **result, oclk_error *error);
/* Goes on from one that the device refused to launch. Fails if there is nothing different to try. */
oclk_status variant_replace(const variant_request *request, const variant *refused, variant **result);
void variant_release(oclk_context *context, variant *released);

/* A copy that needs nothing of the original but its source. */
launch_list launch_list_copy(arena *pool, const launch_list *list);

#endif
