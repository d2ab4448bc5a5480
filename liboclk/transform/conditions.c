/* Which points a statement or a fold takes can be spelt with bounds, with `if` or with `?:`. All come to one form:
 *
 *     y[i] = v for i in N if i > 0                      y[i + 1] = v for i in N - 1
 *     y[i, j] = j <= i ? v : y[i, j]                    y[i, j] = v if j <= i
 *     sum(k <= i ? v : 0 for k in N)                    sum(v for k in i + 1)
 *     sum(v for k in max(0, i - 1)..min(N, i + 2))      sum(v for k in 3 if 0 <= i + k - 1 && i + k - 1 < N)
 *     y[i] = x[i] if x[i] < y[i]                        y[i] = x[i] < y[i] ? x[i] : y[i]
 *
 * A bound that varies from point to point saves work, but lanes cannot share its loop. So a short window, or a range
 * that loses only a few points at the edges of an array, is a plain range with a condition. */
#include "transform/normal.h"

enum { LONGEST_WINDOW = 32, MOST_BOUNDS = 16 };

/* An index is at least each of `los`, and below each of `his`. */
typedef struct bounds {
    ir_nodes los, his;
} bounds;

static bool is_moderate(const ir_node *index)
{
    return index->range.min > -(INT64_C(1) << 59) && index->range.max < INT64_C(1) << 59;
}

static bool is_affine_test(call *c, ir_node *clause)
{
    return (clause->op == IR_LT || clause->op == IR_EQ) && clause->args[0]->type == IR_INDEX &&
           is_moderate(clause->args[0]) && is_moderate(clause->args[1]) && node_is_of_indices(c, clause);
}

static bool are_affine_tests(call *c, ir_node *condition)
{
    ir_nodes clauses = {0};
    ir_clauses(c->graph, condition, &clauses);
    list_each (clause, clauses)
        if (!is_affine_test(c, *clause))
            return false;
    return true;
}

/* Adds the terms of a minimum to upper bounds, or those of a maximum to lower ones. */
static void add_bound(call *c, ir_nodes *list, ir_node *bound, ir_op extreme)
{
    ir_node *term = bound->op == IR_LINEAR && bound->arg_count == 1 && bound->factors[0] == 1 ? bound->args[0] : bound;
    if (term->op != extreme || list->count >= MOST_BOUNDS || call_is_uniform(c, term) || !is_moderate(term->args[0]) ||
        !is_moderate(term->args[1])) {
        list_push(c->pool, list, bound);
        return;
    }
    for (int k = 0; k < 2; k++)
        add_bound(c, list, ir_add(c->graph, ir_sub(c->graph, bound, term), term->args[k]), extreme);
}

/* Adds what an affine test says of `index`. Returns false if that is no bound. */
static bool add_solved(call *c, bounds *found, ir_node *clause, ir_node *index)
{
    ir_graph *g = c->graph;
    ir_node *factor, *rest;
    if (!is_affine_test(c, clause) || found->los.count + found->his.count > MOST_BOUNDS ||
        !ir_split_linear(g, ir_sub(g, clause->args[0], clause->args[1]), index, &factor, &rest) ||
        factor->op != IR_CONST || factor->value.i == 0)
        return false;
    if (clause->op == IR_EQ) {
        if (factor->value.i != 1 && factor->value.i != -1)
            return false;
        ir_node *value = ir_times(g, rest, -factor->value.i);
        list_push(c->pool, &found->los, value);
        list_push(c->pool, &found->his, ir_plus(g, value, 1));
    } else if (factor->value.i > 0) {
        list_push(c->pool, &found->his, ir_ceildiv(g, ir_times(g, rest, -1), factor));
    } else {
        list_push(c->pool, &found->los, ir_plus(g, ir_floordiv(g, rest, ir_times(g, factor, -1)), 1));
    }
    return true;
}

/* The tightest of some bounds, or of those that the host knows; NULL if there is none. */
static ir_node *tightest(call *c, const ir_nodes *list, ir_op extreme, bool only_uniform)
{
    ir_node *result = NULL;
    list_each (bound, *list)
        if (!only_uniform || call_is_uniform(c, *bound))
            result = result ? ir_binary(c->graph, extreme, result, *bound) : *bound;
    return result;
}

/* Finds the pair of bounds that are closest together, if that is by a constant up to `most`. */
static bool find_window(ir_graph *g, const bounds *all, int64_t most, ir_range *window)
{
    bool found = false;
    list_each (lo, all->los) {
        list_each (hi, all->his) {
            ir_node *length = ir_sub(g, *hi, *lo);
            if (length->op != IR_CONST || length->value.i > most)
                continue;
            *window = (ir_range){.lo = *lo, .hi = *hi};
            most = length->value.i - 1;
            found = true;
        }
    }
    return found;
}

/* The span that an index should run over. A statement's triangles stay conditions, which can be tiled. */
static ir_range choose_span(call *c, const ir_range *range, const bounds *all, const ir_facts *known, bool in_fold)
{
    ir_graph *g = c->graph;
    ir_range box = {.lo = tightest(c, &all->los, IR_MAX, true), .hi = tightest(c, &all->his, IR_MIN, true)};
    ir_range exact = {.lo = ir_simplify(g, known, tightest(c, &all->los, IR_MAX, false)),
                      .hi = ir_simplify(g, known, tightest(c, &all->his, IR_MIN, false))};
    ir_range window;
    bool has_box = box.lo && box.hi;
    double box_points = has_box ? call_estimate_points(c, &box, 1) : 0;
    if (find_window(g, all, in_fold ? LONGEST_WINDOW : 1, &window) &&
        (!has_box || call_estimate_points(c, &window, 1) < box_points))
        return window;
    if (has_box && step_range_is_plain(c, range) &&
        (!in_fold || range->hi->range.max <= LONGEST_WINDOW ||
         4 * call_estimate_points(c, &exact, 1) >= 3 * box_points))
        return box;
    return in_fold ? exact : *range;
}

/* Gives one of the ranges its normal bounds, and `*condition` the tests that they leave. Returns the old index in terms
 * of the new, or NULL if nothing changes. */
static ir_node *bound_range(call *c, ir_ranges *ranges, int position, ir_node **condition, const ir_facts *known,
                            bool in_fold)
{
    ir_graph *g = c->graph;
    ir_range *range = &ranges->items[position];
    if (!is_moderate(range->lo) || !is_moderate(range->hi) || !node_is_of_indices(c, range->lo) ||
        !node_is_of_indices(c, range->hi))
        return NULL;
    bounds all = {0};
    add_bound(c, &all.los, range->lo, IR_MAX);
    add_bound(c, &all.his, range->hi, IR_MIN);
    ir_nodes clauses = {0};
    ir_clauses(g, *condition, &clauses);
    ir_node *left = ir_bool(g, true), *index = range->index;
    list_each (clause, clauses)
        if (step_varies(c, *clause, range + 1, ranges->count - position - 1) || !add_solved(c, &all, *clause, index))
            left = ir_and(g, left, *clause);
    if (all.los.count + all.his.count == 2)
        return NULL;

    ir_range span = choose_span(c, range, &all, known, in_fold);
    if (!is_moderate(span.lo) || !is_moderate(span.hi))
        return NULL;
    bool is_plain = call_is_uniform(c, ir_sub(g, span.hi, span.lo)),
         stays = span.lo == range->lo && span.hi == range->hi;
    const ir_facts *inside = ir_assume(g, ir_assume(g, known, ir_le(g, span.lo, index)), ir_lt(g, index, span.hi));
    for (int k = 0; k < all.los.count + all.his.count; k++) {
        ir_node *test =
            k < all.los.count ? ir_le(g, all.los.items[k], index) : ir_lt(g, index, all.his.items[k - all.los.count]);
        left = ir_proves(g, inside, test) ? left : ir_and(g, left, test);
    }
    if (stays)
        return NULL;
    *condition = left;
    *range =
        is_plain ? range_of_length(c, index->name, span.lo, span.hi) : step_range(c, index->name, span.lo, span.hi);
    return is_plain ? ir_add(g, range->index, span.lo) : range->index;
}

/* The condition under which each of `values` is chosen over its `otherwise`, if they share one that is affine. */
static ir_node *take_common_test(call *c, ir_node **values, ir_node *const *otherwise, int count)
{
    if (values[0]->op != IR_SELECT)
        return NULL;
    int kept = values[0]->args[2] == otherwise[0] ? 1 : 2;
    ir_node *test = values[0]->args[0];
    for (int k = 0; k < count; k++)
        if (values[k]->op != IR_SELECT || values[k]->args[0] != test || values[k]->args[3 - kept] != otherwise[k])
            return NULL;
    test = kept == 1 ? test : ir_not(c->graph, test);
    if (!are_affine_tests(c, test))
        return NULL;
    for (int k = 0; k < count; k++)
        values[k] = values[k]->args[kept];
    return test;
}

/* `c ? a * x : b * x` is `(c ? a : b) * x`, which is a product again. */
static ir_node *with_common_factors_out(ir_graph *g, ir_node *term)
{
    if (term->op != IR_SELECT || term->args[1]->op != IR_MUL || term->args[2]->op != IR_MUL)
        return term;
    ir_node *const *yes = term->args[1]->args, *const *no = term->args[2]->args;
    for (int a = 0; a < 2; a++)
        for (int b = 0; b < 2; b++)
            if (yes[a] == no[b])
                return ir_mul(g, with_common_factors_out(g, ir_select(g, term->args[0], yes[!a], no[!b])), yes[a]);
    return term;
}

static ir_node *normal_fold(call *c, step *work, ir_node *node)
{
    ir_graph *g = c->graph;
    if (node->op != IR_FOLD)
        return node;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_node *test = take_common_test(c, fold.values, fold.op->neutral, fold.op->count);
    fold.condition = test ? ir_and(g, fold.condition, test) : fold.condition;
    for (int k = 0; k < fold.op->count; k++)
        if (step_simple_join(fold.op, k) == IR_ADD)
            fold.values[k] = with_common_factors_out(g, fold.values[k]);

    const ir_facts *known = NULL;
    list_each (range, work->ranges)
        if (step_range_is_plain(c, range))
            known = ir_assume(g, known, ir_lt(g, range->index, range->hi));
    for (int k = fold.ranges.count - 1; k >= 0; k--) {
        ir_node *index = fold.ranges.items[k].index;
        ir_node *placed = bound_range(c, &fold.ranges, k, &fold.condition, known, true);
        if (placed)
            fold = ir_fold_of(c->pool, ir_replace(g, ir_fold_node(g, &fold), index, placed));
        work->is_recut |= placed != NULL;
    }
    return ir_fold_node(g, &fold);
}

void step_normalise_folds(call *c, step *work)
{
    step_rewrite(c, work, normal_fold);
}

/* Where a store keeps its old value under an affine test, it need not happen. */
static void drop_idle_stores(call *c, step *work)
{
    int count = work->stores.count;
    ir_node **values = arena_array(c->pool, ir_node *, count), **old = arena_array(c->pool, ir_node *, count);
    for (int k = 0; k < count; k++) {
        values[k] = work->stores.items[k].value;
        old[k] = step_read(c, work->stores.items[k].array, work->stores.items[k].subscripts);
    }
    ir_node *test = count ? take_common_test(c, values, old, count) : NULL;
    if (!test)
        return;
    for (int k = 0; k < count; k++)
        work->stores.items[k].value = values[k];
    work->condition = ir_and(c->graph, work->condition, test);
    work->reads = (ir_nodes){0};
}

static void normalise(call *c, step *work)
{
    if (!work->update)
        drop_idle_stores(c, work);
    for (int k = work->ranges.count - 1; k >= 0 && !ir_is_true(work->condition); k--) {
        ir_node *index = work->ranges.items[k].index;
        ir_node *placed = bound_range(c, &work->ranges, k, &work->condition, NULL, false);
        if (!placed)
            continue;
        if (range_constant_extent(&work->ranges.items[k]) == 1) {
            placed = ir_replace(c->graph, placed, work->ranges.items[k].index, ir_index(c->graph, 0));
            ranges_remove(&work->ranges, k);
        }
        step_replace(c, work, index, placed);
        work->is_recut = true;
    }
    step_normalise_folds(c, work);
}

void steps_normalise_conditions(call *c, steps *block)
{
    steps_each_assignment(c, block, normalise);
}

static ir_node *as_extreme(call *c, step *work, ir_node *node)
{
    (void)work;
    if (node->op != IR_SELECT || !ir_type_is_integer(node->type) || ir_load_type(node->type) != node->type)
        return node;
    const ir_node *test = node->args[0];
    if (test->op != IR_LT && test->op != IR_LE)
        return node;
    for (int first = 0; first < 2; first++)
        if (test->args[first] == node->args[1] && test->args[!first] == node->args[2])
            return ir_binary(c->graph, first ? IR_MAX : IR_MIN, node->args[1], node->args[2]);
    return node;
}

static bool varies_at_every_point(call *c, const step *work, ir_node *clause)
{
    list_each (range, work->ranges)
        if (!ir_is_int(range->hi, 1) && !ir_depends(c->graph, clause, range->index))
            return false;
    return work->ranges.count && !node_is_of_indices(c, clause);
}

/* A masked store is slower than a whole one. A fold keeps its condition, which may save it. A bool is not stored again,
 * since that would change any true byte to 1. */
static void select_stores(call *c, step *work)
{
    ir_graph *g = c->graph;
    ir_nodes clauses = {0};
    bool selects = !work->update && !work->may_collide && !step_nodes_of(c, work, IR_PART).count;
    list_each (store, work->stores)
        selects = selects && store->array->type != IR_BOOL;
    if (selects)
        ir_clauses(g, work->condition, &clauses);
    ir_node *test = ir_bool(g, true), *left = test;
    list_each (clause, clauses) {
        ir_node **to = varies_at_every_point(c, work, *clause) ? &test : &left;
        *to = ir_and(g, *to, *clause);
    }
    if (!ir_is_true(test)) {
        list_each (store, work->stores)
            store->value = ir_select(g, test, store->value, step_read(c, store->array, store->subscripts));
        work->condition = left;
        work->reads = (ir_nodes){0};
        work->is_recut = true;
    }
    step_rewrite(c, work, as_extreme);
}

void steps_select_stores(call *c, steps *block)
{
    steps_each_assignment(c, block, select_stores);
}
