/* `oclk tune`: one call, a workload or the standard set, within one budget. */
#include "autotune/store.h"
#include "base/number.h"
#include "runtime/context.h"
#include "tools/command/session.h"
#include "tools/command/subcommands.h"
#include "tools/command/tune_report.h"
#include "tools/command/worker.h"
#include "tools/command/workload.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WORKERS = 16 };
/* In less, further workers would hardly have started. */
static const double shortest_shared_budget = 3;

static volatile sig_atomic_t is_cancelled;

typedef struct tuner {
    oclk_context *context;
    double start, budget;
    json_t *results; /* NULL without --json */

    /* The job in hand. */
    const workload_item *item;
    double job_start, job_budget;
    bool lacks_data, failed_to_store;
} tuner;

static void cancel(int signal_number)
{
    (void)signal_number;
    is_cancelled = 1;
}

static int note_progress(const oclk_tune_progress *progress, void *meter)
{
    meter_note(meter, progress);
    return is_cancelled;
}

static search_result search_job(invocation *call, const tuner *t, const tune_job *job, const char *title)
{
    progress_meter *meter = arena_new(call->pool, progress_meter);
    *meter = meter_begin(title, t->job_start, t->job_budget);
    worker *helper = arena_new(call->pool, worker);
    *helper = (worker){call, job, REFERENCE_SHARE * t->job_budget, &is_cancelled, meter_redraw, meter, .child = {0}};
    bool needs_builders = context_facts(t->context)->compiles_at_launch && t->job_budget >= shortest_shared_budget;
    const char *standard = worker_begin(helper, needs_builders ? (int)fmin(os_core_count(), MOST_WORKERS) - 1 : 0);
    search_request request = {.settings = {call->pool, job, context_target(t->context)},
                              .referee = worker_judge(helper),
                              .start = t->job_start,
                              .budget = t->job_budget,
                              .default_setting = standard,
                              .progress = note_progress,
                              .progress_data = meter};
    store_recall(t->context, &request);
    search_result result = is_cancelled ? (search_result){0} : search_run(&request);
    meter_end(meter);
    return result;
}

/* The result is shown even if it cannot be stored, along with an entry that can be imported later. */
static void tune_job_and_report(invocation *call, tuner *t, const tune_job *job)
{
    const char *title = job_title(call->pool, job);
    search_result result = search_job(call, t, job, title);
    if (!result.setting)
        arena_fail(call->pool, OCLK_ERROR_UNSUPPORTED, "stopped before there was anything to keep");
    json_t *file = store_describe(call->pool, t->context, job, &result);
    merge_report report;
    oclk_status status = store_keep(t->context, file, &report, &call->error);
    if (report.kept_copy[0])
        fprintf(stderr, "the cache file that could not be used is kept as %s\n", report.kept_copy);
    const char *path = status ? NULL : t->context->settings.path;
    double elapsed = seconds_now() - t->job_start;
    if (t->results)
        json_array_append_new(t->results, tune_report_json(job->kernel->name, title, &result, elapsed, path));
    else
        tune_report_print(title, &result, elapsed, path);
    char *printed = status ? settings_file_print(file) : NULL;
    if (printed)
        fprintf(stderr, "to keep this result, save what follows and give it to 'oclk cache import':\n%s", printed);
    free(printed);
    json_decref(file);
    t->failed_to_store = status != OCLK_OK;
}

static void open_device(invocation *call, tuner *t)
{
    t->context = session_open_context(call);
    command_try(call, settings_file_probe(t->context->settings.path, &call->error));
    os_catch_interrupt(cancel); /* after the device is open, since some drivers install handlers of their own */
}

static void tune_one(invocation *call, tuner *t)
{
    const problem *p = problem_create(call, call->words.items, call->words.count, PROBLEM_MEASURE);
    open_device(call, t);
    t->job_start = t->start;
    t->job_budget = t->budget;
    tune_job_and_report(call, t, problem_job(call, p));
    if (t->results) {
        json_t *result = json_incref(json_array_get(t->results, 0));
        json_object_set_new(result, "device", json_string(context_facts(t->context)->name));
        command_print_json(call, result);
    }
    if (t->failed_to_store)
        arena_fail_with(call->pool, &call->error);
}

static void tune_item(invocation *inner, void *data)
{
    tuner *t = data;
    const tune_job *job = workload_job(inner, t->item);
    const char *lacking = job_lacking_data(job);
    t->lacks_data = lacking != NULL;
    if (lacking)
        arena_fail(inner->pool, OCLK_ERROR_ARGUMENT,
                   "'%s' serves as bounds or subscripts, so it cannot be made up: tune this with %s=FILE.npy", lacking,
                   lacking);
    tune_job_and_report(inner, t, job);
    if (t->failed_to_store)
        arena_fail_with(inner->pool, &inner->error);
    if (!t->results)
        putchar('\n');
}

typedef struct nested_item {
    invocation *call;
    tuner *t;
} nested_item;

static void tune_item_apart(void *data)
{
    const nested_item *nested = data;
    command_nest(nested->call, tune_item, nested->t);
}

/* What an earlier run did not reach goes first. Each kind keeps its order. */
static workload untuned_first(arena *pool, const workload *items)
{
    workload ordered = {0};
    for (int is_tuned = 0; is_tuned < 2; is_tuned++)
        list_each (item, *items)
            if (item->is_tuned == is_tuned)
                list_push(pool, &ordered, *item);
    return ordered;
}

/* It is better to leave a call for the next run than to spend its time on compiling the default. */
static double least_share(const tuner *t)
{
    return fmin(10, t->budget / 6);
}

/* By the square root of the cost, since twice the time does not find twice the gain. */
static double share_of_budget(const tuner *t, const workload *items, int position, double left)
{
    const workload_item *item = &items->items[position];
    double total = 0;
    int waiting = 0;
    for (int k = position; k < items->count && items->items[k].is_tuned == item->is_tuned; k++, waiting++)
        total += sqrt(items->items[k].cost);
    double least = least_share(t);
    double share = least + fmax(left - waiting * least, 0) * sqrt(item->cost) / total;
    return left - share < least / 2 ? left : share;
}

static void note_skipped(json_t *skipped, const workload_item *item, const char *reason)
{
    fprintf(stderr, "%s: %s was not tuned: %s\n", item->place, item->title, reason);
    json_array_append_new(skipped, json_pack("{ss ss}", "call", item->title, "reason", reason));
}

/* Returns how many failed. */
static int tune_items(invocation *call, tuner *t, const workload *items, json_t *skipped)
{
    int failures = 0;
    for (int k = 0; k < items->count; k++) {
        t->item = &items->items[k];
        t->job_start = seconds_now();
        double left = t->start + t->budget - t->job_start;
        if (is_cancelled || (k > 0 && left < least_share(t) / 2)) {
            if (!t->item->is_tuned)
                note_skipped(skipped, t->item, is_cancelled ? "stopped" : "the budget ran out; run again to go on");
            continue;
        }
        t->job_budget = share_of_budget(t, items, k, fmax(left, least_share(t) / 2));
        t->lacks_data = false;
        oclk_error error;
        if (arena_run(call->pool, tune_item_apart, &(nested_item){call, t}, &error)) {
            call->is_usage_error = false;
            note_skipped(skipped, t->item, error.message);
            failures += !t->lacks_data && !is_cancelled;
        }
    }
    return failures;
}

/* Job arrays count from 0 or from 1, so N/N is taken as 0/N. */
static void parse_shard(invocation *call, int *first, int *count)
{
    const char *shard = command_option(call, "shard");
    const char *slash = shard ? strchr(shard, '/') : NULL;
    size_t digits = slash ? strspn(slash + 1, "0123456789") : 0;
    bool well_formed = slash && slash > shard && shard + strspn(shard, "0123456789") == slash && slash - shard < 9 &&
                       digits < 9 && !slash[1 + digits];
    *first = well_formed ? (int)strtol(shard, NULL, 10) : 0;
    *count = well_formed ? (int)strtol(slash + 1, NULL, 10) : !shard;
    if (*count < 1 || *first > *count)
        command_misuse(call, "--shard %s: expected I/N, such as 3/8, with I from 1 to N or from 0 to N - 1", shard);
    *first = (*first + *count - 1) % *count;
}

static void tune_many(invocation *call, tuner *t)
{
    int first;
    int count;
    parse_shard(call, &first, &count);
    open_device(call, t);
    workload items = workload_open(call, t->context, command_option(call, "workload"), WORKLOAD_CLASSES);
    workload_shard(&items, first, count);
    items = untuned_first(call->pool, &items);
    if (!items.count)
        fprintf(stderr, "this shard has nothing to tune\n");
    json_t *skipped = command_keep_json(call, json_array());
    int failures = tune_items(call, t, &items, skipped);
    if (t->results)
        command_print_json(call, json_pack("{ss sO sO}", "device", context_facts(t->context)->name, "results",
                                           t->results, "skipped", skipped));
    if (failures)
        arena_fail(call->pool, OCLK_ERROR_UNSUPPORTED, "%d of the %d calls failed", failures, items.count);
}

static double parse_budget(invocation *call)
{
    const char *given = command_option(call, "budget");
    double budget = DEFAULT_BUDGET_SECONDS;
    if (given && !(number_parse(given, strlen(given), false, &budget) && budget > 0 && isfinite(budget)))
        command_misuse(call, "--budget %s: expected a positive number of seconds, such as 60 or 2.5", given);
    return budget;
}

static void tune(invocation *call)
{
    tuner t = {.start = seconds_now(), .budget = parse_budget(call)};
    if (call->words.count && (command_option(call, "workload") || command_option(call, "shard")))
        command_misuse(call, "--workload and --shard are for a list of calls, so they take no KERNEL");
    t.results = command_option(call, "json") ? command_keep_json(call, json_array()) : NULL;
    (call->words.count ? tune_one : tune_many)(call, &t);
}

static const option options[] = {
    OPTION_DEVICE,
    {"budget", "SECONDS", "for the whole run, compiling included (default: 60)"},
    {"workload", "FILE", "tune the calls in a file, such as one that OCLK_RECORD=FILE has logged"},
    {"shard", "I/N", "do only the Ith of N shares of the workload or the standard set"},
    OPTION_JSON,
    {0}};

const command tune_command = {
    .name = "tune",
    .summary = "Find and store the fastest setting for a call, a workload, or common calls of the standard kernels.",
    .words = "[KERNEL] [NAME=VALUE ...]",
    .options = options,
    .takes_kernel = true,
    .examples = "oclk tune gemm M=1760 N=128 K=1760\n"
                "oclk tune mine.oclk a=a.npy b=b.npy --budget 20\n"
                "OCLK_RECORD=calls.jsonl ./application && oclk tune --workload calls.jsonl\n"
                "oclk tune --budget 600 --shard 3/8\n",
    .run = tune,
};
