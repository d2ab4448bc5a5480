/* Scans along a ragged range, such as a segment. One work-item walks the range in scalars, and carries each scan from
 * point to point, as a total and the running sum of the block at hand. */
#include "lower/fold.h"
#include "lower/long_sum.h"
#include "schedule/scan/scan.h"

#include <string.h>

scan_forms scan_find_serial(call *c, step *work)
{
    scan_forms found[2] = {{0}};
    ir_nodes folds = step_outer_folds(c, work);
    list_each (fold, folds) {
        const ir_range *along = step_scan_index(c, work, *fold);
        if (!along || along != &work->ranges.items[work->ranges.count - 1])
            continue;
        scan_form form = scan_form_of(c, work, *fold, along);
        list_push(c->pool, &found[form.backward], form);
    }
    return found[!found[0].count];
}

/* Its value at the point before the first, and then a running sum with no terms. */
static void push_start(const scope *s, const scan_form *form, ir_node *before, ir_nodes *states)
{
    ir_graph *g = s->l->g;
    const ir_operator *op = form->fold.op;
    scope *earlier = scope_inside(s);
    scope_bind(earlier, form->along.index, before);
    for (int k = 0; k < 2 * op->count; k++)
        list_push(g->pool, states,
                  k < op->count ? lower(earlier, ir_part(g, form->node, k)) : op->neutral[k - op->count]);
}

/* Takes the term of the point at hand, binds the scan, and leaves the next states in `total` and after it. */
static void advance(scope *s, const scan_form *form, ir_node *closes, ir_node **total)
{
    launch *l = s->l;
    int parts = form->fold.op->count;
    ir_node **running = total + parts;
    ir_node **terms = scan_terms(s, form, scan_has_term(s, form, lower(s, form->along.index)));
    memcpy(running, scan_join(l, form, running, terms), (size_t)parts * sizeof *running);
    scope_bind_fold(s, form->node, scan_join(l, form, total, running));
    ir_node **closed = arena_copy(l->c->pool, total, 2 * (size_t)parts, sizeof *total);
    group_statement *branch = group_if(l->b, closes);
    sum_close_block(l, scan_operator_in_order(l->c, form), 1, closed, closed + parts);
    group_else(l->b, branch, closed, 2 * parts);
    memcpy(total, group_end_if(l->b, branch, total), 2 * (size_t)parts * sizeof *total);
}

void scan_lower_serially(scope *s, const scan_forms *scans, void (*body)(scope *inner, void *data), void *data)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    const ir_range *along = &scans->items[0].along;
    bool backward = scans->items[0].backward;
    ir_node *lo = lower(s, along->lo), *hi = lower(s, along->hi);
    group_statement *branch = group_if(l->b, ir_lt(g, lo, hi));
    ir_nodes states = {0};
    list_each (form, *scans)
        push_start(s, form, backward ? hi : ir_plus(g, lo, -1), &states);
    group_statement *loop = group_loop(l->b, "taken", ir_index(g, 0), ir_sub(g, hi, lo), 1, states.items, states.count);
    ir_node *taken = loop->range.index;
    scope *inner = scope_inside(s);
    scope_bind(inner, along->index, backward ? ir_plus(g, ir_sub(g, hi, taken), -1) : ir_add(g, lo, taken));
    ir_node *closes = ir_eq(g, ir_mod(g, taken, ir_index(g, SUM_BLOCK)), ir_index(g, SUM_BLOCK - 1));
    ir_node **next = arena_copy(g->pool, loop->states.items, (size_t)states.count, sizeof *next), **own = next;
    list_each (form, *scans) {
        advance(inner, form, closes, own);
        own += 2 * form->fold.op->count;
    }
    body(inner, data);
    group_end_loop(l->b, loop, next);
    group_end_if(l->b, branch, NULL);
}
