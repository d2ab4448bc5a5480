#include "tests/front/front_test.h"

#include "base/number.h"
#include "interpret/interpret.h"
#include "ir/array/bind.h"

#include <inttypes.h>
#include <string.h>

enum { SIZE = 4, SCALAR = 3 };

static void instantiate(void *data)
{
    trial *t = data;
    const front_kernel *kernel = front_kernel_at(t->module, 0);
    if (!kernel)
        return;
    ir_type *types = arena_array(&t->pool, ir_type, kernel->type_parameters.count);
    for (int k = 0; k < kernel->type_parameters.count; k++)
        types[k] = t->type;
    t->kernel = front_instantiate(&t->pool, t->module, kernel, types);
}

void trial_instantiate(trial *t)
{
    arena_run(&t->pool, instantiate, t, &t->error);
}

void trial_parse(trial *t, const char *source, ir_type type)
{
    *t = (trial){.type = type};
    if (front_parse(source, strlen(source), "test.oclk", &t->module, &t->error) == OCLK_OK)
        trial_instantiate(t);
}

void trial_accept(trial *t, const char *source, ir_type type)
{
    trial_parse(t, source, type);
    if (t->error.status != OCLK_OK)
        fail_msg("%.2000s\nwas refused:\n%s", source, t->error.message);
}

void trial_end(trial *t)
{
    arena_release(&t->pool);
    front_release(t->module);
}

void assert_contains(const char *whole, const char *fragment)
{
    if (!strstr(whole, fragment))
        fail_msg("expected to find\n%s\nin\n%s", fragment, whole);
}

typedef struct run {
    trial *t;
    oclk_arg *args;
    void **buffers;
    int64_t *counts; /* of real elements */
    text out;
} run;

static void make_array(run *r, int k, const ir_value *slots)
{
    const ir_parameter *parameter = &r->t->kernel->parameters.items[k];
    const ir_array *array = parameter->array;
    int64_t extents[IR_MAX_RANK] = {0}, count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        if (ir_bind_extent(array, axis, slots, &extents[axis], NULL) != OCLK_OK)
            extents[axis] = 0;
        count *= extents[axis];
    }
    r->args[k] =
        oclk_array(NULL, (oclk_type)parameter->type, array->rank - (array->type != parameter->type), extents, NULL);
    r->counts[k] = count;
    char *elements = r->buffers[k] = arena_alloc(&r->t->pool, (size_t)count, sizeof(double));
    for (int64_t at = 0; at < count; at++)
        ir_value_store(array->type, elements + at * ir_type_bytes(array->type),
                       ir_value_cast(IR_I64, array->type, (ir_value){.i = at + 1}));
}

static void make_arguments(run *r, ir_value *slots)
{
    const ir_kernel *kernel = r->t->kernel;
    list_each (size, kernel->sizes)
        slots[(*size)->slot].i = SIZE;
    for (int k = 0; k < kernel->parameters.count; k++) {
        r->args[k] = oclk_i32(SCALAR);
        if (!kernel->parameters.items[k].array)
            ir_bind_scalar(&kernel->parameters.items[k], &r->args[k], slots, NULL);
    }
    for (int k = 0; k < kernel->parameters.count; k++)
        if (kernel->parameters.items[k].array)
            make_array(r, k, slots);
}

static void print_element(text *out, ir_type type, ir_value value)
{
    char digits[NUMBER_TEXT_SIZE];
    if (!ir_type_is_float(type)) {
        text_format(out, type == IR_U64 ? "%" PRIu64 : "%" PRId64, value.i);
        return;
    }
    number_format(digits, ir_value_cast(type, IR_F64, value).f, type != IR_F64);
    size_t length = strlen(digits);
    text_format(out, "%.*s", (int)(strcmp(digits + length - 2, ".0") == 0 ? length - 2 : length), digits);
}

static void interpret(void *data)
{
    run *r = data;
    arena *pool = &r->t->pool;
    const ir_kernel *kernel = r->t->kernel;
    r->args = arena_array(pool, oclk_arg, kernel->parameters.count);
    r->buffers = arena_array(pool, void *, kernel->parameters.count);
    r->counts = arena_array(pool, int64_t, kernel->parameters.count);
    ir_value *slots = arena_array(pool, ir_value, kernel->slot_count);
    make_arguments(r, slots);
    oclk_error error;
    if (ir_bind(kernel, r->args, slots, &error) != OCLK_OK)
        arena_fail_with(pool, &error);
    interpret_run(pool, &(interpret_call){kernel, slots, r->buffers});
    for (int k = 0; k < kernel->parameters.count; k++) {
        const ir_array *array = kernel->parameters.items[k].array;
        for (int64_t at = 0; array && array->role != IR_ROLE_IN && at < r->counts[k]; at++) {
            text_add(&r->out, at ? " " : r->out.length ? " | " : "");
            print_element(&r->out, array->type,
                          ir_value_load(array->type, (char *)r->buffers[k] + at * ir_type_bytes(array->type)));
        }
    }
}

const char *trial_outputs(trial *t)
{
    run r = {t, .out = {.pool = &t->pool}};
    return arena_run(&t->pool, interpret, &r, &t->error) == OCLK_OK ? text_string(&r.out) : t->error.message;
}
