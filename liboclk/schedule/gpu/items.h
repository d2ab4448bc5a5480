/* What the families share in GPU style: how many work-items a device wants, and how wide each one's accesses are. */
#ifndef OCLK_SCHEDULE_GPU_ITEMS_H
#define OCLK_SCHEDULE_GPU_ITEMS_H

#include "lower/gpu/team.h"
#include "schedule/setting.h"

enum { ITEMS_GROUP = 256 }; /* the usual size of a group */

/* Enough to hide the latency of memory on every compute unit. */
double items_wanted(const call *c);
/* Reads the key `group`. Its default fits the target, where each item needs `local_bytes` of local memory. */
int items_group_size(call *c, knobs *k, int preferred, int64_t local_bytes);
/* The usual size of a group whose items work alone, or less where a few costly ones would leave compute units idle. */
int items_spread_group(call *c, step *work, int usual, double items);
/* Reads the keys `group` and `team`, and sets `size` and `group`, which may already hold a default. The team will join
 * values of `lanes` lanes for each of `folds`. */
void team_choose_size(call *c, knobs *k, team *t, int preferred, const ir_nodes *folds, int lanes);

/* The lanes, up to `most`, that make 16 bytes of the step's widest access along some ranges, if each access that moves
 * with them is contiguous along one or a gather, and starts on such a vector. Otherwise 1. With `whole`, the ranges
 * must also be whole vectors. This adds a guard, and rewrites the step so that the passes see the alignment. */
int items_aligned_width(call *c, step *work, const ir_ranges *along, int most, bool whole);
/* The most lanes, up to `lanes`, of which `extent` is known to be a multiple. */
int items_whole_width(const ir_node *extent, int lanes);

#endif
