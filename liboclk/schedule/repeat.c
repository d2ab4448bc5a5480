/* The repeat family runs all the rounds of a `repeat` in one launch. Each line, or block of neighbouring lines, goes
 * through them on its own, so nothing waits for anything else, and each step is a plain nest of loops.
 *
 * In CPU style a task takes blocks of lines. A step's vectors run along the lines where those are contiguous, and
 * otherwise along its own innermost range, or along its folds. In GPU style each work-item has one line. */
#include "lower/fill.h"
#include "lower/fold.h"
#include "lower/row.h"
#include "schedule/family.h"
#include "schedule/gpu/items.h"

#include <math.h>

enum {
    MOST_VECTORS = 16,
    FOLD_VECTORS = 4,     /* accumulators that hide the latency of an addition */
    STRIDED_LINES = 8,    /* whose rounds overlap, without using up the ways of the first-level cache */
    LONGEST_BLOCK = 1024, /* of contiguous lines */
    LARGEST_BLOCK = 1 << 24
};

typedef struct rounds {
    const step *repeat;
    int lanes, vectors;
    ir_node *first_line, *end_line; /* of the block at hand; NULL where the scope binds the line, or there is none */
} rounds;

static verdict judge(call *c, step *work)
{
    (void)c;
    return work->is_one_launch ? VERDICT_TAKES : VERDICT_REFUSES("it is no repeat");
}

static int64_t store_stride(call *c, const step *work, const ir_range *range)
{
    return work->stores.items[0].array ? call_estimate_stride(c, work->stores.items[0].offset, range->index)
                                       : CALL_IRREGULAR;
}

static bool lines_are_contiguous(call *c, const step *work, const ir_range *lines)
{
    return store_stride(c, work, lines) == 1 &&
           (!work->ranges.count || store_stride(c, work, &work->ranges.items[work->ranges.count - 1]) > 1);
}

static void lower_point(scope *s, void *data)
{
    const step *work = data;
    (work->update ? lower_update : lower_stores)(s, work);
}

static void lower_row(scope *s, void *data)
{
    const row_loop *row = data;
    ir_node *lo = lower(s, row->range->lo);
    row_lower(s, row, lo, ir_max(s->l->g, lower(s, row->range->hi), lo));
}

static bool has_fold_along(call *c, step *work, const ir_range *range)
{
    ir_nodes folds = step_outer_folds(c, work);
    list_each (fold, folds)
        if (ir_depends(c->graph, *fold, range->index))
            return true;
    return false;
}

/* The step with the block's lines as one more range: the innermost if they are contiguous, and else the outermost. */
static step with_lines(call *c, const rounds *job, const step *work)
{
    step nest = *work;
    ir_range lines = {job->repeat->lines.index, job->first_line, job->end_line};
    bool innermost = job->first_line && lines_are_contiguous(c, work, &lines);
    nest.ranges = (ir_ranges){0};
    if (job->first_line && !innermost)
        list_push(c->pool, &nest.ranges, lines);
    list_each (range, work->ranges)
        list_push(c->pool, &nest.ranges, *range);
    if (innermost)
        list_push(c->pool, &nest.ranges, lines);
    return nest;
}

/* Vectors pay along a range unless a fold is contiguous along itself instead, or every access would be a gather. */
static bool suits_vectors(call *c, step *nest, const ir_range *range)
{
    if (nest->update || nest->may_collide || store_stride(c, nest, range) != 1 ||
        !family_can_vectorize(c, nest, range->index))
        return false;
    ir_nodes folds = step_outer_folds(c, nest);
    list_each (fold, folds)
        if (fill_stride(c, *fold, range->index) > 1 && fold_runs_in_vectors(c, *fold))
            return false;
    return true;
}

static void lower_step(const scope *outer, const rounds *job, const step *work)
{
    call *c = outer->l->c;
    scope *s = scope_inside(outer);
    step nest = with_lines(c, job, work);
    const ir_range *innermost = nest.ranges.count ? &nest.ranges.items[nest.ranges.count - 1] : NULL;
    lower_step_invariants(s, &nest, nest.ranges.items, nest.ranges.count);
    if (job->lanes == 1 || !innermost || !suits_vectors(c, &nest, innermost)) {
        lower_nest(s, nest.ranges.items, nest.ranges.count, lower_point, &nest);
        return;
    }
    row_loop row = {.work = &nest,
                    .range = innermost,
                    .lanes = job->lanes,
                    .vectors = has_fold_along(c, &nest, innermost) ? job->vectors : 1,
                    .inside = interior_find(c, &nest, innermost->index)};
    lower_nest(s, nest.ranges.items, nest.ranges.count - 1, lower_row, &row);
}

/* Whether any flag of the lines at hand is set. */
static ir_node *lower_test(const scope *s, const rounds *job, const step *test)
{
    ir_graph *g = s->l->g;
    step nest = with_lines(s->l->c, job, test);
    ir_node *flag = nest.stores.items->value;
    if (nest.ranges.count) {
        const ir_operator *any = ir_operator_simple(g, "any", (ir_op[]){IR_OR}, (ir_type[]){IR_I32}, 1);
        flag = ir_part(g, ir_fold_node(g, &(ir_fold){any, nest.ranges, NULL, &flag}), 0);
    }
    return ir_cast(g, IR_BOOL, lower(scope_inside(s), flag));
}

static void lower_rounds(scope *s, const rounds *job, const step *repeat)
{
    const ir_range *range = &repeat->ranges.items[0];
    ir_node *lo = lower(s, range->lo), *hi = lower(s, range->hi);
    ir_node *goes_on = repeat->test ? lower_test(s, job, repeat->test) : NULL;
    group_statement *loop = group_loop(s->l->b, range->index->name, lo, hi, 1, &goes_on, goes_on != NULL);
    if (goes_on)
        loop->condition = loop->states.items[0];
    scope *round = scope_inside(s);
    scope_bind(round, range->index, loop->range.index);
    list_each (work, repeat->body) {
        if ((*work)->kind == IR_REPEAT)
            lower_rounds(scope_inside(round), job, *work);
        else
            lower_step(round, job, *work);
    }
    goes_on = repeat->test ? lower_test(round, job, repeat->test) : NULL;
    group_end_loop(s->l->b, loop, &goes_on);
}

/* What the steps under a repeat have, which sets the size of a block. */
typedef struct survey {
    bool has_contiguous, has_strided, has_folds, has_ranges;
} survey;

static void survey_steps(call *c, const step *repeat, const ir_range *lines, survey *found)
{
    list_each (work, repeat->body) {
        survey_steps(c, *work, lines, found);
        if ((*work)->kind == IR_REPEAT)
            continue;
        found->has_contiguous |= lines_are_contiguous(c, *work, lines);
        found->has_strided |= !lines_are_contiguous(c, *work, lines);
        found->has_folds |= has_fold_along(c, *work, lines);
        found->has_ranges |= (*work)->ranges.count > 0;
    }
}

/* A fold reads the block's earlier rounds again, so its block is one trip of vectors wide, which keeps those in cache.
 */
static int64_t preferred_block(call *c, const rounds *job)
{
    survey found = {0};
    survey_steps(c, job->repeat, &job->repeat->lines, &found);
    if (found.has_strided)
        return found.has_ranges && !found.has_contiguous ? 1 : STRIDED_LINES;
    double share = call_estimate_points(c, &job->repeat->lines, 1) / (2 * c->target->compute_units);
    int64_t trip = (int64_t)job->lanes * job->vectors;
    return found.has_folds ? trip : round_up((int64_t)fmin(fmax(share, 1), LONGEST_BLOCK), trip);
}

static void lower_cpu(call *c, step *work, knobs *k)
{
    enum { TASKS_FOR_EACH_UNIT = 8 };
    ir_graph *g = c->graph;
    rounds job = {.repeat = work, .lanes = knob_width(k, family_natural_width(c, work))};
    job.vectors = (int)knob_number(k, "vectors", 1, FOLD_VECTORS, (ir_interval){1, MOST_VECTORS});
    ir_node *lines = work->lines.index ? ir_max(g, work->lines.hi, ir_index(g, 0)) : ir_index(g, 1);
    int64_t block =
        work->lines.index ? knob_number(k, "points", 1, preferred_block(c, &job), (ir_interval){1, LARGEST_BLOCK}) : 1;
    ir_node *blocks = ir_ceildiv(g, lines, ir_index(g, block));
    int64_t each =
        clamp(call_estimate(c, blocks, 1) / (TASKS_FOR_EACH_UNIT * c->target->compute_units), 1, LARGEST_BLOCK);

    launch *l = launch_begin_tasks(c, "repeat", ir_ceildiv(g, blocks, ir_index(g, each)));
    l->fold_lanes = job.lanes;
    l->fold_vectors = job.vectors;
    group_statement *loop = lower_task_loop(l, "block", each, blocks);
    scope *s = scope_root(l);
    if (block > 1) {
        job.first_line = ir_times(g, loop->range.index, block);
        job.end_line = ir_min(g, ir_plus(g, job.first_line, block), lines);
    } else if (work->lines.index) {
        scope_bind(s, work->lines.index, loop->range.index);
    }
    lower_rounds(s, &job, work);
    lower_end_loop(l, loop);
    launch_end(l);
}

static void lower_gpu(call *c, step *work, knobs *k)
{
    ir_graph *g = c->graph;
    ir_node *lines = work->lines.index ? work->lines.hi : ir_index(g, 1);
    int group = items_group_size(c, k, work->lines.index ? 2 * ITEMS_WARP : 1, 0);
    launch *l = launch_begin(c, "repeat", group, ir_ceildiv(g, lines, ir_index(g, group)));
    group_statement *active = group_if(l->b, ir_lt(g, items_global_id(l), launch_uniform(l, "lines", lines)));
    scope *s = scope_root(l);
    if (work->lines.index)
        scope_bind(s, work->lines.index, items_global_id(l));
    lower_rounds(s, &(rounds){.repeat = work, .lanes = 1, .vectors = 1}, work);
    group_end_if(l->b, active, NULL);
    launch_end(l);
}

static const char *const keys[] = {"width", "vectors", "points", "group", NULL};
const family repeat_family = {"repeat", keys, {{judge, lower_cpu}, {judge, lower_gpu}}};
