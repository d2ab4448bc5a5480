/* A target whose innermost axis has a few elements, such as a point's coordinates or a pixel's channels, would leave
 * most of a CPU's lanes idle. That axis, or two such, as of a small matrix, are written out as a tuple of stores, and
 * vectors run along the next. */
#include "transform/normal.h"

enum {
    LONGEST_AXIS = 4,
    MOST_STORES = 16,
    MOST_NODES = 200,
    MOST_FOLD_POINTS = 16,
    SHORTEST_ROW = 16,
    MANY_POINTS = 4096
};

/* Whether every row streams through the same data, as the bodies of a simulation do. The parts then share one fold. */
static bool rows_share_their_reads(call *c, step *work)
{
    ir_nodes folds = step_outer_folds(c, work);
    if (folds.count != 1)
        return false;
    ir_ranges own = ir_fold_of(c->pool, folds.items[0]).ranges;
    ir_nodes fetches = nodes_of(c, folds.items[0], IR_FETCH);
    list_each (fetch, fetches)
        if (step_varies(c, *fetch, own.items, own.count) &&
            step_varies(c, *fetch, work->ranges.items, work->ranges.count - 1))
            return false;
    return true;
}

/* How many of the innermost ranges to write out. */
static int short_ranges(call *c, step *work)
{
    int count = work->ranges.count, taken = 0;
    if (c->target->is_gpu || work->may_collide || step_needs_plain_nest(c, work) ||
        call_estimate_points(c, work->ranges.items, count) < MANY_POINTS || step_nodes(c, work).count > MOST_NODES)
        return 0;
    while (taken < count && call_estimate_points(c, &work->ranges.items[count - 1 - taken], 1) <= LONGEST_AXIS &&
           call_is_fixed(c, work->ranges.items[count - 1 - taken].hi))
        taken++;
    ir_ranges inner = step_inner_ranges(c, work);
    if (!taken || taken == count || call_estimate_points(c, &work->ranges.items[count - 1 - taken], 1) < SHORTEST_ROW ||
        call_estimate_points(c, work->ranges.items + count - taken, taken) * work->stores.count > MOST_STORES ||
        !step_ranges_are_plain(c, &inner))
        return 0;
    bool is_light = call_estimate_points(c, inner.items, inner.count) <= MOST_FOLD_POINTS;
    return is_light || (taken == 1 && rows_share_their_reads(c, work)) ? taken : 0;
}

void step_unroll_short_axis(call *c, step *work)
{
    for (int left = short_ranges(c, work); left > 0; left--) {
        ir_node *hi = work->ranges.items[work->ranges.count - 1].hi;
        int64_t extent = call_value(c, hi);
        if (extent < 1 || extent > LONGEST_AXIS || !call_assume_equal(c, hi, ir_index(c->graph, extent)) ||
            !step_unroll_range(c, work, work->ranges.count - 1, extent))
            return;
    }
}
