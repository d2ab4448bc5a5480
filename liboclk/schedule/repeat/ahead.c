/* One item takes a step's points in order. So if each point reads its target only ahead of itself, as in a binomial
 * tree, all that it reads is still there, and the copy that hazards.c made is needless:
 *
 *     v_before[j] = v[j];  v[j] = v[j] + v_before[j + 1];        v[j] = v[j] + v[j + 1];
 */
#include "schedule/repeat/repeat.h"

#include <string.h>

/* Whether the step's points move up through its one target, each index along an axis of its own. */
static bool stores_in_order(call *c, step *work)
{
    if (work->kind == IR_REPEAT || work->update || work->may_collide || work->stores.count != 1 ||
        work->ranges.count != 1 || step_inner_ranges(c, work).count)
        return false;
    const step_store *store = work->stores.items;
    int moving = 0;
    for (int axis = 0; axis < store->array->rank; axis++) {
        ir_node *subscript = store->subscripts[axis];
        bool moves = index_factor(c, subscript, work->ranges.items->index) == 1;
        if (ir_is_wild(subscript) ||
            !call_is_uniform(c, moves ? ir_sub(c->graph, subscript, work->ranges.items->index) : subscript))
            return false;
        moving += moves;
    }
    return moving == 1;
}

static bool is_ahead(call *c, const step *work, const ir_node *read)
{
    const step_store *store = work->stores.items;
    for (int axis = 0; axis < store->array->rank; axis++) {
        ir_node *gap =
            ir_is_wild(read->args[axis]) ? NULL : ir_sub(c->graph, read->args[axis], store->subscripts[axis]);
        if (!gap || gap->op != IR_CONST || gap->value.i < 0)
            return false;
    }
    return true;
}

static bool try_without_copy(call *c, const step *copy, step *work)
{
    if (copy->kind == IR_REPEAT || !copy->role || strcmp(copy->role, "copy") != 0 || !stores_in_order(c, work) ||
        copy->stores.items->value->op != IR_READ || copy->stores.items->value->ref != work->stores.items->array)
        return false;
    const step_store *kept = copy->stores.items;
    ir_map replaced = {.pool = c->pool};
    ir_nodes reads = step_all_reads(c, work);
    list_each (read, reads) {
        if ((*read)->ref != kept->array)
            continue;
        ir_map moved = {.pool = c->pool};
        for (int axis = 0; axis < kept->array->rank; axis++) {
            if (step_range_position(&copy->ranges, kept->subscripts[axis]) >= 0)
                ir_map_put(&moved, kept->subscripts[axis], (*read)->args[axis]);
            else if (kept->subscripts[axis] != (*read)->args[axis])
                return false;
        }
        ir_node *source = ir_substitute(c->graph, kept->value, &moved);
        if (source->op != IR_READ || !is_ahead(c, work, source))
            return false;
        ir_map_put(&replaced, *read, source);
    }
    step_substitute(c, work, &replaced);
    work->reads_ahead = replaced.count > 0;
    return work->reads_ahead;
}

void ahead_drop_copies(call *c, step *repeat)
{
    steps kept = {0};
    list_each (work, repeat->body) {
        ahead_drop_copies(c, *work);
        if (kept.count && !(*work)->reads_ahead && try_without_copy(c, kept.items[kept.count - 1], *work)) {
            call_explain(c, "  line %d reads only ahead of its stores, so it needs no copy after all", (*work)->line);
            kept.count--;
        }
        list_push(c->pool, &kept, *work);
    }
    repeat->body = kept;
}
