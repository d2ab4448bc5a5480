/* Which folds and loops lie inside which. Nodes have no place of their own: a node is inside a fold if it uses the
 * fold's index, and can otherwise be computed before it. */
#include "ir/step/step.h"

bool nodes_contain(const ir_nodes *nodes, const ir_node *node)
{
    list_each (each, *nodes)
        if (*each == node)
            return true;
    return false;
}

static bool binds(const ir_node *node, const ir_node *variable)
{
    for (int k = 0; node->op == IR_FOLD && k < node->value.i; k++)
        if (node->args[3 * k] == variable)
            return true;
    if (node->op != IR_LOOP)
        return false;
    ir_loop loop = ir_loop_of(node);
    return loop.range.index == variable || nodes_contain(&(ir_nodes){loop.states, loop.count, 0}, variable);
}

ir_nodes step_free_variables(call *c, ir_node *node)
{
    if (!node->var_mask)
        return (ir_nodes){0};
    ir_nodes *found = ir_map_get(&c->free_variables, node);
    if (found)
        return *found;
    found = arena_new(c->pool, ir_nodes);
    if (node->op == IR_VAR && node->slot == IR_NO_SLOT)
        list_push(c->pool, found, node);
    for (int k = 0; k < node->arg_count; k++) {
        ir_nodes inner = step_free_variables(c, node->args[k]);
        list_each (variable, inner)
            if (!nodes_contain(found, *variable) && !binds(node, *variable))
                list_push(c->pool, found, *variable);
    }
    found->capacity = 0; /* whoever adds to it gets a copy */
    ir_map_put(&c->free_variables, node, found);
    return *found;
}

static void note_range(call *c, step_nesting *nesting, ir_range range, ir_node *binder)
{
    ir_map_put(&nesting->ranges, range.index, arena_copy(c->pool, &range, 1, sizeof range));
    ir_map_put(&nesting->binders, range.index, binder);
}

step_nesting step_find_nesting(call *c, step *work)
{
    step_nesting nesting = {step_nodes(c, work), {.pool = c->pool}, {.pool = c->pool}};
    list_each (each, nesting.nodes) {
        ir_node *node = *each;
        for (int k = 0; node->op == IR_FOLD && k < node->value.i; k++)
            note_range(c, &nesting, (ir_range){node->args[3 * k], node->args[3 * k + 1], node->args[3 * k + 2]}, node);
        if (node->op != IR_LOOP)
            continue;
        ir_loop loop = ir_loop_of(node);
        note_range(c, &nesting, loop.range, node);
        for (int k = 0; k < loop.count; k++)
            ir_map_put(&nesting.binders, loop.states[k], node);
    }
    list_each (range, work->ranges)
        note_range(c, &nesting, *range, NULL);
    return nesting;
}

bool nesting_is_inner(call *c, const step_nesting *nesting, ir_node *node)
{
    ir_nodes variables = step_free_variables(c, node);
    list_each (variable, variables)
        if (ir_map_get(&nesting->binders, *variable))
            return true;
    return false;
}

static void add_range(call *c, const step_nesting *nesting, ir_node *index, ir_ranges *around);

static void add_ranges_around(call *c, const step_nesting *nesting, ir_node *node, ir_ranges *around)
{
    ir_nodes variables = step_free_variables(c, node);
    list_each (variable, variables)
        add_range(c, nesting, *variable, around);
}

static void add_range(call *c, const step_nesting *nesting, ir_node *index, ir_ranges *around)
{
    ir_node *binder = ir_map_get(&nesting->binders, index);
    index = binder && binder->op == IR_LOOP ? binder->args[0] : index;
    const ir_range *range = ir_map_get(&nesting->ranges, index);
    if (!range || step_range_position(around, index) >= 0)
        return;
    if (binder)
        add_ranges_around(c, nesting, binder, around);
    for (int k = 0; binder && binder->args[3 * k] != index; k++)
        add_range(c, nesting, binder->args[3 * k], around);
    add_ranges_around(c, nesting, range->lo, around);
    add_ranges_around(c, nesting, range->hi, around);
    list_push(c->pool, around, *range);
}

ir_ranges nesting_ranges_around(call *c, const step_nesting *nesting, ir_node *node)
{
    ir_ranges around = {0};
    add_ranges_around(c, nesting, node, &around);
    return around;
}

ir_nodes step_outer_folds(call *c, step *work)
{
    step_nesting nesting = step_find_nesting(c, work);
    ir_nodes outer = {0};
    list_each (node, nesting.nodes)
        if ((*node)->op == IR_FOLD && !nesting_is_inner(c, &nesting, *node))
            list_push(c->pool, &outer, *node);
    return outer;
}

ir_ranges step_inner_ranges(call *c, step *work)
{
    ir_nodes nodes = step_nodes(c, work);
    ir_ranges inner = {0};
    for (int k = nodes.count - 1; k >= 0; k--) {
        const ir_node *node = nodes.items[k];
        if (node->op == IR_LOOP)
            list_push(c->pool, &inner, ir_loop_of(node).range);
        if (node->op != IR_FOLD)
            continue;
        ir_fold fold = ir_fold_of(c->pool, node);
        list_each (range, fold.ranges)
            list_push(c->pool, &inner, *range);
    }
    return inner;
}
