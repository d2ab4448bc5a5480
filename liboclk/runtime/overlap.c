#include "runtime/overlap.h"

#include <stdlib.h>

enum { MAX_TERMS = 2 * OCLK_MAX_RANK, SEARCH_STEPS = 4000 };

/* The sums of step * (0 to most) over the terms, which are kept in falling order of step. */
typedef struct lattice {
    struct term {
        int64_t step, most;
    } terms[MAX_TERMS];
    int count;
} lattice;

static void add_term(lattice *sums, int64_t step, int64_t most)
{
    if (most == 0)
        return;
    int at = sums->count++;
    for (; at > 0 && sums->terms[at - 1].step < step; at--)
        sums->terms[at] = sums->terms[at - 1];
    sums->terms[at] = (struct term){step, most};
}

/* Returns how far the view's last element lies from its first. */
static int64_t add_axes(lattice *sums, const oclk_arg *view, int64_t unit)
{
    int64_t span = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->extents[axis] == 1)
            continue;
        int64_t step = llabs(view->strides[axis]) * unit;
        add_term(sums, step, view->extents[axis] - 1);
        span += step * (view->extents[axis] - 1);
    }
    return span;
}

/* Two terms of one step are one term, which is what keeps the search short for blocks of one matrix. */
static void merge_terms(lattice *sums)
{
    int kept = 0;
    for (int k = 0; k < sums->count && sums->terms[k].step; k++) {
        if (kept && sums->terms[kept - 1].step == sums->terms[k].step)
            sums->terms[kept - 1].most += sums->terms[k].most;
        else
            sums->terms[kept++] = sums->terms[k];
    }
    sums->count = kept;
}

static int64_t gcd(int64_t a, int64_t b)
{
    return b ? gcd(b, a % b) : a;
}

/* Whether the terms from `first` on may add up to something from lo to hi. */
static bool may_reach(const lattice *sums, int first, int64_t lo, int64_t hi, int *steps)
{
    if (hi < 0)
        return false;
    if (lo <= 0)
        return true;
    if (first == sums->count)
        return false;
    struct term term = sums->terms[first];
    int64_t rest = 0;
    int64_t divisor = term.step;
    for (int k = first + 1; k < sums->count; k++) {
        rest += sums->terms[k].step * sums->terms[k].most;
        divisor = gcd(divisor, sums->terms[k].step);
    }
    if (hi / divisor * divisor < lo)
        return false;
    int64_t least = lo > rest ? (lo - rest + term.step - 1) / term.step : 0;
    for (int64_t times = least; times <= term.most && times * term.step <= hi; times++)
        if (--*steps < 0 || may_reach(sums, first + 1, lo - times * term.step, hi - times * term.step, steps))
            return true;
    return false;
}

/* Two elements that coincide first differ on some term, by 1 to `most` steps, and on each later one by -most to most.
 */
bool view_may_overlap_itself(const oclk_arg *view)
{
    lattice axes = {.count = 0};
    int64_t later_span = add_axes(&axes, view, 1);
    int steps = SEARCH_STEPS;
    for (int k = 0; k < axes.count; k++) {
        struct term term = axes.terms[k];
        later_span -= term.step * term.most;
        if (term.step > later_span)
            continue;
        lattice sums = {.count = 0};
        add_term(&sums, term.step, term.most - 1);
        for (int later = k + 1; later < axes.count; later++)
            add_term(&sums, axes.terms[later].step, 2 * axes.terms[later].most);
        merge_terms(&sums);
        if (may_reach(&sums, 0, later_span - term.step, later_span - term.step, &steps))
            return true;
    }
    return false;
}

/* Counting a's elements up from its first and b's down from its last, two meet where their distances add up to the
 * gap between those two, give or take their widths. */
bool views_may_overlap(const oclk_arg *a, int64_t a_first, const oclk_arg *b, int64_t b_first)
{
    int64_t a_size = (int64_t)oclk_type_size(a->type);
    int64_t b_size = (int64_t)oclk_type_size(b->type);
    lattice sums = {.count = 0};
    add_axes(&sums, a, a_size);
    int64_t gap = b_first + add_axes(&sums, b, b_size) - a_first;
    merge_terms(&sums);
    int steps = SEARCH_STEPS;
    return may_reach(&sums, 0, gap - (a_size - 1), gap + (b_size - 1), &steps);
}
