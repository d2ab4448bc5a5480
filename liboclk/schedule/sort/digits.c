/* The parts of a radix pass over one chunk: count its keys by bucket, find where each bucket starts, and scatter.
 *
 * In CPU style, vectors find the buckets of a block of keys, and a scalar loop then counts or moves them. In GPU style,
 * a group counts by atomics in local memory. It scatters a tile at a time, which it first sorts by bucket in local
 * memory, so that neighbouring items write neighbouring places. */
#include "ir/group/collective.h"
#include "schedule/sort/sort.h"

/* The bucket of a dropped key, when counting by digit and when scattering about a threshold. */
enum { DROPPED_DIGIT = DIGITS, ABOVE_THRESHOLD = 2 };

static ir_node *get(const sort_chunk *k, const group_buffer *array, ir_node *at)
{
    return group_load(k->l->b, array, (ir_node *[]){ir_cast(k->l->g, IR_INDEX, at)}, NULL);
}

static void put(const sort_chunk *k, const group_buffer *array, ir_node *at, ir_node *gate, ir_node *value)
{
    group_store(k->l->b, array, (ir_node *[]){ir_cast(k->l->g, IR_INDEX, at)}, gate, value);
}

static ir_node *shifted_down(ir_graph *g, ir_node *word, ir_node *shift, int64_t mask)
{
    return ir_and(g, ir_binary(g, IR_SHR, word, ir_cast(g, word->type, shift)), ir_int(g, word->type, mask));
}

static ir_node *bucket_of(const sort_chunk *k, sort_buckets buckets, ir_node *value)
{
    ir_graph *g = k->l->g;
    ir_node *key = sort_key(k->s, value);
    if (buckets.threshold)
        return ir_add(g, ir_cast(g, IR_U32, ir_le(g, buckets.threshold, key)),
                      ir_cast(g, IR_U32, ir_lt(g, buckets.threshold, key)));
    ir_node *digit = shifted_down(g, key, buckets.shift, DIGITS - 1);
    if (buckets.span)
        digit = ir_select(g, ir_le(g, ir_sub(g, key, buckets.least), buckets.span), digit,
                          ir_int(g, key->type, DROPPED_DIGIT));
    return ir_cast(g, IR_U32, digit);
}

static ir_node *exclusive_sum(const sort_chunk *k, ir_node *value, ir_node **total)
{
    const ir_operator *sum = ir_operator_simple(k->l->g, "sum", (ir_op[]){IR_ADD}, &value->type, 1);
    group_prefixes sums = group_scan(k->l->b, sum, &value, (group_span){0});
    *total = sums.total[0];
    return sums.exclusive[0];
}

/* ---- CPU style ---- */

enum { BATCH = 4 };

/* The loop over blocks of a chunk, inside which the buckets of `count` elements from `first` are `found`. */
typedef struct block_loop {
    group_statement *blocks, *any_kept;
    const group_buffer *found;
    ir_node *first, *count;
} block_loop;

static ir_node *join_lanes(ir_graph *g, ir_op op, ir_node *vector)
{
    for (int half = vector->lanes / 2; half > 0; half /= 2)
        vector = ir_binary(g, op, lower_some_lanes(g, vector, 0, half), lower_some_lanes(g, vector, half, half));
    return vector;
}

/* Each lane of each of enough segments has a least key, and the greatest of those will do. */
ir_node *sort_bound(const sort_chunk *k, ir_node *wanted)
{
    launch *l = k->l;
    ir_graph *g = l->g;
    int lanes = k->s->lanes;
    ir_type word = sort_key_type(k->s);
    ir_node *greatest = ir_type_extreme(g, word, true), *zero = ir_index(g, 0);
    if (k->s->c->style != STYLE_CPU)
        return greatest;
    ir_node *count = ir_ceildiv(g, wanted, ir_index(g, lanes));
    ir_node *length = ir_times(
        g, ir_floordiv(g, ir_sub(g, k->hi, k->lo), ir_max(g, ir_times(g, count, lanes), ir_index(g, 1))), lanes);
    group_statement *segments =
        group_loop(l->b, "segment", zero, count, 1, (ir_node *[]){ir_splat(g, ir_int(g, word, 0), lanes)}, 1);
    group_statement *vectors =
        group_loop(l->b, "vector", zero, length, lanes, (ir_node *[]){ir_splat(g, greatest, lanes)}, 1);
    ir_node *at = ir_add(g, k->lo, ir_add(g, ir_mul(g, segments->range.index, length), vectors->range.index));
    ir_node *key = sort_key(k->s, sort_load(k, k->s->x, lower_lanes_from(l, at, lanes), NULL));
    ir_node *least = group_end_loop(l->b, vectors, (ir_node *[]){ir_min(g, vectors->states.items[0], key)})[0];
    return join_lanes(g, IR_MAX,
                      group_end_loop(l->b, segments, (ir_node *[]){ir_max(g, segments->states.items[0], least)})[0]);
}

/* Puts the buckets of `count` keys in `found`, and gives the least in each lane. */
static ir_node *find_buckets(const sort_chunk *k, const step_array *values, sort_buckets buckets, ir_node *first,
                             ir_node *count, const group_buffer *found)
{
    enum { PREFETCH_BYTES = 2048 };
    launch *l = k->l;
    ir_graph *g = l->g;
    int lanes = k->s->lanes;
    ir_node *none = ir_splat(g, ir_int(g, IR_U32, DROPPED_DIGIT), lanes);
    group_statement *loop = group_loop(l->b, "vector", ir_index(g, 0), count, lanes, &none, 1);
    ir_node *within = lower_lanes_from(l, loop->range.index, lanes);
    ir_node *value =
        sort_load(k, values, ir_add(g, first, within), count->op == IR_CONST ? NULL : ir_lt(g, within, count));
    ir_node *ahead = ir_plus(g, ir_add(g, first, loop->range.index), PREFETCH_BYTES / ir_type_bytes(values->type));
    if (!buckets.span && !buckets.threshold)
        group_prefetch(l->b, launch_buffer_of(l, values), (ir_node *[]){sort_offset(k, values, ahead)});
    ir_node *bucket = bucket_of(k, buckets, value);
    put(k, found, within, NULL, bucket);
    return group_end_loop(l->b, loop, (ir_node *[]){ir_min(g, loop->states.items[0], bucket)})[0];
}

/* Where keys may be dropped, most are, so blocks are short and one that keeps none is skipped. */
static block_loop open_blocks(const sort_chunk *k, const step_array *values, sort_buckets buckets)
{
    enum { BLOCK = 256, SPARSE_BLOCK = 32 };
    launch *l = k->l;
    ir_graph *g = l->g;
    bool is_sparse = buckets.span || buckets.threshold;
    int size = is_sparse ? SPARSE_BLOCK : BLOCK;
    block_loop loop = {.found = sort_local(k, "buckets", IR_U32, size),
                       .blocks = lower_loop(l, "block", k->lo, k->hi, size)};
    ir_node *first = loop.first = loop.blocks->range.index, *whole = ir_index(g, size);
    loop.count = ir_min(g, ir_sub(g, k->hi, first), whole);
    group_statement *is_whole = group_if(l->b, ir_eq(g, loop.count, whole));
    group_else(l->b, is_whole, (ir_node *[]){find_buckets(k, values, buckets, first, whole, loop.found)}, 1);
    ir_node *least =
        group_end_if(l->b, is_whole, (ir_node *[]){find_buckets(k, values, buckets, first, loop.count, loop.found)})[0];
    if (is_sparse)
        loop.any_kept = group_if(l->b, ir_lt(g, join_lanes(g, IR_MIN, least),
                                             ir_int(g, IR_U32, buckets.threshold ? ABOVE_THRESHOLD : DROPPED_DIGIT)));
    return loop;
}

static void close_blocks(const sort_chunk *k, block_loop loop)
{
    if (loop.any_kept)
        group_end_if(k->l->b, loop.any_kept, NULL);
    lower_end_loop(k->l, loop.blocks);
}

static ir_node *take_next(const sort_chunk *k, const group_buffer *counters, ir_node *bucket, ir_node *gate)
{
    ir_node *at = ir_cast(k->l->g, IR_INDEX, bucket), *next = group_load(k->l->b, counters, &at, gate);
    put(k, counters, at, gate, ir_plus(k->l->g, next, 1));
    return next;
}

/* Moves the block's elements from lo to hi, a batch at a time. All of a batch's loads come before its stores to the
 * target, since a core that does not speculate past stores would otherwise wait for each one's address. */
static void move_elements(const sort_chunk *k, const block_loop *block, sort_rows from, sort_rows to,
                          const sort_lines *lines, const group_buffer *next, ir_node *end, ir_range range, int batch)
{
    ir_graph *g = k->l->g;
    group_statement *loop = lower_loop(k->l, "element", range.lo, range.hi, batch);
    ir_node *buckets[BATCH], *moved[BATCH][2], *places[BATCH];
    for (int n = 0; n < batch; n++) {
        ir_node *within = ir_plus(g, loop->range.index, n), *at = ir_add(g, block->first, within);
        buckets[n] = get(k, block->found, within);
        moved[n][0] = sort_load(k, from.values, at, NULL);
        moved[n][1] = sort_load_position(k, from, at, NULL);
    }
    group_statement *kept = end ? group_if(k->l->b, ir_lt(g, buckets[0], ir_int(g, IR_U32, ABOVE_THRESHOLD))) : NULL;
    for (int n = 0; n < batch; n++)
        places[n] = ir_cast(g, IR_INDEX, take_next(k, next, buckets[n], NULL));
    for (int n = 0; n < batch; n++) {
        if (lines->starts)
            sort_lines_store(k, lines, ir_cast(g, IR_INDEX, buckets[n]), places[n], moved[n]);
        else
            sort_store(k, to, places[n], end ? ir_lt(g, places[n], end) : ir_bool(g, true), moved[n][0], moved[n][1]);
    }
    if (kept)
        group_end_if(k->l->b, kept, NULL);
    lower_end_loop(k->l, loop);
}

static void scatter_in_turn(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets,
                            const group_buffer *next, ir_node *end)
{
    ir_graph *g = k->l->g;
    sort_lines lines = end ? (sort_lines){0} : sort_lines_begin(k, to, next);
    block_loop block = open_blocks(k, from.values, buckets);
    ir_node *zero = ir_index(g, 0),
            *batched = end ? zero : ir_times(g, ir_floordiv(g, block.count, ir_index(g, BATCH)), BATCH);
    if (!end)
        move_elements(k, &block, from, to, &lines, next, end, (ir_range){NULL, zero, batched}, BATCH);
    move_elements(k, &block, from, to, &lines, next, end, (ir_range){NULL, batched, block.count}, 1);
    close_blocks(k, block);
    if (lines.starts)
        sort_lines_end(k, &lines, next);
}

/* ---- GPU style ---- */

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
    ir_node *bucket = ir_select(g, exists, bucket_of(k, buckets, value), ir_int(g, IR_U32, DIGITS - 1));
    put(k, tile->tags, place, NULL, ir_add(g, ir_times(g, bucket, 1 << TAG_SHIFT), ir_cast(g, IR_U32, place)));
    if (tile->values)
        put(k, tile->values, place, NULL, value);
    if (tile->positions)
        put(k, tile->positions, place, NULL, sort_load_position(k, from, at, exists));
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
        tags[n] = get(k, tile->tags, ir_plus(g, ir_times(g, k->item, tile->each), n));
        fields[n] = ir_cast(g, IR_U64, ir_times(g, shifted_down(g, tags[n], rounds->range.index, 3), FIELD_BITS));
        own = ir_add(g, own, ir_binary(g, IR_SHL, one, fields[n]));
    }
    ir_node *next = exclusive_sum(k, own, &total);
    next = ir_add(g, next, ir_times(g, total, INT64_C(0x0001000100010000)));
    for (int n = 0; n < tile->each; n++) {
        put(k, tile->tags, ir_cast(g, IR_U32, shifted_down(g, next, fields[n], 0xffff)), NULL, tags[n]);
        next = ir_add(g, next, ir_binary(g, IR_SHL, one, fields[n]));
    }
    lower_end_loop(k->l, rounds);
}

static ir_node *bucket_at(const sort_chunk *k, const sort_tile *tile, ir_node *place)
{
    ir_graph *g = k->l->g;
    place = ir_min(g, ir_max(g, place, ir_index(g, 0)), ir_index(g, tile->tags->extents[0] - 1));
    return shifted_down(g, get(k, tile->tags, place), ir_index(g, TAG_SHIFT), DIGITS - 1);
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
    put(k, moves, bucket, is_first, ir_sub(g, get(k, next, bucket), ir_cast(g, IR_U32, place)));
    lower_end_loop(k->l, loop);

    loop = over_tile(k, tile, &place);
    bucket = bucket_at(k, tile, place);
    ir_node *exists = ir_lt(g, place, tile->count), *after = ir_plus(g, place, 1);
    ir_node *target = ir_add(g, get(k, moves, bucket), ir_cast(g, IR_U32, place));
    ir_node *is_last = ir_or(g, ir_eq(g, after, tile->count), ir_lt(g, bucket, bucket_at(k, tile, after)));
    put(k, next, bucket, ir_and(g, exists, is_last), ir_plus(g, target, 1));
    ir_node *origin = ir_and(g, get(k, tile->tags, place), ir_int(g, IR_U32, (1 << TAG_SHIFT) - 1));
    ir_node *value = tile->values ? get(k, tile->values, origin) : NULL;
    ir_node *position = tile->positions ? get(k, tile->positions, origin) : NULL;
    target = ir_cast(g, IR_INDEX, ir_and(g, target, ir_int(g, IR_U32, INT32_MAX)));
    if (end)
        exists =
            ir_and(g, ir_and(g, exists, ir_lt(g, target, end)), ir_lt(g, bucket, ir_int(g, IR_U32, ABOVE_THRESHOLD)));
    sort_store(k, to, target, exists, value, position);
    lower_end_loop(k->l, loop);
}

static void scatter_by_tiles(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets,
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

/* ---- Both ---- */

const group_buffer *sort_counters(const sort_chunk *k)
{
    return sort_local(k, "counters", IR_U32, DIGITS);
}

void sort_count(const sort_chunk *k, const step_array *values, sort_buckets buckets, const group_buffer *counters)
{
    launch *l = k->l;
    ir_graph *g = l->g;
    int size = k->s->group_size;
    group_statement *clear = lower_loop(l, "digit", ir_index(g, 0), ir_index(g, DIGITS), (int64_t)size * k->s->lanes);
    put(k, counters, lower_lanes_from(l, ir_add(g, clear->range.index, k->item), k->s->lanes), NULL,
        ir_int(g, IR_U32, 0));
    lower_end_loop(l, clear);
    ir_node *dropped = ir_int(g, IR_U32, DROPPED_DIGIT);
    if (k->s->c->style == STYLE_CPU) {
        block_loop block = open_blocks(k, values, buckets);
        group_statement *loop = lower_loop(l, "element", ir_index(g, 0), block.count, 1);
        loop->unroll = BATCH;
        ir_node *bucket = get(k, block.found, loop->range.index);
        take_next(k, counters, bucket, buckets.span ? ir_lt(g, bucket, dropped) : NULL);
        lower_end_loop(l, loop);
        close_blocks(k, block);
        return;
    }
    group_statement *loop = lower_loop(l, "slice", k->lo, k->hi, size);
    ir_node *at = ir_add(g, loop->range.index, k->item), *exists = ir_lt(g, at, k->hi);
    ir_node *bucket = bucket_of(k, buckets, sort_load(k, values, at, exists));
    group_atomic(l->b, IR_ADD, counters, (ir_node *[]){ir_cast(g, IR_INDEX, bucket)},
                 ir_and(g, exists, ir_lt(g, bucket, dropped)), ir_int(g, IR_U32, 1));
    lower_end_loop(l, loop);
}

/* A digit's count in the whole row, and in the chunks before this one. */
static ir_node **add_up_chunks(const sort_chunk *k, const step_array *counts, ir_node *digit)
{
    ir_graph *g = k->l->g;
    ir_node *zero = ir_int(g, IR_U32, 0), *length = launch_uniform(k->l, "counted", sort_length(counts));
    group_statement *loop = group_loop(k->l->b, "chunk", ir_index(g, 0), length, DIGITS, (ir_node *[]){zero, zero}, 2);
    ir_node *count = sort_load(k, counts, ir_add(g, loop->range.index, digit), NULL);
    ir_node *before = ir_select(g, ir_lt(g, loop->range.index, ir_times(g, k->number, DIGITS)), count, zero);
    return group_end_loop(
        k->l->b, loop,
        (ir_node *[]){ir_add(g, loop->states.items[0], count), ir_add(g, loop->states.items[1], before)});
}

/* The group takes as many digits at a time as it has items. */
void sort_find_starts(const sort_chunk *k, const group_buffer *counters, const step_array *counts)
{
    ir_graph *g = k->l->g;
    ir_node *zero = ir_int(g, IR_U32, 0);
    group_statement *loop =
        group_loop(k->l->b, "digit", ir_index(g, 0), ir_index(g, DIGITS), k->s->group_size, &zero, 1);
    ir_node *digit = ir_add(g, loop->range.index, k->item), *earlier = loop->states.items[0];
    ir_node **sums = counts ? add_up_chunks(k, counts, digit) : NULL;
    ir_node *count = sums ? sums[0] : get(k, counters, digit), *total = count;
    ir_node *start = k->s->group_size > 1 ? ir_add(g, earlier, exclusive_sum(k, count, &total)) : earlier;
    put(k, counters, digit, NULL, sums ? ir_add(g, start, sums[1]) : start);
    group_end_loop(k->l->b, loop, (ir_node *[]){ir_add(g, earlier, total)});
}

void sort_scatter(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets, const group_buffer *next,
                  ir_node *end)
{
    (k->s->c->style == STYLE_CPU ? scatter_in_turn : scatter_by_tiles)(k, from, to, buckets, next, end);
}
