/* Gives every local and private buffer one axis. Writers and readers of a stage get their addresses here, from the one
 * function, so no schedule knows where an element lies. */
#include "ir/group/walk.h"
#include "ir/value/index.h"
#include "passes/passes.h"

/* Whether the `lanes` columns from `first` lie side by side in memory. */
static bool stays_in_run(ir_graph *g, const stage_layout *layout, ir_node *first, int lanes)
{
    int64_t run = layout_run(layout);
    if (run == layout->columns || (run % lanes == 0 && ir_is_multiple(first, lanes)))
        return true;
    ir_node *within = ir_mod(g, first, ir_index(g, run));
    return ir_proves(g, NULL, ir_le(g, within, ir_index(g, run - lanes)));
}

static ir_node *stage_address(ir_graph *g, const stage_layout *layout, ir_node *row, ir_node *column)
{
    if (column->lanes > 1) {
        ir_node *step = ir_step(g, IR_INDEX, column->lanes), *stride, *first;
        if (ir_split_linear(g, column, step, &stride, &first) && ir_is_int(stride, 1) &&
            stays_in_run(g, layout, first, column->lanes))
            return ir_add(g, layout_address(g, layout, row, first), step);
    }
    return layout_address(g, layout, row, column);
}

ir_node *stage_flat_address(ir_graph *g, const group_access *access)
{
    const group_buffer *buffer = access->buffer;
    ir_node *const *subscripts = access->subscripts;
    int plain_axes = buffer->layout ? buffer->rank - 2 : buffer->rank;
    ir_node *address = ir_index(g, 0);
    for (int axis = 0; axis < plain_axes; axis++)
        address = ir_add(g, ir_times(g, address, buffer->extents[axis]), subscripts[axis]);
    if (!buffer->layout)
        return address;
    ir_node *within = stage_address(g, buffer->layout, subscripts[plain_axes], subscripts[plain_axes + 1]);
    if (access->shift)
        within = ir_add(g, within, access->shift);
    return ir_add(g, ir_times(g, address, layout_storage(buffer->layout)), within);
}

typedef struct flattening {
    ir_graph *graph;
    const group_buffer *from, *to;
} flattening;

static void flatten_access(group_statement *statement, void *data)
{
    const flattening *f = data;
    group_access *access = &statement->access;
    if (access->buffer != f->from)
        return;
    access->subscripts[0] = stage_flat_address(f->graph, access);
    access->shift = NULL;
    for (int axis = 1; axis < f->from->rank; axis++)
        access->subscripts[axis] = NULL;
    access->buffer = f->to;
}

void pass_lay_out_stages(group_kernel *kernel)
{
    list_each (buffer, kernel->buffers) {
        if ((*buffer)->rank == 1)
            continue;
        group_buffer *flat = arena_copy(kernel->graph->pool, *buffer, 1, sizeof *flat);
        flat->extents[0] = group_buffer_storage(*buffer);
        flat->rank = 1;
        flat->layout = NULL;
        group_visit(&kernel->body, flatten_access, &(flattening){kernel->graph, *buffer, flat});
        *buffer = flat;
    }
}
