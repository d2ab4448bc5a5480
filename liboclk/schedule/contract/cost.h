/* The cost model behind the defaults of contractions in CPU style. Costs are in cycles of a core that starts two vector
 * operations and two loads in each. */
#ifndef OCLK_SCHEDULE_CONTRACT_COST_H
#define OCLK_SCHEDULE_CONTRACT_COST_H

#include "schedule/contract/form.h"

enum { MOST_REGISTER_VECTORS = 4 };

typedef struct register_tile {
    int64_t planes, rows, vectors;
    double cycles; /* for the whole step */
} register_tile;

/* The best tile that fits, or if `vectors` is not 0 the best that is so wide. */
register_tile cost_best_register_tile(call *c, const contraction *form, int lanes, int64_t vectors);
/* The cheapest range to run vectors along, or -1 if the step is no contraction. Those with reuse come first. */
int64_t cost_best_choice(call *c, step *work, bool *has_reuse, const char **problem);
/* The lanes of a register, for the widest type of the step and its accumulators. */
int cost_width(call *c, step *work, const contraction *form);
/* Whether `value` reads neighbours, or nearly so, along the last of these ranges. */
bool cost_is_contiguous(call *c, ir_node *value, const ir_ranges *ranges);
/* Whether it does so neither along its side nor along the fold. */
bool cost_is_gathered(call *c, const contraction *form, const contraction_operand *operand);
bool cost_target_runs_along(call *c, const contraction *form, tile_side side);

#endif
