/* Facts as the prover and the simplifier see them. */
#ifndef OCLK_IR_VALUE_FACTS_H
#define OCLK_IR_VALUE_FACTS_H

#include "ir/value/sum.h"
#include "ir/value/walk.h"

enum { MAX_CONSULTED = 48 }; /* only the innermost facts are used, which bounds the cost of a question */

/* constant + the terms >= 0. */
typedef struct ir_inequality {
    const struct ir_inequality *next;
    const ir_node *about; /* the term whose definition this follows from; NULL if it was assumed */
    uint64_t var_mask;
    int64_t constant;
    int count;
    ir_term terms[];
} ir_inequality;

typedef struct ir_truth {
    const struct ir_truth *next;
    const ir_node *condition;
    bool holds;
} ir_truth;

/* The lists include those of `outer`. */
struct ir_facts {
    const ir_facts *outer;
    const ir_inequality *inequalities;
    const ir_truth *truths;
    /* The variables about which this may know more than `outer`. Conditions on the first are looked at again, and
     * arithmetic on the second. */
    uint64_t news, arithmetic_news;
    uint64_t pinned; /* the variables of sums that are known to have one value */
    bool per_lane;   /* a fact holds only in the lanes that are of interest */
    bool impossible;
    struct ir_memory {
        ir_map simplified, assumed;
    } * memory;
};

void inequality_sum(const ir_inequality *fact, ir_sum *sum);
/* A lower bound on the sum, or INT64_MIN. It stops looking once the bound is `enough`. */
int64_t inequalities_bound(const ir_inequality *list, const ir_sum *sum, int64_t enough, bool all_or_nothing);
/* Returns `list` with `sum >= 0` on it, and what the definitions of its terms imply. */
const ir_inequality *inequality_add(ir_graph *g, const ir_inequality *list, const ir_sum *sum);

#endif
