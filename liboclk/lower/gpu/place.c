/* Which points of a tile each item has, and the indices at a point. Items' runs of rows and vectors of columns are
 * interleaved, so that neighbours read neighbouring chunks of a stage, unless the matrix instruction's lanes decide. */
#include "ir/group/matrix.h"
#include "lower/gpu/gpu.h"

enum { MOST_QUICK_POINTS = 1 << 24, RECIPROCAL_BITS = 31 };

/* Whether take_digit() may multiply: every position times every divisor is below 2^31. */
static bool divides_quickly(call *c, const ir_ranges *ranges)
{
    ir_graph *g = c->graph;
    ir_node *points = ir_float(g, IR_F64, 1);
    ir_node *widest = ir_index(g, 1);
    list_each (range, *ranges) {
        points = ir_mul(g, points, ir_cast(g, IR_F64, range->hi));
        widest = range == ranges->items ? widest : ir_max(g, widest, range->hi);
    }
    ir_node *product = ir_mul(g, points, ir_cast(g, IR_F64, widest));
    ir_node *small = ir_and(g, ir_lt(g, points, ir_float(g, IR_F64, MOST_QUICK_POINTS)),
                            ir_lt(g, product, ir_float(g, IR_F64, (double)(INT64_C(1) << RECIPROCAL_BITS))));
    return call_is_fixed(c, small) && call_assume(c, small);
}

/* The mask changes nothing for a real position, and tells the compiler that the index is small. */
static ir_node *as_small_index(ir_graph *g, ir_node *word)
{
    return ir_cast(g, IR_INDEX, ir_binary(g, IR_AND, word, ir_int(g, IR_U32, MOST_QUICK_POINTS - 1)));
}

/* As launch_take_digit(), by a reciprocal from the host: a GPU has no instruction that divides. */
static ir_node *take_digit(launch *l, ir_node **flat, ir_node *extent)
{
    ir_graph *g = l->g;
    extent = ir_max(g, extent, ir_index(g, 1));
    if (extent->op == IR_CONST)
        return launch_take_digit(l, flat, extent);
    ir_node *reciprocal = ir_ceildiv(g, ir_index(g, INT64_C(1) << RECIPROCAL_BITS), extent);
    ir_node *factor = launch_uniform(l, "reciprocal", ir_cast(g, IR_U32, reciprocal));
    ir_node *divisor = launch_uniform(l, "divisor", ir_cast(g, IR_U32, extent));
    ir_node *whole = ir_cast(g, IR_U32, *flat);
    ir_node *quotient = ir_binary(g, IR_MULHI, ir_times(g, whole, 2), factor);
    *flat = as_small_index(g, quotient);
    return as_small_index(g, ir_sub(g, whole, ir_mul(g, quotient, divisor)));
}

/* This too changes nothing for a real position. It is what shows that the addresses fit 32 bits. */
static ir_node *held_below(launch *l, ir_node *digit, ir_node *extent)
{
    ir_graph *g = l->g;
    if (digit->range.max < extent->range.min)
        return digit;
    return ir_min(g, digit, launch_uniform(l, "last", ir_max(g, ir_plus(g, extent, -1), ir_index(g, 0))));
}

void gpu_bind_position(scope *s, const ir_ranges *ranges, ir_node *position, int lanes)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    if (ranges->count == 1)
        scope_bind(s, ranges->items[0].index, lower_lanes_from(l, position, lanes));
    if (ranges->count <= 1)
        return;
    bool quick = divides_quickly(l->c, ranges);
    ir_node *rest = ir_floordiv(g, position, ir_index(g, lanes));
    for (int k = ranges->count - 1; k > 0; k--, lanes = 1) {
        ir_node *extent = ir_floordiv(g, ranges->items[k].hi, ir_index(g, lanes));
        ir_node *digit =
            quick ? held_below(l, take_digit(l, &rest, extent), extent) : launch_take_digit(l, &rest, extent);
        scope_bind(s, ranges->items[k].index, lower_lanes_from(l, ir_times(g, digit, lanes), lanes));
    }
    scope_bind(s, ranges->items[0].index, quick ? held_below(l, rest, ranges->items[0].hi) : rest);
}

int gpu_count_along(const tile_op *op, tile_side side)
{
    return !op->sides[side] ? 1 : (int)op->spread.registers[side] / (side == SIDE_COLUMNS ? op->spread.lanes : 1);
}

int gpu_count_vectors(const tile_op *op)
{
    return gpu_count_along(op, SIDE_PLANES) * gpu_count_along(op, SIDE_ROWS) * gpu_count_along(op, SIDE_COLUMNS);
}

int gpu_operand_along(tile_side side)
{
    return side == SIDE_COLUMNS ? MATRIX_RIGHT : MATRIX_LEFT;
}

ir_node *gpu_warp_corner(const gpu_lowering *t, const tile_op *op, tile_side side)
{
    ir_graph *g = t->g;
    fragments f = fragments_of(op->spread.instruction);
    ir_node *warp = ir_floordiv(g, t->l->b->kernel->local_id, ir_index(g, f.warp));
    ir_node *across = ir_index(g, op->spread.across / f.items[MATRIX_RIGHT]);
    return ir_times(g, (side == SIDE_COLUMNS ? ir_mod : ir_floordiv)(g, warp, across),
                    op->spread.registers[side] * f.items[gpu_operand_along(side)]);
}

int gpu_row_stride(const tile_op *op)
{
    const matrix_instruction *instruction = op->spread.instruction;
    return instruction && instruction->shape->is_swapped ? fragments_of(instruction).items[MATRIX_LEFT] : 1;
}

ir_node *gpu_position(const gpu_lowering *t, const tile_op *op, tile_side side, int number)
{
    ir_graph *g = t->g;
    const tile_spread *spread = &op->spread;
    ir_node *item = t->l->b->kernel->local_id;
    if (side == SIDE_PLANES)
        return ir_index(g, number);
    if (spread->instruction) {
        fragments f = fragments_of(spread->instruction);
        int which = gpu_operand_along(side);
        return ir_plus(g, ir_add(g, gpu_warp_corner(t, op, side), matrix_lane_part(g, f.sums[which], item)),
                       (int64_t)number * f.items[which] * (side == SIDE_COLUMNS ? f.lanes : 1));
    }
    item = ir_floordiv(g, item, ir_index(g, spread->slices));
    ir_node *across = ir_index(g, spread->across);
    item = side == SIDE_COLUMNS ? ir_mod(g, item, across) : ir_floordiv(g, item, across);
    int64_t run = spread->runs[side];
    int64_t own = side == SIDE_COLUMNS ? number * run : number;
    int64_t items = op->sides[side]->size / spread->registers[side];
    return ir_plus(g, ir_times(g, item, run), own / run * run * items + own % run);
}

void gpu_push_bounds(const gpu_lowering *t, const tile_span *span, ir_ranges *box)
{
    const gpu_span *own = &t->spans[span->number];
    ir_node *end = ir_min(t->g, ir_plus(t->g, own->origin, span->size), own->end);
    list_each (range, span->ranges)
        list_push(t->g->pool, box, span->ranges.count > 1 ? *range : (ir_range){range->index, own->origin, end});
}
