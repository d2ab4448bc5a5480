#include "lower/lower.h"

#include "lower/fold.h"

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

ir_node *lower_some_lanes(ir_graph *g, ir_node *vector, int first, int lanes)
{
    if (lanes == 1)
        return ir_lane(g, vector, first);
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = first + lane;
    return vector->lanes == 1 || vector->lanes == lanes ? vector : ir_shuffle(g, vector, NULL, picks, lanes);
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

int lower_lanes_of(const scope *s, const ir_node *node)
{
    return pending_under(s, node).lanes;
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

ir_node *lower_choose(launch *l, ir_node *condition, ir_node *if_true, ir_node *if_false)
{
    ir_graph *g = l->g;
    ir_type type = if_true->type;
    ir_node *mask = ir_map_get(&l->bit_masks, condition);
    if (!mask || ir_load_type(type) != type || type == IR_INDEX)
        return ir_select(g, condition, if_true, if_false);
    ir_type bits = ir_type_bytes(type) == 8 ? IR_I64 : IR_I32;
    mask = ir_cast(g, bits, mask);
    ir_node *kept = ir_and(g, ir_bitcast(g, bits, if_true), mask);
    ir_node *rest = ir_and(g, ir_bitcast(g, bits, if_false), ir_unary(g, IR_NOT, mask));
    return ir_bitcast(g, type, ir_or(g, kept, rest));
}

/* A CPU's compiler makes one test of the mask's bits from this. */
static ir_node *any_lane(launch *l, ir_node *mask)
{
    ir_node *any = ir_bool(l->g, false);
    for (int lane = 0; lane < mask->lanes; lane++)
        any = ir_or(l->g, any, mask->lanes > 1 ? ir_lane(l->g, mask, lane) : mask);
    return any;
}

/* Floats are nearly always normal, so the arms for those that are not are computed only if some lane needs them. One
 * branch serves the first of `nodes`, and the others that are selects on the same test. */
static void lower_rare_arms(scope *s, ir_node *const *nodes, int count)
{
    launch *l = s->l;
    ir_node *test = nodes[0]->args[0], *condition = lower(s, test);
    ir_nodes selects = {0}, usual = {0}, mended = {0};
    for (int k = 0; k < count; k++) {
        if (nodes[k]->op != IR_SELECT || nodes[k]->args[0] != test || recall(s, nodes[k]))
            continue;
        list_push(l->c->pool, &selects, nodes[k]);
        list_push(l->c->pool, &usual, ir_splat(l->g, lower(s, nodes[k]->args[1]), lower_lanes_of(s, nodes[k])));
    }
    group_statement *branch = group_if(l->b, any_lane(l, ir_not(l->g, condition)));
    scope *rare = scope_inside(s);
    for (int k = 0; k < selects.count; k++)
        list_push(l->c->pool, &mended,
                  ir_select(l->g, condition, usual.items[k], lower(rare, selects.items[k]->args[2])));
    group_else(l->b, branch, mended.items, selects.count);
    ir_node **chosen = group_end_if(l->b, branch, usual.items);
    for (int k = 0; k < selects.count; k++)
        scope_bind(s, selects.items[k], chosen[k]);
}

static ir_node *lower_select(scope *s, ir_node *node)
{
    launch *l = s->l;
    ir_node *condition = lower(s, node->args[0]);
    if (condition->op == IR_CONST)
        return lower(s, node->args[ir_is_true(condition) ? 1 : 2]);
    if (!worth_a_branch(s, node, condition)) {
        ir_node **arms = lower_all(s, node->args + 1, 2);
        return lower_choose(l, condition, arms[0], arms[1]);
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
    for (int k = 0; k < node->arg_count; k++)
        lower_invariants_under(s, node->args[k], unbound, seen);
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

/* The `while` is tested in the body, since it may hold loops of its own. Each lane keeps its states once its test has
 * failed, and the loop ends when all have. */
static void lower_repeat(scope *s, ir_node *node)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_loop repeat = ir_loop_of(node);
    int lanes = lower_lanes_of(s, node);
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

/* Adding -0 changes no float. The driver cannot see that it is -0, so it must add, and whether or not it fuses that
 * with a product, the result is rounded before anything else gets it. */
static ir_node *lower_pinned(scope *s, const ir_node *node)
{
    launch *l = s->l;
    ir_node *value = lower(s, node->args[0]);
    if (ir_unsplat(value)->op == IR_CONST)
        return value;
    return ir_add(l->g, ir_unary(l->g, IR_PINNED, value), launch_hidden(l, "zero", ir_float(l->g, node->type, -0.0)));
}

static ir_node *lower_part(scope *s, const ir_node *node)
{
    ir_node *whole = node->args[0];
    if (!recall(s, whole)) {
        if (whole->op == IR_FOLD)
            lower_fold(s, whole);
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
    case IR_PINNED: value = lower_pinned(s, node); break;
    case IR_SELECT: value = lower_select(s, node); break;
    default: value = ir_rebuild(s->l->g, node, lower_all(s, node->args, node->arg_count));
    }
    scope_bind(s, node, value);
    return value;
}

ir_node **lower_all(scope *s, ir_node *const *nodes, int count)
{
    ir_node **values = arena_array(s->l->c->pool, ir_node *, count);
    for (int k = 0; k < count; k++) {
        if (nodes[k]->op == IR_SELECT && ir_is_normal_test(s->l->g, nodes[k]->args[0]) && !recall(s, nodes[k]))
            lower_rare_arms(s, nodes + k, count - k);
        values[k] = lower(s, nodes[k]);
    }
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

void lower_prefetch(scope *s, ir_node *node, bool both_ends)
{
    call *c = s->l->c;
    ir_nodes fetches = nodes_of(c, node, IR_FETCH);
    if (nodes_of(c, node, IR_PART).count)
        return;
    list_each (fetch, fetches) {
        ir_nodes lookups = nodes_of(c, (*fetch)->args[0], IR_FETCH);
        bool is_known = true;
        list_each (lookup, lookups)
            is_known &= recall(s, *lookup) != NULL;
        if (!is_known || recall(s, *fetch))
            continue;
        ir_node *offsets = lower(s, (*fetch)->args[0]);
        for (int end = 0; end <= (both_ends && offsets->lanes > 1); end++) {
            ir_node *offset = ir_lane(c->graph, offsets, end * (offsets->lanes - 1));
            group_prefetch(s->l->b, launch_buffer_of(s->l, (*fetch)->ref), &offset);
        }
    }
}
