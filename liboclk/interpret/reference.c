/* Running a whole kernel, and judging a device's results by it. */
#include "base/number.h"
#include "interpret/runner.h"

#include <math.h>
#include <stdio.h>

enum { DEFAULT_SAMPLE_STEPS = 25 * 1000 * 1000 };

struct reference {
    machine host;
    const sample **samples; /* by array number; NULL where all of it is known */
    interpret_strays strays;
};

static bool is_output(const storage *array)
{
    return array->array->role == IR_ROLE_OUT || array->array->role == IR_ROLE_INOUT;
}

interpret_strays interpret_run(arena *pool, const interpret_call *call)
{
    machine *host = arena_new(pool, machine);
    const runner *top = machine_open(host, pool, call);
    list_each (r, top->body)
        runner_run(*r);
    for (const storage *array = host->arrays; array < host->arrays + call->kernel->arrays.count; array++) {
        for (int64_t element = 0; is_output(array) && element < array->count; element++) {
            int64_t subscripts[IR_MAX_RANK];
            storage_subscripts(array, element, subscripts);
            char *memory = (char *)call->buffers[array->array->parameter] + storage_byte_offset(array, subscripts);
            if (array->is_filled || storage_written(array, element))
                ir_value_store(array->array->type, memory, storage_read(array, element, subscripts).value);
        }
    }
    return machine_strays(host);
}

static bool is_let(const runner *r)
{
    return r->statement->kind == IR_ASSIGN && r->targets->array && r->targets->array->array->role == IR_ROLE_LET;
}

/* Whether the statement gives outputs their last values, and nothing needs those. */
static bool has_last_word(const runner *top, int position)
{
    const runner *r = top->body.items[position];
    if (r->statement->kind != IR_ASSIGN)
        return false;
    for (int k = 0; k < r->statement->stores.count; k++) {
        const storage *array = r->targets[k].array;
        if (array && !is_output(array))
            return false;
        for (int later = position + 1; array && later < top->body.count; later++)
            if (runner_reads(top->body.items[later], array) || runner_writes(top->body.items[later], array))
                return false;
    }
    return true;
}

/* A `let` is evaluated where it stands, so one that is postponed must catch up before what it reads changes. */
static void catch_up_before(const runner *top, const runner *writer, int64_t step_limit)
{
    list_each (let, top->body) {
        if (!(*let)->is_postponed)
            continue;
        const tape *code = (*let)->code;
        list_each (read, code->reads) {
            if (runner_writes(writer, &code->host->arrays[((const ir_array *)(*read)->node->ref)->number])) {
                runner_catch_up(*let, step_limit);
                break;
            }
        }
    }
}

static void run_last_word(reference *expected, const runner *top, int position, const reference_options *options)
{
    runner *r = top->body.items[position];
    const sample *taken = runner_sample(r, options->sample_steps, options->seed + (uint64_t)position);
    if (position < top->body.count - 1) {
        catch_up_before(top, r, INT64_MAX);
    } else if (!taken) {
        /* Nothing needs the elements that were never read, but they may have strays to count. */
        int64_t step_limit = expected->host.steps + options->sample_steps / 4;
        list_each (let, top->body)
            if ((*let)->is_postponed)
                runner_catch_up(*let, step_limit < expected->host.step_limit / 2 ? step_limit : 0);
    }
    runner_finish(r);
    for (int k = 0; k < r->statement->stores.count; k++)
        if (r->targets[k].array)
            expected->samples[r->targets[k].array->array->number] = taken;
}

const reference *reference_create(arena *pool, const interpret_call *call, const reference_options *options)
{
    reference_options chosen = options ? *options : (reference_options){0};
    chosen.sample_steps = chosen.sample_steps ? chosen.sample_steps : DEFAULT_SAMPLE_STEPS;
    reference *expected = arena_new(pool, reference);
    expected->samples = arena_array(pool, const sample *, call->kernel->arrays.count);
    const runner *top = machine_open(&expected->host, pool, call);
    expected->host.device = chosen.device;
    if (chosen.step_limit)
        expected->host.step_limit = chosen.step_limit;
    for (int position = 0; position < top->body.count; position++) {
        runner *r = top->body.items[position];
        if (is_let(r)) {
            runner_postpone(r);
        } else if (has_last_word(top, position)) {
            run_last_word(expected, top, position, &chosen);
        } else {
            catch_up_before(top, r, INT64_MAX);
            runner_run(r);
        }
    }
    expected->strays = machine_strays(&expected->host);
    return expected;
}

interpret_strays reference_strays(const reference *expected)
{
    return expected->strays;
}

typedef struct comparison {
    const storage *array;
    bool is_complex;
    const char *results;
    reference_verdict *verdict;
} comparison;

static const char *format_value(char out[NUMBER_TEXT_SIZE], ir_type type, ir_value value)
{
    if (ir_type_is_float(type))
        return number_format(out, estimate_real(type, value), type != IR_F64);
    if (type == IR_U64)
        snprintf(out, NUMBER_TEXT_SIZE, "%llu", (unsigned long long)value.u);
    else
        snprintf(out, NUMBER_TEXT_SIZE, "%lld", (long long)value.i);
    return out;
}

static void describe_wrong(const comparison *c, const int64_t *subscripts, ir_value found, estimate wanted)
{
    const ir_array *array = c->array->array;
    int rank = array->rank - c->is_complex;
    char place[96] = "", numbers[3][NUMBER_TEXT_SIZE];
    for (int axis = 0, length = 0; axis < rank && length < (int)sizeof place; axis++)
        length += snprintf(place + length, sizeof place - (size_t)length, axis ? ", %lld" : "%lld",
                           (long long)subscripts[axis]);
    const char *part = !c->is_complex ? "" : subscripts[rank] ? "the imaginary part of " : "the real part of ";
    snprintf(c->verdict->message, sizeof c->verdict->message, "%s%.32s[%.64s] is %s, but should be %s%s%s", part,
             array->name, place, format_value(numbers[0], array->type, found),
             format_value(numbers[1], array->type, wanted.value), wanted.error != 0 ? " to within " : "",
             wanted.error != 0 ? number_format(numbers[2], (float)wanted.error, true) : "");
}

static void compare_element(const comparison *c, const int64_t *subscripts)
{
    ir_type type = c->array->array->type;
    int64_t element = storage_element(c->array, subscripts);
    ir_value found = ir_value_load(type, c->results + storage_byte_offset(c->array, subscripts));
    const cell *written = storage_written(c->array, element);
    candidate only = {storage_read(c->array, element, subscripts), NULL};
    const candidate *choice = written && written->candidates && !c->array->is_spoiled ? written->candidates : &only;
    c->verdict->compared++;
    for (; choice; choice = choice->next) {
        double distance = estimate_distance(type, found, choice->value.value), error = choice->value.error;
        if (distance > error)
            continue;
        if (isinf(error) || (type == IR_BOOL && error != 0))
            c->verdict->unjudged++;
        else if (distance > 0)
            c->verdict->worst = fmax(c->verdict->worst, distance / error);
        return;
    }
    if (c->verdict->wrong++ == 0)
        describe_wrong(c, subscripts, found, only.value);
}

/* Axes whose pin is not negative take that subscript alone. */
static void compare_slice(const comparison *c, const int64_t *pins, int64_t *subscripts, int axis)
{
    if (axis == c->array->array->rank) {
        compare_element(c, subscripts);
        return;
    }
    int64_t extent = c->array->extents[axis];
    int64_t end = pins[axis] >= 0 && pins[axis] < extent ? pins[axis] + 1 : extent;
    for (subscripts[axis] = pins[axis] >= 0 ? pins[axis] : 0; subscripts[axis] < end; subscripts[axis]++)
        compare_slice(c, pins, subscripts, axis + 1);
}

static void compare_array(const comparison *c, const sample *taken)
{
    int64_t pins[IR_MAX_RANK], subscripts[IR_MAX_RANK];
    for (int axis = 0; axis < IR_MAX_RANK; axis++)
        pins[axis] = -1;
    if (!taken) {
        compare_slice(c, pins, subscripts, 0);
        return;
    }
    const runner *r = taken->of;
    const target *to = r->targets;
    while (to->array != c->array)
        to++;
    list_each (point, taken->points) {
        for (int k = 0; k < r->statement->ranges.count; k++)
            if ((*point)[k] >= 0)
                pins[target_axis(to, &r->spans[k])] = (*point)[k];
        compare_slice(c, pins, subscripts, 0);
    }
}

reference_verdict reference_compare(const reference *expected, void *const *results)
{
    const machine *host = &expected->host;
    reference_verdict verdict = {0};
    for (const storage *array = host->arrays; array < host->arrays + host->kernel->arrays.count; array++) {
        if (!is_output(array) || array->count == 0)
            continue;
        int parameter = array->array->parameter;
        bool is_complex = host->kernel->parameters.items[parameter].type != array->array->type;
        verdict.elements += array->count;
        compare_array(&(comparison){array, is_complex, results[parameter], &verdict},
                      expected->samples[array->array->number]);
    }
    return verdict;
}
