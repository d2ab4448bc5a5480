/* A range that is loaded from memory becomes one that can be tiled.
 *
 * - A range of a target becomes its whole axis, counted from where it starts, and a condition. Schedules skip the tiles
 *   that the condition leaves out, as they do outside a triangle.
 *
 *       y[s, n] = ... for e in X, s in start[e]..start[e + 1]
 *       y[lo + s, n] = ... for e in X, s in S if s < hi - lo        where lo and hi are clamped to the axis
 *
 * - A sum's 64-bit bounds are clamped to the arrays that it reads, if its terms are 0 outside them. */
#include "transform/normal.h"

enum { SHORTEST_SEGMENT = 8, SHORTEST_ROW = 64, OPERATIONS_FOR_EACH_SEGMENT = 64 };

static ir_node *clamped(ir_graph *g, ir_node *bound, ir_node *extent)
{
    return ir_min(g, ir_max(g, bound, ir_index(g, 0)), extent);
}

static bool is_loaded(call *c, const ir_range *range)
{
    return nodes_of(c, range->lo, IR_READ).count || nodes_of(c, range->hi, IR_READ).count;
}

static bool is_zero(const ir_node *node)
{
    return (node->op == IR_CONST && node->value.u == 0) || (node->op == IR_PINNED && is_zero(node->args[0]));
}

static ir_node *clamp_sum(call *c, step *work, ir_node *node)
{
    (void)work;
    ir_graph *g = c->graph;
    if (node->op != IR_FOLD || node->value.i != 1)
        return node;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_range whole = fold.ranges.items[0];
    if (fold.op->count != 1 || step_simple_join(fold.op, 0) != IR_ADD || !is_loaded(c, &whole) ||
        (!ir_is_wild(whole.lo) && !ir_is_wild(whole.hi)))
        return node;
    ir_nodes reads = nodes_of(c, fold.values[0], IR_READ);
    ir_map outside = {.pool = c->pool};
    ir_node *longest = ir_index(g, 0);
    list_each (read, reads) {
        for (int axis = 0; axis < (*read)->arg_count; axis++) {
            if ((*read)->args[axis] != whole.index)
                continue;
            ir_map_put(&outside, *read, ir_const(g, (*read)->type, (ir_value){0}));
            longest = ir_max(g, longest, ((const step_array *)(*read)->ref)->extents[axis]);
        }
    }
    if (!is_zero(ir_substitute(g, fold.values[0], &outside)))
        return node;
    fold.ranges.items[0] =
        step_range(c, whole.index->name, clamped(g, whole.lo, longest), clamped(g, whole.hi, longest));
    return ir_replace(g, ir_fold_node(g, &fold), whole.index, fold.ranges.items[0].index);
}

/* Whether a fold has a read that all the rows of a segment share, and one that all the columns do. */
static bool is_product(call *c, step *work, const ir_range *rows, const ir_ranges *columns)
{
    enum { SHORTEST_SIDE = 16 };
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    ir_nodes reads = folds.count == 1 ? nodes_of(c, folds.items[0], IR_READ) : (ir_nodes){0};
    bool sides[2] = {false};
    list_each (read, reads) {
        bool has_rows = step_varies(c, *read, rows, 1),
             has_columns = step_varies(c, *read, columns->items, columns->count);
        if (has_rows && has_columns)
            return false;
        sides[0] |= has_rows;
        sides[1] |= has_columns;
    }
    return sides[0] && sides[1] && call_estimate_points(c, columns->items, columns->count) >= SHORTEST_SIDE;
}

/* Every segment costs a look at each tile of the whole axis, so there must be few of them beside the work of a row. */
static bool pays(call *c, step *work, int position, ir_node *extent)
{
    ir_ranges segments = {0}, others = {0};
    const ir_range *ragged = &work->ranges.items[position];
    bool shares_axis = false; /* between the segments */
    list_each (range, work->ranges) {
        bool picks = ir_depends(c->graph, ragged->lo, range->index) || ir_depends(c->graph, ragged->hi, range->index);
        if (range != ragged)
            list_push(c->pool, picks ? &segments : &others, *range);
        shares_axis |= range != ragged && !step_target_extent(work, range->index);
    }
    double length = (double)call_estimate(c, extent, 0),
           count = call_estimate_points(c, segments.items, segments.count);
    if (!shares_axis)
        return length * call_estimate_points(c, others.items, others.count) >= SHORTEST_ROW;
    double row = step_cost(c, work) * call_estimate_points(c, others.items, others.count);
    return is_product(c, work, ragged, &others) && length >= SHORTEST_SEGMENT * count &&
           row >= OPERATIONS_FOR_EACH_SEGMENT * count;
}

static void tile_target(call *c, step *work)
{
    ir_graph *g = c->graph;
    int position = -1;
    list_each (range, work->ranges) {
        if (step_range_is_plain(c, range))
            continue;
        if (position >= 0 || !is_loaded(c, range) || nodes_of(c, range->lo, IR_PART).count ||
            nodes_of(c, range->hi, IR_PART).count)
            return;
        position = (int)(range - work->ranges.items);
    }
    if (position < 0 || work->update || (work->may_collide && work->stores.count > 1))
        return;
    ir_range ragged = work->ranges.items[position];
    ir_node *extent = step_target_extent(work, ragged.index);
    ir_ranges inner = step_inner_ranges(c, work);
    if (!extent || !step_ranges_are_plain(c, &inner) || !pays(c, work, position, extent))
        return;
    ir_node *lo = clamped(g, ragged.lo, extent);
    ir_range whole = work->ranges.items[position] = step_range(c, ragged.index->name, ir_index(g, 0), extent);
    step_replace(c, work, ragged.index, ir_add(g, lo, whole.index));
    work->condition = ir_and(g, ir_lt(g, whole.index, ir_sub(g, clamped(g, ragged.hi, extent), lo)), work->condition);
    work->is_recut = true;
}

static void tile(call *c, step *work)
{
    tile_target(c, work);
    step_rewrite(c, work, clamp_sum);
}

void steps_tile_loaded_ranges(call *c, steps *block)
{
    steps_each_assignment(c, block, tile);
}
