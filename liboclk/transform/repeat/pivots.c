/* In an elimination, a round's points touch only their own lines and that round's pivot line. So a block of rounds runs
 * first on the panel of its own pivots, keeping each as it was when it was read. The other lines are then independent,
 * and each goes through the whole block while it is in cache. Every element sees the same operations in the same order.
 *
 *     repeat k in N { d[i, j] = min(d[i, j], d[i, k] + d[k, j]); }
 *
 *     repeat each block k0..k1 {
 *         repeat k in k0..k1 { kept[k - k0, j] = d[k, j];  d[i, j] = min(..., kept[k - k0, j]) for i in k0..k1; }
 *         repeat k in k0..k1 { d[i, j] = min(..., kept[k - k0, j]) for the other i; }
 *     }
 */
#include "transform/repeat/region.h"

#include <math.h>
#include <string.h>

enum { FEWEST_BLOCKS = 3, CPU_BLOCK_ROUNDS = 32, GPU_BLOCK_ROUNDS = 8, LEAST_ROUND_OPERATIONS = 1 << 13 };

/* The line that some access has in common with no point of its own step, if it moves by 1 each round. */
static ir_node *find_pivot(const region *r, const dimension *along)
{
    list_each (leaf, r->leaves) {
        region_accesses accesses = region_accesses_of(r->c, leaf->work);
        list_each (access, accesses) {
            ir_node *position = dimension_position(r->c, along, access);
            int64_t factor = position ? index_factor(r->c, position, r->rounds.items->index) : 0;
            if ((factor == 1 || factor == -1) && call_is_uniform(r->c, position))
                return position;
        }
    }
    return NULL;
}

/* A step with no index along the lines belongs to the pivot. Only such steps may write an array that has no lines. */
static bool stays_with_pivot(const region *r, const dimension *along, ir_node *pivot)
{
    list_each (known, along->axes)
        if ((region_varies(r, known->offset) || region_resizes(r, known->array)) && !known->array->is_let)
            return false;
    for (int k = 0; k < r->leaves.count; k++) {
        placement place = along->places[k];
        region_accesses accesses = region_accesses_of(r->c, r->leaves.items[k].work);
        list_each (access, accesses) {
            ir_node *position = dimension_position(r->c, along, access);
            bool is_shared = dimension_axis(along, access->array) ? position == pivot : true;
            bool is_own = place.index && position == place.position;
            if (access->array->rank == IR_MAX_RANK)
                return false;
            if (region_writes(r, access->array) && !is_own && !(is_shared && (access->read || !place.index)))
                return false;
        }
    }
    return true;
}

typedef struct kept_slice {
    const step_array *source, *copy;
    ir_node *at[IR_MAX_RANK]; /* NULL for a whole axis */
} kept_slice;

typedef struct keeper {
    const region *r;
    ir_node *round; /* its number in the block */
    int64_t size;
    steps *panel;
    LIST(kept_slice) slices; /* of the leaf at hand */
} keeper;

static const step_array *keep_slice(keeper *keep, const region_leaf *leaf, const kept_slice *wanted)
{
    call *c = keep->r->c;
    const step_array *source = wanted->source;
    list_each (known, keep->slices)
        if (known->source == source && !memcmp(known->at, wanted->at, sizeof wanted->at))
            return known->copy;
    step *copy = step_beside(c, leaf->work, "pivot");
    step_store store = {.subscripts = {keep->round}};
    ir_node *box[IR_MAX_RANK], *extents[IR_MAX_RANK] = {ir_index(c->graph, keep->size)}, *from[IR_MAX_RANK];
    leaf_box(keep->r, leaf, source, box);
    for (int axis = 0; axis < source->rank; axis++) {
        if ((from[axis] = wanted->at[axis]))
            continue;
        ir_range range = step_range(c, "i", ir_index(c->graph, 0), box[axis]);
        list_push(c->pool, &copy->ranges, range);
        extents[copy->ranges.count] = box[axis];
        store.subscripts[copy->ranges.count] = from[axis] = range.index;
    }
    store.array =
        step_array_derive(c, source, "pivots", "the pivot lines of", source->type, extents, copy->ranges.count + 1);
    store.value = step_read(c, source, from);
    list_push(c->pool, &copy->stores, store);
    list_push(c->pool, keep->panel, copy);
    list_push(c->pool, &keep->slices, *wanted);
    return keep->slices.items[keep->slices.count - 1].copy = store.array;
}

/* Has the leaf read copies of all that is written outside its own line. */
static void keep_pivots(keeper *keep, const region_leaf *leaf, const dimension *along, placement place)
{
    call *c = keep->r->c;
    ir_map moved = {.pool = c->pool};
    region_accesses accesses = region_accesses_of(c, leaf->work);
    keep->slices.count = 0;
    list_each (access, accesses) {
        if (!access->read || !region_writes(keep->r, access->array) ||
            dimension_position(c, along, access) == place.position)
            continue;
        kept_slice wanted = {.source = access->array};
        ir_node *subscripts[IR_MAX_RANK] = {keep->round};
        for (int axis = 0, rank = 1; axis < access->array->rank; axis++) {
            if (call_is_uniform(c, access->subscripts[axis]))
                wanted.at[axis] = access->subscripts[axis];
            else
                subscripts[rank++] = ir_substitute(c->graph, access->subscripts[axis], &moved);
        }
        ir_map_put(&moved, access->read, step_read(c, keep_slice(keep, leaf, &wanted), subscripts));
    }
    step_substitute(c, leaf->work, &moved);
}

/* Whether the steps with lines ever reach one before, or after, the pivot. */
static bool reaches(const region *r, const dimension *along, ir_node *pivot, bool is_after)
{
    for (int k = 0; k < r->leaves.count; k++) {
        if (!along->places[k].index)
            continue;
        ir_graph *g = r->c->graph;
        const region_leaf *leaf = &r->leaves.items[k];
        ir_node *position = along->places[k].position;
        dependence_reader reader = dependence_reader_of(r->c, leaf->work, &leaf->repeats);
        const ir_facts *known = dependence_facts(&reader, (ir_node *[]){position, leaf->work->condition}, 2);
        if (node_is_of_indices(r->c, leaf->work->condition))
            known = ir_assume(g, known, leaf->work->condition);
        if (!ir_proves(g, known, is_after ? ir_le(g, position, pivot) : ir_le(g, pivot, position)))
            return true;
    }
    return false;
}

static step *cut(const region *r, const dimension *along, ir_node *pivot, int64_t size)
{
    call *c = r->c;
    ir_graph *g = c->graph;
    bool has_before = reaches(r, along, pivot, false), has_after = reaches(r, along, pivot, true);
    step *panel = r->members.items[0], *blocks = repeat_strip_mine(c, panel, size, NULL);
    const ir_range *rounds = panel->ranges.items;
    ir_node *ends[] = {ir_replace(g, pivot, rounds->index, rounds->lo),
                       ir_replace(g, pivot, rounds->index, ir_plus(g, rounds->lo, size - 1))};
    bool falls = index_factor(c, pivot, rounds->index) < 0;
    ir_node *first = ends[falls], *end = ir_plus(g, ends[!falls], 1);
    step *others = repeat_around(c, panel, "others", *rounds, NULL), *outside = others;
    ir_node *lo = has_before ? NULL : end, *hi = has_before ? first : NULL;
    if (has_before && has_after) {
        ir_range sides = repeat_range(c, "side", ir_index(g, 0), ir_index(g, 2));
        ir_node *is_before = ir_lt(g, sides.index, ir_index(g, 1)), *far = ir_index(g, IR_MAX_EXTENT);
        lo = ir_select(g, is_before, ir_times(g, far, -1), end);
        hi = ir_select(g, is_before, first, far);
        outside = repeat_around(c, panel, NULL, sides, others);
    }
    steps body = {0};
    panel->role = "panel";
    panel->is_panel = true;
    keeper keep = {r, ir_sub(g, rounds->index, rounds->lo), size, &body, {0}};
    for (int k = 0; k < r->leaves.count; k++) {
        step *work = r->leaves.items[k].work;
        work->is_recut = true;
        if (along->places[k].index) {
            keep_pivots(&keep, &r->leaves.items[k], along, along->places[k]);
            step *copy = step_copy(c, work);
            step_restrict(c, copy, along->places[k], lo, hi);
            step_restrict(c, work, along->places[k], first, end);
            list_push(c->pool, &others->body, copy);
        }
        list_push(c->pool, &body, work);
    }
    panel->body = body;
    call_explain(c, "line %d has a pivot for each round, so its other lines take %d rounds at a time", panel->line,
                 (int)size);
    list_push(c->pool, &blocks->body, panel);
    list_push(c->pool, &blocks->body, outside);
    return blocks;
}

step *repeat_block_pivots(const region *r, int64_t size)
{
    call *c = r->c;
    int fewest_blocks = size ? 0 : FEWEST_BLOCKS;
    size = size ? size : c->style == STYLE_GPU ? GPU_BLOCK_ROUNDS : CPU_BLOCK_ROUNDS;
    double lines, rounds = call_estimate_points(c, r->rounds.items, 1);
    if (rounds < (double)(fewest_blocks * size) || r->operations < rounds * LEAST_ROUND_OPERATIONS ||
        !region_suits_one_launch(r, true) || 2 * r->leaves.count > REGION_MOST_LEAVES || lines_find(r, &lines).count)
        return NULL;
    list_each (leaf, r->leaves)
        if (c->style == STYLE_GPU && !step_suits_a_group(c, leaf->work, fmax(rounds / GROUP_LINES, 1)))
            return NULL;
    dimensions all = dimensions_of(r, true);
    list_each (along, all) {
        ir_node *pivot = find_pivot(r, along), *lo, *hi;
        if (pivot && stays_with_pivot(r, along, pivot) && dimension_bounds(r, along, &lo, &hi))
            return cut(r, along, pivot, size);
    }
    return NULL;
}
