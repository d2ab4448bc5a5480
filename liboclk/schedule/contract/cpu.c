/* The tiles of a contraction in CPU style. A task owns a tile of results. For each K tile it stages the columns'
 * operands, then walks its rows a panel at a time. After the last K tile, a panel's results are stored. */
#include "schedule/contract/cpu.h"
#include "schedule/outline.h"
#include "target/fitted.h"

static ir_node *count_tasks(const tile_program *p)
{
    ir_graph *g = p->c->graph;
    ir_node *tasks = ranges_points(g, p->batch.items, p->batch.count);
    list_each (span, p->grid)
        tasks = ir_mul(g, tasks, (*span)->pieces);
    return tasks;
}

static ir_node *count_units(ir_graph *g, const tile_span *span)
{
    return ir_ceildiv(g, ranges_points(g, span->ranges.items, span->ranges.count), ir_index(g, span->unit));
}

/* Cuts one span finer, where `wanted` holds, until there are `tasks` tasks or its pieces are single units. */
static void refine(const tile_program *p, tile_span *span, ir_node *wanted, ir_node *tasks)
{
    ir_graph *g = p->c->graph;
    ir_node *own = span->pieces;
    span->pieces = ir_index(g, 1);
    ir_node *others = ir_max(g, count_tasks(p), ir_index(g, 1));
    ir_node *finer = ir_max(g, own, ir_min(g, ir_ceildiv(g, tasks, others), count_units(g, span)));
    span->pieces = ir_select(g, wanted, finer, own);
}

tile_span *contract_cpu_add_grid(tile_program *p, ir_ranges ranges, int64_t size, int64_t unit)
{
    ir_graph *g = p->c->graph;
    tile_span *span = tile_add_grid(p, ranges, size);
    span->unit = unit;
    span->is_even = true;
    span->pieces = ir_ceildiv(g, count_units(g, span), ir_index(g, size / unit));
    return span;
}

void contract_cpu_balance(const tile_program *p, tile_span *columns, tile_span *rows, double operations)
{
    call *c = p->c;
    ir_graph *g = c->graph;
    ir_node *work = ir_float(g, IR_F32, operations);
    list_each (span, p->grid) {
        ir_node *points = ranges_points(g, (*span)->ranges.items, (*span)->ranges.count);
        work = ir_mul(g, work, ir_cast(g, IR_F32, rows && *span == rows ? ir_plus(g, points, CPU_READ_COST) : points));
    }
    ir_node *units = ir_index(g, c->target->compute_units);
    ir_node *tasks = count_tasks(p);
    ir_node *shared = ir_and(g, ir_lt(g, ir_float(g, IR_F32, CPU_SMALLEST_SHARED_PRODUCT), work),
                             ir_lt(g, tasks, ir_times(g, units, 16)));
    /* Narrower tiles cost less than shorter ones, which stage the columns more often. */
    ir_node *wide = ir_le(g, ir_times(g, columns->pieces, 2), count_units(g, columns));
    ir_node *even = index_round_up(g, tasks, c->target->compute_units);
    refine(p, columns, ir_and(g, shared, wide), even);
    if (rows)
        refine(p, rows, shared, even);
    refine(p, columns, shared, units);
}

tile *contract_cpu_add_operand(tile_program *p, const contraction_operand *operand, const operand_plan *how,
                               const tile_op *product)
{
    const tile_span *side = product->sides[operand->side], *depth = product->depth;
    tile model = {.name = operand->name,
                  .place = how->staged ? TILE_STAGE : TILE_GLOBAL,
                  .spans = {how->depth_major ? side : depth, how->depth_major ? depth : side},
                  .held = how->staged ? how->value : NULL,
                  .layout = how->layout};
    return tile_add(p, model, operand->value);
}

tile *contract_cpu_write_operand(tile_program *p, const contraction_operand *operand, const operand_plan *how,
                                 const tile_op *product)
{
    tile *own = contract_cpu_add_operand(p, operand, how, product);
    if (how->staged)
        tile_append(
            p, (tile_op){TILE_FILL, .spread.lanes = how->fill_lanes ? how->fill_lanes : product->spread.lanes,
                         .result = own,
                         .padded_to = operand->side == SIDE_COLUMNS ? product->spread.registers[SIDE_COLUMNS] : 0});
    return own;
}

static void write_side(tile_program *p, const contract_plan *plan, const tile_op *contraction, tile_side side)
{
    for (int k = 0; k < plan->form.operands.count; k++)
        if (plan->form.operands.items[k].side == side)
            contract_cpu_write_operand(p, &plan->form.operands.items[k], &plan->operands[k], contraction);
}

static void write_tiles(call *c, const contract_plan *plan, knobs *k)
{
    const contraction *form = &plan->form;
    tile_program *p = tile_begin(c, "contract", form->work, 1);
    p->batch = form->batch;
    tile_op product = {TILE_CONTRACT,          .spread = {plan->lanes, .vectors = plan->unroll},
                       .limits = form->limits, .prefetches = plan->prefetches,
                       .fold = form->fold,     .run = form->run,
                       .block = plan->block};
    tile results = {.name = "partial", .place = TILE_LOCAL, .spread.lanes = plan->lanes};
    tile_span *spans[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++) {
        product.spread.registers[side] = plan->registers[side];
        results.spans[side] = product.sides[side] = spans[side] =
            contract_cpu_add_grid(p, form->sides[side], plan->tile[side], plan->registers[side]);
    }
    contract_cpu_balance(p, spans[SIDE_COLUMNS], spans[SIDE_ROWS], form->operations * contraction_depth(c, form));

    tile_op k_tiles = {.depth = tile_add_span(p, SPAN_LOOP, form->fold.ranges, plan->depth), .limits = form->limits};
    contraction_bounds(c, form, &k_tiles.lo, &k_tiles.hi);
    product.depth = tile_open_loop(p, k_tiles)->depth;
    write_side(p, plan, &product, SIDE_COLUMNS);
    write_side(p, plan, &product, SIDE_PLANES);
    tile_span *panel = tile_add_span(p, SPAN_LOOP, form->sides[SIDE_ROWS], plan->panel);
    panel->whole = results.spans[SIDE_ROWS];
    product.sides[SIDE_ROWS] = tile_open_loop(p, (tile_op){.depth = panel})->depth;
    write_side(p, plan, &product, SIDE_ROWS);
    product.result = tile_add(p, results, form->node);
    tile_append(p, product);
    tile_append(p, (tile_op){TILE_STORE,
                             {product.sides[SIDE_COLUMNS], panel, product.sides[SIDE_PLANES]},
                             .spread.lanes = plan->lanes,
                             .only_last = product.depth,
                             .work = form->work,
                             .transposes = plan->finishes_along_rows});
    tile_close_loop(p);
    tile_close_loop(p);
    family_launch_tiles(p, k);
}

void contract_cpu_lower(call *c, step *work, knobs *k)
{
    contract_plan plan = contract_cpu_plan(c, work, k);
    if (plan.splits > 1)
        contraction_move_to(c, &plan.form, step_split_fold(c, work, plan.form.node, plan.splits));
    call_explain(c, "  %s register tile of %d-lane vectors%s", plan.form.sides[SIDE_PLANES].count ? "3-D" : "2-D",
                 plan.lanes, contraction_describe_sides(c, &plan.form));
    write_tiles(c, &plan, k);
    if (plan.splits > 1)
        family_schedule_helper(c, work);
}
