#include "schedule/scatter/scatter.h"

#include "ir/group/collective.h"
#include "transform/transform.h"

#include <math.h>
#include <string.h>

bool scatter_joins_separately(const ir_operator *op)
{
    for (int k = 0; k < op->count; k++)
        if (step_simple_join(op, k) == IR_OP_COUNT)
            return false;
    return true;
}

static bool same_shape(const step_array *first, const step_array *second)
{
    for (int axis = 0; axis < first->rank && axis < second->rank; axis++)
        if (first->extents[axis] != second->extents[axis])
            return false;
    return first->rank == second->rank;
}

const char *scatter_objection(call *c, step *work)
{
    if (!work->update)
        return "no two of its points update one element";
    if (!work->ranges.count)
        return "it has no range to share out";
    ir_nodes folds = step_outer_folds(c, work);
    list_each (fold, folds)
        if (step_scan_index(c, work, *fold))
            return "its points must be taken in order, for a scan";
    const step_store *first = &work->stores.items[0];
    list_each (store, work->stores) {
        if (!store->array)
            return "it discards a part of the update";
        if (scatter_joins_separately(work->update))
            continue;
        if (store->element != first->element || !same_shape(store->array, first->array))
            return "the parts of a tuple go to different places";
        for (const step_store *other = first; other < store; other++)
            if (other->array == store->array)
                return "the parts of a tuple go to one array";
    }
    return NULL;
}

bool scatter_sums_in(const ir_operator *op, ir_type type)
{
    for (int k = 0; k < op->count; k++)
        if (op->left[k]->type == type && step_simple_join(op, k) == IR_ADD)
            return true;
    return false;
}

const ir_operator *scatter_wide_operator(call *c, const ir_operator *op)
{
    if (!scatter_joins_separately(op) || !scatter_sums_in(op, IR_F32) || !c->target->has_f64)
        return op;
    ir_type *types = arena_array(c->pool, ir_type, op->count);
    for (int k = 0; k < op->count; k++)
        types[k] = op->left[k]->type == IR_F32 && step_simple_join(op, k) == IR_ADD ? IR_F64 : op->left[k]->type;
    ir_operator *wide = ir_operator_create(c->graph, op->name, types, op->count);
    wide->commutative = true;
    for (int k = 0; k < op->count; k++) {
        wide->results[k] = ir_binary(c->graph, step_simple_join(op, k), wide->left[k], wide->right[k]);
        wide->neutral[k] = ir_cast(c->graph, types[k], op->neutral[k]);
    }
    return wide;
}

double scatter_sums_needed(const step *work)
{
    return work->has_long_sums ? sqrt(work->points) / 4 : 1;
}

void scatter_share_loaded_range(call *c, step *work, int64_t shares, bool interleaved)
{
    ir_graph *g = c->graph;
    ir_range whole = work->ranges.items[0];
    if (step_range_is_plain(c, &whole))
        return;
    ir_range share = step_range(c, "share", ir_index(g, 0), ir_index(g, shares));
    ir_node *length = ir_sub(g, ir_max(g, whole.hi, whole.lo), whole.lo);
    ir_node *each = ir_ceildiv(g, interleaved ? ir_sub(g, length, share.index) : length, share.hi);
    ir_node *first = interleaved ? share.index : ir_mul(g, share.index, each);
    ir_range own =
        step_range(c, whole.index->name, share.lo, interleaved ? each : ir_min(g, each, ir_sub(g, length, first)));
    ir_map placed = {.pool = c->pool};
    ir_map_put(&placed, whole.index,
               ir_add(g, ir_add(g, whole.lo, first), ir_times(g, own.index, interleaved ? shares : 1)));
    step_substitute(c, work, &placed);
    list_push(c->pool, &work->ranges, share);
    memmove(work->ranges.items + 1, work->ranges.items, (size_t)(work->ranges.count - 1) * sizeof share);
    work->ranges.items[0] = share;
    work->ranges.items[1] = own;
}

const ir_operator *scatter_operator_part(call *c, const ir_operator *op, int part)
{
    ir_operator *alone = arena_new(c->pool, ir_operator);
    *alone = (ir_operator){op->name,           1,    op->left + part, op->right + part, op->results + part,
                           op->neutral + part, true, IR_CONST};
    return alone;
}

step scatter_redirect(call *c, const step *work, const ir_operator *op, const step_array *const *copies, ir_node *copy)
{
    step redirected = *work;
    redirected.update = op;
    redirected.stores.items = arena_array(c->pool, step_store, op->count);
    for (int k = 0; k < op->count; k++) {
        const step_store *store = &work->stores.items[k];
        ir_node *place[] = {copy, store->element};
        redirected.stores.items[k] =
            step_flat_store(c, copies[k], place, ir_cast(c->graph, op->left[k]->type, store->value));
        redirected.stores.items[k].gate = store->gate;
    }
    return redirected;
}

/* Joins copies to the targets of op->count stores, which have one shape. */
static void join_parts(call *c, const step_store *stores, const step *work, const ir_operator *op,
                       const step_array *const *copies, bool packed)
{
    ir_graph *g = c->graph;
    step *join = step_over_array(c, stores[0].array, work, "join");
    step_store place = join->stores.items[0];
    ir_node *element = ir_index(g, 0);
    list_each (range, join->ranges)
        element = ir_add(g, ir_mul(g, element, range->hi), range->index);
    ir_range copy = step_range(c, "copy", ir_index(g, 0), copies[0]->extents[0]);
    ir_node *position[] = {ir_is_int(copy.hi, 1) ? copy.lo : copy.index, element};
    ir_node **values = arena_array(c->pool, ir_node *, op->count);
    ir_node **old = arena_array(c->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++) {
        values[k] = step_fetch(c, copies[packed ? 0 : k], position, ir_bool(g, true));
        old[k] = ir_cast(g, op->left[k]->type, step_read(c, stores[k].array, place.subscripts));
    }
    if (packed)
        values = group_unpack_word(g, op, values[0]);
    ir_node *fold = ir_fold_node(g, &(ir_fold){op, {.items = &copy, .count = 1}, NULL, values});
    for (int k = 0; k < op->count && position[0] == copy.index; k++)
        values[k] = ir_part(g, fold, k);
    ir_node **joined = ir_join(c->graph, op, old, values);
    join->stores.count = 0;
    for (int k = 0; k < op->count; k++) {
        place.array = stores[k].array;
        place.value = ir_cast(g, place.array->type, joined[k]);
        list_push(c->pool, &join->stores, place);
    }
    step_flatten(c, join, &(ir_ranges){0});
    family_schedule_helper(c, join);
}

void scatter_join_copies(call *c, const step *work, const ir_operator *op, const step_array *const *copies, bool packed)
{
    const step_store *stores = work->stores.items;
    if (!scatter_joins_separately(op)) {
        join_parts(c, stores, work, op, copies, packed);
        return;
    }
    for (int k = 0; k < op->count; k++)
        if (!stores[k].array->is_empty)
            join_parts(c, stores + k, work, scatter_operator_part(c, op, k), copies + k, false);
}

static const char *const keys[] = {"split", "copies", "group", "width", NULL};
const family scatter_family = {
    "scatter", keys, {{scatter_cpu_judge, scatter_cpu_lower}, {scatter_gpu_judge, scatter_gpu_lower}}};
