#include "runtime/saving.h"

#include "base/deep.h"
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CONTEXT_DEVICES = 256 };

/* After so long, a release starts on no further program. */
static const double prompt_seconds = 0.2;

typedef struct binary_request {
    binary_cache *cache;
    cl_program built;
    digest key;
} binary_request;

static void fetch_and_save_binary(void *data)
{
    const binary_request *asked = data;
    if (!binary_cache_has_place(asked->cache, asked->key))
        return;
    /* There is a size for each device of the OpenCL context, and only ours has been built for. */
    size_t sizes[MAX_CONTEXT_DEVICES] = {0};
    size_t answered = 0;
    if (clGetProgramInfo(asked->built, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &answered) != CL_SUCCESS)
        return;
    size_t count = answered / sizeof *sizes;
    size_t ours = count;
    for (size_t k = 0; k < count; k++) {
        if (sizes[k] && ours < count)
            return;
        if (sizes[k])
            ours = k;
    }
    if (ours == count)
        return;
    unsigned char *binaries[MAX_CONTEXT_DEVICES] = {0};
    binaries[ours] = malloc(sizes[ours]);
    if (binaries[ours] &&
        clGetProgramInfo(asked->built, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL) == CL_SUCCESS)
        binary_cache_save(asked->cache, asked->key, binaries[ours], sizes[ours]);
    free(binaries[ours]);
}

static bool has_run(const program *checked)
{
    bool launched = false;
    for (int k = 0; k < checked->entry_count; k++) {
        cl_event event = checked->entries[k].first_launch;
        cl_int state = CL_QUEUED;
        if (event && (clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) ||
                      state != CL_COMPLETE))
            return false;
        launched |= event != NULL;
    }
    return launched;
}

void saving_cancel(program *waiting)
{
    for (int k = 0; k < waiting->entry_count; k++) {
        if (waiting->entries[k].first_launch)
            clReleaseEvent(waiting->entries[k].first_launch);
        waiting->entries[k].first_launch = NULL;
    }
    waiting->unsaved = false;
}

/* A driver may compile when it is asked for a binary. */
static void save_now(oclk_context *context, program *saved)
{
    deep_call(fetch_and_save_binary, &(binary_request){&context->binaries, saved->built, saved->key});
    saving_cancel(saved);
}

void saving_begin(oclk_context *context, program *built)
{
    built->unsaved = built->can_be_saved = true;
    if (!context->facts.compiles_at_launch)
        save_now(context, built);
}

typedef struct leftover {
    struct leftover *next;
    binary_cache cache;
    binary_request request;
} leftover;

static os_mutex leftovers_lock = OS_MUTEX_INITIALIZER;
static leftover *leftovers;
static _Atomic long leftovers_process; /* a forked child has no driver to ask */

static void save_leftovers(void)
{
    if (leftovers_process != os_process_id())
        return;
    os_mutex_lock(&leftovers_lock);
    for (leftover *each; (each = leftovers); free(each)) {
        leftovers = each->next;
        deep_call(fetch_and_save_binary, &each->request);
        clReleaseProgram(each->request.built);
        binary_cache_close(&each->cache);
    }
    os_mutex_unlock(&leftovers_lock);
}

static bool leave_to_exit(const oclk_context *context, const program *waiting)
{
    leftover *added = malloc(sizeof *added);
    os_mutex_lock(&leftovers_lock);
    bool is_left = added && (leftovers || os_at_exit(save_leftovers)) && clRetainProgram(waiting->built) == CL_SUCCESS;
    if (is_left) {
        *added = (leftover){leftovers, .request = {&added->cache, waiting->built, waiting->key}};
        binary_cache_open(&added->cache, context->cache_dir, context->binaries.limit_bytes);
        leftovers = added;
        leftovers_process = os_process_id();
    }
    os_mutex_unlock(&leftovers_lock);
    if (!is_left)
        free(added);
    return is_left;
}

void saving_put_off(oclk_context *context, program *waiting)
{
    if (!waiting->unsaved || !has_run(waiting))
        return;
    if (context->fills_folder && !leave_to_exit(context, waiting))
        save_now(context, waiting);
    saving_cancel(waiting);
}

static void save_if_due(oclk_context *context, program *waiting)
{
    if (waiting->unsaved && has_run(waiting))
        save_now(context, waiting);
}

static void for_each_program(oclk_context *context, void (*visit)(oclk_context *context, program *each))
{
    os_mutex_lock(&context->programs.lock);
    for (program *each = context->programs.first; each; each = each->next) {
        os_mutex_lock(&each->lock);
        visit(context, each);
        os_mutex_unlock(&each->lock);
    }
    os_mutex_unlock(&context->programs.lock);
}

static void save_if_waiting(oclk_context *context, program *waiting)
{
    if (waiting->unsaved)
        save_now(context, waiting);
}

void saving_finish(oclk_context *context, bool even_unused)
{
    for_each_program(context, even_unused ? save_if_waiting : save_if_due);
}

/* Returns false if none is due. */
static bool save_smallest(oclk_context *context)
{
    program *smallest = NULL;
    os_mutex_lock(&context->programs.lock);
    for (program *each = context->programs.first; each; each = each->next) {
        os_mutex_lock(&each->lock);
        if (each->unsaved && has_run(each) && (!smallest || strlen(each->source) < strlen(smallest->source)))
            smallest = each;
        os_mutex_unlock(&each->lock);
    }
    if (smallest) {
        os_mutex_lock(&smallest->lock);
        save_if_due(context, smallest);
        os_mutex_unlock(&smallest->lock);
    }
    os_mutex_unlock(&context->programs.lock);
    return smallest != NULL;
}

void saving_finish_promptly(oclk_context *context)
{
    double end = seconds_now() + prompt_seconds;
    while (save_smallest(context) && seconds_now() < end) {
    }
    for_each_program(context, saving_put_off);
}
