#include "schedule/scatter/scatter.h"

#include "ir/group/collective.h"
#include "transform/transform.h"

#include <math.h>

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

ir_node *scatter_elements_of(ir_graph *g, const step_array *array)
{
    ir_node *elements = ir_index(g, 1);
    for (int axis = 0; axis < array->rank; axis++)
        elements = ir_mul(g, elements, array->extents[axis]);
    return elements;
}

double scatter_target_elements(call *c, const step *work)
{
    double elements = 0;
    list_each (store, work->stores)
        elements += (double)call_estimate(c, scatter_elements_of(c->graph, store->array), 1);
    return fmax(elements, 1);
}

const char *scatter_objection(call *c, step *work)
{
    if (!work->update)
        return "no two of its points update one element";
    if (!work->ranges.count || !step_range_is_plain(c, &work->ranges.items[0]))
        return "it has no plain range to share out";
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

const ir_operator *scatter_wide_operator(call *c, const ir_operator *op)
{
    if (!scatter_joins_separately(op) || !c->target->has_f64)
        return op;
    ir_op *joins = arena_array(c->pool, ir_op, op->count);
    ir_type *types = arena_array(c->pool, ir_type, op->count);
    for (int k = 0; k < op->count; k++) {
        joins[k] = step_simple_join(op, k);
        types[k] = op->left[k]->type;
        if (joins[k] != IR_ADD || types[k] != IR_F32)
            return op;
        types[k] = IR_F64;
    }
    return ir_operator_simple(c->graph, op->name, joins, types, op->count);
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
static void join_parts(call *c, const step_store *stores, int line, const ir_operator *op,
                       const step_array *const *copies, bool packed)
{
    ir_graph *g = c->graph;
    step *join = step_over_array(c, stores[0].array, line);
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
    ir_node **joined = step_join(c, op, old, values);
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
        join_parts(c, stores, work->line, op, copies, packed);
        return;
    }
    for (int k = 0; k < op->count; k++)
        if (!stores[k].array->is_empty)
            join_parts(c, stores + k, work->line, scatter_operator_part(c, op, k), copies + k, false);
}

static const char *const keys[] = {"split", "copies", "group", "width", NULL};
const family scatter_family = {
    "scatter", keys, {{scatter_cpu_judge, scatter_cpu_lower}, {scatter_gpu_judge, scatter_gpu_lower}}};
