#include "lower/row.h"

#include "ir/value/index.h"
#include "lower/fold.h"

static scope *vector_scope(const scope *s, const row_loop *row, ir_node *at, ir_node *end)
{
    launch *l = s->l;
    scope *inner = scope_inside(s);
    ir_node *lanes = lower_lanes_from(l, at, row->lanes);
    scope_bind(inner, row->range->index, lanes);
    if (end && row->lanes > 1)
        inner->mask = ir_lt(l->g, lanes, end);
    if (row->prepare)
        row->prepare(inner, at, row->data);
    return inner;
}

/* Returns where it stops: the end of the last whole trip. */
static ir_node *lower_interior(scope *s, const row_loop *row, int vectors, ir_node *lo, ir_node *hi)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    int64_t step = (int64_t)row->lanes * vectors;
    ir_node *end = ir_add(g, lo, ir_times(g, ir_floordiv(g, ir_sub(g, hi, lo), ir_index(g, step)), step));
    group_statement *loop = lower_loop(l, row->range->index->name, lo, end, step);
    loop->unroll = row->unroll;
    scope *trip = scope_inside(s);
    interior_assume(trip, &row->inside);
    scope **scopes = arena_array(l->c->pool, scope *, vectors);
    for (int k = 0; k < vectors; k++)
        scopes[k] = vector_scope(trip, row, ir_plus(g, loop->range.index, (int64_t)k * row->lanes), NULL);
    ir_nodes folds = vectors > 1 ? step_outer_folds(l->c, row->work) : (ir_nodes){0};
    list_each (fold, folds)
        if (ir_depends(g, *fold, row->range->index))
            lower_fold_jointly(scopes, vectors, *fold);
    for (int k = 0; k < vectors; k++)
        lower_stores(scopes[k], row->work);
    lower_end_loop(l, loop);
    return end;
}

static void lower_edge(scope *s, const row_loop *row, ir_node *lo, ir_node *hi)
{
    row_loop edge = *row;
    edge.lanes = row->has_scalar_edges ? 1 : row->lanes;
    group_statement *loop = lower_loop(s->l, row->range->index->name, lo, hi, edge.lanes);
    lower_stores(vector_scope(s, &edge, loop->range.index, hi), row->work);
    lower_end_loop(s->l, loop);
}

/* Leaves out the ends of the row at which the step's condition fails, as outside a triangle. */
static void clip_to_condition(scope *s, const row_loop *row, ir_node **lo, ir_node **hi)
{
    call *c = s->l->c;
    ir_graph *g = c->graph;
    ir_nodes clauses = {0};
    ir_clauses(g, row->work->condition, &clauses);
    list_each (clause, clauses) {
        bool is_upper = false;
        ir_node *margin = interior_margin(c, *clause);
        ir_node *bound = margin ? interior_solve(c, margin, row->range->index, &is_upper) : NULL;
        if (bound && is_upper)
            *hi = ir_max(g, ir_min(g, *hi, lower(s, bound)), *lo);
        else if (bound)
            *lo = ir_min(g, ir_max(g, *lo, lower(s, bound)), *hi);
    }
}

/* Covers all of an interior that has a whole vector, and returns where it stops. */
static ir_node *lower_overlapping(scope *s, const row_loop *row, ir_node *from, ir_node *to)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_node *last = ir_plus(g, to, -row->lanes), *has_vector = ir_le(g, from, last);
    group_statement *branch = group_if(l->b, has_vector);
    s = scope_inside(s);
    interior_assume(s, &row->inside);
    /* Counting from 0 shows that a test of parity is the same in every trip. */
    group_statement *loop = lower_loop(l, row->range->index->name, ir_index(g, 0), ir_sub(g, last, from), row->lanes);
    loop->unroll = row->unroll;
    lower_stores(vector_scope(s, row, ir_add(g, from, loop->range.index), NULL), row->work);
    lower_end_loop(l, loop);
    lower_stores(vector_scope(s, row, last, NULL), row->work);
    group_end_if(l->b, branch, NULL);
    return ir_select(g, has_vector, to, from);
}

static void lower_any_row(scope *s, const row_loop *row, ir_node *lo, ir_node *hi)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    if (row->inside.tests.count) /* without an interior, vectors may have to start where a stage does */
        clip_to_condition(s, row, &lo, &hi);
    ir_node *from = lo;
    ir_node *to = hi;
    interior_narrow(s, &row->inside, &from, &to);
    if (row->aligns) {
        scope *start = scope_inside(s);
        scope_bind(start, row->range->index, from);
        ir_node *past =
            ir_mod(g, ir_times(g, lower(start, row->work->stores.items[0].offset), -1), ir_index(g, row->lanes));
        from = ir_min(g, ir_add(g, from, past), to);
    }
    if (row->in_order && from != lo)
        lower_edge(s, row, lo, from);
    to = row->overlaps ? lower_overlapping(s, row, from, to) : lower_interior(s, row, row->vectors, from, to);
    if (row->in_order || from == lo) {
        lower_edge(s, row, to, hi);
        return;
    }
    /* Both edges run the one copy of the gated code. */
    group_statement *sides = lower_loop(l, "side", ir_index(g, 0), ir_index(g, 2), 1);
    ir_node *before = ir_lt(g, sides->range.index, ir_index(g, 1));
    ir_node *edge_lo = ir_select(g, before, lo, to);
    lower_edge(scope_inside(s), row, edge_lo, ir_select(g, before, from, hi));
    lower_end_loop(l, sides);
}

void row_lower(scope *s, const row_loop *row, ir_node *lo, ir_node *hi)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    lower_step_invariants(s, row->work, row->range, 1);
    if (!row->usual_length) {
        lower_any_row(s, row, lo, hi);
        return;
    }
    ir_node *end = ir_plus(g, lo, row->usual_length);
    group_statement *branch = group_if(l->b, ir_and(g, ir_eq(g, hi, end), interior_covers(s, &row->inside, lo, end)));
    row_loop whole = *row;
    whole.unroll = (int)(row->usual_length / row->lanes / row->vectors);
    lower_interior(scope_inside(s), &whole, row->vectors, lo, end);
    group_else(l->b, branch, NULL, 0);
    lower_any_row(scope_inside(s), row, lo, hi);
    group_end_if(l->b, branch, NULL);
}
