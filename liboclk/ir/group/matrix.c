/* Building and checking the matrix-fragment operation. */
#include "ir/group/matrix.h"

#include "ir/group/divergence.h"
#include "ir/group/walk.h"
#include "ir/value/index.h"

enum { WORD_BYTES = 4, MMA_VALUES = MATRIX_LEFT_WORDS + MATRIX_RIGHT_WORDS + 1 };

static const int tile_rows[] = {MATRIX_ROWS, MATRIX_COLUMNS};

ir_type matrix_sum_type(ir_type element)
{
    return element == IR_F16 || element == IR_BF16 ? IR_F32 : element == IR_I8 ? IR_I32 : IR_NO_TYPE;
}

int matrix_depth(ir_type element)
{
    return MATRIX_DEPTH_BYTES / ir_type_bytes(element);
}

/* The last `sums` of the values are also the models of the results. */
static group_statement *add_statement(group_builder *b, group_kind kind, ir_node *const *values, int count, int sums)
{
    arena *pool = b->graph->pool;
    group_statement *statement = group_new_statement(b, kind);
    statement->collective = arena_new(pool, group_collective);
    for (int k = 0; k < count; k++) {
        ir_node *value = k < count - sums ? values[k] : ir_splat(b->graph, values[k], MATRIX_SUMS);
        list_push(pool, &statement->collective->values, value);
        if (k >= count - sums)
            list_push(pool, &statement->results, ir_var(b->graph, "sums", value->type, MATRIX_SUMS));
    }
    group_append(b, statement);
    return statement;
}

ir_node **group_matrix(group_builder *b, matrix_operand left, matrix_operand right, ir_node *const *sums,
                       bool by_pointer)
{
    arena *pool = b->graph->pool;
    int count = left.tiles * right.tiles;
    group_statement *statement = add_statement(b, GROUP_MATRIX, sums, count, count);
    group_collective *matrix = statement->collective;
    matrix->left_tiles = left.tiles;
    matrix->by_pointer = by_pointer;
    const matrix_operand operands[] = {left, right};
    for (int which = 0; which < COUNT_OF(operands); which++) {
        list_push(pool, &matrix->arrays, operands[which].stage);
        matrix->transposed[which] = operands[which].transposed;
        for (int axis = 0; axis < operands[which].stage->rank; axis++)
            list_push(pool, &matrix->bucket, operands[which].corner[axis]);
    }
    return arena_copy(pool, statement->results.items, (size_t)count, sizeof(ir_node *));
}

matrix_operand matrix_operand_of(const group_statement *matrix, int which)
{
    const group_collective *parts = matrix->collective;
    return (matrix_operand){parts->arrays.items[which], parts->bucket.items + which * parts->arrays.items[0]->rank,
                            which ? parts->values.count / parts->left_tiles : parts->left_tiles,
                            parts->transposed[which]};
}

ir_node *group_mma(group_builder *b, ir_node *const *values)
{
    return add_statement(b, GROUP_MMA, values, MMA_VALUES, 1)->results.items[0];
}

const char *matrix_pointer_fault(const stage_layout *layout)
{
    return layout->kind == LAYOUT_SWIZZLED_BLOCKS
               ? "a reader by pointer and stride cannot take swizzled-blocks, whose rows are not a stride apart; read "
                 "by rows, or choose another layout"
               : NULL;
}

static bool is_warp_uniform(const group_kernel *kernel, ir_node *index)
{
    return !group_diverges(group_find_warp_divergence(kernel, MATRIX_WARP), index);
}

static const char *operand_fault(const group_kernel *kernel, const group_statement *matrix, int which)
{
    matrix_operand operand = matrix_operand_of(matrix, which);
    const group_buffer *stage = operand.stage;
    const stage_layout *layout = stage->layout;
    if (!layout)
        return "an operand is not a stage";
    if (stage->type != matrix->collective->arrays.items[0]->type || matrix_sum_type(stage->type) == IR_NO_TYPE)
        return "both stages must hold f16, bf16 or i8";
    int depth = matrix_depth(stage->type);
    bool by_pointer = matrix->collective->by_pointer;
    if (operand.transposed && (by_pointer || ir_type_bytes(stage->type) != 2))
        return "only a reader by rows can turn a stage, and only one of 16-bit elements";
    if (by_pointer && (layout->tile_rows != tile_rows[which] || layout->tile_columns != depth))
        return arena_format(kernel->graph->pool, "the tile of `%s` must be the instruction's, (%d, %d)", stage->name,
                            tile_rows[which], depth);
    if (layout->chunk_bytes < WORD_BYTES)
        return "a chunk must hold a word of 4 bytes";
    for (int axis = 0; axis < stage->rank; axis++) {
        ir_node *subscript = operand.corner[axis];
        if (subscript->type != IR_INDEX || subscript->lanes != 1 || !is_warp_uniform(kernel, subscript))
            return "a corner must be a scalar index that is the same throughout a warp";
    }
    ir_node *const *within = operand.corner + stage->rank - 2;
    if (!ir_is_multiple(within[operand.transposed], tile_rows[which]) ||
        !ir_is_multiple(within[!operand.transposed], depth))
        return "a corner may not be the start of a tile";
    int64_t extents[] = {layout->rows, layout->columns};
    if (extents[operand.transposed] < (int64_t)operand.tiles * tile_rows[which] || extents[!operand.transposed] < depth)
        return "the tiles do not fit in the stage";
    return by_pointer ? matrix_pointer_fault(layout) : NULL;
}

static const char *deal_fault(const group_statement *statement)
{
    const group_access *access = &statement->access;
    int bytes = ir_type_bytes(access->buffer->type);
    bool valid = statement->kind == GROUP_LOAD && access->buffer->space == GROUP_LOCAL && ir_is_true(access->gate) &&
                 access->value->lanes * bytes == LDMATRIX_BYTES && (access->ldmatrix == GROUP_LDMATRIX || bytes == 2);
    return valid ? NULL : "a warp deals out only ungated loads of 16 local bytes, and turns only 16-bit elements";
}

const char *matrix_fault(const group_kernel *kernel, const group_statement *statement)
{
    if (kernel->group_size % MATRIX_WARP)
        return "a matrix operation needs whole warps of 32 work-items";
    if (statement->access.ldmatrix)
        return deal_fault(statement);
    const ir_nodes *values = &statement->collective->values;
    bool staged = statement->kind == GROUP_MATRIX;
    for (int which = 0; staged && which < 2; which++) {
        const char *fault = operand_fault(kernel, statement, which);
        if (fault)
            return fault;
    }
    ir_type element = staged ? statement->collective->arrays.items[0]->type : values->items[0]->type;
    for (int k = 0; k < values->count; k++) {
        const ir_node *value = values->items[k];
        if (!staged && k < MMA_VALUES - 1) {
            if (value->type != element || value->lanes * ir_type_bytes(element) != WORD_BYTES)
                return "the words must be vectors of 4 bytes, all of one type";
        } else if (value->type != matrix_sum_type(element) || value->lanes != MATRIX_SUMS) {
            return "the sums must have 4 lanes, of f32 for f16 and bf16, and of i32 for i8";
        }
    }
    return NULL;
}
