/* `oclk emit` and `oclk explain`: what the compiler makes of a kernel. */
#include "runtime/describe.h"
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
    if (!target)
        command_misuse(call, "unknown target '%s': the targets are %s", profile, describe_targets(call->pool));
    return target;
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

/* `request` brings only what the command line does not give, and is completed. */
static const char *describe(invocation *call, const problem *p, oclk_text_kind kind, compile_request *request)
{
    const char *profile = command_option(call, "target");
    oclk_context *context = profile ? NULL : open_device(call);
    request->kernel = p->kernel;
    request->slots = p->slots;
    request->target = profile ? named_target(call, profile) : context_target(context);
    request->setting = command_option(call, "setting");
    request->aligned = request->validate = true;
    return describe_call(call->pool, context, *request, problem_title(call->pool, p), kind);
}

static oclk_text_kind named_stage(invocation *call, const char *stage)
{
    static const char *const stages[] = {"array", "steps", "tiles", "group", "opencl"};
    for (int k = 0; k < COUNT_OF(stages); k++)
        if (strcmp(stage, stages[k]) == 0)
            return (oclk_text_kind)(OCLK_TEXT_ARRAY_IR + k);
    command_misuse(call, "unknown stage '%s': the stages are array, steps, tiles, group and opencl", stage);
}

static void emit(invocation *call)
{
    oclk_text_kind kind = named_stage(call, command_option(call, "stage") ? command_option(call, "stage") : "opencl");
    const problem *p = problem_create(call, call->words.items, call->words.count, PROBLEM_DESCRIBE);
    text out = {.pool = call->pool};
    /* Array IR needs no device, but a mistake in a target or a setting is still reported. */
    if (kind == OCLK_TEXT_ARRAY_IR && !command_option(call, "target") && !command_option(call, "setting"))
        ir_kernel_print(&out, p->kernel);
    else
        text_add(&out, describe(call, p, kind, &(compile_request){0}));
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
    const char *svg = command_option(call, "svg");
    stage_reports stages = {0};
    compile_request request = {.stages = svg ? &stages : NULL};
    fputs(describe(call, p, command_option(call, "full") ? OCLK_TEXT_EXPLANATION : OCLK_TEXT_SUMMARY, &request),
          stdout);
    if (svg)
        write_drawing(call, svg,
                      arena_format(call->pool, "%s, for %s", problem_title(call->pool, p), request.target->profile),
                      &stages);
}

#define OPTION_TARGET                                                                                                  \
    {                                                                                                                  \
        "target", "PROFILE", "a built-in description, such as nvidia-sm90, in place of a device"                       \
    }

static const option explain_options[] = {
    {"full", NULL, "also say how each statement is scheduled, and why"},
    {"svg", "FILE", "also draw each stage over the banks of local memory"},
    OPTION_SETTING,
    OPTION_TARGET,
    OPTION_DEVICE,
    {0},
};

static const option options[] = {
    {"stage", "STAGE", "array, steps, tiles, group or opencl (the default)"},
    OPTION_SETTING,
    OPTION_TARGET,
    OPTION_DEVICE,
    {0},
};

const command emit_command = {
    .name = "emit",
    .summary = "Print a kernel as array IR, steps, tile IR, group IR or OpenCL C. Sizes that are left out take typical "
               "values.",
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
    .summary = "Sum up a call's launches, scratch, fusion and slow paths. Sizes that are left out take typical values.",
    .words = "KERNEL [NAME=VALUE ...]",
    .options = explain_options,
    .takes_kernel = true,
    .examples = "oclk explain mine.oclk M=4096 N=128\n"
                "oclk explain gemm --target amd-gfx1030 --full --svg stages.svg\n",
    .run = explain,
};
