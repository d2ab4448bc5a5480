#include "runtime/script.h"

#include "ir/value/interval.h"

#include <inttypes.h>
#include <string.h>

#define TOO_MANY_BYTES (INT64_C(1) << 61)

static bool rounds_matter(const launch_steps *steps, const ir_formula *formula, int slot)
{
    list_each (step, *steps)
        if (step->is_repeat && (ir_formula_reads(step->lo, slot) || ir_formula_reads(step->hi, slot) ||
                                rounds_matter(&step->body, NULL, slot)))
            return true;
    return formula && ir_formula_reads(formula, slot);
}

static bool varies(const launch_steps *steps, const ir_formula *formula)
{
    list_each (step, *steps)
        if (step->is_repeat && (ir_formula_reads(formula, step->index_slot) || varies(&step->body, formula)))
            return true;
    return false;
}

/* The greatest value that a formula over the indices of repeats takes in any round. */
static int64_t greatest_over_rounds(const launch_steps *steps, const ir_formula *formula, ir_value *slots)
{
    int64_t greatest = 0;
    list_each (step, *steps) {
        if (!step->is_repeat || !(ir_formula_reads(formula, step->index_slot) || varies(&step->body, formula)))
            continue;
        int64_t lo = ir_formula_run(step->lo, slots).i;
        int64_t hi = ir_formula_run(step->hi, slots).i;
        if (hi > lo && !rounds_matter(&step->body, formula, step->index_slot))
            hi = lo + 1;
        bool innermost = !varies(&step->body, formula);
        for (int64_t round = lo; round < hi; round++) {
            slots[step->index_slot].i = round;
            int64_t value =
                innermost ? ir_formula_run(formula, slots).i : greatest_over_rounds(&step->body, formula, slots);
            greatest = value > greatest ? value : greatest;
        }
        slots[step->index_slot].i = 0;
    }
    return greatest;
}

static script_step *prepare_steps(arena *pool, const launch_steps *steps, int slot_count)
{
    script_step *prepared = arena_array(pool, script_step, steps->count);
    for (int k = 0; k < steps->count; k++) {
        const launch_step *step = prepared[k].step = &steps->items[k];
        if (step->is_repeat) {
            prepared[k].body = prepare_steps(pool, &step->body, slot_count);
            continue;
        }
        int count = step->scalars.count;
        const ir_formula **formulas = arena_array(pool, const ir_formula *, count + 1);
        for (int scalar = 0; scalar < count; scalar++)
            formulas[scalar] = step->scalars.items[scalar].value;
        formulas[count] = step->groups;
        prepared[k].values = memo_create(pool, formulas, count + 1, slot_count);
    }
    return prepared;
}

void script_prepare(script *made, arena *pool, const launch_list *list)
{
    made->list = list;
    made->steps = prepare_steps(pool, &list->steps, list->slot_count);
    made->guards = memo_create(pool, list->guards.items, list->guards.count, list->slot_count);
    made->preferences = memo_create(pool, list->preferences.items, list->preferences.count, list->slot_count);
    made->regions = arena_array(pool, int64_t, list->scratch_regions);
    made->scratch_varies = arena_array(pool, bool, list->scratch.count);
    const ir_formula **counts = arena_array(pool, const ir_formula *, list->scratch.count);
    for (int k = 0; k < list->scratch.count; k++) {
        counts[k] = list->scratch.items[k].elements;
        made->scratch_varies[k] = varies(&list->steps, counts[k]);
    }
    made->scratch = memo_create(pool, counts, list->scratch.count, list->slot_count);
}

static bool all_hold(script *ready, memo *conditions, int count, const call *bound)
{
    bool holds = true;
    if (count) {
        os_mutex_lock(&ready->lock);
        const ir_value *values = memo_run(conditions, bound->slots);
        for (int k = 0; k < count; k++)
            holds &= values[k].i != 0;
        os_mutex_unlock(&ready->lock);
    }
    return holds;
}

bool script_serves(script *ready, const call *bound)
{
    return all_hold(ready, &ready->guards, ready->list->guards.count, bound);
}

bool script_suits(script *ready, const call *bound)
{
    return script_serves(ready, bound) && all_hold(ready, &ready->preferences, ready->list->preferences.count, bound);
}

/* Leaves each region's bytes in `ready`, and returns the array that needs most. Sizes that overflow saturate. */
static const launch_scratch *measure_regions(script *ready, call *bound)
{
    const launch_list *list = ready->list;
    const ir_value *counts = memo_run(&ready->scratch, bound->slots);
    const launch_scratch *largest = list->scratch.items;
    int64_t most = 0;
    memset(ready->regions, 0, (size_t)list->scratch_regions * sizeof *ready->regions);
    list_each (scratch, list->scratch) {
        ptrdiff_t position = scratch - list->scratch.items;
        int64_t elements = ready->scratch_varies[position]
                               ? greatest_over_rounds(&list->steps, scratch->elements, bound->slots)
                               : counts[position].i;
        int size = ir_type_bytes(scratch->type);
        int64_t bytes = elements > TOO_MANY_BYTES / size ? TOO_MANY_BYTES : elements * size;
        ready->regions[scratch->region] = int_max(ready->regions[scratch->region], bytes);
        largest = bytes > most ? scratch : largest;
        most = int_max(most, bytes);
    }
    return largest;
}

static oclk_status lay_out(script *ready, call *bound, const oclk_context *context, size_t *bytes, oclk_error *error)
{
    const launch_list *list = ready->list;
    const launch_scratch *largest = measure_regions(ready, bound);
    int64_t end = 0;
    for (int k = 0; k < list->scratch_regions; k++) {
        int64_t start = int_ceildiv(end, SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT;
        end = ready->regions[k] ? int_min(start + ready->regions[k], TOO_MANY_BYTES) : end;
        ready->regions[k] = start;
    }
    if (context && (uint64_t)end > context->facts.largest_buffer_bytes)
        return error_set(error, OCLK_ERROR_UNSUPPORTED,
                         "kernel '%s' needs scratch memory of %s%" PRId64
                         " bytes in all, of which '%s' is the largest array, but the "
                         "largest buffer that %s allows has %" PRIu64 " bytes",
                         bound->kernel->name, end == TOO_MANY_BYTES ? "over " : "", end, largest->name,
                         context->facts.name, context->facts.largest_buffer_bytes);
    list_each (scratch, list->scratch)
        bound->slots[scratch->offset_slot].i = ready->regions[scratch->region] / ir_type_bytes(scratch->type);
    *bytes = (size_t)end;
    return OCLK_OK;
}

oclk_status script_lay_out_scratch(script *ready, call *bound, const oclk_context *context, size_t *bytes,
                                   oclk_error *error)
{
    *bytes = 0;
    if (!ready->list->scratch.count)
        return OCLK_OK;
    os_mutex_lock(&ready->lock);
    oclk_status status = lay_out(ready, bound, context, bytes, error);
    os_mutex_unlock(&ready->lock);
    return status;
}
