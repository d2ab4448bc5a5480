/* An axis is a group of a step's indices, flattened in row-major order, and the span of it that a tile holds.
 * Where it has several indices, a table in local memory gives their values at each position of the span, so the
 * loops over a tile divide nothing. For CPU style, where one item owns the tile. */
#ifndef OCLK_LOWER_AXIS_H
#define OCLK_LOWER_AXIS_H

#include "lower/lower.h"

typedef struct axis {
    ir_ranges ranges;       /* outermost first; with none, the axis has one position */
    ir_node *origin, *size; /* of the span; the size is positive */
    bool is_within;         /* of a span to prefetch: it does not reach past the ranges, so subscripts may be loaded */
    const group_buffer *table;
    ir_node *table_start; /* the table's entry for position 0 */
} axis;

/* For spans of up to `capacity` positions. Only an axis of several indices needs it. */
void axis_add_table(launch *l, axis *along, const char *name, int64_t capacity);
/* Sets the span, and writes the table. */
void axis_place(launch *l, axis *along, ir_node *origin, ir_node *size);
axis axis_part(launch *l, const axis *whole, ir_node *start, ir_node *size);
/* Binds the indices at a position of the span. */
void axis_bind(scope *s, const axis *along, ir_node *position);
/* Prefetches what `value` reads at a position, which may be past the span. `s` binds all other indices. */
void axis_prefetch(const scope *s, const axis *along, ir_node *position, ir_node *value, bool both_ends);
/* The values that each index takes in the span, or more. */
void axis_push_bounds(launch *l, const axis *along, ir_ranges *bounds);

/* Consecutive positions that lie in one aligned vector of the span and in one run of the innermost index. */
typedef struct axis_run {
    ir_node *base;          /* the position of lane 0: a multiple of the width */
    ir_node *first, *count; /* the lanes that it has */
    int lanes;
} axis_run;

typedef struct run_visitor {
    int lanes;
    ir_node *const *roots; /* all that the body will lower: a run goes on through indices that merge for these */
    int root_count;
    /* Called in a scope with the indices bound and the mask set, once for whole vectors and once for the others. */
    void (*body)(scope *s, const axis_run *run, void *data);
    void *data;
} run_visitor;

/* Writes a loop over the runs of the span. */
void axis_each_run(scope *s, const axis *along, const run_visitor *visitor);
/* How many of the innermost ranges make one run for these roots. */
int axis_run_ranges(call *c, const ir_ranges *ranges, ir_node *const *roots, int count);

#endif
