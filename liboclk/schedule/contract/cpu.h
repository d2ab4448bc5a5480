/* The contraction family in CPU style: cpu_plan.c turns a setting into a plan, and cpu.c lowers that. */
#ifndef OCLK_SCHEDULE_CONTRACT_CPU_H
#define OCLK_SCHEDULE_CONTRACT_CPU_H

#include "schedule/contract/form.h"

typedef struct operand_plan {
    ir_node *value;   /* what the stage holds: the operand, or for a condition that is broadcast, its bit mask */
    bool staged;      /* else the register tile reads it from its array */
    bool depth_major; /* the stage's rows are points of the fold; always so for columns */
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

#endif
