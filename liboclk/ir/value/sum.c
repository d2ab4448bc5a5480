/* Linear sums of index terms, each an atom or a product of atoms. */
#include "ir/value/sum.h"

#include "ir/value/rules.h"

#include <string.h>

enum { MAX_DEGREE = 8 };

void sum_start(ir_sum *sum, int64_t constant)
{
    sum->constant = constant;
    sum->overflowed = constant == INT64_MIN;
    sum->count = 0;
}

void sum_of(ir_sum *sum, ir_node *node)
{
    sum_start(sum, 0);
    sum_add(sum, node, 1);
}

void sum_of_difference(ir_sum *sum, ir_node *a, ir_node *b)
{
    sum_of(sum, a);
    sum_add(sum, b, -1);
}

/* Leaves out INT64_MIN, so that every number of a sum can be negated. */
static int64_t multiply_add(ir_sum *sum, int64_t a, int64_t b, int64_t c)
{
    int64_t result;
    if (!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result) && result != INT64_MIN)
        return result;
    sum->overflowed = true;
    return 1;
}

void sum_add_constant(ir_sum *sum, int64_t constant, int64_t factor)
{
    sum->constant = multiply_add(sum, constant, factor, sum->constant);
}

static void add_term(ir_sum *sum, ir_node *node, int64_t factor, int64_t scale)
{
    int at = sum->count;
    while (at > 0 && sum->terms[at - 1].node->id >= node->id)
        at--;
    ir_term *term = &sum->terms[at];
    bool present = at < sum->count && term->node == node;
    factor = multiply_add(sum, factor, scale, present ? term->factor : 0);
    if (present && factor == 0) {
        memmove(term, term + 1, (size_t)(--sum->count - at) * sizeof *term);
    } else if (present) {
        term->factor = factor;
    } else if (sum->count == SUM_MAX_TERMS) {
        sum->overflowed = true;
    } else if (factor != 0) {
        memmove(term + 1, term, (size_t)(sum->count++ - at) * sizeof *term);
        *term = (ir_term){node, factor};
    }
}

void sum_add(ir_sum *sum, ir_node *node, int64_t factor)
{
    node = ir_unsplat(node);
    if (node->op == IR_CONST || node->op == IR_LINEAR) {
        sum_add_constant(sum, node->value.i, factor);
        for (int k = 0; k < node->arg_count; k++)
            add_term(sum, node->args[k], node->factors[k], factor);
    } else if (interval_is_point(node->range)) {
        sum_add_constant(sum, node->range.min, factor);
    } else {
        add_term(sum, node, 1, factor);
    }
}

void sum_add_sum(ir_sum *sum, const ir_sum *other, int64_t factor)
{
    sum->overflowed |= other->overflowed;
    sum_add_constant(sum, other->constant, factor);
    for (int k = 0; k < other->count; k++)
        add_term(sum, other->terms[k].node, other->terms[k].factor, factor);
}

void sum_negate(ir_sum *sum)
{
    sum->constant = multiply_add(sum, sum->constant, -1, 0);
    for (int k = 0; k < sum->count; k++)
        sum->terms[k].factor = -sum->terms[k].factor;
}

void sum_divide(ir_sum *sum, int64_t divisor)
{
    if (divisor <= 1)
        return;
    sum->constant = int_floordiv(sum->constant, divisor);
    for (int k = 0; k < sum->count; k++)
        sum->terms[k].factor /= divisor;
}

/* The atoms of a product: scalars first, so that they are multiplied as scalars, and then by id. */
typedef struct atoms {
    ir_node *items[MAX_DEGREE];
    int count;
} atoms;

static bool goes_before(const ir_node *a, const ir_node *b)
{
    return (a->lanes == 1) != (b->lanes == 1) ? a->lanes == 1 : a->id < b->id;
}

/* Returns false if there are too many. */
static bool add_atoms(atoms *list, ir_node *node)
{
    if (node->op == IR_MUL && node->args[1]->op != IR_CONST)
        return add_atoms(list, node->args[1]) && add_atoms(list, node->args[0]);
    if (list->count == MAX_DEGREE)
        return false;
    int at = list->count++;
    for (; at > 0 && goes_before(node, list->items[at - 1]); at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = node;
    return true;
}

static ir_node *product_of(ir_graph *g, const atoms *list)
{
    ir_node *product = list->count ? list->items[0] : ir_index(g, 1);
    for (int k = 1; k < list->count; k++)
        product = ir_unsplat(ir_make_binary(g, IR_MUL, product, list->items[k]));
    return product;
}

ir_node *ir_cancel_atoms(ir_graph *g, ir_node *product, ir_node *divisor)
{
    atoms above = {0}, below = {0}, rest = {0};
    if (!add_atoms(&above, product) || !add_atoms(&below, divisor))
        return NULL;
    int matched = 0;
    for (int k = 0; k < above.count; k++) {
        if (matched < below.count && above.items[k] == below.items[matched])
            matched++;
        else
            rest.items[rest.count++] = above.items[k];
    }
    return matched == below.count ? product_of(g, &rest) : NULL;
}

void sum_add_product(ir_graph *g, ir_sum *sum, const ir_sum *a, const ir_sum *b)
{
    sum->overflowed |= a->overflowed || a->count * b->count > SUM_MAX_TERMS;
    sum_add_sum(sum, b, a->constant);
    for (int i = 0; i < a->count && !sum->overflowed; i++) {
        add_term(sum, a->terms[i].node, a->terms[i].factor, b->constant);
        for (int j = 0; j < b->count; j++) {
            atoms list = {0};
            if (add_atoms(&list, a->terms[i].node) && add_atoms(&list, b->terms[j].node))
                sum_add(sum, product_of(g, &list), multiply_add(sum, a->terms[i].factor, b->terms[j].factor, 0));
            else
                sum->overflowed = true;
        }
    }
}

int64_t sum_factor_of(const ir_sum *sum, const ir_node *term)
{
    for (int k = 0; k < sum->count; k++)
        if (sum->terms[k].node == term)
            return sum->terms[k].factor;
    return 0;
}

int64_t sum_gcd(const ir_sum *sum)
{
    int64_t common = 0;
    for (int k = 0; k < sum->count; k++)
        common = int_gcd(common, sum->terms[k].factor);
    return common;
}

ir_interval sum_range(const ir_sum *sum)
{
    ir_interval range = {sum->constant, sum->constant};
    for (int k = 0; k < sum->count; k++)
        range = interval_add(range, interval_scale(sum->terms[k].node->range, sum->terms[k].factor));
    return sum->overflowed ? IR_UNBOUNDED : range;
}

static ir_congruence term_congruence(ir_term term)
{
    return congruence_multiply(congruence_of(term.node), (ir_congruence){0, term.factor});
}

ir_congruence sum_congruence(const ir_sum *sum)
{
    ir_congruence known = {0, sum->constant};
    for (int k = 0; k < sum->count && known.modulus != 1; k++)
        known = congruence_add(known, term_congruence(sum->terms[k]));
    return known;
}

/* c * (x / c) is x - x % c. That is simpler where the remainder is known, or cancels one in the sum. */
static bool undo_division(ir_graph *g, const ir_sum *sum, ir_term term, ir_sum *simpler)
{
    if (term.node->op != IR_FLOORDIV || term.node->args[1]->op != IR_CONST)
        return false;
    ir_node *x = term.node->args[0], *rest = NULL;
    int64_t divisor = term.node->args[1]->value.i;
    if (divisor <= 0 || term.factor % divisor != 0)
        return false;
    if (x->modulus % divisor == 0)
        rest = ir_index(g, int_mod(x->residue, divisor));
    for (int k = 0; k < sum->count; k++) {
        ir_node *other = sum->terms[k].node;
        if (other->op == IR_MOD && other->args[0] == x && other->args[1] == term.node->args[1] &&
            sum->terms[k].factor == term.factor / divisor)
            rest = other;
    }
    if (!rest)
        return false;
    *simpler = *sum;
    add_term(simpler, term.node, term.factor, -1);
    sum_add(simpler, x, term.factor / divisor);
    sum_add(simpler, rest, -term.factor / divisor);
    return !simpler->overflowed;
}

ir_node *sum_node(ir_graph *g, const ir_sum *sum)
{
    if (sum->overflowed)
        arena_fail(g->pool, OCLK_ERROR_UNSUPPORTED, "the arithmetic of a subscript overflows 64 bits");
    if (sum->count == 0)
        return ir_index(g, sum->constant);
    if (sum->count == 1 && sum->constant == 0 && sum->terms[0].factor == 1)
        return sum->terms[0].node;
    ir_node *args[SUM_MAX_TERMS];
    int64_t factors[SUM_MAX_TERMS];
    for (int k = 0; k < sum->count; k++) {
        ir_sum simpler;
        if (undo_division(g, sum, sum->terms[k], &simpler))
            return sum_node(g, &simpler);
        args[k] = sum->terms[k].node;
        factors[k] = sum->terms[k].factor;
    }
    ir_node model = {.op = IR_LINEAR,
                     .type = IR_INDEX,
                     .value.i = sum->constant,
                     .args = args,
                     .arg_count = sum->count,
                     .factors = factors};
    model.lanes = ir_common_lanes(g, args, sum->count);
    return ir_unsplat(ir_intern(g, &model));
}

static bool split_at_unit(ir_graph *g, const ir_facts *known, const ir_sum *sum, int64_t unit, ir_sum *coarse,
                          ir_sum *fine)
{
    sum_start(coarse, 0);
    sum_start(fine, sum->constant);
    for (int k = 0; k < sum->count; k++) {
        ir_congruence term = term_congruence(sum->terms[k]);
        bool is_coarse = term.modulus % unit == 0;
        add_term(is_coarse ? coarse : fine, sum->terms[k].node, sum->terms[k].factor, 1);
        sum_add_constant(coarse, is_coarse ? term.residue % unit : 0, -1);
        sum_add_constant(fine, is_coarse ? term.residue % unit : 0, 1);
    }
    ir_interval range = sum_bounds(g, known, fine);
    int64_t units = int_floordiv(range.min, unit);
    if (!interval_is_bounded(range) || units != int_floordiv(range.max, unit))
        return false;
    sum_add_constant(coarse, units, unit);
    sum_add_constant(fine, units, -unit);
    return !coarse->overflowed && !fine->overflowed && (fine->count || fine->constant);
}

bool sum_split_fine(ir_graph *g, const ir_facts *known, const ir_sum *sum, int64_t of, ir_sum *coarse, ir_sum *fine)
{
    int64_t units[SUM_MAX_TERMS], unit = 0;
    for (int k = 0; k < sum->count; k++)
        units[k] = int_gcd(term_congruence(sum->terms[k]).modulus, of);
    /* Takes in the terms from the coarsest down. */
    for (;;) {
        int64_t next = 0;
        for (int k = 0; k < sum->count; k++)
            if (units[k] > next && (unit == 0 || units[k] % unit != 0))
                next = units[k];
        unit = int_gcd(unit, next);
        if (next == 0 || unit <= 1 || sum->overflowed)
            return false;
        if (split_at_unit(g, known, sum, unit, coarse, fine))
            return true;
    }
}
