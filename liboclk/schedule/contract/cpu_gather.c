/* A fold over a contraction's results, in CPU style. Its index is the rows, which one task walks in order, so each lane
 * keeps its own column's total and the results are never stored. Each panel is a block of a float sum. */
#include "lower/long_sum.h"
#include "schedule/contract/cpu_tiling.h"

enum { REMAINDER, TOTAL, LEVELS };

static ir_node **load_totals(const tiling *t, int level, ir_node *columns)
{
    const ir_operator *op = t->form->outer->ref;
    ir_node **parts = arena_array(t->l->c->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++)
        parts[k] = group_load(t->l->b, t->gathered[k], (ir_node *[]){ir_index(t->g, level), columns}, NULL);
    return parts;
}

static void store_totals(const tiling *t, int level, ir_node *columns, ir_node *const *parts)
{
    const ir_operator *op = t->form->outer->ref;
    for (int k = 0; k < op->count; k++)
        group_store(t->l->b, t->gathered[k], (ir_node *[]){ir_index(t->g, level), columns}, NULL, parts[k]);
}

static void clear_totals(const tiling *t)
{
    int lanes = t->plan->lanes;
    group_statement *loop = lower_loop(t->l, "base", ir_index(t->g, 0), t->sides[SIDE_COLUMNS].size, lanes);
    ir_node *columns = lower_lanes_from(t->l, loop->range.index, lanes);
    for (int level = 0; level < LEVELS; level++)
        store_totals(t, level, columns, lower_neutral(t->l, t->form->outer->ref, lanes));
    lower_end_loop(t->l, loop);
}

static void gather_vector(scope *s, const axis_run *run, void *data)
{
    const tiling *t = data;
    launch *l = t->l;
    const contraction *form = t->form;
    ir_fold outer = ir_fold_of(l->c->pool, form->outer);
    ir_node *zero = ir_index(t->g, 0);
    ir_node *columns = lower_lanes_from(l, run->base, run->lanes);
    group_statement *loop =
        group_loop(l->b, "row", zero, t->panel.size, 1, load_totals(t, REMAINDER, columns), outer.op->count);
    scope *inner = scope_inside(s);
    axis_bind(inner, &t->panel, loop->range.index);
    ir_node *place[] = {zero, ir_add(t->g, t->panel_row, loop->range.index), columns};
    ir_node **results = arena_array(l->c->pool, ir_node *, form->fold.op->count);
    for (int k = 0; k < form->fold.op->count; k++)
        results[k] = group_load(l->b, t->accumulators[k], place, NULL);
    scope_bind_fold(inner, form->node, results);
    ir_node **next = lower_accumulate(inner, &outer, loop->states.items, NULL);
    ir_node **partial = arena_copy(l->c->pool, group_end_loop(l->b, loop, next), (size_t)outer.op->count, sizeof *next);
    ir_node **total = load_totals(t, TOTAL, columns);
    sum_close_block(l, outer.op, 1, total, partial);
    store_totals(t, TOTAL, columns, total);
    store_totals(t, REMAINDER, columns, partial);
}

void tiling_gather_panel(const scope *s, tiling *t)
{
    axis_each_run(scope_inside(s), &t->sides[SIDE_COLUMNS], &(run_visitor){t->plan->lanes, NULL, 0, gather_vector, t});
}

static void store_vector(scope *s, const axis_run *run, void *data)
{
    const tiling *t = data;
    scope_bind_fold(s, t->form->outer, load_totals(t, TOTAL, lower_lanes_from(t->l, run->base, run->lanes)));
    lower_stores(s, t->form->whole);
}

void tiling_gather_rows(const scope *s, tiling *t, void (*each_tile)(scope *s, tiling *t))
{
    launch *l = t->l;
    ir_graph *g = t->g;
    const ir_operator *op = t->form->outer->ref;
    t->gathered = arena_array(l->c->pool, const group_buffer *, op->count);
    for (int k = 0; k < op->count; k++)
        t->gathered[k] = group_add_buffer(l->b, "gathered", GROUP_LOCAL, op->left[k]->type, 2,
                                          (int64_t[]){LEVELS, t->plan->tile[SIDE_COLUMNS]});
    clear_totals(t);

    axis *rows = &t->sides[SIDE_ROWS];
    rows->ranges = t->form->sides[SIDE_ROWS];
    ir_node *extent = launch_uniform(l, "extent", rows->ranges.items[0].hi);
    group_statement *loop = lower_loop(l, "rows", ir_index(g, 0), extent, t->plan->tile[SIDE_ROWS]);
    ir_node *size = ir_min(g, ir_sub(g, extent, loop->range.index), ir_index(g, t->plan->tile[SIDE_ROWS]));
    axis_place(l, rows, loop->range.index, ir_max(g, size, ir_index(g, 1)));
    each_tile(scope_inside(s), t);
    lower_end_loop(l, loop);
    axis_each_run(scope_inside(s), &t->sides[SIDE_COLUMNS], &(run_visitor){t->plan->lanes, NULL, 0, store_vector, t});
}
