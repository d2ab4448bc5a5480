/* A contraction in GPU style: each item runs its own register tile over the stages, by plain arithmetic or by the
 * matrix instruction. Tests of a triangle's limits are made only where a piece crosses its edge. The instruction cannot
 * leave out a point, so there plain arithmetic takes over, on the same lanes. */
#include "ir/group/matrix.h"
#include "ir/value/interval.h"
#include "lower/fold.h"
#include "lower/gpu/gpu.h"
#include "lower/limits.h"

#include <string.h>

enum { VECTOR_BYTES = 16 };

typedef struct register_tile {
    const scope *s;
    const gpu_lowering *t;
    const tile_op *op;
    int parts, count; /* of the fold, and of the values in their usual form */
} register_tile;

/* The instruction's sums are a vector for each of its tiles, and go part by part. This is where a vector of the usual
 * form starts among them, in lanes. */
static int place_in_fragments(const tile_spread *spread, const fragments *f, int vector, int part)
{
    int rows = (int)spread->registers[SIDE_ROWS], columns = (int)spread->registers[SIDE_COLUMNS];
    int row = part * rows + vector * f->lanes / columns, column = vector * f->lanes % columns;
    int down = f->own[MATRIX_LEFT], across = f->own[MATRIX_RIGHT];
    return (row / down * (columns / across) + column / across) * f->sum_count + row % down * across + column % across;
}

static ir_node **from_fragments(ir_graph *g, const tile *own, const ir_nodes *sums)
{
    fragments f = fragments_of(own->spread.instruction);
    int parts = own->parts.count, count = sums->count * f.sum_count / f.lanes;
    ir_node **values = arena_array(g->pool, ir_node *, count);
    for (int k = 0; k < count; k++) {
        int at = place_in_fragments(&own->spread, &f, k / parts, k % parts);
        values[k] = ir_cast(g, own->parts.items[k % parts]->type,
                            lower_some_lanes(g, sums->items[at / f.sum_count], at % f.sum_count, f.lanes));
    }
    return values;
}

static ir_node **to_fragments(ir_graph *g, const tile *own, ir_node *const *values, const ir_nodes *models)
{
    fragments f = fragments_of(own->spread.instruction);
    int parts = own->parts.count;
    ir_node **scalars = arena_array(g->pool, ir_node *, models->count * f.sum_count);
    for (int k = 0; k < models->count * f.sum_count / f.lanes; k++)
        for (int lane = 0; lane < f.lanes; lane++)
            scalars[place_in_fragments(&own->spread, &f, k / parts, k % parts) + lane] = ir_lane(g, values[k], lane);
    ir_node **sums = arena_array(g->pool, ir_node *, models->count);
    for (int k = 0; k < models->count; k++)
        sums[k] = ir_cast(g, models->items[k]->type, ir_pack(g, scalars + k * f.sum_count, f.sum_count));
    return sums;
}

/* The vectors of the instruction's sums, for all the parts of a fold. */
static int count_fragments(const tile_op *op)
{
    return gpu_count_vectors(op) * op->fold.op->count * op->spread.lanes /
           fragments_of(op->spread.instruction).sum_count;
}

ir_node **gpu_values(const gpu_lowering *t, const tile *own)
{
    const gpu_tile *state = &t->tiles[own->number];
    return state->are_fragments ? from_fragments(t->g, own, &state->values) : state->values.items;
}

void gpu_set_values(gpu_lowering *t, const tile *own, ir_node *const *values, int count)
{
    t->tiles[own->number].values =
        (ir_nodes){arena_copy(t->g->pool, values, (size_t)count, sizeof *values), count, count};
    t->tiles[own->number].are_fragments = false;
}

/* The stage on one side of a part's product. */
static const tile *factor_of(const tile_op *op, int part, tile_side side)
{
    const ir_node *term = op->fold.values[part];
    term = term->op == IR_CAST ? term->args[0] : term;
    int k = 0;
    while (
        tile_operand_side(op, op->inputs.items[k]) != side ||
        (op->inputs.items[k]->parts.items[0] != term->args[0] && op->inputs.items[k]->parts.items[0] != term->args[1]))
        k++;
    return op->inputs.items[k];
}

static ir_nodes neutral_sums(ir_graph *g, const tile_op *op)
{
    ir_nodes sums = {0};
    const ir_operator *join = op->fold.op;
    const matrix_instruction *instruction = op->spread.instruction;
    for (int k = 0; k < (op->matrix ? count_fragments(op) : gpu_count_vectors(op) * join->count); k++)
        list_push(g->pool, &sums,
                  op->matrix ? ir_splat(g, ir_int(g, matrix_sum_type(instruction->element), 0),
                                        fragments_of(instruction).sum_count)
                             : ir_splat(g, join->neutral[k % join->count], op->spread.lanes));
    return sums;
}

void gpu_start_contraction(gpu_lowering *t, const tile_op *op)
{
    t->tiles[op->result->number].values = neutral_sums(t->g, op);
    t->tiles[op->result->number].are_fragments = op->matrix;
}

/* Consecutive columns of a stage, read a chunk at a time. */
static ir_node *read_stage(const gpu_lowering *t, const tile *stage, ir_node *row, ir_node *column, int lanes)
{
    const gpu_tile *state = &t->tiles[stage->number];
    if (lanes * stage->layout.element_bytes <= stage->layout.chunk_bytes)
        return group_load(t->l->b, state->stage,
                          (ir_node *[]){state->buffer, row, lower_lanes_from(t->l, column, lanes)}, NULL);
    ir_node *low = read_stage(t, stage, row, column, lanes / 2);
    ir_node *high = read_stage(t, stage, row, ir_plus(t->g, column, lanes / 2), lanes / 2);
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane;
    return ir_shuffle(t->g, low, high, picks, lanes);
}

/* A test of indices, which has no stage. */
static ir_node *compute_test(const register_tile *r, const tile *test, tile_side side, ir_node *at, ir_node *point)
{
    const gpu_lowering *t = r->t;
    const tile_op *op = r->op;
    scope *s = scope_inside(r->s);
    gpu_bind_position(s, &op->sides[side]->ranges, ir_add(t->g, t->spans[op->sides[side]->number].origin, at),
                      side == SIDE_COLUMNS ? op->spread.lanes : 1);
    gpu_bind_position(s, &op->depth->ranges, ir_add(t->g, t->spans[op->depth->number].origin, point), 1);
    return lower(s, test->held);
}

/* Reads an operand for each of the item's positions, at a point that is `step` of `steps` consecutive ones. `kept`
 * holds, between those, what was read along the fold. */
static void read_operand(const register_tile *r, const tile *operand, ir_node *point, int step, int steps,
                         ir_node **kept, ir_node **values)
{
    const gpu_lowering *t = r->t;
    const tile_op *op = r->op;
    tile_side side = tile_operand_side(op, operand);
    bool depth_major = operand->spans[SIDE_ROWS] == op->depth;
    /* A CPU broadcasts a scalar from memory for nothing. */
    int most = t->l->c->target->vector_bytes ? 1 : VECTOR_BYTES / ir_type_bytes(operand->held->type);
    int lanes = (int)int_gcd(most, depth_major ? op->spread.runs[side] : steps);
    ir_node *run = NULL;
    for (int k = 0; k < gpu_count_along(op, side); k++) {
        ir_node *at = gpu_position(t, op, side, k);
        if (operand->place == TILE_GLOBAL) {
            values[k] = compute_test(r, operand, side, at, point);
        } else if (side == SIDE_COLUMNS && depth_major) {
            values[k] = read_stage(t, operand, point, at, op->spread.lanes);
        } else if (side == SIDE_COLUMNS) {
            ir_node *scalars[IR_MAX_LANES];
            for (int lane = 0; lane < op->spread.lanes; lane++)
                scalars[lane] = read_stage(t, operand, ir_plus(t->g, at, lane), point, 1);
            values[k] = ir_pack(t->g, scalars, op->spread.lanes);
        } else if (depth_major) {
            run = k % lanes ? run : read_stage(t, operand, point, at, lanes);
            values[k] = ir_lane(t->g, run, k % lanes);
        } else {
            kept[k] = step % lanes ? kept[k] : read_stage(t, operand, at, point, lanes);
            values[k] = ir_lane(t->g, kept[k], step % lanes);
        }
        values[k] = ir_cast(t->g, operand->parts.items[0]->type, values[k]);
    }
}

static void add_point(const register_tile *r, const scope *s, ir_node **const *values, ir_node **sums)
{
    const tile_op *op = r->op;
    for (int result = 0; result < gpu_count_vectors(op); result++) {
        int numbers[SIDE_COUNT];
        for (int side = 0, rest = result; side < SIDE_COUNT; rest /= gpu_count_along(op, (tile_side)side++))
            numbers[side] = rest % gpu_count_along(op, (tile_side)side);
        scope *own = scope_inside(s);
        for (int k = 0; k < op->inputs.count; k++)
            if (values[k])
                scope_bind(own, op->inputs.items[k]->parts.items[0],
                           values[k][numbers[tile_operand_side(op, op->inputs.items[k])]]);
        memcpy(sums + result * r->parts, lower_accumulate(own, &op->fold, sums + result * r->parts, NULL),
               (size_t)r->parts * sizeof *sums);
    }
}

/* A loop whose trips each take `steps` of the item's points. With `true_tests` it is inside the limits. */
static ir_node **run_points(const register_tile *r, ir_range points, int steps, const ir_nodes *true_tests,
                            ir_node **sums)
{
    ir_graph *g = r->t->g;
    group_builder *b = r->t->l->b;
    const tile_op *op = r->op;
    int operands = op->inputs.count, slices = op->spread.slices;
    scope *s = scope_inside(r->s);
    ir_node ***values = arena_array(g->pool, ir_node **, 2 * operands), ***kept = values + operands;
    for (int k = 0; k < 2 * operands; k++) {
        const tile *operand = op->inputs.items[k % operands];
        tile_side side = tile_operand_side(op, operand);
        if (true_tests && nodes_contain(true_tests, operand->parts.items[0]))
            scope_bind(s, operand->parts.items[0], ir_bool(g, true));
        else if (side != SIDE_COUNT)
            values[k] = arena_array(g->pool, ir_node *, gpu_count_along(op, side));
    }
    group_statement *loop = group_loop(b, "k", points.lo, points.hi, (int64_t)steps * slices, sums, r->count);
    loop->unroll = 1;
    sums = arena_copy(g->pool, loop->states.items, (size_t)loop->states.count, sizeof *sums);
    ir_node *slice = steps > 1 ? ir_mod(g, b->kernel->local_id, ir_index(g, slices)) : ir_index(g, 0);
    for (int step = 0; step < steps; step++) {
        ir_node *point = ir_plus(g, ir_add(g, loop->range.index, slice), (int64_t)step * slices);
        for (int k = 0; k < operands; k++)
            if (values[k])
                read_operand(r, op->inputs.items[k], point, step, slices > 1 ? 1 : steps, kept[k], values[k]);
        add_point(r, s, values, sums);
    }
    return group_end_loop(b, loop, sums);
}

static ir_node **run_plainly(const register_tile *r, int steps, const ir_nodes *true_tests, ir_node **sums)
{
    ir_graph *g = r->t->g;
    ir_node *count = r->t->spans[r->op->depth->number].count, *done = ir_index(g, 0);
    if (steps > 1) {
        int64_t stride = (int64_t)steps * r->op->spread.slices;
        done = ir_times(g, ir_floordiv(g, count, ir_index(g, stride)), stride);
        sums = run_points(r, (ir_range){.lo = ir_index(g, 0), .hi = done}, steps, true_tests, sums);
    }
    ir_node *slice = ir_mod(g, r->t->l->b->kernel->local_id, ir_index(g, r->op->spread.slices));
    return run_points(r, (ir_range){.lo = ir_add(g, done, slice), .hi = count}, 1, true_tests, sums);
}

static matrix_operand matrix_side(const register_tile *r, int part, tile_side side, ir_node *point)
{
    const tile *factor = factor_of(r->op, part, side);
    const gpu_tile *state = &r->t->tiles[factor->number];
    bool transposed = factor->spans[SIDE_ROWS] == r->op->depth;
    ir_node *own = gpu_warp_corner(r->t, r->op, side);
    ir_node *corner[] = {state->buffer, transposed ? point : own, transposed ? own : point};
    int tiles =
        (int)r->op->spread.registers[side] / fragments_of(r->op->spread.instruction).own[gpu_operand_along(side)];
    return (matrix_operand){state->stage, arena_copy(r->t->g->pool, corner, COUNT_OF(corner), sizeof *corner), tiles,
                            transposed};
}

static int instruction_depth(const tile_op *op)
{
    return fragments_of(op->spread.instruction).depth;
}

/* A stage's spare points are 0, so the instruction may run past the end of the fold. */
static ir_node **run_matrix(const register_tile *r, ir_node *lo, ir_node *hi, int unroll, ir_node **sums)
{
    group_builder *b = r->t->l->b;
    const matrix_instruction *instruction = r->op->spread.instruction;
    int count = count_fragments(r->op), each = count / r->parts;
    group_statement *loop = group_loop(b, "k", lo, hi, instruction_depth(r->op), sums, count);
    loop->unroll = target_runs(r->t->l->c->target, instruction) ? unroll : 1;
    sums = arena_array(r->t->g->pool, ir_node *, count);
    for (int part = 0; part < r->parts; part++) {
        matrix_operand rows = matrix_side(r, part, SIDE_ROWS, loop->range.index);
        matrix_operand columns = matrix_side(r, part, SIDE_COLUMNS, loop->range.index);
        memcpy(sums + part * each,
               group_matrix(b, instruction, rows, columns, loop->states.items + part * each,
                            r->op->matrix == MATRIX_BY_POINTER),
               (size_t)each * sizeof *sums);
    }
    return group_end_loop(b, loop, sums);
}

static ir_node **run_untested(const register_tile *r, const ir_nodes *true_tests, ir_node **sums)
{
    ir_graph *g = r->t->g;
    const tile_op *op = r->op;
    return op->matrix ? run_matrix(r, ir_index(g, 0), ir_index(g, op->depth->size), op->spread.vectors, sums)
                      : run_plainly(r, op->spread.vectors, true_tests, sums);
}

/* The results of the whole group, or under the matrix instruction those of the item's warp. */
static ir_ranges results_box(const register_tile *r)
{
    ir_graph *g = r->t->g;
    ir_ranges box = {0};
    for (tile_side side = 0; side < SIDE_COUNT; side++) {
        const tile_span *span = r->op->sides[side];
        gpu_push_bounds(r->t, span, &box);
        if (!r->op->matrix || span->ranges.count != 1)
            continue;
        ir_range *own = &box.items[box.count - 1];
        own->lo = ir_add(g, own->lo, gpu_warp_corner(r->t, r->op, side));
        own->hi = ir_plus(g, own->lo,
                          r->op->spread.registers[side] *
                              fragments_of(r->op->spread.instruction).items[gpu_operand_along(side)]);
    }
    return box;
}

/* A bound on the fold's index as a position in the piece, from `least` to `most`. */
static ir_node *within_piece(const register_tile *r, ir_node *bound, ir_node *least, ir_node *most)
{
    ir_graph *g = r->t->g;
    ir_node *position = ir_sub(g, lower(scope_inside(r->s), bound), r->t->spans[r->op->depth->number].origin);
    return ir_max(g, ir_min(g, position, most), least);
}

/* The instruction takes its whole steps inside the core, and then plain arithmetic takes the edge on either side. */
static ir_node **run_matrix_edge(const register_tile *r, const ir_ranges *box, ir_range core, ir_node **sums)
{
    ir_graph *g = r->t->g;
    const tile_op *op = r->op;
    const gpu_span *piece = &r->t->spans[op->depth->number];
    int depth = instruction_depth(op);
    ir_node *zero = ir_index(g, 0), *lo = piece->origin, *hi = ir_add(g, lo, piece->count);
    limits_narrow(r->t->l->c, &op->limits, box, &lo, &hi);
    hi = within_piece(r, hi, zero, piece->count);
    lo = within_piece(r, lo, zero, hi);
    ir_node *first = index_round_up(g, core.lo, depth);
    ir_node *end = ir_max(g, ir_times(g, ir_floordiv(g, core.hi, ir_index(g, depth)), depth), first);
    ir_nodes inside = {run_matrix(r, first, end, 1, sums), count_fragments(op), 0};

    group_statement *edges =
        group_loop(r->t->l->b, "edge", zero, ir_index(g, 2), 1, from_fragments(g, op->result, &inside), r->count);
    ir_node *is_before = ir_lt(g, edges->range.index, ir_index(g, 1));
    ir_range edge = {.lo = ir_select(g, is_before, lo, ir_max(g, end, lo)),
                     .hi = ir_select(g, is_before, ir_min(g, first, hi), hi)};
    ir_node **values = group_end_loop(r->t->l->b, edges, run_points(r, edge, 1, NULL, edges->states.items));
    return to_fragments(g, op->result, values, &inside);
}

static ir_node **run_piece(const register_tile *r, const ir_nodes *sums)
{
    ir_graph *g = r->t->g;
    group_builder *b = r->t->l->b;
    const tile_op *op = r->op;
    ir_nodes tests = {0};
    list_each (input, op->inputs)
        if ((*input)->place == TILE_GLOBAL)
            list_push(g->pool, &tests, (*input)->parts.items[0]);
    if (!tests.count)
        return run_untested(r, NULL, sums->items);
    ir_ranges box = results_box(r);
    limits_core found = limits_find_core(r->t->l->c, &op->limits, &box, &tests);
    ir_node *zero = ir_index(g, 0), *size = ir_index(g, op->depth->size);
    ir_range core = {.lo = found.lo ? within_piece(r, found.lo, zero, size) : zero,
                     .hi = found.hi ? within_piece(r, found.hi, zero, size) : size};
    group_statement *branch = group_if(b, ir_and(g, ir_le(g, core.lo, zero), ir_le(g, size, core.hi)));
    group_else(b, branch, run_untested(r, &found.tests, sums->items), sums->count);
    return group_end_if(
        b, branch, op->matrix ? run_matrix_edge(r, &box, core, sums->items) : run_plainly(r, 1, NULL, sums->items));
}

/* Joins a piece's results to what the tile held. */
static void join_piece(const register_tile *r, gpu_lowering *t, ir_node *const *piece)
{
    const tile_op *op = r->op;
    ir_node **held = gpu_values(t, op->result), **joined = arena_array(t->g->pool, ir_node *, r->count);
    for (int k = 0; k < r->count; k += r->parts) {
        scope *s = scope_inside(r->s);
        list_each (input, op->inputs)
            if (tile_operand_side(op, *input) == SIDE_COUNT)
                scope_bind(s, op->scale, gpu_values(t, *input)[k / r->parts / gpu_count_along(op, SIDE_COLUMNS)]);
        memcpy(joined + k, tiles_join(s, op, held + k, piece + k), (size_t)r->parts * sizeof *joined);
    }
    gpu_set_values(t, op->result, joined, r->count);
}

void gpu_lower_contract(const scope *s, gpu_lowering *t, const tile_op *op)
{
    register_tile r = {s, t, op, op->fold.op->count, gpu_count_vectors(op) * op->fold.op->count};
    if (!op->joins && op->depth->source != SPAN_LOOP)
        gpu_start_contraction(t, op);
    ir_nodes piece = op->joins ? neutral_sums(t->g, op) : t->tiles[op->result->number].values;
    piece.items = arena_copy(t->g->pool, run_piece(&r, &piece), (size_t)piece.count, sizeof *piece.items);
    if (op->joins)
        join_piece(&r, t, op->matrix ? from_fragments(t->g, op->result, &piece) : piece.items);
    else
        t->tiles[op->result->number].values = piece;
}
