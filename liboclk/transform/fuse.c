/* Fusion between steps. A let with no fold is inlined if it is cheap or has one reader. A let with a fold moves into
 * its only reader if that shares its indices, where it becomes a phase of a row kernel. Neighbours that fold over the
 * same data become one step. Everything else gets scratch. */
#include "transform/normal.h"

#include <string.h>

enum {
    CHEAP_COST = 16,      /* worth computing again for each reader */
    LARGEST_INLINE = 400, /* nodes; keeps a long chain of lets from taking quadratic time */
    MOST_READS = 128,     /* of a step that is looked at again for each let that it reads */
    SMALL_WORK = 1 << 16  /* operations that are not worth spreading over the device */
};

static void remove_step(steps *block, int position)
{
    block->count--;
    memmove(&block->items[position], &block->items[position + 1], (size_t)(block->count - position) * sizeof(step *));
}

bool step_accepts_fusion(call *c, step *into)
{
    list_each (statement, c->unfused_statements)
        into->is_kept_apart |= !*statement || *statement == into->statement;
    if (into->is_kept_apart) { /* a part for the fused step would not suit it */
        into->role = "apart";
        into->is_recut = true;
    }
    into->is_fused = !into->is_kept_apart;
    return into->is_fused;
}

/* The steps that read a let, and how. */
typedef struct readers {
    steps list;
    ir_node *first_read;
    bool same_subscripts;
    bool in_repeat;
    bool stale; /* one comes after a write to something that the let reads */
} readers;

typedef struct reader_search {
    call *c;
    const step *let;
    ir_nodes sources;
    bool overwritten;
    readers found;
} reader_search;

static bool writes_a_source(const reader_search *search, const step *work)
{
    list_each (source, search->sources)
        if (step_writes(work, (*source)->ref))
            return true;
    return false;
}

static void note_reads(reader_search *search, step *work, bool in_repeat)
{
    readers *found = &search->found;
    bool reads_let = false;
    ir_nodes reads = step_all_reads(search->c, work);
    list_each (read, reads) {
        if (!step_writes(search->let, (*read)->ref))
            continue;
        reads_let = true;
        if (!found->first_read)
            found->first_read = *read;
        for (int axis = 0; axis < (*read)->arg_count; axis++)
            found->same_subscripts &= (*read)->args[axis] == found->first_read->args[axis];
    }
    if (reads_let) {
        list_push(search->c->pool, &found->list, work);
        found->in_repeat |= in_repeat;
        found->stale |= search->overwritten;
    }
}

static void search_block(reader_search *search, const steps *block, int from, bool in_repeat)
{
    for (int k = from; k < block->count; k++) {
        step *work = block->items[k];
        if (work->kind != IR_REPEAT)
            note_reads(search, work, in_repeat);
        search->overwritten = search->overwritten || writes_a_source(search, work);
        search_block(search, &work->body, 0, true);
    }
}

static readers find_readers(call *c, const steps *block, int position)
{
    step *let = block->items[position];
    reader_search search = {c, let, step_nodes_of(c, let, IR_READ), .found.same_subscripts = true};
    search_block(&search, block, position + 1, false);
    return search.found;
}

/* What `read` gives, computed in place. */
static ir_node *inlined_read(call *c, const step *let, const ir_node *read, ir_map *replaced, const ir_facts *known,
                             const ir_ranges *folded)
{
    ir_graph *g = c->graph;
    ir_node *subscripts[IR_MAX_RANK];
    ir_map indices = {.pool = c->pool};
    for (int axis = 0; axis < read->arg_count; axis++) {
        subscripts[axis] = ir_substitute(g, read->args[axis], replaced);
        ir_map_put(&indices, let->ranges.items[axis].index, subscripts[axis]);
    }
    const step_store *store = let->stores.items;
    while (store->array != read->ref)
        store++;
    ir_node *inside = ir_simplify(g, known, step_array_contains(c, store->array, subscripts));
    if (step_varies(c, inside, folded->items, folded->count))
        inside = ir_simplify(g, ranges_facts_about(c, folded, inside), inside);
    ir_node *value = ir_substitute(g, store->value, &indices);
    return ir_select(g, inside, value, ir_const(g, read->type, (ir_value){0}));
}

/* All at once, since one at a time would take quadratic time for a step that reads many lets. */
static void finish_inlining(call *c, step *reader)
{
    list_each (inner, reader->body)
        finish_inlining(c, *inner);
    if (!reader->inlined.count)
        return;
    const ir_facts *known = NULL;
    list_each (range, reader->ranges)
        if (step_range_is_plain(c, range))
            known = ir_assume(c->graph, known, ir_lt(c->graph, range->index, range->hi));
    ir_ranges inner = reader->kind == IR_REPEAT ? (ir_ranges){0} : step_inner_ranges(c, reader), folded = {0};
    list_each (range, inner)
        if (step_range_is_plain(c, range))
            list_push(c->pool, &folded, *range);
    ir_map replaced = {.pool = c->pool};
    ir_nodes reads = step_all_reads(c, reader);
    list_each (read, reads)
        list_each (let, reader->inlined)
            if (step_writes(*let, (*read)->ref))
                ir_map_put(&replaced, *read, inlined_read(c, *let, *read, &replaced, known, &folded));
    step_substitute(c, reader, &replaced);
    reader->inlined.count = 0;
}

/* Whether it is a let whose subscripts are its bare indices, and small enough to move. */
static bool is_movable_let(call *c, step *work)
{
    return step_is_let(work) && step_nodes(c, work).count <= LARGEST_INLINE;
}

static bool has_inner_loop(call *c, step *work)
{
    return step_nodes_of(c, work, IR_PART).count > 0;
}

static bool varies_with_all(call *c, const ir_node *node, const ir_range *ranges, int count)
{
    for (int k = 0; k < count; k++)
        if (!ir_is_int(ranges[k].hi, 1) && !ir_depends(c->graph, node, ranges[k].index))
            return false;
    return true;
}

static bool has_one_reader(const readers *found)
{
    return found->list.count == 1 && found->same_subscripts && !found->in_repeat;
}

/* Whether a wide stencil would compute a large let so many times over that keeping it costs less. */
static bool is_recomputed_often(call *c, step *let, const readers *found)
{
    enum { MOST_RECOMPUTED = 48, TRIVIAL_COST = 4, LARGE_LET = 1 << 16 };
    double cost = step_cost(c, let);
    if (cost <= TRIVIAL_COST || call_estimate_points(c, let->ranges.items, let->ranges.count) < LARGE_LET)
        return false;
    list_each (reader, found->list) {
        ir_nodes reads = step_all_reads(c, *reader);
        int shifted = 0;
        list_each (read, reads) {
            bool is_shifted = false;
            for (int axis = 0; axis < (*read)->arg_count && step_writes(let, (*read)->ref); axis++)
                is_shifted |= (*read)->args[axis]->arg_count && node_is_of_indices(c, (*read)->args[axis]);
            shifted += is_shifted;
        }
        if (cost * shifted > MOST_RECOMPUTED)
            return let->is_recut = (*reader)->is_recut = true;
    }
    return false;
}

static bool should_inline(call *c, step *let, const readers *found)
{
    if (step_cost(c, let) <= CHEAP_COST)
        return !is_recomputed_often(c, let, found);
    const step *reader = found->list.items[0];
    return has_one_reader(found) && varies_with_all(c, found->first_read, reader->ranges.items, reader->ranges.count);
}

/* Whether each fold of a step streams through data of its own point, rather than share it as products and scans do. */
static bool folds_stream(call *c, step *work, const ir_range *ranges, int count)
{
    ir_nodes folds = step_outer_folds(c, work);
    list_each (node, folds) {
        ir_fold fold = ir_fold_of(c->pool, *node);
        if (step_scan_index(c, work, *node))
            return false;
        ir_nodes reads = nodes_of(c, *node, IR_READ);
        bool streams = reads.count == 0;
        list_each (read, reads)
            streams = streams || (varies_with_all(c, *read, ranges, count) &&
                                  step_varies(c, *read, fold.ranges.items, fold.ranges.count));
        if (!streams)
            return false;
    }
    return true;
}

/* Whether the let's indices are some of the reader's, so that it is computed once for each of its elements. */
static bool shares_indices(call *c, const step *let, const step *reader, const ir_node *read, ir_ranges *shared)
{
    for (int axis = 0; axis < read->arg_count; axis++) {
        int position = step_range_position(&reader->ranges, read->args[axis]);
        if (position < 0 || step_range_position(shared, read->args[axis]) >= 0)
            return false;
        const ir_range *range = &reader->ranges.items[position];
        if (!step_range_is_plain(c, range) || range->hi != let->ranges.items[axis].hi)
            return false;
        list_push(c->pool, shared, *range);
    }
    return true;
}

static bool should_become_phase(call *c, step *let, const readers *found)
{
    step *reader = found->list.items[0];
    ir_ranges shared = {0};
    if (!has_one_reader(found) || reader->update || !shares_indices(c, let, reader, found->first_read, &shared))
        return false;
    if (step_all_reads(c, reader).count > MOST_READS) {
        let->is_recut = reader->is_recut = true;
        return false;
    }
    ir_nodes folds = step_outer_folds(c, reader);
    if (shared.count == reader->ranges.count && !folds.count)
        return true;

    list_each (range, reader->ranges)
        list_each (fold, folds)
            if (step_range_position(&shared, range->index) < 0 && ir_depends(c->graph, *fold, range->index))
                return false;
    if (!folds_stream(c, let, let->ranges.items, let->ranges.count) ||
        !folds_stream(c, reader, shared.items, shared.count))
        return false;
    /* A row's phases run on one group, so there must be rows enough for the device. With no map along the row
     * the folds merge, or else are taken apart again. */
    double rows = call_estimate_points(c, shared.items, shared.count);
    return shared.count == reader->ranges.count || rows >= c->target->compute_units || step_cost(c, let) <= SMALL_WORK;
}

/* Whether the let has one use, at which each index of the reader and of the folds around it is a subscript. Only then
 * can no two copies of an element be compared. */
static bool reads_each_element_once(call *c, const step *let, const readers *found)
{
    if (!has_one_reader(found) || let->stores.count > 1 || step_all_reads(c, found->list.items[0]).count > MOST_READS)
        return false;
    step *reader = found->list.items[0];
    const ir_node *read = found->first_read;
    ir_nodes nodes = step_nodes(c, reader), roots = step_roots(c, reader);
    ir_ranges around = {0};
    list_each (range, reader->ranges)
        list_push(c->pool, &around, *range);
    ir_map holders = {.pool = c->pool};
    ir_map_put(&holders, read, &holders);
    int uses = 0;
    list_each (root, roots)
        uses += *root == read;
    list_each (node, nodes) {
        for (int k = 0; k < (*node)->arg_count; k++) {
            uses += (*node)->args[k] == read;
            if (ir_map_get(&holders, (*node)->args[k]))
                ir_map_put(&holders, *node, &holders);
        }
        if ((*node)->op == IR_LOOP && ir_map_get(&holders, *node))
            return false;
        if ((*node)->op != IR_FOLD || !ir_map_get(&holders, *node))
            continue;
        ir_fold fold = ir_fold_of(c->pool, *node);
        list_each (range, fold.ranges)
            list_push(c->pool, &around, *range);
    }
    list_each (range, around) {
        bool is_subscript = ir_is_int(range->hi, 1);
        for (int axis = 0; axis < read->arg_count; axis++)
            is_subscript |= read->args[axis] == range->index;
        if (!is_subscript)
            return false;
    }
    return uses == 1;
}

/* Whether the fold would be shared by several points of a reader that overwrites its terms. Its result is then far
 * smaller than the copy that those would need. */
static bool spares_a_copy(call *c, step *let, const readers *found)
{
    step *reader = found->list.items[0];
    reader_search search = {c, let, .sources = step_all_reads(c, let)};
    if (let->ranges.count >= reader->ranges.count || !writes_a_source(&search, reader))
        return false;
    return let->is_recut = reader->is_recut = true;
}

static bool try_inline(call *c, steps *block, int position, bool with_folds, bool in_repeat)
{
    step *let = block->items[position];
    finish_inlining(c, let);
    if (!is_movable_let(c, let) || has_inner_loop(c, let) != with_folds)
        return false;
    readers found = find_readers(c, block, position);
    if (found.list.count &&
        (found.stale || !(with_folds ? should_become_phase(c, let, &found) : should_inline(c, let, &found))))
        return false;
    if (found.list.count && with_folds && !step_accepts_fusion(c, found.list.items[0]))
        return false;
    if (found.list.count && with_folds && in_repeat && spares_a_copy(c, let, &found))
        return false;
    if (found.list.count && !reads_each_element_once(c, let, &found))
        list_each (store, let->stores)
            store->value = pin_value(c, store->value);
    list_each (reader, found.list) {
        list_push(c->pool, &(*reader)->inlined, let);
        (*reader)->is_recut |= let->is_recut;
        (*reader)->keeps_grouping |= step_names_a_product(let);
        if (with_folds)
            finish_inlining(c, *reader);
    }
    call_explain(c, "let %s is %s", let->stores.items[0].array->name, found.list.count ? "inlined" : "never read");
    remove_step(block, position);
    return true;
}

/* Whether `work` stores to every element of `array`. Stores may share out one constant axis, as complex parts do. */
static bool covers(call *c, const step *work, const step_array *array)
{
    if (work->kind != IR_ASSIGN || work->may_collide || !ir_is_true(work->condition))
        return false;
    list_each (range, work->ranges)
        if (!step_range_is_plain(c, range))
            return false;
    int64_t covered = 0;
    int64_t needed = 1;
    int shared_axis = -1;
    list_each (store, work->stores) {
        if (store->array != array)
            continue;
        ir_ranges used = {0};
        for (int axis = 0; axis < array->rank; axis++) {
            ir_node *subscript = store->subscripts[axis];
            ir_node *extent = array->extents[axis];
            int position = step_range_position(&work->ranges, subscript);
            if (position >= 0 && work->ranges.items[position].hi == extent &&
                step_range_position(&used, subscript) < 0) {
                list_push(c->pool, &used, work->ranges.items[position]);
                continue;
            }
            if (subscript->op != IR_CONST || extent->op != IR_CONST || subscript->value.u >= extent->value.u)
                return false;
            if (ir_is_int(extent, 1))
                continue;
            if (shared_axis >= 0 && shared_axis != axis)
                return false;
            shared_axis = axis;
            needed = extent->value.i;
        }
        if (used.count != work->ranges.count)
            return false;
        covered++;
    }
    return covered == needed;
}

/* A fill is needless if the next step to touch its array writes all of it, and reads only what it writes. */
static bool try_drop_fill(call *c, steps *block, int position)
{
    const step_store *fill = &block->items[position]->stores.items[0];
    for (int k = position + 1; k < block->count; k++) {
        step *next = block->items[k];
        if (!step_writes(next, fill->array) && !step_reads(c, next, fill->array))
            continue;
        if (!covers(c, next, fill->array))
            return false;
        ir_nodes reads = step_nodes_of(c, next, IR_READ);
        ir_map filled = {.pool = c->pool};
        list_each (read, reads) {
            if ((*read)->ref != fill->array)
                continue;
            if (!step_reads_own_element(next, *read))
                return false;
            ir_map_put(&filled, *read, fill->value);
        }
        step_substitute(c, next, &filled);
        remove_step(block, position);
        return true;
    }
    return false;
}

/* A `var` that a fold fills and one later step reads at the same points, as the result of a called kernel often is,
 * moves into that step as a let would. */
static void try_inline_variable(call *c, steps *block, int position)
{
    step *work = block->items[position];
    if (work->kind != IR_ASSIGN || work->update || work->stores.count != 1 || !has_inner_loop(c, work))
        return;
    step_array *array = (step_array *)work->stores.items[0].array;
    if (array->is_let || array->parameter >= 0 || !covers(c, work, array) || step_reads(c, work, array))
        return;
    for (int k = position + 1; k < block->count; k++)
        if (step_writes(block->items[k], array))
            return;
    readers found = find_readers(c, block, position);
    if (!has_one_reader(&found) || found.list.items[0]->ranges.count != work->ranges.count)
        return;
    bool was_recut = work->is_recut;
    array->is_let = work->is_recut = true;
    bool is_inlined = try_inline(c, block, position, true, false);
    array->is_let = false;
    work->is_recut = is_inlined || found.list.items[0]->is_kept_apart || was_recut;
}

static bool touches_target_of(call *c, step *work, const step *other)
{
    list_each (store, other->stores)
        if (step_writes(work, store->array) || step_reads(c, work, store->array))
            return true;
    return false;
}

static bool share_an_input(call *c, step *first, step *second)
{
    ir_nodes reads = step_nodes_of(c, first, IR_READ);
    list_each (read, reads)
        if (step_reads(c, second, (*read)->ref))
            return true;
    return false;
}

static bool is_streaming_fold(call *c, step *work)
{
    return work->kind == IR_ASSIGN && !work->may_collide && ir_is_true(work->condition) &&
           step_outer_folds(c, work).count == 1 && folds_stream(c, work, work->ranges.items, work->ranges.count);
}

/* Whether some read of the step's fold is contiguous along it. */
static bool folds_along_memory(call *c, step *work)
{
    ir_node *node = step_outer_folds(c, work).items[0];
    ir_ranges own = ir_fold_of(c->pool, node).ranges;
    ir_nodes reads = nodes_of(c, node, IR_READ);
    list_each (read, reads)
        for (int axis = 0; axis < (*read)->arg_count; axis++)
            if (ir_is_int(((const step_array *)(*read)->ref)->strides[axis], 1) &&
                varies_with_all(c, *read, work->ranges.items, work->ranges.count) &&
                step_varies(c, (*read)->args[axis], own.items, own.count))
                return true;
    return false;
}

/* Two independent folds of the same data become one step, which reads the data once. */
static bool try_merge_siblings(call *c, steps *block, int position)
{
    step *first = block->items[position];
    step *second = block->items[position + 1];
    if (first->ranges.count != second->ranges.count || !is_streaming_fold(c, first) || !is_streaming_fold(c, second) ||
        touches_target_of(c, first, second) || touches_target_of(c, second, first) || !share_an_input(c, first, second))
        return false;
    ir_map renamed = {.pool = c->pool};
    for (int k = 0; k < first->ranges.count; k++) {
        const ir_range *own = &first->ranges.items[k];
        const ir_range *other = &second->ranges.items[k];
        if (own->lo != other->lo || own->hi != other->hi)
            return false;
        ir_map_put(&renamed, other->index, own->index);
    }
    step merged = *second;
    merged.ranges.items = arena_copy(c->pool, second->ranges.items, (size_t)second->ranges.count, sizeof(ir_range));
    merged.stores.items = arena_copy(c->pool, second->stores.items, (size_t)second->stores.count, sizeof(step_store));
    merged.stores.capacity = merged.stores.count;
    step_substitute(c, &merged, &renamed);
    merged.ranges = first->ranges;
    list_each (store, first->stores)
        list_push(c->pool, &merged.stores, *store);
    step_merge_folds(c, &merged);
    if (step_outer_folds(c, &merged).count > 1)
        return false;
    if (folds_along_memory(c, first) != folds_along_memory(c, second)) { /* one of them would have to gather */
        first->is_recut = second->is_recut = true;
        return false;
    }
    if (!step_accepts_fusion(c, second))
        return false;
    merged.is_fused = true;
    call_explain(c, "lines %d and %d fold the same data, and run as one", first->line, second->line);
    merged.line = first->line;
    merged.role = "merged";
    merged.is_recut |= first->is_recut;
    *first = merged;
    remove_step(block, position + 1);
    return true;
}

static void fuse_block(call *c, steps *block, bool in_repeat)
{
    list_each (work, *block)
        fuse_block(c, &(*work)->body, true);
    for (int k = 0; k < block->count;)
        k += !try_inline(c, block, k, false, in_repeat);
    /* Backwards, so that a let read by several later ones has a single reader once those have moved. */
    for (int k = block->count - 1; k >= 0; k--)
        try_inline(c, block, k, true, in_repeat);
    for (int k = 0; k < block->count;)
        k += block->items[k]->kind != IR_FILL || !try_drop_fill(c, block, k);
    for (int k = block->count - 1; k >= 0 && !in_repeat; k--)
        try_inline_variable(c, block, k);
    list_each (work, *block)
        if ((*work)->kind == IR_ASSIGN)
            step_merge_folds(c, *work);
    for (int k = 0; k + 1 < block->count;)
        k += !try_merge_siblings(c, block, k);
}

void steps_fuse(call *c, steps *block)
{
    fuse_block(c, block, false);
}
