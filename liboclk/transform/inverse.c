/* An update through affine subscripts, such as a transposed convolution, is a fold in disguise. Each subscript that
 * several points share becomes an index of its own, and the longest range in it is solved for:
 *
 *     y[2 * p + r] += x[p] * w[r] for p in P, r in 3
 *     y[i] += x[(i - r) / 2] * w[r] for i in N, r in 3 if mod(i - r, 2) == 0 && 0 <= i - r < 2 * P
 *
 *     y[p / 4] += x[p] for p in P                 y[i] += x[4 * i + r] for i in N, r in 4 if 4 * i + r < P
 *
 * steps_gather_updates() then finds that each element has a point of its own. */
#include "transform/normal.h"

enum { LARGEST_STRIDE = 4, LARGEST_DIVISOR = 1 << 20 };

static bool is_used_by_other_axes(call *c, const step_store *store, int axis, const ir_node *index)
{
    for (int other = 0; other < store->array->rank; other++)
        if (other != axis && ir_depends(c->graph, store->subscripts[other], index))
            return true;
    return false;
}

/* The position of the range that a linear subscript of several indices is best solved for, or -1. */
static int pivot_of(call *c, const step *work, const step_store *store, int axis)
{
    int pivot = -1, indices = 0;
    double longest = 0;
    list_each (range, work->ranges) {
        ir_node *factor, *rest;
        if (!ir_depends(c->graph, store->subscripts[axis], range->index))
            continue;
        if (!ir_split_linear(c->graph, store->subscripts[axis], range->index, &factor, &rest) ||
            factor->op != IR_CONST || is_used_by_other_axes(c, store, axis, range->index))
            return -1;
        indices++;
        double points = call_estimate_points(c, range, 1);
        if (points > longest) {
            longest = points;
            pivot = factor->value.i >= 1 && factor->value.i <= LARGEST_STRIDE ? (int)(range - work->ranges.items) : -1;
        }
    }
    /* A few points in a long axis would not pay for a pass over all of it. */
    double extent = (double)call_estimate(c, store->array->extents[axis], 0);
    return indices > 1 && extent <= 2 * LARGEST_STRIDE * longest ? pivot : -1;
}

/* Puts a range over the axis in the place of the one at `position`, whose index is then `solved`. */
static void put_axis(call *c, step *work, int position, int axis, ir_range whole, ir_node *solved, ir_node *holds)
{
    ir_graph *g = c->graph;
    ir_range old = work->ranges.items[position];
    work->ranges.items[position] = whole;
    step_replace(c, work, old.index, solved);
    work->stores.items[0].subscripts[axis] = whole.index;
    ir_node *inside = ir_and(g, ir_le(g, old.lo, solved), ir_lt(g, solved, old.hi));
    work->condition = ir_and(g, work->condition, ir_and(g, holds, inside));
    work->is_recut = true;
}

static void invert_axis(call *c, step *work, int axis)
{
    ir_graph *g = c->graph;
    const step_store *store = work->stores.items;
    ir_node *subscript = store->subscripts[axis], *zero = ir_index(g, 0), *factor, *rest;
    if (!node_is_of_indices(c, subscript) || ir_is_wild(subscript) || !call_is_fixed(c, store->array->extents[axis]))
        return;
    ir_range whole = step_range(c, "element", zero, store->array->extents[axis]);
    int position = subscript->op == IR_FLOORDIV ? step_range_position(&work->ranges, subscript->args[0]) : -1;
    if (position >= 0) {
        ir_node *by = subscript->args[1];
        if (by->op != IR_CONST || by->value.i < 2 || by->value.i > LARGEST_DIVISOR ||
            is_used_by_other_axes(c, store, axis, subscript->args[0]))
            return;
        ir_range within = step_range(c, subscript->args[0]->name, zero, by);
        ir_node *reached = ir_ceildiv(g, work->ranges.items[position].hi, by), *covers = ir_le(g, whole.hi, reached);
        whole.hi = call_is_fixed(c, covers) && call_assume(c, covers) ? whole.hi : ir_min(g, whole.hi, reached);
        put_axis(c, work, position, axis, whole, ir_add(g, ir_mul(g, whole.index, by), within.index), ir_bool(g, true));
        list_push(c->pool, &work->ranges, within);
    } else if ((position = pivot_of(c, work, store, axis)) >= 0) {
        ir_split_linear(g, subscript, work->ranges.items[position].index, &factor, &rest);
        ir_node *multiple = ir_sub(g, whole.index, rest);
        put_axis(c, work, position, axis, whole, ir_floordiv(g, multiple, factor),
                 ir_eq(g, ir_mod(g, multiple, factor), zero));
    }
}

static void invert(call *c, step *work)
{
    const step_store *store = work->stores.items;
    if (!work->update || work->stores.count != 1 || !store->array || store->array->is_empty ||
        !step_ranges_are_plain(c, &work->ranges))
        return;
    for (int axis = 0; axis < store->array->rank; axis++)
        if (!node_is_of_indices(c, store->subscripts[axis]))
            return;
    for (int axis = 0; axis < store->array->rank; axis++)
        invert_axis(c, work, axis);
}

void steps_invert_updates(call *c, steps *block)
{
    steps_each_assignment(c, block, invert);
}
