/* Small constant axes, such as the 3 of a position or the 9 of a lattice, live in registers.
 *
 * 1. A fold over a few constant points becomes a chain of its operator.
 * 2. A `let` whose every element serves one point of one reader is computed at that point. Equal elements are then the
 *    same node, so nothing is computed twice and nothing has to be pinned. The reader's small axes are written out
 *    where that is what it takes. So is a large pairwise `let` that a few steps read, in each of them.
 * 3. A small axis of a target is written out if its points share much of their work.
 *
 *     let total[i in N] = sum(f[q, i] for q in 2);  g[q, i] = f[q, i] / total[i]
 *     (g[0, i], g[1, i]) = (f[0, i] / t, f[1, i] / t)  where t = 0 + f[0, i] + f[1, i] */
#include "transform/normal.h"

#include <string.h>

enum {
    ALWAYS_SMALL = 4,   /* points of a fold that is not worth a loop, even as a product */
    LONGEST_PACKED = 9, /* elements side by side in memory that are still taken apart by shuffles */
    MOST_POINTS = 32,
    MOST_NODES = 2000, /* of a step that has grown here */
    MOST_READERS_APART = 64,
    MOST_READERS = 3, /* steps, of a pairwise let */
    CHEAP_COST = 16
};

/* Whether vectors are better run along an axis of this extent, where it is contiguous, than across it. */
static bool suits_vectors(int64_t extent)
{
    return extent > LONGEST_PACKED || extent == 8;
}

static bool is_last_subscript(ir_node *const *subscripts, int rank, const ir_node *index)
{
    return rank > 0 && subscripts[rank - 1] == index;
}

/* Whether a read runs along its last axis with this range, alone or in blocks that do not overlap and are too long
 * for shuffles, as `32 * b + j` does. */
static bool reads_blocks_along(const ir_node *read, const ir_range *range)
{
    const ir_node *last = read->arg_count ? read->args[read->arg_count - 1] : NULL;
    if (!last || last->op != IR_LINEAR)
        return last == range->index;
    bool has_index = false;
    for (int k = 0; k < last->arg_count; k++) {
        if (last->args[k] == range->index && last->factors[k] == 1)
            has_index = true;
        else if (last->factors[k] < range->hi->value.i)
            return false;
    }
    return has_index && last->arg_count > 1 && range->hi->value.i > LONGEST_PACKED;
}

/* Whether a fold takes data that only a few other points need, and could not take it in whole vectors. */
static bool streams_across_lanes(call *c, ir_node *node, const ir_fold *fold)
{
    ir_nodes reads = nodes_of(c, node, IR_READ), outer = step_free_variables(c, node);
    bool streams = false;
    list_each (read, reads) {
        bool varies = false, is_shared = false;
        list_each (index, outer) {
            bool depends = ir_depends(c->graph, *read, *index);
            varies |= depends;
            is_shared |= !depends && ((*index)->range.min < 0 || (*index)->range.max >= ALWAYS_SMALL);
        }
        if (!varies)
            continue;
        streams |= !is_shared;
        list_each (range, fold->ranges)
            if (reads_blocks_along(*read, range) && suits_vectors(range->hi->value.i))
                return false;
    }
    return streams;
}

static bool is_small_fold(call *c, ir_node *node, const ir_fold *fold)
{
    int64_t points = 1;
    list_each (range, fold->ranges) {
        int64_t extent = range_constant_extent(range);
        if (!extent || extent > MOST_POINTS / points)
            return false;
        points *= extent;
    }
    ir_nodes nodes = {0};
    ir_collect(node, &(ir_map){.pool = c->pool}, &nodes);
    int64_t copied = 0;
    list_each (each, nodes) {
        if (*each == node || !step_varies(c, *each, fold->ranges.items, fold->ranges.count))
            continue;
        if ((*each)->type == IR_TUPLE)
            return false;
        copied += points;
    }
    for (int k = 0; k < fold->op->count; k++)
        copied += points * fold->op->results[k]->depth;
    return copied <= MOST_NODES && node->depth + copied / 4 < IR_MAX_DEPTH / 4 &&
           !step_operator_has_loop(c, fold->op) && (points <= ALWAYS_SMALL || streams_across_lanes(c, node, fold));
}

static ir_node **join_points(call *c, const ir_fold *fold)
{
    ir_graph *g = c->graph;
    int count = fold->op->count;
    int64_t points = 1;
    list_each (range, fold->ranges)
        points *= range->hi->value.i;
    ir_node **so_far = fold->op->neutral, **terms = arena_array(c->pool, ir_node *, count);
    for (int64_t point = 0; point < points; point++) {
        ir_map placed = {.pool = c->pool};
        int64_t digits = point;
        for (int k = fold->ranges.count - 1; k >= 0; k--) {
            ir_map_put(&placed, fold->ranges.items[k].index, ir_index(g, digits % fold->ranges.items[k].hi->value.i));
            digits /= fold->ranges.items[k].hi->value.i;
        }
        for (int k = 0; k < count; k++)
            terms[k] = ir_substitute(g, fold->values[k], &placed);
        ir_node **joined = ir_join(c->graph, fold->op, so_far, terms),
                *taken = ir_substitute(g, fold->condition, &placed);
        for (int k = 0; k < count; k++)
            joined[k] = ir_select(g, taken, joined[k], so_far[k]);
        so_far = joined;
    }
    return so_far;
}

static ir_node *unrolled_part(call *c, step *work, ir_node *node)
{
    if (node->op != IR_PART || node->args[0]->op != IR_FOLD)
        return node;
    ir_fold fold = ir_fold_of(c->pool, node->args[0]);
    if (!is_small_fold(c, node->args[0], &fold))
        return node;
    work->is_recut = true;
    return join_points(c, &fold)[node->value.i];
}

static bool can_be_small(const step *work, const ir_range *range)
{
    int64_t extent = range_constant_extent(range);
    list_each (store, work->stores)
        if (store->array && is_last_subscript(store->subscripts, store->array->rank, range->index) &&
            suits_vectors(extent))
            return false;
    return extent && extent <= MOST_POINTS / work->stores.count;
}

static bool unroll_index(call *c, step *work, const ir_node *index)
{
    int position = step_range_position(&work->ranges, index);
    const ir_range *range = &work->ranges.items[position];
    return can_be_small(work, range) && work->ranges.count > 1 &&
           step_unroll_range(c, work, position, range->hi->value.i) && step_nodes(c, work).count <= MOST_NODES;
}

static bool is_plain_let(call *c, step *work)
{
    return step_is_let(work) && !step_nodes_of(c, work, IR_PART).count;
}

static ir_nodes reads_of_let(call *c, step *reader, const step *let)
{
    ir_nodes all = step_all_reads(c, reader), own = {0};
    list_each (read, all)
        if (step_writes(let, (*read)->ref))
            list_push(c->pool, &own, *read);
    return own;
}

/* The steps that read a let; none unless they are assignments, and nothing before one writes what the let reads. */
static steps readers_of(call *c, const steps *block, int position)
{
    step *let = block->items[position];
    ir_nodes sources = step_all_reads(c, let);
    steps readers = {0};
    bool is_stale = false;
    for (int k = position + 1; k < block->count; k++) {
        step *work = block->items[k];
        bool reads = false;
        list_each (store, let->stores)
            reads |= step_reads(c, work, store->array);
        list_each (source, sources)
            is_stale |= step_writes(work, (*source)->ref);
        if (reads && (is_stale || work->kind != IR_ASSIGN))
            return (steps){0};
        if (reads)
            list_push(c->pool, &readers, work);
    }
    return readers;
}

/* The lets that are far larger than all that they are made from, such as the distances between all pairs of points.
 * Memory would cost them more than computing them again. */
static steps find_pairwise_lets(call *c, const steps *block)
{
    enum { LARGER_THAN_CACHE = 1 << 20, SHORTEST_SIDE = 32, MOST_COST = 64 };
    steps pairwise = {0};
    list_each (work, *block) {
        const ir_ranges *ranges = &(*work)->ranges;
        if (!is_plain_let(c, *work) || call_estimate_points(c, ranges->items, ranges->count) < LARGER_THAN_CACHE ||
            step_cost(c, *work) > MOST_COST)
            continue;
        ir_nodes reads = step_all_reads(c, *work);
        bool is_pairwise = true;
        list_each (read, reads) {
            bool is_reused = false;
            list_each (range, *ranges)
                is_reused |=
                    !ir_depends(c->graph, *read, range->index) && call_estimate_points(c, range, 1) >= SHORTEST_SIDE;
            list_each (earlier, pairwise)
                is_reused |= step_writes(*earlier, (*read)->ref);
            is_pairwise &= is_reused;
        }
        if (is_pairwise)
            list_push(c->pool, &pairwise, *work);
    }
    return pairwise;
}

/* Finds the reader's indices that must be written out before each element of the let serves one point alone, or one
 * term of a fold. Returns false if that is not enough. */
static bool find_repeating_indices(call *c, step *reader, const ir_nodes *reads, ir_nodes *repeating)
{
    ir_nodes apart = {0}; /* the indices that are each a subscript of every read */
    const ir_node *first = reads->items[0];
    for (int axis = 0; axis < first->arg_count; axis++) {
        bool is_shared = first->args[axis]->op == IR_VAR;
        list_each (read, *reads)
            is_shared &= (*read)->args[axis] == first->args[axis];
        if (is_shared)
            list_push(c->pool, &apart, first->args[axis]);
        for (int k = 0; k < reads->count && !is_shared; k++) {
            ir_node *subscript = reads->items[k]->args[axis];
            ir_nodes variables = nodes_of(c, subscript, IR_VAR);
            if (!node_is_of_indices(c, subscript))
                return false;
            list_each (variable, variables)
                if (!nodes_contain(repeating, *variable))
                    list_push(c->pool, repeating, *variable);
        }
    }
    ir_ranges all = step_inner_ranges(c, reader);
    list_each (range, reader->ranges)
        list_push(c->pool, &all, *range);
    list_each (range, all)
        if (!nodes_contain(&apart, range->index) && !nodes_contain(repeating, range->index) && !ir_is_int(range->hi, 1))
            list_push(c->pool, repeating, range->index);
    list_each (index, *repeating)
        if (step_range_position(&reader->ranges, *index) < 0)
            return false;
    return !step_nodes_of(c, reader, IR_LOOP).count;
}

static void put_let_in_reader(call *c, const step *let, step *reader, bool pins)
{
    ir_graph *g = c->graph;
    const ir_facts *known = step_plain_facts(c, reader);
    ir_nodes reads = reads_of_let(c, reader, let);
    ir_map inlined = {.pool = c->pool};
    list_each (read, reads) {
        ir_map placed = {.pool = c->pool};
        for (int axis = 0; axis < (*read)->arg_count; axis++)
            ir_map_put(&placed, let->ranges.items[axis].index, (*read)->args[axis]);
        const step_store *store = let->stores.items;
        while (store->array != (*read)->ref)
            store++;
        ir_node *inside = ir_simplify(g, known, step_array_contains(c, store->array, (*read)->args));
        ir_node *value = ir_substitute(g, pins ? pin_value(c, store->value) : store->value, &placed);
        ir_map_put(&inlined, *read, ir_select(g, inside, value, ir_const(g, (*read)->type, (ir_value){0})));
    }
    step_substitute(c, reader, &inlined);
}

/* An update keeps its small ranges, which its schedule may or may not write out, so its copies are pinned. */
static bool write_out(call *c, step *reader, const ir_nodes *indices)
{
    int64_t points = 1;
    list_each (index, *indices) {
        points *= range_constant_extent(&reader->ranges.items[step_range_position(&reader->ranges, *index)]);
        if (!points || points > MOST_POINTS || (!reader->update && !unroll_index(c, reader, *index)))
            return false;
    }
    return true;
}

static bool reads_a_let(call *c, step *work)
{
    ir_nodes reads = step_all_reads(c, work);
    list_each (read, reads)
        if (((const step_array *)(*read)->ref)->is_let)
            return true;
    return false;
}

/* A copy of the reader that computes the let itself, or NULL. */
static step *reader_with_let(call *c, step *let, const step *original, bool has_others)
{
    step *reader = step_copy(c, original);
    ir_nodes reads = reads_of_let(c, reader, let), repeating = {0};
    bool is_cheap = step_cost(c, let) <= CHEAP_COST;
    if (!reads.count || reads.count > MOST_READERS_APART || !find_repeating_indices(c, reader, &reads, &repeating))
        return NULL;
    /* Fusion computes a cheap let again at each point, unless it holds what was a fold, or may come to. */
    if (((repeating.count || has_others) && is_cheap && !let->is_recut && !reads_a_let(c, let)) ||
        !write_out(c, reader, &repeating))
        return NULL;
    put_let_in_reader(c, let, reader, has_others || (reader->update && repeating.count));
    ir_nodes nodes = step_nodes(c, reader);
    list_each (node, nodes)
        if ((*node)->depth > IR_MAX_DEPTH / 4)
            return NULL;
    reader->is_recut |=
        let->is_recut || repeating.count || has_others || (!is_cheap && (reads.count > 1 || reader->has_lets));
    reader->has_lets = true;
    reader->keeps_grouping |= step_names_a_product(let);
    return nodes.count <= MOST_NODES ? reader : NULL;
}

static bool try_keep_in_registers(call *c, steps *block, int position, const steps *pairwise)
{
    step *let = block->items[position], *changed[MOST_READERS];
    steps readers = is_plain_let(c, let) ? readers_of(c, block, position) : (steps){0};
    int most = 1;
    list_each (each, *pairwise)
        most = *each == let ? MOST_READERS : most;
    if (!readers.count || readers.count > most)
        return false;
    for (int k = 0; k < readers.count; k++)
        if (!(changed[k] = reader_with_let(c, let, readers.items[k], readers.count > 1)))
            return false;
    for (int k = 0; k < readers.count; k++)
        *readers.items[k] = *changed[k];
    call_explain(c, "let %s is inlined", let->stores.items[0].array->name);
    return true;
}

/* Whether the step is a plain product whose rows suit vectors. Its register tile shares the reads already. */
static bool is_plain_product(call *c, step *work)
{
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    const ir_node *term = folds.count == 1 ? ir_fold_of(c->pool, folds.items[0]).values[0] : NULL;
    const step_array *target = work->stores.items[0].array;
    return term && term->op == IR_MUL && term->args[0]->op == IR_READ && term->args[1]->op == IR_READ && target &&
           target->rank && suits_vectors(call_estimate(c, target->extents[target->rank - 1], 0));
}

static void unroll_where_shared(call *c, step *work)
{
    for (int k = work->ranges.count - 1; k >= 0; k--) {
        const ir_range *range = &work->ranges.items[k];
        if (range_constant_extent(range) < 2 || !can_be_small(work, range) || is_plain_let(c, work) ||
            is_plain_product(c, work))
            continue;
        step *unrolled = step_copy(c, work);
        double rolled = step_cost(c, work) * (double)range->hi->value.i;
        if (unroll_index(c, unrolled, range->index) && 3 * step_cost(c, unrolled) <= 2 * rolled) {
            *work = *unrolled;
            work->is_recut = true;
        }
    }
}

static void unroll_folds(call *c, step *work)
{
    if (step_outer_folds(c, work).count <= STEP_MOST_FOLDS)
        step_rewrite(c, work, unrolled_part);
}

static void keep_lets_in_registers(call *c, steps *block)
{
    enum { MOST_STEPS = 256 }; /* the search for readers is quadratic */
    steps pairwise = block->count <= MOST_STEPS ? find_pairwise_lets(c, block) : (steps){0};
    for (int k = block->count - 1; k >= 0; k--) {
        keep_lets_in_registers(c, &block->items[k]->body);
        if (block->count > MOST_STEPS || !try_keep_in_registers(c, block, k, &pairwise))
            continue;
        block->count--;
        memmove(block->items + k, block->items + k + 1, (size_t)(block->count - k) * sizeof(step *));
    }
}

void steps_unroll_small_axes(call *c, steps *block)
{
    steps_each_assignment(c, block, unroll_folds);
    keep_lets_in_registers(c, block);
    steps_each_assignment(c, block, unroll_where_shared);
    steps_pin_shared_products(c, block);
}
