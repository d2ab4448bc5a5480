/* Division and remainder of indices. Each rule holds for negative numerators, and for a divisor of 0, which gives 0. */
#include "ir/value/rules.h"
#include "ir/value/sum.h"

/* IR_FLOORDIV or IR_MOD of a sum by a constant above 1. A rule returns NULL if it does not apply. */
typedef struct division {
    ir_graph *graph;
    const ir_facts *known;
    ir_op op;
    ir_sum x;
    int64_t by;
} division;

static ir_node *divide(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b)
{
    ir_node *result = known ? ir_index_divide(g, known, op, a, b) : NULL;
    return result ? result : ir_binary(g, op, a, b);
}

static ir_node *divide_sum(const division *d, const ir_sum *x, int64_t by)
{
    ir_node *numerator = sum_node(d->graph, x);
    return divide(d->graph, d->known, d->op, numerator, ir_index(d->graph, by));
}

static ir_node *node_or_null(ir_graph *g, const ir_sum *sum)
{
    return sum->overflowed ? NULL : sum_node(g, sum);
}

/* With x = by * whole + rest: the answer, if `rest` has a single quotient. */
static ir_node *if_one_quotient(const division *d, ir_sum *whole, ir_sum *rest)
{
    ir_interval range = sum_bounds(d->graph, d->known, rest);
    int64_t quotient = int_floordiv(range.min, d->by);
    if (!interval_is_bounded(range) || quotient != int_floordiv(range.max, d->by))
        return NULL;
    sum_add_constant(whole, quotient, 1);
    sum_add_constant(rest, quotient, -d->by);
    return node_or_null(d->graph, d->op == IR_MOD ? rest : whole);
}

static ir_node *one_quotient(const division *d)
{
    ir_sum whole, rest = d->x;
    sum_start(&whole, 0);
    return if_one_quotient(d, &whole, &rest);
}

static ir_node *known_remainder(const division *d)
{
    ir_congruence known = sum_congruence(&d->x);
    return d->op == IR_MOD && known.modulus % d->by == 0 ? ir_index(d->graph, int_mod(known.residue, d->by)) : NULL;
}

/* Replaces each factor by its residue of least magnitude, or of the sign `sign` where there is a choice. */
static ir_node *with_residues(const division *d, int sign)
{
    ir_sum whole, rest;
    bool differs = false;
    sum_start(&whole, 0);
    sum_start(&rest, d->x.constant);
    for (int k = 0; k < d->x.count; k++) {
        ir_term term = d->x.terms[k];
        int64_t residue = int_mod(term.factor, d->by), other = d->by - residue;
        bool negative = residue != 0 && (d->x.count == 1 || residue == other ? sign < 0 : other < residue);
        sum_add(&rest, term.node, negative ? -other : residue);
        sum_add(&whole, term.node, int_floordiv(term.factor, d->by) + negative);
        differs |= term.factor != (negative ? -other : residue);
    }
    return differs ? if_one_quotient(d, &whole, &rest) : NULL;
}

static ir_node *small_residues(const division *d)
{
    ir_node *result = with_residues(d, 1);
    return result ? result : with_residues(d, -1);
}

/* (c a + b) / c is a + b / c, and (c a + b) % c is b % c. The constant is left in 0 up to c. */
static ir_node *multiples_leave(const division *d)
{
    ir_sum whole, rest;
    sum_start(&whole, int_floordiv(d->x.constant, d->by));
    sum_start(&rest, int_mod(d->x.constant, d->by));
    for (int k = 0; k < d->x.count; k++) {
        ir_term term = d->x.terms[k];
        if (term.factor % d->by == 0)
            sum_add(&whole, term.node, term.factor / d->by);
        else if (d->op != IR_MOD || !ir_is_multiple(term.node, d->by / int_gcd(term.factor, d->by)))
            sum_add(&rest, term.node, term.factor);
    }
    /* Raising the constant could make an unbounded numerator overflow. */
    if (rest.count == d->x.count && (whole.constant == 0 || !interval_is_bounded(sum_range(&rest))))
        return NULL;
    ir_node *result = divide_sum(d, &rest, d->by);
    return d->op == IR_MOD ? result : ir_add(d->graph, result, sum_node(d->graph, &whole));
}

/* What is too small to carry into the rest of x does not reach the quotient, and adds to the remainder. */
static ir_node *fine_part_leaves(const division *d)
{
    ir_sum coarse, fine;
    if (!sum_split_fine(d->graph, d->known, &d->x, d->by, &coarse, &fine))
        return NULL;
    ir_node *result = divide_sum(d, &coarse, d->by);
    return d->op == IR_MOD ? ir_add(d->graph, result, sum_node(d->graph, &fine)) : result;
}

static ir_node *common_factor(const division *d)
{
    int64_t common = int_gcd(int_gcd(sum_gcd(&d->x), d->x.constant), d->by);
    if (common == 1)
        return NULL;
    ir_sum x = d->x;
    sum_divide(&x, common);
    ir_node *result = divide_sum(d, &x, d->by / common);
    return d->op == IR_MOD ? ir_times(d->graph, result, common) : result;
}

/* The positive constant that `node` divides by, or 0. */
static int64_t divisor_of(const ir_node *node, ir_op op)
{
    return node->op == op && node->args[1]->op == IR_CONST && node->args[1]->value.i > 0 ? node->args[1]->value.i : 0;
}

/* (a % (k c) + b) % c is (a + b) % c. */
static ir_node *nested_remainder(const division *d)
{
    for (int k = 0; d->op == IR_MOD && k < d->x.count; k++) {
        ir_term term = d->x.terms[k];
        int64_t inner = divisor_of(term.node, IR_MOD);
        if (inner == 0 || inner % d->by != 0)
            continue;
        ir_sum x = d->x;
        sum_add(&x, term.node, -term.factor);
        sum_add(&x, term.node->args[0], term.factor);
        if (interval_is_bounded(sum_range(&x)) ||
            (!x.overflowed && d->x.count == 1 && d->x.constant == 0 && term.factor == 1))
            return divide_sum(d, &x, d->by);
    }
    return NULL;
}

/* (x / c + k) / d is (x + k c) / (c d), and (x % (k d)) / d is (x / d) % k. */
static ir_node *nested_quotient(const division *d)
{
    if (d->op != IR_FLOORDIV || d->x.count != 1 || d->x.terms[0].factor != 1)
        return NULL;
    ir_node *inner = d->x.terms[0].node;
    int64_t divisor = divisor_of(inner, IR_FLOORDIV), modulus = divisor_of(inner, IR_MOD), both;
    if (!divisor && !modulus)
        return NULL;
    ir_sum x;
    sum_of(&x, inner->args[0]);
    sum_add_constant(&x, d->x.constant, divisor);
    if (x.overflowed || (d->x.constant != 0 && (modulus || !interval_is_bounded(sum_range(&x)))))
        return NULL;
    if (divisor)
        return __builtin_mul_overflow(divisor, d->by, &both) || both > INT32_MAX ? NULL : divide_sum(d, &x, both);
    if (modulus % d->by != 0)
        return NULL;
    ir_node *quotient = divide_sum(d, &x, d->by);
    return divide(d->graph, d->known, IR_MOD, quotient, ir_index(d->graph, modulus / d->by));
}

static ir_node *by_constant(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, int64_t by)
{
    static ir_node *(*const rules[])(const division *) = {
        known_remainder,  one_quotient,  multiples_leave,  small_residues,
        fine_part_leaves, common_factor, nested_remainder, nested_quotient,
    };
    division d = {.graph = g, .known = known, .op = op, .by = by};
    ir_node *result = NULL;
    sum_of(&d.x, a);
    for (int k = 0; k < COUNT_OF(rules) && !result && !d.x.overflowed; k++)
        result = rules[k](&d);
    return result;
}

/* Moves to `whole` the multiple of `divisor` that cancels each term of `x` which its last term divides. */
static void take_multiples(ir_graph *g, ir_sum *x, const ir_sum *divisor, ir_sum *whole)
{
    ir_term lead = divisor->terms[divisor->count - 1];
    ir_sum rest = *x, negated;
    sum_start(whole, 0);
    sum_start(&negated, 0);
    for (int k = 0; k < x->count; k++) {
        ir_term term = x->terms[k];
        ir_node *others = term.factor % lead.factor == 0 ? ir_cancel_atoms(g, term.node, lead.node) : NULL;
        if (others)
            sum_add(whole, others, term.factor / lead.factor);
    }
    sum_add_sum(&negated, whole, -1);
    sum_add_product(g, &rest, &negated, divisor);
    if (rest.overflowed || rest.count >= x->count)
        sum_start(whole, 0);
    else
        *x = rest;
}

static bool is_remainder(ir_graph *g, const ir_facts *known, const ir_sum *x, const ir_sum *divisor)
{
    ir_sum room = *divisor;
    sum_add_sum(&room, x, -1);
    return sum_at_least(g, known, &room, 1) && sum_at_least(g, known, x, 0);
}

static ir_node *by_variable(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b)
{
    ir_sum x, divisor, whole;
    sum_of(&x, a);
    sum_of(&divisor, b);
    if (x.overflowed || divisor.overflowed || divisor.count == 0)
        return NULL;
    if (op == IR_MOD && a->op == IR_MOD && a->args[1] == b)
        return a;
    if (is_remainder(g, known, &x, &divisor))
        return op == IR_MOD ? a : ir_index(g, 0);
    take_multiples(g, &x, &divisor, &whole);
    if (whole.count == 0 && whole.constant == 0)
        return NULL;
    if (is_remainder(g, known, &x, &divisor))
        return sum_node(g, op == IR_MOD ? &x : &whole);
    /* Without its multiples the numerator may be negative, which costs more to divide. */
    if ((a->range.min >= 0 && sum_range(&x).min < 0) || (op == IR_FLOORDIV && !sum_at_least(g, known, &divisor, 1)))
        return NULL;
    ir_node *result = divide(g, known, op, sum_node(g, &x), b);
    return op == IR_MOD ? result : ir_add(g, result, sum_node(g, &whole));
}

static bool never_negative(ir_graph *g, const ir_facts *known, ir_node *a)
{
    ir_sum sum;
    sum_of(&sum, a);
    return sum_at_least(g, known, &sum, 0);
}

ir_node *ir_index_divide(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b)
{
    if (op == IR_DIV || op == IR_REM) {
        bool exact = b->op == IR_CONST && b->value.i > 0 && ir_is_multiple(a, b->value.i);
        if (!exact && !(never_negative(g, known, a) && never_negative(g, known, b)))
            return NULL;
        return divide(g, known, op == IR_DIV ? IR_FLOORDIV : IR_MOD, a, b);
    }
    if (b->op != IR_CONST)
        return by_variable(g, known, op, a, b);
    return b->value.i > 1 ? by_constant(g, known, op, a, b->value.i) : NULL;
}
