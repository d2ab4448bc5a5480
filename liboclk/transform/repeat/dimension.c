/* A dimension matches one index of each step with one axis of each array that is written. It starts from one axis, and
 * spreads: a step is placed by an array that has an axis, and gives an axis to the arrays that it writes. Finding one
 * proves nothing. Each rewrite then looks at how far the accesses are from their own points. */
#include "transform/repeat/region.h"

const array_axis *dimension_axis(const dimension *along, const step_array *array)
{
    list_each (known, along->axes)
        if (known->array == array)
            return known;
    return NULL;
}

ir_node *dimension_position(call *c, const dimension *along, const region_access *access)
{
    const array_axis *known = dimension_axis(along, access->array);
    if (!known || ir_is_wild(access->subscripts[known->axis]))
        return NULL;
    return ir_sub(c->graph, access->subscripts[known->axis], known->offset);
}

static placement place_at(call *c, const step *work, ir_node *position)
{
    if (!position || call_is_uniform(c, position))
        return (placement){position, NULL};
    list_each (range, work->ranges) {
        int64_t factor = index_factor(c, position, range->index);
        if ((factor == 1 || factor == -1) && !ir_is_wild(range->lo) && !ir_is_wild(range->hi) &&
            call_is_uniform(c, ir_sub(c->graph, position, ir_times(c->graph, range->index, factor))))
            return (placement){position, range->index};
    }
    return (placement){0};
}

/* The axis on which the access moves with a place that has an index; or -1. */
static int moving_axis(call *c, const region_access *access, placement place)
{
    for (int axis = 0; place.index && axis < access->array->rank; axis++)
        if (!ir_is_wild(access->subscripts[axis]) &&
            call_is_uniform(c, ir_sub(c->graph, access->subscripts[axis], place.position)))
            return axis;
    return -1;
}

static bool add_axis(call *c, dimension *along, const region_access *access, placement place, bool with_offsets)
{
    int axis = dimension_axis(along, access->array) ? -1 : moving_axis(c, access, place);
    if (axis < 0)
        return false;
    ir_node *offset = with_offsets ? ir_sub(c->graph, access->subscripts[axis], place.position) : ir_index(c->graph, 0);
    list_push(c->pool, &along->axes, (array_axis){access->array, axis, offset});
    return true;
}

/* Returns whether it found anything new. */
static bool spread_forwards(const region *r, dimension *along, int leaf, bool with_offsets)
{
    call *c = r->c;
    step *work = r->leaves.items[leaf].work;
    region_accesses accesses = region_accesses_of(c, work);
    placement *place = &along->places[leaf], before = *place;
    bool has_grown = false;
    list_each (access, accesses) {
        placement own = place_at(c, work, dimension_position(c, along, access));
        if (!place->position && (own.index || !access->read))
            *place = own;
    }
    list_each (access, accesses)
        has_grown |= !access->read && add_axis(c, along, access, *place, with_offsets);
    if (place->index && !with_offsets && dimension_position(c, along, accesses.items))
        *place = place_at(c, work, dimension_position(c, along, accesses.items));
    return has_grown || (place->position && !before.position);
}

/* An array whose writer reads nothing with an axis gets one from its readers, if they all agree. */
static bool spread_backwards(const region *r, dimension *along, const step_array *array, bool with_offsets)
{
    region_access first = {0};
    placement first_place = {0};
    for (int leaf = 0; leaf < r->leaves.count && !dimension_axis(along, array); leaf++) {
        region_accesses accesses = region_accesses_of(r->c, r->leaves.items[leaf].work);
        list_each (access, accesses) {
            if (access->array != array || !access->read || !along->places[leaf].index)
                continue;
            if (moving_axis(r->c, access, along->places[leaf]) < 0)
                return false;
            first = *access;
            first_place = along->places[leaf];
        }
    }
    return first.array && add_axis(r->c, along, &first, first_place, with_offsets);
}

static dimension follow(const region *r, const step_array *array, int axis, bool with_offsets)
{
    dimension along = {.places = arena_array(r->c->pool, placement, r->leaves.count)};
    list_push(r->c->pool, &along.axes, (array_axis){array, axis, ir_index(r->c->graph, 0)});
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int leaf = 0; leaf < r->leaves.count; leaf++)
            has_grown |= spread_forwards(r, &along, leaf, with_offsets);
        list_each (leaf, r->leaves)
            list_each (store, leaf->work->stores)
                has_grown = has_grown || (store->array && spread_backwards(r, &along, store->array, with_offsets));
    }
    return along;
}

dimensions dimensions_of(const region *r, bool with_offsets)
{
    dimensions found = {0};
    const step_array *seed = NULL;
    double most = -1;
    list_each (leaf, r->leaves) {
        const step_array *target = leaf->work->stores.items->array;
        /* A `let` may start anywhere, so it is a last resort. */
        double cost = target && !target->is_let ? leaf->runs * step_total_cost(r->c, leaf->work) : 0;
        seed = target && cost > most ? target : seed;
        most = target && cost > most ? cost : most;
    }
    for (int axis = 0; seed && axis < seed->rank; axis++)
        list_push(r->c->pool, &found, follow(r, seed, axis, with_offsets));
    return found;
}

/* The positions that a step has, from lo below hi. */
static ir_range span_of(call *c, const step *work, placement place)
{
    ir_graph *g = c->graph;
    if (!place.index)
        return (ir_range){NULL, place.position, ir_plus(g, place.position, 1)};
    const ir_range *range = &work->ranges.items[step_range_position(&work->ranges, place.index)];
    ir_node *hi = ir_is_int(range->lo, 0) ? index_unclamped(range->hi) : range->hi;
    ir_node *first = ir_replace(g, place.position, place.index, range->lo);
    ir_node *last = ir_replace(g, place.position, place.index, ir_plus(g, hi, -1));
    bool rises = index_factor(c, place.position, place.index) > 0;
    return (ir_range){NULL, rises ? first : last, ir_plus(g, rises ? last : first, 1)};
}

bool dimension_bounds(const region *r, const dimension *along, ir_node **lo, ir_node **hi)
{
    ir_graph *g = r->c->graph;
    bool has_index = false;
    *lo = *hi = NULL;
    for (int k = 0; k < r->leaves.count; k++) {
        const region_leaf *leaf = &r->leaves.items[k];
        if (!along->places[k].position)
            continue;
        ir_range span = span_of(r->c, leaf->work, along->places[k]);
        ir_node *least = leaf_bound(r, leaf, span.lo, false), *most = leaf_bound(r, leaf, span.hi, true);
        if (!least || !most)
            return false;
        *lo = *lo ? ir_min(g, *lo, least) : least;
        *hi = *hi ? ir_max(g, *hi, most) : most;
        has_index |= along->places[k].index != NULL;
    }
    return has_index;
}

placement step_restrict(call *c, step *work, placement place, ir_node *lo, ir_node *hi)
{
    ir_graph *g = c->graph;
    if (!place.index) {
        work->condition = ir_and(g, work->condition, lo ? ir_le(g, lo, place.position) : ir_bool(g, true));
        work->condition = ir_and(g, work->condition, hi ? ir_lt(g, place.position, hi) : ir_bool(g, true));
        work->reads = (ir_nodes){0};
        return place;
    }
    ir_range span = span_of(c, work, place);
    ir_range kept =
        step_range(c, place.index->name, lo ? ir_max(g, span.lo, lo) : span.lo, hi ? ir_min(g, span.hi, hi) : span.hi);
    ir_node *rest = ir_replace(g, place.position, place.index, ir_index(g, 0));
    work->ranges.items[step_range_position(&work->ranges, place.index)] = kept;
    step_replace(c, work, place.index,
                 ir_times(g, ir_sub(g, kept.index, rest), index_factor(c, place.position, place.index)));
    return (placement){kept.index, kept.index};
}
