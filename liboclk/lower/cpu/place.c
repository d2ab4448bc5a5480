/* Where the points of an operation are: in each tile's memory, and against the limits of a fold. */
#include "lower/cpu/cpu.h"

axis cpu_axis(const cpu_lowering *t, const tile_span *span)
{
    ir_node *zero = ir_index(t->g, 0);
    return span ? t->spans[span->number].along : (axis){.origin = zero, .size = ir_index(t->g, 1), .table_start = zero};
}

axis cpu_block_of(const cpu_lowering *t, const axis *along, ir_node *start, int64_t most)
{
    return axis_part(t->l, along, start, ir_min(t->g, ir_sub(t->g, along->size, start), ir_index(t->g, most)));
}

static ir_node *position_in(const cpu_lowering *t, const tile *own, const tile_span *whole, const cpu_point *at)
{
    const tile_span *span = at->op->depth;
    ir_node *position = at->depth;
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (tile_span_is_within(at->op->sides[side], whole)) {
            span = at->op->sides[side];
            position = at->sides[side];
        }
    }
    ir_node *is_transient = t->tiles[own->number].is_transient;
    for (; span != whole; span = span->whole) {
        ir_node *start = t->spans[span->number].start;
        position =
            ir_add(t->g, is_transient ? ir_select(t->g, is_transient, ir_index(t->g, 0), start) : start, position);
    }
    return position;
}

ir_node **cpu_place(const cpu_lowering *t, const tile *own, const cpu_point *at)
{
    ir_node **place = arena_array(t->g->pool, ir_node *, SIDE_COUNT);
    for (int side = SIDE_COUNT - 1, rank = 0; side >= 0; side--)
        if (own->spans[side])
            place[rank++] = position_in(t, own, own->spans[side], at);
    return place;
}

ir_node **cpu_load(const cpu_lowering *t, const tile *own, const cpu_point *at)
{
    ir_node **place = cpu_place(t, own, at), **parts = arena_array(t->g->pool, ir_node *, own->parts.count);
    for (int k = 0; k < own->parts.count; k++) {
        ir_node *loaded = group_load(t->l->b, t->tiles[own->number].parts[k], place, NULL);
        parts[k] = ir_cast(t->g, own->parts.items[k]->type, loaded);
        if (parts[k]->type == IR_BOOL && parts[k] != loaded)
            ir_map_put(&t->l->bit_masks, parts[k], loaded);
    }
    return parts;
}

void cpu_store(const cpu_lowering *t, const tile *own, const cpu_point *at, ir_node *const *parts)
{
    ir_node **place = cpu_place(t, own, at);
    for (int k = 0; k < own->parts.count; k++)
        group_store(t->l->b, t->tiles[own->number].parts[k], place, NULL, parts[k]);
}

void cpu_bind_tile(scope *s, const cpu_lowering *t, const tile *own, const cpu_point *at)
{
    ir_node **parts = cpu_load(t, own, at);
    for (int k = 0; k < own->parts.count; k++)
        scope_bind(s, own->parts.items[k], parts[k]);
}

cpu_interval cpu_find_interval(const scope *s, const tile_op *op, const tile_span *span, const axis *along,
                               const ir_ranges *box, const ir_nodes *tests)
{
    ir_graph *g = s->l->g;
    scope *inner = scope_inside(s);
    ir_node *lo = along->origin, *hi = ir_add(g, lo, along->size);
    limits_narrow(s->l->c, &op->limits, box, &lo, &hi);
    lo = lower(inner, lo);
    hi = lower(inner, hi);
    cpu_interval points = {ir_max(g, ir_sub(g, lo, along->origin), ir_index(g, 0)),
                           ir_min(g, ir_sub(g, hi, along->origin), ir_index(g, span ? span->size : 1)),
                           limits_find_core(s->l->c, &op->limits, box, tests)};
    points.core.lo = points.core.lo ? ir_sub(g, lower(inner, points.core.lo), along->origin) : NULL;
    points.core.hi = points.core.hi ? ir_sub(g, lower(inner, points.core.hi), along->origin) : NULL;
    return points;
}

ir_node **cpu_run_interval(ir_graph *g, const cpu_interval *points, cpu_run *run, void *data, ir_node **states)
{
    const limits_core *core = &points->core;
    ir_node *lo = points->lo, *hi = points->hi;
    ir_node *first = core->lo ? ir_max(g, ir_min(g, core->lo, hi), lo) : lo;
    ir_node *end = core->hi ? ir_max(g, ir_min(g, core->hi, hi), first) : hi;
    if (core->lo)
        states = run(data, (ir_range){.lo = lo, .hi = first}, NULL, states);
    states = run(data, (ir_range){.lo = first, .hi = end}, &core->tests, states);
    return core->hi ? run(data, (ir_range){.lo = end, .hi = hi}, NULL, states) : states;
}
