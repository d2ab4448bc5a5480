/* Work that streams through global memory in CPU style. A whole fold runs where its result is first needed, so a point
 * that a condition leaves out is not folded. Stores run a row at a time, or on a block of points that fold together. */
#include "lower/cpu/cpu.h"
#include "lower/fold.h"
#include "lower/kept.h"
#include "lower/row.h"

void cpu_lower_whole_fold(const cpu_lowering *t, const tile_op *op)
{
    launch *l = t->l;
    l->fold_lanes = op->spread.lanes;
    l->fold_vectors = op->spread.vectors;
    list_each (kept, op->kept) {
        l->kept = arena_new(t->g->pool, kept_value);
        *l->kept = (kept_value){op->result->parts.items[0]->args[0], (*kept)->held, (*kept)->parts.items[0],
                                .row = t->tiles[(*kept)->number].parts[0]};
    }
}

typedef struct row_stores {
    const cpu_lowering *t;
    const tile_op *op;
    row_loop row;
    axis columns;
    ir_node *position; /* of the row at hand */
} row_stores;

static void bind_inputs(scope *s, ir_node *at, void *data)
{
    const row_stores *job = data;
    launch *l = s->l;
    if (l->kept)
        kept_bind(s, at, l->kept);
    list_each (input, job->op->inputs) {
        if ((*input)->place != TILE_STAGE)
            continue;
        ir_node *columns = lower_lanes_from(l, ir_sub(l->g, at, job->columns.origin), job->row.lanes);
        cpu_bind_tile(s, job->t, *input, &(cpu_point){job->op, {columns, job->position, NULL}, NULL});
    }
}

static void lower_whole_row(scope *s, void *data)
{
    const row_stores *job = data;
    row_lower(s, &job->row, job->row.range->lo, job->row.range->hi);
}

static void lower_each_row(scope *s, const cpu_lowering *t, const tile_op *op)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    const tile_span *columns = op->sides[SIDE_COLUMNS];
    const ir_ranges *ranges = &columns->ranges;
    row_stores job = {t, op, .columns = cpu_axis(t, columns)};
    job.row = (row_loop){
        op->work,    &ranges->items[ranges->count - 1], op->spread.lanes, op->spread.vectors, .prepare = bind_inputs,
        .data = &job};
    bool has_stages = false;
    list_each (input, op->inputs)
        has_stages |= (*input)->place == TILE_STAGE;
    /* An interior may start anywhere, and a stage is read in whole chunks. */
    job.row.inside =
        has_stages ? (interior){.exists = ir_bool(g, true)} : interior_find(l->c, op->work, job.row.range->index);
    job.row.aligns = op->streams && !has_stages;
    if (op->streams)
        launch_stream_targets(l, op->work);
    if (columns->source == SPAN_WHOLE) {
        lower_step_invariants(s, op->work, ranges->items, ranges->count);
        lower_nest(s, ranges->items, ranges->count - 1, lower_whole_row, &job);
        return;
    }
    axis rows = cpu_axis(t, op->sides[SIDE_ROWS]);
    group_statement *loop = lower_loop(l, "row", ir_index(g, 0), rows.size, 1);
    scope *inner = scope_inside(s);
    job.position = loop->range.index;
    axis_bind(inner, &rows, job.position);
    row_lower(inner, &job.row, job.columns.origin, ir_add(g, job.columns.origin, job.columns.size));
    lower_end_loop(l, loop);
}

/* A spare point repeats the last real one, and is not stored. */
static void lower_block(const scope *s, const cpu_lowering *t, const tile_op *op, const tile *results)
{
    ir_graph *g = t->g;
    int64_t width = op->sides[SIDE_COLUMNS]->size;
    int count = (int)(op->sides[SIDE_ROWS] ? op->sides[SIDE_ROWS]->size * width : width);
    scope **scopes = arena_array(g->pool, scope *, count);
    ir_node **is_real = arena_array(g->pool, ir_node *, count);
    for (int k = 0; k < count; k++) {
        scopes[k] = scope_inside(s);
        is_real[k] = ir_bool(g, true);
        for (int side = op->sides[SIDE_ROWS] ? SIDE_ROWS : SIDE_COLUMNS; side >= SIDE_COLUMNS; side--) {
            axis along = cpu_axis(t, op->sides[side]);
            const ir_range *range = along.ranges.items;
            ir_node *index = ir_plus(g, along.origin, side == SIDE_ROWS ? k / width : k % width);
            is_real[k] = ir_and(g, is_real[k], ir_lt(g, index, range->hi));
            scope_bind(scopes[k], range->index, ir_min(g, index, ir_plus(g, range->hi, -1)));
        }
    }
    rows_lower_jointly(scopes, is_real, count, op->work, results->parts.items[0]->args[0]);
}

void cpu_lower_rows(scope *s, const cpu_lowering *t, const tile_op *op)
{
    if (!op->sides[SIDE_COLUMNS])
        lower_stores(s, op->work);
    else if (op->inputs.count && op->inputs.items[0]->place == TILE_REGISTERS &&
             op->inputs.items[0]->spans[SIDE_COLUMNS])
        lower_block(s, t, op, op->inputs.items[0]);
    else
        lower_each_row(s, t, op);
}
