#include "lower/fold.h"

#include "lower/fill.h"
#include "lower/interior.h"
#include "lower/kept.h"
#include "lower/long_sum.h"

#include <string.h>

enum { LARGEST_UNROLLED_FOLD = 8, SHORTEST_VECTOR_FOLD = 6, LARGEST_VECTOR_STRIDE = 4 };

ir_node **lower_join(launch *l, const ir_operator *op, ir_node *const *left, ir_node *const *right)
{
    scope *operands = scope_root(l);
    for (int k = 0; k < op->count; k++) {
        scope_bind(operands, op->left[k], left[k]);
        scope_bind(operands, op->right[k], right[k]);
    }
    return lower_all(operands, op->results, op->count);
}

ir_node **lower_neutral(launch *l, const ir_operator *op, int lanes)
{
    ir_node **neutral = arena_array(l->c->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++)
        neutral[k] = ir_splat(l->g, op->neutral[k], lanes);
    return neutral;
}

static bool is_zero(const ir_node *node)
{
    return (node->op == IR_SPLAT ? node->args[0] : node)->op == IR_CONST &&
           (node->op == IR_SPLAT ? node->args[0] : node)->value.u == 0;
}

/* `sum + term`, regrouped so that every product in the term can fuse with an addition. */
static ir_node *add_term(ir_graph *g, ir_node *sum, ir_node *term)
{
    if (term->op == IR_SELECT && is_zero(term->args[2]))
        return ir_select(g, term->args[0], add_term(g, sum, term->args[1]), sum);
    if (term->op == IR_SELECT && is_zero(term->args[1]))
        return ir_select(g, term->args[0], sum, add_term(g, sum, term->args[2]));
    if ((term->op == IR_ADD || term->op == IR_SUB) && term->args[0]->op == IR_MUL && term->args[1]->op == IR_MUL)
        return ir_binary(g, term->op, ir_add(g, sum, term->args[0]), term->args[1]);
    return ir_add(g, sum, term);
}

ir_node **lower_accumulate(scope *s, const ir_fold *fold, ir_node *const *so_far, ir_node *active)
{
    ir_graph *g = s->l->g;
    const ir_operator *op = fold->op;
    ir_node *condition = lower(s, fold->condition);
    if (active)
        condition = ir_and(g, condition, active);
    ir_node **values = lower_all(s, fold->values, op->count);
    ir_node **joined = lower_join(s->l, op, so_far, values);
    for (int k = 0; k < op->count; k++) {
        if (step_simple_join(op, k) == IR_ADD)
            joined[k] = add_term(g, so_far[k], values[k]);
        joined[k] = lower_choose(s->l, condition, joined[k], so_far[k]);
    }
    return joined;
}

ir_node **lower_join_lanes(launch *l, const ir_operator *op, ir_node *const *vectors)
{
    ir_node **parts = arena_copy(l->c->pool, vectors, (size_t)op->count, sizeof *vectors);
    for (int lanes = vectors[0]->lanes / 2; lanes >= 1; lanes /= 2) {
        /* Halves are the cheapest to take, and neighbours keep the order. */
        int64_t first[IR_MAX_LANES];
        int64_t second[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            first[lane] = op->commutative ? lane : 2 * lane;
            second[lane] = op->commutative ? lanes + lane : 2 * lane + 1;
        }
        ir_node **right = arena_array(l->c->pool, ir_node *, op->count);
        for (int k = 0; k < op->count; k++) {
            ir_node *whole = ir_splat(l->g, parts[k], 2 * lanes);
            right[k] = ir_shuffle(l->g, whole, NULL, second, lanes);
            parts[k] = ir_shuffle(l->g, whole, NULL, first, lanes);
        }
        parts = lower_join(l, op, parts, right);
    }
    return parts;
}

/* One fold in several scopes at once. Accumulators are laid out scope by scope. */
typedef struct joint_fold {
    launch *l;
    ir_node *node;
    ir_fold fold;
    int scopes, states;
    ir_node **neutral;
    int lanes;        /* above 1, vectors run along the last range */
    ir_range *ragged; /* the bounds in each scope, if the fold has one range and they differ */
} joint_fold;

static ir_node **fold_ranges(const joint_fold *joint, scope *const *scopes, int level, ir_node **so_far);

static void lower_fold_invariants(scope *s, const ir_fold *fold, int level)
{
    const ir_range *unbound = fold->ranges.items + level;
    lower_invariants(s, fold->condition, unbound, fold->ranges.count - level);
    for (int k = 0; k < fold->op->count; k++)
        lower_invariants(s, fold->values[k], unbound, fold->ranges.count - level);
}

static ir_node **fold_span(const joint_fold *joint, scope *const *scopes, int level, ir_node *lo, ir_node *hi,
                           ir_node **so_far)
{
    launch *l = joint->l;
    ir_node *index = joint->fold.ranges.items[level].index;
    group_statement *loop = group_loop(l->b, index->name, lo, hi, 1, so_far, joint->states);
    ir_node *trips = ir_sub(l->g, hi, lo);
    if (trips->op == IR_CONST && trips->value.i <= LARGEST_UNROLLED_FOLD && level + 2 >= joint->fold.ranges.count)
        loop->unroll = (int)clamp(trips->value.i, 0, LARGEST_UNROLLED_FOLD);
    scope **inner = arena_array(l->c->pool, scope *, joint->scopes);
    for (int k = 0; k < joint->scopes; k++) {
        inner[k] = scope_inside(scopes[k]);
        scope_bind(inner[k], index, loop->range.index);
    }
    return group_end_loop(l->b, loop, fold_ranges(joint, inner, level + 1, loop->states.items));
}

static bool may_be_long(call *c, const ir_range *ranges, int count)
{
    for (int k = 0; k < count; k++)
        if (!call_is_fixed(c, ranges[k].lo) || !call_is_fixed(c, ranges[k].hi))
            return ranges[k].index->range.max > SUM_BLOCK || ranges[k].index->range.min < -SUM_BLOCK || count > 1;
    return call_estimate_points(c, ranges, count) > SUM_BLOCK;
}

static ir_node **join_each(const joint_fold *joint, ir_node *const *left, ir_node *const *right)
{
    const ir_operator *op = joint->fold.op;
    ir_node **joined = arena_array(joint->l->c->pool, ir_node *, joint->states);
    for (int at = 0; at < joint->states; at += op->count)
        memcpy(joined + at, lower_join(joint->l, op, left + at, right + at), (size_t)op->count * sizeof *joined);
    return joined;
}

/* Where the inner ranges are long themselves they have blocks of their own, and each of this one's holds one sum. */
static ir_node **fold_blocks(const joint_fold *joint, scope *const *scopes, int level, ir_node *lo, ir_node *hi,
                             ir_node **so_far)
{
    launch *l = joint->l;
    const ir_ranges *ranges = &joint->fold.ranges;
    double inner_points = call_estimate_points(l->c, ranges->items + level + 1, ranges->count - level - 1);
    if (joint->lanes > 1 && joint->fold.op->commutative) /* each lane has its own sum */
        inner_points /= joint->lanes;
    int64_t block = clamp((int64_t)(SUM_BLOCK / (inner_points > 1 ? inner_points : 1)), 1, SUM_BLOCK);
    sum_loop blocks =
        sum_loop_begin(l, joint->fold.op, joint->scopes, (ir_range){.lo = lo, .hi = hi}, block, so_far, joint->neutral);
    return sum_loop_end(&blocks, fold_span(joint, scopes, level, blocks.start, blocks.end, blocks.partials));
}

static ir_node **fold_points(const joint_fold *joint, scope *const *scopes, int level, ir_node *lo, ir_node *hi,
                             ir_node **so_far)
{
    const ir_ranges *ranges = &joint->fold.ranges;
    if (sum_needs_blocks(joint->fold.op) && may_be_long(joint->l->c, &ranges->items[level], ranges->count - level))
        return fold_blocks(joint, scopes, level, lo, hi, so_far);
    return fold_span(joint, scopes, level, lo, hi, so_far);
}

/* A range from memory, such as a sparse matrix's row, is nearly always short and inside its arrays. One test of that
 * replaces the tests at each point. */
static ir_node **fold_loaded_range(const joint_fold *joint, scope *s, ir_node *lo, ir_node *hi, ir_node **so_far)
{
    launch *l = joint->l;
    interior inside = interior_of_reads(l->c, joint->node, joint->fold.ranges.items[0].index);
    if (!inside.tests.count || !interior_margin(l->c, ir_lt(l->g, lo, hi)))
        return fold_points(joint, &s, 0, lo, hi, so_far);
    ir_node *is_usual = interior_covers(s, &inside, lo, hi);
    if (sum_needs_blocks(joint->fold.op))
        is_usual = ir_and(l->g, is_usual, ir_le(l->g, hi, ir_plus(l->g, lo, SUM_BLOCK)));
    group_statement *branch = group_if(l->b, is_usual);
    scope *usual = scope_inside(s);
    interior_assume(usual, &inside);
    group_else(l->b, branch, fold_span(joint, &usual, 0, lo, hi, so_far), joint->states);
    return group_end_if(l->b, branch, fold_points(joint, &s, 0, lo, hi, so_far));
}

/* Joins one vector of points. An operator that does not commute cannot keep an accumulator in each lane, so it joins
 * the lanes at once. */
static ir_node **take_vector(const joint_fold *joint, const scope *s, ir_node *at, ir_range kept, ir_node **so_far)
{
    launch *l = joint->l;
    const ir_fold *fold = &joint->fold;
    scope *inner = scope_inside(s);
    ir_node *lanes = lower_lanes_from(l, at, joint->lanes);
    scope_bind(inner, fold->ranges.items[fold->ranges.count - 1].index, lanes);
    ir_node *active = kept.hi ? ir_lt(l->g, lanes, kept.hi) : NULL;
    if (kept.lo)
        active = ir_and(l->g, active, ir_le(l->g, kept.lo, lanes));
    if (active)
        inner->mask = s->mask ? ir_and(l->g, s->mask, active) : active;
    kept_store(inner, joint->node, lanes);
    if (fold->op->commutative)
        return lower_accumulate(inner, fold, so_far, active);
    ir_node **terms = lower_terms(inner, fold, active);
    for (int k = 0; k < fold->op->count; k++)
        terms[k] = ir_splat(l->g, terms[k], joint->lanes);
    return lower_join(l, fold->op, so_far, lower_join_lanes(l, fold->op, terms));
}

/* With `kept.hi`, only the points below it count. With `kept.lo` too, they may lie before a scope's own range. */
static ir_node **take_vectors(const joint_fold *joint, scope *const *scopes, ir_node *at, ir_range kept,
                              ir_node **so_far)
{
    int parts = joint->fold.op->count;
    ir_node **next = arena_array(joint->l->c->pool, ir_node *, joint->states);
    for (int k = 0; k < joint->scopes; k++) {
        ir_range own = kept;
        if (joint->ragged && kept.hi)
            own = (ir_range){NULL, kept.lo ? joint->ragged[k].lo : NULL,
                             ir_min(joint->l->g, kept.hi, joint->ragged[k].hi)};
        memcpy(next + k * parts, take_vector(joint, scopes[k], at, own, so_far + k * parts),
               (size_t)parts * sizeof *next);
    }
    return next;
}

/* One block of whole trips, with independent accumulators to hide the operator's latency. */
static ir_node **fold_vector_block(const joint_fold *joint, scope *const *scopes, int vectors, const sum_loop *block)
{
    launch *l = joint->l;
    ir_node *lo = block->start, *hi = block->end;
    int each = joint->states;
    ir_node **states = arena_array(l->c->pool, ir_node *, vectors * each);
    for (int k = 0; k < vectors * each; k++)
        states[k] = k < each ? block->partials[k] : joint->neutral[k % each];
    group_statement *loop = group_loop(l->b, "k", lo, hi, (int64_t)vectors * joint->lanes, states, vectors * each);
    /* PoCL unrolls nothing, and a loop of a few trips inside another costs as much as its body. */
    const ir_range *last = &joint->fold.ranges.items[joint->fold.ranges.count - 1];
    ir_node *points = ir_sub(l->g, last->hi, last->lo);
    if (l->c->style == STYLE_CPU && joint->fold.ranges.count > 1 && points->op == IR_CONST &&
        points->value.i <= LARGEST_UNROLLED_FOLD * joint->lanes)
        loop->unroll = (int)clamp(points->value.i / loop->step, 0, LARGEST_UNROLLED_FOLD);
    for (int k = 0; k < vectors; k++) {
        ir_node *at = ir_plus(l->g, loop->range.index, (int64_t)k * joint->lanes);
        memcpy(states + k * each, take_vectors(joint, scopes, at, (ir_range){0}, loop->states.items + k * each),
               (size_t)each * sizeof *states);
    }
    ir_node **results = group_end_loop(l->b, loop, states);
    ir_node **total = results;
    for (int k = 1; k < vectors; k++)
        total = join_each(joint, total, results + k * each);
    return total;
}

static ir_node *term_at(const joint_fold *joint, const scope *s, ir_node *points, int part)
{
    scope *inner = scope_inside(s);
    scope_bind(inner, joint->fold.ranges.items[0].index, points);
    return lower(inner, joint->fold.values[part]);
}

/* Whether a later point takes the place of the best so far. The first NaN wins. */
static ir_node *is_better(ir_graph *g, const ir_operator *op, ir_node *value, ir_node *best)
{
    ir_node *better = ir_not(g, op->seeks == IR_MAX ? ir_le(g, value, best) : ir_le(g, best, value));
    return ir_type_is_float(best->type) ? ir_and(g, better, ir_eq(g, best, best)) : better;
}

/* The same for argmin and argmax. Each lane meets its points in order, so a tie keeps what it has, and it need only
 * remember the trip on which it last changed. */
static ir_node **seek_in_block(const joint_fold *joint, const scope *s, int vectors, ir_node *lo, ir_node *hi)
{
    launch *l = joint->l;
    ir_graph *g = l->g;
    const ir_operator *op = joint->fold.op;
    ir_node **states = arena_array(l->c->pool, ir_node *, 2 * vectors);
    for (int k = 0; k < vectors; k++) {
        states[2 * k] = joint->neutral[0];
        states[2 * k + 1] = ir_splat(g, ir_int(g, IR_I32, 0), joint->lanes);
    }
    group_statement *loop = group_loop(l->b, "k", lo, hi, (int64_t)vectors * joint->lanes, states, 2 * vectors);
    ir_node *taken = ir_cast(g, IR_I32, ir_sub(g, loop->range.index, lo));
    for (int k = 0; k < vectors; k++) {
        ir_node *best = loop->states.items[2 * k];
        ir_node *value = term_at(
            joint, s, lower_lanes_from(l, ir_plus(g, loop->range.index, (int64_t)k * joint->lanes), joint->lanes), 0);
        ir_node *better = is_better(g, op, value, best);
        states[2 * k] = ir_select(g, better, value, best);
        states[2 * k + 1] = ir_select(g, better, taken, loop->states.items[2 * k + 1]);
    }
    ir_node **results = group_end_loop(l->b, loop, states);
    ir_node **total = NULL;
    for (int k = 0; k < vectors; k++) {
        ir_node **own = results + 2 * k;
        ir_node *first = lower_lanes_from(l, ir_plus(g, lo, (int64_t)k * joint->lanes), joint->lanes);
        own[1] = term_at(joint, s, ir_add(g, first, ir_cast(g, IR_INDEX, own[1])), 1);
        total = total ? lower_join(l, op, total, own) : own;
    }
    return total;
}

/* Whether a search yields a position that rises with its loop. One under a negative step falls, and the second launch
 * of a split reads positions that are in no order. */
static bool is_plain_search(call *c, const ir_fold *fold)
{
    return fold->op->seeks != IR_CONST && ir_is_true(fold->condition) && fold->ranges.count == 1 &&
           fold->values[1]->op == IR_CAST && fold->values[1]->args[0]->type == IR_INDEX &&
           !nodes_of(c, fold->values[1], IR_FETCH).count;
}

/* A search that meets its points in order starts at the first, and need not compare positions. */
static ir_node **seek_in_order(const joint_fold *joint, const scope *s, ir_node *lo, ir_node *hi)
{
    launch *l = joint->l;
    ir_graph *g = l->g;
    ir_node *first = ir_splat(g, term_at(joint, scope_inside(s), lo, 1), joint->neutral[1]->lanes);
    ir_node *states[] = {joint->neutral[0], ir_select(g, ir_lt(g, lo, hi), first, joint->neutral[1])};
    group_statement *loop = group_loop(l->b, "k", lo, hi, 1, states, COUNT_OF(states));
    ir_node *trips = ir_sub(g, hi, lo), *better = NULL;
    if (trips->op == IR_CONST && trips->value.i <= LARGEST_UNROLLED_FOLD)
        loop->unroll = (int)clamp(trips->value.i, 0, LARGEST_UNROLLED_FOLD);
    for (int k = 0; k < COUNT_OF(states); k++) {
        ir_node *term = term_at(joint, s, loop->range.index, k), *so_far = loop->states.items[k];
        better = better ? better : is_better(g, joint->fold.op, term, so_far);
        states[k] = lower_choose(l, better, term, so_far);
    }
    return group_end_loop(l->b, loop, states);
}

static ir_node **fold_masked_vectors(const joint_fold *joint, scope *const *scopes, ir_node *from, ir_range kept,
                                     ir_node **so_far)
{
    group_statement *loop = group_loop(joint->l->b, "k", from, kept.hi, joint->lanes, so_far, joint->states);
    return group_end_loop(joint->l->b, loop, take_vectors(joint, scopes, loop->range.index, kept, loop->states.items));
}

/* Whole vectors run over the points that all the scopes have, and masked ones over the rest. */
static ir_node **fold_vectors(const joint_fold *joint, scope *const *scopes, ir_node *lo, ir_node *hi, ir_node **so_far)
{
    launch *l = joint->l;
    ir_graph *g = l->g;
    ir_node *first = lo, *last = hi;
    for (int k = 1; joint->ragged && k < joint->scopes; k++) {
        first = ir_min(g, first, joint->ragged[k].lo);
        lo = ir_max(g, lo, joint->ragged[k].lo);
        hi = ir_min(g, hi, joint->ragged[k].hi);
        last = ir_max(g, last, joint->ragged[k].hi);
    }
    if (first != lo)
        so_far = fold_masked_vectors(joint, scopes, first, (ir_range){NULL, first, lo}, so_far);
    const ir_operator *op = joint->fold.op;
    int vectors = op->commutative ? l->fold_vectors : 1;
    int64_t trip = (int64_t)vectors * joint->lanes;
    ir_node *trips = ir_floordiv(g, ir_max(g, ir_sub(g, hi, lo), ir_index(g, 0)), ir_index(g, trip));
    ir_node *end = ir_add(g, lo, ir_times(g, trips, trip));
    sum_loop blocks =
        sum_loop_begin(l, op, joint->scopes, (ir_range){.lo = lo, .hi = end}, trip * SUM_BLOCK, so_far, joint->neutral);
    so_far = sum_loop_end(&blocks, joint->scopes == 1 && is_plain_search(l->c, &joint->fold)
                                       ? seek_in_block(joint, scopes[0], vectors, blocks.start, blocks.end)
                                       : fold_vector_block(joint, scopes, vectors, &blocks));
    return fold_masked_vectors(joint, scopes, end, (ir_range){.hi = last}, so_far);
}

static ir_node **fold_ranges(const joint_fold *joint, scope *const *scopes, int level, ir_node **so_far)
{
    const ir_fold *fold = &joint->fold;
    int parts = fold->op->count;
    if (level == fold->ranges.count) {
        ir_node **next = arena_array(joint->l->c->pool, ir_node *, joint->states);
        for (int k = 0; k < joint->scopes; k++)
            memcpy(next + k * parts, lower_accumulate(scopes[k], fold, so_far + k * parts, NULL),
                   (size_t)parts * sizeof *next);
        return next;
    }
    const ir_range *range = &fold->ranges.items[level];
    ir_node *lo = lower(scopes[0], range->lo);
    ir_node *hi = lower(scopes[0], range->hi);
    /* A work-item that is switched off has read zeros for its bounds, and must not trust them. */
    if (scopes[0]->mask && scopes[0]->mask->lanes == 1 &&
        !call_is_uniform(joint->l->c, ir_sub(joint->l->g, range->hi, range->lo)))
        hi = ir_select(joint->l->g, scopes[0]->mask, hi, lo);
    for (int k = 0; k < joint->scopes; k++)
        lower_fold_invariants(scopes[k], fold, level);
    if (joint->lanes > 1 && level == fold->ranges.count - 1)
        return fold_vectors(joint, scopes, lo, hi, so_far);
    if (joint->scopes == 1 && is_plain_search(joint->l->c, fold) && !nodes_of(joint->l->c, range->hi, IR_FETCH).count)
        return seek_in_order(joint, scopes[0], lo, hi);
    if (joint->scopes == 1 && fold->ranges.count == 1 && joint->l->c->style == STYLE_CPU &&
        nodes_of(joint->l->c, range->hi, IR_FETCH).count)
        return fold_loaded_range(joint, scopes[0], lo, hi, so_far);
    return fold_points(joint, scopes, level, lo, hi, so_far);
}

void lower_fold_jointly(scope *const *scopes, int count, ir_node *fold)
{
    launch *l = scopes[0]->l;
    while (count && lower_fold_by_lanes(scopes[count - 1], fold))
        count--;
    if (!count)
        return;
    joint_fold joint = {.l = l, .node = fold, .fold = ir_fold_of(l->c->pool, fold), .scopes = count};
    int parts = joint.fold.op->count;
    joint.states = count * parts;
    joint.neutral = arena_array(l->c->pool, ir_node *, joint.states);
    for (int k = 0; k < count; k++)
        memcpy(joint.neutral + k * parts, lower_neutral(l, joint.fold.op, lower_lanes_of(scopes[k], fold)),
               (size_t)parts * sizeof(ir_node *));
    ir_node **results = fold_ranges(&joint, scopes, 0, joint.neutral);
    for (int k = 0; k < count; k++)
        scope_bind_fold(scopes[k], fold, results + k * parts);
}

ir_node **lower_terms(scope *s, const ir_fold *fold, ir_node *active)
{
    ir_graph *g = s->l->g;
    ir_node *condition = lower(s, fold->condition);
    if (active)
        condition = ir_and(g, condition, active);
    ir_node **terms = lower_all(s, fold->values, fold->op->count);
    for (int k = 0; k < fold->op->count; k++)
        terms[k] = ir_select(g, condition, terms[k], fold->op->neutral[k]);
    return terms;
}

static bool suits_vectors(call *c, ir_node *node, const ir_fold *fold, const ir_range *range)
{
    if (call_estimate_points(c, range, 1) < SHORTEST_VECTOR_FOLD || range->lo->range.min == INT64_MIN ||
        !step_can_vectorize(c, node, range->index))
        return false;
    list_each (other, fold->ranges)
        if (ir_depends(c->graph, other->lo, range->index) || ir_depends(c->graph, other->hi, range->index))
            return false;
    /* A short fold inside this one runs along itself, and beside it even a gathered scale is cheap. */
    ir_nodes inner = c->style == STYLE_CPU && c->target->vector_bytes ? nodes_of(c, node, IR_FOLD) : (ir_nodes){0};
    if (inner.count == 2 && ir_depends(c->graph, inner.items[0], range->index) &&
        fold_is_short_row(c, inner.items[0], c->target->vector_bytes / 4))
        return true;
    return fill_stride(c, node, range->index) <= LARGEST_VECTOR_STRIDE;
}

/* The position of the range for vectors to run along, or -1. Only a commutative fold may have it moved innermost. */
static int vector_range(call *c, ir_node *node)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    for (int k = fold.ranges.count - 1; k >= 0; k--) {
        if (suits_vectors(c, node, &fold, &fold.ranges.items[k]))
            return k;
        if (!fold.op->commutative)
            break;
    }
    return -1;
}

bool fold_runs_in_vectors(call *c, ir_node *fold)
{
    return vector_range(c, fold) >= 0;
}

/* The bounds of a fold's first range in each scope, or NULL if they are the same in all. */
static ir_range *ragged_bounds(scope *const *scopes, int count, const ir_fold *fold)
{
    ir_range *bounds = arena_array(scopes[0]->l->c->pool, ir_range, count);
    bool differ = false;
    for (int k = 0; k < count && count > 1; k++) {
        bounds[k] =
            (ir_range){NULL, lower(scopes[k], fold->ranges.items->lo), lower(scopes[k], fold->ranges.items->hi)};
        differ |= bounds[k].lo != bounds[0].lo || bounds[k].hi != bounds[0].hi;
    }
    return differ ? bounds : NULL;
}

void lower_fold(scope *s, ir_node *fold)
{
    lower_fold_in_each(&s, 1, fold);
}

void lower_fold_in_each(scope *const *scopes, int count, ir_node *fold)
{
    const scope *s = scopes[0];
    launch *l = s->l;
    bool scalar = lower_lanes_of(s, fold) == 1 && !(s->mask && s->mask->lanes > 1);
    int position = l->fold_lanes > 1 && scalar ? vector_range(l->c, fold) : -1;
    joint_fold joint = {
        .l = l, .node = fold, .fold = ir_fold_of(l->c->pool, fold), .scopes = count, .lanes = l->fold_lanes};
    joint.ragged = ragged_bounds(scopes, count, &joint.fold);
    if (position < 0) {
        for (int k = 0, each = joint.ragged ? 1 : count; k < count; k += each)
            lower_fold_jointly(scopes + k, each, fold);
        return;
    }
    const ir_operator *op = joint.fold.op;
    ir_ranges *ranges = &joint.fold.ranges;
    ir_range moved = ranges->items[position];
    memmove(ranges->items + position, ranges->items + position + 1,
            (size_t)(ranges->count - position - 1) * sizeof moved);
    ranges->items[ranges->count - 1] = moved;
    joint.states = count * op->count;
    joint.neutral = arena_array(l->c->pool, ir_node *, joint.states);
    for (int k = 0; k < joint.states; k++)
        joint.neutral[k] = ir_splat(l->g, op->neutral[k % op->count], op->commutative ? joint.lanes : 1);
    ir_node **results = fold_ranges(&joint, scopes, 0, joint.neutral);
    for (int k = 0; k < count; k++)
        scope_bind_fold(scopes[k], fold, lower_join_lanes(l, op, results + k * op->count));
}
