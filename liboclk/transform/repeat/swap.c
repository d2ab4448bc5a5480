/* A statement that overwrites what it reads would copy its target in every round. If it writes the same elements each
 * time, and nothing else in the body writes the array, the rounds take turns between two buffers instead:
 *
 *     repeat t in T { x[i] = f(x[i - 1], x[i + 1]); }
 *
 *     (b[0, i], b[1, i]) = (x[i], x[i]);
 *     repeat t in T { b[1 - t % 2, i] = f(b[t % 2, i - 1], b[t % 2, i + 1]); }
 *     x[i] = b[T % 2, i];
 *
 * The host cannot know how many rounds a `while` runs, so each of its rounds notes which buffer it writes.
 */
#include "transform/repeat/region.h"

#include <string.h>

enum { FEWEST_ROUNDS = 4, MOST_IDLE_SHARE = 4 };

static bool is_same_each_round(const region *r, ir_node *node)
{
    ir_nodes reads = nodes_of(r->c, node, IR_READ);
    list_each (read, reads)
        if (region_writes(r, (*read)->ref))
            return false;
    return !region_varies(r, node);
}

static bool writes_the_same_each_round(const region *r, const step *work, const step_array *array)
{
    bool same = !work->update && is_same_each_round(r, work->condition);
    list_each (range, work->ranges)
        same = same && is_same_each_round(r, range->lo) && is_same_each_round(r, range->hi);
    list_each (store, work->stores)
        for (int axis = 0; store->array == array && axis < array->rank; axis++)
            same = same && is_same_each_round(r, store->subscripts[axis]);
    list_each (leaf, r->leaves)
        same = same && (leaf->work == work || !step_writes(leaf->work, array));
    return same;
}

/* A read at a pivot needs a copy of only a slice. */
static bool needs_whole_copy(call *c, const region_leaf *leaf, const step_array *array)
{
    step *work = leaf->work;
    dependence_reader reader = dependence_reader_of(c, work, &leaf->repeats);
    ir_nodes reads = step_all_reads(c, work);
    list_each (read, reads) {
        bool is_whole = (*read)->ref == array && !step_reads_own_element(work, *read);
        for (int axis = 0; is_whole && axis < array->rank; axis++)
            is_whole = !call_is_uniform(c, (*read)->args[axis]) || array->extents[axis]->range.max <= 2;
        list_each (store, work->stores)
            if (is_whole && store->array == array && dependence_may_meet(&reader, (*read)->args, work, store))
                return true;
    }
    return false;
}

static void store_to_buffer(step_store *store, const step_array *buffers, ir_node *which)
{
    memmove(store->subscripts + 1, store->subscripts, (size_t)store->array->rank * sizeof *store->subscripts);
    store->subscripts[0] = which;
    store->array = buffers;
}

static step *note_turn(call *c, const step *writer, const step_array *note, ir_node *which, const char *role)
{
    step *work = step_over_array(c, note, writer, role);
    work->stores.items->value = ir_cast(c->graph, note->type, which);
    work->is_recut = true;
    return work;
}

/* Appends the step that fills the buffers to `before`, and the one that copies the last back to `after`. */
static void swap(const region *r, const region_leaf *writer, const step_array *array, steps *before, steps *after)
{
    call *c = r->c;
    ir_graph *g = c->graph;
    step *repeat = r->members.items[0];
    const ir_range *rounds = repeat->ranges.items;
    ir_node *two = ir_index(g, 2), *extents[IR_MAX_RANK] = {two};
    memcpy(extents + 1, array->extents, (size_t)array->rank * sizeof *extents);
    const step_array *buffers =
        step_array_create(c, arena_format(c->pool, "%s_turns", array->name), array->type, extents, array->rank + 1);
    ir_node *old = ir_mod(g, ir_sub(g, rounds->index, rounds->lo), two), *new = ir_sub(g, ir_index(g, 1), old);
    list_each (leaf, r->leaves)
        step_read_slice(c, leaf->work, array, buffers, leaf <= writer ? old : new);
    list_each (store, writer->work->stores)
        if (store->array == array)
            store_to_buffer(store, buffers, new);
    call_explain(c, "line %d reads elements of %s that it may overwrite, so its rounds swap two buffers",
                 writer->work->line, array->name);

    step *fill = step_over_array(c, array, writer->work, "load"),
         *back = step_over_array(c, array, writer->work, "store");
    step_store copy = *fill->stores.items;
    copy.value = step_read(c, array, copy.subscripts);
    fill->stores.count = 0;
    for (int which = 0; which < 2; which++) {
        list_push(c->pool, &fill->stores, copy);
        store_to_buffer(&fill->stores.items[which], buffers, ir_index(g, which));
    }
    ir_node *last = ir_mod(g, ir_max(g, ir_sub(g, rounds->hi, rounds->lo), ir_index(g, 0)), two);
    if (repeat->flags) {
        const step_array *note = step_array_create(c, "turn", IR_I32, NULL, 0);
        list_push(c->pool, before, note_turn(c, writer->work, note, ir_index(g, 0), "first_turn"));
        list_push(c->pool, &repeat->body, note_turn(c, writer->work, note, new, "turn"));
        last = ir_cast(g, IR_INDEX, step_read(c, note, NULL));
    }
    back->stores.items->value = step_read(c, array, back->stores.items->subscripts);
    step_read_slice(c, back, array, buffers, last);
    list_push(c->pool, before, fill);
    list_push(c->pool, after, back);
}

void repeat_swap_buffers(call *c, step *repeat, const ir_ranges *host_repeats, steps *block)
{
    region r = region_of(c, &repeat, 1, host_repeats);
    steps after = {0};
    const ir_range *rounds = repeat->ranges.items;
    bool may_swap = r.rounds.count == 1 && r.leaves.count <= REGION_MOST_LEAVES && !ir_is_wild(rounds->lo) &&
                    !ir_is_wild(rounds->hi) && call_estimate_points(c, rounds, 1) >= FEWEST_ROUNDS;
    for (const region_leaf *leaf = r.leaves.items; may_swap && leaf < r.leaves.items + r.leaves.count; leaf++) {
        double points = call_estimate_points(c, leaf->work->ranges.items, leaf->work->ranges.count);
        list_each (store, leaf->work->stores) {
            const step_array *array = store->array;
            if (array && array->rank < IR_MAX_RANK && !array->is_empty &&
                (double)call_estimate(c, step_array_elements(c->graph, array), 0) <=
                    MOST_IDLE_SHARE * points * leaf->work->stores.count &&
                writes_the_same_each_round(&r, leaf->work, array) && needs_whole_copy(c, leaf, array))
                swap(&r, leaf, array, block, &after);
        }
    }
    list_push(c->pool, block, repeat);
    list_each (work, after)
        list_push(c->pool, block, *work);
}
