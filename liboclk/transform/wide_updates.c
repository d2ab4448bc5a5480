/* An update gathers in its operator's type and converts once, so a narrower target is updated through a wide copy.
 * Where there are few points, the copy holds only the elements that they touch. Points with equal subscripts agree on
 * one of their number, the owner, and gather in its place:
 *
 *     t[ix[b], d] += g[b, d]    becomes    owner[ix[b]] = B;  owner[ix[b]] min= b
 *                                          wide[b, d] = t[ix[b], d]
 *                                          wide[owner[ix[b]], d] += g[b, d]
 *                                          t[ix[b], d] = wide[owner[ix[b]], d]
 *
 * With so few points that it is cheaper than that table, each searches for the first with its subscripts. */
#include "transform/transform.h"

#include <string.h>

enum { SPARSE = 4 }; /* elements of the target for each point */

static step *converting_copy(call *c, const step_array *to, const step_array *from, const step *work, const char *role)
{
    step *copy = step_over_array(c, to, work, role);
    step_store *store = &copy->stores.items[0];
    store->value = ir_cast(c->graph, to->type, step_read(c, from, store->subscripts));
    return copy;
}

static void widen_whole(call *c, step *work, const step_array *narrow, ir_type type, steps *before, steps *after)
{
    const step_array *wide =
        step_array_derive(c, narrow, "wide", "wider sums for", type, narrow->extents, narrow->rank);
    list_each (store, work->stores)
        if (store->array == narrow)
            store->array = wide;
    list_push(c->pool, before, converting_copy(c, wide, narrow, work, "widen"));
    list_push(c->pool, after, converting_copy(c, narrow, wide, work, "narrow"));
}

/* A store's subscripts, sorted into those that are each an index which nothing else needs, and the key. */
typedef struct keyed_store {
    ir_ranges free, keyed;
    ir_nodes key, key_extents;
    ir_node *position; /* of a point among the keyed ranges */
    ir_node *count;    /* of those points */
} keyed_store;

static bool is_free_axis(call *c, const step *work, const step_store *store, int axis, const ir_ranges *apart)
{
    ir_node *index = store->subscripts[axis];
    if (step_range_position(apart, index) < 0 || ir_depends(c->graph, work->condition, index))
        return false;
    for (int other = 0; other < store->array->rank; other++)
        if (other != axis && ir_depends(c->graph, store->subscripts[other], index))
            return false;
    return true;
}

static keyed_store find_key(call *c, const step *work, const step_store *store, const ir_ranges *apart)
{
    ir_graph *g = c->graph;
    keyed_store found = {.position = ir_index(g, 0), .count = ir_index(g, 1)};
    for (int axis = 0; axis < store->array->rank; axis++) {
        if (is_free_axis(c, work, store, axis, apart)) {
            list_push(c->pool, &found.free, apart->items[step_range_position(apart, store->subscripts[axis])]);
        } else {
            list_push(c->pool, &found.key, store->subscripts[axis]);
            list_push(c->pool, &found.key_extents, store->array->extents[axis]);
        }
    }
    list_each (range, work->ranges) {
        if (step_range_position(&found.free, range->index) >= 0)
            continue;
        list_push(c->pool, &found.keyed, *range);
        found.position = ir_add(g, ir_mul(g, found.position, range->hi), range->index);
        found.count = ir_mul(g, found.count, range->hi);
    }
    return found;
}

static step *step_over_points(call *c, const step *work, const ir_ranges *ranges, const char *role,
                              const step_array *array, ir_node *const *subscripts, ir_node *value)
{
    step *made = step_beside(c, work, role);
    list_each (range, *ranges)
        list_push(c->pool, &made->ranges, *range);
    made->condition = work->condition;
    step_store store = {.array = array, .value = ir_cast(c->graph, array->type, value)};
    for (int axis = 0; subscripts && axis < array->rank; axis++)
        store.subscripts[axis] = subscripts[axis];
    list_push(c->pool, &made->stores, store);
    return made;
}

static ir_node *first_with_key(call *c, const step *work, const keyed_store *own)
{
    ir_graph *g = c->graph;
    ir_map renamed = {.pool = c->pool};
    ir_fold search = {.op = ir_operator_simple(g, "min", (ir_op[]){IR_MIN}, (ir_type[]){IR_I64}, 1)};
    list_each (range, own->keyed) {
        list_push(c->pool, &search.ranges, step_range(c, "other", range->lo, range->hi));
        ir_map_put(&renamed, range->index, search.ranges.items[search.ranges.count - 1].index);
    }
    search.condition = ir_substitute(g, work->condition, &renamed);
    list_each (subscript, own->key)
        search.condition = ir_and(g, search.condition, ir_eq(g, ir_substitute(g, *subscript, &renamed), *subscript));
    search.values = (ir_node *[]){ir_cast(g, IR_I64, ir_substitute(g, own->position, &renamed))};
    return ir_part(g, ir_fold_node(g, &search), 0);
}

/* Adds the steps that find each point's owner, and returns the read of it. */
static ir_node *find_owner(call *c, const step *work, const keyed_store *own, steps *before)
{
    double points = call_estimate_points(c, own->keyed.items, own->keyed.count), keys = 1;
    list_each (extent, own->key_extents)
        keys *= (double)call_estimate(c, *extent, 1);
    bool searches = points * points <= keys;
    ir_node *const *place = searches ? &own->position : own->key.items;
    const step_array *owners =
        step_array_create(c, "owner", own->count->range.max <= INT32_MAX ? IR_I32 : IR_I64,
                          searches ? &own->count : own->key_extents.items, searches ? 1 : own->key.count);
    step *start = step_over_points(c, work, &own->keyed, "owner", owners, place,
                                   searches ? first_with_key(c, work, own) : own->count);
    start->may_collide = !searches;
    list_push(c->pool, before, start);
    if (!searches) {
        step *least = step_over_points(c, work, &own->keyed, "owner", owners, place, own->position);
        least->update = ir_operator_simple(c->graph, "min", (ir_op[]){IR_MIN}, &owners->type, 1);
        least->may_collide = true;
        least->points = points;
        list_push(c->pool, before, least);
    }
    return ir_cast(c->graph, IR_INDEX, step_read(c, owners, place));
}

static void widen_touched(call *c, step *work, step_store *store, ir_type type, const ir_ranges *apart, steps *before,
                          steps *after)
{
    ir_graph *g = c->graph;
    const step_array *narrow = store->array;
    keyed_store own = find_key(c, work, store, apart);
    ir_node *extents[IR_MAX_RANK] = {own.count}, *place[IR_MAX_RANK] = {own.position};
    for (int k = 0; k < own.free.count; k++) {
        extents[k + 1] = own.free.items[k].hi;
        place[k + 1] = own.free.items[k].index;
    }
    work->is_recut = true;
    const step_array *wide = step_array_derive(c, narrow, "wide", "wider sums for", type, extents, own.free.count + 1);
    list_push(c->pool, before,
              step_over_points(c, work, &work->ranges, "widen", wide, place, step_read(c, narrow, store->subscripts)));
    /* A key outside the target has no owner, and its terms are dropped. */
    step_array keys = {.rank = own.key.count};
    for (int axis = 0; axis < own.key_extents.count; axis++)
        keys.extents[axis] = own.key_extents.items[axis];
    place[0] =
        ir_select(g, step_array_contains(c, &keys, own.key.items), find_owner(c, work, &own, before), ir_index(g, -1));
    step *back =
        step_over_points(c, work, &work->ranges, "narrow", narrow, store->subscripts, step_read(c, wide, place));
    back->may_collide = true;
    list_push(c->pool, after, back);
    store->array = wide;
    memcpy(store->subscripts, place, sizeof place);
}

/* The steps that follow the update must see the subscripts and the condition that it saw. */
static bool touches_few(call *c, step *work, const step_store *store, const ir_ranges *apart)
{
    ir_nodes reads = step_nodes_of(c, work, IR_READ);
    list_each (other, work->stores) {
        if (other != store && other->array == store->array)
            return false;
        list_each (read, reads)
            if ((*read)->ref == other->array)
                return false;
    }
    keyed_store own = find_key(c, work, store, apart);
    return step_ranges_are_plain(c, &work->ranges) && own.key.count && own.keyed.count &&
           work->points * SPARSE <= (double)call_estimate(c, step_array_elements(c->graph, store->array), 0);
}

void steps_push_wide_update(call *c, steps *block, step *work, const ir_ranges *apart)
{
    steps after = {0};
    step original = *work;
    original.stores.items = arena_copy(c->pool, work->stores.items, (size_t)work->stores.count, sizeof(step_store));
    for (int k = 0; k < work->stores.count; k++) {
        step_store *store = &work->stores.items[k];
        ir_type type = work->update->left[k]->type;
        if (!store->array || store->array->type == type)
            continue;
        if (touches_few(c, &original, &original.stores.items[k], apart))
            widen_touched(c, work, store, type, apart, block, &after);
        else
            widen_whole(c, work, store->array, type, block, &after);
    }
    list_push(c->pool, block, work);
    list_each (copy, after)
        list_push(c->pool, block, *copy);
}
