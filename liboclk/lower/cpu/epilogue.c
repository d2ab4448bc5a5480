/* Storing from tiles in CPU style. Vectors run along the target, so the tiles may be transposed first. */
#include "ir/value/index.h"
#include "lower/cpu/cpu.h"
#include "lower/interior.h"

typedef struct epilogue {
    const cpu_lowering *t;
    const tile_op *op;
    tile_side along, across; /* the side that vectors run along, and the other */
    ir_node *plane;
    axis block; /* the part of the side across that is walked for each vector */
    ir_node *block_start;
    const group_buffer ***squares; /* for each part of each input that is on its way through a transposition */
} epilogue;

static void transpose_input(const epilogue *e, int position, const axis_run *run)
{
    const cpu_lowering *t = e->t;
    ir_graph *g = t->g;
    const tile *input = e->op->inputs.items[position];
    ir_node *lanes = lower_lanes_from(t->l, ir_index(g, 0), run->lanes);
    for (int part = 0; part < input->parts.count; part++) {
        ir_node *vectors[IR_MAX_LANES];
        for (int k = 0; k < run->lanes; k++) {
            cpu_point at = {e->op, {ir_add(g, e->block_start, lanes), ir_plus(g, run->base, k), e->plane}, NULL};
            vectors[k] = group_load(t->l->b, t->tiles[input->number].parts[part], cpu_place(t, input, &at), NULL);
        }
        transpose_vectors(g, vectors, run->lanes);
        for (int k = 0; k < run->lanes; k++)
            group_store(t->l->b, e->squares[position][part], (ir_node *[]){ir_index(g, k), lanes}, NULL, vectors[k]);
    }
}

/* Masked stores are slow, so only the vectors that cross the edge of a triangle or a band have those tests. */
static void store_vector(scope *s, const epilogue *e, const axis_run *run)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    const tile_span *along = e->op->sides[e->along];
    scope *inside = scope_inside(s);
    ir_node *all_hold = ir_bool(g, true), *some_may = all_hold;
    ir_nodes clauses = {0};
    if (run->lanes > 1 && !s->mask && along && along->ranges.count == 1)
        ir_clauses(g, e->op->work->condition, &clauses);
    list_each (clause, clauses) {
        bool is_upper = false;
        ir_node *margin = interior_margin(l->c, *clause);
        if (!margin || !interior_solve(l->c, margin, along->ranges.items->index, &is_upper))
            continue;
        ir_node *holds = lower(scope_inside(s), *clause);
        all_hold = ir_and(g, all_hold, ir_lane(g, holds, is_upper ? run->lanes - 1 : 0));
        some_may = ir_and(g, some_may, ir_lane(g, holds, is_upper ? 0 : run->lanes - 1));
        scope_bind(inside, *clause, ir_bool(g, true));
    }
    if (ir_is_true(all_hold)) {
        lower_stores(s, e->op->work);
        return;
    }
    group_statement *branch = group_if(l->b, all_hold);
    lower_stores(inside, e->op->work);
    group_else(l->b, branch, NULL, 0);
    group_statement *crosses = group_if(l->b, some_may);
    lower_stores(scope_inside(s), e->op->work);
    group_end_if(l->b, crosses, NULL);
    group_end_if(l->b, branch, NULL);
}

/* Runs the stores on one vector at each position of the block. */
static void finish_vectors(scope *s, const axis_run *run, void *data)
{
    const epilogue *e = data;
    launch *l = s->l;
    ir_graph *g = l->g;
    const tiles *inputs = &e->op->inputs;
    for (int k = 0; k < inputs->count; k++)
        if (e->squares[k])
            transpose_input(e, k, run);
    group_statement *loop = lower_loop(l, "at", ir_index(g, 0), e->block.size, 1);
    scope *inner = scope_inside(s);
    axis_bind(inner, &e->block, loop->range.index);
    cpu_point at = {e->op, .sides[SIDE_PLANES] = e->plane};
    at.sides[e->along] = lower_lanes_from(l, run->base, run->lanes);
    at.sides[e->across] = ir_add(g, e->block_start, loop->range.index);
    ir_node *in_square[] = {loop->range.index, lower_lanes_from(l, ir_index(g, 0), run->lanes)};
    for (int k = 0; k < inputs->count; k++) {
        const tile *input = inputs->items[k];
        if (!e->squares[k])
            cpu_bind_tile(inner, e->t, input, &at);
        for (int part = 0; e->squares[k] && part < input->parts.count; part++)
            scope_bind(inner, input->parts.items[part], group_load(l->b, e->squares[k][part], in_square, NULL));
    }
    store_vector(inner, e, run);
    lower_end_loop(l, loop);
}

/* Everything that the stores lower, with their inputs left out. */
static ir_nodes roots_of(call *c, const tile_op *op)
{
    ir_graph *g = c->graph;
    ir_map without = {.pool = c->pool};
    list_each (input, op->inputs)
        list_each (part, (*input)->parts)
            ir_map_put(&without, *part, ir_var(g, "input", (*part)->type, 1));
    ir_nodes roots = {0};
    list_each (store, op->work->stores) {
        ir_node *access =
            ir_opaque(g, IR_FETCH, store->array->type, store->array, 0, (ir_node *[]){store->offset, store->gate}, 2);
        list_push(c->pool, &roots, ir_substitute(g, access, &without));
        list_push(c->pool, &roots, ir_substitute(g, store->value, &without));
    }
    return roots;
}

static void add_squares(epilogue *e)
{
    launch *l = e->t->l;
    const tiles *inputs = &e->op->inputs;
    int64_t lanes = e->op->spread.lanes;
    e->squares = arena_array(l->c->pool, const group_buffer **, inputs->count);
    for (int k = 0; k < inputs->count && e->op->transposes; k++) {
        const tile *input = inputs->items[k];
        if (!input->spans[SIDE_ROWS])
            continue;
        e->squares[k] = arena_array(l->c->pool, const group_buffer *, input->parts.count);
        for (int part = 0; part < input->parts.count; part++)
            e->squares[k][part] = group_add_buffer(l->b, "transposed", GROUP_LOCAL, input->parts.items[part]->type, 2,
                                                   (int64_t[]){lanes, lanes});
    }
}

void cpu_lower_epilogue(const scope *s, const cpu_lowering *t, const tile_op *op)
{
    enum { ROWS_AT_ONCE = 8 };
    launch *l = t->l;
    ir_node *zero = ir_index(t->g, 0);
    epilogue e = {t, op, .along = op->transposes ? SIDE_ROWS : SIDE_COLUMNS,
                  .across = op->transposes ? SIDE_COLUMNS : SIDE_ROWS};
    add_squares(&e);
    axis along = cpu_axis(t, op->sides[e.along]), across = cpu_axis(t, op->sides[e.across]);
    axis planes = cpu_axis(t, op->sides[SIDE_PLANES]);
    int64_t rows = op->sides[SIDE_ROWS] ? op->sides[SIDE_ROWS]->size : 1;
    int64_t block = op->transposes ? op->spread.lanes : rows < 2 * ROWS_AT_ONCE ? rows : ROWS_AT_ONCE;
    ir_nodes roots = roots_of(l->c, op);

    group_statement *each_plane = lower_loop(l, "plane", zero, planes.size, 1);
    scope *inner = scope_inside(s);
    e.plane = each_plane->range.index;
    axis_bind(inner, &planes, e.plane);
    group_statement *blocks = lower_loop(l, "start", zero, across.size, block);
    e.block_start = blocks->range.index;
    e.block = cpu_block_of(t, &across, e.block_start, block);
    axis_each_run(inner, &along, &(run_visitor){op->spread.lanes, roots.items, roots.count, finish_vectors, &e});
    lower_end_loop(l, blocks);
    lower_end_loop(l, each_plane);
}
