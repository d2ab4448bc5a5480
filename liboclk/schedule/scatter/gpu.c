/* The scatter family in GPU style. The items of a fixed grid stride through the points. Few bins are gathered in copies
 * in local memory, which each group joins to the target once; many are updated where they are. Both use atomics. An
 * operator that atomics cannot apply, or whose result must repeat bit for bit, gives each item a copy in scratch. */
#include "ir/group/collective.h"
#include "ir/value/index.h"
#include "schedule/gpu/items.h"
#include "schedule/scatter/scatter.h"
#include "transform/transform.h"

#include <math.h>

enum {
    MOST_GROUPS = 1 << 16,
    MOST_COPIES = 1 << 16,
    COPIES_BYTES = 16 << 10, /* leaves a compute unit room for several groups */
    POINTS_FOR_EACH_BIN = 8, /* of a copy, to pay for clearing and joining it */
    POINTS_FOR_EACH_ITEM = 16,
    MOST_SCRATCH_CELLS = 1 << 26,
    HEAVY_UPDATE = 32
};

typedef struct scatter {
    step *work;
    int parallel; /* how many of its ranges are shared out */
    int lanes, group;
    int64_t groups;

    const ir_operator *op;
    bool owned;  /* each item has a copy in scratch */
    bool packed; /* the parts of a bin are one word */
    int local_copies;
    int64_t most_bins;         /* of any target, if there are local copies */
    int64_t copy_count;        /* in scratch; with none, the targets themselves are updated */
    const step_array **copies; /* [copy, element] */
} scatter;

verdict scatter_gpu_judge(call *c, step *work)
{
    const char *reason = scatter_objection(c, work);
    return reason ? VERDICT_REFUSES(reason) : VERDICT_TAKES;
}

static bool is_packed(const ir_operator *op)
{
    return op->count > 1 && !scatter_joins_separately(op);
}

static bool atomics_can_apply(call *c, const ir_operator *op)
{
    if (step_operator_has_loop(c, op))
        return false;
    if (is_packed(op))
        return group_word_type(op) == IR_U32 || (group_word_type(op) == IR_U64 && c->target->has_int64_atomics);
    for (int k = 0; k < op->count; k++) {
        int bytes = ir_type_bytes(op->left[k]->type);
        if (bytes < 4 || (bytes == 8 && !c->target->has_int64_atomics))
            return false;
    }
    return true;
}

static bool rounds(const ir_operator *op, int part)
{
    ir_op join = step_simple_join(op, part);
    return ir_type_is_float(op->left[part]->type) && (join < IR_MIN || join > IR_FMAX);
}

/* The language lets floats be joined in any order only where a subscript is loaded. */
static bool must_repeat_exactly(call *c, const step *work)
{
    for (int k = 0; k < work->stores.count; k++)
        if (rounds(work->update, k) && !nodes_of(c, work->stores.items[k].element, IR_FETCH).count)
            return true;
    return false;
}

static bool sums_in_f32(const ir_operator *op)
{
    for (int k = 0; k < op->count; k++)
        if (rounds(op, k) && op->left[k]->type == IR_F32)
            return true;
    return false;
}

static int64_t bin_bytes(const ir_operator *op)
{
    int64_t bytes = 0;
    for (int k = 0; k < op->count; k++)
        bytes += ir_type_bytes(op->left[k]->type);
    return bytes <= 4 ? 4 : round_up(bytes, is_packed(op) ? 8 : 4);
}

/* The distance between neighbouring elements of an array, or NULL unless they are evenly spaced. */
static ir_node *element_stride(call *c, const step_array *array)
{
    ir_node *stride = NULL;
    ir_node *next = NULL;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        if (ir_is_int(array->extents[axis], 1))
            continue;
        if (stride && !call_assume_equal(c, array->strides[axis], next))
            return NULL;
        stride = stride ? stride : array->strides[axis];
        next = ir_mul(c->graph, array->strides[axis], array->extents[axis]);
    }
    return stride ? stride : ir_index(c->graph, 0);
}

static bool targets_take_atomics(call *c, const scatter *job)
{
    const step *work = job->work;
    list_each (store, work->stores) {
        if (!element_stride(c, store->array))
            return false;
        for (const step_store *other = work->stores.items; job->local_copies && other < store; other++)
            if (other->array == store->array)
                return false;
    }
    return !job->packed && job->op == work->update;
}

/* A bound on the elements of every target that a guard holds to, or 0 if there is none below `limit`. */
static int64_t bound_bins(call *c, const step *work, int64_t limit)
{
    int64_t most = 1;
    list_each (store, work->stores) {
        ir_node *bins = step_array_elements(c->graph, store->array);
        int64_t typical = call_estimate(c, bins, INT64_MAX);
        if (typical > limit || !call_is_fixed(c, bins) ||
            !call_assume(c, ir_le(c->graph, bins, ir_index(c->graph, typical))))
            return 0;
        most = typical > most ? typical : most;
    }
    return most;
}

/* A copy for each item needs no atomics. Failing that, one for each lane of a warp keeps them on different banks. */
static void choose_local_copies(call *c, scatter *job, knobs *k, double points)
{
    int64_t bytes = bin_bytes(job->op);
    int64_t room = c->target->local_bytes - (int64_t)job->op->count * LAYOUT_BANK_BYTES;
    job->most_bins = bound_bins(c, job->work, room / bytes);
    if (!job->most_bins)
        return;
    int64_t fit = clamp(room, 0, COPIES_BYTES) / (bytes * job->most_bins);
    int copies = fit >= job->group ? job->group : (int)clamp(fit, 1, ITEMS_WARP);
    while (copies && (double)(copies * job->most_bins) * POINTS_FOR_EACH_BIN > points)
        copies /= 2;
    job->local_copies = (int)clamp(knob_number(k, "copies", 0, copies, (ir_interval){0, MOST_COPIES}), 0, job->group);
}

static int sums_in_a_group(const scatter *job)
{
    return job->owned ? job->group : job->local_copies;
}

static void choose_groups(call *c, scatter *job, knobs *k, double points)
{
    double bins = step_target_elements(c, job->work);
    double shared = call_estimate_points(c, job->work->ranges.items, job->parallel);
    double items = fmin(2 * items_wanted(c), fmin(shared, points / POINTS_FOR_EACH_ITEM));
    if (job->owned)
        items = fmin(items, fmin(points / 2, MOST_SCRATCH_CELLS) / bins);
    if (job->owned)
        job->group = items_group_size(c, k, (int)fmin(ITEMS_GROUP / 4.0, items / 2), 0);
    double groups = items / job->group;
    if (job->local_copies)
        groups = fmin(groups, points / POINTS_FOR_EACH_BIN / bins);
    /* Each group, or each item, then sums a block of its own. */
    if (sums_in_f32(job->op) && (job->local_copies || job->owned))
        groups = fmax(groups, fmin(scatter_sums_needed(job->work) / sums_in_a_group(job),
                                   MOST_SCRATCH_CELLS / bins / job->group));
    job->groups = knob_share(k, "split", 1, (int64_t)fmin(groups, MOST_GROUPS), (ir_interval){1, MOST_GROUPS});
}

/* All the terms of an f32 sum may fall in one bin. A long one is kept in f64, or else in several copies. */
static void choose_destination(call *c, scatter *job)
{
    int64_t sums = clamp(job->groups * sums_in_a_group(job), 1, INT64_MAX);
    bool too_long = sums_in_f32(job->op) && (double)sums < scatter_sums_needed(job->work);
    const ir_operator *wide = too_long ? scatter_wide_operator(c, job->op) : job->op;
    bool fits = 2 * job->local_copies * job->most_bins * bin_bytes(job->op) < c->target->local_bytes / 2;
    if (job->owned || (fits && atomics_can_apply(c, wide)))
        job->op = wide;
    if (job->owned)
        job->copy_count = sums;
    else if (too_long && !job->local_copies && job->op == job->work->update)
        job->copy_count = clamp(
            (int64_t)fmin(scatter_sums_needed(job->work), fmax(job->work->points / step_target_elements(c, job->work),
                                                               job->work->points / STEP_LONGEST_UPDATE / 16)),
            1, job->groups);
    if (!job->owned && job->copy_count <= 1)
        job->copy_count = targets_take_atomics(c, job) ? 0 : 1;
}

static void add_copies(call *c, scatter *job)
{
    ir_graph *g = c->graph;
    job->copies = arena_array(c->pool, const step_array *, job->op->count);
    for (int part = 0; part < (job->packed ? 1 : job->op->count); part++) {
        const step_array *target = job->work->stores.items[part].array;
        ir_node *extents[] = {ir_index(g, job->copy_count), step_array_elements(g, target)};
        ir_node *neutral = job->packed ? group_pack_word(g, job->op, job->op->neutral) : job->op->neutral[part];
        step_array *copies =
            step_array_derive(c, target, "copies", "private copies of", neutral->type, extents, COUNT_OF(extents));
        if (job->owned) { /* neighbouring items with one key then touch neighbouring cells */
            copies->strides[0] = ir_index(g, 1);
            copies->strides[1] = extents[0];
        }
        job->copies[part] = copies;
        step *fill = step_over_array(c, copies, job->work, "fill");
        fill->stores.items[0].value = neutral;
        step_flatten(c, fill, &(ir_ranges){0});
        if (!copies->is_empty)
            family_schedule_helper(c, fill);
    }
}

static void update_own_copy(scope *s, const scatter *job)
{
    call *c = s->l->c;
    step redirected = scatter_redirect(c, job->work, job->op, job->copies, items_global_id(s->l));
    lower_update(s, &redirected);
}

/* Updates the parts from `first` on that `op` joins. */
static void update_atomically(scope *s, const scatter *job, const ir_operator *op, int first)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    const step_store *stores = job->work->stores.items + first;
    const step_array *array = job->copy_count ? job->copies[first] : stores->array;
    if (stores->array->is_empty)
        return;
    ir_node *bins = step_array_elements(g, stores->array);
    ir_node *placement[] = {array->offset, job->copy_count ? ir_index(g, 1) : element_stride(l->c, array)};
    if (job->copy_count)
        placement[0] = ir_add(g, array->offset, ir_mul(g, ir_mod(g, l->b->kernel->group_id, array->extents[0]), bins));
    if (job->local_copies)
        bins = ir_min(g, bins, ir_index(g, job->most_bins));

    ir_node **values = arena_array(l->c->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++)
        values[k] = ir_cast(g, op->left[k]->type, lower(s, stores[k].value));
    ir_node **place = lower_all(s, (ir_node *[]){stores->element, stores->gate}, 2);
    const group_buffer *buffer = launch_buffer_of(l, array);
    group_gen_reduce(l->b, &(group_update){.op = op,
                                           .arrays = &buffer,
                                           .array_count = 1,
                                           .bucket = &place[0],
                                           .extents = &bins,
                                           .placement = placement,
                                           .rank = 1,
                                           .values = values,
                                           .gate = place[1],
                                           .copies = job->local_copies});
}

static void update_point(scope *s, void *data)
{
    const scatter *job = data;
    launch *l = s->l;
    if (job->owned) {
        update_own_copy(s, job);
        return;
    }
    group_statement *branch = group_if(l->b, lower(s, job->work->condition));
    s = scope_inside(s);
    scope_bind(s, job->work->condition, ir_bool(l->g, true));
    for (int part = 0; part < (job->packed ? 1 : job->op->count); part++)
        update_atomically(s, job, job->packed ? job->op : scatter_operator_part(l->c, job->op, part), part);
    group_end_if(l->b, branch, NULL);
}

/* The reads that run along the last shared range, and need nothing else first. */
static ir_nodes streamed_reads(call *c, const scatter *job)
{
    const ir_ranges *ranges = &job->work->ranges;
    ir_ranges inner = step_inner_ranges(c, job->work);
    ir_nodes fetches = step_nodes_of(c, job->work, IR_FETCH);
    ir_nodes streamed = {0};
    list_each (fetch, fetches)
        if (call_estimate_stride(c, (*fetch)->args[0], ranges->items[job->parallel - 1].index) == 1 &&
            nodes_of(c, *fetch, IR_FETCH).count == 1 && !step_varies(c, *fetch, inner.items, inner.count) &&
            !step_varies(c, *fetch, ranges->items + job->parallel, ranges->count - job->parallel) &&
            !step_uses_loop_state(c, *fetch))
            list_push(c->pool, &streamed, *fetch);
    return streamed;
}

static ir_node **load_vectors(const scope *s, const scatter *job, const ir_nodes *reads, ir_node *first,
                              ir_node *extent)
{
    launch *l = s->l;
    ir_node *points = lower_lanes_from(l, first, job->lanes);
    scope *arms[] = {scope_inside(s), scope_inside(s)};
    for (int k = 0; k < COUNT_OF(arms); k++)
        scope_bind(arms[k], job->work->ranges.items[job->parallel - 1].index, points);
    arms[1]->mask = ir_lt(l->g, points, extent);
    group_statement *branch = group_if(l->b, ir_le(l->g, ir_plus(l->g, first, job->lanes), extent));
    group_else(l->b, branch, lower_all(arms[0], reads->items, reads->count), reads->count);
    return group_end_if(l->b, branch, lower_all(arms[1], reads->items, reads->count));
}

/* The lanes take their turns in a loop, so that they share one update, and so one set of local copies. */
static void update_vector(const scope *s, scatter *job, ir_node *first, ir_node *extent)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    const ir_ranges *ranges = &job->work->ranges;
    ir_nodes reads = job->lanes > 1 ? streamed_reads(l->c, job) : (ir_nodes){0};
    ir_node **vectors = load_vectors(s, job, &reads, first, extent);
    group_statement *loop = lower_loop(l, "lane", ir_index(g, 0), ir_index(g, job->lanes), 1);
    loop->unroll = job->lanes;
    ir_node *point = ir_add(g, first, loop->range.index);
    group_statement *branch = group_if(l->b, ir_lt(g, point, extent));
    scope *inner = scope_inside(s);
    scope_bind(inner, ranges->items[job->parallel - 1].index, point);
    for (int k = 0; k < reads.count; k++) {
        ir_node *value = ir_lane(g, vectors[k], 0);
        for (int lane = 1; lane < job->lanes; lane++)
            value = ir_select(g, ir_eq(g, loop->range.index, ir_index(g, lane)), ir_lane(g, vectors[k], lane), value);
        scope_bind(inner, reads.items[k], value);
    }
    lower_nest(inner, ranges->items + job->parallel, ranges->count - job->parallel, update_point, job);
    group_end_if(l->b, branch, NULL);
    lower_end_loop(l, loop);
}

static void launch_grid(call *c, scatter *job)
{
    ir_graph *g = c->graph;
    const ir_range *ranges = job->work->ranges.items;
    const ir_range *along = &ranges[job->parallel - 1];
    ir_node *in_row = ir_ceildiv(g, ranges_points(g, along, 1), ir_index(g, job->lanes));
    ir_node *count = ir_mul(g, ranges_points(g, ranges, job->parallel - 1), in_row);

    launch *l = launch_begin(c, "scatter", job->group, ir_index(g, job->groups));
    scope *s = items_scope(l, job->work);
    group_statement *loop =
        lower_loop(l, "vector", items_global_id(l), launch_uniform(l, "vectors", count), job->groups * job->group);
    ir_node *row = loop->range.index;
    ir_node *vector = job->parallel > 1 ? launch_take_digit(l, &row, in_row) : row;
    scope_bind_flat(s, ranges, job->parallel - 1, row);
    update_vector(s, job, ir_times(g, vector, job->lanes), lower(s, along->hi));
    lower_end_loop(l, loop);
    launch_end(l);
}

void scatter_gpu_lower(call *c, step *work, knobs *k)
{
    scatter job = {.work = work, .op = work->update};
    scatter_share_loaded_range(c, work,
                               power_of_two_from(work->points / POINTS_FOR_EACH_ITEM, (int64_t)items_wanted(c)), true);
    while (job.parallel < work->ranges.count && step_range_is_plain(c, &work->ranges.items[job.parallel]))
        job.parallel++;
    ir_ranges along = {.items = &work->ranges.items[job.parallel - 1], .count = 1};
    bool light = step_cost(c, work) <= HEAVY_UPDATE && job.parallel == work->ranges.count;
    job.lanes = knob_width(k, light ? items_aligned_width(c, work, &along, IR_MAX_LANES, false) : 1);

    double points = work->points;
    job.owned = !atomics_can_apply(c, job.op) || must_repeat_exactly(c, work);
    if (!job.owned) {
        job.packed = is_packed(job.op);
        job.group = items_group_size(c, k, ITEMS_GROUP, 0);
        choose_local_copies(c, &job, k, points);
    }
    choose_groups(c, &job, k, points);
    choose_destination(c, &job);
    call_explain(c, "  %d copies in local memory, and %lld in scratch, %s", job.local_copies, (long long)job.copy_count,
                 job.owned ? "with no atomics" : "by atomics");

    if (job.copy_count)
        add_copies(c, &job);
    launch_grid(c, &job);
    if (job.copy_count)
        scatter_join_copies(c, work, job.op, job.copies, job.packed);
}
