/* Reductions by exchanges between the lanes of a warp, which take no memory and no barrier. Each step joins runs twice
 * as long as the last. A longer segment passes its warps' totals through local memory, and joins those the same way. */
#include "passes/collectives.h"

enum { WARP = 32 };

bool collective_suits_warps(const group_kernel *kernel, const group_statement *statement)
{
    const group_collective *fold = statement->collective;
    for (int k = 0; k < fold->op->count; k++)
        if (fold->op->left[k]->type != IR_BOOL && ir_type_bytes(fold->op->left[k]->type) < 4)
            return false;
    return statement->kind == GROUP_REDUCE && kernel->group_size % WARP == 0 && fold->segment <= WARP * WARP &&
           (fold->segment & (fold->segment - 1)) == 0;
}

/* The value that the lane `distance` away has. */
static ir_node *exchange(group_builder *b, ir_node *value, int distance)
{
    ir_graph *g = b->graph;
    ir_type moved = value->type == IR_BOOL ? IR_I32 : value->type == IR_INDEX ? IR_I64 : value->type;
    ir_node *lanes[IR_MAX_LANES];
    for (int lane = 0; lane < value->lanes; lane++) {
        ir_node *operands[] = {ir_cast(g, moved, ir_lane(g, value, lane)), ir_int(g, IR_I32, distance)};
        lanes[lane] = ir_cast(g, value->type, group_sub_group(b, SUB_GROUP_EXCHANGE, IR_XOR, operands, 2));
    }
    return value->lanes == 1 ? lanes[0] : ir_pack(g, lanes, value->lanes);
}

/* Both lanes of a pair keep the lower one's value on the left, so that they agree to the last bit. */
static void join_lanes(group_builder *b, const ir_operator *op, ir_node **values, int count)
{
    ir_graph *g = b->graph;
    ir_node **left = arena_array(g->pool, ir_node *, 2 * op->count), **right = left + op->count;
    for (int distance = 1; distance < count; distance *= 2) {
        ir_node *place = ir_mod(g, b->kernel->local_id, ir_index(g, 2 * (int64_t)distance));
        ir_node *is_lower = ir_lt(g, place, ir_index(g, distance));
        for (int k = 0; k < op->count; k++) {
            ir_node *other = exchange(b, values[k], distance);
            left[k] = ir_select(g, is_lower, values[k], other);
            right[k] = ir_select(g, is_lower, other, values[k]);
        }
        ir_node **joined = ir_join(g, op, left, right);
        for (int k = 0; k < op->count; k++)
            values[k] = ir_splat(g, joined[k], values[k]->lanes);
    }
}

/* Gives each lane the total of one of its segment's `warps`. */
static void share_totals(group_builder *b, ir_node **values, int count, int warps)
{
    ir_graph *g = b->graph;
    ir_node *item = b->kernel->local_id, *lanes = ir_step(g, IR_INDEX, values[0]->lanes);
    ir_node *leads = ir_lt(g, ir_mod(g, item, ir_index(g, WARP)), ir_index(g, 1));
    const group_buffer **totals = arena_array(g->pool, const group_buffer *, count);
    for (int k = 0; k < count; k++) {
        totals[k] = group_add_buffer(b, "totals", GROUP_LOCAL, values[k]->type, 2,
                                     (int64_t[]){b->kernel->group_size / WARP, values[k]->lanes});
        group_store(b, totals[k], (ir_node *[]){ir_floordiv(g, item, ir_index(g, WARP)), lanes}, leads, values[k]);
    }
    ir_node *first = ir_times(g, ir_floordiv(g, item, ir_index(g, (int64_t)warps * WARP)), warps);
    ir_node *place[] = {ir_add(g, first, ir_mod(g, item, ir_index(g, warps))), lanes};
    for (int k = 0; k < count; k++)
        values[k] = group_load(b, totals[k], place, NULL);
}

ir_node **collective_lower_by_warps(group_builder *b, const group_statement *statement)
{
    ir_graph *g = b->graph;
    const group_collective *fold = statement->collective;
    const ir_operator *op = fold->op;
    ir_node *counts = ir_lt(g, ir_mod(g, b->kernel->local_id, ir_index(g, fold->segment)), fold->width);
    ir_node **values = arena_array(g->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++)
        values[k] = ir_splat(g, ir_select(g, counts, fold->values.items[k], op->neutral[k]),
                             statement->results.items[0]->lanes);
    join_lanes(b, op, values, fold->segment < WARP ? fold->segment : WARP);
    if (fold->segment > WARP) {
        share_totals(b, values, op->count, fold->segment / WARP);
        join_lanes(b, op, values, fold->segment / WARP);
    }
    return values;
}
