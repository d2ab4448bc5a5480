/* How every family keeps a long float sum accurate. An accumulator takes at most SUM_BLOCK terms, and then joins a
 * running total. What rounding drops in that join starts the next block, as in Kahan's summation, so the error does not
 * grow with the number of blocks:
 *
 *     for each block:  partial = remainder + its terms
 *                      remainder = partial - ((total + partial) - total)
 *                      total = total + partial
 *
 * A user's operator on floats is blocked too, but has no remainder. */
#ifndef OCLK_LOWER_LONG_SUM_H
#define OCLK_LOWER_LONG_SUM_H

#include "lower/lower.h"

/* `--check` allows a sum 128 epsilons, and each addition may lose half of one. */
enum { SUM_BLOCK = 256 };

/* Whether any part of the operator may add floats. */
bool sum_needs_blocks(const ir_operator *op);
/* What the next block starts from, once `before` joined with `partial` has given `after`. */
ir_node **sum_remainder(ir_graph *g, const ir_operator *op, ir_node *const *before, ir_node *const *partial,
                        ir_node *const *after);
/* Joins `count` tuples of `partials` on the right of as many `totals`, and leaves the remainders in their place. */
void sum_close_block(launch *l, const ir_operator *op, int count, ir_node **totals, ir_node **partials);

/* A loop over blocks of `count` tuples. Its body folds a block from `partials`. */
typedef struct sum_loop {
    launch *l;
    const ir_operator *op;
    int count;
    group_statement *loop;
    ir_node *start, *end; /* of the block at hand */
    ir_node **partials;
} sum_loop;

/* `totals` and `neutral` have the lanes that the results will have. */
sum_loop sum_loop_begin(launch *l, const ir_operator *op, int count, ir_range points, int64_t block, ir_node **totals,
                        ir_node **neutral);
/* Takes the block's results, and returns the totals. */
ir_node **sum_loop_end(const sum_loop *blocks, ir_node **partials);

#endif
