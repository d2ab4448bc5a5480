/* Expands `for` blocks and `while`, so that array IR has neither.
 *
 * A block's ranges go in front of each statement's own, and each array that is declared in it gets an axis for each. A
 * `while` becomes a flag for each point, which is set before the repeat and again at the end of each round:
 *
 *     for n in B {                                    live[n] = 0 < T && x[n] > 1 for n in B;
 *         repeat t in T while x[n] > 1 {              repeat t in T while any of live {
 *             x[n] = x[n] / 2;                            x[n] = x[n] / 2 for n in B if live[n];
 *         }                                               live[n] = live[n] && t + 1 < T && x[n] > 1 for n in B;
 *     }                                               }
 *
 * Where bounds differ from point to point, a repeat runs for as many rounds as any point may have, and storage is a box
 * that holds every point's part. A `let` that no box is known to hold is recomputed where it is read.
 *
 * Nodes are first resolved, which leaves them over the blocks' own variables. Each statement then gets fresh ones. */
#include "front/elaborate.h"

#include <string.h>

typedef struct block_range {
    ir_range range;
    ir_node *extent; /* of the axis that it gives an array; NULL if the host cannot bound it */
    const elab_statement *origin;
} block_range;

/* What has become of an array. */
typedef struct expansion {
    int block_ranges;
    const ir_statement *recomputed; /* its `let`, resolved */
} expansion;

typedef struct expander {
    elaborator *e;
    ir_graph *g;
    block_range blocks[IR_MAX_BLOCK_RANGES];
    int depth;
    ir_node *mask;  /* the points that take part in this round */
    int mask_depth; /* the blocks that it varies with */
    expansion *arrays;
    ir_map resolved;
    ir_map unbounded; /* the indices of repeats whose rounds the host cannot bound */
} expander;

static ir_nodes nodes_under(elaborator *e, ir_node *node)
{
    ir_nodes nodes = {0};
    ir_collect(node, &(ir_map){.pool = e->pool}, &nodes);
    elab_spend(e, nodes.count / 4);
    return nodes;
}

bool elab_is_loaded(elaborator *e, ir_node *node)
{
    ir_nodes nodes = nodes_under(e, node);
    list_each (each, nodes)
        if ((*each)->op >= IR_READ)
            return true;
    return false;
}

static bool host_knows(expander *x, ir_node *node)
{
    ir_nodes nodes = nodes_under(x->e, node);
    list_each (each, nodes)
        if ((*each)->op >= IR_READ ||
            ((*each)->op == IR_VAR && ((*each)->slot == IR_NO_SLOT || ir_map_get(&x->unbounded, *each))))
            return false;
    return true;
}

static ir_node *constant(const expander *x, int64_t value)
{
    return ir_int(x->g, IR_I64, value);
}

/* A value that the host knows, and that `node` does not pass at any point of the blocks; or NULL. */
static ir_node *bound(expander *x, ir_node *node, bool greatest)
{
    if (host_knows(x, node))
        return node;
    for (const block_range *block = x->blocks; block < x->blocks + x->depth; block++)
        if (block->range.index == node)
            return bound(x, greatest ? ir_plus(x->g, block->range.hi, -1) : block->range.lo, greatest);
    ir_op op = node->op;
    if (op == IR_MUL || op == IR_DIV || op == IR_FLOORDIV) {
        bool factor_leads = op == IR_MUL && node->args[0]->op == IR_CONST;
        ir_node *factor = node->args[!factor_leads];
        ir_node *rest =
            factor->op == IR_CONST ? bound(x, node->args[factor_leads], greatest == (factor->value.i > 0)) : NULL;
        return rest ? ir_binary(x->g, op, rest, factor) : NULL;
    }
    if (op == IR_NEG) {
        ir_node *operand = bound(x, node->args[0], !greatest);
        return operand ? ir_unary(x->g, op, operand) : NULL;
    }
    if (op != IR_ADD && op != IR_SUB && op != IR_MIN && op != IR_MAX)
        return NULL;
    ir_node *a = bound(x, node->args[0], greatest), *b = bound(x, node->args[1], greatest != (op == IR_SUB));
    if (a && b)
        return ir_binary(x->g, op, a, b);
    return op != (greatest ? IR_MIN : IR_MAX) ? NULL : a ? a : b;
}

/* hi - lo, which sees through the usual ways to write a window: lo..lo + n and lo..min(lo + n, end). */
static ir_node *length(expander *x, ir_node *lo, ir_node *hi)
{
    if (hi->op == IR_ADD && (hi->args[0] == lo || hi->args[1] == lo))
        return hi->args[hi->args[0] == lo];
    if (hi->op == IR_MIN || hi->op == IR_MAX) {
        elab_spend(x->e, 1);
        return ir_binary(x->g, hi->op, length(x, lo, hi->args[0]), length(x, lo, hi->args[1]));
    }
    return hi == lo ? constant(x, 0) : ir_sub(x->g, hi, lo);
}

static ir_node *box_extent(expander *x, ir_node *lo, ir_node *hi)
{
    ir_node *most = bound(x, length(x, lo, hi), true);
    return most ? ir_max(x->g, most, constant(x, 0)) : NULL;
}

/* Maps each variable that a fold or a loop under `node` binds to a new one. */
static void rename_binders(expander *x, ir_node *node, ir_map *renamed)
{
    ir_nodes nodes = nodes_under(x->e, node);
    list_each (each, nodes) {
        ir_nodes binders = {0};
        int ranges = (*each)->op == IR_FOLD ? (int)(*each)->value.i : (*each)->op == IR_LOOP;
        for (int k = 0; k < ranges; k++)
            list_push(x->e->pool, &binders, (*each)->args[3 * k]);
        for (int k = 0; (*each)->op == IR_LOOP && k < (*each)->value.i; k++)
            list_push(x->e->pool, &binders, ir_loop_of(*each).states[k]);
        list_each (binder, binders)
            if (!ir_map_get(renamed, *binder))
                ir_map_put(renamed, *binder, ir_var_like(x->g, *binder, 1));
    }
}

static ir_node *fresh_copy(expander *x, ir_node *node, ir_map *renamed)
{
    rename_binders(x, node, renamed);
    return ir_substitute(x->g, node, renamed);
}

static ir_node *position_in(const expander *x, int block)
{
    return ir_sub(x->g, x->blocks[block].range.index, x->blocks[block].range.lo);
}

/* `subscripts`, with the point's place in the outermost `block_ranges` blocks in front. */
static void put_point_first(const expander *x, int block_ranges, ir_node **subscripts, int rank)
{
    memmove(subscripts + block_ranges, subscripts, (size_t)rank * sizeof *subscripts);
    for (int block = 0; block < block_ranges; block++)
        subscripts[block] = position_in(x, block);
}

static ir_node *recompute(expander *x, const ir_statement *let, const ir_node *read)
{
    ir_graph *g = x->g;
    ir_map renamed = {.pool = x->e->pool};
    ir_node *inside = ir_bool(g, true);
    for (int axis = 0; axis < read->arg_count; axis++) {
        ir_map_put(&renamed, let->ranges.items[axis].index, read->args[axis]);
        inside = ir_and(g, inside,
                        ir_and(g, ir_le(g, constant(x, 0), read->args[axis]),
                               ir_lt(g, read->args[axis], let->ranges.items[axis].hi)));
    }
    const ir_store *store = let->stores.items;
    while (store->array != read->ref)
        store++;
    return ir_select(g, inside, fresh_copy(x, store->value, &renamed), ir_int(g, read->type, 0));
}

static ir_node *resolve(void *data, ir_node *node)
{
    expander *x = data;
    ir_node *done = ir_map_get(&x->resolved, node);
    if (done || (!node->arg_count && node->op != IR_READ))
        return done ? done : node;
    done = ir_map_args(x->g, node, resolve, x);
    const expansion *array = node->op == IR_READ ? &x->arrays[((const ir_array *)node->ref)->number] : NULL;
    if (array && array->recomputed) {
        done = recompute(x, array->recomputed, done);
    } else if (array) {
        ir_node *subscripts[IR_MAX_RANK];
        for (int axis = 0; axis < done->arg_count; axis++)
            subscripts[axis] = done->args[axis];
        put_point_first(x, array->block_ranges, subscripts, done->arg_count);
        done = ir_opaque(x->g, IR_READ, node->type, node->ref, node->value.i, subscripts,
                         array->block_ranges + done->arg_count);
    }
    ir_map_put(&x->resolved, node, done);
    return done;
}

static void resolve_ranges(expander *x, ir_ranges *ranges)
{
    list_each (range, *ranges)
        *range = (ir_range){range->index, resolve(x, range->lo), resolve(x, range->hi)};
}

/* Puts the blocks' ranges in front of a resolved statement's. For a `let` they are the axes of the box. */
static void lift(expander *x, ir_statement *statement, int block_ranges, bool is_let)
{
    ir_graph *g = x->g;
    ir_ranges ranges = {0};
    ir_map renamed = {.pool = x->e->pool};
    for (const block_range *block = x->blocks; block < x->blocks + block_ranges; block++) {
        ir_node *index = ir_var_like(g, block->range.index, 1), *lo = fresh_copy(x, block->range.lo, &renamed);
        ir_range range = {index, is_let ? constant(x, 0) : lo,
                          is_let ? block->extent : fresh_copy(x, block->range.hi, &renamed)};
        list_push(x->e->pool, &ranges, range);
        ir_map_put(&renamed, block->range.index, is_let ? ir_add(g, index, lo) : index);
    }
    list_each (range, statement->ranges) {
        ir_range own = {range->index, fresh_copy(x, range->lo, &renamed), fresh_copy(x, range->hi, &renamed)};
        list_push(x->e->pool, &ranges, own);
    }
    statement->ranges = ranges;
    statement->condition = fresh_copy(x, statement->condition, &renamed);
    list_each (store, statement->stores) {
        store->value = fresh_copy(x, store->value, &renamed);
        for (int axis = 0; store->array && axis < store->array->rank; axis++)
            store->subscripts[axis] =
                is_let && ranges.items ? ranges.items[axis].index : fresh_copy(x, store->subscripts[axis], &renamed);
    }
}

/* The first of so many blocks that has no box; or NULL. */
static const block_range *boxless_block(const expander *x, int block_ranges)
{
    for (const block_range *block = x->blocks; block < x->blocks + block_ranges; block++)
        if (!block->extent && block->origin)
            return block;
    return NULL;
}

static void add_block_axes(expander *x, const ir_array *declared, int block_ranges, const char *what)
{
    const block_range *boxless = boxless_block(x, block_ranges);
    if (boxless) {
        x->e->module = boxless->origin->module;
        elab_fail(x->e, boxless->origin->at->at.main,
                  "%s needs storage for each `%s`, but sizes and scalars do not bound this range: expected one such as "
                  "`lo..min(lo + LIMIT, hi)`",
                  what, boxless->origin->at->name);
    }
    ir_array *array = (ir_array *)declared;
    memmove(array->extents + block_ranges, array->extents, (size_t)array->rank * sizeof *array->extents);
    for (int block = 0; block < block_ranges; block++)
        array->extents[block] = x->blocks[block].extent;
    array->rank += block_ranges;
}

/* A recomputed `let` reads copies of the arrays that may change. Fusion removes those that prove needless. */
static ir_node *read_copies(expander *x, ir_node *value, const syntax *at, ir_statements *body)
{
    elaborator *e = x->e;
    ir_nodes nodes = nodes_under(e, value);
    ir_map replaced = {.pool = e->pool};
    list_each (read, nodes) {
        const ir_array *source = (*read)->ref;
        if ((*read)->op != IR_READ || source->role == IR_ROLE_IN || source->role == IR_ROLE_LET)
            continue;
        ir_array *copy =
            elab_add_array(e, arena_format(e->pool, "%s_then", source->name), IR_ROLE_LET, source->type, source->rank);
        memcpy(copy->extents, source->extents, sizeof copy->extents);
        ir_store *store = elab_assign_all(e, elab_add_statement(e, IR_ASSIGN, at, body), copy, copy->rank);
        store->value = ir_opaque(x->g, IR_READ, copy->type, source, (*read)->value.i, store->subscripts, copy->rank);
        ir_node *subscripts[IR_MAX_RANK];
        for (int axis = 0; axis < copy->rank; axis++)
            subscripts[axis] = ir_substitute(x->g, (*read)->args[axis], &replaced);
        ir_map_put(&replaced, *read,
                   ir_opaque(x->g, IR_READ, copy->type, copy, (*read)->value.i, subscripts, copy->rank));
    }
    return ir_substitute(x->g, value, &replaced);
}

static void expand_let(expander *x, elab_statement *let, ir_statements *body)
{
    ir_graph *g = x->g;
    ir_statement *statement = &let->statement;
    ir_node *extents[IR_MAX_RANK], *inside = x->mask;
    bool has_box = !boxless_block(x, x->depth);
    for (int axis = 0; axis < statement->ranges.count; axis++) {
        ir_node *hi = statement->ranges.items[axis].hi;
        ir_node *most = hi->op == IR_SUB ? length(x, hi->args[1], hi->args[0]) : hi;
        extents[axis] = host_knows(x, hi) ? hi : box_extent(x, constant(x, 0), most);
        has_box &= extents[axis] != NULL;
        if (extents[axis] != hi)
            inside = ir_and(g, inside, ir_lt(g, statement->ranges.items[axis].index, hi));
    }
    for (const block_range *block = x->blocks; block < x->blocks + x->depth; block++)
        if (!host_knows(x, length(x, block->range.lo, block->range.hi)))
            inside = ir_and(g, inside, ir_lt(g, block->range.index, block->range.hi));
    list_each (store, statement->stores) {
        ir_array *array = (ir_array *)store->array;
        x->arrays[array->number] = (expansion){x->depth, has_box ? NULL : statement};
        if (!has_box) {
            array->rank = 0;
            store->value = read_copies(x, store->value, let->at, body);
            continue;
        }
        memcpy(array->extents, extents, (size_t)array->rank * sizeof *extents);
        add_block_axes(x, array, x->depth, "a `let`");
        store->value = ir_select(g, inside, store->value, ir_int(g, array->type, 0));
    }
    if (!has_box)
        return;
    for (int axis = 0; axis < statement->ranges.count; axis++)
        statement->ranges.items[axis].hi = extents[axis];
    lift(x, statement, x->depth, true);
    list_push(x->e->pool, body, statement);
}

static void expand_assignment(expander *x, elab_statement *assignment, ir_statements *body)
{
    ir_statement *statement = &assignment->statement;
    resolve_ranges(x, &statement->ranges);
    list_each (store, statement->stores)
        store->value = resolve(x, store->value);
    if (statement->stores.items->array && statement->stores.items->array->role == IR_ROLE_LET) {
        expand_let(x, assignment, body);
        return;
    }
    statement->condition = resolve(x, statement->condition);
    if (x->mask_depth <= assignment->block_ranges)
        statement->condition = ir_and(x->g, x->mask, statement->condition);
    list_each (store, statement->stores) {
        if (!store->array)
            continue;
        int block_ranges = x->arrays[store->array->number].block_ranges, rank = store->array->rank - block_ranges;
        for (int axis = 0; axis < rank; axis++)
            store->subscripts[axis] = resolve(x, store->subscripts[axis]);
        put_point_first(x, block_ranges, store->subscripts, rank);
    }
    lift(x, statement, assignment->block_ranges, false);
    list_push(x->e->pool, body, statement);
}

static void expand_statements(expander *x, const ir_statements *statements, ir_statements *body);

/* Returns whether the point's flag is set. */
static ir_node *add_flags(expander *x, elab_statement *repeat, ir_statements *body)
{
    elaborator *e = x->e;
    const char *name = arena_format(e->pool, "%s_live", repeat->statement.ranges.items->index->name);
    const ir_array *flags = repeat->statement.flags = elab_add_array(e, name, IR_ROLE_VAR, IR_I32, 0);
    add_block_axes(x, flags, x->depth, "a `repeat` with a `while` or loaded bounds");
    ir_store zero = {.array = flags, .value = ir_int(x->g, IR_I32, 0)};
    ir_statement *fill = elab_add_statement(e, IR_FILL, repeat->at, body);
    list_push(e->pool, &fill->stores, zero);
    ir_node *subscripts[IR_MAX_RANK];
    put_point_first(x, x->depth, subscripts, 0);
    ir_node *flag = ir_opaque(x->g, IR_READ, IR_I32, flags, repeat->statement.line, subscripts, x->depth);
    return ir_binary(x->g, IR_NE, flag, zero.value);
}

/* Sets each point's flag to whether it was `live`, and passes `test` in the given round. */
static void set_flags(expander *x, elab_statement *repeat, ir_node *live, ir_node *test, ir_node *round,
                      ir_statements *body)
{
    ir_statement *statement = elab_add_statement(x->e, IR_ASSIGN, repeat->at, body);
    statement->line = repeat->statement.line;
    test = ir_replace(x->g, test, repeat->statement.ranges.items->index, round);
    ir_store store = {.array = repeat->statement.flags, .value = ir_cast(x->g, IR_I32, ir_and(x->g, live, test))};
    put_point_first(x, x->depth, store.subscripts, 0);
    list_push(x->e->pool, &statement->stores, store);
    lift(x, statement, x->depth, false);
}

static void expand_repeat(expander *x, elab_statement *repeat, ir_statements *body)
{
    ir_graph *g = x->g;
    ir_statement *statement = &repeat->statement;
    resolve_ranges(x, &statement->ranges);
    ir_range *range = statement->ranges.items;
    if (!host_knows(x, range->lo)) {
        ir_map_put(&x->resolved, range->index, ir_add(g, range->lo, range->index));
        *range = (ir_range){range->index, constant(x, 0), length(x, range->lo, range->hi)};
    }
    ir_node *has_round = ir_lt(g, range->index, range->hi), *most = bound(x, range->hi, true);
    ir_node *test = ir_and(g, has_round, resolve(x, statement->condition)), *outer_mask = x->mask, *live = NULL;
    int outer_depth = x->mask_depth;
    if (!most || !ir_is_true(statement->condition)) {
        live = add_flags(x, repeat, body);
        set_flags(x, repeat, outer_mask, test, range->lo, body);
    }
    if (x->depth && (live || most != range->hi)) {
        x->mask = live ? live : ir_and(g, outer_mask, has_round);
        x->mask_depth = x->depth;
    }
    if (!most)
        ir_map_put(&x->unbounded, range->index, range->index);
    range->hi = most ? most : ir_plus(g, range->lo, IR_MAX_EXTENT);
    statement->condition = ir_bool(g, true);
    ir_statements rounds = statement->body;
    statement->body = (ir_statements){0};
    expand_statements(x, &rounds, &statement->body);
    if (live)
        set_flags(x, repeat, x->mask, test, ir_plus(g, range->index, 1), &statement->body);
    x->mask = outer_mask;
    x->mask_depth = outer_depth;
    list_push(x->e->pool, body, statement);
}

static void expand_statements(expander *x, const ir_statements *statements, ir_statements *body)
{
    list_each (item, *statements) {
        elab_statement *next = (elab_statement *)*item;
        ir_statement *statement = *item;
        if (statement->kind == IR_REPEAT) {
            expand_repeat(x, next, body);
        } else if (statement->kind == IR_FILL) {
            const ir_array *array = statement->stores.items->array;
            x->arrays[array->number].block_ranges = next->block_ranges;
            add_block_axes(x, array, next->block_ranges, "a `var`");
            list_push(x->e->pool, body, statement);
        } else if (statement->stores.count) {
            expand_assignment(x, next, body);
        } else if (statement->body.count) {
            resolve_ranges(x, &statement->ranges);
            ir_range range = *statement->ranges.items;
            block_range block = {range, box_extent(x, range.lo, range.hi), next};
            x->blocks[x->depth++] = block;
            expand_statements(x, &statement->body, body);
            x->depth--;
        }
    }
}

void elab_expand_blocks(elaborator *e)
{
    expander x = {.e = e,
                  .g = e->g,
                  .mask = ir_bool(e->g, true),
                  .arrays = arena_array(e->pool, expansion, e->kernel->arrays.count),
                  .resolved = {.pool = e->pool},
                  .unbounded = {.pool = e->pool}};
    ir_statements written = e->kernel->body;
    e->kernel->body = (ir_statements){0};
    expand_statements(&x, &written, &e->kernel->body);
}
