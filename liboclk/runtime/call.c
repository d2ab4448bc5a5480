#include "runtime/call.h"

#include "ir/array/bind.h"
#include "runtime/overlap.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* OpenCL aligns its own buffers at least this well. */
enum { BUFFER_ALIGNMENT = 128, SPARE_SLOTS = 16 };

struct call_spill {
    struct call_spill *next;
    alignas(max_align_t) unsigned char bytes[];
};

void call_begin(call *made)
{
    memset(made, 0, offsetof(call, room));
}

void call_end(call *ended)
{
    while (ended->spills) {
        struct call_spill *next = ended->spills->next;
        free(ended->spills);
        ended->spills = next;
    }
}

void *call_allocate(call *owner, size_t count, size_t size)
{
    size_t bytes = (count * size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (bytes <= sizeof owner->room - owner->used) {
        owner->used += bytes;
        return owner->room + owner->used - bytes;
    }
    struct call_spill *spill = malloc(sizeof *spill + bytes);
    if (!spill)
        return NULL;
    spill->next = owner->spills;
    owner->spills = spill;
    return spill->bytes;
}

oclk_status call_reserve_slots(call *bound, int count, oclk_error *error)
{
    if (count <= bound->slot_capacity)
        return OCLK_OK;
    ir_value *slots = call_allocate(bound, (size_t)count, sizeof *slots);
    if (!slots)
        return error_memory(error);
    memset(slots, 0, (size_t)count * sizeof *slots);
    if (bound->slot_capacity)
        memcpy(slots, bound->slots, (size_t)bound->slot_capacity * sizeof *slots);
    bound->slots = slots;
    bound->slot_capacity = count;
    return OCLK_OK;
}

typedef struct buffer_facts {
    cl_context context;
    cl_mem_flags flags;
    size_t size;
} buffer_facts;

/* Asked at every call, since a new buffer may have the address of one that was released. */
static cl_int locate(cl_mem buffer, buffer_facts *facts, call_view *view)
{
    cl_mem parent = NULL;
    size_t origin = 0;
    void *host = NULL;
    cl_int code = clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof(cl_context), &facts->context, NULL);
    if (code == CL_SUCCESS)
        code = clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof facts->size, &facts->size, NULL);
    if (code == CL_SUCCESS)
        code = clGetMemObjectInfo(buffer, CL_MEM_FLAGS, sizeof facts->flags, &facts->flags, NULL);
    if (code == CL_SUCCESS)
        code = clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, NULL);
    cl_mem_flags root_flags = facts->flags;
    if (code == CL_SUCCESS && parent)
        code = clGetMemObjectInfo(buffer, CL_MEM_OFFSET, sizeof origin, &origin, NULL);
    if (code == CL_SUCCESS && parent)
        code = clGetMemObjectInfo(parent, CL_MEM_FLAGS, sizeof root_flags, &root_flags, NULL);
    cl_mem root = parent ? parent : buffer;
    if (code == CL_SUCCESS && (root_flags & CL_MEM_USE_HOST_PTR))
        code = clGetMemObjectInfo(root, CL_MEM_HOST_PTR, sizeof host, &host, NULL);
    view->buffer = buffer;
    view->root = host ? NULL : root;
    view->base = (int64_t)((uintptr_t)host + origin);
    return code;
}

static bool is_output(const ir_parameter *parameter)
{
    return parameter->array && parameter->array->role != IR_ROLE_IN;
}

static oclk_status check_buffer(const ir_parameter *parameter, const call_view *view, const buffer_facts *facts,
                                oclk_error *error)
{
    const char *name = parameter->name;
    int64_t size = ir_type_bytes(parameter->type);
    if ((uint64_t)view->last >= facts->size)
        return error_set(error, OCLK_ERROR_ARGUMENT,
                         "argument '%s' runs past the end of its buffer: it needs %" PRId64 " elements (%" PRId64
                         " bytes), and the buffer has %zu (%zu bytes)",
                         name, (view->last + 1) / size, view->last + 1, facts->size / (size_t)size, facts->size);
    if (is_output(parameter) && (facts->flags & CL_MEM_READ_ONLY))
        return error_set(error, OCLK_ERROR_ARGUMENT, "argument '%s' is an output, but its buffer is read-only", name);
    if (!is_output(parameter) && (facts->flags & CL_MEM_WRITE_ONLY))
        return error_set(error, OCLK_ERROR_ARGUMENT, "argument '%s' is an input, but its buffer is write-only", name);
    if (view->base & (ir_type_bytes(parameter->array->type) - 1))
        return error_set(error, OCLK_ERROR_ARGUMENT,
                         "the host memory of argument '%s' is not aligned to the %d bytes of its elements", name,
                         ir_type_bytes(parameter->array->type));
    return OCLK_OK;
}

/* All that can be known of a view without its buffer. */
static oclk_status measure(const ir_parameter *parameter, const oclk_arg *arg, call_view *view, oclk_error *error)
{
    *view = (call_view){.last = -1};
    ir_interval reach = {0, -1};
    oclk_status status = parameter->array ? ir_bind_reach(parameter->name, arg, &reach, error) : OCLK_OK;
    if (status || reach.max < reach.min)
        return status;
    if (is_output(parameter) && view_may_overlap_itself(arg))
        return error_set(error, OCLK_ERROR_ARGUMENT,
                         "argument '%s' is an output, but with its strides two of its elements may overlap",
                         parameter->name);
    int64_t size = ir_type_bytes(parameter->type);
    view->first = reach.min * size;
    view->last = reach.max * size + size - 1;
    return OCLK_OK;
}

static oclk_status place(call *bound, const oclk_context *context, int position, bool planning, oclk_error *error)
{
    const ir_parameter *parameter = &bound->kernel->parameters.items[position];
    const oclk_arg *arg = &bound->args[position];
    call_view *view = &bound->views[position];
    if (!arg->buffer)
        return planning ? OCLK_OK
                        : error_set(error, OCLK_ERROR_ARGUMENT, "the buffer of argument '%s' is NULL", parameter->name);

    buffer_facts facts = {0};
    cl_int code = locate(arg->buffer, &facts, view);
    if (code != CL_SUCCESS)
        return error_set_opencl(error, code, "asking about the buffer of argument '%s'", parameter->name);
    if (facts.context != context->opencl)
        return error_set(error, OCLK_ERROR_ARGUMENT, "the buffer of argument '%s' belongs to another OpenCL context",
                         parameter->name);
    bound->aligned &= view->base % 16 == 0;
    view->is_write_only = facts.flags & CL_MEM_WRITE_ONLY;
    bound->has_write_only |= view->is_write_only;
    return check_buffer(parameter, view, &facts, error);
}

static bool spans_meet(const call_view *a, const call_view *b)
{
    return a->buffer && b->buffer && a->root == b->root && a->base + a->first <= b->base + b->last &&
           b->base + b->first <= a->base + a->last;
}

static bool may_overlap(const call *bound, int one, int other)
{
    const call_view *a = &bound->views[one];
    const call_view *b = &bound->views[other];
    return spans_meet(a, b) &&
           views_may_overlap(&bound->args[one], a->base + a->first, &bound->args[other], b->base + b->first);
}

static oclk_status find_overlaps(call *bound, oclk_error *error)
{
    const ir_parameter *parameters = bound->kernel->parameters.items;
    int count = bound->kernel->parameters.count;
    for (int output = 0; output < count; output++) {
        for (int other = 0; is_output(&parameters[output]) && other < count; other++) {
            if (other == output || !may_overlap(bound, output, other))
                continue;
            if (is_output(&parameters[other]))
                return error_set(error, OCLK_ERROR_ARGUMENT, "the outputs '%s' and '%s' may overlap",
                                 parameters[output].name, parameters[other].name);
            bound->views[other].overlaps_output = true;
            bound->has_overlap = true;
        }
    }
    return OCLK_OK;
}

static oclk_status prepare(call *bound, const ir_kernel *kernel, const oclk_arg *args, int slot_count,
                           oclk_error *error)
{
    bound->kernel = kernel;
    bound->args = args;
    bound->aligned = true;
    bound->has_overlap = bound->has_write_only = false;
    bound->views = call_allocate(bound, (size_t)kernel->parameters.count, sizeof *bound->views);
    return bound->views ? call_reserve_slots(bound, slot_count, error) : error_memory(error);
}

static oclk_status place_all(call *bound, const oclk_context *context, bool planning, oclk_error *error)
{
    oclk_status status = OCLK_OK;
    for (int k = 0; k < bound->kernel->parameters.count && !status; k++)
        if (bound->views[k].first <= bound->views[k].last)
            status = place(bound, context, k, planning, error);
    return status ? status : find_overlaps(bound, error);
}

oclk_status call_bind(call *bound, const oclk_context *context, const ir_kernel *kernel, const oclk_arg *args,
                      bool planning, oclk_error *error)
{
    oclk_status status = prepare(bound, kernel, args, kernel->slot_count + SPARE_SLOTS, error);
    if (!status)
        status = ir_bind(kernel, args, bound->slots, error);
    for (int k = 0; k < kernel->parameters.count && !status; k++)
        status = measure(&kernel->parameters.items[k], &args[k], &bound->views[k], error);
    return status ? status : place_all(bound, context, planning, error);
}

oclk_status call_check_reads(const call *bound, const launch_steps *steps, oclk_error *error)
{
    list_each (step, *steps) {
        list_each (buffer, step->buffers)
            if (!buffer->is_scratch && buffer->is_read && bound->views[buffer->position].is_write_only)
                return error_set(error, OCLK_ERROR_ARGUMENT,
                                 "the buffer of output '%s' is write-only, but the kernel reads it too: use "
                                 "CL_MEM_READ_WRITE",
                                 bound->kernel->parameters.items[buffer->position].name);
        oclk_status status = call_check_reads(bound, &step->body, error);
        if (status)
            return status;
    }
    return OCLK_OK;
}

static bool reads_scalar(const ir_formula *formula, const ir_parameter *scalar)
{
    return ir_formula_reads(formula, scalar->parts[0]->slot) ||
           (scalar->parts[1] && ir_formula_reads(formula, scalar->parts[1]->slot));
}

static bool is_checked(const ir_kernel *kernel, const ir_parameter *scalar)
{
    bool checked = false;
    list_each (requirement, kernel->requirements)
        checked |= reads_scalar(requirement->holds, scalar);
    list_each (array, kernel->arrays)
        for (int axis = 0; axis < (*array)->rank; axis++)
            checked |= reads_scalar((*array)->extent_formulas[axis], scalar);
    return checked;
}

call_pattern call_remember(arena *pool, const call *bound, int slot_count)
{
    const ir_kernel *kernel = bound->kernel;
    size_t count = (size_t)kernel->parameters.count;
    call_pattern pattern = {kernel,
                            arena_copy(pool, bound->args, count, sizeof(oclk_arg)),
                            arena_copy(pool, bound->slots, (size_t)slot_count, sizeof(ir_value)),
                            slot_count,
                            arena_array(pool, call_view, count),
                            arena_array(pool, bool, count)};
    for (size_t k = 0; k < count; k++) {
        pattern.views[k] = (call_view){.first = bound->views[k].first, .last = bound->views[k].last};
        pattern.is_free[k] = !kernel->parameters.items[k].array && !is_checked(kernel, &kernel->parameters.items[k]);
    }
    return pattern;
}

static bool is_same_but_for_buffer(const oclk_arg *a, const oclk_arg *b)
{
    return memcmp(a, b, offsetof(oclk_arg, buffer)) == 0 &&
           memcmp(&a->offset, &b->offset, sizeof *a - offsetof(oclk_arg, offset)) == 0;
}

bool call_fits(const call_pattern *pattern, const oclk_arg *args)
{
    for (int k = 0; k < pattern->kernel->parameters.count; k++)
        if (!pattern->is_free[k] && !is_same_but_for_buffer(&args[k], &pattern->args[k]))
            return false;
    return true;
}

oclk_status call_bind_like(call *bound, const oclk_context *context, const call_pattern *pattern, const oclk_arg *args,
                           oclk_error *error)
{
    const ir_kernel *kernel = pattern->kernel;
    oclk_status status = prepare(bound, kernel, args, pattern->slot_count + 1, error);
    if (status)
        return status;
    memcpy(bound->slots, pattern->slots, (size_t)pattern->slot_count * sizeof *bound->slots);
    memcpy(bound->views, pattern->views, (size_t)kernel->parameters.count * sizeof *bound->views);
    for (int k = 0; k < kernel->parameters.count && !status; k++)
        if (pattern->is_free[k] && !is_same_but_for_buffer(&args[k], &pattern->args[k]))
            status = ir_bind_scalar(&kernel->parameters.items[k], &args[k], bound->slots, error);
    return status ? status : place_all(bound, context, false, error);
}

static bool is_same_view(const oclk_arg *a, const oclk_arg *b)
{
    bool same = a->buffer == b->buffer && a->offset == b->offset && a->rank == b->rank &&
                oclk_type_size(a->type) == oclk_type_size(b->type);
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->extents[axis] == b->extents[axis] && (a->extents[axis] == 1 || a->strides[axis] == b->strides[axis]);
    return same;
}

/* Outputs are disjoint, so an input that is the very same view as one of them overlaps no other. */
bool call_must_copy(const call *bound, const launch_list *list, int input)
{
    if (!bound->views[input].overlaps_output)
        return false;
    list_each (pair, list->in_place)
        if (pair->input == input && is_same_view(&bound->args[input], &bound->args[pair->output]))
            return false;
    return true;
}

oclk_status call_check_scratch(const call *bound, const oclk_context *context, cl_mem scratch, size_t bytes,
                               oclk_error *error)
{
    buffer_facts facts = {0};
    call_view view = {.last = (int64_t)bytes - 1};
    cl_int code = locate(scratch, &facts, &view);
    if (code != CL_SUCCESS)
        return error_set_opencl(error, code, "asking about the scratch buffer");
    if (facts.context != context->opencl)
        return error_set(error, OCLK_ERROR_ARGUMENT, "the scratch buffer belongs to another OpenCL context");
    if (facts.size < bytes)
        return error_set(error, OCLK_ERROR_ARGUMENT, "the scratch buffer has %zu bytes, and this call needs %zu",
                         facts.size, bytes);
    if (facts.flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY))
        return error_set(error, OCLK_ERROR_ARGUMENT, "the scratch buffer is read-only or write-only");
    if (view.base % BUFFER_ALIGNMENT)
        return error_set(error, OCLK_ERROR_ARGUMENT, "the scratch buffer's host memory is not aligned to %d bytes",
                         BUFFER_ALIGNMENT);
    for (int k = 0; k < bound->kernel->parameters.count; k++)
        if (spans_meet(&view, &bound->views[k]))
            return error_set(error, OCLK_ERROR_ARGUMENT, "the scratch buffer overlaps argument '%s'",
                             bound->kernel->parameters.items[k].name);
    return OCLK_OK;
}
