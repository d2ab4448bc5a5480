/* The suite of oclk's own compile time, from text to OpenCL C. */
#include "kernels/standard.h"
#include "runtime/runtime.h"
#include "tools/bench/startup.h"

typedef struct compilation {
    const bench *b;
    const char *source;
    const problem *bound; /* gives the types and the slots */
} compilation;

static void compile_text(invocation *call, void *data)
{
    const compilation *c = data;
    kernel_source source = source_from_text(call, c->source);
    source.name = c->bound->definition->name;
    const ir_kernel *kernel =
        front_instantiate(call->pool, source.module, source_kernel(call, source), c->bound->types);
    compile_kernel(call->pool, &(compile_request){kernel, c->bound->slots, context_target(c->b->context), c->b->setting,
                                                  .aligned = true});
}

static double time_compilation(void *self)
{
    double start = seconds_now();
    command_nest(((compilation *)self)->b->call, compile_text, self);
    return seconds_now() - start;
}

static contender compiler_contender(bench *b, const char *name, const char *source, const problem *bound)
{
    compilation *c = arena_new(b->call->pool, compilation);
    *c = (compilation){b, source, bound};
    return (contender){.name = name, .run = time_compilation, .self = c};
}

static void race_driver(bench *b, const void *data)
{
    (void)data;
    const char *source = standard_kernel_named("gemm")->source;
    contender own = compiler_contender(b, "oclk", source, bench_problem(b, "gemm", STARTUP_SIZES));
    bench_race(b, &(race){own, {startup_cold(b)}, .target = 50});
}

/* A kernel is `head`, then `piece` many times, then `tail`. Each # in a piece is its number. */
typedef struct growing_kernel {
    const char *name, *head, *piece, *tail;
} growing_kernel;

static contender grown_contender(bench *b, const char *name, const growing_kernel *kernel, int pieces)
{
    text source = {.pool = b->call->pool};
    text_format(&source, "kernel grown(x: f32[M, N], w: f32[N, N], inout y: f32[M, N]) {\n%s", kernel->head);
    for (int k = 1; k <= pieces; k++)
        for (const char *c = kernel->piece; *c; c++)
            text_format(&source, *c == '#' ? "%d" : "%c", *c == '#' ? k : *c);
    text_format(&source, "%s}\n", kernel->tail);
    contender grown = compiler_contender(b, name, source.chars, bench_problem(b, source.chars, "M=512 N=512"));
    grown.work = pieces;
    return grown;
}

/* The ratio is of pieces per second, so 1 is linear growth. */
static void race_growth(bench *b, const void *kernel)
{
    enum { PIECES = 12 };
    contender longer = grown_contender(b, "ten times as long", kernel, 10 * PIECES);
    bench_race(b, &(race){longer, {grown_contender(b, "short", kernel, PIECES)}, .target = 0.75});
}

static void run_compiler(bench *b)
{
    static const growing_kernel kernels[] = {
        {"growth: one long expression", "y[i, j] = 0", " + sin(x[i, j] * #) * w[#, j]", ";\n"},
        {"growth: many maps", "", "y[i, j] = y[i, j] * # + x[i, j];\n", ""},
        {"growth: many contractions", "", "y[i, j] = y[i, j] * # + sum(x[i, k] * w[k, j] for k in N);\n", ""},
    };
    bench_case(b, "gemm, against a cold start", race_driver, NULL);
    for (int k = 0; k < COUNT_OF(kernels); k++)
        bench_case(b, kernels[k].name, race_growth, &kernels[k]);
}

const suite compiler_suite = {"compiler", "oclk's own work, from text to OpenCL C", run_compiler, 0,
                              .is_paired = false};
