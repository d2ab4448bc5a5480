/* A task owns a tile of results. For each K tile it stages the columns' operands, then walks its rows a
 * panel at a time, running the register tile over every block of columns. Each run starts from the neutral element and
 * joins an accumulator tile in local memory. After the last K tile, a panel's results go through the epilogue. */
#include "lower/long_sum.h"
#include "schedule/contract/cpu_tiling.h"
#include "schedule/contract/gpu.h"
#include "schedule/outline.h"

ir_ranges tiling_box(const tiling *t, const axis *rows, const axis *columns)
{
    ir_ranges box = {0};
    axis_push_bounds(t->l, &t->sides[SIDE_PLANES], &box);
    axis_push_bounds(t->l, rows, &box);
    axis_push_bounds(t->l, columns, &box);
    return box;
}

void tiling_narrow_depth(scope *s, const tiling *t, const ir_ranges *box, ir_node **lo, ir_node **hi)
{
    contraction_narrow(t->l->c, t->form, box, lo, hi);
    *lo = lower(s, *lo);
    *hi = lower(s, *hi);
}

axis tiling_block_of(const tiling *t, const axis *along, ir_node *start, int64_t most)
{
    return axis_part(t->l, along, start, ir_min(t->g, ir_sub(t->g, along->size, start), ir_index(t->g, most)));
}

static void add_buffers(tiling *t)
{
    const contract_plan *plan = t->plan;
    const contraction *form = t->form;
    arena *pool = t->l->c->pool;
    t->stages = arena_array(pool, const group_buffer *, form->operands.count);
    for (int k = 0; k < form->operands.count; k++) {
        const contraction_operand *operand = &form->operands.items[k];
        if (plan->operands[k].staged)
            t->stages[k] = group_add_stage(t->l->b, arena_format(pool, "%s_stage", operand->name),
                                           plan->operands[k].value->type, &plan->operands[k].layout);
    }
    /* Rows are one vector longer, which keeps a register tile's rows in different sets of the cache. */
    int64_t extents[] = {plan->tile[SIDE_PLANES], plan->tile[SIDE_ROWS], plan->tile[SIDE_COLUMNS] + plan->lanes};
    t->accumulators = arena_array(pool, const group_buffer *, form->fold.op->count);
    t->totals = arena_array(pool, const group_buffer *, form->fold.op->count);
    t->squares = arena_array(pool, const group_buffer *, form->fold.op->count);
    for (int k = 0; k < form->fold.op->count; k++) {
        ir_type type = form->fold.op->left[k]->type;
        t->accumulators[k] = group_add_buffer(t->l->b, "partial", GROUP_LOCAL, type, 3, extents);
        if (plan->block)
            t->totals[k] = group_add_buffer(t->l->b, "total", GROUP_LOCAL, type, 3, extents);
        if (plan->finishes_along_rows)
            t->squares[k] =
                group_add_buffer(t->l->b, "transposed", GROUP_LOCAL, type, 2, (int64_t[]){plan->lanes, plan->lanes});
    }
    t->depth.ranges = form->fold.ranges;
    axis_add_table(t->l, &t->depth, "fold_indices", plan->depth);
}

/* Spare lanes are never stored, but stale bits in them could be subnormal, which is slow. */
static void clear_spare_columns(const tiling *t, const group_buffer *stage)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    ir_node *size = t->sides[SIDE_COLUMNS].size;
    int lanes = t->plan->lanes;
    group_statement *columns = lower_loop(l, "spare", index_round_up(g, size, lanes),
                                          index_round_up(g, size, t->plan->registers[SIDE_COLUMNS]), lanes);
    group_statement *rows = lower_loop(l, "row", ir_index(g, 0), t->depth.size, 1);
    group_store(l->b, stage, (ir_node *[]){rows->range.index, lower_lanes_from(l, columns->range.index, lanes)}, NULL,
                ir_const(g, stage->type, (ir_value){0}));
    lower_end_loop(l, rows);
    lower_end_loop(l, columns);
}

static void fill_side(scope *s, const tiling *t, contraction_side side, const axis *along)
{
    for (int k = 0; k < t->form->operands.count; k++) {
        const contraction_operand *operand = &t->form->operands.items[k];
        if (operand->side != side || !t->stages[k])
            continue;
        bool depth_major = t->plan->operands[k].depth_major;
        fill_stage(s, t->stages[k], t->plan->operands[k].value, depth_major ? &t->depth : along,
                   depth_major ? along : &t->depth, t->plan->lanes, false);
        if (side == SIDE_COLUMNS)
            clear_spare_columns(t, t->stages[k]);
    }
}

/* Moves one vector of accumulators into its totals. After the last K tile, the epilogue finds the totals in their
 * place. */
static void close_vector(const tiling *t, ir_node *const *place)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    const ir_operator *op = t->form->fold.op;
    ir_node **totals = arena_array(g->pool, ir_node *, op->count),
            **partials = arena_array(g->pool, ir_node *, op->count);
    ir_node *has_total = ir_le(g, ir_index(g, t->plan->block), t->number);
    for (int k = 0; k < op->count; k++) {
        partials[k] = group_load(l->b, t->accumulators[k], place, NULL);
        totals[k] = ir_select(g, has_total, group_load(l->b, t->totals[k], place, has_total), op->neutral[k]);
    }
    sum_close_block(l, op, 1, totals, partials);
    for (int k = 0; k < op->count; k++) {
        group_store(l->b, t->totals[k], place, NULL, totals[k]);
        group_store(l->b, t->accumulators[k], place, NULL, ir_select(g, t->is_last, totals[k], partials[k]));
    }
}

static void close_block(const tiling *t)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    ir_node *zero = ir_index(g, 0), *block = ir_index(g, t->plan->block);
    ir_node *is_full = ir_eq(g, ir_mod(g, t->number, block), ir_plus(g, block, -1));
    group_statement *branch = group_if(l->b, ir_or(g, is_full, ir_and(g, t->is_last, ir_le(g, block, t->number))));
    group_statement *planes = lower_loop(l, "plane", zero, t->sides[SIDE_PLANES].size, 1);
    group_statement *rows = lower_loop(l, "row", zero, t->panel.size, 1);
    group_statement *columns = lower_loop(l, "column", zero, t->sides[SIDE_COLUMNS].size, t->plan->lanes);
    close_vector(t, (ir_node *[]){planes->range.index, ir_add(g, t->panel_row, rows->range.index),
                                  lower_lanes_from(l, columns->range.index, t->plan->lanes)});
    lower_end_loop(l, columns);
    lower_end_loop(l, rows);
    lower_end_loop(l, planes);
    group_end_if(l->b, branch, NULL);
}

static void lower_k_tile(scope *s, tiling *t, ir_node *is_only)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    fill_side(s, t, SIDE_COLUMNS, &t->sides[SIDE_COLUMNS]);
    fill_side(s, t, SIDE_PLANES, &t->sides[SIDE_PLANES]);
    group_statement *panels = lower_loop(l, "panel", ir_index(g, 0), t->sides[SIDE_ROWS].size, t->plan->panel);
    scope *inner = scope_inside(s);
    t->panel = tiling_block_of(t, &t->sides[SIDE_ROWS], panels->range.index, t->plan->panel);
    /* With one K tile nothing is kept for later, so every panel uses the same few rows, which stay in cache. */
    t->panel_row = ir_select(g, is_only, ir_index(g, 0), panels->range.index);
    fill_side(inner, t, SIDE_ROWS, &t->panel);
    tiling_compute_panel(inner, t);
    if (t->plan->block)
        close_block(t);
    group_statement *branch = group_if(l->b, t->is_last);
    (t->form->outer ? tiling_gather_panel : tiling_finish_panel)(inner, t);
    group_end_if(l->b, branch, NULL);
    lower_end_loop(l, panels);
}

static void lower_task(scope *s, tiling *t)
{
    launch *l = t->l;
    ir_graph *g = t->g;
    ir_ranges unbound = {0};
    for (int side = 0; side < SIDE_COUNT; side++)
        axis_push_bounds(l, &t->sides[side], &unbound);
    list_each (range, t->form->fold.ranges)
        list_push(l->c->pool, &unbound, *range);
    lower_invariants(s, t->form->fold.condition, unbound.items, unbound.count);
    for (int k = 0; k < t->form->fold.op->count; k++)
        lower_invariants(s, t->form->fold.values[k], unbound.items, unbound.count);

    ir_node *lo;
    ir_node *hi;
    contraction_bounds(l->c, t->form, &lo, &hi);
    ir_ranges box = tiling_box(t, &t->sides[SIDE_ROWS], &t->sides[SIDE_COLUMNS]);
    tiling_narrow_depth(s, t, &box, &lo, &hi);
    /* An empty fold still has one K tile, which leaves the neutral element for the epilogue. */
    ir_node *zero = ir_index(g, 0);
    ir_node *depth = ir_index(g, t->plan->depth);
    ir_node *points = ir_max(g, ir_sub(g, hi, lo), zero);
    group_statement *loop = lower_loop(l, "k_tile", zero, ir_max(g, points, ir_index(g, 1)), t->plan->depth);
    ir_node *left = ir_sub(g, points, loop->range.index);
    axis_place(l, &t->depth, ir_add(g, lo, loop->range.index), ir_max(g, ir_min(g, left, depth), zero));
    t->is_first = ir_lt(g, loop->range.index, ir_index(g, 1));
    t->number = ir_floordiv(g, loop->range.index, depth);
    t->is_last = ir_le(g, left, depth);
    lower_k_tile(scope_inside(s), t, ir_le(g, points, depth));
    lower_end_loop(l, loop);
}

static void explain(call *c, const contract_plan *plan)
{
    call_explain(c, "  %s register tile of %d-lane vectors%s", plan->form.sides[SIDE_PLANES].count ? "3-D" : "2-D",
                 plan->lanes, contraction_describe_sides(c, &plan->form));
    if (plan->form.outer)
        call_explain(c, "  the outer fold takes each row of results as it is finished");
}

void contract_cpu_lower(call *c, step *work, knobs *k)
{
    contract_plan plan = contract_cpu_plan(c, work, k);
    step *last = NULL;
    if (plan.splits > 1) {
        last = work;
        contraction_move_to(c, &plan.form, step_split_fold(c, last, plan.form.node, plan.splits));
    }
    explain(c, &plan);
    tiling t = {.plan = &plan, .form = &plan.form, .g = c->graph};
    grid cut = tiling_make_grid(c, &t);
    t.l = launch_begin_tasks(c, "contract", cut.tasks);
    add_buffers(&t);
    ir_node *task = t.l->task;
    for (int side = 0; side < SIDE_COUNT; side++)
        if (side != SIDE_ROWS || !plan.form.outer)
            tiling_place_side(&t, &cut, (contraction_side)side, &task);
    scope *s = scope_root(t.l);
    scope_bind_flat(s, plan.form.batch.items, plan.form.batch.count, task);
    if (plan.form.outer)
        tiling_gather_rows(s, &t, lower_task);
    else
        lower_task(s, &t);
    launch_end(t.l);
    if (last)
        family_schedule_helper(c, last);
}

static const char *const keys[] = {"tile",   "reg",      "planes", "along", "panel",   "stage",
                                   "unroll", "prefetch", "split",  "width", "buffers", "slices",
                                   "turn",   "chunk",    "matrix", "pack",  NULL};
const family contract_family = {
    "contract", keys, {{contract_cpu_judge, contract_cpu_lower}, {contract_gpu_judge, contract_gpu_lower}}};
