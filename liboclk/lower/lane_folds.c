/* A short fold in each lane, over data that are contiguous along the fold and far apart from lane to lane, as the
 * blocks of a quantised product are. Each lane's fold runs in vectors along itself. One transposing tree then joins the
 * lanes of all those vectors together, for the price of one join for each:
 *
 *     (a0 a1 a2 a3)  (b0 b1 b2 b3)  ...      (a0+a2 b0+b2 a1+a3 b1+b3)  ...      (a b c d) */
#include "lower/fill.h"
#include "lower/fold.h"

enum { MOST_VECTORS = 4, FEWEST_LANES = 4, LARGEST_SHUFFLED_STRIDE = 4 };

bool fold_is_short_row(call *c, ir_node *node, int lanes)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    const ir_range *range = fold.ranges.items;
    return fold.ranges.count == 1 && fold.op->commutative && ir_is_true(fold.condition) && ir_is_int(range->lo, 0) &&
           range->hi->op == IR_CONST && range->hi->value.i > 0 && range->hi->value.i % FEWEST_LANES == 0 &&
           range->hi->value.i > FEWEST_LANES && range->hi->value.i <= (int64_t)MOST_VECTORS * lanes &&
           !nodes_of(c, node, IR_PART).count && !step_operator_has_loop(c, fold.op) &&
           fill_stride(c, node, range->index) <= LARGEST_SHUFFLED_STRIDE;
}

/* Gives `own` one lane of each operand that does not vary with the fold's index. */
static void bind_lane(scope *own, scope *s, const ir_nodes *nodes, const ir_node *index, int lane)
{
    ir_graph *g = s->l->g;
    list_each (node, *nodes)
        for (int k = 0; k < (*node)->arg_count && ir_depends(g, *node, index); k++)
            if (!ir_depends(g, (*node)->args[k], index))
                scope_bind(own, (*node)->args[k], ir_lane(g, lower(s, (*node)->args[k]), lane));
}

static ir_node **fold_one_lane(scope *s, ir_node *node, int lane, int lanes)
{
    launch *l = s->l;
    ir_fold fold = ir_fold_of(l->c->pool, node);
    const ir_range *range = fold.ranges.items;
    ir_nodes nodes = {0};
    ir_collect(node, &(ir_map){.pool = l->c->pool}, &nodes);
    ir_node **so_far = lower_neutral(l, fold.op, lanes);
    for (int64_t at = 0; at < range->hi->value.i; at += lanes) {
        scope *own = scope_root(l);
        own->mask = s->mask ? ir_lane(l->g, s->mask, lane) : NULL;
        scope_bind(own, range->index, lower_lanes_from(l, ir_index(l->g, at), lanes));
        bind_lane(own, s, &nodes, range->index, lane);
        so_far = lower_accumulate(own, &fold, so_far, NULL);
    }
    return so_far;
}

/* Joins two tuples of vectors that each hold `width` folds' lanes in turn, into one that holds twice as many. Lanes
 * stay within their group of four for as long as they can, since those shuffles are the cheapest. */
static ir_node **join_pair(launch *l, const ir_operator *op, ir_node **const *pair, int width, int lanes)
{
    int span = width < 4 && lanes >= 4 ? 4 : 2 * width;
    ir_node **halves[2];
    for (int half = 0; half < 2; half++) {
        int64_t picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            int within = lane % span, run = within / width;
            picks[lane] = run % 2 * lanes + (lane - within) + half * span / 2 + run / 2 * width + within % width;
        }
        halves[half] = arena_array(l->c->pool, ir_node *, op->count);
        for (int k = 0; k < op->count; k++)
            halves[half][k] =
                ir_shuffle(l->g, ir_splat(l->g, pair[0][k], lanes), ir_splat(l->g, pair[1][k], lanes), picks, lanes);
    }
    return lower_join(l, op, halves[0], halves[1]);
}

/* The folds of `count` lanes from `first`, each in vectors of `width` lanes. Fewer than that are still to be joined. */
static ir_node **fold_lanes(scope *s, ir_node *node, int first, int count, int width)
{
    if (count == 1)
        return fold_one_lane(s, node, first, width);
    const ir_operator *op = node->ref;
    ir_node **pair[2];
    for (int half = 0; half < 2; half++)
        pair[half] = fold_lanes(s, node, first + half * count / 2, count / 2, width);
    if (count <= width)
        return join_pair(s->l, op, pair, count / 2, width);
    int64_t in_order[IR_MAX_LANES];
    for (int lane = 0; lane < count; lane++)
        in_order[lane] = lane;
    for (int k = 0; k < op->count; k++)
        pair[0][k] = ir_shuffle(s->l->g, ir_splat(s->l->g, pair[0][k], count / 2),
                                ir_splat(s->l->g, pair[1][k], count / 2), in_order, count);
    return pair[0];
}

bool lower_fold_by_lanes(scope *s, ir_node *node)
{
    launch *l = s->l;
    call *c = l->c;
    int lanes = lower_lanes_of(s, node);
    if (lanes == 1 || c->style != STYLE_CPU || !fold_is_short_row(c, node, lanes))
        return false;
    bool is_far = false;
    ir_nodes variables = step_free_variables(c, node);
    list_each (variable, variables)
        is_far |= lower(s, *variable)->lanes > 1 && fill_stride(c, node, *variable) > LARGEST_SHUFFLED_STRIDE;
    if (!is_far)
        return false;
    int width = lanes;
    while (node->args[2]->value.i % width)
        width /= 2;
    scope_bind_fold(s, node, fold_lanes(s, node, 0, lanes, width));
    return true;
}

ir_node **lower_join_transposed(launch *l, const ir_operator *op, ir_node ***folds, int count, int lanes)
{
    for (int width = 1; width < count; width *= 2)
        for (int first = 0; first < count; first += 2 * width)
            folds[first] = join_pair(l, op, (ir_node * *[]){folds[first], folds[first + width]}, width, lanes);
    ir_node **joined = folds[0];
    for (int half = lanes / 2; half >= count; half /= 2) {
        ir_node **halves[2];
        for (int upper = 0; upper < 2; upper++) {
            int64_t picks[IR_MAX_LANES];
            for (int lane = 0; lane < half; lane++)
                picks[lane] = upper * half + lane;
            halves[upper] = arena_array(l->c->pool, ir_node *, op->count);
            for (int k = 0; k < op->count; k++) {
                ir_node *whole = ir_splat(l->g, joined[k], 2 * half);
                halves[upper][k] = half > 1 ? ir_shuffle(l->g, whole, whole, picks, half) : ir_lane(l->g, whole, upper);
            }
        }
        joined = lower_join(l, op, halves[0], halves[1]);
    }
    return joined;
}
