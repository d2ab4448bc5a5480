/* A tile program in GPU style, as the files that lower its operations share it. A group's items fill stages together,
 * and a tile in registers is a list of values in each item. */
#ifndef OCLK_LOWER_GPU_GPU_H
#define OCLK_LOWER_GPU_GPU_H

#include "lower/gpu/team.h"
#include "lower/tiles.h"

typedef struct gpu_span {
    ir_node *origin; /* of the piece at hand */
    ir_node *count;  /* of its points; set for a span that a contraction folds */
    ir_node *end;    /* of all the pieces */
} gpu_span;

typedef struct gpu_tile {
    group_buffer *stage;
    ir_node *buffer; /* the one of the stage's that is in use */
    /* In registers: vectors by plane, row and column, each with its parts. A tile with no columns has scalars. */
    ir_nodes values;
    bool are_fragments; /* they are in the matrix instruction's form instead: see gpu_values() */
} gpu_tile;

typedef struct gpu_lowering {
    const tile_program *p;
    launch *l;
    ir_graph *g;
    gpu_span *spans; /* by their numbers */
    gpu_tile *tiles;
    team team;
} gpu_lowering;

void gpu_lower_operation(scope *s, gpu_lowering *t, const tile_op *op);

/* place.c */
/* Binds flattened ranges at `position`, a multiple of `lanes`. So is the innermost extent, if there are several. */
void gpu_bind_position(scope *s, const ir_ranges *ranges, ir_node *position, int lanes);
/* An item's planes, rows, or vectors of columns. */
int gpu_count_along(const tile_op *op, tile_side side);
int gpu_count_vectors(const tile_op *op);
/* Where the one with this number is in its span's piece. */
ir_node *gpu_position(const gpu_lowering *t, const tile_op *op, tile_side side, int number);
/* MATRIX_LEFT for the rows, and MATRIX_RIGHT for the columns. */
int gpu_operand_along(tile_side side);
/* From one item to the next of those that have the same rows. */
int gpu_row_stride(const tile_op *op);
/* Under the matrix instruction's lanes: the first row or column of the item's warp. */
ir_node *gpu_warp_corner(const gpu_lowering *t, const tile_op *op, tile_side side);
/* The values that each index of a span takes in its piece, or more. */
void gpu_push_bounds(const gpu_lowering *t, const tile_span *span, ir_ranges *box);

/* fill.c */
typedef struct gpu_fills gpu_fills;
/* Works out each item's share of some fills, as far as it does not vary in `loop`, which may be NULL. */
gpu_fills *gpu_fills_begin(scope *s, const gpu_lowering *t, tile_op *const *ops, int count, const tile_op *loop);
/* Loads into registers the piece of the loop's span that starts at `origin`. */
void gpu_fills_load(gpu_fills *fills, ir_node *origin);
/* Stores it in one of the stages' buffers. */
void gpu_fills_store(const gpu_fills *fills, ir_node *buffer);
/* In an asynchronous loop those two leave out the fills that only copy. This starts them. */
void gpu_fills_copy(gpu_fills *fills, ir_node *origin, ir_node *buffer);

/* loop.c */
void gpu_lower_loop(scope *s, gpu_lowering *t, const tile_op *loop);

/* contract.c */
/* Gives the result its neutral element. */
void gpu_start_contraction(gpu_lowering *t, const tile_op *op);
void gpu_lower_contract(const scope *s, gpu_lowering *t, const tile_op *op);
/* The values of a tile in registers, in their usual form. */
ir_node **gpu_values(const gpu_lowering *t, const tile *own);
void gpu_set_values(gpu_lowering *t, const tile *own, ir_node *const *values, int count);

/* registers.c: a map, or a reduction along the columns; and a store of tiles in registers. */
void gpu_lower_sweep(const scope *s, gpu_lowering *t, const tile_op *op);
void gpu_lower_epilogue(const scope *s, const gpu_lowering *t, const tile_op *op);

/* squares.c: filling banded stages, and storing from them. */
void gpu_fill_bands(scope *s, const gpu_lowering *t, tile_op *const *ops, int count);
void gpu_store_squares(scope *s, const gpu_lowering *t, const tile_op *op);

/* shares.c: a store whose points are dealt to single items, or to the members of a team. */
void gpu_store_shares(const scope *s, const gpu_lowering *t, const tile_op *op);

#endif
