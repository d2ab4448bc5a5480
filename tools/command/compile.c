/* `oclk compile`: builds a workload's programs ahead of time. Nothing is run, so no call needs its data. Each program
 * is a file of its own that is renamed into place, so the folder is usable whenever the command ends. */
#include "runtime/context.h"
#include "runtime/saving.h"
#include "tools/command/session.h"
#include "tools/command/subcommands.h"
#include "tools/command/workload.h"

#include <oclk/tune.h>
#include <stdio.h>
#include <string.h>

typedef struct builder {
    invocation *call;
    oclk_context *context;
    const workload_item *item; /* in hand */
} builder;

static void release_context(void *context)
{
    oclk_context_release(context);
}

static void release_kernel(void *kernel)
{
    oclk_kernel_release(kernel);
}

static void release_plan(void *plan)
{
    oclk_plan_release(plan);
}

/* The programs follow from the tuned settings, so those go into the folder too. */
static void copy_settings(invocation *call, const oclk_context *usual, const oclk_context *own)
{
    if (!usual->settings.path[0] || strcmp(usual->settings.path, own->settings.path) == 0)
        return;
    json_t *file;
    merge_report report;
    command_try(call, settings_file_read(usual->settings.path, &usual->facts, true, &file, &call->error));
    if (file)
        command_try(
            call, settings_file_merge(own->settings.path, command_keep_json(call, file), false, &report, &call->error));
}

static oclk_context *open_folder(invocation *call)
{
    const oclk_context *usual = session_open_context(call);
    const char *folder = command_option(call, "out");
    oclk_context_options options = {sizeof options, OCLK_NO_ENVIRONMENT | (usual->specializes ? OCLK_SPECIALIZE : 0),
                                    folder ? folder : usual->cache_dir, .binary_cache_bytes = folder ? UINT64_MAX : 0};
    oclk_context *own;
    command_try(call, oclk_context_create(usual->opencl, usual->device, &options, &own, &call->error));
    command_defer(call, release_context, own);
    command_try(call, settings_file_probe(own->settings.path, &call->error));
    copy_settings(call, usual, own);
    return own;
}

static void build_item(invocation *inner, void *data)
{
    const builder *b = data;
    const tune_job *job = workload_outline(inner, b->item);
    oclk_plan_options options = workload_plan_options(inner, b->item);
    oclk_kernel *kernel;
    oclk_plan *plan;
    command_try(inner,
                oclk_kernel_from_builder(b->context, job->module, job->definition->name, &kernel, &inner->error));
    command_defer(inner, release_kernel, kernel);
    command_try(inner, oclk_plan_create(kernel, job->args, (size_t)job->count, &options, &plan, &inner->error));
    command_defer(inner, release_plan, plan);
    command_try(inner, plan_make_code(plan, &inner->error));
    saving_finish(b->context, true);
    if (b->context->binaries.failed_saves) {
        b->context->binaries.failed_saves = 0;
        arena_fail(inner->pool, OCLK_ERROR_FILE, "its programs cannot be written to %s", b->context->binaries.folder);
    }
}

static void build_item_apart(void *data)
{
    command_nest(((builder *)data)->call, build_item, data);
}

/* Returns how many failed. */
static int build_items(builder *b, const workload *items)
{
    bool is_terminal = os_error_is_terminal();
    int failures = 0;
    for (int k = 0; k < items->count; k++) {
        b->item = &items->items[k];
        fprintf(stderr, is_terminal ? "\r[%d/%d] %.60s\033[K" : "[%d/%d] %s\n", k + 1, items->count, b->item->title);
        oclk_error error;
        if (arena_run(b->call->pool, build_item_apart, b, &error)) {
            b->call->is_usage_error = false;
            fprintf(stderr, "%s%s: %s was not compiled: %s\n", is_terminal ? "\r\033[K" : "", b->item->place,
                    b->item->title, error.message);
            failures++;
        }
    }
    if (is_terminal)
        fputs("\r\033[K", stderr);
    return failures;
}

static void compile(invocation *call)
{
    const char *path = command_option(call, "workload"), *folder = command_option(call, "out");
    if (!path || call->words.count)
        command_misuse(call, "give the calls as --workload FILE; OCLK_RECORD=FILE makes an application log them");
    if (folder && !*folder)
        command_misuse(call, "--out needs the name of a folder");
    double start = seconds_now();
    builder b = {call, open_folder(call), NULL};
    workload items = workload_open(call, b.context, path, WORKLOAD_CALLS);
    int failures = build_items(&b, &items);
    context_counts counts = context_count(b.context);
    if (command_option(call, "json"))
        command_print_json(call,
                           json_pack("{ss ss si si sI sI}", "device", b.context->facts.name, "folder",
                                     b.context->cache_dir, "calls", items.count, "failed", failures, "built",
                                     (json_int_t)counts.programs_built, "found", (json_int_t)counts.programs_loaded));
    else
        printf("%d calls: built %lld programs in %.1f s, and found %lld, in %s\n", items.count,
               (long long)counts.programs_built, seconds_now() - start, (long long)counts.programs_loaded,
               b.context->cache_dir);
    if (failures)
        arena_fail(call->pool, OCLK_ERROR_UNSUPPORTED, "%d of the %d calls failed", failures, items.count);
}

static const option options[] = {
    {"workload", "FILE", "the calls, such as those that OCLK_RECORD=FILE has logged"},
    {"out", "DIR", "a folder to ship, which gets the tuned settings too (default: the cache)"},
    OPTION_DEVICE,
    OPTION_JSON,
    {0},
};

const command compile_command = {
    .name = "compile",
    .summary = "Build the programs of a workload ahead of time.",
    .words = "--workload FILE",
    .options = options,
    .examples = "OCLK_RECORD=calls.jsonl ./application\n"
                "oclk compile --workload calls.jsonl --out shipped\n",
    .run = compile,
};
