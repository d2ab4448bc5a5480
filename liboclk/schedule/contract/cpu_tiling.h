/* The launch of a contraction in CPU style, as the files that write its parts share it. */
#ifndef OCLK_SCHEDULE_CONTRACT_CPU_TILING_H
#define OCLK_SCHEDULE_CONTRACT_CPU_TILING_H

#include "lower/fill.h"
#include "lower/fold.h"
#include "schedule/contract/cpu.h"

typedef struct tiling {
    const contract_plan *plan;
    const contraction *form;
    launch *l;
    ir_graph *g;
    axis sides[SIDE_COUNT], depth;
    const group_buffer **stages;       /* for each operand; NULL where it is read directly */
    const group_buffer **accumulators; /* for each part of the fold: [plane, row, column] */
    const group_buffer **totals;       /* likewise, where the fold runs in blocks */
    const group_buffer **squares;      /* likewise, for results on their way through a transposition */

    const group_buffer **gathered; /* for each part of an outer fold: [this tile of rows or all so far, column] */

    ir_node *is_first, *is_last; /* of the K tiles */
    ir_node *number;             /* of the K tile at hand */
    axis panel;
    ir_node *panel_row; /* where the panel is in the accumulator tile */
    ir_node *plane;     /* that is being finished */
    axis finishing;     /* the part of the other side that the epilogue walks for each vector */
    ir_node *finishing_start;
} tiling;

/* At most `most` positions of an axis, from `start`. */
axis tiling_block_of(const tiling *t, const axis *along, ir_node *start, int64_t most);
/* Bounds on every index of the sides, for a block of the tile. */
ir_ranges tiling_box(const tiling *t, const axis *rows, const axis *columns);
/* Narrows a span of the fold to what the results in a box need, and lowers it. */
void tiling_narrow_depth(scope *s, const tiling *t, const ir_ranges *box, ir_node **lo, ir_node **hi);

/* cpu_grid.c */
/* How the host cuts the sides into tiles. It is computed for each call, so that one program balances every shape. */
typedef struct grid {
    ir_node *blocks[SIDE_COUNT], *tiles[SIDE_COUNT], *tasks;
} grid;

grid tiling_make_grid(call *c, const tiling *t);
/* Takes the task's tile of one side off its number. */
void tiling_place_side(tiling *t, const grid *cut, contraction_side side, ir_node **task);

/* cpu_tile.c: joins the K tile's share of the panel's results to the accumulator tile. */
void tiling_compute_panel(const scope *s, const tiling *t);

/* cpu_epilogue.c: runs the epilogue on the panel's results. */
void tiling_finish_panel(const scope *s, tiling *t);

/* cpu_gather.c, where an outer fold takes the results. The first runs `each_tile` on every tile of rows, and
 * then stores; the second takes the epilogue's place. */
void tiling_gather_rows(const scope *s, tiling *t, void (*each_tile)(scope *s, tiling *t));
void tiling_gather_panel(const scope *s, tiling *t);

#endif
