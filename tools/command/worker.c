/* The command's end of the worker. */
#include "tools/command/worker.h"

#include <string.h>

enum { POLL_MILLISECONDS = 200, BUILDER_POLL_MILLISECONDS = 2 };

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
    worker_greeting greeting = {job->count, helper->reference_seconds, helper->only_builds};
    bool sent = channel_send(helper->child.channel, &greeting, sizeof greeting) &&
                send_string(helper, command_option(helper->call, "device")) &&
                send_string(helper, job->definition->name) && send_string(helper, text_string(&source));
    for (int k = 0; sent && k < job->count; k++)
        sent = channel_send(helper->child.channel, &job->args[k], sizeof job->args[k]) &&
               channel_send_text(helper->child.channel, job->data[k],
                                 job->data[k] && !helper->only_builds ? job->bytes[k] : 0);
    return sent;
}

static void begin_starting(worker *helper)
{
    if (helper->child.process)
        return;
    spawn(helper);
    helper->is_starting = true;
    send_job(helper); /* a worker that has gone gives no answer */
}

static trial_outcome start(worker *helper, oclk_error *why)
{
    begin_starting(helper);
    if (!helper->is_starting)
        return TRIAL_FINE;
    helper->is_starting = false;
    timing unused[MAX_RACERS];
    trial_outcome outcome = await_reply(helper, start_patience + 10 * helper->reference_seconds, unused, why);
    if (outcome != TRIAL_FINE)
        stop(helper);
    return outcome;
}

static bool send_request(const worker *helper, worker_request request, const char *const *settings)
{
    bool sent = channel_send(helper->child.channel, &request, sizeof request);
    for (int k = 0; sent && k < request.setting_count; k++)
        sent = send_string(helper, settings[k]);
    return sent;
}

static trial_outcome ask(worker *helper, worker_request request, const char *const *settings, double patience,
                         timing *times, oclk_error *why)
{
    trial_outcome outcome = start(helper, why);
    if (outcome != TRIAL_FINE)
        return outcome;
    bool sent = send_request(helper, request, settings);
    timing all_times[MAX_RACERS];
    outcome = sent ? await_reply(helper, patience, all_times, why) : report_loss(helper, why);
    if (outcome == TRIAL_FINE && times)
        memcpy(times, all_times, (size_t)request.setting_count * sizeof *times);
    return outcome;
}

const char *worker_begin(worker *helper, int builders)
{
    invocation *call = helper->call;
    worker builder = *helper;
    builder.only_builds = true;
    for (int k = 0; k < builders; k++)
        list_push(call->pool, &helper->builders, builder);
    command_defer(call, release_worker, helper);
    begin_starting(helper);
    list_each (each, helper->builders) {
        command_defer(call, release_worker, each);
        begin_starting(each);
    }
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

/* A worker, and the setting of the batch that it is building. */
typedef struct builder_turn {
    worker *builder;
    int position; /* -1 for none, and -2 once the worker cannot be started */
    double start;
} builder_turn;

static bool collect(builder_turn *each, double patience, trial_outcome *outcomes, oclk_error *whys)
{
    double left = each->start + patience - seconds_now();
    if (left > 0 && !*each->builder->is_cancelled && !os_await(&each->builder->child, BUILDER_POLL_MILLISECONDS))
        return false;
    timing unused[MAX_RACERS];
    outcomes[each->position] = await_reply(each->builder, left, unused, &whys[each->position]);
    if (outcomes[each->position] == TRIAL_HUNG)
        error_set(&whys[each->position], OCLK_ERROR_OPENCL, "not built in %d seconds", (int)patience);
    each->position = -1;
    return true;
}

/* One setting at a time to each worker, so that a crash or a hang costs only that setting. */
static void build_in_processes(worker *helper, const char *const *settings, int count, double patience,
                               trial_outcome *outcomes, oclk_error *whys)
{
    builder_turn all[OS_MOST_THREADS] = {0};
    int workers = 1 + helper->builders.count, next = 0, busy = 0;
    for (int k = 0; k < workers; k++)
        all[k] = (builder_turn){k ? &helper->builders.items[k - 1] : helper, -1, 0};
    do {
        for (int k = 0; k < workers; k++) {
            builder_turn *each = &all[k];
            oclk_error why;
            if (each->position >= 0)
                busy -= collect(each, patience, outcomes, whys);
            if (each->position != -1 || (next == count && !each->builder->is_starting))
                continue;
            if (*helper->is_cancelled || start(each->builder, &why) != TRIAL_FINE) {
                each->position = -2;
            } else if (next < count) {
                send_request(each->builder, (worker_request){.task = WORKER_BUILD, .setting_count = 1},
                             &settings[next]);
                *each = (builder_turn){each->builder, next++, seconds_now()};
                busy++;
            }
        }
        helper->waiting(helper->waiting_data);
    } while (busy);
}

/* If a batch on threads goes wrong, admitting its settings one by one finds the culprit. */
static void build(void *data, const char *const *settings, int count, double patience, trial_outcome *outcomes,
                  oclk_error *whys)
{
    worker *helper = data;
    oclk_error why;
    if (helper->builders.count)
        build_in_processes(helper, settings, count, patience, outcomes, whys);
    else if (count > 1)
        ask(helper, (worker_request){.task = WORKER_BUILD, .setting_count = count}, settings, count * patience, NULL,
            &why);
}

judge worker_judge(worker *helper)
{
    return (judge){admit, race, helper, build, helper->builders.count ? helper->builders.count + 1 : os_core_count()};
}
