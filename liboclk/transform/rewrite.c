/* What the rewrites of the normal form share. */
#include "transform/normal.h"

#include <string.h>

void steps_each_assignment(call *c, steps *block, void (*visit)(call *c, step *work))
{
    list_each (work, *block) {
        if ((*work)->kind == IR_ASSIGN)
            visit(c, *work);
        steps_each_assignment(c, &(*work)->body, visit);
    }
}

bool step_rewrite(call *c, step *work, step_rule *rule)
{
    ir_nodes nodes = step_nodes(c, work);
    ir_map rewritten = {.pool = c->pool};
    bool changed = false;
    list_each (node, nodes) {
        ir_node *result = rule(c, work, changed ? ir_substitute(c->graph, *node, &rewritten) : *node);
        changed |= result != *node;
        if (changed)
            ir_map_put(&rewritten, *node, result);
    }
    if (changed)
        step_substitute(c, work, &rewritten);
    return changed;
}

void step_replace(call *c, step *work, ir_node *from, ir_node *to)
{
    ir_map replaced = {.pool = c->pool};
    ir_map_put(&replaced, from, to);
    step_substitute(c, work, &replaced);
}

bool step_is_let(const step *work)
{
    if (work->kind != IR_ASSIGN || !work->stores.count || !ir_is_true(work->condition))
        return false;
    list_each (store, work->stores) {
        if (!store->array || !store->array->is_let || store->array->rank != work->ranges.count)
            return false;
        for (int axis = 0; axis < store->array->rank; axis++)
            if (store->subscripts[axis] != work->ranges.items[axis].index)
                return false;
    }
    return true;
}

ir_node *step_target_extent(const step *work, const ir_node *index)
{
    ir_node *extent = NULL;
    list_each (store, work->stores) {
        int axis = 0;
        while (store->array && axis < store->array->rank && store->subscripts[axis] != index)
            axis++;
        if (!store->array || axis == store->array->rank || (extent && extent != store->array->extents[axis]))
            return NULL;
        extent = store->array->extents[axis];
    }
    return extent;
}

bool step_names_a_product(const step *let)
{
    bool names = let->keeps_grouping;
    list_each (store, let->stores)
        names |= ir_is_float_product(store->value);
    return names;
}

bool step_may_regroup(const call *c, const step *work)
{
    return !work->keeps_grouping && !c->request->kernel->keeps_grouping;
}

step *step_copy(call *c, const step *work)
{
    step *copy = arena_copy(c->pool, work, 1, sizeof *work);
    copy->ranges.items = arena_copy(c->pool, work->ranges.items, (size_t)work->ranges.count, sizeof(ir_range));
    copy->stores.items = arena_copy(c->pool, work->stores.items, (size_t)work->stores.count, sizeof(step_store));
    copy->ranges.capacity = copy->stores.capacity = 0;
    return copy;
}

const ir_facts *step_plain_facts(call *c, step *work)
{
    ir_ranges all = step_inner_ranges(c, work);
    list_each (range, work->ranges)
        list_push(c->pool, &all, *range);
    const ir_facts *known = NULL;
    list_each (range, all)
        if (step_range_is_plain(c, range))
            known = ir_assume(c->graph, known, ir_lt(c->graph, range->index, range->hi));
    return known;
}

ir_range range_of_length(call *c, const char *name, ir_node *lo, ir_node *hi)
{
    ir_node *zero = ir_index(c->graph, 0);
    return step_range(c, name, zero, ir_max(c->graph, ir_sub(c->graph, hi, lo), zero));
}

int64_t range_constant_extent(const ir_range *range)
{
    return ir_is_int(range->lo, 0) && range->hi->op == IR_CONST && range->hi->value.i > 0 ? range->hi->value.i : 0;
}

void ranges_remove(ir_ranges *ranges, int position)
{
    ranges->count--;
    memmove(ranges->items + position, ranges->items + position + 1,
            (size_t)(ranges->count - position) * sizeof(ir_range));
}

bool node_is_of_indices(call *c, ir_node *node)
{
    ir_nodes nodes = {0};
    ir_collect(node, &(ir_map){.pool = c->pool}, &nodes);
    list_each (each, nodes)
        if (ir_op_is_opaque((*each)->op))
            return false;
    return !step_uses_loop_state(c, node);
}

const ir_operator *operators_side_by_side(call *c, const ir_operator *const *ops, int count)
{
    LIST(ir_type) types = {0};
    text name = {.pool = c->pool};
    for (int k = 0; k < count; k++) {
        text_format(&name, "%s%s", k ? " and " : "", ops[k]->name);
        for (int part = 0; part < ops[k]->count; part++)
            list_push(c->pool, &types, ops[k]->left[part]->type);
    }
    ir_operator *all = ir_operator_create(c->graph, text_string(&name), types.items, types.count);
    all->commutative = true;
    for (int k = 0, at = 0; k < count; at += ops[k++]->count) {
        size_t bytes = (size_t)ops[k]->count * sizeof(ir_node *);
        memcpy(all->results + at, ir_join(c->graph, ops[k], all->left + at, all->right + at), bytes);
        memcpy(all->neutral + at, ops[k]->neutral, bytes);
        all->commutative &= ops[k]->commutative;
    }
    return all;
}

const ir_facts *ranges_facts_about(call *c, const ir_ranges *ranges, ir_node *node)
{
    ir_graph *g = c->graph;
    const ir_facts *known = NULL;
    for (int k = ranges->count - 1; k >= 0; k--) {
        const ir_range *range = &ranges->items[k];
        if (!ir_depends(g, node, range->index))
            continue;
        ir_node *inside = ir_and(g, ir_le(g, range->lo, range->index), ir_lt(g, range->index, range->hi));
        known = ir_assume(g, known, inside);
        node = ir_and(g, node, inside);
    }
    return known;
}
