/* `oclk check`: errors, warnings and slow paths, with no device. */
#include "runtime/describe.h"
#include "tools/command/problem.h"
#include "tools/command/subcommands.h"

#include <stdio.h>

typedef struct instance {
    arena *pool;
    const oclk_builder *module;
    const front_kernel *kernel;

    ir_type type; /* of every type parameter */
} instance;

static void instantiate(void *data)
{
    const instance *tried = data;
    int count = tried->kernel->type_parameters.count;
    ir_type *types = arena_array(tried->pool, ir_type, count);
    for (int k = 0; k < count; k++)
        types[k] = tried->type;
    front_instantiate(tried->pool, tried->module, tried->kernel, types);
}

static void report(invocation *call, const oclk_builder *module, const front_kernel *kernel, const ir_type *types)
{
    text warnings = {.pool = call->pool};
    int count = front_warn(&warnings, module, kernel, types);
    fflush(stdout);
    fputs(text_string(&warnings), stderr);
    if (count)
        printf("%s: ok, with %d warning%s\n", kernel->name, count, count == 1 ? "" : "s");
    else
        printf("%s: ok\n", kernel->name);
}

/* With no device to ask, a common CPU stands for all. */
static void report_slow_path(invocation *call, const problem *p)
{
    compile_request request = {p->kernel, p->slots, target_named("cpu-avx2"), .aligned = true};
    const char *slow = describe_slow_path(call->pool, NULL, request);
    if (slow)
        printf("%s: slow: %s\n", p->kernel->name, slow);
}

typedef struct named_kernel {
    invocation *call;
    const char *word;
} named_kernel;

static void report_at_typical_sizes(void *data)
{
    named_kernel *named = data;
    report_slow_path(named->call, problem_create(named->call, &named->word, 1, PROBLEM_DESCRIBE));
}

/* A generic kernel is sound if it works for floats, for integers or for complex numbers. */
static void check_generic(invocation *call, const oclk_builder *module, const front_kernel *kernel, const char *word)
{
    instance tried = {call->pool, module, kernel, IR_F32};
    oclk_status status = arena_run(call->pool, instantiate, &tried, &call->error);
    static const ir_type fallbacks[] = {IR_I32, IR_C64};
    for (int k = 0; k < COUNT_OF(fallbacks) && status && kernel->type_parameters.count; k++) {
        tried.type = fallbacks[k];
        if (arena_run(call->pool, instantiate, &tried, NULL) == OCLK_OK)
            status = OCLK_OK;
    }
    command_try(call, status);
    report(call, module, kernel, NULL);
    /* A kernel that has no call at typical sizes is still sound. */
    arena_run(call->pool, report_at_typical_sizes, &(named_kernel){call, word}, NULL);
}

static void check(invocation *call)
{
    if (call->words.count != 1) {
        const problem *p = problem_create(call, call->words.items, call->words.count, PROBLEM_DESCRIBE);
        report(call, p->module, p->definition, p->types);
        report_slow_path(call, p);
        return;
    }
    kernel_source source = source_open(call, call->words.items[0]);
    if (source.name || !front_kernel_at(source.module, 0)) {
        check_generic(call, source.module, source_kernel(call, source), call->words.items[0]);
        return;
    }
    const front_kernel *kernel;
    for (int k = 0; (kernel = front_kernel_at(source.module, k)); k++)
        check_generic(call, source.module, kernel,
                      arena_format(call->pool, "%s:%s", call->words.items[0], kernel->name));
}

const command check_command = {
    .name = "check",
    .summary =
        "Report errors, likely mistakes and slow paths in a kernel, or in every kernel of a file. Needs no device.",
    .words = "KERNEL [NAME=VALUE ...]",
    .takes_kernel = true,
    .examples = "oclk check mine.oclk\n"
                "oclk check mine.oclk:dense T=f16 x=x.npy\n",
    .run = check,
};
