/* Online softmax, as a rewrite of folds. A sum whose terms are exp(s - top) times other factors, where `top` is the
 * maximum of the same `s`, needs no pass of its own. It takes its terms against the maximum so far, and is scaled by
 * exp(old top - new top) as that grows (Milakov and Gimelshein, 2018). If its terms are also divided by their total,
 * they are divided by the total so far, so that no partial sum is larger than the plain reading's.
 *
 * While the maximum is -inf, terms are taken against 0, which makes them 0. If it stays so, a sum that had any term is
 * NaN, as exp(-inf - -inf) is. */
#include "ir/value/index.h"
#include "lower/limits.h"
#include "schedule/chain/form.h"

#include <math.h>

enum { DEEPEST_TERM = 16 };

static bool is_constant(const ir_node *node, double value)
{
    return node->op == IR_CONST && ir_type_is_float(node->type) &&
           ir_value_cast(node->type, IR_F64, node->value).f == value;
}

static ir_node *unpinned(ir_node *node)
{
    return node->op == IR_PINNED ? node->args[0] : node;
}

static bool is_on_indices(call *c, ir_node *node)
{
    return !nodes_of(c, node, IR_FETCH).count && !nodes_of(c, node, IR_PART).count && !nodes_of(c, node, IR_READ).count;
}

static bool is_limit(call *c, const chain *form, ir_node *clause)
{
    tile_limits limits = {.index = form->key.index};
    limits_push_margins(c, clause, &limits.margins);
    ir_ranges queries = ranges_of_one(c, form->query);
    return limits_decide(c, &limits, &queries, clause);
}

static bool is_maximum(const chain_fold *own)
{
    ir_op join = step_simple_join(own->fold.op, 0);
    return own->fold.op->count == 1 && (join == IR_MAX || join == IR_FMAX) && !own->is_wide &&
           is_constant(own->fold.op->neutral[0], -INFINITY);
}

void chain_take_mask(call *c, const chain *form, chain_fold *top)
{
    ir_graph *g = c->graph;
    for (ir_node *score = top->fold.values[0]; is_maximum(top) && unpinned(score)->op == IR_SELECT;) {
        ir_node *const *arms = unpinned(score)->args;
        bool holds = is_constant(arms[2], -INFINITY);
        if (!holds && !is_constant(arms[1], -INFINITY))
            return;
        ir_nodes clauses = {0};
        ir_clauses(g, holds ? arms[0] : ir_not(g, arms[0]), &clauses);
        ir_node *rest = ir_bool(g, true);
        list_each (clause, clauses) {
            ir_node **to = is_limit(c, form, *clause) ? &top->fold.condition : &rest;
            *to = ir_and(g, *to, *clause);
            top->mask = is_on_indices(c, *clause) ? ir_and(g, top->mask, *clause) : top->mask;
        }
        ir_node *inner = arms[holds ? 1 : 2];
        top->fold.values[0] =
            ir_replace(g, top->fold.values[0], unpinned(score), ir_select(g, rest, inner, arms[holds ? 2 : 1]));
        score = inner;
    }
}

ir_node *chain_shift(ir_graph *g, ir_node *top)
{
    return ir_select(g, ir_eq(g, top, ir_float(g, top->type, -INFINITY)), ir_float(g, top->type, 0), top);
}

typedef struct matcher {
    call *c;
    const chain *form;
    chain_fold *top, *total;
    ir_node *condition; /* under which the term is not 0 */
    ir_node *hole;      /* stands for the weight in the rewritten term */
    bool is_narrowed;
} matcher;

/* Whether `node` uses a result of the maximum's pass, or of a later one. */
static bool is_late(const matcher *m, ir_node *node)
{
    ir_nodes reads = nodes_of(m->c, node, IR_READ);
    list_each (fold, m->form->folds)
        for (int k = 0; (*fold)->pass >= m->top->pass && k < (*fold)->elements.count; k++)
            if (nodes_contain(&reads, (*fold)->elements.items[k]))
                return true;
    return false;
}

static bool take_divisor(matcher *m, ir_node *divisor)
{
    list_each (fold, m->form->folds) {
        if (!m->total && (*fold)->top == m->top && (*fold)->clauses && (*fold)->results[0] == unpinned(divisor)) {
            m->total = *fold;
            return true;
        }
    }
    return false;
}

static bool is_exponential(const matcher *m, ir_node *node)
{
    node = unpinned(node);
    const ir_node *difference = node->op == IR_EXP ? unpinned(node->args[0]) : node;
    return node->op == IR_EXP && difference->op == IR_SUB && difference->args[1] == m->top->results[0] &&
           unpinned(difference->args[0]) == unpinned(m->top->written.values[0]);
}

static ir_node *match_term(matcher *m, ir_node *node, int depth);

static ir_node *match_product(matcher *m, ir_node *node, int depth)
{
    ir_graph *g = m->c->graph;
    for (int side = 0; side < 2; side++) {
        ir_node *other = node->args[!side], *inverse = unpinned(other);
        if (!is_late(m, other)) {
            ir_node *term = match_term(m, node->args[side], depth);
            return term ? ir_mul(g, term, other) : NULL;
        }
        if (inverse->op == IR_DIV && is_constant(inverse->args[0], 1) && take_divisor(m, inverse->args[1]))
            return match_term(m, node->args[side], depth);
    }
    return NULL;
}

/* The term, with the hole for its one exponential and without its divisor; NULL if it is not linear in that. */
static ir_node *match_term(matcher *m, ir_node *node, int depth)
{
    ir_graph *g = m->c->graph;
    if (is_exponential(m, node))
        return m->hole;
    ir_node *term = NULL;
    if (depth++ == DEEPEST_TERM || !ir_type_is_float(node->type))
        return NULL;
    if (node->op == IR_PINNED)
        return match_term(m, node->args[0], depth);
    if (node->op == IR_MUL)
        return match_product(m, node, depth);
    if (node->op == IR_DIV && take_divisor(m, node->args[1]))
        return match_term(m, node->args[0], depth);
    if (node->op == IR_CAST && ir_type_bytes(node->type) <= ir_type_bytes(node->args[0]->type)) {
        m->is_narrowed = true;
        return is_exponential(m, node->args[0]) ? ir_cast(g, node->type, m->hole) : NULL;
    }
    if (node->op == IR_CAST || node->op == IR_NEG || (node->op == IR_DIV && !is_late(m, node->args[1]))) {
        term = match_term(m, node->args[0], depth);
        return term ? ir_rebuild(g, node, (ir_node *[]){term, node->args[node->arg_count - 1]}) : NULL;
    }
    if (node->op != IR_SELECT || is_late(m, node->args[0]) ||
        !(is_constant(node->args[1], 0) || is_constant(node->args[2], 0)))
        return NULL;
    bool holds = is_constant(node->args[2], 0);
    ir_node *taken = holds ? node->args[0] : ir_not(g, node->args[0]);
    m->condition = ir_and(g, m->condition, taken);
    term = match_term(m, node->args[holds ? 1 : 2], depth);
    return term ? ir_select(g, taken, term, node->args[holds ? 2 : 1]) : NULL;
}

static bool implies(call *c, ir_node *condition, ir_node *wanted)
{
    ir_nodes known = {0}, clauses = {0};
    ir_clauses(c->graph, condition, &known);
    ir_clauses(c->graph, wanted, &clauses);
    list_each (clause, clauses)
        if (!nodes_contain(&known, *clause) && !ir_proves(c->graph, ir_assume(c->graph, NULL, condition), *clause))
            return false;
    return true;
}

static ir_node *written_condition(call *c, const chain *form, const chain_fold *own)
{
    return ir_and(c->graph, own->written.condition,
                  contraction_test_bounds(c->graph, own->written.ranges.items, &form->key));
}

static ir_node *add_value(call *c, const chain *form, chain_values *to, const char *name, ir_node *value)
{
    ir_ranges queries = ranges_of_one(c, form->query);
    list_push(c->pool, to, (chain_value){tile_element(c, name, value->type, &queries), value});
    return to->items[to->count - 1].element;
}

static void make_running(call *c, const chain *form, chain_fold *top)
{
    ir_graph *g = c->graph;
    if (top->weight)
        return;
    ir_node *old = add_value(c, form, &top->before, "old_top", top->elements.items[0]);
    ir_node *shift = add_value(c, form, &top->after, "shift", chain_shift(g, top->elements.items[0]));
    top->rescale = add_value(c, form, &top->after, "scale", ir_unary(g, IR_EXP, ir_sub(g, old, shift)));
    top->weight = ir_unary(g, IR_EXP, ir_sub(g, top->fold.values[0], shift));
}

static void make_divisor(call *c, const chain *form, chain_fold *total)
{
    ir_graph *g = c->graph;
    if (total->weight)
        return;
    ir_node *sum = total->elements.items[0], *one = ir_float(g, sum->type, 1);
    ir_node *old = add_value(c, form, &total->before, "old_total", ir_mul(g, sum, total->scale));
    ir_node *divisor = ir_select(g, ir_eq(g, sum, ir_float(g, sum->type, 0)), one, sum);
    total->weight = add_value(c, form, &total->after, "inverse", ir_binary(g, IR_DIV, one, divisor));
    total->rescale = add_value(c, form, &total->after, "share", ir_binary(g, IR_DIV, old, divisor));
}

/* Whether some key meets a condition. Unless that is made of limits, it takes a fold of its own. */
static ir_node *has_any_key(call *c, chain *form, ir_node *condition)
{
    ir_graph *g = c->graph;
    ir_node *lo = form->key.lo, *hi = form->key.hi;
    if (ir_is_true(condition) || is_limit(c, form, condition)) {
        tile_limits limits = {.index = form->key.index};
        limits_push_margins(c, condition, &limits.margins);
        limits_narrow(c, &limits, &(ir_ranges){0}, &lo, &hi);
        return ir_lt(g, lo, hi);
    }
    ir_node **one = arena_copy(c->pool, (ir_node *[]){ir_int(g, IR_I32, 1)}, 1, sizeof *one);
    ir_fold any = {ir_operator_simple(g, "any", (ir_op[]){IR_OR}, (ir_type[]){IR_I32}, 1), ranges_of_one(c, form->key),
                   condition, one};
    return ir_cast(g, IR_BOOL, chain_add_fold(c, form, any)->results[0]);
}

static void take_against(call *c, chain *form, chain_fold *sum, const matcher *m, ir_node *term)
{
    ir_graph *g = c->graph;
    chain_fold *top = m->top;
    make_running(c, form, top);
    if (m->total)
        make_divisor(c, form, m->total);
    sum->top = top;
    sum->total = m->total;
    sum->pass = top->pass;
    sum->scale = m->total ? m->total->rescale : top->rescale;
    sum->fold.values[0] =
        ir_replace(g, term, m->hole, m->total ? ir_mul(g, top->weight, m->total->weight) : top->weight);
    bool is_bare = (term->op == IR_SELECT ? term->args[1] : term) == m->hole && !m->total;
    if (is_bare && !sum->is_wide && implies(c, written_condition(c, form, top), m->condition))
        sum->clauses = m->condition;

    /* Where the maximum's own mask makes a score -inf, the term may be skipped. */
    ir_nodes own = {0}, masked = {0};
    ir_clauses(g, written_condition(c, form, top), &own);
    ir_clauses(g, top->mask, &masked);
    list_each (clause, masked) {
        if (nodes_contain(&own, *clause))
            continue;
        sum->mask = ir_and(g, sum->mask, *clause);
        if (is_limit(c, form, *clause))
            sum->fold.condition = ir_and(g, sum->fold.condition, *clause);
    }
    ir_node *highest = top->elements.items[0], *element = sum->elements.items[0];
    ir_node *is_undefined =
        ir_and(g, ir_eq(g, highest, ir_float(g, highest->type, -INFINITY)), has_any_key(c, form, m->condition));
    sum->results[0] = ir_select(g, is_undefined, ir_float(g, element->type, NAN), element);
}

bool chain_rescale(call *c, chain *form, chain_fold *sum)
{
    if (sum->fold.op->count != 1 || step_simple_join(sum->fold.op, 0) != IR_ADD)
        return false;
    for (int k = form->folds.count - 1; k >= 0; k--) {
        chain_fold *top = form->folds.items[k];
        if (!is_maximum(top))
            continue;
        matcher m = {c,    form, top, NULL, sum->fold.condition, ir_var(c->graph, "weight", top->results[0]->type, 1),
                     false};
        ir_node *term = is_late(&m, sum->fold.condition) ? NULL : match_term(&m, sum->fold.values[0], 0);
        if (term && !(m.total && m.is_narrowed) && implies(c, m.condition, written_condition(c, form, top))) {
            take_against(c, form, sum, &m, term);
            return true;
        }
    }
    return false;
}
