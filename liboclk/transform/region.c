#include "transform/region.h"

bool region_can_hold(call *c, step *work)
{
    if (work->kind != IR_ASSIGN || work->region || work->signature || work->sets_gate || work->may_collide ||
        !work->ranges.count || work->ranges.count > IR_MAX_RANK || step_needs_plain_nest(c, work))
        return false;
    list_each (store, work->stores)
        if (store->array->is_empty)
            return false;
    ir_nodes nodes = step_nodes(c, work);
    list_each (node, nodes) {
        if ((*node)->type != IR_TUPLE)
            continue;
        if ((*node)->op == IR_LOOP || nodes_of(c, *node, IR_PART).count)
            return false;
        ir_fold fold = ir_fold_of(c->pool, *node);
        for (int k = 0; k < fold.op->count; k++)
            if (step_simple_join(fold.op, k) == IR_OP_COUNT)
                return false;
        if (!step_ranges_are_plain(c, &fold.ranges))
            return false;
    }
    return true;
}

static bool uses_parameter(const ir_nodes *accesses, int parameter)
{
    list_each (access, *accesses)
        if (((const step_array *)(*access)->ref)->parameter == parameter)
            return true;
    return false;
}

/* An input may be the same view as an output only if no member but that output's writer reads it, since the others now
 * run later than they did. */
static void forget_views_in_place(call *c, const steps *members)
{
    int kept = 0;
    list_each (pair, c->list->in_place) {
        bool is_safe = true;
        list_each (work, *members) {
            ir_nodes reads = step_all_reads(c, *work);
            bool writes = false;
            list_each (store, (*work)->stores)
                writes |= store->array->parameter == pair->output;
            is_safe &= writes || !uses_parameter(&reads, pair->input);
        }
        if (is_safe)
            c->list->in_place.items[kept++] = *pair;
    }
    c->list->in_place.count = kept;
}

step *region_step(call *c, step_region *region, const char *role)
{
    step *whole = step_beside(c, region->members.items[region->members.count - 1].work, role);
    whole->region = region;
    whole->is_recut = whole->is_fused = true;
    list_each (member, region->members)
        list_push(c->pool, &whole->body, member->work);
    forget_views_in_place(c, &whole->body);
    return whole;
}

ir_nodes step_accesses(call *c, step *work)
{
    ir_nodes accesses = step_nodes_of(c, work, IR_READ);
    list_each (store, work->stores)
        list_push(c->pool, &accesses, step_read(c, store->array, store->subscripts));
    return accesses;
}
