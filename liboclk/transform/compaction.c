/* A stream compaction stores the points that pass a test at their running count, in an array that was filled first. The
 * points that fail can do that filling, from the far end. Every element is then stored once, with no branch:
 *
 *     fill y = 0;  y[n(i)] = x[i] if p(i);  count[] = sum(p(k) for k in N)      where n(i) = sum(p(k) for k in i)
 *     (y[p(i) ? n(i) : N - 1 - i + n(i)], total[N - 1 - i]) = (p(i) ? x[i] : 0, n(i) + p(i));  count[] = total[0]
 *
 * `total` has one element, so only the last point's store to it is kept. */
#include "transform/normal.h"

#include <string.h>

typedef struct compaction {
    step *work;
    ir_range along;
    ir_node *before; /* the points that passed before this one */
} compaction;

/* Whether a value is 1 where `test` holds, and otherwise 0. */
static bool counts(const ir_node *value, const ir_node *test)
{
    while (value->op == IR_CAST && ir_type_is_integer(value->type))
        value = value->args[0];
    return value == test || (value->op == IR_SELECT && value->args[0] == test && ir_is_int(value->args[1], 1) &&
                             ir_is_int(value->args[2], 0));
}

/* Whether a node is a sum that counts the points from 0 below `hi` which pass the step's test. */
static bool counts_below(call *c, const compaction *found, const ir_node *node, const ir_node *hi)
{
    if (node->op != IR_PART || node->args[0]->op != IR_FOLD || !ir_type_is_integer(node->type))
        return false;
    ir_fold fold = ir_fold_of(c->pool, node->args[0]);
    const ir_range *range = fold.ranges.items;
    if (fold.op->count != 1 || step_simple_join(fold.op, 0) != IR_ADD || fold.ranges.count != 1 ||
        !ir_is_int(range->lo, 0) || range->hi != hi)
        return false;
    ir_node *test = ir_replace(c->graph, found->work->condition, found->along.index, range->index);
    return ir_is_true(fold.condition) ? counts(fold.values[0], test)
                                      : fold.condition == test && ir_is_int(fold.values[0], 1);
}

/* The subscript is the count before the point, or the count up to it less one. */
static bool find_count(call *c, compaction *found, ir_node *subscript)
{
    ir_graph *g = c->graph;
    ir_node *place = ir_cast(g, IR_I64, subscript);
    bool is_inclusive = place->op == IR_SUB && ir_is_int(place->args[1], 1);
    ir_node *count = is_inclusive ? place->args[0] : place;
    count = count->op == IR_CAST && ir_type_bytes(count->args[0]->type) >= 4 ? count->args[0] : count;
    if (!counts_below(c, found, count, ir_plus(g, found->along.index, is_inclusive)))
        return false;
    ir_node *passes = ir_cast(g, IR_INDEX, ir_cast(g, IR_I32, found->work->condition));
    /* Neither clamp changes the count. They let the stores be proved inside their arrays. */
    found->before = ir_sub(g, ir_cast(g, IR_INDEX, count), is_inclusive ? passes : ir_index(g, 0));
    found->before = ir_min(g, ir_max(g, found->before, ir_index(g, 0)), found->along.index);
    return true;
}

/* The position of the fill of an array, if no step touches it from there to `position`; else -1. */
static int fill_before(call *c, const steps *block, int position, const step_array *array)
{
    if (step_reads(c, block->items[position], array))
        return -1;
    for (int k = position - 1; k >= 0; k--)
        if (step_writes(block->items[k], array) || step_reads(c, block->items[k], array))
            return block->items[k]->kind == IR_FILL ? k : -1;
    return -1;
}

static bool find_compaction(call *c, const steps *block, int position, compaction *found)
{
    step *work = block->items[position];
    if (work->kind != IR_ASSIGN || work->update || work->ranges.count != 1 || ir_is_true(work->condition) ||
        !step_range_is_plain(c, work->ranges.items) || work->ranges.items[0].hi->range.min < 1 ||
        work->ranges.items[0].hi->range.max > INT32_MAX || step_nodes_of(c, work, IR_PART).count != 1)
        return false;
    *found = (compaction){work, work->ranges.items[0], NULL};
    list_each (store, work->stores) {
        if (store->array->rank != 1 || store->subscripts[0] != work->stores.items[0].subscripts[0] ||
            fill_before(c, block, position, store->array) < 0)
            return false;
        for (const step_store *other = work->stores.items; other < store; other++)
            if (other->array == store->array)
                return false;
    }
    return find_count(c, found, work->stores.items[0].subscripts[0]);
}

/* Gives the later steps that count the same points the total, for as long as the test's inputs stay as they are. */
static const step_array *share_total(call *c, const compaction *found, const steps *block, int position)
{
    ir_node *zero = ir_index(c->graph, 0), *one = ir_index(c->graph, 1);
    const step_array *total = NULL;
    ir_nodes inputs = nodes_of(c, found->work->condition, IR_READ);
    for (int k = position + 1; k < block->count && block->items[k]->kind != IR_REPEAT; k++) {
        step *later = block->items[k];
        list_each (input, inputs)
            if (step_writes(block->items[k - 1], (*input)->ref))
                return total;
        ir_nodes parts = step_nodes_of(c, later, IR_PART);
        list_each (part, parts) {
            if (!counts_below(c, found, *part, found->along.hi))
                continue;
            total = total ? total : step_array_create(c, "total", IR_I32, &one, 1);
            step_replace(c, later, *part, ir_cast(c->graph, (*part)->type, step_read(c, total, &zero)));
            later->is_recut = true;
        }
    }
    return total;
}

static void join(call *c, const compaction *found, steps *block, int position, bool *is_needless)
{
    ir_graph *g = c->graph;
    step *work = found->work;
    const step_array *total = share_total(c, found, block, position);
    ir_node *test = work->condition, *left = ir_plus(g, ir_sub(g, found->along.hi, found->along.index), -1);
    ir_node *place = ir_add(g, found->before, ir_select(g, test, ir_index(g, 0), left));
    list_each (store, work->stores) {
        int fill = fill_before(c, block, position, store->array);
        store->subscripts[0] = ir_min(g, place, ir_plus(g, found->along.hi, -1));
        store->value = ir_select(g, test, store->value, block->items[fill]->stores.items[0].value);
        ir_node *is_covered = ir_le(g, store->array->extents[0], found->along.hi);
        is_needless[fill] = call_is_fixed(c, is_covered) && call_assume(c, is_covered);
    }
    if (total)
        list_push(c->pool, &work->stores,
                  (step_store){
                      total, {left}, .value = ir_add(g, ir_cast(g, IR_I32, found->before), ir_cast(g, IR_I32, test))});
    work->condition = ir_bool(g, true);
    work->may_collide = false;
    work->is_recut = true;
    work->reads = (ir_nodes){0};
    call_explain(c, "line %d is a compaction, which also fills the rest of its target", work->line);
}

void steps_join_compactions(call *c, steps *block)
{
    bool *is_needless = arena_array(c->pool, bool, block->count);
    for (int k = 0; k < block->count; k++) {
        compaction found;
        steps_join_compactions(c, &block->items[k]->body);
        if (find_compaction(c, block, k, &found))
            join(c, &found, block, k, is_needless);
    }
    int kept = 0;
    for (int k = 0; k < block->count; k++)
        if (!is_needless[k])
            block->items[kept++] = block->items[k];
    block->count = kept;
}
