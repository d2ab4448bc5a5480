/* Replaces the group operations by loads, stores, loops and atomics. */
#include "ir/group/divergence.h"
#include "ir/group/matrix.h"
#include "passes/collectives.h"
#include "passes/passes.h"

enum { MOST_ROUNDS_UNROLLED = 8 };

/* A statement that is being lowered, and where code can go around it. */
typedef struct frame {
    struct frame *outer;
    group_statement *statement;
    group_builder *before;
    group_block after;
    bool divergent; /* the control around it */
} frame;

/* The outermost statement around an update that its copies can last through. */
typedef struct span {
    const group_statement *update, *around;
} span;

typedef struct lowering {
    group_kernel *kernel;
    ir_graph *graph;
    const ir_target *target;
    group_divergence *divergence;
    fold_scratches scratches;
    LIST(span) spans;
    ir_map replaced; /* the variables of the group operations, which are substituted at the end */
} lowering;

cell_loop open_cell_loop(group_builder *b, const ir_nodes *extents)
{
    ir_graph *g = b->graph;
    ir_node *size = ir_index(g, b->kernel->group_size), *cells = ir_index(g, 1);
    list_each (extent, *extents)
        cells = ir_mul(g, cells, ir_max(g, *extent, ir_index(g, 0)));
    ir_node *rounds = ir_ceildiv(g, cells, size);
    cell_loop found = {.loop = group_loop(b, "round", ir_index(g, 0), rounds, 1, NULL, 0)};
    if (rounds->op == IR_CONST && rounds->value.i <= MOST_ROUNDS_UNROLLED)
        found.loop->unroll = (int)rounds->value.i;
    ir_node *rest = found.flat = ir_add(g, ir_mul(g, found.loop->range.index, size), b->kernel->local_id);
    found.inside = ir_lt(g, found.flat, cells);
    for (int axis = extents->count - 1; axis >= 0; axis--) {
        ir_node *extent = ir_max(g, extents->items[axis], ir_index(g, 1));
        found.subscripts[axis] = axis > 0 ? ir_mod(g, rest, extent) : rest;
        rest = ir_floordiv(g, rest, extent);
    }
    return found;
}

static void lower_combine(lowering *l, group_builder *b, const group_statement *combine)
{
    const group_collective *space = combine->collective;
    cell_loop cells = open_cell_loop(b, &space->extents);
    group_statement *branch = group_if(b, ir_and(l->graph, cells.inside, combine->condition));
    list_each (statement, combine->body.statements)
        group_append(b, *statement);
    for (int k = 0; k < space->arrays.count; k++)
        group_store(b, space->arrays.items[k], cells.subscripts, NULL, combine->body.yields.items[k]);
    group_end_if(b, branch, NULL);

    ir_map indices = {.pool = l->graph->pool};
    for (int axis = 0; axis < space->indices.count; axis++)
        ir_map_put(&indices, space->indices.items[axis], cells.subscripts[axis]);
    group_substitute(l->graph, &cells.loop->body, &indices);
    group_end_loop(b, cells.loop, NULL);
}

typedef struct obstacle_search {
    ir_graph *graph;
    const group_statement *update;
    bool found;
} obstacle_search;

static void look_at_variable(ir_node **variable, void *data)
{
    obstacle_search *search = data;
    const ir_nodes *needed[] = {&search->update->collective->extents, &search->update->collective->placement};
    for (int k = 0; k < COUNT_OF(needed); k++)
        list_each (node, *needed[k])
            search->found |= ir_depends(search->graph, *node, *variable);
}

static bool same_operator(ir_graph *g, const ir_operator *a, const ir_operator *b)
{
    bool same = a->count == b->count;
    for (int k = 0; same && k < a->count; k++)
        same = a->left[k]->type == b->left[k]->type;
    ir_node **results = same ? ir_join(g, b, a->left, a->right) : NULL;
    for (int k = 0; same && k < a->count; k++)
        same = results[k] == a->results[k];
    return same;
}

/* Another use of the update's arrays, or a variable that clearing and joining the copies would need. */
static void look_for_obstacle(group_statement *statement, void *data)
{
    obstacle_search *search = data;
    group_visit_bound(statement, look_at_variable, search);
    group_visit_results(statement, look_at_variable, search);
    if (statement == search->update)
        return;
    /* Updates by one operator may come in any order. */
    const group_collective *update = search->update->collective, *other = statement->collective;
    if (statement->kind == GROUP_GEN_REDUCE && same_operator(search->graph, update->op, other->op))
        return;
    list_each (array, update->arrays) {
        search->found |= statement->access.buffer == *array;
        for (int k = 0; other && k < other->arrays.count; k++)
            search->found |= other->arrays.items[k] == *array;
    }
}

static void add_span(lowering *l, const frame *own)
{
    const frame *around = own;
    for (; around->outer; around = around->outer) {
        obstacle_search search = {l->graph, own->statement, false};
        group_visit(&(group_block){.statements = {&around->outer->statement, 1, 1}}, look_for_obstacle, &search);
        if (search.found)
            break;
    }
    if (around->divergent)
        group_fail(l->kernel, own->statement, l->kernel->hand_written ? OCLK_ERROR_SOURCE : OCLK_ERROR_INTERNAL,
                   "the copies would be joined under control that differs between work-items");
    list_push(l->graph->pool, &l->spans, (span){own->statement, around->statement});
}

/* Before anything is lowered, when the other updates can still be told from plain accesses. */
static void find_spans(lowering *l, const group_block *block, frame *outer, bool divergent)
{
    list_each (statement, block->statements) {
        frame own = {.outer = outer, .statement = *statement, .divergent = divergent};
        if (own.statement->kind == GROUP_GEN_REDUCE && own.statement->collective->copies > 0)
            add_span(l, &own);
        bool inside = divergent || group_splits_items(l->divergence, own.statement);
        find_spans(l, &own.statement->body, &own, inside);
        find_spans(l, &own.statement->otherwise, &own, inside);
    }
}

static frame *frame_of_span(const lowering *l, frame *own)
{
    frame *around = own;
    list_each (known, l->spans)
        while (known->update == own->statement && around->statement != known->around)
            around = around->outer;
    return around;
}

static ir_node **lower_to_results(lowering *l, group_builder *b, const group_statement *statement)
{
    if (statement->kind == GROUP_MATRIX)
        return matrix_lower(b, statement, target_runs(l->target, statement->collective->instruction));
    if (l->target->has_ampere_ptx && collective_suits_warps(l->kernel, statement))
        return collective_lower_by_warps(b, statement);
    if (l->target->has_sub_groups && collective_suits_sub_groups(l->kernel, statement))
        return collective_lower_by_sub_group(b, &l->scratches, statement);
    return collective_lower_fold(b, &l->scratches, statement);
}

static void lower_block(lowering *l, group_block *block, frame *outer);

static void lower_statement(lowering *l, frame *own)
{
    group_builder *b = own->before;
    group_statement *statement = own->statement;
    b->line = statement->line;
    lower_block(l, &statement->body, own);
    lower_block(l, &statement->otherwise, own);

    if (statement->kind == GROUP_COMBINE) {
        lower_combine(l, b, statement);
    } else if (statement->kind == GROUP_REDUCE || statement->kind == GROUP_SCAN || statement->kind == GROUP_MATRIX) {
        ir_node **results = lower_to_results(l, b, statement);
        for (int k = 0; k < statement->results.count; k++)
            ir_map_put(&l->replaced, statement->results.items[k], ir_substitute(l->graph, results[k], &l->replaced));
    } else if (statement->kind != GROUP_GEN_REDUCE) {
        group_append(b, statement);
    } else if (statement->collective->copies == 0) {
        lower_atomic_update(b, l->target, statement);
    } else {
        frame *around = frame_of_span(l, own);
        collective_lower_copied_update(around->before, b, group_builder_at(l->kernel, &around->after), l->target,
                                       statement);
    }
}

static void lower_block(lowering *l, group_block *block, frame *outer)
{
    if (block->statements.count == 0)
        return;
    group_block *lowered = arena_new(l->graph->pool, group_block);
    group_builder *b = group_builder_at(l->kernel, lowered);
    list_each (statement, block->statements) {
        frame own = {.outer = outer, .statement = *statement, .before = b};
        lower_statement(l, &own);
        list_each (later, own.after.statements)
            group_append(b, *later);
    }
    block->statements = lowered->statements;
}

static void find_collective(group_statement *statement, void *found)
{
    *(bool *)found |= statement->collective && statement->kind != GROUP_ATOMIC;
}

void pass_lower_collectives(group_kernel *kernel, const ir_target *target)
{
    bool has_any = false;
    group_visit(&kernel->body, find_collective, &has_any);
    if (!has_any)
        return;
    ir_graph *g = kernel->graph;
    lowering l = {kernel, g, target, group_find_divergence(kernel), .replaced = {.pool = g->pool}};
    find_spans(&l, &kernel->body, NULL, false);
    lower_block(&l, &kernel->body, NULL);
    group_substitute(g, &kernel->body, &l.replaced);
}
