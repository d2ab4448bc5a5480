/* Consecutive maps over the same points become one step, which makes one pass over memory. What a later map reads of an
 * earlier one's target must be the element of the same point, whose value is then passed on, or be provably elsewhere:
 *
 *     m[i] = 0.9 * m[i] + g[i];  p[i] = p[i] - m[i];    becomes    (m[i], p[i]) = (t, p[i] - t)  where t = 0.9 * m[i] +
 * g[i]
 *
 * An array in scratch that nothing reads afterwards is then not stored at all. */
#include "transform/dependence.h"
#include "transform/normal.h"

#include <string.h>

enum { MOST_MAPS = 16, MOST_STORES = 8, MOST_NODES = 600 };

/* A subscript from memory could name one element before a store, and another after it. */
static bool is_map(call *c, step *work)
{
    list_each (store, work->stores)
        for (int axis = 0; store->array && axis < store->array->rank; axis++)
            if (nodes_of(c, store->subscripts[axis], IR_READ).count)
                return false;
    return work->kind == IR_ASSIGN && !work->update && !work->may_collide && work->ranges.count &&
           ir_is_true(work->condition) && step_ranges_are_plain(c, &work->ranges) &&
           !step_nodes_of(c, work, IR_PART).count;
}

/* A copy of `second` over the indices of `first`; NULL if their ranges differ. */
static step *over_same_points(call *c, const step *first, const step *second)
{
    ir_map renamed = {.pool = c->pool};
    if (first->ranges.count != second->ranges.count)
        return NULL;
    for (int k = 0; k < first->ranges.count; k++) {
        if (first->ranges.items[k].hi != second->ranges.items[k].hi)
            return NULL;
        ir_map_put(&renamed, second->ranges.items[k].index, first->ranges.items[k].index);
    }
    step *copy = arena_copy(c->pool, second, 1, sizeof *second);
    copy->ranges = first->ranges;
    copy->stores.items = arena_copy(c->pool, second->stores.items, (size_t)second->stores.count, sizeof(step_store));
    copy->stores.capacity = 0;
    step_substitute(c, copy, &renamed);
    return copy;
}

/* The index that vectors would run along: the one that takes the shortest steps through the target. */
static const ir_node *innermost_index(call *c, const step *work, const step_store *store)
{
    ir_node *offset = step_flat_store(c, store->array, store->subscripts, store->value).offset;
    const ir_node *innermost = NULL;
    int64_t least = CALL_IRREGULAR;
    list_each (range, work->ranges) {
        int64_t stride = ir_is_int(range->hi, 1) ? CALL_IRREGULAR : call_estimate_stride(c, offset, range->index);
        innermost = stride <= least ? range->index : innermost;
        least = stride <= least ? stride : least;
    }
    return innermost;
}

static bool is_same_element(const step_store *store, const step_array *array, ir_node *const *subscripts)
{
    return store->array == array &&
           (!array->rank || !memcmp(store->subscripts, subscripts, (size_t)array->rank * sizeof *subscripts));
}

/* Whether an access meets the stores of `writer` only where it is the very element that one of them has at this point.
 */
static bool stays_at_its_point(const dependence_reader *reader, const step_array *array, ir_node *const *subscripts,
                               const step *writer)
{
    list_each (store, writer->stores)
        if (store->array == array && !is_same_element(store, array, subscripts) &&
            dependence_may_meet(reader, subscripts, writer, store))
            return false;
    return true;
}

static bool reads_stay_at_their_points(call *c, step *work, const step *writer, const ir_ranges *repeats)
{
    dependence_reader reader = dependence_reader_of(c, work, repeats);
    ir_nodes reads = step_all_reads(c, work);
    list_each (read, reads)
        if (!stays_at_its_point(&reader, (*read)->ref, (*read)->args, writer))
            return false;
    return true;
}

static bool shares_data(call *c, step *first, step *second)
{
    ir_nodes reads = step_all_reads(c, second);
    list_each (read, reads)
        if (step_free_variables(c, *read).count &&
            (step_writes(first, (*read)->ref) || step_reads(c, first, (*read)->ref)))
            return true;
    return false;
}

/* The store of `first` whose `let` is all that `second` stores, as at the end of a time step; or NULL. */
static const step_store *committed_let(const step *first, const step *second)
{
    const ir_node *value = second->stores.items->value;
    list_each (store, first->stores)
        if (second->stores.count == 1 && value->op == IR_READ && store->array->is_let && store->array == value->ref)
            return store;
    return NULL;
}

/* The same as over_same_points(), where `second` commits a part of the `let`, such as its interior, to an array of the
 * same shape. The other elements are stored as they are. */
static step *commit_over_same_points(call *c, const step *first, const step *second)
{
    ir_graph *g = c->graph;
    const step_store *let = committed_let(first, second), *store = second->stores.items;
    int rank = first->ranges.count;
    if (!let || let->array->rank != rank || second->ranges.count != rank || store->array->type == IR_BOOL ||
        store->array->rank != rank || !is_same_element(store, store->array, store->value->args))
        return NULL;
    ir_node *inside = ir_bool(g, true);
    for (int axis = 0; axis < rank; axis++) {
        const ir_range *all = &first->ranges.items[axis], *part = &second->ranges.items[axis];
        ir_node *shift = ir_is_wild(store->subscripts[axis]) ? NULL : ir_sub(g, store->subscripts[axis], part->index);
        if (!shift || shift->op != IR_CONST || let->subscripts[axis] != all->index ||
            all->hi != store->array->extents[axis] ||
            2 * call_estimate_points(c, part, 1) < call_estimate_points(c, all, 1))
            return NULL;
        inside =
            ir_and(g, inside, ir_and(g, ir_le(g, shift, all->index), ir_lt(g, all->index, ir_add(g, shift, part->hi))));
    }
    step *whole = step_copy(c, second);
    whole->ranges = first->ranges;
    memcpy(whole->stores.items->subscripts, let->subscripts, sizeof let->subscripts);
    whole->stores.items->value =
        ir_select(g, inside, step_read(c, let->array, let->subscripts), step_read(c, store->array, let->subscripts));
    whole->reads = (ir_nodes){0};
    return whole;
}

/* Neither may read a target at other points, which would need a copy. The exception is the end of a time step, where
 * that copy replaces the `let`, and the rounds can often swap buffers instead. */
static bool can_fuse(call *c, step *first, step *second, const ir_ranges *repeats, bool commits)
{
    if (first->stores.count + second->stores.count > MOST_STORES || !shares_data(c, first, second) ||
        step_nodes(c, first).count + step_nodes(c, second).count > MOST_NODES)
        return false;
    dependence_reader points = dependence_reader_of(c, second, repeats);
    list_each (store, second->stores)
        if (!stays_at_its_point(&points, store->array, store->subscripts, first) ||
            innermost_index(c, second, store) != innermost_index(c, first, first->stores.items))
            return false;
    if (commits)
        return reads_stay_at_their_points(c, second, first, repeats);
    return reads_stay_at_their_points(c, second, first, repeats) &&
           reads_stay_at_their_points(c, first, second, repeats) &&
           reads_stay_at_their_points(c, first, first, repeats) &&
           reads_stay_at_their_points(c, second, second, repeats);
}

/* Gives the reads of `second` the values that `first` stores. A store outside its array is dropped, so there they get
 * 0. */
static void pass_values_on(call *c, step *first, step *second)
{
    ir_graph *g = c->graph;
    const ir_facts *known = NULL;
    list_each (range, first->ranges)
        known = ir_assume(g, known, ir_lt(g, range->index, range->hi));
    ir_nodes reads = step_all_reads(c, second);
    ir_map passed = {.pool = c->pool};
    list_each (read, reads) {
        list_each (store, first->stores) {
            if (!is_same_element(store, (*read)->ref, (*read)->args))
                continue;
            store->value = pin_value(c, store->value);
            ir_node *inside = ir_simplify(g, known, step_array_contains(c, store->array, store->subscripts));
            ir_map_put(&passed, *read,
                       ir_select(g, inside, store->value, ir_const(g, store->array->type, (ir_value){0})));
        }
    }
    step_substitute(c, second, &passed);
}

static bool is_read_from(call *c, const steps *block, int position, const step_array *array)
{
    for (int k = position; k < block->count; k++)
        if (step_reads(c, block->items[k], array))
            return true;
    return false;
}

/* Inside a repeat, an array other than a `let` may be read by the next round, or after the last. */
static bool is_dead(call *c, const step_store *store, step *second, const steps *block, int next, bool in_repeat)
{
    list_each (later, second->stores)
        if (is_same_element(later, store->array, store->subscripts))
            return true;
    return store->array->parameter < 0 && (store->array->is_let || !in_repeat) &&
           !is_read_from(c, block, next, store->array);
}

/* `next` is the position of the step after `second`. */
static void fuse(call *c, step *first, step *second, const steps *block, int next, bool in_repeat)
{
    pass_values_on(c, first, second);
    int kept = 0;
    list_each (store, first->stores)
        if (!is_dead(c, store, second, block, next, in_repeat))
            first->stores.items[kept++] = *store;
    first->stores.count = kept;
    list_each (store, second->stores)
        list_push(c->pool, &first->stores, *store);
    call_explain(c, "line %d joins the map of line %d", second->line, first->line);
    first->reads = (ir_nodes){0};
    first->role = "maps";
    first->is_recut = true;
}

static void fuse_in_block(call *c, steps *block, ir_ranges *repeats)
{
    steps fused = {0};
    step *open = NULL; /* the map that the next may join */
    int opened = 0;    /* its position */
    for (int k = 0; k < block->count; k++) {
        step *work = block->items[k];
        bool maps = is_map(c, work);
        open = k - opened < MOST_MAPS ? open : NULL;
        step *second = open && maps ? over_same_points(c, open, work) : NULL;
        bool commits = open && maps && repeats->count && committed_let(open, work);
        second = !second && commits ? commit_over_same_points(c, open, work) : second;
        if (second && can_fuse(c, open, second, repeats, commits) && step_accepts_fusion(c, open)) {
            fuse(c, open, second, block, k + 1, repeats->count > 0);
            continue;
        }
        if (work->kind == IR_REPEAT) {
            list_push(c->pool, repeats, work->ranges.items[0]);
            fuse_in_block(c, &work->body, repeats);
            repeats->count--;
        }
        list_push(c->pool, &fused, work);
        open = maps ? work : NULL;
        opened = k;
    }
    *block = fused;
}

static bool is_ever_read(call *c, const steps *block, const step_array *array)
{
    list_each (work, *block)
        if (step_reads(c, *work, array))
            return true;
    return false;
}

/* A `var` in a repeat may have served only to pass values from one map to the next. */
static void drop_unread_stores(call *c, const steps *all, const steps *block)
{
    list_each (each, *block) {
        step *work = *each;
        drop_unread_stores(c, all, &work->body);
        if (block == all || !work->role || strcmp(work->role, "maps") != 0)
            continue;
        int kept = 0, last = work->stores.count - 1;
        for (int k = 0; k <= last; k++) {
            const step_array *array = work->stores.items[k].array;
            if (k == last || array->parameter >= 0 || is_ever_read(c, all, array))
                work->stores.items[kept++] = work->stores.items[k];
        }
        work->stores.count = kept;
        work->reads = (ir_nodes){0};
    }
}

void steps_fuse_maps(call *c, steps *block)
{
    fuse_in_block(c, block, &(ir_ranges){0});
    drop_unread_stores(c, block, block);
}
