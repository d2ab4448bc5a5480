/* What a round computes without reading any round's results can be computed for all rounds beforehand. That pays where
 * it is small and every line needs it, as with the subscripts of an FFT, since the lines then share nothing that the
 * repeat writes:
 *
 *     repeat s in S { let from[i in N] = f(s, i);  x[b, i] = g(x[b, from[i]]); }
 *     from[s, i] = f(s, i);  repeat s in S { x[b, i] = g(x[b, from[s, i]]); }
 *
 * Tables are made of `let`s, and of subscripts that divide by what changes with the rounds. */
#include "transform/repeat/region.h"

enum { LEAST_SHARING = 4 }; /* a round's points for each element of a table, which holds all the rounds */

static bool is_small(const region *r, const ir_ranges *ranges)
{
    double most = 0;
    list_each (leaf, r->leaves) {
        double points = call_estimate_points(r->c, leaf->work->ranges.items, leaf->work->ranges.count);
        most = points > most ? points : most;
    }
    list_each (range, *ranges)
        if (!step_range_is_plain(r->c, range) || region_varies(r, range->hi))
            return false;
    return ranges->count && ranges->count < IR_MAX_RANK && r->rounds.items->hi->range.max <= INT32_MAX &&
           call_estimate_points(r->c, ranges->items, ranges->count) * call_estimate_points(r->c, r->rounds.items, 1) *
                   LEAST_SHARING <=
               most;
}

/* Appends a step that computes `value` over some ranges in every round, and returns its table. */
static const step_array *tabulate(const region *r, const step *from, const char *name, const ir_ranges *ranges,
                                  ir_node *value, steps *block)
{
    call *c = r->c;
    const ir_range *rounds = r->rounds.items;
    ir_node *extents[IR_MAX_RANK] = {range_of_length(c, name, rounds->lo, rounds->hi).hi};
    for (int k = 0; k < ranges->count; k++)
        extents[k + 1] = ranges->items[k].hi;
    step_array *table = step_array_create(c, name, value->type, extents, ranges->count + 1);
    table->purpose = "tables for all the rounds";
    step *work = step_over_array(c, table, r->members.items[0], "table");
    ir_map moved = {.pool = c->pool};
    ir_map_put(&moved, rounds->index, ir_add(c->graph, rounds->lo, work->ranges.items->index));
    for (int k = 0; k < ranges->count; k++)
        ir_map_put(&moved, ranges->items[k].index, work->ranges.items[k + 1].index);
    work->stores.items->value = ir_substitute(c->graph, value, &moved);
    work->line = from->line;
    work->is_recut = true;
    list_push(c->pool, block, work);
    return table;
}

static ir_node *this_round(const region *r)
{
    return ir_sub(r->c->graph, r->rounds.items->index, r->rounds.items->lo);
}

static bool is_known_beforehand(const region *r, step *let)
{
    region_accesses accesses = region_accesses_of(r->c, let);
    list_each (access, accesses)
        if (access->read ? region_writes(r, access->array)
                         : !access->array->is_let || access->array->rank != let->ranges.count)
            return false;
    list_each (store, let->stores)
        for (int axis = 0; axis < let->ranges.count; axis++)
            if (store->subscripts[axis] != let->ranges.items[axis].index)
                return false;
    return !let->update && ir_is_true(let->condition) && is_small(r, &let->ranges);
}

static void tabulate_subscript(const region *r, step *work, ir_node *subscript, steps *block)
{
    call *c = r->c;
    ir_nodes nodes = {0}, indices = step_free_variables(c, subscript);
    ir_collect(subscript, &(ir_map){.pool = c->pool}, &nodes);
    bool is_costly = false;
    list_each (node, nodes)
        is_costly |= (*node)->op >= IR_DIV && (*node)->op <= IR_MOD && region_varies(r, (*node)->args[1]) &&
                     !call_is_uniform(c, *node);
    ir_ranges ranges = {0};
    ir_node *place[IR_MAX_RANK] = {this_round(r)};
    list_each (range, work->ranges)
        if (ir_depends(c->graph, subscript, range->index))
            list_push(c->pool, &ranges, *range);
    if (!is_costly || indices.count != ranges.count || !node_is_of_indices(c, subscript) || !is_small(r, &ranges))
        return;
    for (int k = 0; k < ranges.count; k++)
        place[k + 1] = ranges.items[k].index;
    const step_array *table = tabulate(r, work, "subscripts", &ranges, ir_cast(c->graph, IR_I64, subscript), block);
    step_replace(c, work, subscript, ir_cast(c->graph, IR_INDEX, step_read(c, table, place)));
    work->is_recut = true;
}

void repeat_make_tables(const region *r, steps *block)
{
    call *c = r->c;
    steps *body = &r->members.items[0]->body, kept = {0};
    list_each (work, *body) {
        if (!is_known_beforehand(r, *work)) {
            list_push(c->pool, &kept, *work);
            continue;
        }
        list_each (store, (*work)->stores) {
            const step_array *table = tabulate(r, *work, store->array->name, &(*work)->ranges, store->value, block);
            for (step **reader = work + 1; reader < body->items + body->count; reader++)
                step_read_slice(c, *reader, store->array, table, this_round(r));
        }
    }
    *body = kept;
    list_each (work, kept) {
        ir_nodes reads = step_all_reads(c, *work), seen = {0};
        list_each (read, reads) {
            for (int axis = 0; axis < (*read)->arg_count; axis++) {
                if (nodes_contain(&seen, (*read)->args[axis]))
                    continue;
                list_push(c->pool, &seen, (*read)->args[axis]);
                tabulate_subscript(r, *work, (*read)->args[axis], block);
            }
        }
    }
}
