/* What the families share in GPU style: how many work-items a device wants, and how wide each one's accesses are. */
#ifndef OCLK_SCHEDULE_GPU_ITEMS_H
#define OCLK_SCHEDULE_GPU_ITEMS_H

#include "lower/lower.h"
#include "schedule/setting.h"

enum {
    ITEMS_GROUP = 256, /* the usual size of a group */
    ITEMS_WARP = 32,   /* neighbours that should touch one run of memory */
    ITEMS_MOST_VECTORS = 16
};

/* Enough to hide the latency of memory on every compute unit. */
double items_wanted(const call *c);
/* Reads the key `group`. Its default fits the target, where each item needs `local_bytes` of local memory. */
int items_group_size(call *c, knobs *k, int preferred, int64_t local_bytes);

/* The lanes, up to `most`, that make 16 bytes of the step's widest access along some ranges, if each access that moves
 * with them is contiguous along one or a gather, and starts on such a vector. Otherwise 1. With `whole`, the ranges
 * must also be whole vectors. This adds a guard, and rewrites the step so that the passes see the alignment. */
int items_aligned_width(call *c, step *work, const ir_ranges *along, int most, bool whole);
/* The most lanes, up to `lanes`, of which `extent` is known to be a multiple. */
int items_whole_width(const ir_node *extent, int lanes);

/* A root scope in which the host computes the step's uniform quotients and bounds. */
scope *items_scope(launch *l, step *work);
/* The item's number in the launch. */
ir_node *items_global_id(const launch *l);
/* Plain ranges, the last of which is counted in whole vectors. */
ir_node *items_count_vectors(ir_graph *g, const ir_range *ranges, int count, int lanes);
void items_bind_vectors(scope *s, const ir_range *ranges, int count, int lanes, ir_node *flat);
/* Unrolls the innermost loops that load, in the current block, so that each item has several loads in flight. */
void items_unroll(launch *l, int copies);

#endif
