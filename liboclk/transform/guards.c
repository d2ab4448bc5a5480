/* The one place that carries a condition into the loops under it. Schedules compute values that the plain reading does
 * not: both arms of a select in a vector, the square around a triangle, a fold moved out of its statement. That is
 * harmless unless the value holds a loop which only its condition keeps from running for ever. So each such loop is
 * given the condition under which its result is needed, and may then be computed anywhere:
 *
 *     x > 0 ? (repeat while v != 1) : 0       becomes    x > 0 ? (repeat while x > 0 && v != 1) : 0
 *     n < N ? sum(... for k in n) : 0         becomes    n < N ? sum(... for k in (n < N ? n : 0)) : 0
 *
 * A guard never makes a loop vary with more indices. Any other index is quantified away: the loop runs if some value of
 * that index needs it. Leaving a clause out is always right, and only risks the loop's running. */
#include "transform/transform.h"

#include "ir/value/index.h"

enum { SHORT_LOOP = 1 << 16 }; /* rounds that may as well be run */
#define LONGEST_KNOWN_FOLD 2e9

typedef struct guarding {
    call *c;
    ir_graph *g;
    step_nesting nesting;
    ir_map holders; /* the nodes that are, or hold, a loop that may not end */
    ir_map needs;   /* from those to the condition under which they are needed */
    ir_map guarded; /* from the loops so far to their guarded forms, and a substitution's memory */
    ir_map settled; /* whether a node holds no loop that has yet to be guarded */
} guarding;

static bool is_from_data(call *c, ir_node *bound)
{
    return call_estimate(c, bound, INT64_MIN) == INT64_MIN;
}

static bool may_be_endless(call *c, const ir_range *range, bool is_fold)
{
    ir_interval values = range->index->range;
    if (values.min > -SHORT_LOOP && values.max < SHORT_LOOP)
        return !is_fold && values.max - values.min > IR_MAX_LANES * IR_MAX_LANES;
    return !is_fold || is_from_data(c, range->lo) || is_from_data(c, range->hi) ||
           (!call_is_fixed(c, range->hi) && call_estimate_points(c, range, 1) > LONGEST_KNOWN_FOLD);
}

static bool needs_guard(call *c, const ir_node *node)
{
    if (node->op == IR_LOOP)
        return may_be_endless(c, &(ir_range){node->args[0], node->args[1], node->args[2]}, false);
    if (node->op != IR_FOLD)
        return false;
    ir_fold fold = ir_fold_of(c->pool, node);
    list_each (range, fold.ranges)
        if (may_be_endless(c, range, true))
            return true;
    return step_operator_has_loop(c, fold.op);
}

typedef struct bounds {
    ir_nodes los, his; /* the index is at least each of the first, and below each of the second */
} bounds;

/* Whether the clause only bounds `index`. If so, adds that bound. */
static bool solve(guarding *s, ir_node *clause, ir_node *index, bounds *found)
{
    ir_graph *g = s->g;
    bool negated = clause->op == IR_NOT;
    ir_node *less = negated ? clause->args[0] : clause, *factor, *rest;
    if (less->op != IR_LT || less->args[0]->type != IR_INDEX)
        return false;
    ir_node *a = less->args[0], *b = less->args[1];
    if (a == index && !ir_depends(g, b, index)) {
        list_push(g->pool, negated ? &found->los : &found->his, b);
        return true;
    }
    if (ir_is_wild(a) || ir_is_wild(b))
        return false;
    ir_node *margin = negated ? ir_plus(g, ir_sub(g, b, a), -1) : ir_sub(g, a, b);
    if (!ir_split_linear(g, margin, index, &factor, &rest) || !(ir_is_int(factor, 1) || ir_is_int(factor, -1)))
        return false;
    if (ir_is_int(factor, 1))
        list_push(g->pool, &found->his, ir_times(g, rest, -1));
    else
        list_push(g->pool, &found->los, ir_plus(g, rest, 1));
    return true;
}

static ir_node *holds_anywhere(guarding *s, ir_node *test, const ir_range *range)
{
    ir_graph *g = s->g;
    ir_range copy = step_range(s->c, range->index->name, range->lo, range->hi);
    ir_node *term = ir_cast(g, IR_I32, ir_replace(g, test, range->index, copy.index));
    const ir_operator *any = ir_operator_simple(g, "any", (ir_op[]){IR_OR}, (ir_type[]){IR_I32}, 1);
    return ir_cast(g, IR_BOOL, ir_part(g, ir_fold_node(g, &(ir_fold){any, {&copy, 1, 0}, NULL, &term}), 0));
}

/* A condition without `variable` that holds if `need` does for some value of it. Bounds on an index are eliminated as
 * by Fourier and Motzkin, and other clauses by a search, where that is sure to end. */
static ir_node *eliminate(guarding *s, ir_node *need, ir_node *variable)
{
    enum { MOST_PAIRS = 16 };
    ir_graph *g = s->g;
    const ir_node *binder = ir_map_get(&s->nesting.binders, variable);
    const ir_range *range = binder && binder->op == IR_LOOP ? NULL : ir_map_get(&s->nesting.ranges, variable);
    ir_nodes clauses = {0};
    ir_clauses(g, need, &clauses);
    bounds found = {0};
    ir_node *rest = ir_bool(g, true), *varying = rest;
    bool is_solved = true;
    list_each (clause, clauses) {
        if (!ir_depends(g, *clause, variable)) {
            rest = ir_and(g, rest, *clause);
        } else if (!ir_map_get(&s->holders, *clause)) {
            is_solved &= solve(s, *clause, variable, &found);
            varying = ir_and(g, varying, *clause);
        }
    }
    if (!range)
        return rest;
    if (!is_solved && step_range_is_plain(s->c, range) && !may_be_endless(s->c, range, true))
        return ir_and(g, rest, holds_anywhere(s, varying, range));
    list_push(g->pool, &found.los, range->lo);
    list_push(g->pool, &found.his, range->hi);
    for (int pair = 0; pair < found.los.count * found.his.count && pair < MOST_PAIRS; pair++)
        rest =
            ir_and(g, rest, ir_lt(g, found.los.items[pair / found.his.count], found.his.items[pair % found.his.count]));
    return rest;
}

/* Eliminates all but the `kept` variables, innermost first. `around` are the variables that were in scope, since an
 * empty range needs nothing even if no clause names its index. */
static ir_node *project(guarding *s, ir_node *need, ir_nodes around, const ir_nodes *kept)
{
    ir_nodes done = {0};
    for (;;) {
        ir_node *last = NULL;
        ir_nodes named = step_free_variables(s->c, need);
        for (int k = 0; k < named.count + around.count; k++) {
            ir_node *variable = k < named.count ? named.items[k] : around.items[k - named.count];
            bool is_left = !nodes_contain(kept, variable) && (k < named.count || !nodes_contain(&done, variable));
            last = is_left && (!last || variable->id > last->id) ? variable : last;
        }
        if (!last)
            return need;
        need = eliminate(s, need, last);
        list_push(s->g->pool, &done, last);
    }
}

static void pass_need(guarding *s, ir_node *node, ir_node *need, ir_nodes around)
{
    if (!ir_map_get(&s->holders, node))
        return;
    ir_nodes own = step_free_variables(s->c, node);
    ir_node *known = ir_map_get(&s->needs, node);
    need = project(s, need, around, &own);
    ir_map_put(&s->needs, node, known ? ir_or(s->g, known, need) : need);
}

/* Passes a need to the bounds of some ranges, and adds their indices to `around`. Returns the need of what is inside
 * them. A schedule may widen a triangle, so its bounds become clauses. */
static ir_node *enter_ranges(guarding *s, const ir_ranges *ranges, ir_node *need, ir_nodes *around)
{
    ir_graph *g = s->g;
    list_each (range, *ranges) {
        pass_need(s, range->lo, need, *around);
        pass_need(s, range->hi, need, *around);
        list_push(g->pool, around, range->index);
        if (!call_is_uniform(s->c, range->lo))
            need = ir_and(g, need, ir_le(g, range->lo, range->index));
        if (!call_is_uniform(s->c, range->hi))
            need = ir_and(g, need, ir_lt(g, range->index, range->hi));
    }
    return need;
}

static void pass_needs_into_fold(guarding *s, const ir_node *node, ir_node *need, ir_nodes around)
{
    ir_fold fold = ir_fold_of(s->c->pool, node);
    need = enter_ranges(s, &fold.ranges, need, &around);
    pass_need(s, fold.condition, need, around);
    for (int k = 0; k < fold.op->count; k++)
        pass_need(s, fold.values[k], ir_and(s->g, need, fold.condition), around);
}

static void pass_needs_into_loop(guarding *s, const ir_node *node, ir_node *need, ir_nodes around)
{
    ir_graph *g = s->g;
    ir_loop loop = ir_loop_of(node);
    ir_map at_start = {.pool = g->pool};
    ir_map_put(&at_start, loop.range.index, loop.range.lo);
    pass_need(s, loop.range.lo, need, around);
    pass_need(s, loop.range.hi, need, around);
    for (int k = 0; k < loop.count; k++) {
        pass_need(s, loop.initial[k], need, around);
        ir_map_put(&at_start, loop.states[k], loop.initial[k]);
    }
    need = ir_and(g, need, ir_lt(g, loop.range.lo, loop.range.hi));
    pass_need(s, loop.condition, need, around);
    need = ir_and(g, need, ir_and(g, loop.condition, ir_substitute(g, loop.condition, &at_start)));
    for (int k = 0; k < loop.count; k++)
        pass_need(s, loop.next[k], need, around);
}

/* The condition under which a select or a logical operator uses one of its operands. */
static ir_node *uses_operand(ir_graph *g, const ir_node *node, int k)
{
    if (node->op == IR_SELECT && k > 0)
        return k == 1 ? node->args[0] : ir_not(g, node->args[0]);
    if (node->type == IR_BOOL && (node->op == IR_AND || node->op == IR_OR))
        return node->op == IR_AND ? node->args[!k] : ir_not(g, node->args[!k]);
    return ir_bool(g, true);
}

static void find_needs(guarding *s, step *work)
{
    ir_nodes around = {0};
    ir_node *need = enter_ranges(s, &work->ranges, ir_bool(s->g, true), &around);
    pass_need(s, work->condition, need, around);
    need = ir_and(s->g, need, work->condition);
    list_each (store, work->stores) {
        pass_need(s, store->value, need, around);
        for (int axis = 0; store->array && axis < store->array->rank; axis++)
            pass_need(s, store->subscripts[axis], need, around);
    }
    for (int at = s->nesting.nodes.count - 1; at >= 0; at--) {
        ir_node *node = s->nesting.nodes.items[at];
        need = ir_map_get(&s->needs, node);
        if (!need)
            continue;
        around = step_free_variables(s->c, node);
        if (node->op == IR_FOLD)
            pass_needs_into_fold(s, node, need, around);
        else if (node->op == IR_LOOP)
            pass_needs_into_loop(s, node, need, around);
        for (int k = 0; k < node->arg_count && node->type != IR_TUPLE; k++)
            pass_need(s, node->args[k], ir_and(s->g, need, uses_operand(s->g, node, k)), around);
    }
}

/* Only a yes is remembered beyond one question, since a no lasts only until the next loop is guarded. */
static bool is_settled(guarding *s, ir_node *node, ir_map *unsettled)
{
    if (ir_map_get(&s->settled, node) || ir_map_get(unsettled, node))
        return !ir_map_get(unsettled, node);
    bool settled = !needs_guard(s->c, node);
    for (int k = 0; k < node->arg_count && settled; k++)
        settled = is_settled(s, node->args[k], unsettled);
    ir_map_put(settled ? &s->settled : unsettled, node, node);
    return settled;
}

typedef struct weakening {
    guarding *s;
    ir_map done, unsettled;
} weakening;

/* A guard may use only loops that were guarded before, so any other test in it counts as true. */
static ir_node *weaken(void *data, ir_node *need)
{
    weakening *w = data;
    ir_node *result = ir_map_get(&w->done, need);
    if (result)
        return result;
    if (is_settled(w->s, need, &w->unsettled))
        result = ir_substitute(w->s->g, need, &w->s->guarded);
    else if (need->op == IR_AND || need->op == IR_OR)
        result = ir_map_args(w->s->g, need, weaken, w);
    else
        result = ir_bool(w->s->g, true);
    ir_map_put(&w->done, need, result);
    return result;
}

static ir_node *usable_guard(guarding *s, ir_node *need)
{
    return weaken(&(weakening){s, {.pool = s->g->pool}, {.pool = s->g->pool}}, need);
}

/* The guard of a range varies only with what its loaded bounds do, so that a scan stays one, and vectors keep their
 * lanes. */
static void guard_range(guarding *s, ir_node *node, const ir_range *written, ir_range *range)
{
    call *c = s->c;
    ir_graph *g = s->g;
    bool loads_lo = is_from_data(c, written->lo), loads_hi = is_from_data(c, written->hi) || !loads_lo;
    ir_nodes kept = loads_lo ? step_free_variables(c, written->lo) : (ir_nodes){0};
    ir_nodes more = loads_hi ? step_free_variables(c, written->hi) : (ir_nodes){0};
    list_each (variable, more)
        list_push(c->pool, &kept, *variable);
    ir_node *need = project(s, ir_map_get(&s->needs, node), (ir_nodes){0}, &kept);
    ir_nodes clauses = {0};
    ir_clauses(g, ir_fold_of(c->pool, node).condition, &clauses);
    list_each (clause, clauses) {
        bool is_outside = true;
        ir_nodes variables = step_free_variables(c, *clause);
        list_each (variable, variables)
            is_outside &= nodes_contain(&kept, *variable);
        need = is_outside ? ir_and(g, need, *clause) : need;
    }
    ir_node *guard = usable_guard(s, need);
    range->lo = loads_lo ? ir_select(g, guard, range->lo, ir_index(g, 0)) : range->lo;
    range->hi = loads_hi ? ir_select(g, guard, range->hi, ir_index(g, 0)) : range->hi;
}

static ir_node *guard_fold(guarding *s, ir_node *node, const ir_node *rebuilt)
{
    call *c = s->c;
    ir_fold written = ir_fold_of(c->pool, node), fold = ir_fold_of(c->pool, rebuilt);
    for (int k = 0; k < fold.ranges.count; k++)
        if (may_be_endless(c, &written.ranges.items[k], true))
            guard_range(s, node, &written.ranges.items[k], &fold.ranges.items[k]);
    /* The loops of an operator are given only terms that the plain reading gives them. */
    if (step_operator_has_loop(c, fold.op)) {
        ir_node *guard = ir_and(s->g, usable_guard(s, ir_map_get(&s->needs, node)), fold.condition);
        for (int k = 0; k < fold.op->count; k++)
            fold.values[k] = ir_select(s->g, guard, fold.values[k], fold.op->neutral[k]);
    }
    return ir_fold_node(s->g, &fold);
}

static ir_node *guard_loop(guarding *s, ir_node *node, const ir_node *rebuilt)
{
    ir_loop loop = ir_loop_of(rebuilt);
    loop.condition = ir_and(s->g, usable_guard(s, ir_map_get(&s->needs, node)), loop.condition);
    return ir_loop_node(s->g, &loop);
}

static void guard_step(call *c, step *work)
{
    guarding s = {c,
                  c->graph,
                  step_find_nesting(c, work),
                  {.pool = c->pool},
                  {.pool = c->pool},
                  {.pool = c->pool},
                  {.pool = c->pool}};
    ir_nodes loops = {0};
    list_each (node, s.nesting.nodes) {
        bool holds = needs_guard(c, *node);
        if (holds)
            list_push(c->pool, &loops, *node);
        for (int k = 0; k < (*node)->arg_count; k++)
            holds = holds || ir_map_get(&s.holders, (*node)->args[k]);
        if (holds)
            ir_map_put(&s.holders, *node, *node);
    }
    if (!loops.count)
        return;
    find_needs(&s, work);
    list_each (node, loops) {
        ir_node *rebuilt = ir_substitute(s.g, *node, &s.guarded);
        ir_map_put(&s.guarded, *node, ((*node)->op == IR_FOLD ? guard_fold : guard_loop)(&s, *node, rebuilt));
        ir_map_put(&s.settled, *node, *node);
    }
    int folds = step_nodes_of(c, work, IR_FOLD).count;
    step_substitute(c, work, &s.guarded);
    work->is_recut |= step_nodes_of(c, work, IR_FOLD).count != folds;
}

void steps_guard_loops(call *c, steps *block)
{
    list_each (work, *block) {
        if ((*work)->kind == IR_ASSIGN)
            guard_step(c, *work);
        steps_guard_loops(c, &(*work)->body);
    }
}
