/* Questions about the folds and loops of a step. */
#include "ir/step/step.h"
#include "ir/value/index.h"

ir_op step_simple_join(const ir_operator *op, int part)
{
    const ir_node *result = op->results[part];
    if (result->arg_count != 2 || result->op >= IR_READ)
        return IR_OP_COUNT;
    bool direct = result->args[0] == op->left[part] && result->args[1] == op->right[part];
    bool swapped = result->args[1] == op->left[part] && result->args[0] == op->right[part];
    return direct || swapped ? result->op : IR_OP_COUNT;
}

static bool is_index_plus_uniform(call *c, ir_node *bound, ir_node *index)
{
    ir_node *factor;
    ir_node *rest;
    return ir_split_linear(c->graph, bound, index, &factor, &rest) && ir_is_int(factor, 1) && call_is_uniform(c, rest);
}

const ir_range *step_scan_index(call *c, const step *work, const ir_node *node)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    if (fold.ranges.count != 1)
        return NULL;
    const ir_range *own = &fold.ranges.items[0];
    list_each (range, work->ranges) {
        ir_node *index = range->index;
        bool forward = is_index_plus_uniform(c, own->hi, index) && !ir_depends(c->graph, own->lo, index);
        bool backward = is_index_plus_uniform(c, own->lo, index) && !ir_depends(c->graph, own->hi, index);
        bool independent = !ir_depends(c->graph, fold.condition, index);
        for (int k = 0; k < fold.op->count; k++)
            independent = independent && !ir_depends(c->graph, fold.values[k], index);
        if ((forward || backward) && independent)
            return range;
    }
    return NULL;
}

bool step_uses_fold(call *c, ir_node *outer, const ir_node *fold)
{
    ir_nodes inner = nodes_of(c, outer, IR_FOLD);
    list_each (node, inner)
        if (*node == fold)
            return true;
    return false;
}

bool step_operator_has_loop(call *c, const ir_operator *op)
{
    for (int k = 0; k < op->count; k++)
        if (nodes_of(c, op->results[k], IR_PART).count)
            return true;
    return false;
}

bool step_uses_loop_state(call *c, ir_node *node)
{
    ir_nodes variables = nodes_of(c, node, IR_VAR);
    list_each (variable, variables)
        if ((*variable)->type != IR_INDEX && (*variable)->slot == IR_NO_SLOT)
            return true;
    return false;
}

bool nodes_can_vectorize(call *c, const ir_nodes *nodes, const ir_node *index)
{
    list_each (each, *nodes) {
        const ir_node *node = *each;
        int ranges = node->op == IR_FOLD ? (int)node->value.i : node->op == IR_LOOP;
        /* A bound that rests on a function's state may come to differ between lanes too. */
        for (int k = 0; k < 3 * ranges; k++)
            if (k % 3 && (ir_depends(c->graph, node->args[k], index) || step_uses_loop_state(c, node->args[k])))
                return false;
        if (node->op == IR_FOLD && step_operator_has_loop(c, node->ref))
            return false;
    }
    return true;
}

bool step_can_vectorize(call *c, ir_node *root, const ir_node *index)
{
    ir_map seen = {.pool = c->pool};
    ir_nodes nodes = {0};
    ir_collect(root, &seen, &nodes);
    return nodes_can_vectorize(c, &nodes, index);
}

bool step_operators_alike(const ir_operator *a, const ir_operator *b)
{
    for (int k = 0; k < a->count && a->count == b->count; k++)
        if (step_simple_join(a, k) == IR_OP_COUNT || step_simple_join(a, k) != step_simple_join(b, k) ||
            a->neutral[k] != b->neutral[k])
            return false;
    return a->count == b->count;
}
