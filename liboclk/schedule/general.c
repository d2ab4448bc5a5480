/* The general family takes any step. Its leading plain ranges run in parallel where that is safe, one point to a
 * work-item, and everything else is a loop. In CPU style, ragged work has vectors along its folds, or else along its
 * last range. The rest is in scalars. */
#include "schedule/general.h"

#include "ir/value/index.h"
#include "lower/fill.h"
#include "lower/fold.h"
#include "lower/row.h"
#include "schedule/family.h"
#include "schedule/gpu/items.h"
#include "schedule/scan/scan.h"
#include "schedule/scatter/scatter.h"

enum { DEFAULT_GROUP = 64, SCALAR_SLOWDOWN = 8 };

static verdict judge(call *c, step *work)
{
    (void)c;
    (void)work;
    return VERDICT_TAKES;
}

static void lower_point(scope *s, void *data)
{
    const step *work = data;
    if (work->update)
        lower_update(s, work);
    else
        lower_stores(s, work);
}

/* Loops over the ranges from `first` on. What does not vary with a range is computed before its loop. */
static void lower_loops(scope *s, step *work, int first, int row_lanes)
{
    const ir_range *range = &work->ranges.items[first];
    if (first == work->ranges.count) {
        lower_point(s, work);
        return;
    }
    if (first == work->ranges.count - 1 && row_lanes > 1) {
        ir_node *lo = lower(s, range->lo);
        row_loop row = {work, range, row_lanes, 1, .inside = interior_find(s->l->c, work, range->index)};
        row_lower(s, &row, lo, ir_max(s->l->g, lo, lower(s, range->hi)));
        return;
    }
    lower_step_invariants(s, work, range, work->ranges.count - first);
    scan_forms scans = first == work->ranges.count - 1 ? scan_find_serial(s->l->c, work) : (scan_forms){0};
    if (scans.count) {
        scan_lower_serially(s, &scans, lower_point, work);
        return;
    }
    ir_node *lo = lower(s, range->lo);
    group_statement *loop = lower_loop(s->l, range->index->name, lo, lower(s, range->hi), 1);
    scope *inner = scope_inside(s);
    scope_bind(inner, range->index, loop->range.index);
    lower_loops(inner, work, first + 1, row_lanes);
    lower_end_loop(s->l, loop);
}

/* Adding to the target itself would lose a long sum's digits, whatever a setting asks for. */
static bool hands_over_long_sums(call *c, step *work)
{
    if (!work->has_long_sums || !scatter_sums_in(work->update, IR_F32) || scatter_objection(c, work))
        return false;
    family_schedule_helper(c, work);
    return true;
}

static int parallel_ranges(call *c, step *work)
{
    if (work->update || (work->may_collide && work->stores.count > 1))
        return 0;
    int count = 0, most = work->ranges.count - (scan_find_serial(c, work).count > 0);
    while (count < most && step_range_is_plain(c, &work->ranges.items[count]))
        count++;
    return count;
}

general_vectors general_choose_vectors(call *c, step *work)
{
    if (c->style != STYLE_CPU || work->update || step_ranges_are_plain(c, &work->ranges) ||
        scan_find_serial(c, work).count)
        return GENERAL_SCALARS;
    const ir_range *last = &work->ranges.items[work->ranges.count - 1];
    ir_nodes folds = step_outer_folds(c, work);
    list_each (fold, folds)
        if (fold_runs_in_vectors(c, *fold) && fill_stride(c, *fold, last->index) > 1)
            return GENERAL_ALONG_FOLDS;
    bool suits_rows = !ir_is_wild(last->lo) && !ir_is_wild(last->hi) && family_can_vectorize(c, work, last->index) &&
                      (work->stores.count == 1 || !work->may_collide) &&
                      call_estimate_stride(c, work->stores.items[0].offset, last->index) == 1;
    return suits_rows ? GENERAL_ALONG_ROWS : GENERAL_SCALARS;
}

static void lower_cpu(call *c, step *work, knobs *k)
{
    if (hands_over_long_sums(c, work))
        return;
    ir_graph *g = c->graph;
    int parallel = parallel_ranges(c, work);
    double cost =
        step_cost(c, work) * call_estimate_points(c, work->ranges.items + parallel, work->ranges.count - parallel);
    int64_t chunk =
        knob_share(k, "points", 1,
                   family_task_points(c, call_estimate_points(c, work->ranges.items, parallel), SCALAR_SLOWDOWN * cost),
                   (ir_interval){1, 1 << 30});
    ir_node *points = ranges_points(g, work->ranges.items, parallel);

    general_vectors along = general_choose_vectors(c, work);
    int lanes = along == GENERAL_SCALARS ? 1 : knob_width(k, family_natural_width(c, work));

    launch *l = launch_begin_tasks(c, "general", ir_ceildiv(g, points, ir_index(g, chunk)));
    l->fold_lanes = along == GENERAL_ALONG_FOLDS ? lanes : 1;
    l->fold_vectors = 1;
    group_statement *loop = lower_task_loop(l, "point", chunk, points);
    scope *s = scope_root(l);
    scope_bind_flat(s, work->ranges.items, parallel, loop->range.index);
    lower_loops(s, work, parallel, along == GENERAL_ALONG_ROWS ? lanes : 1);
    lower_end_loop(l, loop);
    launch_end(l);
}

static void lower_gpu(call *c, step *work, knobs *k)
{
    if (hands_over_long_sums(c, work))
        return;
    ir_graph *g = c->graph;
    int parallel = parallel_ranges(c, work);
    int usual = parallel ? (int)clamp(DEFAULT_GROUP, 1, c->target->max_group_size) : 1;
    int preferred = items_spread_group(c, work, usual, call_estimate_points(c, work->ranges.items, parallel));
    int64_t group = knob_number(k, "group", 1, preferred, (ir_interval){1, 1 << 20});
    ir_node *points = ranges_points(g, work->ranges.items, parallel);

    launch *l = launch_begin(c, "general", (int)group, ir_ceildiv(g, points, ir_index(g, group)));
    ir_node *point = ir_add(g, ir_times(g, l->b->kernel->group_id, group), l->b->kernel->local_id);
    group_statement *inside = group_if(l->b, ir_lt(g, point, launch_uniform(l, "points", points)));
    scope *s = scope_root(l);
    scope_bind_flat(s, work->ranges.items, parallel, point);
    lower_loops(s, work, parallel, 1);
    group_end_if(l->b, inside, NULL);
    launch_end(l);
}

static const char *const keys[] = {"width", "points", "group", NULL};
const family general_family = {"general", keys, {{judge, lower_cpu}, {judge, lower_gpu}}};
