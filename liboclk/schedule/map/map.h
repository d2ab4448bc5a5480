/* The map family takes plain nests of independent points. */
#ifndef OCLK_SCHEDULE_MAP_MAP_H
#define OCLK_SCHEDULE_MAP_MAP_H

#include "lower/interior.h"
#include "schedule/family.h"

/* The position of the range that rows of a tile run along: one on which reads are contiguous, which are appended to
 * `transposed`, or else the next to innermost. */
int map_choose_rows(call *c, step *work, ir_nodes *transposed);

void map_gpu_lower(call *c, step *work, knobs *k);
/* Returns false, having launched nothing, if no read is to go through a stage. */
bool transpose_gpu_lower(call *c, step *work, knobs *k);

#endif
