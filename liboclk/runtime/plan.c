/* The public ways to run a kernel: at once, or through a plan. */
#include "ir/array/bind.h"
#include "runtime/ahead.h"
#include "runtime/kernel.h"
#include "runtime/play.h"
#include "runtime/ranges.h"
#include "runtime/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LAUNCH_ATTEMPTS = 12 };

struct oclk_plan {
    oclk_kernel *kernel;
    variant *chosen;    /* over ranges, that of their largest calls */
    plan_ranges ranges; /* with a count of 0 if it has none */
    oclk_plan_options options;
    atomic_llong calls; /* counted only while recording */
    size_t scratch_bytes;
    arena pool;
    call_pattern planned;
};

/* Starting again is safe unless a launch may have changed something that the call reads. */
static bool can_start_again(const call *bound, const command_chain *chain)
{
    bool reads_output = bound->has_overlap;
    list_each (parameter, bound->kernel->parameters)
        reads_output |= parameter->array && parameter->array->role == IR_ROLE_INOUT;
    return !chain->has_launched || !reads_output;
}

/* `*tried` is the variant that the device last refused, and becomes the one that it refuses now, if a smaller one
 * should be tried. Otherwise it becomes NULL. */
static oclk_status enqueue_once(oclk_kernel *kernel, const oclk_arg *args, size_t count, command_chain *chain,
                                variant **tried, oclk_error *error)
{
    call bound;
    call_begin(&bound);
    const instance *typed = NULL;
    variant *chosen = NULL;
    int64_t number = 0;
    oclk_status status = kernel_bind(kernel, &bound, args, count, false, &typed, error);
    if (!status)
        status = kernel_variant(kernel, typed, &bound, NULL, &chosen, &number, error);
    bool again = false;
    if (!status && chosen == *tried) {
        status = error->status;
    } else if (!status) {
        status = play(kernel->context, chosen, &bound, chain, NULL, error);
        if (!status)
            record_call(kernel, args, number, NULL);
        again = status && chosen->refused && can_start_again(&bound, chain);
    }
    variant_release(kernel->context, *tried);
    *tried = again ? chosen : NULL;
    if (!again)
        variant_release(kernel->context, chosen);
    call_end(&bound);
    return status;
}

oclk_status oclk_enqueue(oclk_kernel *kernel, cl_command_queue queue, const oclk_arg *args, size_t arg_count,
                         cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    if (!kernel) {
        chain_end(&(command_chain){0}, OCLK_ERROR_ARGUMENT, event);
        return error_null(error, "kernel");
    }
    /* Apart from `error`, which a call that succeeds in the end must leave alone. */
    oclk_error failure;
    command_chain chain;
    variant *tried = NULL;
    oclk_status status = chain_begin(&chain, kernel->context, queue, wait_count, wait_list, event != NULL, &failure);
    if (!status)
        status = enqueue_once(kernel, args, arg_count, &chain, &tried, &failure);
    for (int attempt = 1; tried && attempt < MAX_LAUNCH_ATTEMPTS; attempt++)
        status = enqueue_once(kernel, args, arg_count, &chain, &tried, &failure);
    variant_release(kernel->context, tried);
    chain_end(&chain, status, event);
    if (status && error)
        *error = failure;
    return status;
}

typedef struct planning {
    oclk_plan *plan;
    const call *bound;
} planning;

static void remember(void *data)
{
    oclk_plan *plan = ((planning *)data)->plan;
    const call *bound = ((planning *)data)->bound;
    plan->planned =
        call_remember(&plan->pool, bound, plan->chosen ? plan->chosen->list.slot_count : bound->kernel->slot_count);
    const char *setting = plan->options.setting;
    plan->options.setting = setting && *setting ? arena_format(&plan->pool, "%s", setting) : NULL;
}

static oclk_status plan_one_call(oclk_plan *plan, const instance *typed, call *bound, oclk_error *error)
{
    oclk_status status = kernel_variant(plan->kernel, typed, bound, plan->options.setting, &plan->chosen, NULL, error);
    if (!status)
        status =
            script_lay_out_scratch(&plan->chosen->ready, bound, plan->kernel->context, &plan->scratch_bytes, error);
    return status ? status : arena_run(&plan->pool, remember, &(planning){plan, bound}, error);
}

static oclk_status plan_over_ranges(oclk_plan *plan, const instance *typed, call *bound, oclk_error *error)
{
    oclk_status status = arena_run(&plan->pool, remember, &(planning){plan, bound}, error);
    variant_request request = {plan->kernel->context, typed, bound, .setting = plan->options.setting};
    if (!status)
        status = ranges_create(&plan->ranges, &plan->pool, request, &plan->options, error);
    if (status)
        return status;
    plan->options.ranges = plan->ranges.given;
    plan->scratch_bytes = plan->ranges.scratch_bytes;
    plan->chosen = plan->ranges.variants[0];
    plan->chosen->references++;
    return OCLK_OK;
}

static oclk_status fill_plan(oclk_plan *plan, const oclk_arg *args, size_t count, oclk_error *error)
{
    call bound;
    call_begin(&bound);
    const instance *typed = NULL;
    oclk_status status = kernel_bind(plan->kernel, &bound, args, count, true, &typed, error);
    if (!status)
        status = (plan->options.range_count ? plan_over_ranges : plan_one_call)(plan, typed, &bound, error);
    call_end(&bound);
    return status;
}

oclk_status oclk_plan_create(oclk_kernel *kernel, const oclk_arg *args, size_t arg_count,
                             const oclk_plan_options *options, oclk_plan **result, oclk_error *error)
{
    if (result)
        *result = NULL;
    if (!kernel || !result)
        return error_null(error, kernel ? "result" : "kernel");
    oclk_plan_options chosen;
    oclk_status status = options_read(&chosen, sizeof chosen, options, "oclk_plan_options", error);
    if (status)
        return status;
    oclk_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return error_memory(error);
    kernel_retain(kernel);
    plan->kernel = kernel;
    plan->options = chosen;
    status = fill_plan(plan, args, arg_count, error);
    if (status)
        oclk_plan_release(plan);
    else
        *result = plan;
    return status;
}

void oclk_plan_release(oclk_plan *plan)
{
    if (!plan)
        return;
    /* A plan that was never run has still been compiled. */
    if (plan->chosen && plan->planned.args && !plan->calls)
        record_call(plan->kernel, plan->planned.args, 1, &plan->options);
    ranges_release(&plan->ranges, plan->kernel->context);
    variant_release(plan->kernel->context, plan->chosen);
    oclk_kernel_release(plan->kernel);
    arena_release(&plan->pool);
    free(plan);
}

static oclk_status check_as_planned(const oclk_plan *plan, int position, const oclk_arg *arg, oclk_error *error)
{
    const ir_parameter *parameter = &plan->planned.kernel->parameters.items[position];
    const oclk_arg *planned = &plan->planned.args[position];
    const plan_ranges *ranges = &plan->ranges;
    bool empty = false;
    for (int axis = 0; axis < arg->rank; axis++) {
        if (arg->extents[axis] != planned->extents[axis] && !ranges_free_extent(ranges, parameter->array, axis))
            return error_set(error, OCLK_ERROR_ARGUMENT,
                             "axis %d of argument '%s' has the extent %" PRId64 ", but the plan was made for %" PRId64,
                             axis, parameter->name, arg->extents[axis], planned->extents[axis]);
        empty |= arg->extents[axis] == 0;
    }
    for (int axis = 0; axis < arg->rank && !empty; axis++) {
        int64_t stride = ranges->count ? ranges_stride(ranges, parameter, axis) : planned->strides[axis];
        if (arg->extents[axis] > 1 && arg->strides[axis] != stride &&
            !(ranges->count && ranges_free_stride(ranges, parameter->array, axis)))
            return error_set(error, OCLK_ERROR_ARGUMENT,
                             "axis %d of argument '%s' has the stride %" PRId64 ", but the plan was made for %" PRId64,
                             axis, parameter->name, arg->strides[axis], stride);
    }
    return OCLK_OK;
}

/* Names an argument that has changed since planning and that a failing guard reads. */
static const char *blame(const oclk_plan *plan, const variant *chosen, const call *bound)
{
    for (int k = 0; k < bound->kernel->parameters.count; k++) {
        const ir_parameter *parameter = &bound->kernel->parameters.items[k];
        if (bound->views[k].base % 16 && chosen->aligned)
            return parameter->name;
        int first = parameter->array ? parameter->array->first_slot : parameter->parts[0]->slot;
        for (int slot = first; slot <= first + (parameter->array ? parameter->array->rank : 0); slot++)
            list_each (guard, chosen->list.guards)
                if (bound->slots[slot].u != plan->planned.slots[slot].u && ir_formula_reads(*guard, slot) &&
                    !ir_formula_run(*guard, bound->slots).i)
                    return parameter->name;
    }
    return "?";
}

static oclk_status bind_afresh(const oclk_plan *plan, call *bound, const oclk_arg *args, variant **chosen,
                               oclk_error *error)
{
    const ir_kernel *kernel = plan->planned.kernel;
    oclk_status status = call_bind(bound, plan->kernel->context, kernel, args, false, error);
    if (!status)
        status = plan->ranges.count ? ranges_choose(&plan->ranges, bound, chosen, error)
                                    : call_reserve_slots(bound, plan->planned.slot_count, error);
    for (int k = 0; k < kernel->parameters.count && !status; k++)
        if (kernel->parameters.items[k].array)
            status = check_as_planned(plan, k, &args[k], error);
    return status;
}

static oclk_status bind_planned(const oclk_plan *plan, call *bound, const oclk_arg *args, size_t count,
                                variant **chosen, oclk_error *error)
{
    const ir_kernel *kernel = plan->planned.kernel;
    *chosen = plan->chosen;
    oclk_status status = ir_bind_count(kernel->name, kernel->parameters.count, args, count, error);
    if (!status)
        status = !plan->ranges.count && call_fits(&plan->planned, args)
                     ? call_bind_like(bound, plan->kernel->context, &plan->planned, args, error)
                     : bind_afresh(plan, bound, args, chosen, error);
    if (status || ((bound->aligned || !(*chosen)->aligned) && script_serves(&(*chosen)->ready, bound)))
        return status;
    return error_set(error, OCLK_ERROR_ARGUMENT,
                     "the plan relies on the alignment or the range of argument '%s' as it was planned: make a plan "
                     "for this call, or use oclk_enqueue()",
                     blame(plan, *chosen, bound));
}

oclk_status oclk_plan_enqueue(oclk_plan *plan, cl_command_queue queue, const oclk_arg *args, size_t arg_count,
                              cl_mem scratch, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                              oclk_error *error)
{
    if (!plan) {
        chain_end(&(command_chain){0}, OCLK_ERROR_ARGUMENT, event);
        return error_null(error, "plan");
    }
    call bound;
    call_begin(&bound);
    command_chain chain;
    variant *chosen = NULL;
    oclk_status status = chain_begin(&chain, plan->kernel->context, queue, wait_count, wait_list, event != NULL, error);
    if (!status)
        status = bind_planned(plan, &bound, args, arg_count, &chosen, error);
    if (!status)
        status = play(plan->kernel->context, chosen, &bound, &chain, scratch, error);
    if (!status && plan->kernel->context->record_file[0])
        record_call(plan->kernel, args, ++plan->calls, &plan->options);
    chain_end(&chain, status, event);
    call_end(&bound);
    return status;
}

size_t oclk_plan_scratch_bytes(const oclk_plan *plan)
{
    return plan ? plan->scratch_bytes : 0;
}

const char *oclk_plan_setting(const oclk_plan *plan)
{
    return plan ? plan->chosen->list.setting : "";
}

oclk_origin oclk_plan_origin(const oclk_plan *plan)
{
    return plan ? plan->chosen->origin : OCLK_ORIGIN_DEFAULT;
}

oclk_status plan_make_code(oclk_plan *plan, oclk_error *error)
{
    if (plan->ranges.count)
        return OCLK_OK;
    call bound;
    call_begin(&bound);
    oclk_status status = call_reserve_slots(&bound, plan->planned.slot_count + 1, error);
    if (!status) {
        memcpy(bound.slots, plan->planned.slots, (size_t)plan->planned.slot_count * sizeof *bound.slots);
        status = ahead_make_code(plan->kernel->context, plan->chosen, bound.slots, error);
    }
    call_end(&bound);
    return status ? status : ahead_make_code(plan->kernel->context, plan->chosen, NULL, error);
}

const ir_kernel *plan_kernel(const oclk_plan *plan)
{
    return plan->planned.kernel;
}

const launch_list *plan_launch_list(const oclk_plan *plan)
{
    return &plan->chosen->list;
}

const char *origin_name(oclk_origin origin)
{
    return origin == OCLK_ORIGIN_GIVEN ? "given" : origin == OCLK_ORIGIN_TUNED ? "tuned" : "default";
}
