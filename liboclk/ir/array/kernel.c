/* Packs folds and loops into nodes, whose operands are everything that a walk must see.
 *   IR_FOLD: index, lo and hi of each range; the condition; the values. value.i counts the ranges; ref is the operator.
 *   IR_LOOP: index, lo, hi; the condition; the states; their initial values; their next. value.i counts the states. */
#include "ir/array/kernel.h"

#include "ir/value/walk.h"

#include <math.h>

enum { RANGE_ARGS = 3, LOOP_HEAD_ARGS = RANGE_ARGS + 1 };

static void push_nodes(ir_graph *g, ir_nodes *args, ir_node *const *nodes, int count)
{
    for (int k = 0; k < count; k++)
        list_push(g->pool, args, nodes[k]);
}

static void push_range(ir_graph *g, ir_nodes *args, const ir_range *range)
{
    push_nodes(g, args, (ir_node *[]){range->index, range->lo, range->hi}, RANGE_ARGS);
}

ir_node *ir_fold_node(ir_graph *g, const ir_fold *fold)
{
    ir_nodes args = {0};
    list_each (range, fold->ranges)
        push_range(g, &args, range);
    list_push(g->pool, &args, fold->condition ? fold->condition : ir_bool(g, true));
    push_nodes(g, &args, fold->values, fold->op->count);
    return ir_opaque(g, IR_FOLD, IR_TUPLE, fold->op, fold->ranges.count, args.items, args.count);
}

ir_fold ir_fold_of(arena *pool, const ir_node *node)
{
    ir_fold fold = {.op = node->ref};
    ir_node **arg = node->args;
    for (int k = 0; k < node->value.i; k++, arg += RANGE_ARGS)
        list_push(pool, &fold.ranges, (ir_range){arg[0], arg[1], arg[2]});
    fold.condition = arg[0];
    fold.values = arena_copy(pool, arg + 1, (size_t)fold.op->count, sizeof *arg);
    return fold;
}

ir_node *ir_loop_node(ir_graph *g, const ir_loop *loop)
{
    ir_nodes args = {0};
    push_range(g, &args, &loop->range);
    list_push(g->pool, &args, loop->condition ? loop->condition : ir_bool(g, true));
    push_nodes(g, &args, loop->states, loop->count);
    push_nodes(g, &args, loop->initial, loop->count);
    push_nodes(g, &args, loop->next, loop->count);
    return ir_opaque(g, IR_LOOP, IR_TUPLE, NULL, loop->count, args.items, args.count);
}

ir_loop ir_loop_of(const ir_node *node)
{
    int count = (int)node->value.i;
    ir_node **states = node->args + LOOP_HEAD_ARGS;
    return (ir_loop){
        .range = {node->args[0], node->args[1], node->args[2]},
        .condition = node->args[RANGE_ARGS],
        .count = count,
        .states = states,
        .initial = states + count,
        .next = states + 2 * count,
    };
}

ir_node *ir_part(ir_graph *g, ir_node *fold_or_loop, int part)
{
    const ir_operator *op = fold_or_loop->ref;
    const ir_node *model = fold_or_loop->op == IR_FOLD ? op->left[part] : ir_loop_of(fold_or_loop).states[part];
    return ir_opaque(g, IR_PART, model->type, NULL, part, &fold_or_loop, 1);
}

ir_node *ir_type_extreme(ir_graph *g, ir_type type, bool greatest)
{
    if (type == IR_BOOL)
        return ir_bool(g, greatest);
    if (!ir_type_is_float(type)) {
        /* Conversion from a float saturates. */
        ir_value infinity = {.f = greatest ? (double)INFINITY : -(double)INFINITY};
        return ir_const(g, type, ir_value_cast(IR_F64, type, infinity));
    }
    double magnitude = type == IR_F8E4M3 ? 448 : (double)INFINITY;
    return ir_float(g, type, greatest ? magnitude : -magnitude);
}

static ir_node *neutral_element(ir_graph *g, ir_op op, ir_type type)
{
    switch (op) {
    case IR_ADD:
    case IR_OR: return ir_int(g, type, 0);
    case IR_MUL: return ir_int(g, type, 1);
    case IR_AND: return ir_int(g, type, -1);
    case IR_MIN: return ir_type_extreme(g, type, true);
    case IR_MAX: return ir_type_extreme(g, type, false);
    case IR_FMIN:
    case IR_FMAX: return ir_float(g, type, (double)NAN);
    default: arena_fail(g->pool, OCLK_ERROR_INTERNAL, "%s has no neutral element", ir_op_name(op));
    }
}

ir_operator *ir_operator_create(ir_graph *g, const char *name, const ir_type *types, int count)
{
    ir_operator *op = arena_new(g->pool, ir_operator);
    *op = (ir_operator){
        .name = name,
        .count = count,
        .left = arena_array(g->pool, ir_node *, count),
        .right = arena_array(g->pool, ir_node *, count),
        .results = arena_array(g->pool, ir_node *, count),
        .neutral = arena_array(g->pool, ir_node *, count),
    };
    for (int k = 0; k < count; k++)
        op->left[k] = ir_var(g, "left", types[k], 1);
    for (int k = 0; k < count; k++)
        op->right[k] = ir_var(g, "right", types[k], 1);
    return op;
}

const ir_operator *ir_operator_simple(ir_graph *g, const char *name, const ir_op *ops, const ir_type *types, int count)
{
    ir_operator *op = ir_operator_create(g, name, types, count);
    op->commutative = true;
    for (int k = 0; k < count; k++) {
        op->results[k] = ir_binary(g, ops[k], op->left[k], op->right[k]);
        op->neutral[k] = neutral_element(g, ops[k], types[k]);
    }
    return op;
}

ir_node **ir_join(ir_graph *g, const ir_operator *op, ir_node *const *left, ir_node *const *right)
{
    ir_map operands = {.pool = g->pool};
    for (int k = 0; k < op->count; k++) {
        ir_map_put(&operands, op->left[k], left[k]);
        ir_map_put(&operands, op->right[k], right[k]);
    }
    ir_node **joined = arena_array(g->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++)
        joined[k] = ir_substitute(g, op->results[k], &operands);
    return joined;
}
