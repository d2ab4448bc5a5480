#include "lower/fill.h"

#include "ir/value/index.h"

/* Rows that a copy walks side by side, which keeps that many misses in flight and pays for finding each run. */
enum { ROWS_AT_ONCE = 16, LARGEST_NEAR_STRIDE = 2 };

/* The factor of `index` in an offset if it is a scalar argument, such as a convolution's stride; else NULL. */
static ir_node *scalar_factor(call *c, ir_node *offset, ir_node *index)
{
    ir_node *factor;
    ir_node *rest;
    bool linear = ir_split_linear(c->graph, offset, index, &factor, &rest);
    return linear && (factor->op == IR_CAST || factor->op == IR_VAR) && call_is_uniform(c, factor) &&
                   !call_is_fixed(c, factor)
               ? factor
               : NULL;
}

int64_t fill_stride(call *c, ir_node *value, ir_node *index)
{
    ir_nodes fetches = nodes_of(c, value, IR_FETCH);
    int64_t greatest = 0;
    list_each (fetch, fetches) {
        ir_node *offset = (*fetch)->args[0];
        int64_t stride = scalar_factor(c, offset, index) ? 1 : call_estimate_stride(c, offset, index);
        greatest = stride > greatest ? stride : greatest;
    }
    return greatest;
}

static int64_t inner_stride(call *c, ir_node *value, const ir_ranges *ranges)
{
    return ranges->count ? fill_stride(c, value, ranges->items[ranges->count - 1].index) : CALL_IRREGULAR;
}

bool fill_transposes(call *c, ir_node *value, const ir_ranges *rows, const ir_ranges *columns)
{
    int64_t down = inner_stride(c, value, rows);
    return down > 0 && down <= LARGEST_NEAR_STRIDE && inner_stride(c, value, columns) > LARGEST_NEAR_STRIDE;
}

/* Each round swaps the off-diagonal halves of blocks twice the size of the last, so the first rounds stay within the
 * 16-byte parts of a register, where shuffles are cheapest. */
void transpose_vectors(ir_graph *g, ir_node **vectors, int lanes)
{
    for (int half = 1; half < lanes; half *= 2) {
        int64_t upper[IR_MAX_LANES];
        int64_t lower_picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            upper[lane] = lane & half ? lanes + lane - half : lane;
            lower_picks[lane] = lane & half ? lanes + lane : lane + half;
        }
        for (int row = 0; row + half < lanes; row++) {
            if (row & half)
                continue;
            ir_node *first = vectors[row];
            ir_node *second = vectors[row + half];
            vectors[row] = ir_shuffle(g, first, second, upper, lanes);
            vectors[row + half] = ir_shuffle(g, first, second, lower_picks, lanes);
        }
    }
}

typedef struct filling {
    const group_buffer *stage;
    ir_node *value;
    axis across;     /* the axis that is not along the lanes, or a part of it */
    ir_node *start;  /* of that part */
    ir_node *factor; /* see scalar_factor() */
    group_buffer *square;
    int64_t ahead; /* positions across at which to prefetch, or 0 */
    void (*body)(scope *s, const axis_run *run, const struct filling *job);
} filling;

static void prefetch_ahead(const scope *s, const filling *job, ir_node *position)
{
    if (job->ahead && !s->mask)
        axis_prefetch(s, &job->across, ir_plus(s->l->g, position, job->ahead), job->value, true);
}

static void copy_row(scope *s, const axis_run *run, const filling *job, ir_node *row)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_node *value = lower(s, job->value);
    ir_node *place[] = {ir_add(g, job->start, row), lower_lanes_from(l, run->base, run->lanes)};
    if (!ir_is_int(run->first, 0)) {
        ir_node *earlier = ir_lt(g, lower_lanes_from(l, ir_index(g, 0), run->lanes), run->first);
        value = ir_select(g, earlier, group_load(l->b, job->stage, place, NULL), value);
    }
    group_store(l->b, job->stage, place, NULL, value);
}

static void copy_rows(scope *s, const axis_run *run, const filling *job)
{
    launch *l = s->l;
    lower_invariants(s, job->value, job->across.ranges.items, job->across.ranges.count);
    group_statement *loop = lower_loop(l, "row", ir_index(l->g, 0), job->across.size, 1);
    scope *inner = scope_inside(s);
    axis_bind(inner, &job->across, loop->range.index);
    prefetch_ahead(s, job, loop->range.index);
    copy_row(inner, run, job, loop->range.index);
    lower_end_loop(l, loop);
}

/* Takes together the rows that differ only in their outermost index, such as one tap of a filter in every channel.
 * What the inner indices decide, a padded read's masks above all, is then worked out once for all of them. */
static void copy_rows_by_phase(scope *s, const axis_run *run, const filling *job)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    const axis *across = &job->across;
    ir_node *zero = ir_index(g, 0);
    ir_node *period = ranges_points(g, across->ranges.items + 1, across->ranges.count - 1);
    period = launch_uniform(l, "period", ir_max(g, ir_min(g, period, ir_index(g, INT32_MAX)), ir_index(g, 1)));
    ir_node *whole_periods = ir_floordiv(g, across->size, period);
    ir_node *longer = ir_mod(g, across->size, period);

    group_statement *phases = lower_loop(l, "phase", zero, ir_min(g, period, across->size), 1);
    ir_node *phase = phases->range.index;
    scope *first = scope_inside(s);
    axis_bind(first, across, phase);
    ir_node *outermost = across->ranges.items[0].index;
    ir_node *count = ir_select(g, ir_lt(g, phase, longer), ir_plus(g, whole_periods, 1), whole_periods);
    group_statement *loop = lower_loop(l, "row", zero, count, 1);
    scope *inner = scope_inside(first);
    scope_bind(inner, outermost, ir_add(g, lower(first, outermost), loop->range.index));
    copy_row(inner, run, job, ir_add(g, phase, ir_mul(g, loop->range.index, period)));
    lower_end_loop(l, loop);
    lower_end_loop(l, phases);
}

bool fill_goes_by_phase(call *c, ir_node *value, const ir_ranges *rows)
{
    ir_nodes fetches = nodes_of(c, value, IR_FETCH);
    list_each (fetch, fetches)
        if (rows->count > 1 && step_varies(c, (*fetch)->args[1], rows->items + 1, rows->count - 1))
            return true;
    return false;
}

/* The square passes through memory, so that the value's code is written once however wide the vectors are. */
static void transpose_square(scope *s, const axis_run *run, const filling *job)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_node *zero = ir_index(g, 0);
    ir_node *lanes = lower_lanes_from(l, zero, run->lanes);
    lower_invariants(s, job->value, job->across.ranges.items, job->across.ranges.count);
    group_statement *loop = lower_loop(l, "column", zero, ir_index(g, run->lanes), 1);
    scope *inner = scope_inside(s);
    axis_bind(inner, &job->across, ir_min(g, loop->range.index, ir_plus(g, job->across.size, -1)));
    prefetch_ahead(s, job, loop->range.index);
    ir_node *value = lower(inner, job->value);
    group_store(l->b, job->square, (ir_node *[]){loop->range.index, lanes}, NULL, value);
    lower_end_loop(l, loop);

    ir_node *vectors[IR_MAX_LANES];
    for (int k = 0; k < run->lanes; k++)
        vectors[k] = group_load(l->b, job->square, (ir_node *[]){ir_index(g, k), lanes}, NULL);
    transpose_vectors(g, vectors, run->lanes);
    ir_node *columns = lower_lanes_from(l, job->start, run->lanes);
    for (int k = 0; k < run->lanes; k++) {
        /* Rows past the run are written again by the next, or are spare. */
        ir_node *gate = ir_le(g, run->first, ir_index(g, k));
        group_store(l->b, job->stage, (ir_node *[]){ir_plus(g, run->base, k), columns}, gate, vectors[k]);
    }
}

/* Where the stride along the lanes is an argument, its common values get vector loads of their own. */
static void visit_by_stride(scope *s, const axis_run *run, void *data)
{
    const filling *job = data;
    launch *l = s->l;
    group_statement *branches[LARGEST_NEAR_STRIDE];
    int cases = job->factor && run->lanes > 1 ? LARGEST_NEAR_STRIDE : 0;
    for (int k = 0; k < cases; k++) {
        ir_node *stride = ir_index(l->g, k + 1);
        branches[k] = group_if(l->b, ir_eq(l->g, job->factor, stride));
        scope *known = scope_inside(s);
        scope_bind(known, job->factor, stride);
        job->body(known, run, job);
        group_else(l->b, branches[k], NULL, 0);
    }
    job->body(scope_inside(s), run, job);
    while (cases-- > 0)
        group_end_if(l->b, branches[cases], NULL);
}

static ir_node *first_scalar_factor(call *c, ir_node *value, const ir_ranges *ranges)
{
    ir_nodes fetches = nodes_of(c, value, IR_FETCH);
    for (int k = 0; k < fetches.count && ranges->count; k++) {
        ir_node *factor = scalar_factor(c, fetches.items[k]->args[0], ranges->items[ranges->count - 1].index);
        if (factor)
            return factor;
    }
    return NULL;
}

/* Whether the place of each row is loaded from memory, as a page's is. */
static bool looks_up_rows(call *c, ir_node *value, const ir_ranges *rows, const ir_ranges *columns)
{
    ir_nodes fetches = nodes_of(c, value, IR_FETCH);
    list_each (fetch, fetches) {
        ir_nodes lookups = nodes_of(c, (*fetch)->args[0], IR_FETCH);
        list_each (lookup, lookups)
            if (step_varies(c, *lookup, rows->items, rows->count) &&
                !step_varies(c, *lookup, columns->items, columns->count))
                return true;
    }
    return false;
}

static void copy_run(scope *s, const axis_run *run, const filling *job)
{
    copy_row(s, run, job, ir_index(s->l->g, 0));
}

/* One row at a time, so that each is looked up once. */
static void copy_whole_rows(scope *s, filling *job, const axis *rows, const axis *columns, int lanes)
{
    group_statement *loop = lower_loop(s->l, "row", ir_index(s->l->g, 0), rows->size, 1);
    scope *row = scope_inside(s);
    axis_bind(row, rows, job->start = loop->range.index);
    lower_invariants(row, job->value, columns->ranges.items, columns->ranges.count);
    job->body = copy_run;
    axis_each_run(row, columns, &(run_visitor){lanes, &job->value, 1, visit_by_stride, job});
    lower_end_loop(s->l, loop);
}

void fill_stage(scope *s, const group_buffer *stage, ir_node *value, const axis *rows, const axis *columns, int lanes,
                bool prefetches)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    bool transposes = lanes > 1 && fill_transposes(l->c, value, &rows->ranges, &columns->ranges);
    const axis *along = transposes ? rows : columns;
    const axis *across = transposes ? columns : rows;
    filling job = {stage, value, .factor = first_scalar_factor(l->c, value, &along->ranges),
                   .body = transposes ? transpose_square : copy_rows};
    if (!transposes && looks_up_rows(l->c, value, &rows->ranges, &columns->ranges)) {
        copy_whole_rows(s, &job, rows, columns, lanes);
        return;
    }
    if (transposes)
        job.square = group_add_buffer(l->b, "square", GROUP_LOCAL, stage->type, 2, (int64_t[]){lanes, lanes});

    int64_t block = transposes ? lanes : ROWS_AT_ONCE;
    if (!transposes && fill_goes_by_phase(l->c, value, &rows->ranges)) {
        job.body = copy_rows_by_phase;
        block = stage->layout->rows;
    }
    job.ahead = prefetches ? block : 0;
    group_statement *loop = lower_loop(l, "start", ir_index(g, 0), across->size, block);
    job.start = loop->range.index;
    job.across = axis_part(l, across, job.start, ir_min(g, ir_sub(g, across->size, job.start), ir_index(g, block)));
    axis_each_run(scope_inside(s), along, &(run_visitor){lanes, &value, 1, visit_by_stride, &job});
    lower_end_loop(l, loop);
}

void fill_prefetch(const scope *s, ir_node *value, const axis *first, const axis *second, ir_node *part, ir_node *parts)
{
    enum { LINE_BYTES = 64 };
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_nodes fetches = nodes_of(l->c, value, IR_FETCH);
    if (first->ranges.count != 1 || second->ranges.count != 1 || !fetches.count)
        return;
    const axis *along =
        inner_stride(l->c, value, &first->ranges) <= inner_stride(l->c, value, &second->ranges) ? first : second;
    const axis *across = along == first ? second : first;
    int64_t stride = inner_stride(l->c, value, &along->ranges);
    if (stride < 1 || stride > LARGEST_NEAR_STRIDE)
        return;
    ir_node *share = ir_ceildiv(g, across->size, parts);
    ir_node *start = ir_mul(g, part, share);
    group_statement *rows = lower_loop(l, "ahead", start, ir_min(g, ir_add(g, start, share), across->size), 1);
    scope *row = scope_inside(s);
    axis_bind(row, across, rows->range.index);
    if (across->is_within)
        lower_invariants(row, value, along->ranges.items, 1);
    int64_t step = LINE_BYTES / stride / ir_type_bytes(fetches.items[fetches.count - 1]->type);
    group_statement *lines = lower_loop(l, "line", ir_index(g, 0), ir_plus(g, along->size, step - 1), step);
    axis_prefetch(row, along, lines->range.index, value, false);
    lower_end_loop(l, lines);
    lower_end_loop(l, rows);
}
