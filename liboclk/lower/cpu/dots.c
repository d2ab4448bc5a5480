/* A contraction in CPU style with vectors along its depth, for operands that are contiguous that way and too few
 * columns to fill a vector. Each result of the register tile has a vector of partial sums, and a row's are then joined
 * into one vector of results. The depth is whole, and short enough to need no blocks. */
#include "lower/cpu/cpu.h"
#include "lower/fold.h"

#include <string.h>

typedef struct dots {
    const cpu_lowering *t;
    const tile_op *op;
    axis depth;
    int counts[SIDE_PLANES];
    ir_node **positions[SIDE_PLANES];
    scope **scopes[SIDE_PLANES];
} dots;

/* Spare rows and columns repeat the last real one. What an operand looks up for one, it looks up here. */
static void place_side(const scope *s, dots *d, tile_side side, ir_node *start)
{
    ir_graph *g = d->t->g;
    axis along = cpu_axis(d->t, d->op->sides[side]);
    d->counts[side] = (int)d->op->spread.registers[side];
    d->positions[side] = arena_array(g->pool, ir_node *, d->counts[side]);
    d->scopes[side] = arena_array(g->pool, scope *, d->counts[side]);
    for (int k = 0; k < d->counts[side]; k++) {
        scope *own = d->scopes[side][k] = scope_inside(s);
        d->positions[side][k] = k ? ir_min(g, ir_plus(g, start, k), ir_plus(g, along.size, -1)) : start;
        axis_bind(own, &along, d->positions[side][k]);
        list_each (input, d->op->inputs)
            if ((*input)->place == TILE_GLOBAL && tile_operand_side(d->op, *input) == side)
                lower_invariants(own, (*input)->held, d->depth.ranges.items, d->depth.ranges.count);
    }
}

/* An operand's vector for each row, or for each column. */
static ir_node **load_vectors(const dots *d, const tile *operand, ir_node *points, ir_node *active)
{
    tile_side side = tile_operand_side(d->op, operand);
    ir_node **vectors = arena_array(d->t->g->pool, ir_node *, d->counts[side]);
    for (int k = 0; k < d->counts[side]; k++) {
        cpu_point at = {d->op, .depth = points};
        at.sides[side] = d->positions[side][k];
        scope *direct = scope_inside(d->scopes[side][k]);
        direct->mask = active;
        axis_bind(direct, &d->depth, points);
        vectors[k] = operand->place == TILE_GLOBAL ? lower(direct, operand->held) : cpu_load(d->t, operand, &at)[0];
    }
    return vectors;
}

/* Results are numbered row by row. With `is_masked`, the last vector may be part full. */
static ir_node **run_vectors(const scope *s, const dots *d, ir_range points, bool is_masked, ir_node **so_far)
{
    launch *l = d->t->l;
    const tile_op *op = d->op;
    int parts = op->fold.op->count, columns = d->counts[SIDE_COLUMNS], results = d->counts[SIDE_ROWS] * columns;
    group_statement *loop = group_loop(l->b, "k", points.lo, points.hi, op->depth_lanes, so_far, results * parts);
    ir_node *lanes = lower_lanes_from(l, loop->range.index, op->depth_lanes);
    ir_node *active = is_masked ? ir_lt(l->g, lanes, points.hi) : NULL;
    ir_node ***vectors = arena_array(l->c->pool, ir_node **, op->inputs.count);
    /* The columns come last, so that only one of them need be in a register at a time. */
    for (int side = SIDE_ROWS; side >= SIDE_COLUMNS; side--)
        for (int k = 0; k < op->inputs.count; k++)
            if (tile_operand_side(op, op->inputs.items[k]) == (tile_side)side)
                vectors[k] = load_vectors(d, op->inputs.items[k], lanes, active);
    ir_node **next = arena_array(l->c->pool, ir_node *, results * parts);
    for (int result = 0; result < results; result++) {
        scope *point = scope_inside(s);
        for (int k = 0; k < op->inputs.count; k++) {
            bool is_row = tile_operand_side(op, op->inputs.items[k]) == SIDE_ROWS;
            scope_bind(point, op->inputs.items[k]->parts.items[0],
                       vectors[k][is_row ? result / columns : result % columns]);
        }
        memcpy(next + result * parts, lower_accumulate(point, &op->fold, loop->states.items + result * parts, active),
               (size_t)parts * sizeof *next);
    }
    return group_end_loop(l->b, loop, next);
}

static void run_register_tile(const scope *s, const dots *d, ir_node *row, ir_node *column)
{
    launch *l = d->t->l;
    ir_graph *g = l->g;
    const tile_op *op = d->op;
    int parts = op->fold.op->count, columns = d->counts[SIDE_COLUMNS], states = d->counts[SIDE_ROWS] * columns * parts;
    ir_node **sums = arena_array(g->pool, ir_node *, states);
    for (int k = 0; k < states; k++)
        sums[k] = ir_splat(g, op->fold.op->neutral[k % parts], op->depth_lanes);
    ir_node *whole = ir_times(g, ir_floordiv(g, d->depth.size, ir_index(g, op->depth_lanes)), op->depth_lanes);
    sums = run_vectors(s, d, (ir_range){.lo = ir_index(g, 0), .hi = whole}, false, sums);
    sums = run_vectors(s, d, (ir_range){.lo = whole, .hi = d->depth.size}, true, sums);
    for (int k = 0; k < d->counts[SIDE_ROWS]; k++) {
        ir_node **of_row[IR_MAX_LANES] = {NULL};
        for (int lane = 0; lane < columns; lane++)
            of_row[lane] = sums + (k * columns + lane) * parts;
        cpu_point at = {op, {lower_lanes_from(l, column, columns), ir_plus(g, row, k), ir_index(g, 0)}, NULL};
        cpu_store(d->t, op->result, &at, lower_join_transposed(l, op->fold.op, of_row, columns, op->depth_lanes));
    }
}

/* Each register tile asks for as many rows of the next piece as it has itself. */
static void prefetch_next_piece(const scope *s, const dots *d, ir_node *row)
{
    ir_graph *g = d->t->g;
    const tile_span *rows = d->op->sides[SIDE_ROWS];
    const cpu_span *piece = &d->t->spans[rows->number];
    ir_node *start = ir_add(g, piece->along.size, row);
    axis next = axis_part(d->t->l, &piece->along, start,
                          ir_min(g, ir_sub(g, piece->left, start), ir_index(g, d->counts[SIDE_ROWS])));
    next.is_within = true;
    list_each (each, d->op->prefetched) {
        axis other = cpu_axis(d->t, (*each)->spans[(*each)->spans[SIDE_ROWS] == rows ? SIDE_COLUMNS : SIDE_ROWS]);
        fill_prefetch(s, (*each)->held, &next, &other, ir_index(g, 0), ir_index(g, 1));
    }
}

void cpu_lower_dots(const scope *s, const cpu_lowering *t, const tile_op *op)
{
    dots d = {t, op, .depth = cpu_axis(t, op->depth)};
    group_statement *loops[SIDE_PLANES];
    for (int side = SIDE_ROWS; side >= SIDE_COLUMNS; side--) {
        loops[side] = lower_loop(t->l, side == SIDE_ROWS ? "i" : "j", ir_index(t->g, 0),
                                 cpu_axis(t, op->sides[side]).size, op->spread.registers[side]);
        place_side(s, &d, (tile_side)side, loops[side]->range.index);
    }
    run_register_tile(s, &d, loops[SIDE_ROWS]->range.index, loops[SIDE_COLUMNS]->range.index);
    lower_end_loop(t->l, loops[SIDE_COLUMNS]);
    prefetch_next_piece(s, &d, loops[SIDE_ROWS]->range.index);
    lower_end_loop(t->l, loops[SIDE_ROWS]);
}
