/* The carries of a scan in one pass, in GPU style. Each group scans one tile of a line, publishes its total, and looks
 * back at the totals of the tiles before it.
 *
 * The totals are the leaves of a fixed tree, whose other nodes each join `radix` nodes of the level below. A node is
 * published by its last tile, and a tile's carry joins the earlier siblings of its leaf and of that leaf's ancestors.
 * So the grouping of a float sum does not depend on timing.
 *
 * OpenCL does not promise that one group runs while another waits. So a group polls only a few times, and then does the
 * late tile's work itself, short of storing results, and starts its own again. This is the decoupled fallback of Smith,
 * Levien and Owens (2025). Each such detour publishes a new node, so the groups finish in any order. */
#ifndef OCLK_SCHEDULE_SCAN_LOOKBACK_H
#define OCLK_SCHEDULE_SCAN_LOOKBACK_H

#include "lower/launch.h"

typedef struct lookback lookback;

/* Schedules the launch that clears the nodes, for `lines` lines of `tiles` tiles. `op` joins what is later on its
 * right. */
lookback *lookback_create(call *c, const step *work, const ir_operator *op, ir_node *lines, ir_node *tiles, int group);
/* Opens the loop of a group that owns the tile `own`. Returns the tile that its body must scan. That body gives `count`
 * values, with the types and lanes of `initial`. */
ir_node *lookback_begin(lookback *back, launch *l, ir_node *line, ir_node *own, ir_node *const *initial, int count);
/* Closes it with the tile's total. Replaces `values` by those of the group's own tile, and returns its carry. */
ir_node **lookback_end(lookback *back, ir_node *const *total, ir_node **values);

#endif
