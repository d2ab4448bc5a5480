/* The parts of a radix pass over one chunk: count its keys by bucket, find where each bucket starts, and scatter. A
 * group in GPU style counts by atomics in local memory. blocks.c has the loops of CPU style, and tiles.c the scatter of
 * a GPU. */
#include "ir/group/collective.h"
#include "schedule/sort/sort.h"

ir_node *sort_get(const sort_chunk *k, const group_buffer *array, ir_node *at)
{
    return group_load(k->l->b, array, (ir_node *[]){ir_cast(k->l->g, IR_INDEX, at)}, NULL);
}

void sort_put(const sort_chunk *k, const group_buffer *array, ir_node *at, ir_node *gate, ir_node *value)
{
    group_store(k->l->b, array, (ir_node *[]){ir_cast(k->l->g, IR_INDEX, at)}, gate, value);
}

ir_node *sort_field(ir_graph *g, ir_node *word, ir_node *shift, int64_t mask)
{
    return ir_and(g, ir_binary(g, IR_SHR, word, ir_cast(g, word->type, shift)), ir_int(g, word->type, mask));
}

ir_node *sort_bucket(const sort_chunk *k, sort_buckets buckets, ir_node *value)
{
    ir_graph *g = k->l->g;
    ir_node *key = sort_key(k->s, value);
    if (buckets.threshold)
        return ir_add(g, ir_cast(g, IR_U32, ir_le(g, buckets.threshold, key)),
                      ir_cast(g, IR_U32, ir_lt(g, buckets.threshold, key)));
    ir_node *digit = sort_field(g, key, buckets.shift, DIGITS - 1);
    if (buckets.span)
        digit = ir_select(g, ir_le(g, ir_sub(g, key, buckets.least), buckets.span), digit,
                          ir_int(g, key->type, DROPPED_DIGIT));
    return ir_cast(g, IR_U32, digit);
}

ir_node *sort_exclusive_sum(const sort_chunk *k, ir_node *value, ir_node **total)
{
    const ir_operator *sum = ir_operator_simple(k->l->g, "sum", (ir_op[]){IR_ADD}, &value->type, 1);
    group_prefixes sums = group_scan(k->l->b, sum, &value, (group_span){0});
    *total = sums.total[0];
    return sums.exclusive[0];
}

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
    sort_put(k, counters, lower_lanes_from(l, ir_add(g, clear->range.index, k->item), k->s->lanes), NULL,
             ir_int(g, IR_U32, 0));
    lower_end_loop(l, clear);
    ir_node *dropped = ir_int(g, IR_U32, DROPPED_DIGIT);
    if (k->s->c->style == STYLE_CPU) {
        sort_count_in_blocks(k, values, buckets, counters);
        return;
    }
    group_statement *loop = lower_loop(l, "slice", k->lo, k->hi, size);
    ir_node *at = ir_add(g, loop->range.index, k->item), *exists = ir_lt(g, at, k->hi);
    ir_node *bucket = sort_bucket(k, buckets, sort_load(k, values, at, exists));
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
    ir_node *count = sums ? sums[0] : sort_get(k, counters, digit), *total = count;
    ir_node *start = k->s->group_size > 1 ? ir_add(g, earlier, sort_exclusive_sum(k, count, &total)) : earlier;
    sort_put(k, counters, digit, NULL, sums ? ir_add(g, start, sums[1]) : start);
    group_end_loop(k->l->b, loop, (ir_node *[]){ir_add(g, earlier, total)});
}

void sort_scatter(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets, const group_buffer *next,
                  ir_node *end)
{
    (k->s->c->style == STYLE_CPU ? sort_scatter_in_blocks : sort_scatter_in_tiles)(k, from, to, buckets, next, end);
}
