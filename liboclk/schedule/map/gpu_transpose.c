/* Maps in GPU style with reads that are contiguous along another index than the target's. A group copies a tile of each
 * into a stage, along the source, and then runs the map along the target. An item reads a square of vectors from the
 * stage and transposes it in registers, so every access of both sides and of the stage is a whole vector. */
#include "ir/value/interval.h"
#include "lower/fill.h"
#include "schedule/gpu/items.h"
#include "schedule/gpu/stage_choice.h"
#include "schedule/map/map.h"

enum { DOWN, ALONG }; /* the sources' index, and the target's */
enum { MOST_LANES = 4, VECTOR_TILE = 64 * 64, SCALAR_TILE = 32 * 32, LARGEST_SIDE = 1 << 12, MOST_UNROLLED = 8 };
enum { BANK_BYTES = 4, BLOCK_ROWS = 32 };

typedef struct transposer {
    step *work;
    ir_nodes fetches;
    operand_stages stages; /* [position along the target, position down the source] */
    ir_range sides[2];
    int64_t tile[2];
    ir_node *origin[2];
    int lanes;
} transposer;

static stage_layout layout_of(const transposer *t, const ir_node *fetch, layout_kind kind)
{
    int bytes = ir_type_bytes(fetch->type);
    return (stage_layout){
        .kind = kind,
        .rows = t->tile[ALONG],
        .columns = t->tile[DOWN],
        .tile_rows = int_gcd(t->tile[ALONG], BLOCK_ROWS),
        .tile_columns =
            int_gcd(t->tile[DOWN], t->lanes * bytes > LAYOUT_BANK_BYTES ? t->lanes : LAYOUT_BANK_BYTES / bytes),
        .element_bytes = bytes,
        .chunk_bytes = t->lanes * bytes > BANK_BYTES ? t->lanes * bytes : BANK_BYTES,
    };
}

/* In the layout that needs the most. */
static int64_t stage_bytes(const transposer *t)
{
    int64_t bytes = 0;
    list_each (fetch, t->fetches) {
        stage_layout layout = layout_of(t, *fetch, LAYOUT_PADDED_BLOCKS);
        bytes += round_up(layout_storage(&layout) * layout.element_bytes, LAYOUT_BANK_BYTES);
    }
    return bytes;
}

/* As square as the extents allow. Returns false if not even the smallest fits. */
static bool prefer_tile(call *c, transposer *t)
{
    int64_t area = t->lanes > 1 ? VECTOR_TILE : SCALAR_TILE;
    t->tile[DOWN] = t->tile[ALONG] = t->lanes;
    int64_t room = c->target->local_bytes / 2;
    for (bool grown = true; grown;) {
        grown = false;
        for (int side = ALONG; side >= DOWN; side--) {
            if (t->tile[DOWN] * t->tile[ALONG] >= area ||
                (double)t->tile[side] >= call_estimate_points(c, &t->sides[side], 1))
                continue;
            t->tile[side] *= 2;
            if (stage_bytes(t) > room)
                t->tile[side] /= 2;
            else
                grown = true;
        }
    }
    return stage_bytes(t) <= c->target->local_bytes;
}

/* Neighbouring items read positions a vector apart. These are kept in neighbouring rows, which a padded or swizzled
 * layout puts on different banks. */
static ir_node *stage_row(ir_graph *g, const transposer *t, ir_node *position)
{
    ir_node *lanes = ir_index(g, t->lanes);
    ir_node *band = ir_times(g, ir_mod(g, position, lanes), t->tile[ALONG] / t->lanes);
    return ir_add(g, band, ir_floordiv(g, position, lanes));
}

/* The items take the cells of a grid in turn. */
typedef struct cell_rounds {
    group_statement *loop;
    ir_node *row, *column, *exists;
} cell_rounds;

static cell_rounds open_rounds(launch *l, int64_t rows, int64_t columns)
{
    ir_graph *g = l->g;
    const group_kernel *kernel = l->b->kernel;
    int64_t rounds = int_ceildiv(rows * columns, kernel->group_size);
    cell_rounds cells = {.loop = lower_loop(l, "round", ir_index(g, 0), ir_index(g, rounds), 1)};
    cells.loop->unroll = rounds <= MOST_UNROLLED ? (int)rounds : 0;
    cells.row = ir_add(g, ir_times(g, cells.loop->range.index, kernel->group_size), kernel->local_id);
    cells.exists = ir_lt(g, cells.row, ir_index(g, rows * columns));
    cells.column = launch_take_digit(l, &cells.row, ir_index(g, columns));
    return cells;
}

/* Extents are whole vectors, so one test serves all the lanes. */
static ir_node *in_step(scope *s, const transposer *t, ir_node *down, ir_node *along)
{
    ir_graph *g = s->l->g;
    ir_node *first = ir_lt(g, ir_add(g, t->origin[DOWN], down), lower(s, t->sides[DOWN].hi));
    return ir_and(g, first, ir_lt(g, ir_add(g, t->origin[ALONG], along), lower(s, t->sides[ALONG].hi)));
}

static scope *scope_at(const scope *s, const transposer *t, ir_node *down, ir_node *along)
{
    scope *inner = scope_inside(s);
    scope_bind(inner, t->sides[DOWN].index, ir_add(s->l->g, t->origin[DOWN], down));
    scope_bind(inner, t->sides[ALONG].index, ir_add(s->l->g, t->origin[ALONG], along));
    return inner;
}

static void fill_stages(scope *s, const transposer *t)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    cell_rounds cells = open_rounds(l, t->tile[ALONG], t->tile[DOWN] / t->lanes);
    ir_node *down = ir_times(g, cells.column, t->lanes);
    ir_node *place[] = {stage_row(g, t, cells.row), lower_lanes_from(l, down, t->lanes)};
    scope *inner = scope_at(s, t, place[1], cells.row);
    inner->mask = ir_and(g, cells.exists, in_step(s, t, down, cells.row));
    ir_node **values = lower_all(inner, t->fetches.items, t->fetches.count);
    for (int k = 0; k < t->fetches.count; k++)
        group_store(l->b, t->stages.items[k].buffer, place, cells.exists, values[k]);
    lower_end_loop(l, cells.loop);
}

static void lower_square(const scope *s, const transposer *t, ir_node *down, ir_node *along)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    scope *rows[IR_MAX_LANES];
    for (int row = 0; row < t->lanes; row++)
        rows[row] = scope_at(s, t, ir_plus(g, down, row), lower_lanes_from(l, along, t->lanes));
    for (int k = 0; k < t->fetches.count; k++) {
        ir_node *square[IR_MAX_LANES];
        for (int lane = 0; lane < t->lanes; lane++) {
            ir_node *place[] = {stage_row(g, t, ir_plus(g, along, lane)), lower_lanes_from(l, down, t->lanes)};
            square[lane] = group_load(l->b, t->stages.items[k].buffer, place, NULL);
        }
        transpose_vectors(g, square, t->lanes);
        for (int row = 0; row < t->lanes; row++)
            scope_bind(rows[row], t->fetches.items[k], square[row]);
    }
    for (int row = 0; row < t->lanes; row++)
        lower_stores(rows[row], t->work);
}

static void drain_stages(scope *s, const transposer *t)
{
    launch *l = s->l;
    cell_rounds cells = open_rounds(l, t->tile[DOWN] / t->lanes, t->tile[ALONG] / t->lanes);
    ir_node *down = ir_times(l->g, cells.row, t->lanes);
    ir_node *along = ir_times(l->g, cells.column, t->lanes);
    group_statement *branch = group_if(l->b, ir_and(l->g, cells.exists, in_step(s, t, down, along)));
    lower_square(s, t, down, along);
    group_end_if(l->b, branch, NULL);
    lower_end_loop(l, cells.loop);
}

/* Returns the position of the sources' index, if there are any. */
static int find_sources(call *c, transposer *t)
{
    const ir_ranges *ranges = &t->work->ranges;
    t->fetches.count = 0;
    int down = map_choose_rows(c, t->work, &t->fetches);
    if (t->fetches.count) {
        t->sides[DOWN] = ranges->items[down];
        t->sides[ALONG] = ranges->items[ranges->count - 1];
    }
    return down;
}

static int choose_width(call *c, transposer *t, knobs *k)
{
    if (!family_can_vectorize(c, t->work, t->sides[ALONG].index))
        return 1;
    ir_ranges sides = {.items = t->sides, .count = COUNT_OF(t->sides)};
    int lanes = knob_width(k, items_aligned_width(c, t->work, &sides, MOST_LANES, true));
    find_sources(c, t);
    return items_whole_width(t->sides[DOWN].hi, items_whole_width(t->sides[ALONG].hi, lanes));
}

static void launch_tiles(call *c, transposer *t, knobs *k, const ir_ranges *outer)
{
    ir_graph *g = c->graph;
    ir_node *tiles[2];
    for (int side = DOWN; side <= ALONG; side++)
        tiles[side] = ir_ceildiv(g, ranges_points(g, &t->sides[side], 1), ir_index(g, t->tile[side]));
    ir_node *groups = ir_mul(g, ranges_points(g, outer->items, outer->count), ir_mul(g, tiles[DOWN], tiles[ALONG]));
    int squares = (int)clamp(t->tile[DOWN] * t->tile[ALONG] / t->lanes / t->lanes, ITEMS_WARP, ITEMS_GROUP);
    launch *l = launch_begin(c, "map", items_group_size(c, k, squares, 0), groups);
    for (int n = 0; n < t->fetches.count; n++) {
        const step_array *array = t->fetches.items[n]->ref;
        stage_layout layout = layout_of(t, t->fetches.items[n], LAYOUT_STRIDED);
        group_buffer *stage =
            group_add_stage(l->b, arena_format(c->pool, "%s_stage", array->name), array->type, &layout);
        list_push(c->pool, &t->stages, (operand_stage){array->name, stage});
    }

    ir_node *number = l->b->kernel->group_id;
    t->origin[ALONG] = ir_times(g, launch_take_digit(l, &number, tiles[ALONG]), t->tile[ALONG]);
    t->origin[DOWN] = ir_times(g, outer->count ? launch_take_digit(l, &number, tiles[DOWN]) : number, t->tile[DOWN]);
    scope *s = items_scope(l, t->work);
    scope_bind_flat(s, outer->items, outer->count, number);
    fill_stages(s, t);
    drain_stages(s, t);
    stages_choose_layouts(l, k, &t->stages, false);
    launch_end(l);
}

bool transpose_gpu_lower(call *c, step *work, knobs *k)
{
    transposer t = {.work = work, .lanes = MOST_LANES};
    int down = find_sources(c, &t);
    if (!t.fetches.count || !knob_switch(k, "stage", true, prefer_tile(c, &t)))
        return false;
    t.lanes = choose_width(c, &t, k);
    prefer_tile(c, &t);
    knob_shape(k, "tile", 2, (int64_t[]){32, 32}, t.tile, LARGEST_SIDE);
    for (int side = DOWN; side <= ALONG; side++)
        t.tile[side] = round_up(t.tile[side], t.lanes);
    call_explain(c, "  vectors of %d are read along %s and written along %s", t.lanes, t.sides[DOWN].index->name,
                 t.sides[ALONG].index->name);

    ir_ranges outer = {0};
    for (int position = 0; position + 1 < work->ranges.count; position++)
        if (position != down)
            list_push(c->pool, &outer, work->ranges.items[position]);
    launch_tiles(c, &t, k, &outer);
    return true;
}
