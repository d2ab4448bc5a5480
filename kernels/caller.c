/* Builds the kernel that calls a standard one. It has the callee's signature, at the arguments' ranks and without the
 * constants:
 *
 *     const upper = 1;
 *     kernel call<T>(inout a: T[B0, B1, N, N], out info: i32[B0, B1]) { cholesky(upper, a, info); }
 *
 * The callee is inlined, so this has the hash, and the stored settings, of the same statements written out. */
#include "kernels/caller.h"

#include "front/packs.h"
#include "kernels/standard.h"
#include "runtime/kernel.h"

#include <oclk/builder.h>

static const char caller_name[] = "call";

/* The mark is an address that no user has. */
oclk_arg caller_constant(int64_t value)
{
    return (oclk_arg){.rank = -1, .offset = value, .reserved = {(uintptr_t)caller_name}};
}

bool caller_is_constant(const oclk_arg *arg)
{
    return arg->reserved[0] == (uintptr_t)caller_name;
}

digest caller_key(const standard_call *call)
{
    int64_t words[2 + 2 * CALLER_MOST_ARGUMENTS];
    size_t count = 0;
    words[count++] = (intptr_t)call->name;
    words[count++] = call->has_f32_scalars;
    for (const oclk_arg *arg = call->args; arg < call->args + call->count; arg++) {
        words[count++] = arg->rank;
        if (caller_is_constant(arg))
            words[count++] = arg->offset;
    }
    return XXH3_128bits(words, count * sizeof *words);
}

typedef struct caller {
    const standard_call *call;
    const oclk_builder *standard;
    const front_kernel *callee;
    oclk_builder *built;
    bool is_needed;
} caller;

static const syntax_definition *instance_of(const caller *c, const front_kernel *callee)
{
    int ranks[CALLER_MOST_ARGUMENTS];
    for (size_t k = 0; k < c->call->count; k++)
        ranks[k] = c->call->args[k].rank;
    return packs_instantiate(&c->built->pool, &c->standard->file, callee->definition, ranks);
}

static void add_caller(const caller *c, const char *name, const front_kernel *callee)
{
    oclk_builder *b = c->built;
    const syntax_definition *instance = instance_of(c, callee);
    oclk_value arguments[CALLER_MOST_ARGUMENTS];
    oclk_build_begin(b, "kernel", name);
    if (!b->open)
        return;
    b->open->type_parameters = instance->type_parameters;
    for (size_t k = 0; k < c->call->count; k++) {
        const syntax *parameter = instance->parameters.items[k];
        arguments[k] = oclk_build_name(b, parameter->name);
        if (caller_is_constant(&c->call->args[k]))
            continue;
        if (parameter->kind == SYNTAX_SCALAR && c->call->has_f32_scalars)
            oclk_build_scalar(b, parameter->name, "f32");
        else
            list_push(&b->pool, &b->open->parameters, parameter);
    }
    /* No kernel can call a `group kernel`, so that lends its body. */
    b->open->group_text = instance->group_text;
    if (!instance->group_text)
        oclk_build_call(b, oclk_build_apply(b, callee->name, arguments, c->call->count));
    oclk_build_end(b);
}

static void build(void *data)
{
    caller *c = data;
    c->is_needed = c->call->has_f32_scalars || instance_of(c, c->callee) != c->callee->definition;
    for (size_t k = 0; k < c->call->count; k++) {
        const oclk_arg *arg = &c->call->args[k];
        c->is_needed |= caller_is_constant(arg);
        if (caller_is_constant(arg))
            oclk_build_const(c->built, c->callee->parameters.items[k].name, oclk_build_int(c->built, arg->offset));
    }
    add_caller(c, caller_name, c->callee);
    if (c->callee->hashed_as)
        add_caller(c, arena_format(&c->built->pool, STANDARD_RELEASED "%s", caller_name), c->callee->hashed_as);
}

oclk_status caller_module(const standard_call *call, oclk_builder **module, const char **name, oclk_error *error)
{
    oclk_builder *standard;
    oclk_status status = standard_kernel_parse(call->name, &standard, error);
    *module = NULL;
    if (status)
        return status;
    caller c = {call, standard, .built = oclk_builder_create()};
    status = c.built ? front_find(standard, call->name, &c.callee, error) : error_memory(error);
    if (!status)
        status = arena_run(&c.built->pool, build, &c, error);
    /* Until it is finished, the caller shares its signature with the standard kernel. */
    if (!status && c.is_needed)
        status = front_finish(c.built, error);
    if (!status) {
        *module = c.is_needed ? c.built : standard;
        *name = c.is_needed ? caller_name : call->name;
        standard_adopt(*module);
        front_retain(*module);
    }
    front_release(c.built);
    front_release(standard);
    return status;
}

oclk_status caller_make(oclk_context *context, const void *data, oclk_kernel **result, oclk_error *error)
{
    oclk_builder *module;
    const char *name = NULL;
    oclk_status status = caller_module(data, &module, &name, error);
    if (!status)
        status = kernel_adopt_module(context, module, name, result, error);
    if (!status)
        (*result)->origin = name == caller_name ? KERNEL_CALLS_STANDARD : KERNEL_STANDARD;
    return status;
}
