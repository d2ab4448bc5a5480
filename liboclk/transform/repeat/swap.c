/* A statement that overwrites what it reads would copy its target in every round. If it writes most of the array, the
 * rounds take turns between two buffers instead:
 *
 *     repeat t in T { x[i] = f(x[i - 1], x[i + 1]); }
 *
 *     (b[0, i], b[1, i]) = (x[i], x[i]);
 *     repeat t in T { b[1 - t % 2, i] = f(b[t % 2, i - 1], b[t % 2, i + 1]); }
 *     x[i] = b[T % 2, i];
 *
 * Each such statement moves the array to the other buffer, and the rest of the body works on it where it is. Where the
 * elements that a statement skips may have changed, as under a boundary condition or in a red-black sweep, it carries
 * them across. The host cannot know how many rounds a `while` runs, so each of its rounds notes where it ends. */
#include "transform/repeat/region.h"

#include <string.h>

enum { FEWEST_ROUNDS = 4, MOST_IDLE_SHARE = 4, MOST_CARRIED_PERCENT = 25 };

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

/* The step's point that stores to `element`, in `moved`. False unless each axis has an index of its own. */
static bool find_point(const region *r, step *work, ir_node *const *element, ir_map *moved)
{
    call *c = r->c;
    const step_store *store = work->stores.items;
    if (work->update || work->stores.count > 1 || work->ranges.count != store->array->rank ||
        store->array->type == IR_BOOL || step_inner_ranges(c, work).count)
        return false;
    for (int axis = 0; axis < store->array->rank; axis++) {
        const ir_range *found = NULL;
        list_each (range, work->ranges)
            found = index_factor(c, store->subscripts[axis], range->index) == 1 ? range : found;
        ir_node *shift = found ? ir_sub(c->graph, store->subscripts[axis], found->index) : NULL;
        if (!found || shift->op != IR_CONST || ir_map_get(moved, found->index) || !call_is_fixed(c, found->lo) ||
            !call_is_fixed(c, found->hi))
            return false;
        ir_map_put(moved, found->index, ir_sub(c->graph, element[axis], shift));
    }
    return true;
}

/* The step over all of its target, which keeps the elements that it skipped; or NULL. */
static step *over_whole_target(const region *r, step *work)
{
    call *c = r->c;
    ir_graph *g = c->graph;
    const step_array *array = work->stores.items->array;
    step *whole = step_over_array(c, array, work, NULL);
    ir_node **element = whole->stores.items->subscripts;
    ir_map moved = {.pool = c->pool};
    if (!find_point(r, work, element, &moved) ||
        call_estimate_points(c, whole->ranges.items, whole->ranges.count) * 100 >
            call_estimate_points(c, work->ranges.items, work->ranges.count) * (100 + MOST_CARRIED_PERCENT))
        return NULL;
    ir_node *inside = ir_bool(g, true);
    list_each (range, work->ranges) {
        ir_node *index = ir_map_get(&moved, range->index);
        inside = ir_and(g, inside, ir_and(g, ir_le(g, range->lo, index), ir_lt(g, index, range->hi)));
    }
    inside = ir_and(g, inside, ir_substitute(g, work->condition, &moved));
    whole->stores.items->value =
        ir_select(g, inside, ir_substitute(g, work->stores.items->value, &moved), step_read(c, array, element));
    step *extended = step_copy(c, work);
    extended->ranges = whole->ranges;
    extended->condition = whole->condition;
    extended->stores = whole->stores;
    extended->reads = (ir_nodes){0};
    return extended;
}

/* Notes which leaves move the array to the other buffer, and returns how many. They are then fit to do so. */
static int find_movers(const region *r, const step_array *array, bool *moves)
{
    call *c = r->c;
    step *wholes[REGION_MOST_LEAVES] = {0};
    int count = 0;
    for (int k = 0; k < r->leaves.count; k++) {
        step *work = r->leaves.items[k].work;
        double points = call_estimate_points(c, work->ranges.items, work->ranges.count) * work->stores.count;
        moves[k] = step_writes(work, array) &&
                   (double)call_estimate(c, step_array_elements(c->graph, array), 0) <= MOST_IDLE_SHARE * points &&
                   needs_whole_copy(c, &r->leaves.items[k], array) &&
                   (writes_the_same_each_round(r, work, array) || (wholes[k] = over_whole_target(r, work)));
        count += moves[k];
    }
    for (int k = 0; k < r->leaves.count; k++)
        if (wholes[k])
            *r->leaves.items[k].work = *wholes[k];
    return count;
}

static void store_to_buffer(step_store *store, const step_array *buffers, ir_node *which)
{
    memmove(store->subscripts + 1, store->subscripts, (size_t)store->array->rank * sizeof *store->subscripts);
    store->subscripts[0] = which;
    store->array = buffers;
}

static step *note_turn(call *c, const step *repeat, const step_array *note, ir_node *which, const char *role)
{
    step *work = step_over_array(c, note, repeat, role);
    work->stores.items->value = ir_cast(c->graph, note->type, which);
    work->is_recut = work->serves_swap = true;
    return work;
}

/* The buffer that holds the array after so many rounds, and then so many moves. */
static ir_node *buffer_after(ir_graph *g, ir_node *rounds, int moves_in_round, int moves)
{
    ir_node *first = moves_in_round % 2 ? ir_mod(g, rounds, ir_index(g, 2)) : ir_index(g, 0);
    return moves % 2 ? ir_sub(g, ir_index(g, 1), first) : first;
}

/* Appends the step that fills the buffers to `before`, and the one that copies the last back to `after`. They serve
 * the repeat's own statement, since a part for one of its body would keep it on the host. */
static void swap(const region *r, const step_array *array, steps *before, steps *after)
{
    call *c = r->c;
    ir_graph *g = c->graph;
    bool moves[REGION_MOST_LEAVES];
    int count = find_movers(r, array, moves);
    if (!count)
        return;
    step *repeat = r->members.items[0];
    const ir_range *rounds = repeat->ranges.items;
    ir_node *round = ir_sub(g, rounds->index, rounds->lo), *extents[IR_MAX_RANK] = {ir_index(g, 2)};
    memcpy(extents + 1, array->extents, (size_t)array->rank * sizeof *extents);
    const step_array *buffers =
        step_array_derive(c, array, "turns", "alternating copies of", array->type, extents, array->rank + 1);
    for (int k = 0, made = 0; k < r->leaves.count; k++) {
        step *work = r->leaves.items[k].work;
        step_read_slice(c, work, array, buffers, buffer_after(g, round, count, made));
        made += moves[k];
        list_each (store, work->stores)
            if (store->array == array)
                store_to_buffer(store, buffers, buffer_after(g, round, count, made));
        if (moves[k])
            call_explain(c, "line %d reads elements of %s that it may overwrite, so its rounds swap two buffers",
                         work->line, array->name);
    }

    step *fill = step_over_array(c, array, repeat, "load"), *back = step_over_array(c, array, repeat, "store");
    fill->serves_swap = back->serves_swap = true;
    step_store copy = *fill->stores.items;
    copy.value = step_read(c, array, copy.subscripts);
    fill->stores.count = 0;
    for (int which = 0; which < 2; which++) {
        list_push(c->pool, &fill->stores, copy);
        store_to_buffer(&fill->stores.items[which], buffers, ir_index(g, which));
    }
    ir_node *last = buffer_after(g, ir_max(g, ir_sub(g, rounds->hi, rounds->lo), ir_index(g, 0)), count, 0);
    if (repeat->flags && count % 2) {
        const step_array *note = step_array_create(c, "turn", IR_I32, NULL, 0);
        list_push(c->pool, before, note_turn(c, repeat, note, ir_index(g, 0), "first_turn"));
        list_push(c->pool, &repeat->body, note_turn(c, repeat, note, buffer_after(g, round, count, count), "turn"));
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
                    !ir_is_wild(rounds->hi) && call_estimate_points(c, rounds, 1) >= FEWEST_ROUNDS &&
                    (!repeat->flags || !repeat->flags->rank);
    LIST(const step_array *) targets = {0};
    list_each (leaf, r.leaves) {
        list_each (store, leaf->work->stores) {
            const step_array *array = store->array;
            bool is_new = may_swap && array && array->rank < IR_MAX_RANK && !array->is_empty && !array->is_let &&
                          array != repeat->flags && !region_resizes(&r, array);
            list_each (known, targets)
                is_new &= *known != array;
            if (is_new)
                list_push(c->pool, &targets, array);
        }
    }
    list_each (array, targets)
        swap(&r, *array, block, &after);
    list_push(c->pool, block, repeat);
    list_each (work, after)
        list_push(c->pool, block, *work);
}
