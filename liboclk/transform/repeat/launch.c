/* Moves repeats from the host into launches, which saves a launch for each statement of each round.
 *
 * Before targets are buffered, a repeat may be cut into blocks of rounds (blocking.c, pivots.c) or swap buffers
 * (swap.c). Afterwards it is the first of these that fits:
 *
 *     one launch over its independent lines, with the statements around it that have the same lines (lines.c)
 *     launches over tiles, if it is a stencil or a wavefront (tiles.c, wavefront.c)
 *     one task or group, if its rounds are too small to share
 *     left on the host
 *
 * A setting that has a part for a statement of the body keeps the repeat on the host. */
#include "transform/repeat/region.h"

#include <math.h>

enum {
    FEWEST_LAUNCHES_SAVED = 4,
    /* What can be computed in the time of a launch. */
    CORE_OPERATIONS = 1 << 18,
    SMALL_CPU_STEP = 1 << 16,
    SMALL_GPU_STEP = 1 << 13,
    GROUP_OPERATIONS = 1 << 17,
    ITEM_OPERATIONS = 1 << 8,
    VECTOR_GAIN = 4,
    MOST_COALESCED = 4,
    SHORTEST_TEAM_FOLD = 32,
    GROUP_ITEMS = 256,
    GPU_MANY_LINES = 1 << 12,
    BUSY_ITEM_OPERATIONS = 1 << 10, /* of a step, where there are that many lines */
    /* To stay far from a display's watchdog: the operations of one item, and of all. */
    GPU_LONGEST_ITEM = 1 << 22,
    GPU_LARGEST_LAUNCH_LOG2 = 36
};

bool step_suits_teams(call *c, step *work)
{
    ir_nodes folds = step_outer_folds(c, work);
    list_each (node, folds) {
        ir_fold fold = ir_fold_of(c->pool, *node);
        list_each (range, fold.ranges)
            if (step_varies(c, range->lo, fold.ranges.items, fold.ranges.count) ||
                step_varies(c, range->hi, fold.ranges.items, fold.ranges.count))
                return false;
        if (!fold.op->commutative || call_estimate_points(c, fold.ranges.items, fold.ranges.count) < SHORTEST_TEAM_FOLD)
            return false;
    }
    return folds.count && work->ranges.count <= 1 && !work->update && !work->may_collide &&
           !nodes_of(c, work->condition, IR_PART).count && !step_nodes_of(c, work, IR_LOOP).count;
}

bool step_suits_a_group(call *c, step *work, double groups)
{
    return (!work->update && !work->may_collide && step_cost(c, work) <= 2 * ITEM_OPERATIONS) ||
           (step_suits_teams(c, work) && step_total_cost(c, work) <= groups * GROUP_OPERATIONS);
}

/* Whether one task for all the rounds beats launches that the cores share. Small steps would share a launch anyway.
 * Steps with contiguous stores run in vectors. */
static bool suits_one_task(const region *r)
{
    call *c = r->c;
    double total = 0, launches = 0;
    bool was_small = false;
    list_each (leaf, r->leaves) {
        const step_store *store = leaf->work->stores.items;
        ir_node *offset = step_flat_store(c, store->array, store->subscripts, NULL).offset;
        ir_nodes nodes = step_nodes(c, leaf->work);
        bool has_row = false;
        list_each (range, leaf->work->ranges)
            has_row |=
                call_estimate_stride(c, offset, range->index) == 1 && nodes_can_vectorize(c, &nodes, range->index);
        double own = step_total_cost(c, leaf->work);
        total += leaf->runs * own / (has_row && !leaf->work->update ? VECTOR_GAIN : 1);
        launches += was_small && own <= SMALL_CPU_STEP && r->rounds.count == 1 ? 0 : leaf->runs;
        was_small = own <= SMALL_CPU_STEP;
    }
    return total <= launches * CORE_OPERATIONS;
}

/* Whether one launch pays. On a GPU, it also decides between an item and a group for each line. */
static bool pays(const region *r, double lines, bool is_panel, bool *takes_groups)
{
    call *c = r->c;
    double each = r->operations / r->launches / lines;
    *takes_groups = false;
    if (c->style == STYLE_CPU)
        return is_panel || lines >= 4 * c->target->compute_units || suits_one_task(r);
    if (each <= (lines >= GPU_MANY_LINES ? BUSY_ITEM_OPERATIONS : lines > 1 ? ITEM_OPERATIONS : 8))
        return true;
    list_each (leaf, r->leaves)
        if (!step_suits_a_group(c, leaf->work, fmax(lines / GROUP_LINES, 1)))
            return false;
    *takes_groups = true;
    return is_panel || each <= GROUP_OPERATIONS || lines >= c->target->compute_units;
}

/* The rounds that a GPU may run in one launch, or 0 if it may run all, or -1 if it is the repeats inside a round that
 * must be cut. A plan can be run with other scalars. */
static int64_t rounds_for_watchdog(const region *r, double lines, bool takes_groups)
{
    call *c = r->c;
    const step *repeat = r->members.items[0];
    const ir_range *range = repeat->ranges.items;
    double rounds = call_estimate_points(c, range, 1), typical = fmax(repeat_typical_rounds(c, repeat), 1);
    double item = r->operations / lines / (takes_groups ? GROUP_ITEMS : 1) + r->launches * ITEM_OPERATIONS / 8;
    double most = typical * fmin(GPU_LONGEST_ITEM / item, exp2(GPU_LARGEST_LAUNCH_LOG2) / r->operations);
    bool is_bounded = call_is_fixed(c, range->hi) ||
                      (double)ir_sub(c->graph, range->hi, range->lo)->range.max <= most || repeat->is_recut;
    if (c->style == STYLE_CPU || (is_bounded && rounds <= most))
        return 0;
    return most < 1 && r->rounds.count > 1 ? -1 : (int64_t)fmax(most, 1);
}

typedef struct launcher {
    call *c;
    const steps *kernel;
    ir_ranges repeats; /* on the host, around the block at hand */
    steps launches;
} launcher;

static bool shares_a_target(const region *r, step *work)
{
    list_each (leaf, r->leaves) {
        region_accesses accesses = region_accesses_of(r->c, leaf->work);
        list_each (access, accesses)
            if (step_writes(work, access->array) || (!access->read && step_reads(r->c, work, access->array)))
                return true;
    }
    return false;
}

static bool has_tiles_or_blocks(const step *work)
{
    bool found = work->is_one_launch || work->is_panel;
    list_each (inner, work->body)
        found = found || has_tiles_or_blocks(*inner);
    return found;
}

/* Grows block[*first..*end) by the statements around it, for as long as they have the same lines. */
static void take_in_neighbours(const launcher *job, const steps *block, int earliest, int *first, int *end,
                               double lines)
{
    call *c = job->c;
    for (int forwards = 1; forwards >= 0; forwards--) {
        while (forwards ? *end < block->count : *first > earliest) {
            int from = *first - !forwards, to = *end + forwards;
            step *next = block->items[forwards ? *end : from];
            region so_far = region_of(c, block->items + *first, *end - *first, &job->repeats);
            region wider = region_of(c, block->items + from, to - from, &job->repeats);
            double count = 0;
            if (has_tiles_or_blocks(next) || !region_suits_one_launch(&wider, true) ||
                !lines_find(&wider, &count).count || count < lines / 2 || count > lines * 2 ||
                (!shares_a_target(&so_far, next) && next->kind != IR_FILL && forwards))
                break;
            if (next->kind == IR_REPEAT) {
                region own = region_of(c, &next, 1, &job->repeats);
                if (!own.leaves.count || rounds_for_watchdog(&own, lines, false))
                    break;
            }
            *first = from;
            *end = to;
        }
    }
}

/* Makes one launch of block[position], and of block[*first..*end) with it. NULL if that does not pay. */
static step *launch_lines(launcher *job, const steps *block, int position, int *first, int *end, bool needs_lines)
{
    call *c = job->c;
    step *repeat = block->items[position];
    region r = region_of(c, &repeat, 1, &job->repeats);
    double lines;
    bool takes_groups;
    dimensions found = lines_find(&r, &lines);
    if (repeat->is_panel) {
        found.count = 0;
        lines = 1;
    }
    if ((needs_lines && lines < (c->style == STYLE_GPU ? 1 : 4) * c->target->compute_units) ||
        !pays(&r, lines, repeat->is_panel, &takes_groups))
        return NULL;
    int64_t cut = repeat->is_panel ? 0 : rounds_for_watchdog(&r, lines, takes_groups);
    if (cut < 0)
        return NULL;
    int earliest = *first;
    step *launch = repeat, *result = repeat;
    *first = position;
    if (found.count && !cut)
        take_in_neighbours(job, block, earliest, first, end, lines);
    if (*end - *first > 1) {
        r = region_of(c, block->items + *first, *end - *first, &job->repeats);
        found = lines_find(&r, &lines);
        result = launch = repeat_around(c, repeat, repeat->role,
                                        repeat_range(c, "once", ir_index(c->graph, 0), ir_index(c->graph, 1)), NULL);
        launch->body = r.members;
    }
    lines_take_out(&r, &found, launch);
    if (cut) {
        result = repeat_strip_mine(c, repeat, cut, NULL);
        result->flags = repeat->flags;
        list_push(c->pool, &result->body, repeat);
    }
    launch->is_one_launch = launch->is_recut = true;
    launch->takes_groups = takes_groups;
    list_push(c->pool, &job->launches, launch);
    return result;
}

/* An inner repeat may be shared out where this one cannot, and many small rounds must not hide a large step. */
static bool has_work_to_share(const launcher *job, const step *repeat)
{
    bool has_repeat = false, has_large_step = false;
    list_each (inner, repeat->body) {
        double operations = region_of(job->c, inner, 1, &job->repeats).operations;
        if ((*inner)->kind == IR_REPEAT && operations > 8 * CORE_OPERATIONS)
            return true;
        has_repeat |= (*inner)->kind == IR_REPEAT;
        has_large_step |= (*inner)->kind != IR_REPEAT && operations > 2 * CORE_OPERATIONS;
    }
    return has_repeat && has_large_step;
}

static step *try_launch(launcher *job, const steps *block, int position, int *first, int *end)
{
    step *repeat = block->items[position], *result = NULL;
    region r = region_of(job->c, &repeat, 1, &job->repeats);
    if (r.launches <= FEWEST_LAUNCHES_SAVED || !region_suits_one_launch(&r, true) ||
        ir_is_wild(repeat->ranges.items->lo) || ir_is_wild(repeat->ranges.items->hi))
        return NULL;
    list_each (inner, repeat->body)
        if (has_tiles_or_blocks(*inner))
            return NULL;
    if (!repeat->is_panel)
        result = launch_lines(job, block, position, first, end, true);
    if (!result && !repeat->is_panel && region_is_simple(&r) && region_suits_one_launch(&r, false)) {
        result = repeat_tile_wavefront(&r);
        result = result ? result : repeat_tile_stencil(&r);
        *first = result ? position : *first;
    }
    if (!result && has_work_to_share(job, repeat))
        return NULL;
    return result ? result : launch_lines(job, block, position, first, end, false);
}

static bool is_small_step(const launcher *job, step *work)
{
    call *c = job->c;
    if (work->kind == IR_REPEAT)
        return false;
    region r = region_of(c, &work, 1, &job->repeats);
    return region_suits_one_launch(&r, true) && !step_nodes_of(c, work, IR_LOOP).count &&
           (c->style == STYLE_CPU ? r.operations <= SMALL_CPU_STEP
                                  : r.operations <= SMALL_GPU_STEP && step_suits_a_group(c, work, 1));
}

/* In a repeat that stays on the host, consecutive small steps share one task or group. */
static void join_small_steps(launcher *job, step *repeat)
{
    call *c = job->c;
    const steps *body = &repeat->body;
    steps rewritten = {0};
    for (int first = 0, end = 0; first < body->count; first = end) {
        while (end < body->count && end - first < REGION_MOST_LEAVES && is_small_step(job, body->items[end]))
            end++;
        if (end - first < 2) {
            list_push(c->pool, &rewritten, body->items[first]);
            end = first + 1;
            continue;
        }
        ir_range once = repeat_range(c, "once", ir_index(c->graph, 0), ir_index(c->graph, 1));
        step *launch = repeat_around(c, repeat, "small", once, NULL);
        region r = region_of(c, body->items + first, end - first, &job->repeats);
        launch->body = r.members;
        launch->line = body->items[first]->line;
        launch->is_one_launch = true;
        launch->takes_groups = c->style == STYLE_GPU && r.operations > ITEM_OPERATIONS;
        list_push(c->pool, &rewritten, launch);
    }
    repeat->body = rewritten;
}

static void launch_in_block(launcher *job, steps *block)
{
    steps rewritten = {0};
    int earliest = 0; /* the first of the plain steps that come just before */
    for (int position = 0, end = 1; position < block->count; position = end++) {
        step *work = block->items[position];
        int first = earliest;
        step *launch = work->kind == IR_REPEAT ? try_launch(job, block, position, &first, &end) : NULL;
        if (work->kind == IR_REPEAT && !launch) {
            if (job->c->request->explanation && !work->is_recut) {
                region r = region_of(job->c, &work, 1, &job->repeats);
                call_explain(job->c, "line %d stays on the host: %s", work->line, region_explain_dependence(&r));
            }
            list_push(job->c->pool, &job->repeats, work->ranges.items[0]);
            launch_in_block(job, &work->body);
            join_small_steps(job, work);
            job->repeats.count--;
        }
        rewritten.count -= launch ? position - first : 0;
        list_push(job->c->pool, &rewritten, launch ? launch : work);
        earliest = work->kind == IR_REPEAT ? end : earliest;
    }
    *block = rewritten;
}

static bool is_used_elsewhere(call *c, const steps *block, const step *launch, const step_array *array)
{
    list_each (work, *block) {
        if (*work == launch)
            continue;
        if ((*work)->kind != IR_REPEAT ? step_writes(*work, array) || step_reads(c, *work, array)
                                       : (*work)->flags == array || is_used_elsewhere(c, &(*work)->body, launch, array))
            return true;
    }
    return false;
}

/* A `let` is needed by no other launch, even where pivots.c has given it to two. */
static void find_locals(const launcher *job, step *launch)
{
    call *c = job->c;
    region r = region_of(c, &launch, 1, &(ir_ranges){0});
    list_each (leaf, r.leaves) {
        list_each (store, leaf->work->stores) {
            bool is_known = store->array->parameter >= 0;
            list_each (known, launch->locals)
                is_known |= *known == store->array;
            bool lasts_a_round = store->array->is_let && launch->body.count &&
                                 leaf->repeats.count > (launch->ranges.items->hi->range.max == 1);
            if (!is_known && (lasts_a_round || !is_used_elsewhere(c, job->kernel, launch, store->array)))
                list_push(c->pool, &launch->locals, store->array);
        }
    }
}

void steps_launch_repeats(call *c, steps *block)
{
    launcher job = {c, block, {0}, {0}};
    launch_in_block(&job, block);
    list_each (launch, job.launches)
        find_locals(&job, *launch);
}

/* A repeat around a few rounds of large steps, such as the colours of a sweep, becomes one repeat over both. */
static void coalesce(call *c, step *outer, const ir_ranges *repeats)
{
    ir_graph *g = c->graph;
    region r = region_of(c, &outer, 1, repeats);
    if (r.rounds.count != 2 || outer->body.count != 1 || outer->flags || outer->body.items[0]->flags ||
        r.leaves.count > REGION_MOST_LEAVES || r.operations < r.launches * ITEM_OPERATIONS)
        return;
    ir_range slow = r.rounds.items[0], fast = r.rounds.items[1];
    if (fast.lo->op != IR_CONST || fast.hi->op != IR_CONST || fast.hi->value.i <= fast.lo->value.i ||
        fast.lo->value.i < 0 || fast.hi->value.i > MOST_COALESCED || slow.lo->range.min < -IR_MAX_EXTENT ||
        slow.lo->range.max > IR_MAX_EXTENT || slow.hi->range.min < -IR_MAX_EXTENT || slow.hi->range.max > IR_MAX_EXTENT)
        return;
    list_each (leaf, r.leaves) {
        region_accesses accesses = region_accesses_of(c, leaf->work);
        list_each (access, accesses)
            if (region_resizes(&r, access->array))
                return;
    }
    ir_node *count = ir_sub(g, fast.hi, fast.lo);
    ir_range both = repeat_range(c, slow.index->name, ir_index(g, 0), ir_mul(g, ir_sub(g, slow.hi, slow.lo), count));
    ir_map moved = {.pool = c->pool};
    ir_map_put(&moved, slow.index, ir_add(g, slow.lo, ir_floordiv(g, both.index, count)));
    ir_map_put(&moved, fast.index, ir_add(g, fast.lo, ir_mod(g, both.index, count)));
    *outer->ranges.items = both;
    outer->body = outer->body.items[0]->body;
    list_each (work, outer->body)
        step_substitute(c, *work, &moved);
}

static void block_in(call *c, steps *block, ir_ranges *repeats)
{
    steps rewritten = {0};
    list_each (each, *block) {
        step *work = *each, *blocks = NULL;
        if (work->kind != IR_REPEAT) {
            list_push(c->pool, &rewritten, work);
            continue;
        }
        coalesce(c, work, repeats);
        list_push(c->pool, repeats, work->ranges.items[0]);
        block_in(c, &work->body, repeats);
        repeats->count--;
        region r = region_of(c, &work, 1, repeats);
        if (region_is_simple(&r)) {
            repeat_make_tables(&r, &rewritten);
            r = region_of(c, &work, 1, repeats);
        }
        if (region_is_simple(&r) && !(blocks = repeat_block_folds(&r)))
            blocks = repeat_block_pivots(&r, 0);
        if (blocks)
            list_push(c->pool, &rewritten, blocks);
        else
            repeat_swap_buffers(c, work, repeats, &rewritten);
    }
    *block = rewritten;
}

/* Has each repeat of the block, with all those inside it, take tables by diagonals where that pays. */
static void take_diagonals(call *c, steps *block, ir_ranges *repeats)
{
    steps rewritten = {0};
    list_each (each, *block) {
        step *work = *each;
        steps after = {0};
        if (work->kind == IR_REPEAT) {
            repeat_take_diagonals(c, work, repeats);
            list_push(c->pool, repeats, work->ranges.items[0]);
            take_diagonals(c, &work->body, repeats);
            repeats->count--;
        }
        if (work->kind == IR_REPEAT && !repeats->count) {
            region r = region_of(c, each, 1, repeats);
            repeat_skew_tables(&r, &rewritten, &after);
        }
        list_push(c->pool, &rewritten, work);
        list_each (copy, after)
            list_push(c->pool, &rewritten, *copy);
    }
    *block = rewritten;
}

void steps_block_repeats(call *c, steps *block)
{
    take_diagonals(c, block, &(ir_ranges){0});
    block_in(c, block, &(ir_ranges){0});
}
