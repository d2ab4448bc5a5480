/* Lowering the matrix-fragment operation: to the instructions, or to their twin in plain arithmetic. */
#include "ir/group/matrix.h"
#include "ir/value/index.h"
#include "ir/value/interval.h"

enum { WORD_BYTES = 4, HALF_ROWS = 8, LDMATRIX_WORDS = LDMATRIX_BYTES / WORD_BYTES };

/* A lane of the warp, as the row of a tile that it reads and its place among the four lanes that share the row. */
typedef struct lane {
    ir_node *row, *place;
} lane;

static int tile_rows(int which)
{
    return which ? MATRIX_COLUMNS : MATRIX_ROWS;
}

/* Loads `lanes` columns of the stage from `row` of the operand and `point` of the fold, which count from its corner. */
static ir_node *load_at(group_builder *b, const matrix_operand *operand, ir_node *row, ir_node *point, int lanes)
{
    ir_graph *g = b->graph;
    const group_buffer *stage = operand->stage;
    ir_node **subscripts = arena_copy(g->pool, operand->corner, (size_t)stage->rank, sizeof *subscripts);
    ir_node **within = subscripts + stage->rank - 2;
    within[operand->transposed] = ir_add(g, within[operand->transposed], row);
    within[!operand->transposed] = ir_add(g, within[!operand->transposed], point);
    if (lanes > 1)
        within[1] = ir_add(g, within[1], ir_step(g, IR_INDEX, lanes));
    return group_load(b, stage, subscripts, NULL);
}

static group_access *last_access(const group_builder *b)
{
    return &b->block->statements.items[b->block->statements.count - 1]->access;
}

static ir_node *load_word(group_builder *b, const group_statement *matrix, const matrix_operand *operand,
                          int64_t tile_row, ir_node *row, ir_node *point)
{
    ir_graph *g = b->graph;
    int lanes = WORD_BYTES / ir_type_bytes(operand->stage->type);
    if (matrix->collective->by_pointer) {
        ir_node *word = load_at(b, operand, ir_index(g, tile_row), ir_index(g, 0), lanes);
        int64_t pitch = layout_address(g, operand->stage->layout, ir_index(g, 1), ir_index(g, 0))->value.i;
        last_access(b)->shift = ir_add(g, ir_times(g, row, pitch), point);
        return word;
    }
    row = ir_plus(g, row, tile_row);
    if (!operand->transposed)
        return load_at(b, operand, row, point, lanes);
    ir_node *halves[2];
    for (int k = 0; k < COUNT_OF(halves); k++)
        halves[k] = load_at(b, operand, row, ir_plus(g, point, k), 1);
    return ir_pack(g, halves, COUNT_OF(halves));
}

/* Whether each 16 bytes of a row lie together, and start on such a boundary, under any layout. */
static bool can_use_ldmatrix(const group_statement *matrix, const matrix_operand *operand)
{
    const stage_layout *layout = operand->stage->layout;
    return !matrix->collective->by_pointer && layout->chunk_bytes >= LDMATRIX_BYTES &&
           int_gcd(layout->columns, layout->tile_columns) * layout->element_bytes % LDMATRIX_BYTES == 0;
}

/* Four words, from 16 rows: one left tile, or two right ones. */
static void load_by_ldmatrix(group_builder *b, const matrix_operand *operand, int which, int64_t tile_row,
                             ir_node **words)
{
    ir_graph *g = b->graph;
    int lanes = LDMATRIX_BYTES / ir_type_bytes(operand->stage->type);
    ir_node *item = b->kernel->local_id, *two = ir_index(g, 2);
    ir_node *halves[] = {ir_mod(g, ir_floordiv(g, item, ir_index(g, HALF_ROWS)), two),
                         ir_mod(g, ir_floordiv(g, item, ir_index(g, MATRIX_ROWS)), two)};
    ir_node *place[] = {ir_plus(g, ir_times(g, halves[which], HALF_ROWS), tile_row),
                        ir_times(g, halves[!which], lanes)};
    place[operand->transposed] = ir_add(g, place[operand->transposed], ir_mod(g, item, ir_index(g, HALF_ROWS)));
    ir_node *loaded = load_at(b, operand, place[0], place[1], lanes);
    last_access(b)->ldmatrix = operand->transposed ? GROUP_LDMATRIX_TRANSPOSED : GROUP_LDMATRIX;
    int in_word = lanes / LDMATRIX_WORDS;
    for (int k = 0; k < LDMATRIX_WORDS; k++) {
        int64_t first = (int64_t)k * in_word;
        words[k] = ir_shuffle(g, loaded, NULL, (int64_t[]){first, first + 1, first + 2, first + 3}, in_word);
    }
}

/* The words that a lane holds of each of an operand's tiles: the tile's halves by rows, then by columns. Both forms of
 * the operation get their operands here. Only the instruction's lanes load in step, and so can use ldmatrix. */
static ir_node **load_fragments(group_builder *b, const group_statement *matrix, int which, lane holder, bool native)
{
    ir_graph *g = b->graph;
    matrix_operand operand = matrix_operand_of(matrix, which);
    int halves = tile_rows(which) / HALF_ROWS, words = 2 * halves, count = operand.tiles * words;
    int in_word = WORD_BYTES / ir_type_bytes(operand.stage->type);
    ir_node **loaded = arena_array(g->pool, ir_node *, count);
    int k = 0;
    for (; native && can_use_ldmatrix(matrix, &operand) && k + LDMATRIX_WORDS <= count; k += LDMATRIX_WORDS)
        load_by_ldmatrix(b, &operand, which, (int64_t)(k / words) * tile_rows(which), loaded + k);
    for (; k < count; k++) {
        int word = k % words;
        ir_node *row = ir_plus(g, holder.row, (int64_t)(word % halves) * HALF_ROWS);
        ir_node *point = ir_times(g, ir_plus(g, holder.place, (int64_t)(word / halves) * MATRIX_QUAD), in_word);
        loaded[k] = load_word(b, matrix, &operand, (int64_t)(k / words) * tile_rows(which), row, point);
    }
    return loaded;
}

static ir_node **lower_native(group_builder *b, const group_statement *matrix, lane own)
{
    const ir_nodes *sums = &matrix->collective->values;
    int across = matrix_operand_of(matrix, 1).tiles;
    ir_node **left = load_fragments(b, matrix, 0, own, true);
    ir_node **right = load_fragments(b, matrix, 1, own, true);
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
    ir_node **left = load_fragments(b, matrix, 0, (lane){own.row, peer}, false);
    ir_node **even = load_fragments(b, matrix, 1, (lane){column, peer}, false);
    ir_node **odd = load_fragments(b, matrix, 1, (lane){ir_plus(g, column, 1), peer}, false);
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
