/* Building, checking and lowering the matrix-fragment operation. */
#include "ir/matrix.h"

#include "ir/divergence.h"
#include "ir/group_walk.h"
#include "ir/index.h"

enum { WORD_BYTES = 4, HALF_ROWS = 8, MMA_VALUES = MATRIX_LEFT_WORDS + MATRIX_RIGHT_WORDS + 1 };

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
        for (int axis = 0; axis < operands[which].stage->rank; axis++)
            list_push(pool, &matrix->bucket, operands[which].corner[axis]);
    }
    return arena_copy(pool, statement->results.items, (size_t)count, sizeof(ir_node *));
}

matrix_operand matrix_operand_of(const group_statement *matrix, int which)
{
    const group_collective *parts = matrix->collective;
    return (matrix_operand){parts->arrays.items[which], parts->bucket.items + which * parts->arrays.items[0]->rank,
                            which ? parts->values.count / parts->left_tiles : parts->left_tiles};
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
    ir_graph *g = kernel->graph;
    ir_node *warp = ir_index_var(g, "warp", (ir_interval){0, kernel->group_size / MATRIX_WARP - 1}, 1);
    ir_node *lane = ir_index_var(g, "lane", (ir_interval){0, MATRIX_WARP - 1}, 1);
    index = ir_replace(g, index, kernel->local_id, ir_add(g, ir_times(g, warp, MATRIX_WARP), lane));
    return !ir_depends(g, index, lane) && !group_diverges(group_find_divergence(kernel), index);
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
    if (layout->tile_rows != tile_rows[which] || layout->tile_columns != depth)
        return arena_format(kernel->graph->pool, "the tile of `%s` must be the instruction's, (%d, %d)", stage->name,
                            tile_rows[which], depth);
    if (layout->chunk_bytes < WORD_BYTES)
        return "a chunk must hold a word of 4 bytes";
    for (int axis = 0; axis < stage->rank; axis++) {
        ir_node *subscript = operand.corner[axis];
        if (subscript->type != IR_INDEX || subscript->lanes != 1 || !is_warp_uniform(kernel, subscript))
            return "a corner must be a scalar index that is the same throughout a warp";
    }
    if (!ir_is_multiple(operand.corner[stage->rank - 2], tile_rows[which]) ||
        !ir_is_multiple(operand.corner[stage->rank - 1], depth))
        return "a corner may not be the start of a tile";
    if (layout->rows < (int64_t)operand.tiles * tile_rows[which] || layout->columns < depth)
        return "the tiles do not fit in the stage";
    return matrix->collective->by_pointer ? matrix_pointer_fault(layout) : NULL;
}

const char *matrix_fault(const group_kernel *kernel, const group_statement *statement)
{
    if (kernel->group_size % MATRIX_WARP)
        return "a matrix operation needs whole warps of 32 work-items";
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

/* A lane of the warp, as the row of a tile that it reads and its place among the four lanes that share the row. */
typedef struct lane {
    ir_node *row, *place;
} lane;

static ir_node *load_word(group_builder *b, const group_statement *matrix, const matrix_operand *operand,
                          int64_t tile_row, ir_node *row, ir_node *column)
{
    ir_graph *g = b->graph;
    const group_buffer *stage = operand->stage;
    int lanes = WORD_BYTES / ir_type_bytes(stage->type);
    ir_node **subscripts = arena_copy(g->pool, operand->corner, (size_t)stage->rank, sizeof *subscripts);
    ir_node **within = subscripts + stage->rank - 2;
    within[0] = ir_plus(g, within[0], tile_row);
    within[1] = ir_add(g, within[1], ir_step(g, IR_INDEX, lanes));
    if (!matrix->collective->by_pointer) {
        within[0] = ir_add(g, within[0], row);
        within[1] = ir_add(g, within[1], column);
        return group_load(b, stage, subscripts, NULL);
    }
    ir_node *word = group_load(b, stage, subscripts, NULL);
    int64_t pitch = layout_address(g, stage->layout, ir_index(g, 1), ir_index(g, 0))->value.i;
    b->block->statements.items[b->block->statements.count - 1]->access.shift =
        ir_add(g, ir_times(g, row, pitch), column);
    return word;
}

/* The words that a lane holds of each of an operand's tiles: the tile's halves by rows, then by columns. Both forms of
 * the operation get their operands here. */
static ir_node **load_fragments(group_builder *b, const group_statement *matrix, int which, lane holder)
{
    ir_graph *g = b->graph;
    matrix_operand operand = matrix_operand_of(matrix, which);
    int halves = tile_rows[which] / HALF_ROWS, words = 2 * halves;
    int in_word = WORD_BYTES / ir_type_bytes(operand.stage->type);
    ir_node **loaded = arena_array(g->pool, ir_node *, operand.tiles * words);
    for (int k = 0; k < operand.tiles * words; k++) {
        int word = k % words;
        ir_node *row = ir_plus(g, holder.row, (int64_t)(word % halves) * HALF_ROWS);
        ir_node *column = ir_times(g, ir_plus(g, holder.place, (int64_t)(word / halves) * MATRIX_QUAD), in_word);
        loaded[k] = load_word(b, matrix, &operand, (int64_t)(k / words) * tile_rows[which], row, column);
    }
    return loaded;
}

static ir_node **lower_native(group_builder *b, const group_statement *matrix, lane own)
{
    const ir_nodes *sums = &matrix->collective->values;
    int across = matrix_operand_of(matrix, 1).tiles;
    ir_node **left = load_fragments(b, matrix, 0, own);
    ir_node **right = load_fragments(b, matrix, 1, own);
    ir_node **results = arena_array(b->graph->pool, ir_node *, sums->count);
    for (int k = 0; k < sums->count; k++) {
        ir_node *const *l = left + k / across * MATRIX_LEFT_WORDS, *const *r = right + k % across * MATRIX_RIGHT_WORDS;
        results[k] = group_mma(b, (ir_node *[]){l[0], l[1], l[2], l[3], r[0], r[1], sums->items[k]});
    }
    return results;
}

/* Adds the products of the words for two rows and the words for two columns. */
static ir_node *add_products(ir_graph *g, ir_node *sums, ir_node *const *rows, ir_node *const *columns)
{
    int lanes = rows[0]->lanes;
    ir_node *wide[] = {rows[0], rows[1], columns[0], columns[1]};
    for (int k = 0; k < COUNT_OF(wide); k++)
        wide[k] = ir_cast(g, sums->type, wide[k]);
    for (int k = 0; k < lanes; k++) {
        ir_node *left = ir_shuffle(g, wide[0], wide[1], (int64_t[]){k, k, lanes + k, lanes + k}, MATRIX_SUMS);
        ir_node *right = ir_shuffle(g, wide[2], wide[3], (int64_t[]){k, lanes + k, k, lanes + k}, MATRIX_SUMS);
        sums = ir_add(g, sums, ir_mul(g, left, right));
    }
    return sums;
}

/* The instruction gives a lane the words of twelve lanes. The twin loads those lanes' fragments itself, so it needs no
 * exchange and no barrier. */
static ir_node **lower_twin(group_builder *b, const group_statement *matrix, lane own)
{
    ir_graph *g = b->graph;
    const ir_nodes *initial = &matrix->collective->values;
    int across = matrix_operand_of(matrix, 1).tiles;
    group_statement *loop =
        group_loop(b, "peer", ir_index(g, 0), ir_index(g, MATRIX_QUAD), 1, initial->items, initial->count);
    ir_node *peer = loop->range.index, *column = ir_times(g, own.place, 2);
    ir_node **left = load_fragments(b, matrix, 0, (lane){own.row, peer});
    ir_node **even = load_fragments(b, matrix, 1, (lane){column, peer});
    ir_node **odd = load_fragments(b, matrix, 1, (lane){ir_plus(g, column, 1), peer});
    ir_node **sums = arena_copy(g->pool, loop->states.items, (size_t)initial->count, sizeof *sums);
    for (int k = 0; k < initial->count; k++) {
        for (int half = 0; half < MATRIX_RIGHT_WORDS; half++) {
            int word = k % across * MATRIX_RIGHT_WORDS + half;
            sums[k] = add_products(g, sums[k], left + k / across * MATRIX_LEFT_WORDS + 2 * half,
                                   (ir_node *[]){even[word], odd[word]});
        }
    }
    return group_end_loop(b, loop, sums);
}

ir_node **matrix_lower(group_builder *b, const group_statement *matrix, bool native)
{
    ir_graph *g = b->graph;
    ir_node *item = b->kernel->local_id, *quad = ir_index(g, MATRIX_QUAD);
    ir_node *row = ir_mod(g, ir_floordiv(g, item, quad), ir_index(g, HALF_ROWS));
    lane own = {row, ir_mod(g, item, quad)};
    return native ? lower_native(b, matrix, own) : lower_twin(b, matrix, own);
}
