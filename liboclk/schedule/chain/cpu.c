/* The sizes of a chain in CPU style. Vectors run along the queries, so a row fold shuffles nothing, and both products
 * broadcast the keys' operands, mostly from where they lie. With too few queries for a vector, as in decoding, the
 * products' vectors run along the keys' rows instead: the depth in the first, and the width in the second. The key
 * `tile` is keys by queries by depth. */
#include "schedule/contract/cpu.h"
#include "ir/value/interval.h"
#include "lower/fill.h"
#include "lower/long_sum.h"
#include "schedule/chain/chain.h"
#include "schedule/contract/cost.h"
#include "target/fitted.h"

#include <math.h>

enum {
    MOST_KEYS = 192,
    SMALLEST_CAPACITY = 128,
    DEEPEST_WHOLE = 1024,
    LARGEST_TILE = 1 << 14,
    MOST_ACCUMULATORS = 256,
    MOST_TURNED_ROWS = 4,
    TURNED_KEYS_UNIT = 12 /* a multiple of any such rows */
};

static tile *add_operand(tile_program *p, const chain_contraction *own, int position, bool fills)
{
    const contraction_operand *operand = &own->form->operands.items[position];
    const operand_plan *how = (const operand_plan *)own->operands + position;
    return (fills ? contract_cpu_write_operand : contract_cpu_add_operand)(p, operand, how, &own->op);
}

static bool prefers_stage(call *c, const chain_contraction *own, const contraction_operand *operand)
{
    const ir_ranges *depth = &own->form->fold.ranges;
    ir_node *value = operand->value;
    if (value->op != IR_FETCH || !ir_is_true(value->args[1]) || depth->count > 1 ||
        own->op.spread.registers[SIDE_ROWS] > CPU_MOST_DIRECT_ROWS)
        return true;
    return fill_stride(c, value, depth->items[0].index) > CPU_NEAR_BYTES / ir_type_bytes(value->type);
}

/* The stage of an operand of `extent` points, which a fill writes in vectors of `lanes`. Returns its bytes, or more. */
static int64_t shape_stage(operand_plan *how, layout_kind kind, int64_t depth, int64_t extent, int lanes)
{
    int element = ir_type_bytes(how->value->type);
    depth = round_up(depth, lanes);
    extent = round_up(extent, lanes);
    how->fill_lanes = lanes;
    how->layout = (stage_layout){kind, how->depth_major ? depth : extent, how->depth_major ? extent : depth,
                                 .element_bytes = element, .chunk_bytes = lanes * element};
    how->layout.tile_rows = how->layout.rows;
    how->layout.tile_columns = how->layout.columns;
    return (layout_storage(&how->layout) + lanes * lanes) * element;
}

/* `others` is the size of the span that is not the queries'. Returns the bytes of the stages. */
static int64_t plan_operands(call *c, const chain_plan *plan, chain_contraction *own, int64_t others, knobs *k,
                             int *position)
{
    const contraction *form = own->form;
    bool is_turned = own->op.depth_lanes || own->op.spread.lanes != plan->spread.lanes;
    int64_t bytes = 0;
    operand_plan *how = own->operands = arena_array(c->pool, operand_plan, form->operands.count);
    for (const contraction_operand *operand = form->operands.items;
         operand < form->operands.items + form->operands.count; operand++, how++, ++*position) {
        const ir_ranges *side = &form->sides[operand->side];
        bool of_queries = side->count == 1 && side->items[0].index == plan->form.query.index;
        how->value = !of_queries && !is_turned && operand->value->type == IR_BOOL && plan->spread.lanes > 1
                         ? ir_unary(c->graph, IR_NEG, ir_cast(c->graph, IR_I32, operand->value))
                         : operand->value;
        how->staged = !contraction_is_limit(c, form, operand) &&
                      (of_queries || (!is_turned && knob_stage_switch(k, "stage", *position, operand->name, true,
                                                                      prefers_stage(c, own, operand))));
        how->depth_major =
            !own->op.depth_lanes && (of_queries || !cost_is_contiguous(c, operand->value, &form->fold.ranges));
        if (!how->staged)
            continue;
        bool is_in_blocks = of_queries && how->depth_major;
        bytes +=
            shape_stage(how, knob_layout(k, *position, operand->name, is_in_blocks ? LAYOUT_BLOCKS : LAYOUT_STRIDED),
                        own->depth, of_queries ? plan->queries : others,
                        is_in_blocks ? plan->spread.lanes : cost_width(c, plan->form.work, form)) +
            8 * form->fold.ranges.count * own->depth + 1024;
        if (is_in_blocks)
            how->layout.tile_columns = plan->spread.registers[SIDE_COLUMNS];
    }
    return bytes;
}

/* Whether an operation's vectors can run along `range`, reading the keys' operands where they lie. */
static bool streams_along(call *c, const chain_plan *plan, const contraction *form, const ir_ranges *range)
{
    int lanes = cost_width(c, plan->form.work, form);
    bool streams =
        range->count == 1 && plan->spread.lanes < lanes && call_estimate_points(c, range->items, 1) >= 2 * lanes;
    list_each (operand, form->operands)
        streams =
            streams && (operand->side != SIDE_ROWS || (fill_stride(c, operand->value, range->items[0].index) <= 1 &&
                                                       !nodes_of(c, operand->value, IR_PART).count));
    return streams;
}

/* Has a product with a whole depth run its vectors along that, if it can. */
static void turn_product(call *c, const chain_plan *plan, chain_contraction *own)
{
    const ir_fold *fold = &own->form->fold;
    own->op.spread = plan->spread;
    own->op.depth_lanes = 0;
    if (!own->is_whole || !fold->op->commutative || !ir_is_true(fold->condition) || own->depth > DEEPEST_WHOLE ||
        !streams_along(c, plan, own->form, &fold->ranges))
        return;
    own->op.depth_lanes = cost_width(c, plan->form.work, own->form);
    own->op.spread.registers[SIDE_COLUMNS] = plan->spread.lanes;
    own->op.spread.registers[SIDE_ROWS] =
        clamp(c->target->registers * 3 / 4 / (plan->spread.lanes * fold->op->count), 1, MOST_TURNED_ROWS);
}

/* Has all the wide folds run their vectors along the width, if all can. */
static void turn_wide_folds(call *c, chain_plan *plan)
{
    chain *form = &plan->form;
    int lanes = IR_MAX_LANES, parts = 1;
    list_each (own, form->folds) {
        if ((*own)->is_wide && !streams_along(c, plan, &(*own)->second, &form->width))
            return;
        lanes = (*own)->is_wide ? (int)int_min(lanes, cost_width(c, form->work, &(*own)->second)) : lanes;
        parts = (*own)->is_wide ? (int)int_max(parts, (*own)->fold.op->count) : parts;
    }
    int64_t vectors = power_of_two_from(chain_width(c, form) / lanes,
                                        int_max(c->target->registers / 2 / (plan->spread.lanes * parts), 1));
    for (int number = form->products.count; number < plan->contractions.count; number++)
        plan->contractions.items[number].op.spread =
            (tile_spread){lanes, 1, .registers = {vectors * lanes, plan->spread.lanes, 1}};
    list_each (own, form->folds) {
        contraction *second = &(*own)->second;
        if (!(*own)->is_wide)
            continue;
        plan->is_along_width = true;
        second->sides[SIDE_ROWS] = second->sides[SIDE_COLUMNS];
        second->sides[SIDE_COLUMNS] = form->width;
        list_each (operand, second->operands)
            operand->side = operand->side == SIDE_ROWS ? SIDE_COLUMNS : SIDE_ROWS;
    }
}

/* Shapes every stage, and returns the bytes of all the tiles, or somewhat more. */
static int64_t shape_tiles(call *c, chain_plan *plan, const int64_t *tile, int64_t width, knobs *k)
{
    const chain *form = &plan->form;
    const int64_t *registers = plan->spread.registers;
    int64_t unit = registers[SIDE_ROWS];
    unit *= plan->may_turn ? TURNED_KEYS_UNIT / int_gcd(TURNED_KEYS_UNIT, unit) : 1;
    plan->keys = round_up(tile[0] < MOST_KEYS ? tile[0] : MOST_KEYS, unit);
    plan->queries = round_up(tile[1], registers[SIDE_COLUMNS]);
    const tile_spread *last = &plan->contractions.items[plan->contractions.count - 1].op.spread;
    unit = plan->is_along_width ? last->registers[SIDE_COLUMNS] : registers[SIDE_ROWS];
    plan->width = round_up(width, unit / int_gcd(unit, plan->spread.lanes) * plan->spread.lanes);
    int64_t bytes = 4096 + 8 * form->width.count * plan->width, for_each_query = 0;
    int position = 0;
    for (int number = 0; number < plan->contractions.count; number++) {
        chain_contraction *own = &plan->contractions.items[number];
        bool is_first = number < form->products.count;
        int64_t whole = is_first ? chain_capacity(c, &own->form->fold.ranges, SMALLEST_CAPACITY, tile[2]) : 0;
        own->is_whole = whole > 0;
        own->depth = !is_first ? plan->keys : whole ? whole : tile[2] < SUM_BLOCK ? tile[2] : SUM_BLOCK;
        if (is_first && plan->may_turn)
            turn_product(c, plan, own);
        bytes += plan_operands(c, plan, own, is_first ? plan->keys : plan->width, k, &position) *
                 (is_first ? form->passes : 1);
        for (int part = 0; part < own->form->fold.op->count; part++)
            for_each_query += ir_type_bytes(own->form->fold.op->left[part]->type) *
                              (is_first ? plan->keys * form->passes : 3 * plan->width);
    }
    list_each (own, form->folds) {
        ir_nodes fetches = nodes_of(c, ir_fold_node(c->graph, &(*own)->fold), IR_FETCH);
        int keys_tiles = (*own)->weight || (*own)->top;
        list_each (fetch, fetches)
            keys_tiles +=
                ir_depends(c->graph, *fetch, form->key.index) && ir_depends(c->graph, *fetch, form->query.index);
        for_each_query +=
            ir_type_bytes((*own)->elements.items[0]->type) * keys_tiles * plan->keys + 64 * (*own)->elements.count;
    }
    return bytes + for_each_query * (plan->queries + plan->spread.lanes);
}

/* Every contraction has the first one's columns, and as many rows as suit it. */
static void choose_registers(call *c, chain_plan *plan, knobs *k)
{
    const chain *form = &plan->form;
    const contraction *first = plan->contractions.items[0].form;
    double queries = call_estimate_points(c, &form->query, 1);
    int lanes = power_of_two_from(queries, cost_width(c, form->work, first));
    register_tile best = cost_best_register_tile(c, first, lanes,
                                                 queries <= lanes                                    ? 1
                                                 : c->target->registers > 16 && queries >= 4 * lanes ? 4
                                                                                                     : 2);
    int64_t shape[] = {int_min(best.rows, CPU_MOST_DIRECT_ROWS), best.vectors * lanes};
    knob_shape(k, "reg", 2, (int64_t[]){4, 4}, shape, MOST_ACCUMULATORS);
    while (shape[1] % lanes)
        lanes /= 2;
    if (shape[0] * shape[1] / lanes > MOST_ACCUMULATORS)
        knob_fail(k, "the register tile needs %lld accumulators, and at most %d are allowed",
                  (long long)(shape[0] * shape[1] / lanes), MOST_ACCUMULATORS);
    plan->spread = (tile_spread){lanes, (int)knob_number(k, "unroll", 1, CPU_CHAIN_UNROLL, (ir_interval){1, 8}),
                                 .registers = {shape[1], shape[0], 1}};
    list_each (own, plan->contractions)
        own->op.spread = plan->spread;
}

void chain_cpu_plan(call *c, chain_plan *plan, knobs *k)
{
    const chain *form = &plan->form;
    plan->add_operand = add_operand;
    choose_registers(c, plan, k);
    if (form->work->is_chain && plan->spread.lanes < cost_width(c, form->work, form->products.items))
        plan->may_turn = knob_number(k, "along", 0, 1, (ir_interval){0, 1});
    if (plan->may_turn) {
        turn_wide_folds(c, plan);
        plan->prefetches = knob_switch(k, "prefetch", false, true);
    }
    int64_t most = chain_most_width(c, form);
    int64_t width = form->width.count ? chain_capacity(c, &form->width, int_min(SMALLEST_CAPACITY, most), most) : 1;
    width = width ? width : most;
    /* With little work for each query, a task takes more of them. */
    double each = call_estimate_points(c, &form->key, 1) * (chain_depth(c, form) + chain_width(c, form));
    int64_t queries = power_of_two_from(call_estimate_points(c, &form->query, 1),
                                        each < 1 << 13 ? 4 * CPU_CHAIN_QUERIES : CPU_CHAIN_QUERIES);
    int64_t tile[] = {CPU_CHAIN_KEYS, queries, DEEPEST_WHOLE};
    knobs unrecorded = {.pool = c->pool, .given = k->given};
    while (shape_tiles(c, plan, tile, width, &unrecorded) > c->target->local_bytes &&
           tile[0] * tile[1] * tile[2] * width > 1) {
        int64_t *largest = tile[1] > 2 * plan->spread.registers[SIDE_COLUMNS] ? &tile[1] : &tile[0];
        largest = largest == &tile[1]     ? largest
                  : tile[2] > 2 * tile[0] ? &tile[2]
                  : width > 4 * tile[0]   ? &width
                                          : largest;
        largest = *largest > 1 ? largest : tile[1] > 1 ? &tile[1] : tile[2] > 1 ? &tile[2] : &width;
        *largest /= 2;
    }
    knob_shape(k, "tile", 3, (int64_t[]){64, 64, 64}, tile, LARGEST_TILE);
    /* Version 1.0 kept a panel of rows where this keeps a block, so its tiles may be too large. */
    while (shape_tiles(c, plan, tile, width, k) > c->target->local_bytes && !form->work->is_chain && tile[1] > 1)
        tile[1] /= 2;
    plan->longest_sum = plan->keys * int_max(SUM_BLOCK - plan->keys, 1);
}
