/* Lowering the values of a flat step to group IR. A scope binds the step's indices, or any other of its nodes, to
 * values of the launch, which may be vectors; lowering does the rest, and remembers what it has done. */
#ifndef OCLK_LOWER_LOWER_H
#define OCLK_LOWER_LOWER_H

#include "lower/launch.h"

/* Make a new one for each loop or branch, and bind nothing that an outer scope has used. */
typedef struct scope {
    launch *l;
    const struct scope *outer;
    ir_map values;
    ir_node *mask; /* the lanes, or the work-items, that may touch memory; NULL for all */
} scope;

scope *scope_root(launch *l);
scope *scope_inside(const scope *outer);
void scope_bind(scope *s, ir_node *node, ir_node *value);
/* `parts` become the value of a fold. */
void scope_bind_fold(scope *s, ir_node *fold, ir_node **parts);
/* Binds plain ranges to the digits of `flat`, which is below the number of their points. */
void scope_bind_flat(scope *s, const ir_range *ranges, int count, ir_node *flat);

ir_node *lower(scope *s, ir_node *node);
ir_node **lower_all(scope *s, ir_node *const *nodes, int count);
/* The lanes that `node` will have. */
int lower_lanes_of(const scope *s, const ir_node *node);
/* Lowers the loads and folds under `node` that do not depend on `unbound`, so that a loop over those need not. */
void lower_invariants(scope *s, ir_node *node, const ir_range *unbound, int count);
void lower_step_invariants(scope *s, const step *work, const ir_range *unbound, int count);
/* A select. Drivers branch on a scalar condition, so one that has a bit mask picks between vectors bit by bit. */
ir_node *lower_choose(launch *l, ir_node *condition, ir_node *if_true, ir_node *if_false);
/* Asks for the cache lines that `node` would read in its first lane, wherever they are, and with `both_ends` its last.
 * It loads nothing, so a subscript from memory must have been lowered already. */
void lower_prefetch(scope *s, ir_node *node, bool both_ends);
/* Computes all the values of a step's stores, then stores them. */
void lower_stores(scope *s, const step *work);
/* Applies an update at one point, in scalars, by a load and a store that nothing else may race with. */
void lower_update(scope *s, const step *work);
/* Writes a nest of scalar loops over some ranges around what `body` writes. */
void lower_nest(scope *s, const ir_range *ranges, int count, void (*body)(scope *inner, void *data), void *data);

/* `start + stepvector`, or `start` at one lane. */
ir_node *lower_lanes_from(launch *l, ir_node *start, int lanes);
/* `lanes` of a vector's lanes, from `first`. A scalar is all of its own. */
ir_node *lower_some_lanes(ir_graph *g, ir_node *vector, int first, int lanes);
/* A loop with no states, and its end. */
group_statement *lower_loop(launch *l, const char *name, ir_node *lo, ir_node *hi, int64_t step);
/* A loop over the task's share of `count` things, of which each task has `each`. */
group_statement *lower_task_loop(launch *l, const char *name, int64_t each, ir_node *count);
void lower_end_loop(launch *l, group_statement *loop);

#endif
