/* Runs the random tester's cases. It reads one JSON case a line, and answers with lines of JSON: one before each call,
 * so that a crash can be placed, one after it, and "done" or a failure at the end. */
#include "base/random.h"
#include "host_call.h"
#include "interpret/interpret.h"
#include "runtime/ranges.h"
#include "tools/command/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A call that would need one more program than this is only compiled to OpenCL C. */
enum { MOST_PROGRAMS = 2 };

typedef struct trial {
    invocation *call;
    oclk_context *context;
    cl_command_queue queue;
    const json_t *description;
    oclk_kernel *kernel;
    const ir_kernel *array_ir;
    const char *setting, *failure_kind;
    LIST(const char *) sources;
    bool shares, has_ranges; /* how it is planned, which the case says */
} trial;

static void say(invocation *call, json_t *event)
{
    command_print_json(call, event);
    fflush(stdout);
}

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

/* NULL if the setting does not fit. */
static const launch_list *try_setting(trial *t, const host_call *host, const char *setting)
{
    compilation c = {
        t->call->pool, t->context,
        .request = {host->kernel, host->slots, context_target(t->context), setting, .aligned = true, .validate = true}};
    oclk_error error;
    oclk_status status = arena_run(c.pool, compile, &c, &error);
    if (status && (status != OCLK_ERROR_SETTING || !*setting))
        arena_fail(c.pool, status, "with the setting '%s': %s", setting, error.message);
    return status ? NULL : c.list;
}

/* Changes one knob, or now and then a step's family. */
static const char *neighbour(arena *pool, const launch_list *list, uint64_t *seed)
{
    setting_part *parts = arena_copy(pool, list->parts.items, (size_t)list->parts.count, sizeof *parts);
    setting_part *part = &parts[random_below(seed, list->parts.count)];
    if (part->other_families.count && random_below(seed, 10) == 0) {
        *part = (setting_part){.family = part->other_families.items[random_below(seed, part->other_families.count)],
                               .step = part->step};
    } else if (part->knobs.count) {
        part->knobs.items = arena_copy(pool, part->knobs.items, (size_t)part->knobs.count, sizeof(setting_knob));
        setting_knob *knob = &part->knobs.items[random_below(seed, part->knobs.count)];
        if (knob->alternatives.count)
            knob->value = knob->alternatives.items[random_below(seed, knob->alternatives.count)];
    }
    text setting = {.pool = pool};
    setting_print(&setting, parts, list->parts.count);
    return text_string(&setting);
}

static void walk_settings(trial *t, const host_call *host)
{
    uint64_t seed = (uint64_t)json_integer_value(json_object_get(t->description, "walk_seed"));
    json_int_t steps = json_integer_value(json_object_get(t->description, "walk"));
    const launch_list *list = try_setting(t, host, t->setting);
    if (!list && !strchr(t->setting, ':')) /* overrides whose keys this kernel lacks */
        list = try_setting(t, host, t->setting = "");
    for (; list && list->parts.count && steps > 0; steps--) {
        const launch_list *next = try_setting(t, host, neighbour(t->call->pool, list, &seed));
        list = next ? next : list;
        t->setting = list->setting;
    }
}

static bool is_affordable(trial *t, const launch_list *list)
{
    list_each (source, t->sources)
        if (strcmp(*source, list->source) == 0)
            return true;
    if (t->sources.count == MOST_PROGRAMS)
        return false;
    list_push(t->call->pool, &t->sources, list->source);
    return true;
}

static void release_buffer(void *buffer)
{
    clReleaseMemObject(buffer);
}

static void release_plan(void *plan)
{
    oclk_plan_release(plan);
}

/* Ranges around two of the call's sizes. Only one call of a case has them, since they take several programs. */
static void choose_ranges(trial *t, const host_call *host, oclk_plan_options *options)
{
    uint64_t seed = (uint64_t)json_integer_value(json_object_get(t->description, "walk_seed"));
    oclk_range *ranges = arena_array(t->call->pool, oclk_range, 2);
    int count = host->kernel->sizes.count, first = count ? (int)random_below(&seed, count) : 0;
    for (int k = 0; k < 2 && k < count; k++) {
        const ir_node *size = host->kernel->sizes.items[(first + k) % count];
        int64_t value = host->slots[size->slot].i;
        ranges[options->range_count++] = (oclk_range){size->name, random_below(&seed, 2) && value ? 1 : value,
                                                      value + random_below(&seed, 100) * random_below(&seed, 3)};
    }
    options->ranges = ranges;
    t->has_ranges = false;
}

/* Returns false if the setting does not fit the device. */
static bool run_on_device(trial *t, const host_call *host)
{
    invocation *call = t->call;
    size_t count = (size_t)host->kernel->parameters.count;
    cl_mem *buffers = arena_array(call->pool, cl_mem, host->buffer_count);
    for (int k = 0; k < host->buffer_count; k++) {
        const host_buffer *buffer = &host->buffers[k];
        command_try(call, oclk_buffer_create(t->context, buffer->bytes, buffer->before, &buffers[k], &call->error));
        command_defer(call, release_buffer, buffers[k]);
    }
    for (size_t k = 0; k < count; k++)
        host->args[k].buffer = host->buffer_of[k] < 0 ? NULL : buffers[host->buffer_of[k]];
    oclk_plan *plan;
    oclk_plan_options options = {.struct_size = sizeof options, .setting = t->setting};
    if (t->has_ranges)
        choose_ranges(t, host, &options);
    oclk_status status = oclk_plan_create(t->kernel, host->args, count, &options, &plan, &call->error);
    if (status == OCLK_ERROR_SETTING && *t->setting)
        return false;
    if (status == OCLK_ERROR_UNSUPPORTED && options.range_count && strstr(t->call->error.message, "scratch memory"))
        return false;
    command_try(call, status);
    command_defer(call, release_plan, plan);
    command_try(call, oclk_plan_enqueue(plan, t->queue, host->args, count, NULL, 0, NULL, NULL, &call->error));
    for (int k = 0; k < host->buffer_count; k++) {
        const host_buffer *buffer = &host->buffers[k];
        command_try(call, oclk_buffer_read(t->queue, buffers[k], buffer->bytes, buffer->after, &call->error));
    }
    return true;
}

/* The interpreter's bounds follow each value alone, so they cannot say that two values are the same. A witness does. */
static void check_witnesses(trial *t, const host_call *host)
{
    const json_t *names = json_object_get(t->description, "witnesses");
    for (size_t k = 0; k < json_array_size(names); k++) {
        const char *problem = host_call_witness(t->call->pool, host, json_string_value(json_array_get(names, k)));
        if (problem) {
            t->failure_kind = "two values";
            arena_fail(t->call->pool, OCLK_ERROR_INTERNAL, "%s", problem);
        }
    }
}

static reference_verdict judge(trial *t, const host_call *host)
{
    arena *pool = t->call->pool;
    interpret_call same = {host->kernel, host->slots, host_call_buffers(pool, host, false)};
    const reference *expected =
        reference_create(pool, &same, &(reference_options){.device = context_target(t->context)});
    reference_verdict verdict = reference_compare(expected, host_call_buffers(pool, host, true));
    const char *damage = host_call_damage(pool, host);
    if (verdict.wrong || damage) {
        t->failure_kind = damage ? "stray write" : "wrong";
        arena_fail(pool, OCLK_ERROR_INTERNAL, "%lld of %lld values are wrong; %s", (long long)verdict.wrong,
                   (long long)verdict.compared, damage ? damage : verdict.message);
    }
    return verdict;
}

static void run_call(trial *t, int position, const json_t *description)
{
    say(t->call, json_pack("{si}", "call", position));
    host_call host = host_call_create(t->call->pool, t->array_ir, description);
    if (position == 0 && !t->shares)
        walk_settings(t, &host);
    say(t->call, json_pack("{ss}", "setting", t->setting));
    const launch_list *list = try_setting(t, &host, t->setting);
    if (list)
        say(t->call, json_pack("{ss}", "setting", list->setting));
    if (!list || json_is_true(json_object_get(t->description, "only_compiles")) || !is_affordable(t, list) ||
        !run_on_device(t, &host)) {
        say(t->call, json_pack("{s{si}}", "counts", "calls left out", 1));
        return;
    }
    check_witnesses(t, &host);
    reference_verdict verdict = judge(t, &host);
    say(t->call, json_pack("{s{si sI sI}}", "counts", "calls", 1, "values compared", (json_int_t)verdict.compared,
                           "values unjudged", (json_int_t)verdict.unjudged));
}

static void release_kernel(void *kernel)
{
    oclk_kernel_release(kernel);
}

static void run_calls(void *data)
{
    trial *t = data;
    invocation *call = t->call;
    kernel_source source = source_from_text(call, json_string_value(json_object_get(t->description, "source")));
    for (int k = 0; front_kernel_at(source.module, k); k++) /* the last one, which may call the others */
        source.name = front_kernel_at(source.module, k)->name;
    t->array_ir = front_instantiate(call->pool, source.module, source_kernel(call, source), NULL);
    ir_kernel_validate(call->pool, t->array_ir);
    command_try(call, oclk_kernel_from_builder(t->context, source.module, source.name, &t->kernel, &call->error));
    command_defer(call, release_kernel, t->kernel);
    t->setting = json_string_value(json_object_get(t->description, "setting"));
    const char *planning = json_string_value(json_object_get(t->description, "planning"));
    t->shares = planning && strcmp(planning, "shared") == 0;
    t->has_ranges = planning && strcmp(planning, "ranges") == 0;
    t->context->specializes = !t->shares;
    const json_t *calls = json_object_get(t->description, "calls");
    for (size_t k = 0; k < json_array_size(calls); k++)
        run_call(t, (int)k, json_array_get(calls, k));
}

static void run_case(invocation *call, void *data)
{
    trial t = *(const trial *)data;
    t.call = call;
    oclk_error error;
    oclk_status status = arena_run(call->pool, run_calls, &t, &error);
    const char *kind = t.failure_kind ? t.failure_kind : arena_format(call->pool, "error %d", status);
    say(call, status ? json_pack("{ss ss}", "failure", kind, "message", error.message) : json_pack("{sb}", "done", 1));
}

static void serve(invocation *call)
{
    trial shared = {0};
    oclk_context_options options = {.struct_size = sizeof options,
                                    .flags = OCLK_NO_BINARY_CACHE | OCLK_NO_SETTING_CACHE | OCLK_VALIDATE};
    command_try(call, oclk_context_open(NULL, &options, &shared.context, &shared.queue, &call->error));
    json_t *description;
    while ((description = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL))) {
        shared.description = description;
        command_nest(call, run_case, &shared);
        json_decref(description);
    }
    clReleaseCommandQueue(shared.queue);
    oclk_context_release(shared.context);
}

int main(int argc, char **argv)
{
    static const command worker = {
        .summary = "Run the cases that tester.py sends.", .words = "", .examples = "", .run = serve};
    return command_main(&worker, "random_worker", argv[0], argv + 1, argc - 1);
}
