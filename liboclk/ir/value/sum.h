/* An index as a linear sum under construction: the working form of IR_LINEAR. */
#ifndef OCLK_IR_VALUE_SUM_H
#define OCLK_IR_VALUE_SUM_H

#include "ir/value/index.h"
#include "ir/value/interval.h"

enum { SUM_MAX_TERMS = 32 };

typedef struct ir_term {
    ir_node *node;
    int64_t factor; /* neither 0 nor INT64_MIN */
} ir_term;

typedef struct ir_sum {
    int64_t constant;
    bool overflowed; /* a number or the count of terms did not fit, and the sum means nothing */
    int count;
    ir_term terms[SUM_MAX_TERMS]; /* in order of id */
} ir_sum;

void sum_start(ir_sum *sum, int64_t constant);
void sum_of(ir_sum *sum, ir_node *node);
void sum_of_difference(ir_sum *sum, ir_node *a, ir_node *b);
/* Each adds `factor` times its operand, which must not be the sum itself. */
void sum_add(ir_sum *sum, ir_node *node, int64_t factor);
void sum_add_constant(ir_sum *sum, int64_t constant, int64_t factor);
void sum_add_sum(ir_sum *sum, const ir_sum *other, int64_t factor);
void sum_add_product(ir_graph *g, ir_sum *sum, const ir_sum *a, const ir_sum *b);
void sum_negate(ir_sum *sum);
/* Divides the factors exactly, and the constant rounding down. */
void sum_divide(ir_sum *sum, int64_t divisor);

int64_t sum_factor_of(const ir_sum *sum, const ir_node *term); /* 0 if absent */
int64_t sum_gcd(const ir_sum *sum);                            /* of the factors */
ir_interval sum_range(const ir_sum *sum);
ir_congruence sum_congruence(const ir_sum *sum);
/* Fails if the sum overflowed. */
ir_node *sum_node(ir_graph *g, const ir_sum *sum);

/* Writes the sum as coarse + fine, where `coarse` is a multiple of some unit that divides `of` (any unit, if that is
 * 0), and `fine` lies in 0 up to that unit and is not zero. Returns false if it finds no such unit. */
bool sum_split_fine(ir_graph *g, const ir_facts *known, const ir_sum *sum, int64_t of, ir_sum *coarse, ir_sum *fine);
/* `product` without one occurrence of each atom of `divisor`; NULL if it lacks one. */
ir_node *ir_cancel_atoms(ir_graph *g, ir_node *product, ir_node *divisor);

/* Where the facts hold. With no facts these use the terms' ranges alone. */
ir_interval sum_bounds(ir_graph *g, const ir_facts *known, const ir_sum *sum);
bool sum_at_least(ir_graph *g, const ir_facts *known, const ir_sum *sum, int64_t bound);
bool sum_at_most(ir_graph *g, const ir_facts *known, const ir_sum *sum, int64_t bound);

#endif
