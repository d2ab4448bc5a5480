/* Copies the bodies of the loops that ask for it. Outer loops go first, since their copies may give an inner loop a
 * constant count of trips. A loop with a condition is left as it is. */
#include "ir/group/walk.h"
#include "ir/value/index.h"
#include "passes/passes.h"

enum { MAX_COPIES = 1 << 16 };

typedef struct unroller {
    ir_graph *graph;
    group_builder *builder;
    ir_map results; /* of the loops that are gone */
    int copies;
} unroller;

static void add_statements(unroller *u, const group_block *from);

/* Appends one trip, and leaves the next states in `states`. */
static void add_trip(unroller *u, const group_statement *loop, ir_node *index, ir_node **states)
{
    ir_graph *g = u->graph;
    if (++u->copies > MAX_COPIES)
        arena_fail(g->pool, OCLK_ERROR_UNSUPPORTED, "unrolling makes more than %d copies of loop bodies", MAX_COPIES);
    ir_map map = {.pool = g->pool};
    ir_map_put(&map, loop->range.index, index);
    for (int k = 0; k < loop->states.count; k++)
        ir_map_put(&map, loop->states.items[k], states[k]);
    group_block copy = {0};
    group_clone(g, &copy, &loop->body, &map);
    add_statements(u, &copy);
    for (int k = 0; k < loop->states.count; k++)
        states[k] = ir_substitute(g, ir_substitute(g, loop->body.yields.items[k], &map), &u->results);
}

static void add_trips(unroller *u, const group_statement *loop, ir_node *first, int64_t count, ir_node **states)
{
    for (int64_t trip = 0; trip < count; trip++)
        add_trip(u, loop, ir_plus(u->graph, first, trip * loop->step), states);
}

static void add_loop(unroller *u, const group_statement *loop, ir_node *lo, ir_node *hi, int copies, ir_node **states)
{
    int count = loop->states.count;
    group_statement *made = group_loop(u->builder, loop->range.index->name, lo, hi, loop->step * copies, states, count);
    made->unroll = 1;
    for (int k = 0; k < count; k++) {
        made->states.items[k]->name = loop->states.items[k]->name;
        states[k] = made->states.items[k];
    }
    add_trips(u, loop, made->range.index, copies, states);
    ir_node **results = group_end_loop(u->builder, made, states);
    for (int k = 0; k < count; k++)
        states[k] = results[k];
}

static void add_unrolled(unroller *u, const group_statement *loop, ir_node **states)
{
    ir_graph *g = u->graph;
    ir_node *lo = loop->range.lo, *hi = loop->range.hi, *span = ir_sub(g, hi, lo);
    /* Loaded bounds may lie so far the wrong way round that their difference overflows. */
    bool wild = ir_is_wild(span) && (hi->range.min < 0 || lo->range.min < 0);
    ir_node *length = ir_max(g, wild ? ir_sub(g, ir_max(g, hi, lo), lo) : span, ir_index(g, 0));
    ir_node *trips = ir_ceildiv(g, length, ir_index(g, loop->step)), *copies = ir_index(g, loop->unroll);
    if (trips->op == IR_CONST && trips->value.i <= loop->unroll) {
        add_trips(u, loop, lo, trips->value.i, states);
        return;
    }
    int64_t stride = loop->step * loop->unroll;
    ir_node *end = ir_add(g, lo, ir_times(g, ir_floordiv(g, trips, copies), stride));
    ir_node *left = ir_is_multiple(span, stride) ? ir_index(g, 0) : ir_mod(g, trips, copies);
    /* This bound says directly that the last copy's index is below hi, which the simplifier needs. */
    ir_node *last = wild ? end : ir_plus(g, hi, loop->step - stride);
    add_loop(u, loop, lo, ir_is_multiple(span, stride) && ir_is_multiple(lo, stride) ? hi : last, loop->unroll, states);
    if (left->op == IR_CONST && (trips->op == IR_CONST || left->value.i == 0))
        add_trips(u, loop, end, left->value.i, states);
    else
        add_loop(u, loop, end, hi, 1, states);
}

static void use_results(ir_node **node, void *data)
{
    unroller *u = data;
    if (u->results.count > 0)
        *node = ir_substitute(u->graph, *node, &u->results);
}

static void unroll_block(unroller *u, group_block *block)
{
    group_block old = *block;
    *block = (group_block){.yields = old.yields};
    group_enter(u->builder, block);
    add_statements(u, &old);
    group_leave(u->builder);
}

static bool wants_unrolling(const group_statement *statement)
{
    return statement->kind == GROUP_LOOP && statement->unroll > 1 && ir_is_true(statement->condition) &&
           statement->step <= IR_MAX_EXTENT / statement->unroll;
}

static void add_statement(unroller *u, group_statement *statement)
{
    if (!wants_unrolling(statement)) {
        unroll_block(u, &statement->body);
        unroll_block(u, &statement->otherwise);
        group_visit_operands(statement, use_results, u);
        statement->unroll = statement->unroll > 0;
        group_append(u->builder, statement);
        return;
    }
    group_visit_inputs(statement, use_results, u);
    ir_node **states =
        arena_copy(u->graph->pool, statement->initial.items, (size_t)statement->initial.count, sizeof *states);
    add_unrolled(u, statement, states);
    for (int k = 0; k < statement->results.count; k++)
        ir_map_put(&u->results, statement->results.items[k], states[k]);
}

static void add_statements(unroller *u, const group_block *from)
{
    list_each (statement, from->statements)
        add_statement(u, *statement);
}

bool pass_unroll(group_kernel *kernel)
{
    ir_graph *g = kernel->graph;
    unroller u = {g, group_builder_at(kernel, &kernel->body), {.pool = g->pool}, 0};
    unroll_block(&u, &kernel->body);
    return u.copies > 0;
}
