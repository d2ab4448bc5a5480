/* The contraction family in GPU style. A work-group owns a tile of results. For each K tile its items fill
 * a stage for each operand together, and then each runs its own register tile over the stages. */
#ifndef OCLK_SCHEDULE_CONTRACT_GPU_H
#define OCLK_SCHEDULE_CONTRACT_GPU_H

#include "lower/alignment.h"
#include "schedule/contract/form.h"
#include "schedule/gpu/stage_choice.h"

enum {
    GPU_WORD_BYTES = 4,
    GPU_VECTOR_BYTES = 16,
    GPU_MOST_ACCUMULATORS = 512,
    GPU_MOST_SPLITS = 4096,
    GPU_LONG_FOLD = 256,     /* points that are worth sharing among items */
    GPU_LARGE_TILE = 32,     /* accumulators of an item, which leave no registers for as many totals */
    GPU_LONGEST_SUM = 16384, /* points of a fold that a large tile on a GPU adds up with no blocks */
    /* Points in a block under the matrix instruction, which adds 16 at a time and rounds towards zero. */
    GPU_LONGEST_MATRIX_SUM = 1024,
    GPU_MOST_FILL_ROUNDS = 16 /* that are written out, with their values in registers; more take a loop */
};

/* What runs the register tile: plain arithmetic, or the matrix-fragment operation with one of its two readers. */
typedef enum gpu_matrix { GPU_MATRIX_OFF, GPU_MATRIX_ROWS, GPU_MATRIX_POINTER } gpu_matrix;

typedef struct gpu_stage {
    const contraction_operand *operand;
    ir_node *value; /* the operand, or for the matrix operation what it is a cast of */
    /* The ranges that it varies with, whose innermost are merged where it only steps through memory by them. */
    ir_ranges side, depth;
    bool fills_along_depth; /* neighbouring items take neighbouring points of the fold, and not of the side */
    int fill_lanes;
    bool depth_major; /* the stage's rows are points of the fold */
    stage_layout layout;
} gpu_stage;

typedef struct gpu_plan {
    contraction form;
    int64_t tile[SIDE_COUNT];      /* results of a work-group along each side */
    int64_t registers[SIDE_COUNT]; /* and of an item; they divide the tile */
    int64_t depth;                 /* points of the fold in a K tile */
    int64_t splits;                /* split-K: parts of the fold, which a second launch joins */
    int lanes;                     /* of the register tile's vectors, which run along the columns */
    int slices;                    /* items that share each result, and take turns at the fold's points */
    int buffers;                   /* with two, the next K tile is loaded while this one is used */
    int unroll;
    bool blocked;       /* see lower/long_sum.h */
    bool whole_k_tiles; /* the fold, and each of its splits, ends with one */
    gpu_matrix matrix;
    gpu_stage *stages; /* one for each operand */
    multiples aligned;
} gpu_plan;

verdict contract_gpu_judge(call *c, step *work);
void contract_gpu_lower(call *c, step *work, knobs *k);

gpu_plan gpu_plan_create(call *c, step *work, knobs *k);

/* gpu_size.c */
/* Chooses the tile, the register tile, and the slices and buffers. */
void gpu_size_tile(call *c, gpu_plan *plan, knobs *k);
/* Fails if the device cannot run them. */
void gpu_size_check(call *c, const gpu_plan *plan, knobs *k);
/* Splits of the fold that give enough items to hide each other's waits for memory. */
int64_t gpu_size_splits(call *c, const gpu_plan *plan);
int64_t gpu_plan_accumulators(const gpu_plan *plan);
int64_t gpu_plan_items(const gpu_plan *plan);

/* gpu_stages.c: what each stage holds, and how it lies. */
/* Makes the stages' values the operands of the matrix operation. Returns why that cannot be done, or NULL. */
const char *gpu_stages_for_matrix(gpu_plan *plan);
/* Local memory that the tile takes under the roomiest layouts, or a little more. */
int64_t gpu_stages_most_bytes(const gpu_plan *plan);
/* Settles everything about the stages but the kinds of their layouts. */
void gpu_stages_shape(call *c, gpu_plan *plan, knobs *k);
int64_t gpu_stage_fill_rounds(const gpu_plan *plan, const gpu_stage *stage);

/* The launch of a plan. */
typedef struct gpu_tiling {
    const gpu_plan *plan;
    launch *l;
    ir_graph *g;
    operand_stages stages;
    ir_node *origins[SIDE_COUNT], *points[SIDE_COUNT]; /* the tile's first position, and the whole side's count */
    ir_node *fold_end;
} gpu_tiling;

/* gpu_fill.c */
/* Binds flattened ranges at `position`, a multiple of `lanes`. So is the innermost extent, if there are several. */
void gpu_bind_position(scope *s, const ir_ranges *ranges, ir_node *position, int lanes);

typedef struct gpu_fill gpu_fill;
/* Works out each item's share of the fills, before the loop over the fold. */
gpu_fill *gpu_fill_begin(scope *s, const gpu_tiling *t);
/* Loads the K tile that starts at `point` into registers. */
void gpu_fill_load(gpu_fill *fill, ir_node *point);
/* Stores it in one of the stages' buffers. */
void gpu_fill_store(const gpu_fill *fill, ir_node *buffer);

/* gpu_tile.c. An item's results are vectors, numbered by plane, row and column, each with the fold's parts. */
int gpu_tile_vectors(const gpu_plan *plan);
/* Where an item's plane, row, or vector of columns with this number is in the tile. */
ir_node *gpu_tile_position(const gpu_tiling *t, contraction_side side, int number);
ir_node **gpu_tile_start(const gpu_tiling *t);
/* Adds the first `count` points of a buffer to the sums. */
ir_node **gpu_tile_run(const scope *s, const gpu_tiling *t, ir_node *buffer, ir_node *count, ir_node **sums);
/* The sums are in a form of their own: this many values, which the second turns into the results. */
int gpu_tile_sums(const gpu_plan *plan);
ir_node **gpu_tile_results(const gpu_tiling *t, ir_node **sums);

#endif
