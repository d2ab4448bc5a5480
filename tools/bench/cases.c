/* Setting up a case, and checking its results. */
#include "autotune/search.h"
#include "base/number.h"
#include "runtime/runtime.h"
#include "tools/bench/bench.h"

#include <string.h>

typedef struct pending_case {
    bench inner;
    void (*work)(bench *b, const void *data);
    const void *data;
} pending_case;

static void run_case(invocation *inner, void *data)
{
    pending_case *pending = data;
    pending->inner.call = inner;
    pending->work(&pending->inner, pending->data);
}

static bool is_wanted(const bench *b, const char *name)
{
    const char *filter = command_option(b->call, "filter");
    if (!filter)
        return true;
    char *rest, *parts = arena_format(b->call->pool, "%s", filter);
    for (char *part = strtok_r(parts, ",", &rest); part; part = strtok_r(NULL, ",", &rest))
        if (strstr(name, part))
            return true;
    return false;
}

void bench_case(bench *b, const char *name, void (*work)(bench *b, const void *data), const void *data)
{
    pending_case pending = {*b, work, data};
    pending.inner.case_name = name;
    if (is_wanted(b, name))
        command_nest(b->call, run_case, &pending);
}

static problem *make_problem(bench *b, const char *kernel, const char *assignments, problem_mode mode)
{
    LIST(const char *) words = {0};
    list_push(b->call->pool, &words, kernel);
    char *rest, *line = arena_format(b->call->pool, "%s", assignments);
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        list_push(b->call->pool, &words, word);
    if (!strchr(kernel, '{'))
        return problem_create(b->call, words.items, words.count, mode);
    return problem_from_source(b->call, source_from_text(b->call, kernel),
                               assignments_parse(b->call, words.items + 1, words.count - 1), mode);
}

problem *bench_problem(bench *b, const char *kernel, const char *assignments)
{
    return make_problem(b, kernel, assignments, PROBLEM_GENERATE);
}

problem *bench_bare_problem(bench *b, const char *kernel, const char *assignments)
{
    return make_problem(b, kernel, assignments, PROBLEM_DESCRIBE);
}

struct twins {
    const session *own;
    session *untuned;
    rival_session *rival;
};

static void release_twin(void *data)
{
    session *twin = data;
    oclk_plan_release(twin->plan);
    oclk_kernel_release(twin->kernel);
}

static void add_untuned_twin(bench *b, const session *s)
{
    session *twin = arena_new(b->call->pool, session);
    *twin = (session){s->call, s->p, b->untuned_context, s->queue, .args = s->args};
    command_defer(b->call, release_twin, twin);
    command_try(b->call, oclk_kernel_from_builder(twin->context, s->p->module, s->p->definition->name, &twin->kernel,
                                                  &b->call->error));
    session_plan(twin, NULL);
    list_push(b->call->pool, &b->twins, (struct twins){s, .untuned = twin});
}

static void add_rival_twin(bench *b, session *s)
{
    rival_session *twin = rival_share(b->rival, s);
    rival_plan(twin, b->setting);
    list_push(b->call->pool, &b->twins, (struct twins){s, .rival = twin});
}

static struct twins twins_of(const bench *b, const void *s)
{
    list_each (pair, b->twins)
        if (pair->own == s)
            return *pair;
    return (struct twins){0};
}

session *bench_untuned(const bench *b, const void *s)
{
    return twins_of(b, s).untuned;
}

rival_session *bench_rival(const bench *b, const void *s)
{
    return twins_of(b, s).rival;
}

double bench_budget(const bench *b)
{
    const char *given = command_option(b->call, "budget");
    double budget = DEFAULT_BUDGET_SECONDS;
    if (given && !(number_parse(given, strlen(given), false, &budget) && budget > 0))
        command_misuse(b->call, "--budget %s: expected a positive number of seconds", given);
    return budget;
}

session *bench_session(bench *b, const problem *p)
{
    session *s = session_share(b->call, p, b->context, b->queue);
    if (b->untuned_context && command_option(b->call, "budget")) {
        oclk_tune_options options = {sizeof options, .budget_seconds = bench_budget(b)};
        command_try(b->call, oclk_tune(s->kernel, s->args, (size_t)p->count, &options, NULL, &b->call->error));
    }
    session_plan(s, b->setting);
    if (b->untuned_context && oclk_plan_origin(s->plan) == OCLK_ORIGIN_TUNED)
        add_untuned_twin(b, s);
    if (b->rival)
        add_rival_twin(b, s);
    return s;
}

static double call_session(void *s)
{
    return session_call(s);
}

contender bench_contender(session *s, double work)
{
    return (contender){.name = "oclk", .run = call_session, .self = s, .work = work};
}

const reference *bench_reference(bench *b, const problem *p)
{
    arena *pool = b->call->pool;
    reference_options options = {.device = context_target(b->context)};
    return reference_create(pool, &(interpret_call){p->kernel, p->slots, problem_buffers(pool, p)}, &options);
}

void bench_check(bench *b, const reference *expected, const char *who, void *const *results)
{
    reference_verdict verdict = reference_compare(expected, results);
    if (verdict.wrong)
        arena_fail(b->call->pool, OCLK_ERROR_INTERNAL, "%s is wrong on %s: %s", who, b->case_name, verdict.message);
}

/* Twins share buffers, so one that wrote nothing would otherwise pass with the last one's results. */
static void reset_outputs(session *s)
{
    const unsigned char spoiled = 0xff;
    for (int k = 0; k < s->p->count; k++) {
        const npy_array *array = &s->p->arrays[k];
        if (!problem_is_output(s->p, k) || array->data || !array->bytes)
            continue;
        cl_int code = clEnqueueFillBuffer(s->queue, s->args[k].buffer, &spoiled, 1, 0, array->bytes, 0, NULL, NULL);
        if (code != CL_SUCCESS)
            command_try(s->call, error_set_opencl(&s->call->error, code, "filling an output"));
    }
    session_restore(s);
}

void bench_judge_session(bench *b, session *s, bench_judge *judge, const void *data)
{
    struct twins twins = twins_of(b, s);
    const contender all[] = {{"oclk", call_session, .self = s},
                             {"untuned oclk", call_session, .self = twins.untuned},
                             {RIVAL_NAME, rival_call, .self = twins.rival}};
    for (const contender *who = all; who < all + COUNT_OF(all); who++) {
        if (who != all && !who->self)
            continue;
        reset_outputs(s);
        who->run(who->self);
        judge(b, data, who->name, session_download(s));
    }
}

static void judge_by_reference(bench *b, const void *expected, const char *who, void *const *results)
{
    bench_check(b, expected, who, results);
}

void bench_check_session(bench *b, const reference *expected, session *s)
{
    bench_judge_session(b, s, judge_by_reference, expected);
}

race bench_start_race(bench *b, session *s, const reference *expected, double flops, double target)
{
    bench_check_session(b, expected, s);
    return (race){
        .ours = bench_contender(s, flops), .unit = "GFLOP/s", .target = target, .setting = oclk_plan_setting(s->plan)};
}

bool bench_race_rival(bench *b, const problem *p, double flops)
{
    if (!b->rival)
        return false;
    race r = bench_start_race(b, bench_session(b, p), bench_reference(b, p), flops, 0);
    bench_race(b, &r);
    return true;
}
