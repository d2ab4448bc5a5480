/* The scatter family in CPU style. Each task updates copies of the target that are its own, so it needs no atomics, and
 * a second launch joins them to the target. Neighbouring points go to different copies, since equal keys would
 * otherwise each wait for the store before. */
#include "lower/fold.h"
#include "schedule/scatter/scatter.h"

#include <math.h>

enum {
    MOST_TASKS = 1024,
    MOST_COPIES = 16,
    DEFAULT_COPIES = 8,
    COPIES_BYTES = 16 << 10, /* all of a task's copies should fit the first-level cache */
    SHORTEST_TASK = 1 << 14,
    /* Elements between copies, so that one bin of each is not in one set of the cache, nor two tasks on one line. */
    COPY_PADDING = 16
};

typedef struct scatter {
    step *work;
    const ir_operator *op;     /* of the copies */
    const step_array **copies; /* for each store: [copy, element] */
    int64_t tasks, copies_each;
    ir_node *first_copy;
} scatter;

verdict scatter_cpu_judge(call *c, step *work)
{
    const char *reason = scatter_objection(c, work);
    if (reason)
        return VERDICT_REFUSES(reason);
    if (work->points < 2 * step_target_elements(c, work) &&
        !(work->has_long_sums && scatter_sums_in(work->update, IR_F32)))
        return VERDICT_PREFERS_NOT("it has too few points to pay for copies of the target");
    return VERDICT_TAKES;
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

static void update_copy(const scope *s, const scatter *job, ir_node *point, int64_t copy)
{
    call *c = s->l->c;
    step redirected = scatter_redirect(c, job->work, job->op, job->copies, ir_plus(c->graph, job->first_copy, copy));
    scope *inner = scope_inside(s);
    scope_bind(inner, job->work->ranges.items[job->work->ranges.count - 1].index, point);
    lower_update(inner, &redirected);
}

static void lower_innermost(scope *s, void *data)
{
    const scatter *job = data;
    launch *l = s->l;
    ir_graph *g = l->g;
    const ir_range *range = &job->work->ranges.items[job->work->ranges.count - 1];
    lower_step_invariants(s, job->work, range, 1);
    ir_node *lo = lower(s, range->lo);
    ir_node *hi = lower(s, range->hi);
    if (job->copies_each > 1 && range->lo->range.min > INT64_MIN) {
        ir_node *trips = ir_floordiv(g, ir_max(g, ir_sub(g, hi, lo), ir_index(g, 0)), ir_index(g, job->copies_each));
        ir_node *end = ir_add(g, lo, ir_times(g, trips, job->copies_each));
        group_statement *loop = lower_loop(l, range->index->name, lo, end, job->copies_each);
        for (int64_t copy = 0; copy < job->copies_each; copy++)
            update_copy(s, job, ir_plus(g, loop->range.index, copy), copy);
        lower_end_loop(l, loop);
        lo = end;
    }
    group_statement *rest = lower_loop(l, range->index->name, lo, hi, 1);
    update_copy(s, job, rest->range.index, 0);
    lower_end_loop(l, rest);
}

static void choose_copies(call *c, scatter *job, knobs *k)
{
    const step *work = job->work;
    double points = work->points;
    double elements = step_target_elements(c, work);
    double tasks = fmin(c->target->compute_units, fmin(points / SHORTEST_TASK, points / (2 * elements)));
    /* Sums that have no wider type are kept short by more tasks, as far as their copies are cheap. */
    if (scatter_sums_in(job->op, c->target->has_f64 ? IR_F64 : IR_F32) && job->op == work->update)
        tasks = fmax(tasks, fmin(scatter_sums_needed(work) / DEFAULT_COPIES,
                                 points / (16 * DEFAULT_COPIES * (elements + COPY_PADDING))));
    job->tasks = knob_share(k, "split", 1, (int64_t)tasks, (ir_interval){1, MOST_TASKS});
    int64_t each = step_cost(c, job->work) > 32 ? 1 : DEFAULT_COPIES;
    double bytes = elements * ir_type_bytes(job->op->left[0]->type);
    while (each > 1 && ((double)each * bytes > COPIES_BYTES || (double)(each * job->tasks) * elements * 16 > points))
        each /= 2;
    job->copies_each = knob_number(k, "copies", 1, each, (ir_interval){1, MOST_COPIES});
}

void scatter_cpu_lower(call *c, step *work, knobs *k)
{
    ir_graph *g = c->graph;
    scatter job = {.work = work, .op = scatter_wide_operator(c, work->update)};
    choose_copies(c, &job, k);
    scatter_share_loaded_range(c, work, job.tasks, false);
    job.copies = arena_array(c->pool, const step_array *, job.op->count);
    for (int part = 0; part < job.op->count; part++) {
        const step_array *target = work->stores.items[part].array;
        ir_node *extents[] = {
            ir_index(g, job.tasks * job.copies_each),
            ir_plus(g, index_round_up(g, step_array_elements(g, target), COPY_PADDING), COPY_PADDING)};
        job.copies[part] = step_array_create(c, arena_format(c->pool, "%s_copies", target->name),
                                             job.op->left[part]->type, extents, 2);
    }

    launch *l = launch_begin_tasks(c, "scatter", ir_index(g, job.tasks));
    job.first_copy = ir_times(g, l->task, job.copies_each);
    clear_copies(l, &job);
    ir_range *shared = &work->ranges.items[0];
    ir_node *share = launch_uniform(l, "share", ir_ceildiv(g, shared->hi, ir_index(g, job.tasks)));
    shared->lo = ir_mul(g, l->task, share);
    shared->hi = ir_min(g, shared->hi, ir_add(g, shared->lo, share));
    lower_nest(scope_root(l), work->ranges.items, work->ranges.count - 1, lower_innermost, &job);
    launch_end(l);
    scatter_join_copies(c, work, job.op, job.copies, false);
}
