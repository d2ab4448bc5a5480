/* Dealing a step's points to work-items, in GPU style. */
#ifndef OCLK_LOWER_GPU_ITEMS_H
#define OCLK_LOWER_GPU_ITEMS_H

#include "lower/lower.h"

enum {
    ITEMS_WARP = 32, /* neighbours that should touch one run of memory */
    ITEMS_MOST_VECTORS = 16
};

/* A root scope in which the host computes the step's uniform quotients and bounds. */
scope *items_scope(launch *l, step *work);
/* The item's number in the launch. */
ir_node *items_global_id(const launch *l);
/* Plain ranges, the last of which is counted in whole vectors. */
ir_node *items_count_vectors(ir_graph *g, const ir_range *ranges, int count, int lanes);
void items_bind_vectors(scope *s, const ir_range *ranges, int count, int lanes, ir_node *flat);
/* Unrolls the innermost loops that load, in the current block, so that each item has several loads in flight. */
void items_unroll(launch *l, int copies);
/* The shares that a store of these ranges is dealt out in: see shares.c. */
ir_node *items_count_shares(ir_graph *g, const ir_ranges *ranges, int lanes, int vectors);

#endif
