#include "ir/step/call.h"

#include "ir/value/index.h"
#include "ir/value/interval.h"

#include <math.h>
#include <stdio.h>

enum { EXACT_SIZES = 32, FINE_SIZES = 128, FINE_SIZE_STEP = 8, TYPICAL_LOADED_EXTENT = 16, ALIGNED_ELEMENTS = 4 };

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
        .class_slots = arena_copy(pool, request->calls ? request->calls->typical : request->slots,
                                  (size_t)kernel->slot_count, sizeof(ir_value)),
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
    if (call_is_general(c))
        call_explain(c, "the call is tiny, so it shares one program with such calls of any sizes and strides");
    else if (request->calls && request->calls->kind == CALLS_SIMILAR)
        call_explain(c, "the call is small, so it shares a program with calls of other sizes");
    return c;
}

bool call_is_general(const call *c)
{
    return c->request->calls && c->request->calls->kind == CALLS_GENERAL;
}

static bool is_over_ranges(const call *c)
{
    return c->request->calls && c->request->calls->kind == CALLS_IN_RANGES;
}

/* NULL unless the slot varies among the calls that the list is for. */
static const slot_bounds *bounds_of(const call *c, int slot)
{
    const call_set *calls = c->request->calls;
    bool is_kernels = slot != IR_NO_SLOT && slot < c->request->kernel->slot_count;
    return calls && is_kernels && calls->bounds[slot].multiple ? &calls->bounds[slot] : NULL;
}

ir_interval call_size_range(const call *c, int slot, int64_t limit, int64_t beyond)
{
    const slot_bounds *bounds = bounds_of(c, slot);
    int64_t value = c->request->slots[slot].i;
    ir_interval range = bounds ? (ir_interval){bounds->least, bounds->greatest} : (ir_interval){value, value};
    if (range.max <= 1)
        return range;
    return (ir_interval){int_min(range.min, 2), range.max <= limit ? limit : beyond};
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
    if (node->op == IR_CONST || call_is_general(c))
        return node->op == IR_CONST;
    if (ir_map_get(&c->fixed, node))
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

/* A uniform node whose interval is that over all the list's calls: each slot that varies becomes a variable with its
 * bounds, and each other one its value in `slots`. NULL if none varies. */
static ir_node *over_all_calls(call *c, ir_node *node, const ir_value *slots)
{
    if (!c->request->calls)
        return NULL;
    ir_nodes nodes = nodes_under(c, node);
    ir_map leaves = {.pool = c->pool};
    bool varies = false;
    list_each (each, nodes) {
        ir_node *leaf = *each;
        if (leaf->op != IR_VAR || leaf->slot == IR_NO_SLOT || leaf->slot >= c->request->kernel->slot_count)
            continue;
        const slot_bounds *bounds = bounds_of(c, leaf->slot);
        varies |= bounds != NULL;
        ir_node *value = ir_const(c->graph, leaf->type, slots[leaf->slot]);
        if (bounds && bounds->least < bounds->greatest)
            value = ir_cast(
                c->graph, leaf->type,
                ir_index_var(c->graph, leaf->name, (ir_interval){bounds->least, bounds->greatest}, bounds->multiple));
        ir_map_put(&leaves, leaf, value);
    }
    return varies ? ir_substitute(c->graph, node, &leaves) : NULL;
}

/* A bound on a float that is made of indices, as the test for narrow indices is. */
static double greatest_magnitude(const ir_node *node)
{
    if (!ir_type_is_float(node->type))
        return fmax(fabs((double)node->range.min), fabs((double)node->range.max));
    switch (node->op) {
    case IR_CONST: return fabs(node->value.f);
    case IR_ABS:
    case IR_CAST: return greatest_magnitude(node->args[0]);
    case IR_ADD: return greatest_magnitude(node->args[0]) + greatest_magnitude(node->args[1]);
    case IR_MUL: return greatest_magnitude(node->args[0]) * greatest_magnitude(node->args[1]);
    case IR_MAX: return fmax(greatest_magnitude(node->args[0]), greatest_magnitude(node->args[1]));
    default: return INFINITY;
    }
}

static bool always_holds(call *c, ir_node *condition)
{
    if (condition->op == IR_LT && condition->args[1]->op == IR_CONST && condition->args[1]->type == IR_F64)
        return greatest_magnitude(condition->args[0]) < condition->args[1]->value.f;
    return ir_proves(c->graph, NULL, condition);
}

static void add_guard(call *c, ir_node *guard)
{
    if (!ir_is_true(guard) && !ir_map_get(&c->guarded, guard)) {
        ir_map_put(&c->guarded, guard, guard);
        list_push(c->pool, &c->list->guards, ir_formula_create(c->pool, guard));
    }
}

static ir_node *and_aligned(call *c, ir_node *others, int slot)
{
    ir_graph *g = c->graph;
    ir_node *value = ir_in_slot(ir_index_var(g, "value", IR_UNBOUNDED, 1), slot);
    return ir_and(g, others, ir_eq(g, ir_mod(g, value, ir_index(g, ALIGNED_ELEMENTS)), ir_index(g, 0)));
}

/* GPU style asks of each size and stride whether it allows aligned vectors, and each mix of answers is another program.
 * Similar calls get their answers only if all their slight sizes are aligned. */
static bool withholds_alignment(call *c, ir_node *condition)
{
    const ir_node *rest = condition->op == IR_EQ ? condition->args[condition->args[0]->op == IR_CONST] : condition;
    if (!c->request->calls || c->request->calls->kind != CALLS_SIMILAR || c->style != STYLE_GPU || rest->op != IR_MOD ||
        rest->args[1]->range.max > 2 * ALIGNED_ELEMENTS || !call_is_fixed(c, condition))
        return false;
    if (!c->all_aligned) {
        const ir_kernel *kernel = c->request->kernel;
        c->all_aligned = ir_bool(c->graph, true);
        list_each (size, kernel->sizes)
            if (bounds_of(c, (*size)->slot))
                c->all_aligned = and_aligned(c, c->all_aligned, (*size)->slot);
    }
    return !call_assume(c, c->all_aligned);
}

bool call_assume(call *c, ir_node *condition)
{
    if (condition != c->all_aligned && withholds_alignment(c, condition))
        return false;
    bool holds = call_value(c, condition) != 0;
    ir_node *throughout = is_over_ranges(c) ? over_all_calls(c, condition, c->request->slots) : NULL;
    if (throughout && !(holds && always_holds(c, throughout)))
        return false;
    add_guard(c, holds ? condition : ir_not(c->graph, condition));
    return holds;
}

ir_node *call_trivial_extent(call *c, ir_node *extent)
{
    ir_graph *g = c->graph;
    ir_node *value = ir_index(g, call_value(c, extent));
    if (call_is_general(c) && c->request->calls->may_be_empty)
        return extent->op == IR_CONST && value->value.i < 2 ? extent : NULL;
    ir_node *least_varying = ir_index(g, call_is_general(c) ? 1 : 2);
    if (call_assume(c, ir_lt(g, extent, least_varying)) && call_assume(c, ir_eq(g, extent, value)))
        return value;
    ir_node *has_elements = ir_lt(g, ir_index(g, 0), extent);
    if (is_over_ranges(c) && !call_assume(c, has_elements)) {
        add_guard(c, has_elements);
        c->list->needs_elements = true;
    }
    return NULL;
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

/* A length such as N - M is not greatest where the sizes are, and a long sum must not pass for a short one. */
static int64_t estimate_length(call *c, ir_node *length)
{
    int64_t typical = call_estimate(c, length, TYPICAL_LOADED_EXTENT);
    bool is_compound = c->request->calls && length->arg_count && call_is_fixed(c, length);
    ir_node *bounded = is_compound ? over_all_calls(c, length, c->class_slots) : NULL;
    return bounded && bounded->range.max < IR_MAX_EXTENT ? int_max(typical, bounded->range.max) : typical;
}

double call_estimate_points(call *c, const ir_range *ranges, int count)
{
    double points = 1;
    for (int k = 0; k < count; k++) {
        int64_t extent = estimate_length(c, ir_sub(c->graph, ranges[k].hi, ranges[k].lo));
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
