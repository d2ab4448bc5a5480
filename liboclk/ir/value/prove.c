/* Answers questions about sums. Before a search, it adds to the facts what the definitions of the terms imply. */
#include "ir/value/facts.h"
#include "ir/value/rules.h"

enum { MAX_NESTING = 3, MAX_DEFINED = 6 };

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

static bool bounded_below(const ir_inequality *list, const ir_sum *sum, int64_t bound)
{
    return sum_range(sum).min >= bound || inequalities_bound(list, sum, bound, true) >= bound;
}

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

bool sum_at_least(ir_graph *g, const ir_facts *known, const ir_sum *sum, int64_t bound)
{
    ir_interval range = sum_range(sum);
    if (range.min >= bound || range.max < bound || !known)
        return range.min >= bound;
    return bounded_below(define_terms(g, known->inequalities, sum, 0), sum, bound);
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
    int64_t least = inequalities_bound(list, sum, range.max, false);
    int64_t most = inequalities_bound(list, &negated, sum_range(&negated).max, false);
    return (ir_interval){least, most == INT64_MIN ? range.max : -most};
}
