/* Choosing what to try next: a local search that learns which moves pay, since every trial costs a compile. */
#ifndef OCLK_AUTOTUNE_EXPLORE_H
#define OCLK_AUTOTUNE_EXPLORE_H

#include "autotune/search.h"

typedef struct proposal {
    const point *at;
    const candidate_trial *from; /* NULL after a jump, and for a setting that the explorer did not propose */
    move change;
    int waited; /* for so many batches, which counts in its favour, since the cost model may be wrong */
} proposal;

/* Start from {.settings = ...}. */
typedef struct explorer {
    const space *settings;
    uint64_t seed;
    LIST(struct base) bases;
    LIST(struct lesson) lessons;
    int steps_since_gain;
} explorer;

/* Offers a candidate that worked as a place to move from. */
void explorer_add(explorer *e, const candidate_trial *trial);
/* Its point is NULL if it came to nothing; ask again. It may be one that has been tried. */
proposal explorer_propose(explorer *e);
/* The logarithm of the time to expect of it, beside the best so far, by the lessons so far and the cost model. */
double explorer_expect(const explorer *e, const proposal *proposed);
/* Tells it how a proposal did. */
void explorer_learn(explorer *e, const proposal *proposed, const candidate_trial *trial, bool is_new_best);

#endif
