/* Settings of the contraction family in CPU style, and their defaults. */
#include "ir/value/interval.h"
#include "lower/fill.h"
#include "lower/long_sum.h"
#include "schedule/contract/cost.h"
#include "schedule/contract/cpu.h"
#include "schedule/outline.h"
#include "target/fitted.h"

#include <math.h>

enum { MOST_ACCUMULATORS = 256, MOST_SPLITS = 4096, LARGEST_TILE = 1 << 14, PAGE_BYTES = 4096 };

static void choose_form(call *c, step *work, knobs *k, contraction *form)
{
    bool has_reuse;
    const char *problem;
    int position = contraction_knob_along(c, work, k, cost_best_choice(c, work, &has_reuse, &problem), form);
    if (contraction_knob_pack(c, form, k))
        contraction_analyse(c, work, position, false, form);
    contraction solid;
    if (contraction_with_planes(c, form, position, &solid) &&
        knob_number(k, "planes", 1, cost_best_register_tile(c, &solid, cost_width(c, work, &solid), 0).planes,
                    (ir_interval){1, MOST_ACCUMULATORS}) > 1)
        *form = solid;
}

static void offer_register_tiles(call *c, const contract_plan *plan, knobs *k, int lanes)
{
    knob_offer(k, "reg", NULL);
    for (int64_t vectors = 1; vectors <= MOST_REGISTER_VECTORS; vectors++) {
        int64_t rows = cost_best_register_tile(c, &plan->form, lanes, vectors).rows;
        for (int64_t fewer = 0; fewer <= 2 && rows - fewer > 0; fewer += 2)
            knob_offer(k, "reg", arena_format(c->pool, "%dx%d", (int)(rows - fewer), (int)vectors * lanes));
    }
}

/* Whether the columns come from memory in rows that share pages, in which a core's own prefetching loses its way. */
static bool streams_short_rows(call *c, const contraction *form)
{
    double row = contraction_extent(c, form, SIDE_COLUMNS) * ir_type_bytes(form->fold.op->left[0]->type);
    return c->target->cache_bytes <= SMALL_CACHE_BYTES && row > PAGE_BYTES / 4.0 && row <= PAGE_BYTES &&
           row * contraction_depth(c, form) > CPU_UNCACHED_OPERAND;
}

static void choose_registers(call *c, contract_plan *plan, knobs *k)
{
    const contraction *form = &plan->form;
    int natural = form->sides[SIDE_COLUMNS].count ? cost_width(c, form->work, form) : 1;
    register_tile best = cost_best_register_tile(c, form, natural, 0);
    int64_t shape[] = {best.rows, best.vectors * natural};
    if (contraction_extent(c, form, SIDE_ROWS) <= 1 && streams_short_rows(c, form))
        shape[1] = natural;
    knob_shape(k, "reg", 2, (int64_t[]){4, 4}, shape, MOST_ACCUMULATORS);
    offer_register_tiles(c, plan, k, natural);
    plan->lanes = natural;
    while (shape[1] % plan->lanes)
        plan->lanes /= 2;
    plan->registers[SIDE_ROWS] = shape[0];
    plan->registers[SIDE_COLUMNS] = shape[1];
    plan->registers[SIDE_PLANES] = 1;
    if (form->sides[SIDE_PLANES].count)
        plan->registers[SIDE_PLANES] = knob_number(k, "planes", 1, best.planes, (ir_interval){1, MOST_ACCUMULATORS});
    int64_t accumulators = plan->registers[SIDE_PLANES] * shape[0] * shape[1] / plan->lanes * form->fold.op->count;
    if (accumulators > MOST_ACCUMULATORS)
        knob_fail(k, "the register tile needs %lld accumulators, and at most %d are allowed", (long long)accumulators,
                  MOST_ACCUMULATORS);
}

static bool is_plain_read(const ir_node *value)
{
    return value->op == IR_FETCH && ir_is_true(value->args[1]);
}

/* Staging pays unless the register tile would read each value once or twice, or can read it as cheaply where it is. */
static bool prefers_stage(call *c, const contract_plan *plan, const contraction_operand *operand)
{
    const contraction *form = &plan->form;
    const ir_node *value = operand->value;
    if (contraction_is_scale(c, form, operand) && operand->side != SIDE_COLUMNS)
        return false;
    if (operand->side == SIDE_COLUMNS)
        return contraction_extent(c, form, SIDE_ROWS) >
                   (double)(is_plain_read(value) ? 2 : 1) * (double)plan->registers[SIDE_ROWS] ||
               form->sides[SIDE_COLUMNS].count != 1 ||
               fill_stride(c, operand->value, form->sides[SIDE_COLUMNS].items[0].index) != 1;
    if (contraction_is_limit(c, form, operand))
        return false;
    if (!is_plain_read(value) || form->fold.ranges.count > 1)
        return true;
    if (contraction_extent(c, form, operand->side) <= 1)
        return false;
    return !cost_is_contiguous(c, operand->value, &form->fold.ranges) ||
           plan->registers[operand->side] > CPU_MOST_DIRECT_ROWS;
}

static void choose_stages(call *c, contract_plan *plan, knobs *k)
{
    const contraction *form = &plan->form;
    plan->operands = arena_array(c->pool, operand_plan, form->operands.count);
    plan->finishes_along_rows =
        plan->lanes > 1 && !cost_target_runs_along(c, form, SIDE_COLUMNS) && cost_target_runs_along(c, form, SIDE_ROWS);
    bool whole_vectors = plan->finishes_along_rows;
    bool short_panel = false;
    for (int position = 0; position < form->operands.count; position++) {
        const contraction_operand *operand = &form->operands.items[position];
        operand_plan *own = &plan->operands[position];
        bool wide = operand->side == SIDE_COLUMNS;
        own->value = operand->value;
        if (!wide && operand->value->type == IR_BOOL && plan->lanes > 1)
            own->value = ir_unary(c->graph, IR_NEG, ir_cast(c->graph, IR_I32, operand->value));
        /* A layout is asked for a stage, so asking for one means there is one. */
        bool asked = wide && k->given->defaults && knob_is_given(k, "layout");
        own->staged =
            (wide && form->sides[SIDE_COLUMNS].count > 1) ||
            knob_stage_switch(k, "stage", position, operand->name, true, asked || prefers_stage(c, plan, operand));
        own->depth_major =
            wide || (operand->side == SIDE_ROWS && !cost_is_contiguous(c, operand->value, &form->fold.ranges) &&
                     cost_is_contiguous(c, operand->value, &form->sides[SIDE_ROWS]));
        /* Rows that are broadcast lie side by side. In blocks each has an address of its own, and the tile spills. */
        bool side_by_side = own->depth_major && !wide;
        if (own->staged)
            own->layout.kind = knob_layout(k, position, operand->name, side_by_side ? LAYOUT_STRIDED : LAYOUT_BLOCKS);
        short_panel |= own->staged && side_by_side && !plan->finishes_along_rows;
        whole_vectors |= own->staged && side_by_side;
    }
    int64_t unit = plan->registers[SIDE_ROWS];
    while (whole_vectors && unit % plan->lanes)
        unit += plan->registers[SIDE_ROWS];
    int64_t preferred = whole_vectors && contraction_extent(c, form, SIDE_ROWS) > 64 ? round_up(64, unit) : unit;
    if (short_panel)
        preferred = round_up(16, unit);
    plan->panel = round_up(knob_number(k, "panel", 1, preferred == plan->registers[SIDE_ROWS] ? 1 : preferred,
                                       (ir_interval){1, LARGEST_TILE}),
                           unit);
}

/* Rounds the tile to whole panels, register tiles and vectors, and shapes the stages to it. Returns its bytes. */
static int64_t shape_stages(contract_plan *plan, const int64_t *tile)
{
    const contraction *form = &plan->form;
    int lanes = plan->lanes;
    plan->tile[SIDE_PLANES] = plan->registers[SIDE_PLANES];
    plan->tile[SIDE_ROWS] = round_up(tile[0], plan->panel);
    plan->tile[SIDE_COLUMNS] = round_up(tile[1], plan->registers[SIDE_COLUMNS]);
    plan->depth = round_up(tile[2], form->run ? form->run->args[2]->value.i : 1);
    int64_t depth = round_up(plan->depth, lanes);
    int64_t bytes =
        8 * (int64_t)(form->sides[SIDE_ROWS].count * plan->tile[SIDE_ROWS] + form->fold.ranges.count * depth +
                      form->sides[SIDE_COLUMNS].count * plan->tile[SIDE_COLUMNS]);
    for (int k = 0; k < form->fold.op->count; k++)
        bytes += ((plan->block ? 2 : 1) * plan->tile[SIDE_PLANES] * plan->tile[SIDE_ROWS] *
                      (plan->tile[SIDE_COLUMNS] + lanes) +
                  lanes * lanes) *
                 ir_type_bytes(form->fold.op->left[k]->type);
    for (int position = 0; position < form->operands.count; position++) {
        const contraction_operand *operand = &form->operands.items[position];
        operand_plan *own = &plan->operands[position];
        stage_layout *layout = &own->layout;
        int64_t extent = operand->side == SIDE_ROWS ? plan->panel : plan->tile[operand->side];
        layout->element_bytes = ir_type_bytes(own->value->type);
        layout->chunk_bytes = lanes * layout->element_bytes;
        layout->rows = own->depth_major ? depth : round_up(extent, lanes);
        layout->columns = own->depth_major ? extent : depth;
        layout->tile_rows = layout->rows;
        layout->tile_columns = operand->side == SIDE_COLUMNS ? plan->registers[SIDE_COLUMNS]
                               : own->depth_major            ? lanes
                                                             : depth;
        if (own->staged)
            bytes += (layout_storage(layout) + lanes * lanes) * layout->element_bytes + 512;
    }
    return bytes + 1024;
}

/* The wide stages fill a quarter of the cache, and a tile has rows enough to pay for filling them. */
static void choose_tile(call *c, contract_plan *plan, knobs *k)
{
    const contraction *form = &plan->form;
    int64_t wide_bytes = 0;
    bool direct = false;
    for (int position = 0; position < form->operands.count; position++) {
        if (form->operands.items[position].side != SIDE_COLUMNS)
            continue;
        wide_bytes += ir_type_bytes(form->operands.items[position].value->type);
        direct |= !plan->operands[position].staged;
    }
    wide_bytes = wide_bytes < 4 ? 4 : wide_bytes;
    int64_t cache = c->target->cache_bytes ? c->target->cache_bytes : c->target->local_bytes;
    double rows = contraction_extent(c, form, SIDE_ROWS);
    int64_t tile[] = {CPU_TILE_ROWS / plan->registers[SIDE_PLANES], cache / 4 / CPU_DEPTH_BYTES,
                      power_of_two_from((double)CPU_DEPTH_BYTES / (double)wide_bytes, LARGEST_TILE)};
    tile[2] = form->run ? CPU_DEPTH_BYTES / 4 : tile[2];
    bool by_phase = false;
    list_each (operand, form->operands)
        by_phase |= operand->side == SIDE_COLUMNS && fill_goes_by_phase(c, operand->value, &form->fold.ranges);
    if (by_phase) {
        tile[1] /= 2;
        tile[2] *= 2;
    } else if (rows <= 32) { /* the columns' memory is the whole cost, so read it in long rows, a few at a time */
        bool along_depth = false;
        list_each (operand, form->operands)
            along_depth |= operand->side == SIDE_COLUMNS &&
                           fill_transposes(c, operand->value, &form->fold.ranges, &form->sides[SIDE_COLUMNS]);
        tile[0] = 32;
        tile[1] = along_depth ? 64 : direct ? 2048 : 1024;
        tile[2] = along_depth ? 512 : direct ? 16 : 32;
        /* A smaller core's first cache has 8 ways, which more rows than that, or the next ones, would overrun. */
        if (direct && !along_depth && cache <= SMALL_CACHE_BYTES) {
            tile[0] = (int64_t)fmax(rows, 1);
            double bytes = contraction_extent(c, form, SIDE_COLUMNS) * contraction_depth(c, form) * (double)wide_bytes;
            bool cached = bytes <= (double)(cache * c->target->compute_units);
            tile[1] = cached ? 512 : 4096;
            tile[2] = cached ? 64 : 8;
            plan->prefetches = !cached && streams_short_rows(c, form);
        }
    }
    while (shape_stages(plan, tile) > c->target->local_bytes && (tile[0] > 1 || tile[1] > 1 || tile[2] > 1)) {
        int largest = tile[0] > tile[1] && tile[0] > tile[2] ? 0 : tile[1] > tile[2] ? 1 : 2;
        tile[largest] /= 2;
    }
    knob_shape(k, "tile", 3, (int64_t[]){64, 64, 64}, tile, LARGEST_TILE);
    shape_stages(plan, tile);
}

/* Cutting a long fold keeps every core busy with whole tiles, where cutting the sides would make them read less well.
 */
static int64_t preferred_splits(call *c, const contract_plan *plan)
{
    const contraction *form = &plan->form;
    double tiles = call_estimate_points(c, form->batch.items, form->batch.count);
    double longest = 0;
    for (int side = 0; side < SIDE_COUNT; side++) {
        double extent = contraction_extent(c, form, (tile_side)side);
        tiles *= ceil(extent / (double)plan->tile[side]);
        longest = fmax(longest, extent);
    }
    double depth = contraction_depth(c, form);
    if (tiles >= c->target->compute_units || depth < 4 * longest)
        return 1;
    return (int64_t)fmax(1, fmin(4.0 * c->target->compute_units, depth / CPU_SHORTEST_K_SPLIT));
}

/* A loop's own instructions show only beside a body of bare multiply-adds, and a longer body takes longer to build.
 * Where each broadcast has one use, LLVM moves unrolled accumulators from register to register, and with 16 may spill.
 */
static int preferred_unroll(call *c, const contract_plan *plan)
{
    enum { DEEP_K_TILE = 32, DEEP_FOLD = 64 };
    if (plan->registers[SIDE_COLUMNS] == plan->lanes && c->target->registers <= 16)
        return 1;
    return plan->form.operations == 1 && plan->depth >= DEEP_K_TILE && contraction_depth(c, &plan->form) >= DEEP_FOLD
               ? 2
               : 1;
}

/* A register tile takes at most SUM_BLOCK terms, and its results are the terms of an accumulator. A fold with many of
 * those gets a second tile for its totals, for which a task's tile may have to shrink. */
static void choose_blocks(call *c, contract_plan *plan)
{
    enum { FEWEST_JOINS = SUM_BLOCK / 4 };
    int64_t joins = int_max(SUM_BLOCK - plan->depth, FEWEST_JOINS);
    int64_t block = int_max(joins / int_ceildiv(plan->depth, SUM_BLOCK), 1);
    int64_t tile[] = {plan->tile[SIDE_ROWS], plan->tile[SIDE_COLUMNS], plan->depth};
    if (!sum_needs_blocks(plan->form.fold.op) ||
        !contraction_may_exceed(c, &plan->form, plan->splits * block * plan->depth) ||
        shape_stages(plan, tile) > c->target->local_bytes)
        return;
    plan->block = block;
    while (shape_stages(plan, tile) > c->target->local_bytes && tile[0] + tile[1] > 2)
        tile[tile[0] <= plan->panel && tile[1] > 1] /= 2;
}

contract_plan contract_cpu_plan(call *c, step *work, knobs *k)
{
    contract_plan plan = {.prefetches = true};
    choose_form(c, work, k, &plan.form);
    choose_registers(c, &plan, k);
    choose_stages(c, &plan, k);
    choose_tile(c, &plan, k);
    plan.splits = contraction_can_split(c, &plan.form)
                      ? knob_share(k, "split", 1, preferred_splits(c, &plan), (ir_interval){1, MOST_SPLITS})
                      : 1;
    choose_blocks(c, &plan);
    plan.unroll = (int)knob_number(k, "unroll", 1, preferred_unroll(c, &plan), (ir_interval){1, 8});
    plan.prefetches = knob_switch(k, "prefetch", false, plan.prefetches);
    return plan;
}
