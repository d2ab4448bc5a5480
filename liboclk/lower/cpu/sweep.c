/* Maps and reductions of tiles in CPU style. A few vectors of columns go down the rows together. A reduction folds
 * those rows, so each lane keeps its own column's result, and nothing is shuffled. */
#include "ir/value/index.h"
#include "lower/cpu/cpu.h"
#include "lower/fold.h"

#include <string.h>

typedef struct sweep {
    const cpu_lowering *t;
    const tile_op *op;
    const tile_span *down;
    axis rows;
    int vectors, parts; /* of the states */
    ir_node **columns;  /* for each vector */
    scope **scopes;
} sweep;

static cpu_point point_at(const sweep *w, int vector, ir_node *row)
{
    return (cpu_point){w->op, {w->columns[vector], row, ir_index(w->t->g, 0)}, row};
}

static bool varies_down(const sweep *w, const tile *input)
{
    return w->down && (input->spans[SIDE_ROWS] == w->down || input->spans[SIDE_COLUMNS] == w->down);
}

static ir_node **run_rows(void *data, ir_range rows, const ir_nodes *true_tests, ir_node **so_far)
{
    const sweep *w = data;
    const tile_op *op = w->op;
    launch *l = w->t->l;
    group_statement *loop = group_loop(l->b, "row", rows.lo, rows.hi, 1, so_far, w->vectors * w->parts);
    ir_node **next = arena_array(l->c->pool, ir_node *, w->vectors * w->parts);
    for (int vector = 0; vector < w->vectors; vector++) {
        scope *s = scope_inside(w->scopes[vector]);
        cpu_point at = point_at(w, vector, loop->range.index);
        axis_bind(s, &w->rows, loop->range.index);
        for (int k = 0; true_tests && k < true_tests->count; k++)
            scope_bind(s, true_tests->items[k], ir_bool(l->g, true));
        list_each (input, op->inputs)
            if (varies_down(w, *input))
                cpu_bind_tile(s, w->t, *input, &at);
        list_each (kept, op->kept)
            cpu_store(w->t, *kept, &at, lower_all(s, &(*kept)->held, 1));
        if (op->kind == TILE_MAP)
            cpu_store(w->t, op->result, &at, lower_all(s, op->values.items, op->values.count));
        else
            memcpy(next + vector * w->parts,
                   lower_accumulate(s, &op->fold, loop->states.items + vector * w->parts, NULL),
                   (size_t)w->parts * sizeof *next);
    }
    return group_end_loop(l->b, loop, next);
}

/* What varies with the columns alone is loaded once, ahead of the rows. */
static scope *place_vector(const scope *outer, const sweep *w, int vector, const axis *columns)
{
    const tile_op *op = w->op;
    scope *s = scope_inside(outer);
    s->mask = ir_lt(w->t->g, w->columns[vector], columns->size);
    axis_bind(s, columns, w->columns[vector]);
    cpu_point at = point_at(w, vector, NULL);
    list_each (input, op->inputs)
        if (!varies_down(w, *input))
            cpu_bind_tile(s, w->t, *input, &at);
    ir_nodes roots = tile_op_roots(s->l->c, op);
    list_each (root, roots)
        lower_invariants(s, *root, w->rows.ranges.items, w->rows.ranges.count);
    return s;
}

void cpu_lower_sweep(const scope *s, const cpu_lowering *t, const tile_op *op)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    int lanes = op->spread.lanes;
    int64_t width = op->spread.registers[SIDE_COLUMNS];
    const tile_span *down = op->depth ? op->depth : op->sides[SIDE_ROWS];
    axis columns = cpu_axis(t, op->sides[SIDE_COLUMNS]);
    sweep w = {
        t, op, down, cpu_axis(t, down), .vectors = (int)width / lanes, .parts = op->depth ? op->fold.op->count : 0};
    w.columns = arena_array(g->pool, ir_node *, w.vectors);
    w.scopes = arena_array(g->pool, scope *, w.vectors);
    ir_node **states = arena_array(g->pool, ir_node *, w.vectors * w.parts);

    group_statement *loop = lower_loop(l, "j", ir_index(g, 0), columns.size, width);
    for (int vector = 0; vector < w.vectors; vector++) {
        w.columns[vector] = lower_lanes_from(l, ir_plus(g, loop->range.index, (int64_t)vector * lanes), lanes);
        w.scopes[vector] = place_vector(s, &w, vector, &columns);
        for (int k = 0; k < w.parts; k++)
            states[vector * w.parts + k] = ir_splat(g, op->fold.op->neutral[k], lanes);
    }
    ir_ranges box = {0};
    axis block = cpu_block_of(t, &columns, loop->range.index, width);
    axis_push_bounds(l, &block, &box);
    ir_nodes tests = {0};
    if (op->depth)
        ir_clauses(g, op->fold.condition, &tests);
    cpu_interval rows = cpu_find_interval(s, op, down, &w.rows, &box, &tests);
    states = cpu_run_interval(g, &rows, run_rows, &w, states);
    for (int vector = 0; vector < w.vectors && op->depth; vector++) {
        cpu_point at = point_at(&w, vector, NULL);
        cpu_store(t, op->result, &at,
                  tiles_join(w.scopes[vector], op, cpu_load(t, op->result, &at), states + vector * w.parts));
    }
    lower_end_loop(l, loop);
}
