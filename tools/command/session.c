/* Buffers, a kernel and a plan for one problem. */
#include "tools/command/session.h"

#include "runtime/runtime.h"

#include <math.h>
#include <oclk/tune.h>
#include <stdio.h>
#include <string.h>

void session_close(session *s)
{
    if (s->queue)
        clFinish(s->queue);
    for (int k = 0; s->args && k < s->p->count; k++)
        if (s->args[k].buffer)
            clReleaseMemObject(s->args[k].buffer);
    oclk_plan_release(s->plan);
    oclk_kernel_release(s->kernel);
    if (s->owns_device) {
        clReleaseCommandQueue(s->queue);
        oclk_context_release(s->context);
    }
    *s = (session){0};
}

static void release_session(void *s)
{
    session_close(s);
}

static void upload(session *s, int k)
{
    const npy_array *array = &s->p->arrays[k];
    oclk_error error;
    if (oclk_buffer_create(s->context, array->bytes, array->data, &s->args[k].buffer, &error))
        arena_fail(s->call->pool, error.status, "no room for '%s': %s", s->p->kernel->parameters.items[k].name,
                   error.message);
}

static session *new_session(invocation *call, const problem *p)
{
    session *s = arena_new(call->pool, session);
    *s = (session){call, p, .args = arena_copy(call->pool, p->args, (size_t)p->count, sizeof *p->args)};
    command_defer(call, release_session, s);
    return s;
}

static session *load_problem(session *s)
{
    const problem *p = s->p;
    command_try(s->call,
                oclk_kernel_from_builder(s->context, p->module, p->definition->name, &s->kernel, &s->call->error));
    for (int k = 0; k < p->count; k++)
        if (p->args[k].kind == OCLK_ARG_ARRAY)
            upload(s, k);
    return s;
}

static oclk_context *open_device(invocation *call, cl_command_queue *queue)
{
    oclk_context *context;
    command_try(call, oclk_context_open(command_option(call, "device"), NULL, &context, queue, &call->error));
    if (oclk_cache_check(context, &call->error))
        fprintf(stderr, "warning: the tuned settings are not used: %s\n", call->error.message);
    return context;
}

static void release_context(void *context)
{
    oclk_context_release(context);
}

oclk_context *session_open_context(invocation *call)
{
    cl_command_queue queue;
    oclk_context *context = open_device(call, &queue);
    clReleaseCommandQueue(queue);
    command_defer(call, release_context, context);
    return context;
}

session *session_open(invocation *call, const problem *p)
{
    session *s = new_session(call, p);
    s->context = open_device(call, &s->queue);
    s->owns_device = true;
    return load_problem(s);
}

session *session_share(invocation *call, const problem *p, oclk_context *context, cl_command_queue queue)
{
    session *s = new_session(call, p);
    s->context = context;
    s->queue = queue;
    return load_problem(s);
}

void session_plan(session *s, const char *setting)
{
    oclk_plan_options options = {.struct_size = sizeof options, .setting = setting};
    oclk_plan_release(s->plan);
    command_try(s->call,
                oclk_plan_create(s->kernel, s->args, (size_t)s->p->count, &options, &s->plan, &s->call->error));
}

double session_call(session *s)
{
    oclk_error *error = &s->call->error;
    double start = seconds_now();
    command_try(s->call,
                oclk_plan_enqueue(s->plan, s->queue, s->args, (size_t)s->p->count, NULL, 0, NULL, NULL, error));
    cl_int code = clFinish(s->queue);
    if (code != CL_SUCCESS)
        command_try(s->call, error_set_opencl(error, code, "running '%s'", s->p->kernel->name));
    return seconds_now() - start;
}

best_call session_best_call(session *s)
{
    enum { FEWEST_CALLS = 3, USUAL_CALLS = 10 };
    const double shortest_seconds = 0.2, longest_seconds = 3;
    best_call best = {INFINITY, 0};
    session_call(s); /* some drivers finish compiling at the first launch */
    double start = seconds_now();
    while (best.calls < FEWEST_CALLS ||
           seconds_now() - start < (best.calls < USUAL_CALLS ? longest_seconds : shortest_seconds)) {
        session_restore(s);
        best.seconds = fmin(best.seconds, session_call(s));
        best.calls++;
    }
    return best;
}

void session_restore(session *s)
{
    for (int k = 0; k < s->p->count; k++) {
        const npy_array *array = &s->p->arrays[k];
        if (problem_is_output(s->p, k) && array->data)
            command_try(s->call,
                        oclk_buffer_write(s->queue, s->args[k].buffer, array->bytes, array->data, &s->call->error));
    }
}

void **session_download(session *s)
{
    void **results = arena_array(s->call->pool, void *, s->p->count);
    for (int k = 0; k < s->p->count; k++) {
        if (!problem_is_output(s->p, k))
            continue;
        size_t bytes = s->p->arrays[k].bytes;
        results[k] = arena_alloc(s->call->pool, bytes, 1);
        command_try(s->call, oclk_buffer_read(s->queue, s->args[k].buffer, bytes, results[k], &s->call->error));
    }
    return results;
}
