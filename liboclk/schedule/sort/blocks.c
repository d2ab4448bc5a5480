/* Counting and scattering in CPU style. Vectors find the buckets of a block of keys, and a scalar loop then counts or
 * moves them. */
#include "schedule/sort/sort.h"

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
    ir_node *bucket = sort_bucket(k, buckets, value);
    sort_put(k, found, within, NULL, bucket);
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
    sort_put(k, counters, at, gate, ir_plus(k->l->g, next, 1));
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
        buckets[n] = sort_get(k, block->found, within);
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

void sort_scatter_in_blocks(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets,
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

void sort_count_in_blocks(const sort_chunk *k, const step_array *values, sort_buckets buckets,
                          const group_buffer *counters)
{
    launch *l = k->l;
    ir_graph *g = l->g;
    block_loop block = open_blocks(k, values, buckets);
    group_statement *loop = lower_loop(l, "element", ir_index(g, 0), block.count, 1);
    loop->unroll = BATCH;
    ir_node *bucket = sort_get(k, block.found, loop->range.index);
    take_next(k, counters, bucket, buckets.span ? ir_lt(g, bucket, ir_int(g, IR_U32, DROPPED_DIGIT)) : NULL);
    lower_end_loop(l, loop);
    close_blocks(k, block);
}
