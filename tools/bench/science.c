/* Scientific kernels, against what a user would otherwise run. Their texts, inputs and peers are in the Python package
 * science/, and science_peer.py serves one case at a time. Every call starts from the same `inout` arrays. */
#include "tools/bench/bench.h"
#include "tools/command/channel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct science_case {
    const char *name;
    double target;
    const char *spelling; /* NULL for the case's own kernel */
} science_case;

typedef struct spelling {
    const char *label, *kernel;
} spelling;

typedef struct server {
    bench *b;
    os_child child;
    const char *peer_name, *assignments;
    LIST(spelling) spellings; /* the case's own kernel comes first */
    const problem *judged;
} server;

static void demand(const server *peer, bool was_heard)
{
    if (!was_heard)
        arena_fail(peer->b->call->pool, OCLK_ERROR_INTERNAL, "the peer of %s stopped", peer->b->case_name);
}

static const char *receive_text(const server *peer)
{
    const char *received = channel_receive_text(peer->b->call->pool, peer->child.channel, NULL);
    demand(peer, received != NULL);
    return received;
}

/* It removes its files, and then closes the channel. */
static void stop(void *data)
{
    server *peer = data;
    if (channel_send(peer->child.channel, "q", 1))
        channel_receive(peer->child.channel, &(char){0}, 1);
    os_stop(&peer->child, NULL, 0);
}

/* NULL if Python, SciPy or the peer is missing. */
static server *start(bench *b, const char *name)
{
    const char *python = bench_python();
    server *peer = arena_new(b->call->pool, server);
    peer->b = b;
    const char *missing = "scipy";
    if (os_spawn((const char *[]){python, "-B", BENCH_FOLDER "/science_peer.py", name, NULL}, false, &peer->child) ==
        0) {
        command_defer(b->call, stop, peer);
        missing = receive_text(peer);
    }
    if (*missing) {
        bench_note(b, "%s finds no %s; PYTHON names another, and LD_LIBRARY_PATH a library's folder", python, missing);
        return NULL;
    }
    peer->peer_name = receive_text(peer);
    peer->assignments = receive_text(peer);
    for (const char *label = receive_text(peer); *label; label = receive_text(peer)) {
        spelling next = {label, receive_text(peer)};
        list_push(b->call->pool, &peer->spellings, next);
    }
    return peer;
}

static double run_peer(void *self)
{
    const server *peer = self;
    double seconds = 0;
    demand(peer,
           channel_send(peer->child.channel, "r", 1) && channel_receive(peer->child.channel, &seconds, sizeof seconds));
    return seconds;
}

static double run_restored(void *self)
{
    session_restore(self);
    return session_call(self);
}

static void judge(bench *b, const void *data, const char *who, void *const *results)
{
    const server *peer = data;
    demand(peer, channel_send(peer->child.channel, "j", 1));
    for (int k = 0; k < peer->judged->count; k++)
        if (results[k])
            demand(peer, channel_send(peer->child.channel, results[k], peer->judged->arrays[k].bytes));
    const char *fault = receive_text(peer);
    if (*fault)
        arena_fail(b->call->pool, OCLK_ERROR_INTERNAL, "%s is wrong on %s: %s", who, b->case_name, fault);
}

static double race_kernel(bench *b, server *peer, const char *kernel, double target)
{
    peer->judged = bench_problem(b, kernel, peer->assignments);
    session *s = bench_session(b, peer->judged);
    bench_judge_session(b, s, judge, peer);
    return bench_race(b, &(race){{.name = "oclk", .run = run_restored, .self = s},
                                 {{peer->peer_name, run_peer, peer, .spins = true}},
                                 NULL,
                                 target,
                                 oclk_plan_setting(s->plan)});
}

static void against_peer(bench *b, const void *data)
{
    const science_case *chosen = data;
    server *peer = start(b, chosen->name);
    for (int k = 0; peer && k < peer->spellings.count; k++)
        if (strcmp(peer->spellings.items[k].label, chosen->spelling ? chosen->spelling : chosen->name) == 0)
            race_kernel(b, peer, peer->spellings.items[k].kernel, chosen->target);
}

/* Here the case names the spelling, if any, that is another algorithm, and so is left out of the spread. */
static void all_spellings(bench *b, const void *data)
{
    const science_case *chosen = data;
    server *peer = start(b, chosen->name);
    if (!peer)
        return;
    double slowest = INFINITY, fastest = 0;
    list_each (each, peer->spellings) {
        b->case_name = each == peer->spellings.items ? chosen->name
                                                     : arena_format(b->call->pool, "%s:%s", chosen->name, each->label);
        double ratio = race_kernel(b, peer, each->kernel, 0);
        if (chosen->spelling && strcmp(each->label, chosen->spelling) == 0)
            continue;
        slowest = fmin(slowest, ratio);
        fastest = fmax(fastest, ratio);
    }
    b->case_name = arena_format(b->call->pool, "%s: spread", chosen->name);
    if (chosen->target > 0)
        bench_limit(b, fastest / slowest, chosen->target, "times from the fastest spelling to the slowest");
}

/* Races the spelling that oclk runs fastest. */
static void best_spelling(bench *b, const void *data)
{
    const science_case *chosen = data;
    server *peer = start(b, chosen->name);
    if (!peer)
        return;
    const spelling *best = peer->spellings.items;
    double least = INFINITY;
    list_each (each, peer->spellings) {
        double seconds = session_best_call(bench_session(b, bench_problem(b, each->kernel, peer->assignments))).seconds;
        best = seconds < least ? each : best;
        least = fmin(least, seconds);
    }
    if (best != peer->spellings.items)
        b->case_name = arena_format(b->call->pool, "%s:%s", chosen->name, best->label);
    race_kernel(b, peer, best->kernel, chosen->target);
}

static void run_cases(bench *b, const science_case *cases, int count)
{
    for (const science_case *each = cases; each < cases + count; each++)
        bench_case(b, each->spelling ? arena_format(b->call->pool, "%s:%s", each->name, each->spelling) : each->name,
                   against_peer, each);
}

static void run_names(bench *b, const char *const *names, int count, double target)
{
    for (int k = 0; k < count; k++)
        run_cases(b, &(science_case){names[k], target, NULL}, 1);
}

static void run_science(bench *b)
{
    static const char *const names[] = {"2mm",           "atax",          "gemver",   "symm",          "syr2k",
                                        "covariance",    "lbm",           "nbody",    "black_scholes", "mandelbrot",
                                        "gaussian_blur", "bilinear_warp", "csr_spmm", "fem_assembly",  "compaction"};
    run_names(b, names, COUNT_OF(names), 0.6);
}

static void run_functions(bench *b)
{
    static const char *const names[] = {"log_f32", "pow_f32", "erf_f32", "tanh_f32", "sin_f32", "cos_f32",
                                        "log_f64", "pow_f64", "erf_f64", "tanh_f64", "sin_f64", "cos_f64"};
    run_names(b, names, COUNT_OF(names), 0.7);
}

static void run_indexed(bench *b)
{
    static const char *const names[] = {"embedding_gradient", "experts_segments", "experts_gathered", "rotary",
                                        "input_gradient",     "strided_gradient", "weight_gradient"};
    run_names(b, names, COUNT_OF(names), 0.6);
}

static void run_attention(bench *b)
{
    static const char *const names[] = {"causal_512",   "causal_2048",  "causal_8192", "divided_512",
                                        "divided_2048", "divided_8192", "grouped_512", "grouped_2048",
                                        "grouped_8192", "window",       "decoding",    "paged"};
    run_names(b, names, COUNT_OF(names), 0.8);
}

typedef struct chain_case {
    const char *name;
    double target, flops; /* of the work that no mask leaves out */
} chain_case;

static void against_gemm(bench *b, const void *data)
{
    enum { SIDE = 2048 };
    const chain_case *chosen = data;
    server *peer = start(b, chosen->name);
    if (!peer)
        return;
    peer->judged = bench_problem(b, peer->spellings.items[0].kernel, peer->assignments);
    session *s = bench_session(b, peer->judged);
    bench_judge_session(b, s, judge, peer);
    const problem *product =
        bench_problem(b, "gemm", arena_format(b->call->pool, "M=%d N=%d K=%d alpha=1 beta=0", SIDE, SIDE, SIDE));
    session *gemm = bench_session(b, product);
    bench_check_session(b, bench_reference(b, product), gemm);
    race rates = {bench_contender(s, chosen->flops),
                  {bench_contender(gemm, 2.0 * SIDE * SIDE * SIDE)},
                  "GFLOP/s",
                  chosen->target,
                  oclk_plan_setting(s->plan)};
    rates.peers[0].name = "oclk's gemm";
    bench_race(b, &rates);
}

static void run_chains(bench *b)
{
#define KEYS(count) (4.0 * 8 * 64 * (count)) /* two products, in 8 heads of 64 */
#define CAUSAL(length) KEYS((length) * ((length) + 1.0) / 2)
    static const chain_case cases[] = {
        {"causal_2048", 0.75, CAUSAL(2048)},
        {"causal_8192", 0.75, CAUSAL(8192)},
        {"divided_2048", 0.75, CAUSAL(2048)},
        {"divided_8192", 0.75, CAUSAL(8192)},
        {"grouped_2048", 0.75, CAUSAL(2048)},
        {"grouped_8192", 0.75, CAUSAL(8192)},
        {"window", 0.6, CAUSAL(8192) - CAUSAL(8192 - 1024)},
        {"two_layers", 0.8, 4.0 * 40000 * 64 * 512},
    };
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, cases[k].name, against_gemm, &cases[k]);
}

static void run_quantised(bench *b)
{
    static const char *const names[] = {"q8_0_1", "q8_0_128", "q4_0_1", "q4_0_128"};
    for (int k = 0; k < COUNT_OF(names); k++)
        bench_case(b, names[k], best_spelling, &(science_case){names[k], 0.7, NULL});
}

static const char *const loop_names[] = {"jacobi1d", "jacobi2d", "adi_rows", "floyd", "needleman", "inverse8x8"};

static void run_loops(bench *b)
{
    run_names(b, loop_names, COUNT_OF(loop_names), 0.6);
}

static void at_two_sizes(bench *b, const void *data)
{
    const char *names[] = {data, arena_format(b->call->pool, "%s_x10", (const char *)data)};
    double ratios[2];
    for (int k = 0; k < 2; k++) {
        server *peer = start(b, b->case_name = names[k]);
        if (!peer)
            return;
        ratios[k] = race_kernel(b, peer, peer->spellings.items[0].kernel, 0);
    }
    b->case_name = arena_format(b->call->pool, "%s: growth", names[0]);
    bench_limit(b, ratios[0] / ratios[1], 1, "times the growth of the peer's time");
}

static void run_loop_growth(bench *b)
{
    for (int k = 0; k < COUNT_OF(loop_names); k++)
        bench_case(b, loop_names[k], at_two_sizes, loop_names[k]);
}

static void run_more_loops(bench *b)
{
    static const char *const names[] = {"heat3d",         "fdtd2d",   "hotspot", "pathfinder", "lu",    "seidel2d",
                                        "recursive_blur", "knapsack", "viterbi", "solve4x4",   "kepler"};
    run_names(b, names, COUNT_OF(names), 0.6);
}

static void run_programs(bench *b)
{
    static const char *const names[] = {"adi",
                                        "durbin",
                                        "doolittle",
                                        "pivoted_lu",
                                        "gaussian",
                                        "nussinov",
                                        "seidel_points",
                                        "time_warping",
                                        "smith_waterman",
                                        "srad",
                                        "poisson",
                                        "wave",
                                        "red_black",
                                        "life",
                                        "converging_jacobi",
                                        "conjugate_gradient",
                                        "vertical_advection",
                                        "binomial",
                                        "lorenz",
                                        "bellman_ford",
                                        "small_cholesky"};
    run_names(b, names, COUNT_OF(names), 0.6);
}

static void run_solvers(bench *b)
{
    static const science_case cases[] = {
        {"trisolv", 0.5, NULL},   {"trsm", 0.5, NULL},           {"cholesky", 0.5, "left_looking"},
        {"cholesky", 0.15, NULL}, {"gramschmidt", 0.5, NULL},    {"sort", 0.7, NULL},
        {"fft", 0.25, NULL},      {"jacobi2d_large", 1.5, NULL},
    };
    run_cases(b, cases, COUNT_OF(cases));
}

static void run_spellings(bench *b)
{
    static const science_case cases[] = {
        {"symm", 1.5, NULL},
        {"syr2k", 1.5, NULL},
        {"lbm", 1.5, NULL},
        {"nbody", 1.5, NULL},
        {"csr_spmm", 1.5, NULL},
        {"floyd", 1.5, NULL},
        {"needleman", 1.5, NULL},
        {"jacobi2d", 1.5, "mask"},
        {"q4_0_1", 1.5, "bytes"},
        {"q4_0_128", 1.5, "bytes"},
        {"strided_gradient", 1.5, NULL},
        {"cholesky", 0, NULL},
        {"trsm", 0, NULL},
    };
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, cases[k].name, all_spellings, &cases[k]);
}

const suite science_suite = {"science", "scientific kernels with no repeat, against BLAS and C with OpenMP",
                             run_science, 1, false};
const suite loops_suite = {"loops", "stencils, sweeps and dynamic programs, against C with OpenMP", run_loops, 1.1,
                           false};
const suite more_loops_suite = {"more-loops", "other kernels of those kinds, against C", run_more_loops, 1.1, false};
const suite loop_growth_suite = {"loop-growth", "the cases of loops, at ten times the work", run_loop_growth, 0, false};
const suite programs_suite = {"programs", "whole programs with loops, against C", run_programs, 1.1, false};
const suite solvers_suite = {
    "solvers", "factorisations, solves, a sort, an FFT and a stencil far larger than the cache", run_solvers, 0, false};
const suite spellings_suite = {"spellings", "other spellings of the scientific kernels", run_spellings, 0, false};
const suite functions_suite = {"functions", "functions of floats, against glibc's vector versions", run_functions, 0,
                               false};
const suite indexed_suite = {"indexed", "indexed and strided work of neural networks, against PyTorch", run_indexed,
                             0.9, false};
const suite quantised_suite = {"quantised", "products with q8_0 and q4_0 weights, against ggml", run_quantised, 0.9,
                               false};
const suite attention_suite = {"attention", "attention, against PyTorch", run_attention, 1, false};
const suite chains_suite = {"chains", "attention and two dense layers, against oclk's own GEMM", run_chains, 0, false};
