#include "schedule/lower.h"

#include <string.h>

enum { LARGEST_UNROLLED_FOLD = 8 };

scope *scope_root(launch *l)
{
    scope *s = arena_new(l->c->pool, scope);
    *s = (scope){.l = l, .values = {.pool = l->c->pool}};
    return s;
}

scope *scope_inside(const scope *outer)
{
    scope *s = scope_root(outer->l);
    s->outer = outer;
    s->mask = outer->mask;
    return s;
}

void scope_bind(scope *s, ir_node *node, ir_node *value)
{
    ir_map_put(&s->values, node, value);
}

void scope_bind_fold(scope *s, ir_node *fold, ir_node **parts)
{
    ir_map_put(&s->values, fold, parts);
}

void scope_bind_flat(scope *s, const ir_range *ranges, int count, ir_node *flat)
{
    for (int k = count - 1; k > 0; k--)
        scope_bind(s, ranges[k].index, launch_take_digit(s->l, &flat, ranges[k].hi));
    if (count)
        scope_bind(s, ranges[0].index, flat);
}

/* A node, or for a fold or a loop the array of its parts. */
static void *recall(const scope *s, const ir_node *node)
{
    for (; s; s = s->outer) {
        void *value = ir_map_get(&s->values, node);
        if (value)
            return value;
    }
    return NULL;
}

ir_node *lower_lanes_from(launch *l, ir_node *start, int lanes)
{
    return lanes == 1 ? start : ir_add(l->g, start, ir_step(l->g, IR_INDEX, lanes));
}

group_statement *lower_loop(launch *l, const char *name, ir_node *lo, ir_node *hi, int64_t step)
{
    return group_loop(l->b, name, lo, hi, step, NULL, 0);
}

group_statement *lower_task_loop(launch *l, const char *name, int64_t each, ir_node *count)
{
    ir_node *share = launch_setting(l, "share", each);
    ir_node *first = ir_mul(l->g, l->task, share);
    ir_node *total = launch_uniform(l, "total", ir_min(l->g, count, ir_index(l->g, INT64_C(1) << 62)));
    return lower_loop(l, name, first, ir_min(l->g, ir_add(l->g, first, share), total), 1);
}

void lower_end_loop(launch *l, group_statement *loop)
{
    group_end_loop(l->b, loop, NULL);
}

/* A vector mask always has a lane on, so an access that is the same in all lanes does not need it. */
static ir_node *masked_gate(scope *s, const ir_node *offset, ir_node *gate)
{
    if (!s->mask || (s->mask->lanes > 1 && offset->lanes == 1 && gate->lanes == 1))
        return gate;
    return ir_and(s->l->g, s->mask, gate);
}

static ir_node *lower_fetch(scope *s, const ir_node *node)
{
    ir_node *offset = lower(s, node->args[0]);
    ir_node *gate = masked_gate(s, offset, lower(s, node->args[1]));
    return group_load(s->l->b, launch_buffer_of(s->l, node->ref), &offset, gate);
}

/* What is still to be lowered under some nodes. */
typedef struct pending {
    ir_map seen;
    bool loads, loops;
    int lanes; /* of what is already there */
} pending;

static void survey(const scope *s, const ir_node *node, pending *found)
{
    if (ir_map_get(&found->seen, node))
        return;
    ir_map_put(&found->seen, node, found);
    void *value = recall(s, node);
    if (value) {
        const ir_node *sample = node->type == IR_TUPLE ? *(ir_node **)value : value;
        found->lanes = sample->lanes > found->lanes ? sample->lanes : found->lanes;
        return;
    }
    found->loads |= node->op == IR_FETCH;
    found->loops |= node->type == IR_TUPLE;
    for (int k = 0; k < node->arg_count; k++)
        survey(s, node->args[k], found);
}

static pending pending_under(const scope *s, const ir_node *node)
{
    pending found = {.seen = {.pool = s->l->c->pool}, .lanes = 1};
    survey(s, node, &found);
    return found;
}

/* A branch saves the arm that is not chosen, which pays if it holds a loop, or a load that a whole launch skips. */
static bool worth_a_branch(scope *s, ir_node *node, const ir_node *condition)
{
    enum { DEEPEST_SURVEY = 64 }; /* keeps long chains of selects from taking quadratic time */
    if (condition->lanes != 1 || node->depth > DEEPEST_SURVEY)
        return false;
    pending first = pending_under(s, node->args[1]);
    pending second = pending_under(s, node->args[2]);
    if (first.loops || second.loops)
        return !(first.loops && second.loops) && s->l->b->outer.count < DEEPEST_SURVEY;
    return first.loads != second.loads && call_is_uniform(s->l->c, node->args[0]);
}

static ir_node *lower_select(scope *s, ir_node *node)
{
    launch *l = s->l;
    ir_node *condition = lower(s, node->args[0]);
    if (condition->op == IR_CONST)
        return lower(s, node->args[ir_is_true(condition) ? 1 : 2]);
    if (!worth_a_branch(s, node, condition)) {
        ir_node **arms = lower_all(s, node->args + 1, 2);
        return ir_select(l->g, condition, arms[0], arms[1]);
    }
    group_statement *branch = group_if(l->b, condition);
    ir_node *first = lower(scope_inside(s), node->args[1]);
    group_else(l->b, branch, &first, 1);
    ir_node *second = lower(scope_inside(s), node->args[2]);
    return group_end_if(l->b, branch, &second)[0];
}

static void lower_invariants_under(scope *s, ir_node *node, ir_nodes unbound, ir_map *seen)
{
    call *c = s->l->c;
    if (ir_map_get(seen, node) || recall(s, node))
        return;
    ir_map_put(seen, node, node);
    if (node->op == IR_FETCH || node->op == IR_PART) {
        bool invariant = true;
        list_each (variable, unbound)
            invariant = invariant && !ir_depends(c->graph, node, *variable);
        if (invariant) {
            lower(s, node);
            return;
        }
    }
    unbound.capacity = 0; /* what is pushed here is not for the caller */
    int ranges = node->op == IR_FOLD ? (int)node->value.i : node->op == IR_LOOP;
    for (int k = 0; k < ranges; k++)
        list_push(c->pool, &unbound, node->args[3 * k]);
    for (int k = 0; node->op == IR_LOOP && k < node->value.i; k++)
        list_push(c->pool, &unbound, ir_loop_of(node).states[k]);
    for (int k = 0; k < node->arg_count; k++) {
        /* A loop in an arm may be one that only its condition keeps from running for ever. */
        if (node->op == IR_SELECT && k > 0 && nodes_of(c, node->args[k], IR_LOOP).count)
            continue;
        lower_invariants_under(s, node->args[k], unbound, seen);
    }
}

void lower_invariants(scope *s, ir_node *node, const ir_range *unbound, int count)
{
    ir_nodes indices = {0};
    for (int k = 0; k < count; k++)
        list_push(s->l->c->pool, &indices, unbound[k].index);
    lower_invariants_under(s, node, indices, &(ir_map){.pool = s->l->c->pool});
}

void lower_step_invariants(scope *s, const step *work, const ir_range *unbound, int count)
{
    list_each (store, work->stores) {
        lower_invariants(s, store->value, unbound, count);
        if (store->array) {
            lower_invariants(s, store->offset, unbound, count);
            lower_invariants(s, store->gate, unbound, count);
        }
    }
}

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

bool lower_needs_blocks(const ir_operator *op)
{
    for (int k = 0; k < op->count; k++) {
        ir_op join = step_simple_join(op, k);
        if (ir_type_is_float(op->left[k]->type) && (join == IR_ADD || join == IR_OP_COUNT))
            return op->count == 1 || op->left[op->count - 1]->type != IR_I64 || join == IR_ADD;
    }
    return false;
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
        joined[k] = ir_select(g, condition, joined[k], so_far[k]);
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
    ir_fold fold;
    int scopes, states;
    ir_node **neutral;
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

static ir_node **fold_blocks(const joint_fold *joint, scope *const *scopes, int level, ir_node *lo, ir_node *hi,
                             ir_node **so_far)
{
    launch *l = joint->l;
    const ir_operator *op = joint->fold.op;
    const ir_ranges *ranges = &joint->fold.ranges;
    /* Where the inner ranges are long themselves, they have blocks of their own, and this one's hold whole sums. */
    double inner_points = call_estimate_points(l->c, ranges->items + level + 1, ranges->count - level - 1);
    int64_t block = inner_points > SUM_BLOCK ? SUM_BLOCK : (int64_t)(SUM_BLOCK / (inner_points > 1 ? inner_points : 1));
    group_statement *loop = group_loop(l->b, "block", lo, hi, block, so_far, joint->states);
    ir_node *start = loop->range.index;
    ir_node **sums =
        fold_span(joint, scopes, level, start, ir_min(l->g, ir_plus(l->g, start, block), hi), joint->neutral);
    ir_node **next = arena_array(l->c->pool, ir_node *, joint->states);
    for (int at = 0; at < joint->states; at += op->count)
        memcpy(next + at, lower_join(l, op, loop->states.items + at, sums + at), (size_t)op->count * sizeof *next);
    return group_end_loop(l->b, loop, next);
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
    if (lower_needs_blocks(fold->op) && may_be_long(joint->l->c, range, fold->ranges.count - level))
        return fold_blocks(joint, scopes, level, lo, hi, so_far);
    return fold_span(joint, scopes, level, lo, hi, so_far);
}

void lower_fold_jointly(scope *const *scopes, int count, ir_node *fold)
{
    launch *l = scopes[0]->l;
    joint_fold joint = {.l = l, .fold = ir_fold_of(l->c->pool, fold), .scopes = count};
    int parts = joint.fold.op->count;
    joint.states = count * parts;
    joint.neutral = arena_array(l->c->pool, ir_node *, joint.states);
    for (int k = 0; k < count; k++)
        memcpy(joint.neutral + k * parts, lower_neutral(l, joint.fold.op, pending_under(scopes[k], fold).lanes),
               (size_t)parts * sizeof(ir_node *));
    ir_node **results = fold_ranges(&joint, scopes, 0, joint.neutral);
    for (int k = 0; k < count; k++)
        scope_bind_fold(scopes[k], fold, results + k * parts);
}

static ir_node *any_lane(launch *l, ir_node *mask)
{
    ir_node *bits = ir_cast(l->g, IR_I32, mask);
    const ir_operator *either = ir_operator_simple(l->g, "any", (ir_op[]){IR_OR}, (ir_type[]){IR_I32}, 1);
    return ir_cast(l->g, IR_BOOL, lower_join_lanes(l, either, &bits)[0]);
}

/* The `while` is tested in the body, since it may hold loops of its own. Each lane keeps its states once its test has
 * failed, and the loop ends when all have. */
static void lower_repeat(scope *s, ir_node *node)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_loop repeat = ir_loop_of(node);
    int lanes = pending_under(s, node).lanes;
    bool tested = !ir_is_true(repeat.condition);
    ir_node **initial = arena_array(l->c->pool, ir_node *, repeat.count + 1);
    for (int k = 0; k < repeat.count; k++)
        initial[k] = ir_splat(g, lower(s, repeat.initial[k]), lanes);
    bool masked = s->mask && (s->mask->lanes == 1 || lanes > 1);
    initial[repeat.count] = ir_splat(g, masked ? s->mask : ir_bool(g, true), lanes);
    ir_node *lo = lower(s, repeat.range.lo);
    ir_node *hi = lower(s, repeat.range.hi);

    group_statement *loop = group_loop(l->b, repeat.range.index->name, lo, hi, 1, initial, repeat.count + tested);
    scope *inner = scope_inside(s);
    scope_bind(inner, repeat.range.index, loop->range.index);
    for (int k = 0; k < repeat.count; k++)
        scope_bind(inner, repeat.states[k], loop->states.items[k]);
    ir_node **next = arena_array(l->c->pool, ir_node *, repeat.count + 1);
    ir_node *going = ir_bool(g, true);
    if (tested) {
        loop->condition = any_lane(l, loop->states.items[repeat.count]);
        going = next[repeat.count] = ir_and(g, loop->states.items[repeat.count], lower(inner, repeat.condition));
    }
    for (int k = 0; k < repeat.count; k++)
        next[k] = ir_select(g, going, lower(inner, repeat.next[k]), loop->states.items[k]);
    scope_bind_fold(s, node, group_end_loop(l->b, loop, next));
}

static ir_node *lower_part(scope *s, const ir_node *node)
{
    ir_node *whole = node->args[0];
    if (!recall(s, whole)) {
        if (whole->op == IR_FOLD)
            lower_fold_jointly(&s, 1, whole);
        else
            lower_repeat(s, whole);
    }
    return ((ir_node **)recall(s, whole))[node->value.i];
}

ir_node *lower(scope *s, ir_node *node)
{
    ir_node *value = recall(s, node);
    if (value)
        return value;
    if (node->arg_count == 0)
        return node;
    switch (node->op) {
    case IR_FETCH: value = lower_fetch(s, node); break;
    case IR_PART: value = lower_part(s, node); break;
    case IR_SELECT: value = lower_select(s, node); break;
    default: value = ir_rebuild(s->l->g, node, lower_all(s, node->args, node->arg_count));
    }
    scope_bind(s, node, value);
    return value;
}

ir_node **lower_all(scope *s, ir_node *const *nodes, int count)
{
    ir_node **values = arena_array(s->l->c->pool, ir_node *, count);
    for (int k = 0; k < count; k++)
        values[k] = lower(s, nodes[k]);
    return values;
}

void lower_stores(scope *s, const step *work)
{
    enum { OFFSET, GATE, VALUE, PIECES };
    launch *l = s->l;
    ir_node *condition = lower(s, work->condition);
    group_statement *branch = group_if(l->b, condition->lanes == 1 ? condition : ir_bool(l->g, true));
    s = scope_inside(s);
    if (condition->lanes == 1)
        scope_bind(s, work->condition, ir_bool(l->g, true));

    ir_node ***lowered = arena_array(l->c->pool, ir_node **, work->stores.count);
    for (int k = 0; k < work->stores.count; k++) {
        const step_store *store = &work->stores.items[k];
        lowered[k] = lower_all(s, (ir_node *[]){store->offset, store->gate, store->value}, PIECES);
    }
    for (int k = 0; k < work->stores.count; k++) {
        ir_node **piece = lowered[k];
        ir_node *gate = s->mask ? ir_and(l->g, s->mask, piece[GATE]) : piece[GATE];
        ir_node *offset = piece[OFFSET];
        if (offset->lanes == 1) /* every lane has the one element as its target */
            offset = ir_splat(l->g, offset, gate->lanes > 1 ? gate->lanes : piece[VALUE]->lanes);
        group_store(l->b, launch_buffer_of(l, work->stores.items[k].array), &offset, gate, piece[VALUE]);
    }
    group_end_if(l->b, branch, NULL);
}

void lower_update(scope *s, const step *work)
{
    launch *l = s->l;
    const ir_operator *op = work->update;
    group_statement *branch = group_if(l->b, lower(s, work->condition));
    s = scope_inside(s);
    scope_bind(s, work->condition, ir_bool(l->g, true));
    ir_node **old = lower_neutral(l, op, 1);
    ir_node **values = arena_array(l->c->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++) {
        const step_store *store = &work->stores.items[k];
        values[k] = lower(s, store->value);
        if (store->array) {
            ir_node **place = lower_all(s, (ir_node *[]){store->offset, store->gate}, 2);
            old[k] = group_load(l->b, launch_buffer_of(l, store->array), &place[0], place[1]);
        }
    }
    ir_node **joined = lower_join(l, op, old, values);
    for (int k = 0; k < op->count; k++) {
        const step_store *store = &work->stores.items[k];
        if (!store->array)
            continue;
        ir_node *offset = lower(s, store->offset);
        const group_buffer *buffer = launch_buffer_of(l, store->array);
        /* Parts that are joined separately may hit one element, and then each must see the one before. */
        if (k > 0 && step_simple_join(op, k) != IR_OP_COUNT) {
            ir_node *latest = group_load(l->b, buffer, &offset, lower(s, store->gate));
            joined[k] = ir_binary(l->g, step_simple_join(op, k), latest, values[k]);
        }
        group_store(l->b, buffer, &offset, lower(s, store->gate), joined[k]);
    }
    group_end_if(l->b, branch, NULL);
}

void lower_nest(scope *s, const ir_range *ranges, int count, void (*body)(scope *inner, void *data), void *data)
{
    if (count == 0) {
        body(s, data);
        return;
    }
    ir_node *lo = lower(s, ranges->lo);
    group_statement *loop = lower_loop(s->l, ranges->index->name, lo, lower(s, ranges->hi), 1);
    scope *inner = scope_inside(s);
    scope_bind(inner, ranges->index, loop->range.index);
    lower_nest(inner, ranges + 1, count - 1, body, data);
    lower_end_loop(s->l, loop);
}
