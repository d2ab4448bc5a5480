#include "lower/long_sum.h"

#include "lower/fold.h"

#include <math.h>
#include <string.h>

/* Whether a value is chosen from among the operator's operands, as argmax's is, and so is never rounded. */
static bool only_chooses(const ir_node *result)
{
    enum { DEEPEST = 16 }; /* bounds the search, since arms may be shared */
    if (result->depth > DEEPEST)
        return false;
    if (result->op != IR_SELECT && (result->op < IR_MIN || result->op > IR_FMAX))
        return result->arg_count == 0;
    return only_chooses(result->args[result->arg_count - 2]) && only_chooses(result->args[result->arg_count - 1]);
}

bool sum_needs_blocks(const ir_operator *op)
{
    for (int k = 0; k < op->count; k++)
        if (ir_type_is_float(op->left[k]->type) && step_simple_join(op, k) != IR_MUL && !only_chooses(op->results[k]))
            return true;
    return false;
}

/* A remainder would mislead any other part that reads this one, as a mean reads its count. */
static bool has_remainder(ir_graph *g, const ir_operator *op, int part)
{
    if (!ir_type_is_float(op->left[part]->type) || step_simple_join(op, part) != IR_ADD)
        return false;
    for (int k = 0; k < op->count; k++)
        if (k != part &&
            (ir_depends(g, op->results[k], op->left[part]) || ir_depends(g, op->results[k], op->right[part])))
            return false;
    return true;
}

ir_node **sum_remainder(ir_graph *g, const ir_operator *op, ir_node *const *before, ir_node *const *partial,
                        ir_node *const *after)
{
    ir_node **rest = arena_copy(g->pool, op->neutral, (size_t)op->count, sizeof *rest);
    for (int k = 0; k < op->count; k++) {
        if (has_remainder(g, op, k)) {
            ir_node *dropped = ir_sub(g, partial[k], ir_sub(g, after[k], before[k]));
            ir_node *is_finite = ir_lt(g, ir_unary(g, IR_ABS, dropped), ir_float(g, dropped->type, (double)INFINITY));
            rest[k] = ir_select(g, is_finite, dropped, rest[k]);
        }
        rest[k] = ir_splat(g, rest[k], after[k]->lanes);
    }
    return rest;
}

void sum_close_block(launch *l, const ir_operator *op, int count, ir_node **totals, ir_node **partials)
{
    size_t bytes = (size_t)op->count * sizeof *totals;
    for (int at = 0; at < count * op->count; at += op->count) {
        ir_node **after = lower_join(l, op, totals + at, partials + at);
        memcpy(partials + at, sum_remainder(l->g, op, totals + at, partials + at, after), bytes);
        memcpy(totals + at, after, bytes);
    }
}

/* The loop's states are the totals, and then the remainders of the parts that have one. */
sum_loop sum_loop_begin(launch *l, const ir_operator *op, int count, ir_range points, int64_t block, ir_node **totals,
                        ir_node **neutral)
{
    int values = count * op->count;
    ir_nodes initial = {arena_copy(l->c->pool, totals, (size_t)values, sizeof *totals), values, values};
    for (int k = 0; k < values; k++)
        if (has_remainder(l->g, op, k % op->count))
            list_push(l->c->pool, &initial, neutral[k]);
    sum_loop blocks = {.l = l, .op = op, .count = count};
    blocks.loop = group_loop(l->b, "block", points.lo, points.hi, block, initial.items, initial.count);
    blocks.start = blocks.loop->range.index;
    blocks.end = ir_min(l->g, ir_plus(l->g, blocks.start, block), points.hi);
    blocks.partials = arena_copy(l->c->pool, neutral, (size_t)values, sizeof *neutral);
    for (int k = 0, state = values; k < values; k++)
        if (has_remainder(l->g, op, k % op->count))
            blocks.partials[k] = blocks.loop->states.items[state++];
    return blocks;
}

ir_node **sum_loop_end(const sum_loop *blocks, ir_node **partials)
{
    launch *l = blocks->l;
    const ir_nodes *states = &blocks->loop->states;
    int values = blocks->count * blocks->op->count;
    ir_node **next = arena_copy(l->c->pool, states->items, (size_t)states->count, sizeof *next);
    partials = arena_copy(l->c->pool, partials, (size_t)values, sizeof *partials);
    sum_close_block(l, blocks->op, blocks->count, next, partials);
    for (int k = 0, state = values; k < values; k++)
        if (has_remainder(l->g, blocks->op, k % blocks->op->count))
            next[state++] = partials[k];
    return group_end_loop(l->b, blocks->loop, next);
}
