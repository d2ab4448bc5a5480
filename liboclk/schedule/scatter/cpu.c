/* The scatter family in CPU style, which needs no atomics. It has two ways to share the work:
 *
 * - Where points outnumber elements, as in a histogram, each task takes some of the points and updates copies of the
 *   target that are its own. A second launch joins them. Neighbouring points go to different copies, since equal keys
 *   would otherwise each wait for the store before.
 * - Otherwise each task owns a span of the target itself, looks at every point, and computes those that fall in it. So
 *   the cost is that of what is touched, however large the target.
 *
 * Either way, vectors run along a range that steps through the target, and small constant ranges are written out. */
#include "lower/fold.h"
#include "lower/interior.h"
#include "schedule/scatter/scatter.h"
#include "transform/normal.h"

#include <math.h>

enum {
    MOST_TASKS = 1024,
    MOST_COPIES = 16,
    DEFAULT_COPIES = 8,
    COPIES_BYTES = 16 << 10, /* all of a task's copies should fit the first-level cache */
    SHORTEST_TASK = 1 << 14,
    /* Elements between copies, so that one bin of each is not in one set of the cache, nor two tasks on one line. */
    COPY_PADDING = 16,
    POINTS_FOR_EACH_ELEMENT = 4, /* that pay for copies */
    HEAVY_UPDATE = 32,           /* operations, beside which the test of a key is cheap */
    SHORTEST_ROW = 8,
    MOST_WRITTEN_OUT = 32
};

typedef struct scatter {
    step *work;
    const ir_operator *op;     /* of the copies */
    const step_array **copies; /* for each store: [copy, element] */
    int64_t tasks, copies_each;
    ir_node *first_copy;
    ir_range *spans; /* of each store's elements, where tasks own them; else NULL */
    int outer;       /* ranges that are loops in scalars. The rest are one row, or are written out */
    int lanes;       /* along the row; 0 if there is none */
} scatter;

verdict scatter_cpu_judge(call *c, step *work)
{
    const char *reason = scatter_objection(c, work);
    return reason ? VERDICT_REFUSES(reason) : VERDICT_TAKES;
}

/* Whether the lanes of a vector along a range would update neighbouring elements. */
static bool is_row(call *c, step *work, const ir_range *range)
{
    list_each (store, work->stores) {
        ir_node *factor, *rest;
        if (!ir_split_linear(c->graph, store->element, range->index, &factor, &rest) || !ir_is_int(factor, 1))
            return false;
    }
    return step_range_is_plain(c, range) && call_estimate_points(c, range, 1) >= SHORTEST_ROW &&
           family_can_vectorize(c, work, range->index);
}

static bool move_innermost(call *c, scatter *job, int position)
{
    ir_ranges *ranges = &job->work->ranges;
    ir_range moved = ranges->items[position];
    list_each (range, *ranges)
        if (ir_depends(c->graph, range->lo, moved.index) || ir_depends(c->graph, range->hi, moved.index))
            return false;
    ranges_remove(ranges, position);
    list_push(c->pool, ranges, moved);
    job->outer--;
    return true;
}

static void order_ranges(call *c, scatter *job, knobs *k)
{
    step *work = job->work;
    job->outer = work->ranges.count;
    for (int at = job->outer - 1; at >= 0 && job->outer > 1; at--) {
        if (is_row(c, work, &work->ranges.items[at]) && move_innermost(c, job, at)) {
            job->lanes = knob_width(k, family_natural_width(c, work));
            call_explain(c, "  vectors of %d along %s", job->lanes, work->ranges.items[job->outer].index->name);
            return;
        }
    }
    int64_t room = step_nodes_of(c, work, IR_PART).count ? 0 : MOST_WRITTEN_OUT / work->stores.count;
    for (int at = job->outer - 1; at >= 0 && job->outer > 1; at--) {
        int64_t extent = range_constant_extent(&work->ranges.items[at]);
        if (extent && extent <= room && move_innermost(c, job, at))
            room /= extent;
    }
}

static void clear_copies(launch *l, const scatter *job)
{
    int lanes = l->c->target->vector_bytes >= 32 ? 8 : 4;
    for (int k = 0; k < job->op->count; k++) {
        const step_array *copies = job->copies[k];
        ir_node *start = ir_add(l->g, copies->offset, ir_mul(l->g, job->first_copy, copies->strides[0]));
        group_statement *loop =
            lower_loop(l, "element", ir_index(l->g, 0), ir_times(l->g, copies->strides[0], job->copies_each), lanes);
        ir_node *offset = lower_lanes_from(l, ir_add(l->g, start, loop->range.index), lanes);
        group_store(l->b, launch_buffer_of(l, copies), &offset, NULL, job->op->neutral[k]);
        lower_end_loop(l, loop);
    }
}

/* The step as this task applies it. Its gates hold all of its condition. */
static step *own_update(call *c, const scatter *job, int64_t copy)
{
    if (!job->copies_each)
        return step_copy(c, job->work);
    step redirected = scatter_redirect(c, job->work, job->op, job->copies, ir_plus(c->graph, job->first_copy, copy));
    return step_copy(c, &redirected);
}

/* An element that is gated off may have overflowed, so it is not compared. */
static ir_node *owned_gate(call *c, const step_store *store, const ir_range *span)
{
    ir_graph *g = c->graph;
    ir_node *implied[] = {ir_le(g, ir_index(g, 0), store->element),
                          ir_lt(g, store->element, step_array_elements(g, store->array))};
    ir_nodes clauses = {0};
    ir_clauses(g, store->gate, &clauses);
    ir_node *gate = ir_bool(g, true);
    list_each (clause, clauses)
        if (store->array->rank > 1 || (*clause != implied[0] && *clause != implied[1]))
            gate = ir_and(g, gate, *clause);
    ir_node *element = ir_select(g, gate, store->element, ir_index(g, -1));
    return ir_and(g, ir_le(g, span->lo, element), ir_lt(g, element, span->hi));
}

static void push_written_out(call *c, const scatter *job, step *point, steps *points)
{
    if (point->ranges.count == job->outer) {
        for (int k = 0; job->spans && k < point->stores.count; k++)
            point->stores.items[k].gate = owned_gate(c, &point->stores.items[k], &job->spans[k]);
        list_push(c->pool, points, point);
        return;
    }
    ir_range range = point->ranges.items[--point->ranges.count];
    for (int64_t at = 0; at < range.hi->value.i; at++) {
        step *copy = step_copy(c, point);
        step_replace(c, copy, range.index, ir_index(c->graph, at));
        push_written_out(c, job, copy, points);
    }
}

/* The points of the small ranges share their loads, so all their values are computed before any is stored. */
static void update_points(scope *s, const scatter *job, int64_t copy)
{
    call *c = s->l->c;
    steps points = {0};
    push_written_out(c, job, own_update(c, job, copy), &points);
    if (points.count == 1 && !job->spans) {
        lower_update(s, points.items[0]);
        return;
    }
    ir_node *any = ir_bool(c->graph, false);
    list_each (point, points)
        list_each (store, (*point)->stores)
            any = ir_or(c->graph, any, lower(s, store->gate));
    group_statement *branch = group_if(s->l->b, job->spans ? any : ir_bool(c->graph, true));
    s = scope_inside(s);
    list_each (point, points)
        list_each (store, (*point)->stores)
            lower(s, store->value);
    list_each (point, points) {
        (*point)->condition = (*point)->stores.count == 1 ? (*point)->stores.items[0].gate : ir_bool(c->graph, true);
        lower_update(s, *point);
    }
    group_end_if(s->l->b, branch, NULL);
}

/* Calls `body` for whole trips of `step` points from lo, and then for each of the rest below hi. */
static void lower_trips(scope *s, const scatter *job, ir_range span, int64_t step,
                        void (*body)(scope *s, const scatter *job, ir_node *at, int64_t points))
{
    launch *l = s->l;
    ir_graph *g = l->g;
    if (step > 1) {
        ir_node *trips = ir_floordiv(g, ir_max(g, ir_sub(g, span.hi, span.lo), ir_index(g, 0)), ir_index(g, step));
        ir_node *end = ir_add(g, span.lo, ir_times(g, trips, step));
        group_statement *loop = lower_loop(l, span.index->name, span.lo, end, step);
        body(s, job, loop->range.index, step);
        lower_end_loop(l, loop);
        span.lo = end;
    }
    group_statement *rest = lower_loop(l, span.index->name, span.lo, span.hi, 1);
    body(s, job, rest->range.index, 1);
    lower_end_loop(l, rest);
}

static void update_neighbours(scope *s, const scatter *job, ir_node *at, int64_t points)
{
    for (int64_t copy = 0; copy < points; copy++) {
        scope *inner = scope_inside(s);
        scope_bind(inner, job->work->ranges.items[job->outer - 1].index, ir_plus(s->l->g, at, copy));
        update_points(inner, job, copy);
    }
}

static void lower_innermost(scope *s, void *data)
{
    const scatter *job = data;
    const ir_range *range = &job->work->ranges.items[job->outer - 1];
    lower_step_invariants(s, job->work, range, job->work->ranges.count - job->outer + 1);
    ir_range span = {range->index, lower(s, range->lo), lower(s, range->hi)};
    lower_trips(s, job, span, range->lo->range.min > INT64_MIN ? job->copies_each : 1, update_neighbours);
}

static void update_vector(scope *s, const scatter *job, ir_node *at, int64_t lanes)
{
    step *own = own_update(s->l->c, job, 0);
    own->condition = ir_bool(s->l->g, true);
    scope *inner = scope_inside(s);
    scope_bind(inner, own->ranges.items[job->outer].index, lower_lanes_from(s->l, at, (int)lanes));
    lower_update(inner, own);
}

/* The tests of the key are made once for a row, and those of its own index become its bounds. Only one store's are,
 * since the others' rows may differ. */
static void lower_row(scope *s, void *data)
{
    const scatter *job = data;
    launch *l = s->l;
    ir_graph *g = l->g;
    const step_store *store = job->work->stores.items;
    ir_range span = job->work->ranges.items[job->outer];
    ir_nodes clauses = {0}, decided = {0};
    ir_clauses(g, job->work->stores.count == 1 ? store->gate : job->work->condition, &clauses);
    ir_node *exists = ir_bool(g, true);
    list_each (clause, clauses) {
        bool is_upper = false;
        ir_node *margin = interior_margin(l->c, *clause);
        ir_node *bound = margin ? interior_solve(l->c, margin, span.index, &is_upper) : NULL;
        if (!ir_depends(g, *clause, span.index))
            exists = ir_and(g, exists, lower(s, *clause));
        else if (bound && is_upper)
            span.hi = ir_min(g, span.hi, lower(s, bound));
        else if (bound)
            span.lo = ir_max(g, span.lo, lower(s, bound));
        else
            continue;
        list_push(g->pool, &decided, *clause);
    }
    group_statement *branch = group_if(l->b, exists);
    s = scope_inside(s);
    list_each (clause, decided)
        scope_bind(s, *clause, ir_bool(g, true));
    if (job->spans) {
        ir_node *first = lower(s, ir_replace(g, store->element, span.index, ir_index(g, 0)));
        ir_node *zero = ir_index(g, 0), *length = job->work->ranges.items[job->outer].hi;
        span.lo = ir_max(g, span.lo, ir_min(g, ir_max(g, ir_sub(g, job->spans->lo, first), zero), length));
        span.hi = ir_min(g, span.hi, ir_max(g, ir_sub(g, job->spans->hi, first), zero));
    }
    lower_step_invariants(s, job->work, &span, 1);
    lower_trips(s, job, span, job->lanes, update_vector);
    group_end_if(l->b, branch, NULL);
}

/* Each owner looks at every key, which pays if a key stands for much work. A row is cut to one store's span, by an
 * element that only tests of the key keep from overflowing. */
static int64_t choose_owners(call *c, const scatter *job, knobs *k)
{
    step *work = job->work;
    const ir_range *inner = work->ranges.items + job->outer;
    if (job->lanes && work->stores.count > 1)
        return 1;
    double each = step_cost(c, work) * call_estimate_points(c, inner, work->ranges.count - job->outer);
    double tasks = fmin(fmin(c->target->compute_units, each / HEAVY_UPDATE * 2), work->points / SHORTEST_TASK);
    return knob_share(k, "split", 1, (int64_t)tasks, (ir_interval){1, MOST_TASKS});
}

static void choose_sharing(call *c, scatter *job, knobs *k)
{
    const step *work = job->work;
    double points = work->points;
    double elements = step_target_elements(c, work);
    double tasks = fmin(c->target->compute_units, fmin(points / SHORTEST_TASK, points / (2 * elements)));
    /* Sums that have no wider type are kept short by more tasks, as far as their copies are cheap. */
    if (scatter_sums_in(job->op, c->target->has_f64 ? IR_F64 : IR_F32) && job->op == work->update)
        tasks = fmax(tasks, fmin(scatter_sums_needed(work) / DEFAULT_COPIES,
                                 points / (16 * DEFAULT_COPIES * (elements + COPY_PADDING))));
    int64_t each = step_cost(c, job->work) > HEAVY_UPDATE || job->outer < work->ranges.count ? 1 : DEFAULT_COPIES;
    double bytes = elements * ir_type_bytes(job->op->left[0]->type);
    while (each > 1 &&
           ((double)each * bytes > COPIES_BYTES || (double)each * fmax(floor(tasks), 1) * elements * 16 > points))
        each /= 2;
    /* Adding to the target itself would lose a long sum's digits. */
    bool needs_copies = work->has_long_sums && scatter_sums_in(work->update, IR_F32);
    each = needs_copies || points >= POINTS_FOR_EACH_ELEMENT * elements ? each : 0;
    job->copies_each = knob_number(k, "copies", 1, each, (ir_interval){needs_copies, MOST_COPIES});
    job->tasks = job->copies_each ? knob_share(k, "split", 1, (int64_t)tasks, (ir_interval){1, MOST_TASKS})
                                  : choose_owners(c, job, k);
}

static void lower_points(launch *l, scatter *job)
{
    lower_nest(scope_root(l), job->work->ranges.items, job->outer - !job->lanes,
               job->lanes ? lower_row : lower_innermost, job);
    launch_end(l);
}

static void update_in_place(call *c, scatter *job)
{
    ir_graph *g = c->graph;
    launch *l = launch_begin_tasks(c, "scatter", ir_index(g, job->tasks));
    job->spans = job->tasks > 1 ? arena_array(c->pool, ir_range, job->work->stores.count) : NULL;
    for (int k = 0; job->spans && k < job->work->stores.count; k++) {
        ir_node *elements = step_array_elements(g, job->work->stores.items[k].array);
        elements = launch_uniform(l, "elements", ir_min(g, elements, ir_index(g, INT64_C(1) << 56)));
        ir_node *share = launch_uniform(l, "share", ir_ceildiv(g, elements, ir_index(g, job->tasks)));
        job->spans[k].lo = ir_mul(g, l->task, share);
        job->spans[k].hi = ir_min(g, elements, ir_add(g, job->spans[k].lo, share));
    }
    lower_points(l, job);
}

static void update_copies(call *c, scatter *job)
{
    ir_graph *g = c->graph;
    step *work = job->work;
    int ranges = work->ranges.count;
    scatter_share_loaded_range(c, work, job->tasks, false);
    job->outer += work->ranges.count - ranges;
    job->copies = arena_array(c->pool, const step_array *, job->op->count);
    for (int part = 0; part < job->op->count; part++) {
        const step_array *target = work->stores.items[part].array;
        ir_node *extents[] = {
            ir_index(g, job->tasks * job->copies_each),
            ir_plus(g, index_round_up(g, step_array_elements(g, target), COPY_PADDING), COPY_PADDING)};
        job->copies[part] =
            step_array_derive(c, target, "copies", "private copies of", job->op->left[part]->type, extents, 2);
    }

    launch *l = launch_begin_tasks(c, "scatter", ir_index(g, job->tasks));
    job->first_copy = ir_times(g, l->task, job->copies_each);
    clear_copies(l, job);
    ir_range *shared = &work->ranges.items[0];
    ir_node *share = launch_uniform(l, "share", ir_ceildiv(g, shared->hi, ir_index(g, job->tasks)));
    shared->lo = ir_mul(g, l->task, share);
    shared->hi = ir_min(g, shared->hi, ir_add(g, shared->lo, share));
    lower_points(l, job);
    scatter_join_copies(c, work, job->op, job->copies, false);
}

void scatter_cpu_lower(call *c, step *work, knobs *k)
{
    scatter job = {.work = work, .op = scatter_wide_operator(c, work->update)};
    order_ranges(c, &job, k);
    choose_sharing(c, &job, k);
    (job.copies_each ? update_copies : update_in_place)(c, &job);
}
