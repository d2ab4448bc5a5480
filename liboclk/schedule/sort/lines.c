/* Write combining for the scatter of a large sort in CPU style. A store to each of 256 places in turn would wait for
 * its cache line, so each bucket fills a line of its own first, which goes past the cache when it is full. */
#include "schedule/sort/sort.h"

enum { LINE_BYTES = 64, LARGER_THAN_CACHE = 8 << 20 };

static bool suits(const sorter *s, const step_array *array)
{
    return !array || (ir_type_bytes(array->type) * s->lanes >= 16 && ir_is_int(array->strides[array->rank - 1], 1) &&
                      sort_has_room(s, array));
}

sort_lines sort_lines_begin(const sort_chunk *k, sort_rows to, const group_buffer *next)
{
    const sorter *s = k->s;
    ir_graph *g = k->l->g;
    sort_lines lines = {.arrays = {to.values, to.positions}};
    double length = (double)call_estimate(s->c, sort_length(s->x), 0);
    if (length * ir_type_bytes(s->x->type) < LARGER_THAN_CACHE || !suits(s, to.values) || !suits(s, to.positions))
        return lines;
    for (int n = 0; n < COUNT_OF(lines.arrays); n++) {
        const step_array *array = lines.arrays[n];
        if (!array)
            continue;
        lines.filling[n] = sort_local(k, "lines", array->type, DIGITS * LINE_BYTES / ir_type_bytes(array->type));
        launch_buffer_of(k->l, array)->streamed = true;
    }
    lines.starts = sort_counters(k);
    group_statement *loop = lower_loop(k->l, "digit", ir_index(g, 0), ir_index(g, DIGITS), 1);
    group_store(k->l->b, lines.starts, &loop->range.index, NULL, group_load(k->l->b, next, &loop->range.index, NULL));
    lower_end_loop(k->l, loop);
    return lines;
}

static int line_length(const step_array *array)
{
    return LINE_BYTES / ir_type_bytes(array->type);
}

/* Where a place of the target lies in its cache line. */
static ir_node *slot_of(const sort_chunk *k, const step_array *array, ir_node *place)
{
    return ir_mod(k->l->g, sort_offset(k, array, place), ir_index(k->l->g, line_length(array)));
}

static ir_node *load_index(const sort_chunk *k, const group_buffer *array, ir_node *at)
{
    return ir_cast(k->l->g, IR_INDEX, group_load(k->l->b, array, &at, NULL));
}

/* Writes the places from lo to hi, which are in the bucket's line, so many at a time. */
static void write_out(const sort_chunk *k, const sort_lines *lines, int n, ir_node *bucket, ir_node *lo, ir_node *hi,
                      int lanes)
{
    ir_graph *g = k->l->g;
    const step_array *array = lines->arrays[n];
    group_statement *loop = lower_loop(k->l, "slot", ir_index(g, 0), ir_sub(g, hi, lo), lanes);
    ir_node *within = lower_lanes_from(k->l, loop->range.index, lanes), *place = ir_add(g, lo, within);
    ir_node *from = ir_add(g, ir_times(g, bucket, line_length(array)), lanes > 1 ? within : slot_of(k, array, place));
    group_store(k->l->b, launch_buffer_of(k->l, array), (ir_node *[]){sort_offset(k, array, place)}, NULL,
                group_load(k->l->b, lines->filling[n], &from, NULL));
    lower_end_loop(k->l, loop);
}

/* A bucket's first line may start with another's elements, which must be left alone. */
void sort_lines_store(const sort_chunk *k, const sort_lines *lines, ir_node *bucket, ir_node *place,
                      ir_node *const *values)
{
    ir_graph *g = k->l->g;
    group_builder *b = k->l->b;
    for (int n = 0; n < COUNT_OF(lines->arrays); n++) {
        const step_array *array = lines->arrays[n];
        if (!array)
            continue;
        int length = line_length(array);
        ir_node *slot = slot_of(k, array, place), *end = ir_plus(g, place, 1), *first = ir_plus(g, end, -length);
        group_store(b, lines->filling[n], (ir_node *[]){ir_add(g, ir_times(g, bucket, length), slot)}, NULL,
                    ir_cast(g, array->type, values[n]));
        group_statement *is_full = group_if(b, ir_eq(g, slot, ir_index(g, length - 1)));
        ir_node *start = load_index(k, lines->starts, bucket);
        group_statement *is_own = group_if(b, ir_le(g, start, first));
        write_out(k, lines, n, bucket, first, end,
                  (int)clamp(k->s->lanes * ir_type_bytes(sort_key_type(k->s)) / ir_type_bytes(array->type), 1,
                             clamp(length, 1, IR_MAX_LANES)));
        group_else(b, is_own, NULL, 0);
        write_out(k, lines, n, bucket, start, end, 1);
        group_end_if(b, is_own, NULL);
        group_end_if(b, is_full, NULL);
    }
}

void sort_lines_end(const sort_chunk *k, const sort_lines *lines, const group_buffer *next)
{
    ir_graph *g = k->l->g;
    group_statement *loop = lower_loop(k->l, "digit", ir_index(g, 0), ir_index(g, DIGITS), 1);
    ir_node *bucket = loop->range.index, *start = load_index(k, lines->starts, bucket),
            *end = load_index(k, next, bucket);
    for (int n = 0; n < COUNT_OF(lines->arrays); n++)
        if (lines->arrays[n])
            write_out(k, lines, n, bucket, ir_max(g, start, ir_sub(g, end, slot_of(k, lines->arrays[n], end))), end, 1);
    lower_end_loop(k->l, loop);
}
