/* In GPU style a team is the work-items of a group that share one row: each folds a part of it, and a group operation
 * joins the parts. */
#ifndef OCLK_LOWER_GPU_TEAM_H
#define OCLK_LOWER_GPU_TEAM_H

#include "lower/gpu/items.h"

typedef struct team {
    int group, size;  /* work-items; the second divides the first */
    bool interleaved; /* neighbouring items are in different teams, for rows that lie side by side in memory */
    int lanes;        /* of vectors along a fold */
    int vectors;      /* that an item loads at a time */

    ir_node *number, *member; /* of the item's team in the launch, and of the item in it */
    ir_node *active;          /* whether the team has work. One with none still joins in group operations */
} team;

/* Begins a launch of `count` teams, whose `group`, `size` and `interleaved` are set. */
launch *team_launch(call *c, const char *name, team *t, ir_node *count);

/* The position of the range that neighbouring members should take neighbouring values of. */
int team_lead_range(call *c, ir_node *fold);
/* Runs a fold, whose bounds are the same for all members, and binds it. */
void team_fold(scope *s, const team *t, ir_node *fold);

#endif
