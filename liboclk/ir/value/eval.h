/* Computing values on the host. */
#ifndef OCLK_IR_VALUE_EVAL_H
#define OCLK_IR_VALUE_EVAL_H

#include "ir/value/node.h"

/* One lane of a lane-wise operation, IR_NEG to IR_LINEAR, given the values of its args. */
ir_value ir_eval_op(const ir_node *node, const ir_value *args);
/* The same for IR_NEG to IR_BITCAST, without a node. `from` is the type of the first operand. */
ir_value ir_eval(ir_op op, ir_type from, ir_type to, const ir_value *args);

/* A scalar over constants and slot variables, flattened so that a launch can compute it quickly. It lives in `pool`
 * and does not need the graph afterwards. Running one allocates nothing, cannot fail, and is safe from any thread. */
typedef struct ir_formula ir_formula;

const ir_formula *ir_formula_create(arena *pool, ir_node *node);
const ir_formula *ir_formula_copy(arena *pool, const ir_formula *formula);
ir_value ir_formula_run(const ir_formula *formula, const ir_value *slots);
bool ir_formula_reads(const ir_formula *formula, int slot);

#endif
