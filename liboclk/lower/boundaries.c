/* Subscripts that are clamped to an array, or wrap around it, are plain ones away from its ends. Each such read gets a
 * test for that, which the interior then decides, so that only the edges gather. */
#include "lower/interior.h"

enum { SHORTEST_PERIOD = 32 };

/* The linear index that a min, a max or a mod usually is, or NULL. `*usual` gains the test for it. */
static ir_node *usual_value(call *c, ir_op op, ir_node *a, ir_node *b, ir_node **usual)
{
    ir_graph *g = c->graph;
    if (!interior_margin(c, ir_lt(g, a, b)))
        return NULL;
    int64_t first = interior_estimate(c, a);
    int64_t second = interior_estimate(c, b);
    if (op != IR_MOD) {
        bool takes_first = (first < second) == (op == IR_MIN);
        *usual = ir_and(g, *usual, first < second ? ir_le(g, a, b) : ir_le(g, b, a));
        return takes_first ? a : b;
    }
    if (second < SHORTEST_PERIOD || first < 0 || first / 2 >= second || !call_is_uniform(c, b))
        return NULL;
    ir_node *within = first < second ? a : ir_sub(g, a, b);
    *usual = ir_and(g, *usual, ir_and(g, ir_le(g, ir_index(g, 0), within), ir_lt(g, within, b)));
    return within;
}

static ir_node *with_usual_case(call *c, ir_node *offset, const ir_node *index)
{
    ir_graph *g = c->graph;
    ir_nodes nodes = {0};
    ir_collect(offset, &(ir_map){.pool = c->pool}, &nodes);
    ir_map plain = {.pool = c->pool};
    ir_node *usual = ir_bool(g, true);
    list_each (each, nodes) {
        ir_node *node = *each;
        if ((node->op == IR_FETCH && ir_depends(g, node, index)) || node->op == IR_PART)
            return offset;
        if (node->type != IR_INDEX || (node->op != IR_MIN && node->op != IR_MAX && node->op != IR_MOD) ||
            !ir_depends(g, node, index))
            continue;
        ir_node *a = ir_substitute(g, node->args[0], &plain);
        ir_node *value = usual_value(c, node->op, a, ir_substitute(g, node->args[1], &plain), &usual);
        if (!value)
            return offset;
        ir_map_put(&plain, node, value);
    }
    return ir_select(g, usual, ir_substitute(g, offset, &plain), offset);
}

bool interior_expose_boundaries(call *c, step *work, const ir_node *index)
{
    ir_nodes fetches = step_nodes_of(c, work, IR_FETCH);
    ir_map exposed = {.pool = c->pool};
    list_each (fetch, fetches) {
        ir_node *args[] = {with_usual_case(c, (*fetch)->args[0], index), (*fetch)->args[1]};
        if (args[0] != (*fetch)->args[0])
            ir_map_put(&exposed, *fetch, ir_rebuild(c->graph, *fetch, args));
    }
    if (exposed.count)
        step_substitute(c, work, &exposed);
    return exposed.count > 0;
}
