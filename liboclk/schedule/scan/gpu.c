/* The scan family in GPU style. A team takes each line, a window at a time: each item scans a few vectors in its
 * registers, a group operation scans their totals, and a carry goes on to the next window. Where lines lie side by side
 * in memory, vectors run across them and each item walks its own. With too few lines for the device they are cut into
 * partitions, which an earlier launch totals. Or each group takes one window, and finds its carry as lookback.h says,
 * which reads the input only once. */
#include "ir/group/collective.h"
#include "ir/value/index.h"
#include "lower/fold.h"
#include "lower/long_sum.h"
#include "schedule/gpu/items.h"
#include "schedule/outline.h"
#include "schedule/scan/lookback.h"
#include "schedule/scan/scan.h"

#include <math.h>
#include <string.h>

enum {
    MOST_PARTITIONS = 1 << 16,
    SHORTEST_PARTITION = 256, /* which keeps scratch small beside the input */
    MOST_WINDOWS_IN_ONE_LAUNCH = 4,
    TOTALS_FOR_EACH_MEMBER = 16, /* more are scanned by a launch of their own */
    FEWEST_NEIGHBOURS = 16,      /* lines that are worth running across */
    VECTORS = 4
};

typedef struct scanner {
    const scan_form *form;
    launch *l;
    ir_graph *g;
    team team;
    int parts;
    int lanes;      /* of vectors along the scan */
    int line_lanes; /* of vectors across lines */
    int vectors;    /* for each item in a window; a power of two */
    ir_node *start; /* where the partition's first point lies, or for a backward scan its end */
    ir_node *extent;
} scanner;

/* Tuples are kept one after another. */
static ir_node **tuple_at(const scanner *sc, ir_node **tuples, int position)
{
    return tuples + position * sc->parts;
}

static void put_tuple(const scanner *sc, ir_node **tuples, int position, ir_node *const *tuple)
{
    memcpy(tuple_at(sc, tuples, position), tuple, (size_t)sc->parts * sizeof *tuple);
}

static ir_node **new_tuples(const scanner *sc, int count)
{
    return arena_array(sc->l->c->pool, ir_node *, count * sc->parts);
}

/* A vector of each part. */
static ir_node **pack_tuples(const scanner *sc, ir_node **tuples, int lanes)
{
    ir_node **packed = new_tuples(sc, 1);
    for (int k = 0; k < sc->parts; k++) {
        ir_node *scalars[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++)
            scalars[lane] = tuple_at(sc, tuples, lane)[k];
        packed[k] = lanes == 1 ? scalars[0] : ir_pack(sc->g, scalars, lanes);
    }
    return packed;
}

static ir_node **tuple_lane(const scanner *sc, ir_node *const *vectors, int lane)
{
    ir_node **scalars = new_tuples(sc, 1);
    for (int k = 0; k < sc->parts; k++)
        scalars[k] = ir_lane(sc->g, vectors[k], lane);
    return scalars;
}

/* How many of the partition's points are taken before one of the item's vectors. */
static ir_node *taken_before(const scanner *sc, ir_node *window, int vector)
{
    ir_node *place = ir_plus(sc->g, sc->team.member, (int64_t)vector * sc->team.size);
    return ir_add(sc->g, window, ir_times(sc->g, place, sc->lanes));
}

static ir_node *point_at(const scanner *sc, ir_node *taken)
{
    return sc->form->backward ? ir_plus(sc->g, ir_sub(sc->g, sc->start, taken), -1) : ir_add(sc->g, sc->start, taken);
}

/* Lanes are in the order of memory, which a backward scan takes from the last. */
static scope *vector_scope(const scope *s, const scanner *sc, ir_node *taken, bool ragged)
{
    ir_graph *g = sc->g;
    bool backward = sc->form->backward;
    ir_node *points =
        lower_lanes_from(sc->l, point_at(sc, backward ? ir_plus(g, taken, sc->lanes - 1) : taken), sc->lanes);
    scope *inner = scope_inside(s);
    scope_bind(inner, sc->form->along.index, points);
    inner->mask = NULL;
    if (ragged && sc->lanes > 1)
        inner->mask = backward ? ir_le(g, ir_sub(g, sc->start, sc->extent), points)
                               : ir_lt(g, points, ir_add(g, sc->start, sc->extent));
    return inner;
}

static ir_node *has_all_points(const scanner *sc, ir_node *window)
{
    return ir_le(sc->g, ir_plus(sc->g, taken_before(sc, window, sc->vectors - 1), sc->lanes), sc->extent);
}

static ir_node **ragged_terms(const scope *s, const scanner *sc, ir_node *taken)
{
    group_statement *branch = group_if(sc->l->b, ir_lt(sc->g, taken, sc->extent));
    scope *inner = vector_scope(s, sc, taken, true);
    ir_node *has_term = scan_has_term(inner, sc->form, lower(inner, sc->form->along.index));
    group_else(sc->l->b, branch, scan_terms(inner, sc->form, has_term), sc->parts);
    return group_end_if(sc->l->b, branch, sc->form->fold.op->neutral);
}

static ir_node **load_terms(const scope *s, const scanner *sc, ir_node *window)
{
    ir_node *has_terms = scan_has_term(scope_inside(s), sc->form, point_at(sc, taken_before(sc, window, 0)));
    group_statement *branch = group_if(sc->l->b, ir_and(sc->g, has_all_points(sc, window), has_terms));
    ir_node **terms = new_tuples(sc, sc->vectors);
    for (int v = 0; v < sc->vectors; v++)
        put_tuple(sc, terms, v, scan_terms(vector_scope(s, sc, taken_before(sc, window, v), false), sc->form, NULL));
    group_else(sc->l->b, branch, terms, sc->vectors * sc->parts);
    for (int v = 0; v < sc->vectors; v++)
        put_tuple(sc, terms, v, ragged_terms(s, sc, taken_before(sc, window, v)));
    return group_end_if(sc->l->b, branch, terms);
}

static void store_results(const scope *s, const scanner *sc, ir_node *window, ir_node **results, bool ragged)
{
    for (int v = 0; v < sc->vectors; v++) {
        ir_node *taken = taken_before(sc, window, v);
        group_statement *branch = group_if(sc->l->b, ragged ? ir_lt(sc->g, taken, sc->extent) : ir_bool(sc->g, true));
        scope *inner = vector_scope(s, sc, taken, ragged);
        scope_bind_fold(inner, sc->form->node, tuple_at(sc, results, v));
        lower_stores(inner, sc->form->work);
        group_end_if(sc->l->b, branch, NULL);
    }
}

static void store_window(const scope *s, const scanner *sc, ir_node *window, ir_node **results)
{
    group_statement *branch = group_if(sc->l->b, has_all_points(sc, window));
    store_results(s, sc, window, results, false);
    group_else(sc->l->b, branch, NULL, 0);
    store_results(s, sc, window, results, true);
    group_end_if(sc->l->b, branch, NULL);
}

/* Scans a vector in place, and returns its total. */
static ir_node **scan_lanes(const scanner *sc, ir_node **vector)
{
    if (sc->lanes == 1)
        return vector;
    ir_node **prefixes = new_tuples(sc, sc->lanes);
    ir_node **so_far = NULL;
    for (int taken = 0; taken < sc->lanes; taken++) {
        int lane = sc->form->backward ? sc->lanes - 1 - taken : taken;
        so_far =
            so_far ? scan_join(sc->l, sc->form, so_far, tuple_lane(sc, vector, lane)) : tuple_lane(sc, vector, lane);
        put_tuple(sc, prefixes, lane, so_far);
    }
    put_tuple(sc, vector, 0, pack_tuples(sc, prefixes, sc->lanes));
    return so_far;
}

/* Turns the item's terms into its results, and returns what `running` becomes. One group operation serves all the
 * item's vectors, whose totals are its lanes. */
static ir_node **scan_window(const scanner *sc, ir_node **terms, ir_node **base, ir_node **running)
{
    launch *l = sc->l;
    ir_node **totals = new_tuples(sc, sc->vectors);
    for (int v = 0; v < sc->vectors; v++)
        put_tuple(sc, totals, v, scan_lanes(sc, tuple_at(sc, terms, v)));
    bool shared = sc->team.size > 1;
    group_prefixes members = {0};
    if (shared)
        members = group_scan(l->b, scan_operator_in_order(l->c, sc->form), pack_tuples(sc, totals, sc->vectors),
                             (group_span){.segment = sc->team.size});
    for (int v = 0; v < sc->vectors; v++) {
        ir_node **before = shared ? scan_join(l, sc->form, running, tuple_lane(sc, members.exclusive, v)) : running;
        ir_node **results = scan_join(l, sc->form, before, tuple_at(sc, terms, v));
        put_tuple(sc, terms, v, base ? scan_join(l, sc->form, base, results) : results);
        running = scan_join(l, sc->form, running, shared ? tuple_lane(sc, members.total, v) : tuple_at(sc, totals, v));
    }
    return running;
}

static int64_t window_points(const scanner *sc)
{
    return (int64_t)sc->team.size * sc->vectors * sc->lanes;
}

/* A float sum runs on for a block of windows, and is then joined to the blocks before it. */
static void scan_partition(const scope *s, const scanner *sc, ir_node *length, ir_node **carry)
{
    enum { RUNNING, BASE };
    launch *l = sc->l;
    ir_graph *g = sc->g;
    const ir_operator *op = sc->form->fold.op;
    bool blocked = sum_needs_blocks(op);
    ir_node **states = new_tuples(sc, 2);
    for (int k = 0; k < sc->parts; k++) {
        tuple_at(sc, states, RUNNING)[k] = ir_splat(g, blocked ? op->neutral[k] : carry[k], sc->line_lanes);
        tuple_at(sc, states, BASE)[k] = ir_splat(g, carry[k], sc->line_lanes);
    }
    group_statement *loop =
        group_loop(l->b, "window", ir_index(g, 0), length, window_points(sc), states, (1 + blocked) * sc->parts);
    ir_node *window = loop->range.index;
    ir_node **base = blocked ? tuple_at(sc, loop->states.items, BASE) : NULL;
    ir_node **terms = load_terms(s, sc, window);
    ir_node **running = scan_window(sc, terms, base, loop->states.items);
    store_window(s, sc, window, terms);

    put_tuple(sc, states, RUNNING, running);
    ir_node **joined = blocked ? scan_join(l, sc->form, base, running) : NULL;
    ir_node **rest = blocked ? sum_remainder(l->g, op, base, running, joined) : NULL;
    ir_node *closes =
        ir_lt(g, ir_mod(g, window, ir_index(g, SUM_BLOCK / sc->vectors * window_points(sc))), ir_index(g, 1));
    for (int k = 0; blocked && k < sc->parts; k++) {
        tuple_at(sc, states, RUNNING)[k] = ir_select(g, closes, rest[k], running[k]);
        tuple_at(sc, states, BASE)[k] = ir_select(g, closes, joined[k], base[k]);
    }
    group_end_loop(l->b, loop, states);
}

/* Scans the partitions' totals in a step of their own, and returns the reads of its results. */
static ir_node **scan_totals(call *c, const scan_form *form, const scan_partitions *cut, const ir_ranges *teams)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, cut->carry);
    ir_node *earlier = fold.ranges.items[0].index;
    fold.op = scan_operator_in_order(c, form);
    for (int k = 0; form->backward && k < fold.op->count; k++)
        fold.values[k] = ir_replace(g, fold.values[k], earlier, ir_sub(g, cut->partition.index, earlier));
    stored_fold carries = step_store_fold(c, form->work, ir_fold_node(g, &fold), teams);
    family_schedule_helper(c, carries.work);
    return carries.parts;
}

static bool has_no_terms(call *c, ir_node *fold)
{
    const ir_range *range = ir_fold_of(c->pool, fold).ranges.items;
    return ir_is_true(ir_le(c->graph, range->hi, range->lo));
}

static ir_node **fold_carry(scope *s, const scanner *sc, ir_node *fold)
{
    if (has_no_terms(sc->l->c, fold))
        return sc->form->fold.op->neutral;
    team_fold(s, &sc->team, fold);
    ir_node **carry = new_tuples(sc, 1);
    for (int k = 0; k < sc->parts; k++)
        carry[k] = lower(s, ir_part(sc->g, fold, k));
    return carry;
}

static void launch_partitions(call *c, scanner *sc, int64_t partitions)
{
    ir_graph *g = c->graph;
    const scan_form *form = sc->form;
    scan_partitions cut = scan_cut(c, form, partitions, partitions > 1 ? window_points(sc) : 1);
    ir_ranges teams = {0};
    if (partitions > 1)
        list_push(c->pool, &teams, cut.partition);
    list_each (range, form->lines)
        list_push(c->pool, &teams, *range);
    ir_node **scanned = partitions > TOTALS_FOR_EACH_MEMBER * sc->team.size ? scan_totals(c, form, &cut, &teams) : NULL;

    sc->l = team_launch(c, "scan", &sc->team, items_count_vectors(g, teams.items, teams.count, sc->line_lanes));
    scope *s = items_scope(sc->l, form->work);
    s->mask = sc->team.active;
    items_bind_vectors(s, teams.items, teams.count, sc->line_lanes, sc->team.number);
    ir_node *length = launch_uniform(sc->l, "length", cut.length);
    ir_node *taken = partitions > 1 ? ir_mul(g, lower(s, cut.partition.index), length) : ir_index(g, 0);
    ir_node *left = ir_sub(g, lower(s, form->along.hi), taken);
    sc->start = form->backward ? left : taken;
    sc->extent = ir_select(g, sc->team.active, ir_min(g, left, length), ir_index(g, 0));
    scan_partition(s, sc, length, scanned ? lower_all(s, scanned, sc->parts) : fold_carry(s, sc, cut.carry));
    launch_end(sc->l);
}

static void launch_one_pass(call *c, scanner *sc)
{
    ir_graph *g = c->graph;
    const scan_form *form = sc->form;
    const ir_operator *op = scan_operator_in_order(c, form);
    ir_node *lines = ranges_points(g, form->lines.items, form->lines.count);
    ir_node *tiles = ir_ceildiv(g, form->along.hi, ir_index(g, window_points(sc)));
    call_explain(c, "  the scan takes one pass, in which each group looks back for its carry");
    lookback *back = lookback_create(c, form->work, op, lines, tiles, sc->team.group);

    sc->l = team_launch(c, "scan", &sc->team, ir_mul(g, lines, tiles));
    scope *s = items_scope(sc->l, form->work);
    ir_node *line = sc->team.number, *own = form->lines.count ? launch_take_digit(sc->l, &line, tiles) : line;
    line = form->lines.count ? line : ir_index(g, 0);
    scope_bind_flat(s, form->lines.items, form->lines.count, line);
    sc->extent = lower(s, form->along.hi);
    sc->start = form->backward ? sc->extent : ir_index(g, 0);
    ir_node **terms = new_tuples(sc, sc->vectors);
    for (int k = 0; k < sc->vectors * sc->parts; k++)
        terms[k] = ir_splat(g, op->neutral[k % sc->parts], sc->lanes);
    ir_node *tile = lookback_begin(back, sc->l, line, own, terms, sc->vectors * sc->parts);
    terms = load_terms(s, sc, ir_times(g, tile, window_points(sc)));
    ir_node **total = scan_window(sc, terms, NULL, lower_neutral(sc->l, op, 1));
    ir_node **carry = lookback_end(back, total, terms);
    for (int v = 0; v < sc->vectors; v++)
        put_tuple(sc, terms, v, scan_join(sc->l, form, carry, tuple_at(sc, terms, v)));
    store_window(s, sc, ir_times(g, own, window_points(sc)), terms);
    launch_end(sc->l);
}

/* Along the scan, vectors save so much work for the group that they pay even where they are not aligned. */
static void choose_width(call *c, scanner *sc, scan_form *form, knobs *k, bool across)
{
    step *work = form->work;
    const ir_range *innermost = &work->ranges.items[work->ranges.count - 1];
    if (!scan_can_vectorize(c, form, across ? innermost->index : form->along.index))
        return;
    ir_range along[] = {*innermost, form->fold.ranges.items[0]};
    along[1].lo = form->shift;
    int natural = family_natural_width(c, work);
    int aligned = items_aligned_width(c, work, &(ir_ranges){along, across ? 1 : 2, 0}, IR_MAX_LANES / 2, across);
    scan_analyse(c, work, form);
    if (across)
        sc->line_lanes = items_whole_width(innermost->hi, knob_width(k, aligned));
    else if (innermost->index == form->along.index)
        sc->lanes = knob_width(k, aligned > 1 ? aligned : natural < VECTORS ? natural : VECTORS);
}

static int64_t preferred_partitions(call *c, const scanner *sc, double length)
{
    const ir_ranges *lines = &sc->form->lines;
    double items = call_estimate_points(c, lines->items, lines->count) / sc->line_lanes * sc->team.size;
    double wanted = items_wanted(c) / fmax(1, items);
    double windows = length / (double)window_points(sc);
    double most = fmin(windows, length / SHORTEST_PARTITION);
    int64_t partitions = 1;
    /* Partitions are read twice, which only a device that is mostly idle can afford. */
    while (wanted >= 4 && windows > MOST_WINDOWS_IN_ONE_LAUNCH && (double)partitions < wanted &&
           (double)partitions * 2 <= most)
        partitions *= 2;
    return partitions > 2 ? partitions : 1;
}

/* One pass was never timed. So it is left to the tuner on the device where partitions were. */
static bool choose_one_pass(call *c, const scanner *sc, knobs *k, bool is_cut)
{
    if (sc->team.size != sc->team.group || !has_no_terms(c, scan_cut(c, sc->form, 1, 1).carry))
        return false;
    bool pays = is_cut && c->target->is_gpu;
    bool is_on = knob_switch(k, "lookback", false, pays && !c->target->is_fitted && !knob_is_given(k, "split"));
    if (!pays && !is_on)
        knob_offer(k, "lookback", NULL);
    return is_on;
}

void scan_gpu_lower(call *c, step *work, knobs *k)
{
    scan_form form;
    scan_analyse(c, work, &form);
    const ir_range *innermost = &work->ranges.items[work->ranges.count - 1];
    bool across = innermost->index != form.along.index && call_estimate_points(c, innermost, 1) >= FEWEST_NEIGHBOURS;
    scanner sc = {.form = &form, .g = c->graph, .parts = form.fold.op->count, .lanes = 1, .line_lanes = 1};
    sc.team = (team){.size = 1, .lanes = 1, .vectors = 1};
    choose_width(c, &sc, &form, k, across);

    double length = call_estimate_points(c, &form.along, 1);
    double slots = length / sc.lanes;
    int vectors = power_of_two_from(across ? slots : slots / ITEMS_GROUP, sc.parts > 2 ? 1 : VECTORS / sc.parts);
    vectors = (int)knob_number(k, "vectors", 1, vectors, (ir_interval){1, ITEMS_MOST_VECTORS});
    sc.vectors = power_of_two_from(vectors, ITEMS_MOST_VECTORS);
    if (across)
        sc.team.group = items_group_size(c, k, ITEMS_GROUP, 0);
    else
        team_choose_size(c, k, &sc.team, power_of_two_from(slots / sc.vectors, ITEMS_GROUP),
                         &(ir_nodes){&form.node, 1, 0}, sc.vectors);
    call_explain(c, "  %d items share each line, and take %d x %d along %s", sc.team.size, sc.vectors,
                 sc.lanes * sc.line_lanes, across ? innermost->index->name : form.along.index->name);
    int64_t partitions = preferred_partitions(c, &sc, length);
    if (!across && choose_one_pass(c, &sc, k, partitions > 1))
        launch_one_pass(c, &sc);
    else
        launch_partitions(c, &sc, knob_share(k, "split", 1, partitions, (ir_interval){1, MOST_PARTITIONS}));
}
