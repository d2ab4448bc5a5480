/* The suite that counts the programs of applications with varied shapes, from cold caches. The tests and the other
 * suites check the results of such calls. */
#include "tools/bench/stalls.h"

#include "base/random.h"
#include "runtime/runtime.h"
#include "tools/bench/startup.h"

#include <ftw.h>
#include <oclk/ops.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANDOM_CALLS = 400, LARGEST = 256, MANY_PROGRAMS = 50 };

cl_mem stalls_buffer(const stalls *s, int64_t floats)
{
    cl_mem buffer;
    size_t bytes = (size_t)floats * sizeof(float);
    command_try(s->call, oclk_buffer_create(s->context, bytes, NULL, &buffer, &s->call->error));
    clEnqueueFillBuffer(s->queue, buffer, &(float){0}, sizeof(float), 0, bytes, 0, NULL, NULL);
    return buffer;
}

static int64_t machine_codes;

static int count_machine_code(const char *path, const struct stat *facts, int kind)
{
    (void)facts;
    machine_codes += kind == FTW_F && strstr(path, ".so");
    return 0;
}

int64_t stalls_count_compiles(const stalls *s)
{
    clFinish(s->queue);
    machine_codes = 0;
    ftw(s->driver_cache, count_machine_code, 16);
    return machine_codes + context_count(s->context).lists_compiled;
}

static oclk_arg matrix(cl_mem buffer, bool is_transposed, int64_t rows, int64_t columns, int64_t padding)
{
    return oclk_blas_matrix(buffer, OCLK_F32, OCLK_ROW_MAJOR, is_transposed ? OCLK_TRANSPOSE : OCLK_NO_TRANSPOSE, rows,
                            columns, 0, (is_transposed ? rows : columns) + padding);
}

static void run_tiny_blas(stalls *s)
{
    static const int64_t increments[] = {1, 2, -1, -2};
    cl_mem a = stalls_buffer(s, 128), b = stalls_buffer(s, 128), c = stalls_buffer(s, 128);
    oclk_error *error = &s->call->error;
    for (int k = 0; k < 8000; k++) {
        int64_t m = k % 10, n = k / 10 % 10, depth = k / 100 % 10, layout = k / 1000;
        command_try(s->call, oclk_gemm(s->context, s->queue, oclk_f32(0.7F), matrix(a, layout & 1, m, depth, 1),
                                       matrix(b, layout & 2, depth, n, 1), oclk_f32(1.3F),
                                       matrix(c, layout & 4, m, n, 1), 0, NULL, NULL, error));
        command_try(s->call,
                    oclk_gemv(s->context, s->queue, oclk_f32(0.7F), matrix(a, layout & 1, m, n, 1),
                              oclk_blas_vector(b, OCLK_F32, n, 0, increments[depth % 4]), oclk_f32(1.3F),
                              oclk_blas_vector(c, OCLK_F32, m, 0, increments[layout / 2]), 0, NULL, NULL, error));
    }
}

typedef enum operation { PRODUCT, REDUCTION, SOFTMAX } operation;

/* Products come in every transposition, and the others along either axis. */
static void run_random(stalls *s, operation chosen)
{
    cl_mem a = stalls_buffer(s, LARGEST * LARGEST), b = stalls_buffer(s, LARGEST * LARGEST),
           c = stalls_buffer(s, LARGEST * LARGEST);
    oclk_error *error = &s->call->error;
    uint64_t seed = 1;
    for (int k = 0; k < RANDOM_CALLS; k++) {
        int64_t m = 1 + random_below(&seed, LARGEST), n = 1 + random_below(&seed, LARGEST),
                depth = 1 + random_below(&seed, LARGEST);
        oclk_arg x = matrix(a, false, m, n, 0), y = matrix(c, false, m, n, 0);
        command_try(s->call, chosen == PRODUCT
                                 ? oclk_gemm(s->context, s->queue, oclk_f32(1), matrix(a, k & 1, m, depth, 0),
                                             matrix(b, k & 2, depth, n, 0), oclk_f32(0), y, 0, NULL, NULL, error)
                             : chosen == REDUCTION
                                 ? oclk_reduce(s->context, s->queue, OCLK_SUM, x,
                                               matrix(c, false, k & 1 ? m : 1, k & 1 ? 1 : n, 0), 0, NULL, NULL, error)
                                 : oclk_softmax(s->context, s->queue, k & 1, x, y, 0, NULL, NULL, error));
    }
}

static void run_products(stalls *s)
{
    run_random(s, PRODUCT);
}

static void run_reductions(stalls *s)
{
    run_random(s, REDUCTION);
}

static void run_softmaxes(stalls *s)
{
    run_random(s, SOFTMAX);
}

static void run_many_kernels(stalls *s)
{
    enum { SIDE = 300 };
    oclk_arg args[] = {matrix(stalls_buffer(s, SIDE * SIDE), false, SIDE, SIDE, 0),
                       matrix(stalls_buffer(s, SIDE * SIDE), false, SIDE, SIDE, 0)};
    static const char *const values[] = {"sum(x[i, k] * x[k, j] for k in N)", "x[i, j] / sum(exp(x[i, k]) for k in N)",
                                         "x[j, i]"};
    for (int k = 0; k < MANY_PROGRAMS; k++) {
        const char *source =
            arena_format(s->call->pool, "kernel k(x: f32[N, N], out y: f32[N, N]) { y[i, j] = %s + %d; }",
                         values[k % COUNT_OF(values)], k + 1);
        oclk_kernel *kernel;
        command_try(s->call, oclk_kernel_parse(s->context, source, NULL, &kernel, &s->call->error));
        command_try(s->call, oclk_enqueue(kernel, s->queue, args, 2, 0, NULL, NULL, &s->call->error));
        clFinish(s->queue);
        oclk_kernel_release(kernel);
    }
}

typedef struct stalls_case {
    const char *name;
    void (*run)(stalls *s);
    int most_programs;
} stalls_case;

static const stalls_case cases[] = {
    {"GEMM and GEMV from 0 to 9", run_tiny_blas, 10},     {"400 products up to 256", run_products, 10},
    {"400 reductions up to 256", run_reductions, 10},     {"400 softmaxes up to 256", run_softmaxes, 10},
    {"a model up to 4,096 tokens", stalls_run_model, 20}, {"releasing 50 programs", run_many_kernels, MANY_PROGRAMS},
};

enum { PROGRAMS, SECONDS, RELEASE_SECONDS, LATE_COMPILES, FIGURES };

/* Its words are the case's position, and the folders of oclk's cache and the driver's. */
static void probe(invocation *call)
{
    stalls s = {call, .driver_cache = call->words.items[2]};
    setenv("POCL_CACHE_DIR", s.driver_cache, 1);
    oclk_context_options options = {sizeof options, .cache_dir = call->words.items[1]};
    command_try(call, oclk_context_open(command_option(call, "device"), &options, &s.context, &s.queue, &call->error));
    double start = seconds_now();
    cases[strtol(call->words.items[0], NULL, 10)].run(&s);
    clFinish(s.queue);
    double end = seconds_now();
    context_counts counts = context_count(s.context);
    oclk_context_release(s.context);
    printf("%lld %.6f %.6f %.0f\n", (long long)counts.programs_built + counts.programs_loaded, end - start,
           seconds_now() - end, s.late_compiles);
    clReleaseCommandQueue(s.queue);
}

const command stalls_probe = {.summary = "For the suite of stalls.",
                              .words = "CASE DIR DIR",
                              .options = (const option[]){OPTION_DEVICE, {0}},
                              .examples = "",
                              .run = probe};

static void count_programs(bench *b, const void *data)
{
    const stalls_case *chosen = data;
    invocation *call = b->call;
    const char *device = command_option(call, "device");
    char *words[] = {(char *)call->program,
                     STALLS_PROBE,
                     arena_format(call->pool, "%d", (int)(chosen - cases)),
                     (char *)empty_folder(call),
                     (char *)empty_folder(call),
                     arena_format(call->pool, "--device=%s", device ? device : ""),
                     NULL};
    double cold[FIGURES], later[FIGURES];
    spawn_for_numbers(call, words, cold, FIGURES);
    bench_limit(b, cold[PROGRAMS], chosen->most_programs, "programs");
    bench_note(b, "%s: %.1f s from cold caches, and %.2f s to release", chosen->name, cold[SECONDS],
               cold[RELEASE_SECONDS]);
    if (chosen->run == stalls_run_model)
        bench_limit(b, cold[LATE_COMPILES], 0, "compiles after planning");
    if (chosen->run != run_many_kernels)
        return;
    spawn_for_numbers(call, words, later, FIGURES);
    bench_limit(b, cold[RELEASE_SECONDS], 1, "s to release");
    bench_limit(b, later[SECONDS] / cold[SECONDS], 0.2, "of the cold time in a later process");
}

static void run_stalls(bench *b)
{
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, cases[k].name, count_programs, &cases[k]);
}

const suite stalls_suite = {"stalls", "the programs that varied shapes need, and the time to release them", run_stalls,
                            0, .is_paired = false};
