/* Splitting a chain's keys, for a call with too few queries to fill the device, as in decoding. Each part leaves its
 * folds in scratch, and ordinary steps join them. A rescaled sum is first brought to the maximum of all the parts. */
#include "schedule/chain/form.h"

#include "schedule/outline.h"

void chain_key_bounds(call *c, const chain *form, ir_node **lo, ir_node **hi)
{
    ir_graph *g = c->graph;
    *lo = form->key.lo;
    *hi = form->key.hi;
    if (!form->split.index)
        return;
    ir_node *points = ir_max(g, ir_sub(g, *hi, *lo), ir_index(g, 0));
    ir_node *length = index_round_up(g, ir_ceildiv(g, points, form->split.hi), SPLIT_UNIT);
    *lo = ir_add(g, *lo, ir_mul(g, form->split.index, length));
    *hi = ir_min(g, *hi, ir_add(g, *lo, length));
}

static step *step_of_parts(call *c, const chain *form, bool is_wide)
{
    step *work = step_beside(c, form->work, "fold");
    list_push(c->pool, &work->ranges, form->split);
    list_each (range, form->batch)
        list_push(c->pool, &work->ranges, *range);
    list_push(c->pool, &work->ranges, form->query);
    for (int k = 0; is_wide && k < form->width.count; k++)
        list_push(c->pool, &work->ranges, form->width.items[k]);
    return work;
}

/* `stored` takes each element to the read of one part's, and `joined` gets what it is over all the parts. */
static void join_parts(call *c, const chain *form, const chain_fold *own, const ir_map *stored, ir_map *joined)
{
    ir_graph *g = c->graph;
    ir_node **values = arena_array(c->pool, ir_node *, own->elements.count);
    ir_range parts = step_range(c, "split", form->split.lo, form->split.hi);
    for (int k = 0; k < own->elements.count; k++)
        values[k] = ir_map_get(stored, own->elements.items[k]);
    if (own->top) {
        ir_node *top = own->top->elements.items[0];
        ir_node *scale =
            ir_unary(g, IR_EXP, ir_sub(g, ir_map_get(stored, top), chain_shift(g, ir_map_get(joined, top))));
        if (own->total) {
            ir_node *total = own->total->elements.items[0], *all = ir_map_get(joined, total);
            all = ir_select(g, ir_eq(g, all, ir_float(g, all->type, 0)), ir_float(g, all->type, 1), all);
            scale = ir_binary(g, IR_DIV, ir_mul(g, ir_map_get(stored, total), scale), all);
        }
        values[0] = ir_mul(g, values[0], ir_cast(g, values[0]->type, scale));
    }
    ir_node *fold = ir_fold_node(g, &(ir_fold){own->fold.op, ranges_of_one(c, parts), NULL, values});
    fold = ir_replace(g, fold, form->split.index, parts.index);
    for (int k = 0; k < own->elements.count; k++)
        ir_map_put(joined, own->elements.items[k], ir_part(g, fold, k));
}

steps chain_split(call *c, chain *form, int64_t splits)
{
    ir_graph *g = c->graph;
    form->split = step_range(c, "split", ir_index(g, 0), ir_index(g, splits));
    step *finals[] = {form->narrow, form->wide};
    form->narrow = step_of_parts(c, form, false);
    form->wide = step_of_parts(c, form, true);
    ir_map stored = {.pool = c->pool}, joined = {.pool = c->pool};
    list_each (own, form->folds) {
        list_each (element, (*own)->elements)
            ir_map_put(&stored, *element,
                       step_add_scratch_store(c, (*own)->is_wide ? form->wide : form->narrow, "folded", *element));
        join_parts(c, form, *own, &stored, &joined);
    }
    list_push(c->pool, &form->batch, form->split);
    call_explain(c, "  the keys are split %lld ways", (long long)splits);

    steps joins = {0};
    for (int is_wide = 0; is_wide < COUNT_OF(finals); is_wide++) {
        step *last = finals[is_wide];
        last->is_chain = false;
        last->ranges.count = 0;
        list_each (range, form->work->ranges)
            if (is_wide || step_range_position(&form->width, range->index) < 0)
                list_push(c->pool, &last->ranges, *range);
        step_substitute(c, last, &joined);
        if (last->stores.count)
            list_push(c->pool, &joins, last);
    }
    return joins;
}
