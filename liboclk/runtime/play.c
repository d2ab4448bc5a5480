#include "runtime/play.h"

#include <inttypes.h>
#include <string.h>

enum { SCRATCH_ALIGNMENT = 256 };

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

/* Takes the event, which may be NULL in an in-order queue, of a command that has been enqueued. */
static void chain_advance(command_chain *chain, cl_event event)
{
    if (chain->last)
        clReleaseEvent(chain->last);
    chain->last = event;
    chain->wait_count = chain->in_order ? 0 : 1;
    chain->wait_list = chain->in_order ? NULL : &chain->last;
}

/* Where nothing was launched, a marker stands in for the call. */
static oclk_status chain_cover(command_chain *chain, oclk_error *error)
{
    if (chain->last || !(chain->wants_event || chain->wait_count))
        return OCLK_OK;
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

static bool rounds_matter(const launch_steps *steps, const ir_formula *formula, int slot)
{
    list_each (step, *steps)
        if (step->is_repeat && (ir_formula_reads(step->lo, slot) || ir_formula_reads(step->hi, slot) ||
                                rounds_matter(&step->body, NULL, slot)))
            return true;
    return formula && ir_formula_reads(formula, slot);
}

static bool varies(const launch_steps *steps, const ir_formula *formula)
{
    list_each (step, *steps)
        if (step->is_repeat && (ir_formula_reads(formula, step->index_slot) || varies(&step->body, formula)))
            return true;
    return false;
}

/* The greatest value that a formula over the indices of repeats takes in any round. */
static int64_t greatest_over_rounds(const launch_steps *steps, const ir_formula *formula, ir_value *slots)
{
    int64_t greatest = 0;
    list_each (step, *steps) {
        if (!step->is_repeat || !(ir_formula_reads(formula, step->index_slot) || varies(&step->body, formula)))
            continue;
        int64_t lo = ir_formula_run(step->lo, slots).i;
        int64_t hi = ir_formula_run(step->hi, slots).i;
        if (hi > lo && !rounds_matter(&step->body, formula, step->index_slot))
            hi = lo + 1;
        bool innermost = !varies(&step->body, formula);
        for (int64_t round = lo; round < hi; round++) {
            slots[step->index_slot].i = round;
            int64_t value =
                innermost ? ir_formula_run(formula, slots).i : greatest_over_rounds(&step->body, formula, slots);
            greatest = value > greatest ? value : greatest;
        }
        slots[step->index_slot].i = 0;
    }
    return greatest;
}

oclk_status lay_out_scratch(call *bound, const oclk_context *context, const launch_list *list, size_t *bytes,
                            oclk_error *error)
{
    uint64_t limit = context->facts.largest_buffer_bytes;
    uint64_t end = 0;
    list_each (scratch, list->scratch) {
        int64_t elements = varies(&list->steps, scratch->elements)
                               ? greatest_over_rounds(&list->steps, scratch->elements, bound->slots)
                               : ir_formula_run(scratch->elements, bound->slots).i;
        uint64_t size = (uint64_t)ir_type_bytes(scratch->type);
        uint64_t start = (end + SCRATCH_ALIGNMENT - 1) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
        bound->slots[scratch->offset_slot].i = (int64_t)(start / size);
        if (elements <= 0)
            continue;
        if (start > limit || (uint64_t)elements > (limit - start) / size)
            return error_set(error, OCLK_ERROR_UNSUPPORTED,
                             "kernel '%s' needs scratch memory for %" PRId64 " elements of '%s', but the largest "
                             "buffer that %s allows has %" PRIu64 " bytes",
                             bound->kernel->name, elements, scratch->name, context->facts.name, limit);
        end = start + (uint64_t)elements * size;
    }
    *bytes = (size_t)end;
    return OCLK_OK;
}

typedef struct player {
    oclk_context *context;
    variant *played;
    call *bound;
    command_chain *chain;
    cl_mem scratch;
    oclk_error *error;
} player;

/* Only what a view spans is copied. Its offset changes by a multiple of any alignment, if the guards allow that. */
static int64_t shift_input(const player *playing, int input)
{
    call *bound = playing->bound;
    const ir_array *array = bound->kernel->parameters.items[input].array;
    int64_t shift = bound->views[input].first / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
    ir_value *offset = &bound->slots[array->first_slot];
    ir_value unshifted = *offset;
    offset->i -= shift / ir_type_bytes(array->type);
    if (call_passes_guards(bound, &playing->played->list))
        return shift;
    *offset = unshifted;
    return 0;
}

static oclk_status copy_input(const player *playing, int input)
{
    command_chain *chain = playing->chain;
    call_view *view = &playing->bound->views[input];
    int64_t shift = shift_input(playing, input);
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
                                playing->bound->kernel->parameters.items[input].name);
    chain_advance(chain, event);
    chain->wants_event = true;
    view->buffer = view->copy.buffer;
    return OCLK_OK;
}

/* Setting an argument is dear in some drivers, so a scalar that is as it was is left alone. A buffer never is: its
 * address may be one that was released. */
static cl_int set_arguments(const player *playing, const launch_step *step, program_entry *entry)
{
    cl_uint position = 0;
    list_each (buffer, step->buffers) {
        cl_mem memory = buffer->is_scratch ? playing->scratch : playing->bound->views[buffer->position].buffer;
        cl_int code = clSetKernelArg(entry->kernel, position++, sizeof(cl_mem), &memory);
        if (code != CL_SUCCESS)
            return code;
    }
    for (int k = 0; k < step->scalars.count; k++) {
        const launch_scalar *scalar = &step->scalars.items[k];
        ir_value value = ir_formula_run(scalar->value, playing->bound->slots);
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

static cl_int enqueue_launch(const player *playing, const launch_step *step, size_t items, bool is_last)
{
    command_chain *chain = playing->chain;
    program *code = playing->played->code;
    program_entry *entry = &code->entries[step->entry];
    size_t group_size = (size_t)step->group_size;
    cl_event event = NULL;

    pthread_mutex_lock(&code->lock);
    bool is_first = code->unsaved && !entry->first_launch;
    bool needs_event = is_first || !chain->in_order || (is_last && chain->wants_event);
    cl_int outcome = set_arguments(playing, step, entry);
    if (outcome == CL_SUCCESS)
        outcome = clEnqueueNDRangeKernel(chain->queue, entry->kernel, 1, NULL, &items, &group_size, chain->wait_count,
                                         chain->wait_list, needs_event ? &event : NULL);
    if (outcome == CL_SUCCESS && is_first && clRetainEvent(event) == CL_SUCCESS)
        entry->first_launch = event;
    pthread_mutex_unlock(&code->lock);

    if (outcome == CL_SUCCESS) {
        chain_advance(chain, event);
        chain->has_launched = true;
    }
    return outcome;
}

static oclk_status launch(const player *playing, const launch_step *step, bool is_last)
{
    int64_t groups = ir_formula_run(step->groups, playing->bound->slots).i;
    if (groups <= 0)
        return OCLK_OK;
    size_t items;
    cl_int code = __builtin_mul_overflow(groups, step->group_size, &items)
                      ? CL_INVALID_GLOBAL_WORK_SIZE
                      : enqueue_launch(playing, step, items, is_last);
    if (code == CL_SUCCESS)
        return OCLK_OK;
    variant *played = playing->played;
    if (played->origin != OCLK_ORIGIN_GIVEN &&
        (code == CL_INVALID_WORK_GROUP_SIZE || code == CL_INVALID_WORK_ITEM_SIZE || code == CL_OUT_OF_RESOURCES))
        played->refused = true;
    return error_set_opencl(playing->error, code,
                            "launching kernel '%s' as %" PRId64 " groups of %d, with the setting '%s',",
                            playing->bound->kernel->name, groups, step->group_size, played->list.setting);
}

static oclk_status play_steps(const player *playing, const launch_steps *steps, bool ends_call)
{
    ir_value *slots = playing->bound->slots;
    oclk_status status = OCLK_OK;
    for (int k = 0; k < steps->count && !status; k++) {
        const launch_step *step = &steps->items[k];
        bool is_last = ends_call && k == steps->count - 1;
        if (!step->is_repeat) {
            status = launch(playing, step, is_last);
            continue;
        }
        int64_t hi = step->body.count ? ir_formula_run(step->hi, slots).i : INT64_MIN;
        for (int64_t round = ir_formula_run(step->lo, slots).i; round < hi && !status; round++) {
            slots[step->index_slot].i = round;
            status = play_steps(playing, &step->body, is_last && round == hi - 1);
        }
    }
    return status;
}

static oclk_status find_scratch(player *playing, scratch_lease *lease)
{
    size_t bytes = 0;
    oclk_status status =
        lay_out_scratch(playing->bound, playing->context, &playing->played->list, &bytes, playing->error);
    if (status || !bytes) {
        playing->scratch = NULL;
        return status;
    }
    if (playing->scratch)
        return call_check_scratch(playing->bound, playing->context, playing->scratch, bytes, playing->error);
    status = scratch_take(playing->context, bytes, ordered_queue(playing->chain), lease, playing->error);
    playing->scratch = lease->buffer;
    playing->chain->wants_event = true;
    return status;
}

oclk_status play(oclk_context *context, variant *played, call *bound, command_chain *chain, cl_mem scratch,
                 oclk_error *error)
{
    player playing = {context, played, bound, chain, scratch, error};
    int inputs = bound->has_overlap ? bound->kernel->parameters.count : 0;
    scratch_lease lease = {0};
    oclk_status status = find_scratch(&playing, &lease);
    for (int k = 0; k < inputs && !status; k++)
        if (call_must_copy(bound, &played->list, k))
            status = copy_input(&playing, k);
    if (!status)
        status = play_steps(&playing, &played->list.steps, true);
    if (!status)
        status = chain_cover(chain, error);

    cl_event last_use = status ? NULL : chain->last;
    scratch_return(context, &lease, ordered_queue(chain), last_use);
    for (int k = 0; k < inputs; k++)
        scratch_return(context, &bound->views[k].copy, ordered_queue(chain), last_use);
    return status;
}
