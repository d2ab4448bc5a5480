/* Triangles, bands and masks: solving a fold's limits for the part of its span that a box of results needs, and for the
 * core of that part, in which its tests need not be made. The nodes that come back are still to be lowered. */
#ifndef OCLK_LOWER_LIMITS_H
#define OCLK_LOWER_LIMITS_H

#include "ir/tile/tile.h"

/* Appends the margin of each clause that compares indices. */
void limits_push_margins(call *c, ir_node *condition, ir_nodes *margins);
/* Narrows [*lo, *hi). The box bounds every index of the results. */
void limits_narrow(call *c, const tile_limits *limits, const ir_ranges *box, ir_node **lo, ir_node **hi);
/* False only if `mask` fails at every point of the box. */
ir_node *limits_may_hold(call *c, ir_node *mask, const ir_ranges *box);

typedef struct limits_core {
    ir_node *lo, *hi; /* NULL where no test sets that bound */
    ir_nodes tests;   /* those that are true in it, for every result in the box */
} limits_core;

/* Takes those of `tests` that are made of limits alone. */
limits_core limits_find_core(call *c, const tile_limits *limits, const ir_ranges *box, const ir_nodes *tests);
/* Whether that would take this test. */
bool limits_decide(call *c, const tile_limits *limits, const ir_ranges *box, ir_node *test);

#endif
