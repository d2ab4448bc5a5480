/* Solving a step's bounds tests for the span of its innermost index in which they all go the usual way. */
#ifndef OCLK_LOWER_INTERIOR_H
#define OCLK_LOWER_INTERIOR_H

#include "lower/lower.h"

typedef struct interior_test {
    ir_node *comparison;
    bool outcome;
} interior_test;

/* Its nodes are the step's, over the other indices. */
typedef struct interior {
    LIST(interior_test) tests;
    ir_node *exists;   /* the tests that do not depend on the index go their way */
    ir_nodes los, his; /* the index is at least each of the first, and below each of the second */
} interior;

/* Lets interior_find() see where subscripts that are clamped or periodic along `index` are plain. Returns
 * whether there are any. */
bool interior_expose_boundaries(call *c, step *work, const ir_node *index);
interior interior_find(call *c, step *work, ir_node *index);
/* The same for the bounds tests of the reads under `node`, as far as the host can solve them for `index`. */
interior interior_of_reads(call *c, ir_node *node, ir_node *index);
/* Whether all of [lo, hi) is in the interior. */
ir_node *interior_covers(scope *s, const interior *inside, ir_node *lo, ir_node *hi);
/* Narrows [*lo, *hi) to the interior, which may be empty but stays within it. */
void interior_narrow(scope *s, const interior *inside, ir_node **lo, ir_node **hi);
/* Binds the tests to their outcomes. */
void interior_assume(scope *s, const interior *inside);

/* A typical value of an index, in which whatever is loaded counts as 0; -1 if there is none. */
int64_t interior_estimate(call *c, ir_node *node);
/* `a < b` on bounded indices as `margin < 0`; NULL for any other node. */
ir_node *interior_margin(call *c, const ir_node *comparison);
/* Solves `margin < 0` for `index`, whose factor must be a constant other than 0. Returns the bound: one that the index
 * is below if *is_upper, and else at least. NULL if there is no such form. */
ir_node *interior_solve(call *c, ir_node *margin, ir_node *index, bool *is_upper);

#endif
