/* The worker's end: sets up the job that it is sent, and then does as it is asked until the channel closes. */
#include "autotune/harness.h"
#include "tools/command/source.h"
#include "tools/command/subcommands.h"
#include "tools/command/worker.h"

#include <string.h>

/* To the command that started this process. */
static os_file channel;

static _Noreturn void abandon(invocation *call)
{
    arena_fail(call->pool, OCLK_ERROR_FILE, "this is for 'oclk tune' to start, and it has gone");
}

static void receive(invocation *call, void *bytes, size_t length)
{
    if (!channel_receive(channel, bytes, length))
        abandon(call);
}

static char *receive_text(invocation *call, size_t *length)
{
    char *chars = channel_receive_text(call->pool, channel, length);
    if (!chars)
        abandon(call);
    return chars;
}

static void send_reply(invocation *call, const worker_reply *reply, const char *string)
{
    if (!channel_send(channel, reply, sizeof *reply) || !channel_send_text(channel, string, strlen(string)))
        abandon(call);
}

static const tune_job *receive_job(invocation *call, int count)
{
    const char *name = receive_text(call, NULL);
    kernel_source source = source_from_text(call, receive_text(call, NULL));
    source.name = name;
    oclk_arg *args = arena_array(call->pool, oclk_arg, count);
    void **data = arena_array(call->pool, void *, count);
    for (int k = 0; k < count; k++) {
        size_t length;
        receive(call, &args[k], sizeof args[k]);
        char *bytes = receive_text(call, &length);
        data[k] = length ? bytes : NULL;
    }
    tune_job *job = job_create(call->pool, source.module, source_kernel(call, source), args, (size_t)count);
    job->data = data;
    return job;
}

static void close_rig(void *opened)
{
    harness_close(opened);
}

static oclk_status set_up(invocation *call, harness *device, oclk_error *error)
{
    worker_greeting greeting;
    receive(call, &greeting, sizeof greeting);
    const char *choice = receive_text(call, NULL);
    const tune_job *job = receive_job(call, greeting.parameter_count);
    /* PoCL compiles on its own threads, and those of several workers must not be pinned to one core. */
    if (greeting.only_builds)
        os_set_variable("POCL_AFFINITY", "0", true);
    oclk_context *context;
    cl_command_queue queue;
    oclk_status status = oclk_context_open(choice, NULL, &context, &queue, error);
    if (status)
        return status;
    command_defer(call, close_rig, device);
    cl_context opencl = oclk_context_opencl(context);
    status = greeting.only_builds
                 ? harness_open_to_build(device, opencl, oclk_context_device(context), job, error)
                 : harness_open(device, opencl, oclk_context_device(context), job, greeting.reference_seconds, error);
    /* A driver's first build is slow, and the first worker is still busy with its own. */
    const char *unused;
    if (!status && greeting.only_builds)
        harness_default(device, &unused, error);
    clReleaseCommandQueue(queue);
    oclk_context_release(context);
    return status;
}

/* Gives the outcome of the first. */
static trial_outcome build(invocation *call, const judge *referee, const char *const *settings, int count,
                           oclk_error *why)
{
    trial_outcome outcomes[LARGEST_BATCH] = {TRIAL_FINE};
    oclk_error *whys = arena_array(call->pool, oclk_error, count);
    referee->build(referee->data, settings, count, 0, outcomes, whys);
    *why = whys[0];
    return outcomes[0];
}

static void answer(invocation *call, harness *device, const worker_request *request)
{
    const char *settings[LARGEST_BATCH] = {0};
    for (int k = 0; k < request->setting_count && k < LARGEST_BATCH; k++)
        settings[k] = receive_text(call, NULL);
    judge referee = harness_judge(device);
    worker_reply reply = {0};
    const char *default_setting = "";
    if (request->task == WORKER_DEFAULT)
        reply.outcome = harness_default(device, &default_setting, &reply.why) ? TRIAL_REFUSED : TRIAL_FINE;
    else if (request->task == WORKER_BUILD)
        reply.outcome = build(call, &referee, settings, request->setting_count, &reply.why);
    else if (request->task == WORKER_ADMIT)
        reply.outcome = referee.admit(device, settings[0], 0, &reply.why);
    else
        reply.outcome =
            referee.race(device, settings, request->setting_count, request->rules, 0, reply.times, &reply.why);
    send_reply(call, &reply, default_setting);
}

static void serve(invocation *call)
{
    channel = os_become_child();
    harness *device = arena_new(call->pool, harness);
    worker_reply ready = {0};
    ready.outcome = set_up(call, device, &ready.why) ? TRIAL_REFUSED : TRIAL_FINE;
    send_reply(call, &ready, "");
    worker_request request;
    while (ready.outcome == TRIAL_FINE && channel_receive(channel, &request, sizeof request))
        answer(call, device, &request);
}

/* With no summary, it is not listed. */
const command worker_command = {.name = WORKER_COMMAND, .summary = "", .words = "", .examples = "", .run = serve};
