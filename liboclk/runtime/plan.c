/* The public ways to run a kernel: at once, or through a plan. */
#include "ir/array/bind.h"
#include "runtime/kernel.h"
#include "runtime/play.h"
#include "runtime/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LAUNCH_ATTEMPTS = 12 };

struct oclk_plan {
    oclk_kernel *kernel;
    variant *chosen;
    size_t scratch_bytes;
    arena pool;
    call_pattern planned;
};

static oclk_status play_and_record(oclk_kernel *kernel, variant *chosen, call *bound, command_chain *chain,
                                   cl_mem scratch, oclk_error *error)
{
    oclk_status status = play(kernel->context, chosen, bound, chain, scratch, error);
    if (!status && kernel->context->record_file[0])
        record_call(kernel, bound->args, ++chosen->calls);
    return status;
}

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
    oclk_status status = kernel_bind(kernel, &bound, args, count, false, &typed, error);
    if (!status)
        status = kernel_variant(kernel, typed, &bound, NULL, &chosen, error);
    bool again = false;
    if (!status && chosen == *tried) {
        status = error->status;
    } else if (!status) {
        status = play_and_record(kernel, chosen, &bound, chain, NULL, error);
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
    plan->planned = call_remember(&plan->pool, ((planning *)data)->bound, plan->chosen->list.slot_count);
}

static oclk_status fill_plan(oclk_plan *plan, const oclk_arg *args, size_t count, const char *setting,
                             oclk_error *error)
{
    call bound;
    call_begin(&bound);
    const instance *typed = NULL;
    oclk_status status = kernel_bind(plan->kernel, &bound, args, count, true, &typed, error);
    if (!status)
        status = kernel_variant(plan->kernel, typed, &bound, setting, &plan->chosen, error);
    if (!status)
        status =
            script_lay_out_scratch(&plan->chosen->ready, &bound, plan->kernel->context, &plan->scratch_bytes, error);
    if (!status)
        status = arena_run(&plan->pool, remember, &(planning){plan, &bound}, error);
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
    status = fill_plan(plan, args, arg_count, chosen.setting, error);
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
    variant_release(plan->kernel->context, plan->chosen);
    oclk_kernel_release(plan->kernel);
    arena_release(&plan->pool);
    free(plan);
}

static oclk_status check_as_planned(const char *name, const oclk_arg *arg, const oclk_arg *planned, oclk_error *error)
{
    bool empty = false;
    for (int axis = 0; axis < arg->rank; axis++) {
        if (arg->extents[axis] != planned->extents[axis])
            return error_set(error, OCLK_ERROR_ARGUMENT,
                             "axis %d of argument '%s' has the extent %" PRId64 ", but the plan was made for %" PRId64,
                             axis, name, arg->extents[axis], planned->extents[axis]);
        empty |= arg->extents[axis] == 0;
    }
    for (int axis = 0; axis < arg->rank && !empty; axis++)
        if (arg->extents[axis] > 1 && arg->strides[axis] != planned->strides[axis])
            return error_set(error, OCLK_ERROR_ARGUMENT,
                             "axis %d of argument '%s' has the stride %" PRId64 ", but the plan was made for %" PRId64,
                             axis, name, arg->strides[axis], planned->strides[axis]);
    return OCLK_OK;
}

static bool has_changed(const oclk_arg *arg, const oclk_arg *planned)
{
    return arg->offset != planned->offset || memcmp(arg->value, planned->value, sizeof arg->value) != 0;
}

/* Names an argument that has changed since planning and that a failing guard reads. */
static const char *blame(const oclk_plan *plan, const call *bound)
{
    for (int k = 0; k < bound->kernel->parameters.count; k++) {
        const ir_parameter *parameter = &bound->kernel->parameters.items[k];
        if (bound->views[k].base % 16 && plan->chosen->aligned)
            return parameter->name;
        int slot = parameter->array ? parameter->array->first_slot : parameter->parts[0]->slot;
        list_each (guard, plan->chosen->list.guards)
            if (has_changed(&bound->args[k], &plan->planned.args[k]) && ir_formula_reads(*guard, slot) &&
                !ir_formula_run(*guard, bound->slots).i)
                return parameter->name;
    }
    return "?";
}

static oclk_status bind_afresh(const oclk_plan *plan, call *bound, const oclk_arg *args, oclk_error *error)
{
    const ir_kernel *kernel = plan->planned.kernel;
    oclk_status status = call_bind(bound, plan->kernel->context, kernel, args, false, error);
    for (int k = 0; k < kernel->parameters.count && !status; k++)
        if (kernel->parameters.items[k].array)
            status = check_as_planned(kernel->parameters.items[k].name, &args[k], &plan->planned.args[k], error);
    return status ? status : call_reserve_slots(bound, plan->planned.slot_count, error);
}

static oclk_status bind_planned(const oclk_plan *plan, call *bound, const oclk_arg *args, size_t count,
                                oclk_error *error)
{
    const ir_kernel *kernel = plan->planned.kernel;
    variant *chosen = plan->chosen;
    oclk_status status = ir_bind_count(kernel->name, kernel->parameters.count, args, count, error);
    if (!status)
        status = call_fits(&plan->planned, args)
                     ? call_bind_like(bound, plan->kernel->context, &plan->planned, args, error)
                     : bind_afresh(plan, bound, args, error);
    if (status || ((bound->aligned || !chosen->aligned) && script_serves(&chosen->ready, bound)))
        return status;
    return error_set(error, OCLK_ERROR_ARGUMENT,
                     "the plan relies on the alignment or the range of argument '%s' as it was planned: make a plan "
                     "for this call, or use oclk_enqueue()",
                     blame(plan, bound));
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
    oclk_status status = chain_begin(&chain, plan->kernel->context, queue, wait_count, wait_list, event != NULL, error);
    if (!status)
        status = bind_planned(plan, &bound, args, arg_count, error);
    if (!status)
        status = play_and_record(plan->kernel, plan->chosen, &bound, &chain, scratch, error);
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
