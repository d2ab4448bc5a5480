/* The one place that decides which products may fuse with an addition. A driver fuses wherever it likes, so a value
 * that is computed twice could get two results, and `exp(s - max(s))` could overflow. Such a value is pinned: lowering
 * then rounds it in a way that no driver can undo. Everything else is free to fuse.
 *
 *     let s[i] = x[i] * c;  top = max(s[i]);  y[i] = s[i] - top
 *     top = max(pinned(x[i] * c));  y[i] = pinned(x[i] * c) - top
 *
 * Three kinds of value are pinned: what an inlined `let` computes, if an element may be computed twice; a product with
 * several uses; and a product that a minimum or a maximum is taken of, if it is spelt out again elsewhere. */
#include "transform/transform.h"

/* Whether a driver could fuse an operand of `user` with an addition, there or further on. */
static bool may_add(const ir_node *user)
{
    return user->op == IR_ADD || user->op == IR_SUB || user->op == IR_NEG || user->op == IR_SELECT;
}

typedef struct pinning {
    ir_graph *g;
    ir_map done;
} pinning;

static ir_node *pin_operands(pinning *p, ir_node *node);

static ir_node *pin_function(void *data, ir_node *node)
{
    pinning *p = data;
    ir_node *value = pin_operands(p, node);
    return ir_op_is_function(value->op) || value->op == IR_RSQRT ? ir_unary(p->g, IR_PINNED, value) : value;
}

static ir_node *pin_term(void *data, ir_node *node)
{
    ir_node *value = pin_function(data, node);
    return ir_is_float_product(value) ? ir_unary(((pinning *)data)->g, IR_PINNED, value) : value;
}

/* Fusion never copies a fold or a loop, so they are left as they are. */
static ir_node *pin_operands(pinning *p, ir_node *node)
{
    if (node->op == IR_PINNED || node->op == IR_PART)
        return node;
    ir_node *result = ir_map_get(&p->done, node);
    if (!result) {
        result = ir_map_args(p->g, node, may_add(node) ? pin_term : pin_function, p);
        ir_map_put(&p->done, node, result);
    }
    return result;
}

ir_node *pin_value(call *c, ir_node *value)
{
    return pin_term(&(pinning){c->graph, {.pool = c->pool}}, value);
}

typedef struct usage {
    int count;
    bool is_added;
    bool is_compared; /* by a fold, for its least or greatest term */
} usage;

typedef struct survey {
    call *c;
    ir_map seen, usages;
    ir_nodes nodes; /* of the whole kernel, operands first */
} survey;

static usage *usage_of(survey *s, const ir_node *node)
{
    usage *known = ir_map_get(&s->usages, node);
    if (!known)
        ir_map_put(&s->usages, node, known = arena_new(s->c->pool, usage));
    return known;
}

static void survey_block(survey *s, const steps *block)
{
    list_each (work, *block) {
        ir_nodes roots = step_roots(s->c, *work);
        list_each (root, roots) {
            ir_collect(*root, &s->seen, &s->nodes);
            usage_of(s, *root)->count++;
            usage_of(s, *root)->is_added |= (*work)->update != NULL;
        }
        survey_block(s, &(*work)->body);
    }
}

static bool compares_terms(const ir_operator *op)
{
    ir_op join = step_simple_join(op, 0);
    return op->seeks != IR_CONST || (join >= IR_MIN && join <= IR_FMAX);
}

static void count_uses(survey *s)
{
    for (int at = s->nodes.count - 1; at >= 0; at--) {
        const ir_node *user = s->nodes.items[at];
        bool is_compared = user->op == IR_FOLD ? compares_terms(user->ref) : usage_of(s, user)->is_compared;
        for (int k = 0; k < user->arg_count; k++) {
            usage *own = usage_of(s, user->args[k]);
            own->count++;
            own->is_added |= may_add(user) || (user->op == IR_FOLD && !is_compared);
            own->is_compared |= is_compared;
        }
    }
}

/* A node that stands for all that differ from `node` only in their indices. `shapes` has those of its operands. */
static ir_node *shape_of(ir_graph *g, ir_node *node, const ir_map *shapes)
{
    if (node->type == IR_INDEX || node->op == IR_READ)
        return ir_opaque(g, IR_READ, node->type, node->op == IR_READ ? node->ref : NULL, 0, NULL, 0);
    if (!node->arg_count)
        return node;
    ir_node **args = arena_array(g->pool, ir_node *, node->arg_count);
    for (int k = 0; k < node->arg_count; k++)
        args[k] = ir_map_get(shapes, node->args[k]);
    if (node->op == IR_MUL && args[0]->id > args[1]->id)
        return ir_opaque(g, IR_READ, node->type, NULL, node->op, (ir_node *[]){args[1], args[0]}, 2);
    return ir_opaque(g, IR_READ, node->type, NULL, node->op, args, node->arg_count);
}

/* Pins the products whose shape occurs both under a comparing fold and in an addition outside one. */
static void find_respelt_products(survey *s, ir_map *chosen)
{
    call *c = s->c;
    ir_map shapes = {.pool = c->pool}, compared = {.pool = c->pool}, added = {.pool = c->pool};
    bool compares = false;
    list_each (node, s->nodes)
        compares |= ir_is_float_product(*node) && usage_of(s, *node)->is_compared;
    if (!compares)
        return;
    list_each (node, s->nodes) {
        ir_node *shape = shape_of(c->graph, *node, &shapes);
        ir_map_put(&shapes, *node, shape);
        for (int k = 0; k < (*node)->arg_count; k++) {
            const ir_node *operand = (*node)->args[k];
            if (ir_is_float_product(operand) && usage_of(s, operand)->is_compared)
                ir_map_put(&compared, ir_map_get(&shapes, operand), shape);
            else if (ir_is_float_product(operand) && may_add(*node))
                ir_map_put(&added, ir_map_get(&shapes, operand), shape);
        }
    }
    list_each (node, s->nodes)
        if (ir_map_get(&compared, ir_map_get(&shapes, *node)) && ir_map_get(&added, ir_map_get(&shapes, *node)))
            ir_map_put(chosen, *node, *node);
}

static void substitute_block(call *c, steps *block, ir_map *map)
{
    list_each (work, *block) {
        step_substitute(c, *work, map);
        substitute_block(c, &(*work)->body, map);
    }
}

static ir_node *substituted(void *data, ir_node *node)
{
    pinning *p = data;
    return ir_substitute(p->g, node, &p->done);
}

void steps_pin_shared_products(call *c, steps *block)
{
    survey s = {c, {.pool = c->pool}, {.pool = c->pool}, {0}};
    survey_block(&s, block);
    count_uses(&s);
    ir_map respelt = {.pool = c->pool};
    find_respelt_products(&s, &respelt);
    pinning p = {c->graph, {.pool = c->pool}};
    list_each (node, s.nodes) {
        const usage *uses = usage_of(&s, *node);
        if (ir_is_float_product(*node) && uses->is_added && (uses->count > 1 || ir_map_get(&respelt, *node)))
            ir_map_put(&p.done, *node, ir_unary(p.g, IR_PINNED, ir_map_args(p.g, *node, substituted, &p)));
    }
    if (p.done.count)
        substitute_block(c, block, &p.done);
}
