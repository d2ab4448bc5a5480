/* The scatter family in CPU style. Each task updates copies of the target that are its own, so it needs no atomics, and
 * a second launch joins them to the target. Neighbouring points go to different copies, since equal keys would
 * otherwise each wait for the store before. */
#include "schedule/lower_fold.h"
#include "schedule/scatter.h"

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

static bool joins_are_separate(const ir_operator *op)
{
    for (int k = 0; k < op->count; k++)
        if (step_simple_join(op, k) == IR_OP_COUNT)
            return false;
    return true;
}

static bool same_shape(const step_array *first, const step_array *second)
{
    for (int axis = 0; axis < first->rank && axis < second->rank; axis++)
        if (first->extents[axis] != second->extents[axis])
            return false;
    return first->rank == second->rank;
}

static ir_node *elements_of(ir_graph *g, const step_array *array)
{
    ir_node *elements = ir_index(g, 1);
    for (int axis = 0; axis < array->rank; axis++)
        elements = ir_mul(g, elements, array->extents[axis]);
    return elements;
}

static double target_elements(call *c, const step *work)
{
    double elements = 0;
    list_each (store, work->stores)
        elements += (double)call_estimate(c, elements_of(c->graph, store->array), 1);
    return fmax(elements, 1);
}

verdict scatter_cpu_judge(call *c, step *work)
{
    if (!work->update)
        return VERDICT_REFUSES("no two of its points update one element");
    if (!work->ranges.count || !step_range_is_plain(c, &work->ranges.items[0]))
        return VERDICT_REFUSES("it has no plain range to share out");
    const step_store *first = &work->stores.items[0];
    list_each (store, work->stores) {
        if (!store->array)
            return VERDICT_REFUSES("it discards a part of the update");
        if (joins_are_separate(work->update))
            continue;
        if (store->element != first->element || !same_shape(store->array, first->array))
            return VERDICT_REFUSES("the parts of a tuple go to different places");
        for (const step_store *other = first; other < store; other++)
            if (other->array == store->array)
                return VERDICT_REFUSES("the parts of a tuple go to one array");
    }
    if (call_estimate_points(c, work->ranges.items, work->ranges.count) < 2 * target_elements(c, work))
        return VERDICT_PREFERS_NOT("it has too few points to pay for copies of the target");
    return VERDICT_TAKES;
}

/* A bin's sum cannot be cut into blocks, so f32 sums are gathered in f64 where the device has it. */
static const ir_operator *operator_of_copies(call *c, const ir_operator *op)
{
    if (!joins_are_separate(op) || !c->target->has_f64)
        return op;
    ir_op *joins = arena_array(c->pool, ir_op, op->count);
    ir_type *types = arena_array(c->pool, ir_type, op->count);
    for (int k = 0; k < op->count; k++) {
        joins[k] = step_simple_join(op, k);
        types[k] = op->left[k]->type;
        if (joins[k] != IR_ADD || types[k] != IR_F32)
            return op;
        types[k] = IR_F64;
    }
    return ir_operator_simple(c->graph, op->name, joins, types, op->count);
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
    step redirected = *job->work;
    redirected.update = job->op;
    redirected.stores.items = arena_array(c->pool, step_store, job->op->count);
    for (int k = 0; k < job->op->count; k++) {
        const step_store *store = &job->work->stores.items[k];
        ir_node *place[] = {ir_plus(c->graph, job->first_copy, copy), store->element};
        redirected.stores.items[k] =
            step_flat_store(c, job->copies[k], place, ir_cast(c->graph, job->op->left[k]->type, store->value));
        redirected.stores.items[k].gate = store->gate;
    }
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

/* Joins the copies of the stores from `first` below `last`, which have one shape, to their targets. */
static void join_copies(call *c, const scatter *job, const ir_operator *op, int first, int last)
{
    ir_graph *g = c->graph;
    step *join = step_over_array(c, job->work->stores.items[first].array, job->work->line);
    step_store place = join->stores.items[0];
    ir_node *element = ir_index(g, 0);
    list_each (range, join->ranges)
        element = ir_add(g, ir_mul(g, element, range->hi), range->index);
    ir_range copy = step_range(c, "copy", ir_index(g, 0), job->copies[first]->extents[0]);
    ir_node **values = arena_array(c->pool, ir_node *, op->count);
    ir_node **old = arena_array(c->pool, ir_node *, op->count);
    for (int k = first; k < last; k++) {
        values[k - first] = step_fetch(c, job->copies[k], (ir_node *[]){copy.index, element}, ir_bool(g, true));
        old[k - first] =
            ir_cast(g, values[k - first]->type, step_read(c, job->work->stores.items[k].array, place.subscripts));
    }
    ir_node *fold = ir_fold_node(g, &(ir_fold){op, {.items = &copy, .count = 1}, NULL, values});
    for (int k = 0; k < op->count; k++)
        values[k] = ir_part(g, fold, k);
    ir_node **joined = step_join(c, op, old, values);
    join->stores.count = 0;
    for (int k = first; k < last; k++) {
        place.array = job->work->stores.items[k].array;
        place.value = ir_cast(g, place.array->type, joined[k - first]);
        list_push(c->pool, &join->stores, place);
    }
    step_flatten(c, join, &(ir_ranges){0});
    family_schedule_helper(c, join);
}

static const ir_operator *part_of_operator(call *c, const ir_operator *op, int part)
{
    ir_operator *alone = arena_new(c->pool, ir_operator);
    *alone =
        (ir_operator){op->name, 1, op->left + part, op->right + part, op->results + part, op->neutral + part, true};
    return alone;
}

static void choose_copies(call *c, scatter *job, knobs *k)
{
    const step *work = job->work;
    double points = call_estimate_points(c, work->ranges.items, work->ranges.count);
    double elements = target_elements(c, work);
    double tasks = fmin(c->target->compute_units, fmin(points / SHORTEST_TASK, points / (2 * elements)));
    job->tasks = knob_number(k, "split", 1, (int64_t)tasks, (ir_interval){1, MOST_TASKS});
    int64_t each = step_cost(c, job->work) > 32 ? 1 : DEFAULT_COPIES;
    double bytes = elements * ir_type_bytes(job->op->left[0]->type);
    while (each > 1 && ((double)each * bytes > COPIES_BYTES || (double)(each * job->tasks) * elements * 16 > points))
        each /= 2;
    job->copies_each = knob_number(k, "copies", 1, each, (ir_interval){1, MOST_COPIES});
}

void scatter_cpu_lower(call *c, step *work, knobs *k)
{
    ir_graph *g = c->graph;
    scatter job = {.work = work, .op = operator_of_copies(c, work->update)};
    choose_copies(c, &job, k);
    job.copies = arena_array(c->pool, const step_array *, job.op->count);
    for (int part = 0; part < job.op->count; part++) {
        const step_array *target = work->stores.items[part].array;
        ir_node *extents[] = {ir_index(g, job.tasks * job.copies_each),
                              ir_plus(g, index_round_up(g, elements_of(g, target), COPY_PADDING), COPY_PADDING)};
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

    if (!joins_are_separate(job.op)) {
        join_copies(c, &job, job.op, 0, job.op->count);
        return;
    }
    for (int part = 0; part < job.op->count; part++)
        if (!work->stores.items[part].array->is_empty)
            join_copies(c, &job, part_of_operator(c, job.op, part), part, part + 1);
}

static const char *const keys[] = {"split", "copies", NULL};
const family scatter_family = {"scatter", keys, {{scatter_cpu_judge, scatter_cpu_lower}}};
