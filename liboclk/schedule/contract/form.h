/* The normal form of a contraction, which both styles schedule. A step is one if it has a fold whose reads fall into
 * sides that vary with different parallel indices, so that a tile of results reuses each of them. */
#ifndef OCLK_SCHEDULE_CONTRACT_FORM_H
#define OCLK_SCHEDULE_CONTRACT_FORM_H

#include "schedule/family.h"

/* A largest part of the fold's value that varies with one side alone: what a stage holds. */
typedef struct contraction_operand {
    ir_node *value;
    tile_side side;
    const char *name; /* of the first array that it reads */
} contraction_operand;

typedef struct contraction {
    step *work;
    ir_node *node; /* the fold, as the step's stores use it */
    /* The same fold, whose ranges vary only with the batch: a triangle is its whole square, and a condition. */
    ir_fold fold;
    ir_node *run; /* if set, a short sum in its terms, whose range is the last of `fold`: see tile_op */
    ir_ranges batch, sides[SIDE_COUNT]; /* each outermost first; a side may be empty */
    LIST(contraction_operand) operands;
    int operations; /* for each result and each point of the fold, a fused multiply-add counting as one */
    int shared;     /* those of them that are the same in every plane */
    tile_limits limits;
    ir_range split; /* set where a fold of several ranges is split: they stay whole, and its flat points are cut */
} contraction;

/* Analyses a step with vectors along its range at `position`; -1 asks for no columns at all. With `planes`, two
 * independent groups of rows become planes and rows. Returns why that cannot be done, or NULL. */
const char *contraction_analyse(call *c, step *work, int position, bool planes, contraction *form);
/* The rest of that, for a form whose step, fold, batch and sides are set. */
const char *contraction_find_operands(call *c, contraction *form);
/* The condition that a point of `square` is in `range`, which lies inside it. */
ir_node *contraction_test_bounds(ir_graph *g, const ir_range *range, const ir_range *square);
/* Whether an operand only tests the fold's limits, and so need be computed only at the edges of a triangle. */
bool contraction_is_limit(call *c, const contraction *form, const contraction_operand *operand);
/* Whether an operand is read once for each run, and not at every point. */
bool contraction_is_scale(call *c, const contraction *form, const contraction_operand *operand);
/* Whether step_split_fold() can cut the form's fold, and contraction_move_to() then take the splits. */
bool contraction_can_split(call *c, const contraction *form);
/* Makes the form that of `splits`, the first launch of its split fold. */
void contraction_move_to(call *c, contraction *form, step *splits);
/* The fold's points, with its ranges flattened. They are over the batch, and still to be lowered. */
void contraction_bounds(call *c, const contraction *form, ir_node **lo, ir_node **hi);
/* Whether the form reuses reads on two sides, which is what makes tiling pay. */
bool contraction_has_reuse(call *c, const contraction *form);
/* Why 3-D register tiling does not apply to a 2-D form, or NULL. */
const char *contraction_lacks_planes(call *c, const contraction *form);
/* The typical number of points of a side. */
double contraction_extent(call *c, const contraction *form, tile_side side);
/* And of the fold. */
double contraction_depth(call *c, const contraction *form);
/* Whether some call that the launch list serves may have a fold of more than `most` points. */
bool contraction_may_exceed(call *c, const contraction *form, int64_t most);
/* The typical number of results of one product of the batch. */
double contraction_results(call *c, const contraction *form);

/* Reads the key `along`, which counts the step's ranges from its last, and analyses the step so. Returns the position.
 */
int contraction_knob_along(call *c, step *work, knobs *k, int64_t preferred, contraction *form);
/* Reads the key `pack`: an operand that its fills could only gather, and many times over, is better copied once by a
 * transposing map. Returns whether one was, after which the step must be analysed again. */
bool contraction_knob_pack(call *c, const contraction *form, knobs *k);
/* Makes the 3-D form of a 2-D one, or explains why there is none. */
bool contraction_with_planes(call *c, const contraction *form, int position, contraction *solid);
/* For people: "; columns j; rows i". */
const char *contraction_describe_sides(call *c, const contraction *form);

#endif
