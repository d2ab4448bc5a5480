/* Maps, reductions and stores of tiles in registers, in GPU style. Each item works on its own points. The items side by
 * side along the columns all hold a tile that has only rows, so a reduction ends with an exchange among them. */
#include "ir/group/collective.h"
#include "ir/value/interval.h"
#include "lower/fold.h"
#include "lower/gpu/gpu.h"

#include <string.h>

/* The values of each of an operation's inputs. */
static ir_node ***values_of_inputs(const gpu_lowering *t, const tile_op *op)
{
    ir_node ***values = arena_array(t->g->pool, ir_node **, op->inputs.count);
    for (int k = 0; k < op->inputs.count; k++)
        values[k] = gpu_values(t, op->inputs.items[k]);
    return values;
}

/* Binds `lanes` lanes from `first` of the inputs at one vector of a line, which is a row of a plane. */
static void bind_inputs(scope *s, const tile_op *op, ir_node **const *values, int line, int vector, int first,
                        int lanes)
{
    for (int k = 0; k < op->inputs.count; k++) {
        const tile *input = op->inputs.items[k];
        int number = input->spans[SIDE_COLUMNS] ? line * gpu_count_along(op, SIDE_COLUMNS) + vector : line;
        for (int part = 0; part < input->parts.count; part++)
            scope_bind(s, input->parts.items[part],
                       lower_some_lanes(s->l->g, values[k][number * input->parts.count + part], first, lanes));
    }
}

/* A spare row repeats the last real one. */
static scope *row_scope(const scope *s, const gpu_lowering *t, const tile_op *op, int row)
{
    ir_graph *g = t->g;
    const gpu_span *rows = &t->spans[op->sides[SIDE_ROWS]->number];
    scope *own = scope_inside(s);
    ir_node *position = ir_add(g, rows->origin, gpu_position(t, op, SIDE_ROWS, row));
    ir_node *last = ir_max(g, ir_plus(g, rows->end, -1), ir_index(g, 0));
    gpu_bind_position(own, &op->sides[SIDE_ROWS]->ranges, ir_min(g, position, last), 1);
    return own;
}

/* Its mask says which of the vector's columns exist. */
static scope *vector_scope(const scope *row, const gpu_lowering *t, const tile_op *op, int vector)
{
    ir_graph *g = t->g;
    scope *own = scope_inside(row);
    if (!op->sides[SIDE_COLUMNS])
        return own;
    const gpu_span *columns = &t->spans[op->sides[SIDE_COLUMNS]->number];
    ir_node *position = ir_add(g, columns->origin, gpu_position(t, op, SIDE_COLUMNS, vector));
    gpu_bind_position(own, &op->sides[SIDE_COLUMNS]->ranges, position, op->spread.lanes);
    own->mask = ir_lt(g, lower_lanes_from(t->l, position, op->spread.lanes), columns->end);
    return own;
}

/* A stage gets 0 in its spare columns, as a fill would give it. The item keeps its values too, in `values`, since a
 * later map or reduction may read them. */
static void write_vector(const scope *s, const gpu_lowering *t, const tile_op *op, const tile *to, int row, int vector,
                         ir_node *value, ir_nodes *values)
{
    ir_graph *g = t->g;
    int lanes = op->sides[SIDE_COLUMNS] ? op->spread.lanes : 1;
    list_push(g->pool, values,
              ir_splat(g, to->place == TILE_STAGE ? ir_cast(g, to->parts.items[0]->type, value) : value, lanes));
    if (to->place == TILE_REGISTERS)
        return;
    const gpu_tile *state = &t->tiles[to->number];
    value = ir_select(g, s->mask, value, ir_const(g, value->type, (ir_value){0}));
    int width = (int)int_gcd(lanes, to->layout.chunk_bytes / to->layout.element_bytes);
    for (int first = 0; first < lanes; first += width) {
        ir_node *column = ir_plus(g, gpu_position(t, op, SIDE_COLUMNS, vector), first);
        ir_node *place[] = {state->buffer, gpu_position(t, op, SIDE_ROWS, row), lower_lanes_from(t->l, column, width)};
        group_store(t->l->b, state->stage, place, NULL, lower_some_lanes(g, value, first, width));
    }
}

/* Which of the items that share its rows this one is, of `count`. */
static ir_node *place_in_row(const gpu_lowering *t, const tile_op *op, int count)
{
    ir_node *item = ir_floordiv(t->g, t->l->b->kernel->local_id, ir_index(t->g, gpu_row_stride(op)));
    return ir_mod(t->g, item, ir_index(t->g, count));
}

/* A group operation joins only neighbours. These items are a stride apart and few, so each reads all their values. */
static ir_node **join_strided(const gpu_lowering *t, const tile_op *op, ir_node *const *values, int lanes)
{
    ir_graph *g = t->g;
    group_builder *b = t->l->b;
    int parts = op->fold.op->count;
    ir_node *item = b->kernel->local_id, *rows = lower_lanes_from(t->l, ir_index(g, 0), lanes), **joined = NULL;
    const group_buffer **shared = arena_array(g->pool, const group_buffer *, parts);
    for (int k = 0; k < parts; k++) {
        shared[k] =
            group_add_buffer(b, "row", GROUP_LOCAL, op->fold.op->left[k]->type, 2, (int64_t[]){t->p->items, lanes});
        group_store(b, shared[k], (ir_node *[]){item, rows}, NULL, values[k]);
    }
    ir_node *stride = ir_index(g, gpu_row_stride(op)), *warp = ir_times(g, stride, op->spread.across);
    ir_node *first = ir_add(g, ir_mul(g, ir_floordiv(g, item, warp), warp), ir_mod(g, item, stride));
    for (int peer = 0; peer < op->spread.across; peer++) {
        ir_node **next = arena_array(g->pool, ir_node *, parts);
        for (int k = 0; k < parts; k++)
            next[k] = group_load(b, shared[k], (ir_node *[]){ir_add(g, first, ir_times(g, stride, peer)), rows}, NULL);
        joined = joined ? ir_join(g, op->fold.op, joined, next) : next;
    }
    return joined;
}

/* Joins each row's results among the items that share it, a vector of rows at a time. */
static void join_across(const gpu_lowering *t, const tile_op *op, ir_node **results)
{
    enum { ROWS_AT_ONCE = 4 };
    ir_graph *g = t->g;
    int parts = op->fold.op->count, rows = gpu_count_along(op, SIDE_ROWS), lanes = (int)int_gcd(rows, ROWS_AT_ONCE);
    for (int first = 0; first < rows && op->spread.across > 1; first += lanes) {
        ir_node **packed = arena_array(g->pool, ir_node *, parts);
        for (int part = 0; part < parts; part++) {
            ir_node *scalars[ROWS_AT_ONCE] = {0};
            for (int lane = 0; lane < lanes; lane++)
                scalars[lane] = results[(first + lane) * parts + part];
            packed[part] = lanes > 1 ? ir_pack(g, scalars, lanes) : scalars[0];
        }
        packed = gpu_row_stride(op) > 1
                     ? join_strided(t, op, packed, lanes)
                     : group_reduce(t->l->b, op->fold.op, packed, (group_span){.segment = op->spread.across});
        for (int k = 0; k < lanes * parts; k++)
            results[first * parts + k] = ir_lane(g, packed[k % parts], k / parts);
    }
}

static void join_rows(const scope *s, gpu_lowering *t, const tile_op *op, ir_node **const *inputs, ir_nodes *results)
{
    int parts = op->fold.op->count;
    if (results->items)
        join_across(t, op, results->items);
    for (int k = 0; k < results->count; k += parts) {
        scope *own = scope_inside(s);
        bind_inputs(own, op, inputs, k / parts, 0, 0, op->spread.lanes);
        memcpy(results->items + k, tiles_join(own, op, gpu_values(t, op->result) + k, results->items + k),
               (size_t)parts * sizeof *results->items);
    }
}

void gpu_lower_sweep(const scope *s, gpu_lowering *t, const tile_op *op)
{
    ir_graph *g = t->g;
    tile_op over = *op;
    over.sides[SIDE_COLUMNS] = op->depth ? op->depth : op->sides[SIDE_COLUMNS];
    ir_node ***inputs = values_of_inputs(t, op);
    ir_nodes results = {0}, *kept = arena_array(g->pool, ir_nodes, op->kept.count);
    for (int row = 0; row < gpu_count_along(&over, SIDE_ROWS); row++) {
        const scope *outer = row_scope(s, t, &over, row);
        ir_node **so_far = op->depth ? lower_neutral(t->l, op->fold.op, op->spread.lanes) : NULL;
        for (int vector = 0; vector < gpu_count_along(&over, SIDE_COLUMNS); vector++) {
            scope *own = vector_scope(outer, t, &over, vector);
            bind_inputs(own, &over, inputs, row, vector, 0, op->spread.lanes);
            for (int k = 0; k < op->kept.count; k++)
                write_vector(own, t, &over, op->kept.items[k], row, vector, lower(own, op->kept.items[k]->held),
                             &kept[k]);
            list_each (value, op->values)
                write_vector(own, t, &over, op->result, row, vector, lower(own, *value), &results);
            if (op->depth)
                so_far = lower_accumulate(own, &op->fold, so_far, own->mask);
        }
        so_far = op->depth ? lower_join_lanes(t->l, op->fold.op, so_far) : NULL;
        for (int k = 0; so_far && k < op->fold.op->count; k++)
            list_push(g->pool, &results, so_far[k]);
    }
    if (op->depth)
        join_rows(s, t, &over, inputs, &results);
    gpu_set_values(t, op->result, results.items, results.count);
    for (int k = 0; k < op->kept.count; k++)
        gpu_set_values(t, op->kept.items[k], kept[k].items, kept[k].count);
}

static void store_vector(const scope *s, const gpu_lowering *t, const tile_op *op, ir_node **const *inputs, int line,
                         int vector)
{
    ir_graph *g = t->g;
    const gpu_span *columns = &t->spans[op->sides[SIDE_COLUMNS]->number];
    int lanes = op->spread.lanes / op->spread.vectors;
    ir_node *start = ir_add(g, columns->origin, gpu_position(t, op, SIDE_COLUMNS, vector));
    for (int first = 0; first < op->spread.lanes; first += lanes) {
        ir_node *column = ir_plus(g, start, first);
        group_statement *inside = group_if(t->l->b, ir_lt(g, column, columns->end));
        scope *own = scope_inside(s);
        gpu_bind_position(own, &op->sides[SIDE_COLUMNS]->ranges, column, lanes);
        if (op->is_ragged)
            own->mask = ir_lt(g, lower_lanes_from(t->l, column, lanes), columns->end);
        bind_inputs(own, op, inputs, line, vector, first, lanes);
        lower_stores(own, op->work);
        group_end_if(t->l->b, inside, NULL);
    }
}

/* Items that hold the same values share the rows out. */
void gpu_lower_epilogue(const scope *s, const gpu_lowering *t, const tile_op *op)
{
    ir_graph *g = t->g;
    ir_node ***inputs = values_of_inputs(t, op);
    int rows = gpu_count_along(op, SIDE_ROWS),
        holders = op->sides[SIDE_COLUMNS] ? op->spread.slices : op->spread.across;
    ir_node *holder = place_in_row(t, op, holders);
    for (int line = 0; line < gpu_count_along(op, SIDE_PLANES) * rows; line++) {
        scope *own = scope_inside(s);
        ir_node *wanted = ir_eq(g, holder, ir_index(g, line % holders));
        if (op->only_first)
            wanted = ir_and(g, wanted, ir_lt(g, t->spans[op->only_first->number].origin, ir_index(g, 1)));
        for (tile_side side = SIDE_ROWS; side < SIDE_COUNT && op->sides[side]; side++) {
            const gpu_span *span = &t->spans[op->sides[side]->number];
            ir_node *position =
                ir_add(g, span->origin, gpu_position(t, op, side, side == SIDE_ROWS ? line % rows : line / rows));
            gpu_bind_position(own, &op->sides[side]->ranges, position, 1);
            wanted = ir_and(g, wanted, ir_lt(g, position, span->end));
        }
        group_statement *inside = group_if(t->l->b, wanted);
        for (int vector = 0; op->sides[SIDE_COLUMNS] && vector < gpu_count_along(op, SIDE_COLUMNS); vector++)
            store_vector(own, t, op, inputs, line, vector);
        if (!op->sides[SIDE_COLUMNS]) {
            bind_inputs(own, op, inputs, line, 0, 0, 1);
            lower_stores(own, op->work);
        }
        group_end_if(t->l->b, inside, NULL);
    }
}
