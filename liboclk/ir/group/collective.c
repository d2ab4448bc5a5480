/* Builders of the group operations, and what their lowerings and users need to know of operators. */
#include "ir/group/collective.h"

#include "ir/group/walk.h"

group_share group_split_space(ir_graph *g, ir_node *total, ir_node *item, ir_node *most, ir_node *stride)
{
    group_share share = {stride ? item : ir_mul(g, item, most), stride ? stride : ir_index(g, 1), NULL};
    ir_node *left = ir_ceildiv(g, ir_sub(g, total, share.first), share.stride);
    ir_node *taken = ir_min(g, left, most);
    share.count = ir_max(g, taken, ir_index(g, 0));
    return share;
}

static group_statement *new_collective(group_builder *b, group_kind kind)
{
    group_statement *statement = group_new_statement(b, kind);
    statement->collective = arena_new(b->graph->pool, group_collective);
    return statement;
}

static void push_all(arena *pool, ir_nodes *list, ir_node *const *nodes, int count)
{
    for (int k = 0; k < count; k++)
        list_push(pool, list, nodes[k]);
}

static void set_arrays(ir_graph *g, group_collective *collective, const group_buffer *const *arrays, int count,
                       ir_node *const *extents, int rank)
{
    for (int k = 0; k < count; k++)
        list_push(g->pool, &collective->arrays, arrays[k]);
    for (int axis = 0; axis < rank; axis++)
        list_push(g->pool, &collective->extents, extents ? extents[axis] : ir_index(g, arrays[0]->extents[axis]));
}

group_statement *group_combine(group_builder *b, const group_buffer *const *arrays, int count, ir_node *const *extents)
{
    ir_graph *g = b->graph;
    group_statement *combine = new_collective(b, GROUP_COMBINE);
    set_arrays(g, combine->collective, arrays, count, extents, arrays[0]->rank);
    list_each (extent, combine->collective->extents)
        list_push(g->pool, &combine->collective->indices, group_loop_index(g, "cell", ir_index(g, 0), *extent, 1));
    combine->condition = ir_bool(g, true);
    group_enter(b, &combine->body);
    return combine;
}

void group_end_combine(group_builder *b, group_statement *combine, ir_node *const *values)
{
    group_leave(b);
    push_all(b->graph->pool, &combine->body.yields, values, combine->collective->arrays.count);
    group_append(b, combine);
}

/* Its results are `tuples` tuples, one after another. */
static ir_node **fold_items(group_builder *b, group_kind kind, const ir_operator *op, ir_node *const *values,
                            group_span span, int tuples)
{
    ir_graph *g = b->graph;
    group_statement *statement = new_collective(b, kind);
    group_collective *fold = statement->collective;
    fold->op = op;
    fold->segment = span.segment ? span.segment : b->kernel->group_size;
    fold->width = span.width ? span.width : ir_index(g, fold->segment);
    int lanes = 1;
    for (int k = 0; k < op->count; k++)
        lanes = lanes == 1 ? values[k]->lanes : lanes;
    for (int k = 0; k < op->count; k++)
        list_push(g->pool, &fold->values, ir_splat(g, values[k], lanes));
    for (int k = 0; k < tuples * op->count; k++)
        list_push(g->pool, &statement->results, ir_var(g, op->name, op->left[k % op->count]->type, lanes));
    group_append(b, statement);
    return arena_copy(g->pool, statement->results.items, (size_t)statement->results.count, sizeof(ir_node *));
}

ir_node **group_reduce(group_builder *b, const ir_operator *op, ir_node *const *values, group_span span)
{
    return fold_items(b, GROUP_REDUCE, op, values, span, 1);
}

group_prefixes group_scan(group_builder *b, const ir_operator *op, ir_node *const *values, group_span span)
{
    ir_node **results = fold_items(b, GROUP_SCAN, op, values, span, 3);
    return (group_prefixes){results, results + op->count, results + 2 * op->count};
}

static ir_node **own_elements(group_builder *b, int count, const group_buffer *const *arrays, ir_node *width)
{
    ir_node **values = arena_array(b->graph->pool, ir_node *, count);
    for (int k = 0; k < count; k++)
        values[k] = group_load(b, arrays[k], &b->kernel->local_id, ir_lt(b->graph, b->kernel->local_id, width));
    return values;
}

ir_node **group_reduce_arrays(group_builder *b, const ir_operator *op, const group_buffer *const *arrays,
                              ir_node *width)
{
    return group_reduce(b, op, own_elements(b, op->count, arrays, width), (group_span){.width = width});
}

void group_scan_arrays(group_builder *b, const ir_operator *op, const group_buffer *const *arrays, ir_node *width)
{
    group_prefixes sums = group_scan(b, op, own_elements(b, op->count, arrays, width), (group_span){.width = width});
    for (int k = 0; k < op->count; k++)
        group_store(b, arrays[k], &b->kernel->local_id, ir_lt(b->graph, b->kernel->local_id, width), sums.inclusive[k]);
}

void group_gen_reduce(group_builder *b, const group_update *update)
{
    ir_graph *g = b->graph;
    group_statement *statement = new_collective(b, GROUP_GEN_REDUCE);
    group_collective *collective = statement->collective;
    int rank = update->placement ? update->rank : update->arrays[0]->rank;
    set_arrays(g, collective, update->arrays, update->array_count, update->extents, rank);
    push_all(g->pool, &collective->bucket, update->bucket, rank);
    push_all(g->pool, &collective->placement, update->placement,
             update->placement ? update->array_count * (rank + 1) : 0);
    push_all(g->pool, &collective->values, update->values, update->op->count);
    collective->op = update->op;
    collective->copies = update->copies;
    statement->condition = update->gate ? update->gate : ir_bool(g, true);
    if (!ir_is_false(statement->condition))
        group_append(b, statement);
}

ir_type group_word_type(const ir_operator *op)
{
    int bytes = 0;
    for (int k = 0; k < op->count; k++)
        bytes += ir_type_bytes(op->left[k]->type);
    return bytes <= 4 ? IR_U32 : bytes <= 8 ? IR_U64 : IR_NO_TYPE;
}

static ir_type bits_type(ir_type type)
{
    int bytes = ir_type_bytes(type);
    return bytes == 1 ? IR_U8 : bytes == 2 ? IR_U16 : bytes == 4 ? IR_U32 : IR_U64;
}

ir_node *group_bits(ir_graph *g, ir_node *value)
{
    ir_node *bits = (ir_type_is_float(value->type) ? ir_bitcast : ir_cast)(g, bits_type(value->type), value);
    return ir_cast(g, ir_load_type(bits->type), bits);
}

ir_node *group_from_bits(ir_graph *g, ir_type type, ir_node *bits)
{
    return (ir_type_is_float(type) ? ir_bitcast : ir_cast)(g, type, ir_cast(g, bits_type(type), bits));
}

ir_node *group_pack_word(ir_graph *g, const ir_operator *op, ir_node *const *values)
{
    ir_type type = group_word_type(op);
    ir_node *word = ir_int(g, type, 0);
    for (int k = 0, shift = 0; k < op->count; shift += 8 * ir_type_bytes(op->left[k++]->type)) {
        ir_node *bits = ir_cast(g, type, group_bits(g, values[k]));
        word = ir_or(g, word, ir_binary(g, IR_SHL, bits, ir_int(g, type, shift)));
    }
    return word;
}

ir_node **group_unpack_word(ir_graph *g, const ir_operator *op, ir_node *word)
{
    ir_node **values = arena_array(g->pool, ir_node *, op->count);
    for (int k = 0, shift = 0; k < op->count; shift += 8 * ir_type_bytes(op->left[k++]->type))
        values[k] = group_from_bits(g, op->left[k]->type, ir_binary(g, IR_SHR, word, ir_int(g, word->type, shift)));
    return values;
}

bool group_operator_separates(ir_graph *g, const ir_operator *op)
{
    for (int k = 0; k < op->count; k++)
        for (int other = 0; other < op->count; other++)
            if (other != k &&
                (ir_depends(g, op->results[k], op->left[other]) || ir_depends(g, op->results[k], op->right[other])))
                return false;
    return true;
}

ir_node *group_atomic(group_builder *b, ir_op op, const group_buffer *buffer, ir_node *const *subscripts, ir_node *gate,
                      ir_node *value)
{
    group_statement *atomic = group_new_access(b, GROUP_ATOMIC, buffer, subscripts, gate);
    atomic->access.value = value;
    atomic->collective = arena_new(b->graph->pool, group_collective);
    atomic->collective->atomic = op;
    list_push(b->graph->pool, &atomic->results, ir_var(b->graph, "old", buffer->type, 1));
    group_append(b, atomic);
    return atomic->results.items[0];
}

ir_node *group_compare_swap(group_builder *b, const group_buffer *buffer, ir_node *const *subscripts, ir_node *gate,
                            ir_node *expected, ir_node *value)
{
    ir_node *old = group_atomic(b, GROUP_COMPARE_SWAP, buffer, subscripts, gate, value);
    group_statement *atomic = b->block->statements.items[b->block->statements.count - 1];
    list_push(b->graph->pool, &atomic->collective->values, expected);
    return old;
}

ir_node *group_sub_group(group_builder *b, sub_group_action action, ir_op op, ir_node *const *operands, int count)
{
    arena *pool = b->graph->pool;
    group_statement *statement = group_new_statement(b, GROUP_SUB_GROUP);
    statement->collective = arena_new(pool, group_collective);
    statement->collective->action = action;
    statement->collective->atomic = op;
    for (int k = 0; k < count; k++)
        list_push(pool, &statement->collective->values, operands[k]);
    list_push(pool, &statement->results, ir_var(b->graph, "sub", count ? operands[0]->type : IR_I32, 1));
    group_append(b, statement);
    return statement->results.items[0];
}

const char *group_sub_group_function(arena *pool, const group_collective *asked)
{
    static const char *const stems[] = {[SUB_GROUP_ID] = "get_sub_group_id",
                                        [SUB_GROUP_LANE] = "get_sub_group_local_id",
                                        [SUB_GROUP_SIZE] = "get_sub_group_size",
                                        [SUB_GROUP_REDUCE] = "sub_group_reduce_",
                                        [SUB_GROUP_SCAN] = "sub_group_scan_exclusive_",
                                        [SUB_GROUP_EXCHANGE] = "sub_group_shuffle_"};
    return arena_format(pool, "%s%s", stems[asked->action], asked->values.count ? ir_op_name(asked->atomic) : "");
}
