/* What the files that build and simplify nodes share. Other code uses node.h and index.h. */
#ifndef OCLK_IR_VALUE_RULES_H
#define OCLK_IR_VALUE_RULES_H

#include "ir/value/index.h"
#include "ir/value/interval.h"
#include "ir/value/op.h"

/* The node with the op, type, lanes, args, factors, value and ref of `model`, with no rule applied, except that an
 * integer which has only one possible value becomes it. */
ir_node *ir_intern(ir_graph *g, const ir_node *model);
/* The same for a lane-wise operation. */
ir_node *ir_make(ir_graph *g, ir_op op, ir_type type, ir_node *const *args, int count);
ir_node *ir_make_binary(ir_graph *g, ir_op op, ir_node *a, ir_node *b);
bool ir_graph_owns(const ir_graph *g, const ir_node *node);
/* The width of an operation on these. */
int ir_common_lanes(ir_graph *g, ir_node *const *args, int count);
void ir_check_lanes(ir_graph *g, int lanes);

/* A lane-wise operation on constants, scalars or vectors; NULL if they are not all constants. */
ir_node *ir_fold_constants(ir_graph *g, ir_op op, ir_type type, ir_node *const *args, int count);

/* The rules for index operands, which are not splats. A result may have fewer lanes than the operands. */
ir_node *ir_index_unary(ir_graph *g, ir_op op, ir_node *a);
ir_node *ir_index_binary(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b);
ir_node *ir_index_divide(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b);
ir_node *ir_index_compare(ir_graph *g, const ir_facts *known, ir_op op, ir_node *a, ir_node *b);

#endif
