/* A wavefront computes one diagonal of a table in each round, from the diagonals near it. Call a point's row i, and its
 * column v = round - skew * i. If no dependence goes back in either, the table can be cut into rectangles, of which
 * each diagonal is one launch. A GPU's group takes a rectangle diagonal by diagonal. A CPU takes it row by row, which
 * is contiguous, and keeps the last result in a register:
 *
 *     repeat w in W { h[i, w - i] = f(h[i - 1, w - i], h[i, w - i - 1]) for i in ...; }
 *     for each tile of a diagonal:
 *         repeat i in its rows { repeat v in its columns { h[i, v] = f(h[i - 1, v], h[i, v - 1]); } }
 */
#include "transform/repeat/region.h"

enum {
    LEAST_POINTS = 1 << 12,
    TILES_FOR_EACH_UNIT = 4, /* along each side */
    SMALLEST_CPU_TILE = 192,
    GPU_TILE = 64,
    MOST_CLAUSES = 32
};

typedef struct wavefront {
    const region *r;
    call *c;
    ir_node *round;
    steps leaves; /* copies, each over the one range `rows` */
    ir_range rows;
    int64_t skew;
} wavefront;

/* Lowers the skew to what the two accesses allow, or to -1. Points of one row keep their order. */
static void allow(wavefront *w, const region_access *store, const region_access *other)
{
    access_distance found = distance_between(w->c, store, other, w->round, w->rows.index);
    int64_t rounds = found.first, rows = found.second;
    if (found.kind == DISTANCE_UNKNOWN || (rows && (rounds == 0 || (rounds < 0) != (rows < 0))))
        w->skew = -1;
    else if (rows && rounds / rows < w->skew)
        w->skew = rounds / rows;
}

/* Rows are counted by this axis of the first target, upwards or downwards. */
static bool find_skew(wavefront *w, int axis, int sign)
{
    call *c = w->c;
    const step *first = w->r->leaves.items->work;
    ir_node *position = ir_times(c->graph, first->stores.items->subscripts[axis], sign),
            *index = first->ranges.items->index;
    int64_t factor = index_factor(c, position, index);
    if ((factor != 1 && factor != -1) ||
        !call_is_uniform(c, ir_replace(c->graph, position, index, ir_index(c->graph, 0))))
        return false;
    region_accesses accesses = {0};
    w->leaves = (steps){0};
    list_each (leaf, w->r->leaves) {
        step *work = step_copy(c, leaf->work);
        ir_node *own = work->ranges.items->index;
        own = step_restrict(c, work, (placement){ir_replace(c->graph, position, index, own), own}, NULL, NULL).index;
        w->rows = w->leaves.count ? w->rows : *work->ranges.items;
        step_replace(c, work, own, w->rows.index);
        *work->ranges.items = w->rows;
        list_push(c->pool, &w->leaves, work);
        region_accesses more = region_accesses_of(c, work);
        list_each (access, more)
            list_push(c->pool, &accesses, *access);
    }
    w->skew = LARGEST_SKEW;
    list_each (store, accesses)
        list_each (other, accesses)
            if (!store->read && other->array == store->array && w->skew >= 0)
                allow(w, store, other);
    return w->skew > 0;
}

/* Appends indices that are all at least 0 just where `margin` is, with minima, maxima and quotients taken apart. */
static void add_margins(call *c, ir_node *margin, ir_nodes *margins)
{
    bool is_sum = margin->op == IR_LINEAR;
    for (int k = 0; k < (is_sum ? margin->arg_count : 1) && margins->count < MOST_CLAUSES; k++) {
        ir_node *term = is_sum ? margin->args[k] : margin;
        int64_t factor = is_sum ? margin->factors[k] : 1;
        if (term->op == IR_FLOORDIV && (factor == 1 || factor == -1) && term->args[1]->op == IR_CONST &&
            term->args[1]->value.i > 1 && term->args[1]->value.i <= LARGEST_SKEW) {
            int64_t divisor = term->args[1]->value.i;
            ir_node *rest = ir_times(c->graph, ir_sub(c->graph, margin, ir_times(c->graph, term, factor)), divisor);
            ir_node *scaled = ir_add(c->graph, rest, ir_times(c->graph, term->args[0], factor));
            add_margins(c, ir_plus(c->graph, scaled, factor > 0 ? 0 : divisor - 1), margins);
            return;
        }
        if (term->op != (factor > 0 ? IR_MIN : IR_MAX))
            continue;
        for (int side = 0; side < 2; side++)
            add_margins(c,
                        ir_add(c->graph, margin, ir_times(c->graph, ir_sub(c->graph, term->args[side], term), factor)),
                        margins);
        return;
    }
    list_push(c->pool, margins, margin);
}

/* Narrows the range if the margin is linear in its index, by 1 or -1. */
static bool narrow(call *c, ir_range *range, ir_node *margin)
{
    ir_graph *g = c->graph;
    int64_t factor = index_factor(c, margin, range->index);
    if (factor != 1 && factor != -1)
        return false;
    ir_node *rest = ir_replace(g, margin, range->index, ir_index(g, 0));
    if (factor > 0)
        range->lo = range->lo ? ir_max(g, range->lo, ir_times(g, rest, -1)) : ir_times(g, rest, -1);
    else
        range->hi = range->hi ? ir_min(g, range->hi, ir_plus(g, rest, 1)) : ir_plus(g, rest, 1);
    return true;
}

/* The table: its rows, the columns of a row, and what else a point must meet. */
typedef struct table {
    ir_range rows, columns;
    ir_node *condition;
} table;

static table find_table(const wavefront *w, int axis, int sign)
{
    call *c = w->c;
    ir_graph *g = c->graph;
    const ir_range *rounds = w->r->rounds.items;
    ir_node *column = ir_index_var(g, "column", (ir_interval){-IR_MAX_EXTENT * 16, IR_MAX_EXTENT * 16}, 1);
    ir_node *row = ir_index_var(g, "row", (ir_interval){-IR_MAX_EXTENT * 2, IR_MAX_EXTENT * 2}, 1);
    ir_node *round = ir_add(g, column, ir_times(g, row, w->skew));
    ir_nodes margins = {0};
    add_margins(c, ir_sub(g, round, rounds->lo), &margins);
    add_margins(c, ir_sub(g, ir_plus(g, rounds->hi, -1), round), &margins);
    add_margins(c, ir_sub(g, row, ir_replace(g, w->rows.lo, w->round, round)), &margins);
    add_margins(c, ir_sub(g, ir_plus(g, ir_replace(g, w->rows.hi, w->round, round), -1), row), &margins);
    const step *only = w->leaves.count == 1 && w->leaves.items[0]->stores.count == 1 ? w->leaves.items[0] : NULL;
    if (only) { /* a point outside the target does nothing */
        ir_node *subscript = ir_times(g, row, sign);
        add_margins(c, subscript, &margins);
        add_margins(c, ir_sub(g, ir_plus(g, only->stores.items->array->extents[axis], -1), subscript), &margins);
    }
    table found = {{.index = row}, {.index = column}, ir_bool(g, true)};
    list_each (margin, margins)
        if (!narrow(c, ir_depends(g, *margin, column) ? &found.columns : &found.rows, *margin))
            found.condition = ir_and(g, found.condition, ir_le(g, ir_index(g, 0), *margin));
    return found;
}

static step *rows_of_tile(const wavefront *w, const table *whole, const ir_range *tile)
{
    call *c = w->c;
    ir_graph *g = c->graph;
    ir_range rows = repeat_range(c, w->rows.index->name, ir_max(g, whole->rows.lo, tile[0].lo),
                                 ir_min(g, whole->rows.hi, tile[0].hi));
    ir_map moved = {.pool = c->pool};
    ir_map_put(&moved, whole->rows.index, rows.index);
    ir_range columns = repeat_range(c, "column", ir_max(g, ir_substitute(g, whole->columns.lo, &moved), tile[1].lo),
                                    ir_min(g, ir_substitute(g, whole->columns.hi, &moved), tile[1].hi));
    ir_map_put(&moved, whole->columns.index, columns.index);
    ir_map_put(&moved, w->rows.index, rows.index);
    ir_map_put(&moved, w->round, ir_add(g, columns.index, ir_times(g, rows.index, w->skew)));
    step *row = repeat_around(c, w->r->members.items[0], NULL, columns, NULL);
    row->body = w->leaves;
    list_each (work, row->body) {
        (*work)->ranges.count = 0;
        (*work)->condition = ir_and(g, (*work)->condition, whole->condition);
        step_substitute(c, *work, &moved);
    }
    return repeat_around(c, row, NULL, rows, row);
}

static step *diagonals_of_tile(const wavefront *w, const ir_range *tile)
{
    call *c = w->c;
    ir_graph *g = c->graph;
    ir_range rounds = *w->r->rounds.items;
    ir_node *skew = ir_index(g, w->skew);
    rounds.lo = ir_max(g, rounds.lo, ir_add(g, tile[1].lo, ir_mul(g, tile[0].lo, skew)));
    rounds.hi = ir_min(g, rounds.hi, ir_add(g, tile[1].hi, ir_mul(g, ir_plus(g, tile[0].hi, -1), skew)));
    ir_node *lo = ir_max(g, tile[0].lo, ir_plus(g, ir_floordiv(g, ir_sub(g, w->round, tile[1].hi), skew), 1));
    ir_node *hi = ir_min(g, tile[0].hi, ir_plus(g, ir_floordiv(g, ir_sub(g, w->round, tile[1].lo), skew), 1));
    step *repeat = repeat_around(c, w->r->members.items[0], NULL, rounds, NULL);
    repeat->body = w->leaves;
    list_each (work, repeat->body)
        step_restrict(c, *work, (placement){w->rows.index, w->rows.index}, lo, hi);
    return repeat;
}

static step *cut(const wavefront *w, const table *whole)
{
    call *c = w->c;
    ir_graph *g = c->graph;
    ir_ranges rows = {(ir_range[]){whole->rows}, 1, 0};
    if (!whole->rows.lo || !whole->rows.hi || !whole->columns.lo || !whole->columns.hi)
        return NULL;
    ir_range sides[] = {
        whole->rows,
        {NULL, step_bound(c, whole->columns.lo, &rows, false), step_bound(c, whole->columns.hi, &rows, true)}};
    if (!sides[1].lo || !sides[1].hi ||
        call_estimate_points(c, sides, 2) * (double)w->leaves.count > 16 * w->r->operations)
        return NULL; /* the table is mostly empty, as around a narrow band */
    ir_node *zero = ir_index(g, 0), *widths[2], *counts[2];
    for (int k = 0; k < 2; k++) {
        ir_node *extent = ir_max(g, ir_sub(g, sides[k].hi, sides[k].lo), zero);
        ir_node *share = ir_ceildiv(g, extent, ir_index(g, TILES_FOR_EACH_UNIT * c->target->compute_units));
        widths[k] = c->style == STYLE_GPU ? ir_index(g, GPU_TILE) : ir_max(g, share, ir_index(g, SMALLEST_CPU_TILE));
        counts[k] = ir_ceildiv(g, extent, widths[k]);
    }
    ir_range diagonals = repeat_range(c, "diagonal", zero, ir_plus(g, ir_add(g, counts[0], counts[1]), -1));
    ir_node *next = ir_plus(g, diagonals.index, 1);
    ir_range tiles = repeat_range(c, "tile", ir_max(g, ir_sub(g, next, counts[1]), zero), ir_min(g, next, counts[0]));
    ir_node *places[] = {tiles.index, ir_sub(g, diagonals.index, tiles.index)};
    for (int k = 0; k < 2; k++) {
        sides[k].lo = ir_add(g, sides[k].lo, ir_mul(g, places[k], widths[k]));
        sides[k].hi = ir_add(g, sides[k].lo, widths[k]);
    }
    step *launch = c->style == STYLE_GPU ? diagonals_of_tile(w, sides) : rows_of_tile(w, whole, sides);
    list_push(c->pool, &launch->lines, tiles);
    launch->is_one_launch = launch->has_tiles = true;
    launch->takes_groups = c->style == STYLE_GPU;
    call_explain(c, "line %d repeats a wavefront, so each diagonal of tiles is one launch", launch->line);
    return repeat_around(c, launch, NULL, diagonals, launch);
}

step *repeat_tile_wavefront(const region *r)
{
    call *c = r->c;
    const step *first = r->leaves.items->work;
    if (r->operations < LEAST_POINTS)
        return NULL;
    list_each (leaf, r->leaves) {
        const step *work = leaf->work;
        if (work->ranges.count != 1 || !step_range_is_plain(c, work->ranges.items) || work->update ||
            work->may_collide || work->ranges.items->hi != first->ranges.items->hi ||
            (c->style == STYLE_GPU && !step_suits_a_group(c, leaf->work, 1)))
            return NULL;
    }
    const step_array *target = first->stores.items->array;
    ir_node *offset = step_flat_store(c, target, first->stores.items->subscripts, NULL).offset;
    if (call_estimate_stride(c, offset, first->ranges.items->index) == 1)
        return NULL; /* its rounds are rows already, and run in vectors */
    wavefront w = {r, c, .round = r->rounds.items->index};
    for (int is_contiguous = 0; is_contiguous < 2; is_contiguous++) {
        for (int k = 0; k < 2 * target->rank; k++) {
            int axis = k / 2, sign = k % 2 ? -1 : 1;
            if (ir_is_int(target->strides[axis], 1) != is_contiguous || !find_skew(&w, axis, sign))
                continue;
            table whole = find_table(&w, axis, sign);
            return cut(&w, &whole);
        }
    }
    return NULL;
}
