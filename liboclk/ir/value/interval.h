/* Arithmetic on bounds and on congruences. It is that of the true integers: a bound that overflows is dropped. */
#ifndef OCLK_IR_VALUE_INTERVAL_H
#define OCLK_IR_VALUE_INTERVAL_H

#include "ir/value/node.h"

#define IR_UNBOUNDED ((ir_interval){INT64_MIN, INT64_MAX})

/* A modulus of 0 gives the value itself. */
typedef struct ir_congruence {
    int64_t modulus, residue;
} ir_congruence;

int64_t int_min(int64_t a, int64_t b);
int64_t int_max(int64_t a, int64_t b);
int64_t int_gcd(int64_t a, int64_t b);      /* never negative; 0 for two zeros */
int64_t int_floordiv(int64_t a, int64_t b); /* these three for b > 0 */
int64_t int_ceildiv(int64_t a, int64_t b);
int64_t int_mod(int64_t a, int64_t b);

ir_interval interval_of_type(ir_type type); /* u64 ends at INT64_MAX, which stands for no bound */
bool interval_is_bounded(ir_interval a);
bool interval_is_point(ir_interval a);
bool interval_below(ir_interval a, ir_interval b);   /* a < b throughout */
bool interval_at_most(ir_interval a, ir_interval b); /* a <= b throughout */
bool interval_fits(ir_interval a, ir_type type);     /* of values of an integer type: a cast keeps them */
ir_interval interval_add(ir_interval a, ir_interval b);
ir_interval interval_scale(ir_interval a, int64_t factor);

ir_congruence congruence_of(const ir_node *node);
ir_congruence congruence_add(ir_congruence a, ir_congruence b);
ir_congruence congruence_multiply(ir_congruence a, ir_congruence b);

/* Sets the range and the congruence of a new node from those of its args. */
void ir_infer_bounds(ir_node *node);

#endif
