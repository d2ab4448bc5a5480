/* Bounds a sum from below, given inequalities. Subtracting a multiple of one that cancels a term leaves a sum that is
 * no greater, so any bound on that is a bound too. The search tries such steps, up to a fixed number of them. */
#include "ir/value/facts.h"

#include <stdlib.h>

enum { MAX_STEPS = 64, MAX_CHAIN = 7, MAX_SETTLED = 24, BUCKETS = 64 };

typedef struct search {
    const ir_inequality *facts[MAX_CONSULTED];
    uint64_t mentions[2][BUCKETS]; /* by a factor's sign and a hash of its term: a bit for each fact that has one */
    bool all_or_nothing;           /* a bound that falls short is of no use */
    int steps;

    /* The current path. */
    uint64_t used;
    const ir_node *cancelled[MAX_CHAIN], *settled[MAX_SETTLED]; /* the second are left to their ranges */
    int cancelled_count, settled_count;
} search;

/* The free facts that may bound the term on the side that matters. */
static uint64_t candidates(const search *s, ir_term term)
{
    return s->mentions[term.factor > 0][term.node->id % BUCKETS] & ~s->used;
}

/* Whether the term is bounded only by bounding each value that it may choose. */
static bool has_cases(ir_term term)
{
    return term.node->op == IR_SELECT || term.node->op == (term.factor > 0 ? IR_MIN : IR_MAX);
}

static bool is_among(const ir_node *term, const ir_node *const *terms, int count)
{
    for (int k = 0; k < count; k++)
        if (terms[k] == term)
            return true;
    return false;
}

/* The newest term with a step to try, since facts mostly bound newer values by older ones; NULL if there is none. */
static const ir_term *choose_term(const search *s, const ir_sum *sum)
{
    for (int k = sum->count - 1; k >= 0; k--) {
        const ir_term *term = &sum->terms[k];
        if ((candidates(s, *term) || has_cases(*term)) && !is_among(term->node, s->settled, s->settled_count))
            return term;
    }
    return NULL;
}

/* The magnitude of the term's factor in the fact; 0 if the fact does not help, or would lead in a circle. */
static int64_t helping_factor(const search *s, const ir_inequality *fact, ir_term term)
{
    int64_t factor = 0;
    for (int k = 0; k < fact->count; k++) {
        if (fact->terms[k].node == term.node)
            factor = fact->terms[k].factor;
        else if (is_among(fact->terms[k].node, s->cancelled, s->cancelled_count))
            return 0;
    }
    return (factor > 0) == (term.factor > 0) ? llabs(factor) : 0;
}

/* Returns INT64_MIN for no bound, and stops looking once it has reached `enough`. */
static int64_t lower_bound(search *s, const ir_sum *sum, int64_t enough);

static int64_t bound_by_fact(search *s, const ir_sum *sum, ir_term term, int number, int64_t enough)
{
    int64_t factor = helping_factor(s, s->facts[number], term);
    if (factor == 0)
        return INT64_MIN;
    int64_t common = int_gcd(factor, term.factor), scale = factor / common;
    ir_sum fact, rest;
    inequality_sum(s->facts[number], &fact);
    sum_start(&rest, 0);
    sum_add_sum(&rest, sum, scale);
    sum_add_sum(&rest, &fact, -llabs(term.factor) / common);
    if (__builtin_mul_overflow(enough - 1, scale, &enough) || enough == INT64_MAX)
        enough = INT64_MAX - 1;
    s->used ^= UINT64_C(1) << number;
    int64_t bound = lower_bound(s, &rest, enough + 1);
    s->used ^= UINT64_C(1) << number;
    return bound == INT64_MIN ? bound : int_ceildiv(bound, scale);
}

static int64_t bound_by_cases(search *s, const ir_sum *sum, ir_term term, int64_t enough)
{
    /* From the last, which is the constant if there is one, and so the quickest to fall short. */
    for (int k = term.node->arg_count - 1; k >= term.node->arg_count - 2; k--) {
        ir_sum chosen = *sum;
        sum_add(&chosen, term.node, -term.factor);
        sum_add(&chosen, term.node->args[k], term.factor);
        int64_t bound = lower_bound(s, &chosen, enough);
        if (bound == INT64_MIN || (bound < enough && s->all_or_nothing))
            return INT64_MIN;
        enough = bound < enough ? bound : enough;
    }
    return enough;
}

static int64_t round_up(int64_t bound, const ir_sum *sum)
{
    ir_congruence known = sum_congruence(sum);
    int64_t gap, rounded;
    if (bound == INT64_MIN || known.modulus <= 1 || __builtin_sub_overflow(known.residue, bound, &gap))
        return bound;
    return __builtin_add_overflow(bound, int_mod(gap, known.modulus), &rounded) ? bound : rounded;
}

static int64_t lower_bound(search *s, const ir_sum *sum, int64_t enough)
{
    ir_interval range = sum_range(sum);
    int64_t best = range.min;
    if (best >= enough || sum->overflowed || (s->all_or_nothing && range.max < enough))
        return best;
    const ir_term *term = choose_term(s, sum);
    if (!term || s->cancelled_count == MAX_CHAIN || s->settled_count == MAX_SETTLED || s->steps++ >= MAX_STEPS)
        return best;
    s->cancelled[s->cancelled_count++] = term->node;
    for (uint64_t left = candidates(s, *term); left && best < enough; left &= left - 1)
        best = int_max(best, bound_by_fact(s, sum, *term, __builtin_ctzll(left), enough));
    if (best < enough && has_cases(*term))
        best = int_max(best, bound_by_cases(s, sum, *term, enough));
    s->cancelled_count--;
    s->settled[s->settled_count++] = term->node;
    if (best < enough)
        best = int_max(best, lower_bound(s, sum, enough));
    s->settled_count--;
    return round_up(best, sum);
}

int64_t inequalities_bound(const ir_inequality *list, const ir_sum *sum, int64_t enough, bool all_or_nothing)
{
    search s = {.all_or_nothing = all_or_nothing};
    for (int number = 0; list && number < MAX_CONSULTED; list = list->next, number++) {
        s.facts[number] = list;
        for (int k = 0; k < list->count; k++)
            s.mentions[list->terms[k].factor > 0][list->terms[k].node->id % BUCKETS] |= UINT64_C(1) << number;
    }
    return lower_bound(&s, sum, enough);
}
