/* How much a call does, worked out from its IR. */
#ifndef OCLK_TOOLS_WORK_H
#define OCLK_TOOLS_WORK_H

#include "tools/command/problem.h"

/* Float operations inside folds and updates, so 2MNK for a matrix product. 0 if there are none, or if their number
 * depends on the data or on an index. */
double work_flops(arena *pool, const problem *p);
/* Those that the launches of one line do. `host_lines` are from summary_host_lines(). */
double work_line_flops(arena *pool, const problem *p, const int *host_lines, int line);
/* Each input and each output once; an `inout` array twice if it is read. */
double work_bytes(arena *pool, const problem *p);

#endif
