/* The scan family in CPU style. Along the target's rows, each vector is scanned in its register and joined to a carry.
 * Along any other axis, vectors run across the lines, and a row of carries stays in local memory. */
#include "lower/fold.h"
#include "lower/long_sum.h"
#include "schedule/scan/scan.h"

#include <math.h>

enum {
    MOST_PARTITIONS = 4096,
    SHORTEST_PARTITION = 1 << 15,
    PARTITIONS_FOR_EACH_UNIT = 8,
    DEFAULT_COLUMNS = 2048,
    PARTITION_UNIT = 64
};

typedef struct scanner {
    const scan_form *form;
    launch *l;
    ir_graph *g;
    int lanes, parts;
    /* A float sum runs on for a block at a time, and is joined to the total of the blocks before it. */
    bool blocked;
} scanner;

verdict scan_cpu_judge(call *c, step *work)
{
    scan_form form;
    const char *reason = scan_analyse(c, work, &form);
    return reason ? VERDICT_REFUSES(reason) : VERDICT_TAKES;
}

/* Each part, with its lanes moved `by` places in the direction of the scan and the neutral element shifted in. */
static ir_node **shift_lanes(const scanner *sc, ir_node *const *vectors, int by)
{
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < sc->lanes; lane++) {
        int from = sc->form->backward ? lane + by : lane - by;
        picks[lane] = from >= 0 && from < sc->lanes ? from : sc->lanes + lane;
    }
    ir_node **shifted = lower_neutral(sc->l, sc->form->fold.op, sc->lanes);
    for (int k = 0; k < sc->parts; k++)
        shifted[k] = ir_shuffle(sc->g, ir_splat(sc->g, vectors[k], sc->lanes), shifted[k], picks, sc->lanes);
    return shifted;
}

static ir_node **last_lane_everywhere(const scanner *sc, ir_node *const *vectors)
{
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < sc->lanes; lane++)
        picks[lane] = sc->form->backward ? 0 : sc->lanes - 1;
    ir_node **totals = arena_array(sc->l->c->pool, ir_node *, sc->parts);
    for (int k = 0; k < sc->parts; k++)
        totals[k] = ir_shuffle(sc->g, ir_splat(sc->g, vectors[k], sc->lanes), NULL, picks, sc->lanes);
    return totals;
}

static void store_results(scope *s, const scanner *sc, ir_node **base, ir_node **running)
{
    scope_bind_fold(s, sc->form->node, sc->blocked ? scan_join(sc->l, sc->form, base, running) : running);
    lower_stores(s, sc->form->work);
}

/* Scans the vector at `at`, and returns the next carry. `lo` and `hi` are NULL if every lane has a term. */
static ir_node **scan_vector(const scope *s, const scanner *sc, ir_node *at, ir_node *lo, ir_node *hi, ir_node **base,
                             ir_node **carry)
{
    scope *inner = scope_inside(s);
    ir_node *points = lower_lanes_from(sc->l, at, sc->lanes);
    scope_bind(inner, sc->form->along.index, points);
    if (lo && sc->lanes > 1)
        inner->mask = sc->form->backward ? ir_le(sc->g, lo, points) : ir_lt(sc->g, points, hi);
    ir_node **own = scan_terms(inner, sc->form, lo ? scan_has_term(inner, sc->form, points) : NULL);
    for (int by = 1; by < sc->lanes; by *= 2)
        own = scan_join(sc->l, sc->form, shift_lanes(sc, own, by), own);
    store_results(inner, sc, base, scan_join(sc->l, sc->form, carry, own));
    /* From the vector's own total, so that the next trip does not wait for this one's shuffle. */
    return scan_join(sc->l, sc->form, carry, last_lane_everywhere(sc, own));
}

static ir_node **scan_span(scope *s, const scanner *sc, ir_node *lo, ir_node *hi, ir_node *from, ir_node *to,
                           ir_node **base, ir_node **initial)
{
    ir_graph *g = sc->g;
    const scan_form *form = sc->form;
    group_statement *loop = group_loop(sc->l->b, "taken", from, to, sc->lanes, initial, sc->parts);
    ir_node *taken = loop->range.index;
    ir_node *at = form->backward ? ir_plus(g, ir_sub(g, hi, taken), -sc->lanes) : ir_add(g, lo, taken);
    ir_node *whole = ir_le(g, ir_plus(g, taken, sc->lanes), ir_sub(g, hi, lo));
    whole = ir_and(g, whole, scan_has_term(scope_inside(s), form, form->backward ? ir_plus(g, at, sc->lanes - 1) : at));
    group_statement *branch = group_if(sc->l->b, whole);
    group_else(sc->l->b, branch, scan_vector(s, sc, at, NULL, NULL, base, loop->states.items), sc->parts);
    ir_node **next = group_end_if(sc->l->b, branch, scan_vector(s, sc, at, lo, hi, base, loop->states.items));
    return group_end_loop(sc->l->b, loop, next);
}

static ir_node **carry_into_partition(scope *s, const scanner *sc, const scan_partitions *cut)
{
    ir_node **carry = arena_array(sc->l->c->pool, ir_node *, sc->parts);
    for (int k = 0; k < sc->parts; k++)
        carry[k] = ir_splat(sc->g, lower(s, ir_part(sc->g, cut->carry, k)), sc->lanes);
    return carry;
}

static void scan_along_row(scope *s, const scanner *sc, const scan_partitions *cut)
{
    ir_graph *g = sc->g;
    ir_node *zero = ir_index(g, 0);
    ir_node *lo = lower(s, cut->lo);
    ir_node *hi = lower(s, cut->hi);
    ir_node *length = ir_sub(g, hi, lo);
    lower_step_invariants(s, sc->form->work, &sc->form->along, 1);
    ir_node **carry = carry_into_partition(s, sc, cut);
    if (!sc->blocked) {
        scan_span(s, sc, lo, hi, zero, length, carry, carry);
        return;
    }
    const ir_operator *op = scan_operator_in_order(sc->l->c, sc->form);
    sum_loop blocks = sum_loop_begin(sc->l, op, 1, (ir_range){.lo = zero, .hi = length}, (int64_t)SUM_BLOCK * sc->lanes,
                                     carry, lower_neutral(sc->l, op, sc->lanes));
    sum_loop_end(&blocks,
                 scan_span(s, sc, lo, hi, blocks.start, blocks.end, blocks.loop->states.items, blocks.partials));
}

/* The lines of a tile, whose carries are [base or running, column] for each part. */
typedef struct columns {
    const scanner *sc;
    const scan_partitions *cut;
    const ir_range *range;
    ir_node *origin, *size;
    const group_buffer **carries;
} columns;

enum { BASE, RUNNING };

static ir_node **load_carries(const columns *tile, int which, ir_node *column)
{
    ir_node **values = arena_array(tile->sc->l->c->pool, ir_node *, tile->sc->parts);
    for (int k = 0; k < tile->sc->parts; k++)
        values[k] =
            group_load(tile->sc->l->b, tile->carries[k], (ir_node *[]){ir_index(tile->sc->g, which), column}, NULL);
    return values;
}

static void store_carries(const columns *tile, int which, ir_node *column, ir_node *const *values)
{
    for (int k = 0; k < tile->sc->parts; k++)
        group_store(tile->sc->l->b, tile->carries[k], (ir_node *[]){ir_index(tile->sc->g, which), column}, NULL,
                    values[k]);
}

static void each_column(const scope *s, const columns *tile, void (*body)(scope *, const columns *, ir_node *column))
{
    launch *l = tile->sc->l;
    group_statement *loop = lower_loop(l, "column", ir_index(l->g, 0), tile->size, tile->sc->lanes);
    ir_node *column = lower_lanes_from(l, loop->range.index, tile->sc->lanes);
    scope *inner = scope_inside(s);
    scope_bind(inner, tile->range->index, ir_add(l->g, tile->origin, column));
    if (tile->sc->lanes > 1)
        inner->mask = ir_lt(l->g, column, tile->size);
    body(inner, tile, column);
    lower_end_loop(l, loop);
}

static void start_column(scope *s, const columns *tile, ir_node *column)
{
    store_carries(tile, tile->sc->blocked ? BASE : RUNNING, column, carry_into_partition(s, tile->sc, tile->cut));
    if (tile->sc->blocked)
        store_carries(tile, RUNNING, column, tile->sc->form->fold.op->neutral);
}

static void advance_column(scope *s, const columns *tile, ir_node *column)
{
    const scanner *sc = tile->sc;
    ir_node **terms = scan_terms(s, sc->form, scan_has_term(s, sc->form, lower(s, sc->form->along.index)));
    ir_node **running = scan_join(sc->l, sc->form, load_carries(tile, RUNNING, column), terms);
    store_carries(tile, RUNNING, column, running);
    store_results(s, sc, sc->blocked ? load_carries(tile, BASE, column) : NULL, running);
}

static void close_block(scope *s, const columns *tile, ir_node *column)
{
    ir_node **base = load_carries(tile, BASE, column), **running = load_carries(tile, RUNNING, column);
    sum_close_block(s->l, scan_operator_in_order(s->l->c, tile->sc->form), 1, base, running);
    store_carries(tile, BASE, column, base);
    store_carries(tile, RUNNING, column, running);
}

static void scan_across_rows(scope *s, const columns *tile)
{
    const scanner *sc = tile->sc;
    ir_graph *g = sc->g;
    ir_node *lo = lower(s, tile->cut->lo);
    ir_node *hi = lower(s, tile->cut->hi);
    each_column(s, tile, start_column);
    group_statement *loop = lower_loop(sc->l, "taken", ir_index(g, 0), ir_sub(g, hi, lo), 1);
    ir_node *taken = loop->range.index;
    scope *inner = scope_inside(s);
    scope_bind(inner, sc->form->along.index,
               sc->form->backward ? ir_plus(g, ir_sub(g, hi, taken), -1) : ir_add(g, lo, taken));
    each_column(inner, tile, advance_column);
    if (sc->blocked) {
        ir_node *place = ir_mod(g, taken, ir_index(g, SUM_BLOCK));
        group_statement *branch = group_if(sc->l->b, ir_eq(g, place, ir_index(g, SUM_BLOCK - 1)));
        each_column(inner, tile, close_block);
        group_end_if(sc->l->b, branch, NULL);
    }
    lower_end_loop(sc->l, loop);
}

static int64_t choose_partitions(call *c, const scan_form *form, knobs *k, double tasks)
{
    double wanted = PARTITIONS_FOR_EACH_UNIT * c->target->compute_units;
    double points = call_estimate_points(c, form->work->ranges.items, form->work->ranges.count) / tasks;
    double most = fmin(points / SHORTEST_PARTITION, call_estimate_points(c, &form->along, 1) / (2 * PARTITION_UNIT));
    int64_t partitions = 1;
    while (tasks < c->target->compute_units && tasks * (double)partitions < wanted && (double)partitions * 2 <= most)
        partitions *= 2;
    /* Two partitions would read everything half again, and share only the second pass. */
    return knob_share(k, "split", 1, partitions > 2 ? partitions : 1, (ir_interval){1, MOST_PARTITIONS});
}

bool scan_can_vectorize(call *c, const scan_form *form, const ir_node *index)
{
    ir_nodes nodes = step_nodes(c, form->work);
    list_each (node, nodes)
        if (*node == form->node && index == form->along.index)
            *node = form->along.index;
    return !step_operator_has_loop(c, form->fold.op) && nodes_can_vectorize(c, &nodes, index) &&
           nodes_can_vectorize(c, &nodes, form->fold.ranges.items[0].index);
}

static int64_t choose_columns(call *c, const scanner *sc, knobs *k, const ir_range *range)
{
    int64_t preferred = DEFAULT_COLUMNS;
    double others = call_estimate_points(c, sc->form->lines.items, sc->form->lines.count - 1);
    while (preferred > 256 &&
           others * call_estimate_points(c, range, 1) < (double)preferred * 2 * c->target->compute_units)
        preferred /= 2;
    while (preferred > 1 && preferred * sc->parts * 32 > c->target->local_bytes)
        preferred /= 2;
    int64_t shape[] = {1, preferred};
    knob_shape(k, "tile", 2, (int64_t[]){1, 256}, shape, 1 << 20);
    return round_up(shape[1], sc->lanes);
}

void scan_cpu_lower(call *c, step *work, knobs *k)
{
    ir_graph *g = c->graph;
    scan_form form;
    scan_analyse(c, work, &form);
    const ir_operator *op = form.fold.op;
    const ir_range *innermost = &work->ranges.items[work->ranges.count - 1];
    bool across = innermost->index != form.along.index;
    scanner sc = {.form = &form, .g = g, .parts = op->count, .blocked = sum_needs_blocks(op)};
    sc.lanes = scan_can_vectorize(c, &form, innermost->index) ? knob_width(k, family_natural_width(c, work)) : 1;
    call_explain(c, "  vectors of %d along %s", sc.lanes, innermost->index->name);

    /* Tasks count partitions, then the lines, of which the last is in tiles if vectors run across them. */
    int64_t width = across ? choose_columns(c, &sc, k, innermost) : 1;
    ir_ranges tasks = {0};
    for (int line = 0; line < form.lines.count - across; line++)
        list_push(c->pool, &tasks, form.lines.items[line]);
    if (across)
        list_push(c->pool, &tasks,
                  step_range(c, "tile", ir_index(g, 0), ir_ceildiv(g, innermost->hi, ir_index(g, width))));
    double lines = fmax(1, call_estimate_points(c, tasks.items, tasks.count));
    int64_t partitions = choose_partitions(c, &form, k, lines);
    double cost = 8 * call_estimate_points(c, work->ranges.items, work->ranges.count) / lines / (double)partitions;
    int64_t each = knob_share(k, "points", 1, family_task_points(c, lines * (double)partitions, cost + 32),
                              (ir_interval){1, 1 << 30});
    scan_partitions cut = scan_cut(c, &form, partitions, PARTITION_UNIT);

    ir_node *count = ir_times(g, ranges_points(g, tasks.items, tasks.count), partitions);
    sc.l = launch_begin_tasks(c, "scan", ir_ceildiv(g, count, ir_index(g, each)));
    if (sc.lanes > 1 && family_streams(c, work, innermost,
                                       family_writes_whole_lines(c, work, sc.lanes, work->ranges.count > 1), false, k))
        launch_stream_targets(sc.l, work);
    group_statement *loop = lower_task_loop(sc.l, "line", each, count);
    ir_node *flat = loop->range.index;
    scope *s = scope_root(sc.l);
    scope_bind(s, cut.partition.index, launch_take_digit(sc.l, &flat, cut.partition.hi));
    scope_bind_flat(s, tasks.items, tasks.count, flat);
    if (across) {
        columns tile = {&sc, &cut, innermost,
                        .origin = ir_times(g, lower(s, tasks.items[tasks.count - 1].index), width)};
        tile.size = ir_min(g, ir_sub(g, innermost->hi, tile.origin), ir_index(g, width));
        tile.carries = arena_array(c->pool, const group_buffer *, op->count);
        for (int part = 0; part < op->count; part++)
            tile.carries[part] =
                group_add_buffer(sc.l->b, "carries", GROUP_LOCAL, op->left[part]->type, 2, (int64_t[]){2, width});
        scan_across_rows(s, &tile);
    } else {
        scan_along_row(s, &sc, &cut);
    }
    lower_end_loop(sc.l, loop);
    launch_end(sc.l);
}
