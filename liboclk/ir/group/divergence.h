/* Which values may differ between the items of a group. */
#ifndef OCLK_IR_GROUP_DIVERGENCE_H
#define OCLK_IR_GROUP_DIVERGENCE_H

#include "ir/group/group.h"

typedef struct group_divergence group_divergence;

/* Of the kernel as it now is. */
group_divergence *group_find_divergence(const group_kernel *kernel);
/* The same among each run of so many items. */
group_divergence *group_find_warp_divergence(const group_kernel *kernel, int warp);
bool group_diverges(group_divergence *found, ir_node *node);
/* Whether some items may run a statement's blocks more often than others. */
bool group_splits_items(group_divergence *found, const group_statement *statement);

#endif
