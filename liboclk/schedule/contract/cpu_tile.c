/* The register tile of a contraction in CPU style, and the loops that run it over a panel. */
#include "lower/long_sum.h"
#include "schedule/contract/cpu_tiling.h"

#include <string.h>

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
    contraction_core core; /* lowered, and counted from the K tile's start */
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

static ir_node **run_points(const scope *s, const tiling *t, register_tile *tile, ir_range points, bool in_core,
                            ir_node **so_far)
{
    launch *l = t->l;
    const contraction *form = t->form;
    int parts = form->fold.op->count;
    int states = tile->results * parts;
    ir_node **values = arena_array(l->c->pool, ir_node *, states);
    group_statement *loop = group_loop(l->b, "k", points.lo, points.hi, 1, so_far, states);
    loop->unroll = in_core ? t->plan->unroll : 1;
    load_operands(t, tile, loop->range.index);
    scope *shared = scope_inside(s);
    for (int result = 0; result < tile->results; result++) {
        const slice *slices[SIDE_COUNT];
        int positions[SIDE_COUNT];
        slices_of_result(tile, result, slices, positions);
        scope *point = scope_inside(shared);
        for (int k = 0; k < form->operands.count; k++) {
            const contraction_operand *operand = &form->operands.items[k];
            bool is_known = in_core && tile->core.is_true[k];
            scope_bind(point, operand->value, is_known ? ir_bool(t->g, true) : slices[operand->side]->values[k]);
        }
        memcpy(values + result * parts, lower_accumulate(point, &form->fold, loop->states.items + result * parts, NULL),
               (size_t)parts * sizeof *values);
    }
    return group_end_loop(l->b, loop, values);
}

/* In a triangle, only the few points at which the tile crosses an edge need its tests. */
static ir_node **run_register_tile(const scope *s, const tiling *t, register_tile *tile, ir_node *lo, ir_node *hi)
{
    ir_graph *g = t->g;
    const ir_operator *op = t->form->fold.op;
    ir_node **values = arena_array(t->l->c->pool, ir_node *, tile->results * op->count);
    for (int k = 0; k < tile->results * op->count; k++)
        values[k] = ir_splat(g, op->neutral[k % op->count], t->plan->lanes);
    ir_node *first = tile->core.lo ? ir_max(g, ir_min(g, tile->core.lo, hi), lo) : lo;
    ir_node *end = tile->core.hi ? ir_max(g, ir_min(g, tile->core.hi, hi), first) : hi;
    if (tile->core.lo)
        values = run_points(s, t, tile, (ir_range){.lo = lo, .hi = first}, false, values);
    values = run_points(s, t, tile, (ir_range){.lo = first, .hi = end}, true, values);
    return tile->core.hi ? run_points(s, t, tile, (ir_range){.lo = end, .hi = hi}, false, values) : values;
}

static contraction_core find_core(scope *s, const tiling *t, const ir_ranges *box)
{
    contraction_core core = contraction_find_core(t->l->c, t->form, box);
    core.lo = core.lo ? ir_sub(t->g, lower(s, core.lo), t->depth.origin) : NULL;
    core.hi = core.hi ? ir_sub(t->g, lower(s, core.hi), t->depth.origin) : NULL;
    return core;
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

/* A fill would wait for memory, so each run of the register tile first asks for its share of what the next fills will
 * read. The columns' share comes late in the K tile, or it would be evicted again. */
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
    ir_node *in_k_tile = ir_add(g, ir_mul(g, ir_sub(g, ir_add(g, done, late), down), across), block);
    axis next_k_tile = axis_part(t->l, &t->depth, t->depth.size, t->depth.size);

    for (int k = 0; k < t->form->operands.count; k++) {
        const contraction_operand *operand = &t->form->operands.items[k];
        if (operand->side == SIDE_ROWS && t->stages[k]) {
            ir_node *parts = ir_times(g, across, t->plan->panel / registers[SIDE_ROWS]);
            fill_prefetch(s, operand->value, &next_panel, &t->depth, in_panel, parts);
        } else if (operand->side == SIDE_COLUMNS && t->stages[k]) {
            group_statement *branch =
                group_if(t->l->b, ir_and(g, ir_not(g, t->is_last), ir_le(g, ir_index(g, 0), in_k_tile)));
            fill_prefetch(s, operand->value, &t->sides[SIDE_COLUMNS], &next_k_tile, in_k_tile, ir_mul(g, late, across));
            group_end_if(t->l->b, branch, NULL);
        }
    }
}

void tiling_compute_panel(const scope *s, const tiling *t)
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
    axis own_rows = tiling_block_of(t, &t->panel, rows->range.index, registers[SIDE_ROWS]);
    axis own_columns = tiling_block_of(t, &t->sides[SIDE_COLUMNS], columns->range.index, registers[SIDE_COLUMNS]);
    ir_node *lo = t->depth.origin;
    ir_node *hi = ir_add(g, lo, t->depth.size);
    ir_ranges box = tiling_box(t, &own_rows, &own_columns);
    tiling_narrow_depth(scope_inside(s), t, &box, &lo, &hi);
    lo = ir_max(g, ir_sub(g, lo, t->depth.origin), zero);
    hi = ir_min(g, ir_sub(g, hi, t->depth.origin), ir_index(g, t->plan->depth));
    tile.core = find_core(scope_inside(s), t, &box);

    /* A deep K tile is taken in runs that one accumulator may add up. */
    ir_node *is_first = t->is_first;
    group_statement *runs = NULL;
    if (t->plan->depth > SUM_BLOCK && sum_needs_blocks(t->form->fold.op)) {
        runs = lower_loop(l, "run", zero, ir_max(g, hi, ir_index(g, 1)), SUM_BLOCK);
        is_first = ir_and(g, is_first, ir_lt(g, runs->range.index, ir_index(g, 1)));
        lo = ir_max(g, lo, runs->range.index);
        hi = ir_min(g, hi, ir_plus(g, runs->range.index, SUM_BLOCK));
    }
    ir_node **results = run_on_block(s, t, &tile, &own_columns, columns->range.index, lo, hi);
    ir_node *row = ir_add(g, t->panel_row, rows->range.index);
    group_statement *branch = group_if(l->b, is_first);
    keep_results(t, &tile, row, results, false);
    group_else(l->b, branch, NULL, 0);
    keep_results(t, &tile, row, results, true);
    group_end_if(l->b, branch, NULL);
    if (runs)
        lower_end_loop(l, runs);
    lower_end_loop(l, columns);
    lower_end_loop(l, rows);
}
