#include "transform/repeat/region.h"

#include <math.h>
#include <string.h>

/* Few `while`s run to their limit. */
enum { TYPICAL_WHILE_ROUNDS = 64 };

double repeat_typical_rounds(call *c, const step *repeat)
{
    double rounds = call_estimate_points(c, repeat->ranges.items, 1);
    return repeat->flags ? fmin(rounds, TYPICAL_WHILE_ROUNDS) : rounds;
}

static void gather(region *r, step *work, ir_ranges repeats, double runs)
{
    call *c = r->c;
    if (r->leaves.count > REGION_MOST_LEAVES)
        return;
    if (work->kind != IR_REPEAT) {
        list_push(c->pool, &r->leaves, (region_leaf){work, repeats, runs});
        r->launches += runs;
        r->operations += runs * step_total_cost(c, work);
        return;
    }
    runs *= repeat_typical_rounds(c, work);
    ir_ranges inside = repeats;
    inside.capacity = 0; /* so that the push makes a copy */
    list_push(c->pool, &inside, work->ranges.items[0]);
    list_push(c->pool, &r->rounds, work->ranges.items[0]);
    list_each (inner, work->body)
        gather(r, *inner, inside, runs);
    if (work->flags && !work->test) {
        work->test = step_over_array(c, work->flags, work, NULL);
        work->test->stores.items->value = step_read(c, work->flags, work->test->stores.items->subscripts);
    }
    if (work->flags)
        gather(r, work->test, repeats, runs);
}

region region_of(call *c, step *const *members, int count, const ir_ranges *host_repeats)
{
    region r = {.c = c, .host_repeats = host_repeats->count};
    ir_ranges around = {arena_copy(c->pool, host_repeats->items, (size_t)host_repeats->count, sizeof(ir_range)),
                        host_repeats->count, 0};
    for (int k = 0; k < count; k++) {
        list_push(c->pool, &r.members, members[k]);
        gather(&r, members[k], around, 1);
    }
    return r;
}

bool region_writes(const region *r, const step_array *array)
{
    list_each (member, r->members)
        if (step_writes(*member, array))
            return true;
    return false;
}

bool region_varies(const region *r, const ir_node *node)
{
    return step_varies(r->c, node, r->rounds.items, r->rounds.count);
}

bool region_resizes(const region *r, const step_array *array)
{
    for (int axis = 0; axis < array->rank; axis++)
        if (region_varies(r, array->extents[axis]))
            return true;
    return false;
}

bool region_is_simple(const region *r)
{
    return r->rounds.count == 1 && r->members.count == 1 && !r->members.items[0]->flags && r->leaves.count &&
           r->leaves.count <= REGION_MOST_LEAVES && !ir_is_wild(r->rounds.items->lo) &&
           !ir_is_wild(r->rounds.items->hi);
}

region_accesses region_accesses_of(call *c, step *work)
{
    region_accesses found = {0};
    list_each (store, work->stores)
        if (store->array)
            list_push(c->pool, &found, (region_access){store->array, store->subscripts, NULL});
    ir_nodes reads = step_all_reads(c, work);
    list_each (read, reads)
        list_push(c->pool, &found, (region_access){(*read)->ref, (*read)->args, *read});
    return found;
}

ir_node *leaf_simplify(call *c, const region_leaf *leaf, ir_node *node)
{
    dependence_reader reader = dependence_reader_of(c, leaf->work, &leaf->repeats);
    return ir_simplify(c->graph, dependence_facts(&reader, &node, 1), node);
}

ir_node *leaf_bound(const region *r, const region_leaf *leaf, ir_node *index, bool greatest)
{
    call *c = r->c;
    ir_ranges ranges = {0};
    for (int k = r->host_repeats; k < leaf->repeats.count; k++)
        list_push(c->pool, &ranges, leaf->repeats.items[k]);
    list_each (range, leaf->work->ranges)
        list_push(c->pool, &ranges, *range);
    ir_node *bound = ir_is_wild(index) ? NULL : step_bound(c, index, &ranges, greatest);
    return bound && !ir_is_wild(bound) && call_is_uniform(c, bound) && !region_varies(r, bound) ? bound : NULL;
}

bool leaf_box(const region *r, const region_leaf *leaf, const step_array *array, ir_node **extents)
{
    region whole = *r;
    whole.host_repeats = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        extents[axis] = array->extents[axis];
        if (!region_varies(r, extents[axis]))
            continue;
        ir_node *most = leaf_bound(&whole, leaf, extents[axis], true);
        if (!most)
            return false;
        extents[axis] = ir_max(r->c->graph, most, ir_index(r->c->graph, 0));
    }
    return true;
}

ir_node *index_unclamped(ir_node *hi)
{
    if (hi->op != IR_MAX)
        return hi;
    return ir_is_int(hi->args[0], 0) ? hi->args[1] : ir_is_int(hi->args[1], 0) ? hi->args[0] : hi;
}

int64_t index_factor(call *c, ir_node *index, ir_node *leaf)
{
    ir_node *factor, *rest;
    return ir_split_linear(c->graph, index, leaf, &factor, &rest) && factor->op == IR_CONST ? factor->value.i : 0;
}

ir_range repeat_range(call *c, const char *name, ir_node *lo, ir_node *hi)
{
    ir_range range = step_range(c, name, lo, hi);
    ir_in_slot(range.index, c->list->slot_count++);
    return range;
}

step *repeat_around(call *c, const step *from, const char *role, ir_range range, step *inner)
{
    step *repeat = step_beside(c, from, role);
    repeat->kind = IR_REPEAT;
    repeat->is_recut = true;
    list_push(c->pool, &repeat->ranges, range);
    if (inner)
        list_push(c->pool, &repeat->body, inner);
    return repeat;
}

step *repeat_strip_mine(call *c, step *repeat, int64_t rounds, ir_node *missing)
{
    ir_graph *g = c->graph;
    ir_range *range = repeat->ranges.items;
    ir_node *origin = missing ? ir_sub(g, range->lo, missing) : range->lo;
    ir_node *count = ir_ceildiv(g, ir_sub(g, range->hi, origin), ir_index(g, rounds));
    ir_range blocks = repeat_range(c, arena_format(c->pool, "%s_block", range->index->name), ir_index(g, 0), count);
    ir_node *first = ir_add(g, origin, ir_times(g, blocks.index, rounds));
    *range = (ir_range){range->index, missing ? ir_max(g, first, range->lo) : first,
                        ir_min(g, ir_plus(g, first, rounds), range->hi)};
    call_note_range(c, range);
    repeat->is_recut = true;
    return repeat_around(c, repeat, NULL, blocks, NULL);
}

static ir_node *read_slice(call *c, const step_array *stack, ir_node *which, ir_node *const *subscripts)
{
    ir_node *all[IR_MAX_RANK] = {which};
    memcpy(all + 1, subscripts, (size_t)(stack->rank - 1) * sizeof *all);
    return step_read(c, stack, all);
}

void step_read_slice(call *c, step *work, const step_array *array, const step_array *stack, ir_node *which)
{
    ir_map moved = {.pool = c->pool};
    ir_nodes reads = step_all_reads(c, work);
    list_each (read, reads) {
        ir_node *subscripts[IR_MAX_RANK];
        for (int axis = 0; (*read)->ref == array && axis < array->rank; axis++)
            subscripts[axis] = ir_substitute(c->graph, (*read)->args[axis], &moved);
        if ((*read)->ref == array)
            ir_map_put(&moved, *read, read_slice(c, stack, which, subscripts));
    }
    step_substitute(c, work, &moved);
    work->is_recut = true;
}

/* The subscripts must be the same function of the two indices, but for constants. Two axes then give the distance. */
access_distance distance_between(call *c, const region_access *store, const region_access *other, ir_node *first,
                                 ir_node *second)
{
    enum { LARGEST_CONSTANT = 1 << 12 };
    ir_graph *g = c->graph;
    int64_t by_first[IR_MAX_RANK] = {0}, by_second[IR_MAX_RANK] = {0}, gaps[IR_MAX_RANK] = {0};
    int count = 0;
    for (int axis = 0; axis < store->array->rank; axis++) {
        ir_node *own = store->subscripts[axis];
        if (ir_is_wild(own) || ir_is_wild(other->subscripts[axis]))
            continue;
        ir_node *gap = ir_sub(g, own, other->subscripts[axis]);
        by_first[count] = index_factor(c, own, first);
        by_second[count] = index_factor(c, own, second);
        ir_node *rest =
            ir_sub(g, own, ir_add(g, ir_times(g, first, by_first[count]), ir_times(g, second, by_second[count])));
        gaps[count] = gap->value.i;
        count += gap->op == IR_CONST && call_is_uniform(c, rest) && !ir_depends(g, rest, first) &&
                 !ir_depends(g, rest, second) &&
                 fmax(fabs((double)gaps[count]), fmax(fabs((double)by_first[count]), fabs((double)by_second[count]))) <
                     LARGEST_CONSTANT;
    }
    access_distance found = {DISTANCE_UNKNOWN, 0, 0};
    for (int a = 0; a < count; a++) {
        if (!by_first[a] && !gaps[a] && by_second[a])
            found.kind = DISTANCE_ALONG_FIRST;
        for (int b = 0; b < a; b++) {
            int64_t determinant = by_first[a] * by_second[b] - by_first[b] * by_second[a];
            if (!determinant)
                continue;
            int64_t along_first = gaps[a] * by_second[b] - gaps[b] * by_second[a];
            int64_t along_second = by_first[a] * gaps[b] - by_first[b] * gaps[a];
            if (along_first % determinant || along_second % determinant)
                return (access_distance){DISTANCE_CONSTANT, 0, 0};
            return (access_distance){DISTANCE_CONSTANT, along_first / determinant, along_second / determinant};
        }
    }
    return found;
}
