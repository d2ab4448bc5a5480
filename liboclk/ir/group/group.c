/* The builder of group IR. A loop or an `if` joins its block when it is closed, by when it is known whether it does
 * anything. */
#include "ir/group/walk.h"
#include "ir/value/interval.h"

enum { ARRAY_ALIGN = 64 }; /* the widest vector register */

group_builder *group_begin(ir_graph *g, const char *name, int group_size)
{
    group_kernel *kernel = arena_new(g->pool, group_kernel);
    kernel->name = name;
    kernel->graph = g;

    kernel->width = 1;
    kernel->group_id = ir_index_var(g, "group_id", (ir_interval){0, IR_MAX_EXTENT}, 1);
    group_set_size(kernel, group_size);
    return group_builder_at(kernel, &kernel->body);
}

void group_set_size(group_kernel *kernel, int size)
{
    ir_graph *g = kernel->graph;
    kernel->group_size = size;
    kernel->local_id = size == 1 ? ir_index(g, 0) : ir_index_var(g, "local_id", (ir_interval){0, size - 1}, 1);
}

group_builder *group_builder_at(group_kernel *kernel, group_block *block)
{
    group_builder *b = arena_new(kernel->graph->pool, group_builder);
    b->graph = kernel->graph;
    b->kernel = kernel;
    b->block = block;
    return b;
}

int group_default_align(const group_buffer *buffer)
{
    return buffer->layout                  ? LAYOUT_BANK_BYTES
           : buffer->space == GROUP_GLOBAL ? ir_type_bytes(buffer->type)
                                           : ARRAY_ALIGN;
}

group_buffer *group_add_buffer(group_builder *b, const char *name, group_space space, ir_type type, int rank,
                               const int64_t *extents)
{
    group_buffer *buffer = arena_new(b->graph->pool, group_buffer);
    *buffer = (group_buffer){.name = name, .space = space, .type = type, .rank = 1};
    buffer->align = group_default_align(buffer);
    if (space != GROUP_GLOBAL) {
        buffer->rank = rank;
        for (int axis = 0; axis < rank; axis++)
            buffer->extents[axis] = extents[axis];
    }
    list_push(b->graph->pool, &b->kernel->buffers, buffer);
    return buffer;
}

group_buffer *group_add_stage(group_builder *b, const char *name, ir_type type, const stage_layout *layout)
{
    group_buffer *stage = group_add_buffer(b, name, GROUP_LOCAL, type, 2, (int64_t[]){layout->rows, layout->columns});
    stage->layout = arena_copy(b->graph->pool, layout, 1, sizeof *layout);
    stage->align = group_default_align(stage);
    return stage;
}

int64_t group_buffer_storage(const group_buffer *buffer)
{
    int plain_axes = buffer->layout ? buffer->rank - 2 : buffer->rank;
    int64_t elements = buffer->layout ? layout_storage(buffer->layout) : 1;
    for (int axis = 0; axis < plain_axes; axis++)
        elements *= buffer->extents[axis];
    return elements;
}

int64_t group_space_bytes(const group_kernel *kernel, group_space space)
{
    int64_t bytes = 0;
    list_each (buffer, kernel->buffers) {
        if ((*buffer)->space != space)
            continue;
        int64_t align = (*buffer)->align;
        bytes += (group_buffer_storage(*buffer) * ir_type_bytes((*buffer)->type) + align - 1) / align * align;
    }
    return bytes;
}

group_statement *group_new_statement(group_builder *b, group_kind kind)
{
    group_statement *statement = arena_new(b->graph->pool, group_statement);
    statement->kind = kind;
    statement->line = b->line;
    return statement;
}

void group_append(group_builder *b, group_statement *statement)
{
    list_push(b->graph->pool, &b->block->statements, statement);
}

void group_enter(group_builder *b, group_block *block)
{
    list_push(b->graph->pool, &b->outer, b->block);
    b->block = block;
}

void group_leave(group_builder *b)
{
    b->block = b->outer.items[--b->outer.count];
}

static int wider(int lanes, const ir_node *node)
{
    return lanes == 1 ? node->lanes : lanes;
}

static int subscript_lanes(const group_access *access)
{
    int lanes = 1;
    for (int axis = 0; axis < access->buffer->rank; axis++)
        lanes = wider(lanes, access->subscripts[axis]);
    return lanes;
}

group_statement *group_new_access(group_builder *b, group_kind kind, const group_buffer *buffer,
                                  ir_node *const *subscripts, ir_node *gate)
{
    group_statement *statement = group_new_statement(b, kind);
    statement->access.buffer = buffer;
    statement->access.gate = gate ? gate : ir_bool(b->graph, true);
    for (int axis = 0; axis < buffer->rank; axis++)
        statement->access.subscripts[axis] = subscripts[axis];
    return statement;
}

ir_node *group_load(group_builder *b, const group_buffer *buffer, ir_node *const *subscripts, ir_node *gate)
{
    group_statement *load = group_new_access(b, GROUP_LOAD, buffer, subscripts, gate);
    group_access *access = &load->access;
    int lanes = wider(subscript_lanes(access), access->gate);
    if (ir_is_false(access->gate))
        return ir_splat(b->graph, ir_int(b->graph, buffer->type, 0), lanes);
    /* Under a vector gate, scalar subscripts alone would mean consecutive elements. */
    if (buffer->rank > 0 && subscript_lanes(access) != lanes)
        access->subscripts[buffer->rank - 1] = ir_splat(b->graph, subscripts[buffer->rank - 1], lanes);
    access->value = ir_var(b->graph, buffer->name, buffer->type, lanes);
    group_append(b, load);
    return access->value;
}

void group_store(group_builder *b, const group_buffer *buffer, ir_node *const *subscripts, ir_node *gate,
                 ir_node *value)
{
    group_statement *store = group_new_access(b, GROUP_STORE, buffer, subscripts, gate);
    group_access *access = &store->access;
    access->value = ir_splat(b->graph, value, wider(wider(subscript_lanes(access), access->gate), value));
    if (!ir_is_false(access->gate))
        group_append(b, store);
}

void group_prefetch(group_builder *b, const group_buffer *buffer, ir_node *const *subscripts)
{
    group_append(b, group_new_access(b, GROUP_PREFETCH, buffer, subscripts, NULL));
}

void group_barrier(group_builder *b)
{
    if (b->kernel->group_size > 1)
        group_append(b, group_new_statement(b, GROUP_BARRIER));
}

void group_await(group_builder *b, int pending)
{
    group_statement *statement = group_new_statement(b, GROUP_AWAIT);
    statement->pending = pending;
    group_append(b, statement);
}

void group_make_async(group_builder *b)
{
    b->block->statements.items[b->block->statements.count - 1]->access.is_async = true;
}

ir_node *group_loop_index(ir_graph *g, const char *name, const ir_node *lo, const ir_node *hi, int64_t step)
{
    int64_t lo_multiple = lo->op == IR_CONST ? lo->value.i % step : int_gcd(lo->modulus, lo->residue);
    int64_t multiple = int_gcd(step, lo_multiple);
    ir_interval range = {lo->range.min, hi->range.max};
    if (range.max <= range.min)
        range.max = range.min;
    else if (range.max != INT64_MAX)
        range.max--;
    if (lo->op == IR_CONST && range.max != INT64_MAX)
        range.max -= (int64_t)(((uint64_t)range.max - (uint64_t)range.min) % (uint64_t)step);
    return ir_index_var(g, name, range, multiple);
}

group_statement *group_loop(group_builder *b, const char *index_name, ir_node *lo, ir_node *hi, int64_t step,
                            ir_node *const *initial, int count)
{
    ir_graph *g = b->graph;
    group_statement *loop = group_new_statement(b, GROUP_LOOP);
    loop->range = (ir_range){group_loop_index(g, index_name, lo, hi, step), lo, hi};
    loop->step = step;
    loop->condition = ir_bool(g, true);
    for (int k = 0; k < count; k++) {
        list_push(g->pool, &loop->initial, initial[k]);
        list_push(g->pool, &loop->states, ir_var(g, "acc", initial[k]->type, initial[k]->lanes));
    }
    group_enter(b, &loop->body);
    return loop;
}

ir_node **group_end_loop(group_builder *b, group_statement *loop, ir_node *const *next)
{
    ir_graph *g = b->graph;
    group_leave(b);
    if (loop->range.hi->range.max <= loop->range.lo->range.min)
        return loop->initial.items;
    for (int k = 0; k < loop->states.count; k++) {
        const ir_node *state = loop->states.items[k];
        list_push(g->pool, &loop->body.yields, ir_splat(g, next[k], state->lanes));
        list_push(g->pool, &loop->results, ir_var(g, state->name, state->type, state->lanes));
    }
    if (loop->body.statements.count > 0 || loop->states.count > 0)
        group_append(b, loop);
    /* A copy, since passes rewrite the statement and callers write to what they are given. */
    return arena_copy(g->pool, loop->results.items, (size_t)loop->results.count, sizeof(ir_node *));
}

group_statement *group_if(group_builder *b, ir_node *condition)
{
    group_statement *branch = group_new_statement(b, GROUP_IF);
    branch->condition = condition;
    group_enter(b, &branch->body);
    return branch;
}

void group_else(group_builder *b, group_statement *branch, ir_node *const *yields, int count)
{
    for (int k = 0; k < count; k++)
        list_push(b->graph->pool, &branch->body.yields, yields[k]);
    b->block = &branch->otherwise;
}

ir_node **group_end_if(group_builder *b, group_statement *branch, ir_node *const *yields)
{
    ir_graph *g = b->graph;
    group_leave(b);
    for (int k = 0; k < branch->body.yields.count; k++) {
        ir_node **first = &branch->body.yields.items[k];
        int lanes = wider((*first)->lanes, yields[k]);
        *first = ir_splat(g, *first, lanes);
        list_push(g->pool, &branch->otherwise.yields, ir_splat(g, yields[k], lanes));
        list_push(g->pool, &branch->results, ir_var(g, "chosen", (*first)->type, lanes));
    }
    if (branch->condition->op == IR_CONST) {
        const group_block *taken = ir_is_true(branch->condition) ? &branch->body : &branch->otherwise;
        list_each (statement, taken->statements)
            group_append(b, *statement);
        return taken->yields.items;
    }
    if (branch->body.statements.count > 0 || branch->otherwise.statements.count > 0 || branch->results.count > 0)
        group_append(b, branch);
    return arena_copy(g->pool, branch->results.items, (size_t)branch->results.count, sizeof(ir_node *));
}
