/* Building and checking the matrix-fragment operation. */
#include "ir/group/matrix.h"

#include "ir/group/divergence.h"
#include "ir/group/walk.h"
#include "ir/value/index.h"

#include <string.h>

enum { WORD_BYTES = 4 };

/* The last `sums` of the values are also the models of the results. */
static group_statement *add_statement(group_builder *b, group_kind kind, const matrix_instruction *instruction,
                                      ir_node *const *values, int count, int sums)
{
    int lanes = fragments_of(instruction).sum_count;
    arena *pool = b->graph->pool;
    group_statement *statement = group_new_statement(b, kind);
    statement->collective = arena_new(pool, group_collective);
    statement->collective->instruction = instruction;
    for (int k = 0; k < count; k++) {
        ir_node *value = k < count - sums ? values[k] : ir_splat(b->graph, values[k], lanes);
        list_push(pool, &statement->collective->values, value);
        if (k >= count - sums)
            list_push(pool, &statement->results, ir_var(b->graph, "sums", value->type, lanes));
    }
    group_append(b, statement);
    return statement;
}

ir_node **group_matrix(group_builder *b, const matrix_instruction *instruction, matrix_operand left,
                       matrix_operand right, ir_node *const *sums, bool by_pointer)
{
    arena *pool = b->graph->pool;
    int count = left.tiles * right.tiles;
    group_statement *statement = add_statement(b, GROUP_MATRIX, instruction, sums, count, count);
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

ir_node *group_mma(group_builder *b, const matrix_instruction *instruction, ir_node *const *values, int count)
{
    return add_statement(b, GROUP_MMA, instruction, values, count, 1)->results.items[0];
}

int matrix_word_lanes(const matrix_instruction *instruction, int which)
{
    int most = instruction->shape->word_bytes / ir_type_bytes(instruction->element);
    int values = fragments_of(instruction).values[which];
    return values < most ? values : most;
}

/* Bits that are neighbours in the lane's number too are taken as one field. */
ir_node *matrix_lane_part(ir_graph *g, const char *bits, ir_node *lane)
{
    ir_node *part = ir_index(g, 0);
    for (int at = 0, count = (int)strlen(bits); at < count; at++) {
        if (!is_lane_bit(bits[at]))
            continue;
        int64_t span = 2;
        for (; is_lane_bit(bits[at + 1]) && bits[at + 1] == bits[at] - 1; at++)
            span *= 2;
        ir_node *field = ir_mod(g, ir_floordiv(g, lane, ir_index(g, 1 << (bits[at] - '0'))), ir_index(g, span));
        part = ir_add(g, part, ir_times(g, field, 1 << (count - 1 - at)));
    }
    return part;
}

static int warp_of(const group_statement *statement)
{
    if (statement->collective && statement->collective->instruction)
        return fragments_of(statement->collective->instruction).warp;
    return statement->access.ldmatrix ? LDMATRIX_WARP : 0;
}

static void note_warp(group_statement *statement, void *data)
{
    int *widest = data;
    *widest = warp_of(statement) > *widest ? warp_of(statement) : *widest;
}

int matrix_warp_of(const group_kernel *kernel)
{
    int widest = 0;
    group_visit(&kernel->body, note_warp, &widest);
    return widest;
}

const char *matrix_pointer_fault(const stage_layout *layout)
{
    return layout->kind == LAYOUT_SWIZZLED_BLOCKS
               ? "a reader by pointer and stride cannot take swizzled-blocks, whose rows are not a stride apart; read "
                 "by rows, or choose another layout"
               : NULL;
}

static bool is_warp_uniform(const group_kernel *kernel, int warp, ir_node *index)
{
    return !group_diverges(group_find_warp_divergence(kernel, warp), index);
}

static const char *operand_fault(const group_kernel *kernel, const group_statement *matrix, int which)
{
    matrix_operand operand = matrix_operand_of(matrix, which);
    const group_buffer *stage = operand.stage;
    const stage_layout *layout = stage->layout;
    if (!layout)
        return "an operand is not a stage";
    if (stage->type != matrix->collective->instruction->element)
        return "both stages must hold one type";
    fragments f = fragments_of(matrix->collective->instruction);
    int depth = f.depth;
    bool by_pointer = matrix->collective->by_pointer;
    if (operand.transposed && by_pointer)
        return "only a reader by rows can turn a stage";
    if (by_pointer && (layout->tile_rows != f.extents[which] || layout->tile_columns != depth))
        return arena_format(kernel->graph->pool, "the tile of `%s` must be the instruction's, (%d, %d)", stage->name,
                            f.extents[which], depth);
    if (layout->chunk_bytes < WORD_BYTES)
        return "a chunk must hold a word of 4 bytes";
    for (int axis = 0; axis < stage->rank; axis++) {
        ir_node *subscript = operand.corner[axis];
        if (subscript->type != IR_INDEX || subscript->lanes != 1 || !is_warp_uniform(kernel, f.warp, subscript))
            return "a corner must be a scalar index that is the same throughout a warp";
    }
    ir_node *const *within = operand.corner + stage->rank - 2;
    if (!ir_is_multiple(within[operand.transposed], f.extents[which]) ||
        !ir_is_multiple(within[!operand.transposed], depth))
        return "a corner may not be the start of a tile";
    int64_t extents[] = {layout->rows, layout->columns};
    if (extents[operand.transposed] < (int64_t)operand.tiles * f.extents[which] || extents[!operand.transposed] < depth)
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

static const char *words_fault(const group_collective *mma)
{
    const matrix_instruction *instruction = mma->instruction;
    const char *fault = "the words do not have the count, the type and the lanes that the instruction takes";
    int at = 0;
    for (int turn = 0; turn < 2; turn++) {
        int which = turn != instruction->shape->is_swapped, lanes = matrix_word_lanes(instruction, which);
        for (int left = fragments_of(instruction).values[which]; left > 0; left -= lanes, at++)
            if (at >= mma->values.count || mma->values.items[at]->type != instruction->element ||
                mma->values.items[at]->lanes != lanes)
                return fault;
    }
    return at + 1 == mma->values.count ? NULL : fault;
}

const char *matrix_fault(const group_kernel *kernel, const group_statement *statement)
{
    arena *pool = kernel->graph->pool;
    int warp = statement->access.ldmatrix ? LDMATRIX_WARP : fragments_of(statement->collective->instruction).warp;
    if (kernel->group_size % warp)
        return arena_format(pool, "a matrix operation needs whole warps of %d work-items", warp);
    if (statement->access.ldmatrix)
        return deal_fault(statement);
    const group_collective *matrix = statement->collective;
    const char *fault = statement->kind == GROUP_MMA ? words_fault(matrix) : NULL;
    for (int which = 0; statement->kind == GROUP_MATRIX && which < 2 && !fault; which++)
        fault = operand_fault(kernel, statement, which);
    ir_type type = matrix_sum_type(matrix->instruction->element);
    int lanes = fragments_of(matrix->instruction).sum_count;
    for (int k = matrix->values.count - statement->results.count; k < matrix->values.count && !fault; k++)
        if (matrix->values.items[k]->type != type || matrix->values.items[k]->lanes != lanes)
            fault = arena_format(pool, "the sums must have %d lanes of %s", lanes, ir_type_name(type));
    return fault;
}
