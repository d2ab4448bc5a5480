/* Making and inspecting steps. */
#include "ir/step/step.h"

#include "ir/value/index.h"

#include <math.h>
#include <string.h>

enum { SCRATCH_ALIGN_BYTES = 256 };

step_array *step_array_create(call *c, const char *name, ir_type type, ir_node *const *extents, int rank)
{
    step_array *array = arena_new(c->pool, step_array);
    *array = (step_array){.name = name, .number = c->array_count++, .type = type, .rank = rank, .parameter = -1};
    array->offset = call_add_slot(c, arena_format(c->pool, "%s_offset", name), (ir_interval){0, INT64_C(1) << 56},
                                  SCRATCH_ALIGN_BYTES / ir_type_bytes(type));
    ir_node *stride = ir_index(c->graph, 1);
    for (int axis = rank - 1; axis >= 0; axis--) {
        array->extents[axis] = extents[axis];
        array->strides[axis] = stride;
        array->is_empty |= ir_is_int(extents[axis], 0);
        stride = ir_mul(c->graph, stride, extents[axis]);
    }
    return array;
}

step_array *step_array_derive(call *c, const step_array *source, const char *suffix, const char *purpose, ir_type type,
                              ir_node *const *extents, int rank)
{
    step_array *array = step_array_create(c, arena_format(c->pool, "%s_%s", source->name, suffix), type, extents, rank);
    array->purpose = source->purpose ? arena_format(c->pool, "%s %s", purpose, source->purpose) : NULL;
    return array;
}

ir_node *step_array_elements(ir_graph *g, const step_array *array)
{
    ir_node *elements = ir_index(g, 1);
    for (int axis = 0; axis < array->rank; axis++)
        elements = ir_mul(g, elements, array->extents[axis]);
    return elements;
}

double step_target_elements(call *c, const step *work)
{
    double elements = 0;
    list_each (store, work->stores)
        if (store->array)
            elements += (double)call_estimate(c, step_array_elements(c->graph, store->array), 1);
    return fmax(elements, 1);
}

ir_node *step_read(call *c, const step_array *array, ir_node *const *subscripts)
{
    if (array->is_empty)
        return ir_const(c->graph, array->type, (ir_value){0});
    return ir_opaque(c->graph, IR_READ, array->type, array, 0, subscripts, array->rank);
}

static ir_node *flat_offset(ir_graph *g, const step_array *array, ir_node *const *subscripts)
{
    ir_node *offset = array->offset;
    for (int axis = 0; axis < array->rank; axis++)
        offset = ir_add(g, offset, ir_mul(g, subscripts[axis], array->strides[axis]));
    return offset;
}

ir_node *step_fetch(call *c, const step_array *array, ir_node *const *subscripts, ir_node *gate)
{
    if (ir_is_false(gate))
        return ir_const(c->graph, array->type, (ir_value){0});
    ir_node *args[] = {flat_offset(c->graph, array, subscripts), gate};
    return ir_opaque(c->graph, IR_FETCH, array->type, array, 0, args, COUNT_OF(args));
}

step_store step_flat_store(call *c, const step_array *array, ir_node *const *subscripts, ir_node *value)
{
    ir_node *offset = flat_offset(c->graph, array, subscripts);
    return (step_store){.array = array, .offset = offset, .gate = ir_bool(c->graph, true), .value = value};
}

ir_node *step_array_contains(call *c, const step_array *array, ir_node *const *subscripts)
{
    ir_graph *g = c->graph;
    ir_node *inside = ir_bool(g, !array->is_empty);
    for (int axis = 0; axis < array->rank; axis++) {
        inside = ir_and(g, inside, ir_le(g, ir_index(g, 0), subscripts[axis]));
        inside = ir_and(g, inside, ir_lt(g, subscripts[axis], array->extents[axis]));
    }
    return inside;
}

ir_range step_range(call *c, const char *name, ir_node *lo, ir_node *hi)
{
    ir_interval values = {lo->range.min, hi->range.max == INT64_MAX ? INT64_MAX : hi->range.max - 1};
    /* An index with one value or none would fold away, and take with it the sign that a read is inside its loop. */
    if (values.max <= values.min)
        values.max = values.min + 1;
    ir_range range = {ir_index_var(c->graph, name, values, 1), lo, hi};
    call_note_range(c, &range);
    return range;
}

bool step_range_is_plain(call *c, const ir_range *range)
{
    return ir_is_int(range->lo, 0) && range->hi->range.max < INT64_C(1) << 62 && call_is_uniform(c, range->hi);
}

bool step_ranges_are_plain(call *c, const ir_ranges *ranges)
{
    list_each (range, *ranges)
        if (!step_range_is_plain(c, range))
            return false;
    return true;
}

const char *step_needs_plain_nest(call *c, step *work)
{
    if (work->update)
        return "it updates elements that several points may share";
    if (work->may_collide && work->stores.count > 1)
        return "several points may store parts of one tuple";
    list_each (range, work->ranges)
        if (!step_range_is_plain(c, range))
            return arena_format(c->pool, "the range of %s depends on other indices or on memory", range->index->name);
    return NULL;
}

int step_range_position(const ir_ranges *ranges, const ir_node *index)
{
    for (int k = 0; k < ranges->count; k++)
        if (ranges->items[k].index == index)
            return k;
    return -1;
}

ir_node *ranges_points(ir_graph *g, const ir_range *ranges, int count)
{
    ir_node *points = ir_index(g, 1);
    for (int k = 0; k < count; k++)
        points = ir_mul(g, points, ir_max(g, ranges[k].hi, ir_index(g, 0)));
    return points;
}

ir_ranges ranges_of_one(call *c, ir_range range)
{
    return (ir_ranges){arena_copy(c->pool, &range, 1, sizeof range), 1, 1};
}

void ranges_sort_by_falling_keys(ir_ranges *ranges, int64_t *keys)
{
    for (int k = 1; k < ranges->count; k++) {
        for (int at = k; at > 0 && keys[at - 1] < keys[at]; at--) {
            ir_range range = ranges->items[at];
            int64_t key = keys[at];
            ranges->items[at] = ranges->items[at - 1];
            keys[at] = keys[at - 1];
            ranges->items[at - 1] = range;
            keys[at - 1] = key;
        }
    }
}

bool step_varies(call *c, const ir_node *node, const ir_range *ranges, int count)
{
    for (int k = 0; k < count; k++)
        if (ir_depends(c->graph, node, ranges[k].index))
            return true;
    return false;
}

step *step_beside(call *c, const step *from, const char *role)
{
    step *work = arena_new(c->pool, step);
    *work = (step){.kind = IR_ASSIGN,
                   .line = from->line,
                   .statement = from->statement,
                   .role = role,
                   .is_recut = from->is_recut,
                   .sets_gate = from->sets_gate,
                   .condition = ir_bool(c->graph, true)};
    return work;
}

step *step_over_array(call *c, const step_array *array, const step *from, const char *role)
{
    step *work = step_beside(c, from, role);
    step_store store = {.array = array};
    for (int axis = 0; axis < array->rank; axis++) {
        ir_range range = step_range(c, arena_format(c->pool, "i%d", axis), ir_index(c->graph, 0), array->extents[axis]);
        list_push(c->pool, &work->ranges, range);
        store.subscripts[axis] = range.index;
    }
    list_push(c->pool, &work->stores, store);
    return work;
}

typedef LIST(ir_node **) places;

static void add_place(call *c, places *found, ir_node **place)
{
    if (*place)
        list_push(c->pool, found, place);
}

static places places_of(call *c, step *work)
{
    places found = {0};
    list_each (range, work->ranges) {
        add_place(c, &found, &range->lo);
        add_place(c, &found, &range->hi);
    }
    add_place(c, &found, &work->condition);
    list_each (store, work->stores) {
        for (int axis = 0; axis < IR_MAX_RANK; axis++)
            add_place(c, &found, &store->subscripts[axis]);
        add_place(c, &found, &store->offset);
        add_place(c, &found, &store->gate);
        add_place(c, &found, &store->element);
        add_place(c, &found, &store->value);
    }
    return found;
}

ir_nodes step_roots(call *c, step *work)
{
    places found = places_of(c, work);
    ir_nodes roots = {0};
    list_each (place, found)
        list_push(c->pool, &roots, **place);
    return roots;
}

static void collect_step(call *c, step *work, ir_map *seen, ir_nodes *order)
{
    places found = places_of(c, work);
    list_each (place, found)
        ir_collect(**place, seen, order);
    list_each (inner, work->body)
        collect_step(c, *inner, seen, order);
}

ir_nodes step_nodes(call *c, step *work)
{
    ir_map seen = {.pool = c->pool};
    ir_nodes order = {0};
    collect_step(c, work, &seen, &order);
    return order;
}

static ir_nodes keep_only(ir_nodes nodes, ir_op op)
{
    int kept = 0;
    list_each (node, nodes)
        if ((*node)->op == op)
            nodes.items[kept++] = *node;
    nodes.count = kept;
    return nodes;
}

ir_nodes step_nodes_of(call *c, step *work, ir_op op)
{
    return keep_only(step_nodes(c, work), op);
}

ir_nodes nodes_of(call *c, ir_node *root, ir_op op)
{
    ir_map seen = {.pool = c->pool};
    ir_nodes order = {0};
    ir_collect(root, &seen, &order);
    return keep_only(order, op);
}

void step_substitute(call *c, step *work, ir_map *map)
{
    places found = places_of(c, work);
    list_each (place, found)
        **place = ir_substitute(c->graph, **place, map);
    work->reads = (ir_nodes){0};
}

bool step_does_nothing(const step *work)
{
    if (ir_is_false(work->condition))
        return true;
    list_each (range, work->ranges)
        if (range->hi->range.max <= range->lo->range.min)
            return true;
    list_each (store, work->stores)
        if (store->array && !store->array->is_empty)
            return false;
    return true;
}

bool step_writes(const step *work, const step_array *array)
{
    list_each (store, work->stores)
        if (store->array == array)
            return true;
    list_each (inner, work->body)
        if (step_writes(*inner, array))
            return true;
    return false;
}

ir_nodes step_all_reads(call *c, step *work)
{
    if (!work->reads.items)
        work->reads = step_nodes_of(c, work, IR_READ);
    return work->reads;
}

bool step_reads(call *c, step *work, const step_array *array)
{
    ir_nodes reads = work->kind == IR_REPEAT ? (ir_nodes){0} : step_all_reads(c, work);
    list_each (read, reads)
        if ((*read)->ref == array)
            return true;
    list_each (inner, work->body)
        if (step_reads(c, *inner, array))
            return true;
    return array && work->flags == array;
}

bool step_reads_own_element(const step *work, const ir_node *read)
{
    list_each (store, work->stores)
        if (store->array == read->ref &&
            (!read->arg_count || !memcmp(store->subscripts, read->args, (size_t)read->arg_count * sizeof(ir_node *))))
            return true;
    return false;
}
