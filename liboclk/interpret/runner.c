/* Making runners, and what can be told of them without running. */
#include "interpret/runner.h"

#include <stdlib.h>
#include <string.h>

static void prepare_target(runner *r, target *to, const ir_store *store)
{
    to->value = tape_add(r->code, store->value);
    if (!store->array)
        return;
    to->array = &r->code->host->arrays[store->array->number];
    for (int axis = 0; axis < store->array->rank; axis++)
        to->subscripts[axis] = tape_add(r->code, store->subscripts[axis]);
}

static void prepare_assignment(runner *r)
{
    const ir_statement *statement = r->statement;
    arena *pool = r->code->host->pool;
    r->spans = arena_array(pool, span, statement->ranges.count);
    for (int k = 0; k < statement->ranges.count; k++)
        r->spans[k] = tape_add_range(r->code, &statement->ranges.items[k]);
    r->condition = tape_add(r->code, statement->condition);
    r->targets = arena_array(pool, target, statement->stores.count);
    for (int k = 0; k < statement->stores.count; k++)
        prepare_target(r, &r->targets[k], &statement->stores.items[k]);
    if (statement->update) {
        r->update = tape_add_operator(r->code, statement->update);
        r->terms = arena_array(pool, estimate, statement->stores.count);
        r->elements = arena_array(pool, int64_t, statement->stores.count);
        r->gathering_of = (key_table){.pool = pool, .key_length = 2};
    }
}

static runner *prepare(machine *host, const ir_statement *statement)
{
    runner *r = arena_new(host->pool, runner);
    r->statement = statement;
    r->code = tape_create(host);
    list_push(host->pool, &host->runners, r);
    if (statement->kind == IR_ASSIGN) {
        prepare_assignment(r);
    } else if (statement->kind == IR_FILL) {
        r->targets = arena_new(host->pool, target);
        r->targets->array = &host->arrays[statement->stores.items->array->number];
        r->targets->value = tape_add(r->code, statement->stores.items->value);
    } else {
        /* The index lives in its slot, so the span serves only for its bounds and to count steps. */
        r->spans = arena_new(host->pool, span);
        *r->spans = tape_add_range(r->code, statement->ranges.items);
        list_each (inner, statement->body) {
            runner *added = prepare(host, *inner);
            list_push(host->pool, &r->body, added);
        }
    }
    return r;
}

runner *machine_open(machine *host, arena *pool, const interpret_call *call)
{
    const ir_kernel *kernel = call->kernel;
    if (kernel->group_text)
        arena_fail(pool, OCLK_ERROR_UNSUPPORTED, "`%s` is written in group IR, which has no reference", kernel->name);
    *host = (machine){.pool = pool, .kernel = kernel, .step_limit = INT64_MAX};
    host->slots = arena_copy(pool, call->slots, (size_t)kernel->slot_count, sizeof(ir_value));
    host->arrays = arena_array(pool, storage, kernel->arrays.count);
    list_each (each, kernel->arrays) {
        const ir_array *array = *each;
        const void *buffer = array->parameter < 0 ? NULL : call->buffers[array->parameter];
        storage_open(&host->arrays[array->number], pool, array, host->slots, buffer);
    }
    runner *top = arena_new(pool, runner);
    list_each (statement, kernel->body) {
        runner *added = prepare(host, *statement);
        list_push(pool, &top->body, added);
    }
    return top;
}

bool runner_reads(const runner *r, const storage *array)
{
    list_each (read, r->code->reads)
        if ((*read)->node->ref == array->array)
            return true;
    list_each (inner, r->body)
        if (runner_reads(*inner, array))
            return true;
    return false;
}

bool runner_writes(const runner *r, const storage *array)
{
    for (int k = 0; k < r->statement->stores.count; k++)
        if (r->targets[k].array == array)
            return true;
    list_each (inner, r->body)
        if (runner_writes(*inner, array))
            return true;
    return false;
}

int target_axis(const target *to, const span *range)
{
    for (int axis = 0; axis < to->array->array->rank; axis++)
        if (to->subscripts[axis] == range->index)
            return axis;
    return -1;
}

static void add_stray(arena *pool, interpret_strays *strays, interpret_stray more)
{
    if (!more.reads && !more.writes)
        return;
    list_each (stray, *strays) {
        if (stray->line == more.line && strcmp(stray->array, more.array) == 0) {
            stray->reads += more.reads;
            stray->writes += more.writes;
            return;
        }
    }
    list_push(pool, strays, more);
}

static int compare_strays(const void *left, const void *right)
{
    const interpret_stray *a = left, *b = right;
    return a->line != b->line ? a->line - b->line : strcmp(a->array, b->array);
}

/* The two parts of a complex element are one access, so the imaginary part is not counted. */
static bool is_imaginary(const machine *host, const ir_array *array, instruction *const *subscripts)
{
    return array->parameter >= 0 && host->kernel->parameters.items[array->parameter].type != array->type &&
           ir_is_int(subscripts[array->rank - 1]->node, 1);
}

static bool has_real_twin(const tape *code, const instruction *imaginary)
{
    const ir_node *node = imaginary->node;
    list_each (read, code->reads)
        if (*read != imaginary && (*read)->node->ref == node->ref && (*read)->node->value.i == node->value.i &&
            memcmp((*read)->node->args, node->args, (size_t)(node->arg_count - 1) * sizeof *node->args) == 0)
            return true;
    return false;
}

interpret_strays machine_strays(const machine *host)
{
    interpret_strays strays = {0};
    list_each (each, host->runners) {
        const runner *r = *each;
        list_each (read, r->code->reads) {
            const ir_array *array = (*read)->node->ref;
            if ((*read)->strays && !(is_imaginary(host, array, (*read)->args) && has_real_twin(r->code, *read)))
                add_stray(host->pool, &strays,
                          (interpret_stray){(int)(*read)->node->value.i, array->name, .reads = (*read)->strays});
        }
        for (const target *to = r->targets; to && to < r->targets + r->statement->stores.count; to++)
            if (to->strays && !is_imaginary(host, to->array->array, to->subscripts))
                add_stray(host->pool, &strays,
                          (interpret_stray){r->statement->line, to->array->array->name, .writes = to->strays});
    }
    if (strays.count)
        qsort(strays.items, (size_t)strays.count, sizeof *strays.items, compare_strays);
    return strays;
}
