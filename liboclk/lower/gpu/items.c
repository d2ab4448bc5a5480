#include "lower/gpu/items.h"

#include "ir/group/walk.h"

scope *items_scope(launch *l, step *work)
{
    scope *s = scope_root(l);
    ir_nodes nodes = step_nodes(l->c, work);
    list_each (each, nodes) {
        ir_node *node = *each;
        bool atom = node->op == IR_MIN || node->op == IR_MAX || node->op == IR_FLOORDIV;
        if (atom && node->type == IR_INDEX && call_is_fixed(l->c, node))
            scope_bind(s, node, launch_uniform(l, "bound", node));
    }
    return s;
}

ir_node *items_global_id(const launch *l)
{
    const group_kernel *kernel = l->b->kernel;
    return ir_add(l->g, ir_times(l->g, kernel->group_id, kernel->group_size), kernel->local_id);
}

ir_node *items_count_vectors(ir_graph *g, const ir_range *ranges, int count, int lanes)
{
    return ir_floordiv(g, ranges_points(g, ranges, count), ir_index(g, lanes));
}

void items_bind_vectors(scope *s, const ir_range *ranges, int count, int lanes, ir_node *flat)
{
    if (lanes > 1) {
        const ir_range *last = &ranges[--count];
        ir_node *vector = count ? launch_take_digit(s->l, &flat, items_count_vectors(s->l->g, last, 1, lanes)) : flat;
        scope_bind(s, last->index, lower_lanes_from(s->l, ir_times(s->l->g, vector, lanes), lanes));
    }
    scope_bind_flat(s, ranges, count, flat);
}

typedef struct loop_contents {
    int loads;
    bool other; /* a loop or a store */
} loop_contents;

static void note_contents(group_statement *statement, void *data)
{
    loop_contents *found = data;
    found->loads += statement->kind == GROUP_LOAD;
    found->other |= statement->kind != GROUP_LOAD && statement->kind != GROUP_IF;
}

static void unroll_if_innermost(group_statement *statement, void *data)
{
    enum { MOST_LOADS = 32 };
    loop_contents found = {0};
    if (statement->kind != GROUP_LOOP || statement->unroll > 1)
        return;
    group_visit(&statement->body, note_contents, &found);
    if (found.loads && !found.other)
        statement->unroll = (int)clamp(MOST_LOADS / found.loads, 1, *(const int *)data);
}

void items_unroll(launch *l, int copies)
{
    group_visit(l->b->block, unroll_if_innermost, &copies);
}
