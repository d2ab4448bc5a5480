/* The totals of a contraction whose sum is long, in GPU style: see lower/long_sum.h. They are an array for each part of
 * the fold, [level, vector, lane], and those of a large register tile wait in memory. */
#ifndef OCLK_LOWER_GPU_TOTALS_H
#define OCLK_LOWER_GPU_TOTALS_H

#include "lower/gpu/gpu.h"

enum { GPU_LARGE_TILE = 32 }; /* accumulators of an item, which leave no registers for as many totals */

typedef struct totals totals;
typedef enum totals_level { LEVEL_TOTAL, LEVEL_REMAINDER } totals_level;

/* Only a contraction by the matrix instruction has remainders here. Any other keeps them in its result. */
totals *totals_begin(const gpu_lowering *t, const tile_op *contraction);
/* Each takes and returns all the vectors of the register tile. */
ir_node **totals_load(const totals *kept, totals_level level);
void totals_store(const totals *kept, totals_level level, ir_node *const *values);
ir_node **totals_add(const totals *kept, totals_level level, ir_node *const *results);
/* Joins the results to the totals, and returns the remainders. */
ir_node **totals_close_block(const totals *kept, ir_node *const *results);

#endif
