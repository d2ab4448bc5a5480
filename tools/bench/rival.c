/* This program has its own oclk linked in, and exports none of it. The rival is loaded with its symbols kept local, so
 * each build calls only itself. Only the public interface is used, which every release keeps. */
#include "tools/bench/rival.h"

#include "kernels/standard.h"
#include "runtime/runtime.h"

#include <dlfcn.h>
#include <oclk/builder.h>
#include <string.h>

struct rival {
    oclk_context *context;
    __typeof__(oclk_context_create) *context_create;
    __typeof__(oclk_context_release) *context_release;
    __typeof__(oclk_kernel_standard) *kernel_standard;
    __typeof__(oclk_kernel_parse) *kernel_parse;
    __typeof__(oclk_kernel_release) *kernel_release;
    __typeof__(oclk_plan_create) *plan_create;
    __typeof__(oclk_plan_release) *plan_release;
    __typeof__(oclk_plan_enqueue) *plan_enqueue;
    __typeof__(oclk_enqueue) *enqueue;
};

struct rival_session {
    const rival *other;
    session *s;
    oclk_kernel *kernel;
    oclk_plan *plan;
};

static void find_function(invocation *call, void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    if (!address)
        arena_fail(call->pool, OCLK_ERROR_FILE, "--against: the library lacks %s, so it is not oclk", name);
    memcpy(function, &address, sizeof address);
}

static void check(invocation *call, oclk_status status)
{
    if (status)
        arena_fail(call->pool, status, RIVAL_NAME " failed: %s", call->error.message);
}

static void close_rival(void *data)
{
    const rival *other = data;
    other->context_release(other->context);
}

const rival *rival_open(invocation *call, const char *path, const oclk_context *beside, uint64_t flags)
{
    /* A name with no slash would be looked for among the system's libraries. */
    void *library = dlopen(strchr(path, '/') ? path : arena_format(call->pool, "./%s", path), RTLD_NOW | RTLD_LOCAL);
    if (!library)
        arena_fail(call->pool, OCLK_ERROR_FILE, "--against: %s", dlerror());
    rival *other = arena_new(call->pool, rival);
    find_function(call, library, "oclk_context_create", &other->context_create);
    find_function(call, library, "oclk_context_release", &other->context_release);
    find_function(call, library, "oclk_kernel_standard", &other->kernel_standard);
    find_function(call, library, "oclk_kernel_parse", &other->kernel_parse);
    find_function(call, library, "oclk_kernel_release", &other->kernel_release);
    find_function(call, library, "oclk_plan_create", &other->plan_create);
    find_function(call, library, "oclk_plan_release", &other->plan_release);
    find_function(call, library, "oclk_plan_enqueue", &other->plan_enqueue);
    find_function(call, library, "oclk_enqueue", &other->enqueue);
    oclk_context_options options = {.struct_size = sizeof options, .flags = flags};
    check(call, other->context_create(oclk_context_opencl(beside), oclk_context_device(beside), &options,
                                      &other->context, &call->error));
    command_defer(call, close_rival, other);
    return other;
}

static void release_session(void *data)
{
    const rival_session *r = data;
    r->other->plan_release(r->plan);
    r->other->kernel_release(r->kernel);
}

/* Each build runs its own text of a standard kernel. */
rival_session *rival_share(const rival *other, session *s)
{
    invocation *call = s->call;
    rival_session *r = arena_new(call->pool, rival_session);
    *r = (rival_session){.other = other, .s = s};
    const char *name = s->p->definition->name, *source = oclk_builder_text(s->p->module);
    const standard_kernel *standard = standard_kernel_named(name);
    check(call, standard && strcmp(standard->source, source) == 0
                    ? other->kernel_standard(other->context, name, &r->kernel, &call->error)
                    : other->kernel_parse(other->context, source, name, &r->kernel, &call->error));
    command_defer(call, release_session, r);
    return r;
}

void rival_plan(rival_session *r, const char *setting)
{
    const session *s = r->s;
    oclk_plan_options options = {.struct_size = sizeof options, .setting = setting};
    check(s->call, r->other->plan_create(r->kernel, s->args, (size_t)s->p->count, &options, &r->plan, &s->call->error));
}

void rival_enqueue(rival_session *r, bool is_planned)
{
    const session *s = r->s;
    size_t count = (size_t)s->p->count;
    oclk_error *error = &s->call->error;
    check(s->call, is_planned ? r->other->plan_enqueue(r->plan, s->queue, s->args, count, NULL, 0, NULL, NULL, error)
                              : r->other->enqueue(r->kernel, s->queue, s->args, count, 0, NULL, NULL, error));
}

double rival_call(void *r)
{
    const session *s = ((rival_session *)r)->s;
    double start = seconds_now();
    rival_enqueue(r, true);
    cl_int code = clFinish(s->queue);
    if (code != CL_SUCCESS)
        check(s->call, error_set_opencl(&s->call->error, code, "running '%s'", s->p->kernel->name));
    return seconds_now() - start;
}
