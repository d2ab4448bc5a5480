#include "ir/step/call.h"

#include "ir/value/index.h"

#include <stdio.h>

enum { EXACT_SIZES = 32, FINE_SIZES = 128, FINE_SIZE_STEP = 8, TYPICAL_LOADED_EXTENT = 16 };

int64_t size_class(int64_t size)
{
    if (size <= EXACT_SIZES)
        return size;
    if (size <= FINE_SIZES)
        return (size + FINE_SIZE_STEP - 1) / FINE_SIZE_STEP * FINE_SIZE_STEP;
    for (int64_t power = FINE_SIZES; power < INT64_C(1) << 62; power *= 2) {
        if (size <= power + power / 2)
            return power + power / 2;
        if (size <= 2 * power)
            return 2 * power;
    }
    return INT64_MAX;
}

static void round_to_class(ir_value *slot)
{
    if (slot->i != INT64_MIN)
        slot->i = slot->i < 0 ? -size_class(-slot->i) : size_class(slot->i);
}

call *call_create(arena *pool, const compile_request *request)
{
    const ir_kernel *kernel = request->kernel;
    call *c = arena_new(pool, call);
    *c = (call){
        .pool = pool,
        .graph = ir_graph_create(pool),
        .request = request,
        .target = request->target,
        .list = arena_new(pool, launch_list),
        .class_slots = arena_copy(pool, request->slots, (size_t)kernel->slot_count, sizeof(ir_value)),
        .fixed = {.pool = pool},
        .typical = {.pool = pool},
        .guarded = {.pool = pool},
        .free_variables = {.pool = pool},
    };
    c->steps = &c->list->steps;
    c->list->slot_count = kernel->slot_count;
    list_each (size, kernel->sizes)
        round_to_class(&c->class_slots[(*size)->slot]);
    list_each (parameter, kernel->parameters)
        if (!parameter->array && ir_type_is_integer(parameter->type))
            round_to_class(&c->class_slots[parameter->parts[0]->slot]);
    return c;
}

ir_node *call_add_slot(call *c, const char *name, ir_interval range, int64_t multiple)
{
    return ir_in_slot(ir_index_var(c->graph, name, range, multiple), c->list->slot_count++);
}

static ir_nodes nodes_under(call *c, ir_node *node)
{
    ir_map seen = {.pool = c->pool};
    ir_nodes order = {0};
    ir_collect(node, &seen, &order);
    return order;
}

bool call_is_uniform(call *c, ir_node *node)
{
    ir_nodes nodes = nodes_under(c, node);
    list_each (each, nodes) {
        ir_op op = (*each)->op;
        if (op == IR_STEP || op >= IR_READ || (op == IR_VAR && (*each)->slot == IR_NO_SLOT))
            return false;
    }
    return true;
}

bool call_is_fixed(call *c, ir_node *node)
{
    if (node->op == IR_CONST || ir_map_get(&c->fixed, node))
        return true;
    if (node->arg_count == 0 || node->op >= IR_READ)
        return false;
    for (int k = 0; k < node->arg_count; k++)
        if (!call_is_fixed(c, node->args[k]))
            return false;
    ir_map_put(&c->fixed, node, node);
    return true;
}

int64_t call_value(call *c, ir_node *node)
{
    return ir_formula_run(ir_formula_create(c->pool, node), c->request->slots).i;
}

bool call_assume(call *c, ir_node *condition)
{
    bool holds = call_value(c, condition) != 0;
    ir_node *guard = holds ? condition : ir_not(c->graph, condition);
    if (!ir_is_true(guard) && !ir_map_get(&c->guarded, guard)) {
        ir_map_put(&c->guarded, guard, guard);
        list_push(c->pool, &c->list->guards, ir_formula_create(c->pool, guard));
    }
    return holds;
}

bool call_prefer(call *c, ir_node *condition)
{
    if (call_value(c, condition))
        return call_assume(c, condition);
    list_push(c->pool, &c->list->preferences, ir_formula_create(c->pool, ir_not(c->graph, condition)));
    return false;
}

bool call_assume_equal(call *c, ir_node *a, ir_node *b)
{
    return a == b || (call_is_fixed(c, a) && call_is_fixed(c, b) && call_assume(c, ir_eq(c->graph, a, b)));
}

void call_note_range(call *c, const ir_range *range)
{
    int64_t lo = call_estimate(c, range->lo, 0);
    int64_t hi = call_estimate(c, range->hi, TYPICAL_LOADED_EXTENT);
    ir_map_put(&c->typical, range->index, ir_index(c->graph, lo / 2 + hi / 2));
}

int64_t call_estimate(call *c, ir_node *node, int64_t unknown)
{
    ir_nodes nodes = nodes_under(c, node);
    ir_map typical = {.pool = c->pool};
    list_each (each, nodes) {
        ir_node *leaf = *each;
        ir_node *value = leaf->op == IR_VAR ? ir_map_get(&c->typical, leaf) : NULL;
        bool unbound = leaf->op == IR_VAR && (leaf->slot == IR_NO_SLOT || leaf->slot >= c->request->kernel->slot_count);
        if (value)
            ir_map_put(&typical, leaf, value);
        else if (unbound || leaf->op == IR_STEP || leaf->op >= IR_READ)
            return unknown;
    }
    if (typical.count)
        node = ir_substitute(c->graph, node, &typical);
    return ir_formula_run(ir_formula_create(c->pool, node), c->class_slots).i;
}

double call_estimate_points(call *c, const ir_range *ranges, int count)
{
    double points = 1;
    for (int k = 0; k < count; k++) {
        int64_t extent = call_estimate(c, ir_sub(c->graph, ranges[k].hi, ranges[k].lo), TYPICAL_LOADED_EXTENT);
        points *= extent > 0 ? (double)extent : 0;
    }
    return points;
}

int64_t call_estimate_stride(call *c, ir_node *offset, ir_node *index)
{
    ir_node *factor;
    ir_node *rest;
    if (!ir_split_linear(c->graph, offset, index, &factor, &rest))
        return CALL_IRREGULAR;
    int64_t stride = call_estimate(c, factor, CALL_IRREGULAR);
    return stride == INT64_MIN ? CALL_IRREGULAR : stride < 0 ? -stride : stride;
}

void call_explain(call *c, const char *format, ...)
{
    if (!c->request->explanation)
        return;
    char line[1000];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    text_format(c->request->explanation, "%s\n", line);
}
