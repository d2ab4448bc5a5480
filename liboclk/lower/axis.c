#include "lower/axis.h"

#include "ir/value/index.h"
#include "transform/transform.h"

void axis_add_table(launch *l, axis *along, const char *name, int64_t capacity)
{
    if (along->ranges.count < 2)
        return;
    ir_type type = IR_I32;
    list_each (range, along->ranges)
        if (range->index->range.max > INT32_MAX)
            type = IR_I64;
    along->table = group_add_buffer(l->b, name, GROUP_LOCAL, type, 2, (int64_t[]){capacity, along->ranges.count});
}

/* The indices count up like an odometer. */
static void write_table(launch *l, const axis *along)
{
    ir_graph *g = l->g;
    int count = along->ranges.count;
    scope *start = scope_root(l);
    scope_bind_flat(start, along->ranges.items, count, along->origin);
    ir_node **digits = arena_array(l->c->pool, ir_node *, count);
    for (int k = 0; k < count; k++)
        digits[k] = lower(start, along->ranges.items[k].index);

    group_statement *loop = group_loop(l->b, "entry", ir_index(g, 0), along->size, 1, digits, count);
    ir_node *carry = ir_bool(g, true);
    for (int k = count - 1; k >= 0; k--) {
        ir_node *digit = loop->states.items[k];
        group_store(l->b, along->table, (ir_node *[]){loop->range.index, ir_index(g, k)}, NULL,
                    ir_cast(g, along->table->type, digit));
        ir_node *next = ir_select(g, carry, ir_plus(g, digit, 1), digit);
        carry = ir_eq(g, next, launch_uniform(l, "extent", along->ranges.items[k].hi));
        digits[k] = ir_select(g, carry, ir_index(g, 0), next);
    }
    group_end_loop(l->b, loop, digits);
}

void axis_place(launch *l, axis *along, ir_node *origin, ir_node *size)
{
    along->origin = origin;
    along->size = size;
    along->table_start = ir_index(l->g, 0);
    if (along->table)
        write_table(l, along);
}

axis axis_part(launch *l, const axis *whole, ir_node *start, ir_node *size)
{
    axis part = *whole;
    part.origin = ir_add(l->g, whole->origin, start);
    part.table_start = ir_add(l->g, whole->table_start, start);
    part.size = size;
    return part;
}

static ir_node *index_at(launch *l, const axis *along, int range, ir_node *position)
{
    if (!along->table)
        return ir_add(l->g, along->origin, position);
    ir_node *subscripts[] = {ir_add(l->g, along->table_start, position), ir_index(l->g, range)};
    return ir_cast(l->g, IR_INDEX, group_load(l->b, along->table, subscripts, NULL));
}

void axis_bind(scope *s, const axis *along, ir_node *position)
{
    for (int k = 0; k < along->ranges.count; k++)
        scope_bind(s, along->ranges.items[k].index, index_at(s->l, along, k, position));
}

void axis_prefetch(const scope *s, const axis *along, ir_node *position, ir_node *value, bool both_ends)
{
    if (along->table || !along->ranges.count)
        return;
    scope *ahead = scope_inside(s);
    axis_bind(ahead, along, position);
    lower_prefetch(ahead, value, both_ends);
}

void axis_push_bounds(launch *l, const axis *along, ir_ranges *bounds)
{
    list_each (range, along->ranges) {
        ir_range values = *range;
        if (!along->table) {
            values.lo = along->origin;
            values.hi = ir_add(l->g, along->origin, along->size);
        }
        list_push(l->c->pool, bounds, values);
    }
}

int axis_run_ranges(call *c, const ir_ranges *ranges, ir_node *const *roots, int count)
{
    int merged = 1;
    for (int k = ranges->count - 1;
         k > 0 && step_indices_merge(c, roots, count, &ranges->items[k - 1], &ranges->items[k]); k--)
        merged++;
    return merged;
}

static void visit_run(scope *s, const axis_run *run, const run_visitor *visitor)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_node *width = ir_index(g, run->lanes);
    group_statement *branch = group_if(l->b, run->lanes == 1 ? ir_bool(g, true) : ir_eq(g, run->count, width));
    visitor->body(scope_inside(s), &(axis_run){run->base, ir_index(g, 0), width, run->lanes}, visitor->data);
    group_else(l->b, branch, NULL, 0);
    if (run->lanes > 1) {
        scope *partial = scope_inside(s);
        ir_node *lane = ir_step(g, IR_INDEX, run->lanes);
        ir_node *from_first = ir_le(g, run->first, lane);
        partial->mask = ir_and(g, from_first, ir_lt(g, lane, ir_add(g, run->first, run->count)));
        visitor->body(partial, run, visitor->data);
    }
    group_end_if(l->b, branch, NULL);
}

/* The whole axis is one run, so the innermost index stands for the flat position. */
static void each_vector(scope *s, const axis *along, const run_visitor *visitor)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    ir_node *zero = ir_index(g, 0);
    group_statement *loop = lower_loop(l, "base", zero, along->size, visitor->lanes);
    ir_node *base = loop->range.index;
    scope *inner = scope_inside(s);
    list_each (range, along->ranges) {
        bool innermost = range == along->ranges.items + along->ranges.count - 1;
        scope_bind(inner, range->index,
                   innermost ? lower_lanes_from(l, ir_add(g, along->origin, base), visitor->lanes) : zero);
    }
    ir_node *count = ir_min(g, ir_sub(g, along->size, base), ir_index(g, visitor->lanes));
    visit_run(inner, &(axis_run){base, zero, count, visitor->lanes}, visitor);
    lower_end_loop(l, loop);
}

void axis_each_run(scope *s, const axis *along, const run_visitor *visitor)
{
    launch *l = s->l;
    ir_graph *g = l->g;
    int ranges = along->ranges.count;
    int merged = axis_run_ranges(l->c, &along->ranges, visitor->roots, visitor->root_count);
    if (merged >= ranges) {
        each_vector(s, along, visitor);
        return;
    }
    ir_node *zero = ir_index(g, 0);
    ir_node *width = ir_index(g, visitor->lanes);
    group_statement *loop = group_loop(l->b, "run", zero, along->size, 1, &zero, 1);
    loop->condition = ir_lt(g, loop->states.items[0], along->size);
    /* A state has no interval, so give it one. */
    ir_node *position = ir_max(g, ir_min(g, loop->states.items[0], ir_index(g, INT32_MAX)), zero);
    scope *inner = scope_inside(s);
    ir_node *within = zero;
    ir_node *length = ir_index(g, 1);
    for (int k = 0; k < ranges; k++) {
        const ir_range *range = &along->ranges.items[k];
        ir_node *value = index_at(l, along, k, position);
        if (k >= ranges - merged) {
            within = ir_add(g, ir_mul(g, within, range->hi), value);
            length = ir_mul(g, length, range->hi);
        }
        if (k < ranges - 1)
            scope_bind(inner, range->index, k < ranges - merged ? value : zero);
    }
    axis_run run = {.base = ir_times(g, ir_floordiv(g, position, width), visitor->lanes), .lanes = visitor->lanes};
    run.first = ir_mod(g, position, width);
    run.count = ir_min(g, ir_sub(g, width, run.first), ir_sub(g, along->size, position));
    run.count = ir_max(g, ir_min(g, run.count, ir_sub(g, length, within)), ir_index(g, 1));
    scope_bind(inner, along->ranges.items[ranges - 1].index,
               lower_lanes_from(l, ir_sub(g, within, run.first), visitor->lanes));
    visit_run(inner, &run, visitor);
    group_end_loop(l->b, loop, (ir_node *[]){ir_add(g, position, run.count)});
}
