/* The reduce family takes steps whose time goes into folds that reuse nothing. */
#ifndef OCLK_SCHEDULE_REDUCE_REDUCE_H
#define OCLK_SCHEDULE_REDUCE_REDUCE_H

#include "schedule/family.h"

verdict reduce_gpu_judge(call *c, step *work);
void reduce_gpu_lower(call *c, step *work, knobs *k);

/* cpu_block.c: in CPU style, results along the step's last two ranges that are folded together. */
bool reduce_prefers_block(call *c, step *work);
/* Reads the key `reg` into block[0] and block[1], which are 1 where it does not apply. */
void reduce_choose_block(call *c, step *work, knobs *k, int64_t *block);
void reduce_lower_blocks(call *c, step *work, const int64_t *block, int64_t rows_each, int lanes, int vectors);

#endif
