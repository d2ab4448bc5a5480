/* Working out a call from the command line: files first, since they bind types, then sizes, then the other arrays. */
#include "tools/command/problem.h"

#include "ir/array/bind.h"
#include "runtime/describe.h"
#include "tools/command/einsum.h"
#include "tools/command/files.h"
#include "tools/command/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { UNKNOWN_SIZE = -1 };

typedef struct draft {
    invocation *call;
    problem *p;
    problem_mode mode;
    assignments given;
    const char **files, **scalars, **orders; /* by parameter; NULL where not given */
    const npy_array **loaded;
} draft;

assignments assignments_parse(invocation *call, const char *const *words, int count)
{
    assignments given = {0};
    for (int k = 0; k < count; k++) {
        const char *equals = strchr(words[k], '=');
        if (!equals || equals == words[k] || !equals[1])
            command_misuse(call, "expected NAME=VALUE, but found '%s'", words[k]);
        const char *name = arena_format(call->pool, "%.*s", (int)(equals - words[k]), words[k]);
        if (assignments_take(&given, name))
            command_misuse(call, "'%s' is given twice", name);
        list_push(call->pool, &given, (assignment){name, equals + 1, false});
    }
    return given;
}

const char *assignments_take(const assignments *given, const char *name)
{
    list_each (each, *given) {
        if (strcmp(each->name, name) == 0) {
            each->is_used = true;
            return each->value;
        }
    }
    return NULL;
}

ir_type assignments_take_type(invocation *call, const assignments *given, const char *name)
{
    const char *value = assignments_take(given, name);
    ir_type named = value ? ir_type_named(value, strlen(value)) : IR_NO_TYPE;
    if (!value || (named != IR_NO_TYPE && named <= IR_C128))
        return named;
    text known = {.pool = call->pool};
    for (int type = IR_F64; type <= IR_C128; type++)
        text_format(&known, " %s", ir_type_name((ir_type)type));
    command_misuse(call, "%s=%s: the types are%s", name, value, text_string(&known));
}

/* IR_NO_TYPE for the type parameters that are not named. */
static ir_type *named_types(invocation *call, const assignments *given, const front_kernel *definition)
{
    ir_type *types = arena_array(call->pool, ir_type, definition->type_parameters.count);
    for (int k = 0; k < definition->type_parameters.count; k++)
        types[k] = assignments_take_type(call, given, definition->type_parameters.items[k]);
    return types;
}

static void take_parameter(draft *d, int k)
{
    const front_parameter *parameter = &d->p->definition->parameters.items[k];
    const char *name = parameter->name, *value = assignments_take(&d->given, name);
    if (parameter->rank < 0) {
        d->scalars[k] = value;
        return;
    }
    const char *order = d->orders[k] = assignments_take(&d->given, arena_format(d->call->pool, "%s.order", name));
    if (order && strcmp(order, "C") != 0 && strcmp(order, "F") != 0)
        command_misuse(d->call, "%s.order=%s: the order is C or F", name, order);
    if (order && value)
        command_misuse(d->call, "%s.order is for an array with no file: %s has its own order", name, value);
    if (value && parameter->role == IR_ROLE_OUT)
        command_misuse(d->call, "'%s' is an output and takes no file: 'oclk run --out DIR' writes it", name);
    d->files[k] = value;
}

const npy_array *problem_read_array(arena *pool, const char *path)
{
    size_t size;
    char *contents = files_read(pool, path, SIZE_MAX / 4, &size);
    npy_array array = npy_parse(pool, path, contents, size);
    return arena_copy(pool, &array, 1, sizeof array);
}

/* Reads a file, and checks its type or lets it bind a type parameter. */
static void load_file(draft *d, int k, ir_type *types, const char **binders)
{
    arena *pool = d->call->pool;
    const front_parameter *parameter = &d->p->definition->parameters.items[k];
    npy_array *array = &d->p->arrays[k];
    *array = d->loaded && d->loaded[k] ? *d->loaded[k] : *problem_read_array(pool, d->files[k]);
    if (array->rank != parameter->rank)
        arena_fail(pool, OCLK_ERROR_ARGUMENT, "'%s' must have rank %d, but %s has rank %d", parameter->name,
                   parameter->rank, d->files[k], array->rank);
    int which = parameter->type_parameter;
    if (which >= 0 && types[which] == IR_NO_TYPE) {
        types[which] = array->type;
        binders[which] = arena_format(pool, ", as '%s' is", parameter->name);
    }
    ir_type wanted = which < 0 ? parameter->type : types[which], carrier = npy_carrier(wanted);
    if (array->type != carrier)
        arena_fail(pool, OCLK_ERROR_ARGUMENT, "'%s' must be of type %s%s%s, but %s holds %s", parameter->name,
                   ir_type_name(wanted), which >= 0 && binders[which] ? binders[which] : "",
                   carrier == wanted ? "" : arena_format(pool, ", saved as %s", ir_type_name(carrier)), d->files[k],
                   ir_type_name(array->type));
    array->type = wanted;
}

static void instantiate(draft *d)
{
    problem *p = d->p;
    arena *pool = d->call->pool;
    ir_type *types = named_types(d->call, &d->given, p->definition);
    const char **binders = arena_array(pool, const char *, p->definition->type_parameters.count);
    for (int k = 0; k < p->count; k++)
        take_parameter(d, k);
    for (int k = 0; k < p->count; k++)
        if (d->files[k])
            load_file(d, k, types, binders);
    for (int k = 0; k < p->definition->type_parameters.count; k++)
        types[k] = types[k] == IR_NO_TYPE ? IR_F32 : types[k];
    p->types = types;
    p->kernel = front_instantiate(pool, p->module, p->definition, types);
    p->slots = arena_array(pool, ir_value, p->kernel->slot_count);
}

static void take_sizes(draft *d)
{
    list_each (size, d->p->kernel->sizes) {
        const char *value = assignments_take(&d->given, (*size)->name);
        int64_t extent = UNKNOWN_SIZE;
        if (value && (!value_parse(value, IR_I64, &extent) || extent < 0 || extent > IR_MAX_EXTENT))
            command_misuse(d->call, "%s=%s: a size is a whole number from 0 to 2^48 - 1", (*size)->name, value);
        d->p->slots[(*size)->slot].i = extent;
    }
}

static void refuse_unknown_names(draft *d)
{
    const problem *p = d->p;
    list_each (each, d->given) {
        if (each->is_used)
            continue;
        text known = {.pool = d->call->pool};
        list_each (parameter, p->definition->parameters)
            text_format(&known, " %s", parameter->name);
        list_each (size, p->kernel->sizes)
            text_format(&known, " %s", (*size)->name);
        list_each (name, p->definition->type_parameters)
            text_format(&known, " %s", *name);
        command_misuse(d->call, "unknown name '%s': the names of kernel '%s' are%s", each->name, p->kernel->name,
                       text_string(&known));
    }
}

static void refuse_missing_inputs(draft *d)
{
    const problem *p = d->p;
    bool has_file = false;
    for (int k = 0; k < p->count; k++)
        has_file |= d->files[k] != NULL;
    for (int k = 0; k < p->count; k++) {
        const ir_parameter *parameter = &p->kernel->parameters.items[k];
        if (d->files[k] || d->scalars[k] || (parameter->array && parameter->array->role == IR_ROLE_OUT))
            continue;
        const char *name = parameter->name, *value = parameter->array ? "FILE.npy" : "VALUE";
        if (d->mode == PROBLEM_RUN && has_file)
            command_misuse(d->call, "the input '%s' is missing: once any file is given, nothing is made up; add %s=%s",
                           name, name, value);
        if (parameter->steers && ir_type_is_integer(parameter->type))
            command_misuse(d->call, "'%s' serves as a bound or a subscript, so it cannot be made up; add %s=%s", name,
                           name, value);
    }
}

static void read_scalar(draft *d, const ir_parameter *parameter, const char *given, void *element)
{
    const char *name = parameter->name, *type = ir_type_name(parameter->type);
    value_fate fate = value_read(given, parameter->type, element);
    if (fate == VALUE_MALFORMED)
        command_misuse(d->call, "%s=%s: that is not a value of type %s", name, given, type);
    if (fate == VALUE_TOO_LARGE)
        command_misuse(d->call, "%s=%s: that is too large for the type %s", name, given, type);
    if (fate == VALUE_ROUNDED_AWAY)
        fprintf(stderr, "warning: %s=%s: the type %s cannot hold that, so it is rounded\n", name, given, type);
}

static void bind_scalars(draft *d)
{
    problem *p = d->p;
    for (int k = 0; k < p->count; k++) {
        const ir_parameter *parameter = &p->kernel->parameters.items[k];
        if (parameter->array)
            continue;
        unsigned char element[sizeof p->args->value];
        read_scalar(d, parameter, d->scalars[k] ? d->scalars[k] : "1", element);
        p->args[k] = oclk_scalar((oclk_type)parameter->type, element);
        command_try(d->call, ir_bind_scalar(parameter, &p->args[k], p->slots, &d->call->error));
    }
}

/* Files that disagree with each other are left to ir_bind(). */
static void size_from_files(draft *d, const ir_node *size)
{
    problem *p = d->p;
    int64_t *extent = &p->slots[size->slot].i;
    bool is_given = *extent != UNKNOWN_SIZE;
    for (int k = 0; k < p->count; k++) {
        for (int axis = 0; d->files[k] && axis < p->arrays[k].rank; axis++) {
            const ir_array *array = p->kernel->parameters.items[k].array;
            int64_t found = p->arrays[k].extents[axis];
            if (array->extents[axis] != size)
                continue;
            if (is_given && found != *extent)
                arena_fail(d->call->pool, OCLK_ERROR_ARGUMENT,
                           "%s is given as %" PRId64 ", but axis %d of '%s' (%s) has the extent %" PRId64, size->name,
                           *extent, axis, array->name, d->files[k], found);
            *extent = *extent == UNKNOWN_SIZE ? found : *extent;
        }
    }
}

/* So that the array of the highest rank that has this size has a million elements or a few. */
static int64_t typical_extent(const ir_kernel *kernel, const ir_node *size)
{
    static const int64_t by_rank[IR_MAX_RANK + 1] = {1, 1 << 20, 1024, 128, 32, 16, 16, 8, 8, 8};
    int rank = 1;
    list_each (array, kernel->arrays)
        for (int axis = 0; axis < (*array)->rank; axis++)
            if ((*array)->extents[axis] == size && (*array)->rank > rank)
                rank = (*array)->rank;
    return by_rank[rank];
}

static void complete_sizes(draft *d)
{
    text missing = {.pool = d->call->pool};
    list_each (size, d->p->kernel->sizes) {
        size_from_files(d, *size);
        int64_t *extent = &d->p->slots[(*size)->slot].i;
        list_each (linear, d->p->kernel->linear_sizes) {
            int k = linear->array->parameter;
            if (linear->size == *size && *extent == UNKNOWN_SIZE && d->files[k] && !missing.length)
                command_try(d->call, ir_bind_linear_size(linear, d->p->arrays[k].extents[linear->axis], d->p->slots,
                                                         &d->call->error));
        }
        if (*extent != UNKNOWN_SIZE)
            continue;
        *extent = typical_extent(d->p->kernel, *size);
        text_format(&missing, " %s=%" PRId64, (*size)->name, *extent);
    }
    if (missing.length && d->mode != PROBLEM_DESCRIBE)
        command_misuse(d->call, "sizes are missing; add them, as in%s", text_string(&missing));
}

/* Anything that ir_bind() would refuse is left for it, since its messages are the library's. */
static void shape_array(draft *d, int k)
{
    problem *p = d->p;
    npy_array *array = &p->arrays[k];
    const ir_parameter *parameter = &p->kernel->parameters.items[k];
    if (!d->files[k]) {
        array->type = parameter->type;
        array->rank = p->definition->parameters.items[k].rank;
        array->is_column_major = d->orders[k] && *d->orders[k] == 'F';
        for (int axis = 0; axis < array->rank; axis++)
            if (ir_bind_extent(parameter->array, axis, p->slots, &array->extents[axis], NULL))
                array->extents[axis] = 0;
    }
    p->args[k] = oclk_array(NULL, (oclk_type)array->type, array->rank, array->extents, NULL);
    uint64_t stride = 1;
    for (int step = 0; step < array->rank; step++) {
        int axis = array->is_column_major ? step : array->rank - 1 - step;
        p->args[k].strides[axis] = (int64_t)stride;
        stride *= (uint64_t)array->extents[axis];
    }
    array->bytes = saturated_size(stride, oclk_type_size((oclk_type)array->type));
}

static void generate_inputs(draft *d)
{
    for (int k = 0; k < d->p->count; k++) {
        const ir_array *declared = d->p->kernel->parameters.items[k].array;
        npy_array *array = &d->p->arrays[k];
        if (!declared || d->files[k] || declared->role == IR_ROLE_OUT)
            continue;
        array->data = arena_alloc(d->call->pool, array->bytes, 1);
        values_generate(array->type, array->data, array->bytes / oclk_type_size((oclk_type)array->type), (uint64_t)k);
    }
}

static void open_kernel(draft *d, kernel_source source)
{
    arena *pool = d->call->pool;
    problem *p = d->p;
    p->module = source.module;
    p->definition = source_kernel(d->call, source);
    p->count = p->definition->parameters.count;
    p->args = arena_array(pool, oclk_arg, p->count);
    p->arrays = arena_array(pool, npy_array, p->count);
    d->files = arena_array(pool, const char *, p->count);
    d->scalars = arena_array(pool, const char *, p->count);
    d->orders = arena_array(pool, const char *, p->count);
}

problem *problem_create(invocation *call, const char *const *words, int count, problem_mode mode)
{
    if (count == 0)
        command_misuse(call, "expected a KERNEL: a .oclk file, or a standard kernel such as gemm");
    assignments given = assignments_parse(call, words + 1, count - 1);
    const char *subscripts = einsum_subscripts(words[0]);
    kernel_source source = subscripts ? einsum_open(call, subscripts, given) : source_open(call, words[0]);
    return problem_from_source(call, source, given, mode);
}

problem *problem_from_source(invocation *call, kernel_source source, assignments given, problem_mode mode)
{
    problem *p = arena_new(call->pool, problem);
    draft d = {call, p, mode, .given = given, .loaded = source.loaded};
    open_kernel(&d, source);
    instantiate(&d);
    take_sizes(&d);
    refuse_unknown_names(&d);
    if (mode == PROBLEM_RUN || mode == PROBLEM_MEASURE)
        refuse_missing_inputs(&d);
    bind_scalars(&d);
    complete_sizes(&d);
    for (int k = 0; k < p->count; k++)
        if (p->kernel->parameters.items[k].array)
            shape_array(&d, k);
    command_try(call, ir_bind(p->kernel, p->args, p->slots, &call->error));
    if (mode != PROBLEM_DESCRIBE && mode != PROBLEM_OUTLINE)
        generate_inputs(&d);
    return p;
}

bool problem_is_output(const problem *p, int parameter)
{
    const ir_array *array = p->kernel->parameters.items[parameter].array;
    return array && array->role != IR_ROLE_IN;
}

void **problem_buffers(arena *pool, const problem *p)
{
    void **buffers = arena_array(pool, void *, p->count);
    for (int k = 0; k < p->count; k++)
        buffers[k] = p->arrays[k].data;
    return buffers;
}

const char *problem_title(arena *pool, const problem *p)
{
    return describe_title(pool, p->definition, p->types, p->kernel, p->slots);
}
