/* A block of results that one loop folds together, with vectors along the fold. They share their reads as a register
 * tile does, and nothing is transposed, which suits a product of a handful of rows that is contiguous along its fold.
 */
#include "lower/fill.h"
#include "lower/fold.h"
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

void reduce_choose_block(call *c, step *work, knobs *k, int64_t *block)
{
    block[0] = block[1] = 1;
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

/* The shorter side goes fastest, so the other's operand is read from memory once. */
static ir_ranges block_ranges(call *c, const step *work, const int64_t *block, ir_range *counts)
{
    ir_graph *g = c->graph;
    ir_ranges all = {0};
    for (int k = 0; k < work->ranges.count - SIDES; k++)
        list_push(c->pool, &all, work->ranges.items[k]);
    for (int side = 0; side < SIDES; side++)
        counts[side] =
            step_range(c, "block", ir_index(g, 0), ir_ceildiv(g, sides_of(work)[side].hi, ir_index(g, block[side])));
    int shorter = shorter_side(c, work);
    list_push(c->pool, &all, counts[!shorter]);
    list_push(c->pool, &all, counts[shorter]);
    return all;
}

void reduce_lower_blocks(call *c, step *work, const int64_t *block, int64_t rows_each, int lanes, int vectors)
{
    ir_graph *g = c->graph;
    const ir_range *sides = sides_of(work);
    ir_range counts[SIDES];
    ir_ranges all = block_ranges(c, work, block, counts);
    int results = (int)(block[0] * block[1]);
    int64_t each = (rows_each + results - 1) / results;
    ir_node *blocks = ranges_points(g, all.items, all.count);
    launch *l = launch_begin_tasks(c, "reduce", ir_ceildiv(g, blocks, ir_index(g, each)));
    l->fold_lanes = lanes;
    l->fold_vectors = vectors;
    group_statement *loop = lower_task_loop(l, "block", each, blocks);
    scope *s = scope_root(l);
    scope_bind_flat(s, all.items, all.count, loop->range.index);

    /* A spare result repeats the last real one, and is not stored. */
    scope **scopes = arena_array(c->pool, scope *, results);
    ir_node **is_real = arena_array(c->pool, ir_node *, results);
    for (int k = 0; k < results; k++) {
        scopes[k] = scope_inside(s);
        is_real[k] = ir_bool(g, true);
        for (int side = 0; side < SIDES; side++) {
            ir_node *first = ir_times(g, lower(s, counts[side].index), block[side]);
            ir_node *index = ir_plus(g, first, side ? k % block[1] : k / block[1]);
            is_real[k] = ir_and(g, is_real[k], ir_lt(g, index, sides[side].hi));
            scope_bind(scopes[k], sides[side].index, ir_min(g, index, ir_plus(g, sides[side].hi, -1)));
        }
    }
    lower_fold_in_each(scopes, results, block_fold(c, work));
    for (int k = 0; k < results; k++) {
        group_statement *branch = group_if(l->b, is_real[k]);
        lower_stores(scopes[k], work);
        group_end_if(l->b, branch, NULL);
    }
    lower_end_loop(l, loop);
    launch_end(l);
}
