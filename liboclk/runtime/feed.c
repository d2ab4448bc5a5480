#include "runtime/feed.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH = 1 << 11 };

typedef struct feeder {
    os_work thread;
    player playing;
    command_chain chain;
    cl_event start; /* completes with the first batch */
    cl_event done;
    oclk_error error;
} feeder;

static void hold_buffers(const player *playing, cl_int(CL_API_CALL *change)(cl_mem))
{
    if (playing->scratch)
        change(playing->scratch);
    for (int k = 0; k < playing->view_count; k++)
        if (playing->views[k].buffer)
            change(playing->views[k].buffer);
}

/* The event comes last, since the program may end as soon as it is complete. */
static void finish(feeder *feed, cl_int outcome)
{
    player *playing = &feed->playing;
    cl_event done = feed->done;
    if (feed->chain.queue)
        clReleaseCommandQueue(feed->chain.queue);
    clReleaseEvent(feed->start);
    hold_buffers(playing, clReleaseMemObject);
    variant_release(playing->context, playing->played);
    context_drop(playing->context);
    free(feed);
    if (done) {
        clSetUserEventStatus(done, outcome);
        clReleaseEvent(done);
    }
}

/* Some drivers run commands on the thread that waits for them, and cannot have two threads wait on one queue. So the
 * caller's queue is watched until the wait would return at once. */
static cl_int await_start(cl_event start)
{
    cl_int state = CL_QUEUED;
    while (clGetEventInfo(start, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) == CL_SUCCESS &&
           state > CL_COMPLETE)
        os_sleep(1);
    return state < 0 ? state : clWaitForEvents(1, &start);
}

/* Leaves the outermost repeat whose gate is shut. */
static cl_int read_gates(player *playing)
{
    for (int depth = 1; depth < playing->depth; depth++) {
        int slot = playing->blocks[depth].repeat->step->gate_slot;
        cl_int is_open = 1;
        cl_int code = !slot ? CL_SUCCESS
                            : clEnqueueReadBuffer(playing->chain->queue, playing->scratch, CL_TRUE,
                                                  (size_t)playing->slots[slot].i * sizeof is_open, sizeof is_open,
                                                  &is_open, 0, NULL, NULL);
        if (code != CL_SUCCESS)
            return code;
        if (!is_open)
            playing->depth = depth;
    }
    return CL_SUCCESS;
}

static cl_int play_batch(feeder *feed, cl_event *previous)
{
    cl_event end = NULL;
    cl_int code = read_gates(&feed->playing);
    if (code == CL_SUCCESS && play_some(&feed->playing, BATCH))
        code = CL_OUT_OF_RESOURCES;
    if (code == CL_SUCCESS)
        code = clEnqueueMarkerWithWaitList(feed->chain.queue, 0, NULL, &end);
    if (code == CL_SUCCESS)
        code = clFlush(feed->chain.queue);
    if (*previous) {
        code = code == CL_SUCCESS ? clWaitForEvents(1, previous) : code;
        clReleaseEvent(*previous);
    }
    *previous = end;
    return code;
}

static void feed_all(void *data)
{
    feeder *feed = data;
    cl_event previous = NULL;
    cl_int code = await_start(feed->start);
    while (code == CL_SUCCESS && feed->playing.depth)
        code = play_batch(feed, &previous);
    cl_int finished = clFinish(feed->chain.queue);
    if (previous)
        clReleaseEvent(previous);
    chain_advance(&feed->chain, NULL);
    finish(feed, code == CL_SUCCESS ? finished : code);
}

static feeder *take_over(const player *playing)
{
    size_t slot_bytes = (size_t)playing->played->list.slot_count * sizeof *playing->slots;
    size_t view_bytes = (size_t)playing->view_count * sizeof *playing->views;
    feeder *feed = malloc(sizeof *feed + slot_bytes + view_bytes);
    if (!feed)
        return NULL;
    *feed = (feeder){{feed_all, feed}, *playing, {.in_order = true}, .start = playing->chain->last};
    feed->playing.name = "";
    feed->playing.slots = memcpy(feed + 1, playing->slots, slot_bytes);
    feed->playing.views = memcpy((char *)(feed + 1) + slot_bytes, playing->views, view_bytes);
    feed->playing.chain = &feed->chain;
    feed->playing.error = &feed->error;
    clRetainEvent(feed->start);
    hold_buffers(playing, clRetainMemObject);
    playing->played->references++;
    context_retain(playing->context);
    return feed;
}

oclk_status feed_rest(const player *playing)
{
    const oclk_context *context = playing->context;
    command_chain *chain = playing->chain;
    oclk_status status = chain_mark(chain, playing->error);
    feeder *feed = status ? NULL : take_over(playing);
    if (!feed)
        return status ? status : error_memory(playing->error);
    cl_command_queue_properties properties = 0;
    cl_event marker = NULL;
    cl_int code = clGetCommandQueueInfo(chain->queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if (code == CL_SUCCESS)
        code = clFlush(chain->queue);
    if (code == CL_SUCCESS)
        feed->chain.queue =
            clCreateCommandQueue(context->opencl, context->device, properties & CL_QUEUE_PROFILING_ENABLE, &code);
    if (code == CL_SUCCESS)
        feed->done = clCreateUserEvent(context->opencl, &code);
    if (code == CL_SUCCESS)
        code = clEnqueueMarkerWithWaitList(chain->queue, 1, &feed->done, &marker);
    if (code == CL_SUCCESS)
        chain_advance(chain, marker);
    if (code == CL_SUCCESS && os_start_thread(&feed->thread))
        return OCLK_OK;
    finish(feed, CL_COMPLETE); /* the failure is reported here, and must not spoil the caller's queue */
    return code == CL_SUCCESS ? error_memory(playing->error)
                              : error_set_opencl(playing->error, code, "handing a long repeat to its own queue");
}
