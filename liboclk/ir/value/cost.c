/* The cost of a node is that of its operation on one register, times the registers that its lanes fill. */
#include "ir/value/cost.h"

#include "ir/value/op.h"

enum { DIVISION = 8, INTEGER_DIVISION = 24, CONSTANT_DIVISION = 3, LIBRARY_FUNCTION = 16 };

static int registers(const ir_node *node, int vector_bytes)
{
    if (node->lanes <= 1)
        return 1;
    if (vector_bytes == 0)
        return node->lanes;
    int bytes = ir_type_bytes(node->type);
    if (node->arg_count > 0 && ir_type_bytes(node->args[0]->type) > bytes)
        bytes = ir_type_bytes(node->args[0]->type);
    return (node->lanes * bytes + vector_bytes - 1) / vector_bytes;
}

static int division_cost(const ir_node *node)
{
    const ir_node *divisor = node->args[1];
    if (ir_type_is_float(node->type))
        return node->op == IR_DIV ? DIVISION : LIBRARY_FUNCTION;
    if (divisor->op != IR_CONST)
        return INTEGER_DIVISION;
    return divisor->value.u & (divisor->value.u - 1) ? CONSTANT_DIVISION : 1;
}

static int linear_cost(const ir_node *node)
{
    int cost = node->arg_count - (node->value.i == 0);
    for (int k = 0; k < node->arg_count; k++)
        cost += node->factors[k] != 1 && (node->factors[k] != -1 || cost == 0);
    return cost;
}

static int register_cost(const ir_node *node)
{
    ir_op op = node->op;
    if (op >= IR_DIV && op <= IR_MOD)
        return division_cost(node);
    if (op == IR_SQRT || op == IR_RSQRT)
        return DIVISION;
    if (ir_op_is_function(op))
        return LIBRARY_FUNCTION;
    return op == IR_LINEAR ? linear_cost(node) : 1;
}

int ir_op_cost(const ir_node *node, int vector_bytes)
{
    bool moves_lanes = node->op == IR_STEP || node->op == IR_SPLAT || node->op == IR_PACK || node->op == IR_SHUFFLE;
    if (node->op == IR_CONST || node->op == IR_VAR || node->op == IR_BITCAST || node->op == IR_PART)
        return 0;
    /* Without vector registers a lane is a variable of its own, and a stepvector's are constants. */
    if (moves_lanes && vector_bytes == 0)
        return 0;
    return node->op == IR_PACK ? node->lanes : register_cost(node) * registers(node, vector_bytes);
}

int64_t ir_cost(ir_node *root, int vector_bytes, ir_map *counted)
{
    ir_nodes order = {0};
    int64_t cost = 0;
    ir_collect(root, counted, &order);
    list_each (node, order)
        cost += ir_op_cost(*node, vector_bytes);
    return cost;
}
