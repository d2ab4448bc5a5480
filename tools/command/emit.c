/* `oclk emit` and `oclk explain`: what the compiler makes of a kernel. */
#include "runtime/context.h"
#include "tools/command/drawing.h"
#include "tools/command/files.h"
#include "tools/command/problem.h"
#include "tools/command/subcommands.h"

#include <stdio.h>
#include <string.h>

static const ir_target *named_target(invocation *call, const char *profile)
{
    if (command_option(call, "device"))
        command_misuse(call, "give --target or --device, not both");
    const ir_target *target = target_named(profile);
    if (target)
        return target;
    text known = {.pool = call->pool};
    for (int k = 0; (target = target_at(k)); k++)
        text_format(&known, " %s", target->profile);
    command_misuse(call, "unknown target '%s': the targets are %s", profile, text_string(&known) + 1);
}

static void release_context(void *context)
{
    oclk_context_release(context);
}

static oclk_context *open_device(invocation *call)
{
    oclk_context *context;
    cl_command_queue queue;
    command_try(call, oclk_context_open(command_option(call, "device"), NULL, &context, &queue, &call->error));
    clReleaseCommandQueue(queue);
    command_defer(call, release_context, context);
    return context;
}

typedef struct compilation {
    arena *pool;
    oclk_context *context; /* NULL for a built-in target */
    compile_request request;
    const launch_list *list;
    oclk_origin origin;
} compilation;

static void compile(void *data)
{
    compilation *c = data;
    c->list = c->context ? context_compile(c->context, c->pool, c->request) : compile_kernel(c->pool, &c->request);
}

/* As a call would, takes the nearest tuned setting that compiles. */
static void choose_tuned(compilation *c)
{
    const ir_kernel *kernel = c->request.kernel;
    call_shape shape = shape_describe(kernel, c->request.slots, arena_alloc(c->pool, shape_room(kernel), 1));
    const char *settings[TUNED_SETTINGS_TRIED];
    uint64_t hash = ir_kernel_hash(c->pool, kernel);
    int count = settings_nearest(&c->context->settings, hash, &shape, settings, COUNT_OF(settings));
    for (int k = 0; k < count && c->origin != OCLK_ORIGIN_TUNED; k++) {
        c->request.setting = settings[k];
        c->request.is_borrowed = settings_is_borrowed(&c->context->settings, hash, &shape, k);
        if (arena_run(c->pool, compile, c, NULL) == OCLK_OK)
            c->origin = OCLK_ORIGIN_TUNED;
        else
            c->request.setting = NULL;
    }
}

/* `outputs` says where to write for people. */
static compilation compile_problem(invocation *call, const problem *p, compile_request outputs)
{
    const char *profile = command_option(call, "target"), *setting = command_option(call, "setting");
    oclk_context *context = profile ? NULL : open_device(call);
    const ir_target *target = profile ? named_target(call, profile) : context_target(context);
    compilation c = {call->pool,
                     context,
                     {p->kernel, p->slots, target, setting, .aligned = true, .validate = true},
                     .origin = setting && *setting ? OCLK_ORIGIN_GIVEN : OCLK_ORIGIN_DEFAULT};
    if (context && c.origin == OCLK_ORIGIN_DEFAULT)
        choose_tuned(&c);
    c.request.steps = outputs.steps;
    c.request.group_ir = outputs.group_ir;
    c.request.explanation = outputs.explanation;
    c.request.stages = outputs.stages;
    compile(&c);
    return c;
}

static void emit(invocation *call)
{
    const char *stage = command_option(call, "stage") ? command_option(call, "stage") : "opencl";
    if (strcmp(stage, "array") != 0 && strcmp(stage, "steps") != 0 && strcmp(stage, "group") != 0 &&
        strcmp(stage, "opencl") != 0)
        command_misuse(call, "unknown stage '%s': the stages are array, steps, group and opencl", stage);
    const problem *p = problem_create(call, call->words.items, call->words.count, PROBLEM_DESCRIBE);
    text out = {.pool = call->pool};
    if (strcmp(stage, "array") == 0) {
        /* This stage needs neither, but a mistake in one is still reported. */
        if (command_option(call, "target") || command_option(call, "setting"))
            compile_problem(call, p, (compile_request){0});
        ir_kernel_print(&out, p->kernel);
    } else if (strcmp(stage, "group") == 0) {
        compile_problem(call, p, (compile_request){.group_ir = &out});
    } else if (strcmp(stage, "steps") == 0) {
        compile_problem(call, p, (compile_request){.steps = &out});
    } else {
        text_add(&out, compile_problem(call, p, (compile_request){0}).list->source);
    }
    fputs(text_string(&out), stdout);
}

static void write_drawing(invocation *call, const char *path, const char *title, const stage_reports *stages)
{
    if (stages->count == 0)
        arena_fail(call->pool, OCLK_ERROR_ARGUMENT,
                   "there is nothing to draw: no launch shares a stage between work-items, as style=gpu does for a "
                   "contraction or a transposition");
    text out = {.pool = call->pool};
    draw_stages(&out, title, stages);
    const char *slash = strrchr(path, '/');
    const char *folder = slash ? arena_format(call->pool, "%.*s", (int)(slash - path), path) : ".";
    file_contents file = {slash ? slash + 1 : path, .body = text_string(&out), .body_bytes = out.length};
    files_write_all(call->pool, folder, &file, 1);
}

static void explain(invocation *call)
{
    const problem *p = problem_create(call, call->words.items, call->words.count, PROBLEM_DESCRIBE);
    text out = {.pool = call->pool};
    stage_reports stages = {0};
    compilation c = compile_problem(call, p, (compile_request){.explanation = &out, .stages = &stages});
    const char *title = arena_format(call->pool, "%s, for %s", problem_title(call->pool, p), c.request.target->profile);
    printf("%s\n%ssetting %s (%s)\n", title, text_string(&out), c.list->setting, origin_name(c.origin));
    if (command_option(call, "svg"))
        write_drawing(call, command_option(call, "svg"), title, &stages);
}

#define OPTION_TARGET                                                                                                  \
    {                                                                                                                  \
        "target", "PROFILE", "a built-in description, such as nvidia-sm90, in place of a device"                       \
    }

static const option explain_options[] = {
    {"svg", "FILE", "also draw each stage over the banks of local memory"},
    OPTION_SETTING,
    OPTION_TARGET,
    OPTION_DEVICE,
    {0},
};

static const option options[] = {
    {"stage", "STAGE", "array, steps, group or opencl (the default)"},
    OPTION_SETTING,
    OPTION_TARGET,
    OPTION_DEVICE,
    {0},
};

const command emit_command = {
    .name = "emit",
    .summary = "Print a kernel as array IR, steps, group IR or OpenCL C. Sizes that are left out take typical values.",
    .words = "KERNEL [NAME=VALUE ...]",
    .options = options,
    .takes_kernel = true,
    .examples = "oclk emit gemm\n"
                "oclk emit mine.oclk --stage array\n"
                "oclk emit gemm M=64 N=4096 K=512 --stage group --target nvidia-sm90\n",
    .run = emit,
};

const command explain_command = {
    .name = "explain",
    .summary = "Say how each statement is scheduled and why. Sizes that are left out take typical values.",
    .words = "KERNEL [NAME=VALUE ...]",
    .options = explain_options,
    .takes_kernel = true,
    .examples = "oclk explain mine.oclk M=4096 N=128\n"
                "oclk explain gemm --target amd-gfx1030 --svg stages.svg\n",
    .run = explain,
};
