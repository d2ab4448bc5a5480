/* A block of results that one loop folds together, with vectors along the fold. They share their reads as a register
 * tile does, and nothing is transposed, which suits a product of a handful of rows that is contiguous along its fold.
 * A matrix times a vector has a block with one side: see lower/row_folds.c.
 */
#include "lower/fill.h"
#include "lower/fold.h"
#include "lower/row.h"
#include "schedule/outline.h"
#include "schedule/reduce/reduce.h"

enum { SIDES = 2, LARGEST_SIDE = 8, HANDFUL = 8, LONG_SIDE = 32, LONG_FOLD = 128 };

/* The step's only fold, if every result has one of its own over the same points. */
static ir_node *block_fold(call *c, step *work)
{
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    if (work->ranges.count < SIDES || folds.count != 1 || step_nodes_of(c, work, IR_LOOP).count ||
        step_ranges_of(c, work, folds.items[0]).count < work->ranges.count)
        return NULL;
    ir_fold fold = ir_fold_of(c->pool, folds.items[0]);
    if (!step_ranges_are_plain(c, &fold.ranges))
        return NULL;
    return fold.op->commutative && fold.op->count <= 2 && fold_runs_in_vectors(c, folds.items[0]) ? folds.items[0]
                                                                                                  : NULL;
}

static const ir_range *sides_of(const step *work)
{
    return work->ranges.items + work->ranges.count - SIDES;
}

static int shorter_side(call *c, const step *work)
{
    return call_estimate_points(c, &sides_of(work)[1], 1) < call_estimate_points(c, &sides_of(work)[0], 1);
}

bool reduce_prefers_block(call *c, step *work)
{
    ir_node *node = block_fold(c, work);
    if (!node)
        return false;
    const ir_range *sides = sides_of(work);
    ir_nodes fetches = nodes_of(c, node, IR_FETCH);
    list_each (fetch, fetches)
        if (step_varies(c, *fetch, &sides[0], 1) && step_varies(c, *fetch, &sides[1], 1))
            return false;
    ir_ranges along = ir_fold_of(c->pool, node).ranges;
    const ir_range *innermost = &along.items[along.count - 1];
    int shorter = shorter_side(c, work);
    return call_estimate_points(c, &sides[shorter], 1) <= HANDFUL &&
           call_estimate_points(c, &sides[!shorter], 1) >= LONG_SIDE &&
           call_estimate_points(c, along.items, along.count) >= LONG_FOLD &&
           call_estimate_points(c, innermost, 1) >= LONG_SIDE && fill_stride(c, node, innermost->index) == 1;
}

static void choose_two_sides(call *c, step *work, knobs *k, int64_t *block)
{
    ir_node *node = block_fold(c, work);
    if (!node)
        return;
    if (reduce_prefers_block(c, work)) {
        int shorter = shorter_side(c, work);
        int64_t rows = (int64_t)call_estimate_points(c, &sides_of(work)[shorter], 1);
        int64_t room = c->target->registers * 3 / 4 / ((const ir_operator *)node->ref)->count;
        block[shorter] = rows <= 4 ? clamp(rows, 1, 4) : (rows + 1) / 2;
        block[!shorter] = clamp(room / block[shorter], 1, 4);
    }
    knob_shape(k, "reg", SIDES, (int64_t[]){1, 1}, block, LARGEST_SIDE);
}

void reduce_choose_block(call *c, step *work, knobs *k, int64_t *block)
{
    block[0] = block[1] = 1;
    choose_two_sides(c, work, k, block);
    if (block[0] * block[1] > 1 || !rows_joint_fold(c, work))
        return;
    bool has_rows_to_spare =
        call_estimate_points(c, work->ranges.items, work->ranges.count) >= LONG_SIDE * c->target->compute_units;
    block[1] =
        knob_number(k, "rows", 1, has_rows_to_spare && rows_prefer_joint_fold(c, work) ? ROWS_FOLDED_TOGETHER : 1,
                    (ir_interval){1, LARGEST_SIDE});
}

void reduce_write_blocks(call *c, step *work, const int64_t *block, int64_t rows_each, int lanes, int vectors, knobs *k)
{
    tile_program *p = tile_begin(c, "reduce", work, 1);
    const tile_span *spans[SIDES] = {NULL};
    int sides = block_fold(c, work) ? SIDES : 1, outer = work->ranges.count - SIDES;
    /* The shorter side goes fastest, so the other's operand is read from memory once. */
    for (int turn = 0, side = sides == 1 || shorter_side(c, work); turn < sides; turn++, side = !side)
        spans[side] = tile_add_grid(p, ranges_of_one(c, work->ranges.items[outer + side]), block[side]);
    p->batch = (ir_ranges){work->ranges.items, work->ranges.count - sides, 0};
    p->pieces_each = (rows_each + block[0] * block[1] - 1) / (block[0] * block[1]);
    reduce_write_folds(p, (tile){.spans = {spans[1], spans[0]}}, lanes, vectors);
    tile_append(p, (tile_op){TILE_STORE, {spans[1], spans[0]}, .spread = {1, .vectors = 1}, .work = work});
    family_launch_tiles(p, k);
}
