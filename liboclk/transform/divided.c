/* A fold that reads at `k / 32`, as one over weights with a scale for each block does, could only gather. Where the
 * divisor divides its range, that becomes a range of blocks and a range within each, in which the reads are linear. */
#include "transform/transform.h"

enum { SHORTEST_BLOCK = 8, LONGEST_BLOCK = 1 << 12, MOST_CUTS = 4 };

/* The greatest constant by which the fold's subscripts divide an index, or 0. */
static int64_t greatest_divisor(call *c, ir_node *fold, const ir_node *index)
{
    int64_t greatest = 0;
    ir_nodes reads = nodes_of(c, fold, IR_READ);
    list_each (read, reads) {
        ir_nodes quotients = nodes_of(c, *read, IR_FLOORDIV);
        list_each (quotient, quotients) {
            const ir_node *divisor = (*quotient)->args[1];
            if ((*quotient)->args[0] == index && divisor->op == IR_CONST && divisor->value.i > greatest)
                greatest = divisor->value.i;
        }
    }
    return greatest;
}

static bool can_cut(call *c, step *work, const ir_range *range, int64_t block)
{
    ir_graph *g = c->graph;
    if (block < (range->hi->op == IR_CONST ? 2 : SHORTEST_BLOCK) || block > LONGEST_BLOCK ||
        !step_range_is_plain(c, range) || !call_is_fixed(c, range->hi))
        return false;
    ir_ranges inner = step_inner_ranges(c, work);
    list_each (other, inner)
        if (ir_depends(g, other->lo, range->index) || ir_depends(g, other->hi, range->index))
            return false;
    return call_assume_equal(c, ir_mod(g, range->hi, ir_index(g, block)), ir_index(g, 0));
}

/* A value such as `k % 2`, which picks a field of a packed element, is a digit of the index once it is exact. */
static ir_node *with_exact_remainders(call *c, ir_node *fold)
{
    ir_graph *g = c->graph;
    ir_nodes remainders = nodes_of(c, fold, IR_REM);
    ir_map exact = {.pool = c->pool};
    list_each (each, remainders) {
        ir_node *const *args = (*each)->args;
        if ((*each)->type == IR_I64 && args[0]->op == IR_CAST && args[0]->args[0]->type == IR_INDEX &&
            args[0]->args[0]->range.min >= 0 && args[1]->op == IR_CONST && args[1]->value.i > 0)
            ir_map_put(&exact, *each, ir_cast(g, IR_I64, ir_mod(g, args[0]->args[0], ir_index(g, args[1]->value.i))));
    }
    return ir_substitute(g, fold, &exact);
}

/* The fold with one range cut in two, or NULL. */
static ir_node *cut_fold(call *c, step *work, ir_node *node)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_ranges ranges = {0};
    ir_map digits = {.pool = c->pool};
    list_each (range, fold.ranges) {
        int64_t block = digits.count ? 0 : greatest_divisor(c, node, range->index);
        if (!block || !can_cut(c, work, range, block)) {
            list_push(c->pool, &ranges, *range);
            continue;
        }
        ir_range blocks = step_range(c, "block", range->lo, ir_floordiv(g, range->hi, ir_index(g, block)));
        ir_range within = step_range(c, range->index->name, range->lo, ir_index(g, block));
        list_push(c->pool, &ranges, blocks);
        list_push(c->pool, &ranges, within);
        ir_map_put(&digits, range->index, ir_add(g, ir_times(g, blocks.index, block), within.index));
    }
    fold.ranges = ranges;
    return digits.count ? with_exact_remainders(c, ir_substitute(g, ir_fold_node(g, &fold), &digits)) : NULL;
}

static bool cut_once(call *c, step *work)
{
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    list_each (fold, folds) {
        ir_node *cut = cut_fold(c, work, *fold);
        if (!cut)
            continue;
        ir_map replaced = {.pool = c->pool};
        ir_map_put(&replaced, *fold, cut);
        step_substitute(c, work, &replaced);
        return true;
    }
    return false;
}

void step_cut_divided_ranges(call *c, step *work)
{
    if (!step_nodes_of(c, work, IR_FLOORDIV).count)
        return;
    for (int cuts = 0; cuts < MOST_CUTS && cut_once(c, work); cuts++) {
    }
}
