/* Moves a `repeat` from the host into one launch, which saves a launch for each statement of each round.
 *
 * Often some index carries no dependence: every array that the rounds write has an axis along which each point touches
 * only its own line. That index is taken out of the body's steps and put around the repeat, so that lines run in
 * parallel and each stays in cache for all its rounds:
 *
 *     repeat k in N { x[s, k] = x[s, k - 1] * a[s, k] for s in B; }
 *     for s in B: repeat k in N { x[s, k] = x[s, k - 1] * a[s, k]; }
 *
 * With no such index, a CPU still runs the rounds as one task if they are too small to be worth sharing. A setting that
 * has a part for a statement of the body keeps the repeat on the host. */
#include "transform/transform.h"

#include "ir/value/index.h"

enum {
    MOST_STEPS = 16,
    TYPICAL_LOADED_ROUNDS = 16,
    FEWEST_LAUNCHES_SAVED = 4,
    SHORT_FOLD = 32,             /* points that may be folded again for each result */
    LAUNCH_OPERATIONS = 1 << 17, /* what a core computes in the time of a launch */
    GPU_FEWEST_LINES = 1 << 12,
    GPU_LONGEST_ROUND = 1 << 10, /* operations of one line, which one work-item does alone */
    GPU_LONGEST_LINE = 1 << 22   /* the same for all rounds, which keeps a launch far from a display's watchdog */
};

/* Everything under a repeat. */
typedef struct region {
    call *c;
    step *repeat;
    steps leaves;     /* the steps that are not repeats */
    ir_ranges rounds; /* of the repeat and those inside it */
    double launches, operations;
} region;

static void gather(region *r, step *repeat, double rounds)
{
    list_push(r->c->pool, &r->rounds, repeat->ranges.items[0]);
    double limit = call_estimate_points(r->c, repeat->ranges.items, 1);
    rounds *= limit >= (double)IR_MAX_EXTENT ? TYPICAL_LOADED_ROUNDS : limit;
    list_each (work, repeat->body) {
        if (r->leaves.count > MOST_STEPS)
            return;
        if ((*work)->kind == IR_REPEAT) {
            gather(r, *work, rounds);
            continue;
        }
        list_push(r->c->pool, &r->leaves, *work);
        r->launches += rounds;
        r->operations += rounds * step_total_cost(r->c, *work);
    }
    if (!repeat->flags)
        return;
    repeat->test = step_over_array(r->c, repeat->flags, repeat, NULL);
    repeat->test->stores.items->value = step_read(r->c, repeat->flags, repeat->test->stores.items->subscripts);
    list_push(r->c->pool, &r->leaves, repeat->test);
}

static bool varies_with_rounds(const region *r, const ir_node *node)
{
    return step_varies(r->c, node, r->rounds.items, r->rounds.count);
}

/* Only the host can size scratch round by round. The families for scans, products and long updates do better than a
 * plain nest of loops, and so does giving a repeated fold scratch. */
static bool runs_well_as_a_nest(const region *r, step *work)
{
    call *c = r->c;
    list_each (store, work->stores)
        for (int axis = 0; store->array && axis < store->array->rank; axis++)
            if (varies_with_rounds(r, store->array->extents[axis]))
                return false;
    step_nesting nesting = step_find_nesting(c, work);
    list_each (node, nesting.nodes) {
        ir_fold fold = (*node)->op == IR_FOLD ? ir_fold_of(c->pool, *node) : (ir_fold){0};
        if (call_estimate_points(c, fold.ranges.items, fold.ranges.count) <= SHORT_FOLD)
            continue;
        if (work->ranges.count > 1 || nesting_is_inner(c, &nesting, *node) || step_scan_index(c, work, *node))
            return false;
    }
    return !work->has_long_sums;
}

/* Where a written array keeps its lines: line `n` is at `n + offset` on this axis. */
typedef struct line_axis {
    const step_array *array;
    int axis;
    ir_node *offset;
} line_axis;

typedef LIST(line_axis) line_axes;

/* Whether an access stays in the line of `index`. The first access of an array settles its axis. */
static bool stays_in_line(const region *r, const step_array *array, ir_node *const *subscripts, ir_node *index,
                          line_axes *axes)
{
    ir_graph *g = r->c->graph;
    if (!array || !step_writes(r->repeat, array))
        return true;
    list_each (known, *axes)
        if (known->array == array)
            return subscripts[known->axis] == ir_add(g, index, known->offset);
    for (int axis = 0; axis < array->rank; axis++) {
        ir_node *factor, *offset;
        if (ir_split_linear(g, subscripts[axis], index, &factor, &offset) && ir_is_int(factor, 1) &&
            call_is_uniform(r->c, offset) && !varies_with_rounds(r, offset)) {
            list_push(g->pool, axes, (line_axis){array, axis, offset});
            return true;
        }
    }
    return false;
}

static bool step_stays_in_line(const region *r, step *work, const ir_range *line, line_axes *axes)
{
    int settled = axes->count;
    bool stays = true;
    list_each (range, work->ranges)
        stays = stays && !step_varies(r->c, range->lo, line, 1) && !step_varies(r->c, range->hi, line, 1);
    list_each (store, work->stores)
        stays = stays && stays_in_line(r, store->array, store->subscripts, line->index, axes);
    ir_nodes reads = step_all_reads(r->c, work);
    list_each (read, reads)
        stays = stays && stays_in_line(r, (*read)->ref, (*read)->args, line->index, axes);
    axes->count = stays ? axes->count : settled;
    return stays;
}

/* Finds in each step the range that is the first step's range at `positions[0]`. */
static bool find_lines(const region *r, int *positions)
{
    const ir_range *lines = &r->leaves.items[0]->ranges.items[positions[0]];
    line_axes axes = {0};
    if (!step_range_is_plain(r->c, lines) || varies_with_rounds(r, lines->hi) ||
        !step_stays_in_line(r, r->leaves.items[0], lines, &axes))
        return false;
    for (int k = 1; k < r->leaves.count; k++) {
        step *work = r->leaves.items[k];
        const ir_range *ranges = work->ranges.items;
        int at = 0;
        while (at < work->ranges.count && !(ranges[at].lo == lines->lo && ranges[at].hi == lines->hi &&
                                            step_stays_in_line(r, work, &ranges[at], &axes)))
            at++;
        if (at == work->ranges.count)
            return false;
        positions[k] = at;
    }
    return true;
}

static bool pays(const region *r, double lines)
{
    const ir_target *target = r->c->target;
    if (r->c->style == STYLE_GPU)
        return lines >= GPU_FEWEST_LINES && r->operations <= lines * r->launches * GPU_LONGEST_ROUND &&
               r->operations <= lines * GPU_LONGEST_LINE;
    return lines >= 2 * IR_MAX_LANES * target->compute_units || r->operations <= r->launches * LAUNCH_OPERATIONS;
}

static void take_out_lines(const region *r, const int *positions)
{
    call *c = r->c;
    ir_range lines = r->leaves.items[0]->ranges.items[positions[0]];
    r->repeat->lines = step_range(c, lines.index->name, lines.lo, lines.hi);
    for (int k = 0; k < r->leaves.count; k++) {
        step *work = r->leaves.items[k];
        ir_ranges all = work->ranges;
        ir_map renamed = {.pool = c->pool};
        ir_map_put(&renamed, all.items[positions[k]].index, r->repeat->lines.index);
        work->ranges = (ir_ranges){0};
        for (int at = 0; at < all.count; at++)
            if (at != positions[k])
                list_push(c->pool, &work->ranges, all.items[at]);
        step_substitute(c, work, &renamed);
    }
}

static bool has_its_own_part(const call *c, const step *work)
{
    list_each (statement, c->named_statements)
        if (*statement == work->statement)
            return true;
    return false;
}

static bool try_one_launch(call *c, step *repeat)
{
    region r = {.c = c, .repeat = repeat};
    gather(&r, repeat, 1);
    if (!r.leaves.count || r.leaves.count > MOST_STEPS || r.launches <= FEWEST_LAUNCHES_SAVED)
        return false;
    list_each (work, r.leaves)
        if (has_its_own_part(c, *work) || !runs_well_as_a_nest(&r, *work))
            return false;
    const ir_ranges *ranges = &r.leaves.items[0]->ranges;
    int *best = NULL;
    double lines = 1;
    for (int at = 0; at < ranges->count; at++) {
        int *positions = arena_array(c->pool, int, r.leaves.count);
        positions[0] = at;
        if (call_estimate_points(c, &ranges->items[at], 1) > lines && find_lines(&r, positions)) {
            best = positions;
            lines = call_estimate_points(c, &ranges->items[at], 1);
        }
    }
    if (!pays(&r, lines))
        return false;
    if (best)
        take_out_lines(&r, best);
    repeat->is_one_launch = repeat->is_recut = true;
    return true;
}

void steps_launch_repeats(call *c, steps *block)
{
    list_each (work, *block)
        if ((*work)->kind == IR_REPEAT && !try_one_launch(c, *work))
            steps_launch_repeats(c, &(*work)->body);
}
