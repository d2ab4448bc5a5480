/* Sorts short rows in one launch: each element goes to the place that is the number of elements before it in order.
 * In CPU style a vector of elements counts at once, and in GPU style each item takes one. */
#include "schedule/family.h"
#include "schedule/sort/sort.h"

enum { LONGEST_ON_CPU = 128 };

int sort_longest_ranked(const sorter *s)
{
    return s->c->style == STYLE_CPU ? LONGEST_ON_CPU : s->group_size;
}

/* Vectors compare signed integers faster. */
static ir_node *signed_key(const sorter *s, ir_node *value)
{
    ir_graph *g = s->c->graph;
    bool is_wide = sort_key_type(s) == IR_U64;
    ir_node *key = ir_bitcast(g, is_wide ? IR_I64 : IR_I32, sort_key(s, value));
    return ir_binary(g, IR_XOR, key, ir_int(g, key->type, is_wide ? INT64_MIN : INT32_MIN));
}

/* Adds to `rank` how many of the keys from lo to hi come before `own`, which is at `place`. With no place, `ties` says
 * whether equal keys do. */
static ir_node *count_before(launch *l, const group_buffer *keys, ir_node *lo, ir_node *hi, ir_node *own,
                             ir_node *place, bool ties, ir_node *rank)
{
    ir_graph *g = l->g;
    group_statement *loop = group_loop(l->b, "other", lo, hi, 1, &rank, 1);
    ir_node *other = group_load(l->b, keys, &loop->range.index, NULL);
    ir_node *before = ties ? ir_le(g, other, own) : ir_lt(g, other, own);
    if (place)
        before = ir_or(g, before,
                       ir_and(g, ir_eq(g, other, own),
                              ir_lt(g, ir_cast(g, own->type, loop->range.index), ir_cast(g, own->type, place))));
    return group_end_loop(l->b, loop,
                          (ir_node *[]){ir_add(g, loop->states.items[0], ir_cast(g, own->type, before))})[0];
}

static void move(const sort_chunk *k, sort_rows from, sort_rows to, ir_node *at, ir_node *gate, ir_node *rank)
{
    ir_graph *g = k->l->g;
    ir_node *value = sort_load(k, from.values, at, gate), *position = sort_load_position(k, from, at, gate);
    ir_node *place = ir_cast(g, IR_INDEX, ir_and(g, rank, ir_int(g, rank->type, INT16_MAX)));
    sort_store(k, to, place, gate, value, position);
}

static void rank_in_vectors(const sorter *s, sort_rows from, sort_rows to, ir_type type)
{
    ir_graph *g = s->c->graph;
    double estimate = (double)call_estimate(s->c, sort_length(from.values), 1);
    int64_t each = family_task_points(s->c, (double)call_estimate(s->c, s->rows, 1), estimate * estimate + 1);
    launch *l = launch_begin_tasks(s->c, "sort_rank", ir_ceildiv(g, s->rows, ir_index(g, each)));
    sort_chunk k = {.s = s, .l = l};
    const group_buffer *keys = sort_local(&k, "keys", type, LONGEST_ON_CPU),
                       *ranks = sort_local(&k, "ranks", type, LONGEST_ON_CPU);
    ir_node *zero = ir_index(g, 0);
    ir_node *length = launch_uniform(l, "length", ir_min(g, sort_length(from.values), ir_index(g, LONGEST_ON_CPU)));
    group_statement *rows = lower_task_loop(l, "row", each, s->rows);
    sort_choose_row(&k, rows->range.index);

    group_statement *loop = lower_loop(l, "vector", zero, length, s->lanes);
    ir_node *at = lower_lanes_from(l, loop->range.index, s->lanes);
    group_store(l->b, keys, &at, NULL, signed_key(s, sort_load(&k, from.values, at, ir_lt(g, at, length))));
    lower_end_loop(l, loop);

    loop = lower_loop(l, "vector", zero, length, s->lanes);
    ir_node *first = loop->range.index, *end = ir_min(g, ir_plus(g, first, s->lanes), length);
    at = lower_lanes_from(l, first, s->lanes);
    ir_node *own = group_load(l->b, keys, &at, NULL), *rank = ir_splat(g, ir_int(g, type, 0), s->lanes);
    rank = count_before(l, keys, zero, first, own, NULL, true, rank);
    rank = count_before(l, keys, first, end, own, at, false, rank);
    group_store(l->b, ranks, &at, NULL, count_before(l, keys, end, length, own, NULL, false, rank));
    lower_end_loop(l, loop);

    loop = lower_loop(l, "element", zero, length, 1);
    move(&k, from, to, loop->range.index, ir_bool(g, true), group_load(l->b, ranks, &loop->range.index, NULL));
    lower_end_loop(l, loop);
    lower_end_loop(l, rows);
    launch_end(l);
}

/* A group takes as many whole rows as it has items for. */
static void rank_by_items(const sorter *s, sort_rows from, sort_rows to, ir_type type)
{
    ir_graph *g = s->c->graph;
    ir_node *size = ir_index(g, s->group_size);
    ir_node *length = ir_min(g, ir_max(g, sort_length(from.values), ir_index(g, 1)), size);
    ir_node *each = ir_max(g, ir_floordiv(g, size, length), ir_index(g, 1));
    launch *l = launch_begin(s->c, "sort_rank", s->group_size, ir_ceildiv(g, s->rows, each));
    sort_chunk k = {.s = s, .l = l, .item = l->b->kernel->local_id};
    const group_buffer *keys = sort_local(&k, "keys", type, s->group_size);
    ir_node *slot = k.item, *at = launch_take_digit(l, &slot, length);
    each = launch_uniform(l, "each", each);
    sort_choose_row(&k, ir_add(g, ir_mul(g, l->b->kernel->group_id, each), slot));
    ir_node *exists = ir_and(g, ir_lt(g, slot, each), ir_lt(g, k.row, launch_uniform(l, "rows", s->rows)));
    ir_node *own = signed_key(s, sort_load(&k, from.values, at, exists)), *first = ir_sub(g, k.item, at);
    group_store(l->b, keys, &k.item, NULL, own);
    group_barrier(l->b);
    ir_node *end = ir_min(g, ir_add(g, first, launch_uniform(l, "length", length)), size);
    move(&k, from, to, at, exists, count_before(l, keys, first, end, own, k.item, false, ir_int(g, type, 0)));
    launch_end(l);
}

void sort_by_rank(const sorter *s, sort_rows from, sort_rows to)
{
    call_explain(s->c, "  short rows are sorted by counting the keys before each");
    (s->c->style == STYLE_CPU ? rank_in_vectors : rank_by_items)(s, from, to,
                                                                 sort_key_type(s) == IR_U64 ? IR_I64 : IR_I32);
}
