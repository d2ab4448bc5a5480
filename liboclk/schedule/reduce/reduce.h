/* The reduce family takes steps whose time goes into folds that reuse nothing. */
#ifndef OCLK_SCHEDULE_REDUCE_REDUCE_H
#define OCLK_SCHEDULE_REDUCE_REDUCE_H

#include "schedule/family.h"

/* Appends a reduction of each outer fold of the program's step, into a tile with the spans of `model`. */
void reduce_write_folds(tile_program *p, tile model, int lanes, int vectors);

verdict reduce_gpu_judge(call *c, step *work);
void reduce_gpu_lower(call *c, step *work, knobs *k);

/* cpu_block.c: in CPU style, results along the step's last two ranges that are folded together. */
bool reduce_prefers_block(call *c, step *work);
/* Reads the keys `reg` and `rows` into block[0] and block[1], which are 1 where they do not apply. */
void reduce_choose_block(call *c, step *work, knobs *k, int64_t *block);
void reduce_write_blocks(call *c, step *work, const int64_t *block, int64_t rows_each, int lanes, int vectors,
                         knobs *k);

/* kept.c: in CPU style, reads the key `stage`, and has a fold keep a costly term that the map along its row needs too.
 */
void reduce_keep_term(tile_program *p, tile_span *row, int lanes, knobs *k);

#endif
