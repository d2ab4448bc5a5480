/* The rounds of one block of lines. Each step is a plain nest of loops. On a CPU its vectors run along its innermost
 * range or its folds, unless the lanes are lines. The items of a group share its points, and a barrier follows it. */
#include "lower/fill.h"
#include "lower/fold.h"
#include "lower/row.h"
#include "schedule/family.h"
#include "schedule/repeat/repeat.h"

enum { LONGEST_UNROLLED = 8, MOST_UNROLLED_POINTS = 64, GPU_MOST_UNROLLED_POINTS = 1024 };

/* Returns whether anything is left of it. */
static bool prepare(repeat_plan *plan, step *work, ir_ranges *known, ir_map *lines)
{
    call *c = plan->c;
    step_substitute(c, work, lines);
    if (work->kind != IR_REPEAT) {
        if (step_does_nothing(work))
            return false;
        step_flatten(c, work, known);
        step_substitute(c, work, &plan->constants);
        return true;
    }
    if (work->test && !prepare(plan, work->test, known, lines)) { /* there are no flags to be set */
        work->test = NULL;
        work->ranges.items->hi = work->ranges.items->lo;
    }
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

/* The step with all its ranges, in falling order of stride as far as their bounds allow. */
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
        if (work->may_collide || step_varies(c, range->lo, nest.ranges.items, nest.ranges.count) ||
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
    double most = plan->c->style == STYLE_GPU ? GPU_MOST_UNROLLED_POINTS : MOST_UNROLLED_POINTS;
    if (trips->op == IR_CONST && trips->value.i > 0 && (double)trips->value.i * inner_points <= most &&
        (trips->value.i <= LONGEST_UNROLLED || plan->c->style == STYLE_GPU) && plan->private_stages.count)
        loop->unroll = (int)trips->value.i;
}

/* In a group, the last range is spread over a row of items, and the one before over the rows. */
static void lower_loops(scope *s, const repeat_plan *plan, step *nest, int level, int row_items)
{
    launch *l = s->l;
    int after = nest->ranges.count - level - 1;
    if (after < 0 || !nest->ranges.items) {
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

static void lower_step(scope *s, const repeat_plan *plan, const step *work)
{
    call *c = plan->c;
    step nest = whole_nest(plan, work);
    const ir_range *innermost = nest.ranges.count ? &nest.ranges.items[nest.ranges.count - 1] : NULL;
    if (plan->items > 1) {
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
        interior_expose_boundaries(c, &nest, innermost->index);
        row_loop row = {&nest, innermost, plan->lanes, has_fold ? plan->vectors : 1,
                        .inside = find_interior(c, nest, innermost->index)};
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

/* A read of what the round before has stored, which stays in a register instead. */
typedef struct carried {
    ir_node *fetch;
    const step *writer;
    ir_node *value;
} carried;

typedef LIST(carried) carried_values;

static bool is_one_point(const step *work)
{
    return work->kind != IR_REPEAT && !work->ranges.count && !work->update && ir_is_true(work->condition);
}

static void find_carried_reads(call *c, const step *repeat, int position, const step_store *store,
                               carried_values *found)
{
    ir_node *round = repeat->ranges.items->index;
    for (int k = 0; k < repeat->body.count; k++) {
        if (k != position && step_writes(repeat->body.items[k], store->array))
            return;
        list_each (other, repeat->body.items[position]->stores)
            if (other != store && other->array == store->array)
                return;
    }
    for (int k = 0; k <= position; k++) {
        ir_nodes fetches =
            is_one_point(repeat->body.items[k]) ? step_nodes_of(c, repeat->body.items[k], IR_FETCH) : (ir_nodes){0};
        list_each (fetch, fetches)
            if ((*fetch)->ref == store->array && ir_is_true((*fetch)->args[1]) &&
                ir_replace(c->graph, (*fetch)->args[0], round, ir_plus(c->graph, round, 1)) == store->offset)
                list_push(c->pool, found, (carried){*fetch, repeat->body.items[position], store->value});
    }
}

static carried_values find_carried(const repeat_plan *plan, const step *repeat)
{
    carried_values found = {0};
    for (int k = 0; k < repeat->body.count && plan->kind != BLOCK_AS_RANGE && plan->items == 1 && !plan->is_active;
         k++) {
        const step *work = repeat->body.items[k];
        list_each (store, work->stores)
            if (is_one_point(work) && ir_is_true(store->gate) && node_is_of_indices(plan->c, store->offset))
                find_carried_reads(plan->c, repeat, k, store, &found);
    }
    return found;
}

static ir_node **first_states(const scope *s, const repeat_plan *plan, const step *repeat, const carried_values *kept)
{
    ir_graph *g = s->l->g;
    const ir_range *range = repeat->ranges.items;
    ir_node **states = arena_array(g->pool, ir_node *, kept->count + 1);
    for (int k = 0; k < kept->count; k++) {
        const ir_node *fetch = kept->items[k].fetch;
        ir_node *args[] = {ir_replace(g, fetch->args[0], range->index, range->lo), ir_lt(g, range->lo, range->hi)};
        states[k] = lower(scope_inside(s), ir_opaque(g, IR_FETCH, fetch->type, fetch->ref, 0, args, COUNT_OF(args)));
    }
    if (repeat->test)
        states[kept->count] = lower_test(s, plan, repeat->test);
    return states;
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

/* Where there are windows, every item must come to their barriers, and only those with a line do the rest. */
static void lower_member(scope *s, const repeat_plan *plan, const step *work)
{
    group_builder *b = s->l->b;
    repeat_plan own = *plan;
    bool is_shared = plan->is_active && moves_windows(work);
    if (is_shared && work->kind != IR_REPEAT) {
        own.items = b->kernel->group_size;
        group_barrier(b);
    }
    group_statement *active = group_if(b, plan->is_active && !is_shared ? plan->is_active : ir_bool(s->l->g, true));
    own.is_active = is_shared ? plan->is_active : NULL;
    (work->kind == IR_REPEAT ? lower_rounds : lower_step)(scope_inside(s), &own, work);
    group_end_if(b, active, NULL);
}

static void lower_rounds(scope *s, const repeat_plan *plan, const step *repeat)
{
    const ir_range *range = repeat->ranges.items;
    carried_values kept = find_carried(plan, repeat);
    ir_node *lo = lower(s, range->lo), *hi = lower(s, range->hi), **states = first_states(s, plan, repeat, &kept);
    group_statement *loop =
        group_loop(s->l->b, range->index->name, lo, hi, 1, states, kept.count + (repeat->test != NULL));
    if (repeat->test)
        loop->condition = loop->states.items[kept.count];
    else if (plan->items == 1 && !plan->is_active && !ir_is_int(hi, 1))
        unroll_if_short(plan, loop, points_of_round(plan->c, repeat));
    scope *round = scope_inside(s);
    scope_bind(round, range->index, loop->range.index);
    list_each (work, repeat->body) {
        scope *own = scope_inside(round);
        for (int k = 0; k < kept.count; k++)
            if (kept.items[k].fetch)
                scope_bind(own, kept.items[k].fetch, loop->states.items[k]);
        for (int k = 0; k < kept.count; k++) {
            if (kept.items[k].writer != *work)
                continue;
            states[k] = lower(own, kept.items[k].value);
            kept.items[k].fetch = NULL;
        }
        lower_member(own, plan, *work);
    }
    if (repeat->test)
        states[kept.count] = lower_test(round, plan, repeat->test);
    group_end_loop(s->l->b, loop, states);
}

void nest_lower(scope *s, const repeat_plan *plan)
{
    lower_rounds(s, plan, plan->launch);
}
