/* Scattering in GPU style. A group takes a tile at a time, and first sorts it by bucket in local memory, so that
 * neighbouring items write neighbouring places. */
#include "schedule/sort/sort.h"

/* A tile in local memory. A tag is an element's bucket, above the bits that say where in the tile it was loaded. */
enum { TAG_SHIFT = 16, MOST_TAGS = 7 };

typedef struct sort_tile {
    const group_buffer *tags, *values, *positions;
    int each; /* tags for each item; odd, so that items which read runs of them use different banks */
    ir_node *count;
} sort_tile;

static sort_tile make_tile(const sort_chunk *k, sort_rows to)
{
    const sorter *s = k->s;
    int64_t bytes = (int64_t)s->group_size * (ir_type_bytes(s->x->type) + 2 * (int)sizeof(uint32_t));
    int64_t most = (int64_t)call_estimate(s->c, sort_length(s->x), INT32_MAX) / s->group_size + 1;
    sort_tile tile = {.each =
                          (int)((clamp(s->c->target->local_bytes / 2 / bytes, 1, clamp(most, 1, MOST_TAGS)) - 1) | 1)};
    int64_t size = (int64_t)tile.each * s->group_size;
    tile.tags = sort_local(k, "tags", IR_U32, size);
    tile.values = to.values ? sort_local(k, "tile_values", s->x->type, size) : NULL;
    tile.positions = to.positions ? sort_local(k, "tile_positions", IR_U32, size) : NULL;
    return tile;
}

/* A loop in which neighbouring items take neighbouring places of the tile. */
static group_statement *over_tile(const sort_chunk *k, const sort_tile *tile, ir_node **place)
{
    ir_graph *g = k->l->g;
    group_statement *loop = lower_loop(k->l, "slice", ir_index(g, 0), ir_index(g, tile->each), 1);
    loop->unroll = tile->each;
    *place = ir_add(g, ir_times(g, loop->range.index, k->s->group_size), k->item);
    return loop;
}

/* Places past the end get the last bucket, so they stay last. */
static void load_tile(const sort_chunk *k, const sort_tile *tile, sort_rows from, sort_buckets buckets, ir_node *first)
{
    ir_graph *g = k->l->g;
    ir_node *place;
    group_statement *loop = over_tile(k, tile, &place);
    ir_node *at = ir_add(g, first, place), *exists = ir_lt(g, place, tile->count);
    ir_node *value = sort_load(k, from.values, at, exists);
    ir_node *bucket = ir_select(g, exists, sort_bucket(k, buckets, value), ir_int(g, IR_U32, DIGITS - 1));
    sort_put(k, tile->tags, place, NULL, ir_add(g, ir_times(g, bucket, 1 << TAG_SHIFT), ir_cast(g, IR_U32, place)));
    if (tile->values)
        sort_put(k, tile->values, place, NULL, value);
    if (tile->positions)
        sort_put(k, tile->positions, place, NULL, sort_load_position(k, from, at, exists));
    lower_end_loop(k->l, loop);
}

/* A stable sort of the tags by two bits in each round. The four counts share a word, so a round takes one scan. */
static void sort_tags(const sort_chunk *k, const sort_tile *tile, int bits)
{
    enum { FIELD_BITS = 16 };
    ir_graph *g = k->l->g;
    group_statement *rounds = lower_loop(k->l, "bit", ir_index(g, TAG_SHIFT), ir_index(g, TAG_SHIFT + bits), 2);
    ir_node *tags[MOST_TAGS], *fields[MOST_TAGS], *one = ir_int(g, IR_U64, 1), *own = ir_int(g, IR_U64, 0), *total;
    for (int n = 0; n < tile->each; n++) {
        tags[n] = sort_get(k, tile->tags, ir_plus(g, ir_times(g, k->item, tile->each), n));
        fields[n] = ir_cast(g, IR_U64, ir_times(g, sort_field(g, tags[n], rounds->range.index, 3), FIELD_BITS));
        own = ir_add(g, own, ir_binary(g, IR_SHL, one, fields[n]));
    }
    ir_node *next = sort_exclusive_sum(k, own, &total);
    next = ir_add(g, next, ir_times(g, total, INT64_C(0x0001000100010000)));
    for (int n = 0; n < tile->each; n++) {
        sort_put(k, tile->tags, ir_cast(g, IR_U32, sort_field(g, next, fields[n], 0xffff)), NULL, tags[n]);
        next = ir_add(g, next, ir_binary(g, IR_SHL, one, fields[n]));
    }
    lower_end_loop(k->l, rounds);
}

static ir_node *bucket_at(const sort_chunk *k, const sort_tile *tile, ir_node *place)
{
    ir_graph *g = k->l->g;
    place = ir_min(g, ir_max(g, place, ir_index(g, 0)), ir_index(g, tile->tags->extents[0] - 1));
    return sort_field(g, sort_get(k, tile->tags, place), ir_index(g, TAG_SHIFT), DIGITS - 1);
}

/* The first element of each bucket notes how far the bucket moves, and the last notes where its next part starts. */
static void store_tile(const sort_chunk *k, const sort_tile *tile, sort_rows to, const group_buffer *next, ir_node *end)
{
    ir_graph *g = k->l->g;
    const group_buffer *moves = sort_local(k, "moves", IR_U32, DIGITS);
    ir_node *place;
    group_statement *loop = over_tile(k, tile, &place);
    ir_node *bucket = bucket_at(k, tile, place);
    ir_node *is_first =
        ir_or(g, ir_eq(g, place, ir_index(g, 0)), ir_lt(g, bucket_at(k, tile, ir_plus(g, place, -1)), bucket));
    sort_put(k, moves, bucket, is_first, ir_sub(g, sort_get(k, next, bucket), ir_cast(g, IR_U32, place)));
    lower_end_loop(k->l, loop);

    loop = over_tile(k, tile, &place);
    bucket = bucket_at(k, tile, place);
    ir_node *exists = ir_lt(g, place, tile->count), *after = ir_plus(g, place, 1);
    ir_node *target = ir_add(g, sort_get(k, moves, bucket), ir_cast(g, IR_U32, place));
    ir_node *is_last = ir_or(g, ir_eq(g, after, tile->count), ir_lt(g, bucket, bucket_at(k, tile, after)));
    sort_put(k, next, bucket, ir_and(g, exists, is_last), ir_plus(g, target, 1));
    ir_node *origin = ir_and(g, sort_get(k, tile->tags, place), ir_int(g, IR_U32, (1 << TAG_SHIFT) - 1));
    ir_node *value = tile->values ? sort_get(k, tile->values, origin) : NULL;
    ir_node *position = tile->positions ? sort_get(k, tile->positions, origin) : NULL;
    target = ir_cast(g, IR_INDEX, ir_and(g, target, ir_int(g, IR_U32, INT32_MAX)));
    if (end)
        exists =
            ir_and(g, ir_and(g, exists, ir_lt(g, target, end)), ir_lt(g, bucket, ir_int(g, IR_U32, ABOVE_THRESHOLD)));
    sort_store(k, to, target, exists, value, position);
    lower_end_loop(k->l, loop);
}

void sort_scatter_in_tiles(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets,
                           const group_buffer *next, ir_node *end)
{
    ir_graph *g = k->l->g;
    sort_tile tile = make_tile(k, to);
    int64_t size = tile.tags->extents[0];
    group_statement *tiles = lower_loop(k->l, "tile", k->lo, k->hi, size);
    tile.count = ir_min(g, ir_sub(g, k->hi, tiles->range.index), ir_index(g, size));
    load_tile(k, &tile, from, buckets, tiles->range.index);
    sort_tags(k, &tile, buckets.threshold ? 2 : DIGIT_BITS);
    store_tile(k, &tile, to, next, end);
    lower_end_loop(k->l, tiles);
}
