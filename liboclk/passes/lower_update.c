/* group_gen_reduce, by native atomics, by compare-and-swap, or through copies in local memory. There are no locks,
 * since OpenCL does not promise that the item which holds one keeps running. */
#include "passes/collectives.h"

enum { MOST_TRIES = INT32_MAX - 2 }; /* as good as no limit, and its count still fits 32 bits */

/* One element of each array, and how it may change. */
typedef struct cell {
    const ir_operator *op;
    const group_buffer *const *arrays;
    int count;
    ir_node *(*subscripts)[IR_MAX_RANK]; /* for each array */
    ir_node *gate;
    bool owned; /* no other item changes it meanwhile */
} cell;

static bool is_packed(const cell *c)
{
    return c->count != c->op->count;
}

/* What the arrays hold, from the operator's values, and back. */
static ir_node **to_stored(ir_graph *g, const cell *c, ir_node *const *values)
{
    ir_node **stored = arena_array(g->pool, ir_node *, c->count);
    for (int k = 0; k < c->count; k++)
        stored[k] = is_packed(c) ? group_pack_word(g, c->op, values) : ir_cast(g, c->arrays[k]->type, values[k]);
    return stored;
}

static ir_node **from_stored(ir_graph *g, const cell *c, ir_node *const *stored)
{
    if (is_packed(c))
        return group_unpack_word(g, c->op, stored[0]);
    ir_node **values = arena_array(g->pool, ir_node *, c->count);
    for (int k = 0; k < c->count; k++)
        values[k] = ir_cast(g, c->op->left[k]->type, stored[k]);
    return values;
}

static ir_node **read_cell(group_builder *b, const cell *c)
{
    ir_node **stored = arena_array(b->graph->pool, ir_node *, c->count);
    for (int k = 0; k < c->count; k++)
        stored[k] = group_load(b, c->arrays[k], c->subscripts[k], c->gate);
    return from_stored(b->graph, c, stored);
}

static void write_cell(group_builder *b, const cell *c, ir_node *const *values)
{
    ir_node **stored = to_stored(b->graph, c, values);
    for (int k = 0; k < c->count; k++)
        group_store(b, c->arrays[k], c->subscripts[k], c->gate, stored[k]);
}

static bool has_native_atomic(const cell *c, int k)
{
    const ir_node *result = c->op->results[k], *left = c->op->left[k], *right = c->op->right[k];
    ir_type type = c->arrays[k]->type;
    if (is_packed(c) || result->arg_count != 2 || type != result->type)
        return false;
    if (!(result->args[0] == left && result->args[1] == right) &&
        !(result->args[0] == right && result->args[1] == left))
        return false;
    if (type == IR_I64 || type == IR_U64)
        return result->op == IR_ADD;
    return (type == IR_I32 || type == IR_U32) &&
           (result->op == IR_ADD || result->op == IR_MIN || result->op == IR_MAX || result->op == IR_AND ||
            result->op == IR_OR || result->op == IR_XOR);
}

/* The first try guesses the neutral element, since a plain read would race. Bits are compared, or a NaN would loop. */
static void swap_until_done(group_builder *b, const cell *c, int k, ir_node *const *values)
{
    ir_graph *g = b->graph;
    ir_node **stored = to_stored(g, c, c->op->neutral), *initial[] = {stored[k], c->gate};
    group_statement *loop = group_loop(b, "try", ir_index(g, 0), ir_index(g, MOST_TRIES), 1, initial, 2);
    ir_node *assumed = stored[k] = loop->states.items[0];
    loop->condition = loop->states.items[1];
    ir_node *wanted = to_stored(g, c, ir_join(g, c->op, from_stored(g, c, stored), values))[k];
    ir_node *seen = group_compare_swap(b, c->arrays[k], c->subscripts[k], NULL, assumed, wanted);
    ir_node *seen_bits = group_bits(g, seen);
    group_end_loop(b, loop, (ir_node *[]){seen, ir_binary(g, IR_NE, seen_bits, group_bits(g, assumed))});
}

static void update_cell(group_builder *b, const ir_target *target, const cell *c, ir_node *const *values)
{
    if (c->owned) {
        write_cell(b, c, ir_join(b->graph, c->op, read_cell(b, c), values));
        return;
    }
    for (int k = 0; k < c->count; k++) {
        if (ir_type_bytes(c->arrays[k]->type) == 8 && !target->has_int64_atomics)
            arena_fail(b->graph->pool, OCLK_ERROR_UNSUPPORTED,
                       "updating %s needs 64-bit atomics, which the device lacks", c->arrays[k]->name);
        if (has_native_atomic(c, k))
            group_atomic(b, c->op->results[k]->op, c->arrays[k], c->subscripts[k], c->gate, values[k]);
        else
            swap_until_done(b, c, k, values);
    }
}

static cell new_cell(ir_graph *g, const ir_operator *op, const group_buffer *const *arrays, int count, ir_node *gate)
{
    return (cell){op, arrays, count, arena_alloc(g->pool, (size_t)count, sizeof(ir_node *[IR_MAX_RANK])), gate, false};
}

static cell destination(const group_builder *b, const group_collective *update, ir_node *const *bucket, ir_node *gate)
{
    ir_graph *g = b->graph;
    int rank = update->extents.count;
    cell c = new_cell(g, update->op, update->arrays.items, update->arrays.count, gate);
    group_space space = c.arrays[0]->space;
    c.owned = space == GROUP_PRIVATE || (space == GROUP_LOCAL && b->kernel->group_size == 1);
    for (int k = 0; k < c.count; k++) {
        ir_node *const *placement = update->placement.count > 0 ? update->placement.items + k * (rank + 1) : NULL;
        c.subscripts[k][0] = placement ? placement[0] : NULL;
        for (int axis = 0; axis < rank; axis++) {
            if (placement)
                c.subscripts[k][0] = ir_add(g, c.subscripts[k][0], ir_mul(g, bucket[axis], placement[axis + 1]));
            else
                c.subscripts[k][axis] = bucket[axis];
        }
    }
    return c;
}

static ir_node *bucket_gate(ir_graph *g, const group_statement *statement)
{
    const group_collective *update = statement->collective;
    ir_node *gate = statement->condition;
    for (int axis = 0; axis < update->bucket.count; axis++) {
        gate = ir_and(g, gate, ir_le(g, ir_index(g, 0), update->bucket.items[axis]));
        gate = ir_and(g, gate, ir_lt(g, update->bucket.items[axis], update->extents.items[axis]));
    }
    return gate;
}

void lower_atomic_update(group_builder *b, const ir_target *target, const group_statement *statement)
{
    const group_collective *update = statement->collective;
    cell c = destination(b, update, update->bucket.items, bucket_gate(b->graph, statement));
    update_cell(b, target, &c, update->values.items);
}

/* Arrays of [bin, copy], so that neighbouring items use different banks. */
static cell add_copies(group_builder *b, const group_collective *update)
{
    ir_graph *g = b->graph;
    const ir_operator *op = update->op;
    int64_t extents[] = {1, update->copies};
    list_each (extent, update->extents)
        extents[0] *= (*extent)->range.max > 0 ? (*extent)->range.max : 1;
    bool owned = update->copies == b->kernel->group_size, packed = !owned && !group_operator_separates(g, op);
    int count = packed ? 1 : op->count;
    const group_buffer **arrays = arena_array(g->pool, const group_buffer *, count);
    for (int k = 0; k < count; k++)
        arrays[k] =
            group_add_buffer(b, "copies", GROUP_LOCAL, packed ? group_word_type(op) : op->left[k]->type, 2, extents);
    return (cell){.op = op, .arrays = arrays, .count = count, .owned = owned};
}

static cell copy_cell(ir_graph *g, const cell *copies, ir_node *bin, ir_node *copy, ir_node *gate)
{
    cell c = new_cell(g, copies->op, copies->arrays, copies->count, gate);
    c.owned = copies->owned;
    for (int k = 0; k < c.count; k++) {
        c.subscripts[k][0] = bin;
        c.subscripts[k][1] = copy;
    }
    return c;
}

static void clear_copies(group_builder *b, const group_collective *update, const cell *copies)
{
    ir_graph *g = b->graph;
    ir_node *extents[] = {ir_index(g, 1), ir_index(g, update->copies)};
    list_each (extent, update->extents)
        extents[0] = ir_mul(g, extents[0], ir_max(g, *extent, ir_index(g, 0)));
    cell_loop cells = open_cell_loop(b, &(ir_nodes){extents, 2, 2});
    cell c = copy_cell(g, copies, cells.subscripts[0], cells.subscripts[1], cells.inside);
    write_cell(b, &c, update->op->neutral);
    group_end_loop(b, cells.loop, NULL);
}

static void join_copies(group_builder *b, const ir_target *target, const group_collective *update, const cell *copies)
{
    ir_graph *g = b->graph;
    const ir_operator *op = update->op;
    cell_loop bins = open_cell_loop(b, &update->extents);
    group_statement *loop =
        group_loop(b, "copy", ir_index(g, 0), ir_index(g, update->copies), 1, op->neutral, op->count);
    /* Each item starts at a different copy, and so on a different bank. */
    ir_node *copy = ir_mod(g, ir_add(g, loop->range.index, b->kernel->local_id), ir_index(g, update->copies));
    cell from = copy_cell(g, copies, bins.flat, copy, bins.inside);
    ir_node **total = group_end_loop(b, loop, ir_join(g, op, loop->states.items, read_cell(b, &from)));
    cell to = destination(b, update, bins.subscripts, bins.inside);
    to.owned |= to.arrays[0]->space == GROUP_LOCAL;
    update_cell(b, target, &to, total);
    group_end_loop(b, bins.loop, NULL);
}

void collective_lower_copied_update(group_builder *before, group_builder *b, group_builder *after,
                                    const ir_target *target, const group_statement *statement)
{
    ir_graph *g = b->graph;
    const group_collective *update = statement->collective;
    cell copies = add_copies(b, update);
    clear_copies(before, update, &copies);

    ir_node *bin = ir_index(g, 0), *gate = bucket_gate(g, statement);
    for (int axis = 0; axis < update->bucket.count; axis++)
        bin = ir_add(g, ir_mul(g, bin, update->extents.items[axis]), update->bucket.items[axis]);
    cell own = copy_cell(g, &copies, bin, ir_mod(g, b->kernel->local_id, ir_index(g, update->copies)), gate);
    update_cell(b, target, &own, update->values.items);

    join_copies(after, target, update, &copies);
}
