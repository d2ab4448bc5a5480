/* Cuts a step with very many folds into several. Schedules compare a step's folds in pairs, and a driver is slow to
 * compile hundreds of loops in one function, so this keeps both in proportion to the statement. A value that holds
 * enough folds goes to scratch:
 *
 *     y[i] = s1 + s2 + ... + s400    becomes    t1[i] = s1 + ... + s16;  t2[i] = t1[i] + s17 + ... + s32;  ... */
#include "transform/transform.h"

enum { FOLDS_IN_A_PIECE = 16 };

typedef struct cutting {
    call *c;
    step *work;
    steps *block;
    ir_map rest;    /* from each node to what is left of it after the cuts so far */
    ir_map weights; /* and to the number of folds in that, which may count a shared one twice */
} cutting;

/* The step's ranges that a value varies with. Returns false unless it can be stored over those. */
static bool find_axes(const cutting *s, ir_node *value, ir_ranges *axes)
{
    ir_nodes variables = step_free_variables(s->c, value);
    list_each (range, s->work->ranges)
        if (nodes_contain(&variables, range->index))
            list_push(s->c->pool, axes, *range);
    return value->type != IR_TUPLE && value->type != IR_INDEX && axes->count == variables.count &&
           axes->count <= IR_MAX_RANK && step_ranges_are_plain(s->c, axes);
}

static ir_node *store_piece(cutting *s, ir_node *value, const ir_ranges *axes)
{
    call *c = s->c;
    step *piece = step_beside(c, s->work, "piece");
    step_store store = {.value = value};
    ir_node *extents[IR_MAX_RANK];
    for (int k = 0; k < axes->count; k++) {
        extents[k] = axes->items[k].hi;
        store.subscripts[k] = axes->items[k].index;
    }
    store.array = step_array_create(c, "piece", value->type, extents, axes->count);
    piece->ranges = *axes;
    list_push(c->pool, &piece->stores, store);
    step_merge_folds(c, piece);
    list_push(c->pool, s->block, piece);
    return step_read(c, store.array, store.subscripts);
}

static ir_node *rest_of(void *data, ir_node *node)
{
    return ir_map_get(&((cutting *)data)->rest, node);
}

static void cut_step(call *c, step *work, steps *block)
{
    cutting s = {c, work, block, {.pool = c->pool}, {.pool = c->pool}};
    ir_nodes nodes = step_nodes(c, work);
    work->is_recut = true;
    list_each (node, nodes) {
        ir_node *rest = ir_map_args(c->graph, *node, rest_of, &s);
        int *weight = arena_new(c->pool, int);
        *weight = (*node)->op == IR_FOLD;
        for (int k = 0; k < (*node)->arg_count && *weight < FOLDS_IN_A_PIECE; k++)
            *weight += *(int *)ir_map_get(&s.weights, (*node)->args[k]);
        ir_ranges axes = {0};
        if (*weight >= FOLDS_IN_A_PIECE && find_axes(&s, rest, &axes)) {
            rest = store_piece(&s, rest, &axes);
            *weight = 0;
        }
        ir_map_put(&s.rest, *node, rest);
        ir_map_put(&s.weights, *node, weight);
    }
    step_substitute(c, work, &s.rest);
    step_merge_folds(c, work);
}

void steps_cut_crowded(call *c, steps *block)
{
    steps rewritten = {0};
    list_each (work, *block) {
        steps_cut_crowded(c, &(*work)->body);
        if ((*work)->kind == IR_ASSIGN && step_outer_folds(c, *work).count > STEP_MOST_FOLDS)
            cut_step(c, *work, &rewritten);
        list_push(c->pool, &rewritten, *work);
    }
    *block = rewritten;
}
