#include "schedule/gpu/items.h"

#include "ir/value/index.h"
#include "ir/value/interval.h"
#include "target/fitted.h"

enum { LARGEST_GROUP = 1 << 16, ACCESS_BYTES = 16 };

double items_wanted(const call *c)
{
    return (double)GPU_ITEMS_FOR_EACH_UNIT * c->target->compute_units;
}

int items_group_size(call *c, knobs *k, int preferred, int64_t local_bytes)
{
    int size = power_of_two_from(preferred, c->target->max_group_size);
    while (size > 1 && size * local_bytes > c->target->local_bytes)
        size /= 2;
    return (int)knob_number(k, "group", 1, size, (ir_interval){1, LARGEST_GROUP});
}

int items_spread_group(call *c, step *work, int usual, double items)
{
    int size = usual;
    bool is_costly = c->target->is_gpu && items < (double)usual * c->target->compute_units * GPU_GROUPS_FOR_EACH_UNIT &&
                     (step_cost(c, work) >= GPU_COSTLY_POINT || step_total_cost(c, work) >= GPU_COSTLY_POINT * items);
    while (is_costly && size > 1 &&
           items <
               (double)size * c->target->compute_units * (size > c->target->warp_size ? GPU_GROUPS_FOR_EACH_UNIT : 1))
        size /= 2;
    return size;
}

void team_choose_size(call *c, knobs *k, team *t, int preferred, const ir_nodes *folds, int lanes)
{
    enum { LOCAL_COPIES = 3 }; /* of each item's value, to allow for all that a group operation and an exchange need */
    int64_t bytes = 0;
    bool joinable = true;
    list_each (fold, *folds) {
        const ir_operator *op = (*fold)->ref;
        joinable = joinable && !step_operator_has_loop(c, op);
        for (int part = 0; part < op->count; part++)
            bytes += (int64_t)LOCAL_COPIES * lanes * ir_type_bytes(op->left[part]->type);
    }
    int usual = t->group ? t->group : ITEMS_GROUP;
    t->group = items_group_size(c, k, preferred > usual && joinable ? preferred : usual, bytes);
    int64_t size = int_gcd(preferred, t->group);
    t->size = joinable ? (int)int_gcd(knob_share(k, "team", 1, size, (ir_interval){1, LARGEST_GROUP}), t->group) : 1;
}

/* An access along a range: the offset of its first element. */
typedef struct run_start {
    const step_array *array;
    ir_node *offset;
    bool stores;
} run_start;

typedef LIST(run_start) run_starts;

/* Returns false if the access moves with the ranges in a way that vectors would only make worse. */
static bool add_run(call *c, const ir_ranges *along, run_start run, run_starts *runs)
{
    ir_graph *g = c->graph;
    list_each (range, *along) {
        ir_node *factor;
        ir_node *rest;
        if (ir_split_linear(g, run.offset, range->index, &factor, &rest) && ir_is_int(factor, 1)) {
            run.offset = ir_add(g, rest, range->lo);
            list_push(c->pool, runs, run);
            return true;
        }
    }
    ir_nodes subscripts = nodes_of(c, run.offset, IR_FETCH);
    list_each (fetch, subscripts)
        if (!run.stores && step_varies(c, *fetch, along->items, along->count))
            return true;
    return !step_varies(c, run.offset, along->items, along->count);
}

static bool find_runs(call *c, step *work, const ir_ranges *along, run_starts *runs)
{
    ir_nodes fetches = step_nodes_of(c, work, IR_FETCH);
    list_each (fetch, fetches)
        if (!add_run(c, along, (run_start){(*fetch)->ref, (*fetch)->args[0], false}, runs))
            return false;
    for (int k = 0; k < work->stores.count && !work->update; k++) {
        const step_store *store = &work->stores.items[k];
        if (!add_run(c, along, (run_start){store->array, store->offset, true}, runs))
            return false;
    }
    return true;
}

/* A factor of `term` that a guard may test: the array's offset, or a size or a stride. */
static ir_node *testable_factor(call *c, ir_node *term, const step_array *array)
{
    if (array && array->parameter >= 0 && term->op == IR_VAR && term->slot == array->offset->slot)
        return term;
    for (int k = 0; term->op == IR_MUL && k < term->arg_count; k++) {
        ir_node *factor = testable_factor(c, term->args[k], NULL);
        if (factor)
            return factor;
    }
    return term->op != IR_CONST && call_is_fixed(c, term) ? term : NULL;
}

/* Appends what must be a multiple of `lanes` for `index` to be one. Returns false if no guard can make it so. */
static bool require_multiple(call *c, ir_node *index, const step_array *array, int lanes, ir_nodes *required)
{
    bool linear = index->op == IR_LINEAR;
    if (index->op == IR_CONST || (linear && index->value.i % lanes))
        return ir_is_multiple(index, lanes);
    int before = required->count;
    for (int k = 0; k < (linear ? index->arg_count : 1); k++) {
        ir_node *term = linear ? index->args[k] : index;
        if (ir_is_multiple(linear ? ir_times(c->graph, term, index->factors[k]) : term, lanes))
            continue;
        ir_node *factor = testable_factor(c, term, array);
        if (!factor) {
            required->count = before;
            return false;
        }
        list_push(c->pool, required, factor);
    }
    return true;
}

/* One guard for them all, so that a call is either aligned or not. */
static bool assume_multiples(call *c, step *work, const ir_nodes *required, int lanes)
{
    ir_graph *g = c->graph;
    ir_node *width = ir_index(g, lanes);
    ir_node *all = ir_bool(g, true);
    ir_map known = {.pool = c->pool};
    list_each (each, *required) {
        ir_node *node = *each;
        if (ir_map_get(&known, node))
            continue;
        all = ir_and(g, all, ir_eq(g, ir_mod(g, node, width), ir_index(g, 0)));
        ir_node *multiple = node->op == IR_VAR ? ir_in_slot(ir_index_var(g, node->name, node->range, lanes), node->slot)
                                               : ir_times(g, ir_floordiv(g, node, width), lanes);
        if (call_is_fixed(c, node))
            ir_map_put(&c->fixed, multiple, multiple);
        ir_map_put(&known, node, multiple);
    }
    if (!call_prefer(c, all))
        return false;
    step_substitute(c, work, &known);
    return true;
}

int items_aligned_width(call *c, step *work, const ir_ranges *along, int most, bool whole)
{
    run_starts runs = {0};
    if (!c->request->aligned || !find_runs(c, work, along, &runs))
        return 1;
    int lanes = most;
    list_each (run, runs)
        lanes = (int)clamp(ACCESS_BYTES / ir_type_bytes(run->array->type), 1, lanes);

    /* Some reads may start between vectors, as a stencil's neighbours do. */
    ir_nodes required = {0};
    bool any_aligned = false;
    list_each (run, runs) {
        bool aligned = require_multiple(c, run->offset, run->array, lanes, &required);
        if (!aligned && run->stores)
            return 1;
        any_aligned |= aligned;
    }
    list_each (range, *along)
        if (whole && !require_multiple(c, range->hi, NULL, lanes, &required))
            return 1;
    return any_aligned && assume_multiples(c, work, &required, lanes) ? lanes : 1;
}

int items_whole_width(const ir_node *extent, int lanes)
{
    while (!ir_is_multiple(extent, lanes))
        lanes /= 2;
    return lanes;
}
