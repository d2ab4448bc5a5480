/* oclk_tune(): the search, in the caller's process. */
#include "autotune/harness.h"
#include "autotune/store.h"
#include "base/os.h"
#include "runtime/kernel.h"

#include <math.h>
#include <string.h>

typedef struct tuning {
    arena pool;
    oclk_kernel *kernel;
    const oclk_arg *args;
    size_t count;
    search_request request;
    cl_command_queue queue;
    harness device;
    search_result found;
    json_t *file;
    oclk_error error;
} tuning;

static void insist(tuning *t, oclk_status status)
{
    if (status)
        arena_fail_with(&t->pool, &t->error);
}

static void check_buffers(tuning *t)
{
    call bound;
    const instance *typed;
    call_begin(&bound);
    oclk_status status = kernel_bind(t->kernel, &bound, t->args, t->count, true, &typed, &t->error);
    call_end(&bound);
    insist(t, status);
}

static void read_input(tuning *t, tune_job *job, int k)
{
    const oclk_context *context = t->kernel->context;
    const oclk_arg *arg = &t->args[k];
    job->data[k] = arena_alloc(&t->pool, job->bytes[k], 1);
    size_t skipped = (size_t)(arg->offset - job->args[k].offset) * oclk_type_size(arg->type);
    cl_int code = CL_SUCCESS;
    if (!t->queue)
        t->queue = clCreateCommandQueue(context->opencl, context->device, 0, &code);
    if (code == CL_SUCCESS)
        code = clEnqueueReadBuffer(t->queue, arg->buffer, CL_TRUE, skipped, job->bytes[k], job->data[k], 0, NULL, NULL);
    if (code != CL_SUCCESS)
        insist(t, error_set_opencl(&t->error, code, "reading argument '%s'", job->kernel->parameters.items[k].name));
}

static const tune_job *make_job(tuning *t)
{
    check_buffers(t);
    tune_job *job = job_create(&t->pool, t->kernel->module, t->kernel->definition, t->args, t->count);
    for (int k = 0; k < job->count; k++)
        if (job->bytes[k] && t->args[k].buffer && !job_has_role(job, k, IR_ROLE_OUT))
            read_input(t, job, k);
    const char *lacking = job_lacking_data(job);
    if (lacking)
        arena_fail(&t->pool, OCLK_ERROR_ARGUMENT,
                   "argument '%s' serves as bounds or subscripts, so it cannot be made up: give it a buffer", lacking);
    return job;
}

static void tune(void *data)
{
    tuning *t = data;
    oclk_context *context = t->kernel->context;
    search_request *request = &t->request;
    const tune_job *job = make_job(t);
    insist(t, harness_open(&t->device, context->opencl, context->device, job, REFERENCE_SHARE * request->budget,
                           &t->error));
    insist(t, harness_default(&t->device, &request->default_setting, &t->error));
    request->settings = (space){&t->pool, job, context_target(context)};
    request->referee = harness_judge(&t->device);
    store_recall(context, request);
    t->found = search_run(request);
    if (!t->found.setting)
        return;
    t->file = store_describe(&t->pool, context, job, &t->found);
    merge_report report;
    oclk_status status = store_keep(context, t->file, &report, &t->error);
    if (status == OCLK_ERROR_FILE)
        error_set(&t->error, status, "%s; the setting found was %s", t->error.message, t->found.setting);
    insist(t, status);
}

static void fill_result(oclk_tune_result *result, const search_result *found)
{
    oclk_tune_result filled = {result->struct_size, found->seconds, found->default_seconds, found->trials.count,
                               found->was_stopped};
    memcpy(result, &filled, sizeof filled);
}

oclk_status oclk_tune(oclk_kernel *kernel, const oclk_arg *args, size_t arg_count, const oclk_tune_options *options,
                      oclk_tune_result *result, oclk_error *error)
{
    if (!kernel)
        return error_null(error, "kernel");
    oclk_tune_options chosen;
    oclk_status status = options_read(&chosen, sizeof chosen, options, "oclk_tune_options", error);
    if (status)
        return status;
    if (!(chosen.budget_seconds >= 0) || isinf(chosen.budget_seconds))
        return error_set(error, OCLK_ERROR_ARGUMENT, "budget_seconds must be finite, and not negative");
    if (result && result->struct_size < sizeof *result)
        return error_set(error, OCLK_ERROR_ARGUMENT, "struct_size is %zu, but should be sizeof(oclk_tune_result)",
                         result->struct_size);

    tuning t = {.kernel = kernel,
                .args = args,
                .count = arg_count,
                .request = {.start = seconds_now(),
                            .budget = chosen.budget_seconds > 0 ? chosen.budget_seconds : DEFAULT_BUDGET_SECONDS,
                            .progress = chosen.progress,
                            .progress_data = chosen.progress_data}};
    status = arena_run(&t.pool, tune, &t, error);
    if (result)
        fill_result(result, &t.found);
    json_decref(t.file);
    harness_close(&t.device);
    if (t.queue)
        clReleaseCommandQueue(t.queue);
    arena_release(&t.pool);
    return status;
}
