/* Finding a costly value that both a row's fold and the map along that row need, as softmax needs its exponentials. */
#include "lower/kept.h"
#include "lower/fold.h"
#include "schedule/reduce/reduce.h"

enum { LONGEST_ROW = 1 << 15 };

static bool calls_a_function(call *c, ir_node *value, const ir_node *index)
{
    ir_nodes nodes = {0};
    ir_collect(value, &(ir_map){.pool = c->pool}, &nodes);
    list_each (node, nodes)
        if (ir_op_is_function((*node)->op) && ir_depends(c->graph, *node, index))
            return true;
    return false;
}

/* The largest costly part of the fold's terms that the map along the row computes too. */
static kept_value find_in_fold(call *c, ir_map *in_step, ir_node *node, const ir_range *along)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    const ir_range *own = &fold.ranges.items[0];
    if (fold.ranges.count != 1 || own->lo != along->lo || own->hi != along->hi || fold.op->seeks != IR_CONST ||
        !fold_runs_in_vectors(c, node))
        return (kept_value){0};
    ir_nodes terms = {0};
    ir_map seen = {.pool = c->pool};
    for (int k = 0; k < fold.op->count; k++)
        ir_collect(fold.values[k], &seen, &terms);
    ir_map renamed = {.pool = c->pool};
    ir_map_put(&renamed, own->index, along->index);
    for (int k = terms.count - 1; k >= 0; k--) {
        ir_node *term = terms.items[k];
        if ((term->type != IR_F32 && term->type != IR_F64) || !ir_depends(c->graph, term, own->index))
            continue;
        ir_node *twin = ir_substitute(c->graph, term, &renamed);
        if (ir_map_get(in_step, twin) && calls_a_function(c, term, own->index))
            return (kept_value){.fold = node, .term = term, .twin = twin};
    }
    return (kept_value){0};
}

static kept_value find_term(call *c, step *work, const ir_range *along)
{
    enum { MOST_NODES = 400 };
    kept_value kept = {0};
    ir_nodes folds = step_outer_folds(c, work);
    ir_nodes all = step_nodes(c, work);
    /* A value inside an inner fold or a loop would have indices of its own. */
    if (all.count > MOST_NODES || step_nodes_of(c, work, IR_LOOP).count ||
        step_nodes_of(c, work, IR_FOLD).count != folds.count || !call_is_fixed(c, along->hi))
        return kept;
    ir_map in_step = {.pool = c->pool};
    list_each (each, all)
        ir_map_put(&in_step, *each, *each);
    for (int k = folds.count - 1; k >= 0 && !kept.fold; k--)
        kept = find_in_fold(c, &in_step, folds.items[k], along);
    return kept;
}

void reduce_keep_term(tile_program *p, tile_span *row, int lanes, knobs *k)
{
    call *c = p->c;
    kept_value kept = find_term(c, p->work, row->ranges.items);
    if (!kept.fold)
        return;
    int64_t capacity = clamp(c->target->local_bytes / 2 / ir_type_bytes(kept.term->type), 1, LONGEST_ROW);
    if (!call_assume(c, ir_le(c->graph, row->ranges.items[0].hi, ir_index(c->graph, capacity))) ||
        !knob_switch(k, "stage", false, true))
        return;
    row->size = capacity;
    tile *terms = tile_add(
        p, (tile){.name = "kept", .place = TILE_LOCAL, .spans = {row}, .spread.lanes = lanes, .held = kept.term},
        kept.twin);
    list_each (op, p->body)
        if ((*op)->result->parts.items[0]->args[0] == kept.fold)
            tile_keep(p, *op, terms);
}
