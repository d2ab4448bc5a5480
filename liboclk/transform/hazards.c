/* A statement reads everything before it writes anything. A launch keeps that only where no point reads an element that
 * another point writes. Where dependence analysis cannot show so, the smaller of two things is buffered: what is read
 * of the target is copied beforehand, or the results wait in scratch and are stored afterwards. */
#include "transform/dependence.h"
#include "transform/transform.h"

#include <string.h>

/* A copy of the part of an array that lies at the given subscripts; NULL stands for a whole axis. */
typedef struct snapshot {
    const step_array *source, *copy;
    ir_node *at[IR_MAX_RANK];
    ir_node *lo[IR_MAX_RANK], *hi[IR_MAX_RANK]; /* the span of a whole axis that is read; NULL if not known */
    double elements;
    bool is_needed; /* some read of it may meet a write, or gains from a copy */
} snapshot;

typedef LIST(snapshot) snapshots;

static step *take_snapshot(call *c, snapshot *part, const step *work)
{
    const step_array *source = part->source;
    ir_node *extents[IR_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < source->rank; axis++)
        if (!part->at[axis])
            extents[rank++] = source->extents[axis];
    part->copy = step_array_derive(c, source, "before", "the old values of", source->type, extents, rank);
    call_explain(c, "line %d reads elements of %s that it may overwrite, so they are copied first", work->line,
                 source->name);

    step *copy = step_over_array(c, part->copy, work, "copy");
    ir_node *subscripts[IR_MAX_RANK];
    for (int axis = 0, next = 0; axis < source->rank; axis++)
        subscripts[axis] = part->at[axis] ? part->at[axis] : copy->ranges.items[next++].index;
    for (int axis = 0; axis < source->rank; axis++)
        copy->is_recut |= part->at[axis] && !call_is_uniform(c, part->at[axis]);
    copy->stores.items[0].value = step_read(c, source, subscripts);
    for (int axis = 0, next = 0; axis < source->rank; axis++) {
        ir_range *range = part->at[axis] ? NULL : &copy->ranges.items[next++];
        if (range && part->lo[axis] && part->hi[axis])
            *range = (ir_range){range->index, ir_max(c->graph, range->lo, part->lo[axis]),
                                ir_min(c->graph, range->hi, part->hi[axis])};
    }
    return copy;
}

/* A read with a subscript that is the same at every point, such as a pivot's row, needs only that slice. Returns the
 * position of its snapshot among those `wanted`. */
static int want_snapshot(call *c, const ir_node *read, bool in_repeat, snapshots *wanted)
{
    snapshot part = {.source = read->ref, .elements = 1};
    for (int axis = 0; axis < read->arg_count; axis++) {
        ir_node *subscript = read->args[axis];
        if (call_is_uniform(c, subscript) ||
            (in_repeat && !step_free_variables(c, subscript).count && !nodes_of(c, subscript, IR_PART).count))
            part.at[axis] = read->args[axis];
        else
            part.elements *= (double)call_estimate(c, part.source->extents[axis], 1);
    }
    list_each (known, *wanted)
        if (known->source == part.source && !memcmp(known->at, part.at, sizeof part.at))
            return (int)(known - wanted->items);
    list_push(c->pool, wanted, part);
    return wanted->count - 1;
}

/* Only the span that is read needs to be copied. Each read widens it. */
static void widen_snapshot(const dependence_reader *reader, const ir_node *read, snapshot *part)
{
    call *c = reader->c;
    ir_graph *g = c->graph;
    for (int axis = 0; axis < read->arg_count; axis++) {
        ir_node *subscript = read->args[axis];
        bool is_bounded = reader->repeats->count && !ir_is_wild(subscript) && (!part->is_needed || part->lo[axis]);
        list_each (range, reader->ranges)
            is_bounded = is_bounded && !ir_is_wild(range->lo) && !ir_is_wild(range->hi);
        ir_node *lo = is_bounded ? step_bound(c, subscript, &reader->ranges, false) : NULL;
        ir_node *hi = is_bounded ? step_bound(c, subscript, &reader->ranges, true) : NULL;
        if (!lo || !hi || !call_is_uniform(c, lo) || !call_is_uniform(c, hi)) {
            part->lo[axis] = NULL;
            continue;
        }
        part->lo[axis] = part->is_needed ? ir_min(g, part->lo[axis], lo) : lo;
        part->hi[axis] = part->is_needed ? ir_max(g, part->hi[axis], ir_plus(g, hi, 1)) : ir_plus(g, hi, 1);
    }
}

static ir_node *read_snapshot(call *c, const ir_node *read, const snapshot *part, ir_map *replaced)
{
    ir_node *subscripts[IR_MAX_RANK];
    for (int axis = 0, next = 0; axis < read->arg_count; axis++)
        if (!part->at[axis])
            subscripts[next++] = ir_substitute(c->graph, read->args[axis], replaced);
    return step_read(c, part->copy, subscripts);
}

/* Whether the read may be of an element that is written, other than by its own point. */
static bool is_hazard(const dependence_reader *reader, const step *work, const ir_node *read)
{
    list_each (store, work->stores)
        if (store->array == read->ref && dependence_may_meet(reader, read->args, work, store))
            return true;
    return false;
}

/* A copy also makes a column contiguous, which pays if each of its elements is read many times. */
static bool is_worth_packing(call *c, const step *work, const snapshot *part)
{
    enum { MUCH_REUSE = 32 };
    bool is_slice = false, is_contiguous = false, is_vector = false;
    for (int axis = 0; axis < part->source->rank; axis++) {
        is_slice |= part->at[axis] != NULL;
        is_vector |= !part->at[axis];
        is_contiguous |= !part->at[axis] && ir_is_int(part->source->strides[axis], 1);
    }
    return is_slice && is_vector && !is_contiguous &&
           part->elements * MUCH_REUSE <= call_estimate_points(c, work->ranges.items, work->ranges.count);
}

static bool reads_a_target(call *c, const step *work, ir_node *node)
{
    ir_nodes reads = nodes_of(c, node, IR_READ);
    list_each (read, reads)
        if (step_writes(work, (*read)->ref))
            return true;
    return false;
}

/* The step that stores the results must find the same places as the step that computes them. */
static bool can_buffer_results(call *c, step *work)
{
    if (work->update || work->ranges.count > IR_MAX_RANK || !step_ranges_are_plain(c, &work->ranges) ||
        reads_a_target(c, work, work->condition))
        return false;
    list_each (store, work->stores)
        for (int axis = 0; axis < store->array->rank; axis++)
            if (reads_a_target(c, work, store->subscripts[axis]))
                return false;
    return true;
}

/* Returns the step that computes the results. `work` is left to store them. */
static step *buffer_results(call *c, step *work)
{
    work->is_recut = true;
    step *results = step_beside(c, work, "results");
    results->condition = work->condition;
    ir_node *extents[IR_MAX_RANK], *indices[IR_MAX_RANK];
    list_each (range, work->ranges) {
        extents[results->ranges.count] = range->hi;
        indices[results->ranges.count] = range->index;
        list_push(c->pool, &results->ranges, *range);
    }
    list_each (store, work->stores) {
        step_store kept = {.array = step_array_derive(c, store->array, "after", "the new values of", store->array->type,
                                                      extents, work->ranges.count),
                           .value = store->value};
        memcpy(kept.subscripts, indices, (size_t)work->ranges.count * sizeof *indices);
        list_push(c->pool, &results->stores, kept);
        store->value = step_read(c, kept.array, indices);
    }
    work->reads = (ir_nodes){0};
    call_explain(c, "line %d reads elements that it may overwrite, so its results wait in scratch", work->line);
    return results;
}

static void buffer_target(call *c, step *work, const ir_ranges *repeats, steps *block)
{
    enum { MUCH_SMALLER = 4 };
    ir_nodes reads = step_all_reads(c, work), hazards = {0};
    dependence_reader reader = {0};
    snapshots wanted = {0};
    double elements = 0;
    list_each (read, reads) {
        if (!step_writes(work, (*read)->ref) || (!work->may_collide && step_reads_own_element(work, *read)))
            continue;
        int position = want_snapshot(c, *read, repeats->count, &wanted);
        reader = reader.c ? reader : dependence_reader_of(c, work, repeats);
        if (!is_worth_packing(c, work, &wanted.items[position]) && !is_hazard(&reader, work, *read))
            continue;
        list_push(c->pool, &hazards, *read);
        elements += wanted.items[position].is_needed ? 0 : wanted.items[position].elements;
        widen_snapshot(&reader, *read, &wanted.items[position]);
        wanted.items[position].is_needed = true;
    }
    double results = call_estimate_points(c, work->ranges.items, work->ranges.count) * work->stores.count;
    if (hazards.count && results * MUCH_SMALLER < elements && can_buffer_results(c, work)) {
        step *earlier = buffer_results(c, work);
        list_push(c->pool, block, earlier);
        return;
    }
    list_each (part, wanted) {
        work->copies_saved += !part->is_needed;
        if (!part->is_needed)
            continue;
        step *copy = take_snapshot(c, part, work);
        copy->copies_saved = work->copies_saved;
        work->copies_saved = 0;
        list_push(c->pool, block, copy);
    }
    ir_map replaced = {.pool = c->pool};
    list_each (read, hazards) {
        int position = want_snapshot(c, *read, repeats->count, &wanted);
        ir_map_put(&replaced, *read, read_snapshot(c, *read, &wanted.items[position], &replaced));
    }
    if (hazards.count)
        step_substitute(c, work, &replaced);
}

static void buffer_targets(call *c, steps *block, ir_ranges *repeats)
{
    steps rewritten = {0};
    list_each (work, *block) {
        if ((*work)->kind == IR_REPEAT) {
            list_push(c->pool, repeats, (*work)->ranges.items[0]);
            buffer_targets(c, &(*work)->body, repeats);
            repeats->count--;
        } else {
            buffer_target(c, *work, repeats, &rewritten);
        }
        list_push(c->pool, &rewritten, *work);
    }
    *block = rewritten;
}

void steps_buffer_targets(call *c, steps *block)
{
    buffer_targets(c, block, &(ir_ranges){0});
}

/* Whether the step would still read only its own elements if `input` were `output`. */
static bool reads_as_own(call *c, const step *work, const ir_nodes *reads, const step_array *input,
                         const step_array *output)
{
    if (input->rank != output->rank)
        return false;
    list_each (read, *reads)
        if ((*read)->ref == input && !step_reads_own_element(work, step_read(c, output, (*read)->args)))
            return false;
    return true;
}

static bool may_share(call *c, const steps *block, int position, const step_array *input, const step_array *output)
{
    for (int k = 0; k < block->count; k++) {
        step *other = block->items[k];
        if (step_writes(other, input) || (k < position && step_writes(other, output)) ||
            (k > position && step_reads(c, other, input)))
            return false;
    }
    return true;
}

void steps_find_in_place(call *c, steps *block)
{
    enum { MOST_STEPS = 32 }; /* the search is quadratic, and only saves a copy */
    for (int k = 0; k < block->count && block->count <= MOST_STEPS; k++) {
        step *work = block->items[k];
        if (work->kind == IR_REPEAT || work->may_collide)
            continue;
        ir_nodes reads = step_nodes_of(c, work, IR_READ);
        list_each (store, work->stores) {
            const step_array *output = store->array;
            bool *tried = arena_array(c->pool, bool, c->array_count);
            list_each (read, reads) {
                const step_array *input = (*read)->ref;
                if (output->parameter < 0 || output->is_empty || input->parameter < 0 || tried[input->number])
                    continue;
                tried[input->number] = true;
                if (reads_as_own(c, work, &reads, input, output) && may_share(c, block, k, input, output))
                    list_push(c->pool, &c->list->in_place, (launch_pair){input->parameter, output->parameter});
            }
        }
    }
}
