/* One call while it is checked and enqueued. It lives on the stack, and allocates only for very large kernels. */
#ifndef OCLK_RUNTIME_CALL_H
#define OCLK_RUNTIME_CALL_H

#include "runtime/context.h"

#include <stdalign.h>

/* Where an array lies. */
typedef struct call_view {
    cl_mem buffer;       /* what launches are given; NULL for a scalar, an empty array or a plan's missing buffer */
    cl_mem root;         /* the buffer that it is part of, or NULL where the addresses are the host's */
    int64_t base;        /* the address of the buffer's start */
    int64_t first, last; /* its lowest and highest bytes, from there */
    bool overlaps_output, is_write_only;
    scratch_lease copy; /* of an input that does */
} call_view;

typedef struct call {
    const ir_kernel *kernel;
    const oclk_arg *args;
    ir_value *slots;
    int slot_capacity;
    call_view *views; /* one for each parameter */
    bool aligned;     /* every buffer starts on a 16-byte boundary */
    bool has_overlap; /* between an input and an output */
    bool has_write_only;

    struct call_spill *spills;
    size_t used;
    alignas(max_align_t) unsigned char room[4096];
} call;

void call_begin(call *made);
void call_end(call *ended);
/* Memory that lasts until call_end(), not zeroed; NULL if there is none. */
void *call_allocate(call *owner, size_t count, size_t size);

/* Binds the arguments, and checks them against their buffers and each other. When `planning`, buffers may be NULL. */
oclk_status call_bind(call *bound, const oclk_context *context, const ir_kernel *kernel, const oclk_arg *args,
                      bool planning, oclk_error *error);

/* Refuses a write-only output that these launches read. */
oclk_status call_check_reads(const call *bound, const launch_steps *steps, oclk_error *error);

/* A call that has been checked. Another that differs only in its buffers, and in scalars that no dimension or
 * requirement reads, need not be checked again, except against its buffers. */
typedef struct call_pattern {
    const ir_kernel *kernel;
    oclk_arg *args;
    ir_value *slots;
    int slot_count;
    call_view *views;
    bool *is_free; /* by parameter: it is such a scalar */
} call_pattern;

/* Fails through `pool`. */
call_pattern call_remember(arena *pool, const call *bound, int slot_count);
bool call_fits(const call_pattern *pattern, const oclk_arg *args);
oclk_status call_bind_like(call *bound, const oclk_context *context, const call_pattern *pattern, const oclk_arg *args,
                           oclk_error *error);

/* Makes room for the slots of a launch list. */
oclk_status call_reserve_slots(call *bound, int count, oclk_error *error);

/* Whether an input has to be copied before the list runs. */
bool call_must_copy(const call *bound, const launch_list *list, int input);
oclk_status call_check_scratch(const call *bound, const oclk_context *context, cl_mem scratch, size_t bytes,
                               oclk_error *error);

#endif
