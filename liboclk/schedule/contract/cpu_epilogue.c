/* The epilogue of a contraction in CPU style. Vectors run along the target, so results may be transposed first. */
#include "schedule/contract/cpu_tiling.h"

/* Runs the epilogue on one vector at each position of t->finishing. `place` has a gap for that position. */
static void finish_vectors(scope *s, const tiling *t, const group_buffer *const *from, ir_node **place, int gap)
{
    launch *l = t->l;
    const contraction *form = t->form;
    ir_node *start = place[gap];
    group_statement *loop = lower_loop(l, "at", ir_index(t->g, 0), t->finishing.size, 1);
    scope *inner = scope_inside(s);
    axis_bind(inner, &t->finishing, loop->range.index);
    place[gap] = ir_add(t->g, start, loop->range.index);
    ir_node **parts = arena_array(l->c->pool, ir_node *, form->fold.op->count);
    for (int k = 0; k < form->fold.op->count; k++)
        parts[k] = group_load(l->b, from[k], place, NULL);
    scope_bind_fold(inner, form->node, parts);
    lower_stores(inner, form->work);
    lower_end_loop(l, loop);
}

static void finish_along_columns(scope *s, const axis_run *run, void *data)
{
    const tiling *t = data;
    ir_node *place[] = {t->plane, ir_add(t->g, t->panel_row, t->finishing_start),
                        lower_lanes_from(t->l, run->base, run->lanes)};
    finish_vectors(s, t, t->accumulators, place, 1);
}

static void finish_along_rows(scope *s, const axis_run *run, void *data)
{
    const tiling *t = data;
    ir_graph *g = t->g;
    ir_node *lanes = lower_lanes_from(t->l, ir_index(g, 0), run->lanes);
    for (int part = 0; part < t->form->fold.op->count; part++) {
        ir_node *vectors[IR_MAX_LANES];
        for (int k = 0; k < run->lanes; k++) {
            ir_node *place[] = {t->plane, ir_plus(g, ir_add(g, t->panel_row, run->base), k),
                                ir_add(g, t->finishing_start, lanes)};
            vectors[k] = group_load(t->l->b, t->accumulators[part], place, NULL);
        }
        transpose_vectors(g, vectors, run->lanes);
        for (int k = 0; k < run->lanes; k++)
            group_store(t->l->b, t->squares[part], (ir_node *[]){ir_index(g, k), lanes}, NULL, vectors[k]);
    }
    finish_vectors(s, t, t->squares, (ir_node *[]){ir_index(g, 0), lanes}, 0);
}

/* Everything that the epilogue lowers, with the fold left out. */
static ir_nodes epilogue_roots(const tiling *t)
{
    call *c = t->l->c;
    const contraction *form = t->form;
    ir_map without = {.pool = c->pool};
    for (int k = 0; k < form->fold.op->count; k++)
        ir_map_put(&without, ir_part(t->g, form->node, k), form->fold.op->left[k]);
    ir_nodes roots = {0};
    list_each (store, form->work->stores) {
        ir_node *access = ir_opaque(t->g, IR_FETCH, store->array->type, store->array, 0,
                                    (ir_node *[]){store->offset, store->gate}, 2);
        list_push(c->pool, &roots, ir_substitute(t->g, access, &without));
        list_push(c->pool, &roots, ir_substitute(t->g, store->value, &without));
    }
    return roots;
}

void tiling_finish_panel(const scope *s, tiling *t)
{
    launch *l = t->l;
    ir_node *zero = ir_index(t->g, 0);
    bool transposed = t->plan->finishes_along_rows;
    const axis *along = transposed ? &t->panel : &t->sides[SIDE_COLUMNS];
    const axis *across = transposed ? &t->sides[SIDE_COLUMNS] : &t->panel;
    int64_t block = transposed ? t->plan->lanes : t->plan->panel < 16 ? t->plan->panel : 8;
    ir_nodes roots = epilogue_roots(t);

    group_statement *planes = lower_loop(l, "plane", zero, t->sides[SIDE_PLANES].size, 1);
    scope *inner = scope_inside(s);
    t->plane = planes->range.index;
    axis_bind(inner, &t->sides[SIDE_PLANES], t->plane);
    group_statement *blocks = lower_loop(l, "start", zero, across->size, block);
    t->finishing_start = blocks->range.index;
    t->finishing = tiling_block_of(t, across, t->finishing_start, block);
    axis_each_run(inner, along,
                  &(run_visitor){t->plan->lanes, roots.items, roots.count,
                                 transposed ? finish_along_rows : finish_along_columns, t});
    lower_end_loop(l, blocks);
    lower_end_loop(l, planes);
}
