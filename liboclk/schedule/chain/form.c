#include "schedule/chain/form.h"

#include "schedule/outline.h"
#include "transform/normal.h"

#include <string.h>

enum { MOST_FOLDS = 64, MOST_ROW_FOLDS = 12, MOST_PRODUCTS = 4, MOST_PARTS = 8, SHORT_FOLD = 8 };

typedef struct analysis {
    call *c;
    chain *form;
    bool launches;
    ir_nodes row_folds, products; /* as the step has them */
    ir_map results;               /* from a part of a row fold to what it is in the chain */
    ir_map renamed;               /* within the row fold at hand */
    ir_ranges indices;            /* of inner folds: one for all the copies of each */
    LIST(const ir_operator *) operators;
    ir_map stored; /* from a fold with a launch of its own to the reads of its parts */
} analysis;

static bool is_free_in(call *c, ir_node *node, const ir_node *index)
{
    ir_nodes variables = step_free_variables(c, node);
    return nodes_contain(&variables, index);
}

/* Whether a fold reuses its reads across these two indices. */
static bool is_product_of(call *c, ir_node *fold, const ir_node *key, const ir_node *query)
{
    if (!is_free_in(c, fold, key) || !is_free_in(c, fold, query))
        return false;
    ir_nodes fetches = nodes_of(c, fold, IR_FETCH);
    list_each (fetch, fetches)
        if (ir_depends(c->graph, *fetch, key) && ir_depends(c->graph, *fetch, query))
            return false;
    return true;
}

/* Finds the folds of one range that hold a product of it and this query. A scan is none: it would become quadratic. */
static void find_row_folds(analysis *a, const ir_nodes *folds, const ir_node *query)
{
    call *c = a->c;
    a->row_folds.count = a->products.count = 0;
    list_each (outer, *folds) {
        ir_nodes inner = (*outer)->value.i == 1 ? nodes_of(c, *outer, IR_FOLD) : (ir_nodes){0};
        int before = a->products.count;
        list_each (fold, inner)
            if (is_product_of(c, *fold, (*outer)->args[0], query) && !step_scan_index(c, a->form->work, *fold))
                list_push(c->pool, &a->products, *fold);
        if (a->products.count > before)
            list_push(c->pool, &a->row_folds, *outer);
    }
}

static bool any_uses(call *c, const ir_nodes *nodes, const ir_node *index)
{
    list_each (node, *nodes)
        if (is_free_in(c, *node, index))
            return true;
    return false;
}

/* The queries are the longest index that will do. */
static const char *find_sides(analysis *a, const ir_nodes *folds)
{
    call *c = a->c;
    chain *form = a->form;
    const ir_ranges *ranges = &form->work->ranges;
    list_each (range, *ranges) {
        find_row_folds(a, folds, range->index);
        if (a->row_folds.count &&
            (!form->query.index || call_estimate_points(c, range, 1) >= call_estimate_points(c, &form->query, 1)))
            form->query = *range;
    }
    if (!form->query.index)
        return "no fold holds a product that reuses its reads";
    find_row_folds(a, folds, form->query.index);
    list_each (range, *ranges) {
        if (!any_uses(c, &a->row_folds, range->index))
            return arena_format(c->pool, "its folds are the same for every %s", range->index->name);
        if (range->index != form->query.index)
            list_push(c->pool, any_uses(c, &a->products, range->index) ? &form->batch : &form->width, *range);
    }
    list_each (fold, a->row_folds) {
        ir_nodes variables = step_free_variables(c, *fold);
        list_each (variable, variables)
            if (step_range_position(ranges, *variable) < 0)
                return "a row fold varies with the index of another fold";
    }
    return NULL;
}

/* Reads are only known to be inside their arrays over their own fold's square, so all must have the same one. */
static const char *find_keys(analysis *a)
{
    call *c = a->c;
    chain *form = a->form;
    ir_ranges queries = ranges_of_one(c, form->query);
    list_each (node, a->row_folds) {
        ir_range own = ir_fold_of(c->pool, *node).ranges.items[0];
        ir_node *lo = step_bound(c, own.lo, &queries, false), *hi = step_bound(c, own.hi, &queries, true);
        ir_node *length = ir_sub(c->graph, own.hi, own.lo);
        if (!lo || !hi || lo->range.min < -IR_MAX_EXTENT * 4 || hi->range.max > IR_MAX_EXTENT << 8 ||
            nodes_of(c, own.lo, IR_PART).count || nodes_of(c, own.hi, IR_PART).count ||
            step_varies(c, length, form->width.items, form->width.count) ||
            step_varies(c, lo, form->width.items, form->width.count))
            return "the bounds of a row fold do not rise or fall steadily with the indices";
        if (!form->key.index)
            form->key = step_range(c, own.index->name, lo, hi);
        if (lo != form->key.lo || hi != form->key.hi)
            return "its row folds run over different ranges";
    }
    return NULL;
}

static const ir_operator *shared_operator(analysis *a, const ir_operator *op)
{
    list_each (known, a->operators)
        if (*known == op || step_operators_alike(*known, op))
            return *known;
    list_push(a->c->pool, &a->operators, op);
    return op;
}

/* An index with these bounds that `fold` does not use yet. */
static ir_node *shared_index(analysis *a, const ir_range *range, const ir_node *fold)
{
    list_each (known, a->indices)
        if (known->lo == range->lo && known->hi == range->hi && !ir_depends(a->c->graph, fold, known->index))
            return known->index;
    list_push(a->c->pool, &a->indices, step_range(a->c, range->index->name, range->lo, range->hi));
    return a->indices.items[a->indices.count - 1].index;
}

/* A norm of each key, say, would be computed again for every block of queries. */
static ir_node **store_one_sided(analysis *a, ir_node *fold)
{
    call *c = a->c;
    const chain *form = a->form;
    ir_ranges own = step_ranges_of(c, form->work, fold), points = ir_fold_of(c->pool, fold).ranges;
    bool has_key = is_free_in(c, fold, form->key.index);
    if (has_key)
        list_push(c->pool, &own, form->key);
    if (ir_map_get(&a->stored, fold))
        return ir_map_get(&a->stored, fold);
    if (!a->launches || (has_key && is_free_in(c, fold, form->query.index)) || nodes_of(c, fold, IR_READ).count ||
        step_free_variables(c, fold).count != own.count || !step_ranges_are_plain(c, &own) ||
        call_estimate_points(c, points.items, points.count) <= SHORT_FOLD)
        return NULL;
    stored_fold stored = step_store_fold(c, form->work, fold, &own);
    family_schedule_helper(c, stored.work);
    ir_map_put(&a->stored, fold, stored.parts);
    return stored.parts;
}

/* Rewrites a value of the row fold at hand, so that copies of one value become one node. */
static ir_node *unify(void *data, ir_node *node)
{
    analysis *a = data;
    ir_graph *g = a->c->graph;
    ir_node *known = ir_map_get(&a->results, node);
    known = known ? known : ir_map_get(&a->renamed, node);
    if (known)
        return known;
    known = ir_map_args(g, node, unify, a);
    if (node->op == IR_FOLD) {
        ir_fold fold = ir_fold_of(g->pool, known);
        fold.op = shared_operator(a, fold.op);
        known = ir_fold_node(g, &fold);
        for (int k = 0; k < fold.ranges.count; k++) {
            ir_range range = ir_fold_of(g->pool, known).ranges.items[k];
            known = ir_replace(g, known, range.index, shared_index(a, &range, known));
        }
    }
    ir_node **stored = node->op == IR_PART ? store_one_sided(a, known->args[0]) : NULL;
    known = stored ? stored[node->value.i] : known;
    ir_map_put(&a->renamed, node, known);
    return known;
}

static bool are_same_fold(const ir_fold *a, const ir_fold *b)
{
    return (a->op == b->op || step_operators_alike(a->op, b->op)) && a->condition == b->condition &&
           a->ranges.items[0].lo == b->ranges.items[0].lo && a->ranges.items[0].hi == b->ranges.items[0].hi &&
           !memcmp(a->values, b->values, (size_t)a->op->count * sizeof *a->values);
}

static bool fold_uses(call *c, const ir_fold *fold, const chain_fold *earlier)
{
    ir_nodes reads = nodes_of(c, ir_fold_node(c->graph, fold), IR_READ);
    list_each (element, earlier->elements)
        if (nodes_contain(&reads, *element))
            return true;
    return false;
}

static int pass_after_inputs(call *c, const chain *form, const ir_fold *fold)
{
    int pass = 0;
    list_each (earlier, form->folds)
        if (fold_uses(c, fold, *earlier) && (*earlier)->pass >= pass)
            pass = (*earlier)->pass + 1;
    return pass;
}

chain_fold *chain_add_fold(call *c, chain *form, ir_fold written)
{
    list_each (known, form->folds)
        if (are_same_fold(&(*known)->written, &written))
            return *known;
    chain_fold *added = arena_new(c->pool, chain_fold);
    *added = (chain_fold){.written = written, .fold = written};
    added->fold.ranges = ranges_of_one(c, form->key);
    added->fold.values = arena_copy(c->pool, written.values, (size_t)written.op->count, sizeof *written.values);
    added->mask = added->fold.condition =
        ir_and(c->graph, written.condition, contraction_test_bounds(c->graph, written.ranges.items, &form->key));
    added->is_wide = step_varies(c, ir_fold_node(c->graph, &written), form->width.items, form->width.count);

    ir_ranges own = ranges_of_one(c, form->query);
    for (int k = 0; added->is_wide && k < form->width.count; k++)
        list_push(c->pool, &own, form->width.items[k]);
    const char *name = arena_format(c->pool, "fold%d", form->folds.count);
    for (int k = 0; k < written.op->count; k++)
        list_push(c->pool, &added->elements, tile_element(c, name, written.op->left[k]->type, &own));
    added->results = arena_copy(c->pool, added->elements.items, (size_t)written.op->count, sizeof *added->results);
    added->pass = pass_after_inputs(c, form, &added->fold);
    if (!chain_rescale(c, form, added))
        chain_take_mask(c, form, added);
    form->passes = added->pass >= form->passes ? added->pass + 1 : form->passes;
    list_push(c->pool, &form->folds, added);
    return added;
}

/* Folds that fusion has merged are taken apart again, since each part may need a pass of its own. */
static void add_row_fold(analysis *a, ir_node *node)
{
    call *c = a->c;
    ir_fold fold = ir_fold_of(c->pool, node);
    a->renamed = (ir_map){.pool = c->pool};
    ir_map_put(&a->renamed, fold.ranges.items[0].index, a->form->key.index);
    fold.ranges.items[0].index = a->form->key.index;
    fold.condition = unify(a, fold.condition);
    for (int k = 0; k < fold.op->count; k++)
        fold.values[k] = unify(a, fold.values[k]);
    bool separates = step_operators_alike(fold.op, fold.op) && fold.op->count > 1;
    for (int k = 0; k < fold.op->count; k++) {
        ir_fold own = fold;
        if (separates) {
            ir_operator *op = ir_operator_create(c->graph, fold.op->name, &fold.op->left[k]->type, 1);
            op->results[0] = ir_binary(c->graph, step_simple_join(fold.op, k), op->left[0], op->right[0]);
            op->neutral[0] = fold.op->neutral[k];
            op->commutative = fold.op->commutative;
            own = (ir_fold){op, fold.ranges, fold.condition, fold.values + k};
        }
        ir_map_put(&a->results, ir_part(c->graph, node, k),
                   chain_add_fold(c, a->form, own)->results[separates ? 0 : k]);
    }
}

static bool suits_registers(call *c, const ir_operator *op)
{
    return op->count <= MOST_PARTS && !step_operator_has_loop(c, op);
}

/* Vectors run along the queries or the keys, so no other loop's bounds may vary with them. */
static const char *add_inner_folds(call *c, chain *form, const chain_fold *own)
{
    ir_node *whole = ir_fold_node(c->graph, &own->fold);
    ir_nodes folds = nodes_of(c, whole, IR_FOLD);
    list_each (node, folds) {
        bool is_known = *node == whole;
        list_each (product, form->products)
            is_known |= product->node == *node;
        if (is_known)
            continue;
        contraction product = {form->work, *node, ir_fold_of(c->pool, *node), .batch = form->batch};
        if (!suits_registers(c, product.fold.op))
            return "an operator is too large for a register tile";
        if (!is_free_in(c, *node, form->key.index) || !is_free_in(c, *node, form->query.index)) {
            if (!step_ranges_are_plain(c, &product.fold.ranges))
                return "the bounds of another loop vary";
            continue;
        }
        product.sides[form->query_side] = ranges_of_one(c, form->query);
        product.sides[form->other_side] = ranges_of_one(c, form->key);
        if (nodes_of(c, *node, IR_READ).count || step_varies(c, *node, form->width.items, form->width.count) ||
            step_free_variables(c, *node).count > form->batch.count + 2)
            return "a product uses the result or the index of another fold";
        const char *problem = contraction_find_operands(c, &product);
        if (problem)
            return problem;
        list_push(c->pool, &form->products, product);
    }
    return form->products.count > MOST_PRODUCTS ? "it has too many products" : NULL;
}

static const char *check_fold(call *c, chain *form, chain_fold *own)
{
    if (!suits_registers(c, own->fold.op))
        return "an operator is too large for a register tile";
    if (c->style == STYLE_GPU && !own->is_wide && !own->fold.op->commutative)
        return "a row fold's operator does not commute, and items share its terms out of order";
    const char *problem = add_inner_folds(c, form, own);
    if (problem || !own->is_wide)
        return problem;
    own->second = (contraction){form->work, NULL, own->fold, .batch = form->batch};
    own->second.sides[form->query_side] = ranges_of_one(c, form->query);
    own->second.sides[form->other_side] = form->width;
    problem = contraction_find_operands(c, &own->second);
    list_each (operand, own->second.operands)
        if (operand->side == form->query_side && operand->value->type != IR_BOOL)
            operand->name = "weights";
    return problem;
}

static const char *divide_stores(analysis *a)
{
    call *c = a->c;
    chain *form = a->form;
    step *all = step_copy(c, form->work);
    step_substitute(c, all, &a->results);
    ir_ranges inner = step_inner_ranges(c, all);
    if (!step_ranges_are_plain(c, &inner))
        return "the bounds of another loop vary";
    form->narrow = step_copy(c, all);
    form->wide = step_copy(c, all);
    form->narrow->stores.count = form->wide->stores.count = 0;
    list_each (store, all->stores) {
        bool is_wide = false;
        ir_node *roots[] = {all->condition, store->offset, store->gate, store->value};
        for (int k = 0; k < COUNT_OF(roots); k++)
            is_wide |= step_varies(c, roots[k], form->width.items, form->width.count);
        list_push(c->pool, &(is_wide ? form->wide : form->narrow)->stores, *store);
    }
    return NULL;
}

const char *chain_analyse(call *c, step *work, bool launches, chain *form)
{
    *form = (chain){work, .query_side = c->style == STYLE_CPU ? SIDE_COLUMNS : SIDE_ROWS,
                    .other_side = c->style == STYLE_CPU ? SIDE_ROWS : SIDE_COLUMNS};
    ir_nodes folds = step_nodes_of(c, work, IR_FOLD);
    if (folds.count < 2 || folds.count > MOST_FOLDS || step_nodes_of(c, work, IR_LOOP).count)
        return folds.count < 2 ? "no fold holds another" : "it has too many folds, or a function's loop";
    analysis a = {c, form, launches, .results = {.pool = c->pool}, .stored = {.pool = c->pool}};
    const char *problem = step_needs_plain_nest(c, work);
    problem = problem ? problem : find_sides(&a, &folds);
    problem = problem ? problem : find_keys(&a);
    if (problem)
        return problem;
    list_each (fold, a.row_folds)
        add_row_fold(&a, *fold);
    if (form->folds.count > MOST_ROW_FOLDS)
        return "it has too many row folds";
    for (int k = 0; k < form->folds.count && !problem; k++)
        problem = check_fold(c, form, form->folds.items[k]);
    if (!problem && !form->products.count)
        return "its product is never used";
    return problem ? problem : divide_stores(&a);
}

double chain_depth(call *c, const chain *form)
{
    double depth = 0;
    list_each (product, form->products)
        depth += contraction_depth(c, product) * product->fold.op->count;
    return depth;
}

double chain_width(call *c, const chain *form)
{
    return form->width.count ? call_estimate_points(c, form->width.items, form->width.count) : 0;
}
