/* The sizes of a GPU-style contraction's tiles. The defaults start from the target's tiling of a large product, and
 * shrink it to the shape, the accumulators and the device's limits. */
#include "schedule/contract/gpu.h"

#include "ir/value/interval.h"
#include "target/fitted.h"

#include <math.h>

enum { LARGEST_TILE = 1 << 12, DEEPEST_DEFAULT = 256, SECTOR_WORDS = 8 };

int64_t gpu_plan_items(const gpu_plan *plan)
{
    return plan->tile[SIDE_ROWS] / plan->registers[SIDE_ROWS] *
           (plan->tile[SIDE_COLUMNS] / plan->registers[SIDE_COLUMNS]) * plan->slices;
}

int64_t gpu_plan_accumulators(const gpu_plan *plan)
{
    const int64_t *own = plan->registers;
    return own[SIDE_PLANES] * own[SIDE_ROWS] * own[SIDE_COLUMNS] * plan->form.fold.op->count;
}

static int64_t result_bytes(const gpu_plan *plan)
{
    int64_t bytes = 0;
    for (int k = 0; k < plan->form.fold.op->count; k++)
        bytes += round_up(ir_type_bytes(plan->form.fold.op->left[k]->type), GPU_WORD_BYTES);
    return bytes;
}

static int narrowest_read(call *c, const contraction *form)
{
    int narrowest = GPU_VECTOR_BYTES;
    ir_nodes fetches = nodes_of(c, form->node, IR_FETCH);
    list_each (fetch, fetches)
        narrowest = ir_type_bytes((*fetch)->type) < narrowest ? ir_type_bytes((*fetch)->type) : narrowest;
    return narrowest;
}

static int64_t area(const int64_t *extents)
{
    return extents[SIDE_ROWS] * extents[SIDE_COLUMNS];
}

/* Halves the longer of rows and columns, and of equals the rows, which leaves the vectors whole. */
static tile_side halve(int64_t *extents)
{
    tile_side side = extents[SIDE_ROWS] >= extents[SIDE_COLUMNS] ? SIDE_ROWS : SIDE_COLUMNS;
    extents[side] = (extents[side] + 1) / 2;
    return side;
}

/* On a GPU, the columns go first while they are more than a vector: a warp then shares fewer rows' reads. */
static void halve_registers(const call *c, int64_t *own)
{
    if (c->target->is_gpu && own[SIDE_COLUMNS] >= own[SIDE_ROWS] &&
        own[SIDE_COLUMNS] > GPU_VECTOR_BYTES / GPU_WORD_BYTES)
        own[SIDE_COLUMNS] /= 2;
    else
        halve(own);
}

static double group_count(call *c, const gpu_plan *plan)
{
    double groups = call_estimate_points(c, plan->form.batch.items, plan->form.batch.count);
    for (tile_side side = 0; side < SIDE_COUNT; side++)
        groups *= ceil(contraction_extent(c, &plan->form, side) / (double)plan->tile[side]);
    return groups;
}

/* The least tile that holds whole register tiles, and under the matrix operation whole warps. */
static int64_t tile_unit(const gpu_plan *plan, tile_side side)
{
    return plan->registers[side] * (plan->matrix ? plan->fragments.items[side == SIDE_COLUMNS] : 1);
}

static void round_tile(gpu_plan *plan)
{
    for (tile_side side = 0; side < SIDE_PLANES; side++) {
        plan->registers[side] =
            round_up(plan->registers[side], plan->matrix ? plan->fragments.own[side == SIDE_COLUMNS] : 1);
        plan->tile[side] = round_up(plan->tile[side], tile_unit(plan, side));
    }
    plan->depth = round_up(plan->depth, plan->matrix ? plan->fragments.depth : plan->slices);
}

static const target_product *usual_product(const call *c, const gpu_plan *plan)
{
    return plan->matrix && c->target->matrix_product.rows ? &c->target->matrix_product : &c->target->product;
}

static int64_t usual_items(const call *c, const gpu_plan *plan)
{
    const target_product *usual = usual_product(c, plan);
    return (int64_t)usual->rows * usual->columns / ((int64_t)usual->item_rows * usual->item_columns);
}

/* Their scratch is no larger than the operands, though the fold may be a third shorter than its class. */
static double most_splits(call *c, const gpu_plan *plan)
{
    const contraction *form = &plan->form;
    double depth = contraction_depth(c, form);
    if (depth <= GPU_LONGEST_WHOLE_FOLD || !contraction_can_split(c, form))
        return 1;
    double lines = contraction_extent(c, form, SIDE_ROWS) + contraction_extent(c, form, SIDE_COLUMNS);
    double elements = 1 + lines * depth * 2 / 3 / fmax(contraction_results(c, form), 1);
    double room = elements * narrowest_read(c, form) / (double)result_bytes(plan);
    return fmax(1, floor(fmin(fmin(depth / GPU_SHORTEST_K_SPLIT, room), GPU_MOST_SPLITS)));
}

/* The target's register tile and group, with as many bytes of accumulators, cut down to the shape. */
static void prefer_tile(call *c, gpu_plan *plan)
{
    const target_product *usual = usual_product(c, plan);
    const contraction *form = &plan->form;
    int64_t *own = plan->registers;
    own[SIDE_ROWS] = usual->item_rows;
    own[SIDE_COLUMNS] = usual->item_columns;
    int64_t budget = area(own) * GPU_WORD_BYTES / (form->operands.count > 3 ? 2 : 1);
    /* Arithmetic on 8 bytes is so slow that more reuse is worth more than more items. */
    if (c->target->registers >= GPU_MANY_REGISTERS && !plan->matrix && form->fold.op->left[0]->type == IR_F64 &&
        form->fold.op->count == 1)
        budget *= 2;
    while (area(own) > 1 && area(own) * own[SIDE_PLANES] * result_bytes(plan) > budget)
        halve(own);
    plan->tile[SIDE_ROWS] =
        power_of_two_from(contraction_extent(c, form, SIDE_ROWS), own[SIDE_ROWS] * (usual->rows / usual->item_rows));
    plan->tile[SIDE_COLUMNS] = power_of_two_from(contraction_extent(c, form, SIDE_COLUMNS),
                                                 own[SIDE_COLUMNS] * (usual->columns / usual->item_columns));
    /* Without two full groups for each compute unit, a tile of half the items and half the registers fills it better.
     */
    int64_t small = area(own) * usual_items(c, plan) / 4;
    if (group_count(c, plan) * (double)area(plan->tile) < 1.9 * 4 * (double)small * c->target->compute_units)
        while (area(plan->tile) > (small > GPU_SMALLEST_TILE ? small : GPU_SMALLEST_TILE))
            halve(plan->tile);
    while (group_count(c, plan) * most_splits(c, plan) < 0.9 * c->target->compute_units &&
           area(plan->tile) > GPU_SMALLEST_TILE)
        halve(plan->tile);
}

/* Cuts the register tile until the group has enough items, or grows it until a given tile has few enough. */
static void prefer_registers(call *c, gpu_plan *plan, bool tile_is_given)
{
    int64_t *own = plan->registers;
    int64_t items = usual_items(c, plan);
    int64_t fewest = clamp(items, 1, GPU_FEWEST_ITEMS);
    bool sliced =
        !plan->matrix && plan->form.fold.op->commutative && contraction_depth(c, &plan->form) >= GPU_LONG_FOLD;
    for (tile_side side = 0; side < SIDE_PLANES; side++)
        while (own[side] > 1 && tile_unit(plan, side) > plan->tile[side])
            own[side] /= 2;
    while (area(own) > GPU_SMALL_REGISTER_TILE && area(plan->tile) < area(own) * (items / 2))
        halve_registers(c, own);
    while (!sliced && area(own) > 1 && area(plan->tile) < area(own) * fewest)
        halve(own);
    while (tile_is_given && area(plan->tile) > area(own) * c->target->max_group_size) {
        bool taller = plan->tile[SIDE_ROWS] * own[SIDE_COLUMNS] > plan->tile[SIDE_COLUMNS] * own[SIDE_ROWS];
        own[taller ? SIDE_ROWS : SIDE_COLUMNS] *= 2;
    }
}

static void choose_slices(call *c, gpu_plan *plan, knobs *k)
{
    if (plan->matrix || !plan->form.fold.op->commutative)
        return;
    int64_t preferred = 1;
    while (contraction_depth(c, &plan->form) >= GPU_LONG_FOLD && c->target->is_gpu &&
           gpu_plan_items(plan) * preferred < GPU_FEWEST_ITEMS &&
           2 * gpu_plan_items(plan) * preferred <= c->target->max_group_size)
        preferred *= 2;
    plan->slices = (int)knob_number(k, "slices", 1, preferred, (ir_interval){1, LARGEST_TILE});
}

/* A smaller tile is deeper, so that a K tile loads as much, and at least a sector of each line. */
static int64_t preferred_depth(call *c, const gpu_plan *plan)
{
    const target_product *usual = usual_product(c, plan);
    int narrowest = (int)clamp(narrowest_read(c, &plan->form), 1, GPU_WORD_BYTES);
    int64_t items = usual_items(c, plan);
    double each = (double)usual->depth * (usual->rows + usual->columns) / (double)items;
    double depth = each * (double)gpu_plan_items(plan) / (double)(plan->tile[SIDE_ROWS] + plan->tile[SIDE_COLUMNS]);
    bool is_small = c->target->is_gpu && gpu_plan_items(plan) < items;
    /* Fewer items each carry more of a deep tile's fill, which spills where registers are few. */
    int least = !is_small ? usual->depth : c->target->registers >= GPU_MANY_REGISTERS ? 2 * usual->depth : SECTOR_WORDS;
    depth = fmax(depth, least) * (plan->matrix ? 2.0 * GPU_WORD_BYTES / narrowest : narrowest < GPU_WORD_BYTES ? 2 : 1);
    return power_of_two_from(fmin(fmax(depth, 2 * plan->slices), contraction_depth(c, &plan->form)), DEEPEST_DEFAULT);
}

static int64_t private_bytes(const gpu_plan *plan)
{
    return area(plan->tile) * plan->tile[SIDE_PLANES] * plan->slices * result_bytes(plan);
}

/* Halves the group along the side that has more items. */
static bool shrink_group(gpu_plan *plan)
{
    int64_t units[] = {plan->tile[0] / tile_unit(plan, 0), plan->tile[1] / tile_unit(plan, 1)};
    if (area(units) == 1)
        return false;
    tile_side side = halve(units);
    plan->tile[side] = units[side] * tile_unit(plan, side);
    return true;
}

static void fit_group(call *c, gpu_plan *plan)
{
    while ((gpu_plan_items(plan) > c->target->max_group_size || private_bytes(plan) > c->target->private_bytes) &&
           shrink_group(plan)) {
    }
}

static void fit_local_memory(call *c, gpu_plan *plan)
{
    enum { SHALLOW = 8 };
    while (gpu_stages_most_bytes(plan) > c->target->local_bytes) {
        int64_t depth = plan->depth;
        plan->depth = depth > SHALLOW ? depth / 2 : depth;
        round_tile(plan);
        if (plan->depth < depth || shrink_group(plan))
            continue;
        plan->depth = (depth + 1) / 2;
        round_tile(plan);
        if (plan->depth == depth)
            return;
    }
}

static void read_tile(gpu_plan *plan, knobs *k)
{
    int64_t tile[] = {plan->tile[SIDE_ROWS], plan->tile[SIDE_COLUMNS], plan->depth};
    knob_shape(k, "tile", 3, (int64_t[]){32, 32, 8}, tile, LARGEST_TILE);
    plan->tile[SIDE_ROWS] = tile[0];
    plan->tile[SIDE_COLUMNS] = tile[1];
    plan->depth = tile[2];
}

static void choose_registers(call *c, gpu_plan *plan, knobs *k, bool tile_is_given)
{
    int64_t *own = plan->registers;
    int64_t shape[] = {own[SIDE_ROWS], own[SIDE_COLUMNS]};
    knob_shape(k, "reg", 2, (int64_t[]){4, 4}, shape, GPU_MOST_ACCUMULATORS);
    for (tile_side side = 0; side < SIDE_PLANES; side++) {
        int64_t wanted = shape[side == SIDE_COLUMNS];
        if (!tile_is_given) /* it keeps its items */
            plan->tile[side] = clamp(round_up(plan->tile[side], own[side]) / own[side] * wanted, 1, LARGEST_TILE);
        own[side] = wanted;
    }
    round_tile(plan);
    int64_t widest = 1;
    for (int part = 0; part < plan->form.fold.op->count; part++)
        widest = clamp(ir_type_bytes(plan->form.fold.op->left[part]->type),
                       widest > GPU_WORD_BYTES ? widest : GPU_WORD_BYTES, 8);
    int64_t natural =
        clamp((c->target->vector_bytes ? c->target->vector_bytes : GPU_VECTOR_BYTES) / widest, 1, IR_MAX_LANES);
    plan->lanes = plan->matrix
                      ? plan->fragments.lanes
                      : (int)int_gcd(own[SIDE_COLUMNS], knob_width(k, (int)int_gcd(own[SIDE_COLUMNS], natural)));
}

void gpu_size_tile(call *c, gpu_plan *plan, knobs *k)
{
    bool given = knob_is_given(k, "tile");
    plan->slices = 1;
    plan->depth = 1;
    prefer_tile(c, plan);
    read_tile(plan, k); /* first even if it is not given, so that a setting prints in one order */
    prefer_registers(c, plan, given);
    choose_registers(c, plan, k, given);
    if (!given)
        fit_group(c, plan);
    choose_slices(c, plan, k);
    plan->buffers = gpu_knob_buffers(k, usual_product(c, plan)->buffers);
    if (!given) {
        fit_group(c, plan);
        plan->depth = preferred_depth(c, plan);
        round_tile(plan);
        fit_local_memory(c, plan);
        read_tile(plan, k);
    } else if (gpu_stages_most_bytes(plan) > c->target->local_bytes) {
        plan->buffers = gpu_knob_buffers(k, 1);
    }
    round_tile(plan);
}

void gpu_size_check(call *c, const gpu_plan *plan, knobs *k)
{
    int64_t items = gpu_plan_items(plan);
    if (items > c->target->max_group_size)
        knob_fail(k, "it needs groups of %lld work-items, and the device allows %d", (long long)items,
                  c->target->max_group_size);
    if (private_bytes(plan) > c->target->private_bytes)
        knob_fail(k, "it needs %lld bytes of private memory for each group, and the target allows %lld",
                  (long long)private_bytes(plan), (long long)c->target->private_bytes);
    int64_t accumulators = gpu_plan_accumulators(plan);
    if (accumulators > GPU_MOST_ACCUMULATORS)
        knob_fail(k, "the register tile needs %lld accumulators, and at most %d are allowed", (long long)accumulators,
                  GPU_MOST_ACCUMULATORS);
}

int64_t gpu_size_splits(call *c, const gpu_plan *plan)
{
    double items = group_count(c, plan) * (double)gpu_plan_items(plan);
    double wanted = 2.0 * (double)usual_items(c, plan) * c->target->compute_units / fmax(items, 1);
    return (int64_t)fmax(fmin(wanted, most_splits(c, plan)), 1);
}
