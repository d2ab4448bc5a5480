/* Gives the kernel's width to every stepvector, variable and splat that was left open. */
#include "ir/group/walk.h"
#include "passes/passes.h"

typedef struct binding {
    ir_graph *graph;
    int width;
    ir_map done;
} binding;

static void check_picks(const binding *b, const ir_node *shuffle)
{
    for (int l = 0; l < shuffle->lanes; l++)
        if (shuffle->factors[l] >= b->width)
            arena_fail(b->graph->pool, OCLK_ERROR_SETTING, "the kernel reads lane %d of a vector, but the width is %d",
                       (int)shuffle->factors[l], b->width);
}

static ir_node *bind(void *data, ir_node *node)
{
    binding *b = data;
    bool open = node->lanes == IR_OPEN_LANES;
    if (!open && node->arg_count == 0)
        return node;
    ir_node *result = ir_map_get(&b->done, node);
    if (result)
        return result;
    if (node->op == IR_SHUFFLE && node->args[0]->lanes == IR_OPEN_LANES)
        check_picks(b, node);
    if (open && node->op == IR_VAR)
        result = ir_var_like(b->graph, node, b->width);
    else if (open && node->op == IR_STEP)
        result = ir_step(b->graph, node->type, b->width);
    else if (open && node->op == IR_SPLAT)
        result = ir_splat(b->graph, bind(b, node->args[0]), b->width);
    else
        result = ir_map_args(b->graph, node, bind, b);
    ir_map_put(&b->done, node, result);
    return result;
}

static void bind_node(ir_node **node, void *data)
{
    *node = bind(data, *node);
}

static void bind_statement(group_statement *statement, void *data)
{
    group_visit_bound(statement, bind_node, data);
    group_visit_operands(statement, bind_node, data);
    group_visit_results(statement, bind_node, data);
}

void pass_bind_width(group_kernel *kernel)
{
    ir_graph *g = kernel->graph;
    int width = kernel->width;
    if (width < 1 || width > IR_MAX_LANES || (width & (width - 1)))
        arena_fail(g->pool, OCLK_ERROR_SETTING, "the width must be 1, 2, 4, 8 or 16, not %d", width);
    group_visit(&kernel->body, bind_statement, &(binding){g, width, {.pool = g->pool}});
}
