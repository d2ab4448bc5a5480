/* Often some index carries no dependence: every array that is written has an axis along which each point touches only
 * its own line. That index is taken out of the steps and put around them, so that lines run in parallel and each stays
 * in cache for all its rounds:
 *
 *     repeat k in N { x[s, k] = x[s, k - 1] * a[s, k] for s in B; }
 *     for s in B: repeat k in N { x[s, k] = x[s, k - 1] * a[s, k]; }
 */
#include "transform/repeat/region.h"

enum {
    SHORT_FOLD = 32, /* points that may be folded again for each result */
    MANY_LINES = 16  /* along one dimension, for it to be worth taking out beside a longer one */
};

/* The families for scans, products and long updates do better than a plain nest of loops, and so does giving a repeated
 * fold scratch. A product reads something that does not vary with each of two long indices. */
static bool runs_well_as_a_nest(call *c, step *work)
{
    step_nesting nesting = step_find_nesting(c, work);
    list_each (node, nesting.nodes) {
        ir_fold fold = (*node)->op == IR_FOLD ? ir_fold_of(c->pool, *node) : (ir_fold){0};
        if (call_estimate_points(c, fold.ranges.items, fold.ranges.count) <= SHORT_FOLD)
            continue;
        if (nesting_is_inner(c, &nesting, *node) || step_scan_index(c, work, *node))
            return false;
        ir_nodes reads = nodes_of(c, *node, IR_READ);
        int shared = 0;
        list_each (range, work->ranges) {
            bool is_shared = false;
            list_each (read, reads)
                is_shared |=
                    step_varies(c, *read, fold.ranges.items, fold.ranges.count) && !step_varies(c, *read, range, 1);
            shared += is_shared && call_estimate_points(c, range, 1) > MANY_LINES;
        }
        if (shared > 1)
            return false;
    }
    return !work->has_long_sums && !work->signature;
}

static bool has_own_part(const call *c, const step *work)
{
    list_each (statement, c->named_statements)
        if (*statement == work->statement && !work->serves_swap)
            return true;
    return false;
}

bool region_suits_one_launch(const region *r, bool may_resize)
{
    if (!r->leaves.count || r->leaves.count > REGION_MOST_LEAVES)
        return false;
    list_each (leaf, r->leaves) {
        if (has_own_part(r->c, leaf->work))
            return false;
        list_each (store, leaf->work->stores) {
            ir_node *box[IR_MAX_RANK];
            if (!store->array || store->array->rank + 2 > IR_MAX_RANK || !leaf_box(r, leaf, store->array, box) ||
                (!may_resize && region_resizes(r, store->array)))
                return false;
        }
        if (!runs_well_as_a_nest(r->c, leaf->work))
            return false;
    }
    return true;
}

/* A `let` lasts one round, so its lines may start elsewhere in the next. Only a stage can hold that, and
 * a stage has no place for a line that a step names by a constant. */
static bool is_independent(const region *r, const dimension *along)
{
    bool needs_stage = false;
    list_each (known, along->axes) {
        if (region_varies(r, known->offset) && !known->array->is_let)
            return false;
        needs_stage |= region_varies(r, known->offset) || region_resizes(r, known->array);
    }
    for (int k = 0; k < r->leaves.count; k++) {
        placement place = along->places[k];
        if (!place.position || (!place.index && (needs_stage || region_varies(r, place.position))))
            return false;
        region_accesses accesses = region_accesses_of(r->c, r->leaves.items[k].work);
        list_each (access, accesses)
            if (region_writes(r, access->array) && dimension_position(r->c, along, access) != place.position)
                return false;
    }
    return true;
}

static bool shares_an_index(const region *r, const dimensions *taken, const dimension *along)
{
    list_each (other, *taken)
        for (int k = 0; k < r->leaves.count; k++)
            if (along->places[k].index && along->places[k].index == other->places[k].index)
                return true;
    return false;
}

dimensions lines_find(const region *r, double *count)
{
    call *c = r->c;
    dimensions all = dimensions_of(r, true), found = {0}, longest = {0};
    double most = 1;
    *count = 1;
    list_each (along, all) {
        ir_range span = {0};
        if (!is_independent(r, along) || shares_an_index(r, &found, along) ||
            !dimension_bounds(r, along, &span.lo, &span.hi))
            continue;
        double lines = call_estimate_points(c, &span, 1);
        if (lines > most) {
            longest = (dimensions){along, 1, 0};
            most = lines;
        }
        if (lines < MANY_LINES)
            continue;
        *count *= lines;
        list_push(c->pool, &found, *along);
        const array_axis *before = found.count > 1 ? found.items[found.count - 2].axes.items : NULL;
        if (before && ir_is_int(before->array->strides[before->axis], 1)) {
            found.items[found.count - 1] = found.items[found.count - 2];
            found.items[found.count - 2] = *along;
        }
    }
    *count = found.count ? *count : most;
    return found.count ? found : longest;
}

static void take_out(call *c, const region_leaf *leaf, placement place, const ir_range *lines)
{
    ir_graph *g = c->graph;
    step *work = leaf->work;
    ir_node *inside = NULL;
    if (place.index) {
        ir_node *index = step_restrict(c, work, place, NULL, NULL).index;
        int position = step_range_position(&work->ranges, index);
        ir_range own = work->ranges.items[position];
        ranges_remove(&work->ranges, position);
        step_replace(c, work, index, lines->index);
        inside = ir_and(g, ir_le(g, own.lo, lines->index), ir_lt(g, lines->index, own.hi));
    } else {
        inside = ir_eq(g, lines->index, place.position);
    }
    region_leaf within = *leaf;
    within.repeats.capacity = 0;
    list_push(c->pool, &within.repeats, *lines);
    work->condition = leaf_simplify(c, &within, ir_and(g, work->condition, inside));
    work->reads = (ir_nodes){0};
}

void lines_take_out(const region *r, const dimensions *found, step *launch)
{
    call *c = r->c;
    list_each (along, *found) {
        ir_node *lo, *hi;
        const char *name = NULL;
        for (int k = 0; k < r->leaves.count && !name; k++)
            name = along->places[k].index ? along->places[k].index->name : NULL;
        dimension_bounds(r, along, &lo, &hi);
        list_push(c->pool, &launch->lines, repeat_range(c, name, lo, hi));
    }
    for (int d = 0; d < found->count; d++)
        for (int k = 0; k < r->leaves.count; k++)
            take_out(c, &r->leaves.items[k], found->items[d].places[k], &launch->lines.items[d]);
}

const char *region_explain_dependence(const region *r)
{
    call *c = r->c;
    if (r->leaves.count > REGION_MOST_LEAVES)
        return "it has too many statements for one launch";
    list_each (leaf, r->leaves) {
        if (has_own_part(c, leaf->work))
            return arena_format(c->pool, "the setting has a part for line %d", leaf->work->line);
        if (!runs_well_as_a_nest(c, leaf->work))
            return arena_format(c->pool, "line %d is faster under a schedule of its own", leaf->work->line);
    }
    dimensions all = dimensions_of(r, true);
    list_each (along, all) {
        for (int k = 0; k < r->leaves.count; k++) {
            step *work = r->leaves.items[k].work;
            region_accesses accesses = region_accesses_of(c, work);
            list_each (access, accesses) {
                placement place = along->places[k];
                if (place.index && region_writes(r, access->array) &&
                    dimension_position(c, along, access) != place.position)
                    return arena_format(c->pool, "line %d %s elements of %s that another %s may write", work->line,
                                        access->read ? "reads" : "writes", access->array->name, place.index->name);
            }
        }
    }
    return "it has too few rounds or independent lines for one launch to pay";
}
