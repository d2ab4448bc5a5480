/* Cooperative fills: the only code of the GPU-style contraction that sees an operand's strides and gates. Neighbouring
 * items take neighbouring vectors along the axis that is contiguous in memory. Spare rows and columns repeat the last
 * real ones, so only the end of the fold needs a test. */
#include "schedule/contract/gpu.h"

#include "ir/value/interval.h"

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

/* One vector of one stage, which an item fills. */
typedef struct cell {
    int stage;
    ir_node *along_side, *along_depth; /* where it starts in the stage */
    ir_node *exists;
    scope *placed; /* has the side's indices */
    ir_node *value;
} cell;

struct gpu_fill {
    const gpu_tiling *t;
    scope *outer;
    LIST(cell) cells;
    ir_node *point;
};

/* Vectors along the contiguous axis that neighbours take before they move across. A fill that turns its vectors stores
 * down the stage's columns, so there they take just one sector, and the rest of the warp spreads over the banks.
 * Where a point of the fold has to be divided into digits, they take a warp's worth, so that an item has few points. */
static int64_t neighbours_along(const gpu_tiling *t, const gpu_stage *stage, int64_t vectors)
{
    int warp = t->l->c->target->warp_size;
    if (warp > 1 && !stage->fills_along_depth && stage->depth_major && stage->depth.count > 1)
        return int_gcd(vectors, warp);
    if (stage->fills_along_depth != stage->depth_major || warp == 1)
        return vectors;
    int bytes = 1;
    ir_nodes fetches = nodes_of(t->l->c, stage->value, IR_FETCH);
    list_each (fetch, fetches)
        bytes = ir_type_bytes((*fetch)->type) > bytes ? ir_type_bytes((*fetch)->type) : bytes;
    return int_gcd(vectors, clamp(TRAFFIC_SECTOR_BYTES / (bytes * stage->fill_lanes), 1, TRAFFIC_SECTOR_BYTES));
}

static cell place_cell(const gpu_fill *fill, int position, ir_node *round)
{
    const gpu_tiling *t = fill->t;
    ir_graph *g = t->g;
    const gpu_plan *plan = t->plan;
    const gpu_stage *stage = &plan->stages[position];
    contraction_side side = stage->operand->side;
    bool deep = stage->fills_along_depth;
    int64_t vectors = (deep ? plan->depth : plan->tile[side]) / stage->fill_lanes;
    int64_t across = deep ? plan->tile[side] : plan->depth;
    int64_t near = neighbours_along(t, stage, vectors);

    ir_node *number = ir_add(g, ir_times(g, round, gpu_plan_items(plan)), t->l->b->kernel->local_id);
    ir_node *line = ir_floordiv(g, number, ir_index(g, near));
    ir_node *far = ir_mod(g, ir_floordiv(g, line, ir_index(g, across)), ir_index(g, vectors / near));
    ir_node *vector = ir_add(g, ir_mod(g, number, ir_index(g, near)), ir_times(g, far, near));
    ir_node *along = ir_times(g, vector, stage->fill_lanes);
    line = ir_mod(g, line, ir_index(g, across));
    cell own = {position,
                deep ? line : along,
                deep ? along : line,
                ir_lt(g, number, ir_index(g, vectors * across)),
                scope_inside(fill->outer),
                NULL};

    int lanes = deep ? 1 : stage->fill_lanes;
    ir_node *unit = ir_index(g, lanes);
    ir_node *points = ranges_points(g, plan->form.sides[side].items, plan->form.sides[side].count);
    ir_node *last =
        launch_uniform(t->l, "last", ir_max(g, ir_plus(g, ir_floordiv(g, points, unit), -1), ir_index(g, 0)));
    ir_node *wanted = ir_floordiv(g, ir_add(g, t->origins[side], own.along_side), unit);
    gpu_bind_position(own.placed, &stage->side, ir_times(g, ir_min(g, wanted, last), lanes), lanes);
    lower_invariants(own.placed, stage->value, stage->depth.items, stage->depth.count);
    return own;
}

static void load_cell(const gpu_fill *fill, cell *own)
{
    const gpu_tiling *t = fill->t;
    ir_graph *g = t->g;
    const gpu_stage *stage = &t->plan->stages[own->stage];
    ir_node *point = ir_add(g, fill->point, own->along_depth);
    scope *s = scope_inside(own->placed);
    s->mask = ir_and(g, own->exists, ir_lt(g, point, t->fold_end));
    gpu_bind_position(s, &stage->depth, point, stage->fills_along_depth ? stage->fill_lanes : 1);
    own->value = lower(s, stage->value);
    /* The matrix operation cannot leave out a point, but it only adds products, and both factors become 0. */
    if (t->plan->matrix &&
        (stage->value->op != IR_FETCH || !step_varies(t->l->c, stage->value, stage->depth.items, stage->depth.count)))
        own->value = ir_select(g, s->mask, own->value, ir_int(g, own->value->type, 0));
}

static void store_cell(const gpu_fill *fill, const cell *own, ir_node *buffer)
{
    const gpu_tiling *t = fill->t;
    ir_graph *g = t->g;
    const gpu_stage *stage = &t->plan->stages[own->stage];
    int in_chunk = stage->layout.chunk_bytes / stage->layout.element_bytes;
    bool turns = stage->fills_along_depth == stage->depth_major;
    int lanes = turns ? 1 : (int)int_gcd(stage->fill_lanes, in_chunk);
    for (int first = 0; first < stage->fill_lanes; first += lanes) {
        ir_node *side = own->along_side;
        ir_node *depth = own->along_depth;
        ir_node **along = stage->fills_along_depth ? &depth : &side;
        *along = lower_lanes_from(t->l, ir_plus(g, *along, first), lanes);
        ir_node *place[] = {buffer, stage->depth_major ? depth : side, stage->depth_major ? side : depth};
        group_store(t->l->b, t->stages.items[own->stage].buffer, place, own->exists,
                    lower_some_lanes(g, own->value, first, lanes));
    }
}

static bool takes_a_loop(const gpu_plan *plan, int position)
{
    return gpu_stage_fill_rounds(plan, &plan->stages[position]) > GPU_MOST_FILL_ROUNDS;
}

gpu_fill *gpu_fill_begin(scope *s, const gpu_tiling *t)
{
    const gpu_plan *plan = t->plan;
    gpu_fill *fill = arena_new(t->g->pool, gpu_fill);
    *fill = (gpu_fill){.t = t, .outer = s};
    for (int position = 0; position < plan->form.operands.count; position++) {
        int64_t rounds = takes_a_loop(plan, position) ? 0 : gpu_stage_fill_rounds(plan, &plan->stages[position]);
        for (int64_t round = 0; round < rounds; round++)
            list_push(t->g->pool, &fill->cells, place_cell(fill, position, ir_index(t->g, round)));
    }
    return fill;
}

void gpu_fill_load(gpu_fill *fill, ir_node *point)
{
    fill->point = point;
    list_each (own, fill->cells)
        load_cell(fill, own);
}

void gpu_fill_store(const gpu_fill *fill, ir_node *buffer)
{
    const gpu_tiling *t = fill->t;
    list_each (own, fill->cells)
        store_cell(fill, own, buffer);
    for (int position = 0; position < t->plan->form.operands.count; position++) {
        if (!takes_a_loop(t->plan, position))
            continue;
        ir_node *rounds = ir_index(t->g, gpu_stage_fill_rounds(t->plan, &t->plan->stages[position]));
        group_statement *loop = lower_loop(t->l, "round", ir_index(t->g, 0), rounds, 1);
        cell own = place_cell(fill, position, loop->range.index);
        load_cell(fill, &own);
        store_cell(fill, &own, buffer);
        lower_end_loop(t->l, loop);
    }
}
