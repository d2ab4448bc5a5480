#include "lower/alignment.h"

#include "ir/value/index.h"
#include "ir/value/interval.h"

enum { BUFFER_ALIGN = 16 };

static ir_node *is_multiple(ir_graph *g, ir_node *index, int of)
{
    return ir_eq(g, ir_mod(g, index, ir_index(g, of)), ir_index(g, 0));
}

static bool is_extremum(const ir_node *index)
{
    return index->op == IR_MIN || index->op == IR_MAX;
}

/* What changes from round to round, such as the rest of a matrix after a panel, is judged by its parts. */
bool alignment_divides(call *c, ir_node *index, int of)
{
    if (ir_is_multiple(index, of))
        return true;
    if (call_is_fixed(c, index))
        return call_assume(c, is_multiple(c->graph, index, of));
    bool is_sum = index->op == IR_LINEAR, all = is_sum ? index->value.i % of == 0 : is_extremum(index);
    for (int k = 0; k < index->arg_count && all; k++)
        all = alignment_divides(c, index->args[k], is_sum ? of / (int)int_gcd(of, index->factors[k]) : of);
    return all;
}

/* An aligned offset is guarded only by grant(), once the others are known to be aligned too. */
static bool find_multiples(call *c, const step_array *array, ir_node *index, int of, multiples *needed)
{
    if (ir_is_multiple(index, of))
        return true;
    if (index->op == IR_LINEAR) {
        bool all = index->value.i % of == 0;
        for (int k = 0; k < index->arg_count && all; k++)
            all = find_multiples(c, array, index->args[k], of / (int)int_gcd(of, index->factors[k]), needed);
        return all;
    }
    if (index->op == IR_MUL)
        return find_multiples(c, array, index->args[0], of, needed) ||
               find_multiples(c, array, index->args[1], of, needed);
    if (is_extremum(index) && !call_is_fixed(c, index))
        return find_multiples(c, array, index->args[0], of, needed) &&
               find_multiples(c, array, index->args[1], of, needed);
    bool is_offset = index == array->offset && array->parameter >= 0;
    if (is_offset && call_value(c, index) % of != 0)
        return call_prefer(c, is_multiple(c->graph, index, of));
    if (!is_offset && !alignment_divides(c, index, of))
        return false;
    list_push(c->pool, needed, (multiple){index, of});
    return true;
}

static void grant(call *c, multiple wanted, multiples *granted)
{
    call_assume(c, is_multiple(c->graph, wanted.node, wanted.of));
    list_each (known, *granted) {
        if (known->node == wanted.node) {
            known->of = known->of > wanted.of ? known->of : wanted.of;
            return;
        }
    }
    list_push(c->pool, granted, wanted);
}

bool alignment_prove(call *c, const ir_nodes *fetches, ir_node *index, int lanes, multiples *granted)
{
    multiples needed = {0};
    list_each (fetch, *fetches) {
        const step_array *array = (*fetch)->ref;
        int most = BUFFER_ALIGN / ir_type_bytes(array->type);
        ir_node *factor;
        ir_node *rest;
        if ((array->parameter >= 0 && !c->request->aligned) ||
            !ir_split_linear(c->graph, (*fetch)->args[0], index, &factor, &rest) || !ir_is_int(factor, 1) ||
            !find_multiples(c, array, rest, lanes < most ? lanes : most, &needed))
            return false;
    }
    list_each (wanted, needed)
        grant(c, *wanted, granted);
    return true;
}

void alignment_bind(scope *s, const multiples *granted)
{
    ir_graph *g = s->l->g;
    list_each (known, *granted) {
        ir_node *rounded = ir_times(g, ir_floordiv(g, known->node, ir_index(g, known->of)), known->of);
        scope_bind(s, known->node, launch_uniform(s->l, known->node->name ? known->node->name : "size", rounded));
    }
}
