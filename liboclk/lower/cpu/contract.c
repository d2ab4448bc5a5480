/* A contraction in CPU style: the register tile, and the loops that run it over the sides. Each run starts from the
 * neutral element, and then joins the result in local memory. */
#include "lower/cpu/cpu.h"
#include "lower/fold.h"
#include "lower/long_sum.h"
#include "target/fitted.h"

#include <string.h>

/* One row, plane or vector of the register tile: where it is in its span, and a scope with its indices bound. */
typedef struct slice {
    ir_node *position;
    scope *bound;
    ir_node **values; /* of the inputs on its side, at the point of the fold at hand */
} slice;

typedef struct register_tile {
    const scope *s;
    const cpu_lowering *t;
    const tile_op *op;
    axis sides[SIDE_COUNT], depth;
    slice *slices[SIDE_COUNT];
    int counts[SIDE_COUNT];
    int results;
} register_tile;

/* Spare rows and planes repeat the last real one, so the body needs no tests. */
static void place_scalars(register_tile *r, tile_side side, ir_node *start)
{
    ir_graph *g = r->t->g;
    r->counts[side] = (int)r->op->spread.registers[side];
    r->slices[side] = arena_array(g->pool, slice, r->counts[side]);
    for (int k = 0; k < r->counts[side]; k++) {
        slice *own = &r->slices[side][k];
        own->position = ir_plus(g, start, k);
        if (k > 0)
            own->position = ir_min(g, own->position, ir_plus(g, r->sides[side].size, -1));
        own->bound = scope_inside(r->s);
        axis_bind(own->bound, &r->sides[side], own->position);
    }
}

static void place_vectors(register_tile *r, ir_node *start, bool whole)
{
    ir_graph *g = r->t->g;
    const axis *columns = &r->sides[SIDE_COLUMNS];
    int lanes = r->op->spread.lanes;
    r->counts[SIDE_COLUMNS] = (int)r->op->spread.registers[SIDE_COLUMNS] / lanes;
    r->results = r->counts[SIDE_PLANES] * r->counts[SIDE_ROWS] * r->counts[SIDE_COLUMNS];
    r->slices[SIDE_COLUMNS] = arena_array(g->pool, slice, r->counts[SIDE_COLUMNS]);
    for (int k = 0; k < r->counts[SIDE_COLUMNS]; k++) {
        slice *own = &r->slices[SIDE_COLUMNS][k];
        own->position = lower_lanes_from(r->t->l, ir_plus(g, start, (int64_t)k * lanes), lanes);
        own->bound = scope_inside(r->s);
        own->bound->mask = whole ? NULL : ir_lt(g, own->position, columns->size);
        if (!columns->table)
            axis_bind(own->bound, columns, own->position);
    }
}

/* What a direct operand loads for a point of the fold alone, such as a page's number, serves all its slices. */
static void share_lookups(scope *direct, scope *at_point, const tile *operand, const axis *side)
{
    call *c = direct->l->c;
    ir_nodes fetches = nodes_of(c, operand->held, IR_FETCH);
    list_each (fetch, fetches)
        if (!nodes_of(c, operand->held, IR_PART).count &&
            !step_varies(c, *fetch, side->ranges.items, side->ranges.count))
            scope_bind(direct, *fetch, lower(at_point, *fetch));
}

static ir_node *load_operand(const register_tile *r, const tile *operand, tile_side side, const slice *own,
                             ir_node *point, scope *at_point)
{
    if (operand->place != TILE_GLOBAL) {
        cpu_point at = {r->op, .depth = point};
        at.sides[side] = own->position;
        return cpu_load(r->t, operand, &at)[0];
    }
    scope *direct = scope_inside(own->bound);
    axis_bind(direct, &r->depth, point);
    share_lookups(direct, at_point, operand, &r->sides[side]);
    ir_node *value = lower(direct, operand->held);
    if (side == SIDE_COLUMNS && r->op->prefetches && !direct->mask)
        axis_prefetch(own->bound, &r->depth, ir_plus(r->t->g, point, r->op->depth->size), operand->held, false);
    return value;
}

static void load_operands(const register_tile *r, ir_node *point)
{
    const tiles *inputs = &r->op->inputs;
    scope *at_point = scope_inside(r->s);
    axis_bind(at_point, &r->depth, point);
    for (tile_side side = 0; side < SIDE_COUNT; side++) {
        for (int at = 0; at < r->counts[side]; at++) {
            slice *own = &r->slices[side][at];
            own->values = arena_array(r->t->g->pool, ir_node *, inputs->count);
            for (int k = 0; k < inputs->count; k++)
                if (tile_operand_side(r->op, inputs->items[k]) == side)
                    own->values[k] = load_operand(r, inputs->items[k], side, own, point, at_point);
        }
    }
}

/* Results are numbered plane by plane, then row by row. */
static void numbers_of_result(const register_tile *r, int result, int *numbers)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        numbers[side] = result % r->counts[side];
        result /= r->counts[side];
    }
}

/* Joins the terms of `fold` at one point to every result. Operands that it does not use are loaded, and removed as
 * dead. `runs` are the results of the operation's run, if the fold holds that. */
static ir_node **take_point(const register_tile *r, const ir_fold *fold, ir_node *at, const ir_nodes *true_tests,
                            ir_node **runs, ir_node **so_far)
{
    launch *l = r->t->l;
    const tile_op *op = r->op;
    int parts = fold->op->count;
    ir_node **values = arena_array(l->c->pool, ir_node *, r->results * parts);
    load_operands(r, at);
    scope *shared = scope_inside(r->s);
    for (int result = 0; result < r->results; result++) {
        int numbers[SIDE_COUNT];
        numbers_of_result(r, result, numbers);
        scope *point = scope_inside(shared);
        for (int k = 0; k < op->inputs.count; k++) {
            ir_node *operand = op->inputs.items[k]->parts.items[0];
            tile_side side = tile_operand_side(op, op->inputs.items[k]);
            if (true_tests && nodes_contain(true_tests, operand))
                scope_bind(point, operand, ir_bool(l->g, true));
            else if (side != SIDE_COUNT)
                scope_bind(point, operand, r->slices[side][numbers[side]].values[k]);
        }
        if (runs)
            scope_bind_fold(point, op->run, runs + result);
        memcpy(values + result * parts, lower_accumulate(point, fold, so_far + result * parts, NULL),
               (size_t)parts * sizeof *values);
    }
    return values;
}

static ir_node **neutral_results(const register_tile *r, const ir_operator *op)
{
    ir_node **values = arena_array(r->t->g->pool, ir_node *, r->results * op->count);
    for (int k = 0; k < r->results * op->count; k++)
        values[k] = ir_splat(r->t->g, op->neutral[k % op->count], r->op->spread.lanes);
    return values;
}

static ir_node **sum_run(const register_tile *r, ir_node *first)
{
    launch *l = r->t->l;
    ir_fold run = ir_fold_of(l->c->pool, r->op->run);
    const ir_range *range = run.ranges.items;
    group_statement *loop = group_loop(l->b, "k", range->lo, range->hi, 1, neutral_results(r, run.op), r->results);
    loop->unroll = 1;
    return group_end_loop(l->b, loop,
                          take_point(r, &run, ir_add(l->g, first, loop->range.index), NULL, NULL, loop->states.items));
}

static ir_node **run_points(void *data, ir_range points, const ir_nodes *true_tests, ir_node **so_far)
{
    const register_tile *r = data;
    launch *l = r->t->l;
    const tile_op *op = r->op;
    group_statement *loop = group_loop(l->b, "k", points.lo, points.hi, op->run ? op->run->args[2]->value.i : 1, so_far,
                                       r->results * op->fold.op->count);
    loop->unroll = true_tests ? op->spread.vectors : 1;
    ir_node **runs = op->run ? sum_run(r, loop->range.index) : NULL;
    return group_end_loop(l->b, loop,
                          take_point(r, &op->fold, loop->range.index, true_tests, runs, loop->states.items));
}

static ir_node **run_register_tile(register_tile *r, const cpu_interval *points)
{
    return cpu_run_interval(r->t->g, points, run_points, r, neutral_results(r, r->op->fold.op));
}

/* Columns that are read from their array need masks in the last block, and masked loads stream slowly. */
static ir_node **run_on_block(register_tile *r, const axis *block, ir_node *start, const cpu_interval *points)
{
    launch *l = r->t->l;
    bool direct = false;
    list_each (input, r->op->inputs)
        direct |= (*input)->place == TILE_GLOBAL && tile_operand_side(r->op, *input) == SIDE_COLUMNS &&
                  nodes_of(l->c, (*input)->held, IR_FETCH).count;
    place_vectors(r, start, true);
    if (!direct)
        return run_register_tile(r, points);
    group_statement *branch =
        group_if(l->b, ir_eq(l->g, block->size, ir_index(l->g, r->op->spread.registers[SIDE_COLUMNS])));
    ir_node **whole = run_register_tile(r, points);
    group_else(l->b, branch, whole, r->results * r->op->fold.op->count);
    place_vectors(r, start, false);
    return group_end_if(l->b, branch, run_register_tile(r, points));
}

static void keep_results(const register_tile *r, ir_node *row, ir_node **results, bool joins)
{
    ir_graph *g = r->t->g;
    const tile_op *op = r->op;
    /* A scale has one side, and is loaded once for each slice of that. */
    tile_side side = SIDE_COLUMNS;
    list_each (input, op->inputs)
        if (tile_operand_side(op, *input) == SIDE_COUNT && (*input)->spans[SIDE_COLUMNS] == op->sides[SIDE_ROWS])
            side = SIDE_ROWS;
    scope **scaled = arena_array(g->pool, scope *, r->counts[side]);
    for (int result = 0; result < r->results; result++) {
        int numbers[SIDE_COUNT];
        numbers_of_result(r, result, numbers);
        cpu_point at = {op,
                        {r->slices[SIDE_COLUMNS][numbers[SIDE_COLUMNS]].position, ir_plus(g, row, numbers[SIDE_ROWS]),
                         ir_index(g, numbers[SIDE_PLANES])},
                        NULL};
        scope **own = &scaled[numbers[side]];
        if (!*own) {
            *own = scope_inside(r->s);
            list_each (input, op->inputs)
                if (tile_operand_side(op, *input) == SIDE_COUNT)
                    cpu_bind_tile(*own, r->t, *input, &at);
        }
        ir_node **values = results + result * op->fold.op->count;
        cpu_store(r->t, op->result, &at,
                  joins ? tiles_join(*own, op, cpu_load(r->t, op->result, &at), values) : values);
    }
}

/* A fill would wait for memory, so each run of the register tile first asks for its share of what the next fills will
 * read. The columns' share comes late in the K tile, or it would be evicted again. */
static void prefetch_next_fills(const register_tile *r, ir_node *row, ir_node *column)
{
    enum { LATE_ROW_BLOCKS = 16 };
    launch *l = r->t->l;
    ir_graph *g = l->g;
    const tile_op *op = r->op;
    const int64_t *registers = op->spread.registers;
    const axis *panel = &r->sides[SIDE_ROWS], *columns = &r->sides[SIDE_COLUMNS];
    axis all_rows = cpu_axis(r->t, op->result->spans[SIDE_ROWS]);
    ir_node *one = ir_index(g, 1);
    ir_node *height = ir_index(g, registers[SIDE_ROWS]);
    ir_node *width = ir_index(g, registers[SIDE_COLUMNS]);
    ir_node *across = ir_max(g, ir_ceildiv(g, columns->size, width), one);
    ir_node *block = ir_floordiv(g, column, width);
    ir_node *in_panel = ir_add(g, ir_mul(g, ir_floordiv(g, row, height), across), block);
    axis next_panel = axis_part(l, panel, panel->size, panel->size);

    ir_node *down = ir_max(g, ir_ceildiv(g, all_rows.size, height), one);
    ir_node *late = ir_min(g, down, ir_index(g, LATE_ROW_BLOCKS));
    ir_node *done = ir_floordiv(g, ir_add(g, ir_sub(g, panel->origin, all_rows.origin), row), height);
    ir_node *in_k_tile = ir_add(g, ir_mul(g, ir_sub(g, ir_add(g, done, late), down), across), block);
    axis next_k_tile = axis_part(l, &r->depth, r->depth.size, r->depth.size);

    list_each (input, op->inputs) {
        tile_side side = (*input)->place == TILE_STAGE ? tile_operand_side(op, *input) : SIDE_COUNT;
        ir_node *value = (*input)->parts.items[0];
        if (side == SIDE_ROWS) {
            ir_node *parts = ir_times(g, across, op->sides[SIDE_ROWS]->size / registers[SIDE_ROWS]);
            fill_prefetch(r->s, value, &next_panel, &r->depth, in_panel, parts);
        } else if (side == SIDE_COLUMNS) {
            ir_node *is_last = r->t->spans[op->depth->number].is_last;
            group_statement *branch =
                group_if(l->b, ir_and(g, ir_not(g, is_last), ir_le(g, ir_index(g, 0), in_k_tile)));
            fill_prefetch(r->s, value, columns, &next_k_tile, in_k_tile, ir_mul(g, late, across));
            group_end_if(l->b, branch, NULL);
        }
    }
}

/* The stores that follow a short fold would wait for a large target's lines, so each run asks for its own. */
static void prefetch_target(const register_tile *r, ir_node *row, ir_node *column)
{
    enum { LINE_BYTES = 64 };
    launch *l = r->t->l;
    ir_graph *g = l->g;
    step *work = r->t->p->work;
    const step_store *store = work->stores.items;
    const axis *rows = &r->sides[SIDE_ROWS], *columns = &r->sides[SIDE_COLUMNS];
    if (rows->ranges.count != 1 || columns->ranges.count != 1 || r->sides[SIDE_PLANES].ranges.count || rows->table ||
        columns->table || !store->array ||
        step_target_elements(l->c, work) * ir_type_bytes(store->array->type) < CPU_UNCACHED_RESULTS)
        return;
    int64_t steps[] = {call_estimate_stride(l->c, store->offset, rows->ranges.items->index),
                       call_estimate_stride(l->c, store->offset, columns->ranges.items->index)};
    for (int k = 0; k < COUNT_OF(steps); k++)
        steps[k] = steps[k] == 1 ? LINE_BYTES / ir_type_bytes(store->array->type) : 1;
    if (steps[0] == steps[1])
        return;
    ir_node *element =
        ir_opaque(g, IR_FETCH, store->array->type, store->array, 0, (ir_node *[]){store->offset, store->gate}, 2);
    group_statement *branch = group_if(l->b, r->t->spans[r->op->depth->number].is_last);
    for (int64_t down = 0; down < r->op->spread.registers[SIDE_ROWS]; down += steps[0]) {
        scope *own = scope_inside(r->s);
        axis_bind(own, rows, ir_plus(g, row, down));
        for (int64_t across = 0; across < r->op->spread.registers[SIDE_COLUMNS]; across += steps[1])
            axis_prefetch(own, columns, ir_plus(g, column, across), element, false);
    }
    group_end_if(l->b, branch, NULL);
}

static void run_at(register_tile *r, ir_node *row, ir_node *column)
{
    const cpu_lowering *t = r->t;
    launch *l = t->l;
    ir_graph *g = t->g;
    const tile_op *op = r->op;
    axis own_rows = cpu_block_of(t, &r->sides[SIDE_ROWS], row, op->spread.registers[SIDE_ROWS]);
    axis own_columns = cpu_block_of(t, &r->sides[SIDE_COLUMNS], column, op->spread.registers[SIDE_COLUMNS]);
    ir_ranges box = {0};
    axis_push_bounds(l, &r->sides[SIDE_PLANES], &box);
    axis_push_bounds(l, &own_rows, &box);
    axis_push_bounds(l, &own_columns, &box);
    ir_nodes tests = {0};
    list_each (input, op->inputs)
        list_push(g->pool, &tests, (*input)->parts.items[0]);
    cpu_interval points = cpu_find_interval(r->s, op, op->depth, &r->depth, &box, &tests);

    /* A deep K tile is taken in runs that one accumulator may add up. */
    ir_node *is_first = op->joins ? ir_bool(g, false) : t->spans[op->depth->number].is_first;
    group_statement *runs = NULL;
    if (op->depth->size > SUM_BLOCK && sum_needs_blocks(op->fold.op)) {
        runs = lower_loop(l, "run", ir_index(g, 0), ir_max(g, points.hi, ir_index(g, 1)), SUM_BLOCK);
        is_first = ir_and(g, is_first, ir_lt(g, runs->range.index, ir_index(g, 1)));
        points.lo = ir_max(g, points.lo, runs->range.index);
        points.hi = ir_min(g, points.hi, ir_plus(g, runs->range.index, SUM_BLOCK));
    }
    ir_node **results = run_on_block(r, &own_columns, column, &points);
    group_statement *branch = group_if(l->b, is_first);
    keep_results(r, row, results, false);
    group_else(l->b, branch, NULL, 0);
    keep_results(r, row, results, true);
    group_end_if(l->b, branch, NULL);
    if (runs)
        lower_end_loop(l, runs);
}

/* Moves one vector of results into its totals. After the last K tile, the totals take the results' place. */
static void close_vector(const cpu_lowering *t, const tile_op *op, const cpu_point *at)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    const cpu_span *depth = &t->spans[op->depth->number];
    const group_buffer **buffers = t->tiles[op->result->number].totals;
    ir_node **place = cpu_place(t, op->result, at), **partials = cpu_load(t, op->result, at);
    ir_node **totals = arena_array(g->pool, ir_node *, op->fold.op->count);
    ir_node *has_total = ir_le(g, ir_index(g, op->block), depth->number);
    for (int k = 0; k < op->fold.op->count; k++)
        totals[k] = ir_select(g, has_total, group_load(l->b, buffers[k], place, has_total), op->fold.op->neutral[k]);
    sum_close_block(l, op->fold.op, 1, totals, partials);
    for (int k = 0; k < op->fold.op->count; k++) {
        group_store(l->b, buffers[k], place, NULL, totals[k]);
        partials[k] = ir_select(g, depth->is_last, totals[k], partials[k]);
    }
    cpu_store(t, op->result, at, partials);
}

static void close_block(const register_tile *r)
{
    const cpu_lowering *t = r->t;
    launch *l = t->l;
    ir_graph *g = t->g;
    cpu_tile *result = &t->tiles[r->op->result->number];
    result->totals = arena_array(g->pool, const group_buffer *, r->op->fold.op->count);
    for (int k = 0; k < r->op->fold.op->count; k++)
        result->totals[k] = group_add_buffer(l->b, "total", GROUP_LOCAL, result->parts[k]->type, result->parts[k]->rank,
                                             result->parts[k]->extents);
    const cpu_span *depth = &t->spans[r->op->depth->number];
    ir_node *zero = ir_index(g, 0), *block = ir_index(g, r->op->block);
    ir_node *is_full = ir_eq(g, ir_mod(g, depth->number, block), ir_plus(g, block, -1));
    group_statement *branch =
        group_if(l->b, ir_or(g, is_full, ir_and(g, depth->is_last, ir_le(g, block, depth->number))));
    int lanes = r->op->spread.lanes;
    group_statement *planes = lower_loop(l, "plane", zero, r->sides[SIDE_PLANES].size, 1);
    group_statement *rows = lower_loop(l, "row", zero, r->sides[SIDE_ROWS].size, 1);
    group_statement *columns = lower_loop(l, "column", zero, r->sides[SIDE_COLUMNS].size, lanes);
    close_vector(
        t, r->op,
        &(cpu_point){
            r->op, {lower_lanes_from(l, columns->range.index, lanes), rows->range.index, planes->range.index}, NULL});
    lower_end_loop(l, columns);
    lower_end_loop(l, rows);
    lower_end_loop(l, planes);
    group_end_if(l->b, branch, NULL);
}

void cpu_lower_contract(const scope *s, const cpu_lowering *t, const tile_op *op)
{
    launch *l = t->l;
    ir_node *zero = ir_index(t->g, 0);
    register_tile r = {s, t, op, .depth = cpu_axis(t, op->depth)};
    for (int side = 0; side < SIDE_COUNT; side++)
        r.sides[side] = cpu_axis(t, op->sides[side]);
    place_scalars(&r, SIDE_PLANES, zero);
    group_statement *rows = lower_loop(l, "i", zero, r.sides[SIDE_ROWS].size, op->spread.registers[SIDE_ROWS]);
    place_scalars(&r, SIDE_ROWS, rows->range.index);
    group_statement *columns = lower_loop(l, "j", zero, r.sides[SIDE_COLUMNS].size, op->spread.registers[SIDE_COLUMNS]);
    if (op->prefetches) {
        prefetch_next_fills(&r, rows->range.index, columns->range.index);
        prefetch_target(&r, rows->range.index, columns->range.index);
    }
    run_at(&r, rows->range.index, columns->range.index);
    lower_end_loop(l, columns);
    lower_end_loop(l, rows);
    if (op->block)
        close_block(&r);
}
