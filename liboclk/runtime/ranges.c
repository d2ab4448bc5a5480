#include "runtime/ranges.h"

#include "base/deep.h"
#include "base/random.h"
#include "ir/value/interval.h"
#include "runtime/ahead.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { INNER_SAMPLES = 64 };

typedef struct making {
    plan_ranges *ranges;
    arena *pool;
    variant_request request;
    const oclk_plan_options *options;
} making;

/* The slot of a size or an integer scalar, and the values that it can have. Fails if there is none of that name. */
static int find_slot(arena *pool, const ir_kernel *kernel, const char **name, ir_interval *limits)
{
    text known = {.pool = pool};
    *limits = (ir_interval){0, IR_MAX_EXTENT};
    list_each (size, kernel->sizes) {
        if (strcmp((*size)->name, *name) == 0) {
            *name = (*size)->name;
            return (*size)->slot;
        }
        text_format(&known, " %s", (*size)->name);
    }
    list_each (parameter, kernel->parameters) {
        if (parameter->array || !ir_type_is_integer(parameter->type))
            continue;
        if (strcmp(parameter->name, *name) == 0) {
            ir_interval own = interval_of_type(parameter->type);
            *limits = (ir_interval){int_max(own.min, -IR_MAX_EXTENT), int_min(own.max, IR_MAX_EXTENT)};
            *name = parameter->name;
            return parameter->parts[0]->slot;
        }
        text_format(&known, " %s", parameter->name);
    }
    arena_fail(pool, OCLK_ERROR_ARGUMENT, "kernel '%s' has no size or integer scalar '%.60s'; it has%s", kernel->name,
               *name, known.length ? text_string(&known) : " none");
}

static void read_range(const making *m, oclk_range range)
{
    plan_ranges *ranges = m->ranges;
    if (!range.name)
        arena_fail(m->pool, OCLK_ERROR_ARGUMENT, "the name of range %d is NULL", ranges->count);
    ir_interval limits;
    int slot = find_slot(m->pool, m->request.typed->kernel, &range.name, &limits);
    if (ranges->whole.bounds[slot].multiple)
        arena_fail(m->pool, OCLK_ERROR_ARGUMENT, "%s has two ranges", range.name);
    if (range.least > range.greatest || range.least < limits.min || range.greatest > limits.max)
        arena_fail(m->pool, OCLK_ERROR_ARGUMENT,
                   "the range of %s is %" PRId64 " to %" PRId64 ", but must rise, and lie within %" PRId64
                   " to %" PRId64,
                   range.name, range.least, range.greatest, limits.min, limits.max);
    ranges->whole.bounds[slot] = (slot_bounds){range.least, range.greatest, 1};
    ranges->whole.typical[slot].i = range.greatest;
    ranges->slots[ranges->count] = slot;
    ranges->given[ranges->count++] = range;
}

static oclk_status check_inside(const plan_ranges *ranges, const ir_value *slots, oclk_error *error)
{
    for (int k = 0; k < ranges->count; k++) {
        const oclk_range *range = &ranges->given[k];
        int64_t value = slots[ranges->slots[k]].i;
        if (value < range->least || value > range->greatest)
            return error_set(error, OCLK_ERROR_ARGUMENT,
                             "%s is %" PRId64 ", outside the plan's range of %" PRId64 " to %" PRId64, range->name,
                             value, range->least, range->greatest);
    }
    return OCLK_OK;
}

bool ranges_free_extent(const plan_ranges *ranges, const ir_array *array, int axis)
{
    for (int k = 0; k < ranges->count; k++)
        if (ir_formula_reads(array->extent_formulas[axis], ranges->slots[k]))
            return true;
    return false;
}

bool ranges_free_stride(const plan_ranges *ranges, const ir_array *array, int axis)
{
    return ranges->whole.bounds[array->first_slot + 1 + axis].multiple != 0;
}

static int64_t parts_of(const ir_parameter *parameter)
{
    return parameter->type == parameter->array->type ? 1 : 2;
}

int64_t ranges_stride(const plan_ranges *ranges, const ir_parameter *parameter, int axis)
{
    return ranges->whole.typical[parameter->array->first_slot + 1 + axis].i / parts_of(parameter);
}

/* Lays an array out as it would be at the greatest sizes. From its innermost axis whose extent may change, the strides
 * further out are free: a cache's view keeps them, and a dense array's grow with it. */
static void lay_out(const making *m, const ir_parameter *parameter, const oclk_arg *arg)
{
    const ir_array *array = parameter->array;
    ir_value *strides = m->ranges->whole.typical + array->first_slot + 1;
    int order[OCLK_MAX_RANK], count = 0;
    bool is_empty = false;
    for (int axis = 0; axis < arg->rank; axis++)
        is_empty |= arg->extents[axis] == 0;
    for (int axis = arg->rank; axis-- > 0;) {
        /* Binding replaces a stride that the example does not use, but other calls will use it. */
        bool is_free = ranges_free_extent(m->ranges, array, axis);
        if (!is_free && arg->extents[axis] <= 1)
            continue;
        if (arg->strides[axis] >= -IR_MAX_EXTENT && arg->strides[axis] <= IR_MAX_EXTENT &&
            (arg->strides[axis] || !is_empty))
            strides[axis].i = arg->strides[axis] * parts_of(parameter);
        int at = count++;
        for (; at > 0 && llabs(strides[order[at - 1]].i) > llabs(strides[axis].i); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    int64_t unit = 0;
    double span = 0;
    for (const int *axis = order; axis < order + count; axis++) {
        int64_t magnitude = llabs(strides[*axis].i);
        if (unit && magnitude) {
            magnitude = (int64_t)fmin(fmax((double)magnitude, span), (double)IR_MAX_EXTENT);
            unit = int_gcd(unit, magnitude);
            strides[*axis].i = strides[*axis].i < 0 ? -magnitude : magnitude;
            m->ranges->whole.bounds[array->first_slot + 1 + *axis] = (slot_bounds){-magnitude, magnitude, unit};
        }
        if (!unit && ranges_free_extent(m->ranges, array, *axis))
            unit = magnitude;
        span = (double)magnitude * (double)ir_formula_run(array->extent_formulas[*axis], m->ranges->whole.typical).i;
    }
}

static void make_partition(void *data)
{
    const making *m = data;
    plan_ranges *ranges = m->ranges;
    const call *bound = m->request.bound;
    const ir_kernel *kernel = bound->kernel;
    if (m->options->range_count > MOST_RANGES)
        arena_fail(m->pool, OCLK_ERROR_UNSUPPORTED, "a plan may have %d ranges, and this has %zu", MOST_RANGES,
                   m->options->range_count);
    ranges->whole =
        (call_set){CALLS_IN_RANGES, arena_copy(m->pool, bound->slots, (size_t)kernel->slot_count, sizeof(ir_value)),
                   arena_array(m->pool, slot_bounds, kernel->slot_count), false};
    for (size_t k = 0; k < m->options->range_count; k++)
        read_range(m, m->options->ranges[k]);
    oclk_error error;
    if (check_inside(ranges, bound->slots, &error))
        arena_fail_with(m->pool, &error);
    for (int k = 0; k < kernel->parameters.count; k++)
        if (kernel->parameters.items[k].array)
            lay_out(m, &kernel->parameters.items[k], &bound->args[k]);
    compile_request whole = {kernel,
                             ranges->whole.typical,
                             context_target(m->request.context),
                             m->request.setting,
                             .aligned = bound->aligned,
                             .calls = &ranges->whole};
    partition cut = partition_create(m->pool, &whole);
    ranges->variants = arena_array(m->pool, variant *, cut.pieces.count);
    ranges->cut = cut;
}

static oclk_status build_piece(plan_ranges *ranges, variant_request request, int piece, oclk_error *error)
{
    const ir_kernel *kernel = request.typed->kernel;
    void *room = call_allocate(request.bound, shape_room(kernel), 1);
    if (!room)
        return error_memory(error);
    request.calls = &ranges->cut.pieces.items[piece];
    request.setting = request.calls->kind == CALLS_GENERAL ? NULL : request.setting;
    memcpy(request.bound->slots, request.calls->typical, (size_t)kernel->slot_count * sizeof(ir_value));
    request.shape = shape_describe(kernel, request.bound->slots, room);
    return variant_create(&request, &ranges->variants[piece], error);
}

/* The piece whose guards hold, or the general one. The call has room for the slots of all. */
static variant *variant_for(const plan_ranges *ranges, const call *bound)
{
    variant *own = ranges->variants[partition_find(&ranges->cut, bound->slots)];
    if (!own->list.needs_elements)
        return own;
    list_each (parameter, bound->kernel->parameters)
        for (int axis = 0; parameter->array && axis < parameter->array->rank; axis++)
            if (ir_formula_run(parameter->array->extent_formulas[axis], bound->slots).i <= 0 &&
                !script_serves(&own->ready, bound))
                return ranges->variants[ranges->cut.pieces.count - 1];
    return own;
}

/* Puts in the slots a corner of the ranges, or past those a call at random, with small sizes as likely as large. */
static void take_sample(const plan_ranges *ranges, int number, uint64_t *seed, ir_value *slots)
{
    for (int k = 0; k < ranges->count; k++) {
        const oclk_range *range = &ranges->given[k];
        double length = (double)(range->greatest - range->least);
        int64_t inside = range->least + (int64_t)fmin(pow(length + 2, random_unit(seed)) - 1, length);
        slots[ranges->slots[k]].i = number >> ranges->count ? inside : number >> k & 1 ? range->greatest : range->least;
    }
}

/* Finds the most scratch that a call needs, and has the driver make all the machine code that one may. */
static oclk_status prepare_calls(plan_ranges *ranges, const variant_request *request, oclk_error *error)
{
    call *bound = request->bound;
    oclk_status status = OCLK_OK;
    uint64_t seed = 1;
    int samples = (1 << ranges->count) + INNER_SAMPLES;
    for (int k = 0; k < ranges->cut.pieces.count + samples && !status; k++) {
        bool is_piece = k < ranges->cut.pieces.count;
        const ir_value *typical = is_piece ? ranges->cut.pieces.items[k].typical : ranges->whole.typical;
        memcpy(bound->slots, typical, (size_t)bound->kernel->slot_count * sizeof(ir_value));
        if (!is_piece)
            take_sample(ranges, k - ranges->cut.pieces.count, &seed, bound->slots);
        variant *chosen = variant_for(ranges, bound);
        size_t bytes = 0;
        status = script_lay_out_scratch(&chosen->ready, bound, request->context, &bytes, error);
        ranges->scratch_bytes = bytes > ranges->scratch_bytes ? bytes : ranges->scratch_bytes;
        if (!status)
            status = ahead_make_code(request->context, chosen, bound->slots, error);
    }
    /* A launch may have had no groups in any sample. */
    for (int k = 0; k < ranges->cut.pieces.count && !status; k++)
        status = ahead_make_code(request->context, ranges->variants[k], NULL, error);
    return status;
}

oclk_status ranges_create(plan_ranges *ranges, arena *pool, variant_request request, const oclk_plan_options *options,
                          oclk_error *error)
{
    if (!options->ranges)
        return error_null(error, "ranges");
    oclk_status status = arena_run_deep(pool, make_partition, &(making){ranges, pool, request, options}, error);
    for (int piece = 0; !status && piece < ranges->cut.pieces.count; piece++)
        status = build_piece(ranges, request, piece, error);
    return status ? status : prepare_calls(ranges, &request, error);
}

void ranges_release(plan_ranges *ranges, oclk_context *context)
{
    for (int piece = 0; piece < ranges->cut.pieces.count; piece++)
        variant_release(context, ranges->variants[piece]);
}

/* Binding makes up the strides that a call does not use, and guards expect the planned ones. */
static void restore_unused_strides(const plan_ranges *ranges, call *bound)
{
    for (int k = 0; k < bound->kernel->parameters.count; k++) {
        const ir_array *array = bound->kernel->parameters.items[k].array;
        bool is_empty = bound->views[k].last < bound->views[k].first;
        for (int axis = 0; array && axis < bound->args[k].rank; axis++)
            if (is_empty || bound->args[k].extents[axis] == 1)
                bound->slots[array->first_slot + 1 + axis] = ranges->whole.typical[array->first_slot + 1 + axis];
    }
}

oclk_status ranges_choose(const plan_ranges *ranges, call *bound, variant **chosen, oclk_error *error)
{
    oclk_status status = check_inside(ranges, bound->slots, error);
    list_each (size, bound->kernel->sizes) {
        int slot = (*size)->slot;
        if (!status && !ranges->whole.bounds[slot].multiple && bound->slots[slot].i != ranges->whole.typical[slot].i)
            status = error_set(error, OCLK_ERROR_ARGUMENT,
                               "%s is %" PRId64 ", but the plan has no range for it, and was made for %" PRId64,
                               (*size)->name, bound->slots[slot].i, ranges->whole.typical[slot].i);
    }
    for (int piece = 0; piece < ranges->cut.pieces.count && !status; piece++)
        status = call_reserve_slots(bound, ranges->variants[piece]->list.slot_count, error);
    if (status)
        return status;
    restore_unused_strides(ranges, bound);
    *chosen = variant_for(ranges, bound);
    return OCLK_OK;
}
