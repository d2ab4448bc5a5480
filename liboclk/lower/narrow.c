/* Proves that a launch may compute its indices in 32 bits. Each index gets a bound on its magnitude, as a formula that
 * the host evaluates, and one guard holds the greatest of them to the range of an int. The bounds use no gate and no
 * branch, so they hold in lanes and items that are switched off too.
 *
 * They rest only on sizes and strides. What a ready plan may change (offsets, scalars), a repeat's index and whatever
 * comes from memory are left wide, and the emitter keeps all that is computed from those in 64 bits. So that this is
 * not every address, an array's offset is added to its pointer once.
 *
 * The exception is a fill that steps through memory by scalars, as a convolution's does. Its addresses are most of its
 * work, so the guard covers those scalars too. */
#include "ir/group/walk.h"
#include "ir/value/index.h"
#include "lower/launch.h"

enum { TINY = 1 << 16 }; /* a range that is used as it is, which keeps the guard short */

typedef struct narrowing {
    launch *l;
    ir_graph *g;
    ir_map bounds; /* from an index to an f64 node, or to itself if it is wide */
    ir_map exact;  /* the indices whose bound is their own magnitude */
    ir_map seen, covered;
    ir_nodes needed, wide;
    ir_nodes scalars; /* casts of integer scalars to indices, which the guard may test */
    bool hopeless;
} narrowing;

static ir_node *number(const narrowing *n, double value)
{
    return ir_float(n->g, IR_F64, value);
}

static double magnitude(int64_t value)
{
    return value < 0 ? -(double)value : (double)value;
}

static ir_node *range_bound(const narrowing *n, ir_interval range)
{
    return number(n, magnitude(range.min) > magnitude(range.max) ? magnitude(range.min) : magnitude(range.max));
}

/* NULL if it is wide. */
static ir_node *bound_of(const narrowing *n, const ir_node *node)
{
    ir_node *bound = ir_map_get(&n->bounds, node);
    return bound == node ? NULL : bound;
}

static void set_bound(narrowing *n, ir_node *node, ir_node *bound)
{
    if (bound)
        list_push(n->g->pool, &n->needed, bound);
    else if (node->op == IR_VAR)
        list_push(n->g->pool, &n->wide, node);
    bool tiny = node->range.min > -TINY && node->range.max < TINY && !ir_map_get(&n->exact, node);
    ir_map_put(&n->bounds, node, !bound ? node : tiny ? range_bound(n, node->range) : bound);
}

static ir_node *sum_bound(narrowing *n, const ir_node *node)
{
    bool linear = node->op == IR_LINEAR;
    ir_node *sum = number(n, linear ? magnitude(node->value.i) : 0);
    for (int k = 0; k < node->arg_count; k++) {
        ir_node *term = bound_of(n, node->args[k]);
        sum = ir_add(n->g, sum, linear ? ir_mul(n->g, term, number(n, magnitude(node->factors[k]))) : term);
    }
    for (int k = 0; k < node->arg_count; k++)
        if (bound_of(n, node->args[k]) != sum)
            ir_map_put(&n->covered, bound_of(n, node->args[k]), sum);
    return sum;
}

static ir_node *join_bounds(const narrowing *n, const ir_node *node, ir_op op)
{
    ir_node *joined = NULL;
    for (int k = 0; k < node->arg_count; k++) {
        ir_node *own = node->args[k]->type == IR_INDEX ? bound_of(n, node->args[k]) : NULL;
        if (own && op == IR_MUL) /* a factor of 0 must not hide a large product of the others */
            own = ir_max(n->g, own, number(n, 1));
        joined = !joined ? own : own ? ir_binary(n->g, op, joined, own) : joined;
    }
    return joined;
}

static ir_node *quotient_bound(const narrowing *n, const ir_node *node)
{
    ir_node *dividend = bound_of(n, node->args[0]);
    if (node->args[1]->op != IR_CONST && !ir_map_get(&n->exact, node->args[1]))
        return dividend;
    ir_node *divisor = ir_max(n->g, bound_of(n, node->args[1]), number(n, 1));
    return ir_add(n->g, ir_binary(n->g, IR_DIV, dividend, divisor), number(n, 1));
}

static ir_node *operation_bound(narrowing *n, const ir_node *node)
{
    switch (node->op) {
    case IR_LINEAR:
    case IR_ADD:
    case IR_SUB: return sum_bound(n, node);
    case IR_MUL: return join_bounds(n, node, IR_MUL);
    case IR_DIV:
    case IR_FLOORDIV: return quotient_bound(n, node);
    case IR_REM:
    case IR_MOD: return bound_of(n, node->args[1]);
    case IR_MIN:
        if (node->range.min > -TINY)
            return ir_max(n->g, join_bounds(n, node, IR_MIN), number(n, magnitude(node->range.min)));
        return join_bounds(n, node, IR_MAX);
    case IR_NEG:
    case IR_ABS:
    case IR_MAX:
    case IR_SELECT:
    case IR_SPLAT:
    case IR_PACK:
    case IR_SHUFFLE: return join_bounds(n, node, IR_MAX);
    default: return range_bound(n, node->range);
    }
}

static void bound_operand(ir_node **root, void *data)
{
    narrowing *n = data;
    ir_nodes order = {0};
    ir_collect(*root, &n->seen, &order);
    list_each (each, order) {
        ir_node *node = *each;
        if (node->type != IR_INDEX || ir_map_get(&n->bounds, node))
            continue;
        bool wide = node->op == IR_VAR || group_index_is_foreign(node);
        for (int k = 0; k < node->arg_count; k++)
            wide = wide || (node->args[k]->type == IR_INDEX && !bound_of(n, node->args[k]));
        set_bound(n, node, wide ? NULL : operation_bound(n, node));
    }
}

static void leave_wide(ir_node **variable, void *data)
{
    if ((*variable)->type == IR_INDEX)
        set_bound(data, *variable, NULL);
}

/* Of the variables that statements define, only a loop's index has a bound. It ends a step past that. */
static void bound_statement(group_statement *statement, void *data)
{
    narrowing *n = data;
    group_visit_inputs(statement, bound_operand, n);
    n->hopeless |= statement->access.buffer && statement->access.buffer->type == IR_INDEX;
    group_visit_results(statement, leave_wide, n);
    list_each (state, statement->states)
        leave_wide(state, n);
    if (statement->kind != GROUP_LOOP)
        return;
    ir_node *lo = bound_of(n, statement->range.lo);
    ir_node *hi = bound_of(n, statement->range.hi);
    if (lo && hi)
        list_push(n->g->pool, &n->needed, ir_add(n->g, ir_max(n->g, lo, hi), number(n, (double)statement->step)));
    set_bound(n, statement->range.index, lo && hi ? ir_max(n->g, lo, hi) : NULL);
}

static void bound_yields(group_statement *statement, void *data)
{
    group_visit_operands(statement, bound_operand, data);
}

static ir_node *host_magnitude(const narrowing *n, ir_node *value)
{
    return call_is_fixed(n->l->c, value) ? ir_unary(n->g, IR_ABS, ir_cast(n->g, IR_F64, value)) : NULL;
}

static void bound_arguments(narrowing *n)
{
    const group_kernel *kernel = n->l->b->kernel;
    ir_map resolved = launch_resolve_parameters(n->l);
    list_each (parameter, kernel->parameters) {
        if ((*parameter)->type != IR_INDEX)
            continue;
        ir_map_put(&n->exact, *parameter, *parameter);
        set_bound(n, *parameter, host_magnitude(n, ir_substitute(n->g, *parameter, &resolved)));
    }
    ir_node *groups = host_magnitude(n, n->l->groups);
    set_bound(n, kernel->group_id, groups);
    if (groups) /* so that the launch has one slice: see LAUNCH_MOST_ITEMS */
        list_push(n->g->pool, &n->needed, ir_mul(n->g, groups, number(n, kernel->group_size)));
    if (kernel->local_id->op == IR_VAR)
        set_bound(n, kernel->local_id, number(n, kernel->group_size));
}

static void find_stepping_scalars(group_statement *statement, void *data)
{
    narrowing *n = data;
    if (statement->kind != GROUP_LOAD || statement->access.buffer->space != GROUP_GLOBAL)
        return;
    call *c = n->l->c;
    ir_node *address = statement->access.subscripts[0];
    ir_nodes casts = nodes_of(c, address, IR_CAST), products = nodes_of(c, address, IR_MUL), scalars = {0};
    list_each (cast, casts)
        if ((*cast)->type == IR_INDEX && (*cast)->args[0]->op == IR_VAR && call_is_uniform(c, *cast))
            list_push(c->pool, &scalars, *cast);
    bool steps = false;
    list_each (product, products)
        for (int k = 0; k < (*product)->arg_count; k++)
            steps |= nodes_contain(&scalars, (*product)->args[k]);
    list_each (scalar, scalars)
        if (steps && !nodes_contain(&n->scalars, *scalar))
            list_push(c->pool, &n->scalars, *scalar);
}

static void bound_scalars(narrowing *n)
{
    list_each (scalar, n->scalars) {
        ir_map_put(&n->exact, *scalar, *scalar);
        set_bound(n, *scalar, ir_unary(n->g, IR_ABS, ir_cast(n->g, IR_F64, *scalar)));
    }
}

typedef struct rebasing {
    ir_graph *g;
    const group_buffer *buffer;
    ir_node *offset;
    bool possible;
} rebasing;

static void look_for_offset(group_statement *statement, void *data)
{
    rebasing *r = data;
    ir_node *factor;
    ir_node *rest;
    if (statement->access.buffer == r->buffer)
        r->possible = r->possible &&
                      ir_split_linear(r->g, statement->access.subscripts[0], r->offset, &factor, &rest) &&
                      ir_is_int(ir_unsplat(factor), 1);
}

static void remove_offset(group_statement *statement, void *data)
{
    const rebasing *r = data;
    if (statement->access.buffer == r->buffer)
        statement->access.subscripts[0] = ir_sub(r->g, statement->access.subscripts[0], r->offset);
}

/* A schedule may pass the offset itself, or one that it has rounded to show its alignment. */
static bool is_offset_of(launch *l, ir_node *value, const step_array *array)
{
    ir_nodes variables = nodes_of(l->c, value, IR_VAR);
    return variables.count == 1 && variables.items[0]->slot == array->offset->slot;
}

static void move_offsets_to_pointers(launch *l)
{
    const group_kernel *kernel = l->b->kernel;
    ir_map resolved = launch_resolve_parameters(l);
    list_each (used, l->arrays) {
        list_each (parameter, kernel->parameters) {
            rebasing r = {l->g, used->buffer, *parameter, true};
            if (used->buffer->start || !is_offset_of(l, ir_substitute(l->g, *parameter, &resolved), used->array))
                continue;
            group_visit(&kernel->body, look_for_offset, &r);
            if (r.possible) {
                group_visit(&kernel->body, remove_offset, &r);
                used->buffer->start = *parameter;
            }
        }
    }
}

static bool try_to_narrow(launch *l, ir_nodes scalars)
{
    ir_graph *g = l->g;
    group_kernel *kernel = l->b->kernel;
    ir_map empty = {.pool = g->pool};
    narrowing n = {l, g, .bounds = empty, .exact = empty, .seen = empty, .covered = empty, .scalars = scalars};
    bound_arguments(&n);
    bound_scalars(&n);
    group_visit(&kernel->body, bound_statement, &n);
    group_visit(&kernel->body, bound_yields, &n);
    if (n.hopeless)
        return false;

    /* In pairs, since a chain of thousands would be too deep. */
    ir_nodes needed = {0};
    list_push(g->pool, &needed, number(&n, 0));
    list_each (bound, n.needed) {
        if (!ir_map_get(&n.covered, *bound))
            list_push(g->pool, &needed, *bound);
        ir_map_put(&n.covered, *bound, *bound);
    }
    for (int k = 0; k + 1 < needed.count; k += 2) {
        ir_node *greater = ir_max(g, needed.items[k], needed.items[k + 1]);
        list_push(g->pool, &needed, greater);
    }
    /* A plan for huge scalars must serve small ones too. */
    ir_node *fits = ir_lt(g, needed.items[needed.count - 1], number(&n, INT32_MAX));
    kernel->narrow_indices = (scalars.count ? call_prefer : call_assume)(l->c, fits);
    if (kernel->narrow_indices) {
        kernel->wide_indices = n.wide;
        kernel->narrow_scalars = scalars;
    }
    return kernel->narrow_indices;
}

void launch_narrow_indices(launch *l)
{
    const group_kernel *kernel = l->b->kernel;
    narrowing found = {.l = l};
    move_offsets_to_pointers(l);
    if (!l->c->request->calls && l->has_fills)
        group_visit(&kernel->body, find_stepping_scalars, &found);
    bool is_narrow = (found.scalars.count && try_to_narrow(l, found.scalars)) || try_to_narrow(l, (ir_nodes){0});
    call_explain(l->c, "    indices have %d bits", is_narrow ? 32 : 64);
}
