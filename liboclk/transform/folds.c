/* Rewrites of the folds within one step. */
#include "ir/value/index.h"
#include "transform/transform.h"

#include <string.h>

/* Accumulators of one merged fold: more would spill. */
enum { MOST_MERGED_PARTS = 8 };

static ir_node **concatenate(call *c, ir_node *const *first, int first_count, ir_node *const *second, int second_count)
{
    ir_node **both = arena_array(c->pool, ir_node *, first_count + second_count);
    memcpy(both, first, (size_t)first_count * sizeof *both);
    memcpy(both + first_count, second, (size_t)second_count * sizeof *both);
    return both;
}

static const ir_operator *pair_operators(call *c, const ir_operator *first, const ir_operator *second)
{
    ir_node **models = concatenate(c, first->left, first->count, second->left, second->count);
    ir_type *types = arena_array(c->pool, ir_type, first->count + second->count);
    for (int k = 0; k < first->count + second->count; k++)
        types[k] = models[k]->type;
    const char *name = arena_format(c->pool, "%s and %s", first->name, second->name);
    ir_operator *op = ir_operator_create(c->graph, name, types, first->count + second->count);
    ir_node **front = ir_join(c->graph, first, op->left, op->right);
    ir_node **back = ir_join(c->graph, second, op->left + first->count, op->right + first->count);
    op->results = concatenate(c, front, first->count, back, second->count);
    op->neutral = concatenate(c, first->neutral, first->count, second->neutral, second->count);
    op->commutative = first->commutative && second->commutative;
    return op;
}

static bool try_merge(call *c, step *work, ir_node *first_node, ir_node *second_node)
{
    ir_graph *g = c->graph;
    ir_fold first = ir_fold_of(c->pool, first_node);
    ir_fold second = ir_fold_of(c->pool, second_node);
    if (first.ranges.count != second.ranges.count || first.op->count + second.op->count > MOST_MERGED_PARTS ||
        first.op->commutative != second.op->commutative)
        return false;
    list_each (range, work->ranges)
        if (ir_depends(g, first_node, range->index) != ir_depends(g, second_node, range->index))
            return false;
    ir_map renamed = {.pool = c->pool};
    for (int k = 0; k < first.ranges.count; k++) {
        const ir_range *own = &first.ranges.items[k];
        const ir_range *other = &second.ranges.items[k];
        if (ir_substitute(g, other->lo, &renamed) != own->lo || ir_substitute(g, other->hi, &renamed) != own->hi)
            return false;
        ir_map_put(&renamed, other->index, own->index);
    }
    if (ir_substitute(g, second.condition, &renamed) != first.condition || step_uses_fold(c, second_node, first_node))
        return false;

    for (int k = 0; k < second.op->count; k++)
        second.values[k] = ir_substitute(g, second.values[k], &renamed);
    if (step_operators_alike(first.op, second.op) &&
        !memcmp(first.values, second.values, (size_t)first.op->count * sizeof *first.values)) {
        ir_map twin = {.pool = c->pool};
        ir_map_put(&twin, second_node, first_node);
        step_substitute(c, work, &twin);
        return true;
    }
    ir_fold both = first;
    both.op = pair_operators(c, first.op, second.op);
    both.values = concatenate(c, first.values, first.op->count, second.values, second.op->count);
    ir_node *merged = ir_fold_node(g, &both);
    ir_map parts = {.pool = c->pool};
    for (int k = 0; k < both.op->count; k++) {
        bool in_first = k < first.op->count;
        ir_node *old = in_first ? ir_part(g, first_node, k) : ir_part(g, second_node, k - first.op->count);
        ir_map_put(&parts, old, ir_part(g, merged, k));
    }
    step_substitute(c, work, &parts);
    return true;
}

static bool merge_one_pair(call *c, step *work)
{
    ir_nodes folds = step_outer_folds(c, work);
    for (int a = 0; a < folds.count && folds.count <= STEP_MOST_FOLDS; a++)
        for (int b = a + 1; b < folds.count; b++)
            if (try_merge(c, work, folds.items[a], folds.items[b]))
                return true;
    return false;
}

/* A 64-bit sum or product can be gathered in 32 bits if every use keeps no more. */
static bool only_low_bits_used(const step *work, const ir_nodes *nodes, const ir_node *part)
{
    list_each (store, work->stores)
        if (store->value == part)
            return false;
    list_each (node, *nodes) {
        bool truncates =
            (*node)->op == IR_CAST && ir_type_is_integer((*node)->type) && ir_type_bytes((*node)->type) <= 4;
        for (int k = 0; k < (*node)->arg_count; k++)
            if ((*node)->args[k] == part && !truncates)
                return false;
    }
    return true;
}

static bool try_narrow(call *c, step *work, const ir_nodes *nodes, ir_node *node)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node);
    int count = fold.op->count;
    ir_op *joins = arena_array(c->pool, ir_op, count);
    ir_type *types = arena_array(c->pool, ir_type, count);
    for (int k = 0; k < count; k++) {
        ir_type type = fold.op->left[k]->type;
        joins[k] = step_simple_join(fold.op, k);
        types[k] = IR_I32;
        if ((type != IR_I64 && type != IR_U64) || (joins[k] != IR_ADD && joins[k] != IR_MUL) ||
            !only_low_bits_used(work, nodes, ir_part(g, node, k)))
            return false;
        fold.values[k] = ir_cast(g, IR_I32, fold.values[k]);
    }
    fold.op = ir_operator_simple(g, fold.op->name, joins, types, count);
    ir_node *narrow = ir_fold_node(g, &fold);
    ir_map parts = {.pool = c->pool};
    for (int k = 0; k < count; k++) {
        ir_node *wide = ir_part(g, node, k);
        ir_map_put(&parts, wide, ir_cast(g, wide->type, ir_part(g, narrow, k)));
    }
    step_substitute(c, work, &parts);
    return true;
}

static bool narrow_one_fold(call *c, step *work)
{
    ir_nodes nodes = step_nodes(c, work);
    list_each (node, nodes)
        if ((*node)->op == IR_FOLD && try_narrow(c, work, &nodes, *node))
            return true;
    return false;
}

void step_merge_folds(call *c, step *work)
{
    while (narrow_one_fold(c, work) || merge_one_pair(c, work)) {
    }
}
