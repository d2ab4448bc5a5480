/* Values with a running error bound: how far from the reference a device that keeps the language's rules may be. */
#ifndef OCLK_INTERPRET_ESTIMATE_H
#define OCLK_INTERPRET_ESTIMATE_H

#include "ir/value/node.h"

/* An error of 0 admits only the value, any NaN for a NaN and either zero for a zero; an infinite error admits
 * anything. A bool with any error is in doubt. */
typedef struct estimate {
    ir_value value;
    double error;
} estimate;

/* Whether a step of a fold, or a write, happens. The middle two are for a condition that is in doubt, and say which
 * way the reference went. */
typedef enum chance { CHANCE_NEVER, CHANCE_UNLIKELY, CHANCE_LIKELY, CHANCE_CERTAIN } chance;

chance estimate_chance(estimate condition);
double estimate_epsilon(ir_type type);  /* of f32 or f64 */
double estimate_largest(ir_type type);  /* finite value of f32 or f64 */
double estimate_smallest(ir_type type); /* normal value of f32 or f64 */
double estimate_real(ir_type type, ir_value value);
/* Infinite where just one is a NaN or an infinity. */
double estimate_distance(ir_type type, ir_value a, ir_value b);

/* Allows for what a device may do at the ends of a float's range: flush to zero, or overflow. */
estimate estimate_settle(ir_type type, estimate x);
/* The first one's value, with an error that admits both. */
estimate estimate_either(ir_type type, estimate first, estimate second);
/* What is left by a change that may not happen. */
estimate estimate_change(ir_type type, estimate before, estimate after, chance happens);
estimate estimate_cast(ir_type from, ir_type to, estimate x);
/* An operation from IR_NEG to IR_BITCAST, other than a select. `regrouped` is for an operator's body, which the device
 * runs on other operands than these, so that a result which is exact here says nothing. */
estimate estimate_apply(const ir_node *node, const estimate *args, bool regrouped);

#endif
