/* Bounds a sum from below, given inequalities. Subtracting a multiple of one that cancels a term leaves a sum that is
 * no greater, so any bound on that is a bound too. The search tries such steps, up to a fixed number of them. */
#include "ir/facts.h"
#include "ir/rules.h"

#include <stdlib.h>

enum { MAX_STEPS = 200, MAX_CHAIN = 7, MAX_PATH = 24, MAX_NESTING = 3, MAX_DEFINED = 6 };

void inequality_sum(const ir_inequality *fact, ir_sum *sum)
{
    sum_start(sum, fact->constant);
    for (sum->count = 0; sum->count < fact->count; sum->count++)
        sum->terms[sum->count] = fact->terms[sum->count];
}

static const ir_inequality *prepend(ir_graph *g, const ir_inequality *list, const ir_sum *given, const ir_node *about)
{
    if (given->overflowed || given->count == 0)
        return list;
    ir_sum sum = *given;
    sum_divide(&sum, sum_gcd(&sum));
    sum_add_constant(&sum, sum_congruence(&sum).residue, -1);
    if (sum.overflowed)
        return list;
    ir_inequality *fact = arena_alloc(g->pool, 1, sizeof *fact + (size_t)sum.count * sizeof(ir_term));
    *fact = (ir_inequality){.next = list, .about = about, .constant = sum.constant, .count = sum.count};
    for (int k = 0; k < sum.count; k++) {
        fact->terms[k] = sum.terms[k];
        fact->var_mask |= sum.terms[k].node->var_mask;
    }
    return fact;
}

static bool bounded_below(const ir_inequality *list, const ir_sum *sum, int64_t bound);
static const ir_inequality *define_terms(ir_graph *g, const ir_inequality *list, const ir_sum *sum, int nesting);

static const ir_inequality *define_extremum(ir_graph *g, const ir_inequality *list, ir_node *term)
{
    for (int k = 0; k < 2; k++) {
        ir_sum gap;
        sum_of_difference(&gap, term->args[k], term);
        if (term->op == IR_MAX)
            sum_negate(&gap);
        if (term->args[k]->op != IR_CONST)
            list = prepend(g, list, &gap, term);
    }
    return list;
}

/* x < n * d gives x / d < n, as when the number of a group is split into a row and a column. */
static const ir_inequality *bound_quotient(ir_graph *g, const ir_inequality *list, ir_node *term, int nesting)
{
    int consulted = 0;
    for (const ir_inequality *fact = list; fact && consulted++ < MAX_CONSULTED; fact = fact->next) {
        ir_sum count, divisor, room;
        sum_start(&count, 0);
        for (int k = 0; k < fact->count && !fact->about; k++) {
            ir_node *others = ir_cancel_atoms(g, fact->terms[k].node, term->args[1]);
            if (others && fact->terms[k].factor > 0)
                sum_add(&count, others, fact->terms[k].factor);
        }
        if (count.count == 0)
            continue;
        sum_of(&divisor, term->args[1]);
        sum_start(&room, 0);
        sum_add(&room, term->args[0], -1);
        sum_add_product(g, &room, &count, &divisor);
        if (!bounded_below(list, &room, 1))
            continue;
        list = define_terms(g, list, &count, nesting + 1);
        sum_add(&count, term, -1);
        sum_add_constant(&count, 1, -1);
        return prepend(g, list, &count, term);
    }
    return list;
}

/* For a positive divisor d, both x % d and x - d * (x / d) lie in 0 up to d. */
static const ir_inequality *define_division(ir_graph *g, const ir_inequality *list, ir_node *term, int nesting)
{
    ir_sum divisor, rest, room;
    sum_of(&divisor, term->args[1]);
    if ((term->op == IR_MOD && divisor.count == 0) || !bounded_below(list, &divisor, 1))
        return list;
    sum_of(&rest, term->op == IR_MOD ? term : term->args[0]);
    if (term->op == IR_FLOORDIV) {
        ir_sum negated;
        sum_start(&negated, 0);
        sum_add(&negated, term, -1);
        sum_add_product(g, &rest, &negated, &divisor);
        if (divisor.count > 0)
            list = bound_quotient(g, list, term, nesting);
    }
    room = divisor;
    sum_add_sum(&room, &rest, -1);
    sum_add_constant(&room, 1, -1);
    return prepend(g, prepend(g, list, &rest, term), &room, term);
}

/* What was assumed of one factor holds when multiplied by the other, if that is not negative. */
static const ir_inequality *define_product(ir_graph *g, const ir_inequality *list, ir_node *term)
{
    int consulted = 0;
    for (const ir_inequality *fact = list; fact && consulted++ < MAX_CONSULTED; fact = fact->next) {
        for (int k = 0; k < 2 && !fact->about && fact->count <= 2; k++) {
            ir_sum sum, other, product;
            inequality_sum(fact, &sum);
            if (term->args[1 - k]->range.min < 0 || !sum_factor_of(&sum, term->args[k]))
                continue;
            sum_of(&other, term->args[1 - k]);
            sum_start(&product, 0);
            sum_add_product(g, &product, &sum, &other);
            list = prepend(g, list, &product, term);
        }
    }
    return list;
}

static bool is_defined(const ir_inequality *list, const ir_node *term)
{
    for (int consulted = 0; list && consulted < MAX_CONSULTED; list = list->next, consulted++)
        if (list->about == term)
            return true;
    return false;
}

static const ir_inequality *define(ir_graph *g, const ir_inequality *list, ir_node *term, int nesting)
{
    bool divides = term->op == IR_FLOORDIV || term->op == IR_MOD, chooses = term->op == IR_MIN || term->op == IR_MAX;
    if ((!divides && !chooses && term->op != IR_MUL) || is_defined(list, term))
        return list;
    if (term->op == IR_MUL)
        return define_product(g, list, term);
    for (int k = term->op == IR_MOD; k < 2; k++) {
        ir_sum operand;
        sum_of(&operand, term->args[k]);
        list = define_terms(g, list, &operand, nesting + 1);
    }
    return divides ? define_division(g, list, term, nesting) : define_extremum(g, list, term);
}

static const ir_inequality *define_terms(ir_graph *g, const ir_inequality *list, const ir_sum *sum, int nesting)
{
    for (int k = sum->count - 1, defined = 0; k >= 0 && defined < MAX_DEFINED && nesting < MAX_NESTING; k--) {
        defined += sum->terms[k].node->arg_count > 0;
        list = define(g, list, sum->terms[k].node, nesting);
    }
    return list;
}

const ir_inequality *inequality_add(ir_graph *g, const ir_inequality *list, const ir_sum *sum)
{
    return prepend(g, define_terms(g, list, sum, 0), sum, NULL);
}

typedef struct search {
    const ir_inequality *facts[MAX_CONSULTED];
    int fact_count;
    uint64_t used;                    /* a bit for each fact on the current path */
    const ir_node *settled[MAX_PATH]; /* terms that the current path leaves to their ranges */
    int settled_count, chain, steps;
} search;

/* The factor of the term in the fact, if the fact is free and bounds the term on the side that matters. */
static int64_t helping_factor(const search *s, int number, ir_term term)
{
    const ir_inequality *fact = s->facts[number];
    if (s->used >> number & 1 || (fact->var_mask & term.node->var_mask) != term.node->var_mask)
        return 0;
    for (int k = 0; k < fact->count; k++)
        if (fact->terms[k].node == term.node && (fact->terms[k].factor > 0) == (term.factor > 0))
            return fact->terms[k].factor;
    return 0;
}

/* Whether the term is bounded only by bounding each value that it may choose. */
static bool has_cases(ir_term term)
{
    return term.node->op == IR_SELECT || term.node->op == (term.factor > 0 ? IR_MIN : IR_MAX);
}

static bool is_settled(const search *s, const ir_node *term)
{
    for (int k = 0; k < s->settled_count; k++)
        if (s->settled[k] == term)
            return true;
    return false;
}

/* The newest term with a step to try, since facts mostly bound newer values by older ones; NULL if there is none. */
static const ir_term *choose_term(const search *s, const ir_sum *sum)
{
    for (int k = sum->count - 1; k >= 0; k--) {
        const ir_term *term = &sum->terms[k];
        if (is_settled(s, term->node))
            continue;
        if (has_cases(*term))
            return term;
        for (int number = 0; number < s->fact_count; number++)
            if (helping_factor(s, number, *term))
                return term;
    }
    return NULL;
}

/* Returns INT64_MIN for no bound, and stops looking once it has reached `enough`. */
static int64_t lower_bound(search *s, const ir_sum *sum, int64_t enough);

static int64_t bound_by_fact(search *s, const ir_sum *sum, ir_term term, int number, int64_t enough)
{
    int64_t factor = llabs(helping_factor(s, number, term));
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
    for (int k = term.node->arg_count - 2; k < term.node->arg_count && enough != INT64_MIN; k++) {
        ir_sum chosen = *sum;
        sum_add(&chosen, term.node, -term.factor);
        sum_add(&chosen, term.node->args[k], term.factor);
        int64_t bound = lower_bound(s, &chosen, enough);
        enough = bound < enough ? bound : enough;
    }
    return enough;
}

static int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t round_up(int64_t bound, ir_congruence known)
{
    int64_t gap, rounded;
    if (bound == INT64_MIN || known.modulus <= 1 || __builtin_sub_overflow(known.residue, bound, &gap))
        return bound;
    return __builtin_add_overflow(bound, int_mod(gap, known.modulus), &rounded) ? bound : rounded;
}

static int64_t lower_bound(search *s, const ir_sum *sum, int64_t enough)
{
    int64_t best = sum_range(sum).min;
    if (best >= enough || sum->overflowed || s->chain == MAX_CHAIN || s->settled_count == MAX_PATH)
        return best;
    const ir_term *term = choose_term(s, sum);
    if (!term || s->steps++ >= MAX_STEPS)
        return best;
    s->chain++;
    for (int number = 0; number < s->fact_count && best < enough; number++)
        best = greater(best, bound_by_fact(s, sum, *term, number, enough));
    if (best < enough && has_cases(*term))
        best = greater(best, bound_by_cases(s, sum, *term, enough));
    s->chain--;
    s->settled[s->settled_count++] = term->node;
    if (best < enough)
        best = greater(best, lower_bound(s, sum, enough));
    s->settled_count--;
    return round_up(best, sum_congruence(sum));
}

static int64_t search_from(const ir_inequality *list, const ir_sum *sum, int64_t enough)
{
    search s = {0};
    for (; list && s.fact_count < MAX_CONSULTED; list = list->next)
        s.facts[s.fact_count++] = list;
    return lower_bound(&s, sum, enough);
}

static bool bounded_below(const ir_inequality *list, const ir_sum *sum, int64_t bound)
{
    ir_interval range = sum_range(sum);
    return range.min >= bound || (range.max >= bound && search_from(list, sum, bound) >= bound);
}

bool sum_at_least(ir_graph *g, const ir_facts *known, const ir_sum *sum, int64_t bound)
{
    if (sum_range(sum).min >= bound)
        return true;
    return known && bounded_below(define_terms(g, known->inequalities, sum, 0), sum, bound);
}

bool sum_at_most(ir_graph *g, const ir_facts *known, const ir_sum *sum, int64_t bound)
{
    if (sum_range(sum).max <= bound)
        return true;
    if (!known)
        return false;
    ir_sum negated = *sum;
    sum_negate(&negated);
    return sum_at_least(g, known, &negated, -bound);
}

ir_interval sum_bounds(ir_graph *g, const ir_facts *known, const ir_sum *sum)
{
    ir_interval range = sum_range(sum);
    if (!known || sum->count == 0)
        return range;
    const ir_inequality *list = define_terms(g, known->inequalities, sum, 0);
    ir_sum negated = *sum;
    sum_negate(&negated);
    int64_t least = search_from(list, sum, range.max), most = search_from(list, &negated, sum_range(&negated).max);
    return (ir_interval){least, most == INT64_MIN ? range.max : -most};
}
