/* Ranges. Array IR has only ranges that count up by 1, so any other step becomes a counter from 0:
 *
 *     i in lo..hi step 3     becomes     t in 0..ceil((hi - lo) / 3),  with  i = lo + 3 * t
 *
 * A step of -1 is instead walked backwards, as i in hi + 1..lo + 1, wherever the order can be made up for. Its index
 * then stays a bare variable, so that later passes still recognise scans and triangles. */
#include "front/elaborate.h"

/* A step of 0 is refused as early as it is known. A fn cannot tell how early its parameters are. */
static ir_node *step_of(elaborator *e, const syntax *range)
{
    if (!range->step)
        return ir_int(e->g, IR_I64, 1);
    bool in_kernel = e->frame->definition->kind == DEFINITION_KERNEL;
    elab_stage outer = e->stage;
    const syntax *culprit = e->culprit;
    if (in_kernel)
        elab_begin_early(e);
    ir_node *step = elab_index(e, range->step, "a step");
    if (ir_is_int(step, 0))
        elab_fail(e, range->step->at.main, "the step of `%s` is 0: expected a positive or a negative one", range->name);
    if (in_kernel && e->stage == KNOWN_AT_LAUNCH && step->op != IR_CONST)
        elab_require(e, ir_binary(e->g, IR_NE, step, ir_int(e->g, IR_I64, 0)), range,
                     arena_format(e->pool, "that the step of `%s` is not 0", range->name));
    elab_use(e, outer, culprit);
    return step;
}

/* Not positive for an empty range. Division by a step of 0 gives 0. */
static ir_node *trip_count(ir_graph *g, ir_node *lo, ir_node *hi, ir_node *step)
{
    if (step->op != IR_CONST || step->value.i == INT64_MIN)
        return ir_unary(g, IR_NEG, ir_floordiv(g, ir_sub(g, lo, hi), step));
    ir_node *distance = step->value.i > 0 ? ir_sub(g, hi, lo) : ir_sub(g, lo, hi);
    return ir_plus(g, ir_floordiv(g, ir_plus(g, distance, -1), ir_unary(g, IR_ABS, step)), 1);
}

/* A narrow bound is kept narrow, which shows that sums with it cannot wrap. */
static ir_node *evaluated_once(elaborator *e, ir_statements *body, const syntax *range, ir_node *bound)
{
    if (!body || e->types_unknown || !elab_is_loaded(e, bound))
        return bound;
    bool is_narrow = bound->op == IR_CAST && bound->args[0]->type == IR_I32;
    const elab_array *kept = elab_keep_scalar(e, arena_format(e->pool, "%s_bound", range->name),
                                              elab_real(e, is_narrow ? bound->args[0] : bound), range, body);
    return ir_cast(e->g, IR_I64, elab_read(e, kept, (ir_node *[1]){NULL}, range)->node);
}

elab_range elab_bounds(elaborator *e, const syntax *range, range_order order)
{
    ir_graph *g = e->g;
    ir_node *zero = ir_int(g, IR_I64, 0);
    ir_statements *body = e->bounds_body;
    e->bounds_body = NULL; /* not for the ranges of folds in these bounds */
    ir_node *lo = range->target ? elab_index(e, range->target, "a bound") : zero;
    ir_node *hi = elab_index(e, range->value, "a bound");
    ir_node *step = step_of(e, range), *counter = ir_var(g, range->name, IR_I64, 1);
    elab_review_bounds(e, range, lo, hi);
    lo = evaluated_once(e, body, range, lo);
    hi = evaluated_once(e, body, range, hi);
    step = evaluated_once(e, body, range, step);
    if (order == ORDER_EITHER)
        order = ir_is_int(step, -1) ? ORDER_REVERSED : ORDER_KEPT;
    if (order == ORDER_KEPT && ir_is_int(step, 1))
        return (elab_range){{counter, lo, hi}, order, counter, counter, zero, step};
    if (order == ORDER_REVERSED && ir_is_int(step, -1)) {
        ir_range upwards = {counter, ir_plus(g, hi, 1), ir_plus(g, lo, 1)};
        return (elab_range){upwards, order, counter, ir_unary(g, IR_NEG, counter), zero, step};
    }
    ir_node *count = trip_count(g, lo, hi, step);
    ir_node *position = order == ORDER_KEPT ? counter : ir_sub(g, ir_plus(g, count, -1), counter);
    return (elab_range){{counter, zero, count}, order, ir_add(g, lo, ir_mul(g, position, step)), position, lo, step};
}

void elab_declare_index(elaborator *e, const syntax *declaration, ir_node *value, elab_stage stage)
{
    const elab_value *index = elab_real(e, value);
    elab_declare(e, SYMBOL_INDEX, declaration, index)->stage = stage;
}

elab_range elab_ranges(elaborator *e, const syntax_list *ranges, bool is_ordered, ir_ranges *result)
{
    elab_range first = {0};
    for (int k = 0; k < ranges->count; k++) {
        elab_range range = elab_bounds(e, ranges->items[k], k && is_ordered ? first.order : ORDER_EITHER);
        elab_declare_index(e, ranges->items[k], range.index, KNOWN_ON_DEVICE);
        elab_review_range(e, range.counter);
        list_push(e->pool, result, range.counter);
        if (k == 0)
            first = range;
    }
    return first;
}
