/* The repeat family runs many rounds in one launch: see transform/repeat/launch.c. Each block of lines, or each tile,
 * goes through them on its own. This file chooses what a block is, and deals the blocks out.
 *
 *     CPU   contiguous lines          a run of them, as the innermost range of each step
 *           long rows of their own    one line
 *           anything else             a vector of lines, side by side in a stage
 *     GPU   little work in a round    one line for each item
 *           more                      one line, or a warp's width of contiguous ones, for each group */
#include "schedule/repeat/repeat.h"

#include "schedule/family.h"
#include "schedule/gpu/items.h"

#include <math.h>

enum {
    MOST_VECTORS = 16,
    FOLD_VECTORS = 4,     /* accumulators that hide the latency of an addition */
    LONGEST_BLOCK = 1024, /* of contiguous lines */
    LARGEST_BLOCK = 1 << 24,
    SHORTEST_ROW = 24,          /* that fills its own vectors well enough */
    LARGEST_COPIED_LINE = 1024, /* bytes, on a GPU */
    TASKS_FOR_EACH_UNIT = 8,
    RUNS_FOR_EACH_TASK = 4
};

static verdict judge(call *c, step *work)
{
    (void)c;
    return work->is_one_launch ? VERDICT_TAKES : VERDICT_REFUSES("it is no repeat");
}

/* The operations of the steps that have each property, and the widest number that any of them holds. */
typedef struct survey {
    double all, along_lines, along_rows;
    bool can_vectorize, has_ranges;
    int bytes;
} survey;

static int64_t stride_of(call *c, const region_access *access, ir_node *index)
{
    return call_estimate_stride(c, step_flat_store(c, access->array, access->subscripts, NULL).offset, index);
}

/* Whether every access that moves with the index is contiguous along it. A local array will be laid out to suit. */
static bool is_contiguous(const repeat_plan *plan, step *work, ir_node *index, bool is_line)
{
    region_accesses accesses = region_accesses_of(plan->c, work);
    int moving = 0, contiguous = 0;
    list_each (access, accesses) {
        bool is_free = false;
        list_each (local, plan->launch->locals)
            is_free |= is_line && *local == access->array;
        int64_t stride = is_free ? 0 : stride_of(plan->c, access, index);
        moving += stride != 0;
        contiguous += stride == 1;
    }
    return contiguous && 2 * contiguous > moving;
}

static survey survey_steps(const repeat_plan *plan)
{
    call *c = plan->c;
    const ir_ranges *lines = &plan->launch->lines;
    ir_node *line = lines->count && !plan->launch->has_tiles ? lines->items[lines->count - 1].index : NULL;
    region r = region_of(c, &plan->launch, 1, &plan->launch->host_repeats);
    survey found = {.can_vectorize = line != NULL, .bytes = 4};
    list_each (leaf, r.leaves) {
        step *work = leaf->work;
        double operations = leaf->runs * step_total_cost(c, work);
        ir_ranges ranges = step_inner_ranges(c, work);
        bool has_row = false;
        list_each (range, work->ranges) {
            list_push(c->pool, &ranges, *range);
            found.can_vectorize &=
                line && !ir_depends(c->graph, range->lo, line) && !ir_depends(c->graph, range->hi, line);
        }
        list_each (range, ranges)
            has_row |=
                call_estimate_points(c, range, 1) >= SHORTEST_ROW && is_contiguous(plan, work, range->index, false);
        found.all += operations;
        found.along_rows += has_row ? operations : 0;
        found.along_lines += line && is_contiguous(plan, work, line, true) ? operations : 0;
        found.can_vectorize &= line && !work->update && family_can_vectorize(c, work, line);
        found.has_ranges |= ranges.count > 0;
        found.bytes = family_natural_width(c, work) * 4 < c->target->vector_bytes ? 8 : found.bytes;
    }
    return found;
}

static repeat_plan start_plan(call *c, step *work)
{
    return (repeat_plan){c, work, .block = 1, .lanes = 1, .vectors = 1, .items = 1, .constants = {.pool = c->pool}};
}

/* The launch's lines as plain ranges, the last of which counts blocks. */
static ir_ranges block_ranges(const repeat_plan *plan)
{
    call *c = plan->c;
    ir_ranges ranges = {0};
    list_each (line, plan->launch->lines) {
        ir_node *count = ir_max(c->graph, ir_sub(c->graph, line->hi, line->lo), ir_index(c->graph, 0));
        bool is_last = ranges.count == plan->launch->lines.count - 1;
        count = ir_ceildiv(c->graph, count, ir_index(c->graph, is_last ? plan->block : 1));
        list_push(c->pool, &ranges, step_range(c, line->index->name, ir_index(c->graph, 0), count));
    }
    return ranges;
}

static void add_stages(repeat_plan *plan, ir_node *owners, bool copies)
{
    call *c = plan->c;
    ir_node *zero = ir_index(c->graph, 0);
    const ir_ranges *lines = &plan->launch->lines;
    const ir_range *last = lines->count ? &lines->items[lines->count - 1] : NULL;
    plan->first_line = last ? repeat_range(c, last->index->name, last->lo, last->hi).index : zero;
    plan->lane = plan->block > 1 ? step_range(c, "lane", zero, ir_index(c->graph, plan->block)).index : zero;
    ir_range owner = repeat_range(c, "owner", zero, owners);
    plan->owner = ir_is_int(owners, 1) ? zero : owner.index;
    plan->launch->host_repeats.capacity = 0;
    list_push(c->pool, &plan->launch->host_repeats, owner);
    if (!plan->launch->has_tiles)
        stages_add(plan, owners, copies);
}

/* Binds the lines of block number `flat`, and returns how many it has. */
static ir_node *bind_block(scope *s, const repeat_plan *plan, const ir_ranges *blocks, ir_node *flat, ir_node *owner)
{
    launch *l = s->l;
    ir_node *count = ir_index(l->g, 1);
    if (plan->owner->op == IR_VAR)
        scope_bind(s, plan->owner, owner);
    scope_bind_flat(s, blocks->items, blocks->count, flat);
    for (int k = 0; k < blocks->count; k++) {
        const ir_range *line = &plan->launch->lines.items[k];
        bool is_last = k == blocks->count - 1;
        ir_node *place = ir_times(l->g, lower(s, blocks->items[k].index), is_last ? plan->block : 1);
        place = ir_add(l->g, launch_uniform(l, "first", line->lo), place);
        scope_bind(s, is_last ? plan->first_line : line->index, place);
        if (is_last && plan->block > 1)
            count = ir_min(l->g, ir_sub(l->g, launch_uniform(l, "end", line->hi), place), ir_index(l->g, plan->block));
    }
    return count;
}

/* The lines of a last, partial block go one by one. */
static void lower_in_lanes(const scope *s, const repeat_plan *plan, ir_node *count)
{
    launch *l = s->l;
    ir_node *zero = ir_index(l->g, 0);
    group_statement *is_whole = group_if(l->b, ir_le(l->g, ir_index(l->g, plan->block), count));
    scope *whole = scope_inside(s), *single = scope_inside(s);
    scope_bind(whole, plan->lane, lower_lanes_from(l, zero, (int)plan->block));
    if (plan->windows.count) {
        scope_bind(whole, plan->window_rows, ir_index(l->g, plan->block));
        scope_bind(single, plan->window_rows, ir_index(l->g, 1));
    }
    nest_lower(whole, plan);
    group_else(l->b, is_whole, NULL, 0);
    group_statement *loop = lower_loop(l, "lane", zero, count, 1);
    repeat_plan rolled = *plan;
    rolled.private_stages.count = 0;
    scope_bind(single, plan->first_line, ir_add(l->g, lower(single, plan->first_line), loop->range.index));
    scope_bind(single, plan->lane, zero);
    nest_lower(single, &rolled);
    lower_end_loop(l, loop);
    group_end_if(l->b, is_whole, NULL);
}

/* Rounds go over all of a block again, so it should fit the cache. */
static int64_t contiguous_block(const repeat_plan *plan, const survey *found)
{
    call *c = plan->c;
    const ir_ranges *lines = &plan->launch->lines;
    int64_t trip = (int64_t)plan->lanes * plan->vectors;
    double most = call_estimate_points(c, lines->items, lines->count) / (2 * c->target->compute_units);
    if (found->has_ranges)
        most = fmin(most, (double)c->target->cache_bytes / 2 / fmax(stages_line_bytes(plan, true), 1));
    return round_up((int64_t)fmax(fmin(most, LONGEST_BLOCK) - (double)trip + 1, 1), trip);
}

static bool block_fits_cache(const repeat_plan *plan)
{
    return stages_line_bytes(plan, true) * (double)plan->block <= 2 * (double)plan->c->target->cache_bytes;
}

/* Returns whether arrays should be copied to stages. */
static bool choose_cpu_block(repeat_plan *plan, knobs *k)
{
    call *c = plan->c;
    survey found = survey_steps(plan);
    int natural = (int)clamp((c->target->vector_bytes ? c->target->vector_bytes : 16) / found.bytes, 1, IR_MAX_LANES);
    plan->lanes = knob_width(k, natural);
    plan->vectors = (int)knob_number(k, "vectors", 1, FOLD_VECTORS, (ir_interval){1, MOST_VECTORS});
    if (!found.can_vectorize || 2 * found.along_rows > found.all)
        return false;
    if (2 * found.along_lines > found.all) {
        plan->block = knob_number(k, "points", 1, contiguous_block(plan, &found), (ir_interval){1, LARGEST_BLOCK});
        plan->kind = plan->block > 1 ? BLOCK_AS_RANGE : BLOCK_OF_ONE;
        return plan->block > 1 && found.has_ranges && block_fits_cache(plan);
    }
    /* With one point in a round, a second vector hides the latency of the first. */
    int64_t wanted =
        knob_number(k, "points", 1, found.has_ranges ? plan->lanes : 2 * plan->lanes, (ir_interval){1, LARGEST_BLOCK});
    plan->block = power_of_two_from((double)wanted, IR_MAX_LANES);
    if (plan->block == 1)
        return false;
    plan->kind = BLOCK_IN_LANES;
    plan->window_lanes = plan->lanes;
    plan->lanes = 1;
    return block_fits_cache(plan);
}

static void lower_cpu(call *c, step *work, knobs *k)
{
    ir_graph *g = c->graph;
    repeat_plan plan = start_plan(c, work);
    if (!work->has_tiles)
        ahead_drop_copies(c, work);
    bool copies = choose_cpu_block(&plan, k);
    ir_ranges blocks = block_ranges(&plan);
    ir_node *total = ranges_points(g, blocks.items, blocks.count);
    int64_t most = blocks.count ? TASKS_FOR_EACH_UNIT * c->target->compute_units : 1;
    add_stages(&plan, ir_index(g, most), copies);
    if (plan.kind == BLOCK_IN_LANES)
        windows_add(&plan, (int)plan.block);
    registers_add(&plan);
    nest_prepare(&plan);

    launch *l = launch_begin_tasks(c, "repeat", ir_min(g, total, ir_index(g, most)));
    l->fold_lanes = plan.lanes;
    l->fold_vectors = plan.vectors;
    stages_declare(&plan, l);
    /* Blocks of a triangle differ in their work, so a task takes several short runs of them. */
    total = ir_min(g, total, ir_index(g, INT64_C(1) << 62));
    ir_node *run = ir_max(g, ir_floordiv(g, total, ir_index(g, most * RUNS_FOR_EACH_TASK)), ir_index(g, 1));
    ir_node *runs = launch_uniform(l, "runs", ir_ceildiv(g, total, run));
    run = launch_uniform(l, "run", run);
    group_statement *outer = lower_loop(l, "run", l->task, runs, most);
    ir_node *first = ir_mul(g, outer->range.index, run);
    group_statement *loop =
        lower_loop(l, "block", first, ir_min(g, ir_add(g, first, run), launch_uniform(l, "total", total)), 1);
    scope *s = scope_root(l);
    plan.lines_in_block = bind_block(s, &plan, &blocks, loop->range.index, l->task);
    if (plan.kind == BLOCK_IN_LANES)
        lower_in_lanes(s, &plan, plan.lines_in_block);
    else
        nest_lower(s, &plan);
    lower_end_loop(l, loop);
    lower_end_loop(l, outer);
    stages_undeclare(l);
    launch_end(l);
}

static void lower_gpu(call *c, step *work, knobs *k)
{
    ir_graph *g = c->graph;
    repeat_plan plan = start_plan(c, work);
    survey found = survey_steps(&plan);
    int group = items_group_size(c, k, work->takes_groups ? ITEMS_GROUP : work->lines.count ? 2 * ITEMS_WARP : 1, 0);
    plan.items = work->takes_groups ? group : 1;
    if (plan.items > 1 && found.can_vectorize && 2 * found.along_lines > found.all) {
        plan.kind = BLOCK_AS_RANGE;
        plan.block = GROUP_LINES;
    }
    ir_ranges blocks = block_ranges(&plan);
    ir_node *total = ranges_points(g, blocks.items, blocks.count), *owners = total;
    add_stages(&plan, owners, plan.items == 1 && stages_line_bytes(&plan, true) <= LARGEST_COPIED_LINE);
    if (plan.items == 1)
        windows_add(&plan, group);
    registers_add(&plan);
    nest_prepare(&plan);

    launch *l = launch_begin(c, "repeat", group, ir_ceildiv(g, total, ir_index(g, group / plan.items)));
    stages_declare(&plan, l);
    ir_node *owner = plan.items > 1 ? l->b->kernel->group_id : items_global_id(l);
    ir_node *has_line = plan.items > 1 ? ir_bool(g, true) : ir_lt(g, owner, launch_uniform(l, "lines", total));
    group_statement *active = group_if(l->b, plan.windows.count ? ir_bool(g, true) : has_line);
    scope *s = scope_root(l);
    plan.lines_in_block = bind_block(s, &plan, &blocks, owner, owner);
    if (plan.windows.count) {
        plan.is_active = has_line;
        scope_bind(s, plan.item, l->b->kernel->local_id);
        scope_bind(s, plan.group_line, ir_sub(g, owner, l->b->kernel->local_id));
    }
    nest_lower(s, &plan);
    group_end_if(l->b, active, NULL);
    stages_undeclare(l);
    launch_end(l);
}

static const char *const keys[] = {"width", "vectors", "points", "group", NULL};
const family repeat_family = {"repeat", keys, {{judge, lower_cpu}, {judge, lower_gpu}}};
