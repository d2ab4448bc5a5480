/* A `let` that only a stencil reads joins that stencil's region, and so does one that only those read in turn. The
 * subscripts say what a tile needs of it: the tile itself, scaled if the stencil is strided, and a halo.
 *
 *     let t[i in H, j in W] = ...;  y[i, j] = t[i, j - 1] + t[i, clamp(j + 2, 0, W - 1)]
 *
 * Here a tile of rows i0 to i1 and columns j0 to j1 needs the same rows of t, and its columns j0 - 1 to j1 + 2. */
#include "ir/value/interval.h"
#include "transform/region.h"

#include <string.h>

enum {
    WIDEST_HALO = 32,
    LARGEST_SCALE = 4,
    LONGEST_WHOLE_AXIS = 32,
    SHORTEST_ROW = 16,
    MOST_FOLD_POINTS = 128,
    MOST_MEMBERS = 12,
    MOST_STEPS = 256 /* of a block: the search for readers is quadratic */
};

/* Whether a size is so small that a guard can hold it to its value in this call. */
static bool take_constant(call *c, ir_node *node, int64_t *value)
{
    if (!call_is_fixed(c, node))
        return false;
    int64_t typical = call_estimate(c, node, INT64_MAX);
    if (typical < -2 * WIDEST_HALO || typical > 2 * WIDEST_HALO)
        return false;
    *value = call_value(c, node);
    return *value >= -2 * WIDEST_HALO && *value <= 2 * WIDEST_HALO &&
           call_assume_equal(c, node, ir_index(c->graph, *value));
}

/* A subscript without its clamp to the axis, if it has one. */
static ir_node *unclamped(ir_graph *g, ir_node *subscript, ir_node *extent)
{
    for (int k = 0; k < 2 && (subscript->op == IR_MIN || subscript->op == IR_MAX); k++)
        if (subscript->args[k] == (subscript->op == IR_MIN ? ir_plus(g, extent, -1) : ir_index(g, 0)))
            return unclamped(g, subscript->args[!k], extent);
    return subscript;
}

/* Adds to `span` what one index of the reader, or of one of its folds, adds to a subscript. */
static bool add_term(call *c, const region_member *reader, const ir_range *range, int64_t factor, region_span *span)
{
    int position = step_range_position(&reader->work->ranges, range->index);
    region_span own = position >= 0 ? reader->spans[position] : (region_span){0};
    if (own.scale) {
        if (span->scale || factor < 1 || factor > LARGEST_SCALE)
            return false;
        span->dimension = own.dimension;
        span->scale = factor * own.scale;
    } else if (factor < -WIDEST_HALO || factor > WIDEST_HALO ||
               !take_constant(c, ir_plus(c->graph, range->hi, -1), &own.most)) {
        return false;
    }
    span->least += factor * (factor > 0 ? own.least : own.most);
    span->most += factor * (factor > 0 ? own.most : own.least);
    return true;
}

static bool span_of_read(call *c, const step_region *region, const region_member *reader, const ir_node *read, int axis,
                         region_span *span)
{
    ir_graph *g = c->graph;
    ir_node *extent = ((const step_array *)read->ref)->extents[axis];
    ir_node *linear = unclamped(g, read->args[axis], extent), *rest = linear, *factor;
    ir_ranges all = step_inner_ranges(c, reader->work);
    list_each (range, reader->work->ranges)
        list_push(c->pool, &all, *range);
    *span = (region_span){0};
    list_each (range, all)
        if (ir_depends(g, rest, range->index) &&
            !(ir_split_linear(g, rest, range->index, &factor, &rest) && factor->op == IR_CONST &&
              add_term(c, reader, range, factor->value.i, span)))
            return false;
    int64_t offset;
    if (!span->scale || !take_constant(c, rest, &offset))
        return false;
    span->least += offset;
    span->most += offset;
    if (linear == read->args[axis])
        return true;
    /* A clamped subscript stays in the span if that always meets the axis. */
    span->least = int_min(span->least, 0);
    span->most = int_max(span->most, 0);
    ir_node *last = ir_times(g, ir_plus(g, region->grid.items[span->dimension].hi, -1), span->scale);
    ir_node *meets = ir_lt(g, ir_plus(g, last, span->least), extent);
    return call_is_fixed(c, meets) && call_assume(c, meets);
}

/* Finds what the region needs of one axis of a let. A short one is computed whole. */
static bool span_of_axis(call *c, const step_region *region, const step *let, int axis, region_span *span)
{
    bool is_found = true;
    *span = (region_span){0};
    list_each (reader, region->members) {
        ir_nodes reads = step_all_reads(c, reader->work);
        list_each (read, reads) {
            region_span own;
            if (!step_writes(let, (*read)->ref) ||
                !(is_found = is_found && span_of_read(c, region, reader, *read, axis, &own)))
                continue;
            is_found = !span->scale || (own.dimension == span->dimension && own.scale == span->scale);
            own.least = span->scale ? int_min(own.least, span->least) : own.least;
            own.most = span->scale ? int_max(own.most, span->most) : own.most;
            *span = own;
        }
    }
    if (is_found && span->scale && span->scale <= LARGEST_SCALE && span->most - span->least <= WIDEST_HALO)
        return true;
    *span = (region_span){0};
    int64_t extent = range_constant_extent(&let->ranges.items[axis]);
    return extent && extent <= LONGEST_WHOLE_AXIS;
}

/* Whether vectors along the last range would be contiguous, and no fold is a product, which is better tiled by itself.
 */
static bool is_stencil(call *c, step *work)
{
    if (!region_can_hold(c, work))
        return false;
    const ir_range *innermost = &work->ranges.items[work->ranges.count - 1];
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD), reads = step_accesses(c, work);
    list_each (fold, folds) {
        ir_ranges own = ir_fold_of(c->pool, *fold).ranges;
        ir_nodes folded = nodes_of(c, *fold, IR_READ);
        bool streams = false;
        list_each (read, folded) {
            bool varies = true;
            list_each (range, work->ranges)
                varies &= ir_is_int(range->hi, 1) || ir_depends(c->graph, *read, range->index);
            streams |= varies;
        }
        if (!streams || call_estimate_points(c, own.items, own.count) > MOST_FOLD_POINTS)
            return false;
    }
    list_each (read, reads)
        for (int axis = 0; axis < (*read)->arg_count; axis++)
            if (ir_depends(c->graph, (*read)->args[axis], innermost->index) &&
                !ir_is_int(((const step_array *)(*read)->ref)->strides[axis], 1))
                return false;
    return call_estimate_points(c, innermost, 1) >= SHORTEST_ROW;
}

static bool is_member(const step_region *region, const step *work)
{
    list_each (member, region->members)
        if (member->work == work)
            return true;
    return false;
}

/* Whether only the region reads a let, and the let's inputs stay as they are until that has run. */
static bool can_move(call *c, const step_region *region, const steps *block, int position, int last)
{
    step *let = block->items[position];
    ir_nodes sources = step_all_reads(c, let);
    bool is_read = false;
    for (int k = position + 1; k < block->count; k++) {
        step *work = block->items[k];
        list_each (store, let->stores) {
            if (step_reads(c, work, store->array) && !is_member(region, work))
                return false;
            is_read |= step_reads(c, work, store->array);
        }
        list_each (source, sources)
            if (k <= last && step_writes(work, (*source)->ref))
                return false;
    }
    return is_read;
}

/* A halo's elements are computed by several tiles, and must have the same bits in each. */
static ir_node *pin_terms(call *c, step *work, ir_node *node)
{
    (void)work;
    if (node->op != IR_FOLD)
        return node;
    ir_fold fold = ir_fold_of(c->pool, node);
    fold.condition = pin_value(c, fold.condition);
    for (int k = 0; k < fold.op->count; k++)
        fold.values[k] = pin_value(c, fold.values[k]);
    return ir_fold_node(c->graph, &fold);
}

static bool try_join(call *c, step_region *region, const steps *block, int position, int last)
{
    region_member member = {block->items[position], .is_local = true};
    step *let = member.work;
    if (!step_is_let(let) || !is_stencil(c, let) || !can_move(c, region, block, position, last))
        return false;
    int covered = 0; /* dimensions of the grid: one that it lacks would compute it again for each tile */
    for (int axis = 0; axis < let->ranges.count; axis++) {
        if (!span_of_axis(c, region, let, axis, &member.spans[axis]))
            return false;
        covered |= member.spans[axis].scale ? 1 << member.spans[axis].dimension : 0;
    }
    for (int k = 0; k < region->grid.count; k++)
        if (!(covered >> k & 1) && !ir_is_int(region->grid.items[k].hi, 1))
            return false;
    const region_span *innermost = &member.spans[let->ranges.count - 1];
    if (!innermost->scale || innermost->dimension != region->grid.count - 1 ||
        !step_accepts_fusion(c, block->items[last]))
        return false;
    step_rewrite(c, let, pin_terms);
    list_each (store, let->stores)
        store->value = pin_value(c, store->value);
    let->reads = (ir_nodes){0};
    list_push(c->pool, &region->members, member);
    memmove(region->members.items + 1, region->members.items, (size_t)(region->members.count - 1) * sizeof member);
    region->members.items[0] = member;
    call_explain(c, "let %s is computed by tiles", let->stores.items[0].array->name);
    return true;
}

void steps_tile_stencil_lets(call *c, steps *block)
{
    list_each (work, *block)
        if ((*work)->kind == IR_REPEAT && !(*work)->is_one_launch)
            steps_tile_stencil_lets(c, &(*work)->body);
    for (int last = block->count - 1; last > 0 && block->count <= MOST_STEPS; last--) {
        region_member reader = {.work = block->items[last]};
        if (!is_stencil(c, reader.work))
            continue;
        step_region *region = arena_new(c->pool, step_region);
        region->grid = reader.work->ranges;
        for (int k = 0; k < region->grid.count; k++)
            reader.spans[k] = (region_span){k, 1, 0, 0};
        list_push(c->pool, &region->members, reader);
        for (int k = last - 1; k >= 0 && region->members.count < MOST_MEMBERS; k--) {
            if (!try_join(c, region, block, k, last))
                continue;
            memmove(block->items + k, block->items + k + 1, (size_t)(--block->count - k) * sizeof(step *));
            last--;
        }
        if (region->members.count > 1)
            block->items[last] = region_step(c, region, "tiles");
    }
}
