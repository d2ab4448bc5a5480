#include "runtime/variant.h"

#include "base/deep.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_STEPS_DOWN = 16, MAX_REFUSED_BUILDS = 6, POINTER_BYTES = 8 };

/* One setting on one target. */
typedef struct attempt {
    const variant_request *request;
    const char *setting;
    oclk_origin origin;
    bool is_borrowed;
    ir_target target;
    uint64_t refused_source; /* the hash of the last that the device refused, which is not built again */

    arena work;
    variant *made;
    bool refused;    /* by the device, so a smaller target may do */
    bool built;      /* the driver was asked */
    int group_size;  /* the largest that was refused */
    int group_limit; /* the built kernel's own, if that was the trouble; else 0 */
} attempt;

void variant_release(oclk_context *context, variant *released)
{
    if (!released || --released->references > 0)
        return;
    program_release(context, released->code);
    os_mutex_destroy(&released->ready.lock);
    arena_release(&released->pool);
    free(released);
}

static void compile(void *data)
{
    attempt *trying = data;
    const variant_request *request = trying->request;
    compile_request asked = {.kernel = request->typed->kernel,
                             .slots = request->bound->slots,
                             .target = &trying->target,
                             .setting = trying->setting,
                             .is_borrowed = trying->setting && trying->is_borrowed,
                             .aligned = request->bound->aligned,
                             .validate = request->context->validate,
                             .calls = request->calls};
    request->context->lists_compiled++;
    trying->made->list = *context_compile(request->context, &trying->work, asked);
}

/* The compiler's arena holds all its IR, which is far more than a cached list should. */
static void keep_list(void *data)
{
    variant *made = data;
    made->list = launch_list_copy(&made->pool, &made->list);
    script_prepare(&made->ready, &made->pool, &made->list);
}

static int largest_group(const launch_steps *steps)
{
    int largest = 1;
    list_each (step, *steps) {
        int size = step->is_repeat ? largest_group(&step->body) : step->group_size;
        largest = size > largest ? size : largest;
    }
    return largest;
}

static int64_t argument_bytes(const launch_steps *steps)
{
    int64_t most = 0;
    list_each (step, *steps) {
        int64_t bytes = step->is_repeat ? argument_bytes(&step->body) : (int64_t)step->buffers.count * POINTER_BYTES;
        list_each (scalar, step->scalars) {
            int size = ir_type_bytes(scalar->type);
            bytes = (bytes + size - 1) / size * size + size;
        }
        most = bytes > most ? bytes : most;
    }
    return most;
}

static oclk_status check_built_limits(attempt *trying, const launch_steps *steps, oclk_error *error)
{
    const device_facts *facts = &trying->request->context->facts;
    const variant *made = trying->made;
    oclk_status status = trying->origin == OCLK_ORIGIN_GIVEN ? OCLK_ERROR_SETTING : OCLK_ERROR_UNSUPPORTED;
    list_each (step, *steps) {
        if (step->is_repeat) {
            if (check_built_limits(trying, &step->body, error))
                return status;
            continue;
        }
        const program_entry *entry = &made->code->entries[step->entry];
        if ((size_t)step->group_size > entry->group_limit && !facts->target.understates_groups) {
            trying->group_limit = (int)entry->group_limit;
            return error_set(error, status,
                             "the setting '%s' needs work-groups of %d items, but %s allows its kernel %zu",
                             made->list.setting, step->group_size, facts->name, entry->group_limit);
        }
        if (entry->local_bytes > (cl_ulong)facts->target.local_bytes)
            return error_set(error, status,
                             "the setting '%s' needs %" PRIu64 " bytes of local memory, but %s has %" PRId64,
                             made->list.setting, (uint64_t)entry->local_bytes, facts->name, facts->target.local_bytes);
    }
    return OCLK_OK;
}

static uint64_t source_hash(const launch_list *list)
{
    return XXH3_64bits(list->source, strlen(list->source));
}

static oclk_status build(attempt *trying, oclk_error *error)
{
    oclk_context *context = trying->request->context;
    variant *made = trying->made;
    int64_t bytes = argument_bytes(&made->list.steps);
    if (bytes > context->facts.target.parameter_bytes)
        return error_set(error, OCLK_ERROR_UNSUPPORTED,
                         "kernel '%s' uses too many arrays and scalars in one statement: its launch has %" PRId64
                         " bytes of arguments, and the limit of %s is %" PRId64,
                         trying->request->typed->kernel->name, bytes, context->facts.name,
                         context->facts.target.parameter_bytes);
    if (made->list.entries.count == 0) {
        made->list.source = "";
        return OCLK_OK;
    }
    trying->group_size = largest_group(&made->list.steps);
    uint64_t hash = source_hash(&made->list);
    oclk_status status;
    if (hash == trying->refused_source) {
        status = error_set(error, OCLK_ERROR_UNSUPPORTED, "the device refuses the smallest program");
    } else {
        trying->built = true;
        status = program_acquire(context, &made->list, &made->code, error);
    }
    if (!status) {
        made->list.source = made->code->source;
        status = check_built_limits(trying, &made->list.steps, error);
    }
    trying->refused = status && status != OCLK_ERROR_MEMORY && error->opencl_code != CL_OUT_OF_HOST_MEMORY;
    if (trying->refused)
        trying->refused_source = hash;
    return status;
}

/* `error` is not NULL. */
static oclk_status try_once(attempt *trying, variant **result, oclk_error *error)
{
    const variant_request *request = trying->request;
    trying->refused = trying->built = false;
    trying->group_limit = 0;
    variant *made = trying->made = malloc(sizeof *made);
    if (!made)
        return error_memory(error);
    *made = (variant){.references = 1,
                      .ready.lock = OS_MUTEX_INITIALIZER,
                      .origin = trying->origin,
                      .aligned = request->bound->aligned,
                      .target = trying->target};
    oclk_status status = arena_run_deep(&trying->work, compile, trying, error);
    if (!status)
        status = arena_run(&made->pool, keep_list, made, error);
    if (!status)
        status = call_reserve_slots(request->bound, made->list.slot_count, error);
    if (!status && !request->calls && !script_serves(&made->ready, request->bound))
        status = error_set(error, OCLK_ERROR_INTERNAL, "a launch list does not serve the call that it was made for");
    if (!status)
        status = build(trying, error);
    arena_release(&trying->work);
    if (status)
        variant_release(request->context, made);
    else
        *result = made;
    return status;
}

/* OpenCL promises nothing about inline PTX or matrix instructions, so a program that fails to build is tried again in
 * plain OpenCL C. */
static oclk_status try_setting(attempt *trying, variant **result, oclk_error *error)
{
    oclk_status status = try_once(trying, result, error);
    if (!status || !trying->target.matrix_unit || error->opencl_code != CL_BUILD_PROGRAM_FAILURE)
        return status;
    attempt plain = *trying;
    plain.target.has_ampere_ptx = false;
    plain.target.failed_matrix_types = ~0U;
    oclk_error unreported;
    return try_once(&plain, result, &unreported) ? status : OCLK_OK;
}

static void step_down(attempt *trying)
{
    ir_target *target = &trying->target;
    target->has_sub_groups = target->has_sub_groups && trying->group_limit;
    if (trying->group_limit) {
        target->max_group_size = trying->group_limit;
        return;
    }
    target->max_group_size = trying->group_size > 1 ? trying->group_size / 2 : 1;
    target->local_bytes /= 2;
    target->private_bytes /= 2;
}

/* What a caller gave stays: only the keys that it leaves to the defaults are fitted, to the built kernel's limit.
 * Reports the first failure, since the later ones are about a device that does not exist. */
static oclk_status try_until_it_fits(attempt *trying, variant **result, oclk_error *first)
{
    oclk_status status = try_setting(trying, result, first);
    for (int step = 0, builds = 1; status && step < MAX_STEPS_DOWN && builds < MAX_REFUSED_BUILDS; step++) {
        if (trying->setting ? !trying->group_limit : !trying->refused)
            break;
        oclk_error later;
        step_down(trying);
        if (try_setting(trying, result, &later) == OCLK_OK)
            return OCLK_OK;
        builds += trying->built;
    }
    return status;
}

static oclk_status try_defaults(attempt *trying, variant **result, oclk_error *error)
{
    trying->setting = NULL;
    trying->origin = OCLK_ORIGIN_DEFAULT;
    return try_until_it_fits(trying, result, error);
}

static oclk_status choose(const variant_request *request, variant **result, oclk_error *error)
{
    attempt trying = {.request = request,
                      .setting = request->setting,
                      .origin = OCLK_ORIGIN_GIVEN,
                      .target = request->context->facts.target};
    if (request->setting)
        return try_until_it_fits(&trying, result, error);
    if (request->calls && request->calls->kind == CALLS_GENERAL)
        return try_defaults(&trying, result, error);

    /* The class's own entry is found without a look at the others, so at first only one is asked for. */
    const char *tuned[TUNED_SETTINGS_TRIED];
    setting_store *store = &request->context->settings;
    trying.origin = OCLK_ORIGIN_TUNED;
    for (int k = 0; k < TUNED_SETTINGS_TRIED; k++) {
        if (settings_nearest(store, request->typed->hash, &request->shape, tuned, k + 1) <= k)
            break;
        trying.setting = tuned[k];
        trying.is_borrowed = settings_is_borrowed(store, request->typed->hash, &request->shape, k);
        oclk_status status = try_setting(&trying, result, error);
        if (status == OCLK_OK || status == OCLK_ERROR_MEMORY)
            return status;
    }
    /* If the default is what was just refused, its failure is the one to report. */
    trying.refused_source = 0;
    return try_defaults(&trying, result, error);
}

oclk_status variant_create(const variant_request *request, variant **result, oclk_error *error)
{
    oclk_error failure;
    oclk_status status = choose(request, result, &failure);
    if (status && error)
        *error = failure;
    return status;
}

oclk_status variant_replace(const variant_request *request, const variant *refused, variant **result)
{
    attempt trying = {.request = request,
                      .target = refused->target,
                      .refused_source = source_hash(&refused->list),
                      .group_size = largest_group(&refused->list.steps)};
    if (refused->origin == OCLK_ORIGIN_DEFAULT)
        step_down(&trying);
    oclk_error unreported;
    return try_defaults(&trying, result, &unreported);
}
