/* A contraction inside another fold, as in a search for the nearest neighbour or a sum of Gaussians. The outer fold's
 * index becomes the rows of the contraction. */
#include "schedule/contract/form.h"

enum { MOST_OUTER_PARTS = 8 };

/* A step over the ranges of both, whose stores stand for the outer fold's values. */
static step *unnested(call *c, const step *work, const ir_fold *outer)
{
    step *inner = arena_new(c->pool, step);
    *inner = (step){.kind = IR_ASSIGN, .line = work->line, .condition = outer->condition};
    list_each (range, work->ranges)
        list_push(c->pool, &inner->ranges, *range);
    list_push(c->pool, &inner->ranges, outer->ranges.items[0]);
    step_store store = {.offset = ir_index(c->graph, 0), .gate = ir_bool(c->graph, true)};
    for (int k = 0; k < outer->op->count; k++) {
        store.value = outer->values[k];
        list_push(c->pool, &inner->stores, store);
    }
    return inner;
}

bool contraction_analyse_nested(call *c, step *work, contraction *form)
{
    ir_nodes folds = step_outer_folds(c, work);
    if (folds.count != 1 || step_nodes_of(c, work, IR_FOLD).count != 2 || step_nodes_of(c, work, IR_LOOP).count ||
        step_needs_plain_nest(c, work))
        return false;
    ir_fold outer = ir_fold_of(c->pool, folds.items[0]);
    if (outer.ranges.count != 1 || !step_range_is_plain(c, outer.ranges.items) || outer.op->count > MOST_OUTER_PARTS ||
        step_operator_has_loop(c, outer.op))
        return false;
    step *inner = unnested(c, work, &outer);
    for (int position = work->ranges.count - 1; position >= 0; position--) {
        if (contraction_analyse(c, inner, position, false, form) || !contraction_has_reuse(c, form))
            continue;
        const ir_ranges *rows = &form->sides[SIDE_ROWS];
        if (form->sides[SIDE_COLUMNS].count == 1 && rows->count == 1 &&
            rows->items[0].index == outer.ranges.items[0].index) {
            form->outer = folds.items[0];
            form->whole = work;
            return true;
        }
    }
    return false;
}

bool contraction_nested_pays(call *c, const contraction *form)
{
    enum { FEWEST_COLUMNS = 16, FEWEST_ROWS = 4 };
    return contraction_extent(c, form, SIDE_COLUMNS) >= FEWEST_COLUMNS &&
           contraction_extent(c, form, SIDE_ROWS) >= FEWEST_ROWS;
}
