/* Turns a step's subscripts into flat offsets and gates, then simplifies its loop nest by what the offsets show:
 * an axis of extent 1 goes, and two indices that step through every array as one become one. */
#include "transform/normal.h"

/* Every range of a step: its own, then those of its folds and loops. */
static ir_ranges all_ranges(call *c, step *work)
{
    ir_ranges all = {0};
    list_each (range, work->ranges)
        list_push(c->pool, &all, *range);
    ir_ranges inner = step_inner_ranges(c, work);
    list_each (range, inner)
        list_push(c->pool, &all, *range);
    return all;
}

typedef struct flattener {
    call *c;
    ir_ranges ranges;
    const ir_ranges *repeats;
} flattener;

/* Whether a clause tests a narrow loaded subscript against an extent that has room for its every value. */
static bool outgrown(call *c, const ir_node *clause)
{
    if (clause->op != IR_LT || clause->args[0]->op != IR_CAST || clause->args[0]->range.max > UINT16_MAX ||
        !call_is_fixed(c, clause->args[1]))
        return false;
    return call_assume(c, ir_lt(c->graph, ir_index(c->graph, clause->args[0]->range.max), clause->args[1]));
}

/* Whether a clause bounds a quotient by a size, as of a head by the heads in a group. The prover cannot settle that,
 * but the host can test the greatest quotient. */
static bool bounds_a_quotient(const flattener *f, const ir_node *clause)
{
    call *c = f->c;
    if (clause->op != IR_LT || clause->args[0]->op != IR_FLOORDIV || clause->args[0]->args[1]->op == IR_CONST)
        return false;
    ir_node *greatest = step_bound(c, clause->args[0], &f->ranges, true);
    ir_node *test = greatest ? ir_lt(c->graph, greatest, clause->args[1]) : NULL;
    return test && call_is_fixed(c, test) && call_assume(c, test);
}

/* Only the ranges of the indices in a gate may prove it: the read then stays inside those loops wherever it is moved.
 * Bounds that vary are widened to their extremes, since a tile holds points that are outside a triangle. */
static ir_node *simplify_gate(const flattener *f, ir_node *gate)
{
    call *c = f->c;
    ir_graph *g = c->graph;
    const ir_facts *known = NULL;
    list_each (range, *f->repeats) {
        known = ir_assume(g, known, ir_le(g, range->lo, range->index));
        known = ir_assume(g, known, ir_lt(g, range->index, range->hi));
    }
    ir_nodes clauses = {0};
    ir_clauses(g, gate, &clauses);
    gate = ir_bool(g, true);
    list_each (clause, clauses) {
        const ir_facts *own = known;
        list_each (range, f->ranges) {
            if (!ir_depends(g, *clause, range->index))
                continue;
            ir_node *lo = step_bound(c, range->lo, &f->ranges, false);
            ir_node *hi = step_bound(c, range->hi, &f->ranges, true);
            if (lo && call_is_uniform(c, lo))
                own = ir_assume(g, own, ir_le(g, lo, range->index));
            if (hi && call_is_uniform(c, hi))
                own = ir_assume(g, own, ir_lt(g, range->index, hi));
        }
        if (!ir_proves(g, own, *clause) && !outgrown(c, *clause) && !bounds_a_quotient(f, *clause))
            gate = ir_and(g, gate, *clause);
    }
    return gate;
}

static void flatten_accesses(const flattener *f, step *work)
{
    call *c = f->c;
    ir_nodes reads = step_nodes_of(c, work, IR_READ);
    ir_map fetches = {.pool = c->pool};
    list_each (read, reads) {
        const step_array *array = (*read)->ref;
        ir_node *subscripts[IR_MAX_RANK];
        for (int axis = 0; axis < array->rank; axis++)
            subscripts[axis] = ir_substitute(c->graph, (*read)->args[axis], &fetches);
        ir_node *gate = simplify_gate(f, step_array_contains(c, array, subscripts));
        ir_map_put(&fetches, *read, step_fetch(c, array, subscripts, gate));
    }
    step_substitute(c, work, &fetches);
    list_each (store, work->stores) {
        if (!store->array)
            continue;
        ir_node *inside = step_array_contains(c, store->array, store->subscripts);
        ir_node *element = ir_index(c->graph, 0);
        for (int axis = 0; work->update && axis < store->array->rank; axis++)
            element = ir_add(c->graph, ir_mul(c->graph, element, store->array->extents[axis]), store->subscripts[axis]);
        *store = step_flat_store(c, store->array, store->subscripts, store->value);
        store->element = work->update ? element : NULL;
        store->gate = ir_and(c->graph, work->condition, simplify_gate(f, inside));
    }
}

/* The step that `offset` takes with `index`, or NULL unless that is one the host knows. */
static ir_node *uniform_factor(call *c, ir_node *offset, ir_node *index)
{
    ir_node *factor;
    ir_node *rest;
    return ir_split_linear(c->graph, offset, index, &factor, &rest) && call_is_uniform(c, factor) ? factor : NULL;
}

/* The offsets of a step's accesses, or of a fold's, and everything else that it computes. */
typedef struct uses {
    ir_nodes offsets;
    ir_map elsewhere; /* the nodes that are used other than through an offset's linear form */
} uses;

static void note_value(call *c, uses *found, ir_node *node);

static void note_access(call *c, uses *found, ir_node *offset, ir_node *gate)
{
    list_push(c->pool, &found->offsets, offset);
    note_value(c, found, gate);
    ir_nodes inner = nodes_of(c, offset, IR_FETCH);
    list_each (fetch, inner)
        note_value(c, found, *fetch);
}

static void note_value(call *c, uses *found, ir_node *node)
{
    if (ir_map_get(&found->elsewhere, node))
        return;
    ir_map_put(&found->elsewhere, node, node);
    if (node->op == IR_FETCH) {
        note_access(c, found, node->args[0], node->args[1]);
        return;
    }
    for (int k = 0; k < node->arg_count; k++) {
        bool binds = node->op == IR_FOLD && k < 3 * node->value.i && k % 3 == 0;
        if (!binds)
            note_value(c, found, node->args[k]);
    }
}

static uses find_uses(call *c, const step *work)
{
    uses found = {.elsewhere = {.pool = c->pool}};
    list_each (range, work->ranges) {
        note_value(c, &found, range->lo);
        note_value(c, &found, range->hi);
    }
    note_value(c, &found, work->condition);
    list_each (store, work->stores) {
        if (store->array)
            note_access(c, &found, store->offset, store->gate);
        if (store->element)
            note_access(c, &found, store->element, store->gate);
        note_value(c, &found, store->value);
    }
    return found;
}

static bool can_merge(call *c, const uses *found, const ir_range *outer, const ir_range *inner)
{
    if (!step_range_is_plain(c, outer) || !step_range_is_plain(c, inner) || !call_is_fixed(c, outer->hi) ||
        !call_is_fixed(c, inner->hi) || ir_map_get(&found->elsewhere, outer->index) ||
        ir_map_get(&found->elsewhere, inner->index))
        return false;
    /* Cheap tests first, so that guards are recorded only for pairs that could merge. */
    for (int pass = 0; pass < 2; pass++) {
        list_each (offset, found->offsets) {
            ir_node *large = uniform_factor(c, *offset, outer->index);
            ir_node *small = uniform_factor(c, *offset, inner->index);
            if (!large || !small || ir_is_int(large, 0) != ir_is_int(small, 0))
                return false;
            if (pass == 1 && !call_assume_equal(c, large, ir_mul(c->graph, small, inner->hi)))
                return false;
        }
    }
    ir_node *limit = ir_index(c->graph, IR_MAX_EXTENT);
    return call_assume(c, ir_le(c->graph, outer->hi,
                                ir_floordiv(c->graph, limit, ir_max(c->graph, inner->hi, ir_index(c->graph, 1)))));
}

bool step_indices_merge(call *c, ir_node *const *roots, int count, const ir_range *outer, const ir_range *inner)
{
    uses found = {.elsewhere = {.pool = c->pool}};
    for (int k = 0; k < count; k++)
        note_value(c, &found, roots[k]);
    return can_merge(c, &found, outer, inner);
}

/* Drops one range of extent 1, or merges two, and says in `map` what their indices become. */
static bool shorten_once(call *c, const uses *found, ir_ranges *ranges, bool any_order, int fewest, ir_map *map)
{
    ir_graph *g = c->graph;
    ir_node *zero = ir_index(g, 0);
    for (int k = 0; k < ranges->count && ranges->count > fewest; k++) {
        if (ranges->items[k].lo == zero && ir_is_int(ranges->items[k].hi, 1)) {
            ir_map_put(map, ranges->items[k].index, zero);
            ranges_remove(ranges, k);
            return true;
        }
    }
    for (int o = 0; o < ranges->count; o++) {
        for (int i = 0; i < ranges->count; i++) {
            ir_range outer = ranges->items[o];
            ir_range inner = ranges->items[i];
            if (o == i || (!any_order && i != o + 1) || !can_merge(c, found, &outer, &inner))
                continue;
            ir_node *extent = ir_min(g, ir_mul(g, outer.hi, inner.hi), ir_index(g, IR_MAX_EXTENT));
            const char *name = arena_format(c->pool, "%s_%s", outer.index->name, inner.index->name);
            ranges->items[i] = step_range(c, name, zero, ir_max(g, extent, zero));
            ir_map_put(map, outer.index, zero);
            ir_map_put(map, inner.index, ranges->items[i].index);
            ranges_remove(ranges, o);
            return true;
        }
    }
    return false;
}

static ir_node *shortened_fold(call *c, const uses *found, const ir_node *node)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_map map = {.pool = c->pool};
    if (!shorten_once(c, found, &fold.ranges, fold.op->commutative, 1, &map))
        return NULL;
    return ir_substitute(c->graph, ir_fold_node(c->graph, &fold), &map);
}

static bool shorten_step_once(call *c, step *work)
{
    uses found = find_uses(c, work);
    ir_map map = {.pool = c->pool};
    bool changed = shorten_once(c, &found, &work->ranges, true, 0, &map);
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    for (int k = 0; k < folds.count && !changed; k++) {
        ir_node *shorter = folds.items[k]->value.i > 1 ? shortened_fold(c, &found, folds.items[k]) : NULL;
        if (shorter)
            ir_map_put(&map, folds.items[k], shorter);
        changed = shorter != NULL;
    }
    if (changed)
        step_substitute(c, work, &map);
    return changed;
}

/* Puts plain ranges in falling order of the first store's stride, which is stable where there is none. */
static void sort_ranges(call *c, step *work)
{
    list_each (range, work->ranges)
        if (!step_range_is_plain(c, range))
            return;
    if (work->may_collide)
        return;
    ir_node *offset = work->stores.items[0].offset;
    int64_t *strides = arena_array(c->pool, int64_t, work->ranges.count);
    for (int k = 0; k < work->ranges.count; k++)
        strides[k] = call_estimate_stride(c, offset, work->ranges.items[k].index);
    ranges_sort_by_falling_keys(&work->ranges, strides);
}

void step_flatten_accesses(call *c, step *work, const ir_ranges *repeats)
{
    flatten_accesses(&(flattener){c, all_ranges(c, work), repeats}, work);
}

void step_flatten(call *c, step *work, const ir_ranges *repeats)
{
    step_flatten_accesses(c, work, repeats);
    while (shorten_step_once(c, work)) {
    }
    sort_ranges(c, work);
}
