#include "runtime/scratch.h"

#include "runtime/context.h"

#include <string.h>

/* The pool keeps at most this fraction of the device's memory. */
enum { MEMORY_SHARE = 8 };

void scratch_open(scratch_pool *pool)
{
    *pool = (scratch_pool){.lock = OS_MUTEX_INITIALIZER};
}

static scratch_lease remove_spare(scratch_pool *pool, int position)
{
    struct scratch_spare spare = pool->spares[position];
    pool->count--;
    memmove(&pool->spares[position], &pool->spares[position + 1], (size_t)(pool->count - position) * sizeof spare);
    clReleaseEvent(spare.last_use);
    return spare.lease;
}

/* OpenCL keeps the buffer until the commands that use it are done. */
static void discard_spare(scratch_pool *pool, int position)
{
    clReleaseMemObject(remove_spare(pool, position).buffer);
}

void scratch_close(scratch_pool *pool)
{
    while (pool->count)
        discard_spare(pool, 0);
    os_mutex_destroy(&pool->lock);
}

static bool follows_in_order(const struct scratch_spare *spare, cl_command_queue ordered_queue)
{
    return ordered_queue && spare->ordered_queue == ordered_queue;
}

/* A queue's address is used for another only after all its commands are done, so comparing addresses is safe. */
static bool is_free_for(const struct scratch_spare *spare, cl_command_queue ordered_queue)
{
    if (follows_in_order(spare, ordered_queue))
        return true;
    cl_int state;
    return clGetEventInfo(spare->last_use, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) ==
               CL_SUCCESS &&
           state == CL_COMPLETE;
}

/* An event's status is no synchronisation point: the last user's writes might still land after the next user's. A wait
 * is one, and returns at once since the event is complete. */
static bool synchronise(const struct scratch_spare *spare, cl_command_queue ordered_queue)
{
    return follows_in_order(spare, ordered_queue) || clWaitForEvents(1, &spare->last_use) == CL_SUCCESS;
}

static scratch_lease take_spare(scratch_pool *pool, size_t bytes, cl_command_queue ordered_queue)
{
    int best = -1;
    int outgrown = -1;
    for (int k = pool->count - 1; k >= 0; k--) {
        size_t size = pool->spares[k].lease.bytes;
        if ((best >= 0 && size >= pool->spares[best].lease.bytes) || !is_free_for(&pool->spares[k], ordered_queue))
            continue;
        if (size >= bytes)
            best = k;
        else
            outgrown = k;
    }
    if (best >= 0 && synchronise(&pool->spares[best], ordered_queue))
        return remove_spare(pool, best);
    /* The new buffer will serve its calls too. */
    if (outgrown >= 0)
        discard_spare(pool, outgrown);
    return (scratch_lease){0};
}

oclk_status scratch_take(oclk_context *context, size_t bytes, cl_command_queue ordered_queue, scratch_lease *lease,
                         oclk_error *error)
{
    os_mutex_lock(&context->scratch.lock);
    *lease = take_spare(&context->scratch, bytes, ordered_queue);
    os_mutex_unlock(&context->scratch.lock);
    if (lease->buffer)
        return OCLK_OK;
    lease->bytes = bytes;
    context->scratch_buffers_made++;
    return oclk_buffer_create(context, bytes, NULL, &lease->buffer, error);
}

static uint64_t spare_bytes(const scratch_pool *pool)
{
    uint64_t total = 0;
    for (int k = 0; k < pool->count; k++)
        total += pool->spares[k].lease.bytes;
    return total;
}

void scratch_return(oclk_context *context, scratch_lease *lease, cl_command_queue ordered_queue, cl_event last_use)
{
    if (!lease->buffer)
        return;
    scratch_pool *pool = &context->scratch;
    uint64_t share = context->facts.memory_bytes / MEMORY_SHARE;
    if (last_use && lease->bytes <= share && clRetainEvent(last_use) == CL_SUCCESS) {
        os_mutex_lock(&pool->lock);
        while (pool->count == SCRATCH_BUFFERS_KEPT || spare_bytes(pool) + lease->bytes > share)
            discard_spare(pool, 0);
        pool->spares[pool->count++] = (struct scratch_spare){*lease, ordered_queue, last_use};
        os_mutex_unlock(&pool->lock);
    } else {
        clReleaseMemObject(lease->buffer);
    }
    *lease = (scratch_lease){0};
}
