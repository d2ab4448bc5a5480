/* The rounds of one block of lines. Each step is a plain nest of loops. On a CPU its vectors run along its innermost
 * range or its folds, unless the lanes are lines. The items of a group share its points, and a barrier follows it. */
#include "lower/fill.h"
#include "lower/fold.h"
#include "lower/gpu/team.h"
#include "lower/row.h"
#include "schedule/family.h"
#include "schedule/repeat/repeat.h"

enum {
    LONGEST_UNROLLED = 8,
    MOST_UNROLLED_POINTS = 1024,
    MOST_UNROLLED_VECTORS = 8,
    LONG_ROW_VECTORS = 8,
    ROW_UNROLL = 4,
    CHEAP_POINT = 8,  /* operations, beside which a loop's own count */
    COSTLY_POINT = 32 /* beside which masks do not */
};

/* Returns whether anything is left of it. */
static bool prepare(repeat_plan *plan, step *work, ir_ranges *known, ir_map *lines)
{
    call *c = plan->c;
    step_substitute(c, work, lines);
    if (work->kind != IR_REPEAT) {
        if (step_does_nothing(work))
            return false;
        work->is_idempotent = !work->reads_ahead;
        ir_nodes reads = step_all_reads(c, work);
        list_each (read, reads)
            work->is_idempotent &= !step_reads_own_element(work, *read);
        (work->takes_groups ? step_flatten_accesses : step_flatten)(c, work, known);
        step_substitute(c, work, &plan->constants);
        return true;
    }
    if (work->test && !prepare(plan, work->test, known, lines)) { /* there are no flags to be set */
        work->test = NULL;
        work->ranges.items->hi = work->ranges.items->lo;
    }
    if (work->entry && !prepare(plan, work->entry, known, lines))
        work->entry = NULL;
    list_push(c->pool, known, work->ranges.items[0]);
    int kept = 0;
    list_each (inner, work->body)
        if (prepare(plan, *inner, known, lines))
            work->body.items[kept++] = *inner;
    work->body.count = kept;
    known->count--;
    step_substitute(c, work, &plan->constants);
    return true;
}

void nest_prepare(repeat_plan *plan)
{
    call *c = plan->c;
    ir_ranges known = plan->launch->host_repeats;
    ir_map lines = {.pool = c->pool};
    known.capacity = 0;
    list_each (line, plan->launch->lines)
        list_push(c->pool, &known, *line);
    if (plan->launch->lines.count) {
        ir_range *last = &known.items[known.count - 1];
        ir_map_put(&lines, last->index, ir_add(c->graph, plan->first_line, plan->lane));
        last->index = ir_map_get(&lines, last->index);
    }
    prepare(plan, plan->launch, &known, &lines);
}

static int64_t store_stride(call *c, const step *work, const ir_range *range)
{
    return call_estimate_stride(c, work->stores.items[0].offset, range->index);
}

/* The step with all its ranges, in falling order of stride as far as their bounds allow. A window's move is in its
 * best order already. */
static step whole_nest(const repeat_plan *plan, const step *work)
{
    call *c = plan->c;
    step nest = *work;
    nest.ranges = (ir_ranges){0};
    if (plan->kind == BLOCK_AS_RANGE)
        list_push(c->pool, &nest.ranges, (ir_range){plan->lane, ir_index(c->graph, 0), plan->lines_in_block});
    list_each (range, work->ranges)
        list_push(c->pool, &nest.ranges, *range);
    int64_t *strides = arena_array(c->pool, int64_t, nest.ranges.count);
    list_each (range, nest.ranges) {
        if (work->may_collide || work->takes_groups ||
            step_varies(c, range->lo, nest.ranges.items, nest.ranges.count) ||
            step_varies(c, range->hi, nest.ranges.items, nest.ranges.count))
            return nest;
        strides[range - nest.ranges.items] = store_stride(c, work, range);
    }
    ranges_sort_by_falling_keys(&nest.ranges, strides);
    return nest;
}

static void lower_point(scope *s, void *data)
{
    const step *work = data;
    (work->update ? lower_update : lower_stores)(s, work);
}

/* Short constant loops are unrolled, which turns their subscripts into registers and their tests into constants. */
static void unroll_if_short(const repeat_plan *plan, group_statement *loop, double inner_points)
{
    ir_node *trips = ir_sub(plan->c->graph, loop->range.hi, loop->range.lo);
    if (trips->op == IR_CONST && trips->value.i > 0 && (double)trips->value.i * inner_points <= MOST_UNROLLED_POINTS &&
        (trips->value.i <= LONGEST_UNROLLED || plan->c->style == STYLE_GPU) && plan->private_stages.count)
        loop->unroll = (int)trips->value.i;
}

/* A block's rounds touch no memory, so the next block can arrive meanwhile. Its lines take turns to ask. */
static void prefetch_next_block(scope *s, const repeat_plan *plan, const step *fill)
{
    ir_graph *g = s->l->g;
    ir_node *block = ir_index(g, plan->block), *index = fill->ranges.items[fill->ranges.count - 1].index;
    ir_node *line = ir_add(g, block, ir_mod(g, index, block));
    lower_prefetch(scope_inside(s), ir_replace(g, fill->stores.items->value, plan->lane, line), false);
}

/* In a group, the last range is spread over a row of items, and the one before over the rows. */
static void lower_loops(scope *s, const repeat_plan *plan, step *nest, int level, int row_items)
{
    launch *l = s->l;
    int after = nest->ranges.count - level - 1;
    if (after < 0 || !nest->ranges.items) {
        if (nest->fills_stage && plan->kind == BLOCK_IN_LANES && nest->ranges.items && nest->ranges.count)
            prefetch_next_block(s, plan, nest);
        lower_point(s, nest);
        return;
    }
    const ir_range *range = &nest->ranges.items[level];
    ir_node *lo = lower(s, range->lo), *item = l->b->kernel->local_id, *width = ir_index(l->g, row_items);
    int stride = after == 0 ? row_items : after == 1 ? plan->items / row_items : 1;
    if (stride > 1)
        lo = ir_add(l->g, lo, after == 0 ? ir_mod(l->g, item, width) : ir_floordiv(l->g, item, width));
    group_statement *loop = lower_loop(l, range->index->name, lo, lower(s, range->hi), stride);
    if (plan->items == 1 && !step_nodes_of(l->c, nest, IR_LOOP).count)
        unroll_if_short(plan, loop, call_estimate_points(l->c, range + 1, after));
    scope *inner = scope_inside(s);
    scope_bind(inner, range->index, loop->range.index);
    if (after > 0 && after < nest->ranges.count && plan->items == 1)
        lower_step_invariants(inner, nest, range + 1, after);
    lower_loops(inner, plan, nest, level + 1, row_items);
    lower_end_loop(l, loop);
}

/* A step with fewer points than the group has items gives each point a team, which shares out its folds. */
static bool lower_in_teams(scope *s, const repeat_plan *plan, step *nest)
{
    launch *l = s->l;
    call *c = l->c;
    ir_graph *g = l->g;
    const ir_range *range = nest->ranges.count ? nest->ranges.items : NULL;
    int teams = power_of_two_from(call_estimate_points(c, range, nest->ranges.count), 2 * plan->items);
    if (teams >= plan->items || plan->items % teams || !step_suits_teams(c, nest) ||
        (range && (nodes_of(c, range->hi, IR_FETCH).count || nodes_of(c, range->lo, IR_FETCH).count)))
        return false;
    ir_nodes folds = step_outer_folds(c, nest);
    team t = {plan->items, plan->items / teams, range && fill_stride(c, folds.items[0], range->index) == 1, .lanes = 1,
              .vectors = 1};
    ir_node *slow = l->b->kernel->local_id;
    ir_node *fast = launch_take_digit(l, &slow, ir_index(g, t.interleaved ? teams : t.size));
    t.member = t.interleaved ? slow : fast;
    ir_node *hi = range ? lower(s, range->hi) : ir_index(g, 1);
    group_statement *loop = lower_loop(l, "first", range ? lower(s, range->lo) : ir_index(g, 0), hi, teams);
    t.number = ir_add(g, loop->range.index, t.interleaved ? fast : slow);
    s = scope_inside(s);
    if (range)
        scope_bind(s, range->index, t.number);
    scope *masked = scope_inside(s);
    masked->mask = ir_lt(g, t.number, hi);
    t.active = ir_and(g, masked->mask, lower(masked, nest->condition));
    list_each (fold, folds)
        team_fold(s, &t, *fold);
    group_barrier(l->b); /* a fold may have read the point's own target */
    group_statement *leader = group_if(l->b, ir_and(g, t.active, ir_lt(g, t.member, ir_index(g, 1))));
    lower_stores(scope_inside(s), nest);
    group_end_if(l->b, leader, NULL);
    group_barrier(l->b);
    lower_end_loop(l, loop);
    return true;
}

static void lower_in_group(scope *s, const repeat_plan *plan, step *nest)
{
    launch *l = s->l;
    int count = nest->ranges.count;
    int row_items = count < 2
                        ? plan->items
                        : power_of_two_from(call_estimate_points(l->c, &nest->ranges.items[count - 1], 1), plan->items);
    ir_node *used = ir_index(l->g, count == 0 ? 1 : count == 1 ? plan->items : plan->items / row_items * row_items);
    group_statement *active = group_if(l->b, ir_lt(l->g, l->b->kernel->local_id, used));
    lower_loops(s, plan, nest, 0, row_items);
    group_end_if(l->b, active, NULL);
    group_barrier(l->b);
}

static void lower_row(scope *s, void *data)
{
    const row_loop *row = data;
    ir_node *lo = lower(s, row->range->lo);
    row_lower(s, row, lo, ir_max(s->l->g, lower(s, row->range->hi), lo));
}

/* Vectors pay along a range unless a fold is contiguous along itself instead, or every access would be a gather. */
static bool suits_vectors(call *c, step *nest, const ir_range *range, bool *has_fold)
{
    if (nest->update || nest->may_collide || store_stride(c, nest, range) != 1 ||
        !family_can_vectorize(c, nest, range->index) || ir_is_int(range->hi, 1))
        return false;
    ir_nodes folds = step_outer_folds(c, nest);
    list_each (fold, folds) {
        if (fill_stride(c, *fold, range->index) > 1 && fold_runs_in_vectors(c, *fold))
            return false;
        *has_fold |= ir_depends(c->graph, *fold, range->index);
    }
    return true;
}

/* A test in a bound, such as which phase a tile is in, has no usual outcome. */
static interior find_interior(call *c, step nest, ir_node *index)
{
    nest.ranges.items = arena_copy(c->pool, nest.ranges.items, (size_t)nest.ranges.count, sizeof(ir_range));
    list_each (range, nest.ranges)
        range->lo = range->hi = range->index;
    return interior_find(c, &nest, index);
}

/* A narrow block of lines is a short row that runs many times. In a long row, the loop and its end may cost the most.
 */
static void shape_row(const repeat_plan *plan, row_loop *row, bool has_fold)
{
    call *c = plan->c;
    if (row->range->index == plan->lane && plan->block <= (int64_t)MOST_UNROLLED_VECTORS * plan->lanes &&
        plan->block % ((int64_t)row->lanes * row->vectors) == 0 && row->work->ranges.count > 1) {
        row->usual_length = plan->block;
    } else if (!has_fold && call_estimate_points(c, row->range, 1) >= LONG_ROW_VECTORS * plan->lanes) {
        double cost = step_cost(c, row->work);
        row->unroll = cost <= CHEAP_POINT ? ROW_UNROLL : 0;
        row->overlaps = row->work->is_idempotent && cost <= COSTLY_POINT;
    }
}

static void lower_step(scope *s, const repeat_plan *plan, const step *work)
{
    call *c = plan->c;
    step nest = whole_nest(plan, work);
    const ir_range *innermost = nest.ranges.count ? &nest.ranges.items[nest.ranges.count - 1] : NULL;
    if (plan->items > 1) {
        if (!lower_in_teams(s, plan, &nest))
            lower_in_group(s, plan, &nest);
        return;
    }
    /* A step that most lines or rounds sit out should cost them nothing. */
    bool is_uniform =
        plan->kind != BLOCK_IN_LANES && !step_varies(c, work->condition, nest.ranges.items, nest.ranges.count);
    group_statement *active = group_if(s->l->b, is_uniform ? lower(s, work->condition) : ir_bool(c->graph, true));
    s = scope_inside(s);
    if (is_uniform)
        scope_bind(s, work->condition, ir_bool(c->graph, true));
    if (innermost)
        lower_step_invariants(s, &nest, nest.ranges.items, nest.ranges.count);
    bool has_fold = false;
    if (plan->lanes > 1 && rows_prefer_joint_fold(c, &nest)) {
        lower_nest(s, nest.ranges.items, nest.ranges.count - 1, rows_lower_in_blocks, &nest);
    } else if (plan->lanes == 1 || !innermost || !suits_vectors(c, &nest, innermost, &has_fold)) {
        lower_loops(s, plan, &nest, 0, 1);
    } else {
        nest.stores.items = arena_copy(c->pool, nest.stores.items, (size_t)nest.stores.count, sizeof(step_store));
        bool edges_gather = interior_expose_boundaries(c, &nest, innermost->index);
        row_loop row = {&nest,
                        innermost,
                        plan->lanes,
                        has_fold ? plan->vectors : 1,
                        .inside = find_interior(c, nest, innermost->index),
                        .has_scalar_edges = !has_fold && edges_gather};
        row.in_order = work->reads_ahead;
        shape_row(plan, &row, has_fold);
        lower_nest(s, nest.ranges.items, nest.ranges.count - 1, lower_row, &row);
    }
    group_end_if(s->l->b, active, NULL);
}

/* Whether any flag of the block's lines is set. */
static ir_node *lower_test(const scope *s, const repeat_plan *plan, const step *test)
{
    ir_graph *g = s->l->g;
    const ir_operator *any = ir_operator_simple(g, "any", (ir_op[]){IR_OR}, (ir_type[]){IR_I32}, 1);
    step nest = whole_nest(plan, test);
    ir_node *flag = nest.stores.items->value;
    if (nest.ranges.count)
        flag = ir_part(g, ir_fold_node(g, &(ir_fold){any, nest.ranges, NULL, &flag}), 0);
    flag = lower(scope_inside(s), flag);
    if (plan->items > 1)
        group_barrier(s->l->b);
    return ir_cast(g, IR_BOOL, lower_join_lanes(s->l, any, &flag)[0]);
}

static int register_count(const step *repeat)
{
    return repeat->entry ? repeat->entry->stores.count : 0;
}

static ir_node *lower_register(scope *s, const repeat_plan *plan, ir_node *value)
{
    return ir_splat(s->l->g, lower(s, value), lower(s, plan->lane)->lanes);
}

/* The registers, and then the outcome of the test. A repeat with no rounds loads nothing. */
static ir_node **first_states(const scope *s, const repeat_plan *plan, const step *repeat, ir_node *has_rounds)
{
    int count = register_count(repeat);
    ir_node **states = arena_array(plan->c->pool, ir_node *, count + 1);
    scope *entry = scope_inside(s);
    entry->mask = plan->launch->has_tiles ? has_rounds : NULL;
    for (int k = 0; k < count; k++)
        states[k] = lower_register(entry, plan, repeat->entry->stores.items[k].value);
    if (repeat->test)
        states[count] = lower_test(s, plan, repeat->test);
    return states;
}

/* Lets the step read the registers, sets those that it stores to, and returns what is left of it. */
static step *use_registers(scope *s, const repeat_plan *plan, const step *repeat, const step *work, ir_node **states)
{
    call *c = plan->c;
    step *rest = step_copy(c, work);
    int count = register_count(repeat);
    for (int k = 0; k < count; k++)
        scope_bind(s, step_fetch(c, repeat->entry->stores.items[k].array, NULL, ir_bool(c->graph, true)), states[k]);
    rest->stores.count = 0;
    list_each (store, work->stores) /* outside any branch, so that memory and its register share the value */
        if (ir_is_true(work->condition))
            lower(s, store->value);
    list_each (store, work->stores) {
        int k = 0;
        while (k < count && repeat->entry->stores.items[k].array != store->array)
            k++;
        if (k < count)
            states[k] = lower_register(s, plan, store->value);
        else
            rest->stores.items[rest->stores.count++] = *store;
    }
    return rest;
}

static double points_of_round(call *c, const step *repeat)
{
    double points = 0;
    list_each (work, repeat->body)
        points += call_estimate_points(c, (*work)->ranges.items, (*work)->ranges.count) *
                  ((*work)->kind == IR_REPEAT ? points_of_round(c, *work) : 1);
    return points;
}

static void lower_rounds(scope *s, const repeat_plan *plan, const step *repeat);

static bool moves_windows(const step *work)
{
    bool found = work->kind != IR_REPEAT && work->takes_groups;
    list_each (inner, work->body)
        found = found || moves_windows(*inner);
    return found;
}

/* Where there are windows, every item must come to their barriers, and only those with a line do the rest. A barrier
 * follows that too: otherwise PoCL may merge its test with the next one, and give all items the first one's outcome. */
static void lower_member(scope *s, const repeat_plan *plan, const step *work)
{
    group_builder *b = s->l->b;
    repeat_plan own = *plan;
    bool is_shared = plan->is_active && moves_windows(work);
    if (is_shared && work->kind != IR_REPEAT)
        own.items = b->kernel->group_size;
    if (plan->kind == BLOCK_IN_LANES && work->kind != IR_REPEAT && work->takes_groups) {
        own.kind = BLOCK_OF_ONE;
        own.lanes = plan->window_lanes;
    }
    group_statement *active = group_if(b, plan->is_active && !is_shared ? plan->is_active : ir_bool(s->l->g, true));
    own.is_active = is_shared ? plan->is_active : NULL;
    (work->kind == IR_REPEAT ? lower_rounds : lower_step)(scope_inside(s), &own, work);
    group_end_if(b, active, NULL);
    if (plan->is_active && !is_shared)
        group_barrier(b);
}

static void lower_rounds(scope *s, const repeat_plan *plan, const step *repeat)
{
    const ir_range *range = repeat->ranges.items;
    int registers = register_count(repeat);
    ir_node *lo = lower(s, range->lo), *hi = lower(s, range->hi);
    ir_node **states = first_states(s, plan, repeat, ir_lt(s->l->g, lo, hi));
    group_statement *loop =
        group_loop(s->l->b, range->index->name, lo, hi, 1, states, registers + (repeat->test != NULL));
    for (int k = 0; k < registers; k++)
        states[k] = loop->states.items[k];
    if (repeat->test)
        loop->condition = loop->states.items[registers];
    else if (plan->items == 1 && !plan->is_active && !ir_is_int(hi, 1))
        unroll_if_short(plan, loop, points_of_round(plan->c, repeat));
    scope *round = scope_inside(s);
    scope_bind(round, range->index, loop->range.index);
    list_each (work, repeat->body) {
        scope *own = scope_inside(round);
        const step *rest = registers ? use_registers(own, plan, repeat, *work, states) : *work;
        if (rest->kind == IR_REPEAT || rest->stores.count)
            lower_member(own, plan, rest);
    }
    if (repeat->test)
        states[registers] = lower_test(round, plan, repeat->test);
    group_end_loop(s->l->b, loop, states);
}

void nest_lower(scope *s, const repeat_plan *plan)
{
    lower_rounds(s, plan, plan->launch);
}
