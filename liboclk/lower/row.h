/* The innermost loop of a map in CPU style: whole vectors with no tests through the interior, and masked, gated ones at
 * the edges. */
#ifndef OCLK_LOWER_ROW_H
#define OCLK_LOWER_ROW_H

#include "lower/interior.h"

typedef struct row_loop {
    step *work;
    const ir_range *range;
    int lanes;
    int vectors; /* computed side by side in each trip, which gives a fold that many accumulators */
    interior inside;
    bool has_scalar_edges; /* which beat masked vectors that would gather */
    bool aligns;           /* starts the interior on a whole vector of the first store, which streaming needs */
    bool in_order;         /* so the first edge comes before the interior */
    bool overlaps; /* points may run twice, so the interior ends with a whole vector that overlaps the one before */
    int unroll;    /* of the interior's loop */
    int64_t usual_length; /* if not 0, a row of this many points, all in the interior, gets code with no loop */
    /* If set, called for each vector, where `at` is the index's value in lane 0, to bind what is not from memory. */
    void (*prepare)(scope *s, ir_node *at, void *data);
    void *data;
} row_loop;

/* Runs the step's stores for the index from lo below hi. `s` binds the step's other indices. */
void row_lower(scope *s, const row_loop *row, ir_node *lo, ir_node *hi);

/* row_folds.c */
enum { ROWS_FOLDED_TOGETHER = 4 };
/* The step's only fold, if neighbours along its last range can run that in one loop. */
ir_node *rows_joint_fold(call *c, step *work);
/* Whether they should: each streams a long row of its own. */
bool rows_prefer_joint_fold(call *c, step *work);
/* Runs the fold in all the scopes at once, and then the step's stores in those that are real. */
void rows_lower_jointly(scope *const *scopes, ir_node *const *is_real, int count, step *work, ir_node *fold);
/* Runs such a step, ROWS_FOLDED_TOGETHER points of its last range at a time. `s` binds its other indices. */
void rows_lower_in_blocks(scope *s, void *work);

#endif
