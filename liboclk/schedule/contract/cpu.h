/* The contraction family in CPU style: cpu_plan.c turns a setting into a plan, and cpu.c writes its tiles. */
#ifndef OCLK_SCHEDULE_CONTRACT_CPU_H
#define OCLK_SCHEDULE_CONTRACT_CPU_H

#include "schedule/contract/form.h"

typedef struct operand_plan {
    ir_node *value;   /* what the stage holds: the operand, or for a condition that is broadcast, its bit mask */
    bool staged;      /* else the register tile reads it from its array */
    bool depth_major; /* the stage's rows are points of the fold; always so for columns */
    int fill_lanes;   /* if set, its fill has other vectors than the product */
    stage_layout layout;
} operand_plan;

typedef struct contract_plan {
    contraction form;
    int lanes;
    int64_t registers[SIDE_COUNT]; /* results of the register tile along each side */
    int64_t tile[SIDE_COUNT];      /* the most that a task has: multiples of those */
    int64_t depth;                 /* points of the fold that are staged at a time */
    int64_t panel;                 /* rows that are staged, and finished, at a time */
    int64_t splits;                /* split-K: parts of the fold, which a second launch joins */
    int64_t block; /* K tiles whose results an accumulator takes before it joins a total; 0 if the fold needs none */
    int unroll;
    bool prefetches;
    bool finishes_along_rows; /* the target is contiguous along the rows, so results are transposed on the way out */
    operand_plan *operands;
} contract_plan;

verdict contract_cpu_judge(call *c, step *work);
contract_plan contract_cpu_plan(call *c, step *work, knobs *k);
void contract_cpu_lower(call *c, step *work, knobs *k);

/* What chains share with it. */
/* A span of the grid that is cut as evenly as whole units allow. */
tile_span *contract_cpu_add_grid(tile_program *p, ir_ranges ranges, int64_t size, int64_t unit);
/* Has the host cut the columns, and the rows unless they are NULL, finer where cores would be idle. That is computed
 * for each call, so one program balances every shape. `operations` are those of one result. */
void contract_cpu_balance(const tile_program *p, tile_span *columns, tile_span *rows, double operations);
/* Adds an operand's tile. The second also fills it, if it is a stage. */
tile *contract_cpu_add_operand(tile_program *p, const contraction_operand *operand, const operand_plan *how,
                               const tile_op *product);
tile *contract_cpu_write_operand(tile_program *p, const contraction_operand *operand, const operand_plan *how,
                                 const tile_op *product);

#endif
