/* A formula is a straight line of steps, one for each distinct node, whose results lie on the stack. */
#include "ir/eval.h"
#include "ir/op.h"
#include "ir/walk.h"

enum { MAX_STEPS = 8192 };

/* An IR_LINEAR step is operands[0] + value * operands[1]. An IR_VAR step reads the slot value.i. */
typedef struct step {
    ir_op op;
    ir_type from, to;
    int operands[3];
    ir_value value;
} step;

struct ir_formula {
    LIST(step) steps;
};

static int position_of(const ir_map *positions, const ir_node *node)
{
    return *(const int *)ir_map_get(positions, node);
}

static void add_steps(arena *pool, ir_formula *formula, const ir_map *positions, const ir_node *node)
{
    step next = {.op = node->op, .to = node->type, .value = node->value};
    if (node->lanes != 1 || ir_op_is_opaque(node->op) || (node->op == IR_VAR && node->slot == IR_NO_SLOT))
        arena_fail(pool, OCLK_ERROR_INTERNAL, "the host cannot compute '%s' before a launch",
                   node->op == IR_VAR ? node->name : ir_op_name(node->op));
    if (node->op == IR_LINEAR) {
        list_push(pool, &formula->steps, (step){.op = IR_CONST, .value = node->value});
        for (int k = 0; k < node->arg_count; k++) {
            next.operands[0] = formula->steps.count - 1;
            next.operands[1] = position_of(positions, node->args[k]);
            next.value.i = node->factors[k];
            list_push(pool, &formula->steps, next);
        }
        return;
    }
    if (node->op == IR_VAR)
        next.value.i = node->slot;
    if (node->arg_count)
        next.from = node->args[0]->type;
    for (int k = 0; k < node->arg_count; k++)
        next.operands[k] = position_of(positions, node->args[k]);
    list_push(pool, &formula->steps, next);
}

const ir_formula *ir_formula_create(arena *pool, ir_node *node)
{
    ir_formula *formula = arena_new(pool, ir_formula);
    ir_map positions = {.pool = pool};
    if (node->arg_count == 0) {
        add_steps(pool, formula, &positions, node);
        return formula;
    }
    ir_nodes order = {0};
    ir_collect(node, &positions, &order);
    int *last_steps = arena_array(pool, int, order.count);
    for (int k = 0; k < order.count; k++) {
        add_steps(pool, formula, &positions, order.items[k]);
        if (formula->steps.count > MAX_STEPS)
            arena_fail(pool, OCLK_ERROR_UNSUPPORTED, "a size, bound or requirement has more than %d operations",
                       MAX_STEPS);
        last_steps[k] = formula->steps.count - 1;
        ir_map_put(&positions, order.items[k], &last_steps[k]);
    }
    return formula;
}

const ir_formula *ir_formula_copy(arena *pool, const ir_formula *formula)
{
    ir_formula *copy = arena_new(pool, ir_formula);
    copy->steps.items = arena_copy(pool, formula->steps.items, (size_t)formula->steps.count, sizeof(step));
    copy->steps.count = copy->steps.capacity = formula->steps.count;
    return copy;
}

static ir_value leaf_value(const step *leaf, const ir_value *slots)
{
    return leaf->op == IR_VAR ? slots[leaf->value.i] : leaf->value;
}

static ir_value run_steps(const step *steps, int count, const ir_value *slots)
{
    ir_value results[count];
    results[0] = leaf_value(steps, slots);
    for (int k = 1; k < count; k++) {
        const step *s = &steps[k];
        ir_value args[] = {results[s->operands[0]], results[s->operands[1]], results[s->operands[2]]};
        if (s->op == IR_CONST || s->op == IR_VAR)
            results[k] = leaf_value(s, slots);
        else if (s->op == IR_LINEAR)
            results[k].u = args[0].u + s->value.u * args[1].u;
        else
            results[k] = ir_eval(s->op, s->from, s->to, args);
    }
    return results[count - 1];
}

ir_value ir_formula_run(const ir_formula *formula, const ir_value *slots)
{
    if (formula->steps.count <= 1)
        return leaf_value(formula->steps.items, slots);
    return run_steps(formula->steps.items, formula->steps.count, slots);
}

bool ir_formula_reads(const ir_formula *formula, int slot)
{
    list_each (s, formula->steps)
        if (s->op == IR_VAR && s->value.i == slot)
            return true;
    return false;
}
