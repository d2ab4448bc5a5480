/* One component of a fold or an update, while it gathers. A float sum or product is kept in higher precision, with
 * an error bound that holds for any grouping. */
#ifndef OCLK_INTERPRET_TALLY_H
#define OCLK_INTERPRET_TALLY_H

#include "interpret/estimate.h"

typedef struct tally {
    estimate total;
    /* Of a float sum: what the total has lost to rounding, and the sum of the terms' magnitudes.
     * Of a float product: the product of the factors below one in magnitude, and that of the rest.
     * Under a user's operator, `large` is the greatest magnitude that the total has had. */
    double small, large;
    double serial; /* of a float sum: what adding the terms one by one in their own type gives */
    int64_t terms;
} tally;

/* `join` is a node that applies ADD, MUL, MIN, MAX, FMIN, FMAX, AND, OR or XOR to a pair. */
tally tally_start(const ir_node *join, ir_value neutral);
void tally_add(tally *gathered, const ir_node *join, estimate term, chance happens);
/* `unblocked` allows for terms that arrive one by one, as atomic updates do. */
estimate tally_result(const tally *gathered, const ir_node *join, bool unblocked);

#endif
