/* Settings of the contraction family in CPU style, and the cost model behind their defaults. Costs are in cycles of a
 * core that starts two vector operations and two loads in each. */
#include "schedule/contract_cpu.h"
#include "schedule/fill.h"
#include "schedule/lower_fold.h"
#include "schedule/outline.h"

#include <math.h>

enum {
    FMA_LATENCY = 4,
    SPARE_REGISTERS = 1,
    MOST_REGISTER_ROWS = 12,
    MOST_DIRECT_ROWS = 8, /* each needs an address register, and a way of the cache when rows are 4 KiB apart */
    MOST_REGISTER_VECTORS = 4,
    MOST_ACCUMULATORS = 256,
    LONG_SIDE = 256, /* from here on, the waste at an edge is too small to steer by */
    COPY_CYCLES = 3,
    TRANSPOSE_CYCLES = 6,
    GATHER_CYCLES_FOR_EACH_LANE = 2,
    DEFAULT_DEPTH_BYTES = 1024,
    DEFAULT_TILE_ROWS = 512,
    MOST_PIECES = 4096,
    SHORTEST_PIECE = 2048,
    LARGEST_TILE = 1 << 14
};

typedef struct register_tile {
    int64_t planes, rows, vectors;
    double cycles; /* for the whole step */
} register_tile;

static int operands_on(const contraction *form, contraction_side side)
{
    int count = 0;
    list_each (operand, form->operands)
        count += operand->side == side;
    return count;
}

static double padded(double extent, int64_t unit)
{
    return extent > LONG_SIDE ? extent : ceil(extent / (double)unit) * (double)unit;
}

static double depth_of(call *c, const contraction *form)
{
    return call_estimate_points(c, form->fold.ranges.items, form->fold.ranges.count);
}

static double compute_cycles(call *c, const contraction *form, int lanes, const register_tile *tile)
{
    double results = (double)(tile->planes * tile->rows * tile->vectors);
    double operations = results * (form->operations - form->shared) + results / (double)tile->planes * form->shared;
    double wide = (double)tile->vectors * operands_on(form, SIDE_COLUMNS);
    double scalar =
        (double)tile->rows * operands_on(form, SIDE_ROWS) + (double)tile->planes * operands_on(form, SIDE_PLANES);
    /* Wide operands stream from the second-level cache, at about 24 bytes a cycle. */
    double bound = fmax(fmax(operations / 2, (wide + scalar) / 2), fmax(FMA_LATENCY, wide * lanes / 6.0));
    double cycles = (bound + 0.15 * wide + (tile->planes > 1 ? 0.2 : 0.06) * scalar) * (tile->vectors == 3 ? 1.02 : 1);
    return cycles / (results * lanes) * padded(contraction_extent(c, form, SIDE_PLANES), tile->planes) *
           padded(contraction_extent(c, form, SIDE_ROWS), tile->rows) *
           padded(contraction_extent(c, form, SIDE_COLUMNS), tile->vectors * lanes) * depth_of(c, form);
}

static bool fits_registers(call *c, const contraction *form, const register_tile *tile)
{
    int registers = c->target->is_gpu ? 16 : c->target->registers;
    int64_t accumulators = tile->planes * tile->rows * tile->vectors * form->fold.op->count;
    /* What the planes share takes the place of the columns' values, if there is one row. */
    int64_t temporaries = form->shared                                  ? (tile->rows - 1) * tile->vectors
                          : form->operations > form->fold.op->count * 2 ? 2
                                                                        : form->operations > 1;
    return accumulators + tile->vectors * operands_on(form, SIDE_COLUMNS) + operands_on(form, SIDE_ROWS) +
               operands_on(form, SIDE_PLANES) + temporaries + SPARE_REGISTERS <=
           registers;
}

/* The best tile that fits, or if `vectors` is not 0 the best that is so wide. */
static register_tile best_register_tile(call *c, const contraction *form, int lanes, int64_t vectors)
{
    register_tile best = {1, 1, vectors ? vectors : 1, INFINITY};
    int64_t most_planes = form->sides[SIDE_PLANES].count ? MOST_DIRECT_ROWS : 1;
    for (int64_t wide = vectors ? vectors : 1; wide <= (vectors ? vectors : MOST_REGISTER_VECTORS); wide++) {
        for (int64_t rows = 1; rows <= (wide > 2 ? MOST_DIRECT_ROWS : MOST_REGISTER_ROWS); rows++) {
            for (int64_t planes = most_planes > 1 ? 2 : 1; planes <= most_planes; planes++) {
                register_tile tile = {planes, rows, wide, 0};
                if (!fits_registers(c, form, &tile))
                    continue;
                tile.cycles = compute_cycles(c, form, lanes, &tile);
                if (tile.cycles < best.cycles)
                    best = tile;
            }
        }
    }
    if (isinf(best.cycles))
        best.cycles = compute_cycles(c, form, lanes, &best);
    return best;
}

static ir_node *innermost(const ir_ranges *ranges)
{
    return ranges->count ? ranges->items[ranges->count - 1].index : NULL;
}

static bool is_contiguous(call *c, ir_node *value, const ir_ranges *ranges)
{
    return ranges->count && fill_stride(c, value, innermost(ranges)) <= 2;
}

/* Vector operations for each whole vector's worth of an axis, which short runs multiply. */
static double run_factor(call *c, ir_node *value, const ir_ranges *ranges, int lanes)
{
    int merged = axis_run_ranges(c, ranges, &value, 1);
    if (merged >= ranges->count)
        return 1;
    return 1 + lanes / fmax(1, call_estimate_points(c, ranges->items + ranges->count - merged, merged));
}

static double fill_cycles_per_element(call *c, const contraction *form, const contraction_operand *operand, int lanes)
{
    const ir_ranges *side = &form->sides[operand->side];
    if (is_contiguous(c, operand->value, side))
        return COPY_CYCLES * run_factor(c, operand->value, side, lanes) / lanes;
    if (is_contiguous(c, operand->value, &form->fold.ranges))
        return (operand->side == SIDE_COLUMNS ? TRANSPOSE_CYCLES : COPY_CYCLES) *
               run_factor(c, operand->value, &form->fold.ranges, lanes) / lanes;
    return 2 * GATHER_CYCLES_FOR_EACH_LANE;
}

static bool target_runs_along(call *c, const contraction *form, contraction_side side)
{
    ir_node *index = innermost(&form->sides[side]);
    return index && call_estimate_stride(c, form->work->stores.items[0].offset, index) <= 2;
}

static double total_cycles(call *c, const contraction *form, int lanes)
{
    double extents[SIDE_COUNT];
    double results = 1;
    for (int side = 0; side < SIDE_COUNT; side++) {
        extents[side] = contraction_extent(c, form, (contraction_side)side);
        results *= extents[side];
    }
    double cycles = best_register_tile(c, form, lanes, 0).cycles;
    list_each (operand, form->operands) {
        bool wide = operand->side == SIDE_COLUMNS;
        double refills = ceil(wide ? extents[SIDE_ROWS] / DEFAULT_TILE_ROWS : extents[SIDE_COLUMNS] / LONG_SIDE);
        cycles +=
            fill_cycles_per_element(c, form, operand, lanes) * extents[operand->side] * depth_of(c, form) * refills;
    }
    double finish = target_runs_along(c, form, SIDE_COLUMNS) ? (double)COPY_CYCLES / lanes
                    : target_runs_along(c, form, SIDE_ROWS)  ? 2.0 * TRANSPOSE_CYCLES / lanes
                                                             : 2 * GATHER_CYCLES_FOR_EACH_LANE;
    return (cycles + finish * results) * call_estimate_points(c, form->batch.items, form->batch.count);
}

static int width_of(call *c, step *work, const contraction *form)
{
    int lanes = family_natural_width(c, work);
    for (int k = 0; k < form->fold.op->count; k++)
        while (lanes > 1 && lanes * ir_type_bytes(form->fold.op->left[k]->type) >
                                (c->target->vector_bytes | 16 * !c->target->vector_bytes))
            lanes /= 2;
    return lanes;
}

/* Ranges are counted from the target's innermost, so that 0 is the usual choice. */
static int range_of_choice(const step *work, int64_t choice)
{
    return work->ranges.count - 1 - (int)choice;
}

/* The cheapest range to run vectors along, or -1 if the step is no contraction. Those with reuse come first. */
static int64_t best_choice(call *c, step *work, bool *has_reuse, const char **problem)
{
    int64_t best = -1;
    double least = INFINITY;
    *has_reuse = false;
    *problem = NULL;
    for (int64_t choice = 0; choice == 0 || choice < work->ranges.count; choice++) {
        contraction form;
        const char *own = contraction_analyse(c, work, range_of_choice(work, choice), false, &form);
        if (own) {
            *problem = *problem ? *problem : own;
            continue;
        }
        bool reuse = contraction_has_reuse(c, &form);
        contraction solid;
        if (work->ranges.count >= SIDE_COUNT &&
            !contraction_analyse(c, work, range_of_choice(work, choice), true, &solid))
            form = solid;
        double cycles = total_cycles(c, &form, width_of(c, work, &form)) * (choice ? 1.05 : 1);
        if (best < 0 || reuse > *has_reuse || (reuse == *has_reuse && cycles < least)) {
            best = choice;
            least = cycles;
            *has_reuse = reuse;
        }
    }
    return best;
}

/* Whether it folds long columns, which a tile streams through row by row. */
static bool folds_columns(call *c, step *work, int64_t choice)
{
    enum { SHORTEST_COLUMN = 32, FEWEST_COLUMNS = 4 };
    contraction form;
    contraction_analyse(c, work, range_of_choice(work, choice), false, &form);
    const ir_ranges *columns = &form.sides[SIDE_COLUMNS];
    if (!columns->count || depth_of(c, &form) <= SHORTEST_COLUMN || fold_runs_in_vectors(c, form.node) ||
        contraction_extent(c, &form, SIDE_COLUMNS) < FEWEST_COLUMNS)
        return false;
    list_each (range, form.fold.ranges)
        if (fill_stride(c, form.node, range->index) <= 2)
            return false;
    return fill_stride(c, form.node, innermost(columns)) == 1;
}

verdict contract_cpu_judge(call *c, step *work)
{
    bool has_reuse;
    const char *problem;
    int64_t choice = best_choice(c, work, &has_reuse, &problem);
    if (choice < 0)
        return VERDICT_REFUSES(problem);
    if (has_reuse || folds_columns(c, work, choice))
        return VERDICT_TAKES;
    return VERDICT_PREFERS_NOT("no two reads of its fold vary with different indices");
}

/* The ranges that an operand varies with, in the order that suits its fill; none unless a copy of it in that order
 * would be no larger than the array that it reads. */
static ir_ranges packed_order(call *c, const contraction *form, const contraction_operand *operand)
{
    ir_ranges order = {0};
    ir_nodes fetches = nodes_of(c, operand->value, IR_FETCH);
    const ir_ranges *groups[] = {&form->batch, &form->sides[operand->side], &form->fold.ranges};
    ir_fold written = ir_fold_of(c->pool, form->node);
    list_each (range, written.ranges)
        if (!step_range_is_plain(c, range))
            return order;
    for (int group = 0; group < COUNT_OF(groups) && fetches.count == 1; group++)
        list_each (range, *groups[group])
            if (ir_depends(c->graph, operand->value, range->index))
                list_push(c->pool, &order, *range);
    if (!order.count)
        return order;
    const step_array *array = fetches.items[0]->ref;
    double bytes = ir_type_bytes(array->type);
    for (int axis = 0; axis < array->rank; axis++)
        bytes *= (double)call_estimate(c, array->extents[axis], 1);
    if (call_estimate_points(c, order.items, order.count) * ir_type_bytes(operand->value->type) > 1.5 * bytes)
        order.count = 0;
    return order;
}

/* An operand that its fills could only gather, and many times over, is better copied once by a transposing map. */
static bool pack_operands(call *c, const contraction *form, knobs *k)
{
    enum { MUCH_REUSE = 256, LARGE_OPERAND = 1 << 16 };
    bool packed = false;
    for (int position = 0; position < form->operands.count; position++) {
        const contraction_operand *operand = &form->operands.items[position];
        bool gathered = !is_contiguous(c, operand->value, &form->sides[operand->side]) &&
                        !is_contiguous(c, operand->value, &form->fold.ranges);
        ir_ranges order = gathered ? packed_order(c, form, operand) : (ir_ranges){0};
        double reuse = contraction_extent(c, form, operand->side == SIDE_COLUMNS ? SIDE_ROWS : SIDE_COLUMNS);
        bool pays = reuse >= MUCH_REUSE && call_estimate_points(c, order.items, order.count) >= LARGE_OPERAND;
        if (!order.count || !knob_stage_switch(k, "pack", position, operand->name, false, pays))
            continue;
        call_explain(c, "  %s is packed first", operand->name);
        family_schedule_helper(c, step_store_value(c, form->work, operand->value, operand->name, &order));
        packed = true;
    }
    return packed;
}

static void choose_form(call *c, step *work, knobs *k, contraction *form)
{
    bool has_reuse;
    const char *problem;
    int position = contraction_knob_along(c, work, k, best_choice(c, work, &has_reuse, &problem), form);
    if (pack_operands(c, form, k))
        contraction_analyse(c, work, position, false, form);
    contraction solid;
    if (contraction_with_planes(c, form, position, &solid) &&
        knob_number(k, "planes", 1, best_register_tile(c, &solid, width_of(c, work, &solid), 0).planes,
                    (ir_interval){1, MOST_ACCUMULATORS}) > 1)
        *form = solid;
}

static void offer_register_tiles(call *c, const contract_plan *plan, knobs *k, int lanes)
{
    knob_offer(k, "reg", NULL);
    for (int64_t vectors = 1; vectors <= MOST_REGISTER_VECTORS; vectors++) {
        int64_t rows = best_register_tile(c, &plan->form, lanes, vectors).rows;
        for (int64_t fewer = 0; fewer <= 2 && rows - fewer > 0; fewer += 2)
            knob_offer(k, "reg", arena_format(c->pool, "%dx%d", (int)(rows - fewer), (int)vectors * lanes));
    }
}

static void choose_registers(call *c, contract_plan *plan, knobs *k)
{
    const contraction *form = &plan->form;
    int natural = form->sides[SIDE_COLUMNS].count ? width_of(c, form->work, form) : 1;
    register_tile best = best_register_tile(c, form, natural, 0);
    int64_t shape[] = {best.rows, best.vectors * natural};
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
    if (operand->side == SIDE_COLUMNS)
        return contraction_extent(c, form, SIDE_ROWS) >
                   (double)(is_plain_read(value) ? 2 : 1) * (double)plan->registers[SIDE_ROWS] ||
               form->sides[SIDE_COLUMNS].count != 1 ||
               fill_stride(c, operand->value, innermost(&form->sides[SIDE_COLUMNS])) != 1;
    if (!is_plain_read(value) || form->fold.ranges.count > 1)
        return true;
    if (contraction_extent(c, form, operand->side) <= 1)
        return false;
    return !is_contiguous(c, operand->value, &form->fold.ranges) || plan->registers[operand->side] > MOST_DIRECT_ROWS;
}

static void choose_stages(call *c, contract_plan *plan, knobs *k)
{
    const contraction *form = &plan->form;
    plan->operands = arena_array(c->pool, operand_plan, form->operands.count);
    plan->finishes_along_rows =
        plan->lanes > 1 && !target_runs_along(c, form, SIDE_COLUMNS) && target_runs_along(c, form, SIDE_ROWS);
    bool whole_vectors = plan->finishes_along_rows;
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
            wide || (operand->side == SIDE_ROWS && !is_contiguous(c, operand->value, &form->fold.ranges) &&
                     is_contiguous(c, operand->value, &form->sides[SIDE_ROWS]));
        if (own->staged)
            own->layout.kind = knob_layout(k, position, operand->name, LAYOUT_BLOCKS);
        whole_vectors |= own->staged && own->depth_major && !wide;
    }
    int64_t unit = plan->registers[SIDE_ROWS];
    while (whole_vectors && unit % plan->lanes)
        unit += plan->registers[SIDE_ROWS];
    int64_t preferred = whole_vectors && contraction_extent(c, form, SIDE_ROWS) > 64 ? round_up(64, unit) : unit;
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
    plan->depth = tile[2];
    int64_t depth = round_up(plan->depth, lanes);
    int64_t bytes =
        8 * (int64_t)(form->sides[SIDE_ROWS].count * plan->tile[SIDE_ROWS] + form->fold.ranges.count * depth +
                      form->sides[SIDE_COLUMNS].count * plan->tile[SIDE_COLUMNS]);
    for (int k = 0; k < form->fold.op->count; k++)
        bytes +=
            (plan->tile[SIDE_PLANES] * plan->tile[SIDE_ROWS] * (plan->tile[SIDE_COLUMNS] + lanes) + lanes * lanes) *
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

static int64_t power_of_two_from(double extent, int64_t most)
{
    int64_t power = 1;
    while (power < most && (double)power < extent)
        power *= 2;
    return power;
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
    int64_t tile[] = {DEFAULT_TILE_ROWS / plan->registers[SIDE_PLANES], cache / 4 / DEFAULT_DEPTH_BYTES,
                      power_of_two_from((double)DEFAULT_DEPTH_BYTES / (double)wide_bytes, LARGEST_TILE)};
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
static int64_t preferred_pieces(call *c, const contract_plan *plan)
{
    const contraction *form = &plan->form;
    double tiles = call_estimate_points(c, form->batch.items, form->batch.count);
    double longest = 0;
    for (int side = 0; side < SIDE_COUNT; side++) {
        double extent = contraction_extent(c, form, (contraction_side)side);
        tiles *= ceil(extent / (double)plan->tile[side]);
        longest = fmax(longest, extent);
    }
    double depth = depth_of(c, form);
    if (tiles >= c->target->compute_units || depth < 4 * longest)
        return 1;
    return (int64_t)fmax(1, fmin(4.0 * c->target->compute_units, depth / SHORTEST_PIECE));
}

/* A loop's own instructions show only beside a body of bare multiply-adds, and a longer body takes longer to build. */
static int preferred_unroll(call *c, const contract_plan *plan)
{
    enum { LONG_STRETCH = 64 };
    return plan->form.operations == 1 && plan->depth >= LONG_STRETCH && depth_of(c, &plan->form) >= LONG_STRETCH ? 2
                                                                                                                 : 1;
}

contract_plan contract_cpu_plan(call *c, step *work, knobs *k)
{
    contract_plan plan = {0};
    choose_form(c, work, k, &plan.form);
    choose_registers(c, &plan, k);
    choose_stages(c, &plan, k);
    choose_tile(c, &plan, k);
    plan.pieces = contraction_can_split(c, &plan.form)
                      ? knob_number(k, "split", 1, preferred_pieces(c, &plan), (ir_interval){1, MOST_PIECES})
                      : 1;
    plan.unroll = (int)knob_number(k, "unroll", 1, preferred_unroll(c, &plan), (ir_interval){1, 8});
    plan.prefetches = knob_switch(k, "prefetch", false, true);
    return plan;
}
