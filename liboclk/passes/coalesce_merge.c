/* Cuts a group into vectors. Members under one gate go first. Those left over may still merge if their gates are the
 * lanes of one vector gate, as `i + k < n` are at the end of a row. */
#include "ir/value/index.h"
#include "passes/coalesce.h"
#include "passes/pattern.h"

#include <stdlib.h>

typedef struct merger {
    coalescer *coalescer;
    const access_group *group;
    group_block *block;
} merger;

static ir_node *gate_of(const member *m)
{
    return m->statement->access.gate;
}

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int by_offset(const void *a, const void *b)
{
    const member *first = *(member *const *)a, *second = *(member *const *)b;
    return first->offset != second->offset ? compare(first->offset, second->offset)
                                           : compare(first->position, second->position);
}

static int by_gate(const void *a, const void *b)
{
    int order = compare(gate_of(*(member *const *)a)->id, gate_of(*(member *const *)b)->id);
    return order ? order : by_offset(a, b);
}

static bool contains(const ir_nodes *nodes, const ir_node *node)
{
    list_each (item, *nodes)
        if (*item == node)
            return true;
    return false;
}

static bool same_clauses(ir_graph *g, ir_node *a, ir_node *b)
{
    ir_nodes first = {0}, second = {0};
    ir_clauses(g, a, &first);
    ir_clauses(g, b, &second);
    list_each (clause, first)
        if (!contains(&second, *clause))
            return false;
    return first.count == second.count;
}

/* A vector test whose lane 0 is `clause` and whose lane 1 is true or among `next`; failing that, the clause. */
static ir_node *extend_clause(ir_graph *g, ir_node *clause, const ir_nodes *next, int width)
{
    ir_node *test = clause->op == IR_NOT ? clause->args[0] : clause;
    if (contains(next, clause) || test->op != IR_LT || test->args[0]->type != IR_INDEX)
        return clause;
    ir_node *step = ir_step(g, IR_INDEX, width);
    for (int side = 0; side < 2; side++) {
        ir_node *sides[] = {test->args[0], test->args[1]};
        sides[side] = ir_add(g, sides[side], step);
        ir_node *vector = test == clause ? ir_lt(g, sides[0], sides[1]) : ir_le(g, sides[1], sides[0]);
        ir_node *second = ir_lane(g, vector, 1);
        if (ir_is_true(second) || contains(next, second))
            return vector;
    }
    return clause;
}

/* The gate of a vector of these members, which are in order of offset; NULL if they have none. */
static ir_node *shared_gate(const merger *m, member *const *members, int count, int width)
{
    ir_graph *g = m->coalescer->graph;
    ir_node *gate = gate_of(members[0]);
    bool uniform = true, leads = true;
    for (int k = 1; k < count; k++) {
        uniform &= gate_of(members[k]) == gate;
        leads &= members[0]->position < members[k]->position;
    }
    if (uniform)
        return gate;
    /* The gate is made of the first lane's, whose values must be ready where the merged load stands. */
    if (count != width || (m->group->kind == GROUP_LOAD && !leads))
        return NULL;
    ir_nodes first = {0}, second = {0};
    ir_clauses(g, gate, &first);
    ir_clauses(g, gate_of(members[1]), &second);
    gate = ir_bool(g, true);
    list_each (clause, first)
        gate = ir_and(g, gate, extend_clause(g, *clause, &second, width));
    for (int lane = 0; lane < width; lane++)
        if (!same_clauses(g, ir_lane(g, gate, lane), gate_of(members[lane])))
            return NULL;
    return lanes_narrow(g, ir_unsplat(gate), &(ir_map){.pool = g->pool});
}

static void merge(const merger *m, member *const *members, int count, int width, ir_node *gate)
{
    ir_graph *g = m->coalescer->graph;
    bool loads = m->group->kind == GROUP_LOAD;
    group_statement *merged = arena_copy(g->pool, members[0]->statement, 1, sizeof *merged);
    group_access *access = &merged->access;
    access->gate = gate;
    access->aligned = width > 1 && access_is_aligned(access->buffer, access->subscripts[0], width);
    if (loads)
        access->value = ir_var_like(g, access->value, width);
    ir_node *values[IR_MAX_LANES];
    int position = members[0]->position;
    for (int k = 0; k < count; k++) {
        int lane = (int)(members[k]->offset - members[0]->offset);
        values[lane] = members[k]->statement->access.value;
        if (loads)
            ir_map_put(&m->coalescer->lanes, values[lane], ir_lane(g, access->value, lane));
        if (loads ? members[k]->position < position : members[k]->position > position)
            position = members[k]->position;
        members[k]->merged = true;
        m->block->statements.items[members[k]->position] = NULL;
    }
    if (!loads)
        access->value = ir_pack(g, values, width);
    m->block->statements.items[position] = merged;
}

/* How many of the members make up the `width` elements from the first; 0 if there is a gap. */
static int covering(member *const *members, int count, int width)
{
    int64_t start = members[0]->offset;
    int taken = 1;
    while (taken < count && members[taken]->offset < start + width &&
           members[taken]->offset <= members[taken - 1]->offset + 1)
        taken++;
    return members[taken - 1]->offset == start + width - 1 ? taken : 0;
}

/* Makes the widest vector that starts at the first member, and returns how many members that dealt with. */
static int merge_first(const merger *m, member *const *members, int count, int widest)
{
    for (int width = IR_MAX_LANES; width > 1; width /= 2) {
        if (width > widest || !coalesce_may_start(m->coalescer, m->group, members[0]->offset, width))
            continue;
        int taken = covering(members, count, width);
        ir_node *gate = taken ? shared_gate(m, members, taken, width) : NULL;
        if (gate) {
            merge(m, members, taken, width, gate);
            return taken;
        }
    }
    return 1;
}

static void merge_runs(const merger *m, member *const *members, int count)
{
    int widest = count > 1 ? coalesce_widest(m->coalescer, m->group, members, count) : 1;
    for (int at = 0; at < count && widest > 1;)
        at += merge_first(m, members + at, count - at, widest);
}

void coalesce_merge(coalescer *c, access_group *group, group_block *block)
{
    int count = group->members.count, left = 0;
    if (count < 2)
        return;
    merger m = {c, group, block};
    member **members = arena_array(c->graph->pool, member *, count);
    for (int k = 0; k < count; k++)
        members[k] = &group->members.items[k];
    qsort(members, (size_t)count, sizeof *members, by_gate);
    for (int start = 0, end = 0; start < count; start = end) {
        while (end < count && gate_of(members[end]) == gate_of(members[start]))
            end++;
        merge_runs(&m, members + start, end - start);
    }
    if (gate_of(members[0]) == gate_of(members[count - 1]))
        return;
    for (int k = 0; k < count; k++)
        if (!members[k]->merged)
            members[left++] = members[k];
    qsort(members, (size_t)left, sizeof *members, by_offset);
    merge_runs(&m, members, left);
}
