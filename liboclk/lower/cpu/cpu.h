/* A tile program in CPU style, as the files that lower its operations share it. A group is one item, which owns every
 * tile, so tiles are arrays in local memory and nothing needs a barrier. */
#ifndef OCLK_LOWER_CPU_CPU_H
#define OCLK_LOWER_CPU_CPU_H

#include "lower/fill.h"
#include "lower/limits.h"
#include "lower/tiles.h"

typedef struct cpu_span {
    axis along;
    ir_node *start;              /* in the span that it is cut from */
    ir_node *is_first, *is_last; /* of the pieces */
    ir_node *number;
    ir_node *left; /* of a loop: its points from this piece on */
} cpu_span;

typedef struct cpu_tile {
    const group_buffer **parts;
    const group_buffer **totals; /* of a long sum */
    ir_node *is_transient;       /* if set, where it holds each piece of the rows reuses the first piece's memory */
} cpu_tile;

typedef struct cpu_lowering {
    const tile_program *p;
    launch *l;
    ir_graph *g;
    cpu_span *spans; /* by their numbers */
    cpu_tile *tiles;
} cpu_lowering;

/* A point of an operation: a position in each of its sides and in its depth, where it has them. */
typedef struct cpu_point {
    const tile_op *op;
    ir_node *sides[SIDE_COUNT], *depth;
} cpu_point;

/* The span's piece at hand. With no span there is one position. */
axis cpu_axis(const cpu_lowering *t, const tile_span *span);
/* At most `most` positions of an axis, from `start`. */
axis cpu_block_of(const cpu_lowering *t, const axis *along, ir_node *start, int64_t most);
/* The subscripts of a tile's element at a point. */
ir_node **cpu_place(const cpu_lowering *t, const tile *own, const cpu_point *at);
ir_node **cpu_load(const cpu_lowering *t, const tile *own, const cpu_point *at);
void cpu_store(const cpu_lowering *t, const tile *own, const cpu_point *at, ir_node *const *parts);
/* Loads a tile's element, and binds the nodes that it stands for. */
void cpu_bind_tile(scope *s, const cpu_lowering *t, const tile *own, const cpu_point *at);

/* The positions of an axis that a box of results needs, and the core of those. */
typedef struct cpu_interval {
    ir_node *lo, *hi;
    limits_core core; /* lowered, and counted from the axis's start too */
} cpu_interval;

cpu_interval cpu_find_interval(const scope *s, const tile_op *op, const tile_span *span, const axis *along,
                               const ir_ranges *box, const ir_nodes *tests);
/* Calls `run` on the edge before the core, the core, and the edge after it, passing the states along. */
typedef ir_node **cpu_run(void *data, ir_range points, const ir_nodes *true_tests, ir_node **states);
ir_node **cpu_run_interval(ir_graph *g, const cpu_interval *points, cpu_run *run, void *data, ir_node **states);

void cpu_lower_contract(const scope *s, const cpu_lowering *t, const tile_op *op);
/* One with `depth_lanes`. */
void cpu_lower_dots(const scope *s, const cpu_lowering *t, const tile_op *op);
/* A map, or a reduction along a span. */
void cpu_lower_sweep(const scope *s, const cpu_lowering *t, const tile_op *op);
/* A store of tiles that those three have written. */
void cpu_lower_epilogue(const scope *s, const cpu_lowering *t, const tile_op *op);
/* A reduction with no span, and a store of such results, of stages or of nothing but global memory. */
void cpu_lower_whole_fold(const cpu_lowering *t, const tile_op *op);
void cpu_lower_rows(scope *s, const cpu_lowering *t, const tile_op *op);

#endif
