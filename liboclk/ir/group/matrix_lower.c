/* Lowering the matrix-fragment operation: to the instructions, or to their twin in plain arithmetic. Both get a lane's
 * operands from load_fragments(), which follows the instruction's table of bits. */
#include "ir/group/matrix.h"
#include "ir/value/index.h"
#include "ir/value/interval.h"
#include "ir/value/walk.h"

#include <string.h>

enum { WIDEST_LOAD = 16, LDMATRIX_ROWS = 8 };

typedef struct lowering {
    group_builder *b;
    ir_graph *g;
    const group_collective *matrix;
    fragments f;
    matrix_operand operands[2];
    bool is_native;
} lowering;

/* The part of a coordinate that a value's position in its lane decides. */
static int value_part(const char *bits, int value)
{
    int part = 0;
    for (; *bits; bits++)
        part = 2 * part + (is_value_bit(*bits) && value >> (*bits - 'a') & 1);
    return part;
}

/* Loads `lanes` columns of the stage from `line` of the operand and `point` of the fold, counted from its corner. */
static ir_node *load_at(const lowering *l, int which, ir_node *line, ir_node *point, int lanes)
{
    ir_graph *g = l->g;
    const matrix_operand *operand = &l->operands[which];
    const group_buffer *stage = operand->stage;
    ir_node **subscripts = arena_copy(g->pool, operand->corner, (size_t)stage->rank, sizeof *subscripts);
    ir_node **within = subscripts + stage->rank - 2;
    within[operand->transposed] = ir_add(g, within[operand->transposed], line);
    within[!operand->transposed] = ir_add(g, within[!operand->transposed], point);
    if (lanes > 1)
        within[1] = ir_add(g, within[1], ir_step(g, IR_INDEX, lanes));
    return group_load(l->b, stage, subscripts, NULL);
}

static group_access *last_access(const group_builder *b)
{
    return &b->block->statements.items[b->block->statements.count - 1]->access;
}

static ir_node *load_run(const lowering *l, int which, int tile, ir_node *line, ir_node *point, int lanes)
{
    ir_graph *g = l->g;
    ir_node *corner = ir_index(g, (int64_t)tile * l->f.extents[which]);
    if (!l->matrix->by_pointer)
        return load_at(l, which, ir_add(g, corner, line), point, lanes);
    ir_node *run = load_at(l, which, corner, ir_index(g, 0), lanes);
    int64_t pitch = layout_address(g, l->operands[which].stage->layout, ir_index(g, 1), ir_index(g, 0))->value.i;
    last_access(l->b)->shift = ir_add(g, ir_times(g, line, pitch), point);
    return run;
}

/* A lane's values that lie side by side in a chunk of the stage are loaded together. */
static void load_tile(const lowering *l, int which, int tile, ir_node *lane, ir_node **values)
{
    ir_graph *g = l->g;
    const char *lines = l->f.lines[which], *points = l->f.points[which];
    const char *along = l->operands[which].transposed ? lines : points;
    const stage_layout *layout = l->operands[which].stage->layout;
    int lanes = 1, in_run = 0, most = (int)int_min(layout->chunk_bytes, WIDEST_LOAD) / layout->element_bytes;
    for (size_t at = strlen(along); at > 0 && is_value_bit(along[at - 1]) && lanes < most; at--, lanes *= 2)
        in_run |= 1 << (along[at - 1] - 'a');
    ir_node **runs = arena_array(g->pool, ir_node *, l->f.values[which]);
    for (int value = 0; value < l->f.values[which]; value++) {
        if (!(value & in_run)) {
            ir_node *line = ir_plus(g, matrix_lane_part(g, lines, lane), value_part(lines, value));
            ir_node *point = ir_plus(g, matrix_lane_part(g, points, lane), value_part(points, value));
            ir_node *run = load_run(l, which, tile, line, point, lanes);
            runs[value] = l->is_native ? run : ir_cast(g, matrix_sum_type(run->type), run);
        }
        values[value] = ir_lane(g, runs[value & ~in_run], value_part(along, value) % lanes);
    }
}

/* Only the instruction's lanes load in step. Each 16 bytes of a row must lie together, and start on such a boundary,
 * under any layout. */
static bool can_use_ldmatrix(const lowering *l, int which)
{
    const stage_layout *layout = l->operands[which].stage->layout;
    return l->is_native && l->matrix->instruction->has_ldmatrix && !l->matrix->by_pointer &&
           (!l->operands[which].transposed || layout->element_bytes == 2) && layout->chunk_bytes >= LDMATRIX_BYTES &&
           int_gcd(layout->columns, layout->tile_columns) * layout->element_bytes % LDMATRIX_BYTES == 0;
}

/* Four words, from 16 lines: one left tile, or two right ones. */
static void load_by_ldmatrix(const lowering *l, int which, int tile, ir_node **values)
{
    ir_graph *g = l->g;
    bool transposed = l->operands[which].transposed;
    int lanes = LDMATRIX_BYTES / ir_type_bytes(l->operands[which].stage->type);
    ir_node *item = l->b->kernel->local_id;
    ir_node *halves[] = {matrix_lane_part(g, "3", item), matrix_lane_part(g, "4", item)};
    ir_node *place[] = {ir_plus(g, ir_times(g, halves[which], LDMATRIX_ROWS), (int64_t)tile * l->f.extents[which]),
                        ir_times(g, halves[!which], lanes)};
    place[transposed] = ir_add(g, place[transposed], matrix_lane_part(g, "210", item));
    ir_node *loaded = load_at(l, which, place[0], place[1], lanes);
    last_access(l->b)->ldmatrix = transposed ? GROUP_LDMATRIX_TRANSPOSED : GROUP_LDMATRIX;
    for (int k = 0; k < lanes; k++)
        values[k] = ir_lane(g, loaded, k);
}

/* The values that a lane holds of each of an operand's tiles. The twin gets them in the type of the sums. */
static ir_node **load_fragments(const lowering *l, int which, ir_node *lane)
{
    int tiles = l->operands[which].tiles, each = l->f.values[which], together = which == MATRIX_LEFT ? 1 : 2;
    ir_node **values = arena_array(l->g->pool, ir_node *, tiles * each);
    int tile = 0;
    for (; can_use_ldmatrix(l, which) && tile + together <= tiles; tile += together)
        load_by_ldmatrix(l, which, tile, values + tile * each);
    for (; tile < tiles; tile++)
        load_tile(l, which, tile, lane, values + tile * each);
    return values;
}

/* The tile of an operand that one vector of sums needs. */
static int tile_for(const lowering *l, int which, int sums)
{
    int across = l->operands[MATRIX_RIGHT].tiles;
    return which == MATRIX_LEFT ? sums / across : sums % across;
}

static ir_node **lower_native(const lowering *l)
{
    ir_graph *g = l->g;
    const matrix_instruction *instruction = l->matrix->instruction;
    const ir_nodes *sums = &l->matrix->values;
    ir_node **held[2], **results = arena_array(g->pool, ir_node *, sums->count);
    for (int which = 0; which < 2; which++)
        held[which] = load_fragments(l, which, l->b->kernel->local_id);
    for (int k = 0; k < sums->count; k++) {
        ir_nodes words = {0};
        for (int turn = 0; turn < 2; turn++) {
            int which = turn != instruction->shape->is_swapped, lanes = matrix_word_lanes(instruction, which);
            ir_node **own = held[which] + tile_for(l, which, k) * l->f.values[which];
            for (int first = 0; first < l->f.values[which]; first += lanes)
                list_push(g->pool, &words, lanes > 1 ? ir_pack(g, own + first, lanes) : own[first]);
        }
        list_push(g->pool, &words, sums->items[k]);
        results[k] = group_mma(l->b, instruction, words.items, words.count);
    }
    return results;
}

/* The instruction gives a lane the values of other lanes. The twin loads those lanes' fragments itself, so it needs no
 * exchange and no barrier. It loops over the bits of the fold that both operands take from the lane's number. */
typedef struct twin {
    const lowering *l;
    int looped;        /* those bits of a point */
    ir_node *peer;     /* their part of a lane's number */
    ir_map fetched[2]; /* from a lane's number to its fragments */
} twin;

/* The factor that an operand gives one of the item's sums, at a point of the fold. */
static ir_node *factor_of(twin *t, int which, int tile, int sum, int point)
{
    const lowering *l = t->l;
    const char *lines = l->f.lines[which], *own = l->f.sums[which];
    char from_item[MATRIX_MOST_BITS + 1] = "------";
    for (int at = 0; lines[at]; at++)
        if (is_lane_bit(own[at]))
            from_item[MATRIX_MOST_BITS - 1 - (lines[at] - '0')] = own[at];
    int lane = 0, value = 0, coordinates[] = {value_part(own, sum), point};
    for (int axis = 0; axis < COUNT_OF(coordinates); axis++) {
        const char *bits = axis ? l->f.points[which] : lines;
        for (size_t at = strlen(bits); at-- > 0; coordinates[axis] /= 2) {
            if (is_lane_bit(bits[at]))
                lane |= coordinates[axis] % 2 << (bits[at] - '0');
            else
                value |= coordinates[axis] % 2 << (bits[at] - 'a');
        }
    }
    ir_node *holder =
        ir_plus(l->g, ir_add(l->g, matrix_lane_part(l->g, from_item, l->b->kernel->local_id), t->peer), lane);
    ir_node **values = ir_map_get(&t->fetched[which], holder);
    if (!values)
        ir_map_put(&t->fetched[which], holder, values = load_fragments(l, which, holder));
    return values[tile * l->f.values[which] + value];
}

static ir_node *add_products(twin *t, int number, ir_node *sums)
{
    const lowering *l = t->l;
    for (int point = 0; point < l->f.depth; point++) {
        if (point & t->looped)
            continue;
        ir_node *factors[2], *scalars[IR_MAX_LANES];
        for (int which = 0; which < 2; which++) {
            for (int sum = 0; sum < l->f.sum_count; sum++)
                scalars[sum] = factor_of(t, which, tile_for(l, which, number), sum, point);
            factors[which] = ir_pack(l->g, scalars, l->f.sum_count);
        }
        sums = ir_add(l->g, sums, ir_mul(l->g, factors[MATRIX_LEFT], factors[MATRIX_RIGHT]));
    }
    return sums;
}

static ir_node **lower_twin(const lowering *l)
{
    ir_graph *g = l->g;
    const ir_nodes *initial = &l->matrix->values;
    twin t = {l, .fetched = {{.pool = g->pool}, {.pool = g->pool}}};
    int peers = 1, stride = 0; /* such bits are neighbours in every lane's number */
    for (const char *bit = l->f.points[MATRIX_LEFT], *other = l->f.points[MATRIX_RIGHT]; *bit; bit++, other++) {
        bool is_shared = is_lane_bit(*bit) && *bit == *other;
        t.looped = 2 * t.looped + is_shared;
        peers <<= is_shared;
        stride = is_shared ? 1 << (*bit - '0') : stride;
    }
    group_statement *loop =
        group_loop(l->b, "peer", ir_index(g, 0), ir_index(g, peers), 1, initial->items, initial->count);
    t.peer = ir_times(g, loop->range.index, stride);
    ir_node **sums = arena_array(g->pool, ir_node *, initial->count);
    for (int k = 0; k < initial->count; k++)
        sums[k] = add_products(&t, k, loop->states.items[k]);
    return group_end_loop(l->b, loop, sums);
}

ir_node **matrix_lower(group_builder *b, const group_statement *matrix, bool native)
{
    lowering l = {b,
                  b->graph,
                  matrix->collective,
                  fragments_of(matrix->collective->instruction),
                  {matrix_operand_of(matrix, MATRIX_LEFT), matrix_operand_of(matrix, MATRIX_RIGHT)},
                  native};
    return native ? lower_native(&l) : lower_twin(&l);
}
