/* Turns conditions into facts, and simplifies nodes where those hold. */
#include "ir/value/facts.h"

#include "ir/value/rules.h"

enum { MAX_RELATED_CLAUSES = 24 };

static ir_facts *facts_inside(ir_graph *g, const ir_facts *outer)
{
    ir_facts *facts = arena_new(g->pool, ir_facts);
    if (outer)
        *facts = *outer;
    facts->outer = outer;
    facts->news = facts->arithmetic_news = 0;
    facts->memory = arena_new(g->pool, struct ir_memory);
    facts->memory->simplified.pool = facts->memory->assumed.pool = g->pool;
    return facts;
}

const ir_facts *ir_no_facts(ir_graph *g)
{
    return facts_inside(g, NULL);
}

static uint64_t mask_of(const ir_sum *sum)
{
    uint64_t mask = 0;
    for (int k = 0; k < sum->count; k++)
        mask |= sum->terms[k].node->var_mask;
    return mask;
}

/* Where a product of sizes is positive, so is each of them. */
static void learn_factors(ir_graph *g, ir_facts *facts, ir_node *product)
{
    if (product->op != IR_MUL || product->args[0]->range.min < 0 || product->args[1]->range.min < 0)
        return;
    ir_sum sum;
    sum_of(&sum, product);
    if (!sum_at_least(g, facts, &sum, 1))
        return;
    for (int k = 0; k < 2; k++) {
        if (product->args[k]->range.min > 0)
            continue;
        sum_of(&sum, product->args[k]);
        sum_add_constant(&sum, 1, -1);
        facts->inequalities = inequality_add(g, facts->inequalities, &sum);
        learn_factors(g, facts, product->args[k]);
    }
}

static void add_nonnegative(ir_graph *g, ir_facts *facts, const ir_sum *sum)
{
    facts->inequalities = inequality_add(g, facts->inequalities, sum);
    facts->news |= mask_of(sum);
    for (int k = 0; k < sum->count && !sum->overflowed; k++)
        if (sum->terms[k].factor > 0)
            learn_factors(g, facts, sum->terms[k].node);
}

static void learn_nonnegative(ir_graph *g, ir_facts *facts, const ir_sum *sum)
{
    if (sum_at_most(g, facts, sum, 0)) {
        facts->pinned |= mask_of(sum);
        facts->impossible |= sum_at_most(g, facts, sum, -1);
    }
    add_nonnegative(g, facts, sum);
}

static void learn_comparison(ir_graph *g, ir_facts *facts, ir_node *test, bool holds)
{
    ir_sum difference;
    sum_of_difference(&difference, test->args[0], test->args[1]);
    if (test->op != IR_LT && (test->op == IR_EQ) == holds) {
        learn_nonnegative(g, facts, &difference);
        sum_negate(&difference);
    } else if (test->op == IR_LT ? holds : sum_at_most(g, facts, &difference, 0)) {
        sum_negate(&difference);
        sum_add_constant(&difference, 1, -1);
    } else if (test->op != IR_LT) {
        if (!sum_at_least(g, facts, &difference, 0))
            return;
        sum_add_constant(&difference, 1, -1);
    }
    learn_nonnegative(g, facts, &difference);
}

static bool compares_indices(const ir_node *node)
{
    return ir_op_is_test(node->op) && node->args[0]->type == IR_INDEX;
}

static void add_truth(ir_graph *g, ir_facts *facts, const ir_node *condition, bool holds)
{
    facts->truths = arena_copy(g->pool, &(ir_truth){facts->truths, condition, holds}, 1, sizeof(ir_truth));
    facts->news |= condition->var_mask;
}

static void learn(ir_graph *g, ir_facts *facts, ir_node *condition, bool holds, ir_map *seen)
{
    condition = ir_unsplat(condition);
    if (ir_map_get(seen, condition))
        return;
    ir_map_put(seen, condition, condition);
    facts->per_lane |= condition->lanes != 1;
    if (condition->op == IR_CONST) {
        facts->impossible |= ir_is_true(condition) != holds;
    } else if (condition->op == IR_NOT) {
        learn(g, facts, condition->args[0], !holds, seen);
    } else if (condition->op == (holds ? IR_AND : IR_OR)) {
        learn(g, facts, condition->args[0], holds, seen);
        learn(g, facts, condition->args[1], holds, seen);
    } else {
        add_truth(g, facts, condition, holds);
        if (ir_op_is_test(condition->op) && (condition->op != IR_LT || !compares_indices(condition)))
            add_truth(g, facts, ir_not(g, condition), !holds);
        if (compares_indices(condition))
            learn_comparison(g, facts, condition, holds);
    }
}

/* x < max(a, b) says that x < a or x < b. Once one is ruled out, the other is a fact. */
static void resolve_choice(ir_graph *g, ir_facts *facts, const ir_inequality *fact, ir_term term)
{
    ir_sum cases[2];
    for (int k = 0; k < 2; k++) {
        inequality_sum(fact, &cases[k]);
        sum_add(&cases[k], term.node, -term.factor);
        sum_add(&cases[k], term.node->args[k], term.factor);
    }
    for (int k = 0; k < 2; k++)
        if (sum_at_most(g, facts, &cases[k], -1) && !sum_at_least(g, facts, &cases[1 - k], 0))
            add_nonnegative(g, facts, &cases[1 - k]);
}

static bool has_only_variables(const ir_inequality *fact)
{
    for (int k = 0; k < fact->count; k++)
        if (fact->terms[k].node->op != IR_VAR)
            return false;
    return true;
}

/* Whether the fact is new, or shares a term with one that is. */
static bool meets_news(const ir_facts *facts, const ir_inequality *fact)
{
    const ir_inequality *old = facts->outer ? facts->outer->inequalities : NULL;
    for (const ir_inequality *fresh = facts->inequalities; fresh != old; fresh = fresh->next)
        for (int k = 0; k < fresh->count * fact->count && !fresh->about; k++)
            if (fresh->terms[k / fact->count].node == fact->terms[k % fact->count].node &&
                (fresh == fact || fact->terms[k % fact->count].node->op == IR_VAR))
                return true;
    return false;
}

/* Revisits the facts that the new ones touch, which may now say more. */
static void spread_news(ir_graph *g, ir_facts *facts)
{
    int consulted = 0;
    facts->arithmetic_news = facts->news;
    for (const ir_inequality *fact = facts->inequalities; fact && consulted++ < MAX_CONSULTED; fact = fact->next) {
        if (!(fact->var_mask & facts->news))
            continue;
        facts->news |= fact->var_mask;
        if (fact->var_mask & facts->arithmetic_news && has_only_variables(fact))
            facts->arithmetic_news |= fact->var_mask;
        for (int k = 0; k < fact->count && !fact->about; k++)
            if (fact->terms[k].node->op == (fact->terms[k].factor > 0 ? IR_MAX : IR_MIN) && meets_news(facts, fact))
                resolve_choice(g, facts, fact, fact->terms[k]);
    }
}

const ir_facts *ir_assume(ir_graph *g, const ir_facts *known, ir_node *condition)
{
    if (ir_is_true(condition))
        return known;
    ir_facts *facts = known ? ir_map_get(&known->memory->assumed, condition) : NULL;
    if (facts)
        return facts;
    facts = facts_inside(g, known);
    learn(g, facts, condition, true, &(ir_map){.pool = g->pool});
    spread_news(g, facts);
    if (known)
        ir_map_put(&known->memory->assumed, condition, facts);
    return facts;
}

const ir_facts *ir_assume_between(ir_graph *g, const ir_facts *known, ir_node *index, ir_node *lo, ir_node *hi)
{
    ir_facts *facts = facts_inside(g, known);
    ir_sum gap;
    sum_of_difference(&gap, index, lo);
    if (sum_range(&gap).min < 0)
        add_nonnegative(g, facts, &gap);
    sum_of_difference(&gap, hi, index);
    sum_add_constant(&gap, 1, -1);
    if (sum_range(&gap).min < 0)
        add_nonnegative(g, facts, &gap);
    spread_news(g, facts);
    facts->arithmetic_news = index->var_mask;
    return facts;
}

typedef struct simplifier {
    ir_graph *graph;
    const ir_facts *facts;
    bool in_clause; /* clauses inside a clause are not related to each other, which would take exponential time */
} simplifier;

static ir_node *simplify(void *data, ir_node *node);

static bool is_index_test(const ir_node *clause)
{
    return compares_indices(clause->op == IR_NOT ? clause->args[0] : clause);
}

/* Simplifies each test of indices given those before it. Returns whether any changed. */
static bool relate_clauses(const simplifier *s, ir_nodes *clauses, bool backwards)
{
    simplifier inner = {s->graph, s->facts, true};
    ir_node *previous = NULL;
    bool changed = false;
    for (int k = 0; k < clauses->count; k++) {
        ir_node **clause = &clauses->items[backwards ? clauses->count - 1 - k : k];
        if (!is_index_test(*clause))
            continue;
        if (previous) {
            inner.facts = ir_assume(s->graph, inner.facts, previous);
            ir_node *simpler = ir_unsplat(simplify(&inner, *clause));
            changed |= simpler != *clause;
            *clause = simpler;
        }
        previous = *clause;
    }
    return changed;
}

static ir_node *simplify_conjunction(simplifier *s, ir_node *node)
{
    ir_nodes clauses = {0};
    ir_clauses(s->graph, node, &clauses);
    if (clauses.count > MAX_RELATED_CLAUSES)
        return node;
    bool changed = relate_clauses(s, &clauses, false);
    changed |= relate_clauses(s, &clauses, true);
    if (!changed)
        return node;
    ir_node *result = ir_bool(s->graph, true);
    list_each (clause, clauses)
        result = ir_and(s->graph, result, *clause);
    return result;
}

static ir_node *known_truth(const simplifier *s, const ir_node *node)
{
    int consulted = 0;
    for (const ir_truth *truth = s->facts->truths; truth && consulted++ < 2 * MAX_CONSULTED; truth = truth->next)
        if (truth->condition == node)
            return ir_bool(s->graph, truth->holds);
    return NULL;
}

static ir_node *pinned_value(const simplifier *s, ir_node *node)
{
    ir_sum sum;
    sum_of(&sum, node);
    ir_interval range = sum_bounds(s->graph, s->facts, &sum);
    return interval_is_point(range) ? ir_index(s->graph, range.min) : NULL;
}

/* One node, whose args are simplified. Kept out of line so that its sums do not swell the recursion's frames. */
__attribute__((noinline)) static ir_node *apply_facts(simplifier *s, ir_node *node)
{
    ir_node *result = node->type == IR_BOOL ? known_truth(s, node) : NULL;
    if (!result && node->type == IR_INDEX && node->var_mask & s->facts->pinned)
        result = pinned_value(s, node);
    if (!result && node->op == IR_AND && node->type == IR_BOOL && !s->in_clause)
        result = simplify_conjunction(s, node);
    if (!result && node->op > IR_MUL && ir_op_about(node->op)->arity == 2 && node->args[0]->type == IR_INDEX)
        result = ir_index_binary(s->graph, s->facts, node->op, node->args[0], node->args[1]);
    return result ? result : node;
}

static ir_node *simplify(void *data, ir_node *node)
{
    simplifier *s = data;
    const ir_facts *facts = s->facts;
    if (node->op == IR_CONST || ir_op_is_opaque(node->op) ||
        (node->op == IR_VAR && node->type != IR_BOOL && node->type != IR_INDEX))
        return node;
    uint64_t news = node->type == IR_BOOL ? facts->news : facts->arithmetic_news;
    /* What holds in one lane says nothing of the lane that a shuffle brings there. */
    if (facts->outer && (!(node->var_mask & news) || (node->op == IR_SHUFFLE && facts->per_lane)))
        return simplify(&(simplifier){s->graph, facts->outer, s->in_clause}, node);
    if (node->op == IR_SHUFFLE && facts->per_lane)
        return node;
    ir_node *result = ir_map_get(&facts->memory->simplified, node);
    if (result)
        return result;
    result = node->type == IR_BOOL ? known_truth(s, node) : NULL;
    if (!result)
        result = apply_facts(s, ir_unsplat(ir_map_args(s->graph, node, simplify, s)));
    result = ir_splat(s->graph, result, node->lanes);
    ir_map_put(&facts->memory->simplified, node, result);
    return result;
}

ir_node *ir_simplify(ir_graph *g, const ir_facts *known, ir_node *node)
{
    return simplify(&(simplifier){g, known ? known : ir_no_facts(g), false}, node);
}

bool ir_proves(ir_graph *g, const ir_facts *known, ir_node *condition)
{
    return ir_is_true(condition) || (known && known->impossible) || ir_is_true(ir_simplify(g, known, condition));
}
