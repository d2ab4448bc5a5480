/* Making the data for a call, and looking for stray writes. */
#include "host_call.h"

#include "base/random.h"
#include "ir/array/bind.h"

#include <math.h>
#include <string.h>

/* A gap in an input is a NaN, which spreads even through a product with 0. A gap in an output is a huge number, which
 * any arithmetic is likely to change. */
enum { INPUT_SENTINEL = 0xff, OUTPUT_SENTINEL = 0x7b };

static int64_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int64_t element_count(const oclk_arg *view)
{
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count *= view->extents[axis];
    return count;
}

static size_t byte_offset(const oclk_arg *view, int64_t element)
{
    int64_t offset = view->offset;
    for (int axis = view->rank - 1; axis >= 0; element /= view->extents[axis--])
        offset += element % view->extents[axis] * view->strides[axis];
    return (size_t)offset * oclk_type_size(view->type);
}

static ir_value extreme_value(ir_type type, uint64_t *seed)
{
    static const double floats[] = {NAN, INFINITY, -INFINITY, -0.0, 0, 3e38, -65504, 1e-40, 4e9, 0.5, 2.5, 1e19};
    if (ir_type_is_float(type))
        return ir_value_cast(IR_F64, type, (ir_value){.f = floats[random_below(seed, COUNT_OF(floats))]});
    uint64_t top = UINT64_C(1) << (8 * ir_type_bytes(type) - 1);
    uint64_t integers[] = {top, top - 1, UINT64_MAX, 0, random_bits(seed)};
    return ir_value_cast(IR_U64, type, (ir_value){.u = integers[random_below(seed, COUNT_OF(integers))]});
}

/* The kinds of data, in the order of their names. */
typedef enum data_kind { UNIFORM, SMALL, EXTREME, POSITIVE, LEVEL, BETWEEN, SORTED, SPIKED } data_kind;
static const char *const kind_names[] = {"uniform", "small",   "extreme", "positive",
                                         "level",   "between", "sorted",  "spiked"};

typedef struct data_source {
    data_kind kind;
    ir_type type;
    int64_t least, span, count;
    double level;
    uint64_t seed;
} data_source;

static data_source open_source(const json_t *argument, const oclk_arg *view, uint64_t seed)
{
    static const double levels[] = {0.1, 0.7, 1.1, 1.0 / 3};
    int64_t least = integer_at(argument, "least");
    data_source source = {UNIFORM,
                          ir_part_type((ir_type)view->type),
                          least,
                          integer_at(argument, "most") - least + 1,
                          element_count(view),
                          levels[seed % COUNT_OF(levels)],
                          seed};
    for (int k = 0; k < (int)COUNT_OF(kind_names); k++)
        if (strcmp(json_string_value(json_object_get(argument, "data")), kind_names[k]) == 0)
            source.kind = (data_kind)k;
    return source;
}

/* "small" values tie and cancel exactly. "extreme" ones are rare enough to leave most results finite. The rounding
 * errors of a sum of "positive" values do not hide behind cancellation, and those of "level" ones, which are all equal,
 * pile up. Some "spiked" integers are the greatest of their type. */
static ir_value random_value(data_source *source, int64_t element)
{
    ir_type type = source->type;
    uint64_t *seed = &source->seed;
    data_kind kind = source->kind;
    int64_t integer;
    if (kind == EXTREME && random_below(seed, 2 + source->count / 6) == 0)
        return extreme_value(type, seed);
    if (kind == SPIKED && random_below(seed, 4) == 0)
        return ir_value_cast(IR_F64, type, (ir_value){.f = INFINITY});
    if (kind == POSITIVE || kind == LEVEL)
        return ir_value_cast(IR_F64, type, (ir_value){.f = kind == LEVEL ? source->level : random_unit(seed)});
    if (kind == BETWEEN || kind == SPIKED)
        integer = source->least + random_below(seed, source->span);
    else if (kind == SORTED)
        integer = source->least + (element * source->span + random_below(seed, source->span)) / source->count;
    else if (kind == SMALL)
        integer = random_below(seed, 7) - (ir_type_is_integer(type) && !ir_type_is_signed(type) ? 0 : 3);
    else if (ir_type_is_float(type))
        return ir_value_cast(IR_F64, type, (ir_value){.f = 2 * random_unit(seed) - 1});
    else
        integer = type == IR_BOOL ? random_below(seed, 2) : random_below(seed, 401) - 200;
    return ir_value_cast(IR_I64, type, (ir_value){.i = integer});
}

static void fill_view(const json_t *argument, const oclk_arg *view, char *buffer, uint64_t seed)
{
    data_source source = open_source(argument, view, seed);
    for (int64_t element = 0; element < source.count; element++)
        for (size_t at = 0; at < oclk_type_size(view->type); at += (size_t)ir_type_bytes(source.type))
            ir_value_store(source.type, buffer + byte_offset(view, element) + at, random_value(&source, element));
}

static oclk_arg read_view(const json_t *argument, ir_type type)
{
    const json_t *extents = json_object_get(argument, "extents"), *strides = json_object_get(argument, "strides");
    oclk_arg view = {extents ? OCLK_ARG_ARRAY : OCLK_ARG_SCALAR, (oclk_type)type, (int)json_array_size(extents),
                     .offset = integer_at(argument, "offset")};
    for (int axis = 0; axis < view.rank; axis++) {
        view.extents[axis] = json_integer_value(json_array_get(extents, (size_t)axis));
        view.strides[axis] = json_integer_value(json_array_get(strides, (size_t)axis));
    }
    return view;
}

static bool is_output(const host_call *call, int k)
{
    const ir_array *array = call->kernel->parameters.items[k].array;
    return array && array->role != IR_ROLE_IN;
}

static void make_buffer(arena *pool, host_call *call, int k, const json_t *lengths)
{
    host_buffer *buffer = &call->buffers[call->buffer_of[k]];
    if (!buffer->before) {
        int64_t length = json_integer_value(json_array_get(lengths, (size_t)call->buffer_of[k]));
        buffer->bytes = (size_t)length * oclk_type_size(call->args[k].type);
        buffer->before = memset(arena_alloc(pool, buffer->bytes, 1), INPUT_SENTINEL, buffer->bytes);
        buffer->after = arena_alloc(pool, buffer->bytes, 1);
    }
    if (is_output(call, k))
        memset(buffer->before, OUTPUT_SENTINEL, buffer->bytes);
}

host_call host_call_create(arena *pool, const ir_kernel *kernel, const json_t *description)
{
    const json_t *arguments = json_object_get(description, "arguments");
    const json_t *lengths = json_object_get(description, "buffers");
    int count = kernel->parameters.count, buffer_count = (int)json_array_size(lengths);
    host_call call = {kernel,
                      arena_array(pool, ir_value, kernel->slot_count),
                      arena_array(pool, oclk_arg, count),
                      arena_array(pool, int, count),
                      buffer_count,
                      arena_array(pool, host_buffer, buffer_count)};
    for (int k = 0; k < count; k++) {
        const json_t *argument = json_array_get(arguments, (size_t)k);
        call.args[k] = read_view(argument, kernel->parameters.items[k].type);
        call.buffer_of[k] = call.args[k].kind == OCLK_ARG_ARRAY ? (int)integer_at(argument, "buffer") : -1;
        if (call.buffer_of[k] >= 0)
            make_buffer(pool, &call, k, lengths);
    }
    uint64_t seed = (uint64_t)integer_at(description, "seed");
    for (int k = 0; k < count; k++) {
        const ir_array *array = kernel->parameters.items[k].array;
        char *memory = array ? call.buffers[call.buffer_of[k]].before : (char *)call.args[k].value;
        if (!array || array->role != IR_ROLE_OUT)
            fill_view(json_array_get(arguments, (size_t)k), &call.args[k], memory, random_bits(&seed));
    }
    oclk_error error;
    if (ir_bind(kernel, call.args, call.slots, &error))
        arena_fail_with(pool, &error);
    return call;
}

void **host_call_buffers(arena *pool, const host_call *call, bool after)
{
    void **buffers = arena_array(pool, void *, call->kernel->parameters.count);
    for (int k = 0; k < call->kernel->parameters.count; k++)
        if (call->buffer_of[k] >= 0)
            buffers[k] = after ? call->buffers[call->buffer_of[k]].after : call->buffers[call->buffer_of[k]].before;
    return buffers;
}

const char *host_call_witness(arena *pool, const host_call *call, const char *name)
{
    for (int k = 0; k < call->kernel->parameters.count; k++) {
        const oclk_arg *view = &call->args[k];
        if (strcmp(call->kernel->parameters.items[k].name, name) != 0)
            continue;
        for (int64_t element = 0; element < element_count(view); element++)
            if (ir_value_load((ir_type)view->type, call->buffers[call->buffer_of[k]].after + byte_offset(view, element))
                    .i)
                return arena_format(pool, "element %lld of %s is not 0, so two reads of a `let` differ",
                                    (long long)element, name);
    }
    return NULL;
}

const char *host_call_damage(arena *pool, const host_call *call)
{
    for (int k = 0; k < call->kernel->parameters.count; k++) {
        const oclk_arg *view = &call->args[k];
        for (int64_t element = is_output(call, k) ? element_count(view) : 0; element-- > 0;) {
            const host_buffer *buffer = &call->buffers[call->buffer_of[k]];
            size_t at = byte_offset(view, element);
            memcpy(buffer->after + at, buffer->before + at, oclk_type_size(view->type));
        }
    }
    for (int k = 0; k < call->buffer_count; k++)
        for (size_t at = 0; at < call->buffers[k].bytes; at++)
            if (call->buffers[k].after[at] != call->buffers[k].before[at])
                return arena_format(pool, "byte %zu of buffer %d, which is in no output, has changed", at, k);
    return NULL;
}
