/* The sort family takes a `group kernel` whose body is `sort;`, such as the standard kernel of that name. The language
 * could only say that by counting each element's rank, in quadratic time.
 *
 * Rows are sorted by a stable radix sort, a byte at a time from the least, so the time is linear whatever the keys. In
 * a pass, one launch counts the digits of each chunk of a row, and another scatters each chunk to where its share of
 * each digit starts. With one chunk to a row, that is one launch. Passes alternate between scratch and the outputs.
 *
 * Where only the first few are wanted, each chunk first selects its own best, by finding the last one's key a byte at a
 * time from the greatest, and only those are sorted. Short rows are sorted by rank instead. */
#include "schedule/sort/sort.h"

#include "front/group_parse.h"
#include "schedule/family.h"

enum { SHORTEST_CHUNK = 8192, LARGEST_GROUP = DIGITS };

static verdict judge(call *c, step *work)
{
    return work->signature && group_text_is_sort(c->request->kernel->group_text) ? VERDICT_TAKES
                                                                                 : VERDICT_REFUSES("it is no sort");
}

static const step_array *scratch_rows(const sorter *s, const char *name, ir_type type, ir_node *length)
{
    ir_node *extents[IR_MAX_RANK];
    for (int axis = 0; axis < s->x->rank; axis++)
        extents[axis] = axis == s->x->rank - 1 ? length : s->x->extents[axis];
    return step_array_create(s->c, name, type, extents, s->x->rank);
}

/* Room for whole rows on their way to `to`, which lends those of its arrays that are long enough if `may_borrow`. */
static sort_rows room_for(const sorter *s, sort_rows to, ir_node *length, bool may_borrow)
{
    sort_rows room = to;
    if (!may_borrow || !to.values || !call_assume_equal(s->c, sort_length(to.values), length))
        room.values = scratch_rows(s, "values", s->x->type, length);
    if (to.positions && (!may_borrow || !call_assume_equal(s->c, sort_length(to.positions), length)))
        room.positions = scratch_rows(s, "positions", IR_U32, length);
    return room;
}

/* At most `split`, and none shorter than `least`. */
static ir_node *chunks_of(const sorter *s, ir_node *length, ir_node *least, int64_t split)
{
    ir_graph *g = s->c->graph;
    ir_node *one = ir_index(g, 1), *most = ir_floordiv(g, length, ir_max(g, least, ir_index(g, SHORTEST_CHUNK)));
    return split == 1 || call_assume(s->c, ir_le(g, most, one)) ? one
                                                                : ir_max(g, ir_min(g, most, ir_index(g, split)), one);
}

/* It is hidden from the driver, so that the passes share their code. */
static sort_buckets by_digit(const sort_chunk *k, int pass)
{
    return (sort_buckets){
        .shift = ir_times(k->l->g, ir_plus(k->l->g, launch_setting(k->l, "pass", pass + 1), -1), DIGIT_BITS)};
}

static void count_chunks(const sorter *s, const step_array *values, int pass, ir_node *chunks, const step_array *counts)
{
    ir_graph *g = s->c->graph;
    sort_chunk k = sort_begin(s, "sort_count", sort_length(values), chunks);
    const group_buffer *counters = sort_counters(&k);
    sort_count(&k, values, by_digit(&k, pass), counters);
    group_statement *loop = lower_loop(k.l, "digit", ir_index(g, 0), ir_index(g, DIGITS), s->group_size);
    ir_node *digit = ir_add(g, loop->range.index, k.item), *count = group_load(k.l->b, counters, &digit, NULL);
    sort_store(&k, (sort_rows){.values = counts}, ir_add(g, ir_times(g, k.number, DIGITS), digit), ir_bool(g, true),
               count, NULL);
    lower_end_loop(k.l, loop);
    launch_end(k.l);
}

static void sort_by_radix(const sorter *s, sort_rows from, sort_rows to, int64_t split)
{
    ir_graph *g = s->c->graph;
    ir_node *length = sort_length(from.values), *chunks = chunks_of(s, length, ir_index(g, 1), split);
    int passes = ir_type_bytes(s->x->type);
    call_explain(s->c, "  a radix sort in %d pass%s", passes, passes == 1 ? "" : "es");
    const step_array *counts =
        ir_is_int(chunks, 1) ? NULL : scratch_rows(s, "counts", IR_U32, ir_times(g, chunks, DIGITS));
    sort_rows rooms[] = {room_for(s, to, length, false), room_for(s, to, length, true)};
    for (int pass = 0; pass < passes; pass++) {
        sort_rows target = pass == passes - 1 ? to : rooms[pass % 2];
        if (counts)
            count_chunks(s, from.values, pass, chunks, counts);
        sort_chunk k = sort_begin(s, "sort_scatter", length, chunks);
        const group_buffer *next = sort_counters(&k);
        sort_buckets buckets = by_digit(&k, pass);
        if (!counts)
            sort_count(&k, from.values, buckets, next);
        sort_find_starts(&k, next, counts);
        sort_scatter(&k, from, target, buckets, next, NULL);
        launch_end(k.l);
        from = target;
    }
}

/* The key of the chunk's element number `wanted`, counted from 1, and how many that have that key are wanted. */
static ir_node **find_threshold(const sort_chunk *k, const group_buffer *starts, ir_node *wanted)
{
    ir_graph *g = k->l->g;
    ir_type word = sort_key_type(k->s);
    int bits = 8 * ir_type_bytes(k->s->x->type);
    ir_node *bound = sort_bound(k, wanted), *initial[] = {ir_int(g, word, 0), ir_cast(g, IR_U32, wanted)};
    group_statement *loop =
        group_loop(k->l->b, "known", ir_index(g, 0), ir_index(g, bits), DIGIT_BITS, initial, COUNT_OF(initial));
    ir_node *prefix = loop->states.items[0], *left = loop->states.items[1];
    ir_node *shift = ir_cast(g, word, ir_sub(g, ir_index(g, bits - DIGIT_BITS), loop->range.index));
    ir_node *unknown = ir_plus(g, ir_binary(g, IR_SHL, ir_int(g, word, DIGITS), shift), -1);
    sort_buckets buckets = {.shift = shift, .least = prefix, .span = ir_min(g, unknown, ir_sub(g, bound, prefix))};
    sort_count(k, k->s->x, buckets, starts);
    sort_find_starts(k, starts, NULL);
    ir_node *digit = ir_int(g, IR_U32, 0), *below = digit;
    for (int half = DIGITS / 2; half > 0; half /= 2) {
        ir_node *middle = ir_plus(g, digit, half);
        ir_node *start = group_load(k->l->b, starts, (ir_node *[]){ir_cast(g, IR_INDEX, middle)}, NULL);
        digit = ir_select(g, ir_lt(g, start, left), middle, digit);
        below = ir_select(g, ir_lt(g, start, left), start, below);
    }
    ir_node *next[] = {ir_or(g, prefix, ir_binary(g, IR_SHL, ir_cast(g, word, digit), shift)), ir_sub(g, left, below)};
    return group_end_loop(k->l->b, loop, next);
}

/* Gives the first `wanted` of each chunk, in which equal keys keep their order. */
static sort_rows select_best(const sorter *s, sort_rows to, ir_node *wanted, int64_t split)
{
    enum { LEAST_REDUCTION = 4 };
    ir_graph *g = s->c->graph;
    call_explain(s->c, "  each chunk selects its best by radix");
    ir_node *chunks = chunks_of(s, sort_length(s->x), ir_times(g, wanted, LEAST_REDUCTION), split);
    sort_rows best = room_for(s, to, ir_mul(g, chunks, wanted), false);
    sort_chunk k = sort_begin(s, "sort_select", sort_length(s->x), chunks);
    const group_buffer *next = sort_counters(&k);
    wanted = launch_uniform(k.l, "wanted", wanted);
    ir_node **found = find_threshold(&k, next, wanted);
    ir_node *first = ir_mul(g, k.number, wanted), *end = ir_add(g, first, wanted);
    ir_node *starts[] = {ir_cast(g, IR_U32, first), ir_sub(g, ir_cast(g, IR_U32, end), found[1])};
    for (int bucket = 0; bucket < COUNT_OF(starts); bucket++)
        group_store(k.l->b, next, (ir_node *[]){ir_index(g, bucket)}, ir_eq(g, k.item, ir_index(g, 0)), starts[bucket]);
    sort_scatter(&k, (sort_rows){.values = s->x}, best, (sort_buckets){.threshold = found[0]}, next, end);
    launch_end(k.l);
    return best;
}

static sorter read_knobs(call *c, const step_array *x, knobs *k)
{
    ir_graph *g = c->graph;
    sorter s = {.c = c, .x = x, .rows = ir_index(g, 1), .group_size = 1, .lanes = 1};
    s.descending = ir_cast(
        g, IR_BOOL, group_host_of(g, c->request->kernel).given.items[c->request->kernel->group_types.count].value);
    for (int axis = 0; axis < x->rank - 1; axis++)
        s.rows = ir_mul(g, s.rows, x->extents[axis]);
    if (c->style == STYLE_CPU) {
        s.lanes =
            knob_width(k, (int)clamp(c->target->vector_bytes / ir_type_bytes(sort_key_type(&s)), 1, IR_MAX_LANES));
        return s;
    }
    int most = power_of_two_from(LARGEST_GROUP, c->target->max_group_size);
    s.group_size =
        power_of_two_from((double)knob_number(k, "group", 1, most, (ir_interval){1, LARGEST_GROUP}), LARGEST_GROUP);
    return s;
}

static bool is_short(const sorter *s, const step_array *array)
{
    return call_assume(s->c, ir_le(s->c->graph, sort_length(array), ir_index(s->c->graph, sort_longest_ranked(s))));
}

static void lower_sort(call *c, step *work, knobs *k)
{
    enum { CHUNKS_FOR_EACH_UNIT = 4, MOST_CHUNKS = 1024 };
    ir_graph *g = c->graph;
    const step_array *x = work->signature->arrays[0], *y = work->signature->arrays[1], *at = work->signature->arrays[2];
    if (x->type == IR_F64 && !c->target->has_f64)
        arena_fail(c->pool, OCLK_ERROR_UNSUPPORTED, "this sorts f64, which this device does not have");
    sorter s = read_knobs(c, x, k);
    int64_t enough = (int64_t)CHUNKS_FOR_EACH_UNIT * c->target->compute_units, rows = call_estimate(c, s.rows, 1);
    int64_t split =
        knob_share(k, "split", 1, clamp(enough / (rows ? rows : 1), 1, MOST_CHUNKS), (ir_interval){1, MOST_CHUNKS});
    sort_rows from = {.values = x}, to = {y->is_empty ? NULL : y, at->is_empty ? NULL : at};
    if (!to.values && !to.positions)
        return;
    ir_node *wanted = ir_max(g, sort_length(y), sort_length(at));
    if (!is_short(&s, x) && call_assume(c, ir_le(g, ir_times(g, wanted, 2), sort_length(x))))
        from = select_best(&s, to, wanted, split);
    if (is_short(&s, from.values)) {
        sort_by_rank(&s, from, to);
        return;
    }
    sort_by_radix(&s, from, to, split);
    /* The first of several passes has read all of x before another writes y. */
    if (to.values && ir_type_bytes(x->type) > 1)
        list_push(c->pool, &c->list->in_place, (launch_pair){x->parameter, y->parameter});
}

static const char *const keys[] = {"width", "group", "split", NULL};
const family sort_family = {"sort", keys, {{judge, lower_sort}, {judge, lower_sort}}};
