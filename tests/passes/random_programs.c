/* Runs random programs of one work-item before and after the passes, and compares what they leave in memory. */
#include "../ir/graph_test.h"
#include "base/random.h"
#include "ir/group/walk.h"
#include "passes/passes.h"

#include <string.h>

enum { BUFFERS = 3, ELEMENTS = 8192, MIDDLE = 4096, LARGEST_SIZE = 11, MAX_VISIBLE = 64, MAX_NESTING = 2 };

typedef struct author {
    ir_graph *graph;
    group_builder *builder;
    uint64_t *seed;
    int lanes;
    struct visible {
        ir_node *indices[MAX_VISIBLE], *values[MAX_VISIBLE];
        int index_count, value_count;
    } visible;
} author;

static int below(author *a, int limit)
{
    return (int)random_below(a->seed, limit);
}

static ir_node *some_index(author *a)
{
    int count = a->visible.index_count;
    return a->visible.indices[below(a, 2) ? count - 1 : below(a, count)];
}

static ir_node *some_bound(author *a)
{
    ir_graph *g = a->graph;
    ir_node *index = some_index(a), *constant = ir_index(g, below(a, 10));
    switch (below(a, 6)) {
    case 0: return ir_min(g, index, constant);
    case 1: return ir_plus(g, index, below(a, 5) - 2);
    case 2: return ir_floordiv(g, index, ir_index(g, 2));
    case 3: return index;
    default: return constant;
    }
}

static ir_node *some_value(author *a, int lanes)
{
    ir_graph *g = a->graph;
    ir_node *value = ir_cast(g, IR_U32, ir_add(g, some_index(a), ir_step(g, IR_INDEX, below(a, 2) ? lanes : 1)));
    for (int k = 0; k < 3 && a->visible.value_count > 0; k++) {
        ir_node *other = a->visible.values[below(a, a->visible.value_count)];
        if (lanes == 1)
            other = ir_lane(g, other, below(a, other->lanes));
        value = ir_add(g, ir_times(g, value, 31), other);
    }
    return ir_splat(g, value, lanes);
}

static void offer(author *a, ir_node *value)
{
    int at = a->visible.value_count < MAX_VISIBLE ? a->visible.value_count++ : below(a, MAX_VISIBLE);
    a->visible.values[at] = value;
}

static ir_node *some_test(author *a, ir_node *position)
{
    ir_node *sides[] = {position, some_bound(a)};
    int first = below(a, 3) == 0;
    return ir_binary(a->graph, below(a, 5) ? IR_LT : (ir_op)(IR_LE + below(a, 3)), sides[first], sides[!first]);
}

static void add_access(author *a, int buffer, bool loads, ir_node *position, ir_node *gate)
{
    const group_buffer *to = a->builder->kernel->buffers.items[buffer];
    ir_node *subscript = ir_plus(a->graph, position, MIDDLE);
    if (loads)
        offer(a, group_load(a->builder, to, &subscript, gate));
    else
        group_store(a->builder, to, &subscript, gate, some_value(a, position->lanes));
}

static void add_vector_access(author *a)
{
    ir_graph *g = a->graph;
    ir_node *step = ir_step(g, IR_INDEX, a->lanes), *base = ir_times(g, some_index(a), 1 << below(a, 3));
    ir_node *stride = below(a, 8) ? ir_index(g, below(a, 2) ? below(a, 3) - 1 : below(a, 11) - 5) : some_index(a);
    ir_node *position = ir_add(g, base, ir_mul(g, step, stride)), *gate = ir_bool(g, true);
    if (below(a, 6) == 0)
        position = ir_mod(g, position, ir_index(g, 8));
    for (int k = below(a, 3); k > 0; k--) {
        ir_node *tested[] = {position, base, ir_add(g, base, step)};
        gate = ir_and(g, gate, some_test(a, tested[below(a, 3)]));
    }
    int buffer = below(a, BUFFERS);
    add_access(a, buffer, buffer == 0 || below(a, 2), position, gate);
}

/* Mostly neighbours in order, with strays between them for coalescing to mind. */
static void add_scalar_accesses(author *a)
{
    ir_graph *g = a->graph;
    ir_node *base = ir_times(g, some_index(a), 1 << below(a, 3)), *limit = some_bound(a);
    int buffer = below(a, BUFFERS), gating = below(a, 4), count = 2 + below(a, 8), offset = below(a, 3) - 1;
    bool loads = buffer == 0 || below(a, 2);
    for (int k = 0; k < count; k++) {
        ir_node *position = ir_plus(g, base, below(a, 8) ? offset++ : below(a, 6));
        ir_node *gates[] = {NULL, ir_lt(g, base, limit), ir_lt(g, position, limit), ir_lt(g, limit, position)};
        add_access(a, buffer, loads, position, gates[below(a, 10) ? gating : 0]);
        if (buffer != 0 && below(a, 4) == 0) {
            position = below(a, 4) ? ir_plus(g, base, below(a, 8)) : some_index(a);
            add_access(a, buffer, below(a, 2), position, NULL);
        }
    }
}

static void add_statements(author *a, int nesting);

static void add_loop(author *a, int nesting)
{
    ir_graph *g = a->graph;
    struct visible outside = a->visible;
    ir_node *lo = below(a, 2) ? ir_index(g, 0) : some_bound(a), *values[2];
    ir_node *hi = below(a, 4) ? some_bound(a) : ir_plus(g, lo, below(a, 6));
    int count = below(a, 3);
    for (int k = 0; k < count; k++)
        values[k] = some_value(a, k ? a->lanes : 1);
    group_statement *loop = group_loop(a->builder, "i", lo, hi, 1 + below(a, 3), values, count);
    loop->unroll = below(a, 5);
    a->visible.indices[a->visible.index_count++] = loop->range.index;
    for (int k = 0; k < count; k++)
        offer(a, loop->states.items[k]);
    if (count > 0 && below(a, 6) == 0)
        loop->condition = ir_lt(g, loop->states.items[0], ir_int(g, IR_U32, 3000000000));
    add_statements(a, nesting + 1);
    for (int k = 0; k < count; k++)
        values[k] = below(a, 6) ? some_value(a, k ? a->lanes : 1) : loop->states.items[k];
    ir_node **results = group_end_loop(a->builder, loop, values);
    a->visible = outside;
    for (int k = 0; k < count; k++)
        offer(a, results[k]);
}

static void add_branch(author *a, int nesting)
{
    struct visible outside = a->visible;
    group_statement *branch = group_if(a->builder, some_test(a, some_index(a)));
    add_statements(a, nesting + 1);
    group_else(a->builder, branch, (ir_node *[]){some_value(a, 1)}, 1);
    a->visible = outside;
    add_statements(a, nesting + 1);
    ir_node **results = group_end_if(a->builder, branch, (ir_node *[]){some_value(a, 1)});
    a->visible = outside;
    offer(a, results[0]);
}

static void add_statements(author *a, int nesting)
{
    for (int k = below(a, 4); k >= 0; k--) {
        switch (below(a, nesting < MAX_NESTING ? 6 : 3)) {
        case 0: add_scalar_accesses(a); break;
        case 1:
        case 2: add_vector_access(a); break;
        case 3: add_branch(a, nesting); break;
        default: add_loop(a, nesting);
        }
    }
}

typedef struct machine {
    const group_kernel *kernel;
    node_values values;
    uint32_t memory[BUFFERS][ELEMENTS];
    bool allowed[BUFFERS][ELEMENTS]; /* what the first run touched, and what lies between the lanes of its loads */
    bool is_first_run;
} machine;

static int64_t scalar(machine *m, const ir_node *node)
{
    return values_get(&m->values, node, 0).i;
}

static uint32_t *element(machine *m, const group_access *access, int lane)
{
    const ir_node *subscript = access->subscripts[0];
    int buffer = access->buffer->name[0] - 'a';
    int64_t at = values_get(&m->values, subscript, lane).i + (subscript->lanes == 1 ? lane : 0);
    int64_t first = subscript->lanes == 1 || !scalar(m, access->gate) ? at : scalar(m, subscript);
    if (at < 0 || at >= ELEMENTS || (!m->is_first_run && !m->allowed[buffer][at]))
        arena_fail(m->values.pool, OCLK_ERROR_INTERNAL, "element %d of %s is out of bounds", (int)at,
                   access->buffer->name);
    if (access->aligned && (4 * (at - lane) + access->buffer->phase) % (4 * access->value->lanes) != 0)
        arena_fail(m->values.pool, OCLK_ERROR_INTERNAL, "an access to %s is not aligned", access->buffer->name);
    for (int64_t k = first < at ? first : at; m->is_first_run && k <= (first < at ? at : first); k++)
        m->allowed[buffer][k] = true;
    return &m->memory[buffer][at];
}

static void run_access(machine *m, const group_statement *statement)
{
    const group_access *access = &statement->access;
    ir_value loaded[IR_MAX_LANES] = {{0}};
    for (int lane = 0; lane < access->value->lanes; lane++) {
        if (!values_get(&m->values, access->gate, lane).i)
            continue;
        if (statement->kind == GROUP_LOAD)
            loaded[lane].u = *element(m, access, lane);
        else
            *element(m, access, lane) = (uint32_t)values_get(&m->values, access->value, lane).u;
    }
    if (statement->kind == GROUP_LOAD)
        values_set(&m->values, access->value, loaded);
}

static void assign(machine *m, const ir_nodes *variables, const ir_nodes *sources)
{
    ir_value lanes[2][IR_MAX_LANES];
    for (int k = 0; k < variables->count; k++)
        for (int lane = 0; lane < variables->items[k]->lanes; lane++)
            lanes[k][lane] = values_get(&m->values, sources->items[k], lane);
    for (int k = 0; k < variables->count; k++)
        values_set(&m->values, variables->items[k], lanes[k]);
}

static void run_block(machine *m, const group_block *block);

static void run_loop(machine *m, const group_statement *loop)
{
    assign(m, &loop->states, &loop->initial);
    for (int64_t i = scalar(m, loop->range.lo), hi = scalar(m, loop->range.hi); i < hi; i += loop->step) {
        values_set(&m->values, loop->range.index, &(ir_value){.i = i});
        if (!scalar(m, loop->condition))
            break;
        run_block(m, &loop->body);
        assign(m, &loop->states, &loop->body.yields);
    }
    assign(m, &loop->results, &loop->states);
}

static void run_block(machine *m, const group_block *block)
{
    list_each (item, block->statements) {
        const group_statement *statement = *item;
        if (statement->kind == GROUP_LOOP) {
            run_loop(m, statement);
        } else if (statement->kind == GROUP_IF) {
            const group_block *arm = scalar(m, statement->condition) ? &statement->body : &statement->otherwise;
            run_block(m, arm);
            assign(m, &statement->results, &arm->yields);
        } else {
            run_access(m, statement);
        }
    }
}

static void run_kernel(machine *m, const ir_value *arguments)
{
    for (int k = 0; k < BUFFERS * ELEMENTS; k++)
        m->memory[k / ELEMENTS][k % ELEMENTS] = (uint32_t)k * 2654435761U;
    m->values = values_create(m->kernel->graph);
    for (int k = 0; k < m->kernel->parameters.count; k++)
        values_set(&m->values, m->kernel->parameters.items[k], &arguments[k]);
    run_block(m, &m->kernel->body);
}

static void write_kernel(author *a, ir_value arguments[2])
{
    ir_graph *g = a->graph;
    for (int k = 0; k < BUFFERS; k++) {
        group_buffer *buffer =
            group_add_buffer(a->builder, (const char *[]){"a", "b", "c"}[k], GROUP_GLOBAL, IR_U32, 1, NULL);
        buffer->align = 4 << below(a, 5);
        buffer->phase = 4 * below(a, buffer->align / 4);
    }
    for (int k = 0; k < 2; k++) {
        int multiple = below(a, 4) ? 1 : 4;
        ir_node *size =
            ir_index_var(g, k ? "n" : "m",
                         (ir_interval){below(a, 3) ? 0 : INT64_MIN, below(a, 3) ? IR_MAX_EXTENT : INT64_MAX}, multiple);
        list_push(g->pool, &a->builder->kernel->parameters, size);
        a->visible.indices[a->visible.index_count++] = size;
        arguments[k].i = (below(a, LARGEST_SIZE + 1) - (size->range.min < 0 ? 3 : 0)) / multiple * multiple;
    }
    add_statements(a, 0);
    add_access(a, 2, false, ir_step(g, IR_INDEX, a->lanes), NULL);
}

static void try_program(ir_graph *g, uint64_t *seed)
{
    author a = {.graph = g, .builder = group_begin(g, "random", 1), .seed = seed};
    ir_value arguments[2];
    a.lanes = 2 << below(&a, 4);
    write_kernel(&a, arguments);
    machine *before = arena_new(g->pool, machine), *after = arena_new(g->pool, machine);
    before->kernel = a.builder->kernel;
    before->is_first_run = true;
    run_kernel(before, arguments);

    bool is_gpu = below(&a, 2);
    ir_target target = {.is_gpu = is_gpu, .vector_bytes = is_gpu ? 0 : 32};
    passes_run(a.builder->kernel,
               &(pass_options){&target, .coalesce = true, .unaligned_vectors = below(&a, 2), .validate = true});
    *after = *before;
    after->is_first_run = false;
    run_kernel(after, arguments);
    if (memcmp(before->memory, after->memory, sizeof before->memory) != 0)
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "the passes changed what the program stores");
}

static void passes_keep_what_programs_do(void **state)
{
    (void)state;
    graph_test_seeds(try_program, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(passes_keep_what_programs_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
