/* A kernel's parameters, and the types and shapes of the arrays that a call leaves out.
 *
 * Inference runs a launch's binding backwards. A launch reads the sizes off all of its arrays; here they come from the
 * caller's bindings and from the arrays that are given, and then the missing extents are computed from them. So with
 * x: f32[N + K - 1] and w: f32[K] given, `out y: f32[N]` follows, although a launch would take N from y. */
#include "ir/array/bind.h"
#include "runtime/kernel.h"

#include <inttypes.h>
#include <oclk/inspect.h>
#include <string.h>

enum { UNKNOWN_SIZE = -1 };

const char *oclk_kernel_name(const oclk_kernel *kernel)
{
    return kernel ? kernel->definition->name : "";
}

size_t oclk_kernel_parameters(const oclk_kernel *kernel, oclk_parameter *parameters, size_t capacity)
{
    size_t count = kernel ? (size_t)kernel->definition->parameters.count : 0;
    for (size_t k = 0; parameters && k < count && k < capacity; k++) {
        const front_parameter *declared = &kernel->definition->parameters.items[k];
        bool is_generic = declared->type_parameter >= 0;
        parameters[k] = (oclk_parameter){
            .name = declared->name,
            .type_name = is_generic ? kernel->definition->type_parameters.items[declared->type_parameter]
                                    : ir_type_name(declared->type),
            .type = is_generic ? 0 : (oclk_type)declared->type,
            .role = declared->role == IR_ROLE_OUT     ? OCLK_ROLE_OUT
                    : declared->role == IR_ROLE_INOUT ? OCLK_ROLE_INOUT
                                                      : OCLK_ROLE_IN,
            .rank = declared->rank,
        };
    }
    return count;
}

typedef struct inference {
    arena pool;
    oclk_kernel *kernel;
    oclk_arg *given;
    size_t count;
    const oclk_binding *bindings;
    size_t binding_count;

    oclk_arg *args; /* a copy, which is completed */
    const ir_kernel *typed;
    ir_value *slots;
    oclk_error error;
} inference;

static void insist(inference *job, oclk_status status)
{
    if (status)
        arena_fail_with(&job->pool, &job->error);
}

static bool is_missing(const inference *job, int parameter)
{
    static const oclk_arg nothing;
    return job->kernel->definition->parameters.items[parameter].rank >= 0 &&
           memcmp(&job->given[parameter], &nothing, sizeof nothing) == 0;
}

static const oclk_binding *find_binding(const inference *job, const char *name)
{
    for (size_t k = 0; k < job->binding_count; k++)
        if (strcmp(job->bindings[k].name, name) == 0)
            return &job->bindings[k];
    return NULL;
}

/* As in a call, an array binds a type parameter before a scalar does. A binding goes between the two. */
static oclk_type infer_type(inference *job, int which)
{
    const front_kernel *definition = job->kernel->definition;
    const char *name = definition->type_parameters.items[which];
    const oclk_binding *binding = find_binding(job, name);
    if (binding && (binding->value < OCLK_F64 || binding->value > OCLK_C128))
        arena_fail(&job->pool, OCLK_ERROR_ARGUMENT, "%s is given as %" PRId64 ", which is not a type", name,
                   binding->value);
    oclk_type found = binding ? (oclk_type)binding->value : 0;
    for (int k = 0; k < definition->parameters.count; k++) {
        const front_parameter *declared = &definition->parameters.items[k];
        if (declared->type_parameter != which || is_missing(job, k))
            continue;
        insist(job, ir_bind_form(declared->name, declared->rank, &job->args[k], &job->error));
        if (declared->rank >= 0 && binding)
            insist(job, ir_bind_type(declared->name, (ir_type)found, &job->args[k], &job->error));
        if (declared->rank >= 0)
            return job->args[k].type;
        found = found ? found : job->args[k].type;
    }
    if (!found)
        arena_fail(&job->pool, OCLK_ERROR_ARGUMENT, "no argument of kernel '%s' gives the type %s, so give it by name",
                   definition->name, name);
    return found;
}

/* Gives each missing array its type and rank, which is enough to choose the kernel's instance. */
static void bind_types(inference *job)
{
    const front_kernel *definition = job->kernel->definition;
    ir_type *types = arena_array(&job->pool, ir_type, definition->type_parameters.count);
    for (int k = 0; k < definition->type_parameters.count; k++)
        types[k] = (ir_type)infer_type(job, k);
    for (int k = 0; k < definition->parameters.count; k++) {
        const front_parameter *declared = &definition->parameters.items[k];
        ir_type type = declared->type_parameter < 0 ? declared->type : types[declared->type_parameter];
        if (is_missing(job, k))
            job->args[k] = (oclk_arg){.kind = OCLK_ARG_ARRAY, .type = (oclk_type)type, .rank = declared->rank};
    }
    /* This checks the arguments. Its types are the same, unless a binding overrules a scalar. */
    ir_type *unbound = arena_array(&job->pool, ir_type, definition->type_parameters.count);
    insist(job, front_bind_types(definition, job->args, job->count, unbound, &job->error));
    const instance *typed = NULL;
    insist(job, kernel_instance(job->kernel, types, &typed, &job->error));
    job->typed = typed->kernel;
}

static void bind_scalar(inference *job, const ir_parameter *parameter, oclk_arg *arg)
{
    insist(job, ir_bind_scalar(parameter, arg, job->slots, &job->error));
    ir_type type = ir_part_type(parameter->type);
    *arg = (oclk_arg){.kind = OCLK_ARG_SCALAR, .type = (oclk_type)parameter->type};
    for (int part = 0; part < (type == parameter->type ? 1 : 2); part++) {
        const ir_node *loaded = parameter->parts[part];
        ir_value value = job->slots[loaded->slot];
        ir_value_store(type, arg->value + part * ir_type_bytes(type),
                       loaded->type == type ? value : ir_value_cast(loaded->type, type, value));
    }
}

static void bind_named_size(inference *job, const oclk_binding *binding)
{
    text known = {.pool = &job->pool};
    list_each (name, job->kernel->definition->type_parameters) {
        if (strcmp(*name, binding->name) == 0)
            return;
        text_format(&known, " %s", *name);
    }
    list_each (size, job->typed->sizes) {
        text_format(&known, " %s", (*size)->name);
        if (strcmp((*size)->name, binding->name) != 0)
            continue;
        if (binding->value < 0 || binding->value > IR_MAX_EXTENT)
            arena_fail(&job->pool, OCLK_ERROR_ARGUMENT, "%s is given as %" PRId64 ", but a size is from 0 to 2^48 - 1",
                       binding->name, binding->value);
        job->slots[(*size)->slot].i = binding->value;
        return;
    }
    list_each (parameter, job->typed->parameters)
        text_format(&known, " %s", parameter->name);
    arena_fail(&job->pool, OCLK_ERROR_ARGUMENT, "unknown name '%.128s': the names of kernel '%s' are%s", binding->name,
               job->typed->name, text_string(&known));
}

/* Counts the unknown sizes that a dimension reads, and gives the last of them. */
static int count_unknown(const inference *job, const ir_formula *dimension, const ir_node **unknown)
{
    int count = 0;
    list_each (size, job->typed->sizes) {
        if (job->slots[(*size)->slot].i == UNKNOWN_SIZE && ir_formula_reads(dimension, (*size)->slot)) {
            *unknown = *size;
            count++;
        }
    }
    return count;
}

/* Whether a dimension changes by the same amount with each step of a size. That is only tried at a few values, since
 * the size that is then solved for is checked. */
static bool is_linear(const ir_formula *dimension, ir_value *size, const ir_value *slots)
{
    static const uint64_t tried[] = {0, 1, 2, 1000003};
    uint64_t values[COUNT_OF(tried)];
    bool holds = true;
    for (int k = 0; k < COUNT_OF(tried); k++) {
        size->u = tried[k];
        values[k] = ir_formula_run(dimension, slots).u;
        holds = holds && (k == 0 || values[k] - values[0] == tried[k] * (values[1] - values[0]));
    }
    size->i = UNKNOWN_SIZE;
    return holds && values[1] != values[0];
}

/* Solves the dimensions of the given arrays that have one unknown size, and returns whether there were any. */
static bool solve_sizes(inference *job, bool only_bare)
{
    bool progress = false;
    for (int k = 0; k < job->typed->parameters.count; k++) {
        const ir_array *array = job->typed->parameters.items[k].array;
        for (int axis = 0; array && !is_missing(job, k) && axis < job->args[k].rank; axis++) {
            ir_linear_size linear = {NULL, array, axis};
            const ir_formula *dimension = array->extent_formulas[axis];
            if (count_unknown(job, dimension, &linear.size) != 1 ||
                (only_bare && array->extents[axis] != linear.size) ||
                !is_linear(dimension, &job->slots[linear.size->slot], job->slots))
                continue;
            insist(job, ir_bind_linear_size(&linear, job->args[k].extents[axis], job->slots, &job->error));
            progress = true;
        }
    }
    return progress;
}

static void shape_missing(inference *job, const ir_array *array, oclk_arg *arg)
{
    int64_t extents[OCLK_MAX_RANK];
    for (int axis = 0; axis < arg->rank; axis++) {
        const ir_node *unknown = NULL;
        if (count_unknown(job, array->extent_formulas[axis], &unknown) && unknown)
            arena_fail(&job->pool, OCLK_ERROR_ARGUMENT,
                       "the shape of '%s' needs the size %s, which no argument of kernel '%s' gives: give %s by name, "
                       "or pass '%s'",
                       array->name, unknown->name, job->typed->name, unknown->name, array->name);
        insist(job, ir_bind_extent(array, axis, job->slots, &extents[axis], &job->error));
    }
    *arg = oclk_array(NULL, arg->type, arg->rank, extents, NULL);
}

/* A binding that an argument contradicts is named here, since ir_bind() would blame an array that nobody passed. */
static void check_named_sizes(inference *job)
{
    for (int k = 0; k < job->typed->parameters.count; k++) {
        const ir_array *array = job->typed->parameters.items[k].array;
        for (int axis = 0; array && !is_missing(job, k) && axis < job->args[k].rank; axis++) {
            const ir_node *size = array->extents[axis];
            const oclk_binding *binding = size->op == IR_VAR ? find_binding(job, size->name) : NULL;
            if (binding && binding->value != job->args[k].extents[axis])
                arena_fail(&job->pool, OCLK_ERROR_ARGUMENT,
                           "%s is given as %" PRId64 ", but axis %d of argument '%s' has the extent %" PRId64,
                           size->name, binding->value, axis, array->name, job->args[k].extents[axis]);
        }
    }
}

static void infer(void *data)
{
    inference *job = data;
    job->args = arena_copy(&job->pool, job->given, job->count, sizeof *job->args);
    bind_types(job);
    const ir_kernel *typed = job->typed;
    job->slots = arena_array(&job->pool, ir_value, typed->slot_count);
    list_each (size, typed->sizes)
        job->slots[(*size)->slot].i = UNKNOWN_SIZE;
    for (size_t k = 0; k < job->binding_count; k++)
        bind_named_size(job, &job->bindings[k]);
    for (int k = 0; k < typed->parameters.count; k++)
        if (!typed->parameters.items[k].array)
            bind_scalar(job, &typed->parameters.items[k], &job->args[k]);
    check_named_sizes(job);
    for (bool only_bare = true; solve_sizes(job, only_bare) || only_bare;)
        only_bare = false;
    for (int k = 0; k < typed->parameters.count; k++)
        if (is_missing(job, k))
            shape_missing(job, typed->parameters.items[k].array, &job->args[k]);
    insist(job, ir_bind(typed, job->args, job->slots, &job->error));
    for (size_t k = 0; k < job->count; k++)
        job->given[k] = job->args[k];
}

oclk_status oclk_kernel_infer(oclk_kernel *kernel, oclk_arg *args, size_t arg_count, const oclk_binding *bindings,
                              size_t binding_count, oclk_error *error)
{
    if (!kernel || (binding_count && !bindings))
        return error_null(error, kernel ? "bindings" : "kernel");
    for (size_t k = 0; k < binding_count; k++)
        if (!bindings[k].name)
            return error_set(error, OCLK_ERROR_ARGUMENT, "the name of binding %zu is NULL", k);
    if (ir_bind_count(kernel->definition->name, kernel->definition->parameters.count, args, arg_count, error))
        return OCLK_ERROR_ARGUMENT;
    inference job = {
        .kernel = kernel, .given = args, .count = arg_count, .bindings = bindings, .binding_count = binding_count};
    oclk_status status = arena_run(&job.pool, infer, &job, error);
    arena_release(&job.pool);
    return status;
}
