/* Joining the terms of a fold or an update with its operator.
 *
 * The reference joins them one by one, but a device may first join any run of consecutive terms. Under a user's
 * operator such a run can overflow where no prefix does: of the factors (1e-30, 1e30, 1e30), the last two. So beside
 * the total, each float component keeps the run that ends at the latest term and makes that component greatest, as in
 * Kadane's algorithm. If one of those runs overflows, the result may be anything. */
#include "interpret/tape.h"

#include <math.h>

void reducer_start(const reducer *join, tally *tallies)
{
    int count = join->op->count;
    for (int k = 0; k < join->tally_count; k++)
        tallies[k] = tally_start(join->op->results[k % count], join->op->neutral[k % count]->value);
}

static bool is_float_component(const reducer *join, int k)
{
    return ir_type_is_float(join->op->left[k]->type);
}

static double magnitude(const reducer *join, int k, estimate x)
{
    return is_float_component(join, k) ? fabs(estimate_real(join->op->left[k]->type, x.value)) : 0;
}

/* After this, join->results are what the operator makes of the two. */
static void set_operands(const reducer *join, const tally *gathered, const estimate *terms, bool in_front)
{
    int count = join->op->count;
    instruction **operands = join->scope->variables.items;
    for (int k = 0; k < count; k++) {
        operands[k]->result = in_front ? terms[k] : gathered[k].total;
        operands[count + k]->result = in_front ? gathered[k].total : terms[k];
    }
    join->scope->clock++;
}

/* Joins the terms to the component's run, or starts it again from them. Returns whether the joined run overflows. */
static bool extend_run(tape *t, const reducer *join, int component, tally *run, const estimate *terms, bool in_front)
{
    int count = join->op->count;
    set_operands(join, run, terms, in_front);
    for (int k = 0; k < 2 * count; k++)
        join->scope->variables.items[k]->result.error = 0;
    estimate joined = tape_value(t, join->results[component]);
    double size = magnitude(join, component, joined);
    bool goes_on = size > magnitude(join, component, terms[component]);
    for (int k = 0; k < count; k++)
        run[k].total = goes_on ? tape_value(t, join->results[k]) : terms[k];
    return joined.error != 0 && !(size + joined.error < estimate_largest(join->op->left[component]->type) / 2);
}

static void allow_for_regrouping(tape *t, const reducer *join, tally *tallies, const estimate *terms, bool in_front)
{
    int count = join->op->count;
    bool overflows = false;
    for (int k = 0; k < count; k++) {
        if (!is_float_component(join, k))
            continue;
        overflows |= extend_run(t, join, k, tallies + (size_t)(k + 1) * (size_t)count, terms, in_front);
        /* A run may also underflow, and what it loses is then multiplied by the total that came before it. */
        double size = magnitude(join, k, tallies[k].total);
        if (isfinite(size) && size > tallies[k].large)
            tallies[k].large = size;
        if (tallies[k].total.error != 0)
            tallies[k].total.error += estimate_smallest(join->op->left[k]->type) * tallies[k].large;
    }
    for (int k = 0; k < count && overflows; k++)
        tallies[k].total.error = INFINITY;
}

void reducer_add(tape *t, const reducer *join, tally *tallies, const estimate *terms, chance happens, bool in_front)
{
    int count = join->op->count;
    if (join->is_simple) {
        for (int k = 0; k < count; k++)
            tally_add(&tallies[k], join->op->results[k], terms[k], happens);
        return;
    }
    set_operands(join, tallies, terms, in_front);
    for (int k = 0; k < count; k++) {
        estimate after = tape_value(t, join->results[k]);
        tallies[k].total = estimate_change(join->op->left[k]->type, tallies[k].total, after, happens);
    }
    if (join->rounds)
        allow_for_regrouping(t, join, tallies, terms, in_front);
}
