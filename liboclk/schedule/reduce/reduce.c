/* The reduce family in CPU style. A task takes whole rows, one after another, and vectors run along each row's folds.
 * What is left of the step then runs as a map along the row, while that is still in cache: softmax is three phases of
 * one launch. With too few rows for the device, a fold is split, and a second launch joins the parts. */
#include "schedule/reduce/reduce.h"
#include "lower/fill.h"
#include "lower/fold.h"
#include "schedule/outline.h"
#include "target/fitted.h"

#include <math.h>

enum { MOST_VECTORS = 16, MOST_SPLITS = 1 << 16 };

static verdict judge(call *c, step *work)
{
    const char *reason = step_needs_plain_nest(c, work);
    if (reason)
        return VERDICT_REFUSES(reason);
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    if (!folds.count)
        return VERDICT_REFUSES("it has no fold");
    if (!work->ranges.count)
        return VERDICT_TAKES;
    const ir_range *innermost = &work->ranges.items[work->ranges.count - 1];
    if (step_row_ranges(c, work) < work->ranges.count)
        return step_row_ranges(c, work) || call_estimate_points(c, work->ranges.items, work->ranges.count) <= 1 << 16
                   ? VERDICT_TAKES
                   : VERDICT_PREFERS_NOT("its folds are the same everywhere, and short");
    if (!family_can_vectorize(c, work, innermost->index) || call_estimate_points(c, innermost, 1) < 4)
        return VERDICT_TAKES;
    list_each (fold, folds) {
        ir_fold own = ir_fold_of(c->pool, *fold);
        bool across = fill_stride(c, *fold, innermost->index) <= 1;
        bool longer =
            call_estimate_points(c, own.ranges.items, own.ranges.count) > 4 * call_estimate_points(c, innermost, 1);
        if (fold_runs_in_vectors(c, *fold) && (!across || longer))
            return VERDICT_TAKES;
    }
    return VERDICT_PREFERS_NOT("its folds are short, or read across the target's rows");
}

void reduce_write_folds(tile_program *p, tile model, int lanes, int vectors)
{
    ir_nodes folds = step_outer_folds(p->c, p->work);
    model.place = TILE_REGISTERS;
    list_each (fold, folds) {
        model.name = arena_format(p->c->pool, "fold%d", p->all.count);
        tile_append(p, (tile_op){TILE_REDUCE, .spread = {lanes, .vectors = vectors},
                                 .result = tile_add(p, model, *fold), .fold = ir_fold_of(p->c->pool, *fold)});
    }
}

static void write_tiles(call *c, step *work, int rows, int64_t each, int lanes, int vectors, knobs *k)
{
    tile_program *p = tile_begin(c, "reduce", work, 1);
    p->batch = (ir_ranges){work->ranges.items, rows, 0};
    p->pieces_each = each;
    reduce_write_folds(p, (tile){0}, lanes, vectors);
    tile_op store = {TILE_STORE, .spread = {1, .vectors = 1}, .work = work};
    ir_ranges rest = {work->ranges.items + rows, work->ranges.count - rows, 0};
    if (rest.count) {
        const ir_range *innermost = &rest.items[rest.count - 1];
        tile_span *row = tile_add_span(p, SPAN_WHOLE, rest, 0);
        store.sides[SIDE_COLUMNS] = row;
        store.spread.lanes = family_can_vectorize(c, work, innermost->index) ? lanes : 1;
        store.streams = store.spread.lanes > 1 &&
                        family_streams(c, work, innermost, family_writes_whole_lines(c, work, lanes, false), false, k);
        if (rest.count == 1 && store.spread.lanes > 1)
            reduce_keep_term(p, row, lanes, k);
    }
    tile_append(p, store);
    family_launch_tiles(p, k);
}

/* Enough accumulators to hide the latency of the longest fold, if it has that many vectors. */
static int preferred_vectors(call *c, const ir_nodes *folds, int lanes)
{
    int vectors = 1;
    list_each (node, *folds) {
        ir_fold fold = ir_fold_of(c->pool, *node);
        double longest = 0;
        list_each (range, fold.ranges)
            longest = fmax(longest, call_estimate_points(c, range, 1));
        int own = longest < 8 * lanes || fold.op->count > 2 ? 1 : fold.op->seeks != IR_CONST ? 4 : 4 / fold.op->count;
        const ir_node *last = fold.ranges.items[fold.ranges.count - 1].hi;
        if (last->op == IR_CONST)
            own = (int)clamp(last->value.i / lanes, 1, own);
        vectors = own > vectors ? own : vectors;
    }
    return vectors;
}

static int64_t choose_splits(call *c, step *work, knobs *k, double rows)
{
    ir_nodes folds = step_outer_folds(c, work);
    if (folds.count != 1)
        return 1;
    ir_fold fold = ir_fold_of(c->pool, folds.items[0]);
    const ir_range *cut = step_split_range(c, &fold);
    if (!cut)
        return 1;
    double wanted = CPU_SPLITS_FOR_EACH_UNIT * c->target->compute_units;
    /* What follows the fold is not shared out, however costly it is. */
    double cost = step_cost(c, step_of_fold(c, work, folds.items[0], &work->ranges));
    double most = fmin(cost / 2 / CPU_SHORTEST_FOLD_SPLIT, call_estimate_points(c, cut, 1));
    int64_t splits = 1;
    while (2 * rows < wanted && rows * (double)splits < wanted && (double)splits * 2 <= most)
        splits *= 2;
    return knob_share(k, "split", 1, splits, (ir_interval){1, MOST_SPLITS});
}

static void lower_cpu(call *c, step *work, knobs *k)
{
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    int lanes = knob_width(k, family_natural_width(c, work));
    int64_t block[2];
    reduce_choose_block(c, work, k, block);
    bool blocked = block[0] * block[1] > 1;
    int usual = !blocked ? preferred_vectors(c, &folds, lanes) : reduce_prefers_block(c, work) ? 1 : 2;
    int vectors = (int)knob_number(k, "vectors", 1, usual, (ir_interval){1, MOST_VECTORS});
    int rows = step_row_ranges(c, work);
    double row_count = call_estimate_points(c, work->ranges.items, rows);
    int64_t splits = blocked ? 1 : choose_splits(c, work, k, row_count);
    call_explain(c, "  vectors of %d along the folds", lanes);
    if (splits > 1) {
        step *first = step_split_fold(c, work, step_outer_folds(c, work).items[0], splits);
        write_tiles(c, first, first->ranges.count, 1, lanes, vectors, k);
        family_schedule_helper(c, work);
        return;
    }
    double rest = call_estimate_points(c, work->ranges.items + rows, work->ranges.count - rows);
    int64_t preferred = family_task_points(c, row_count, step_cost(c, work) + 4 * rest + 32);
    int64_t each = knob_share(k, "points", 1, preferred, (ir_interval){1, 1 << 30});
    if (blocked)
        reduce_write_blocks(c, work, block, each, lanes, vectors, k);
    else
        write_tiles(c, work, rows, each, lanes, vectors, k);
}

static const char *const keys[] = {"width", "vectors", "split", "points", "stream", "reg",
                                   "rows",  "stage",   "group", "team",   NULL};
const family reduce_family = {"reduce", keys, {{judge, lower_cpu}, {reduce_gpu_judge, reduce_gpu_lower}}};
