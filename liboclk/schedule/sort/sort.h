/* What the files of the sort family share. sort.c has the design. */
#ifndef OCLK_SCHEDULE_SORT_SORT_H
#define OCLK_SCHEDULE_SORT_SORT_H

#include "lower/lower.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
/* The bucket of a dropped key, when counting by digit and when scattering about a threshold. */
enum { DROPPED_DIGIT = DIGITS, ABOVE_THRESHOLD = 2 };

/* Rows of elements, along the last axis of both arrays. Where there are no positions, a source's are 0, 1, 2, ...
 * A target takes only what it has room for. */
typedef struct sort_rows {
    const step_array *values, *positions;
} sort_rows;

typedef struct sorter {
    call *c;
    const step_array *x;
    ir_node *descending, *rows;
    int group_size, lanes; /* one of them is 1 */
} sorter;

/* A launch, and the run of one row that a group works on. */
typedef struct sort_chunk {
    const sorter *s;
    launch *l;
    ir_node *item;
    ir_node *row, *subscripts[IR_MAX_RANK];
    ir_node *number, *lo, *hi;
} sort_chunk;

static inline ir_node *sort_length(const step_array *array)
{
    return array->extents[array->rank - 1];
}

/* ---- rows.c ---- */

/* With a group for each of `chunks` equal runs of each row. The last run also takes the remainder. */
sort_chunk sort_begin(const sorter *s, const char *name, ir_node *length, ir_node *chunks);
void sort_choose_row(sort_chunk *k, ir_node *row);
ir_node *sort_offset(const sort_chunk *k, const step_array *array, ir_node *at);
/* Whether the array's rows are as long as any that the call has. */
bool sort_has_room(const sorter *s, const step_array *array);
ir_node *sort_load(const sort_chunk *k, const step_array *array, ir_node *at, ir_node *gate);
/* As a u32. */
ir_node *sort_load_position(const sort_chunk *k, sort_rows from, ir_node *at, ir_node *gate);
void sort_store(const sort_chunk *k, sort_rows to, ir_node *at, ir_node *gate, ir_node *value, ir_node *position);
/* A u32 or u64 that is less just where the value comes earlier. It has no more bits than the value. */
ir_node *sort_key(const sorter *s, ir_node *value);
ir_type sort_key_type(const sorter *s);
/* An array of rank 1 for the group. */
const group_buffer *sort_local(const sort_chunk *k, const char *name, ir_type type, int64_t count);

/* ---- digits.c ---- */

/* How keys fall into buckets. */
typedef struct sort_buckets {
    ir_node *shift;        /* a key's bucket is its digit at this bit, */
    ir_node *least, *span; /* and if these are set, it is dropped unless it is at most `span` above `least`; */
    ir_node *threshold;    /* or else its bucket is 0 below this and 1 at it, and it is dropped above it */
} sort_buckets;

/* A u32. */
ir_node *sort_bucket(const sort_chunk *k, sort_buckets buckets, ir_node *value);
/* (word >> shift) & mask */
ir_node *sort_field(ir_graph *g, ir_node *word, ir_node *shift, int64_t mask);
/* An element of a sort_local(), at any integer. */
ir_node *sort_get(const sort_chunk *k, const group_buffer *array, ir_node *at);
void sort_put(const sort_chunk *k, const group_buffer *array, ir_node *at, ir_node *gate, ir_node *value);
/* Over the group's items. */
ir_node *sort_exclusive_sum(const sort_chunk *k, ir_node *value, ir_node **total);

/* A u32 for each bucket. */
const group_buffer *sort_counters(const sort_chunk *k);
void sort_count(const sort_chunk *k, const step_array *values, sort_buckets buckets, const group_buffer *counters);
/* Turns counts into the place where the chunk's part of each bucket starts. They are those of the counters themselves,
 * or else the `counts` of all the row's chunks. */
void sort_find_starts(const sort_chunk *k, const group_buffer *counters, const step_array *counts);
/* Moves each element, in order, to its bucket's next place. With an `end`, places from there on are dropped. */
void sort_scatter(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets, const group_buffer *next,
                  ir_node *end);

/* ---- blocks.c and tiles.c ---- */

void sort_count_in_blocks(const sort_chunk *k, const step_array *values, sort_buckets buckets,
                          const group_buffer *counters);
void sort_scatter_in_blocks(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets,
                            const group_buffer *next, ir_node *end);
void sort_scatter_in_tiles(const sort_chunk *k, sort_rows from, sort_rows to, sort_buckets buckets,
                           const group_buffer *next, ir_node *end);
/* A key that at least `wanted` of the chunk's do not exceed. In CPU style few others do not, unless they are in order.
 */
ir_node *sort_bound(const sort_chunk *k, ir_node *wanted);

/* ---- lines.c ---- */

typedef struct sort_lines {
    const step_array *arrays[2]; /* the target's values and positions */
    const group_buffer *filling[2];
    const group_buffer *starts; /* NULL where the target is better written directly */
} sort_lines;

sort_lines sort_lines_begin(const sort_chunk *k, sort_rows to, const group_buffer *next);
void sort_lines_store(const sort_chunk *k, const sort_lines *lines, ir_node *bucket, ir_node *place,
                      ir_node *const *values);
void sort_lines_end(const sort_chunk *k, const sort_lines *lines, const group_buffer *next);

/* ---- rank.c ---- */

int sort_longest_ranked(const sorter *s);
void sort_by_rank(const sorter *s, sort_rows from, sort_rows to);

#endif
