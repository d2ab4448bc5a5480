#include "runtime/call.h"

#include "ir/bind.h"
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
    /* Even an `out` array may be read: by a later statement, or to gather into it. */
    if (facts->flags & CL_MEM_WRITE_ONLY)
        return error_set(error, OCLK_ERROR_ARGUMENT,
                         "the buffer of argument '%s' is write-only, but kernels read their outputs as well as their "
                         "inputs: use CL_MEM_READ_WRITE",
                         name);
    if (view->base & (ir_type_bytes(parameter->array->type) - 1))
        return error_set(error, OCLK_ERROR_ARGUMENT,
                         "the host memory of argument '%s' is not aligned to the %d bytes of its elements", name,
                         ir_type_bytes(parameter->array->type));
    return OCLK_OK;
}

static oclk_status place(call *bound, const oclk_context *context, int position, bool planning, oclk_error *error)
{
    const ir_parameter *parameter = &bound->kernel->parameters.items[position];
    const oclk_arg *arg = &bound->args[position];
    call_view *view = &bound->views[position];
    ir_interval reach;
    oclk_status status = ir_bind_reach(parameter->name, arg, &reach, error);
    if (status || reach.max < reach.min)
        return status;
    if (is_output(parameter) && view_may_overlap_itself(arg))
        return error_set(error, OCLK_ERROR_ARGUMENT,
                         "argument '%s' is an output, but with its strides two of its elements may overlap",
                         parameter->name);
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
    int64_t size = ir_type_bytes(parameter->type);
    view->first = reach.min * size;
    view->last = reach.max * size + size - 1;
    bound->aligned &= view->base % 16 == 0;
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

oclk_status call_bind(call *bound, const oclk_context *context, const ir_kernel *kernel, const oclk_arg *args,
                      bool planning, oclk_error *error)
{
    size_t count = (size_t)kernel->parameters.count;
    bound->kernel = kernel;
    bound->args = args;
    bound->aligned = true;
    bound->has_overlap = false;
    bound->views = call_allocate(bound, count, sizeof *bound->views);
    if (!bound->views)
        return error_memory(error);
    memset(bound->views, 0, count * sizeof *bound->views);
    oclk_status status = call_reserve_slots(bound, kernel->slot_count + SPARE_SLOTS, error);
    if (!status)
        status = ir_bind(kernel, args, bound->slots, error);
    for (int k = 0; k < kernel->parameters.count && !status; k++)
        if (kernel->parameters.items[k].array)
            status = place(bound, context, k, planning, error);
    return status ? status : find_overlaps(bound, error);
}

bool call_passes_guards(const call *bound, const launch_list *list)
{
    list_each (guard, list->guards)
        if (!ir_formula_run(*guard, bound->slots).i)
            return false;
    return true;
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
