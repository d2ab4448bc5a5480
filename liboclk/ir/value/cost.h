/* Rough costs, in simple instructions, for explaining and comparing code. They are a model, not a measurement. */
#ifndef OCLK_IR_VALUE_COST_H
#define OCLK_IR_VALUE_COST_H

#include "ir/value/walk.h"

/* Of one operation, given its args. `vector_bytes` is the target's: with 0, each lane is computed by itself.
 * An open width counts as one register. */
int ir_op_cost(const ir_node *node, int vector_bytes);
/* Of the nodes under `root` that are not yet in `counted`, each once. */
int64_t ir_cost(ir_node *root, int vector_bytes, ir_map *counted);

#endif
