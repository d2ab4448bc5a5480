/* Time tiling. In a stencil each access is within a small radius of its own point, so a tile can go through many rounds
 * alone if it shrinks by that radius at each step. A second phase grows tiles from the gaps that this leaves. Nothing
 * is computed twice or copied, and every element sees the same operations.
 *
 *     round 3   \ 1 /   0   \   1   /   0   \ 1 /
 *     round 1    \ /         \ /         \ /
 *
 * A GPU splits up to two dimensions so, in four phases, and gives each tile a group. A CPU splits one, into a few large
 * tiles, and sweeps each in boxes that fit its cache. A box leans back by the radius at each step, so all that it reads
 * has been computed by itself or by an earlier box.
 *
 * Where subscripts wrap around, the first gap has a side at each end of the dimension, and every step takes both. */
#include "transform/repeat/region.h"

#include "ir/value/interval.h"

#include <math.h>

enum {
    LARGEST_RADIUS = 8,
    FEWEST_ROUNDS = 2,
    LEAST_OPERATIONS = 1 << 20,
    FEW_BLOCKS = 8,
    LEAST_CPU_BLOCK_OPERATIONS = 1 << 22, /* below which one task is quicker than two launches */
    TILES_FOR_EACH_UNIT = 2,
    LONGEST_LEAN = 64,
    LONGEST_LEAN_OF_A_ROW = 256,
    BOX_ROW_BYTES = 4096,
    GPU_ROW_TILE = 1024,
    GPU_SQUARE_TILE = 64,
    GPU_FEWEST_LAUNCHES_SAVED = 2, /* as a ratio */
    GPU_MOST_POINTS = 1 << 22      /* a larger round is worth its own launch */
};

typedef struct tiled_dimension {
    dimension along;
    ir_node *lo, *hi;
    ir_node *period; /* where subscripts wrap around; else NULL */
    double extent;
    int64_t *leans; /* of each leaf, from the round's first */
    int64_t slope;  /* the lean of a whole round */
    bool is_split;
    int64_t tile, box;
} tiled_dimension;

typedef LIST(tiled_dimension) tiled_dimensions;

/* Raises radii[k] to how far the leaf's reads of what leaf k writes may be from its point. Returns false if that is too
 * far, or a store is elsewhere. */
static bool find_radii(const region *r, const region_leaf *leaf, tiled_dimension *dim, placement place, int64_t *radii)
{
    ir_graph *g = r->c->graph;
    region_accesses accesses = region_accesses_of(r->c, leaf->work);
    list_each (access, accesses) {
        if (!region_writes(r, access->array))
            continue;
        ir_node *position = dimension_position(r->c, &dim->along, access);
        if (!position || !place.position || (!access->read && position != place.position))
            return false;
        if (position->op == IR_MOD && access->read && call_is_fixed(r->c, position->args[1]) &&
            !ir_is_wild(position->args[0]) && (!dim->period || dim->period == position->args[1])) {
            dim->period = position->args[1];
            position = position->args[0];
        }
        ir_node *distance = ir_sub(g, position, place.position);
        int64_t radius = 0;
        while (!ir_is_true(leaf_simplify(r->c, leaf, ir_le(g, distance, ir_index(g, radius)))) ||
               !ir_is_true(leaf_simplify(r->c, leaf, ir_le(g, ir_index(g, -radius), distance))))
            if (++radius > LARGEST_RADIUS)
                return false;
        for (int k = 0; k < r->leaves.count; k++)
            if (step_writes(r->leaves.items[k].work, access->array))
                radii[k] = int_max(radii[k], radius);
    }
    return true;
}

/* A step must lean further than an earlier one, of its round or the round before, by as far as either reads what the
 * other writes. It then finds what it reads, and spares what that reads. */
static bool measure(const region *r, tiled_dimension *dim)
{
    int count = r->leaves.count;
    int64_t radii[REGION_MOST_LEAVES][REGION_MOST_LEAVES] = {{0}};
    for (int k = 0; k < count; k++)
        if (!find_radii(r, &r->leaves.items[k], dim, dim->along.places[k], radii[k]))
            return false;
    int64_t *leans = dim->leans = arena_array(r->c->pool, int64_t, count);
    for (int k = 0; k < count; k++)
        for (int j = 0; j < k; j++)
            leans[k] = int_max(leans[k], leans[j] + int_max(radii[k][j], radii[j][k]));
    for (int k = 0; k < count; k++)
        for (int j = k; j < count; j++)
            dim->slope = int_max(dim->slope, leans[j] + int_max(radii[k][j], radii[j][k]) - leans[k]);
    if (!dimension_bounds(r, &dim->along, &dim->lo, &dim->hi))
        return false;
    if (dim->period) {
        ir_graph *g = r->c->graph;
        ir_node *fits = ir_and(g, ir_le(g, ir_index(g, 0), dim->lo), ir_le(g, dim->hi, dim->period));
        if (!call_is_fixed(r->c, fits) || !call_assume(r->c, fits))
            return false;
        dim->lo = ir_index(g, 0);
        dim->hi = dim->period;
    }
    dim->extent = call_estimate_points(r->c, &(ir_range){NULL, dim->lo, dim->hi}, 1);
    return dim->extent > 2 * LARGEST_RADIUS;
}

/* The largest stride comes first. */
static tiled_dimensions find_dimensions(const region *r)
{
    dimensions all = dimensions_of(r, false);
    tiled_dimensions found = {0};
    list_each (along, all) {
        tiled_dimension dim = {.along = *along};
        bool is_new = true;
        list_each (other, found)
            for (int k = 0; k < r->leaves.count; k++)
                is_new &= !along->places[k].index || along->places[k].index != other->along.places[k].index;
        if (is_new && measure(r, &dim))
            list_push(r->c->pool, &found, dim);
    }
    const array_axis *first = found.count ? found.items->along.axes.items : NULL;
    for (int k = 0; first && ir_is_int(first->array->strides[first->axis], 1) && k < found.count / 2; k++) {
        tiled_dimension moved = found.items[k];
        found.items[k] = found.items[found.count - 1 - k];
        found.items[found.count - 1 - k] = moved;
    }
    return found;
}

/* Each returns the rounds of a block. */
static int64_t size_for_cpu(const region *r, tiled_dimensions *dims)
{
    const ir_target *target = r->c->target;
    tiled_dimension *split = dims->items, *row = &dims->items[dims->count - 1];
    double bytes = 0, points = 1, tiles = TILES_FOR_EACH_UNIT * target->compute_units, steepest = 1;
    list_each (known, row->along.axes)
        bytes += (double)call_estimate(r->c, step_array_elements(r->c->graph, known->array), 1) *
                 ir_type_bytes(known->array->type);
    list_each (dim, *dims) {
        points *= dim->extent;
        steepest = fmax(steepest, (double)dim->slope);
        split = split->extent < 8 * tiles * (double)split->slope && dim->extent > split->extent ? dim : split;
    }
    split->is_split = true;
    split->tile = (int64_t)ceil(split->extent / tiles);
    row->box = (dims->count == 1 ? 2 : 1) * BOX_ROW_BYTES / ir_type_bytes(row->along.axes.items->array->type);
    double rows = (double)target->cache_bytes / 4 / (bytes / points) / fmin((double)row->box, row->extent);
    for (tiled_dimension *dim = dims->items; dim < row; dim++)
        dim->box = (int64_t)fmax(pow(rows, 1.0 / (dims->count - 1)), 4);
    double lean = dims->count == 1 ? LONGEST_LEAN_OF_A_ROW : LONGEST_LEAN;
    return (int64_t)fmin(lean / steepest, split->slope ? (double)split->tile / 2 / (double)split->slope : lean);
}

static int64_t size_for_gpu(const region *r, tiled_dimensions *dims)
{
    double rounds = LONGEST_LEAN, points = 1;
    list_each (dim, *dims) {
        dim->is_split = true;
        dim->tile = dims->count == 1 ? GPU_ROW_TILE : GPU_SQUARE_TILE;
        rounds = fmin(rounds, (double)dim->tile / 2 / fmax((double)dim->slope, 1));
        points *= dim->extent;
    }
    list_each (leaf, r->leaves)
        if (!step_suits_a_group(r->c, leaf->work, 1) ||
            call_estimate_points(r->c, leaf->work->ranges.items, leaf->work->ranges.count) > 2 * points)
            return 0;
    double saved = fmin(rounds, call_estimate_points(r->c, r->rounds.items, 1)) * r->leaves.count / (1 << dims->count);
    return dims->count <= 2 && points <= GPU_MOST_POINTS && saved >= GPU_FEWEST_LAUNCHES_SAVED ? (int64_t)rounds : 0;
}

typedef struct tiler {
    const region *r;
    step *rounds;
    int64_t size;
    steps *sides;        /* around each leaf */
    steps phases, boxes; /* repeats, outermost first */
    ir_ranges tiles;
} tiler;

/* A tile of the first phase, or the gap at its start. */
typedef struct tile_span {
    ir_node *start, *end;
    ir_node *is_gap, *wraps; /* NULL where the dimension is not split, or has no period */
} tile_span;

/* A periodic dimension has no room for a partial tile, so its last one takes what is left. */
static tile_span split_dimension(tiler *t, const tiled_dimension *dim, ir_node *extent)
{
    call *c = t->r->c;
    ir_graph *g = c->graph;
    ir_node *zero = ir_index(g, 0), *width = ir_index(g, dim->tile);
    ir_node *(*divide)(ir_graph *, ir_node *, ir_node *) = dim->period ? ir_floordiv : ir_ceildiv;
    ir_range phase = repeat_range(c, "phase", zero, ir_index(g, dim->slope ? 2 : 1));
    list_push(c->pool, &t->phases, repeat_around(c, t->rounds, NULL, phase, NULL));
    if (c->style == STYLE_CPU) /* the estimate is rounded up, and the tiles should come out even */
        width = ir_max(g, divide(g, extent, ir_index(g, TILES_FOR_EACH_UNIT * c->target->compute_units)),
                       ir_index(g, 2 * t->size * dim->slope + 1));
    ir_range tiles =
        repeat_range(c, "tile", zero, ir_add(g, divide(g, extent, width), dim->period ? zero : phase.index));
    list_push(c->pool, &t->tiles, tiles);
    tile_span span = {ir_add(g, dim->lo, ir_mul(g, tiles.index, width)), .is_gap = ir_lt(g, zero, phase.index)};
    span.end = ir_add(g, span.start, width);
    if (dim->period) {
        span.end = ir_select(g, ir_lt(g, ir_plus(g, tiles.index, 1), tiles.hi), span.end, dim->hi);
        span.wraps = ir_and(g, span.is_gap, ir_le(g, tiles.index, zero));
    }
    return span;
}

static void cut_dimension(tiler *t, const tiled_dimension *dim)
{
    call *c = t->r->c;
    ir_graph *g = c->graph;
    const ir_range *rounds = t->rounds->ranges.items;
    ir_node *zero = ir_index(g, 0), *one = ir_index(g, 1), *extent = ir_max(g, ir_sub(g, dim->hi, dim->lo), zero);
    tile_span span = {dim->lo, .end = ir_add(g, dim->lo, ir_plus(g, extent, t->size * dim->slope))};
    span = dim->is_split ? split_dimension(t, dim, extent) : span;
    ir_node *length = ir_sub(g, span.end, span.start), *corner = NULL;
    if (span.is_gap)
        length = ir_select(g, span.is_gap, dim->period ? one : ir_index(g, 2 * t->size * dim->slope), length);
    if (dim->box && dim->extent > 1.5 * (double)dim->box && (dim->is_split || !dim->period)) {
        ir_range boxes = repeat_range(c, "box", zero, ir_ceildiv(g, length, ir_index(g, dim->box)));
        list_push(c->pool, &t->boxes, repeat_around(c, t->rounds, NULL, boxes, NULL));
        corner = ir_add(g, span.start, ir_times(g, boxes.index, dim->box));
    }
    for (int k = 0; k < t->r->leaves.count; k++) {
        ir_node *lean = ir_plus(g, ir_times(g, ir_sub(g, rounds->index, rounds->lo), dim->slope), dim->leans[k]);
        ir_node *lo = corner ? ir_sub(g, corner, lean) : NULL, *hi = corner ? ir_plus(g, lo, dim->box) : NULL;
        ir_node *middle = span.start;
        if (span.wraps) {
            ir_range sides = repeat_range(c, "side", zero, ir_select(g, span.wraps, ir_index(g, 2), one));
            list_push(c->pool, &t->sides[k], repeat_around(c, t->rounds, NULL, sides, NULL));
            middle = ir_select(g, ir_lt(g, zero, sides.index), dim->hi, middle);
        }
        if (span.is_gap) {
            ir_range gap = {NULL, ir_sub(g, middle, lean), ir_add(g, middle, lean)};
            ir_range tile = {NULL, ir_add(g, span.start, lean), ir_sub(g, span.end, lean)};
            if (corner)
                tile = (ir_range){NULL, ir_max(g, tile.lo, lo), ir_min(g, tile.hi, hi)};
            if (corner && !dim->period) /* boxes would take the two sides at different times */
                gap = (ir_range){NULL, ir_max(g, gap.lo, lo), ir_min(g, gap.hi, hi)};
            lo = ir_select(g, span.is_gap, gap.lo, tile.lo);
            hi = ir_select(g, span.is_gap, gap.hi, tile.hi);
        }
        step_restrict(c, t->r->leaves.items[k].work, dim->along.places[k], lo, hi);
    }
}

static step *nest(call *c, const steps *repeats, step *inner)
{
    for (int k = repeats->count - 1; k >= 0; k--) {
        list_push(c->pool, &repeats->items[k]->body, inner);
        inner = repeats->items[k];
    }
    return inner;
}

step *repeat_tile_stencil(const region *r)
{
    call *c = r->c;
    if (r->operations < LEAST_OPERATIONS || call_estimate_points(c, r->rounds.items, 1) < FEWEST_ROUNDS)
        return NULL;
    tiled_dimensions dims = find_dimensions(r);
    tiler t = {r, r->members.items[0],
               .size = !dims.count ? 0 : (c->style == STYLE_GPU ? size_for_gpu : size_for_cpu)(r, &dims)};
    if (t.size < 1 || t.size * r->leaves.count < FEWEST_ROUNDS)
        return NULL;
    double block_count = call_estimate_points(c, r->rounds.items, 1) / (double)t.size;
    if (c->style == STYLE_CPU && block_count > FEW_BLOCKS && r->operations < block_count * LEAST_CPU_BLOCK_OPERATIONS)
        return NULL;
    list_each (dim, dims) {
        int64_t narrowest = c->style == STYLE_GPU ? dim->tile : 2 * t.size * dim->slope + 1;
        if (dim->period && dim->is_split &&
            !call_assume(c, ir_le(c->graph, ir_index(c->graph, narrowest), dim->period)))
            return NULL;
    }
    step *blocks = repeat_strip_mine(c, t.rounds, t.size, NULL);
    t.sides = arena_array(c->pool, steps, r->leaves.count);
    list_each (dim, dims)
        cut_dimension(&t, dim);
    for (int k = 0; k < r->leaves.count; k++)
        t.rounds->body.items[k] = nest(c, &t.sides[k], t.rounds->body.items[k]);
    step *launch = nest(c, &t.boxes, t.rounds);
    launch->lines = t.tiles;
    launch->is_one_launch = launch->has_tiles = launch->takes_groups = true;
    list_push(c->pool, &blocks->body, nest(c, &t.phases, launch));
    call_explain(c, "line %d repeats a stencil, so its tiles take %d rounds at a time", launch->line, (int)t.size);
    return blocks;
}
