/* A task owns a tile of results. For each stretch of the fold it stages the columns' operands, then walks its rows a
 * panel at a time, running the register tile over every block of columns. Each run starts from the neutral element and
 * joins an accumulator tile in local memory. After the last stretch, a panel's results go through the epilogue. */
#include "schedule/contract_cpu.h"

#include "schedule/contract_gpu.h"
#include "schedule/fill.h"
#include "schedule/lower_fold.h"
#include "schedule/outline.h"

#include <string.h>

/* Multiply-adds below which a second core costs more to wake than it saves. */
enum { SMALLEST_SHARED_WORK = 1 << 21, COST_OF_A_READ = 8 };

typedef struct tiling {
    const contract_plan *plan;
    const contraction *form;
    launch *l;
    ir_graph *g;
    axis sides[SIDE_COUNT], depth;
    const group_buffer **stages;       /* for each operand; NULL where it is read directly */
    const group_buffer **accumulators; /* for each part of the fold: [plane, row, column] */
    const group_buffer **squares;      /* likewise, for results on their way through a transposition */

    ir_node *is_first, *is_last; /* of the stretches of the fold */
    axis panel;
    ir_node *panel_row; /* where the panel is in the accumulator tile */
    ir_node *plane;     /* that is being finished */
    axis finishing;     /* the part of the other side that the epilogue walks for each vector */
    ir_node *finishing_start;
} tiling;

static ir_node *side_points(const tiling *t, contraction_side side)
{
    return ranges_points(t->g, t->form->sides[side].items, t->form->sides[side].count);
}

/* The fold's ranges, flattened. */
static void depth_bounds(const tiling *t, ir_node **lo, ir_node **hi)
{
    const ir_ranges *ranges = &t->form->fold.ranges;
    *lo = ranges->items[0].lo;
    *hi = ranges->count == 1 ? ranges->items[0].hi : ranges_points(t->g, ranges->items, ranges->count);
}

/* How the host cuts the sides into tiles. It is computed for each call, so that one program balances every shape. */
typedef struct grid {
    ir_node *blocks[SIDE_COUNT], *tiles[SIDE_COUNT], *tasks;
} grid;

static ir_node *grid_tasks(const tiling *t, const grid *cut)
{
    ir_node *tasks = ranges_points(t->g, t->form->batch.items, t->form->batch.count);
    for (int side = 0; side < SIDE_COUNT; side++)
        tasks = ir_mul(t->g, tasks, cut->tiles[side]);
    return tasks;
}

/* Cuts one side finer, where `wanted` holds, until there are `tasks` tasks or its tiles are single blocks. */
static void refine(const tiling *t, grid *cut, contraction_side side, ir_node *wanted, ir_node *tasks)
{
    ir_graph *g = t->g;
    ir_node *own = cut->tiles[side];
    cut->tiles[side] = ir_index(g, 1);
    ir_node *others = ir_max(g, grid_tasks(t, cut), ir_index(g, 1));
    ir_node *finer = ir_max(g, own, ir_min(g, ir_ceildiv(g, tasks, others), cut->blocks[side]));
    cut->tiles[side] = ir_select(g, wanted, finer, own);
}

static grid make_grid(call *c, const tiling *t)
{
    ir_graph *g = t->g;
    const contract_plan *plan = t->plan;
    grid cut;
    ir_node *work =
        ir_float(g, IR_F32,
                 t->form->operations * call_estimate_points(c, t->form->fold.ranges.items, t->form->fold.ranges.count));
    for (int side = 0; side < SIDE_COUNT; side++) {
        ir_node *points = side_points(t, (contraction_side)side);
        cut.blocks[side] = ir_ceildiv(g, points, ir_index(g, plan->registers[side]));
        cut.tiles[side] = ir_ceildiv(g, cut.blocks[side], ir_index(g, plan->tile[side] / plan->registers[side]));
        work = ir_mul(g, work, ir_cast(g, IR_F32, side == SIDE_ROWS ? ir_plus(g, points, COST_OF_A_READ) : points));
    }
    ir_node *units = ir_index(g, c->target->compute_units);
    ir_node *tasks = grid_tasks(t, &cut);
    ir_node *shared =
        ir_and(g, ir_lt(g, ir_float(g, IR_F32, SMALLEST_SHARED_WORK), work), ir_lt(g, tasks, ir_times(g, units, 16)));
    /* Narrower tiles cost less than shorter ones, which stage the columns more often. */
    ir_node *wide = ir_le(g, ir_times(g, cut.tiles[SIDE_COLUMNS], 2), cut.blocks[SIDE_COLUMNS]);
    ir_node *even = index_round_up(g, tasks, c->target->compute_units);
    refine(t, &cut, SIDE_COLUMNS, ir_and(g, shared, wide), even);
    refine(t, &cut, SIDE_ROWS, shared, even);
    refine(t, &cut, SIDE_COLUMNS, shared, units);
    cut.tasks = grid_tasks(t, &cut);
    return cut;
}

/* Tiles share a side's blocks as evenly as whole blocks allow. */
static void place_side(tiling *t, const grid *cut, contraction_side side, ir_node **task)
{
    static const char *const names[SIDE_COUNT] = {"column_indices", "row_indices", "plane_indices"};
    launch *l = t->l;
    ir_graph *g = t->g;
    int64_t block = t->plan->registers[side];
    axis *along = &t->sides[side];
    along->ranges = t->form->sides[side];
    axis_add_table(l, along, names[side], t->plan->tile[side]);

    ir_node *one = ir_index(g, 1);
    ir_node *limit = ir_index(g, IR_MAX_EXTENT);
    ir_node *tiles = ir_min(g, ir_max(g, cut->tiles[side], one), limit);
    ir_node *most = ir_index(g, t->plan->tile[side] / block);
    ir_node *each =
        launch_uniform(l, "blocks", ir_max(g, ir_min(g, ir_floordiv(g, cut->blocks[side], tiles), most), one));
    ir_node *longer = launch_uniform(l, "longer", ir_mod(g, cut->blocks[side], tiles));
    ir_node *tile = launch_take_digit(l, task, tiles);
    ir_node *origin = ir_times(g, ir_add(g, ir_mul(g, tile, each), ir_min(g, tile, longer)), block);
    ir_node *blocks = ir_min(g, ir_select(g, ir_lt(g, tile, longer), ir_plus(g, each, 1), each), most);
    ir_node *left = ir_sub(g, launch_uniform(l, "extent", side_points(t, side)), origin);
    axis_place(l, along, origin, ir_max(g, ir_min(g, ir_times(g, blocks, block), left), one));
}

static void add_buffers(tiling *t)
{
    const contract_plan *plan = t->plan;
    const contraction *form = t->form;
    arena *pool = t->l->c->pool;
    t->stages = arena_array(pool, const group_buffer *, form->operands.count);
    for (int k = 0; k < form->operands.count; k++) {
        const contraction_operand *operand = &form->operands.items[k];
        if (plan->operands[k].staged)
            t->stages[k] = group_add_stage(t->l->b, arena_format(pool, "%s_stage", operand->name),
                                           plan->operands[k].value->type, &plan->operands[k].layout);
    }
    /* Rows are one vector longer, which keeps a register tile's rows in different sets of the cache. */
    int64_t extents[] = {plan->tile[SIDE_PLANES], plan->tile[SIDE_ROWS], plan->tile[SIDE_COLUMNS] + plan->lanes};
    t->accumulators = arena_array(pool, const group_buffer *, form->fold.op->count);
    t->squares = arena_array(pool, const group_buffer *, form->fold.op->count);
    for (int k = 0; k < form->fold.op->count; k++) {
        ir_type type = form->fold.op->left[k]->type;
        t->accumulators[k] = group_add_buffer(t->l->b, "partial", GROUP_LOCAL, type, 3, extents);
        if (plan->finishes_along_rows)
            t->squares[k] =
                group_add_buffer(t->l->b, "turned", GROUP_LOCAL, type, 2, (int64_t[]){plan->lanes, plan->lanes});
    }
    t->depth.ranges = form->fold.ranges;
    axis_add_table(t->l, &t->depth, "fold_indices", plan->depth);
}

/* Spare lanes are never stored, but stale bits in them could be subnormal, which is slow. */
static void clear_spare_columns(const tiling *t, const group_buffer *stage)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    ir_node *size = t->sides[SIDE_COLUMNS].size;
    int lanes = t->plan->lanes;
    group_statement *columns = lower_loop(l, "spare", index_round_up(g, size, lanes),
                                          index_round_up(g, size, t->plan->registers[SIDE_COLUMNS]), lanes);
    group_statement *rows = lower_loop(l, "row", ir_index(g, 0), t->depth.size, 1);
    group_store(l->b, stage, (ir_node *[]){rows->range.index, lower_lanes_from(l, columns->range.index, lanes)}, NULL,
                ir_const(g, stage->type, (ir_value){0}));
    lower_end_loop(l, rows);
    lower_end_loop(l, columns);
}

static void fill_side(scope *s, const tiling *t, contraction_side side, const axis *along)
{
    for (int k = 0; k < t->form->operands.count; k++) {
        const contraction_operand *operand = &t->form->operands.items[k];
        if (operand->side != side || !t->stages[k])
            continue;
        bool depth_major = t->plan->operands[k].depth_major;
        fill_stage(s, t->stages[k], t->plan->operands[k].value, depth_major ? &t->depth : along,
                   depth_major ? along : &t->depth, t->plan->lanes, false);
        if (side == SIDE_COLUMNS)
            clear_spare_columns(t, t->stages[k]);
    }
}

/* One row, plane or vector of the register tile: where it is in its stage, and a scope with its indices bound. */
typedef struct slice {
    ir_node *position;
    scope *bound;
    ir_node **values; /* of the operands on its side, at the point of the fold at hand */
} slice;

typedef struct register_tile {
    slice *slices[SIDE_COUNT];
    int counts[SIDE_COUNT];
    int results;
} register_tile;

/* Spare rows and planes repeat the last real one, so the body needs no tests. */
static void place_scalars(const scope *s, const tiling *t, register_tile *tile, contraction_side side,
                          const axis *along, ir_node *start)
{
    tile->counts[side] = (int)t->plan->registers[side];
    tile->slices[side] = arena_array(t->l->c->pool, slice, tile->counts[side]);
    for (int k = 0; k < tile->counts[side]; k++) {
        slice *own = &tile->slices[side][k];
        own->position = ir_plus(t->g, start, k);
        if (k > 0)
            own->position = ir_min(t->g, own->position, ir_plus(t->g, along->size, -1));
        own->bound = scope_inside(s);
        axis_bind(own->bound, along, own->position);
    }
}

static void place_vectors(const scope *s, const tiling *t, register_tile *tile, ir_node *start, bool whole)
{
    const axis *columns = &t->sides[SIDE_COLUMNS];
    int lanes = t->plan->lanes;
    tile->counts[SIDE_COLUMNS] = (int)t->plan->registers[SIDE_COLUMNS] / lanes;
    tile->results = tile->counts[SIDE_PLANES] * tile->counts[SIDE_ROWS] * tile->counts[SIDE_COLUMNS];
    tile->slices[SIDE_COLUMNS] = arena_array(t->l->c->pool, slice, tile->counts[SIDE_COLUMNS]);
    for (int k = 0; k < tile->counts[SIDE_COLUMNS]; k++) {
        slice *own = &tile->slices[SIDE_COLUMNS][k];
        own->position = lower_lanes_from(t->l, ir_plus(t->g, start, (int64_t)k * lanes), lanes);
        own->bound = scope_inside(s);
        own->bound->mask = whole ? NULL : ir_lt(t->g, own->position, columns->size);
        if (!columns->table)
            axis_bind(own->bound, columns, own->position);
    }
}

static ir_node *staged_value(const tiling *t, int operand, ir_node *const *place)
{
    ir_node *loaded = group_load(t->l->b, t->stages[operand], place, NULL);
    if (loaded->type == t->form->operands.items[operand].value->type)
        return loaded;
    ir_node *condition = ir_cast(t->g, IR_BOOL, loaded);
    ir_map_put(&t->l->bit_masks, condition, loaded);
    return condition;
}

static void load_operands(const tiling *t, register_tile *tile, ir_node *point)
{
    const contraction *form = t->form;
    for (int side = 0; side < SIDE_COUNT; side++) {
        for (int at = 0; at < tile->counts[side]; at++) {
            slice *own = &tile->slices[side][at];
            own->values = arena_array(t->l->c->pool, ir_node *, form->operands.count);
            for (int k = 0; k < form->operands.count; k++) {
                if ((int)form->operands.items[k].side != side)
                    continue;
                if (t->stages[k]) {
                    bool depth_major = t->plan->operands[k].depth_major;
                    ir_node *place[] = {depth_major ? point : own->position, depth_major ? own->position : point};
                    own->values[k] = staged_value(t, k, place);
                    continue;
                }
                scope *direct = scope_inside(own->bound);
                axis_bind(direct, &t->depth, point);
                own->values[k] = lower(direct, form->operands.items[k].value);
                if (side == SIDE_COLUMNS && t->plan->prefetches && !direct->mask)
                    axis_prefetch(own->bound, &t->depth, ir_plus(t->g, point, t->plan->depth),
                                  form->operands.items[k].value, false);
            }
        }
    }
}

/* Results are numbered plane by plane, then row by row. */
static void slices_of_result(const register_tile *tile, int result, const slice **slices, int *positions)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        positions[side] = result % tile->counts[side];
        slices[side] = &tile->slices[side][positions[side]];
        result /= tile->counts[side];
    }
}

static ir_node **run_register_tile(const scope *s, const tiling *t, register_tile *tile, ir_node *lo, ir_node *hi)
{
    launch *l = t->l;
    const contraction *form = t->form;
    int parts = form->fold.op->count;
    int states = tile->results * parts;
    ir_node **values = arena_array(l->c->pool, ir_node *, states);
    for (int k = 0; k < states; k++)
        values[k] = ir_splat(t->g, form->fold.op->neutral[k % parts], t->plan->lanes);

    group_statement *loop = group_loop(l->b, "k", lo, hi, 1, values, states);
    loop->unroll = t->plan->unroll;
    load_operands(t, tile, loop->range.index);
    scope *shared = scope_inside(s);
    for (int result = 0; result < tile->results; result++) {
        const slice *slices[SIDE_COUNT];
        int positions[SIDE_COUNT];
        slices_of_result(tile, result, slices, positions);
        scope *point = scope_inside(shared);
        for (int k = 0; k < form->operands.count; k++)
            scope_bind(point, form->operands.items[k].value, slices[form->operands.items[k].side]->values[k]);
        memcpy(values + result * parts, lower_accumulate(point, &form->fold, loop->states.items + result * parts, NULL),
               (size_t)parts * sizeof *values);
    }
    return group_end_loop(l->b, loop, values);
}

/* Columns that are read from their array need masks in the last block, and masked loads stream slowly. */
static ir_node **run_on_block(const scope *s, const tiling *t, register_tile *tile, const axis *block, ir_node *start,
                              ir_node *lo, ir_node *hi)
{
    bool direct = false;
    for (int k = 0; k < t->form->operands.count; k++)
        direct |= t->form->operands.items[k].side == SIDE_COLUMNS && !t->stages[k];
    place_vectors(s, t, tile, start, true);
    if (!direct)
        return run_register_tile(s, t, tile, lo, hi);
    group_statement *branch =
        group_if(t->l->b, ir_eq(t->g, block->size, ir_index(t->g, t->plan->registers[SIDE_COLUMNS])));
    ir_node **whole = run_register_tile(s, t, tile, lo, hi);
    group_else(t->l->b, branch, whole, tile->results * t->form->fold.op->count);
    place_vectors(s, t, tile, start, false);
    return group_end_if(t->l->b, branch, run_register_tile(s, t, tile, lo, hi));
}

static void keep_results(const tiling *t, const register_tile *tile, ir_node *row, ir_node **results, bool joins)
{
    const ir_operator *op = t->form->fold.op;
    for (int result = 0; result < tile->results; result++) {
        const slice *slices[SIDE_COUNT];
        int positions[SIDE_COUNT];
        slices_of_result(tile, result, slices, positions);
        ir_node *place[] = {ir_index(t->g, positions[SIDE_PLANES]), ir_plus(t->g, row, positions[SIDE_ROWS]),
                            slices[SIDE_COLUMNS]->position};
        ir_node **values = results + result * op->count;
        if (joins) {
            ir_node **earlier = arena_array(t->l->c->pool, ir_node *, op->count);
            for (int k = 0; k < op->count; k++)
                earlier[k] = group_load(t->l->b, t->accumulators[k], place, NULL);
            values = lower_join(t->l, op, earlier, values);
        }
        for (int k = 0; k < op->count; k++)
            group_store(t->l->b, t->accumulators[k], place, NULL, values[k]);
    }
}

/* Narrows a stretch of the fold to what the results along these axes need, and lowers it. */
static void narrow_depth(scope *s, const tiling *t, const axis *rows, const axis *columns, ir_node **lo, ir_node **hi)
{
    ir_ranges box = {0};
    axis_push_bounds(t->l, &t->sides[SIDE_PLANES], &box);
    axis_push_bounds(t->l, rows, &box);
    axis_push_bounds(t->l, columns, &box);
    contraction_narrow(t->l->c, t->form, &box, lo, hi);
    *lo = lower(s, *lo);
    *hi = lower(s, *hi);
}

static axis block_of(const tiling *t, const axis *along, ir_node *start, int64_t most)
{
    return axis_part(t->l, along, start, ir_min(t->g, ir_sub(t->g, along->size, start), ir_index(t->g, most)));
}

/* A fill would wait for memory, so each run of the register tile first asks for its share of what the next fills will
 * read. The columns' share comes late in the stretch, or it would be evicted again. */
static void prefetch_next_fills(const scope *s, const tiling *t, ir_node *row, ir_node *column)
{
    enum { LATE_ROW_BLOCKS = 16 };
    ir_graph *g = t->g;
    const int64_t *registers = t->plan->registers;
    ir_node *one = ir_index(g, 1);
    ir_node *height = ir_index(g, registers[SIDE_ROWS]);
    ir_node *width = ir_index(g, registers[SIDE_COLUMNS]);
    ir_node *across = ir_max(g, ir_ceildiv(g, t->sides[SIDE_COLUMNS].size, width), one);
    ir_node *block = ir_floordiv(g, column, width);
    ir_node *in_panel = ir_add(g, ir_mul(g, ir_floordiv(g, row, height), across), block);
    axis next_panel = axis_part(t->l, &t->panel, t->panel.size, t->panel.size);

    ir_node *down = ir_max(g, ir_ceildiv(g, t->sides[SIDE_ROWS].size, height), one);
    ir_node *late = ir_min(g, down, ir_index(g, LATE_ROW_BLOCKS));
    ir_node *done = ir_floordiv(g, ir_add(g, ir_sub(g, t->panel.origin, t->sides[SIDE_ROWS].origin), row), height);
    ir_node *in_stretch = ir_add(g, ir_mul(g, ir_sub(g, ir_add(g, done, late), down), across), block);
    axis next_stretch = axis_part(t->l, &t->depth, t->depth.size, t->depth.size);

    for (int k = 0; k < t->form->operands.count; k++) {
        const contraction_operand *operand = &t->form->operands.items[k];
        if (operand->side == SIDE_ROWS && t->stages[k]) {
            ir_node *parts = ir_times(g, across, t->plan->panel / registers[SIDE_ROWS]);
            fill_prefetch(s, operand->value, &next_panel, &t->depth, in_panel, parts);
        } else if (operand->side == SIDE_COLUMNS && t->stages[k]) {
            group_statement *branch =
                group_if(t->l->b, ir_and(g, ir_not(g, t->is_last), ir_le(g, ir_index(g, 0), in_stretch)));
            fill_prefetch(s, operand->value, &t->sides[SIDE_COLUMNS], &next_stretch, in_stretch,
                          ir_mul(g, late, across));
            group_end_if(t->l->b, branch, NULL);
        }
    }
}

static void compute_panel(const scope *s, const tiling *t)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    const int64_t *registers = t->plan->registers;
    ir_node *zero = ir_index(g, 0);
    register_tile tile;
    place_scalars(s, t, &tile, SIDE_PLANES, &t->sides[SIDE_PLANES], zero);
    group_statement *rows = lower_loop(l, "i", zero, t->panel.size, registers[SIDE_ROWS]);
    place_scalars(s, t, &tile, SIDE_ROWS, &t->panel, rows->range.index);
    group_statement *columns = lower_loop(l, "j", zero, t->sides[SIDE_COLUMNS].size, registers[SIDE_COLUMNS]);

    if (t->plan->prefetches)
        prefetch_next_fills(s, t, rows->range.index, columns->range.index);
    axis own_rows = block_of(t, &t->panel, rows->range.index, registers[SIDE_ROWS]);
    axis own_columns = block_of(t, &t->sides[SIDE_COLUMNS], columns->range.index, registers[SIDE_COLUMNS]);
    ir_node *lo = t->depth.origin;
    ir_node *hi = ir_add(g, lo, t->depth.size);
    narrow_depth(scope_inside(s), t, &own_rows, &own_columns, &lo, &hi);
    lo = ir_max(g, ir_sub(g, lo, t->depth.origin), zero);
    hi = ir_min(g, ir_sub(g, hi, t->depth.origin), ir_index(g, t->plan->depth));
    ir_node **results = run_on_block(s, t, &tile, &own_columns, columns->range.index, lo, hi);

    ir_node *row = ir_add(g, t->panel_row, rows->range.index);
    group_statement *branch = group_if(l->b, t->is_first);
    keep_results(t, &tile, row, results, false);
    group_else(l->b, branch, NULL, 0);
    keep_results(t, &tile, row, results, true);
    group_end_if(l->b, branch, NULL);
    lower_end_loop(l, columns);
    lower_end_loop(l, rows);
}

/* Runs the epilogue on one vector at each position of t->finishing. `place` has a gap for that position. */
static void finish_vectors(scope *s, const tiling *t, const group_buffer *const *from, ir_node **place, int gap)
{
    launch *l = t->l;
    const contraction *form = t->form;
    ir_node *start = place[gap];
    group_statement *loop = lower_loop(l, "at", ir_index(t->g, 0), t->finishing.size, 1);
    scope *inner = scope_inside(s);
    axis_bind(inner, &t->finishing, loop->range.index);
    place[gap] = ir_add(t->g, start, loop->range.index);
    ir_node **parts = arena_array(l->c->pool, ir_node *, form->fold.op->count);
    for (int k = 0; k < form->fold.op->count; k++)
        parts[k] = group_load(l->b, from[k], place, NULL);
    scope_bind_fold(inner, form->node, parts);
    lower_stores(inner, form->work);
    lower_end_loop(l, loop);
}

static void finish_along_columns(scope *s, const axis_run *run, void *data)
{
    const tiling *t = data;
    ir_node *place[] = {t->plane, ir_add(t->g, t->panel_row, t->finishing_start),
                        lower_lanes_from(t->l, run->base, run->lanes)};
    finish_vectors(s, t, t->accumulators, place, 1);
}

static void finish_along_rows(scope *s, const axis_run *run, void *data)
{
    const tiling *t = data;
    ir_graph *g = t->g;
    ir_node *lanes = lower_lanes_from(t->l, ir_index(g, 0), run->lanes);
    for (int part = 0; part < t->form->fold.op->count; part++) {
        ir_node *vectors[IR_MAX_LANES];
        for (int k = 0; k < run->lanes; k++) {
            ir_node *place[] = {t->plane, ir_plus(g, ir_add(g, t->panel_row, run->base), k),
                                ir_add(g, t->finishing_start, lanes)};
            vectors[k] = group_load(t->l->b, t->accumulators[part], place, NULL);
        }
        transpose_vectors(g, vectors, run->lanes);
        for (int k = 0; k < run->lanes; k++)
            group_store(t->l->b, t->squares[part], (ir_node *[]){ir_index(g, k), lanes}, NULL, vectors[k]);
    }
    finish_vectors(s, t, t->squares, (ir_node *[]){ir_index(g, 0), lanes}, 0);
}

/* Everything that the epilogue lowers, with the fold left out. */
static ir_nodes epilogue_roots(const tiling *t)
{
    call *c = t->l->c;
    const contraction *form = t->form;
    ir_map without = {.pool = c->pool};
    for (int k = 0; k < form->fold.op->count; k++)
        ir_map_put(&without, ir_part(t->g, form->node, k), form->fold.op->left[k]);
    ir_nodes roots = {0};
    list_each (store, form->work->stores) {
        ir_node *access = ir_opaque(t->g, IR_FETCH, store->array->type, store->array, 0,
                                    (ir_node *[]){store->offset, store->gate}, 2);
        list_push(c->pool, &roots, ir_substitute(t->g, access, &without));
        list_push(c->pool, &roots, ir_substitute(t->g, store->value, &without));
    }
    return roots;
}

static void finish_panel(const scope *s, tiling *t)
{
    launch *l = t->l;
    ir_node *zero = ir_index(t->g, 0);
    bool turned = t->plan->finishes_along_rows;
    const axis *along = turned ? &t->panel : &t->sides[SIDE_COLUMNS];
    const axis *across = turned ? &t->sides[SIDE_COLUMNS] : &t->panel;
    int64_t block = turned ? t->plan->lanes : t->plan->panel < 16 ? t->plan->panel : 8;
    ir_nodes roots = epilogue_roots(t);

    group_statement *planes = lower_loop(l, "plane", zero, t->sides[SIDE_PLANES].size, 1);
    scope *inner = scope_inside(s);
    t->plane = planes->range.index;
    axis_bind(inner, &t->sides[SIDE_PLANES], t->plane);
    group_statement *blocks = lower_loop(l, "start", zero, across->size, block);
    t->finishing_start = blocks->range.index;
    t->finishing = block_of(t, across, t->finishing_start, block);
    axis_each_run(
        inner, along,
        &(run_visitor){t->plan->lanes, roots.items, roots.count, turned ? finish_along_rows : finish_along_columns, t});
    lower_end_loop(l, blocks);
    lower_end_loop(l, planes);
}

static void lower_stretch(scope *s, tiling *t, ir_node *is_only)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    fill_side(s, t, SIDE_COLUMNS, &t->sides[SIDE_COLUMNS]);
    fill_side(s, t, SIDE_PLANES, &t->sides[SIDE_PLANES]);
    group_statement *panels = lower_loop(l, "panel", ir_index(g, 0), t->sides[SIDE_ROWS].size, t->plan->panel);
    scope *inner = scope_inside(s);
    t->panel = block_of(t, &t->sides[SIDE_ROWS], panels->range.index, t->plan->panel);
    /* With one stretch nothing is kept for later, so every panel uses the same few rows, which stay in cache. */
    t->panel_row = ir_select(g, is_only, ir_index(g, 0), panels->range.index);
    fill_side(inner, t, SIDE_ROWS, &t->panel);
    compute_panel(inner, t);
    group_statement *branch = group_if(l->b, t->is_last);
    finish_panel(inner, t);
    group_end_if(l->b, branch, NULL);
    lower_end_loop(l, panels);
}

static void lower_task(scope *s, tiling *t)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    ir_ranges unbound = {0};
    for (int side = 0; side < SIDE_COUNT; side++)
        axis_push_bounds(l, &t->sides[side], &unbound);
    list_each (range, t->form->fold.ranges)
        list_push(l->c->pool, &unbound, *range);
    lower_invariants(s, t->form->fold.condition, unbound.items, unbound.count);
    for (int k = 0; k < t->form->fold.op->count; k++)
        lower_invariants(s, t->form->fold.values[k], unbound.items, unbound.count);

    ir_node *lo;
    ir_node *hi;
    depth_bounds(t, &lo, &hi);
    narrow_depth(s, t, &t->sides[SIDE_ROWS], &t->sides[SIDE_COLUMNS], &lo, &hi);
    /* An empty fold still has one stretch, which leaves the neutral element for the epilogue. */
    ir_node *zero = ir_index(g, 0);
    ir_node *depth = ir_index(g, t->plan->depth);
    ir_node *points = ir_max(g, ir_sub(g, hi, lo), zero);
    group_statement *loop = lower_loop(l, "stretch", zero, ir_max(g, points, ir_index(g, 1)), t->plan->depth);
    ir_node *left = ir_sub(g, points, loop->range.index);
    axis_place(l, &t->depth, ir_add(g, lo, loop->range.index), ir_max(g, ir_min(g, left, depth), zero));
    t->is_first = ir_lt(g, loop->range.index, ir_index(g, 1));
    t->is_last = ir_le(g, left, depth);
    lower_stretch(scope_inside(s), t, ir_le(g, points, depth));
    lower_end_loop(l, loop);
}

static void explain(call *c, const contract_plan *plan)
{
    call_explain(c, "  %s register tile of %d-lane vectors%s", plan->form.sides[SIDE_PLANES].count ? "3-D" : "2-D",
                 plan->lanes, contraction_describe_sides(c, &plan->form));
}

void contract_cpu_lower(call *c, step *work, knobs *k)
{
    contract_plan plan = contract_cpu_plan(c, work, k);
    step *last = NULL;
    if (plan.pieces > 1) {
        last = work;
        contraction_move_to(c, &plan.form, step_split_fold(c, last, plan.form.node, plan.pieces));
    }
    explain(c, &plan);
    tiling t = {.plan = &plan, .form = &plan.form, .g = c->graph};
    grid cut = make_grid(c, &t);
    t.l = launch_begin_tasks(c, "contract", cut.tasks);
    add_buffers(&t);
    ir_node *task = t.l->task;
    for (int side = 0; side < SIDE_COUNT; side++)
        place_side(&t, &cut, (contraction_side)side, &task);
    scope *s = scope_root(t.l);
    scope_bind_flat(s, plan.form.batch.items, plan.form.batch.count, task);
    lower_task(s, &t);
    launch_end(t.l);
    if (last)
        family_schedule_helper(c, last);
}

static const char *const keys[] = {"tile",   "reg",      "planes", "along", "panel",   "stage",
                                   "unroll", "prefetch", "split",  "width", "buffers", "slices",
                                   "turn",   "chunk",    "matrix", "pack",  NULL};
const family contract_family = {
    "contract", keys, {{contract_cpu_judge, contract_cpu_lower}, {contract_gpu_judge, contract_gpu_lower}}};
