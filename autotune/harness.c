#include "autotune/harness.h"

#include "base/deep.h"
#include "base/os.h"
#include "interpret/generate.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

static const double interpreter_steps_per_second = 3e7;

static bool is_output(const harness *r, int k)
{
    return r->job->bytes[k] && !job_has_role(r->job, k, IR_ROLE_IN);
}

static void prepare_host(void *data)
{
    harness *r = data;
    const tune_job *job = r->job;
    r->inputs = arena_copy(&r->pool, job->data, (size_t)job->count, sizeof(void *));
    r->results = arena_array(&r->pool, void *, job->count);
    r->originals = arena_array(&r->pool, cl_mem, job->count);
    r->args = arena_copy(&r->pool, job->args, (size_t)job->count, sizeof *job->args);
    for (int k = 0; k < job->count; k++) {
        if (is_output(r, k))
            r->results[k] = arena_alloc(&r->pool, job->bytes[k], 1);
        if (!job->bytes[k] || job->data[k] || job_has_role(job, k, IR_ROLE_OUT))
            continue;
        oclk_type type = job->args[k].type;
        r->inputs[k] = arena_alloc(&r->pool, job->bytes[k], 1);
        values_generate((ir_type)type, r->inputs[k], job->bytes[k] / oclk_type_size(type), (uint64_t)k);
    }
}

static void prepare_reference(void *data)
{
    harness *r = data;
    double steps = fmin(r->reference_seconds * interpreter_steps_per_second, 1e15);
    reference_options options = {.sample_steps = (int64_t)fmax(fmin(steps / 4, 25e6), 1e6),
                                 .step_limit = (int64_t)fmax(steps, 2e7),
                                 .device = context_target(r->context)};
    r->expected = reference_create(&r->pool, &(interpret_call){r->job->kernel, r->job->slots, r->inputs}, &options);
}

static oclk_status make_buffers(harness *r, oclk_error *error)
{
    oclk_status status = OCLK_OK;
    for (int k = 0; k < r->job->count && !status; k++) {
        if (!r->job->bytes[k])
            continue;
        status = oclk_buffer_create(r->context, r->job->bytes[k], r->inputs[k], &r->args[k].buffer, error);
        if (!status && job_has_role(r->job, k, IR_ROLE_INOUT)) {
            r->has_inout = true;
            status = oclk_buffer_create(r->context, r->job->bytes[k], r->inputs[k], &r->originals[k], error);
        }
    }
    return status;
}

oclk_status harness_open_to_build(harness *opened, cl_context context, cl_device_id device, const tune_job *job,
                                  oclk_error *error)
{
    *opened = (harness){.job = job};
    oclk_context_options options = {.struct_size = sizeof options,
                                    .flags = OCLK_NO_BINARY_CACHE | OCLK_NO_SETTING_CACHE | OCLK_NO_ENVIRONMENT |
                                             OCLK_SPECIALIZE};
    oclk_status status = oclk_context_create(context, device, &options, &opened->context, error);
    return status
               ? status
               : oclk_kernel_from_builder(opened->context, job->module, job->definition->name, &opened->kernel, error);
}

oclk_status harness_open(harness *opened, cl_context context, cl_device_id device, const tune_job *job,
                         double reference_seconds, oclk_error *error)
{
    oclk_status status = harness_open_to_build(opened, context, device, job, error);
    if (status)
        return status;
    opened->reference_seconds = reference_seconds;
    cl_int code;
    opened->queue = clCreateCommandQueue(context, device, 0, &code);
    if (!opened->queue)
        return error_set_opencl(error, code, "making a command queue");
    status = arena_run(&opened->pool, prepare_host, opened, error);
    if (!status)
        status = make_buffers(opened, error);
    if (status)
        return status;
    oclk_error why;
    status = arena_run_deep(&opened->pool, prepare_reference, opened, &why);
    if (status == OCLK_OK || status == OCLK_ERROR_UNSUPPORTED)
        return OCLK_OK;
    return error_set(error, status, "%s", why.message);
}

void harness_close(harness *closed)
{
    if (closed->queue) {
        clFinish(closed->queue);
        clReleaseCommandQueue(closed->queue);
    }
    for (int k = 0; closed->args && k < closed->job->count; k++) {
        if (closed->args[k].buffer)
            clReleaseMemObject(closed->args[k].buffer);
        if (closed->originals[k])
            clReleaseMemObject(closed->originals[k]);
    }
    oclk_plan_release(closed->default_plan);
    oclk_kernel_release(closed->kernel);
    oclk_context_release(closed->context);
    arena_release(&closed->pool);
    *closed = (harness){0};
}

oclk_status harness_plan(harness *opened, const char *setting, oclk_plan **plan, oclk_error *error)
{
    oclk_plan_options options = {.struct_size = sizeof options, .setting = setting};
    return oclk_plan_create(opened->kernel, opened->job->args, (size_t)opened->job->count, &options, plan, error);
}

oclk_status harness_default(harness *opened, const char **setting, oclk_error *error)
{
    oclk_status status = opened->default_plan ? OCLK_OK : harness_plan(opened, NULL, &opened->default_plan, error);
    *setting = oclk_plan_setting(opened->default_plan);
    return status;
}

static oclk_status finish(harness *r, cl_int code, const char *doing, oclk_error *error)
{
    if (code == CL_SUCCESS)
        code = clFinish(r->queue);
    return code == CL_SUCCESS ? OCLK_OK : error_set_opencl(error, code, "%s", doing);
}

oclk_status harness_restore(harness *opened, oclk_error *error)
{
    cl_int code = CL_SUCCESS;
    for (int k = 0; k < opened->job->count && code == CL_SUCCESS; k++)
        if (opened->originals[k])
            code = clEnqueueCopyBuffer(opened->queue, opened->originals[k], opened->args[k].buffer, 0, 0,
                                       opened->job->bytes[k], 0, NULL, NULL);
    return finish(opened, code, "restoring an array", error);
}

oclk_status harness_call(harness *opened, oclk_plan *plan, cl_mem scratch, int times, oclk_error *error)
{
    for (int k = 0; k < times; k++) {
        oclk_status status = oclk_plan_enqueue(plan, opened->queue, opened->args, (size_t)opened->job->count, scratch,
                                               0, NULL, NULL, error);
        if (status)
            return status;
    }
    return finish(opened, CL_SUCCESS, "running the kernel", error);
}

/* So that what the last candidate left there cannot pass for this one's work. All ones is a NaN in every float type. */
static oclk_status spoil(harness *r, cl_mem buffer, size_t bytes, oclk_error *error)
{
    unsigned char ones = 0xff;
    return finish(r, clEnqueueFillBuffer(r->queue, buffer, &ones, 1, 0, bytes, 0, NULL, NULL), "filling an array",
                  error);
}

static oclk_status run_afresh(harness *r, oclk_plan *plan, oclk_error *error)
{
    cl_mem scratch = NULL;
    size_t scratch_bytes = oclk_plan_scratch_bytes(plan);
    oclk_status status = harness_restore(r, error);
    if (!status && scratch_bytes)
        status = oclk_buffer_create(r->context, scratch_bytes, NULL, &scratch, error);
    if (!status && scratch)
        status = spoil(r, scratch, scratch_bytes, error);
    for (int k = 0; k < r->job->count && !status; k++)
        if (is_output(r, k) && !r->originals[k])
            status = spoil(r, r->args[k].buffer, r->job->bytes[k], error);
    if (!status)
        status = harness_call(r, plan, scratch, 1, error);
    for (int k = 0; k < r->job->count && !status; k++)
        if (is_output(r, k))
            status = oclk_buffer_read(r->queue, r->args[k].buffer, r->job->bytes[k], r->results[k], error);
    if (scratch)
        clReleaseMemObject(scratch);
    return status;
}

static void keep_default_results(void *data)
{
    harness *r = data;
    void **kept = arena_array(&r->pool, void *, r->job->count);
    for (int k = 0; k < r->job->count; k++)
        if (is_output(r, k))
            kept[k] = arena_copy(&r->pool, r->results[k], r->job->bytes[k], 1);
    r->default_results = kept;
}

static oclk_status prepare_stand_in(harness *r, oclk_error *error)
{
    if (r->expected || r->default_results)
        return OCLK_OK;
    const char *setting;
    oclk_status status = harness_default(r, &setting, error);
    if (!status)
        status = run_afresh(r, r->default_plan, error);
    return status ? status : arena_run(&r->pool, keep_default_results, r, error);
}

static double element(ir_type type, const void *elements, size_t position)
{
    const char *at = (const char *)elements + position * (size_t)ir_type_bytes(type);
    return ir_value_cast(type, IR_F64, ir_value_load(type, at)).f;
}

/* With no error bounds to go by, floats must agree in about half their digits, on the scale of the largest. */
static bool agrees(ir_type type, const void *wanted, const void *found, size_t bytes)
{
    if (!ir_type_is_float(type))
        return memcmp(wanted, found, bytes) == 0;
    size_t count = bytes / (size_t)ir_type_bytes(type);
    double largest = 0;
    for (size_t k = 0; k < count; k++)
        largest = isfinite(element(type, wanted, k)) ? fmax(largest, fabs(element(type, wanted, k))) : largest;
    double allowed = largest * ldexp(1, -3 * ir_type_bytes(type));
    for (size_t k = 0; k < count; k++) {
        double a = element(type, wanted, k);
        double b = element(type, found, k);
        if (!(a == b || fabs(a - b) <= allowed || (isnan(a) && isnan(b))))
            return false;
    }
    return true;
}

static bool results_are_right(const harness *r, oclk_error *why)
{
    if (r->expected) {
        reference_verdict verdict = reference_compare(r->expected, r->results);
        if (verdict.wrong)
            error_set(why, OCLK_ERROR_INTERNAL, "%s", verdict.message);
        return !verdict.wrong;
    }
    for (int k = 0; k < r->job->count; k++) {
        const ir_array *array = r->job->kernel->parameters.items[k].array;
        if (is_output(r, k) && !agrees(array->type, r->default_results[k], r->results[k], r->job->bytes[k])) {
            error_set(why, OCLK_ERROR_INTERNAL, "'%s' differs from what the default setting gives", array->name);
            return false;
        }
    }
    return true;
}

/* A wrong candidate may have written anywhere. */
static void upload_again(harness *r)
{
    for (int k = 0; k < r->job->count; k++)
        if (r->inputs[k])
            oclk_buffer_write(r->queue, r->originals[k] ? r->originals[k] : r->args[k].buffer, r->job->bytes[k],
                              r->inputs[k], NULL);
}

static trial_outcome admit(void *data, const char *setting, double patience, oclk_error *why)
{
    (void)patience;
    harness *r = data;
    oclk_plan *plan = NULL;
    oclk_status status = prepare_stand_in(r, why);
    if (!status)
        status = harness_plan(r, setting, &plan, why);
    if (!status)
        status = run_afresh(r, plan, why);
    oclk_plan_release(plan);
    if (status)
        return TRIAL_REFUSED;
    if (results_are_right(r, why))
        return TRIAL_FINE;
    upload_again(r);
    return TRIAL_WRONG;
}

typedef struct batch {
    const harness *opened;
    const char *const *settings;
    int count;
    atomic_int next;
    trial_outcome *outcomes;
    oclk_error *whys;
} batch;

/* A kernel makes one variant at a time, so each thread has its own. The context keeps the programs. */
static void build_share(void *data)
{
    batch *all = data;
    harness own = *all->opened;
    const tune_job *job = own.job;
    if (oclk_kernel_from_builder(own.context, job->module, job->definition->name, &own.kernel, NULL))
        return;
    for (int k; (k = all->next++) < all->count;) {
        oclk_plan *plan = NULL;
        if (harness_plan(&own, all->settings[k], &plan, &all->whys[k]) || plan_make_code(plan, &all->whys[k]))
            all->outcomes[k] = TRIAL_REFUSED;
        oclk_plan_release(plan);
    }
    oclk_kernel_release(own.kernel);
}

static void build(void *data, const char *const *settings, int count, double patience, trial_outcome *outcomes,
                  oclk_error *whys)
{
    (void)patience;
    deep_call_on_cores(build_share, &(batch){data, settings, count, 0, outcomes, whys}, count);
}

judge harness_judge(harness *opened)
{
    return (judge){admit, harness_race, opened, build, os_core_count()};
}
