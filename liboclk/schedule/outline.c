#include "schedule/outline.h"

#include "ir/value/index.h"
#include "lower/fill.h"
#include "lower/fold.h"
#include "lower/launch.h"
#include "schedule/chain/chain.h"

#include <math.h>

enum {
    CHEAP_FOLD = 32,     /* points: cheaper to repeat than to keep */
    SMALL_WORK = 1 << 16 /* points that are not worth spreading over the device */
};

ir_ranges step_ranges_of(call *c, const step *work, const ir_node *node)
{
    ir_ranges own = {0};
    list_each (range, work->ranges)
        if (ir_depends(c->graph, node, range->index))
            list_push(c->pool, &own, *range);
    return own;
}

int step_row_ranges(call *c, step *work)
{
    ir_nodes folds = step_outer_folds(c, work);
    int count = 0;
    list_each (fold, folds)
        for (int k = count; k < work->ranges.count; k++)
            if (ir_depends(c->graph, *fold, work->ranges.items[k].index))
                count = k + 1;
    return count;
}

static step *step_of_ranges(call *c, const step *from, const ir_ranges *ranges)
{
    step *work = step_beside(c, from, "fold");
    list_each (range, *ranges)
        list_push(c->pool, &work->ranges, *range);
    return work;
}

ir_node *step_add_scratch_store(call *c, step *work, const char *name, ir_node *value)
{
    ir_graph *g = c->graph;
    ir_node *position = ir_index(g, 0);
    list_each (range, work->ranges)
        position = ir_add(g, ir_mul(g, position, range->hi), range->index);
    ir_node *points = ranges_points(g, work->ranges.items, work->ranges.count);
    const step_array *array = step_array_create(c, name, value->type, &points, 1);
    list_push(c->pool, &work->stores, step_flat_store(c, array, &position, value));
    return step_fetch(c, array, &position, ir_bool(g, true));
}

stored_fold step_store_fold(call *c, const step *from, ir_node *fold, const ir_ranges *ranges)
{
    const ir_operator *op = fold->ref;
    stored_fold stored = {step_of_ranges(c, from, ranges), arena_array(c->pool, ir_node *, op->count)};
    for (int k = 0; k < op->count; k++)
        stored.parts[k] = step_add_scratch_store(c, stored.work, "folded", ir_part(c->graph, fold, k));
    return stored;
}

step *step_store_value(call *c, step *work, ir_node *value, const char *name, const ir_ranges *ranges)
{
    step *earlier = step_of_ranges(c, work, ranges);
    ir_map replaced = {.pool = c->pool};
    ir_map_put(&replaced, value, step_add_scratch_store(c, earlier, name, value));
    step_substitute(c, work, &replaced);
    return earlier;
}

static void replace_parts(call *c, step *work, ir_node *fold, ir_node *const *parts)
{
    ir_map replaced = {.pool = c->pool};
    for (int k = 0; k < ((const ir_operator *)fold->ref)->count; k++)
        ir_map_put(&replaced, ir_part(c->graph, fold, k), parts[k]);
    step_substitute(c, work, &replaced);
}

const ir_range *step_split_range(call *c, const ir_fold *fold)
{
    const ir_range *best = NULL;
    list_each (range, fold->ranges) {
        bool longer = !best || call_estimate_points(c, range, 1) > SPLIT_UNIT * call_estimate_points(c, best, 1);
        if (longer && step_range_is_plain(c, range))
            best = range;
        if (!fold->op->commutative)
            break;
    }
    return best;
}

step *step_split_fold(call *c, step *work, ir_node *node, int64_t splits)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_range *cut = fold.ranges.items + (step_split_range(c, &fold) - fold.ranges.items);
    ir_range split = step_range(c, "split", ir_index(g, 0), ir_index(g, splits));
    bool innermost = cut == fold.ranges.items + fold.ranges.count - 1;
    ir_node *length = index_round_up(g, ir_ceildiv(g, cut->hi, split.hi), innermost ? SPLIT_UNIT : 1);
    cut->lo = ir_mul(g, split.index, length);
    cut->hi = ir_min(g, cut->hi, ir_add(g, cut->lo, length));

    ir_ranges ranges = {0};
    ir_ranges own = step_ranges_of(c, work, node);
    list_push(c->pool, &ranges, split);
    list_each (range, own)
        list_push(c->pool, &ranges, *range);
    stored_fold stored = step_store_fold(c, work, ir_fold_node(g, &fold), &ranges);

    ir_fold total = {fold.op, {.items = &split, .count = 1}, NULL, stored.parts};
    ir_node *joined = ir_fold_node(g, &total);
    ir_node **parts = arena_array(c->pool, ir_node *, fold.op->count);
    for (int k = 0; k < fold.op->count; k++)
        parts[k] = ir_part(g, joined, k);
    replace_parts(c, work, node, parts);
    call_explain(c, "  the fold is split %lld ways", (long long)splits);
    return stored.work;
}

static double fold_points(call *c, const ir_node *node)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    return call_estimate_points(c, fold.ranges.items, fold.ranges.count);
}

step *step_of_fold(call *c, const step *work, ir_node *fold, const ir_ranges *ranges)
{
    step *alone = step_of_ranges(c, work, ranges);
    step_store store = {.offset = ir_index(c->graph, 0), .gate = alone->condition, .value = ir_part(c->graph, fold, 0)};
    list_push(c->pool, &alone->stores, store);
    return alone;
}

/* Whether a step of this fold alone would be a chain. */
static bool holds_product(call *c, step *work, ir_node *fold, const ir_ranges *ranges)
{
    if (!chain_pays(c, step_of_fold(c, work, fold, ranges)))
        return false;
    /* Version 1.0 fused only the simplest, and only on a CPU. */
    work->is_recut |= c->target->is_gpu || nodes_of(c, fold, IR_FOLD).count > 2 ||
                      !step_range_is_plain(c, ir_fold_of(c->pool, fold).ranges.items);
    return true;
}

/* Whether a step of this fold alone would be a contraction that reuses its reads. */
static bool is_product(call *c, const step *work, ir_node *fold, const ir_ranges *ranges)
{
    if (ranges->count < 2)
        return false;
    step *alone = step_of_fold(c, work, fold, ranges);
    for (int position = 0; position < ranges->count; position++) {
        contraction form;
        if (!contraction_analyse(c, alone, position, false, &form) && form.node == fold &&
            contraction_has_reuse(c, &form))
            return true;
    }
    return false;
}

/* Whether the fold can be a phase of a row kernel: computed once for each value of the step's leading ranges. */
static bool is_row_phase(call *c, step *work, ir_node *fold, const ir_ranges *own)
{
    if (own->count != step_row_ranges(c, work) || step_needs_plain_nest(c, work))
        return false;
    double rows = call_estimate_points(c, own->items, own->count);
    double points = call_estimate_points(c, work->ranges.items, work->ranges.count) + rows * fold_points(c, fold);
    if (points <= SMALL_WORK)
        return true;
    return rows >= c->target->compute_units && fold_runs_in_vectors(c, fold);
}

static bool uses_all_others(call *c, const ir_nodes *folds, ir_node *fold)
{
    list_each (other, *folds)
        if (!step_uses_fold(c, fold, *other))
            return false;
    return true;
}

static const char *reason_to_outline(call *c, step *work, const ir_nodes *folds, int position, const ir_ranges *own)
{
    ir_node *fold = folds->items[position];
    bool everywhere = own->count == work->ranges.count && !step_needs_plain_nest(c, work);
    if (step_scan_index(c, work, fold))
        return everywhere && uses_all_others(c, folds, fold) ? NULL : "a scan needs a step to itself";
    if (fold_points(c, fold) <= CHEAP_FOLD && !nodes_of(c, fold, IR_LOOP).count &&
        nodes_of(c, fold, IR_FOLD).count == 1)
        return NULL;
    list_each (other, *folds)
        if (step_scan_index(c, work, *other) && step_uses_fold(c, *other, fold))
            return "a scan would compute it for each term";
    if (holds_product(c, work, fold, own))
        return everywhere && folds->count == 1 && !step_nodes_of(c, work, IR_LOOP).count
                   ? NULL
                   : "a product needs a step to itself";
    if (is_product(c, work, fold, own))
        return everywhere && position == folds->count - 1 ? NULL : "a product needs a step to itself";
    if (own->count < work->ranges.count)
        return is_row_phase(c, work, fold, own) ? NULL : "the fold is the same at many points";
    bool few_rows = call_estimate_points(c, own->items, own->count) < c->target->compute_units;
    if (few_rows && position < folds->count - 1 && fold_points(c, fold) > SMALL_WORK)
        return "a long fold with few results is spread over the device";
    if (position < folds->count - 1 && !fold_runs_in_vectors(c, fold) &&
        ir_depends(c->graph, folds->items[folds->count - 1], ir_fold_of(c->pool, fold).ranges.items[0].index) &&
        call_estimate_points(c, own->items, own->count) * fold_points(c, fold) > SMALL_WORK)
        return "it reads down columns, which a later fold reads again";
    return NULL;
}

double step_operand_bytes(call *c)
{
    const compile_request *request = c->request;
    double bytes = 0;
    list_each (parameter, request->kernel->parameters) {
        const ir_array *array = parameter->array;
        double own = array ? ir_type_bytes(array->type) : 0;
        for (int axis = 0; array && axis < array->rank; axis++)
            own *= (double)ir_formula_run(array->extent_formulas[axis], c->class_slots).i;
        bytes += own;
    }
    return bytes;
}

/* The ranges that an inner fold varies with, as plain ones: a triangle becomes its square. `placed` gets the new
 * indices, and `back` their values in the old. Returns false if that cannot be done. */
static bool square_ranges(call *c, const ir_ranges *around, ir_ranges *own, ir_map *placed, ir_map *back)
{
    ir_graph *g = c->graph;
    list_each (range, *own) {
        if (step_range_is_plain(c, range))
            continue;
        ir_node *lo = step_bound(c, range->lo, around, false), *hi = step_bound(c, range->hi, around, true);
        if (!lo || !hi || ir_is_wild(lo) || ir_is_wild(hi) || !call_is_uniform(c, lo))
            return false;
        ir_range square =
            step_range(c, range->index->name, ir_index(g, 0), ir_max(g, ir_sub(g, hi, lo), ir_index(g, 0)));
        if (!step_range_is_plain(c, &square))
            return false;
        ir_map_put(placed, range->index, ir_add(g, square.index, lo));
        ir_map_put(back, square.index, ir_sub(g, range->index, lo));
        *range = square;
    }
    return true;
}

/* Puts the ranges in the order of the fold's reads, so that vectors run along both those and its results. */
static void order_as_read(call *c, ir_node *fold, ir_ranges *own)
{
    const ir_range *along = step_scan_index(c, &(step){.ranges = *own}, fold);
    int64_t *strides = arena_array(c->pool, int64_t, own->count);
    for (int k = 0; k < own->count; k++)
        strides[k] = fill_stride(c, fold, &own->items[k] == along ? fold->args[0] : own->items[k].index);
    ranges_sort_by_falling_keys(own, strides);
}

/* Whether a fold would be computed so many times over that storing its results pays. */
static bool is_repeated(call *c, ir_node *fold, const ir_ranges *around, const ir_ranges *own)
{
    enum { FEWEST_REPEATS = 4 };
    double results = 1, repeats = 1;
    list_each (range, *around) /* the typical row of a small triangle may be empty */
        *(step_range_position(own, range->index) >= 0 ? &results : &repeats) *=
            fmax(call_estimate_points(c, range, 1), 1);
    double work = nodes_of(c, fold, IR_PART).count ? fmax(fold_points(c, fold), CHEAP_FOLD) : fold_points(c, fold);
    return work > CHEAP_FOLD / 4.0 && results * repeats * work > SMALL_WORK && repeats >= FEWEST_REPEATS;
}

/* A fold inside another gets scratch if it is a scan, or does not vary with some ranges around it, or is a product as
 * in a nearest-neighbour search. Returns the step that computes it, and puts the reads of its parts in `replaced`; or
 * NULL. */
static step *outline_inner_fold(call *c, step *work, const step_nesting *nesting, ir_node *node, ir_map *replaced)
{
    enum { AFFORDABLE_BYTES = 256 << 20 };
    ir_nodes variables = step_free_variables(c, node);
    ir_ranges around = nesting_ranges_around(c, nesting, node), own = {0};
    list_each (range, work->ranges)
        if (nodes_contain(&variables, range->index))
            list_push(c->pool, &own, *range);
    int depth = 0; /* of folds around it */
    const ir_node *outermost = NULL;
    list_each (range, around) {
        const ir_node *binder = ir_map_get(&nesting->binders, range->index);
        if (binder && binder->op == IR_LOOP)
            return NULL;
        depth += binder && binder != outermost;
        outermost = outermost ? outermost : binder;
        if (binder && nodes_contain(&variables, range->index))
            list_push(c->pool, &own, *range);
    }
    const ir_operator *op = node->ref;
    double bytes = call_estimate_points(c, own.items, own.count) * op->count * ir_type_bytes(op->left[0]->type);
    bool is_simple = depth == 1 && step_ranges_are_plain(c, &own) && nodes_of(c, node, IR_FOLD).count == 1;
    if (is_simple && !step_scan_index(c, work, node))
        is_simple = fold_points(c, node) > CHEAP_FOLD / 4.0 && bytes * 2 <= step_operand_bytes(c) &&
                    is_product(c, work, node, &own);
    ir_map placed = {.pool = c->pool}, back = {.pool = c->pool};
    if (!is_simple) {
        bool is_scan = step_scan_index(c, &(step){.ranges = own}, node) && fold_points(c, node) > CHEAP_FOLD / 4.0;
        if (!(is_scan || is_repeated(c, node, &around, &own)) ||
            bytes > fmax(4 * step_operand_bytes(c), AFFORDABLE_BYTES) ||
            !square_ranges(c, &around, &own, &placed, &back))
            return NULL;
        work->is_recut = true;
    }
    call_explain(c, "line %d: a fold inside another gets scratch, %s", work->line,
                 is_simple ? "to run as a product or a scan" : "so that it is computed once");
    ir_node *fold = ir_substitute(c->graph, ir_substitute(c->graph, node, replaced), &placed);
    if (!is_simple)
        order_as_read(c, fold, &own);
    stored_fold stored = step_store_fold(c, work, fold, &own);
    for (int k = 0; k < op->count; k++)
        ir_map_put(replaced, ir_part(c->graph, node, k), ir_substitute(c->graph, stored.parts[k], &back));
    return stored.work;
}

/* Takes out all the folds inside `outer` that need it, innermost first, and returns whether there were any. */
static bool outline_inner_folds(call *c, step *work, const step_nesting *nesting, ir_node *outer, steps *block)
{
    ir_nodes folds = nodes_of(c, outer, IR_FOLD);
    ir_map replaced = {.pool = c->pool};
    list_each (fold, folds) {
        step *earlier =
            nesting_is_inner(c, nesting, *fold) ? outline_inner_fold(c, work, nesting, *fold, &replaced) : NULL;
        if (earlier)
            step_outline_folds(c, earlier, block);
    }
    if (replaced.count)
        step_substitute(c, work, &replaced);
    return replaced.count > 0;
}

/* A fold over all the results of a product, such as the norm of a residual, takes one of its ranges first. */
static step *outline_one_range(call *c, step *work, ir_node *node)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    if (fold.ranges.count < 2 || nodes_of(c, node, IR_FOLD).count != 2 || !step_ranges_are_plain(c, &fold.ranges))
        return NULL;
    /* Vectors run along a range that is left, and the last is usually the contiguous one. */
    ir_range *taken = &fold.ranges.items[fold.op->commutative ? 0 : fold.ranges.count - 1];
    ir_fold first = {fold.op, {.items = taken, .count = 1}, fold.condition, fold.values};
    ir_fold rest = {fold.op,
                    .ranges = {.items = fold.ranges.items + fold.op->commutative, .count = fold.ranges.count - 1}};
    ir_node *partial = ir_fold_node(c->graph, &first);
    ir_ranges kept = step_ranges_of(c, work, node);
    list_each (range, rest.ranges)
        list_push(c->pool, &kept, *range);
    if (!holds_product(c, work, partial, &kept))
        return NULL;
    call_explain(c, "line %d: a fold over a product takes one range first, into scratch", work->line);
    stored_fold stored = step_store_fold(c, work, partial, &kept);
    rest.values = stored.parts;
    ir_map replaced = {.pool = c->pool};
    ir_map_put(&replaced, node, ir_fold_node(c->graph, &rest));
    step_substitute(c, work, &replaced);
    return stored.work;
}

static bool outline_something(call *c, step *work, steps *block)
{
    ir_nodes folds = step_outer_folds(c, work);
    if (chain_pays(c, work)) {
        work->is_recut |= folds.count > 1 || !holds_product(c, work, folds.items[0], &work->ranges);
        return false;
    }
    work->is_chain = false;
    step_nesting nesting = folds.count ? step_find_nesting(c, work) : (step_nesting){0};
    for (int k = 0; k < folds.count; k++) {
        ir_node *fold = folds.items[k];
        ir_ranges own = step_ranges_of(c, work, fold);
        step *earlier = outline_one_range(c, work, fold);
        if (!earlier && !holds_product(c, work, fold, &own) && outline_inner_folds(c, work, &nesting, fold, block))
            return true;
        const char *reason =
            !earlier && step_ranges_are_plain(c, &own) ? reason_to_outline(c, work, &folds, k, &own) : NULL;
        if (reason) {
            call_explain(c, "line %d: a fold gets scratch, since %s", work->line, reason);
            stored_fold stored = step_store_fold(c, work, fold, &own);
            replace_parts(c, work, fold, stored.parts);
            earlier = stored.work;
        }
        if (earlier) {
            step_outline_folds(c, earlier, block);
            return true;
        }
    }
    return false;
}

void step_outline_folds(call *c, step *work, steps *block)
{
    int first = block->count;
    while (outline_something(c, work, block)) {
    }
    for (int k = first; k < block->count; k++)
        work->is_recut |= block->items[k]->is_recut;
    list_push(c->pool, block, work);
}
