/* The reduce family in GPU style. A team takes each row, and runs its folds one after another and then the map along
 * it: softmax is three phases of one launch. Where rows lie side by side in memory, as columns do, vectors run across
 * them and their teams interleave. With too few rows for the device, a fold is split, and a second launch joins
 * the parts. */
#include "lower/fill.h"
#include "schedule/gpu/items.h"
#include "schedule/outline.h"
#include "schedule/reduce/reduce.h"
#include "target/fitted.h"

#include <math.h>

enum {
    SHORT_FOLD = 8,       /* points that are not worth sharing */
    SHORT_COLUMN = 32,    /* the same, where one item reads them as well as several would */
    SMALL_WORK = 1 << 16, /* points that one group may be left to do */
    LARGEST_TEAM = 1024,
    SECTOR_BYTES = 32,
    LINE_BYTES = 128,
    FEWEST_SPLITS = 4,
    MOST_SPLITS = 1 << 16,
    SHORTEST_SPLIT = 256 /* which keeps scratch small beside the input */
};

typedef struct reduction {
    step *work;
    int rows; /* how many of its ranges count them */
    team team;
    int row_lanes;  /* of vectors across rows */
    int rest_lanes; /* of the map along a row */
    bool is_costly; /* its one fold has a few terms, which each deserve an item */
} reduction;

static double fold_points(call *c, const ir_node *node)
{
    ir_fold fold = ir_fold_of(c->pool, node);
    return call_estimate_points(c, fold.ranges.items, fold.ranges.count);
}

/* NULL if it has no outer fold. */
static ir_node *longest_fold(call *c, step *work)
{
    ir_nodes folds = step_outer_folds(c, work);
    ir_node *longest = NULL;
    list_each (fold, folds)
        if (!longest || fold_points(c, *fold) > fold_points(c, longest))
            longest = *fold;
    return longest;
}

static ir_range lead_range(call *c, ir_node *fold)
{
    return ir_fold_of(c->pool, fold).ranges.items[team_lead_range(c, fold)];
}

static bool rows_are_neighbours(call *c, step *work, ir_node *fold)
{
    if (!work->ranges.count || step_row_ranges(c, work) < work->ranges.count)
        return false;
    if (nodes_of(c, lead_range(c, fold).lo, IR_FETCH).count) /* as in CSR, each row starts where the data says */
        return false;
    int64_t across = fill_stride(c, fold, work->ranges.items[work->ranges.count - 1].index);
    return across > 0 && across < fill_stride(c, fold, lead_range(c, fold).index);
}

static bool rows_overlap(call *c, step *work, ir_node *fold)
{
    if (step_row_ranges(c, work) < work->ranges.count || nodes_of(c, lead_range(c, fold).lo, IR_FETCH).count)
        return false;
    int64_t across = fill_stride(c, fold, work->ranges.items[work->ranges.count - 1].index);
    return across > 0 && across <= SHORT_FOLD / 2;
}

verdict reduce_gpu_judge(call *c, step *work)
{
    const char *reason = step_needs_plain_nest(c, work);
    if (reason)
        return VERDICT_REFUSES(reason);
    ir_node *fold = longest_fold(c, work);
    if (!fold)
        return VERDICT_REFUSES("it has no fold");
    if (!work->ranges.count)
        return VERDICT_TAKES;
    int rows = step_row_ranges(c, work);
    double row_count = call_estimate_points(c, work->ranges.items, rows);
    if (fold_points(c, fold) <= SHORT_FOLD)
        return VERDICT_PREFERS_NOT("its folds are short");
    if (rows < work->ranges.count && row_count < c->target->compute_units && fold_points(c, fold) <= SHORT_COLUMN &&
        call_estimate_points(c, work->ranges.items, work->ranges.count) > SMALL_WORK)
        return VERDICT_PREFERS_NOT("its folds are short, and it has few rows");
    if (rows_overlap(c, work, fold) && row_count >= items_wanted(c))
        return VERDICT_PREFERS_NOT("neighbouring rows read the same memory, as in a stencil");
    if (rows_are_neighbours(c, work, fold) &&
        (fold_points(c, fold) <= SHORT_COLUMN || row_count >= GPU_MEMBER_TRIPS * items_wanted(c)))
        return VERDICT_PREFERS_NOT("its folds read across the target's rows, of which there are enough");
    return VERDICT_TAKES;
}

static bool has_few_costly_terms(call *c, step *work, int rows)
{
    ir_nodes folds = step_outer_folds(c, work);
    if (!c->target->is_gpu || folds.count != 1)
        return false;
    ir_fold fold = ir_fold_of(c->pool, folds.items[0]);
    double terms = fold_points(c, folds.items[0]), row_count = call_estimate_points(c, work->ranges.items, rows);
    return step_split_range(c, &fold) && terms > SPLIT_UNIT && row_count * ITEMS_GROUP < items_wanted(c) &&
           step_total_cost(c, step_of_fold(c, work, folds.items[0], &work->ranges)) >=
               GPU_COSTLY_POINT * terms * row_count;
}

static void write_tiles(call *c, const reduction *r, knobs *k)
{
    step *work = r->work;
    tile_program *p = tile_begin(c, "reduce", work, r->team.group);
    tile_span *rows = tile_add_grid(p, (ir_ranges){work->ranges.items, r->rows, 0}, r->row_lanes);
    rows->pieces = items_count_vectors(c->graph, work->ranges.items, r->rows, r->row_lanes);
    rows->team = r->team.size;
    rows->interleaves = r->team.interleaved;
    reduce_write_folds(p, (tile){.spans[SIDE_ROWS] = rows}, r->team.lanes, r->team.vectors);
    ir_ranges rest = {work->ranges.items + r->rows, work->ranges.count - r->rows, 0};
    tile_append(p, (tile_op){TILE_STORE,
                             {rest.count ? tile_add_span(p, SPAN_WHOLE, rest, 0) : NULL, rows},
                             .spread = {r->rest_lanes, .vectors = 1},
                             .work = work});
    family_launch_tiles(p, k);
}

static void choose_width_across(call *c, reduction *r, knobs *k)
{
    ir_ranges along = {.items = &r->work->ranges.items[r->rows - 1], .count = 1};
    if (family_can_vectorize(c, r->work, along.items->index)) {
        int lanes = knob_width(k, items_aligned_width(c, r->work, &along, family_natural_width(c, r->work), true));
        r->row_lanes = items_whole_width(along.items->hi, lanes);
    }
    call_explain(c, "  vectors of %d across the rows", r->row_lanes);
}

static void choose_width_along(call *c, reduction *r, knobs *k)
{
    step *work = r->work;
    ir_ranges along = {0};
    ir_nodes folds = step_outer_folds(c, work);
    list_each (fold, folds)
        list_push(c->pool, &along, lead_range(c, *fold));
    if (r->rows < work->ranges.count)
        list_push(c->pool, &along, work->ranges.items[work->ranges.count - 1]);
    list_each (range, along)
        if (!family_can_vectorize(c, work, range->index))
            return;
    r->team.lanes = r->rest_lanes =
        knob_width(k, r->is_costly ? 1 : items_aligned_width(c, work, &along, IR_MAX_LANES, false));
    call_explain(c, "  vectors of %d along the folds", r->team.lanes);
}

static bool reads_row_again(call *c, const reduction *r)
{
    return !r->team.interleaved && (r->rows < r->work->ranges.count || step_outer_folds(c, r->work).count > 1);
}

/* Enough members to read whole sectors, or enough teams to read whole lines; then as many as the device needs.
 * A row that is read again is shared so widely that each member's part of it can stay in the cache or in registers. */
static int preferred_team(call *c, const reduction *r, double teams, double vectors)
{
    int bytes = 4 * r->row_lanes * r->team.lanes;
    int most = ITEMS_GROUP; /* more splits do better than larger groups */
    double fewest = fmin((double)SECTOR_BYTES / bytes, GPU_SMALL_TEAM);
    int size = power_of_two_from(fmin(vectors, fmax(vectors / (2 * GPU_MEMBER_TRIPS), fewest)), ITEMS_GROUP);
    if (r->team.interleaved) {
        most = ITEMS_GROUP / power_of_two_from(fmin(teams, (double)LINE_BYTES / bytes), ITEMS_GROUP);
        /* Where the device is too full to be worth a split and yet half idle, reading half cache lines costs less. */
        most *= most < ITEMS_GROUP && FEWEST_SPLITS * teams * most > items_wanted(c) ? 2 : 1;
        size = 1;
    } else if (reads_row_again(c, r)) {
        most = LARGEST_TEAM;
        size = (int)fmax(fmax(size, power_of_two_from(vectors / GPU_MEMBER_TRIPS, LARGEST_TEAM / 2)),
                         power_of_two_from(vectors / (2 * GPU_MEMBER_TRIPS), LARGEST_TEAM));
    }
    while (size < most && teams * size < items_wanted(c) && (size < ITEMS_WARP ? 1 : GPU_MEMBER_TRIPS) * size < vectors)
        size *= 2;
    return size;
}

static int preferred_vectors(call *c, const reduction *r, double trips)
{
    if (reads_row_again(c, r) && trips <= ITEMS_MOST_VECTORS)
        return power_of_two_from(trips, ITEMS_MOST_VECTORS);
    return power_of_two_from(trips / 2, r->team.lanes > 1 ? GPU_MEMBER_TRIPS : 2 * GPU_MEMBER_TRIPS);
}

static int64_t choose_splits(call *c, const reduction *r, knobs *k, double teams, double vectors)
{
    ir_nodes folds = step_outer_folds(c, r->work);
    ir_fold fold = ir_fold_of(c->pool, folds.items[0]);
    const ir_range *cut = step_split_range(c, &fold);
    if (folds.count != 1 || !cut)
        return 1;
    double trips = vectors / r->team.size;
    double most = fmin(fmin(trips / GPU_TRIPS_IN_A_SPLIT, vectors * r->team.lanes / SHORTEST_SPLIT),
                       call_estimate_points(c, cut, 1));
    double wanted = items_wanted(c) / fmax(1, teams * r->team.size);
    int64_t splits = 1;
    while (trips > GPU_TRIPS_IN_ONE_LAUNCH && wanted >= FEWEST_SPLITS && (double)splits < wanted &&
           (double)splits * 2 <= most)
        splits *= 2;
    if (r->is_costly)
        splits = (int64_t)ceil(fmin(fmin(trips, wanted), call_estimate_points(c, cut, 1)));
    return knob_share(k, "split", 1, splits, (ir_interval){1, MOST_SPLITS});
}

void reduce_gpu_lower(call *c, step *work, knobs *k)
{
    reduction r = {.work = work, .rows = step_row_ranges(c, work), .team.lanes = 1, .row_lanes = 1, .rest_lanes = 1};
    r.team.interleaved = rows_are_neighbours(c, work, longest_fold(c, work));
    r.is_costly = !r.team.interleaved && has_few_costly_terms(c, work, r.rows);
    (r.team.interleaved ? choose_width_across : choose_width_along)(c, &r, k);

    double teams = call_estimate_points(c, work->ranges.items, r.rows) / r.row_lanes;
    double rest = call_estimate_points(c, work->ranges.items + r.rows, work->ranges.count - r.rows);
    double vectors = fmax(fold_points(c, longest_fold(c, work)), rest) / r.team.lanes;
    ir_nodes folds = step_outer_folds(c, work);
    r.team.group = r.is_costly ? SPLIT_UNIT : 0;
    team_choose_size(c, k, &r.team, r.is_costly ? SPLIT_UNIT : preferred_team(c, &r, teams, vectors), &folds,
                     r.row_lanes);
    int unrolled = preferred_vectors(c, &r, vectors / r.team.size);
    r.team.vectors = (int)knob_number(k, "vectors", 1, unrolled, (ir_interval){1, ITEMS_MOST_VECTORS});
    call_explain(c, "  %d items share each row", r.team.size);

    int64_t splits = choose_splits(c, &r, k, teams, fold_points(c, folds.items[0]) / r.team.lanes);
    if (splits > 1) {
        r.work = step_split_fold(c, work, folds.items[0], splits);
        r.rows = r.work->ranges.count;
    }
    write_tiles(c, &r, k);
    if (splits > 1)
        family_schedule_helper(c, work);
}
