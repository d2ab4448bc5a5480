#include "runtime/play.h"

#include "runtime/feed.h"

#include <inttypes.h>
#include <string.h>

/* A launch with more would run for days, and its commands alone could exhaust the host's memory. */
enum { MOST_SLICES = 1 << 20 };

oclk_status chain_begin(command_chain *chain, const oclk_context *context, cl_command_queue queue, cl_uint wait_count,
                        const cl_event *wait_list, bool wants_event, oclk_error *error)
{
    *chain = (command_chain){.queue = queue,
                             .wants_event = wants_event,
                             .wait_count = wait_count,
                             .wait_list = wait_count ? wait_list : NULL};
    if (!queue || (wait_count && !wait_list))
        return error_null(error, queue ? "wait_list" : "queue");
    for (cl_uint k = 0; k < wait_count; k++)
        if (!wait_list[k])
            return error_set(error, OCLK_ERROR_ARGUMENT, "event %u of 'wait_list' is NULL", (unsigned)k);
    cl_context opencl = NULL;
    cl_device_id device = NULL;
    cl_command_queue_properties properties = 0;
    cl_int code = clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &opencl, NULL);
    if (code == CL_SUCCESS)
        code = clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL);
    if (code == CL_SUCCESS)
        code = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if (code != CL_SUCCESS)
        return error_set_opencl(error, code, "asking about the queue");
    if (opencl != context->opencl || device != context->device)
        return error_set(error, OCLK_ERROR_ARGUMENT, "the queue belongs to another %s than the kernel does",
                         opencl != context->opencl ? "OpenCL context" : "device");
    chain->in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    return OCLK_OK;
}

void chain_advance(command_chain *chain, cl_event event)
{
    if (chain->last)
        clReleaseEvent(chain->last);
    chain->last = event;
    chain->wait_count = chain->in_order ? 0 : 1;
    chain->wait_list = chain->in_order ? NULL : &chain->last;
}

oclk_status chain_mark(command_chain *chain, oclk_error *error)
{
    cl_event marker = NULL;
    cl_int code = clEnqueueMarkerWithWaitList(chain->queue, chain->wait_count, chain->wait_list, &marker);
    if (code != CL_SUCCESS)
        return error_set_opencl(error, code, "enqueueing a marker");
    chain_advance(chain, marker);
    return OCLK_OK;
}

void chain_end(command_chain *chain, oclk_status status, cl_event *event)
{
    if (event)
        *event = status ? NULL : chain->last;
    if (chain->last && (status || !event))
        clReleaseEvent(chain->last);
}

static cl_command_queue ordered_queue(const command_chain *chain)
{
    return chain->in_order ? chain->queue : NULL;
}

/* Only what a view spans is copied. Its offset changes by a multiple of any alignment, if the guards allow that. */
static int64_t shift_input(const player *playing, call *bound, int input)
{
    const ir_array *array = bound->kernel->parameters.items[input].array;
    int64_t shift = bound->views[input].first / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
    ir_value *offset = &bound->slots[array->first_slot];
    ir_value unshifted = *offset;
    offset->i -= shift / ir_type_bytes(array->type);
    if (script_serves(&playing->played->ready, bound))
        return shift;
    *offset = unshifted;
    return 0;
}

static oclk_status copy_input(const player *playing, call *bound, int input)
{
    command_chain *chain = playing->chain;
    call_view *view = &playing->views[input];
    int64_t shift = shift_input(playing, bound, input);
    oclk_status status = scratch_take(playing->context, (size_t)(view->last + 1 - shift), ordered_queue(chain),
                                      &view->copy, playing->error);
    if (status)
        return status;
    cl_event event = NULL;
    cl_int code = clEnqueueCopyBuffer(chain->queue, view->buffer, view->copy.buffer, (size_t)view->first,
                                      (size_t)(view->first - shift), (size_t)(view->last + 1 - view->first),
                                      chain->wait_count, chain->wait_list, &event);
    if (code != CL_SUCCESS)
        return error_set_opencl(playing->error, code, "copying argument '%s', which overlaps an output,",
                                bound->kernel->parameters.items[input].name);
    chain_advance(chain, event);
    chain->wants_event = true;
    view->buffer = view->copy.buffer;
    return OCLK_OK;
}

/* Setting an argument is dear in some drivers, so a scalar that is as it was is left alone. A buffer never is: its
 * address may be one that was released. */
static cl_int set_arguments(const player *playing, const launch_step *step, const ir_value *values,
                            program_entry *entry)
{
    cl_uint position = 0;
    list_each (buffer, step->buffers) {
        cl_mem memory = buffer->is_scratch ? playing->scratch : playing->views[buffer->position].buffer;
        cl_int code = clSetKernelArg(entry->kernel, position++, sizeof(cl_mem), &memory);
        if (code != CL_SUCCESS)
            return code;
    }
    for (int k = 0; k < step->scalars.count; k++) {
        const launch_scalar *scalar = &step->scalars.items[k];
        ir_value value = values[k];
        if (k < entry->known_scalars && entry->scalars[k] == value.u)
            continue;
        uint64_t bytes;
        ir_value_store(scalar->type, &bytes, value);
        cl_int code = clSetKernelArg(entry->kernel, position + (cl_uint)k, (size_t)ir_type_bytes(scalar->type), &bytes);
        if (code != CL_SUCCESS) {
            entry->known_scalars = 0;
            return code;
        }
        entry->scalars[k] = value.u;
    }
    entry->known_scalars = step->scalars.count;
    return CL_SUCCESS;
}

static cl_int enqueue_slice(const player *playing, const launch_step *step, size_t slice, size_t groups, bool is_last)
{
    command_chain *chain = playing->chain;
    program *code = playing->played->code;
    program_entry *entry = &code->entries[step->entry];
    size_t group_size = (size_t)step->group_size;
    size_t items = groups * group_size;
    bool is_first = code->unsaved && !entry->first_launch;
    bool needs_event = is_first || !chain->in_order || (is_last && chain->wants_event) || playing->context->observe;
    cl_event event = NULL;
    cl_int outcome = clEnqueueNDRangeKernel(chain->queue, entry->kernel, 1, slice ? &slice : NULL, &items, &group_size,
                                            chain->wait_count, chain->wait_list, needs_event ? &event : NULL);
    if (outcome != CL_SUCCESS)
        return outcome;
    if (is_first && clRetainEvent(event) == CL_SUCCESS)
        entry->first_launch = event;
    if (playing->context->observe)
        playing->context->observe(step, event, playing->context->observer_data);
    chain_advance(chain, event);
    chain->has_launched = true;
    return CL_SUCCESS;
}

/* With the program's lock held. See LAUNCH_MOST_ITEMS. */
static cl_int enqueue_launch(const player *playing, const launch_step *step, const ir_value *values, bool is_last)
{
    int64_t left = values[step->scalars.count].i;
    int64_t most = LAUNCH_MOST_ITEMS / step->group_size;
    if (left / MOST_SLICES > most)
        return CL_INVALID_GLOBAL_WORK_SIZE;
    cl_int code = set_arguments(playing, step, values, &playing->played->code->entries[step->entry]);
    for (size_t slice = 0; left > 0 && code == CL_SUCCESS; slice++, left -= most)
        code = enqueue_slice(playing, step, slice, (size_t)(left < most ? left : most), is_last && left <= most);
    return code;
}

static oclk_status launch(const player *playing, script_step *prepared, bool is_last)
{
    const launch_step *step = prepared->step;
    os_mutex *lock = &playing->played->code->lock;
    os_mutex_lock(lock);
    const ir_value *values = memo_run(&prepared->values, playing->slots);
    int64_t groups = values[step->scalars.count].i;
    cl_int code = groups > 0 ? enqueue_launch(playing, step, values, is_last) : CL_SUCCESS;
    os_mutex_unlock(lock);
    if (code == CL_SUCCESS)
        return OCLK_OK;
    variant *played = playing->played;
    if (played->origin != OCLK_ORIGIN_GIVEN &&
        (code == CL_INVALID_WORK_GROUP_SIZE || code == CL_INVALID_WORK_ITEM_SIZE || code == CL_OUT_OF_RESOURCES))
        played->refused = true;
    return error_set_opencl(playing->error, code,
                            "launching kernel '%s' as %" PRId64 " groups of %d, with the setting '%s',", playing->name,
                            groups, step->group_size, played->list.setting);
}

static bool has_more_rounds(const player *playing, const struct player_block *block)
{
    return block->repeat && playing->slots[block->repeat->step->index_slot].i < block->last_round;
}

static bool is_at_end(const player *playing)
{
    for (const struct player_block *block = playing->blocks; block < playing->blocks + playing->depth; block++)
        if (block->next < block->end || has_more_rounds(playing, block))
            return false;
    return true;
}

static void enter_repeat(player *playing, const script_step *repeat)
{
    const launch_step *step = repeat->step;
    int64_t lo = ir_formula_run(step->lo, playing->slots).i, hi = ir_formula_run(step->hi, playing->slots).i;
    if (lo >= hi || !step->body.count)
        return;
    playing->slots[step->index_slot].i = lo;
    playing->blocks[playing->depth++] =
        (struct player_block){repeat->body, repeat->body + step->body.count, repeat, hi - 1};
}

oclk_status play_some(player *playing, int64_t launches)
{
    enum { GATED_LAUNCH_WEIGHT = 64 }; /* a launch that may prove needless counts as so many */
    oclk_status status = OCLK_OK;
    while (playing->depth && !status) {
        struct player_block *block = &playing->blocks[playing->depth - 1];
        if (block->next < block->end) {
            script_step *next = block->next++;
            launches--;
            if (next->step->is_repeat)
                enter_repeat(playing, next);
            else
                status = launch(playing, next, is_at_end(playing));
        } else if (has_more_rounds(playing, block)) {
            const launch_step *repeat = block->repeat->step;
            playing->slots[repeat->index_slot].i++;
            block->next = block->repeat->body;
            launches -= repeat->gate_slot ? (GATED_LAUNCH_WEIGHT - 1) * repeat->body.count : 0;
            if (launches <= 0)
                break;
        } else {
            playing->depth--;
        }
    }
    return status;
}

static oclk_status find_scratch(player *playing, call *bound, scratch_lease *lease)
{
    size_t bytes = 0;
    oclk_status status =
        script_lay_out_scratch(&playing->played->ready, bound, playing->context, &bytes, playing->error);
    if (status || !bytes) {
        playing->scratch = NULL;
        return status;
    }
    if (playing->scratch)
        return call_check_scratch(bound, playing->context, playing->scratch, bytes, playing->error);
    status = scratch_take(playing->context, bytes, ordered_queue(playing->chain), lease, playing->error);
    playing->scratch = lease->buffer;
    playing->chain->wants_event = true;
    return status;
}

oclk_status play(oclk_context *context, variant *played, call *bound, command_chain *chain, cl_mem scratch,
                 oclk_error *error)
{
    enum { FIRST_BATCH = 1 << 14 };
    player playing; /* most of it is blocks that few calls use, so it is not cleared */
    playing.context = context;
    playing.played = played;
    playing.name = bound->kernel->name;
    playing.slots = bound->slots;
    playing.views = bound->views;
    playing.view_count = bound->kernel->parameters.count;
    playing.chain = chain;
    playing.scratch = scratch;
    playing.error = error;
    playing.blocks[0] =
        (struct player_block){played->ready.steps, played->ready.steps + played->list.steps.count, NULL, 0};
    playing.depth = played->list.steps.count > 0;
    int inputs = bound->has_overlap ? bound->kernel->parameters.count : 0;
    scratch_lease lease = {0};
    oclk_status status = bound->has_write_only ? call_check_reads(bound, &played->list.steps, error) : OCLK_OK;
    if (!status)
        status = find_scratch(&playing, bound, &lease);
    for (int k = 0; k < inputs && !status; k++)
        if (call_must_copy(bound, &played->list, k))
            status = copy_input(&playing, bound, k);
    if (!status)
        status = play_some(&playing, FIRST_BATCH);
    if (!status && playing.depth)
        status = feed_rest(&playing);
    if (!status && !chain->last && (chain->wants_event || chain->wait_count))
        status = chain_mark(chain, error); /* nothing was launched, so it stands in for the call */

    cl_event last_use = status ? NULL : chain->last;
    scratch_return(context, &lease, ordered_queue(chain), last_use);
    for (int k = 0; k < inputs; k++)
        scratch_return(context, &bound->views[k].copy, ordered_queue(chain), last_use);
    return status;
}
