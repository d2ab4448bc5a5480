/* A product of matrices is tiled as one operand for each side. Where a term multiplies the two sides and then goes on,
 * every step of the fold pays for the rest, so its factors are sorted into their sides:
 *
 *     sum(a[i, k] * b[k, j] * w[k] for k in K)        sum((a[i, k] * w[k]) * b[k, j] for k in K)
 *
 * Integers wrap, and may always be sorted. With floats, a[i, k] * w[k] might overflow or underflow where the plain
 * reading does not. A step before the product tests each such operand, and the plain spelling runs instead if one
 * fails.
 *
 * A divisor joins a side as a factor does. One factor or divisor that varies with both sides, but not with the fold,
 * moves out of the sum. The test then also holds the sides to sizes whose products and sums are all normal.
 *
 * A condition on one side, such as a convolution's padding, makes that side's operand 0, and so leaves the inner loop.
 * The test then finds that the other side is finite. */
#include "transform/normal.h"

#include <math.h>

enum { MOST_FACTORS = 8, MOST_RANGES = 16, SHORTEST_SIDE = 32, LONGEST_WINDOW = 32, MUCH_WORK = 1 << 24 };

typedef struct side {
    unsigned ranges; /* a bit for each of the step's that it varies with */
    ir_node *product;
    ir_node *mask;    /* the product counts as 0 where this fails */
    ir_node *is_safe; /* no partial product is infinite, NaN, or rounded below the normal numbers */
} side;

typedef struct factor {
    ir_node *value;
    ir_op op; /* IR_MUL or IR_DIV */
} factor;

typedef LIST(factor) factors;

typedef struct sorted_term {
    side sides[2];
    factor outside; /* its value is NULL if there is none */
    bool is_regrouped;
    ir_node *condition; /* the clauses of the fold's that are no side's mask */
} sorted_term;

static bool find_factors(call *c, ir_node *term, factors *found)
{
    if (found->count >= MOST_FACTORS || term->depth >= IR_MAX_DEPTH / 4)
        return false;
    if (term->op == IR_MUL)
        return find_factors(c, term->args[0], found) && find_factors(c, term->args[1], found);
    bool divides = ir_is_float_product(term);
    list_push(c->pool, found, divides ? (factor){term->args[1], IR_DIV} : (factor){term, IR_MUL});
    return !divides || find_factors(c, term->args[0], found);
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

static ir_node *is_zero(ir_graph *g, ir_node *value)
{
    return ir_eq(g, value, ir_float(g, value->type, 0));
}

static void multiply(ir_graph *g, side *own, factor by)
{
    ir_node *product = own->product ? ir_binary(g, by.op, own->product, by.value) : by.value;
    if (own->product && ir_type_is_float(product->type)) {
        ir_node *has_zero = ir_or(g, is_zero(g, own->product), is_zero(g, by.value));
        ir_node *is_exactly_zero = ir_and(g, has_zero, is_zero(g, product));
        own->is_safe = ir_and(g, own->is_safe, ir_or(g, ir_test_normal(g, product), is_exactly_zero));
    }
    own->product = product;
}

/* Whether the product of two such values is normal or 0, and 2^62 of those still have a finite sum. */
static ir_node *is_moderate(ir_graph *g, ir_node *value)
{
    bool is_single = value->type == IR_F32;
    ir_node *size = ir_unary(g, IR_ABS, value);
    ir_node *least = ir_float(g, value->type, ldexp(1, is_single ? -63 : -511));
    ir_node *most = ir_float(g, value->type, ldexp(1, is_single ? 32 : 480));
    return ir_or(g, is_zero(g, value), ir_and(g, ir_le(g, least, size), ir_le(g, size, most)));
}

/* Whether one side has enough points that the other lacks for a tile to reuse that other. */
static bool is_long(call *c, const step *work, unsigned ranges)
{
    double points = 1;
    for (int k = 0; k < work->ranges.count; k++)
        points *= ranges >> k & 1 ? call_estimate_points(c, &work->ranges.items[k], 1) : 1;
    return ranges && points >= SHORTEST_SIDE;
}

/* The ranges of each side are those of the widest factors that vary with the fold. */
static void find_sides(call *c, const step *work, const ir_fold *fold, const factors *all, side *sides)
{
    for (int k = 0; k < 2; k++) {
        sides[k] = (side){.mask = ir_bool(c->graph, true), .is_safe = ir_bool(c->graph, true)};
        list_each (each, *all) {
            unsigned own = ranges_of(c, work, each->value);
            if (each->op == IR_MUL && step_varies(c, each->value, fold->ranges.items, fold->ranges.count) &&
                is_within(sides[k].ranges, own) && !(k && is_within(own, sides[0].ranges)))
                sides[k].ranges = own;
        }
    }
}

/* Returns false unless the factors of a term fall into two sides. */
static bool sort_factors(call *c, const step *work, const ir_fold *fold, ir_node *term, sorted_term *sorted)
{
    factors all = {0};
    side *sides = sorted->sides;
    if (!find_factors(c, term, &all) || all.count < 2)
        return false;
    find_sides(c, work, fold, &all, sides);
    if (!is_long(c, work, sides[0].ranges & ~sides[1].ranges) || !is_long(c, work, sides[1].ranges & ~sides[0].ranges))
        return false;
    unsigned ranges = ranges_of(c, work, term), first = ranges_of(c, work, term->args[0]),
             second = ranges_of(c, work, term->args[1]);
    sorted->is_regrouped = first == ranges || second == ranges;
    if (!sorted->is_regrouped) {
        sides[0].product = term->args[first != sides[0].ranges];
        sides[1].product = term->args[first == sides[0].ranges];
        return term->op == IR_MUL && (first == sides[0].ranges ? second : first) == sides[1].ranges;
    }
    for (int divides = 0; divides < 2; divides++) {
        list_each (each, all) {
            unsigned own = ranges_of(c, work, each->value);
            if ((each->op == IR_DIV) != divides)
                continue;
            if (is_within(own, sides[0].ranges) || is_within(own, sides[1].ranges))
                multiply(c->graph, &sides[!is_within(own, sides[0].ranges)], *each);
            else if (!sorted->outside.value && ir_type_is_float(term->type) &&
                     !step_varies(c, each->value, fold->ranges.items, fold->ranges.count))
                sorted->outside = *each;
            else
                return false;
        }
    }
    return true;
}

/* Whether a clause leaves out scattered terms. One that bounds a long range, or tests a remainder, will leave out whole
 * tiles or residues, which is better. */
static bool is_mask(call *c, const ir_fold *fold, ir_node *clause)
{
    if (nodes_of(c, clause, IR_READ).count)
        return clause->op != IR_LT || clause->args[0]->type != IR_INDEX;
    list_each (range, fold->ranges)
        if (ir_depends(c->graph, clause, range->index) && call_estimate_points(c, range, 1) > LONGEST_WINDOW)
            return false;
    return step_varies(c, clause, fold->ranges.items, fold->ranges.count) && !nodes_of(c, clause, IR_MOD).count;
}

static void sort_clauses(call *c, const step *work, const ir_fold *fold, sorted_term *sorted)
{
    ir_graph *g = c->graph;
    ir_nodes clauses = {0};
    ir_clauses(g, fold->condition, &clauses);
    sorted->condition = ir_bool(g, true);
    list_each (clause, clauses) {
        unsigned ranges = ranges_of(c, work, *clause);
        side *own = &sorted->sides[!is_within(ranges, sorted->sides[0].ranges)];
        ir_node **into =
            ranges && is_within(ranges, own->ranges) && is_mask(c, fold, *clause) ? &own->mask : &sorted->condition;
        *into = ir_and(g, *into, *clause);
    }
}

/* A read outside its array is 0 already. */
static ir_node *masked_product(call *c, const side *own)
{
    ir_graph *g = c->graph;
    ir_node *product = own->product;
    const ir_facts *inside =
        product->op == IR_READ ? ir_assume(g, NULL, step_array_contains(c, product->ref, product->args)) : NULL;
    return ir_select(g, ir_simplify(g, inside, own->mask), product, ir_int(g, product->type, 0));
}

/* 1 if a test holds wherever the product could use it, and else 0. */
static ir_node *holds_everywhere(call *c, const step *work, const ir_fold *fold, ir_node *test)
{
    ir_graph *g = c->graph;
    ir_node *safe = ir_cast(g, IR_I32, test);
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

/* 1 if the sorted term may stand for the plain one, and else 0. */
static ir_node *is_safe(call *c, const step *work, const ir_fold *fold, const sorted_term *sorted)
{
    ir_graph *g = c->graph;
    ir_node *outside = sorted->outside.value;
    ir_node *safe = holds_everywhere(c, work, fold, outside ? ir_test_normal(g, outside) : ir_bool(g, true));
    for (const side *own = sorted->sides; own < sorted->sides + 2; own++) {
        ir_node *test = outside ? ir_and(g, own->is_safe, is_moderate(g, own->product)) : own->is_safe;
        if (!ir_is_true(sorted->sides[own == sorted->sides].mask))
            test =
                ir_and(g, test, ir_lt(g, ir_unary(g, IR_ABS, own->product), ir_float(g, own->product->type, INFINITY)));
        safe = ir_min(g, safe, holds_everywhere(c, work, fold, test));
    }
    return safe;
}

/* Puts the sorted term in the place of the fold's own. Adding 0 keeps an empty sum from taking a factor's sign. */
static void put_sorted(call *c, step *work, ir_node *node, const sorted_term *sorted)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node);
    fold.values[0] = ir_cast(g, fold.values[0]->type,
                             ir_mul(g, masked_product(c, sorted->sides), masked_product(c, sorted->sides + 1)));
    fold.condition = sorted->condition;
    ir_node *sum = ir_part(g, ir_fold_node(g, &fold), 0);
    if (sorted->outside.value)
        sum = ir_add(g, ir_binary(g, sorted->outside.op, sum, sorted->outside.value), ir_float(g, sum->type, 0));
    step_replace(c, work, ir_part(g, node, 0), sum);
}

static void push_sorted(call *c, step *work, steps *block)
{
    ir_graph *g = c->graph;
    bool is_nest = work->kind == IR_ASSIGN && work->ranges.count >= 2 && work->ranges.count <= MOST_RANGES &&
                   !work->may_collide && !step_needs_plain_nest(c, work);
    ir_nodes folds = is_nest ? step_nodes_of(c, work, IR_FOLD) : (ir_nodes){0};
    ir_fold fold = folds.count == 1 ? ir_fold_of(c->pool, folds.items[0]) : (ir_fold){0};
    sorted_term sorted = {0};
    list_push(c->pool, block, work);
    if (!fold.op || fold.op->count != 1 || step_simple_join(fold.op, 0) != IR_ADD ||
        step_nodes_of(c, work, IR_LOOP).count || !step_ranges_are_plain(c, &fold.ranges))
        return;
    ir_node *term = fold.values[0];
    bool is_float = ir_type_is_float(term->type);
    term = !is_float && term->op == IR_CAST && term->args[0]->type == IR_I32 ? term->args[0] : term;
    if (!sort_factors(c, work, &fold, term, &sorted))
        return;
    sort_clauses(c, work, &fold, &sorted);
    bool has_masks = !ir_is_true(sorted.sides[0].mask) || !ir_is_true(sorted.sides[1].mask);
    if ((!sorted.is_regrouped && !has_masks) ||
        (is_float && ((sorted.is_regrouped && !step_may_regroup(c, work)) || step_total_cost(c, work) < MUCH_WORK)))
        return;
    step *plain = step_copy(c, work);
    put_sorted(c, work, folds.items[0], &sorted);
    work->is_recut = plain->is_recut = true;
    if (!is_float)
        return;

    step *test = step_over_array(c, step_array_create(c, "is_safe", IR_I32, NULL, 0), work, "test");
    step_store *flag = test->stores.items;
    flag->value = is_safe(c, work, &fold, &sorted);
    ir_node *passed = ir_lt(g, ir_index(g, 0), ir_cast(g, IR_INDEX, step_read(c, flag->array, flag->subscripts)));
    work->condition = ir_and(g, passed, work->condition);
    plain->condition = ir_and(g, ir_not(g, passed), plain->condition);
    plain->role = "plain";
    block->items[block->count - 1] = test;
    list_push(c->pool, block, work);
    list_push(c->pool, block, plain);
    call_explain(c, "line %d has its factors sorted, unless a test finds that they are too large or too small",
                 work->line);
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
