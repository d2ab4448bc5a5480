/* The frame of a tile program in GPU style: its stages, its grid, and which file lowers each operation. A grid deals
 * either tiles to groups, or rows and shares to teams of a group's items. */
#include "lower/gpu/gpu.h"

#include "lower/alignment.h"

#include <string.h>

static void add_stage(gpu_lowering *t, const tile *own)
{
    gpu_tile *state = &t->tiles[own->number];
    state->stage =
        group_add_stage(t->l->b, arena_format(t->g->pool, "%s_stage", own->name), own->held->type, &own->layout);
    state->buffer = ir_index(t->g, 0);
    if (own->is_banded)
        return;
    state->stage->rank = 3;
    memcpy(state->stage->extents, (int64_t[]){1, own->layout.rows, own->layout.columns}, 3 * sizeof(int64_t));
}

/* Takes a group's column and row of tiles off its number. Groups go down a band of rows before they move across, so
 * those that run at one time cover a squarer patch, and share more of both operands in the L2 cache. */
static void take_rastered(const gpu_lowering *t, ir_node **group, ir_node **pieces)
{
    ir_graph *g = t->g;
    ir_node *zero = ir_index(g, 0), *one = ir_index(g, 1), *band = ir_index(g, t->p->raster);
    ir_node *columns = launch_uniform(t->l, "columns", ir_max(g, t->p->grid.items[SIDE_COLUMNS]->pieces, one));
    ir_node *rows = launch_uniform(t->l, "rows", ir_max(g, t->p->grid.items[SIDE_ROWS]->pieces, one));
    ir_node *column = launch_take_digit(t->l, group, columns), *row = launch_take_digit(t->l, group, rows);
    ir_node *top = ir_mul(g, ir_floordiv(g, row, band), band);
    ir_node *height = ir_max(g, ir_min(g, ir_sub(g, rows, top), band), one);
    ir_node *in_band = ir_add(g, ir_mul(g, ir_mod(g, row, band), columns), column);
    /* These bounds change nothing, but show that the addresses fit 32 bits. */
    pieces[SIDE_COLUMNS] = ir_max(g, ir_min(g, ir_floordiv(g, in_band, height), ir_plus(g, columns, -1)), zero);
    pieces[SIDE_ROWS] = ir_min(g, ir_add(g, top, ir_mod(g, in_band, height)), ir_plus(g, rows, -1));
}

static scope *deal_tiles(gpu_lowering *t)
{
    const tile_program *p = t->p;
    ir_graph *g = t->g;
    ir_node *groups = ranges_points(g, p->batch.items, p->batch.count);
    list_each (span, p->grid)
        groups = ir_mul(g, groups, (*span)->pieces);
    t->l = launch_begin(p->c, p->name, p->items, groups);
    bool is_banded = false;
    list_each (own, p->all) {
        is_banded |= (*own)->is_banded;
        if ((*own)->place == TILE_STAGE)
            add_stage(t, *own);
    }
    scope *s = is_banded ? items_scope(t->l, p->work) : scope_root(t->l);
    alignment_bind(s, &p->aligned);
    ir_node *group = t->l->b->kernel->group_id;
    ir_node *rastered[SIDE_COUNT] = {0};
    if (p->raster > 1)
        take_rastered(t, &group, rastered);
    list_each (each, p->spans) {
        const tile_span *span = *each;
        gpu_span *own = &t->spans[span->number];
        if (span->source == SPAN_LOOP)
            continue;
        own->end = launch_uniform(t->l, "extent", ranges_points(g, span->ranges.items, span->ranges.count));
        own->count = ir_min(g, own->end, ir_index(g, span->size));
        bool is_slowest = span == p->grid.items[p->grid.count - 1] && span->ranges.count && !p->batch.count;
        ir_node *piece = span->source == SPAN_WHOLE                   ? ir_index(g, 0)
                         : p->raster > 1 && span->number <= SIDE_ROWS ? rastered[span->number]
                         : is_slowest && is_banded                    ? group
                                                                      : launch_take_digit(t->l, &group, span->pieces);
        if (span->is_reversed)
            piece =
                ir_max(g, ir_sub(g, launch_uniform(t->l, "last", ir_plus(g, span->pieces, -1)), piece), ir_index(g, 0));
        own->origin = ir_times(g, piece, span->size);
    }
    scope_bind_flat(s, p->batch.items, p->batch.count, group);
    tiles_lower_invariants(s, p);
    return s;
}

/* A row that the step's condition leaves out need not be folded. */
static void skip_unwanted_rows(scope *s, gpu_lowering *t, const tile_span *rows)
{
    call *c = t->p->c;
    const step *work = t->p->work;
    int count = rows->ranges.count;
    if (nodes_of(c, work->condition, IR_PART).count || lower_lanes_of(s, work->condition) > 1 ||
        step_varies(c, work->condition, work->ranges.items + count, work->ranges.count - count))
        return;
    s->mask = t->team.active = ir_and(t->g, t->team.active, lower(s, work->condition));
}

static scope *deal_to_teams(gpu_lowering *t, const tile_span *span)
{
    const tile_program *p = t->p;
    t->team = (team){.group = p->items, .size = span->team, .interleaved = span->interleaves};
    t->l = team_launch(p->c, p->name, &t->team, span->pieces);
    scope *s = items_scope(t->l, p->work);
    if (p->body.items[0]->kind != TILE_REDUCE)
        return s;
    s->mask = t->team.active;
    items_bind_vectors(s, span->ranges.items, span->ranges.count, (int)span->size, t->team.number);
    skip_unwanted_rows(s, t, span);
    return s;
}

/* An element that every member reads is no one item's own. Its array may then not be the same view as an output, since
 * a barrier's fence covers only the buffers that the launch writes by name. */
static void forget_shared_views(call *c, const tile_op *op)
{
    ir_nodes fetches = nodes_of(c, op->result->parts.items[0], IR_FETCH);
    int kept = 0;
    list_each (pair, c->list->in_place) {
        bool is_shared = false;
        list_each (fetch, fetches)
            is_shared |= ((const step_array *)(*fetch)->ref)->parameter == pair->input &&
                         !step_varies(c, *fetch, op->fold.ranges.items, op->fold.ranges.count);
        if (!is_shared)
            c->list->in_place.items[kept++] = *pair;
    }
    c->list->in_place.count = kept;
}

static void lower_whole_fold(scope *s, const gpu_lowering *t, const tile_op *op)
{
    team members = t->team;
    members.lanes = op->spread.lanes;
    members.vectors = op->spread.vectors;
    team_fold(s, &members, op->result->parts.items[0]->args[0]);
    if (members.size > 1)
        forget_shared_views(t->l->c, op);
}

void gpu_lower_operation(scope *s, gpu_lowering *t, const tile_op *op)
{
    if (op->kind == TILE_LOOP)
        gpu_lower_loop(s, t, op);
    else if (op->kind == TILE_CONTRACT)
        gpu_lower_contract(s, t, op);
    else if (op->kind == TILE_MAP || op->depth)
        gpu_lower_sweep(s, t, op);
    else if (op->kind == TILE_REDUCE)
        lower_whole_fold(s, t, op);
    else if (t->team.size)
        gpu_store_shares(s, t, op);
    else if (op->inputs.items[0]->is_banded)
        gpu_store_squares(s, t, op);
    else
        gpu_lower_epilogue(s, t, op);
}

/* Fills that follow each other load together, and then store together. */
static void lower_fills(scope *s, const gpu_lowering *t, tile_op *const *ops, int count)
{
    if (ops[0]->result->is_banded) {
        gpu_fill_bands(s, t, ops, count);
        return;
    }
    gpu_fills *fills = gpu_fills_begin(s, t, ops, count, NULL);
    gpu_fills_load(fills, NULL);
    gpu_fills_store(fills, ir_index(t->g, 0));
}

launch *gpu_lower_tiles(const tile_program *p, group_buffer **stages)
{
    call *c = p->c;
    gpu_lowering t = {p, .g = c->graph, .spans = arena_array(c->pool, gpu_span, p->spans.count),
                      .tiles = arena_array(c->pool, gpu_tile, p->all.count)};
    scope *s = p->grid.items[0]->team ? deal_to_teams(&t, p->grid.items[0]) : deal_tiles(&t);
    for (int k = 0; k < p->body.count;) {
        int fills = 0;
        while (k + fills < p->body.count && p->body.items[k + fills]->kind == TILE_FILL)
            fills++;
        if (fills)
            lower_fills(s, &t, p->body.items + k, fills);
        else
            gpu_lower_operation(s, &t, p->body.items[k]);
        k += fills ? fills : 1;
    }
    for (int k = 0; k < p->all.count; k++)
        stages[k] = t.tiles[k].stage;
    return t.l;
}
