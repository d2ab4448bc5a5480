/* Lowering folds within one work-item, and their operators. */
#ifndef OCLK_LOWER_FOLD_H
#define OCLK_LOWER_FOLD_H

#include "lower/lower.h"

ir_node **lower_join(launch *l, const ir_operator *op, ir_node *const *left, ir_node *const *right);
ir_node **lower_neutral(launch *l, const ir_operator *op, int lanes);
/* Joins the fold's values at the point that `s` binds to `so_far`, in the lanes where its condition and `active`,
 * which may be NULL, hold. */
ir_node **lower_accumulate(scope *s, const ir_fold *fold, ir_node *const *so_far, ir_node *active);
/* Runs a fold in order in each of several scopes, in one nest of loops, and binds it there. Its bounds must be the
 * same scalars in all. */
void lower_fold_jointly(scope *const *scopes, int count, ir_node *fold);
/* Joins the lanes of a tuple of vectors in order. */
ir_node **lower_join_lanes(launch *l, const ir_operator *op, ir_node *const *vectors);

/* The fold's values at the point that `s` binds, with the neutral element where its condition or `active` fails. */
ir_node **lower_terms(scope *s, const ir_fold *fold, ir_node *active);
/* Runs a fold and binds it. If its result is a scalar, the launch has fold_lanes and fold_runs_in_vectors() holds,
 * vectors run along the fold itself. */
void lower_fold(scope *s, ir_node *fold);
/* The same in several scopes, in one nest of loops, so that they share what they read alike. A commutative fold with
 * one range may have bounds that differ by a little. */
void lower_fold_in_each(scope *const *scopes, int count, ir_node *fold);
/* Whether vectors along the fold would pay: it is long enough, and its reads are about contiguous along a range. */
bool fold_runs_in_vectors(call *c, ir_node *fold);

/* lane_folds.c */
/* Whether a fold is a few whole vectors of contiguous data. */
bool fold_is_short_row(call *c, ir_node *fold, int lanes);
/* Runs such a fold for each lane of its result in turn, where those lanes' data are far apart. Returns whether it did.
 */
bool lower_fold_by_lanes(scope *s, ir_node *fold);
/* Joins the lanes of each of `count` tuples, a power of two up to `lanes`, into one lane of the result. It overwrites
 * `folds`. */
ir_node **lower_join_transposed(launch *l, const ir_operator *op, ir_node ***folds, int count, int lanes);

#endif
