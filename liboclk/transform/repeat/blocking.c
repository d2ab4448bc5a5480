/* A fold over earlier rounds gains a term each round. The terms from before a block of rounds are ready when the block
 * starts, so one step folds them for all its rounds at once. That step is a contraction, and has most of the work:
 *
 *     repeat i in M { b[i, j] = b[i, j] - sum(l[i, k] * b[k, j] for k in i); }
 *
 *     repeat each block i0..i1 {
 *         early[r, j] = sum(l[i0 + r, k] * b[k, j] for k in i0);
 *         repeat i in i0..i1 { b[i, j] = b[i, j] - (early[i - i0, j] + sum(l[i, k] * b[k, j] for k in i0..i)); }
 *     }
 *
 * In back substitution, the early terms are the fold's last. */
#include "transform/repeat/region.h"

enum {
    FEWEST_BLOCKS = 4,
    LEAST_OPERATIONS = 1 << 21,
    BLOCK_ROUNDS = 32,
    THIN_BLOCK_ROUNDS = 128 /* where a round has a single result, so that a block is still worth its launches */
};

typedef struct blocker {
    const region *r;
    call *c;
    ir_range rounds; /* of the block */
    ir_node *count;  /* of those */
    int64_t size;
} blocker;

/* How the early step's ranges and indices follow from the step's. */
typedef struct early_plan {
    step *work;
    ir_node *places[IR_MAX_RANK]; /* the subscripts at which the step finds its early part */
    ir_map moved;
} early_plan;

/* The length of a fold that grows by 1 each round; else NULL. */
static ir_node *growing_length(const blocker *b, const step *work, ir_node *node)
{
    call *c = b->c;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_node *length = index_unclamped(fold.ranges.items->hi);
    if (fold.ranges.count > 1 || !ir_is_int(fold.ranges.items->lo, 0) || !call_is_uniform(c, length) ||
        index_factor(c, length, b->rounds.index) != 1 || nodes_of(c, node, IR_PART).count ||
        work->ranges.count >= IR_MAX_RANK || !step_ranges_are_plain(c, &work->ranges))
        return NULL;
    return length;
}

/* An index whose range moves with the rounds, as in `i in j..N`, is counted from where it starts in the block. */
static int64_t drift(const blocker *b, ir_node *fold, ir_node *index)
{
    ir_nodes reads = nodes_of(b->c, fold, IR_READ);
    list_each (read, reads) {
        for (int axis = 0; axis < (*read)->arg_count; axis++) {
            int64_t own = index_factor(b->c, (*read)->args[axis], index);
            if (own == 1 || own == -1)
                return own * index_factor(b->c, (*read)->args[axis], b->rounds.index) == 1;
        }
    }
    return 0;
}

static bool plan_ranges(const blocker *b, const step *work, ir_node *fold, early_plan *plan)
{
    call *c = b->c;
    ir_graph *g = c->graph;
    ir_range round = step_range(c, "round", ir_index(g, 0), b->count);
    list_push(c->pool, &plan->work->ranges, round);
    plan->places[0] = ir_sub(g, b->rounds.index, b->rounds.lo);
    ir_map_put(&plan->moved, b->rounds.index, ir_add(g, b->rounds.lo, round.index));
    list_each (range, work->ranges) {
        if (!ir_depends(g, fold, range->index))
            continue;
        int64_t shift = drift(b, fold, range->index);
        ir_node *end = ir_add(g, index_unclamped(range->hi), ir_times(g, plan->places[0], shift));
        end = step_bound(c, end, &(ir_ranges){(ir_range[]){b->rounds}, 1, 0}, true);
        if (!end)
            return false;
        ir_range own = range_of_length(c, range->index->name, ir_index(g, 0), end);
        plan->places[plan->work->ranges.count] = ir_add(g, range->index, ir_times(g, plan->places[0], shift));
        list_push(c->pool, &plan->work->ranges, own);
        ir_map_put(&plan->moved, range->index, ir_sub(g, own.index, ir_times(g, round.index, shift)));
    }
    return true;
}

/* Whether the early step reads nothing that the block's rounds write. */
static bool is_ready(const blocker *b, const region_leaf *leaf, step *early)
{
    call *c = b->c;
    ir_ranges host = leaf->repeats;
    host.count--;
    dependence_reader reader = dependence_reader_of(c, early, &host);
    ir_nodes reads = step_all_reads(c, early);
    list_each (other, b->r->leaves) {
        step writer = *other->work;
        writer.ranges = (ir_ranges){0};
        list_push(c->pool, &writer.ranges, b->rounds);
        list_each (range, other->work->ranges)
            list_push(c->pool, &writer.ranges, *range);
        list_each (read, reads)
            list_each (store, writer.stores)
                if (store->array == (*read)->ref &&
                    (store->array->is_let || dependence_may_meet(&reader, (*read)->args, &writer, store)))
                    return false;
    }
    return true;
}

/* The fold over `length` of its terms, from the one at `first`. */
static ir_node *part_of_fold(call *c, const ir_node *node, ir_node *first, ir_node *length)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_map shifted = {.pool = c->pool};
    ir_range terms = range_of_length(c, fold.ranges.items->index->name, ir_index(c->graph, 0), length);
    ir_map_put(&shifted, fold.ranges.items->index, ir_add(c->graph, terms.index, first));
    *fold.ranges.items = terms;
    fold.condition = ir_substitute(c->graph, fold.condition, &shifted);
    for (int k = 0; k < fold.op->count; k++)
        fold.values[k] = ir_substitute(c->graph, fold.values[k], &shifted);
    return ir_fold_node(c->graph, &fold);
}

/* Scratch is sized for every block alike. */
static bool add_stores(const blocker *b, const region_leaf *leaf, step *early, ir_node *fold)
{
    call *c = b->c;
    const ir_operator *op = fold->ref;
    ir_node *extents[IR_MAX_RANK] = {ir_index(c->graph, b->size)};
    step_store store = {0};
    for (int axis = 0; axis < early->ranges.count; axis++) {
        store.subscripts[axis] = early->ranges.items[axis].index;
        if (axis && !(extents[axis] = step_bound(c, early->ranges.items[axis].hi, &leaf->repeats, true)))
            return false;
    }
    for (int k = 0; k < op->count; k++) {
        store.array = step_array_create(c, "early", op->left[k]->type, extents, early->ranges.count);
        store.value = ir_part(c->graph, fold, k);
        list_push(c->pool, &early->stores, store);
    }
    return true;
}

/* Returns the step that folds the early terms, or NULL with nothing changed. */
static step *split_fold(const blocker *b, const region_leaf *leaf, ir_node *fold, bool early_is_last)
{
    call *c = b->c;
    ir_graph *g = c->graph;
    ir_node *length = growing_length(b, leaf->work, fold), *zero = ir_index(g, 0);
    early_plan plan = {step_beside(c, b->r->members.items[0], "early"), .moved = {.pool = c->pool}};
    if (!length || !plan_ranges(b, leaf->work, fold, &plan))
        return NULL;
    ir_node *ready = leaf_simplify(c, leaf, ir_max(g, ir_replace(g, length, b->rounds.index, b->rounds.lo), zero));
    ir_node *late_length = ir_sub(g, length, ready);
    ir_node *early = part_of_fold(c, fold, early_is_last ? plan.places[0] : zero, ready);
    if (!add_stores(b, leaf, plan.work, ir_substitute(g, early, &plan.moved)) || !is_ready(b, leaf, plan.work))
        return NULL;
    const ir_operator *op = fold->ref;
    ir_node *late = part_of_fold(c, fold, early_is_last ? zero : ready, late_length);
    ir_node **parts[] = {arena_array(c->pool, ir_node *, op->count), arena_array(c->pool, ir_node *, op->count)};
    for (int k = 0; k < op->count; k++) {
        parts[early_is_last][k] = step_read(c, plan.work->stores.items[k].array, plan.places);
        parts[!early_is_last][k] = ir_part(g, late, k);
    }
    ir_node **joined = ir_join(c->graph, op, parts[0], parts[1]);
    ir_map replaced = {.pool = c->pool};
    for (int k = 0; k < op->count; k++)
        ir_map_put(&replaced, ir_part(g, fold, k), joined[k]);
    step_substitute(c, leaf->work, &replaced);
    call_explain(c, "line %d folds over earlier rounds, so it is cut into blocks of %d", leaf->work->line,
                 (int)b->size);
    return plan.work;
}

static bool reads_earlier_rounds(const region *r, ir_node *fold)
{
    ir_nodes reads = nodes_of(r->c, fold, IR_READ);
    list_each (read, reads)
        if (region_writes(r, (*read)->ref))
            return true;
    return false;
}

step *repeat_block_folds(const region *r)
{
    call *c = r->c;
    step *repeat = r->members.items[0];
    ir_range whole = *repeat->ranges.items;
    blocker b = {.c = c, .size = THIN_BLOCK_ROUNDS};
    list_each (leaf, r->leaves)
        b.size = leaf->work->ranges.count ? BLOCK_ROUNDS : b.size;
    if (r->operations < LEAST_OPERATIONS || call_estimate_points(c, &whole, 1) < (double)(FEWEST_BLOCKS * b.size))
        return NULL;
    step *inner = step_copy(c, repeat), *blocks = repeat_strip_mine(c, inner, b.size, NULL);
    ir_ranges host = r->leaves.items->repeats;
    host.count--;
    host.capacity = 0;
    list_push(c->pool, &host, *blocks->ranges.items);
    region block = region_of(c, &inner, 1, &host);
    b.r = &block;
    b.rounds = *inner->ranges.items;
    b.count = ir_max(c->graph, ir_min(c->graph, ir_sub(c->graph, whole.hi, b.rounds.lo), ir_index(c->graph, b.size)),
                     ir_index(c->graph, 0));
    list_each (leaf, block.leaves) {
        ir_nodes folds = step_outer_folds(c, leaf->work);
        list_each (fold, folds) {
            step *early = NULL;
            for (int is_last = 0; is_last < 2 && !early && reads_earlier_rounds(r, *fold); is_last++)
                early = split_fold(&b, leaf, *fold, is_last);
            if (early)
                list_push(c->pool, &blocks->body, early);
        }
    }
    if (!blocks->body.count) {
        call_note_range(c, &whole);
        return NULL;
    }
    list_each (leaf, block.leaves)
        leaf->work->is_recut = true;
    block = region_of(c, &inner, 1, &host);
    step *pivots = repeat_block_pivots(&block, b.size);
    list_push(c->pool, &blocks->body, pivots ? pivots : inner);
    return blocks;
}
