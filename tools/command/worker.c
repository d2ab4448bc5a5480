/* The command's end of the worker. */
#include "tools/command/worker.h"

#include <string.h>

enum { POLL_MILLISECONDS = 200 };

/* For opening a device, and for building a default. */
static const double start_patience = 120;

static bool send_string(const worker *helper, const char *string)
{
    return channel_send_text(helper->child.channel, string ? string : "", string ? strlen(string) : 0);
}

/* It has nothing to save, so it is simply killed. */
static void stop(worker *helper)
{
    os_stop(&helper->child, NULL, 0);
}

static void release_worker(void *helper)
{
    stop(helper);
}

static void spawn(worker *helper)
{
    const char *words[] = {helper->call->program, WORKER_COMMAND, NULL};
    int cause = os_spawn(words, true, &helper->child);
    if (cause)
        arena_fail(helper->call->pool, OCLK_ERROR_FILE, "cannot start a worker from %s: %s", words[0], strerror(cause));
}

static trial_outcome report_loss(worker *helper, oclk_error *why)
{
    char ending[100];
    os_stop(&helper->child, ending, sizeof ending);
    error_set(why, OCLK_ERROR_OPENCL, "%s", ending);
    return TRIAL_CRASHED;
}

static trial_outcome await_reply(worker *helper, double patience, timing *times, oclk_error *why)
{
    double start = seconds_now();
    while (*helper->is_cancelled || !os_await(&helper->child, POLL_MILLISECONDS)) {
        if (*helper->is_cancelled || seconds_now() - start > patience) {
            stop(helper);
            error_set(why, OCLK_ERROR_OPENCL, "no answer in %d seconds", (int)(seconds_now() - start));
            return *helper->is_cancelled ? TRIAL_STOPPED : TRIAL_HUNG;
        }
        helper->waiting(helper->waiting_data);
    }
    worker_reply reply;
    if (!channel_receive(helper->child.channel, &reply, sizeof reply) ||
        !(helper->reply_text = channel_receive_text(helper->call->pool, helper->child.channel, NULL)))
        return report_loss(helper, why);
    *why = reply.why;
    memcpy(times, reply.times, sizeof reply.times);
    /* A driver that has failed once may be in no state for the next candidate, and a wrong one may have written
     * anywhere, which on a CPU includes the worker. */
    if (reply.outcome == TRIAL_WRONG || (reply.outcome == TRIAL_REFUSED && why->status == OCLK_ERROR_OPENCL &&
                                         why->opencl_code != CL_BUILD_PROGRAM_FAILURE))
        stop(helper);
    return reply.outcome;
}

static bool send_job(const worker *helper)
{
    const tune_job *job = helper->job;
    text source = {.pool = helper->call->pool};
    front_print(&source, job->module);
    worker_greeting greeting = {job->count, helper->reference_seconds};
    bool sent = channel_send(helper->child.channel, &greeting, sizeof greeting) &&
                send_string(helper, command_option(helper->call, "device")) &&
                send_string(helper, job->definition->name) && send_string(helper, text_string(&source));
    for (int k = 0; sent && k < job->count; k++)
        sent = channel_send(helper->child.channel, &job->args[k], sizeof job->args[k]) &&
               channel_send_text(helper->child.channel, job->data[k], job->data[k] ? job->bytes[k] : 0);
    return sent;
}

static trial_outcome start(worker *helper, oclk_error *why)
{
    if (helper->child.process)
        return TRIAL_FINE;
    spawn(helper);
    timing unused[MAX_RACERS];
    trial_outcome outcome = send_job(helper)
                                ? await_reply(helper, start_patience + 10 * helper->reference_seconds, unused, why)
                                : report_loss(helper, why);
    if (outcome != TRIAL_FINE)
        stop(helper);
    return outcome;
}

static trial_outcome ask(worker *helper, worker_request request, const char *const *settings, double patience,
                         timing *times, oclk_error *why)
{
    trial_outcome outcome = start(helper, why);
    if (outcome != TRIAL_FINE)
        return outcome;
    bool sent = channel_send(helper->child.channel, &request, sizeof request);
    for (int k = 0; sent && k < request.setting_count; k++)
        sent = send_string(helper, settings[k]);
    timing all_times[MAX_RACERS];
    outcome = sent ? await_reply(helper, patience, all_times, why) : report_loss(helper, why);
    if (outcome == TRIAL_FINE && times)
        memcpy(times, all_times, (size_t)request.setting_count * sizeof *times);
    return outcome;
}

const char *worker_begin(worker *helper)
{
    invocation *call = helper->call;
    command_defer(call, release_worker, helper);
    trial_outcome outcome = start(helper, &call->error);
    if (outcome == TRIAL_CRASHED || outcome == TRIAL_HUNG)
        arena_fail(call->pool, call->error.status, "the worker was lost while setting up: %s", call->error.message);
    if (outcome == TRIAL_FINE)
        outcome = ask(helper, (worker_request){.task = WORKER_DEFAULT}, NULL, start_patience, NULL, &call->error);
    if (outcome == TRIAL_REFUSED)
        arena_fail_with(call->pool, &call->error);
    return outcome == TRIAL_FINE ? helper->reply_text : NULL;
}

static trial_outcome admit(void *helper, const char *setting, double patience, oclk_error *why)
{
    return ask(helper, (worker_request){.task = WORKER_ADMIT, .setting_count = 1}, &setting, patience, NULL, why);
}

static trial_outcome race(void *helper, const char *const *settings, int count, race_rules rules, double patience,
                          timing *times, oclk_error *why)
{
    return ask(helper, (worker_request){WORKER_RACE, count, rules}, settings, patience, times, why);
}

judge worker_judge(worker *helper)
{
    return (judge){admit, race, helper};
}
