/* The suites that judge the tuner against a random search fifteen times as long. They store nothing. */
#include "autotune/harness.h"
#include "autotune/search.h"
#include "tools/bench/bench.h"

#include <math.h>
#include <stdio.h>

enum { BUDGET_SECONDS = 20, RANDOM_BUDGETS = 15, WALK_LENGTH = 24, PLANTING_TRIES = 10 };

typedef struct tuner_case {
    const char *name, *kernel, *assignments;
    char random_best[1024]; /* kept, so that the second suite need not search again */
} tuner_case;

static tuner_case cases[] = {
    {"contraction", "gemm", "M=1760 N=128 K=1760 beta=0", ""},
    {"map", "kernel k(x: f32[M, N], out y: f32[N, M]) { y[j, i] = 2 * x[i, j]; }", "M=3000 N=2000", ""},
    {"reduction", "kernel k(x: f32[M, N], out y: f32[N]) { y[j] = sum(x[i, j] * x[i, j] for i in M); }",
     "M=8000 N=1000", ""},
    {"scan", "kernel k(x: i32[N], out y: i32[N]) { y[i] = sum(x[k] for k in i + 1); }", "N=8000000", ""},
    {"attention",
     "kernel k(q: f32[H, S, E], k: f32[H, S, E], v: f32[H, S, E], out o: f32[H, S, E]) {"
     "let s[h in H, i in S, j in S] = sum(q[h, i, e] * k[h, j, e] for e in E) * rsqrt(E);"
     "let top[h in H, i in S] = max(s[h, i, j] for j in i + 1);"
     "let total[h in H, i in S] = sum(exp(s[h, i, j] - top[h, i]) for j in i + 1);"
     "o[h, i, e] = sum(exp(s[h, i, j] - top[h, i]) * v[h, j, e] for j in i + 1) / total[h, i]; }",
     "H=4 S=512 E=64", ""},
    {"two layers",
     "kernel k(x: f32[B, D], w1: f32[D, F], w2: f32[F, D], out y: f32[B, D]) {"
     "let h[b in B, f in F] = max(sum(x[b, d] * w1[d, f] for d in D), 0);"
     "y[b, d] = sum(h[b, f] * w2[f, d] for f in F); }",
     "B=2000 D=64 F=512", ""},
    {"time steps",
     "kernel k(inout u: f32[M, N]) { repeat t in 16 {"
     "u[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]); } }",
     "M=500 N=1000", ""},
};

static void close_rig(void *device)
{
    harness_close(device);
}

static search_request begin_search(bench *b, const problem *p)
{
    invocation *call = b->call;
    search_request request = {.start = seconds_now(),
                              .budget = command_option(call, "budget") ? bench_budget(b) : BUDGET_SECONDS};
    const tune_job *job = job_create(call->pool, p->module, p->definition, p->args, (size_t)p->count);
    harness *device = arena_new(call->pool, harness);
    command_defer(call, close_rig, device);
    command_try(call, harness_open(device, oclk_context_opencl(b->context), oclk_context_device(b->context), job,
                                   REFERENCE_SHARE * request.budget, &call->error));
    command_try(call, harness_default(device, &request.default_setting, &call->error));
    request.settings = (space){call->pool, job, context_target(b->context)};
    request.referee = harness_judge(device);
    return request;
}

/* A random setting, and its time as a multiple of the rival's, which is infinite if it does not work. */
static const char *draw(const search_request *request, const char *rival, uint64_t *seed, double *ratio)
{
    const point *start = space_point(&request->settings, request->default_setting, NULL);
    const char *settings[] = {space_wander(&request->settings, start, WALK_LENGTH, seed)->setting, rival};
    const judge *referee = &request->referee;
    timing times[2];
    oclk_error why;
    bool works = referee->admit(referee->data, settings[0], 0, &why) == TRIAL_FINE &&
                 referee->race(referee->data, settings, 2, (race_rules){0.25, 3, true}, 0, times, &why) == TRIAL_FINE;
    *ratio = works ? times[0].typical / times[1].typical : INFINITY;
    return settings[0];
}

static const char *random_best(bench *b, const problem *p, tuner_case *chosen)
{
    if (chosen->random_best[0])
        return chosen->random_best;
    search_request request = begin_search(b, p);
    const char *best = request.default_setting;
    uint64_t seed = 1;
    while (seconds_now() - request.start < RANDOM_BUDGETS * request.budget) {
        double ratio;
        const char *drawn = draw(&request, best, &seed, &ratio);
        best = ratio < 1 ? drawn : best;
    }
    snprintf(chosen->random_best, sizeof chosen->random_best, "%s", best);
    return chosen->random_best;
}

/* The first random setting that is twice as slow as the default, or else the slowest of a few. */
static const char *poor_setting(bench *b, const problem *p)
{
    search_request request = begin_search(b, p);
    const char *poorest = request.default_setting;
    double worst = 1;
    uint64_t seed = 2;
    for (int k = 0; k < PLANTING_TRIES && worst < 2; k++) {
        double ratio;
        const char *drawn = draw(&request, request.default_setting, &seed, &ratio);
        if (ratio > worst && isfinite(ratio)) {
            worst = ratio;
            poorest = drawn;
        }
    }
    bench_note(b, "%s starts from %s, %.1f times as slow as the default", b->case_name, poorest, worst);
    return poorest;
}

static contender planned(bench *b, const problem *p, const char *name, const char *setting)
{
    session *s = session_share(b->call, p, b->context, b->queue);
    session_plan(s, setting);
    bench_check_session(b, bench_reference(b, p), s);
    contender made = bench_contender(s, 1);
    made.name = name;
    return made;
}

/* What `oclk bench` would print, several times over, which shows its noise. */
static void check_reported_time(bench *b, contender who, double reported)
{
    enum { RETIMINGS = 15 };
    double least = INFINITY, most = 0;
    for (int k = 0; k < RETIMINGS; k++) {
        double best = session_best_call(who.self).seconds;
        least = fmin(least, best);
        most = fmax(most, best);
    }
    bench_note(b, "%s: the tuner reports %.3f ms, and %d re-timings give %.3f to %.3f", b->case_name, reported * 1e3,
               RETIMINGS, least * 1e3, most * 1e3);
    bench_limit(b, fmax(0, fmax(1 - reported / least, reported / most - 1)), 0.05, "outside the re-timings");
}

/* The random search starts from the default, so the tuner's place against both shows in one race. */
static void race_tuner(bench *b, const void *data)
{
    tuner_case *chosen = (tuner_case *)data;
    const problem *p = bench_problem(b, chosen->kernel, chosen->assignments);
    search_request request = begin_search(b, p);
    search_result result = search_run(&request);
    double elapsed = seconds_now() - request.start;
    bench_note(b, "%s: %d settings tried, and %d dropped by the cost model", b->case_name, result.trials.count,
               result.hopeless);
    contender tuned = planned(b, p, "oclk", result.setting);
    check_reported_time(b, tuned, result.seconds);
    contender peers[] = {planned(b, p, "random", random_best(b, p, chosen)),
                         planned(b, p, "default", request.default_setting)};
    bench_race(b, &(race){tuned, {peers[0], peers[1]}, .setting = result.setting});
    bench_limit(b, elapsed / request.budget, 1.1, "of the budget used");
}

static void race_planted(bench *b, const void *data)
{
    tuner_case *chosen = (tuner_case *)data;
    const problem *p = bench_problem(b, chosen->kernel, chosen->assignments);
    const char *poor = poor_setting(b, p);
    search_request request = begin_search(b, p);
    request.default_setting = poor;
    request.keeps_to_moves = true;
    const char *found = search_run(&request).setting;
    contender random = planned(b, p, "random", random_best(b, p, chosen));
    bench_race(b, &(race){planned(b, p, "oclk", found), {random}, .target = 0.9, .setting = found});
}

static void run_tuner(bench *b)
{
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, cases[k].name, race_tuner, &cases[k]);
}

static void run_planted(bench *b)
{
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, cases[k].name, race_planted, &cases[k]);
}

const suite tuner_suite = {"tuner", "20 s of tuning against five minutes of random search; takes 40 minutes", run_tuner,
                           0.97, .is_paired = false};
const suite planted_suite = {"planted", "the same from a poor default; 3 minutes more after 'tuner'", run_planted, 0.9,
                             .is_paired = false};
