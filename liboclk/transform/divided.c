/* An index that subscripts divide by a constant could only gather. It is split into digits, in which they are linear.
 *
 * - A range of a fold or of a target becomes a range of blocks and a range within each:
 *
 *       sum(d[k / 32] * q[k] for k in K)        sum(d[b] * q[32 * b + k] for b in K / 32, k in 32)
 *       y[e] = x[e] * c[e / 2] for e in E       y[2 * b + e] = x[2 * b + e] * c[b] for b in E / 2, e in 2
 *
 * - A fold that tests a remainder, as the gradient of a strided convolution does, takes only the points that pass. The
 *   step becomes one for each residue of the target's indices in the test:
 *
 *       y[i] = sum(x[(i - r) / 2] * w[r] for r in 3 if mod(i - r, 2) == 0)
 *       y[2 * i] = sum(x[i - r] * w[2 * r] for r in 2);  y[2 * i + 1] = sum(x[i - r] * w[2 * r + 1] for r in 1) */
#include "transform/normal.h"

enum { SHORT_BLOCK = 4, SHORTEST_VECTOR_BLOCK = 8, LONGEST_BLOCK = 1 << 12, MOST_CUTS = 4, MOST_RESIDUES = 16 };

/* The greatest constant by which some nodes divide an index, plus a constant; or 0. */
static int64_t greatest_divisor(call *c, const ir_nodes *nodes, ir_node *index, int64_t most_offset)
{
    int64_t greatest = 0;
    list_each (each, *nodes) {
        const ir_node *node = *each;
        if (node->type != IR_INDEX || (node->op != IR_FLOORDIV && node->op != IR_MOD) || node->args[1]->op != IR_CONST)
            continue;
        int64_t by = node->args[1]->value.i;
        if (by > greatest && by <= LONGEST_BLOCK &&
            (node->args[0] == index || (by <= most_offset && ir_sub(c->graph, node->args[0], index)->op == IR_CONST)))
            greatest = by;
    }
    return greatest;
}

static bool bounds_depend_on(call *c, step *work, const ir_node *index)
{
    ir_ranges all = step_inner_ranges(c, work);
    list_each (range, work->ranges)
        list_push(c->pool, &all, *range);
    list_each (range, all)
        if (ir_depends(c->graph, range->lo, index) || ir_depends(c->graph, range->hi, index))
            return true;
    return false;
}

static bool divides(call *c, int64_t block, const ir_range *range)
{
    ir_graph *g = c->graph;
    return call_assume_equal(c, ir_mod(g, range->hi, ir_index(g, block)), ir_index(g, 0));
}

/* Puts two ranges in the place of one, and returns its index in terms of theirs. */
static ir_node *cut_range(call *c, ir_ranges *ranges, int position, int64_t block)
{
    ir_graph *g = c->graph;
    ir_range whole = ranges->items[position];
    list_push(c->pool, ranges, whole);
    for (int k = ranges->count - 1; k > position; k--)
        ranges->items[k] = ranges->items[k - 1];
    ir_range *digits = &ranges->items[position];
    digits[0] = step_range(c, "block", whole.lo, ir_ceildiv(g, whole.hi, ir_index(g, block)));
    digits[1] = step_range(c, whole.index->name, whole.lo, ir_index(g, block));
    return ir_add(g, ir_times(g, digits[0].index, block), digits[1].index);
}

/* Bounds that have rounded up would hide that the blocks are inside an array of `K / 32` of them. */
static ir_node *cut_evenly(call *c, ir_ranges *ranges, int position, int64_t block)
{
    ir_node *blocks = ir_floordiv(c->graph, ranges->items[position].hi, ir_index(c->graph, block));
    ir_node *index = cut_range(c, ranges, position, block);
    ranges->items[position].hi = blocks;
    return index;
}

static ir_node *cut_fold(call *c, step *work, ir_node *node)
{
    if (node->op != IR_FOLD)
        return node;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_nodes nodes = {0};
    ir_collect(node, &(ir_map){.pool = c->pool}, &nodes);
    for (int k = 0; k < fold.ranges.count; k++) {
        ir_range range = fold.ranges.items[k];
        int64_t block = greatest_divisor(c, &nodes, range.index, 0);
        if (block < (range.hi->op == IR_CONST ? 2 : SHORTEST_VECTOR_BLOCK) || !step_range_is_plain(c, &range) ||
            bounds_depend_on(c, work, range.index) || !divides(c, block, &range))
            continue;
        ir_node *digits = cut_evenly(c, &fold.ranges, k, block);
        return ir_replace(c->graph, ir_fold_node(c->graph, &fold), range.index, digits);
    }
    return node;
}

/* Only the index that vectors run along gains. A CPU writes a short block out, and runs them along the blocks. */
static void cut_innermost(call *c, step *work)
{
    enum { SHORTEST_ROW = 16, MANY_POINTS = 4096 };
    const step_store *store = work->stores.items;
    int position = store->array && store->array->rank
                       ? step_range_position(&work->ranges, store->subscripts[store->array->rank - 1])
                       : -1;
    if (position < 0 || step_needs_plain_nest(c, work) || work->may_collide ||
        call_estimate_points(c, work->ranges.items, work->ranges.count) < MANY_POINTS)
        return;
    ir_range range = work->ranges.items[position];
    ir_nodes nodes = step_nodes(c, work);
    int64_t block = greatest_divisor(c, &nodes, range.index, SHORT_BLOCK);
    bool is_short = block > 1 && block <= SHORT_BLOCK && !c->target->is_gpu &&
                    call_estimate_points(c, &range, 1) >= (double)(SHORTEST_ROW * block);
    if ((!is_short && block < SHORTEST_VECTOR_BLOCK) || bounds_depend_on(c, work, range.index))
        return;
    bool is_even = divides(c, block, &range);
    if (!is_even && !is_short)
        return;
    ir_node *digits = (is_even ? cut_evenly : cut_range)(c, &work->ranges, position, block);
    step_replace(c, work, range.index, digits);
    if (!is_even)
        work->condition = ir_and(c->graph, work->condition, ir_lt(c->graph, digits, range.hi));
    work->is_recut = true;
}

/* The remainder that a clause tests for one value, or NULL. */
static ir_node *tested_remainder(const ir_node *clause)
{
    ir_node *rest = clause->op == IR_EQ && clause->args[1]->op == IR_CONST ? clause->args[0] : NULL;
    return rest && rest->op == IR_MOD && rest->type == IR_INDEX && rest->args[1]->op == IR_CONST &&
                   rest->args[1]->value.i > 1 && rest->args[1]->value.i <= MOST_RESIDUES
               ? rest
               : NULL;
}

/* Makes a range take only one residue of its index, and returns the old index in terms of the new. */
static ir_node *keep_residue(call *c, ir_range *range, int64_t modulus, int64_t residue)
{
    ir_graph *g = c->graph;
    *range = range_of_length(c, range->index->name, range->lo,
                             ir_ceildiv(g, ir_plus(g, range->hi, -residue), ir_index(g, modulus)));
    return ir_plus(g, ir_times(g, range->index, modulus), residue);
}

/* The only residue of an index for which a clause holds, whatever the others are; or -1. */
static int64_t passing_residue(call *c, ir_node *clause, const ir_range *range, int64_t modulus)
{
    int64_t passing = -1;
    for (int64_t residue = 0; residue < modulus; residue++) {
        ir_range kept = *range;
        ir_node *outcome = ir_replace(c->graph, clause, range->index, keep_residue(c, &kept, modulus, residue));
        if (outcome->op != IR_CONST || (ir_is_true(outcome) && passing >= 0))
            return -1;
        passing = ir_is_true(outcome) ? residue : passing;
    }
    return passing;
}

static ir_node *stride_fold(call *c, step *work, ir_node *node)
{
    if (node->op != IR_FOLD)
        return node;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_nodes clauses = {0};
    ir_clauses(c->graph, fold.condition, &clauses);
    list_each (clause, clauses) {
        const ir_node *rest = tested_remainder(*clause);
        for (int k = 0; rest && k < fold.ranges.count; k++) {
            ir_range *range = &fold.ranges.items[k];
            ir_node *index = range->index;
            int64_t modulus = rest->args[1]->value.i;
            int64_t residue = step_range_is_plain(c, range) ? passing_residue(c, *clause, range, modulus) : -1;
            if (residue < 0)
                continue;
            ir_node *strided = keep_residue(c, range, modulus, residue);
            return stride_fold(c, work, ir_replace(c->graph, ir_fold_node(c->graph, &fold), index, strided));
        }
    }
    return node;
}

/* The position of a range of the step that a fold tests a remainder of, together with an index of its own; or -1. */
static int range_to_peel(call *c, step *work, int64_t *modulus)
{
    enum { MANY_TERMS = 1 << 14 };
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    if (!folds.count || work->may_collide || step_needs_plain_nest(c, work) || step_total_cost(c, work) < MANY_TERMS)
        return -1;
    list_each (node, folds) {
        ir_fold fold = ir_fold_of(c->pool, *node);
        ir_nodes clauses = {0};
        ir_clauses(c->graph, fold.condition, &clauses);
        list_each (clause, clauses) {
            ir_node *rest = tested_remainder(*clause), *factor, *others;
            if (!rest || !node_is_of_indices(c, rest) || !step_varies(c, rest, fold.ranges.items, fold.ranges.count))
                continue;
            *modulus = rest->args[1]->value.i;
            list_each (range, work->ranges)
                if (ir_split_linear(c->graph, rest->args[0], range->index, &factor, &others) &&
                    factor->op == IR_CONST && factor->value.i % *modulus)
                    return (int)(range - work->ranges.items);
        }
    }
    return -1;
}

/* A step for one residue reads its target only at its own points, as the whole step did, so their order is free. */
static void split_step(call *c, step *work, int64_t residues, steps *block)
{
    int64_t modulus = 1;
    int position = range_to_peel(c, work, &modulus);
    if (position >= 0 && residues * modulus <= MOST_RESIDUES) {
        for (int64_t residue = 0; residue < modulus; residue++) {
            step *own = step_copy(c, work);
            step_replace(c, own, work->ranges.items[position].index,
                         keep_residue(c, &own->ranges.items[position], modulus, residue));
            own->role = "residue";
            own->is_recut = true;
            split_step(c, own, residues * modulus, block);
        }
        return;
    }
    if (step_nodes_of(c, work, IR_MOD).count || step_nodes_of(c, work, IR_FLOORDIV).count) {
        step_rewrite(c, work, stride_fold);
        for (int cuts = 0; cuts < MOST_CUTS && step_rewrite(c, work, cut_fold); cuts++) {
        }
        cut_innermost(c, work);
    }
    list_push(c->pool, block, work);
}

void steps_split_divided(call *c, steps *block)
{
    steps split = {0};
    list_each (work, *block) {
        if (!(*work)->is_one_launch)
            steps_split_divided(c, &(*work)->body);
        if ((*work)->kind == IR_ASSIGN && !(*work)->is_chain)
            split_step(c, *work, 1, &split);
        else
            list_push(c->pool, &split, *work);
    }
    *block = split;
}
