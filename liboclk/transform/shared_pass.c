/* Consecutive statements that each stream the same large matrix become a region, which reads it from memory once:
 *
 *     t[i] = sum(a[i, j] * x[j] for j in N);  y[j] = sum(a[i, j] * t[i] for i in M)
 *
 * Each works on one row at a time, and may use what the earlier ones made of that row. The last may instead fold down
 * the columns, into partial results for each task. */
#include "transform/region.h"

enum { LARGER_THAN_CACHE = 8 << 20, SHORTEST_ROW = 64, LONGEST_ROW_BYTES = 128 << 10, MOST_MEMBERS = 4 };

/* A member of the region, and the index with which it picks a row. */
typedef struct streamer {
    region_member member;
    ir_range row;
} streamer;

static bool is_large_matrix(call *c, const step_array *array)
{
    if (array->rank != 2 || !ir_is_int(array->strides[1], 1))
        return false;
    int64_t columns = call_estimate(c, array->extents[1], 0), bytes = columns * ir_type_bytes(array->type);
    return columns >= SHORTEST_ROW && bytes <= LONGEST_ROW_BYTES &&
           (double)bytes * (double)call_estimate(c, array->extents[0], 0) >= LARGER_THAN_CACHE;
}

/* Whether the step runs along the rows of `matrix` and over nothing else, with every access contiguous along them. */
static bool streams(call *c, step *work, const step_array *matrix, streamer *found)
{
    if (!region_can_hold(c, work))
        return false;
    ir_nodes accesses = step_accesses(c, work), folds = step_nodes_of(c, work, IR_FOLD);
    ir_ranges all = step_inner_ranges(c, work);
    list_each (range, work->ranges)
        list_push(c->pool, &all, *range);
    int row = -1, column = -1;
    list_each (access, accesses) {
        if ((*access)->ref == matrix && row < 0) {
            row = step_range_position(&all, (*access)->args[0]);
            column = step_range_position(&all, (*access)->args[1]);
        }
    }
    if (all.count != 2 || row < 0 || column < 0 || row == column || (work->ranges.count == 2 && row != 0))
        return false;
    list_each (access, accesses)
        for (int axis = 0; axis < (*access)->arg_count; axis++)
            if (ir_depends(c->graph, (*access)->args[axis], all.items[column].index) &&
                ((*access)->args[axis] != all.items[column].index ||
                 !ir_is_int(((const step_array *)(*access)->ref)->strides[axis], 1)))
                return false;
    *found = (streamer){{.work = work}, all.items[row]};
    if (step_range_position(&work->ranges, found->row.index) < 0)
        found->member.column_fold = folds.items[0];
    else
        found->member.spans[0].scale = 1;
    return true;
}

/* Whether every access of `user` to what `writer` stores is in the row at hand. The stores of a column fold, and what
 * it reads outside that fold, wait until the region has run. */
static bool stays_in_row(call *c, const streamer *user, const streamer *writer)
{
    ir_node *fold = user->member.column_fold;
    ir_nodes accesses = fold ? nodes_of(c, fold, IR_READ) : step_accesses(c, user->member.work);
    for (int k = 0; k < writer->member.work->stores.count && !writer->member.column_fold; k++) {
        const step_store *store = &writer->member.work->stores.items[k];
        if (!store->array->rank || store->subscripts[0] != writer->row.index)
            return false;
        list_each (access, accesses)
            if ((*access)->ref == store->array && (*access)->args[0] != user->row.index)
                return false;
    }
    return true;
}

static bool touches_target_of(call *c, step *work, const step *other)
{
    list_each (store, other->stores)
        if (step_writes(work, store->array) || step_reads(c, work, store->array))
            return true;
    return false;
}

/* Adds a step to the streamers. One that follows a column fold goes before it, if they are independent. */
static bool try_add(call *c, streamer *all, int count, step *work, const step_array *matrix)
{
    streamer next;
    if (work->is_kept_apart || !streams(c, work, matrix, &next))
        return false;
    for (int k = 0; k < count; k++)
        if (next.row.hi != all[k].row.hi || !stays_in_row(c, &next, &all[k]) || !stays_in_row(c, &all[k], &next))
            return false;
    streamer *last = count ? &all[count - 1] : NULL;
    if (!last || !last->member.column_fold) {
        all[count] = next;
        return true;
    }
    if (next.member.column_fold || touches_target_of(c, work, last->member.work) ||
        touches_target_of(c, last->member.work, work))
        return false;
    all[count] = *last;
    *last = next;
    return true;
}

/* A GPU's separate passes run at its memory's speed, and a shared one has not been timed there. So only a setting
 * chooses it, which the tuner may find. A setting with a part for the first statement keeps them apart. */
static bool is_wanted(call *c, const step *first, step *last)
{
    list_each (statement, c->fused_statements)
        if (!*statement || *statement == last->statement)
            return true;
    bool is_default = c->style == STYLE_CPU;
    list_each (statement, c->named_statements)
        is_default &= *statement != first->statement;
    last->may_fuse |= !is_default;
    return is_default;
}

/* Returns the region that starts at `position`, or the step that is there. */
static step *share_from(call *c, const steps *block, int position)
{
    step *first = block->items[position];
    ir_nodes accesses = region_can_hold(c, first) ? step_accesses(c, first) : (ir_nodes){0};
    list_each (access, accesses) {
        streamer all[MOST_MEMBERS];
        int count = 0;
        while (is_large_matrix(c, (*access)->ref) && count < MOST_MEMBERS && position + count < block->count &&
               try_add(c, all, count, block->items[position + count], (*access)->ref))
            count++;
        if (count < 2 || !is_wanted(c, all[0].member.work, all[count - 1].member.work) ||
            !step_accepts_fusion(c, all[count - 1].member.work))
            continue;
        step_region *region = arena_new(c->pool, step_region);
        list_push(c->pool, &region->grid, all[0].row);
        for (int k = 0; k < count; k++)
            list_push(c->pool, &region->members, all[k].member);
        call_explain(c, "%d statements from line %d share one pass over %s", count, first->line,
                     ((const step_array *)(*access)->ref)->name);
        return region_step(c, region, "pass");
    }
    return first;
}

void steps_share_passes(call *c, steps *block)
{
    steps shared = {0};
    for (int k = 0; k < block->count;) {
        if (block->items[k]->kind == IR_REPEAT && !block->items[k]->is_one_launch)
            steps_share_passes(c, &block->items[k]->body);
        step *work = share_from(c, block, k);
        k += work == block->items[k] ? 1 : work->body.count;
        list_push(c->pool, &shared, work);
    }
    *block = shared;
}
