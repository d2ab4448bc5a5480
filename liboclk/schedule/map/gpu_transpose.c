/* Maps in GPU style with reads that are contiguous along another index than the target's. A group copies a tile of each
 * into a stage, along the source, and then runs the map along the target. */
#include "ir/value/interval.h"
#include "schedule/gpu/items.h"
#include "schedule/map/map.h"
#include "target/fitted.h"

enum { DOWN, ALONG }; /* the sources' index, and the target's */
enum { MOST_LANES = 4, LARGEST_SIDE = 1 << 12 };
enum { BANK_BYTES = 4, BLOCK_ROWS = 32 };

typedef struct transposer {
    step *work;
    ir_nodes fetches;
    ir_range sides[2];
    int64_t tile[2];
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
    int64_t area = t->lanes > 1 ? GPU_VECTOR_TRANSPOSE : GPU_SCALAR_TRANSPOSE;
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

static void write_tiles(call *c, const transposer *t, knobs *k, const ir_ranges *outer)
{
    int squares = (int)clamp(t->tile[DOWN] * t->tile[ALONG] / t->lanes / t->lanes, ITEMS_WARP, ITEMS_GROUP);
    tile_program *p = tile_begin(c, "map", t->work, items_group_size(c, k, squares, 0));
    const tile_span *along = tile_add_grid(p, ranges_of_one(c, t->sides[ALONG]), t->tile[ALONG]);
    const tile_span *down = tile_add_grid(p, ranges_of_one(c, t->sides[DOWN]), t->tile[DOWN]);
    p->batch = *outer;
    for (int position = 0; position < t->fetches.count; position++) {
        ir_node *fetch = t->fetches.items[position];
        tile stage = {.name = ((const step_array *)fetch->ref)->name,
                      .place = TILE_STAGE,
                      .spans = {down, along},
                      .layout = layout_of(t, fetch, LAYOUT_STRIDED),
                      .operand = position,
                      .is_banded = true};
        tile_append(p, (tile_op){TILE_FILL, .spread.lanes = t->lanes, .result = tile_add(p, stage, fetch)});
    }
    tile_append(p, (tile_op){TILE_STORE, {along, down}, .spread.lanes = t->lanes, .work = t->work});
    family_launch_tiles(p, k);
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
    write_tiles(c, &t, k, &outer);
    return true;
}
