/* Decides which steps may store twice to one element, and turns an update into a plain assignment of a fold where
 * each element has its own point of the ranges: `y[i] += a[i, j] for j in N` is a row sum, not a scatter. */
#include "transform/normal.h"

#include <math.h>
#include <string.h>

/* Whether `subscript` takes a different value for each value of `index`, whatever the step's other indices are. */
static bool tells_apart(call *c, ir_node *subscript, ir_node *index)
{
    ir_node *factor;
    ir_node *rest;
    return ir_split_linear(c->graph, subscript, index, &factor, &rest) && factor->op == IR_CONST &&
           factor->value.i != 0 && call_is_uniform(c, rest);
}

static bool every_store_tells_apart(call *c, const step *work, ir_node *index)
{
    list_each (store, work->stores) {
        bool found = !store->array;
        for (int axis = 0; !found && axis < store->array->rank; axis++)
            found = tells_apart(c, store->subscripts[axis], index);
        if (!found)
            return false;
    }
    return true;
}

/* The same for a row whose start moves with the indices `apart`, as a colour's does in a red-black sweep. */
static bool is_staggered_row(call *c, const step *work, const ir_range *range, const ir_ranges *apart)
{
    const step_store *store = work->stores.items;
    if (work->stores.count > 1 || !store->array || !step_varies(c, range->hi, apart->items, apart->count))
        return false;
    for (int axis = 0; axis < store->array->rank; axis++) {
        ir_node *subscript = store->subscripts[axis], *factor, *rest;
        if (!ir_split_linear(c->graph, subscript, range->index, &factor, &rest) || factor->op != IR_CONST ||
            factor->value.i < 2 || !node_is_of_indices(c, rest))
            continue;
        ir_nodes indices = step_free_variables(c, rest);
        bool is_known = true;
        list_each (index, indices)
            is_known &= step_range_position(apart, *index) >= 0;
        if (is_known)
            return true;
    }
    return false;
}

/* Two stores to one array are apart if they have different constants on some axis, as complex parts do. */
static bool stores_may_meet(const step *work)
{
    for (int a = 0; a < work->stores.count; a++) {
        for (int b = 0; b < a; b++) {
            const step_store *first = &work->stores.items[a];
            const step_store *second = &work->stores.items[b];
            bool apart = !first->array || first->array != second->array;
            for (int axis = 0; !apart && axis < first->array->rank; axis++)
                apart = first->subscripts[axis]->op == IR_CONST && second->subscripts[axis]->op == IR_CONST &&
                        first->subscripts[axis] != second->subscripts[axis];
            if (!apart)
                return true;
        }
    }
    return false;
}

static bool targets_vary(call *c, const step *work, const ir_ranges *ranges)
{
    list_each (store, work->stores)
        for (int axis = 0; store->array && axis < store->array->rank; axis++)
            if (step_varies(c, store->subscripts[axis], ranges->items, ranges->count))
                return true;
    return false;
}

/* Returns what a fold over these ranges must test. The step keeps the tests of its own indices, as of a triangle. */
static ir_node *take_clauses(call *c, step *work, const ir_ranges *folded)
{
    ir_nodes clauses = {0};
    ir_clauses(c->graph, work->condition, &clauses);
    ir_node *taken = work->condition = ir_bool(c->graph, true);
    list_each (clause, clauses) {
        bool stays = node_is_of_indices(c, *clause) && !step_varies(c, *clause, folded->items, folded->count);
        ir_node **to = stays ? &work->condition : &taken;
        *to = ir_and(c->graph, *to, *clause);
    }
    return taken;
}

/* Makes an update `target = op(target, fold of the values over `folded`)`. */
static void fold_update(call *c, step *work, ir_ranges kept, ir_ranges folded)
{
    const ir_operator *op = work->update;
    ir_node **old = arena_array(c->pool, ir_node *, op->count);
    ir_node **values = arena_array(c->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++) {
        const step_store *store = &work->stores.items[k];
        values[k] = store->value;
        old[k] = op->neutral[k];
        if (store->array)
            old[k] = ir_cast(c->graph, op->left[k]->type, step_read(c, store->array, store->subscripts));
    }
    if (folded.count) {
        ir_node *fold = ir_fold_node(c->graph, &(ir_fold){op, folded, take_clauses(c, work, &folded), values});
        for (int k = 0; k < op->count; k++)
            values[k] = ir_part(c->graph, fold, k);
    }
    ir_node **joined = ir_join(c->graph, op, old, values);
    work->stores.count = 0;
    for (int k = 0; k < op->count; k++) {
        step_store store = work->stores.items[k];
        if (!store.array)
            continue;
        store.value = ir_cast(c->graph, store.array->type, joined[k]);
        work->stores.items[work->stores.count++] = store;
    }
    work->ranges = kept;
    work->update = NULL;
}

/* An update's `_` still takes part in its operator, so where points collide it needs storage, beside another part's. */
static void store_discarded_parts(call *c, step *work, steps *block)
{
    const step_store *model = NULL;
    list_each (store, work->stores)
        if (store->array && !model)
            model = store;
    for (int k = 0; model && k < work->stores.count; k++) {
        step_store *store = &work->stores.items[k];
        if (store->array)
            continue;
        store->array =
            step_array_create(c, "discarded", work->update->left[k]->type, model->array->extents, model->array->rank);
        memcpy(store->subscripts, model->subscripts, sizeof store->subscripts);
        step *fill = step_over_array(c, store->array, work, "fill");
        fill->kind = IR_FILL;
        fill->stores.items[0].value = work->update->neutral[k];
        list_push(c->pool, block, fill);
    }
}

/* The points of some ranges. A range from memory is taken to cover at most the arrays that it runs along, and all the
 * ranges around it together no more than that. Returns whether there is one. */
static bool count_points(call *c, step *work, const ir_ranges *ranges, double *points)
{
    ir_nodes reads = step_nodes_of(c, work, IR_READ);
    bool is_loaded = false;
    *points = call_estimate_points(c, ranges->items, ranges->count);
    list_each (range, *ranges) {
        if (call_estimate(c, ir_sub(c->graph, range->hi, range->lo), INT64_MIN) != INT64_MIN)
            continue;
        is_loaded = true;
        list_each (read, reads)
            for (int axis = 0; axis < (*read)->arg_count; axis++)
                if (ir_depends(c->graph, (*read)->args[axis], range->index) &&
                    !nodes_of(c, (*read)->args[axis], IR_READ).count)
                    *points =
                        fmax(*points, (double)call_estimate(c, ((const step_array *)(*read)->ref)->extents[axis], 0));
    }
    return is_loaded;
}

/* Only the `colliding` ranges can bring several terms to one element. Where their number is unknown, a small target is
 * cheap to be careful with. */
static void count_terms(call *c, step *work, const ir_ranges *colliding)
{
    enum { SMALL_TARGET = 1 << 16 };
    double terms;
    count_points(c, work, &work->ranges, &work->points);
    bool is_loaded = count_points(c, work, colliding, &terms);
    work->has_long_sums = terms > STEP_LONGEST_UPDATE || (is_loaded && step_target_elements(c, work) <= SMALL_TARGET);
}

static void push_assignment(call *c, step *work, steps *block)
{
    ir_ranges kept = {0};
    ir_ranges others = {0};
    bool separable = !stores_may_meet(work);
    list_each (range, work->ranges) {
        bool independent = !step_varies(c, range->lo, others.items, others.count) &&
                           !step_varies(c, range->hi, others.items, others.count);
        bool is_apart = independent && every_store_tells_apart(c, work, range->index);
        if (independent && !is_apart && is_staggered_row(c, work, range, &kept))
            is_apart = work->is_recut = true;
        if (is_apart)
            list_push(c->pool, &kept, *range);
        else
            list_push(c->pool, &others, *range);
    }
    work->may_collide = !separable || others.count;
    if (work->update && separable && !targets_vary(c, work, &others)) {
        fold_update(c, work, kept, others);
        work->may_collide = false;
        step_normalise_folds(c, work);
    }
    if (!work->update) {
        list_push(c->pool, block, work);
        return;
    }
    count_terms(c, work, &others);
    store_discarded_parts(c, work, block);
    steps_push_wide_update(c, block, work, &kept);
}

void steps_gather_updates(call *c, steps *block)
{
    steps rewritten = {0};
    list_each (each, *block) {
        step *work = *each;
        steps_gather_updates(c, &work->body);
        if (work->kind == IR_ASSIGN)
            push_assignment(c, work, &rewritten);
        else
            list_push(c->pool, &rewritten, work);
    }
    *block = rewritten;
}
