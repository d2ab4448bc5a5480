/* Computing instructions, other than folds. */
#include "interpret/tape.h"

#include <math.h>

void tape_restart(tape *t)
{
    t->start.clock++;
    list_each (remembered, t->scans)
        key_table_clear(&(*remembered)->table);
}

void span_set(tape *t, const span *range, int64_t index)
{
    machine *host = t->host;
    if (++host->steps > host->step_limit)
        arena_fail(host->pool, OCLK_ERROR_UNSUPPORTED, "the reference for `%s` takes more than %lld steps",
                   host->kernel->name, (long long)host->step_limit);
    range->index->result.value.i = index;
    range->scope->clock++;
}

bool span_bounds(tape *t, const span *range, int64_t *lo, int64_t *hi)
{
    estimate first = tape_value(t, range->lo), last = tape_value(t, range->hi);
    *lo = first.value.i;
    *hi = last.value.i;
    return first.error == 0 && last.error == 0;
}

static estimate read_place(storage *source, const int64_t *place, bool *is_outside)
{
    int64_t element = storage_element(source, place);
    *is_outside = element < 0;
    if (element < 0)
        return (estimate){{0}, 0};
    if (source->postponed && !storage_written(source, element))
        runner_demand(source->postponed, place);
    return storage_read(source, element, place);
}

static estimate compute_read(tape *t, instruction *in)
{
    const ir_array *array = in->node->ref;
    storage *source = &t->host->arrays[array->number];
    estimate subscripts[IR_MAX_RANK];
    int64_t place[IR_MAX_RANK];
    place[0] = 0; /* for a compiler that cannot see that a rank of 0 reads none */
    double doubt = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        subscripts[axis] = tape_value(t, in->args[axis]);
        place[axis] = subscripts[axis].value.i;
        doubt += subscripts[axis].error;
    }
    bool is_outside;
    estimate found = read_place(source, place, &is_outside);
    in->strays += is_outside;
    int places = doubt == 0 ? 1 : place_count(subscripts, array->rank);
    if (places == 0)
        found.error = INFINITY;
    for (int position = 1; position < places; position++) {
        place_at(subscripts, array->rank, position, place);
        found = estimate_either(array->type, found, read_place(source, place, &is_outside));
    }
    return in->node->type == array->type ? found : estimate_cast(array->type, in->node->type, found);
}

static estimate compute_select(tape *t, instruction *in)
{
    estimate condition = tape_value(t, in->args[0]);
    estimate chosen = tape_value(t, in->args[condition.value.i ? 1 : 2]);
    if (condition.error == 0)
        return chosen;
    return estimate_either(in->node->type, chosen, tape_value(t, in->args[condition.value.i ? 2 : 1]));
}

static void compute_loop(tape *t, instruction *in)
{
    const loop *l = in->loop;
    instruction **states = l->range.scope->variables.items + 1;
    for (int k = 0; k < l->count; k++)
        in->parts[k] = tape_value(t, l->initial[k]);
    int64_t lo, hi;
    bool is_certain = span_bounds(t, &l->range, &lo, &hi);
    for (int64_t round = lo; round < hi; round++) {
        for (int k = 0; k < l->count; k++)
            states[k]->result = in->parts[k];
        span_set(t, &l->range, round);
        estimate goes_on = tape_value(t, l->condition);
        is_certain &= goes_on.error == 0;
        if (!goes_on.value.i)
            break;
        for (int k = 0; k < l->count; k++)
            in->parts[k] = tape_value(t, l->next[k]);
    }
    for (int k = 0; k < l->count && !is_certain; k++)
        in->parts[k].error = INFINITY;
}

static estimate compute_operation(tape *t, instruction *in)
{
    const ir_node *node = in->node;
    estimate args[3] = {tape_value(t, in->args[0])};
    if (node->type == IR_BOOL && (node->op == IR_AND || node->op == IR_OR) &&
        estimate_chance(args[0]) == (node->op == IR_AND ? CHANCE_NEVER : CHANCE_CERTAIN))
        return args[0];
    for (int k = 1; k < node->arg_count; k++)
        args[k] = tape_value(t, in->args[k]);
    estimate result = estimate_apply(node, args, in->is_regrouped);
    if (in->in_softmax)
        result = softmax_allow(in->in_softmax, node, args, result);
    return embedded_apply(t->host->device, node, args, in->is_regrouped, result);
}

estimate tape_compute(tape *t, instruction *in)
{
    const ir_node *node = in->node;
    estimate result = {{0}, 0};
    t->host->steps++;
    switch (node->op) {
    case IR_VAR: result = estimate_settle(node->type, (estimate){t->host->slots[node->slot], 0}); break;
    case IR_READ: result = compute_read(t, in); break;
    case IR_SELECT: result = compute_select(t, in); break;
    case IR_FOLD: fold_compute(t, in); break;
    case IR_LOOP: compute_loop(t, in); break;
    case IR_PART:
        tape_value(t, in->args[0]);
        result = in->args[0]->parts[node->value.i];
        break;
    default: result = compute_operation(t, in); break;
    }
    in->computed_at = *in->clock;
    return in->result = result;
}
