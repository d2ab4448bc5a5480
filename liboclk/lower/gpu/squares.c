/* Transposing through stages, in GPU style. A group fills them along the sources, and then stores along the target. An
 * item reads a square of vectors from a stage and transposes it in registers, so every access of both sides and of the
 * stage is a whole vector. */
#include "ir/value/interval.h"
#include "lower/fill.h"
#include "lower/gpu/gpu.h"

enum { MOST_UNROLLED = 8 };

/* The stages' columns run down the sources, and their rows along the target. */
typedef struct transposer {
    const gpu_lowering *t;
    const tile_span *down, *along;
    int lanes;
} transposer;

static transposer transposer_of(const gpu_lowering *t, const tile *stage, int lanes)
{
    return (transposer){t, stage->spans[SIDE_COLUMNS], stage->spans[SIDE_ROWS], lanes};
}

/* Neighbouring items read positions a vector apart. These are kept in neighbouring rows, which a padded or swizzled
 * layout puts on different banks. */
static ir_node *stage_row(const transposer *job, ir_node *position)
{
    ir_graph *g = job->t->g;
    ir_node *lanes = ir_index(g, job->lanes);
    ir_node *band = ir_times(g, ir_mod(g, position, lanes), job->along->size / job->lanes);
    return ir_add(g, band, ir_floordiv(g, position, lanes));
}

/* The items take the cells of a grid in turn. */
typedef struct cell_rounds {
    group_statement *loop;
    ir_node *row, *column, *exists;
} cell_rounds;

static cell_rounds open_rounds(launch *l, int64_t rows, int64_t columns)
{
    ir_graph *g = l->g;
    const group_kernel *kernel = l->b->kernel;
    int64_t rounds = int_ceildiv(rows * columns, kernel->group_size);
    cell_rounds cells = {.loop = lower_loop(l, "round", ir_index(g, 0), ir_index(g, rounds), 1)};
    cells.loop->unroll = rounds <= MOST_UNROLLED ? (int)rounds : 0;
    cells.row = ir_add(g, ir_times(g, cells.loop->range.index, kernel->group_size), kernel->local_id);
    cells.exists = ir_lt(g, cells.row, ir_index(g, rows * columns));
    cells.column = launch_take_digit(l, &cells.row, ir_index(g, columns));
    return cells;
}

static ir_node *index_at(const transposer *job, const tile_span *span, ir_node *position)
{
    return ir_add(job->t->g, job->t->spans[span->number].origin, position);
}

/* Extents are whole vectors, so one test serves all the lanes. */
static ir_node *in_step(scope *s, const transposer *job, ir_node *down, ir_node *along)
{
    ir_graph *g = s->l->g;
    ir_node *first = ir_lt(g, index_at(job, job->down, down), lower(s, job->down->ranges.items[0].hi));
    return ir_and(g, first, ir_lt(g, index_at(job, job->along, along), lower(s, job->along->ranges.items[0].hi)));
}

static scope *scope_at(const scope *s, const transposer *job, ir_node *down, ir_node *along)
{
    scope *inner = scope_inside(s);
    scope_bind(inner, job->down->ranges.items[0].index, index_at(job, job->down, down));
    scope_bind(inner, job->along->ranges.items[0].index, index_at(job, job->along, along));
    return inner;
}

void gpu_fill_bands(scope *s, const gpu_lowering *t, tile_op *const *ops, int count)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    transposer job = transposer_of(t, ops[0]->result, ops[0]->spread.lanes);
    cell_rounds cells = open_rounds(l, job.along->size, job.down->size / job.lanes);
    ir_node *down = ir_times(g, cells.column, job.lanes);
    ir_node *place[] = {stage_row(&job, cells.row), lower_lanes_from(l, down, job.lanes)};
    scope *inner = scope_at(s, &job, place[1], cells.row);
    inner->mask = ir_and(g, cells.exists, in_step(s, &job, down, cells.row));
    for (int k = 0; k < count; k++) /* all the loads come first */
        lower(inner, ops[k]->result->held);
    for (int k = 0; k < count; k++)
        group_store(l->b, t->tiles[ops[k]->result->number].stage, place, cells.exists,
                    lower(inner, ops[k]->result->held));
    lower_end_loop(l, cells.loop);
}

static void lower_square(const scope *s, const transposer *job, const tile_op *op, ir_node *down, ir_node *along)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    scope *rows[IR_MAX_LANES];
    for (int row = 0; row < job->lanes; row++)
        rows[row] = scope_at(s, job, ir_plus(g, down, row), lower_lanes_from(l, along, job->lanes));
    list_each (input, op->inputs) {
        ir_node *square[IR_MAX_LANES];
        for (int lane = 0; lane < job->lanes; lane++) {
            ir_node *place[] = {stage_row(job, ir_plus(g, along, lane)), lower_lanes_from(l, down, job->lanes)};
            square[lane] = group_load(l->b, job->t->tiles[(*input)->number].stage, place, NULL);
        }
        transpose_vectors(g, square, job->lanes);
        for (int row = 0; row < job->lanes; row++)
            scope_bind(rows[row], (*input)->parts.items[0], square[row]);
    }
    for (int row = 0; row < job->lanes; row++)
        lower_stores(rows[row], op->work);
}

void gpu_store_squares(scope *s, const gpu_lowering *t, const tile_op *op)
{
    launch *l = t->l;
    transposer job = transposer_of(t, op->inputs.items[0], op->spread.lanes);
    cell_rounds cells = open_rounds(l, job.down->size / job.lanes, job.along->size / job.lanes);
    ir_node *down = ir_times(l->g, cells.row, job.lanes);
    ir_node *along = ir_times(l->g, cells.column, job.lanes);
    group_statement *branch = group_if(l->b, ir_and(l->g, cells.exists, in_step(s, &job, down, along)));
    lower_square(s, &job, op, down, along);
    group_end_if(l->b, branch, NULL);
    lower_end_loop(l, cells.loop);
}
