/* A product of matrices is tiled as one operand for each side. Where a term multiplies the two sides and then goes on,
 * every step of the fold pays for the rest, so its factors are sorted into their sides:
 *
 *     sum(a[i, k] * b[k, j] * w[k] for k in K)        sum((a[i, k] * w[k]) * b[k, j] for k in K)
 *
 * Integers wrap, and may always be sorted. With floats, a[i, k] * w[k] might overflow or underflow where the plain
 * reading does not. A step before the product tests each such operand, and the plain spelling runs instead if one
 * fails. */
#include "transform/normal.h"

#include <float.h>

enum { MOST_FACTORS = 8, MOST_RANGES = 16, SHORTEST_SIDE = 32, MUCH_WORK = 1 << 24 };

typedef struct side {
    unsigned ranges; /* a bit for each of the step's that it varies with */
    ir_node *product;
    ir_node *is_safe; /* no partial product is infinite, NaN, or rounded below the normal numbers */
} side;

static bool find_factors(call *c, ir_node *term, ir_nodes *factors)
{
    if (term->op == IR_MUL && factors->count < MOST_FACTORS && term->depth < IR_MAX_DEPTH / 4)
        return find_factors(c, term->args[0], factors) && find_factors(c, term->args[1], factors);
    list_push(c->pool, factors, term);
    return factors->count <= MOST_FACTORS;
}

static unsigned ranges_of(call *c, const step *work, const ir_node *node)
{
    unsigned ranges = 0;
    for (int k = 0; k < work->ranges.count; k++)
        ranges |= (unsigned)ir_depends(c->graph, node, work->ranges.items[k].index) << k;
    return ranges;
}

static bool is_within(unsigned some, unsigned all)
{
    return !(some & ~all);
}

static void multiply(ir_graph *g, side *own, ir_node *factor)
{
    ir_node *product = own->product ? ir_mul(g, own->product, factor) : factor;
    if (own->product && ir_type_is_float(factor->type)) {
        bool is_single = factor->type == IR_F32;
        ir_node *size = ir_unary(g, IR_ABS, product), *zero = ir_float(g, factor->type, 0);
        ir_node *is_exact = ir_or(g, ir_eq(g, own->product, zero), ir_eq(g, factor, zero));
        ir_node *is_normal = ir_le(g, ir_float(g, factor->type, is_single ? FLT_MIN : DBL_MIN), size);
        ir_node *is_finite = ir_le(g, size, ir_float(g, factor->type, is_single ? FLT_MAX : DBL_MAX));
        own->is_safe = ir_and(g, own->is_safe, ir_and(g, is_finite, ir_or(g, is_normal, is_exact)));
    }
    own->product = product;
}

/* Whether one side has enough points that the other lacks for a tile to reuse that other. */
static bool is_long(call *c, const step *work, unsigned ranges)
{
    double points = 1;
    for (int k = 0; k < work->ranges.count; k++)
        points *= ranges >> k & 1 ? call_estimate_points(c, &work->ranges.items[k], 1) : 1;
    return ranges && points >= SHORTEST_SIDE;
}

/* Returns false unless the factors of a term fall into two sides, and are not so already. */
static bool sort_factors(call *c, const step *work, ir_node *term, side *sides)
{
    ir_nodes factors = {0};
    if (!find_factors(c, term, &factors) || factors.count < 3)
        return false;
    for (int k = 0; k < 2; k++) {
        sides[k] = (side){.is_safe = ir_bool(c->graph, true)};
        list_each (factor, factors) {
            unsigned own = ranges_of(c, work, *factor);
            if (is_within(sides[k].ranges, own) && !(k && is_within(own, sides[0].ranges)))
                sides[k].ranges = own;
        }
    }
    list_each (factor, factors) {
        unsigned own = ranges_of(c, work, *factor);
        if (!is_within(own, sides[0].ranges) && !is_within(own, sides[1].ranges))
            return false;
        multiply(c->graph, &sides[!is_within(own, sides[0].ranges)], *factor);
    }
    unsigned all = ranges_of(c, work, term);
    return (ranges_of(c, work, term->args[0]) == all || ranges_of(c, work, term->args[1]) == all) &&
           is_long(c, work, sides[0].ranges & ~sides[1].ranges) && is_long(c, work, sides[1].ranges & ~sides[0].ranges);
}

/* 1 if a side is safe wherever the product could use it, and else 0. */
static ir_node *is_safe_everywhere(call *c, const step *work, const ir_fold *fold, const side *own)
{
    ir_graph *g = c->graph;
    ir_node *safe = ir_cast(g, IR_I32, own->is_safe);
    ir_fold all = {ir_operator_simple(g, "min", (ir_op[]){IR_MIN}, (ir_type[]){IR_I32}, 1), .values = &safe};
    ir_map renamed = {.pool = c->pool};
    for (int k = 0; k < work->ranges.count + fold->ranges.count; k++) {
        const ir_range *range =
            k < work->ranges.count ? &work->ranges.items[k] : &fold->ranges.items[k - work->ranges.count];
        if (!ir_depends(g, safe, range->index))
            continue;
        ir_range copy = step_range(c, range->index->name, range->lo, range->hi);
        list_push(c->pool, &all.ranges, copy);
        ir_map_put(&renamed, range->index, copy.index);
    }
    safe = ir_substitute(g, safe, &renamed);
    return all.ranges.count ? ir_part(g, ir_fold_node(g, &all), 0) : safe;
}

static void push_sorted(call *c, step *work, steps *block)
{
    ir_graph *g = c->graph;
    bool is_nest = work->kind == IR_ASSIGN && work->ranges.count >= 2 && work->ranges.count <= MOST_RANGES &&
                   !work->may_collide && !step_needs_plain_nest(c, work);
    ir_nodes folds = is_nest ? step_nodes_of(c, work, IR_FOLD) : (ir_nodes){0};
    ir_fold fold = folds.count == 1 ? ir_fold_of(c->pool, folds.items[0]) : (ir_fold){0};
    side sides[2];
    list_push(c->pool, block, work);
    if (!fold.op || fold.op->count != 1 || step_simple_join(fold.op, 0) != IR_ADD ||
        step_nodes_of(c, work, IR_LOOP).count || !step_ranges_are_plain(c, &fold.ranges))
        return;
    ir_node *term = fold.values[0];
    bool is_float = ir_type_is_float(term->type);
    term = !is_float && term->op == IR_CAST && term->args[0]->type == IR_I32 ? term->args[0] : term;
    if (!sort_factors(c, work, term, sides) ||
        (is_float &&
         (work->keeps_grouping || c->request->kernel->keeps_grouping || step_total_cost(c, work) < MUCH_WORK)))
        return;
    step *plain = step_copy(c, work);
    fold.values[0] = ir_cast(g, fold.values[0]->type, ir_mul(g, sides[0].product, sides[1].product));
    step_replace(c, work, folds.items[0], ir_fold_node(g, &fold));
    work->is_recut = plain->is_recut = true;
    if (!is_float)
        return;

    step *test = step_over_array(c, step_array_create(c, "is_safe", IR_I32, NULL, 0), work, "test");
    step_store *flag = test->stores.items;
    flag->value =
        ir_min(g, is_safe_everywhere(c, work, &fold, &sides[0]), is_safe_everywhere(c, work, &fold, &sides[1]));
    ir_node *passed = ir_lt(g, ir_index(g, 0), ir_cast(g, IR_INDEX, step_read(c, flag->array, flag->subscripts)));
    work->condition = ir_and(g, passed, work->condition);
    plain->condition = ir_and(g, ir_not(g, passed), plain->condition);
    plain->role = "plain";
    block->items[block->count - 1] = test;
    list_push(c->pool, block, work);
    list_push(c->pool, block, plain);
    call_explain(c, "line %d has its factors sorted, unless a test finds that they overflow or underflow", work->line);
}

void steps_sort_factors(call *c, steps *block)
{
    steps sorted = {0};
    list_each (work, *block) {
        if ((*work)->kind == IR_REPEAT)
            steps_sort_factors(c, &(*work)->body);
        push_sorted(c, *work, &sorted);
    }
    *block = sorted;
}
