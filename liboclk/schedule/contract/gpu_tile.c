/* The register tile in GPU style. Items' runs of rows and vectors of columns are interleaved, so that neighbours read
 * neighbouring chunks of a stage. Under the matrix operation, the instruction's lane layout decides instead. */
#include "schedule/contract/gpu.h"

#include "ir/group/matrix.h"
#include "ir/value/interval.h"
#include "lower/fold.h"

#include <string.h>

enum { ROWS_OF_A_WARP = MATRIX_WARP / MATRIX_QUAD, PAIR = 2 };

/* The register tile's planes, rows, or vectors of columns. */
static int count_along(const gpu_plan *plan, contraction_side side)
{
    return (int)plan->registers[side] / (side == SIDE_COLUMNS ? plan->lanes : 1);
}

int gpu_tile_vectors(const gpu_plan *plan)
{
    return count_along(plan, SIDE_PLANES) * count_along(plan, SIDE_ROWS) * count_along(plan, SIDE_COLUMNS);
}

int gpu_tile_sums(const gpu_plan *plan)
{
    return plan->matrix ? gpu_tile_vectors(plan) / PAIR : gpu_tile_vectors(plan) * plan->form.fold.op->count;
}

/* Consecutive positions of a side that one item has. */
static int run_along(const gpu_plan *plan, contraction_side side)
{
    if (side == SIDE_COLUMNS)
        return plan->lanes;
    int run = 1;
    for (int k = 0; k < plan->form.operands.count; k++) {
        const gpu_stage *stage = &plan->stages[k];
        int own = (int)int_gcd(plan->registers[side], GPU_VECTOR_BYTES / stage->layout.element_bytes);
        run = stage->operand->side == side && stage->depth_major && own > run ? own : run;
    }
    return run;
}

/* The first row or column of the part of the tile that the item's warp has. */
static ir_node *warp_corner(const gpu_tiling *t, contraction_side side)
{
    ir_graph *g = t->g;
    const gpu_plan *plan = t->plan;
    int64_t columns = plan->registers[SIDE_COLUMNS] * MATRIX_QUAD;
    ir_node *warp = ir_floordiv(g, t->l->b->kernel->local_id, ir_index(g, MATRIX_WARP));
    ir_node *across = ir_index(g, plan->tile[SIDE_COLUMNS] / columns);
    if (side == SIDE_COLUMNS)
        return ir_times(g, ir_mod(g, warp, across), columns);
    return ir_times(g, ir_floordiv(g, warp, across), plan->registers[SIDE_ROWS] * ROWS_OF_A_WARP);
}

ir_node *gpu_tile_position(const gpu_tiling *t, contraction_side side, int number)
{
    ir_graph *g = t->g;
    const gpu_plan *plan = t->plan;
    ir_node *item = t->l->b->kernel->local_id;
    if (side == SIDE_PLANES)
        return ir_index(g, number);
    if (plan->matrix) {
        ir_node *quad = ir_index(g, MATRIX_QUAD);
        ir_node *own = side == SIDE_COLUMNS ? ir_times(g, ir_mod(g, item, quad), PAIR)
                                            : ir_mod(g, ir_floordiv(g, item, quad), ir_index(g, ROWS_OF_A_WARP));
        return ir_plus(g, ir_add(g, warp_corner(t, side), own), (int64_t)number * MATRIX_COLUMNS);
    }
    item = ir_floordiv(g, item, ir_index(g, plan->slices));
    ir_node *across = ir_index(g, plan->tile[SIDE_COLUMNS] / plan->registers[SIDE_COLUMNS]);
    item = side == SIDE_COLUMNS ? ir_mod(g, item, across) : ir_floordiv(g, item, across);
    int64_t run = run_along(plan, side);
    int64_t own = side == SIDE_COLUMNS ? number * run : number;
    return ir_plus(g, ir_times(g, item, run), own / run * run * (plan->tile[side] / plan->registers[side]) + own % run);
}

ir_node **gpu_tile_start(const gpu_tiling *t)
{
    const gpu_plan *plan = t->plan;
    const ir_operator *op = plan->form.fold.op;
    ir_node **sums = arena_array(t->g->pool, ir_node *, gpu_tile_sums(plan));
    for (int k = 0; k < gpu_tile_sums(plan); k++)
        sums[k] = plan->matrix
                      ? ir_splat(t->g, ir_int(t->g, matrix_sum_type(plan->stages[0].value->type), 0), MATRIX_SUMS)
                      : ir_splat(t->g, op->neutral[k % op->count], plan->lanes);
    return sums;
}

ir_node **gpu_tile_results(const gpu_tiling *t, ir_node **sums)
{
    const gpu_plan *plan = t->plan;
    if (!plan->matrix)
        return sums;
    int across = count_along(plan, SIDE_COLUMNS);
    ir_node **results = arena_array(t->g->pool, ir_node *, gpu_tile_vectors(plan));
    for (int k = 0; k < gpu_tile_vectors(plan); k++) {
        int row = k / across;
        ir_node *pair = lower_some_lanes(t->g, sums[row / PAIR * across + k % across], row % PAIR * PAIR, PAIR);
        results[k] = ir_cast(t->g, plan->form.fold.op->left[0]->type, pair);
    }
    return results;
}

/* Consecutive columns of a stage, read a chunk at a time. */
static ir_node *read_stage(const gpu_tiling *t, int position, ir_node *buffer, ir_node *row, ir_node *column, int lanes)
{
    const stage_layout *layout = &t->plan->stages[position].layout;
    if (lanes * layout->element_bytes <= layout->chunk_bytes)
        return group_load(t->l->b, t->stages.items[position].buffer,
                          (ir_node *[]){buffer, row, lower_lanes_from(t->l, column, lanes)}, NULL);
    ir_node *low = read_stage(t, position, buffer, row, column, lanes / 2);
    ir_node *high = read_stage(t, position, buffer, row, ir_plus(t->g, column, lanes / 2), lanes / 2);
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane;
    return ir_shuffle(t->g, low, high, picks, lanes);
}

/* Reads an operand for each of the item's positions, at a point that is `step` of `steps` consecutive ones. `kept`
 * holds, between those, what was read along the fold. */
static void read_operand(const gpu_tiling *t, int position, ir_node *buffer, ir_node *point, int step, int steps,
                         ir_node **kept, ir_node **values)
{
    const gpu_plan *plan = t->plan;
    const gpu_stage *stage = &plan->stages[position];
    contraction_side side = stage->operand->side;
    /* A CPU broadcasts a scalar from memory for nothing. */
    int most = t->l->c->target->vector_bytes ? 1 : GPU_VECTOR_BYTES / stage->layout.element_bytes;
    int lanes = (int)int_gcd(most, stage->depth_major ? run_along(plan, side) : steps);
    ir_node *run = NULL;
    for (int k = 0; k < count_along(plan, side); k++) {
        ir_node *at = gpu_tile_position(t, side, k);
        if (side == SIDE_COLUMNS) {
            values[k] = read_stage(t, position, buffer, point, at, plan->lanes);
        } else if (stage->depth_major) {
            run = k % lanes ? run : read_stage(t, position, buffer, point, at, lanes);
            values[k] = ir_lane(t->g, run, k % lanes);
        } else {
            kept[k] = step % lanes ? kept[k] : read_stage(t, position, buffer, at, point, lanes);
            values[k] = ir_lane(t->g, kept[k], step % lanes);
        }
    }
}

static void add_point(const scope *s, const gpu_tiling *t, ir_node **const *values, ir_node **sums)
{
    const gpu_plan *plan = t->plan;
    const contraction *form = &plan->form;
    int parts = form->fold.op->count;
    for (int result = 0; result < gpu_tile_vectors(plan); result++) {
        int numbers[SIDE_COUNT];
        for (int side = 0, rest = result; side < SIDE_COUNT; rest /= count_along(plan, (contraction_side)side++))
            numbers[side] = rest % count_along(plan, (contraction_side)side);
        scope *own = scope_inside(s);
        for (int k = 0; k < form->operands.count; k++)
            scope_bind(own, form->operands.items[k].value, values[k][numbers[form->operands.items[k].side]]);
        memcpy(sums + result * parts, lower_accumulate(own, &form->fold, sums + result * parts, NULL),
               (size_t)parts * sizeof *sums);
    }
}

/* A loop whose trips each take `steps` of the item's points. */
static ir_node **run_points(const scope *s, const gpu_tiling *t, ir_node *buffer, ir_node *lo, ir_node *hi, int steps,
                            ir_node **sums)
{
    ir_graph *g = t->g;
    const gpu_plan *plan = t->plan;
    int operands = plan->form.operands.count;
    ir_node ***values = arena_array(g->pool, ir_node **, 2 * operands);
    ir_node ***kept = values + operands;
    for (int k = 0; k < 2 * operands; k++)
        values[k] = arena_array(g->pool, ir_node *, count_along(plan, plan->stages[k % operands].operand->side));

    group_statement *loop = group_loop(t->l->b, "k", lo, hi, (int64_t)steps * plan->slices, sums, gpu_tile_sums(plan));
    loop->unroll = 1;
    sums = arena_copy(g->pool, loop->states.items, (size_t)loop->states.count, sizeof *sums);
    ir_node *slice = steps > 1 ? ir_mod(g, t->l->b->kernel->local_id, ir_index(g, plan->slices)) : ir_index(g, 0);
    for (int step = 0; step < steps; step++) {
        ir_node *point = ir_plus(g, ir_add(g, loop->range.index, slice), (int64_t)step * plan->slices);
        for (int k = 0; k < operands; k++)
            read_operand(t, k, buffer, point, step, plan->slices > 1 ? 1 : steps, kept[k], values[k]);
        add_point(s, t, values, sums);
    }
    return group_end_loop(t->l->b, loop, sums);
}

static matrix_operand matrix_side(const gpu_tiling *t, contraction_side side, ir_node *buffer, ir_node *point)
{
    int position = t->plan->stages[0].operand->side != side;
    bool transposed = t->plan->stages[position].depth_major;
    ir_node *corner[] = {buffer, transposed ? point : warp_corner(t, side), transposed ? warp_corner(t, side) : point};
    return (matrix_operand){t->stages.items[position].buffer,
                            arena_copy(t->g->pool, corner, COUNT_OF(corner), sizeof *corner),
                            count_along(t->plan, side) / (side == SIDE_ROWS ? PAIR : 1), transposed};
}

/* Every point of the buffer is used, since the fill has made the spare ones 0. */
static ir_node **run_matrix(const gpu_tiling *t, ir_node *buffer, ir_node **sums)
{
    const gpu_plan *plan = t->plan;
    int depth = matrix_depth(plan->stages[0].value->type);
    group_statement *loop =
        group_loop(t->l->b, "k", ir_index(t->g, 0), ir_index(t->g, plan->depth), depth, sums, gpu_tile_sums(plan));
    loop->unroll = t->l->c->target->has_native_mma ? plan->unroll : 1;
    matrix_operand rows = matrix_side(t, SIDE_ROWS, buffer, loop->range.index);
    matrix_operand columns = matrix_side(t, SIDE_COLUMNS, buffer, loop->range.index);
    return group_end_loop(t->l->b, loop,
                          group_matrix(t->l->b, rows, columns, loop->states.items, plan->matrix == GPU_MATRIX_POINTER));
}

ir_node **gpu_tile_run(const scope *s, const gpu_tiling *t, ir_node *buffer, ir_node *count, ir_node **sums)
{
    ir_graph *g = t->g;
    const gpu_plan *plan = t->plan;
    if (plan->matrix)
        return run_matrix(t, buffer, sums);
    ir_node *done = ir_index(g, 0);
    if (plan->unroll > 1) {
        int64_t stride = (int64_t)plan->unroll * plan->slices;
        done = ir_times(g, ir_floordiv(g, count, ir_index(g, stride)), stride);
        sums = run_points(s, t, buffer, ir_index(g, 0), done, plan->unroll, sums);
    }
    ir_node *slice = ir_mod(g, t->l->b->kernel->local_id, ir_index(g, plan->slices));
    return run_points(s, t, buffer, ir_add(g, done, slice), count, 1, sums);
}
