#include "interpret/softmax.h"

#include <math.h>

enum { DEEPEST_SEARCH = 6 };

static const ir_node *find_definition(const ir_statements *block, const ir_array *array)
{
    list_each (statement, *block) {
        list_each (store, (*statement)->stores)
            if (store->array == array && (*statement)->kind == IR_ASSIGN)
                return store->value;
        const ir_node *inner = find_definition(&(*statement)->body, array);
        if (inner)
            return inner;
    }
    return NULL;
}

/* For a read, the value that a statement gives the array, at that statement's own indices. */
static const ir_node *defined(const ir_kernel *kernel, const ir_node *node)
{
    for (int depth = 0; depth < DEEPEST_SEARCH && node->op == IR_READ; depth++) {
        const ir_array *array = node->ref;
        const ir_node *value = array->role == IR_ROLE_IN ? NULL : find_definition(&kernel->body, array);
        node = value ? value : node;
    }
    return node;
}

/* The `s` of a weight; NULL for any other node. */
static const ir_node *score_of(const ir_kernel *kernel, const ir_node *node)
{
    node = defined(kernel, node);
    const ir_node *difference = node->op == IR_EXP ? defined(kernel, node->args[0]) : node;
    if (node->op != IR_EXP || difference->op != IR_SUB)
        return NULL;
    const ir_node *top = defined(kernel, difference->args[1]);
    if (top->op != IR_PART || top->args[0]->op != IR_FOLD)
        return NULL;
    ir_op join = ((const ir_operator *)top->args[0]->ref)->results[top->value.i]->op;
    return join == IR_MAX || join == IR_FMAX ? defined(kernel, difference->args[0]) : NULL;
}

static bool has_masked_weight(const ir_kernel *kernel, const ir_node *node, int depth)
{
    node = defined(kernel, node);
    const ir_node *score = score_of(kernel, node);
    if (score || depth == DEEPEST_SEARCH)
        return score && score->op == IR_SELECT;
    bool scales =
        node->op == IR_MUL || node->op == IR_DIV || node->op == IR_CAST || node->op == IR_NEG || node->op == IR_SELECT;
    for (int k = 0; scales && k < node->arg_count; k++)
        if (has_masked_weight(kernel, node->args[k], depth + 1))
            return true;
    return false;
}

softmax_role softmax_role_of(const ir_kernel *kernel, const ir_node *node)
{
    if (!ir_type_is_float(node->type))
        return SOFTMAX_NONE;
    if (node->op == IR_CAST && ir_type_bytes(node->type) < ir_type_bytes(node->args[0]->type))
        return score_of(kernel, node->args[0]) ? SOFTMAX_CAST : SOFTMAX_NONE;
    return node->op == IR_MUL && has_masked_weight(kernel, node, 0) ? SOFTMAX_MASKED_TERM : SOFTMAX_NONE;
}

estimate softmax_allow(softmax_role role, const ir_node *node, const estimate *args, estimate result)
{
    if (role == SOFTMAX_MASKED_TERM && isnan(result.value.f) && (args[0].value.f == 0 || args[1].value.f == 0))
        result.error = INFINITY;
    double weight = role == SOFTMAX_CAST ? args[0].value.f : 0;
    if (!(weight > 0))
        return result;
    /* Each of the two roundings is within half a last place of its own, or for a subnormal, of the least step. */
    ir_value one = ir_value_cast(IR_F64, node->type, (ir_value){.f = 1});
    double last_place =
        node->type == IR_F32 ? estimate_epsilon(IR_F32) : estimate_real(node->type, (ir_value){.u = one.u + 1}) - 1;
    double least = node->type == IR_F32 ? estimate_smallest(IR_F32) : estimate_real(node->type, (ir_value){.u = 1});
    result.error += last_place * weight + least;
    return result;
}
