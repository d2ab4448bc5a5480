/* What passes over group IR share: visiting, rewriting and copying statements, and building them piece by piece. */
#ifndef OCLK_IR_GROUP_WALK_H
#define OCLK_IR_GROUP_WALK_H

#include "ir/group/group.h"
#include "ir/value/walk.h"

/* Every statement under `block`, each before those inside it. */
void group_visit(const group_block *block, void (*visit)(group_statement *statement, void *data), void *data);

bool group_has_barrier(const group_block *block);

/* These are given the place that holds a node, so they may replace it. */
typedef void group_node_visitor(ir_node **node, void *data);
/* The values that a statement reads before it starts. */
void group_visit_inputs(group_statement *statement, group_node_visitor *visit, void *data);
/* Those, then the ones that may use its own variables: a loop's or a combine's condition, and its blocks' yields.
 * It does not enter the statements of its blocks. */
void group_visit_operands(group_statement *statement, group_node_visitor *visit, void *data);
/* The variables that a statement defines for its body: a loop's index and states, or a combine's indices. */
void group_visit_bound(group_statement *statement, group_node_visitor *visit, void *data);
/* The variables that it defines for the statements after it. */
void group_visit_results(group_statement *statement, group_node_visitor *visit, void *data);

/* ir_substitute() on every operand under `block`, and on its yields, in place. */
void group_substitute(ir_graph *g, group_block *block, ir_map *map);
/* Appends to `to` a copy of the statements of `from` that defines new variables and has the keys of `map` replaced.
 * Afterwards ir_substitute() with `map` gives the copy of a yield. Each copy needs a map of its own. */
void group_clone(ir_graph *g, group_block *to, const group_block *from, ir_map *map);

/* A builder that appends to `block`. */
group_builder *group_builder_at(group_kernel *kernel, group_block *block);
/* These two do not append. A NULL gate is true. */
group_statement *group_new_statement(group_builder *b, group_kind kind);
group_statement *group_new_access(group_builder *b, group_kind kind, const group_buffer *buffer,
                                  ir_node *const *subscripts, ir_node *gate);
void group_append(group_builder *b, group_statement *statement);
void group_enter(group_builder *b, group_block *block);
void group_leave(group_builder *b);
/* A variable that knows the range and the divisor of lo, lo + step, ... below hi. */
ir_node *group_loop_index(ir_graph *g, const char *name, const ir_node *lo, const ir_node *hi, int64_t step);
/* Whether an index brings in a value from data, or a large constant, which narrow_indices does not vouch for. */
bool group_index_is_foreign(const ir_node *node);

#endif
