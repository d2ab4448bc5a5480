/* The tile program of a chain, in both styles. A group owns some queries and a span of the width. Each pass walks the
 * keys that its masks leave, and for each block runs the products and then its folds, in order:
 *
 *     fill the queries' operands; map each fold's tile to its neutral element
 *     for keys { contract s; reduce top; map scale; reduce total, keeping the weights; contract o }
 *     store
 */
#include "ir/value/index.h"
#include "lower/limits.h"
#include "lower/long_sum.h"
#include "schedule/chain/chain.h"
#include "schedule/contract/cost.h"
#include "schedule/contract/cpu.h"
#include "schedule/contract/gpu.h"
#include "schedule/outline.h"

typedef struct writer {
    call *c;
    const chain_plan *plan;
    const chain *form;
    tile_program *p;
    tile_span *queries, *width, *no_planes, *keys;
    chain_contraction *contractions; /* with their spans */
    tile **results;                  /* for each fold */
    tile **pieces;                   /* for each whose sum is long: its remainder, and then the block at hand */
    tile_limits limits;              /* that all the folds of the pass share */
} writer;

static bool is_cpu(const writer *w)
{
    return w->c->style == STYLE_CPU;
}

/* The side that the queries take in a tile or an operation whose other side is `other`. */
static tile_side query_side(const writer *w, const tile_span *other)
{
    return other && other == w->width && w->plan->is_along_width ? SIDE_ROWS : w->form->query_side;
}

static tile_side other_side(const writer *w, const tile_span *other)
{
    return query_side(w, other) == SIDE_ROWS ? SIDE_COLUMNS : SIDE_ROWS;
}

/* A tile over the queries, and over `other` unless that is NULL. */
static tile model_of(const writer *w, const char *name, const tile_span *other, tile_spread spread)
{
    tile model = {.name = name, .place = is_cpu(w) ? TILE_LOCAL : TILE_REGISTERS, .spread = spread};
    model.spans[query_side(w, other)] = w->queries;
    model.spans[other_side(w, other)] = other;
    return model;
}

static const char *name_of(const ir_node *element)
{
    return ((const step_array *)element->ref)->name;
}

static void write_map(const writer *w, tile *result, ir_node *const *values)
{
    int count = result->parts.count;
    bool has_keys = result->spans[w->form->other_side] && result->spans[w->form->other_side] == w->keys;
    tile_append(w->p,
                (tile_op){TILE_MAP, .spread = result->place == TILE_STAGE ? w->plan->spread : result->spread,
                          .result = result, .limits = has_keys ? w->limits : (tile_limits){0},
                          .values = {arena_copy(w->c->pool, values, (size_t)count, sizeof *values), count, count}});
}

static void write_values(const writer *w, const chain_values *values)
{
    list_each (each, *values)
        write_map(w, tile_add(w->p, model_of(w, name_of(each->element), NULL, w->plan->spread), each->element),
                  &each->value);
}

static chain_contraction *second_of(const writer *w, const chain_fold *own)
{
    chain_contraction *found = w->contractions;
    while (found->form != &own->second)
        found++;
    return found;
}

static tile *add_twin(const writer *w, const tile *model, const char *name)
{
    tile twin = *model;
    ir_ranges ranges = ranges_of_one(w->c, w->form->query);
    twin.name = name;
    twin.parts = (ir_nodes){0};
    twin.held = NULL;
    return tile_add(w->p, twin, tile_element(w->c, name, model->held->type, &ranges));
}

static bool may_be_long(const writer *w, const chain_fold *own)
{
    const chain *form = w->form;
    if (own->fold.op->count != 1 || step_simple_join(own->fold.op, 0) != IR_ADD || !sum_needs_blocks(own->fold.op))
        return false;
    ir_range all = {form->key.index, ir_index(w->c->graph, form->key.lo->range.min), form->key.hi};
    contraction keys = {.fold.ranges = ranges_of_one(w->c, all), .batch = form->batch};
    return contraction_may_exceed(w->c, &keys,
                                  w->plan->longest_sum * (form->split.index ? form->split.hi->value.i : 1));
}

static void start_fold(const writer *w, int position)
{
    const chain_fold *own = w->form->folds.items[position];
    tile model = model_of(w, name_of(own->elements.items[0]), own->is_wide ? w->width : NULL,
                          own->is_wide ? second_of(w, own)->op.spread : w->plan->spread);
    model.parts = own->elements;
    write_map(w, w->results[position] = tile_add(w->p, model, NULL), own->fold.op->neutral);
    if (may_be_long(w, own))
        write_map(w, w->pieces[position] = add_twin(w, w->results[position], "piece"), own->fold.op->neutral);
}

/* Joins a block of a long sum to its total, and leaves the remainder to start the next: see lower/long_sum.h. */
static void close_block(const writer *w, const chain_fold *own, tile *total, tile *piece)
{
    ir_graph *g = w->c->graph;
    ir_node *before = own->scale ? ir_mul(g, total->held, ir_cast(g, total->held->type, own->scale)) : total->held;
    tile *after = add_twin(w, total, "joined");
    write_map(w, after, (ir_node *[]){ir_add(g, before, piece->held)});
    write_map(w, piece, sum_remainder(g, own->fold.op, &before, &piece->held, &after->held));
    write_map(w, total, &after->held);
}

static bool any_fold_has(const writer *w, int pass, const ir_node *node)
{
    list_each (own, w->form->folds) {
        ir_nodes alike =
            (*own)->pass == pass ? nodes_of(w->c, ir_fold_node(w->c->graph, &(*own)->fold), node->op) : (ir_nodes){0};
        if (nodes_contain(&alike, node))
            return true;
    }
    return false;
}

static void write_operands(const writer *w, chain_contraction *own, tile_side side)
{
    for (int k = 0; k < own->form->operands.count; k++)
        if (own->form->operands.items[k].side == side)
            list_push(w->c->pool, &own->written, w->plan->add_operand(w->p, own, k, true));
}

/* Two contractions may have one operand, and each needs the tile that was made for it. */
static void append_contraction(const writer *w, const chain_contraction *own, tile_op op)
{
    list_each (operand, own->written)
        if ((*operand)->place == TILE_GLOBAL || ir_map_get(&w->p->standing, (*operand)->parts.items[0]))
            ir_map_put(&w->p->standing, (*operand)->parts.items[0], *operand);
    tile_append(w->p, op);
}

static void place_contraction(const writer *w, chain_contraction *own, const tile_span *other, const tile_span *depth)
{
    own->op.kind = TILE_CONTRACT;
    own->op.sides[query_side(w, other)] = w->queries;
    own->op.sides[other_side(w, other)] = other;
    own->op.sides[SIDE_PLANES] = w->no_planes;
    own->op.depth = depth;
    own->op.fold = own->form->fold;
    own->op.limits = own->form->limits;
}

static void write_product(const writer *w, chain_contraction *own)
{
    if (!own->is_whole) {
        tile_op k_tiles = {.depth = tile_add_span(w->p, SPAN_LOOP, own->form->fold.ranges, own->depth)};
        contraction_bounds(w->c, own->form, &k_tiles.lo, &k_tiles.hi);
        place_contraction(w, own, w->keys, tile_open_loop(w->p, k_tiles)->depth);
        write_operands(w, own, w->form->query_side);
        write_operands(w, own, w->form->other_side);
    }
    tile_op product = own->op;
    product.limits.needed = w->limits.margins;
    if (w->plan->prefetches && product.depth_lanes && own == w->contractions)
        list_each (each, w->p->all)
            if ((*each)->place == TILE_GLOBAL &&
                ((*each)->spans[SIDE_ROWS] == w->keys || (*each)->spans[SIDE_COLUMNS] == w->keys) &&
                !step_varies(w->c, (*each)->held, &w->form->query, 1))
                list_push(w->c->pool, &product.prefetched, *each);
    const char *name = arena_format(w->c->pool, "product%d", (int)(own - w->contractions));
    product.result = tile_add(w->p, model_of(w, name, w->keys, product.spread), own->form->node);
    append_contraction(w, own, product);
    if (!own->is_whole)
        tile_close_loop(w->p);
}

/* In CPU style vectors run along the queries, so a bias for each query and key may have to be transposed. */
static void stage_biases(const writer *w, const chain_fold *own)
{
    call *c = w->c;
    ir_nodes fetches = nodes_of(c, ir_fold_node(c->graph, &own->fold), IR_FETCH);
    int lanes = w->plan->spread.lanes;
    list_each (fetch, fetches) {
        ir_nodes variables = step_free_variables(c, *fetch);
        ir_ranges outside = step_ranges_of(c, w->form->work, *fetch);
        if (!nodes_contain(&variables, w->form->key.index) || !nodes_contain(&variables, w->form->query.index) ||
            variables.count != outside.count + 1 ||
            step_varies(c, *fetch, w->form->width.items, w->form->width.count) || nodes_of(c, *fetch, IR_PART).count ||
            nodes_of(c, *fetch, IR_READ).count || ir_map_get(&w->p->standing, *fetch))
            continue;
        tile stage = model_of(w, ((const step_array *)(*fetch)->ref)->name, w->keys, w->plan->spread);
        int bytes = ir_type_bytes((*fetch)->type);
        int64_t rows = round_up(w->keys->size, lanes);
        stage.place = TILE_STAGE;
        stage.layout = (stage_layout){LAYOUT_STRIDED, rows, w->queries->size, rows, lanes, bytes, lanes * bytes};
        tile_append(w->p, (tile_op){TILE_FILL, .spread.lanes = lanes, .result = tile_add(w->p, stage, *fetch),
                                    .padded_to = w->plan->spread.registers[SIDE_COLUMNS]});
    }
}

/* Whether every element that `value` reads is there, and is not one that `reduction` is still to finish. */
static bool is_ready(const writer *w, ir_node *value, const chain_fold *reducing)
{
    ir_nodes reads = nodes_of(w->c, value, IR_READ);
    list_each (read, reads)
        if (!ir_map_get(&w->p->standing, *read) || nodes_contain(&reducing->elements, *read))
            return false;
    return true;
}

/* A reduction that computes a wide fold's operand anyway, or the exponentials in it, writes them on the way. */
static void keep_for_later(const writer *w, tile_op *reduction, int position)
{
    const chain_fold *own = w->form->folds.items[position];
    ir_node *shared = own->top ? own->top->weight : own->weight ? own->fold.values[0] : NULL;
    bool is_wanted = false;
    for (int later = 0; later < w->form->folds.count; later++) {
        const chain_fold *other = w->form->folds.items[later];
        if (later <= position && !other->is_wide)
            continue;
        bool are_operands_kept = other->is_wide && other->pass == own->pass && !(own->weight && !own->top);
        for (int k = 0; are_operands_kept && k < other->second.operands.count; k++) {
            const contraction_operand *operand = &other->second.operands.items[k];
            if (operand->side != query_side(w, w->width) || ir_map_get(&w->p->standing, operand->value) ||
                contraction_is_limit(w->c, &other->second, operand))
                continue;
            if (is_ready(w, operand->value, own))
                tile_keep(w->p, reduction, w->plan->add_operand(w->p, second_of(w, other), k, false));
            else
                are_operands_kept = false;
        }
        is_wanted |= other->top == (own->top ? own->top : own) && !are_operands_kept;
    }
    if (shared && is_wanted && !ir_map_get(&w->p->standing, shared))
        tile_keep(w->p, reduction,
                  tile_add(w->p, model_of(w, own->top ? "weight" : "score", w->keys, w->plan->spread), shared));
}

static void write_wide_fold(const writer *w, const chain_fold *own, tile *result)
{
    const chain_contraction *second = second_of(w, own);
    for (int k = 0; k < own->second.operands.count; k++) {
        const contraction_operand *operand = &own->second.operands.items[k];
        const tile *known = ir_map_get(&w->p->standing, operand->value);
        if (operand->side != query_side(w, w->width) ||
            (known && known->place == TILE_STAGE && known->spans[SIDE_ROWS]))
            continue;
        tile *stage = w->plan->add_operand(w->p, second, k, false);
        if (stage->place == TILE_STAGE)
            write_map(w, stage, &stage->held);
    }
    tile_op product = second->op;
    product.result = result;
    product.joins = true;
    product.scale = own->scale;
    append_contraction(w, second, product);
}

static void write_fold(const writer *w, int position)
{
    const chain_fold *own = w->form->folds.items[position];
    tile *result = w->pieces[position] ? w->pieces[position] : w->results[position];
    write_values(w, &own->before);
    if (own->is_wide) {
        write_wide_fold(w, own, result);
    } else {
        tile_op reduction = {TILE_REDUCE,      .depth = w->keys,    .spread = w->plan->spread,
                             .result = result, .limits = w->limits, .fold = own->fold,
                             .joins = true,    .scale = own->scale};
        keep_for_later(w, tile_append(w->p, reduction), position);
    }
    if (w->pieces[position])
        close_block(w, own, w->results[position], w->pieces[position]);
    write_values(w, &own->after);
}

/* The clauses that the masks of all the pass's folds have. */
static tile_limits shared_limits(const writer *w, int pass)
{
    call *c = w->c;
    ir_graph *g = c->graph;
    ir_nodes shared = {0};
    bool is_first = true;
    list_each (own, w->form->folds) {
        ir_nodes clauses = {0}, kept = {0};
        if ((*own)->pass != pass)
            continue;
        ir_clauses(g, (*own)->mask, &clauses);
        list_each (clause, clauses)
            if (is_first || nodes_contain(&shared, *clause))
                list_push(c->pool, &kept, *clause);
        shared = kept;
        is_first = false;
    }
    tile_limits limits = {.index = w->form->key.index};
    ir_ranges box = ranges_of_one(c, w->form->query);
    list_each (clause, shared) {
        tile_limits own = {.index = limits.index};
        limits_push_margins(c, *clause, &own.margins);
        if (step_varies(c, *clause, w->form->width.items, w->form->width.count))
            continue;
        if (limits_decide(c, &own, &box, *clause))
            list_push(c->pool, &limits.margins, own.margins.items[0]);
        else if (!ir_is_true(limits_may_hold(c, *clause, &box)))
            limits.mask = limits.mask ? ir_and(g, limits.mask, *clause) : *clause;
    }
    return limits;
}

static void write_pass(writer *w, int pass)
{
    const chain *form = w->form;
    w->limits = shared_limits(w, pass);
    w->queries->is_reversed |= w->limits.margins.count > 0;
    for (int k = 0; k < form->folds.count; k++)
        if (form->folds.items[k]->pass == pass)
            start_fold(w, k);
    w->keys = tile_add_span(w->p, SPAN_LOOP, ranges_of_one(w->c, form->key), w->plan->keys);
    tile_op blocks = {
        .depth = w->keys, .limits = w->limits, .buffers = w->plan->buffers, .is_async = w->plan->is_async};
    chain_key_bounds(w->c, form, &blocks.lo, &blocks.hi);
    tile_open_loop(w->p, blocks);
    for (chain_contraction *own = w->contractions; own < w->contractions + form->products.count; own++) {
        own->op.sides[form->other_side] = w->keys;
        if (own->is_whole && any_fold_has(w, pass, own->form->node))
            write_operands(w, own, form->other_side);
    }
    list_each (own, form->folds) {
        if ((*own)->pass == pass && (*own)->is_wide) {
            place_contraction(w, second_of(w, *own), w->width, w->keys);
            write_operands(w, second_of(w, *own), other_side(w, w->width));
        }
        if ((*own)->pass == pass && is_cpu(w))
            stage_biases(w, *own);
    }
    for (int k = 0; k < form->products.count; k++)
        if (any_fold_has(w, pass, form->products.items[k].node))
            write_product(w, &w->contractions[k]);
    for (int is_wide = 0; is_wide < 2; is_wide++)
        for (int k = 0; k < form->folds.count; k++)
            if (form->folds.items[k]->pass == pass && form->folds.items[k]->is_wide == is_wide)
                write_fold(w, k);
    tile_close_loop(w->p);
}

static void write_stores(const writer *w)
{
    const chain *form = w->form;
    tile_op store = {TILE_STORE, .spread = w->plan->spread, .only_first = w->width, .work = form->narrow};
    store.sides[form->query_side] = w->queries;
    if (form->narrow->stores.count)
        tile_append(w->p, store);
    if (!form->wide->stores.count)
        return;
    store.sides[query_side(w, w->width)] = w->queries;
    store.sides[other_side(w, w->width)] = w->width;
    store.spread = w->contractions[w->plan->contractions.count - 1].op.spread;
    store.only_first = NULL;
    store.work = form->wide;
    contraction target = {.work = form->wide, .sides = {ranges_of_one(w->c, form->query), form->width}};
    store.transposes = is_cpu(w) && !w->plan->is_along_width && store.spread.lanes > 1 &&
                       cost_target_runs_along(w->c, &target, SIDE_ROWS);
    if (is_cpu(w))
        tile_append(w->p, store);
    else
        gpu_write_store(w->p, store, &(ir_ranges){0});
}

static void write_grid(writer *w)
{
    const chain_plan *plan = w->plan;
    const chain *form = w->form;
    ir_ranges queries = ranges_of_one(w->c, form->query);
    w->p->batch = form->batch;
    w->width = form->width.count ? tile_add_grid(w->p, form->width, plan->width) : NULL;
    w->queries = is_cpu(w) ? contract_cpu_add_grid(w->p, queries, plan->queries, plan->spread.registers[SIDE_COLUMNS])
                           : tile_add_grid(w->p, queries, plan->queries);
    w->no_planes = tile_add_span(w->p, SPAN_WHOLE, (ir_ranges){0}, 1);
    if (is_cpu(w))
        contract_cpu_balance(w->p, w->queries, NULL,
                             call_estimate_points(w->c, &form->key, 1) * chain_depth(w->c, form));
}

void chain_write_tiles(call *c, const chain_plan *plan, knobs *k)
{
    const chain *form = &plan->form;
    writer w = {c,
                plan,
                form,
                tile_begin(c, "chain", form->work, plan->items),
                .contractions = arena_copy(c->pool, plan->contractions.items, (size_t)plan->contractions.count,
                                           sizeof(chain_contraction)),
                .results = arena_array(c->pool, tile *, form->folds.count),
                .pieces = arena_array(c->pool, tile *, form->folds.count)};
    w.p->aligned = plan->aligned;
    write_grid(&w);
    for (chain_contraction *own = w.contractions; own < w.contractions + form->products.count; own++) {
        if (!own->is_whole)
            continue;
        place_contraction(&w, own, NULL, tile_add_span(w.p, SPAN_WHOLE, own->form->fold.ranges, own->depth));
        write_operands(&w, own, form->query_side);
    }
    for (int pass = 0; pass < form->passes; pass++)
        write_pass(&w, pass);
    write_stores(&w);
    family_launch_tiles(w.p, k);
}
