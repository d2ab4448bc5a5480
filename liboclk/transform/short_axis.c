/* A target whose innermost axis has a few elements, such as a point's coordinates or a pixel's channels, would leave
 * most of a CPU's lanes idle. That axis is written out as a tuple of stores, and vectors run along the next. */
#include "transform/normal.h"

enum {
    LONGEST_AXIS = 4,
    MOST_STORES = 8,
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

static bool suits(call *c, step *work)
{
    int count = work->ranges.count;
    if (c->target->is_gpu || count < 2 || work->may_collide || step_needs_plain_nest(c, work))
        return false;
    const ir_range *innermost = &work->ranges.items[count - 1];
    if (call_estimate_points(c, innermost, 1) > LONGEST_AXIS ||
        call_estimate_points(c, innermost - 1, 1) < SHORTEST_ROW ||
        call_estimate_points(c, work->ranges.items, count) < MANY_POINTS || !call_is_fixed(c, innermost->hi) ||
        step_nodes(c, work).count > MOST_NODES)
        return false;
    ir_ranges inner = step_inner_ranges(c, work);
    if (!step_ranges_are_plain(c, &inner))
        return false;
    return call_estimate_points(c, inner.items, inner.count) <= MOST_FOLD_POINTS || rows_share_their_reads(c, work);
}

void step_unroll_short_axis(call *c, step *work)
{
    if (!suits(c, work))
        return;
    ir_graph *g = c->graph;
    ir_range innermost = work->ranges.items[work->ranges.count - 1];
    int64_t extent = call_value(c, innermost.hi);
    if (extent < 1 || extent > LONGEST_AXIS || extent * work->stores.count > MOST_STORES ||
        !call_assume_equal(c, innermost.hi, ir_index(g, extent)))
        return;
    step_unroll_range(c, work, work->ranges.count - 1, extent);
}
