#include "transform/dependence.h"

dependence_reader dependence_reader_of(call *c, step *work, const ir_ranges *repeats)
{
    dependence_reader reader = {.c = c, .repeats = repeats};
    ir_ranges inner = step_inner_ranges(c, work);
    list_each (range, work->ranges)
        list_push(c->pool, &reader.ranges, *range);
    list_each (range, inner)
        list_push(c->pool, &reader.ranges, *range);
    return reader;
}

/* Subscripts from memory say nothing, and sums of unbounded terms could overflow. */
static bool is_tame(call *c, ir_node *node)
{
    return !ir_is_wild(node) && !nodes_of(c, node, IR_READ).count && !nodes_of(c, node, IR_PART).count;
}

static const ir_facts *assume_range(call *c, const ir_facts *known, ir_node *index, ir_node *lo, ir_node *hi)
{
    if (lo && is_tame(c, lo))
        known = ir_assume(c->graph, known, ir_le(c->graph, lo, index));
    return hi && is_tame(c, hi) ? ir_assume(c->graph, known, ir_lt(c->graph, index, hi)) : known;
}

/* Copies of a fold share its indices, and may differ in their bounds. */
static const ir_range *only_range(const ir_ranges *ranges, const ir_node *index)
{
    const ir_range *found = NULL;
    list_each (range, *ranges) {
        if (range->index != index)
            continue;
        if (found && (found->lo != range->lo || found->hi != range->hi))
            return NULL;
        found = range;
    }
    return found;
}

const ir_facts *dependence_facts(const dependence_reader *reader, ir_node *const *subscripts, int rank)
{
    call *c = reader->c;
    const ir_facts *known = ir_no_facts(c->graph);
    list_each (range, *reader->repeats)
        known = assume_range(c, known, range->index, range->lo, range->hi);
    for (int axis = 0; axis < rank; axis++) {
        ir_nodes indices = step_free_variables(c, subscripts[axis]);
        list_each (index, indices) {
            const ir_range *range = only_range(&reader->ranges, *index);
            if (range)
                known = assume_range(c, known, *index, step_bound(c, range->lo, &reader->ranges, false),
                                     step_bound(c, range->hi, &reader->ranges, true));
        }
    }
    return known;
}

/* What must all hold for the accesses to meet, over the reader's indices and the writer's renamed ones. */
typedef struct meeting {
    call *c;
    ir_nodes unknowns;    /* the writer's indices */
    ir_nodes differences; /* each must be 0 */
    ir_nodes conditions;
} meeting;

static void add_conditions(meeting *m, ir_node *condition, ir_map *renamed)
{
    ir_nodes clauses = {0};
    ir_clauses(m->c->graph, condition, &clauses);
    list_each (clause, clauses)
        if (is_tame(m->c, *clause))
            list_push(m->c->pool, &m->conditions, ir_substitute(m->c->graph, *clause, renamed));
}

static meeting pose(call *c, ir_node *const *subscripts, const step *writer, const step_store *store)
{
    ir_graph *g = c->graph;
    meeting m = {.c = c};
    ir_map renamed = {.pool = c->pool};
    /* The new indices have no intervals but the widest, which would otherwise fold their bounds away before they are
     * solved. */
    list_each (range, writer->ranges) {
        list_push(c->pool, &m.unknowns,
                  ir_index_var(g, range->index->name, (ir_interval){-IR_MAX_EXTENT, IR_MAX_EXTENT + 1}, 1));
        if (range->index->range.min >= -IR_MAX_EXTENT && range->index->range.max <= IR_MAX_EXTENT)
            ir_map_put(&renamed, range->index, m.unknowns.items[m.unknowns.count - 1]);
        else
            ir_map_put(&renamed, range->index, ir_var_like(g, range->index, 1));
    }
    list_each (range, writer->ranges) {
        ir_node *index = ir_map_get(&renamed, range->index);
        if (is_tame(c, range->lo))
            list_push(c->pool, &m.conditions, ir_le(g, ir_substitute(g, range->lo, &renamed), index));
        if (is_tame(c, range->hi))
            list_push(c->pool, &m.conditions, ir_lt(g, index, ir_substitute(g, range->hi, &renamed)));
    }
    add_conditions(&m, writer->condition, &renamed);
    for (int axis = 0; axis < store->array->rank; axis++)
        if (is_tame(c, subscripts[axis]) && is_tame(c, store->subscripts[axis]))
            list_push(c->pool, &m.differences,
                      ir_sub(g, ir_substitute(g, store->subscripts[axis], &renamed), subscripts[axis]));
    return m;
}

static void replace_all(ir_graph *g, ir_nodes *nodes, ir_node *from, ir_node *to)
{
    list_each (node, *nodes)
        *node = ir_replace(g, *node, from, to);
}

/* Eliminates each unknown that some equation has with a factor of 1 or -1. */
static void solve(meeting *m)
{
    ir_graph *g = m->c->graph;
    list_each (difference, m->differences) {
        list_each (unknown, m->unknowns) {
            ir_node *factor, *rest;
            if (!ir_split_linear(g, *difference, *unknown, &factor, &rest) ||
                !(ir_is_int(factor, 1) || ir_is_int(factor, -1)))
                continue;
            ir_node *value = ir_times(g, rest, -factor->value.i);
            replace_all(g, &m->differences, *unknown, value);
            replace_all(g, &m->conditions, *unknown, value);
        }
    }
}

/* Whether the difference is never a multiple of some modulus in it, as between the colours of a red-black sweep. */
static bool has_remainder(ir_graph *g, ir_node *difference)
{
    for (int k = 0; difference->op == IR_LINEAR && k < difference->arg_count; k++) {
        ir_node *modulus = difference->args[k]->op == IR_MOD ? difference->args[k]->args[1] : NULL;
        if (!modulus || modulus->op != IR_CONST || modulus->value.i < 2)
            continue;
        ir_node *congruent = difference;
        for (int other = 0; other < difference->arg_count; other++) {
            ir_node *term = difference->args[other];
            if (term->op == IR_MOD && term->args[1] == modulus)
                congruent =
                    ir_add(g, congruent, ir_times(g, ir_sub(g, term->args[0], term), difference->factors[other]));
        }
        ir_node *remainder = ir_is_wild(congruent) ? congruent : ir_mod(g, congruent, modulus);
        if (remainder->op == IR_CONST && remainder->value.i)
            return true;
    }
    return false;
}

bool dependence_may_meet(const dependence_reader *reader, ir_node *const *subscripts, const step *writer,
                         const step_store *store)
{
    call *c = reader->c;
    ir_graph *g = c->graph;
    meeting m = pose(c, subscripts, writer, store);
    solve(&m);
    list_each (difference, m.differences) {
        if (has_remainder(g, *difference))
            return false;
        list_push(c->pool, &m.conditions, ir_eq(g, *difference, ir_index(g, 0)));
    }
    const ir_facts *known = dependence_facts(reader, subscripts, store->array->rank);
    list_each (condition, m.conditions) {
        if (ir_proves(g, known, ir_not(g, *condition)))
            return false;
        known = ir_assume(g, known, *condition);
    }
    return true;
}
