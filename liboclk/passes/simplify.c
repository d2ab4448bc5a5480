/* Simplifies each value given what is known where it is used: the ranges of the loops around it, the conditions of
 * the branches, and for a subscript the gate of its access. Control that those facts decide is folded away. */
#include "ir/group/walk.h"
#include "ir/value/index.h"
#include "passes/passes.h"

typedef struct scope {
    ir_graph *graph;
    ir_map *values; /* what stands for the variables of folded statements */
    const ir_facts *facts;
    group_block *out;
} scope;

static void add_statement(const scope *s, group_statement *statement);

static ir_node *simpler(const scope *s, ir_node *node)
{
    return ir_simplify(s->graph, s->facts, s->values->count ? ir_substitute(s->graph, node, s->values) : node);
}

static void simplify_node(ir_node **node, void *data)
{
    *node = simpler(data, *node);
}

static scope assuming(const scope *s, ir_node *condition)
{
    scope inner = *s;
    inner.facts = ir_assume(s->graph, s->facts, condition);
    return inner;
}

static bool is_unreachable(const scope *s)
{
    return ir_proves(s->graph, s->facts, ir_bool(s->graph, false));
}

static void keep(const scope *s, group_statement *statement)
{
    list_push(s->graph->pool, &s->out->statements, statement);
}

static void bind_all(const scope *s, const ir_nodes *variables, const ir_nodes *values)
{
    for (int k = 0; k < variables->count; k++)
        ir_map_put(s->values, variables->items[k], values->items[k]);
}

/* Appends the block's statements to the scope's, and simplifies its yields in place. */
static void add_block(const scope *s, const group_block *block)
{
    list_each (statement, block->statements)
        add_statement(s, *statement);
    list_each (value, block->yields)
        *value = simpler(s, *value);
}

static void simplify_block(scope s, group_block *block)
{
    group_block old = *block;
    *block = (group_block){.yields = old.yields};
    s.out = block;
    add_block(&s, &old);
}

static void add_access(const scope *s, group_statement *statement)
{
    ir_graph *g = s->graph;
    group_access *access = &statement->access;
    access->gate = simpler(s, access->gate);
    scope gated = assuming(s, access->gate);
    if (is_unreachable(&gated)) {
        if (statement->kind == GROUP_LOAD)
            ir_map_put(s->values, access->value, ir_splat(g, ir_int(g, access->value->type, 0), access->value->lanes));
        return;
    }
    for (int axis = 0; axis < access->buffer->rank; axis++)
        access->subscripts[axis] = simpler(&gated, access->subscripts[axis]);
    if (statement->kind == GROUP_STORE)
        access->value = simpler(s, access->value);
    keep(s, statement);
}

static void add_branch(const scope *s, group_statement *branch)
{
    branch->condition = simpler(s, branch->condition);
    scope taken = assuming(s, branch->condition), other = assuming(s, ir_not(s->graph, branch->condition));
    if (is_unreachable(&taken) || is_unreachable(&other)) {
        const group_block *arm = is_unreachable(&taken) ? &branch->otherwise : &branch->body;
        add_block(s, arm);
        bind_all(s, &branch->results, &arm->yields);
        return;
    }
    simplify_block(taken, &branch->body);
    simplify_block(other, &branch->otherwise);
    /* A value that both arms yield was defined before them. */
    for (int k = 0; k < branch->results.count; k++)
        if (branch->body.yields.items[k] == branch->otherwise.yields.items[k])
            ir_map_put(s->values, branch->results.items[k], branch->body.yields.items[k]);
    keep(s, branch);
}

static void add_single_trip(const scope *s, group_statement *loop)
{
    ir_graph *g = s->graph;
    ir_map_put(s->values, loop->range.index, loop->range.lo);
    bind_all(s, &loop->states, &loop->initial);
    ir_node *entered = ir_lt(g, loop->range.lo, loop->range.hi);
    *loop = (group_statement){.kind = GROUP_IF,
                              .condition = ir_and(g, entered, loop->condition),
                              .body = loop->body,
                              .otherwise = {.yields = loop->initial},
                              .results = loop->results};
    add_branch(s, loop);
}

/* Simpler bounds may say more of the index than its variable does. */
static void tighten_index(const scope *s, group_statement *loop)
{
    ir_node *old = loop->range.index;
    ir_node *index = group_loop_index(s->graph, old->name, loop->range.lo, loop->range.hi, loop->step);
    bool no_worse =
        index->range.min >= old->range.min && index->range.max <= old->range.max && index->modulus % old->modulus == 0;
    if (no_worse &&
        (index->range.min > old->range.min || index->range.max < old->range.max || index->modulus > old->modulus)) {
        ir_map_put(s->values, old, index);
        loop->range.index = index;
    }
}

static void add_loop(const scope *s, group_statement *loop)
{
    ir_graph *g = s->graph;
    const ir_range *range = &loop->range;
    group_visit_inputs(loop, simplify_node, (void *)s);
    if (ir_is_false(loop->condition) || ir_proves(g, s->facts, ir_le(g, range->hi, range->lo))) {
        bind_all(s, &loop->results, &loop->initial);
        return;
    }
    if (ir_proves(g, s->facts, ir_le(g, range->hi, ir_plus(g, range->lo, loop->step)))) {
        add_single_trip(s, loop);
        return;
    }
    tighten_index(s, loop);
    for (int k = 0; k < loop->states.count; k++) {
        if (loop->body.yields.items[k] == loop->states.items[k]) {
            ir_map_put(s->values, loop->states.items[k], loop->initial.items[k]);
            ir_map_put(s->values, loop->results.items[k], loop->initial.items[k]);
        }
    }
    scope inside = *s;
    inside.facts = ir_assume_between(g, s->facts, range->index, range->lo, range->hi);
    loop->condition = simpler(&inside, loop->condition);
    simplify_block(assuming(&inside, loop->condition), &loop->body);
    keep(s, loop);
}

static void add_statement(const scope *s, group_statement *statement)
{
    switch (statement->kind) {
    case GROUP_LOAD:
    case GROUP_STORE:
    case GROUP_PREFETCH: add_access(s, statement); break;
    case GROUP_IF: add_branch(s, statement); break;
    case GROUP_LOOP: add_loop(s, statement); break;
    default:
        simplify_block(*s, &statement->body);
        group_visit_operands(statement, simplify_node, (void *)s);
        keep(s, statement);
    }
}

void pass_simplify(group_kernel *kernel)
{
    ir_graph *g = kernel->graph;
    simplify_block((scope){g, &(ir_map){.pool = g->pool}, ir_no_facts(g), NULL}, &kernel->body);
    pass_remove_dead(kernel);
}
