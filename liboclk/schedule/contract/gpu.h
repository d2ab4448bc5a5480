/* The contraction family in GPU style. A work-group owns a tile of results. For each K tile its items fill
 * a stage for each operand together, and then each runs its own register tile over the stages. */
#ifndef OCLK_SCHEDULE_CONTRACT_GPU_H
#define OCLK_SCHEDULE_CONTRACT_GPU_H

#include "lower/alignment.h"
#include "schedule/contract/form.h"

enum {
    GPU_WORD_BYTES = 4,
    GPU_VECTOR_BYTES = 16,
    GPU_MOST_ACCUMULATORS = 512,
    GPU_MOST_SPLITS = 4096,
    GPU_MOST_BUFFERS = 8,
    GPU_MANY_REGISTERS = 200, /* of an item */
    GPU_LONGEST_SUM = 16384,  /* points of a fold that a large tile on a GPU adds up with no blocks */
    /* Points in a block under an instruction for 16-bit floats, which adds 16 at a time and may round towards zero. */
    GPU_LONGEST_MATRIX_SUM = 1024
};

typedef struct gpu_stage {
    const contraction_operand *operand;
    ir_node *value; /* the operand, or for the matrix operation what it is a cast of */
    /* The ranges that it varies with, whose innermost are merged where it only steps through memory by them. */
    ir_ranges side, depth;
    bool is_test;           /* of the limits, so it needs no stage */
    bool is_mapped;         /* a chain writes it from registers, along the fold */
    bool fills_along_depth; /* neighbouring items take neighbouring points of the fold, and not of the side */
    int fill_lanes;
    int fill_lines;   /* if set, an item loads so many neighbouring vectors, and transposes them in registers */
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
    int buffers;                   /* of each stage: all but one are filled while that one is used */
    bool is_async;                 /* fills that only copy do not pass through registers */
    int64_t raster;                /* rows of tiles in a band of the grid */
    int unroll;
    int64_t block;      /* K tiles after which a long sum joins its totals, or 0: see lower/long_sum.h */
    bool whole_k_tiles; /* the fold, and each of its splits, ends with one */
    tile_matrix matrix;
    const matrix_instruction *instruction; /* set with `matrix` */
    fragments fragments;                   /* of that instruction */
    gpu_stage *stages;                     /* one for each operand */
    multiples aligned;
} gpu_plan;

verdict contract_gpu_judge(call *c, step *work);
void contract_gpu_lower(call *c, step *work, knobs *k);

gpu_plan gpu_plan_create(call *c, step *work, knobs *k);
/* Reads the key `async`, for a loop with so many buffers. */
bool gpu_knob_async(call *c, knobs *k, int buffers);
/* Reads the key `buffers`. */
int gpu_knob_buffers(knobs *k, int preferred);

/* gpu_matrix.c: whether a product runs on a matrix instruction, and on which. */
/* The unit whose lanes are used: the one that the setting names, else the device's, else NVIDIA's. */
matrix_unit gpu_matrix_unit(call *c, const knobs *k);
/* Records that choice, once it matters. */
void gpu_matrix_record_unit(knobs *k);
/* Makes the stages' values the operands of one of the unit's instructions. Returns why that cannot be done, or NULL. */
const char *gpu_matrix_prepare(gpu_plan *plan, matrix_unit unit);
/* Whether an instruction is the default on the device. It says so where that is only because it failed there. */
bool gpu_matrix_is_default(call *c, const matrix_instruction *instruction);
/* Reads the key `matrix` for a plan of one product. */
void gpu_matrix_choose(call *c, gpu_plan *plan, knobs *k);
/* What runs the instruction, for `explain`. */
const char *gpu_matrix_name(const call *c, const matrix_instruction *instruction);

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
/* Gives the plan, whose form is set, a stage for each operand. */
void gpu_stages_create(call *c, gpu_plan *plan);
/* Local memory that the tile takes under the roomiest layouts, or a little more. */
int64_t gpu_stages_most_bytes(const gpu_plan *plan);
/* The same for one buffer of one stage. */
int64_t gpu_stage_most_bytes(const gpu_plan *plan, const gpu_stage *stage);
/* Settles everything about the stages but the kinds of their layouts. */
void gpu_stages_shape(call *c, gpu_plan *plan, knobs *k, int first_position);

/* gpu.c: writing a plan's tiles, which chains share. */
tile_spread gpu_plan_spread(const gpu_plan *plan);
/* Adds an operand's tile, and fills it if it is a stage. `position` is its number for the keys of a setting. */
tile *gpu_write_operand(tile_program *p, const gpu_stage *stage, int position, const tile_op *contraction);
/* The tile alone. */
tile *gpu_add_operand(tile_program *p, const gpu_stage *stage, int position, const tile_op *contraction);
/* Appends a store from registers, and proves the alignment of each of its accesses that has it. */
void gpu_write_store(tile_program *p, tile_op store, const ir_ranges *folded);

#endif
