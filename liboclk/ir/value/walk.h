/* Walking and rewriting graphs of nodes. Each takes time linear in the distinct nodes that it reaches. */
#ifndef OCLK_IR_VALUE_WALK_H
#define OCLK_IR_VALUE_WALK_H

#include "ir/value/node.h"

/* From nodes of one graph to pointers. Start from {.pool = pool}. */
typedef struct ir_map {
    arena *pool;
    struct ir_map_entry *entries;
    int count, capacity;
} ir_map;

void *ir_map_get(const ir_map *map, const ir_node *key); /* NULL if absent */
void ir_map_put(ir_map *map, const ir_node *key, void *value);

/* Appends to `order` the nodes under `root` that are not yet in `seen`, operands first. */
void ir_collect(ir_node *root, ir_map *seen, ir_nodes *order);
/* Whether `leaf`, a variable or a stepvector, occurs in `node`. */
bool ir_depends(ir_graph *g, const ir_node *node, const ir_node *leaf);
/* One level of a rewrite: `node` rebuilt on what `rewrite` makes of each arg, in order. */
typedef ir_node *(*ir_rewriter)(void *data, ir_node *node);
ir_node *ir_map_args(ir_graph *g, ir_node *node, ir_rewriter rewrite, void *data);
/* Rebuilds `node` with the keys of `map` replaced by their values. The map also remembers the results, so one map
 * serves many roots. */
ir_node *ir_substitute(ir_graph *g, ir_node *node, ir_map *map);
ir_node *ir_replace(ir_graph *g, ir_node *node, ir_node *from, ir_node *to);

#endif
