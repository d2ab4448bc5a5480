/* Marks spread from the local id until none is added, since a loop's state may depend on one that follows it. */
#include "ir/group/divergence.h"

#include "ir/group/collective.h"
#include "ir/group/walk.h"

struct group_divergence {
    const group_kernel *kernel;
    ir_map marked;  /* variables and values that diverge */
    ir_map uniform; /* values that did not when this round met them */
    bool changed, inputs_diverge;
    int warp; /* if set, only the items of one warp are compared */
};

static bool is_whole_warps(const group_divergence *found, const ir_node *node, ir_op op)
{
    return found->warp && node->op == op && node->args[1]->op == IR_CONST && node->args[1]->value.i % found->warp == 0;
}

static bool numbers_warps(const group_divergence *found, const ir_node *node)
{
    if (!is_whole_warps(found, node, IR_FLOORDIV))
        return false;
    const ir_node *item = node->args[0];
    return (is_whole_warps(found, item, IR_MOD) ? item->args[0] : item) == found->kernel->local_id;
}

bool group_diverges(group_divergence *found, ir_node *node)
{
    if (!node || numbers_warps(found, node) || ir_map_get(&found->uniform, node))
        return false;
    if (ir_map_get(&found->marked, node))
        return true;
    bool diverges = false;
    for (int k = 0; k < node->arg_count && !diverges; k++)
        diverges = group_diverges(found, node->args[k]);
    if (node->arg_count > 0)
        ir_map_put(diverges ? &found->marked : &found->uniform, node, node);
    return diverges;
}

bool group_splits_items(group_divergence *found, const group_statement *statement)
{
    if (statement->kind == GROUP_COMBINE)
        return found->kernel->group_size > 1;
    return group_diverges(found, statement->condition) || group_diverges(found, statement->range.lo) ||
           group_diverges(found, statement->range.hi);
}

static void mark(ir_node **variable, void *data)
{
    group_divergence *found = data;
    found->changed |= !ir_map_get(&found->marked, *variable);
    ir_map_put(&found->marked, *variable, *variable);
}

static void note_input(ir_node **node, void *data)
{
    group_divergence *found = data;
    found->inputs_diverge |= group_diverges(found, *node);
}

static bool element_diverges(group_divergence *found, const ir_nodes *nodes, int k)
{
    return k < nodes->count && group_diverges(found, nodes->items[k]);
}

static void mark_block(group_divergence *found, const group_block *block);

static void mark_control(group_divergence *found, group_statement *statement)
{
    if (statement->kind == GROUP_COMBINE || group_diverges(found, statement->range.lo))
        group_visit_bound(statement, mark, found);
    mark_block(found, &statement->body);
    mark_block(found, &statement->otherwise);
    bool splits = group_splits_items(found, statement);
    for (int k = 0; k < statement->results.count; k++) {
        if (!splits && !element_diverges(found, &statement->initial, k) &&
            !element_diverges(found, &statement->body.yields, k) &&
            !element_diverges(found, &statement->otherwise.yields, k))
            continue;
        mark(&statement->results.items[k], found);
        if (k < statement->states.count)
            mark(&statement->states.items[k], found);
    }
}

/* How many of a statement's first results diverge, whatever its operands are. */
static int own_results(group_divergence *found, const group_statement *statement)
{
    if (statement->kind == GROUP_ATOMIC || statement->kind == GROUP_MATRIX || statement->kind == GROUP_MMA ||
        statement->kind == GROUP_SUB_GROUP)
        return statement->results.count;
    if (statement->kind != GROUP_REDUCE && statement->kind != GROUP_SCAN)
        return 0;
    if (statement->collective->segment != found->kernel->group_size)
        return statement->results.count;
    return statement->results.count - statement->collective->op->count;
}

static void mark_block(group_divergence *found, const group_block *block)
{
    list_each (at, block->statements) {
        group_statement *statement = *at;
        if (statement->kind == GROUP_LOAD) {
            const group_buffer *buffer = statement->access.buffer;
            found->inputs_diverge = buffer->space == GROUP_PRIVATE || buffer->is_volatile;
            group_visit_inputs(statement, note_input, found);
            if (found->inputs_diverge)
                group_visit_results(statement, mark, found);
        } else if (statement->kind == GROUP_LOOP || statement->kind == GROUP_IF || statement->kind == GROUP_COMBINE) {
            mark_control(found, statement);
        }
        for (int k = 0; k < own_results(found, statement); k++)
            mark(&statement->results.items[k], found);
    }
}

group_divergence *group_find_divergence(const group_kernel *kernel)
{
    return group_find_warp_divergence(kernel, 0);
}

group_divergence *group_find_warp_divergence(const group_kernel *kernel, int warp)
{
    arena *pool = kernel->graph->pool;
    group_divergence *found = arena_new(pool, group_divergence);
    *found = (group_divergence){.kernel = kernel, .marked = {.pool = pool}, .uniform = {.pool = pool}, .warp = warp};
    if (kernel->group_size > 1)
        mark(&(ir_node *){kernel->local_id}, found);
    while (found->changed) {
        found->changed = false;
        found->uniform = (ir_map){.pool = pool};
        mark_block(found, &kernel->body);
    }
    return found;
}
