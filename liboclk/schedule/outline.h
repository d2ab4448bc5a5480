/* Moving a fold of a flat step into a step of its own, which leaves its results in scratch. */
#ifndef OCLK_SCHEDULE_OUTLINE_H
#define OCLK_SCHEDULE_OUTLINE_H

#include "ir/step/step.h"

enum { SPLIT_UNIT = 64 }; /* the splits of a fold start on whole vectors */

/* Appends the step to `block`, after a step for each fold that would be repeated in it, or would keep a faster family
 * from it. */
void step_outline_folds(call *c, step *work, steps *block);

/* Cuts a plain range of an outer fold into `splits` parts, as split-K does. Returns the step that folds each, whose
 * first range counts them and whose others are those of `work` that the fold varies with. `work` is left to join them.
 */
step *step_split_fold(call *c, step *work, ir_node *fold, int64_t splits);
/* The range that it cuts; NULL if there is none. */
const ir_range *step_split_range(call *c, const ir_fold *fold);

/* Adds a store of `value` to new scratch, which has one axis since a step may have more ranges than an array has axes.
 * Returns the read of it. */
ir_node *step_add_scratch_store(call *c, step *work, const char *name, ir_node *value);
/* The typical bytes of all the call's arrays. */
double step_operand_bytes(call *c);

/* A step that stores each part of `fold` at every point of some plain ranges, and the reads of those results. */
typedef struct stored_fold {
    step *work;
    ir_node **parts;
} stored_fold;

stored_fold step_store_fold(call *c, const step *from, ir_node *fold, const ir_ranges *ranges);
/* Computes a value of `work` once for each point of some plain ranges, in their order, and makes `work` read that. */
step *step_store_value(call *c, step *work, ir_node *value, const char *name, const ir_ranges *ranges);
/* A step over some ranges that computes only this fold, to ask about and not to schedule. */
step *step_of_fold(call *c, const step *work, ir_node *fold, const ir_ranges *ranges);
/* The step's ranges that `node` varies with. */
ir_ranges step_ranges_of(call *c, const step *work, const ir_node *node);
/* How many leading ranges of the step its outer folds vary with: its rows. */
int step_row_ranges(call *c, step *work);

#endif
