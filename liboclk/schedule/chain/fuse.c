/* Fusing a chain. It starts at a `let` that holds a product, and its members are the steps that use that, up to the
 * last one that reads it or a map of it. They are all inlined into those whose results are needed afterwards, which
 * become one step of nested folds. That step replaces them if form.c then finds a chain in it, and if the setting or
 * else the cost model wants it. */
#include "ir/value/index.h"
#include "schedule/chain/chain.h"
#include "schedule/outline.h"
#include "schedule/parts.h"
#include "target/fitted.h"
#include "transform/normal.h"
#include "transform/transform.h"

#include <math.h>

enum { MOST_MEMBERS = 16, MOST_NODES = 4000, FARTHEST_MEMBER = 64 };

typedef struct region {
    call *c;
    const steps *all, *block;
    int last;        /* the position of the last member */
    steps members;   /* in order, from the product's `let` */
    steps of_scores; /* those that have an element for each of the product's */
} region;

static bool has_step(const steps *list, const step *work)
{
    list_each (each, *list)
        if (*each == work)
            return true;
    return false;
}

static bool reads_target_of(call *c, step *work, const steps *writers)
{
    list_each (writer, *writers)
        list_each (store, (*writer)->stores)
            if (store->array && step_reads(c, work, store->array))
                return true;
    return false;
}

/* Whether it gives every element of scratch arrays their values, by their bare indices. */
static bool is_definition(call *c, step *work)
{
    if (work->kind != IR_ASSIGN || work->update || !work->stores.count || !ir_is_true(work->condition) ||
        !step_ranges_are_plain(c, &work->ranges))
        return false;
    list_each (store, work->stores) {
        if (!store->array || store->array->parameter >= 0 || store->array->rank != work->ranges.count ||
            step_reads(c, work, store->array) || (store > work->stores.items && store->array == store[-1].array))
            return false;
        for (int axis = 0; axis < store->array->rank; axis++)
            if (store->subscripts[axis] != work->ranges.items[axis].index ||
                work->ranges.items[axis].hi != store->array->extents[axis])
                return false;
    }
    return true;
}

static bool maps_scores(const region *r, step *work)
{
    ir_nodes reads = is_definition(r->c, work) ? step_all_reads(r->c, work) : (ir_nodes){0};
    list_each (read, reads) {
        bool is_own = (*read)->arg_count == work->ranges.count;
        for (int axis = 0; axis < (*read)->arg_count; axis++)
            is_own &= step_range_position(&work->ranges, (*read)->args[axis]) >= 0;
        list_each (scores, r->of_scores)
            if (is_own && step_writes(*scores, (*read)->ref))
                return true;
    }
    return false;
}

/* The members all move down to the last, so nothing that they pass may write what they touch. */
static bool disturbs(const region *r, step *work)
{
    list_each (member, r->members) {
        ir_nodes reads = step_all_reads(r->c, *member);
        list_each (read, reads)
            if (step_writes(work, (*read)->ref))
                return true;
        list_each (store, (*member)->stores)
            if (step_writes(work, store->array))
                return true;
    }
    return false;
}

static bool find_members(region *r, int first)
{
    call *c = r->c;
    list_push(c->pool, &r->of_scores, r->block->items[first]);
    r->last = first;
    for (int k = first + 1; k < r->block->count && k < first + FARTHEST_MEMBER; k++) {
        step *work = r->block->items[k];
        if (!reads_target_of(c, work, &r->of_scores))
            continue;
        r->last = k;
        if (maps_scores(r, work))
            list_push(c->pool, &r->of_scores, work);
    }
    for (int k = first; k <= r->last; k++) {
        step *work = r->block->items[k];
        bool is_member = k == first || reads_target_of(c, work, &r->members);
        if (is_member && (work->kind != IR_ASSIGN || work->update || work->may_collide ||
                          !step_ranges_are_plain(c, &work->ranges) || step_nodes_of(c, work, IR_LOOP).count))
            return false;
        if (k < r->last && disturbs(r, work))
            return false;
        if (is_member && k < r->last && !is_definition(c, work) && reads_target_of(c, work, &(steps){&work, 1, 0}))
            return false;
        if (is_member)
            list_push(c->pool, &r->members, work);
    }
    return r->members.count > 1 && r->members.count <= MOST_MEMBERS;
}

static bool is_read_outside(const region *r, const steps *block, step *member)
{
    list_each (work, *block)
        if ((*work)->kind == IR_REPEAT
                ? is_read_outside(r, &(*work)->body, member) ||
                      reads_target_of(r->c, &(step){.ranges = (*work)->ranges, .condition = (*work)->condition},
                                      &(steps){&member, 1, 0})
                : !has_step(&r->members, *work) && reads_target_of(r->c, *work, &(steps){&member, 1, 0}))
            return true;
    return false;
}

/* A copy of a definition's value at some subscripts, whose folds have indices of their own. */
static ir_node *copy_at(call *c, step *definition, const ir_node *read, ir_node *const *subscripts)
{
    ir_graph *g = c->graph;
    ir_map renamed = {.pool = c->pool};
    for (int axis = 0; axis < read->arg_count; axis++)
        ir_map_put(&renamed, definition->ranges.items[axis].index, subscripts[axis]);
    ir_ranges inner = step_inner_ranges(c, definition);
    list_each (range, inner)
        ir_map_put(&renamed, range->index, ir_var_like(g, range->index, 1));
    list_each (range, inner)
        call_note_range(c, &(ir_range){ir_map_get(&renamed, range->index), ir_substitute(g, range->lo, &renamed),
                                       ir_substitute(g, range->hi, &renamed)});
    const step_store *store = definition->stores.items;
    while (store->array != read->ref)
        store++;
    return ir_substitute(g, pin_value(c, store->value), &renamed);
}

/* Sets *first to a read of the definition, if it is not set. */
static void inline_reads(call *c, step *reader, step *definition, ir_node **first)
{
    ir_graph *g = c->graph;
    ir_ranges ranges = reader->ranges, inner = step_inner_ranges(c, reader);
    ranges.capacity = 0;
    list_each (range, inner)
        list_push(c->pool, &ranges, *range);
    ir_map replaced = {.pool = c->pool};
    ir_nodes reads = step_all_reads(c, reader);
    list_each (read, reads) {
        if (!step_writes(definition, (*read)->ref))
            continue;
        *first = *first ? *first : *read;
        ir_node *subscripts[IR_MAX_RANK];
        for (int axis = 0; axis < (*read)->arg_count; axis++)
            subscripts[axis] = ir_substitute(g, (*read)->args[axis], &replaced);
        ir_node *inside = step_array_contains(c, (*read)->ref, subscripts);
        ir_map_put(&replaced, *read,
                   ir_select(g, ir_simplify(g, ranges_facts_about(c, &ranges, inside), inside),
                             copy_at(c, definition, *read, subscripts), ir_const(g, (*read)->type, (ir_value){0})));
    }
    step_substitute(c, reader, &replaced);
}

/* A member, with all the earlier ones inlined; NULL if it reads one that cannot be. */
typedef struct root {
    step *work;
    ir_node *score; /* a read of the product's `let` that it had */
} root;

static root inline_members(const region *r, int position)
{
    root own = {step_copy(r->c, r->members.items[position]), NULL};
    for (int k = position - 1; k >= 0; k--) {
        if (!reads_target_of(r->c, own.work, &(steps){&r->members.items[k], 1, 0}))
            continue;
        if (!is_definition(r->c, r->members.items[k]) || step_nodes(r->c, own.work).count > MOST_NODES)
            return (root){0};
        own.score = NULL;
        inline_reads(r->c, own.work, r->members.items[k], &own.score);
    }
    return own;
}

/* Gives `into` the stores of another root. Indices pair up by the axes of the product that they read, and else by their
 * extents. */
static bool merge_root(call *c, const root *into, const root *other)
{
    ir_graph *g = c->graph;
    const ir_ranges *ranges = &into->work->ranges;
    ir_map renamed = {.pool = c->pool};
    ir_nodes taken = {0};
    for (int by_axis = 1; by_axis >= 0; by_axis--) {
        list_each (own, other->work->ranges) {
            list_each (range, *ranges) {
                bool pairs = !by_axis;
                for (int axis = 0; axis < into->score->arg_count && into->score->ref == other->score->ref; axis++)
                    pairs |= into->score->args[axis] == range->index && other->score->args[axis] == own->index;
                if (!pairs || own->hi != range->hi || ir_map_get(&renamed, own->index) ||
                    nodes_contain(&taken, range->index))
                    continue;
                ir_map_put(&renamed, own->index, range->index);
                list_push(c->pool, &taken, range->index);
            }
        }
    }
    if (taken.count < other->work->ranges.count || !ir_is_true(other->work->condition) ||
        !ir_is_true(into->work->condition))
        return false;
    list_each (range, *ranges)
        if (!nodes_contain(&taken, range->index) &&
            (!call_is_fixed(c, range->hi) || !call_assume(c, ir_lt(g, ir_index(g, 0), range->hi))))
            return false;
    step_substitute(c, other->work, &renamed);
    list_each (store, other->work->stores) {
        if (step_writes(into->work, store->array) || step_reads(c, into->work, store->array) ||
            step_reads(c, other->work, store->array))
            return false;
        list_push(c->pool, &into->work->stores, *store);
    }
    into->work->reads = (ir_nodes){0};
    return true;
}

/* NULL if the members cannot be one step. */
static step *merge_members(const region *r)
{
    call *c = r->c;
    root roots[MOST_MEMBERS] = {0};
    int count = 0, widest = 0;
    for (int k = 0; k < r->members.count; k++) {
        step *member = r->members.items[k];
        if (k < r->members.count - 1 && is_definition(c, member) && !is_read_outside(r, r->all, member))
            continue;
        roots[count] = has_step(&r->of_scores, member) ? (root){0} : inline_members(r, k);
        if (!roots[count].score)
            return NULL;
        widest = member->ranges.count >= roots[widest].work->ranges.count ? count : widest;
        count++;
    }
    for (int k = 0; k < count; k++)
        if (k != widest && !merge_root(c, &roots[widest], &roots[k]))
            return NULL;
    return roots[widest].work;
}

/* Why the chain is better left unfused, or NULL. Costs are in multiply-adds for each element of the product. */
static const char *reason_to_store(call *c, const chain *form, const step *product)
{
    enum { MOST_SLOWDOWN = 4, FEWEST_KEYS = 4 };
    double depth = chain_depth(c, form), width = chain_width(c, form);
    double copies = form->passes * fmax(1, ceil(width / (double)chain_most_width(c, form)));
    double fused = copies * depth + width, stored = depth + width + CHAIN_SCRATCH_COST;
    bool is_large =
        step_target_elements(c, product) * ir_type_bytes(product->stores.items[0].array->type) > step_operand_bytes(c);
    if (fused > (is_large ? MOST_SLOWDOWN : 1) * stored)
        return arena_format(c->pool, "it would compute the product %d times, since %s", (int)fmin(copies, 1e6),
                            form->passes > 1 ? "its folds take several passes" : "its rows do not fit a work-group");
    if (!is_large && (depth + width > CHAIN_DEEPEST || call_estimate_points(c, &form->key, 1) < FEWEST_KEYS))
        return "its products gain more from tiles of their own than the scratch costs";
    return NULL;
}

/* The setting may say so outright, or by having parts for the fused step or for its members. */
static bool is_decided(const region *r, bool *fuses)
{
    int statement = r->members.items[r->members.count - 1]->statement;
    if (parts_decide_fusion(r->c, statement, "chain", fuses))
        return true;
    *fuses = false;
    list_each (member, r->members)
        list_each (named, r->c->named_statements)
            if (*named == (*member)->statement)
                return true;
    return false;
}

static step *try_fuse(region *r, int first)
{
    call *c = r->c;
    step *product = r->block->items[first];
    if (product->ranges.count < 2 || !is_definition(c, product) || !step_nodes_of(c, product, IR_FOLD).count ||
        !find_members(r, first))
        return NULL;
    step *fused = merge_members(r);
    if (!fused)
        return NULL;
    step *trial = step_copy(c, fused), *last = r->block->items[r->last];
    step_flatten(c, trial, &(ir_ranges){0});
    chain form;
    const char *problem = chain_analyse(c, trial, false, &form);
    if (problem && !form.query.index)
        return NULL;
    bool fuses = false;
    last->may_fuse = !problem;
    if (!problem && is_decided(r, &fuses))
        problem = fuses ? NULL : "the setting says so";
    else if (!problem)
        problem = reason_to_store(c, &form, product);
    const char *name = product->stores.items[0].array->name;
    if (problem) {
        call_explain(c, "the chain from %s is not fused: %s", name, problem);
        return NULL;
    }
    call_explain(c, "lines %d to %d are a chain, so %s takes no scratch", product->line, last->line, name);
    fused->statement = last->statement;
    fused->role = "chain";
    fused->is_chain = fused->is_recut = true;
    return fused;
}

static void fuse_block(call *c, const steps *all, steps *block)
{
    for (int first = 0; first < block->count; first++) {
        fuse_block(c, all, &block->items[first]->body);
        region r = {.c = c, .all = all, .block = block};
        step *fused = block->items[first]->is_chain ? NULL : try_fuse(&r, first);
        if (!fused)
            continue;
        block->items[r.last] = fused;
        int kept = first--;
        for (int k = kept; k < block->count; k++)
            if (!has_step(&r.members, block->items[k]))
                block->items[kept++] = block->items[k];
        block->count = kept;
    }
}

void steps_fuse_chains(call *c, steps *block)
{
    fuse_block(c, block, block);
}
