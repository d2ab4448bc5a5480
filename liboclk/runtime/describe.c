/* Compiling a call for people to read. It takes the setting that a call would, and stops short of the driver. */
#include "runtime/describe.h"

#include "base/deep.h"
#include "runtime/kernel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SLOW_PATHS = 8 };

typedef struct compilation {
    arena *pool;
    oclk_context *context;
    compile_request request;
    const launch_list *list;
} compilation;

static void compile(void *data)
{
    compilation *c = data;
    c->list = context_compile(c->context, c->pool, c->request);
}

/* As a call would, gives the request the nearest tuned setting that compiles. */
static bool take_tuned_setting(arena *pool, oclk_context *context, compile_request *request)
{
    const ir_kernel *kernel = request->kernel;
    call_shape shape = shape_describe(kernel, request->slots, arena_alloc(pool, shape_room(kernel), 1));
    const char *settings[TUNED_SETTINGS_TRIED];
    uint64_t hash = ir_kernel_hash(pool, kernel);
    int count = settings_nearest(&context->settings, hash, &shape, settings, COUNT_OF(settings));
    for (int k = 0; k < count; k++) {
        compilation tried = {pool, context, *request, NULL};
        tried.request.stages = NULL;
        tried.request.setting = settings[k];
        tried.request.is_borrowed = settings_is_borrowed(&context->settings, hash, &shape, k);
        if (arena_run(pool, compile, &tried, NULL) == OCLK_OK) {
            tried.request.stages = request->stages;
            *request = tried.request;
            return true;
        }
    }
    return false;
}

/* One line stands for all. */
static const char *first_of(arena *pool, const char *lines)
{
    const char *end = strchr(lines, '\n');
    int others = 0;
    for (const char *at = end + 1; *at; at++)
        others += *at == '\n';
    return arena_format(pool, "%.*s%s", (int)strcspn(lines, "\t\n"), lines,
                        others ? arena_format(pool, " (and %d more)", others) : "");
}

/* Each line has a cause, and then a tab and a remedy. */
static void write_slow_paths(text *out, const char *lines)
{
    for (int count = 0; *lines && count < MOST_SLOW_PATHS; count++) {
        int cause = (int)strcspn(lines, "\t\n"), length = (int)strcspn(lines, "\n");
        text_format(out, "slow      %.*s\n", cause, lines);
        if (cause < length)
            text_format(out, "instead   %.*s\n", length - cause - 1, lines + cause + 1);
        lines += length + 1;
    }
    if (*lines)
        text_format(out, "slow      %s\n", first_of(out->pool, lines));
}

const char *describe_slow_path(arena *pool, oclk_context *context, compile_request request)
{
    text slow_paths = {.pool = pool};
    request.slow_paths = &slow_paths;
    compilation c = {pool, context, request, NULL};
    return arena_run(pool, compile, &c, NULL) == OCLK_OK && slow_paths.length ? first_of(pool, text_string(&slow_paths))
                                                                              : NULL;
}

const char *describe_call(arena *pool, oclk_context *context, compile_request request, const char *title,
                          oclk_text_kind kind)
{
    oclk_origin origin = request.setting && *request.setting                      ? OCLK_ORIGIN_GIVEN
                         : context && take_tuned_setting(pool, context, &request) ? OCLK_ORIGIN_TUNED
                                                                                  : OCLK_ORIGIN_DEFAULT;
    text out = {.pool = pool}, details = {.pool = pool}, slow_paths = {.pool = pool};
    request.slow_paths = &slow_paths;
    request.steps = kind == OCLK_TEXT_STEPS ? &out : NULL;
    request.tile_ir = kind == OCLK_TEXT_TILE_IR ? &out : NULL;
    request.group_ir = kind == OCLK_TEXT_GROUP_IR ? &out : NULL;
    request.explanation = kind == OCLK_TEXT_EXPLANATION || request.stages ? &details : NULL;
    compilation c = {pool, context, request, NULL};
    compile(&c);
    if (kind == OCLK_TEXT_OPENCL)
        return c.list->source;
    if (kind == OCLK_TEXT_ARRAY_IR)
        ir_kernel_print(&out, request.kernel);
    if (kind == OCLK_TEXT_SUMMARY || kind == OCLK_TEXT_EXPLANATION) {
        text_format(&out, "%s, for %s\n", title, request.target->profile);
        summary_write(&out, &request, c.list);
        write_slow_paths(&out, text_string(&slow_paths));
        if (kind == OCLK_TEXT_EXPLANATION)
            text_format(&out, "\n%s", text_string(&details));
        text_format(&out, "setting %s (%s)\n", c.list->setting, origin_name(origin));
    }
    return text_string(&out);
}

const char *describe_title(arena *pool, const front_kernel *definition, const ir_type *types, const ir_kernel *kernel,
                           const ir_value *slots)
{
    text title = {.pool = pool};
    text_add(&title, kernel->name);
    for (int k = 0; k < definition->type_parameters.count; k++)
        text_format(&title, " %s=%s", definition->type_parameters.items[k], ir_type_name(types[k]));
    list_each (size, kernel->sizes)
        text_format(&title, " %s=%" PRId64, (*size)->name, slots[(*size)->slot].i);
    return text_string(&title);
}

const char *describe_targets(arena *pool)
{
    text known = {.pool = pool};
    for (int k = 0; target_at(k); k++)
        text_format(&known, "%s%s", k ? " " : "", target_at(k)->profile);
    return text_string(&known);
}

typedef struct description {
    arena pool;
    oclk_kernel *kernel;
    const instance *typed;
    const call *bound;
    oclk_describe_options options;
    oclk_text_kind kind;
    char **result;
} description;

static void describe(void *data)
{
    description *job = data;
    arena *pool = &job->pool;
    const char *profile = job->options.target;
    oclk_context *context = job->kernel->context;
    bool is_built_in = profile && *profile;
    compile_request request = {.kernel = job->typed->kernel,
                               .slots = job->bound->slots,
                               .target = is_built_in ? target_named(profile) : context_target(context),
                               .setting = job->options.setting,
                               .aligned = job->bound->aligned,
                               .validate = context->validate};
    if (!request.target)
        arena_fail(pool, OCLK_ERROR_ARGUMENT, "unknown target '%.60s': the targets are %s", profile,
                   describe_targets(pool));
    const char *title = describe_title(pool, job->kernel->definition, job->typed->types, request.kernel, request.slots);
    const char *chars = describe_call(pool, is_built_in ? NULL : context, request, title, job->kind);
    size_t size = strlen(chars) + 1;
    *job->result = malloc(size);
    if (!*job->result)
        arena_fail(pool, OCLK_ERROR_MEMORY, "out of host memory");
    memcpy(*job->result, chars, size);
}

oclk_status oclk_kernel_describe(oclk_kernel *kernel, const oclk_arg *args, size_t arg_count, oclk_text_kind kind,
                                 const oclk_describe_options *options, char **result, oclk_error *error)
{
    if (result)
        *result = NULL;
    if (!kernel || !result)
        return error_null(error, kernel ? "result" : "kernel");
    if (kind < OCLK_TEXT_SUMMARY || kind > OCLK_TEXT_OPENCL)
        return error_set(error, OCLK_ERROR_ARGUMENT, "'kind' is %d, which is not an oclk_text_kind", (int)kind);
    call bound;
    call_begin(&bound);
    description job = {.kernel = kernel, .bound = &bound, .kind = kind, .result = result};
    oclk_status status = options_read(&job.options, sizeof job.options, options, "oclk_describe_options", error);
    if (!status)
        status = kernel_bind(kernel, &bound, args, arg_count, true, &job.typed, error);
    if (!status)
        status = arena_run_deep(&job.pool, describe, &job, error);
    arena_release(&job.pool);
    call_end(&bound);
    return status;
}

void oclk_text_release(char *chars)
{
    free(chars);
}
