/* A region is several steps that run in one launch, a tile of a grid at a time, so that what one of them leaves for the
 * next is still on the chip. The steps are the body of a step that has no stores of its own.
 *
 * - halos.c: lets that a stencil reads. Each task computes what its tile needs of them, in local memory.
 * - shared_pass.c: statements that stream the same large matrix. Each task takes a few of its rows at a time. */
#ifndef OCLK_TRANSFORM_REGION_H
#define OCLK_TRANSFORM_REGION_H

#include "transform/normal.h"

/* The part of a range that a tile takes. Where the tile has the points `first` to `last` of one dimension of the grid,
 * that is from scale * first + least to scale * last + most. With a scale of 0 it is the whole range. */
typedef struct region_span {
    int dimension;
    int64_t scale, least, most;
} region_span;

typedef struct region_member {
    step *work;
    region_span spans[IR_MAX_RANK]; /* for each of its ranges; vectors run along the last */
    bool is_local;                  /* a let that nothing outside the region reads */
    ir_node *column_fold;           /* if set, it folds over the grid's one dimension, and is finished afterwards */
} region_member;

typedef struct step_region {
    ir_ranges grid;
    LIST(region_member) members;
} step_region;

void steps_tile_stencil_lets(call *c, steps *block);
void steps_share_passes(call *c, steps *block);

/* Whether a step is a nest of independent points whose folds are simple enough to run in a region. */
bool region_can_hold(call *c, step *work);
/* The step that stands for a region, whose members are in the order in which they run. */
step *region_step(call *c, step_region *region, const char *role);
/* The reads of a step, and its stores as reads. */
ir_nodes step_accesses(call *c, step *work);

#endif
