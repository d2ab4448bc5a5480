/* `oclk bench`: the best time of a whole warm call. */
#include "runtime/describe.h"
#include "runtime/runtime.h"
#include "tools/command/profile.h"
#include "tools/command/session.h"
#include "tools/command/subcommands.h"
#include "tools/command/work.h"

#include <jansson.h>
#include <stdio.h>

typedef struct measurement {
    double best, flops, bytes;
    int calls;
    json_t *launches; /* with --profile; else NULL */
} measurement;

static measurement measure(session *s)
{
    best_call best = session_best_call(s);
    return (measurement){best.seconds, work_flops(s->call->pool, s->p), work_bytes(s->call->pool, s->p), best.calls,
                         command_option(s->call, "profile") ? profile_measure(s) : NULL};
}

static const char *slow_path(const session *s)
{
    compile_request request = {s->p->kernel, s->p->slots, context_target(s->context), oclk_plan_setting(s->plan),
                               .aligned = true};
    return describe_slow_path(s->call->pool, s->context, request);
}

static void print_json(const session *s, measurement m)
{
    json_t *result =
        json_pack("{ss ss* sf ss ss si sI sf}", "kernel", s->p->kernel->name, "device", context_facts(s->context)->name,
                  "seconds", m.best, "setting", oclk_plan_setting(s->plan), "origin",
                  origin_name(oclk_plan_origin(s->plan)), "calls", m.calls, "scratch_bytes",
                  (json_int_t)oclk_plan_scratch_bytes(s->plan), "gbytes_per_second", m.bytes / m.best * 1e-9);
    const char *slow = slow_path(s);
    if (slow)
        json_object_set_new(result, "slow_path", json_string(slow));
    if (m.flops > 0)
        json_object_set_new(result, "gflops", json_real(m.flops / m.best * 1e-9));
    if (m.launches)
        json_object_set(result, "launches", m.launches);
    command_print_json(s->call, result);
}

static void print_text(const session *s, measurement m)
{
    printf("%s on %s\n", problem_title(s->call->pool, s->p), context_facts(s->context)->name);
    printf("time     %.4f ms, the best of %d calls\nspeed    ", m.best * 1e3, m.calls);
    if (m.flops > 0)
        printf("%.4g GFLOP/s, ", m.flops / m.best * 1e-9);
    printf("%.4g GB/s\n", m.bytes / m.best * 1e-9);
    printf("scratch  %zu bytes\n", oclk_plan_scratch_bytes(s->plan));
    printf("setting  %s (%s)\n", oclk_plan_setting(s->plan), origin_name(oclk_plan_origin(s->plan)));
    const char *slow = slow_path(s);
    if (slow)
        printf("slow     %s\n", slow);
    if (m.launches)
        profile_print(m.launches);
}

static void bench(invocation *call)
{
    session *s = session_open(call, problem_create(call, call->words.items, call->words.count, PROBLEM_MEASURE));
    session_plan(s, command_option(call, "setting"));
    (command_option(call, "json") ? print_json : print_text)(s, measure(s));
}

static const option options[] = {
    OPTION_DEVICE, OPTION_SETTING,
    OPTION_JSON,   {"profile", NULL, "also give each launch's time and rate, by source line"},
    {0},
};

const command bench_command = {
    .name = "bench",
    .summary = "Time whole warm calls of a kernel, from enqueue to finish.",
    .words = "KERNEL [NAME=VALUE ...]",
    .options = options,
    .takes_kernel = true,
    .examples = "oclk bench gemm M=1760 N=128 K=1760\n"
                "oclk bench softmax M=4096 N=1024 --profile\n"
                "oclk bench gemm T=f64 M=512 N=512 K=512 b.order=F --setting layout=blocks --json\n",
    .run = bench,
};
