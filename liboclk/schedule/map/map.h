/* The map family takes plain nests of independent points. */
#ifndef OCLK_SCHEDULE_MAP_MAP_H
#define OCLK_SCHEDULE_MAP_MAP_H

#include "lower/interior.h"
#include "schedule/family.h"

/* The position of the range that rows of a tile run along: one on which reads are contiguous, which are appended to
 * `transposed`, or else the next to innermost. */
int map_choose_rows(call *c, step *work, ir_nodes *transposed);

/* Some ranges of a step, dealt out to work-items in numbered shares. A share is a few vectors along the last range,
 * which interleave with those of its neighbours. */
typedef struct map_shares {
    step *work;
    const ir_range *ranges;
    int count;
    int lanes, vectors;
} map_shares;

ir_node *map_count_shares(ir_graph *g, const map_shares *shares);
/* Runs the step's stores for one share. `s` binds the step's other indices, and has no mask. */
void map_lower_share(const scope *s, const map_shares *shares, ir_node *number);

void map_gpu_lower(call *c, step *work, knobs *k);
/* Returns false, having launched nothing, if no read is to go through a stage. */
bool transpose_gpu_lower(call *c, step *work, knobs *k);

#endif
