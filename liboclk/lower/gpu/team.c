/* A member's part of a fold is itself a fold, over the trips that it takes, so it is lowered like any other. */
#include "lower/gpu/team.h"

#include "ir/group/collective.h"
#include "ir/value/index.h"
#include "ir/value/interval.h"
#include "lower/fill.h"
#include "lower/fold.h"

enum {
    SHORTEST_LEAD = 4,
    ORDERED_RUN = 16 /* consecutive terms for each member, where their order must be kept */
};

launch *team_launch(call *c, const char *name, team *t, ir_node *count)
{
    ir_graph *g = c->graph;
    int teams = t->group / t->size;
    launch *l = launch_begin(c, name, t->group, ir_ceildiv(g, count, ir_index(g, teams)));
    ir_node *slow = l->b->kernel->local_id;
    ir_node *fast = launch_take_digit(l, &slow, ir_index(g, t->interleaved ? teams : t->size));
    t->member = t->interleaved ? slow : fast;
    t->number = ir_add(g, ir_times(g, l->b->kernel->group_id, teams), t->interleaved ? fast : slow);
    t->active = teams == 1 ? ir_bool(g, true) : ir_lt(g, t->number, launch_uniform(l, "teams", count));
    return l;
}

/* Passes values through local memory. */
static ir_node *exchange(launch *l, ir_node *value, int64_t cells, ir_node *to, ir_node *gate, ir_node *from)
{
    const group_buffer *buffer =
        group_add_buffer(l->b, "exchange", GROUP_LOCAL, value->type, 2, (int64_t[]){cells, value->lanes});
    ir_node *lanes = lower_lanes_from(l, ir_index(l->g, 0), value->lanes);
    group_store(l->b, buffer, (ir_node *[]){to, lanes}, gate, value);
    return group_load(l->b, buffer, (ir_node *[]){from, lanes}, NULL);
}

/* A group operation joins neighbours, so interleaved teams trade places for it. */
static ir_node **join_members(launch *l, const team *t, const ir_operator *op, ir_node **parts)
{
    ir_graph *g = l->g;
    int teams = t->group / t->size;
    if (t->size == 1)
        return parts;
    if (!t->interleaved || teams == 1)
        return group_reduce(l->b, op, parts, (group_span){.segment = t->size});

    int64_t pitch = t->size | 1;
    ir_node *own_team = ir_mod(g, l->b->kernel->local_id, ir_index(g, teams));
    ir_node *served_team = l->b->kernel->local_id;
    ir_node *served_member = launch_take_digit(l, &served_team, ir_index(g, t->size));
    ir_node *own = ir_add(g, ir_times(g, own_team, pitch), t->member);
    ir_node *served = ir_add(g, ir_times(g, served_team, pitch), served_member);
    ir_node **moved = arena_array(l->c->pool, ir_node *, op->count);
    for (int k = 0; k < op->count; k++)
        moved[k] = exchange(l, parts[k], teams * pitch, own, NULL, served);
    moved = group_reduce(l->b, op, moved, (group_span){.segment = t->size});
    for (int k = 0; k < op->count; k++)
        moved[k] = exchange(l, moved[k], teams, served_team, ir_lt(g, served_member, ir_index(g, 1)), own_team);
    return moved;
}

static int longest_range(call *c, const ir_fold *fold, int except)
{
    int best = -1;
    for (int k = 0; k < fold->ranges.count; k++)
        if (k != except && (best < 0 || call_estimate_points(c, &fold->ranges.items[k], 1) >=
                                            call_estimate_points(c, &fold->ranges.items[best], 1)))
            best = k;
    return best;
}

int team_lead_range(call *c, ir_node *node)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    if (!fold.op->commutative)
        return 0;
    int best = longest_range(c, &fold, -1);
    list_each (range, fold.ranges)
        if (call_estimate_points(c, range, 1) >= SHORTEST_LEAD &&
            fill_stride(c, node, range->index) < fill_stride(c, node, fold.ranges.items[best].index))
            best = (int)(range - fold.ranges.items);
    return best;
}

/* Loaded bounds may lie so far the wrong way round that their difference overflows. */
static ir_node *length_of(ir_graph *g, const ir_range *range)
{
    ir_node *length = ir_sub(g, range->hi, range->lo);
    return ir_max(g, ir_is_wild(length) ? ir_sub(g, ir_max(g, range->hi, range->lo), range->lo) : length,
                  ir_index(g, 0));
}

/* The fold over start + stride * trip, for `trips` trips, in place of one of its ranges. */
static ir_node *fold_over_trips(call *c, ir_node *node, int position, ir_node *start, int64_t stride, ir_node *trips)
{
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_range *range = &fold.ranges.items[position];
    ir_node *index = range->index;
    *range = step_range(c, index->name, ir_index(g, 0), trips);
    return ir_replace(g, ir_fold_node(g, &fold), index, ir_add(g, start, ir_times(g, range->index, stride)));
}

/* One of `members` takes every so many of `count` things, which start `unit` apart. */
static ir_node *strided_part(call *c, ir_node *node, int position, ir_node *start, ir_node *count, int unit,
                             ir_node *member, int members)
{
    ir_graph *g = c->graph;
    group_share share = group_split_space(g, count, member, count, ir_index(g, members));
    return fold_over_trips(c, node, position, ir_add(g, start, ir_times(g, share.first, unit)), (int64_t)members * unit,
                           share.count);
}

static ir_node **run_fold(scope *s, ir_node *fold)
{
    int count = ((const ir_operator *)fold->ref)->count;
    ir_node **parts = arena_array(s->l->c->pool, ir_node *, count);
    for (int k = 0; k < count; k++)
        parts[k] = lower(s, ir_part(s->l->g, fold, k));
    return parts;
}

/* Members that the lead range is too short for share out the longest of the others. */
static ir_node **fold_strided(scope *s, const team *t, ir_node *node)
{
    call *c = s->l->c;
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node);
    int lead = t->interleaved ? longest_range(c, &fold, -1) : team_lead_range(c, node);
    int second = longest_range(c, &fold, lead);
    int members = t->size;
    ir_node *member = t->member;
    if (second >= 0) {
        double vectors = call_estimate_points(c, &fold.ranges.items[lead], 1) / t->lanes;
        members = (int)int_gcd(power_of_two_from(vectors, t->size * 2), t->size);
        ir_node *rest = t->member;
        member = launch_take_digit(s->l, &rest, ir_index(g, members));
        const ir_range *range = &fold.ranges.items[second];
        node = strided_part(c, node, second, range->lo, length_of(g, range), 1, rest, t->size / members);
    }
    ir_range range = ir_fold_of(c->pool, node).ranges.items[lead];
    ir_node *length = length_of(g, &range);
    if (t->lanes == 1)
        return run_fold(s, strided_part(c, node, lead, range.lo, length, 1, member, members));

    ir_node *lane = ir_index_var(g, "lane", (ir_interval){0, t->lanes - 1}, 1);
    ir_node *vectors = ir_floordiv(g, length, ir_index(g, t->lanes));
    scope *wide = scope_inside(s);
    scope_bind(wide, lane, ir_step(g, IR_INDEX, t->lanes));
    ir_node **parts =
        run_fold(wide, strided_part(c, node, lead, ir_add(g, range.lo, lane), vectors, t->lanes, member, members));
    for (int k = 0; k < fold.op->count; k++)
        parts[k] = ir_splat(g, parts[k], t->lanes);
    parts = lower_join_lanes(s->l, fold.op, parts);
    items_unroll(s->l, t->vectors);

    ir_node *tail = ir_add(g, range.lo, ir_times(g, vectors, t->lanes));
    ir_node *left = ir_mod(g, length, ir_index(g, t->lanes));
    return lower_join(s->l, fold.op, parts, run_fold(s, strided_part(c, node, lead, tail, left, 1, member, members)));
}

/* Each member takes `each` consecutive values of the first range, from `taken` on. */
static ir_node **fold_contiguous(scope *s, const team *t, ir_node *node, ir_node *taken, ir_node *each)
{
    call *c = s->l->c;
    ir_graph *g = c->graph;
    ir_range range = ir_fold_of(c->pool, node).ranges.items[0];
    group_share share = group_split_space(g, ir_sub(g, length_of(g, &range), taken), t->member, each, NULL);
    ir_node *start = ir_add(g, ir_add(g, range.lo, taken), share.first);
    ir_node **parts = run_fold(s, fold_over_trips(c, node, 0, start, 1, share.count));
    items_unroll(s->l, t->lanes * t->vectors);
    return parts;
}

/* The whole team's result. `taken` and `each` are for an operator that does not commute. */
static ir_node **fold_together(const scope *s, const team *t, ir_node *node, ir_node *taken, ir_node *each)
{
    launch *l = s->l;
    const ir_operator *op = node->ref;
    group_statement *branch = group_if(l->b, t->active);
    scope *inner = scope_inside(s);
    inner->mask = NULL;
    ir_node **parts = op->commutative ? fold_strided(inner, t, node) : fold_contiguous(inner, t, node, taken, each);
    if (t->lanes == 1)
        items_unroll(l, t->vectors);
    group_else(l->b, branch, parts, op->count);
    return join_members(l, t, op, group_end_if(l->b, branch, op->neutral));
}

/* The team walks the range in windows, so that together its members read one run of memory. */
static ir_node **fold_windows(scope *s, const team *t, ir_node *node, ir_node *length)
{
    launch *l = s->l;
    const ir_operator *op = node->ref;
    group_statement *loop = group_loop(l->b, "window", ir_index(l->g, 0), lower(s, length),
                                       (int64_t)t->size * ORDERED_RUN, op->neutral, op->count);
    ir_node **window = fold_together(s, t, node, loop->range.index, ir_index(l->g, ORDERED_RUN));
    return group_end_loop(l->b, loop, lower_join(l, op, loop->states.items, window));
}

void team_fold(scope *s, const team *t, ir_node *node)
{
    call *c = s->l->c;
    ir_graph *g = c->graph;
    ir_fold fold = ir_fold_of(c->pool, node);
    ir_node *length = length_of(g, &fold.ranges.items[0]);
    /* A loop around a group operation must have the same trips in every team of the group. */
    bool windows = !fold.op->commutative && !t->interleaved && t->size >= ITEMS_WARP && lower_lanes_of(s, node) == 1 &&
                   (t->size == t->group || call_is_uniform(c, length)) &&
                   call_estimate_points(c, fold.ranges.items, 1) > (double)t->size * ORDERED_RUN;
    ir_node *each = index_round_up(g, ir_ceildiv(g, length, ir_index(g, t->size)), t->lanes);
    scope_bind_fold(s, node,
                    windows ? fold_windows(s, t, node, length) : fold_together(s, t, node, ir_index(g, 0), each));
}
