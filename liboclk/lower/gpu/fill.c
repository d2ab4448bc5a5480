/* Cooperative fills: the only code of a contraction in GPU style that sees an operand's strides and gates. Neighbouring
 * items take neighbouring vectors along the side that is contiguous in memory. Spare points of the grid's spans repeat
 * the last real ones, so only a span that is folded or looped over needs a test. */
#include "ir/value/interval.h"
#include "lower/gpu/gpu.h"

enum { MOST_ROUNDS = 16 };

/* One vector of one stage, which an item fills. */
typedef struct cell {
    const tile_op *op;
    ir_node *start[SIDE_PLANES]; /* in the stage */
    ir_node *exists;
    scope *placed; /* has the indices of the side that needs no test, if there is one */
    ir_node *value;
    bool is_copied; /* asynchronously */
} cell;

struct gpu_fills {
    const gpu_lowering *t;
    scope *outer;
    tile_block ops;
    const tile_span *moving;
    ir_node *origin;
    LIST(cell) cells;
};

static tile_side other_side(tile_side side)
{
    return side == SIDE_ROWS ? SIDE_COLUMNS : SIDE_ROWS;
}

static bool is_tested(const tile_op *op, tile_side side)
{
    return side == op->depth_side || op->sides[side]->source == SPAN_LOOP;
}

static int lanes_along(const tile_op *op, tile_side side)
{
    return side == op->along ? op->spread.lanes : 1;
}

static int64_t rounds_in_blocks(const gpu_lowering *t, const tile_op *op, int lines)
{
    int64_t vectors = op->sides[SIDE_ROWS]->size * op->sides[SIDE_COLUMNS]->size / op->spread.lanes;
    return lines * int_ceildiv(vectors / lines, t->p->items);
}

/* The vectors, from neighbouring columns of the stage, that an item loads in consecutive rounds and stores by rows. */
static int block_lines(const gpu_lowering *t, const tile_op *op)
{
    const stage_layout *layout = &op->result->layout;
    int lines = (int)int_gcd(op->spread.vectors, layout->chunk_bytes / layout->element_bytes);
    return op->spread.vectors && rounds_in_blocks(t, op, lines) <= MOST_ROUNDS ? lines : 1;
}

static int64_t count_rounds(const gpu_lowering *t, const tile_op *op)
{
    return rounds_in_blocks(t, op, block_lines(t, op));
}

/* So many rounds are not written out, with their values in registers. */
static bool takes_a_loop(const gpu_lowering *t, const tile_op *op)
{
    return count_rounds(t, op) > MOST_ROUNDS;
}

/* Vectors along the contiguous side that neighbours take before they move across. A fill that turns its vectors stores
 * down the stage's columns, so there they take just one sector, and the rest of the warp spreads over the banks.
 * Where a point of the fold has to be divided into digits, they take a warp's worth, so that an item has few points. */
static int64_t neighbours_along(const gpu_lowering *t, const tile_op *op, int64_t vectors)
{
    int warp = t->l->c->target->warp_size;
    if (warp > 1 && op->along == SIDE_COLUMNS && op->depth_side == SIDE_ROWS && op->walked[SIDE_ROWS].count > 1)
        return int_gcd(vectors, warp);
    int width = op->spread.lanes * op->result->layout.element_bytes;
    if (warp > 1 && op->along == SIDE_COLUMNS && op->matrix && width > op->result->layout.chunk_bytes)
        return int_gcd(vectors, LAYOUT_BANK_BYTES / width); /* the next row's chunks fall between these */
    if (op->along == SIDE_COLUMNS || warp == 1)
        return vectors;
    if (block_lines(t, op) > 1) /* in a padded stage, as many as start on different banks */
        return int_gcd(vectors, int_max(LAYOUT_BANK_BYTES / (op->spread.lanes * op->result->layout.chunk_bytes), 1));
    int bytes = 1;
    ir_nodes fetches = nodes_of(t->l->c, op->result->held, IR_FETCH);
    list_each (fetch, fetches)
        bytes = ir_type_bytes((*fetch)->type) > bytes ? ir_type_bytes((*fetch)->type) : bytes;
    return int_gcd(vectors, clamp(TRAFFIC_SECTOR_BYTES / (bytes * op->spread.lanes), 1, TRAFFIC_SECTOR_BYTES));
}

static void bind_untested_side(const gpu_lowering *t, cell *own, tile_side side)
{
    ir_graph *g = t->g;
    const tile_op *op = own->op;
    const ir_ranges *ranges = &op->sides[side]->ranges, *rest = &op->walked[other_side(side)];
    int lanes = lanes_along(op, side);
    ir_node *unit = ir_index(g, lanes);
    ir_node *points = ranges_points(g, ranges->items, ranges->count);
    ir_node *last =
        launch_uniform(t->l, "last", ir_max(g, ir_plus(g, ir_floordiv(g, points, unit), -1), ir_index(g, 0)));
    ir_node *wanted = ir_floordiv(g, ir_add(g, t->spans[op->sides[side]->number].origin, own->start[side]), unit);
    gpu_bind_position(own->placed, &op->walked[side], ir_times(g, ir_min(g, wanted, last), lanes), lanes);
    lower_invariants(own->placed, op->result->held, rest->items, rest->count);
}

static cell place_cell(const gpu_fills *fills, const tile_op *op, ir_node *round)
{
    const gpu_lowering *t = fills->t;
    ir_graph *g = t->g;
    int64_t vectors = op->sides[op->along]->size / op->spread.lanes;
    ir_node *lines = ir_index(g, block_lines(t, op));
    int64_t across = op->sides[other_side(op->along)]->size / lines->value.i;
    int64_t near = neighbours_along(t, op, vectors);

    ir_node *number = ir_add(g, ir_times(g, ir_floordiv(g, round, lines), t->p->items), t->l->b->kernel->local_id);
    ir_node *line = ir_floordiv(g, number, ir_index(g, near));
    ir_node *far = ir_mod(g, ir_floordiv(g, line, ir_index(g, across)), ir_index(g, vectors / near));
    ir_node *vector = ir_add(g, ir_mod(g, number, ir_index(g, near)), ir_times(g, far, near));
    cell own = {op, .placed = scope_inside(fills->outer)};
    own.start[op->along] = ir_times(g, vector, op->spread.lanes);
    own.start[other_side(op->along)] =
        ir_add(g, ir_mul(g, ir_mod(g, line, ir_index(g, across)), lines), ir_mod(g, round, lines));
    own.exists = ir_lt(g, number, ir_index(g, vectors * across));
    if (!is_tested(op, other_side(op->depth_side)))
        bind_untested_side(t, &own, other_side(op->depth_side));
    return own;
}

static bool is_plain_read(const gpu_lowering *t, const tile_op *op)
{
    const ir_ranges *depth = &op->walked[op->depth_side];
    return op->result->held->op == IR_FETCH && step_varies(t->l->c, op->result->held, depth->items, depth->count);
}

/* A copy can neither convert nor transpose, and moves 4 to 16 bytes that stay together. */
static bool only_copies(const gpu_lowering *t, const tile_op *op)
{
    int bytes = op->spread.lanes * op->result->layout.element_bytes;
    return is_plain_read(t, op) && (op->along == SIDE_COLUMNS || op->spread.lanes == 1) && bytes >= 4 &&
           bytes <= op->result->layout.chunk_bytes;
}

static void load_cell(const gpu_fills *fills, cell *own)
{
    const gpu_lowering *t = fills->t;
    ir_graph *g = t->g;
    const tile_op *op = own->op;
    scope *s = scope_inside(own->placed);
    s->mask = own->exists;
    for (tile_side side = 0; side < SIDE_PLANES; side++) {
        if (!is_tested(op, side))
            continue;
        const gpu_span *span = &t->spans[op->sides[side]->number];
        ir_node *point = ir_add(g, op->sides[side] == fills->moving ? fills->origin : span->origin, own->start[side]);
        s->mask = ir_and(g, s->mask, ir_lt(g, point, span->end));
        gpu_bind_position(s, &op->walked[side], point, lanes_along(op, side));
    }
    own->value = lower(s, op->result->held);
    /* The matrix instruction cannot leave out a point, but it only adds products, and both factors become 0. */
    if (op->matrix && !is_plain_read(t, op))
        own->value = ir_select(g, s->mask, own->value, ir_int(g, own->value->type, 0));
}

static void store_cell(const gpu_lowering *t, const cell *own, ir_node *buffer)
{
    ir_graph *g = t->g;
    const tile_op *op = own->op;
    const stage_layout *layout = &op->result->layout;
    int lanes =
        op->along == SIDE_ROWS ? 1 : (int)int_gcd(op->spread.lanes, layout->chunk_bytes / layout->element_bytes);
    for (int first = 0; first < op->spread.lanes; first += lanes) {
        ir_node *place[] = {buffer, own->start[SIDE_ROWS], own->start[SIDE_COLUMNS]};
        place[op->along == SIDE_ROWS ? 1 : 2] = lower_lanes_from(t->l, ir_plus(g, own->start[op->along], first), lanes);
        group_store(t->l->b, t->tiles[op->result->number].stage, place, own->exists,
                    lower_some_lanes(g, own->value, first, lanes));
        if (own->is_copied && !ir_is_false(own->exists))
            group_make_async(t->l->b);
    }
}

static void store_block(const gpu_lowering *t, const cell *first, int lines, ir_node *buffer)
{
    ir_graph *g = t->g;
    for (int lane = 0; lane < first->op->spread.lanes; lane++) {
        ir_node *row[IR_MAX_LANES];
        for (int line = 0; line < lines; line++)
            row[line] = ir_lane(g, first[line].value, lane);
        ir_node *place[] = {buffer, ir_plus(g, first->start[SIDE_ROWS], lane),
                            lower_lanes_from(t->l, first->start[SIDE_COLUMNS], lines)};
        group_store(t->l->b, t->tiles[first->op->result->number].stage, place, first->exists, ir_pack(g, row, lines));
    }
}

gpu_fills *gpu_fills_begin(scope *s, const gpu_lowering *t, tile_op *const *ops, int count, const tile_op *loop)
{
    gpu_fills *fills = arena_new(t->g->pool, gpu_fills);
    *fills = (gpu_fills){.t = t, .outer = s, .moving = loop ? loop->depth : NULL};
    t->l->has_fills |= count > 0;
    for (int k = 0; k < count; k++) {
        list_push(t->g->pool, &fills->ops, ops[k]);
        for (int64_t round = 0; !takes_a_loop(t, ops[k]) && round < count_rounds(t, ops[k]); round++)
            list_push(t->g->pool, &fills->cells, place_cell(fills, ops[k], ir_index(t->g, round)));
    }
    list_each (own, fills->cells)
        own->is_copied = loop && loop->is_async && only_copies(t, own->op);
    return fills;
}

void gpu_fills_load(gpu_fills *fills, ir_node *origin)
{
    fills->origin = origin;
    list_each (own, fills->cells)
        if (!own->is_copied)
            load_cell(fills, own);
}

void gpu_fills_copy(gpu_fills *fills, ir_node *origin, ir_node *buffer)
{
    fills->origin = origin;
    list_each (own, fills->cells) {
        if (!own->is_copied)
            continue;
        load_cell(fills, own);
        store_cell(fills->t, own, buffer);
    }
}

void gpu_fills_store(const gpu_fills *fills, ir_node *buffer)
{
    const gpu_lowering *t = fills->t;
    for (int at = 0, lines; at < fills->cells.count; at += lines) {
        const cell *own = &fills->cells.items[at];
        lines = block_lines(t, own->op);
        if (lines > 1)
            store_block(t, own, lines, buffer);
        else if (!own->is_copied)
            store_cell(t, own, buffer);
    }
    list_each (op, fills->ops) {
        if (!takes_a_loop(t, *op))
            continue;
        group_statement *loop = lower_loop(t->l, "round", ir_index(t->g, 0), ir_index(t->g, count_rounds(t, *op)), 1);
        cell own = place_cell(fills, *op, loop->range.index);
        load_cell(fills, &own);
        store_cell(t, &own, buffer);
        lower_end_loop(t->l, loop);
    }
}
