/* Sharing a contraction's results among the tasks of CPU style. */
#include "schedule/contract/cpu_tiling.h"

/* Multiply-adds below which a second core costs more to wake than it saves. */
enum { SMALLEST_SHARED_WORK = 1 << 21, COST_OF_A_READ = 8 };

static ir_node *side_points(const tiling *t, contraction_side side)
{
    return ranges_points(t->g, t->form->sides[side].items, t->form->sides[side].count);
}

static ir_node *grid_tasks(const tiling *t, const grid *cut)
{
    ir_node *tasks = ranges_points(t->g, t->form->batch.items, t->form->batch.count);
    for (int side = 0; side < SIDE_COUNT; side++)
        tasks = ir_mul(t->g, tasks, cut->tiles[side]);
    return tasks;
}

/* Cuts one side finer, where `wanted` holds, until there are `tasks` tasks or its tiles are single blocks. */
static void refine(const tiling *t, grid *cut, contraction_side side, ir_node *wanted, ir_node *tasks)
{
    ir_graph *g = t->g;
    ir_node *own = cut->tiles[side];
    cut->tiles[side] = ir_index(g, 1);
    ir_node *others = ir_max(g, grid_tasks(t, cut), ir_index(g, 1));
    ir_node *finer = ir_max(g, own, ir_min(g, ir_ceildiv(g, tasks, others), cut->blocks[side]));
    cut->tiles[side] = ir_select(g, wanted, finer, own);
}

grid tiling_make_grid(call *c, const tiling *t)
{
    ir_graph *g = t->g;
    const contract_plan *plan = t->plan;
    grid cut;
    ir_node *work = ir_float(g, IR_F32, t->form->operations * contraction_depth(c, t->form));
    for (int side = 0; side < SIDE_COUNT; side++) {
        ir_node *points = side_points(t, (contraction_side)side);
        cut.blocks[side] = ir_ceildiv(g, points, ir_index(g, plan->registers[side]));
        cut.tiles[side] = ir_ceildiv(g, cut.blocks[side], ir_index(g, plan->tile[side] / plan->registers[side]));
        if (side == SIDE_ROWS && t->form->outer)
            cut.tiles[side] = ir_index(g, 1);
        work = ir_mul(g, work, ir_cast(g, IR_F32, side == SIDE_ROWS ? ir_plus(g, points, COST_OF_A_READ) : points));
    }
    ir_node *units = ir_index(g, c->target->compute_units);
    ir_node *tasks = grid_tasks(t, &cut);
    ir_node *shared =
        ir_and(g, ir_lt(g, ir_float(g, IR_F32, SMALLEST_SHARED_WORK), work), ir_lt(g, tasks, ir_times(g, units, 16)));
    /* Narrower tiles cost less than shorter ones, which stage the columns more often. */
    ir_node *wide = ir_le(g, ir_times(g, cut.tiles[SIDE_COLUMNS], 2), cut.blocks[SIDE_COLUMNS]);
    ir_node *even = index_round_up(g, tasks, c->target->compute_units);
    refine(t, &cut, SIDE_COLUMNS, ir_and(g, shared, wide), even);
    if (!t->form->outer)
        refine(t, &cut, SIDE_ROWS, shared, even);
    refine(t, &cut, SIDE_COLUMNS, shared, units);
    cut.tasks = grid_tasks(t, &cut);
    return cut;
}

/* Tiles share a side's blocks as evenly as whole blocks allow. */
void tiling_place_side(tiling *t, const grid *cut, contraction_side side, ir_node **task)
{
    static const char *const names[SIDE_COUNT] = {"column_indices", "row_indices", "plane_indices"};
    launch *l = t->l;
    ir_graph *g = t->g;
    int64_t block = t->plan->registers[side];
    axis *along = &t->sides[side];
    along->ranges = t->form->sides[side];
    axis_add_table(l, along, names[side], t->plan->tile[side]);

    ir_node *one = ir_index(g, 1);
    ir_node *limit = ir_index(g, IR_MAX_EXTENT);
    ir_node *tiles = ir_min(g, ir_max(g, cut->tiles[side], one), limit);
    ir_node *most = ir_index(g, t->plan->tile[side] / block);
    ir_node *each =
        launch_uniform(l, "blocks", ir_max(g, ir_min(g, ir_floordiv(g, cut->blocks[side], tiles), most), one));
    ir_node *longer = launch_uniform(l, "longer", ir_mod(g, cut->blocks[side], tiles));
    ir_node *tile = launch_take_digit(l, task, tiles);
    ir_node *origin = ir_times(g, ir_add(g, ir_mul(g, tile, each), ir_min(g, tile, longer)), block);
    ir_node *blocks = ir_min(g, ir_select(g, ir_lt(g, tile, longer), ir_plus(g, each, 1), each), most);
    ir_node *left = ir_sub(g, launch_uniform(l, "extent", side_points(t, side)), origin);
    axis_place(l, along, origin, ir_max(g, ir_min(g, ir_times(g, blocks, block), left), one));
}
