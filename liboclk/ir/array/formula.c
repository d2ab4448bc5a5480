/* A formula is a straight line of steps, one for each distinct node, whose results lie on the stack.
 * A fn's `repeat` adds jumps. */
#include "ir/array/kernel.h"
#include "ir/value/eval.h"
#include "ir/value/op.h"
#include "ir/value/walk.h"

enum { MAX_STEPS = 8192 };

enum {
    COPY = IR_OP_COUNT, /* operands[0], to the result of the step value.i */
    JUMP_UNLESS,        /* operands[0], to the step value.i */
    NEXT_ROUND          /* adds 1 to operands[0], and goes back to the step value.i */
};

/* An IR_LINEAR step is operands[0] + value * operands[1]. An IR_VAR step reads the slot value.i. */
typedef struct step {
    int op; /* an ir_op, or one of the above */
    ir_type from, to;
    int operands[3];
    ir_value value;
} step;

struct ir_formula {
    LIST(step) steps;
};

typedef struct compiler {
    arena *pool;
    ir_formula *formula;
    ir_map positions; /* from nodes to the step that has their value; a loop's is that of its first state */
    ir_nodes placed;
} compiler;

static int add_step(compiler *c, step next)
{
    if (c->formula->steps.count == MAX_STEPS)
        arena_fail(c->pool, OCLK_ERROR_UNSUPPORTED, "a size, bound or requirement has more than %d operations",
                   MAX_STEPS);
    list_push(c->pool, &c->formula->steps, next);
    return c->formula->steps.count - 1;
}

static int place(compiler *c, ir_node *node, int position)
{
    ir_map_put(&c->positions, node, arena_copy(c->pool, &position, 1, sizeof position));
    list_push(c->pool, &c->placed, node);
    return position;
}

static int add_copy(compiler *c, int from)
{
    return add_step(c, (step){.op = COPY, .operands = {from}, .value.i = c->formula->steps.count});
}

static int add_node(compiler *c, ir_node *node);

/* Returns the first of a run of steps that have the nodes' values. */
static int add_run(compiler *c, ir_node *const *nodes, int count)
{
    for (int k = 0; k < count; k++)
        add_node(c, nodes[k]);
    int first = c->formula->steps.count;
    for (int k = 0; k < count; k++)
        add_copy(c, add_node(c, nodes[k]));
    return first;
}

static int add_loop(compiler *c, const ir_node *node)
{
    ir_loop loop = ir_loop_of(node);
    ir_type type = loop.range.index->type;
    int hi = add_node(c, loop.range.hi), states = add_run(c, loop.initial, loop.count);
    int lo = add_node(c, loop.range.lo), outside = c->placed.count;
    int index = place(c, loop.range.index, add_copy(c, lo));
    for (int k = 0; k < loop.count; k++)
        place(c, loop.states[k], states + k);

    int top = add_step(c, (step){IR_LT, type, IR_BOOL, .operands = {index, hi}});
    int past_end = add_step(c, (step){.op = JUMP_UNLESS, .operands = {top}});
    int condition = add_node(c, loop.condition);
    int stopped = add_step(c, (step){.op = JUMP_UNLESS, .operands = {condition}});
    int next = add_run(c, loop.next, loop.count);
    for (int k = 0; k < loop.count; k++)
        add_step(c, (step){.op = COPY, .operands = {next + k}, .value.i = states + k});
    int end = add_step(c, (step){.op = NEXT_ROUND, .operands = {index}, .value.i = top}) + 1;
    c->formula->steps.items[past_end].value.i = c->formula->steps.items[stopped].value.i = end;

    /* The body may not run, so nothing after it may use its results. */
    while (c->placed.count > outside)
        ir_map_put(&c->positions, c->placed.items[--c->placed.count], NULL);
    return states;
}

static int add_linear(compiler *c, const ir_node *node)
{
    int sum = add_step(c, (step){.op = IR_CONST, .value = node->value});
    for (int k = 0; k < node->arg_count; k++) {
        int term = add_node(c, node->args[k]);
        sum = add_step(c, (step){.op = IR_LINEAR, .operands = {sum, term}, .value.i = node->factors[k]});
    }
    return sum;
}

static int add_operation(compiler *c, const ir_node *node)
{
    if (node->lanes != 1 || ir_op_is_opaque(node->op) || (node->op == IR_VAR && node->slot == IR_NO_SLOT))
        arena_fail(c->pool, OCLK_ERROR_INTERNAL, "the host cannot compute '%s' before a launch",
                   node->op == IR_VAR ? node->name : ir_op_name(node->op));
    if (node->op == IR_LINEAR)
        return add_linear(c, node);
    step next = {.op = (int)node->op, .to = node->type, .value = node->value};
    if (node->op == IR_VAR)
        next.value.i = node->slot;
    if (node->arg_count)
        next.from = node->args[0]->type;
    for (int k = 0; k < node->arg_count; k++)
        next.operands[k] = add_node(c, node->args[k]);
    return add_step(c, next);
}

static int add_node(compiler *c, ir_node *node)
{
    const int *known = ir_map_get(&c->positions, node);
    if (known)
        return *known;
    if (node->op == IR_PART)
        return place(c, node, add_copy(c, add_node(c, node->args[0]) + (int)node->value.i));
    return place(c, node, node->op == IR_LOOP ? add_loop(c, node) : add_operation(c, node));
}

const ir_formula *ir_formula_create(arena *pool, ir_node *node)
{
    compiler c = {.pool = pool, .formula = arena_new(pool, ir_formula), .positions = {.pool = pool}};
    if (node->arg_count)
        add_node(&c, node);
    else
        add_operation(&c, node);
    return c.formula;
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
        else if (s->op < IR_OP_COUNT)
            results[k] = ir_eval((ir_op)s->op, s->from, s->to, args);
        else if (s->op == COPY)
            results[s->value.i] = args[0];
        else if (s->op == NEXT_ROUND)
            results[s->operands[0]].u++;
        if (s->op == NEXT_ROUND || (s->op == JUMP_UNLESS && !args[0].i))
            k = (int)s->value.i - 1;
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
