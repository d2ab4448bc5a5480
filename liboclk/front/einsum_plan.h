/* The steps of einsum_build(): reading the notation, then ordering the contraction. Both fail through `pool`. */
#ifndef OCLK_FRONT_EINSUM_PLAN_H
#define OCLK_FRONT_EINSUM_PLAN_H

#include "front/einsum.h"

/* Labels are A to Z, a to z, and then the axes of the ellipsis. */
enum { EINSUM_LETTERS = 52, EINSUM_LABELS = EINSUM_LETTERS + OCLK_MAX_RANK, EINSUM_BROADCAST = -1 };
typedef uint64_t label_set;

typedef struct einsum_term {
    int rank;
    int labels[OCLK_MAX_RANK]; /* EINSUM_BROADCAST for an axis of extent 1 that is stretched */
    label_set set;
} einsum_term;

typedef struct einsum_problem {
    int count;
    const einsum_array *operands;
    einsum_term inputs[EINSUM_MAX_OPERANDS], output;
    int64_t extents[EINSUM_LABELS];
} einsum_problem;

const einsum_problem *einsum_read(arena *pool, const char *subscripts, const einsum_array *operands, int count);
char einsum_letter(int label);

/* An operand, or a product of one or two steps, summed over all of its labels that are not kept. */
typedef struct einsum_step {
    int operand; /* -1 for a product */
    const struct einsum_step *left, *right;
    label_set kept;
} einsum_step;

/* The last step, which keeps the output's labels. */
const einsum_step *einsum_order(arena *pool, const einsum_problem *problem);

#endif
