/* A few temporary buffers, kept between calls because a fresh one costs page faults on a CPU and an allocation on a
 * GPU. One is handed out again only when its last user is done, or is ahead in the same in-order queue, so the pool
 * never makes one call wait for another. */
#ifndef OCLK_RUNTIME_SCRATCH_H
#define OCLK_RUNTIME_SCRATCH_H

#include "base/os.h"
#include <oclk/oclk.h>

enum { SCRATCH_BUFFERS_KEPT = 8 };

/* All zeros is none. */
typedef struct scratch_lease {
    cl_mem buffer;
    size_t bytes;
} scratch_lease;

typedef struct scratch_pool {
    os_mutex lock;
    struct scratch_spare {
        scratch_lease lease;
        cl_command_queue ordered_queue; /* only compared; NULL after an out-of-order queue */
        cl_event last_use;
    } spares[SCRATCH_BUFFERS_KEPT]; /* the oldest first */
    int count;
} scratch_pool;

void scratch_open(scratch_pool *pool);
void scratch_close(scratch_pool *pool);

/* `ordered_queue` is the queue that will use the buffer, or NULL if that is out of order. */
oclk_status scratch_take(oclk_context *context, size_t bytes, cl_command_queue ordered_queue, scratch_lease *lease,
                         oclk_error *error);
/* Ends a lease, if there is one. With no `last_use`, as after a failure, the buffer is not used again. */
void scratch_return(oclk_context *context, scratch_lease *lease, cl_command_queue ordered_queue, cl_event last_use);

#endif
