/* Maps keyed on nodes, and the walks that use them to visit each shared node once. */
#include "ir/value/walk.h"

#include "ir/value/rules.h"

struct ir_map_entry {
    const ir_node *key;
    void *value;
};

static struct ir_map_entry *entry_for(const ir_map *map, const ir_node *key)
{
    uint32_t mask = (uint32_t)map->capacity - 1;
    uint32_t at = (uint32_t)((uint64_t)key->id * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

void *ir_map_get(const ir_map *map, const ir_node *key)
{
    return map->capacity ? entry_for(map, key)->value : NULL;
}

static void grow(ir_map *map)
{
    ir_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->entries = arena_array(map->pool, struct ir_map_entry, map->capacity);
    for (int k = 0; k < old.capacity; k++)
        if (old.entries[k].key)
            *entry_for(map, old.entries[k].key) = old.entries[k];
}

void ir_map_put(ir_map *map, const ir_node *key, void *value)
{
    if (3 * map->count >= 2 * map->capacity)
        grow(map);
    struct ir_map_entry *entry = entry_for(map, key);
    map->count += !entry->key;
    *entry = (struct ir_map_entry){key, value};
}

void ir_collect(ir_node *root, ir_map *seen, ir_nodes *order)
{
    if (ir_map_get(seen, root))
        return;
    ir_map_put(seen, root, root);
    for (int k = 0; k < root->arg_count; k++)
        ir_collect(root->args[k], seen, order);
    list_push(seen->pool, order, root);
}

static bool may_contain(const ir_node *node, const ir_node *part)
{
    return (node->var_mask & part->var_mask) == part->var_mask && node->id > part->id && node->depth > part->depth;
}

static bool contains(const ir_node *node, const ir_node *leaf, ir_map *seen)
{
    if (node == leaf)
        return true;
    if (!may_contain(node, leaf) || ir_map_get(seen, node))
        return false;
    if (node->depth > 2)
        ir_map_put(seen, node, seen);
    for (int k = 0; k < node->arg_count; k++)
        if (contains(node->args[k], leaf, seen))
            return true;
    return false;
}

bool ir_depends(ir_graph *g, const ir_node *node, const ir_node *leaf)
{
    return contains(node, leaf, &(ir_map){.pool = g->pool});
}

ir_node *ir_map_args(ir_graph *g, ir_node *node, ir_rewriter rewrite, void *data)
{
    ir_node *few[4] = {NULL};
    ir_node **args = node->arg_count <= COUNT_OF(few) ? few : arena_array(g->pool, ir_node *, node->arg_count);
    bool same = ir_graph_owns(g, node);
    for (int k = 0; k < node->arg_count; k++) {
        args[k] = rewrite(data, node->args[k]);
        same &= args[k] == node->args[k];
    }
    return same ? node : ir_rebuild(g, node, args);
}

typedef struct substitution {
    ir_graph *graph;
    ir_map *map;
    const ir_node *only; /* if not NULL, the one key */
} substitution;

static ir_node *substitute(void *data, ir_node *node)
{
    substitution *s = data;
    ir_node *result = ir_map_get(s->map, node);
    if (result)
        return result;
    if (s->only && !may_contain(node, s->only))
        return node;
    result = ir_map_args(s->graph, node, substitute, s);
    ir_map_put(s->map, node, result);
    return result;
}

ir_node *ir_substitute(ir_graph *g, ir_node *node, ir_map *map)
{
    return substitute(&(substitution){g, map, NULL}, node);
}

ir_node *ir_replace(ir_graph *g, ir_node *node, ir_node *from, ir_node *to)
{
    if (!may_contain(node, from))
        return node == from ? to : node;
    ir_map map = {.pool = g->pool};
    ir_map_put(&map, from, to);
    return substitute(&(substitution){g, &map, from}, node);
}
