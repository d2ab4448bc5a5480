/* Counting operations and bytes. A count that cannot be known is a NaN until the end. */
#include "tools/command/work.h"

#include "ir/value/walk.h"

#include <math.h>

static double range_length(arena *pool, const problem *p, const ir_range *range, const ir_nodes *rounds)
{
    ir_map seen = {.pool = pool};
    ir_nodes order = {0};
    ir_collect(range->lo, &seen, &order);
    ir_collect(range->hi, &seen, &order);
    list_each (node, order)
        if ((*node)->op >= IR_READ || ((*node)->op == IR_VAR && (*node)->slot == IR_NO_SLOT))
            return NAN;
    list_each (round, *rounds)
        if (ir_map_get(&seen, *round))
            return NAN;
    double lo = (double)ir_formula_run(ir_formula_create(pool, range->lo), p->slots).i;
    return fmax(0, (double)ir_formula_run(ir_formula_create(pool, range->hi), p->slots).i - lo);
}

typedef struct counter {
    arena *pool;
    const problem *p;
    ir_nodes rounds; /* the indices of repeats */
    ir_map seen;     /* in this statement */
    /* If not NULL, this walks along the assignments' host lines, and only those that are `line` count. */
    const int *host_line;
    int line;
} counter;

static double point_count(counter *c, const ir_ranges *ranges)
{
    double count = 1;
    list_each (range, *ranges)
        count *= range_length(c->pool, c->p, range, &c->rounds);
    return count;
}

static double count_value(counter *c, ir_node *node, bool is_gathered);

static double count_join(counter *c, const ir_operator *op)
{
    counter apart = {.pool = c->pool, .p = c->p, .rounds = c->rounds, .seen = {.pool = c->pool}};
    double flops = 0;
    for (int k = 0; k < op->count; k++)
        flops += count_value(&apart, op->results[k], true);
    return flops;
}

static double count_fold(counter *c, const ir_node *node)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    double flops = count_join(c, fold.op);
    for (int k = 0; k < fold.op->count; k++)
        flops += count_value(c, fold.values[k], true);
    if (flops == 0)
        return 0;
    return ir_is_true(fold.condition) ? flops * point_count(c, &fold.ranges) : NAN;
}

static double count_value(counter *c, ir_node *node, bool is_gathered)
{
    if (ir_map_get(&c->seen, node))
        return 0;
    ir_map_put(&c->seen, node, node);
    if (node->op == IR_FOLD)
        return count_fold(c, node);
    if (node->op == IR_LOOP)
        return NAN;
    bool counts = is_gathered && ir_type_is_float(node->type) && node->op > IR_ABS && node->op <= IR_FMA;
    double flops = !counts ? 0 : node->op == IR_FMA ? 2 : 1;
    for (int k = 0; k < node->arg_count; k++)
        flops += count_value(c, node->args[k], is_gathered);
    return flops;
}

static double count_statements(counter *c, const ir_statements *statements)
{
    double total = 0;
    list_each (each, *statements) {
        const ir_statement *statement = *each;
        if (statement->kind == IR_ASSIGN && c->host_line && *c->host_line++ != c->line)
            continue;
        c->seen = (ir_map){.pool = c->pool};
        if (statement->flags)
            return NAN;
        if (statement->kind == IR_REPEAT)
            list_push(c->pool, &c->rounds, statement->ranges.items->index);
        double flops = statement->update ? count_join(c, statement->update) : count_statements(c, &statement->body);
        list_each (store, statement->stores)
            flops += count_value(c, store->value, statement->update != NULL);
        if (flops != 0 && statement->kind == IR_ASSIGN && !ir_is_true(statement->condition))
            return NAN;
        total += flops == 0 ? 0 : flops * point_count(c, &statement->ranges);
    }
    return total;
}

double work_line_flops(arena *pool, const problem *p, const int *host_lines, int line)
{
    counter c = {.pool = pool, .p = p, .host_line = host_lines, .line = line};
    double flops = count_statements(&c, &p->kernel->body);
    return isnan(flops) ? 0 : flops;
}

double work_flops(arena *pool, const problem *p)
{
    return work_line_flops(pool, p, NULL, 0);
}

static void mark_reads(ir_map *seen, const ir_statements *statements, bool *is_read)
{
    list_each (each, *statements) {
        const ir_statement *statement = *each;
        ir_nodes order = {0};
        list_each (store, statement->stores) {
            ir_collect(store->value, seen, &order);
            if (store->array && statement->update)
                is_read[store->array->number] = true;
        }
        list_each (node, order)
            if ((*node)->op == IR_READ)
                is_read[((const ir_array *)(*node)->ref)->number] = true;
        mark_reads(seen, &statement->body, is_read);
    }
}

double work_bytes(arena *pool, const problem *p)
{
    bool *is_read = arena_array(pool, bool, p->kernel->arrays.count);
    mark_reads(&(ir_map){.pool = pool}, &p->kernel->body, is_read);
    double bytes = 0;
    for (int k = 0; k < p->count; k++) {
        const ir_array *array = p->kernel->parameters.items[k].array;
        if (array)
            bytes += (array->role == IR_ROLE_INOUT && is_read[array->number] ? 2 : 1) * (double)p->arrays[k].bytes;
    }
    return bytes;
}
