/* The map family in CPU style: vectors run along the target's innermost index, and each task takes a tile of long rows.
 * A read that is contiguous along another index goes through a stage, transposed. Folds run in each lane. */
#include "schedule/map/map.h"
#include "ir/value/index.h"
#include "lower/fill.h"
#include "target/fitted.h"

enum { MOST_STAGES = 8, MOST_VECTORS = 16, LONG_ROW = 4096, LARGEST_TILE = 1 << 30 };

typedef struct map_plan {
    step *work;
    ir_ranges outer, rows, columns; /* the last two have one index at most */
    int64_t tile[2];
    tile_spread spread;
} map_plan;

static verdict judge(call *c, step *work)
{
    const char *reason = step_needs_plain_nest(c, work);
    if (reason)
        return VERDICT_REFUSES(reason);
    return work->ranges.count ? VERDICT_TAKES : VERDICT_REFUSES("it has a single point");
}

static bool wants_stage(call *c, step *work, ir_node *fetch, const ir_range *rows)
{
    ir_ranges inner = step_inner_ranges(c, work);
    ir_ranges down = {.items = (ir_range[]){*rows}, .count = 1};
    ir_ranges along = {.items = &work->ranges.items[work->ranges.count - 1], .count = 1};
    return !step_varies(c, fetch, inner.items, inner.count) && !step_uses_loop_state(c, fetch) &&
           nodes_of(c, fetch, IR_FETCH).count == 1 && fill_transposes(c, fetch, &down, &along);
}

int map_choose_rows(call *c, step *work, ir_nodes *transposed)
{
    ir_nodes fetches = step_nodes_of(c, work, IR_FETCH);
    for (int position = work->ranges.count - 2; position >= 0; position--) {
        list_each (fetch, fetches)
            if (transposed->count < MOST_STAGES && wants_stage(c, work, *fetch, &work->ranges.items[position]))
                list_push(c->pool, transposed, *fetch);
        if (transposed->count)
            return position;
    }
    return work->ranges.count - 2;
}

static void split_ranges(call *c, map_plan *plan, int rows)
{
    const ir_ranges *ranges = &plan->work->ranges;
    for (int k = 0; k < ranges->count; k++) {
        ir_ranges *to = k == ranges->count - 1 ? &plan->columns : k == rows ? &plan->rows : &plan->outer;
        list_push(c->pool, to, ranges->items[k]);
    }
}

static int64_t estimate(call *c, const ir_ranges *ranges)
{
    double points = call_estimate_points(c, ranges->items, ranges->count);
    return points < 1 ? 1 : points > LARGEST_TILE ? LARGEST_TILE : (int64_t)points;
}

static int64_t tile_points(call *c, const map_plan *plan)
{
    return clamp(estimate(c, &plan->rows), 1, plan->tile[0]) * clamp(estimate(c, &plan->columns), 1, plan->tile[1]);
}

/* A tile that was tuned for a larger call could leave cores idle in this one. */
static void read_tile(call *c, map_plan *plan, knobs *k, int64_t most)
{
    int64_t neutral[] = {1, 1024}, preferred[] = {plan->tile[0], plan->tile[1]};
    knob_shape(k, "tile", 2, neutral, plan->tile, most);
    if (!k->given->is_borrowed || tile_points(c, plan) <= 2 * family_step_task_points(c, plan->work))
        return;
    const given_part *borrowed = knobs_use_defaults(k);
    plan->tile[0] = preferred[0];
    plan->tile[1] = preferred[1];
    knob_shape(k, "tile", 2, neutral, plan->tile, most);
    k->given = borrowed;
}

static void choose_tile(call *c, map_plan *plan, knobs *k, const ir_nodes *transposed, bool whole_lines)
{
    int64_t points = family_step_task_points(c, plan->work);
    int64_t trip = (int64_t)plan->spread.lanes * plan->spread.vectors;
    int64_t columns = estimate(c, &plan->columns);
    plan->tile[1] = points > trip ? points : trip;
    plan->tile[0] = points > columns ? points / columns : 1;
    if (transposed->count) {
        int64_t side = CPU_TRANSPOSE_SIDE;
        while (side > plan->spread.lanes && 2 * side * side * 8 * transposed->count > c->target->local_bytes)
            side /= 2;
        plan->tile[0] = plan->tile[1] = side;
        /* Where rows start anywhere in a line of the cache, longer pieces of them waste less at their ends. Where they
         * do not, it is the reads that gain from long pieces. */
        int64_t longer = whole_lines && c->target->cache_bytes > SMALL_CACHE_BYTES ? 8 : 4;
        if (2 * longer * side * side * 8 * transposed->count <= c->target->local_bytes / 2) {
            plan->tile[whole_lines] = 2 * side;
            plan->tile[!whole_lines] = longer * side;
        }
    }
    read_tile(c, plan, k, transposed->count ? 1 << 12 : LARGEST_TILE);
    plan->tile[1] = round_up(plan->tile[1], plan->spread.lanes);
    if (transposed->count)
        plan->tile[0] = round_up(plan->tile[0], plan->spread.lanes);
}

static void write_fills(tile_program *p, const map_plan *plan, knobs *k, const ir_nodes *transposed, bool prefetches)
{
    int lanes = plan->spread.lanes;
    for (int position = 0; position < transposed->count; position++) {
        const step_array *array = transposed->items[position]->ref;
        int bytes = ir_type_bytes(array->type);
        tile stage = {.name = array->name, .place = TILE_STAGE, .spans = {p->grid.items[0], p->grid.items[1]}};
        stage.layout = (stage_layout){
            .kind = knob_layout(k, position, array->name, LAYOUT_STRIDED),
            .rows = plan->tile[0],
            .columns = plan->tile[1],
            .tile_rows = lanes,
            .tile_columns = plan->tile[1] % (2 * lanes) ? lanes : 2 * lanes,
            .element_bytes = bytes,
            .chunk_bytes = lanes * bytes,
        };
        tile_append(p, (tile_op){TILE_FILL, .spread.lanes = lanes,
                                 .result = tile_add(p, stage, transposed->items[position]), .prefetches = prefetches});
    }
}

static int preferred_vectors(call *c, step *work, const ir_range *range, int lanes)
{
    ir_nodes folds = step_outer_folds(c, work);
    int parts = 0;
    list_each (fold, folds)
        if (ir_depends(c->graph, *fold, range->index))
            parts += ir_fold_of(c->pool, *fold).op->count;
    if (!parts || lanes == 1)
        return 1;
    return (int)clamp((int64_t)call_estimate_points(c, range, 1) / (2 * lanes), 1, parts > 2 ? 1 : 4 / parts);
}

/* A function of doubles is a long chain of dependent operations. Two registers side by side overlap two such chains. */
static int preferred_width(call *c, step *work, const ir_range *range)
{
    enum { MOST_DOUBLED = 4, LONG_RUN = 256, MOST_FUNCTIONS = 8 };
    int lanes = family_natural_width(c, work), functions = 0;
    ir_nodes nodes = step_nodes(c, work);
    list_each (node, nodes) {
        if ((*node)->type == IR_TUPLE)
            return lanes;
        functions +=
            (*node)->type == IR_F64 && ir_op_is_function((*node)->op) && ir_depends(c->graph, *node, range->index);
    }
    bool doubles = functions && functions <= MOST_FUNCTIONS && lanes <= MOST_DOUBLED && !c->target->is_gpu;
    return doubles && call_estimate_points(c, range, 1) >= LONG_RUN ? 2 * lanes : lanes;
}

static void fix_if_small(call *c, ir_node *node, int64_t most, ir_map *constants)
{
    if (node->op != IR_VAR || !call_is_fixed(c, node) ||
        !call_assume(c, ir_le(c->graph, node, ir_index(c->graph, most))))
        return;
    ir_node *value = ir_index(c->graph, call_value(c, node));
    if (value->value.i > 0 && call_assume_equal(c, node, value))
        ir_map_put(constants, node, value);
}

/* A short fold in each lane reads with a short stride. As constants, the first unrolls and the second is a shuffle. */
static void fix_short_folds(call *c, step *work)
{
    enum { SHORT = 8, MANY_POINTS = 4096 };
    if (call_estimate_points(c, work->ranges.items, work->ranges.count) < MANY_POINTS)
        return;
    ir_map constants = {.pool = c->pool};
    ir_ranges inner = step_inner_ranges(c, work);
    list_each (range, inner)
        fix_if_small(c, range->hi, SHORT, &constants);
    ir_nodes fetches = step_nodes_of(c, work, IR_FETCH);
    ir_nodes offsets = {0};
    list_each (fetch, fetches)
        list_push(c->pool, &offsets, (*fetch)->args[0]);
    list_each (store, work->stores)
        list_push(c->pool, &offsets, store->offset);
    list_each (offset, offsets) {
        ir_node *factor;
        ir_node *rest;
        if (ir_split_linear(c->graph, *offset, work->ranges.items[work->ranges.count - 1].index, &factor, &rest))
            fix_if_small(c, factor, SHORT, &constants);
    }
    if (constants.count)
        step_substitute(c, work, &constants);
}

/* A read with a short stride is a few loads and shuffles where it is. */
static bool prefers_stages(call *c, const ir_nodes *transposed, ir_node *index)
{
    enum { LARGEST_SHUFFLED_STRIDE = 4 };
    list_each (fetch, *transposed)
        if (fill_stride(c, *fetch, index) > LARGEST_SHUFFLED_STRIDE)
            return true;
    return false;
}

static void lower_cpu(call *c, step *work, knobs *k)
{
    fix_short_folds(c, work);
    const ir_range *innermost = &work->ranges.items[work->ranges.count - 1];
    bool vectorizes = family_can_vectorize(c, work, innermost->index);
    map_plan plan = {.work = work};
    plan.spread.lanes = vectorizes ? knob_width(k, preferred_width(c, work, innermost)) : 1;
    int vectors = preferred_vectors(c, work, innermost, plan.spread.lanes);
    plan.spread.vectors = vectorizes ? (int)knob_number(k, "vectors", 1, vectors, (ir_interval){1, MOST_VECTORS}) : 1;

    ir_nodes transposed = {0};
    int rows = map_choose_rows(c, work, &transposed);
    if (!vectorizes ||
        (transposed.count && !knob_switch(k, "stage", true, prefers_stages(c, &transposed, innermost->index))))
        transposed.count = 0;
    if (vectorizes && !transposed.count)
        interior_expose_boundaries(c, work, innermost->index);
    bool has_edges = !transposed.count && interior_find(c, work, innermost->index).tests.count;
    bool prefetches = transposed.count && knob_switch(k, "prefetch", false, true);
    split_ranges(c, &plan, rows);
    bool whole_lines = family_writes_whole_lines(c, work, plan.spread.lanes, transposed.count > 0);
    choose_tile(c, &plan, k, &transposed, whole_lines);
    call_explain(c, "  vectors of %d along %s", plan.spread.lanes, innermost->index->name);

    tile_program *p = tile_begin(c, "map", work, 1);
    tile_span *columns = tile_add_grid(p, plan.columns, plan.tile[1]);
    columns->unit = plan.spread.lanes;
    tile_op store = {
        TILE_STORE, {columns, tile_add_grid(p, plan.rows, plan.tile[0])}, .spread = plan.spread, .work = work};
    p->batch = plan.outer;
    p->pieces_each = clamp(family_step_task_points(c, work) / tile_points(c, &plan), 1, LARGEST_TILE);
    write_fills(p, &plan, k, &transposed, prefetches);
    /* The edges of an interior are not streamed, and share their lines with vectors that are. */
    whole_lines &= !has_edges || call_estimate_points(c, innermost, 1) >= LONG_ROW;
    store.streams = plan.spread.lanes > 1 && family_streams(c, work, innermost, whole_lines, transposed.count > 0, k);
    tile_append(p, store);
    family_launch_tiles(p, k);
}

static const char *const keys[] = {"width", "vectors", "tile", "stage", "prefetch", "stream", "group", NULL};
const family map_family = {"map", keys, {{judge, lower_cpu}, {judge, map_gpu_lower}}};
