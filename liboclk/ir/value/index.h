/* Reasoning about index expressions. */
#ifndef OCLK_IR_VALUE_INDEX_H
#define OCLK_IR_VALUE_INDEX_H

#include "ir/value/node.h"

/* Writes the index `node` as factor * leaf + rest, where neither part depends on `leaf`, a variable or a stepvector.
 * Returns false if it has no such form. */
bool ir_split_linear(ir_graph *g, ir_node *node, ir_node *leaf, ir_node **factor, ir_node **rest);
bool ir_is_multiple(const ir_node *node, int64_t of);
/* Whether an index has a term, such as a loaded i64, to which nothing can be added without risk of overflow. */
bool ir_is_wild(const ir_node *node);

/* Appends the operands of a tree of ANDs, each once and without its splat; nothing for true. */
void ir_clauses(ir_graph *g, ir_node *condition, ir_nodes *clauses);

/* What is known to hold at some point of a program. Immutable; NULL knows nothing. */
typedef struct ir_facts ir_facts;

/* As NULL, except that it remembers what has been simplified under it. */
const ir_facts *ir_no_facts(ir_graph *g);
const ir_facts *ir_assume(ir_graph *g, const ir_facts *known, ir_node *condition);
/* Assumes lo <= index < hi, for a loop's variable. It is cheaper, since arithmetic that does not use the variable is
 * not simplified again. */
const ir_facts *ir_assume_between(ir_graph *g, const ir_facts *known, ir_node *index, ir_node *lo, ir_node *hi);
/* A node equal to `node` wherever the facts hold. Comparisons that they decide become constants. */
ir_node *ir_simplify(ir_graph *g, const ir_facts *known, ir_node *node);
bool ir_proves(ir_graph *g, const ir_facts *known, ir_node *condition);

#endif
