#include "schedule/contract/form.h"

#include "ir/value/index.h"
#include "lower/fill.h"
#include "lower/interior.h"
#include "lower/launch.h"
#include "lower/limits.h"
#include "schedule/outline.h"
#include "transform/normal.h"

enum { MOST_READS = 64, MOST_OPERANDS = 12, MOST_ACCUMULATORS = 8, SHORT_FOLD = 32 };

typedef uint64_t read_set;

typedef struct analysis {
    call *c;
    contraction *form;
    ir_nodes reads; /* those that vary with the fold */
    ir_map seen;
    const char *problem;
    int run_operations;
} analysis;

/* The fold that holds most of the step's work. */
static ir_node *main_fold(call *c, step *work)
{
    ir_nodes folds = step_outer_folds(c, work);
    ir_node *best = NULL;
    double most = -1;
    list_each (node, folds) {
        ir_fold fold = ir_fold_of(c->pool, *node);
        double points = call_estimate_points(c, fold.ranges.items, fold.ranges.count);
        list_each (range, work->ranges)
            if (ir_depends(c->graph, *node, range->index))
                points *= call_estimate_points(c, range, 1);
        if (points >= most) {
            best = *node;
            most = points;
        }
    }
    return best;
}

static read_set reads_varying_with(const analysis *a, const ir_node *index)
{
    read_set set = 0;
    for (int k = 0; k < a->reads.count; k++)
        if (ir_depends(a->c->graph, a->reads.items[k], index))
            set |= (read_set)1 << k;
    return set;
}

/* Whether an index picks one of several segments that share an axis of the target: see transform/ragged.c. */
static bool picks_segment(call *c, const step *work, const ir_node *index)
{
    ir_nodes fetches = work->may_collide ? nodes_of(c, work->condition, IR_FETCH) : (ir_nodes){0};
    list_each (fetch, fetches)
        if (ir_depends(c->graph, *fetch, index))
            return true;
    return false;
}

static void sort_into_sides(analysis *a, int position)
{
    contraction *form = a->form;
    const ir_ranges *ranges = &form->work->ranges;
    read_set wide = position < 0 ? 0 : reads_varying_with(a, ranges->items[position].index);
    for (int k = 0; k < ranges->count; k++) {
        read_set own = reads_varying_with(a, ranges->items[k].index);
        ir_ranges *to = &form->batch;
        if (k != position && picks_segment(a->c, form->work, ranges->items[k].index))
            to = &form->batch;
        else if (k == position || (own && !(own & ~wide)))
            to = &form->sides[SIDE_COLUMNS];
        else if (!(own & wide))
            to = &form->sides[SIDE_ROWS];
        list_push(a->c->pool, to, ranges->items[k]);
    }
}

/* Moves the rows that vary with other reads than the last row does to the planes, if no read varies with both. */
static bool split_planes(analysis *a)
{
    contraction *form = a->form;
    ir_ranges all = form->sides[SIDE_ROWS];
    ir_ranges groups[2] = {{0}};
    read_set sets[2] = {0};
    list_each (range, all) {
        read_set own = reads_varying_with(a, range->index);
        int group = sets[0] && own && !(own & sets[0]);
        sets[group] |= own;
        list_push(a->c->pool, &groups[group], *range);
    }
    if (!sets[0] || !sets[1] || (sets[0] & sets[1]))
        return false;
    /* Planes share what does not vary with them, so they are the group that less of the value varies with. */
    int varying[2] = {0};
    ir_map seen = {.pool = a->c->pool};
    ir_nodes nodes = {0};
    ir_collect(form->node, &seen, &nodes);
    list_each (node, nodes) {
        const ir_ranges *columns = &form->sides[SIDE_COLUMNS];
        for (int group = 0; group < 2 && step_varies(a->c, *node, columns->items, columns->count); group++)
            varying[group] += step_varies(a->c, *node, groups[group].items, groups[group].count);
    }
    int rows = varying[1] >= varying[0];
    form->sides[SIDE_ROWS] = groups[rows];
    form->sides[SIDE_PLANES] = groups[!rows];
    return true;
}

static unsigned sides_of(const analysis *a, const ir_node *node)
{
    unsigned sides = 0;
    for (int side = 0; side < SIDE_COUNT; side++)
        if (step_varies(a->c, node, a->form->sides[side].items, a->form->sides[side].count))
            sides |= 1U << side;
    return sides;
}

static void add_operand(analysis *a, ir_node *value, unsigned sides)
{
    ir_nodes fetches = nodes_of(a->c, value, IR_FETCH);
    contraction_operand operand = {value, SIDE_ROWS, value->type == IR_BOOL ? "test" : "computed"};
    for (int side = 0; side < SIDE_COUNT; side++)
        if (sides == 1U << side)
            operand.side = (tile_side)side;
    if (fetches.count)
        operand.name = ((const step_array *)fetches.items[0]->ref)->name;
    list_push(a->c->pool, &a->form->operands, operand);
}

static void find_operands(analysis *a, ir_node *node)
{
    if (ir_map_get(&a->seen, node))
        return;
    ir_map_put(&a->seen, node, node);
    const ir_ranges *depth = &a->form->fold.ranges;
    unsigned sides = sides_of(a, node);
    bool one_side = !(sides & (sides - 1));
    if (!sides && !step_varies(a->c, node, depth->items, depth->count))
        return;
    if (one_side && node->type != IR_INDEX && !(a->form->run && step_uses_fold(a->c, node, a->form->run))) {
        add_operand(a, node, sides);
        return;
    }
    if (node->op == IR_PART && node->args[0] == a->form->run) {
        int outer = a->form->operations;
        find_operands(a, ir_fold_of(a->c->pool, a->form->run).values[0]);
        a->run_operations = a->form->operations - outer;
        return;
    }
    if (node->type == IR_INDEX || node->op >= IR_READ) {
        a->problem = node->op == IR_FETCH ? arena_format(a->c->pool, "%s varies with rows and columns at once",
                                                         ((const step_array *)node->ref)->name)
                                          : "the fold's value mixes rows and columns in an index or an inner loop";
        return;
    }
    a->form->operations++;
    if (a->form->sides[SIDE_PLANES].count && !(sides & 1U << SIDE_PLANES))
        a->form->shared++;
    for (int k = 0; k < node->arg_count; k++)
        find_operands(a, node->args[k]);
}

static void count_joins(contraction *form)
{
    for (int k = 0; k < form->fold.op->count; k++) {
        const ir_node *value = form->fold.values[k];

        if (step_simple_join(form->fold.op, k) != IR_ADD)
            form->operations += 2;
        else if (value->op != IR_MUL)
            form->operations += value->op == IR_ADD || value->op == IR_SUB ? -1 : 1;
    }
    if (form->operations < 1)
        form->operations = 1;
}

/* A bound such as min(i, j) + 1 gives a test for each of its terms, since each may vary with a side of its own. */
static ir_node *test_bound(ir_graph *g, ir_node *index, ir_node *bound, bool is_upper)
{
    ir_node *term = bound->op == IR_LINEAR && bound->arg_count == 1 && bound->factors[0] > 0 ? bound->args[0] : bound;
    if (term->op == (is_upper ? IR_MIN : IR_MAX)) {
        ir_node *first = ir_replace(g, bound, term, term->args[0]);
        ir_node *second = ir_replace(g, bound, term, term->args[1]);
        if (!ir_is_wild(first) && !ir_is_wild(second))
            return ir_and(g, test_bound(g, index, first, is_upper), test_bound(g, index, second, is_upper));
    }
    return is_upper ? ir_lt(g, index, bound) : ir_le(g, bound, index);
}

ir_node *contraction_test_bounds(ir_graph *g, const ir_range *range, const ir_range *square)
{
    ir_node *lo = square->lo == range->lo ? ir_bool(g, true) : test_bound(g, range->index, range->lo, false);
    return square->hi == range->hi ? lo : ir_and(g, lo, test_bound(g, range->index, range->hi, true));
}

/* Bounds that vary within a tile are widened to their extremes, and tested by the fold's condition instead. */
static const char *square_ranges(analysis *a)
{
    call *c = a->c;
    contraction *form = a->form;
    ir_ranges tiled = {0};
    for (int side = 0; side < SIDE_COUNT; side++)
        list_each (range, form->sides[side])
            list_push(c->pool, &tiled, *range);
    list_each (range, form->fold.ranges) {
        if (form->fold.ranges.count > 1 && !step_range_is_plain(c, range))
            return "the fold has several ranges, and the bounds of one vary";
        ir_node *lo = step_bound(c, range->lo, &tiled, false);
        ir_node *hi = step_bound(c, range->hi, &tiled, true);
        if (!lo || !hi || lo->range.min < -IR_MAX_EXTENT || hi->range.max > IR_MAX_EXTENT << 8)
            return "the bounds of the fold do not rise or fall steadily with the indices";
        ir_range square = {range->index, lo, hi};
        form->fold.condition =
            ir_and(c->graph, form->fold.condition, contraction_test_bounds(c->graph, range, &square));
        *range = square;
    }
    return NULL;
}

static void find_limits(call *c, contraction *form)
{
    const ir_fold *fold = &form->fold;
    form->limits.index = fold->ranges.count == 1 ? fold->ranges.items[0].index : NULL;
    limits_push_margins(c, fold->condition, &form->limits.margins);
    if (fold->op->count == 1 && fold->values[0]->op == IR_SELECT && fold->values[0]->args[2] == fold->op->neutral[0])
        limits_push_margins(c, fold->values[0]->args[0], &form->limits.margins);
}

/* A limit that is loaded counts too, if it is the same for a whole product of the batch. */
static void push_loaded_margins(call *c, contraction *form)
{
    ir_nodes clauses = {0};
    ir_clauses(c->graph, form->work->condition, &clauses);
    list_each (clause, clauses) {
        ir_node *margin = interior_margin(c, *clause);
        ir_nodes fetches =
            margin && !nodes_of(c, margin, IR_PART).count ? nodes_of(c, margin, IR_FETCH) : (ir_nodes){0};
        bool is_shared = fetches.count > 0;
        list_each (fetch, fetches)
            for (int side = 0; side < SIDE_COUNT; side++)
                is_shared &= !step_varies(c, *fetch, form->sides[side].items, form->sides[side].count);
        if (is_shared)
            list_push(c->pool, &form->limits.needed, margin);
    }
}

/* A result is not needed where the step's condition fails, or where a lone store selects something else. */
static void find_needed(call *c, contraction *form)
{
    limits_push_margins(c, form->work->condition, &form->limits.needed);
    push_loaded_margins(c, form);
    ir_node *value = form->work->stores.items[0].value;
    while (value->op == IR_CAST)
        value = value->args[0];
    if (form->work->stores.count > 1 || value->op != IR_SELECT ||
        step_uses_fold(c, form->work->stores.items[0].offset, form->node) ||
        step_uses_fold(c, form->work->stores.items[0].gate, form->node) ||
        step_uses_fold(c, form->work->condition, form->node))
        return;
    if (!step_uses_fold(c, value->args[2], form->node))
        limits_push_margins(c, value->args[0], &form->limits.needed);
    else if (!step_uses_fold(c, value->args[1], form->node))
        limits_push_margins(c, ir_not(c->graph, value->args[0]), &form->limits.needed);
}

static int64_t side_stride(call *c, const contraction *form, tile_side side, ir_node *index)
{
    int64_t least = CALL_IRREGULAR;
    list_each (operand, form->operands) {
        int64_t stride = operand->side == side ? fill_stride(c, operand->value, index) : 0;
        if (stride && stride < least)
            least = stride;
    }
    return least;
}

/* Innermost go the indices that take the shortest steps through the target or the side's own arrays, so that a tile
 * uses whole cache lines of both. */
static void order_side(call *c, contraction *form, tile_side side, const ir_node *innermost)
{
    ir_ranges *ranges = &form->sides[side];
    int64_t *keys = arena_array(c->pool, int64_t, ranges->count);
    for (int k = 0; k < ranges->count; k++) {
        ir_node *index = ranges->items[k].index;
        int64_t target = call_estimate_stride(c, form->work->stores.items[0].offset, index);
        int64_t own = side_stride(c, form, side, index);
        keys[k] = index == innermost ? -1 : target <= own ? target : own < CALL_IRREGULAR ? own + 1 : own;
    }
    ranges_sort_by_falling_keys(ranges, keys);
}

/* The fold follows the columns' memory if they are contiguous along it and not along themselves, else the rows'. */
static void order_depth(call *c, contraction *form)
{
    ir_ranges *ranges = &form->fold.ranges;
    const ir_ranges *columns = &form->sides[SIDE_COLUMNS];
    if (!form->fold.op->commutative || ranges->count < 2 || form->run)
        return;
    bool copied = columns->count && side_stride(c, form, SIDE_COLUMNS, columns->items[columns->count - 1].index) <= 2;
    bool transposable = false;
    list_each (range, *ranges)
        transposable = transposable || side_stride(c, form, SIDE_COLUMNS, range->index) <= 2;
    tile_side leader = !copied && transposable ? SIDE_COLUMNS : SIDE_ROWS;
    int64_t *keys = arena_array(c->pool, int64_t, ranges->count);
    for (int k = 0; k < ranges->count; k++) {
        ir_node *index = ranges->items[k].index;
        int64_t other = side_stride(c, form, leader == SIDE_ROWS ? SIDE_COLUMNS : SIDE_ROWS, index);
        keys[k] = side_stride(c, form, leader, index);
        if (!copied && keys[k] > 2 && other <= 2)
            keys[k] = 3;
    }
    ranges_sort_by_falling_keys(ranges, keys);
}

/* Finds a short integer sum that the fold takes one term of for each of its own points, as with a scale for each block
 * of weights. Its range becomes the fold's last. */
static void find_run(call *c, contraction *form)
{
    enum { SHORTEST_RUN = 8 };
    ir_nodes folds = nodes_of(c, form->node, IR_FOLD);
    if (c->style != STYLE_CPU || folds.count != 2 || form->fold.op->count != 1 || !ir_is_true(form->fold.condition) ||
        !step_ranges_are_plain(c, &form->fold.ranges))
        return;
    ir_fold inner = ir_fold_of(c->pool, folds.items[0]);
    int64_t length = range_constant_extent(inner.ranges.items);
    if (inner.ranges.count != 1 || length < SHORTEST_RUN || SPLIT_UNIT % length || inner.op->count != 1 ||
        inner.values[0]->type != IR_I32 || step_simple_join(inner.op, 0) != IR_ADD || !ir_is_true(inner.condition))
        return;
    ir_nodes fetches = nodes_of(c, folds.items[0], IR_FETCH);
    bool has_sides = false;
    list_each (range, form->work->ranges)
        list_each (fetch, fetches)
            has_sides |=
                ir_depends(c->graph, folds.items[0], range->index) && !ir_depends(c->graph, *fetch, range->index);
    if (!has_sides || !step_varies(c, folds.items[0], form->fold.ranges.items, form->fold.ranges.count))
        return;
    form->run = folds.items[0];
    list_push(c->pool, &form->fold.ranges, inner.ranges.items[0]);
}

static const char *find_reads(analysis *a)
{
    call *c = a->c;
    contraction *form = a->form;
    if (form->fold.op->count > MOST_ACCUMULATORS || step_operator_has_loop(c, form->fold.op))
        return "the fold's operator is too large for a register tile";
    ir_ranges inner = step_inner_ranges(c, form->work);
    list_each (range, inner)
        if (step_range_position(&form->fold.ranges, range->index) < 0 &&
            !(call_is_uniform(c, range->lo) && call_is_uniform(c, range->hi)))
            return "the bounds of another loop vary";
    ir_nodes folds = step_nodes_of(c, form->work, IR_FOLD);
    list_each (fold, folds)
        if (step_operator_has_loop(c, (*fold)->ref))
            return "the operator of another fold holds a loop";
    /* A stage's fill would run such a fold again for every point of this one. */
    ir_nodes others = step_outer_folds(c, form->work);
    list_each (other, others) {
        ir_ranges own = ir_fold_of(c->pool, *other).ranges;
        if (*other != form->node && call_estimate_points(c, own.items, own.count) > SHORT_FOLD &&
            step_uses_fold(c, form->node, *other) &&
            step_varies(c, *other, form->work->ranges.items, form->work->ranges.count))
            return "its fold uses the result of another";
    }
    ir_nodes fetches = nodes_of(c, form->node, IR_FETCH);
    list_each (fetch, fetches)
        if (step_varies(c, *fetch, form->fold.ranges.items, form->fold.ranges.count))
            list_push(c->pool, &a->reads, *fetch);
    return a->reads.count > MOST_READS ? "the fold has too many reads" : NULL;
}

const char *contraction_find_operands(call *c, contraction *form)
{
    analysis a = {c, form, .seen = {.pool = c->pool}};
    const char *problem = square_ranges(&a);
    if (problem)
        return problem;
    find_operands(&a, form->fold.condition);
    for (int k = 0; k < form->fold.op->count; k++)
        find_operands(&a, form->fold.values[k]);
    if (a.problem || form->operands.count > MOST_OPERANDS)
        return a.problem ? a.problem : "the fold's value has too many operands to stage";
    count_joins(form);
    form->operations = form->run ? a.run_operations + 1 : form->operations;
    find_limits(c, form);
    return NULL;
}

const char *contraction_analyse(call *c, step *work, int position, bool planes, contraction *form)
{
    const char *problem = step_needs_plain_nest(c, work);
    if (problem)
        return problem;
    *form = (contraction){.work = work, .node = main_fold(c, work)};
    if (!form->node)
        return "it has no fold";
    if (step_scan_index(c, work, form->node))
        return "its fold is a scan";
    form->fold = ir_fold_of(c->pool, form->node);
    find_run(c, form);
    analysis a = {.c = c, .form = form};
    problem = find_reads(&a);
    if (problem)
        return problem;
    sort_into_sides(&a, position);
    if (planes && !split_planes(&a))
        return contraction_lacks_planes(c, form);
    problem = contraction_find_operands(c, form);
    if (problem)
        return problem;
    find_needed(c, form);
    for (int side = 0; side < SIDE_COUNT; side++)
        order_side(c, form, (tile_side)side, position < 0 ? NULL : work->ranges.items[position].index);
    order_depth(c, form);
    return NULL;
}

/* A float that is computed from the indices, such as a Fourier matrix, is as well worth reusing as one that is read. */
static bool side_has_reads(call *c, const contraction *form, tile_side side)
{
    const ir_ranges *ranges = &form->sides[side];
    list_each (operand, form->operands) {
        if (operand->side != side)
            continue;
        ir_nodes fetches = nodes_of(c, operand->value, IR_FETCH);
        if ((operand->value->type == IR_F32 || operand->value->type == IR_F64) &&
            step_varies(c, operand->value, form->fold.ranges.items, form->fold.ranges.count))
            list_push(c->pool, &fetches, operand->value);
        list_each (fetch, fetches)
            if (step_varies(c, *fetch, ranges->items, ranges->count))
                return true;
    }
    return false;
}

bool contraction_has_reuse(call *c, const contraction *form)
{
    return side_has_reads(c, form, SIDE_COLUMNS) && side_has_reads(c, form, SIDE_ROWS);
}

const char *contraction_lacks_planes(call *c, const contraction *form)
{
    if (form->work->ranges.count < SIDE_COUNT)
        return "it has fewer than three parallel dimensions";
    contraction trial = *form;
    analysis a = {.c = c, .form = &trial};
    find_reads(&a);
    if (form->sides[SIDE_PLANES].count || split_planes(&a))
        return NULL;
    list_each (range, form->work->ranges)
        if (!reads_varying_with(&a, range->index))
            return arena_format(c->pool, "no streamed array varies with %s", range->index->name);
    list_each (read, a.reads) {
        int count = 0;
        list_each (range, form->work->ranges)
            count += ir_depends(c->graph, *read, range->index);
        if (count > 1)
            return arena_format(c->pool, "%s varies with more than one parallel dimension",
                                ((const step_array *)(*read)->ref)->name);
    }
    return "its streamed arrays do not fall into three groups";
}

double contraction_extent(call *c, const contraction *form, tile_side side)
{
    return call_estimate_points(c, form->sides[side].items, form->sides[side].count);
}

double contraction_depth(call *c, const contraction *form)
{
    return call_estimate_points(c, form->fold.ranges.items, form->fold.ranges.count);
}

bool contraction_may_exceed(call *c, const contraction *form, int64_t most)
{
    ir_graph *g = c->graph;
    const ir_ranges *ranges = &form->fold.ranges;
    ir_node *points = ranges->count > 1 ? ranges_points(g, ranges->items, ranges->count)
                                        : ir_sub(g, ranges->items[0].hi, ranges->items[0].lo);
    points = step_extreme(c, points, &form->batch, true);
    ir_node *is_short = points ? ir_le(g, points, ir_index(g, most)) : NULL;
    return !is_short || !call_is_fixed(c, is_short) || !call_assume(c, is_short);
}

bool contraction_is_limit(call *c, const contraction *form, const contraction_operand *operand)
{
    return limits_decide(c, &form->limits, &form->sides[operand->side], operand->value);
}

bool contraction_is_scale(call *c, const contraction *form, const contraction_operand *operand)
{
    return form->run && !ir_depends(c->graph, operand->value, form->run->args[0]);
}

bool contraction_can_split(call *c, const contraction *form)
{
    ir_fold fold = ir_fold_of(c->pool, form->node);
    list_each (range, form->work->ranges)
        if (!ir_depends(c->graph, form->node, range->index))
            return false;
    return !form->run && step_ranges_are_plain(c, &fold.ranges) && step_outer_folds(c, form->work).count == 1;
}

void contraction_move_to(call *c, contraction *form, step *splits)
{
    form->work = splits;
    form->node = step_outer_folds(c, splits).items[0];
    if (form->fold.ranges.count == 1)
        form->fold.ranges = ir_fold_of(c->pool, form->node).ranges;
    else
        form->split = splits->ranges.items[0];
    list_push(c->pool, &form->batch, splits->ranges.items[0]);
}

double contraction_results(call *c, const contraction *form)
{
    return contraction_extent(c, form, SIDE_PLANES) * contraction_extent(c, form, SIDE_ROWS) *
           contraction_extent(c, form, SIDE_COLUMNS);
}

void contraction_bounds(call *c, const contraction *form, ir_node **lo, ir_node **hi)
{
    ir_graph *g = c->graph;
    const ir_ranges *ranges = &form->fold.ranges;
    *lo = ranges->items[0].lo;
    *hi = ranges->count == 1 ? ranges->items[0].hi : ranges_points(g, ranges->items, ranges->count);
    if (!form->split.index)
        return;
    ir_node *length = index_round_up(g, ir_ceildiv(g, *hi, form->split.hi), SPLIT_UNIT);
    *lo = ir_mul(g, form->split.index, length);
    *hi = ir_min(g, *hi, ir_add(g, *lo, length));
}
