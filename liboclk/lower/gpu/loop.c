/* A loop over the pieces of a span, in GPU style. The fills that open its body are pipelined here. With N buffers they
 * run N - 1 trips ahead, and a trip has one barrier:
 *
 *     load the piece N - 1 ahead into registers
 *     await all but N - 2 batches of copies; barrier
 *     start the copies of that piece, into the buffer that the last trip read
 *     the rest of the body
 *     store the registers in that buffer
 *
 * Only an asynchronous loop has copies. Barriers are unconditional, in a loop whose trips are the same for the whole
 * group. The tiles that it carries are its states. */
#include "ir/group/collective.h"
#include "lower/gpu/totals.h"
#include "lower/limits.h"

#include <string.h>

typedef struct pipeline {
    scope *s;
    gpu_lowering *t;
    const tile_op *op;
    const tile_op *contraction; /* whose result is that of all the trips, if any */
    int fill_count, buffers;
    bool is_async;
    gpu_fills *fills;
} pipeline;

static ir_nodes carried_values(const pipeline *pipe)
{
    ir_nodes values = {0};
    list_each (carried, pipe->op->carried)
        list_each (value, pipe->t->tiles[(*carried)->number].values)
            list_push(pipe->t->g->pool, &values, *value);
    return values;
}

static void take_carried(const pipeline *pipe, ir_node *const *values)
{
    list_each (carried, pipe->op->carried) {
        ir_nodes *own = &pipe->t->tiles[(*carried)->number].values;
        own->items = arena_copy(pipe->t->g->pool, values, (size_t)own->count, sizeof *values);
        values += own->count;
    }
}

static void set_result(const pipeline *pipe, ir_node *const *values)
{
    const tile_op *op = pipe->contraction;
    gpu_set_values(pipe->t, op->result, values, gpu_count_vectors(op) * op->fold.op->count);
}

/* Closes a block of a long sum where the trip at `start` is its last, which leaves the loop unbroken. */
static void close_if_full(const pipeline *pipe, const totals *kept, ir_node *start)
{
    ir_graph *g = pipe->t->g;
    group_builder *b = pipe->t->l->b;
    const ir_nodes *sums = &pipe->t->tiles[pipe->contraction->result->number].values;
    ir_node *trips = ir_index(g, pipe->contraction->block);
    ir_node *place = ir_mod(g, ir_floordiv(g, start, ir_index(g, pipe->op->depth->size)), trips);
    group_statement *branch = group_if(b, ir_eq(g, place, ir_plus(g, trips, -1)));
    group_else(b, branch, totals_close_block(kept, sums->items), sums->count);
    set_result(pipe, group_end_if(b, branch, sums->items));
}

static ir_ranges grid_box(const gpu_lowering *t)
{
    ir_ranges box = {0};
    list_each (span, t->p->grid)
        gpu_push_bounds(t, *span, &box);
    return box;
}

/* The start of the first piece from `start` on that the loop's mask does not rule out, or `points`. */
static ir_node *skip_masked(const pipeline *pipe, ir_node *first, ir_node *start, ir_node *points)
{
    gpu_lowering *t = pipe->t;
    ir_graph *g = t->g;
    const tile_span *span = pipe->op->depth;
    group_statement *loop = group_loop(t->l->b, "masked", start, points, span->size, &points, 1);
    loop->condition = ir_le(g, points, loop->states.items[0]);
    t->spans[span->number].origin = ir_add(g, first, loop->range.index);
    ir_ranges box = grid_box(t);
    gpu_push_bounds(t, span, &box);
    ir_node *counts = lower(scope_inside(pipe->s), limits_may_hold(t->l->c, pipe->op->limits.mask, &box));
    ir_node *found = group_end_loop(t->l->b, loop, (ir_node *[]){ir_select(g, counts, loop->range.index, points)})[0];
    /* A state has no interval, so give it one. */
    ir_node *pieces = ir_ceildiv(g, ir_max(g, ir_min(g, found, points), ir_index(g, 0)), ir_index(g, span->size));
    return ir_times(g, pieces, span->size);
}

/* `starts` are those of this trip's piece and of the ones after it, one for each buffer. */
static void run_trip(const pipeline *pipe, ir_node *first, ir_node *trip, ir_node *const *starts, ir_node *points)
{
    gpu_lowering *t = pipe->t;
    ir_graph *g = t->g;
    const tile_op *op = pipe->op;
    int ahead = pipe->buffers - 1;
    ir_node *size = ir_index(g, op->depth->size), *buffers = ir_index(g, pipe->buffers);
    ir_node *buffer = ir_mod(g, trip, buffers), *filled = ir_add(g, first, starts[ahead]);
    ir_node *spare = ahead == 1 ? ir_sub(g, ir_index(g, 1), buffer) : ir_mod(g, ir_plus(g, trip, ahead), buffers);
    gpu_span *own = &t->spans[op->depth->number];
    own->origin = ir_add(g, first, starts[0]);
    gpu_fills_load(pipe->fills, filled);
    if (!ahead)
        gpu_fills_store(pipe->fills, buffer);
    if (pipe->is_async)
        group_await(t->l->b, ahead - 1);
    if (pipe->fill_count)
        group_barrier(t->l->b); /* which also keeps the driver from putting off the loads until they are stored */
    gpu_fills_copy(pipe->fills, filled, spare);
    own->count = op->is_all_whole ? size : ir_max(g, ir_min(g, ir_sub(g, points, starts[0]), size), ir_index(g, 0));
    for (int k = 0; k < op->body.count; k++) {
        if (k < pipe->fill_count)
            t->tiles[op->body.items[k]->result->number].buffer = buffer;
        else
            gpu_lower_operation(scope_inside(pipe->s), t, op->body.items[k]);
    }
    if (ahead)
        gpu_fills_store(pipe->fills, spare);
    else if (pipe->fill_count)
        group_barrier(t->l->b);
}

/* Fills all the buffers but one, and returns the starts for the first trip. Each piece's copies are a batch. */
static ir_node **run_prologue(const pipeline *pipe, ir_node *first, ir_node *points)
{
    ir_graph *g = pipe->t->g;
    ir_node **starts = arena_array(g->pool, ir_node *, pipe->buffers);
    for (int k = 0; k < pipe->buffers; k++) {
        starts[k] = k ? ir_plus(g, starts[k - 1], pipe->op->depth->size) : ir_index(g, 0);
        if (pipe->op->limits.mask)
            starts[k] = skip_masked(pipe, first, starts[k], points);
        if (k == pipe->buffers - 1)
            break;
        if (k && pipe->is_async)
            group_await(pipe->t->l->b, pipe->buffers - 2);
        gpu_fills_copy(pipe->fills, ir_add(g, first, starts[k]), ir_index(g, k));
        gpu_fills_load(pipe->fills, ir_add(g, first, starts[k]));
        gpu_fills_store(pipe->fills, ir_index(g, k));
    }
    return starts;
}

/* A state has no interval, so this gives one to a start that the loop carries. */
static ir_node *bounded_start(const pipeline *pipe, ir_node *state, ir_node *points)
{
    ir_graph *g = pipe->t->g;
    ir_node *size = ir_index(g, pipe->op->depth->size);
    return ir_mul(g, ir_floordiv(g, ir_max(g, ir_min(g, state, points), ir_index(g, 0)), size), size);
}

/* Under a mask the loop carries its own starts, since a barrier may not stand under an `if`. */
static void run_trips(const pipeline *pipe, ir_node *first, ir_node *points)
{
    gpu_lowering *t = pipe->t;
    ir_graph *g = t->g;
    group_builder *b = t->l->b;
    const tile_op *op = pipe->op, *contraction = pipe->contraction;
    int64_t size = op->depth->size;
    int carried_starts = op->limits.mask ? pipe->buffers : 0;
    const totals *kept =
        contraction && contraction->block && !contraction->matrix ? totals_begin(t, contraction) : NULL;
    ir_node **starts = run_prologue(pipe, first, points);
    if (contraction)
        gpu_start_contraction(t, contraction);
    ir_nodes states = carried_values(pipe);
    for (int k = 0; k < carried_starts; k++)
        list_push(g->pool, &states, starts[k]);
    group_statement *loop = group_loop(b, "k_tile", ir_index(g, 0), points, size, states.items, states.count);
    take_carried(pipe, loop->states.items);
    int first_start = states.count - carried_starts;
    if (carried_starts)
        loop->condition = ir_lt(g, loop->states.items[first_start], points);
    for (int k = 0; k < pipe->buffers; k++)
        starts[k] = carried_starts ? bounded_start(pipe, loop->states.items[first_start + k], points)
                                   : ir_plus(g, loop->range.index, k * size);
    run_trip(pipe, first, ir_floordiv(g, loop->range.index, ir_index(g, size)), starts, points);
    if (kept)
        close_if_full(pipe, kept, starts[0]);
    states = carried_values(pipe);
    for (int k = 1; k <= carried_starts; k++)
        list_push(g->pool, &states,
                  k < carried_starts ? loop->states.items[first_start + k]
                                     : skip_masked(pipe, first, ir_plus(g, starts[k - 1], size), points));
    take_carried(pipe, group_end_loop(b, loop, states.items));
    if (pipe->is_async)
        group_await(b, 0);
    if (pipe->buffers > 1)
        group_barrier(b);
    if (kept)
        set_result(pipe, totals_add(kept, LEVEL_TOTAL, gpu_values(t, contraction->result)));
}

/* The matrix instruction's sums are in a form of their own, so each block starts afresh, and its remainder waits. */
static void run_matrix_blocks(const pipeline *pipe, ir_node *first, ir_node *points)
{
    gpu_lowering *t = pipe->t;
    ir_graph *g = t->g;
    int64_t block = pipe->contraction->block * pipe->op->depth->size;
    const totals *kept = totals_begin(t, pipe->contraction);
    group_statement *loop = lower_loop(t->l, "block", ir_index(g, 0), points, block);
    run_trips(pipe, ir_add(g, first, loop->range.index),
              ir_min(g, ir_sub(g, points, loop->range.index), ir_index(g, block)));
    ir_node **results = totals_add(kept, LEVEL_REMAINDER, gpu_values(t, pipe->contraction->result));
    totals_store(kept, LEVEL_REMAINDER, totals_close_block(kept, results));
    lower_end_loop(t->l, loop);
    set_result(pipe, totals_load(kept, LEVEL_TOTAL));
}

/* Sets the span's end, and finds the points that the group needs. */
static void find_points(const pipeline *pipe, ir_node **first, ir_node **points)
{
    gpu_lowering *t = pipe->t;
    ir_graph *g = t->g;
    const tile_op *op = pipe->op;
    gpu_span *own = &t->spans[op->depth->number];
    if (op->depth->whole) {
        const gpu_span *whole = &t->spans[op->depth->whole->number];
        own->end = whole->end;
        *first = whole->origin;
        *points = whole->count;
        return;
    }
    ir_ranges box = grid_box(t);
    ir_node *lo = op->lo, *hi = op->hi;
    *first = lower(pipe->s, lo);
    own->end = lower(pipe->s, hi);
    limits_narrow(t->l->c, &op->limits, &box, &lo, &hi);
    /* Whole pieces are skipped, which keeps the fills' vectors aligned. */
    int64_t unit = op->depth->unit > 1 ? op->depth->unit : op->depth->size;
    ir_node *skipped = ir_floordiv(g, ir_sub(g, lower(pipe->s, lo), *first), ir_index(g, unit));
    *first = ir_add(g, *first, ir_times(g, skipped, unit));
    *points = ir_sub(g, ir_min(g, lower(pipe->s, hi), own->end), *first);
}

static void join_slices(const pipeline *pipe)
{
    const tile_op *op = pipe->contraction;
    ir_nodes *results = &pipe->t->tiles[op->result->number].values;
    for (int k = 0; k < results->count; k += op->fold.op->count)
        memcpy(results->items + k,
               group_reduce(pipe->t->l->b, op->fold.op, results->items + k, (group_span){.segment = op->spread.slices}),
               (size_t)op->fold.op->count * sizeof *results->items);
}

void gpu_lower_loop(scope *s, gpu_lowering *t, const tile_op *loop)
{
    pipeline pipe = {s, t, loop, tile_loop_contraction(loop), .buffers = 1};
    if (loop->buffers > 1 && loop->body.items[0]->kind == TILE_FILL) {
        pipe.buffers = loop->buffers;
        pipe.is_async = loop->is_async;
    }
    for (; loop->body.items[pipe.fill_count]->kind == TILE_FILL; pipe.fill_count++) {
        group_buffer *stage = t->tiles[loop->body.items[pipe.fill_count]->result->number].stage;
        stage->extents[0] = pipe.buffers;
        stage->hand_synchronised = true;
    }
    ir_node *first, *points;
    find_points(&pipe, &first, &points);
    pipe.fills = gpu_fills_begin(s, t, loop->body.items, pipe.fill_count, loop);
    const tile_op *contraction = pipe.contraction;
    (contraction && contraction->block && contraction->matrix ? run_matrix_blocks : run_trips)(&pipe, first, points);
    if (contraction && contraction->spread.slices > 1)
        join_slices(&pipe);
}
