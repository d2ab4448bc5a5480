/* Reductions and scans of a whole group by its first sub-group, in two barriers. Each of its lanes folds a run of the
 * items' values from local memory, and a sub-group operation joins the runs. Nothing rests on which items a sub-group
 * has, or on its size. The other sub-groups run that operation too, on neutral values, so that it is not under a
 * branch. */
#include "passes/collectives.h"

enum { SMALLEST_GROUP = 64, BANKS = 32 };
enum { VALUES = -1, TOTALS = -2 }; /* levels of scratch that no other lowering has */

typedef struct rake {
    group_builder *b;
    ir_graph *g;
    const ir_operator *op;
    int lanes;
    const group_buffer **values, **totals;
    ir_node *first, *end; /* of the lane's run, which is empty outside the first sub-group */
} rake;

static bool has_built_in(const ir_operator *op, int part)
{
    const ir_node *result = op->results[part], *left = op->left[part], *right = op->right[part];
    bool integer = ir_type_is_integer(result->type);
    if (result->type == IR_INDEX || result->type == IR_BOOL || ir_type_bytes(result->type) < 4)
        return false;
    if (result->op != IR_ADD && !(integer && (result->op == IR_MIN || result->op == IR_MAX)))
        return false;
    return (result->args[0] == left && result->args[1] == right) ||
           (result->args[0] == right && result->args[1] == left);
}

bool collective_suits_sub_groups(const group_kernel *kernel, const group_statement *statement)
{
    const group_collective *fold = statement->collective;
    for (int k = 0; k < fold->op->count; k++)
        if (!has_built_in(fold->op, k))
            return false;
    return fold->segment == kernel->group_size && fold->segment >= SMALLEST_GROUP;
}

/* As an index with known bounds. */
static ir_node *ask_number(group_builder *b, sub_group_action action, int least)
{
    ir_graph *g = b->graph;
    ir_node *number = ir_max(g, group_sub_group(b, action, IR_ADD, NULL, 0), ir_int(g, IR_I32, least));
    return ir_cast(g, IR_INDEX, ir_min(g, number, ir_int(g, IR_I32, b->kernel->group_size)));
}

/* Signed sums wrap, which only unsigned ones promise to. */
static ir_node **across_lanes(const rake *r, sub_group_action action, ir_node *const *values)
{
    ir_node **results = arena_array(r->g->pool, ir_node *, r->op->count);
    for (int k = 0; k < r->op->count; k++) {
        ir_op op = r->op->results[k]->op;
        ir_type type = values[k]->type;
        ir_type computed = op == IR_ADD && ir_type_is_integer(type) ? group_bits(r->g, values[k])->type : type;
        ir_node *lanes[IR_MAX_LANES];
        for (int lane = 0; lane < r->lanes; lane++) {
            ir_node *own = ir_cast(r->g, computed, ir_lane(r->g, values[k], lane));
            lanes[lane] = ir_cast(r->g, type, group_sub_group(r->b, action, op, &own, 1));
        }
        results[k] = r->lanes == 1 ? lanes[0] : ir_pack(r->g, lanes, r->lanes);
    }
    return results;
}

/* A gap after each pass over the banks keeps the runs' starts on different ones. */
static ir_node *place_of(const rake *r, ir_node *item)
{
    return ir_add(r->g, item, ir_floordiv(r->g, item, ir_index(r->g, BANKS / r->lanes)));
}

static const group_buffer **add_arrays(const rake *r, fold_scratches *scratches, int level, int64_t cells)
{
    const group_buffer **arrays = arena_array(r->g->pool, const group_buffer *, r->op->count);
    for (int k = 0; k < r->op->count; k++)
        arrays[k] = collective_scratch(r->b, scratches, (fold_scratch){r->b->kernel->group_size, level, k, NULL},
                                       r->op->left[k]->type, cells, r->lanes);
    return arrays;
}

static void put(const rake *r, const group_buffer *const *arrays, ir_node *at, ir_node *gate, ir_node *const *values)
{
    for (int k = 0; k < r->op->count; k++)
        group_store(r->b, arrays[k], (ir_node *[]){at, ir_step(r->g, IR_INDEX, r->lanes)}, gate, values[k]);
}

static ir_node **get(const rake *r, const group_buffer *const *arrays, ir_node *at)
{
    ir_node **values = arena_array(r->g->pool, ir_node *, r->op->count);
    for (int k = 0; k < r->op->count; k++)
        values[k] = group_load(r->b, arrays[k], (ir_node *[]){at, ir_step(r->g, IR_INDEX, r->lanes)}, NULL);
    return values;
}

/* With `scans`, each value is replaced by what came before it. */
static ir_node **fold_run(const rake *r, ir_node *const *initial, bool scans)
{
    group_statement *loop = group_loop(r->b, "item", r->first, r->end, 1, initial, r->op->count);
    ir_node *at = place_of(r, loop->range.index);
    ir_node **values = get(r, r->values, at);
    if (scans)
        put(r, r->values, at, NULL, loop->states.items);
    return group_end_loop(r->b, loop, ir_join(r->g, r->op, loop->states.items, values));
}

ir_node **collective_lower_by_sub_group(group_builder *b, fold_scratches *scratches, const group_statement *statement)
{
    ir_graph *g = b->graph;
    const group_collective *fold = statement->collective;
    int count = fold->op->count;
    ir_node *zero = ir_index(g, 0), *size = ir_index(g, fold->segment), *item = b->kernel->local_id;
    rake r = {.b = b, .g = g, .op = fold->op, .lanes = statement->results.items[0]->lanes};
    r.values = add_arrays(&r, scratches, VALUES, place_of(&r, size)->value.i);
    r.totals = add_arrays(&r, scratches, TOTALS, 1);
    ir_node **own = arena_array(g->pool, ir_node *, count), **neutral = arena_array(g->pool, ir_node *, count);
    for (int k = 0; k < count; k++) {
        neutral[k] = ir_splat(g, r.op->neutral[k], r.lanes);
        own[k] = ir_select(g, ir_lt(g, item, fold->width), fold->values.items[k], neutral[k]);
    }
    put(&r, r.values, place_of(&r, item), NULL, own);
    group_barrier(b);

    ir_node *leads = ir_eq(g, ask_number(b, SUB_GROUP_ID, 0), zero);
    ir_node *lane = ask_number(b, SUB_GROUP_LANE, 0);
    ir_node *run = ir_ceildiv(g, size, ask_number(b, SUB_GROUP_SIZE, 1));
    r.first = ir_min(g, ir_mul(g, lane, run), size);
    r.end = ir_select(g, leads, ir_min(g, ir_add(g, r.first, run), size), zero);
    ir_node **runs = fold_run(&r, neutral, false);
    put(&r, r.totals, zero, ir_and(g, leads, ir_eq(g, lane, zero)), across_lanes(&r, SUB_GROUP_REDUCE, runs));
    if (statement->kind == GROUP_SCAN)
        fold_run(&r, across_lanes(&r, SUB_GROUP_SCAN, runs), true);
    group_barrier(b);

    ir_node **total = get(&r, r.totals, zero);
    if (statement->kind != GROUP_SCAN)
        return total;
    ir_node **before = get(&r, r.values, place_of(&r, item));
    return collective_scan_results(g, statement, (group_prefixes){ir_join(g, r.op, before, own), before, total});
}
