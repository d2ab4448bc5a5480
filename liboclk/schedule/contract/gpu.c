/* The tiles of a contraction in GPU style: a grid of results in registers, one loop over the K tiles, and a store. */
#include "schedule/contract/gpu.h"

#include "ir/value/interval.h"
#include "schedule/outline.h"

/* An item's rows come in runs that a stage gives it in one load. */
tile_spread gpu_plan_spread(const gpu_plan *plan)
{
    tile_spread spread = {plan->lanes,
                          plan->unroll,
                          .across = (int)(plan->tile[SIDE_COLUMNS] / plan->registers[SIDE_COLUMNS]),
                          .slices = plan->slices,
                          .runs = {plan->lanes, 1, 1},
                          .instruction = plan->instruction};
    for (int side = 0; side < SIDE_COUNT; side++)
        spread.registers[side] = plan->registers[side];
    for (int k = 0; k < plan->form.operands.count && !plan->matrix; k++) {
        const gpu_stage *stage = &plan->stages[k];
        tile_side side = stage->operand->side;
        if (side != SIDE_COLUMNS && stage->depth_major)
            spread.runs[side] = (int)int_max(
                spread.runs[side], int_gcd(plan->registers[side], GPU_VECTOR_BYTES / stage->layout.element_bytes));
    }
    return spread;
}

tile *gpu_add_operand(tile_program *p, const gpu_stage *stage, int position, const tile_op *contraction)
{
    const tile_span *side = contraction->sides[stage->operand->side], *depth = contraction->depth;
    tile model = {.name = stage->operand->name,
                  .place = stage->is_test ? TILE_GLOBAL : TILE_STAGE,
                  .spans = {stage->depth_major ? side : depth, stage->depth_major ? depth : side},
                  .held = stage->value,
                  .layout = stage->layout,
                  .operand = position};
    return tile_add(p, model, stage->operand->value);
}

tile *gpu_write_operand(tile_program *p, const gpu_stage *stage, int position, const tile_op *contraction)
{
    tile_op fill = {TILE_FILL,
                    .spread = {stage->fill_lanes, .vectors = stage->fill_lines},
                    .result = gpu_add_operand(p, stage, position, contraction),
                    .along = stage->fills_along_depth == stage->depth_major ? SIDE_ROWS : SIDE_COLUMNS,
                    .depth_side = stage->depth_major ? SIDE_ROWS : SIDE_COLUMNS,
                    .matrix = contraction->matrix};
    fill.walked[stage->depth_major] = stage->depth;
    fill.walked[!stage->depth_major] = stage->side;
    if (!stage->is_test)
        tile_append(p, fill);
    return fill.result;
}

void gpu_write_store(tile_program *p, tile_op store, const ir_ranges *folded)
{
    call *c = p->c;
    const ir_ranges *columns = &store.sides[SIDE_COLUMNS]->ranges;
    const ir_range *inner = columns->count ? &columns->items[columns->count - 1] : NULL;
    int lanes = inner ? store.spread.lanes : 1;
    while (inner && columns->count > 1 && !alignment_divides(c, inner->hi, lanes))
        lanes /= 2;
    store.spread.vectors = store.spread.lanes / lanes;
    store.is_ragged = inner && !alignment_divides(c, inner->hi, lanes);
    tile_append(p, store);
    if (lanes == 1 || store.is_ragged)
        return;
    ir_nodes accesses = {0}, fetches = step_nodes_of(c, store.work, IR_FETCH);
    list_each (fetch, fetches)
        if (!step_varies(c, (*fetch)->args[0], folded->items, folded->count))
            list_push(c->pool, &accesses, *fetch);
    list_each (each, store.work->stores)
        list_push(c->pool, &accesses,
                  ir_opaque(c->graph, IR_FETCH, each->array->type, each->array, 0,
                            (ir_node *[]){each->offset, each->gate}, 2));
    list_each (access, accesses)
        alignment_prove(c, &(ir_nodes){access, 1, 1}, inner->index, lanes, &p->aligned);
}

static void write_tiles(call *c, const gpu_plan *plan, knobs *k)
{
    const contraction *form = &plan->form;
    tile_program *p = tile_begin(c, "contract", form->work, (int)gpu_plan_items(plan));
    p->batch = form->batch;
    p->aligned = plan->aligned;
    p->raster = plan->raster;
    tile_op product = {TILE_CONTRACT,          .spread = gpu_plan_spread(plan),
                       .limits = form->limits, .fold = form->fold,
                       .block = plan->block,   .matrix = plan->matrix};
    tile results = {.name = "sum", .place = TILE_REGISTERS, .spread = product.spread};
    tile_op store = {TILE_STORE, .spread = product.spread, .work = form->work};
    for (int side = 0; side < SIDE_COUNT; side++)
        results.spans[side] = product.sides[side] = store.sides[side] =
            tile_add_grid(p, form->sides[side], plan->tile[side]);

    tile_op k_tiles = {.depth = tile_add_span(p, SPAN_LOOP, form->fold.ranges, plan->depth),
                       .limits = form->limits,
                       .buffers = plan->buffers,
                       .is_async = plan->is_async,
                       .is_all_whole = plan->whole_k_tiles};
    contraction_bounds(c, form, &k_tiles.lo, &k_tiles.hi);
    product.depth = tile_open_loop(p, k_tiles)->depth;
    for (int position = 0; position < form->operands.count; position++)
        gpu_write_operand(p, &plan->stages[position], position, &product);
    product.result = tile_add(p, results, form->node);
    tile_append(p, product);
    tile_close_loop(p);
    gpu_write_store(p, store, &form->fold.ranges);
    family_launch_tiles(p, k);
}

static void explain(call *c, const gpu_plan *plan)
{
    const int64_t *own = plan->registers;
    call_explain(c, "  %s register tile of %s%lld x %lld results for each item%s%s",
                 plan->form.sides[SIDE_PLANES].count ? "3-D" : "2-D",
                 own[SIDE_PLANES] > 1 ? arena_format(c->pool, "%lld x ", (long long)own[SIDE_PLANES]) : "",
                 (long long)own[SIDE_ROWS], (long long)own[SIDE_COLUMNS], contraction_describe_sides(c, &plan->form),
                 plan->block ? "; the fold runs in blocks" : "");
    if (plan->matrix)
        call_explain(c, "  matrix fragments, by %s", gpu_matrix_name(c, plan->instruction));
}

void contract_gpu_lower(call *c, step *work, knobs *k)
{
    gpu_plan plan = gpu_plan_create(c, work, k);
    if (plan.splits > 1)
        contraction_move_to(c, &plan.form, step_split_fold(c, work, plan.form.node, plan.splits));
    explain(c, &plan);
    write_tiles(c, &plan, k);
    if (plan.splits > 1)
        family_schedule_helper(c, work);
}
