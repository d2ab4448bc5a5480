/* Reductions and scans over the items of a group. Values go up through levels of local memory: one item folds each run
 * of a level into one value of the next. A scan also leaves in each place what came before it in its run, so an item's
 * prefix is one value from each level. Operands keep their order, nothing assumes lockstep, and every barrier is
 * unconditional. 256 items take three. */
#include "passes/collectives.h"

enum { MAX_LEVELS = 9, SHORT_RUN = 8, LONG_RUN = 16 };

typedef struct level {
    int count, run; /* of values in a segment, and of those that one item folds */
    const group_buffer **arrays;
} level;

typedef struct folder {
    group_builder *b;
    ir_graph *graph;
    const ir_operator *op;
    int lanes;
    ir_node *segment, *item; /* the number of this item's segment, and its place in it */
} folder;

static int run_length(int count)
{
    return count <= LONG_RUN ? count : count <= SHORT_RUN * SHORT_RUN ? SHORT_RUN : LONG_RUN;
}

static int runs_in(const level *l)
{
    return (l->count + l->run - 1) / l->run;
}

/* Odd, so that the items that fold neighbouring runs read different banks. */
static int run_pitch(const level *l)
{
    return l->run | 1;
}

/* Sharing needs no barrier: the first level is last read by the item that next writes it, and a barrier comes before
 * any write to the others. */
const group_buffer *collective_scratch(group_builder *b, fold_scratches *scratches, fold_scratch wanted, ir_type type,
                                       int64_t cells, int lanes)
{
    list_each (known, *scratches)
        if (known->segment == wanted.segment && known->level == wanted.level && known->component == wanted.component &&
            known->buffer->type == type && known->buffer->extents[1] == lanes)
            return known->buffer;
    group_buffer *buffer = group_add_buffer(b, "partials", GROUP_LOCAL, type, 2, (int64_t[]){cells, lanes});
    buffer->hand_synchronised = true;
    wanted.buffer = buffer;
    list_push(b->graph->pool, scratches, wanted);
    return buffer;
}

static ir_node *place(const folder *f, const level *l, ir_node *run, ir_node *within)
{
    ir_graph *g = f->graph;
    ir_node *number = ir_add(g, ir_times(g, f->segment, runs_in(l)), run);
    return ir_add(g, ir_times(g, number, run_pitch(l)), within);
}

static ir_node *place_of(const folder *f, const level *l, ir_node *position)
{
    ir_node *run = ir_floordiv(f->graph, position, ir_index(f->graph, l->run));
    return place(f, l, run, ir_mod(f->graph, position, ir_index(f->graph, l->run)));
}

static void put(const folder *f, const level *l, ir_node *at, ir_node *gate, ir_node *const *values)
{
    ir_node *subscripts[] = {at, ir_step(f->graph, IR_INDEX, f->lanes)};
    for (int k = 0; k < f->op->count; k++)
        group_store(f->b, l->arrays[k], subscripts, gate, values[k]);
}

static ir_node **get(const folder *f, const level *l, ir_node *at, ir_node *gate)
{
    ir_node *subscripts[] = {at, ir_step(f->graph, IR_INDEX, f->lanes)};
    ir_node **values = arena_array(f->graph->pool, ir_node *, f->op->count);
    for (int k = 0; k < f->op->count; k++)
        values[k] = group_load(f->b, l->arrays[k], subscripts, gate);
    return values;
}

static ir_node **or_neutral(const folder *f, ir_node *present, ir_node *const *values)
{
    ir_node **chosen = arena_array(f->graph->pool, ir_node *, f->op->count);
    for (int k = 0; k < f->op->count; k++)
        chosen[k] = ir_splat(f->graph, ir_select(f->graph, present, values[k], f->op->neutral[k]), f->lanes);
    return chosen;
}

/* A NULL left side is nothing yet. */
static ir_node **join(const folder *f, ir_node **left, ir_node **right)
{
    return left ? ir_join(f->graph, f->op, left, right) : right;
}

static void fold_runs(const folder *f, const level *l, const level *next, bool scans)
{
    ir_graph *g = f->graph;
    group_statement *branch = group_if(f->b, ir_lt(g, f->item, ir_index(g, next->count)));
    ir_node **total = NULL;
    for (int k = 0; k < l->run; k++) {
        ir_node *at = place(f, l, f->item, ir_index(g, k)), *present = ir_bool(g, true);
        if ((next->count - 1) * l->run + k >= l->count)
            present = ir_lt(g, f->item, ir_index(g, next->count - 1));
        ir_node **values = or_neutral(f, present, get(f, l, at, present));
        if (scans)
            put(f, l, at, present, total ? total : f->op->neutral);
        total = join(f, total, values);
    }
    put(f, next, place_of(f, next, f->item), NULL, total);
    group_end_if(f->b, branch, NULL);
}

static ir_node **prefix(const folder *f, const level *levels, int top, ir_node *position)
{
    if (top == 0)
        return NULL;
    ir_node **above = prefix(f, levels + 1, top - 1, ir_floordiv(f->graph, position, ir_index(f->graph, levels->run)));
    return join(f, above, get(f, levels, place_of(f, levels, position), NULL));
}

/* Returns the number of the top level, which has one value. */
static int plan_levels(folder *f, fold_scratches *scratches, int segment, level *levels)
{
    for (int number = 0, count = segment;; count = runs_in(&levels[number++])) {
        level *l = &levels[number];
        *l = (level){count, run_length(count), arena_array(f->graph->pool, const group_buffer *, f->op->count)};
        int64_t cells = (int64_t)f->b->kernel->group_size / segment * runs_in(l) * run_pitch(l);
        for (int k = 0; k < f->op->count; k++)
            l->arrays[k] = collective_scratch(f->b, scratches, (fold_scratch){segment, number, k, NULL},
                                              f->op->left[k]->type, cells, f->lanes);
        if (count == 1)
            return number;
    }
}

ir_node **collective_scan_results(ir_graph *g, const group_statement *scan, group_prefixes prefixes)
{
    int count = scan->collective->op->count, lanes = scan->results.items[0]->lanes;
    ir_node **tuples[] = {prefixes.inclusive, prefixes.exclusive, prefixes.total};
    ir_node **results = arena_array(g->pool, ir_node *, COUNT_OF(tuples) * count);
    for (int which = 0; which < COUNT_OF(tuples); which++)
        for (int k = 0; k < count; k++)
            results[which * count + k] = ir_splat(g, tuples[which][k], lanes);
    return results;
}

ir_node **collective_lower_fold(group_builder *b, fold_scratches *scratches, const group_statement *statement)
{
    ir_graph *g = b->graph;
    const group_collective *fold = statement->collective;
    const ir_operator *op = fold->op;
    bool scans = statement->kind == GROUP_SCAN;
    folder f = {.b = b, .graph = g, .op = op, .lanes = statement->results.items[0]->lanes};
    f.segment = ir_floordiv(g, b->kernel->local_id, ir_index(g, fold->segment));
    f.item = ir_mod(g, b->kernel->local_id, ir_index(g, fold->segment));

    ir_node **own = or_neutral(&f, ir_lt(g, f.item, fold->width), fold->values.items), **total = own, **before = NULL;
    if (fold->segment > 1) {
        level levels[MAX_LEVELS];
        int top = plan_levels(&f, scratches, fold->segment, levels);
        put(&f, levels, place_of(&f, levels, f.item), NULL, own);
        for (int number = 0; number < top; number++) {
            group_barrier(b);
            fold_runs(&f, &levels[number], &levels[number + 1], scans);
        }
        group_barrier(b);
        total = get(&f, &levels[top], place_of(&f, &levels[top], ir_index(g, 0)), NULL);
        before = scans ? prefix(&f, levels, top, f.item) : NULL;
    }
    if (!scans)
        return total;
    return collective_scan_results(g, statement,
                                   (group_prefixes){join(&f, before, own), before ? before : op->neutral, total});
}
