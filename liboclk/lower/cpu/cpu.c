/* The frame of a tile program in CPU style: its memory, its grid, its loops and its fills. */
#include "lower/cpu/cpu.h"

#include "lower/interior.h"

static void add_tile(cpu_lowering *t, const tile *own)
{
    arena *pool = t->g->pool;
    const group_buffer **parts = t->tiles[own->number].parts =
        arena_array(pool, const group_buffer *, own->parts.count);
    if (own->place == TILE_STAGE)
        parts[0] = group_add_stage(t->l->b, arena_format(pool, "%s_stage", own->name), own->held->type, &own->layout);
    int64_t extents[SIDE_COUNT];
    int rank = 0;
    /* Rows are one vector longer, which keeps a register tile's rows in different sets of the cache. */
    for (int side = SIDE_COUNT - 1; side >= 0; side--)
        if (own->spans[side])
            extents[rank++] = own->spans[side]->size + (side == SIDE_COLUMNS ? own->spread.lanes : 0);
    for (int k = 0; k < own->parts.count && own->place == TILE_LOCAL; k++)
        parts[k] = group_add_buffer(t->l->b, own->name, GROUP_LOCAL, own->parts.items[k]->type, rank, extents);
}

/* Pieces share a span's units as evenly as whole units allow. */
static void place_evenly(cpu_lowering *t, const tile_span *span, ir_node *extent, ir_node **task)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    ir_node *one = ir_index(g, 1);
    ir_node *units = ir_ceildiv(g, extent, ir_index(g, span->unit));
    ir_node *pieces = ir_min(g, ir_max(g, span->pieces, one), ir_index(g, IR_MAX_EXTENT));
    ir_node *most = ir_index(g, span->size / span->unit);
    ir_node *each = launch_uniform(l, "blocks", ir_max(g, ir_min(g, ir_floordiv(g, units, pieces), most), one));
    ir_node *longer = launch_uniform(l, "longer", ir_mod(g, units, pieces));
    ir_node *piece = launch_take_digit(l, task, pieces);
    if (span->is_reversed)
        piece = ir_max(g, ir_sub(g, launch_uniform(l, "last", ir_plus(g, pieces, -1)), piece), ir_index(g, 0));
    ir_node *origin = ir_times(g, ir_add(g, ir_mul(g, piece, each), ir_min(g, piece, longer)), span->unit);
    ir_node *own = ir_min(g, ir_select(g, ir_lt(g, piece, longer), ir_plus(g, each, 1), each), most);
    ir_node *left = ir_sub(g, launch_uniform(l, "extent", extent), origin);
    axis_place(l, &t->spans[span->number].along, origin, ir_max(g, ir_min(g, ir_times(g, own, span->unit), left), one));
}

/* The size is an argument, so that settings that differ only in it share a program. */
static void place_by_size(cpu_lowering *t, const tile_span *span, ir_node *extent, ir_node **task)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    ir_node *size = ir_times(g, launch_setting(l, "tile", span->size / span->unit), span->unit);
    ir_node *origin = ir_mul(g, launch_take_digit(l, task, span->pieces), size);
    axis_place(l, &t->spans[span->number].along, origin,
               ir_min(g, size, ir_sub(g, launch_uniform(l, "extent", extent), origin)));
}

static void place_spans(cpu_lowering *t, ir_node **task)
{
    ir_graph *g = t->g;
    list_each (each, t->p->spans) {
        const tile_span *span = *each;
        cpu_span *own = &t->spans[span->number];
        own->along.ranges = span->ranges;
        if (span->size && !span->whole)
            axis_add_table(t->l, &own->along, "indices", span->size);
        if (span->source == SPAN_LOOP || !span->size)
            continue;
        ir_node *extent = ranges_points(g, span->ranges.items, span->ranges.count);
        if (span->source == SPAN_WHOLE)
            axis_place(t->l, &own->along, ir_index(g, 0),
                       launch_uniform(t->l, "extent", ir_min(g, extent, ir_index(g, span->size))));
        else
            (span->is_even ? place_evenly : place_by_size)(t, span, extent, task);
        own->is_first = span->source == SPAN_WHOLE ? ir_bool(g, true) : ir_lt(g, own->along.origin, ir_index(g, 1));
    }
}

/* Spare lanes are never stored, but stale bits in them could be subnormal, which is slow. */
static void clear_spare_columns(const cpu_lowering *t, const tile_op *fill)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    const group_buffer *stage = t->tiles[fill->result->number].parts[0];
    ir_node *size = cpu_axis(t, fill->sides[SIDE_COLUMNS]).size;
    int lanes = fill->spread.lanes;
    group_statement *columns =
        lower_loop(l, "spare", index_round_up(g, size, lanes), index_round_up(g, size, fill->padded_to), lanes);
    group_statement *rows = lower_loop(l, "row", ir_index(g, 0), cpu_axis(t, fill->sides[SIDE_ROWS]).size, 1);
    group_store(l->b, stage, (ir_node *[]){rows->range.index, lower_lanes_from(l, columns->range.index, lanes)}, NULL,
                ir_const(g, stage->type, (ir_value){0}));
    lower_end_loop(l, rows);
    lower_end_loop(l, columns);
}

static void lower_fill(scope *s, const cpu_lowering *t, const tile_op *fill)
{
    axis rows = cpu_axis(t, fill->sides[SIDE_ROWS]), columns = cpu_axis(t, fill->sides[SIDE_COLUMNS]);
    fill_stage(s, t->tiles[fill->result->number].parts[0], fill->result->held, &rows, &columns, fill->spread.lanes,
               fill->prefetches);
    if (fill->padded_to)
        clear_spare_columns(t, fill);
}

static void lower_block(scope *s, cpu_lowering *t, const tile_block *block);

/* Bounds on the indices of the grid. */
static ir_ranges grid_box(const cpu_lowering *t)
{
    ir_ranges box = {0};
    for (int k = t->p->grid.count - 1; k >= 0; k--)
        axis_push_bounds(t->l, &t->spans[t->p->grid.items[k]->number].along, &box);
    return box;
}

/* An empty range still has one piece, which leaves a contraction's neutral element for the epilogue. */
static group_statement *open_range(scope *s, cpu_lowering *t, const tile_op *op)
{
    ir_graph *g = t->g;
    cpu_span *own = &t->spans[op->depth->number];
    ir_node *lo = op->lo, *hi = op->hi;
    ir_ranges box = grid_box(t);
    limits_narrow(t->l->c, &op->limits, &box, &lo, &hi);
    lo = lower(s, lo);
    hi = lower(s, hi);
    ir_node *zero = ir_index(g, 0), *size = ir_index(g, op->depth->size);
    ir_node *points = ir_max(g, ir_sub(g, hi, lo), zero);
    group_statement *loop = lower_loop(t->l, "k_tile", zero, ir_max(g, points, ir_index(g, 1)), op->depth->size);
    ir_node *left = own->left = ir_sub(g, points, loop->range.index);
    axis_place(t->l, &own->along, ir_add(g, lo, loop->range.index), ir_max(g, ir_min(g, left, size), zero));
    own->is_first = ir_lt(g, loop->range.index, ir_index(g, 1));
    own->number = ir_floordiv(g, loop->range.index, size);
    own->is_last = ir_le(g, left, size);
    /* With one piece nothing is kept for later, so every panel uses the same few rows, which stay in cache. */
    const tile_op *contraction = tile_loop_contraction(op);
    if (contraction)
        t->tiles[contraction->result->number].is_transient = ir_le(g, points, size);
    return loop;
}

static group_statement *open_span(cpu_lowering *t, const tile_span *span)
{
    axis whole = cpu_axis(t, span->whole);
    cpu_span *own = &t->spans[span->number];
    group_statement *loop = lower_loop(t->l, "panel", ir_index(t->g, 0), whole.size, span->size);
    own->start = loop->range.index;
    own->along = cpu_block_of(t, &whole, own->start, span->size);
    return loop;
}

static void lower_span_loop(scope *s, cpu_lowering *t, const tile_op *op)
{
    group_statement *loop = op->depth->whole ? open_span(t, op->depth) : open_range(s, t, op);
    ir_node *counts = ir_bool(t->g, true);
    if (op->limits.mask) {
        ir_ranges box = grid_box(t);
        axis_push_bounds(t->l, &t->spans[op->depth->number].along, &box);
        counts = lower(scope_inside(s), limits_may_hold(t->l->c, op->limits.mask, &box));
    }
    group_statement *branch = group_if(t->l->b, counts);
    lower_block(scope_inside(s), t, &op->body);
    group_end_if(t->l->b, branch, NULL);
    lower_end_loop(t->l, loop);
}

static bool stores_tiles(const tile_op *op)
{
    list_each (input, op->inputs)
        if ((*input)->place == TILE_LOCAL && (*input)->held == (*input)->parts.items[0])
            return true;
    return false;
}

static void lower_operation(scope *s, cpu_lowering *t, const tile_op *op)
{
    if (op->kind == TILE_FILL)
        lower_fill(s, t, op);
    else if (op->kind == TILE_LOOP)
        lower_span_loop(s, t, op);
    else if (op->kind == TILE_CONTRACT)
        (op->depth_lanes ? cpu_lower_dots : cpu_lower_contract)(s, t, op);
    else if (op->kind == TILE_MAP || op->depth)
        cpu_lower_sweep(s, t, op);
    else if (op->kind == TILE_REDUCE)
        cpu_lower_whole_fold(t, op);
    else if (stores_tiles(op))
        cpu_lower_epilogue(s, t, op);
    else
        cpu_lower_rows(s, t, op);
}

static void lower_block(scope *s, cpu_lowering *t, const tile_block *block)
{
    list_each (each, *block) {
        const tile_op *op = *each;
        ir_node *runs = op->only_first  ? t->spans[op->only_first->number].is_first
                        : op->only_last ? t->spans[op->only_last->number].is_last
                                        : NULL;
        group_statement *branch = runs ? group_if(t->l->b, runs) : NULL;
        lower_operation(runs ? scope_inside(s) : s, t, op);
        if (branch)
            group_end_if(t->l->b, branch, NULL);
    }
}

/* Cuts the grid's pieces short at limits that are loaded, such as the length of a segment. Returns whether anything is
 * left of them. */
static ir_node *clip_to_loaded_limits(scope *s, cpu_lowering *t)
{
    call *c = t->l->c;
    ir_graph *g = t->g;
    ir_node *is_left = ir_bool(g, true);
    list_each (margin, t->p->body.items[0]->limits.needed) {
        ir_ranges box = grid_box(t);
        ir_node *least = nodes_of(c, *margin, IR_FETCH).count ? step_bound(c, *margin, &box, false) : NULL;
        if (!least)
            continue;
        is_left = ir_and(g, is_left, ir_lt(g, lower(s, least), ir_index(g, 0)));
        list_each (span, t->p->grid) {
            axis *along = &t->spans[(*span)->number].along;
            bool is_upper = false;
            ir_node *end =
                along->ranges.count == 1 ? interior_solve(c, *margin, along->ranges.items[0].index, &is_upper) : NULL;
            if (end && is_upper && !step_varies(c, end, box.items, box.count))
                along->size =
                    ir_max(g, ir_min(g, along->size, ir_sub(g, lower(s, end), along->origin)), ir_index(g, 1));
        }
    }
    return is_left;
}

launch *cpu_lower_tiles(const tile_program *p)
{
    call *c = p->c;
    ir_graph *g = c->graph;
    ir_node *pieces = ranges_points(g, p->batch.items, p->batch.count);
    list_each (span, p->grid)
        pieces = ir_mul(g, pieces, (*span)->pieces);
    cpu_lowering t = {
        .p = p,
        .l = launch_begin_tasks(c, p->name, ir_ceildiv(g, pieces, ir_index(g, p->pieces_each ? p->pieces_each : 1))),
        .g = g,
        .spans = arena_array(c->pool, cpu_span, p->spans.count),
        .tiles = arena_array(c->pool, cpu_tile, p->all.count),
    };
    list_each (own, p->all)
        add_tile(&t, *own);
    group_statement *loop = p->pieces_each ? lower_task_loop(t.l, "tile", p->pieces_each, pieces) : NULL;
    ir_node *piece = loop ? loop->range.index : t.l->task;
    place_spans(&t, &piece);
    scope *s = scope_root(t.l);
    scope_bind_flat(s, p->batch.items, p->batch.count, piece);
    tiles_lower_invariants(s, p);
    ir_node *is_left = clip_to_loaded_limits(s, &t);
    group_statement *branch = ir_is_true(is_left) ? NULL : group_if(t.l->b, is_left);
    lower_block(s, &t, &p->body);
    if (branch)
        group_end_if(t.l->b, branch, NULL);
    if (loop)
        lower_end_loop(t.l, loop);
    return t.l;
}
