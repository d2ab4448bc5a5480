/* Choosing what to try next: a local search that learns which moves pay, since every trial costs a compile. */
#ifndef OCLK_AUTOTUNE_EXPLORE_H
#define OCLK_AUTOTUNE_EXPLORE_H

#include "autotune/search.h"

/* Start from {.settings = ...}. */
typedef struct explorer {
    const space *settings;
    uint64_t seed;
    LIST(struct base) bases;
    LIST(struct lesson) lessons;
    int steps_since_gain;
    /* What led to the latest proposal; `from` is NULL after a jump. */
    const candidate_trial *from;
    move change;
} explorer;

/* Offers a candidate that worked as a place to move from. */
void explorer_add(explorer *e, const candidate_trial *trial);
/* NULL if this proposal came to nothing; ask again. It may be one that has been tried. */
const point *explorer_propose(explorer *e);
/* Tells it how the latest proposal did. */
void explorer_learn(explorer *e, const candidate_trial *trial, bool is_new_best);

#endif
