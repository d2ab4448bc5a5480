/* Gathering with the built-in operators. */
#include "interpret/tally.h"

#include <math.h>

/* n terms in any order are within n/2 epsilons of the sum of their magnitudes. Long sums are blocked, so the multiple
 * stops growing here, where an average term still stands out among 60,000 in f32. */
enum { MOST_EPSILONS = 128, LONGEST_SERIAL_SUM = 1 << 20 };

static bool is_float(const ir_node *join, ir_op op)
{
    return join->op == op && (join->type == IR_F32 || join->type == IR_F64);
}

tally tally_start(const ir_node *join, ir_value neutral)
{
    double empty = is_float(join, IR_MUL);
    return (tally){.total = {neutral, 0}, .small = empty, .large = empty, .serial = neutral.f};
}

static void add_term(tally *sum, ir_type type, estimate term, chance happens)
{
    double x = term.value.f, before = sum->total.value.f;
    /* Twice, since the products within a term may each be added to the sum, and rounded there. */
    sum->total.error += 2 * term.error;
    if (happens != CHANCE_CERTAIN)
        sum->total.error += isfinite(x) ? fabs(x) : INFINITY;
    if (happens == CHANCE_UNLIKELY || x == 0)
        return;
    double after = sum->total.value.f = before + x;
    if (!isfinite(x))
        return;
    sum->small += fabs(before) >= fabs(x) ? (before - after) + x : (x - after) + before;
    sum->large += fabs(x);
    sum->serial = type == IR_F32 ? (float)(sum->serial + x) : sum->serial + x;
    sum->terms++;
}

static void add_factor(tally *product, estimate factor, chance happens)
{
    factor = estimate_change(IR_F64, (estimate){{.f = 1}, 0}, factor, happens);
    double size = fabs(factor.value.f), before = fabs(product->total.value.f), error = product->total.error;
    if (error != 0 || factor.error != 0)
        product->total.error = before * factor.error + (size + factor.error) * error;
    product->total.value.f *= factor.value.f;
    if (size > 0 && size < 1)
        product->small *= size;
    else if (size >= 1 && isfinite(size))
        product->large *= size;
    product->terms += size != 1;
}

void tally_add(tally *gathered, const ir_node *join, estimate term, chance happens)
{
    if (is_float(join, IR_ADD)) {
        add_term(gathered, join->type, term, happens);
    } else if (is_float(join, IR_MUL)) {
        add_factor(gathered, term, happens);
    } else {
        estimate after = estimate_apply(join, (estimate[]){gathered->total, term}, false);
        gathered->total = estimate_change(join->type, gathered->total, after, happens);
    }
}

static estimate sum_result(const tally *sum, ir_type type, bool unblocked)
{
    estimate result = sum->total;
    double terms = (double)sum->terms, magnitude = sum->large + result.error;
    if (isfinite(result.value.f)) {
        double epsilons = fmin(terms / 2, MOST_EPSILONS + (unblocked ? sqrt(terms) : 0));
        result.value.f += sum->small;
        if (sum->terms > 1 || result.error != 0)
            result.error += (epsilons + 0.5) * estimate_epsilon(type) * magnitude;
        /* Like terms round the same way again and again, in whatever order they arrive. */
        if (unblocked && sum->terms > MOST_EPSILONS && sum->terms <= LONGEST_SERIAL_SUM)
            result.error += 2 * fabs(sum->serial - result.value.f);
    } else {
        result.error = 0;
    }
    if (!(magnitude <= estimate_largest(type)))
        result.error = INFINITY;
    return result;
}

static estimate product_result(const tally *product, ir_type type)
{
    estimate result = product->total;
    if (isfinite(result.value.f) && (product->terms > 1 || result.error != 0))
        result.error += (double)(product->terms + 1) * estimate_epsilon(type) * (fabs(result.value.f) + result.error);
    /* Some order of the factors overflows or underflows. */
    if (product->large > estimate_largest(type) / 2 || (product->small < estimate_smallest(type) && product->large > 1))
        result.error = INFINITY;
    else if (product->small < estimate_smallest(type))
        result.error += estimate_smallest(type);
    return result;
}

estimate tally_result(const tally *gathered, const ir_node *join, bool unblocked)
{
    if (!is_float(join, IR_ADD) && !is_float(join, IR_MUL))
        return gathered->total;
    estimate result =
        join->op == IR_ADD ? sum_result(gathered, join->type, unblocked) : product_result(gathered, join->type);
    result.value = ir_value_cast(IR_F64, join->type, result.value);
    return estimate_settle(join->type, result);
}
