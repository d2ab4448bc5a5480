/* The map family in GPU style. Neighbouring items take neighbouring vectors along the target's innermost index, and
 * folds run in each lane. */
#include "schedule/map/map.h"

#include "schedule/gpu/items.h"
#include "target/fitted.h"

enum { SHORTEST_SHARED_ROW = 512 };

/* A point that loops is work enough for an item, so it shares one only where there are points to spare. */
static void choose_shares(call *c, step *work, tile_spread *shares, knobs *k)
{
    ir_ranges along = {.items = &work->ranges.items[work->ranges.count - 1], .count = 1};
    double points = call_estimate_points(c, work->ranges.items, work->ranges.count);
    bool loops = step_nodes_of(c, work, IR_PART).count > 0;
    bool plenty = points >= GPU_SCALARS_FOR_EACH_ITEM * items_wanted(c);
    shares->lanes = 1;
    if (family_can_vectorize(c, work, along.items->index)) {
        bool narrow = step_nodes_of(c, work, IR_LOOP).count || (loops && !plenty);
        shares->lanes = knob_width(k, narrow ? 1 : items_aligned_width(c, work, &along, IR_MAX_LANES, false));
    }
    bool several =
        shares->lanes == 1 && !loops && plenty && call_estimate_points(c, along.items, 1) >= SHORTEST_SHARED_ROW;
    shares->vectors = (int)knob_number(k, "vectors", 1, several ? GPU_SCALARS_FOR_EACH_ITEM : 1,
                                       (ir_interval){1, ITEMS_MOST_VECTORS});
    call_explain(c, "  each item takes %d x %d along %s", shares->vectors, shares->lanes, along.items->index->name);
}

void map_gpu_lower(call *c, step *work, knobs *k)
{
    if (transpose_gpu_lower(c, work, k))
        return;
    tile_spread shares = {0};
    choose_shares(c, work, &shares, k);
    double items = call_estimate_points(c, work->ranges.items, work->ranges.count) / (shares.lanes * shares.vectors);
    int group = items_spread_group(c, work, ITEMS_GROUP, items);
    tile_program *p = tile_begin(c, "map", work, items_group_size(c, k, group, 0));
    tile_span *points = tile_add_grid(p, work->ranges, (int64_t)shares.lanes * shares.vectors);
    points->pieces = items_count_shares(c->graph, &work->ranges, shares.lanes, shares.vectors);
    points->team = 1;
    tile_append(p, (tile_op){TILE_STORE, {points}, .spread = shares, .work = work});
    family_launch_tiles(p, k);
}
