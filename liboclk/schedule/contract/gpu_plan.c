/* Settings of the contraction family in GPU style: its form, its pipeline, and how its fold is cut. */
#include "schedule/contract/gpu.h"

#include "ir/value/interval.h"
#include "lower/gpu/totals.h"
#include "lower/long_sum.h"
#include "schedule/contract/cost.h"
#include "schedule/outline.h"
#include "target/fitted.h"

#include <math.h>

enum {
    MOST_UNROLLED = 32,
    FEWEST_RESULTS = 32, /* of a tile, below which a short fold is better left to one item */
    USUAL_PLANES = 4,
    MOST_BUFFERS_OFFERED = 4,
    USUAL_RASTER = 8,
    MOST_RASTER = 64
};

/* Elements' worth of memory that the tiles move, where one that has no neighbours costs a whole sector. */
static double traffic_of_form(call *c, const contraction *form)
{
    const double sector = (double)TRAFFIC_SECTOR_BYTES / GPU_WORD_BYTES;
    double moved = contraction_results(c, form) * (cost_target_runs_along(c, form, SIDE_COLUMNS) ? 1 : 2 * sector);
    list_each (operand, form->operands) {
        double others = contraction_extent(c, form, operand->side == SIDE_COLUMNS ? SIDE_ROWS : SIDE_COLUMNS);
        moved += contraction_extent(c, form, operand->side) * contraction_depth(c, form) *
                 ceil(others / c->target->product.rows) * (cost_is_gathered(c, form, operand) ? sector : 1);
    }
    return moved * call_estimate_points(c, form->batch.items, form->batch.count);
}

/* The range of the target, counted from its innermost, that makes the best columns; or -1. Those with reuse come first.
 */
static int64_t best_choice(call *c, step *work, contraction *form, const char **problem)
{
    int64_t best = -1;
    *problem = NULL;
    for (int choice = 0; choice == 0 || choice < work->ranges.count; choice++) {
        contraction own;
        const char *fault = contraction_analyse(c, work, work->ranges.count - 1 - choice, false, &own);
        *problem = *problem ? *problem : fault;
        if (fault || (best >= 0 && !contraction_has_reuse(c, &own)))
            continue;
        if (best >= 0 && contraction_has_reuse(c, form) && 2 * traffic_of_form(c, &own) > traffic_of_form(c, form))
            continue;
        best = choice;
        *form = own;
    }
    return best;
}

verdict contract_gpu_judge(call *c, step *work)
{
    contraction form;
    const char *problem;
    if (best_choice(c, work, &form, &problem) < 0)
        return VERDICT_REFUSES(problem);
    if (!contraction_has_reuse(c, &form))
        return VERDICT_PREFERS_NOT("no two reads of its fold vary with different indices");
    if (contraction_results(c, &form) < FEWEST_RESULTS && contraction_depth(c, &form) < GPU_LONG_FOLD &&
        form.batch.count)
        return VERDICT_PREFERS_NOT("each product is too small for a work-group");
    double thinner = fmin(contraction_extent(c, &form, SIDE_ROWS), contraction_extent(c, &form, SIDE_COLUMNS));
    if (c->target->is_gpu && thinner <= GPU_FEW_ROWS && contraction_depth(c, &form) >= GPU_LONG_FOLD &&
        call_estimate_points(c, work->ranges.items, work->ranges.count) * contraction_depth(c, &form) <=
            GPU_CACHED_POINTS)
        return VERDICT_PREFERS_NOT("it is small, and too thin to fill the device with tiles");
    return VERDICT_TAKES;
}

static void choose_form(call *c, step *work, knobs *k, gpu_plan *plan)
{
    const char *problem;
    int64_t preferred = best_choice(c, work, &plan->form, &problem);
    int position = contraction_knob_along(c, work, k, preferred, &plan->form);
    if (contraction_knob_pack(c, &plan->form, k))
        contraction_analyse(c, work, position, false, &plan->form);
    contraction solid;
    plan->registers[SIDE_PLANES] = 1;
    if (contraction_with_planes(c, &plan->form, position, &solid))
        plan->registers[SIDE_PLANES] =
            knob_number(k, "planes", 1, power_of_two_from(contraction_extent(c, &solid, SIDE_PLANES), USUAL_PLANES),
                        (ir_interval){1, GPU_MOST_ACCUMULATORS});
    if (plan->registers[SIDE_PLANES] > 1)
        plan->form = solid;
    plan->tile[SIDE_PLANES] = plan->registers[SIDE_PLANES];
    gpu_stages_create(c, plan);
}

/* The matrix operation sums i8 in i32, which a wider sum must not overflow. */
static bool minds_long_sums(const gpu_plan *plan)
{
    const ir_operator *op = plan->form.fold.op;
    return sum_needs_blocks(op) || (plan->matrix && op->left[0]->type == IR_I64);
}

/* Whether one split of the fold may be too long for one accumulator. */
static bool needs_blocks(call *c, const gpu_plan *plan)
{
    const contraction *form = &plan->form;
    if (!minds_long_sums(plan))
        return false;
    if (plan->matrix)
        return contraction_may_exceed(
            c, form,
            plan->splits * (ir_type_bytes(plan->instruction->element) == 2 ? GPU_LONGEST_MATRIX_SUM : GPU_LONGEST_SUM));
    if (c->target->is_gpu && gpu_plan_accumulators(plan) >= GPU_LARGE_TILE &&
        !contraction_may_exceed(c, form, GPU_LONGEST_SUM))
        return false;
    return contraction_may_exceed(c, form, plan->splits * plan->slices * SUM_BLOCK);
}

static int64_t fewest_splits(call *c, const gpu_plan *plan)
{
    if (plan->matrix || !minds_long_sums(plan) || !contraction_can_split(c, &plan->form))
        return 1;
    return (int64_t)fmax(1, fmin(GPU_MOST_SPLITS, ceil(contraction_depth(c, &plan->form) / GPU_LONGEST_SUM)));
}

/* Without a loop for the last points, a K tile is one block of code, in which the driver can overlap more. */
static bool has_whole_k_tiles(call *c, const gpu_plan *plan)
{
    const ir_ranges *ranges = &plan->form.fold.ranges;
    return !plan->matrix && SPLIT_UNIT % plan->depth == 0 && step_ranges_are_plain(c, ranges) &&
           contraction_depth(c, &plan->form) >= GPU_LONG_FOLD &&
           alignment_divides(c, ranges_points(c->graph, ranges->items, ranges->count), (int)plan->depth);
}

int gpu_knob_buffers(knobs *k, int preferred)
{
    int buffers = (int)knob_number(k, "buffers", 1, preferred, (ir_interval){1, GPU_MOST_BUFFERS});
    knob_offer(k, "buffers", NULL);
    for (int other = buffers - 1; other <= buffers + 1; other++)
        if (other >= 1 && other <= MOST_BUFFERS_OFFERED)
            knob_offer(k, "buffers", arena_format(k->pool, "%d", other));
    return buffers;
}

/* Only NVIDIA has such copies. They were never timed there, and the loads that they replace were. */
bool gpu_knob_async(call *c, knobs *k, int buffers)
{
    if (buffers < 2)
        return false;
    bool is_async = knob_switch(k, "async", false, false);
    if (!c->target->has_ampere_ptx)
        knob_offer(k, "async", NULL);
    return is_async;
}

/* Bands matter only where a row of tiles is a good part of the groups that run at one time. Their arithmetic makes
 * Intel's compiler halve the lanes of a plain product. */
static void choose_raster(call *c, gpu_plan *plan, knobs *k)
{
    bool is_large = c->target->is_gpu;
    for (tile_side side = 0; side < SIDE_PLANES; side++)
        is_large &= contraction_extent(c, &plan->form, side) > (double)(USUAL_RASTER * plan->tile[side]);
    bool pays = is_large && !c->target->is_fitted && (plan->matrix || c->target->registers >= GPU_MANY_REGISTERS);
    plan->raster = knob_number(k, "raster", 1, pays ? USUAL_RASTER : 1, (ir_interval){1, MOST_RASTER});
    knob_offer(k, "raster", NULL);
    if (is_large)
        knob_offer(k, "raster", arena_format(c->pool, "%d", plan->raster > 1 ? 1 : USUAL_RASTER));
}

gpu_plan gpu_plan_create(call *c, step *work, knobs *k)
{
    gpu_plan plan = {0};
    choose_form(c, work, k, &plan);
    gpu_matrix_choose(c, &plan, k);
    bool can_split = contraction_can_split(c, &plan.form);
    gpu_size_tile(c, &plan, k);
    int64_t splits = clamp(gpu_size_splits(c, &plan), fewest_splits(c, &plan), GPU_MOST_SPLITS);
    plan.splits = can_split ? knob_share(k, "split", 1, splits, (ir_interval){1, GPU_MOST_SPLITS}) : 1;
    if (needs_blocks(c, &plan))
        plan.block = plan.matrix ? int_ceildiv(GPU_LONGEST_MATRIX_SUM, plan.depth)
                                 : clamp((int64_t)SUM_BLOCK * plan.slices / plan.depth, 1, SUM_BLOCK);
    gpu_size_check(c, &plan, k);
    plan.is_async = gpu_knob_async(c, k, plan.buffers);
    choose_raster(c, &plan, k);
    plan.whole_k_tiles = has_whole_k_tiles(c, &plan);
    int64_t trips = plan.depth / (plan.matrix ? plan.fragments.depth : plan.slices);
    int weight = plan.form.operations > 2 ? 4 : plan.form.operands.count > 3 ? 2 : 1; /* of a point, in registers */
    int64_t usual = c->target->is_gpu ? int_gcd(trips, GPU_USUAL_UNROLL / weight) : 1;
    plan.unroll = (int)clamp(knob_number(k, "unroll", 1, usual, (ir_interval){1, MOST_UNROLLED}), 1, trips);
    gpu_stages_shape(c, &plan, k, 0);
    return plan;
}
