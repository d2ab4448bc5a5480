/* The launch of a contraction in GPU style: the grid of tiles, the loop over the K tiles, and the epilogue.
 * Its barriers are all written here, unconditional, in loops whose trips are the same for the whole group. */
#include "schedule/contract/gpu.h"

#include "ir/group/collective.h"
#include "lower/fold.h"
#include "lower/long_sum.h"
#include "schedule/outline.h"

#include <string.h>

static ir_node *side_points(ir_graph *g, const gpu_plan *plan, contraction_side side)
{
    return ranges_points(g, plan->form.sides[side].items, plan->form.sides[side].count);
}

static ir_node *side_tiles(ir_graph *g, const gpu_plan *plan, contraction_side side)
{
    return ir_ceildiv(g, side_points(g, plan, side), ir_index(g, plan->tile[side]));
}

static void add_stages(gpu_tiling *t)
{
    const gpu_plan *plan = t->plan;
    arena *pool = t->g->pool;
    for (int k = 0; k < plan->form.operands.count; k++) {
        const gpu_stage *stage = &plan->stages[k];
        group_buffer *buffer = group_add_stage(t->l->b, arena_format(pool, "%s_stage", stage->operand->name),
                                               stage->value->type, &stage->layout);
        buffer->rank = 3;
        memcpy(buffer->extents, (int64_t[]){plan->buffers, stage->layout.rows, stage->layout.columns},
               3 * sizeof *buffer->extents);
        buffer->hand_synchronised = true;
        list_push(pool, &t->stages, (operand_stage){stage->operand->name, buffer});
    }
}

/* The totals of a long sum: an array for each part of the fold, [level, vector, lane]. A large tile's wait in memory.
 */
typedef struct totals {
    const group_buffer **arrays;
    ir_node *zero;
} totals;

enum { TOTAL, REMAINDER };

static void store_totals(const gpu_tiling *t, const totals *kept, int level, int vector, ir_node *const *parts)
{
    ir_node *place[] = {ir_plus(t->g, kept->zero, level), ir_index(t->g, vector),
                        lower_lanes_from(t->l, ir_index(t->g, 0), t->plan->lanes)};
    for (int k = 0; k < t->plan->form.fold.op->count; k++)
        group_store(t->l->b, kept->arrays[k], place, NULL, parts[k]);
}

static ir_node **load_totals(const gpu_tiling *t, const totals *kept, int level, int vector)
{
    ir_node *place[] = {ir_plus(t->g, kept->zero, level), ir_index(t->g, vector),
                        lower_lanes_from(t->l, ir_index(t->g, 0), t->plan->lanes)};
    ir_node **parts = arena_array(t->g->pool, ir_node *, t->plan->form.fold.op->count);
    for (int k = 0; k < t->plan->form.fold.op->count; k++)
        parts[k] = group_load(t->l->b, kept->arrays[k], place, NULL);
    return parts;
}

static totals *begin_totals(const gpu_tiling *t, int levels)
{
    const gpu_plan *plan = t->plan;
    const ir_operator *op = plan->form.fold.op;
    bool in_memory = plan->matrix || gpu_plan_accumulators(plan) >= GPU_LARGE_TILE;
    totals *kept = arena_new(t->g->pool, totals);
    kept->arrays = arena_array(t->g->pool, const group_buffer *, op->count);
    /* An array whose subscripts the driver knows gets registers, even if it is volatile. */
    kept->zero = in_memory ? ir_plus(t->g, launch_setting(t->l, "one", 1), -1) : ir_index(t->g, 0);
    for (int k = 0; k < op->count; k++) {
        group_buffer *array = group_add_buffer(t->l->b, "totals", GROUP_PRIVATE, op->left[k]->type, 3,
                                               (int64_t[]){levels, gpu_tile_vectors(plan), plan->lanes});
        array->is_volatile = in_memory;
        kept->arrays[k] = array;
    }
    for (int k = 0; k < levels * gpu_tile_vectors(plan); k++)
        store_totals(t, kept, k % levels, k / levels, op->neutral);
    return kept;
}

/* Joins the tile's results to the totals, and returns the remainders. */
static ir_node **close_block(const gpu_tiling *t, const totals *kept, ir_node **results)
{
    const ir_operator *op = t->plan->form.fold.op;
    results = arena_copy(t->g->pool, results, (size_t)gpu_tile_vectors(t->plan) * (size_t)op->count, sizeof *results);
    for (int k = 0; k < gpu_tile_vectors(t->plan); k++) {
        ir_node **total = load_totals(t, kept, TOTAL, k);
        sum_close_block(t->l, op, 1, total, results + k * op->count);
        store_totals(t, kept, TOTAL, k, total);
    }
    return results;
}

/* The same where the K tile at `start` is the last of a block, which leaves the loop over K tiles unbroken. */
static ir_node **close_if_full(const gpu_tiling *t, const totals *kept, ir_node *start, ir_node **sums)
{
    ir_graph *g = t->g;
    const gpu_plan *plan = t->plan;
    ir_node *tiles = ir_index(g, clamp((int64_t)SUM_BLOCK * plan->slices / plan->depth, 1, SUM_BLOCK));
    ir_node *place = ir_mod(g, ir_floordiv(g, start, ir_index(g, plan->depth)), tiles);
    group_statement *branch = group_if(t->l->b, ir_eq(g, place, ir_plus(g, tiles, -1)));
    group_else(t->l->b, branch, close_block(t, kept, sums), gpu_tile_sums(plan));
    return group_end_if(t->l->b, branch, sums);
}

static ir_node **add_totals(const gpu_tiling *t, const totals *kept, int level, ir_node **results)
{
    const ir_operator *op = t->plan->form.fold.op;
    ir_node **joined = arena_array(t->g->pool, ir_node *, gpu_tile_vectors(t->plan) * op->count);
    for (int k = 0; k < gpu_tile_vectors(t->plan); k++)
        memcpy(joined + k * op->count, lower_join(t->l, op, load_totals(t, kept, level, k), results + k * op->count),
               (size_t)op->count * sizeof *joined);
    return joined;
}

/* Folds `points` points from `first`. */
static ir_node **run_k_tiles(const scope *s, const gpu_tiling *t, gpu_fill *fill, ir_node *first, ir_node *points)
{
    ir_graph *g = t->g;
    group_builder *b = t->l->b;
    const gpu_plan *plan = t->plan;
    ir_node *zero = ir_index(g, 0);
    ir_node *depth = ir_index(g, plan->depth);
    bool ahead = plan->buffers > 1;
    const totals *kept = plan->blocked && !plan->matrix ? begin_totals(t, 1) : NULL;
    if (ahead) {
        gpu_fill_load(fill, first);
        gpu_fill_store(fill, zero);
    }
    group_statement *loop = group_loop(b, "k_tile", zero, points, plan->depth, gpu_tile_start(t), gpu_tile_sums(plan));
    ir_node *start = loop->range.index;
    ir_node *buffer = ir_mod(g, ir_floordiv(g, start, depth), ir_index(g, plan->buffers));
    gpu_fill_load(fill, ir_plus(g, ir_add(g, first, start), ahead ? plan->depth : 0));
    if (!ahead)
        gpu_fill_store(fill, buffer);
    group_barrier(b); /* which also keeps the driver from putting off the loads until they are stored */
    ir_node *count = plan->whole_k_tiles ? depth : ir_max(g, ir_min(g, ir_sub(g, points, start), depth), zero);
    ir_node **sums = gpu_tile_run(s, t, buffer, count, loop->states.items);
    if (ahead)
        gpu_fill_store(fill, ir_sub(g, ir_index(g, 1), buffer));
    else
        group_barrier(b);
    sums = group_end_loop(b, loop, kept ? close_if_full(t, kept, start, sums) : sums);
    if (ahead)
        group_barrier(b);
    return kept ? add_totals(t, kept, TOTAL, sums) : gpu_tile_results(t, sums);
}

/* The matrix operation's sums are in a form of their own, so each block starts afresh, and its remainder waits. */
static ir_node **run_matrix_blocks(const scope *s, const gpu_tiling *t, gpu_fill *fill, ir_node *first, ir_node *points)
{
    ir_graph *g = t->g;
    int64_t block = round_up(GPU_LONGEST_MATRIX_SUM, t->plan->depth);
    const totals *kept = begin_totals(t, 2);
    group_statement *loop = lower_loop(t->l, "block", ir_index(g, 0), points, block);
    ir_node *length = ir_min(g, ir_sub(g, points, loop->range.index), ir_index(g, block));
    ir_node **results = run_k_tiles(s, t, fill, ir_add(g, first, loop->range.index), length);
    results = close_block(t, kept, add_totals(t, kept, REMAINDER, results));
    for (int k = 0; k < gpu_tile_vectors(t->plan); k++)
        store_totals(t, kept, REMAINDER, k, results + k);
    lower_end_loop(t->l, loop);
    for (int k = 0; k < gpu_tile_vectors(t->plan); k++)
        results[k] = load_totals(t, kept, TOTAL, k)[0];
    return results;
}

/* The values that each index of the sides takes in the tile, or more. */
static ir_ranges tile_box(const gpu_tiling *t)
{
    ir_graph *g = t->g;
    ir_ranges box = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        const ir_ranges *ranges = &t->plan->form.sides[side];
        ir_node *end = ir_min(g, ir_plus(g, t->origins[side], t->plan->tile[side]), t->points[side]);
        list_each (range, *ranges)
            list_push(g->pool, &box, ranges->count > 1 ? *range : (ir_range){range->index, t->origins[side], end});
    }
    return box;
}

static ir_node **run_fold(scope *s, gpu_tiling *t)
{
    ir_graph *g = t->g;
    const contraction *form = &t->plan->form;
    const ir_ranges *depth = &form->fold.ranges;
    ir_ranges box = tile_box(t);
    ir_ranges unbound = tile_box(t);
    list_each (range, *depth)
        list_push(g->pool, &unbound, *range);
    lower_invariants(s, form->fold.condition, unbound.items, unbound.count);
    for (int k = 0; k < form->fold.op->count; k++)
        lower_invariants(s, form->fold.values[k], unbound.items, unbound.count);

    ir_node *lo;
    ir_node *hi;
    contraction_bounds(t->l->c, form, &lo, &hi);
    ir_node *first = lower(s, lo);
    t->fold_end = lower(s, hi);
    contraction_narrow(t->l->c, form, &box, &lo, &hi);
    /* Whole K tiles are skipped, which keeps the fill's vectors aligned. */
    ir_node *skipped = ir_floordiv(g, ir_sub(g, lower(s, lo), first), ir_index(g, t->plan->depth));
    first = ir_add(g, first, ir_times(g, skipped, t->plan->depth));
    ir_node *points = ir_sub(g, ir_min(g, lower(s, hi), t->fold_end), first);

    gpu_fill *fill = gpu_fill_begin(s, t);
    return (t->plan->blocked && t->plan->matrix ? run_matrix_blocks : run_k_tiles)(s, t, fill, first, points);
}

static void join_slices(const gpu_tiling *t, ir_node **results)
{
    const ir_operator *op = t->plan->form.fold.op;
    for (int k = 0; k < gpu_tile_vectors(t->plan) * op->count; k += op->count)
        memcpy(results + k, group_reduce(t->l->b, op, results + k, (group_span){.segment = t->plan->slices}),
               (size_t)op->count * sizeof *results);
}

/* How the epilogue takes a vector of results. */
typedef struct finish {
    int lanes;  /* at a time */
    bool whole; /* they are all inside the columns, or all outside */
} finish;

/* Also proves the alignment of each of its accesses that has it. */
static finish plan_finish(call *c, gpu_plan *plan)
{
    const ir_ranges *columns = &plan->form.sides[SIDE_COLUMNS];
    if (columns->count == 0)
        return (finish){1, true};
    const ir_range *inner = &columns->items[columns->count - 1];
    finish how = {plan->lanes, true};
    while (columns->count > 1 && !alignment_divides(c, inner->hi, how.lanes))
        how.lanes /= 2;
    how.whole = alignment_divides(c, inner->hi, how.lanes);
    if (how.lanes == 1 || !how.whole)
        return how;
    step *work = plan->form.work;
    ir_nodes accesses = step_nodes_of(c, work, IR_FETCH);
    list_each (store, work->stores)
        list_push(c->pool, &accesses,
                  ir_opaque(c->graph, IR_FETCH, store->array->type, store->array, 0,
                            (ir_node *[]){store->offset, store->gate}, 2));
    list_each (access, accesses)
        if (!step_varies(c, (*access)->args[0], plan->form.fold.ranges.items, plan->form.fold.ranges.count) ||
            access >= accesses.items + accesses.count - work->stores.count)
            alignment_prove(c, &(ir_nodes){access, 1, 1}, inner->index, how.lanes, &plan->aligned);
    return how;
}

static void finish_vector(const scope *s, const gpu_tiling *t, finish how, int number, ir_node *const *result)
{
    ir_graph *g = t->g;
    const contraction *form = &t->plan->form;
    ir_node *start = ir_add(g, t->origins[SIDE_COLUMNS], gpu_tile_position(t, SIDE_COLUMNS, number));
    for (int first = 0; first < t->plan->lanes; first += how.lanes) {
        ir_node *column = ir_plus(g, start, first);
        group_statement *inside = group_if(t->l->b, ir_lt(g, column, t->points[SIDE_COLUMNS]));
        scope *own = scope_inside(s);
        gpu_bind_position(own, &form->sides[SIDE_COLUMNS], column, how.lanes);
        if (!how.whole)
            own->mask = ir_lt(g, lower_lanes_from(t->l, column, how.lanes), t->points[SIDE_COLUMNS]);
        ir_node **parts = arena_array(g->pool, ir_node *, form->fold.op->count);
        for (int k = 0; k < form->fold.op->count; k++)
            parts[k] = lower_some_lanes(g, result[k], first, how.lanes);
        scope_bind_fold(own, form->node, parts);
        lower_stores(own, form->work);
        group_end_if(t->l->b, inside, NULL);
    }
}

static void finish_tile(const scope *s, const gpu_tiling *t, finish how, ir_node *const *results)
{
    ir_graph *g = t->g;
    const gpu_plan *plan = t->plan;
    int rows = (int)plan->registers[SIDE_ROWS];
    int vectors = (int)plan->registers[SIDE_COLUMNS] / plan->lanes;
    ir_node *slice = ir_mod(g, t->l->b->kernel->local_id, ir_index(g, plan->slices));
    for (int line = 0; line < plan->registers[SIDE_PLANES] * rows; line++) {
        scope *own = scope_inside(s);
        /* Every slice has the results, and they share the rows out. */
        ir_node *wanted = ir_eq(g, slice, ir_index(g, line % plan->slices));
        for (contraction_side side = SIDE_ROWS; side < SIDE_COUNT; side++) {
            ir_node *within = gpu_tile_position(t, side, side == SIDE_ROWS ? line % rows : line / rows);
            ir_node *position = ir_add(g, t->origins[side], within);
            gpu_bind_position(own, &plan->form.sides[side], position, 1);
            wanted = ir_and(g, wanted, ir_lt(g, position, t->points[side]));
        }
        group_statement *inside = group_if(t->l->b, wanted);
        for (int k = 0; k < vectors; k++)
            finish_vector(own, t, how, k, results + (line * vectors + k) * plan->form.fold.op->count);
        group_end_if(t->l->b, inside, NULL);
    }
}

static void explain(call *c, const gpu_plan *plan)
{
    const int64_t *own = plan->registers;
    call_explain(c, "  %s register tile of %s%lld x %lld results for each item%s%s",
                 plan->form.sides[SIDE_PLANES].count ? "3-D" : "2-D",
                 own[SIDE_PLANES] > 1 ? arena_format(c->pool, "%lld x ", (long long)own[SIDE_PLANES]) : "",
                 (long long)own[SIDE_ROWS], (long long)own[SIDE_COLUMNS], contraction_describe_sides(c, &plan->form),
                 plan->blocked ? "; the fold runs in blocks" : "");
    if (plan->matrix)
        call_explain(c, "  matrix fragments, by %s", c->target->has_native_mma ? "mma.sync" : "its plain twin");
}

static void lower_launch(call *c, gpu_plan *plan, knobs *k)
{
    ir_graph *g = c->graph;
    const ir_ranges *batch = &plan->form.batch;
    finish how = plan_finish(c, plan);
    ir_node *groups = ranges_points(g, batch->items, batch->count);
    for (contraction_side side = 0; side < SIDE_COUNT; side++)
        groups = ir_mul(g, groups, side_tiles(g, plan, side));
    gpu_tiling t = {.plan = plan, .g = g, .l = launch_begin(c, "contract", (int)gpu_plan_items(plan), groups)};
    add_stages(&t);

    scope *s = scope_root(t.l);
    alignment_bind(s, &plan->aligned);
    ir_node *group = t.l->b->kernel->group_id;
    for (contraction_side side = 0; side < SIDE_COUNT; side++) {
        t.points[side] = launch_uniform(t.l, "extent", side_points(g, plan, side));
        t.origins[side] = ir_times(g, launch_take_digit(t.l, &group, side_tiles(g, plan, side)), plan->tile[side]);
    }
    scope_bind_flat(s, batch->items, batch->count, group);

    ir_node **results = run_fold(s, &t);
    if (plan->slices > 1)
        join_slices(&t, results);
    finish_tile(s, &t, how, results);
    stages_choose_layouts(t.l, k, &t.stages, plan->matrix == GPU_MATRIX_POINTER);
    launch_end(t.l);
}

void contract_gpu_lower(call *c, step *work, knobs *k)
{
    gpu_plan plan = gpu_plan_create(c, work, k);
    if (plan.splits > 1)
        contraction_move_to(c, &plan.form, step_split_fold(c, work, plan.form.node, plan.splits));
    explain(c, &plan);
    lower_launch(c, &plan, k);
    if (plan.splits > 1)
        family_schedule_helper(c, work);
}
