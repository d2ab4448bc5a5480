#include "schedule/scan/scan.h"

#include "lower/fold.h"
#include "schedule/outline.h"

scan_form scan_form_of(call *c, step *work, ir_node *fold, const ir_range *along)
{
    ir_graph *g = c->graph;
    scan_form form = {.work = work, .node = fold, .fold = ir_fold_of(c->pool, fold), .along = *along};
    const ir_range *own = &form.fold.ranges.items[0];
    form.backward = ir_depends(g, own->lo, along->index);
    form.shift = ir_sub(g, form.backward ? own->lo : ir_plus(g, own->hi, -1), along->index);
    list_each (range, work->ranges)
        if (range != along)
            list_push(c->pool, &form.lines, *range);
    return form;
}

const char *scan_analyse(call *c, step *work, scan_form *form)
{
    ir_nodes folds = step_outer_folds(c, work);
    const ir_range *along = folds.count ? step_scan_index(c, work, folds.items[folds.count - 1]) : NULL;
    if (!along)
        return "it has no fold whose range ends at an index of the target";
    const char *reason = step_needs_plain_nest(c, work);
    if (reason)
        return reason;
    *form = scan_form_of(c, work, folds.items[folds.count - 1], along);
    return NULL;
}

/* The point at which the partition numbered `partition` starts, or for a backward scan ends. */
static ir_node *border(ir_graph *g, const scan_form *form, ir_node *partition, ir_node *length)
{
    ir_node *taken = ir_min(g, ir_mul(g, partition, length), form->along.hi);
    return form->backward ? ir_sub(g, form->along.hi, taken) : taken;
}

/* The fold over the terms that are taken before the point `to` and, unless `whole` holds, not before `from`. */
static ir_node *terms_between(call *c, const scan_form *form, ir_node *whole, ir_node *from, ir_node *to)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, form->node);
    ir_range *range = &fold.ranges.items[0];
    if (form->backward) {
        range->hi = ir_select(g, whole, range->hi, ir_min(g, range->hi, ir_add(g, from, form->shift)));
        range->lo = ir_add(g, to, form->shift);
    } else {
        range->lo = ir_select(g, whole, range->lo, ir_max(g, range->lo, ir_add(g, from, form->shift)));
        range->hi = ir_add(g, to, form->shift);
    }
    return ir_fold_node(g, &fold);
}

scan_partitions scan_cut(call *c, const scan_form *form, int64_t count, int64_t unit)
{
    ir_graph *g = c->graph;
    ir_node *zero = ir_index(g, 0);
    scan_partitions cut = {.partition = step_range(c, "partition", zero, ir_index(g, count))};
    ir_node *number = count > 1 ? cut.partition.index : zero;
    cut.length = index_round_up(g, ir_ceildiv(g, form->along.hi, cut.partition.hi), unit);
    ir_node *near = border(g, form, number, cut.length);
    ir_node *far = count > 1        ? border(g, form, ir_plus(g, number, 1), cut.length)
                   : form->backward ? zero
                                    : form->along.hi;
    cut.lo = form->backward ? far : near;
    cut.hi = form->backward ? near : far;
    /* Total n is of the partition before n, and total 0 of whatever the fold holds before the first point. */
    ir_node *before = border(g, form, ir_max(g, ir_plus(g, number, -1), zero), cut.length);
    cut.carry = terms_between(c, form, ir_lt(g, number, ir_index(g, 1)), before, near);
    if (count == 1)
        return cut;

    ir_ranges ranges = {0};
    list_push(c->pool, &ranges, cut.partition);
    list_each (range, form->lines)
        list_push(c->pool, &ranges, *range);
    stored_fold totals = step_store_fold(c, form->work, cut.carry, &ranges);
    call_explain(c, "  the scan is cut into %lld partitions, which are totalled first", (long long)count);
    family_schedule_helper(c, totals.work);

    ir_range earlier = step_range(c, "earlier", zero, ir_plus(g, number, 1));
    ir_node *position = form->backward ? ir_sub(g, number, earlier.index) : earlier.index;
    for (int k = 0; k < form->fold.op->count; k++)
        totals.parts[k] = ir_replace(g, totals.parts[k], number, position);
    cut.carry = ir_fold_node(g, &(ir_fold){form->fold.op, {.items = &earlier, .count = 1}, NULL, totals.parts});
    return cut;
}

ir_node *scan_has_term(scope *s, const scan_form *form, ir_node *point)
{
    ir_graph *g = s->l->g;
    const ir_range *range = &form->fold.ranges.items[0];
    ir_node *term = ir_add(g, point, form->shift);
    return form->backward ? ir_lt(g, term, lower(s, range->hi)) : ir_le(g, lower(s, range->lo), term);
}

ir_node **scan_terms(scope *s, const scan_form *form, ir_node *in_range)
{
    ir_graph *g = s->l->g;
    scope *inner = scope_inside(s);
    scope_bind(inner, form->fold.ranges.items[0].index, ir_add(g, lower(s, form->along.index), form->shift));
    if (in_range && !ir_is_true(in_range))
        inner->mask = s->mask ? ir_and(g, s->mask, in_range) : in_range;
    /* A mask that has lanes only for some other reason would let a scalar load through. */
    if (in_range && in_range->lanes == 1 && inner->mask && inner->mask->lanes > 1) {
        group_statement *branch = group_if(s->l->b, in_range);
        inner->mask = s->mask;
        group_else(s->l->b, branch, lower_terms(inner, &form->fold, s->mask), form->fold.op->count);
        return group_end_if(s->l->b, branch, form->fold.op->neutral);
    }
    return lower_terms(inner, &form->fold, inner->mask);
}

ir_node **scan_join(launch *l, const scan_form *form, ir_node *const *earlier, ir_node *const *later)
{
    return lower_join(l, form->fold.op, form->backward ? later : earlier, form->backward ? earlier : later);
}

const ir_operator *scan_operator_in_order(call *c, const scan_form *form)
{
    const ir_operator *op = form->fold.op;
    if (!form->backward || op->commutative)
        return op;
    ir_operator *mirrored = arena_copy(c->pool, op, 1, sizeof *op);
    mirrored->left = op->right;
    mirrored->right = op->left;
    return mirrored;
}

static const char *const keys[] = {"width", "split", "points",  "tile",     "stream",
                                   "group", "team",  "vectors", "lookback", NULL};
const family scan_family = {"scan", keys, {{scan_cpu_judge, scan_cpu_lower}, {scan_cpu_judge, scan_gpu_lower}}};
