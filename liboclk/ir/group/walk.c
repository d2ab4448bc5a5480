/* The one place that knows which fields of each kind of statement hold nodes. */
#include "ir/group/walk.h"

#include "ir/group/collective.h"

void group_visit(const group_block *block, void (*visit)(group_statement *statement, void *data), void *data)
{
    list_each (statement, block->statements) {
        visit(*statement, data);
        group_visit(&(*statement)->body, visit, data);
        group_visit(&(*statement)->otherwise, visit, data);
    }
}

static void find_barrier(group_statement *statement, void *found)
{
    *(bool *)found |= statement->kind == GROUP_BARRIER;
}

bool group_has_barrier(const group_block *block)
{
    bool found = false;
    group_visit(block, find_barrier, &found);
    return found;
}

static void visit_one(ir_node **node, group_node_visitor *visit, void *data)
{
    if (*node)
        visit(node, data);
}

static void visit_list(const ir_nodes *nodes, group_node_visitor *visit, void *data)
{
    list_each (node, *nodes)
        visit(node, data);
}

static bool binds_condition(const group_statement *statement)
{
    return statement->kind == GROUP_LOOP || statement->kind == GROUP_COMBINE;
}

void group_visit_inputs(group_statement *statement, group_node_visitor *visit, void *data)
{
    group_access *access = &statement->access;
    for (int axis = 0; access->buffer && axis < access->buffer->rank; axis++)
        visit(&access->subscripts[axis], data);
    visit_one(&access->gate, visit, data);
    visit_one(&access->shift, visit, data);
    if (statement->kind != GROUP_LOAD)
        visit_one(&access->value, visit, data);
    visit_one(&statement->range.lo, visit, data);
    visit_one(&statement->range.hi, visit, data);
    visit_list(&statement->initial, visit, data);
    if (!binds_condition(statement))
        visit_one(&statement->condition, visit, data);
    if (statement->collective) {
        visit_list(&statement->collective->extents, visit, data);
        visit_list(&statement->collective->bucket, visit, data);
        visit_list(&statement->collective->placement, visit, data);
        visit_list(&statement->collective->values, visit, data);
        visit_one(&statement->collective->width, visit, data);
    }
}

void group_visit_operands(group_statement *statement, group_node_visitor *visit, void *data)
{
    group_visit_inputs(statement, visit, data);
    if (binds_condition(statement))
        visit_one(&statement->condition, visit, data);
    visit_list(&statement->body.yields, visit, data);
    visit_list(&statement->otherwise.yields, visit, data);
}

void group_visit_bound(group_statement *statement, group_node_visitor *visit, void *data)
{
    visit_one(&statement->range.index, visit, data);
    visit_list(&statement->states, visit, data);
    if (statement->collective)
        visit_list(&statement->collective->indices, visit, data);
}

void group_visit_results(group_statement *statement, group_node_visitor *visit, void *data)
{
    if (statement->kind == GROUP_LOAD)
        visit(&statement->access.value, data);
    visit_list(&statement->results, visit, data);
}

typedef struct rewriter {
    ir_graph *graph;
    ir_map *map;
} rewriter;

static void substitute_node(ir_node **node, void *data)
{
    const rewriter *r = data;
    *node = ir_substitute(r->graph, *node, r->map);
}

static void substitute_statement(group_statement *statement, void *data)
{
    group_visit_operands(statement, substitute_node, data);
}

void group_substitute(ir_graph *g, group_block *block, ir_map *map)
{
    rewriter r = {g, map};
    group_visit(block, substitute_statement, &r);
    visit_list(&block->yields, substitute_node, &r);
}

static void renew_variable(ir_node **node, void *data)
{
    const rewriter *r = data;
    const ir_node *old = *node;
    *node = ir_var_like(r->graph, old, old->lanes);
    ir_map_put(r->map, old, *node);
}

static void unshare(arena *pool, ir_nodes *nodes)
{
    if (nodes->count > 0)
        nodes->items = arena_copy(pool, nodes->items, (size_t)nodes->count, sizeof *nodes->items);
    nodes->capacity = nodes->count;
}

/* A statement with lists of its own and empty blocks. */
static group_statement *copy_shell(arena *pool, const group_statement *statement)
{
    group_statement *copy = arena_copy(pool, statement, 1, sizeof *statement);
    copy->body = (group_block){.yields = statement->body.yields};
    copy->otherwise = (group_block){.yields = statement->otherwise.yields};
    unshare(pool, &copy->body.yields);
    unshare(pool, &copy->otherwise.yields);
    unshare(pool, &copy->states);
    unshare(pool, &copy->initial);
    unshare(pool, &copy->results);
    if (copy->collective) {
        copy->collective = arena_copy(pool, copy->collective, 1, sizeof *copy->collective);
        unshare(pool, &copy->collective->indices);
        unshare(pool, &copy->collective->extents);
        unshare(pool, &copy->collective->bucket);
        unshare(pool, &copy->collective->placement);
        unshare(pool, &copy->collective->values);
    }
    return copy;
}

static group_statement *clone_statement(rewriter *r, const group_statement *statement)
{
    ir_graph *g = r->graph;
    group_statement *copy = copy_shell(g->pool, statement);
    group_visit_inputs(copy, substitute_node, r);
    group_visit_bound(copy, renew_variable, r);
    if (copy->kind == GROUP_LOOP) { /* the new bounds may say more of the index */
        copy->range.index = group_loop_index(g, copy->range.index->name, copy->range.lo, copy->range.hi, copy->step);
        ir_map_put(r->map, statement->range.index, copy->range.index);
    }
    if (binds_condition(copy))
        visit_one(&copy->condition, substitute_node, r);
    group_clone(g, &copy->body, &statement->body, r->map);
    group_clone(g, &copy->otherwise, &statement->otherwise, r->map);
    visit_list(&copy->body.yields, substitute_node, r);
    visit_list(&copy->otherwise.yields, substitute_node, r);
    group_visit_results(copy, renew_variable, r);
    return copy;
}

void group_clone(ir_graph *g, group_block *to, const group_block *from, ir_map *map)
{
    rewriter r = {g, map};
    list_each (statement, from->statements)
        list_push(g->pool, &to->statements, clone_statement(&r, *statement));
}

static bool within(ir_interval range, int64_t most)
{
    return range.min >= -most && range.max <= most;
}

bool group_index_is_foreign(const ir_node *node)
{
    enum { SMALL_VALUE = 1 << 24 };
    if (node->op == IR_CAST || node->op == IR_BITCAST)
        return !within(node->range, SMALL_VALUE);
    if (node->op != IR_LINEAR && node->op != IR_CONST)
        return false;
    bool large = !within((ir_interval){node->value.i, node->value.i}, INT32_MAX);
    for (int k = 0; k < node->arg_count; k++)
        large |= !within((ir_interval){node->factors[k], node->factors[k]}, INT32_MAX);
    return large;
}
