/* Follows values backwards from subscripts and bounds, through the arrays that hold them on the way. */
#include "ir/array/steering.h"

#include "ir/value/walk.h"

typedef struct search {
    arena *pool;
    const ir_kernel *kernel;
    ir_map scanned, steers;
    bool *arrays; /* by number */
    bool has_grown;
} search;

static void mark(search *s, ir_node *node)
{
    if (ir_map_get(&s->steers, node))
        return;
    ir_map_put(&s->steers, node, node);
    if (node->op == IR_READ) {
        bool *steers = &s->arrays[((const ir_array *)node->ref)->number];
        s->has_grown |= !*steers;
        *steers = true;
        return;
    }
    /* A condition only chooses between values that come from elsewhere. */
    for (int k = node->op == IR_SELECT; k < node->arg_count; k++)
        mark(s, node->args[k]);
}

static void mark_range(search *s, const ir_range *range)
{
    mark(s, range->lo);
    mark(s, range->hi);
}

static void scan_value(search *s, ir_node *root)
{
    ir_nodes order = {0};
    ir_collect(root, &s->scanned, &order);
    list_each (each, order) {
        ir_node *node = *each;
        for (int k = 0; node->op == IR_READ && k < node->arg_count; k++)
            mark(s, node->args[k]);
        if (node->op == IR_FOLD) {
            ir_fold fold = ir_fold_of(s->pool, node);
            list_each (range, fold.ranges)
                mark_range(s, range);
        } else if (node->op == IR_LOOP) {
            ir_loop loop = ir_loop_of(node);
            mark_range(s, &loop.range);
        }
    }
}

static void scan_store(search *s, const ir_store *store)
{
    scan_value(s, store->value);
    for (int axis = 0; store->array && axis < store->array->rank; axis++) {
        mark(s, store->subscripts[axis]);
        scan_value(s, store->subscripts[axis]);
    }
    if (store->array && s->arrays[store->array->number])
        mark(s, store->value);
}

static void scan_statements(search *s, const ir_statements *statements)
{
    for (int k = statements->count - 1; k >= 0; k--) {
        const ir_statement *statement = statements->items[k];
        list_each (range, statement->ranges) {
            mark_range(s, range);
            scan_value(s, range->lo);
            scan_value(s, range->hi);
        }
        scan_statements(s, &statement->body);
        if (statement->kind != IR_ASSIGN)
            continue;
        scan_value(s, statement->condition);
        list_each (store, statement->stores)
            scan_store(s, store);
    }
}

void steering_mark_parameters(arena *pool, ir_kernel *kernel)
{
    search s = {pool, kernel, {.pool = pool}, {.pool = pool}, arena_array(pool, bool, kernel->arrays.count), true};
    list_each (array, kernel->arrays)
        for (int axis = 0; axis < (*array)->rank; axis++)
            mark(&s, (*array)->extents[axis]);
    while (s.has_grown) {
        s.has_grown = false;
        scan_statements(&s, &kernel->body);
    }
    list_each (parameter, kernel->parameters)
        parameter->steers = parameter->array ? s.arrays[parameter->array->number]
                                             : kernel->group_text || ir_map_get(&s.steers, parameter->parts[0]);
}
