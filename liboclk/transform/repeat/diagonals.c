/* Dynamic programs and Gauss-Seidel sweeps are parallel along the diagonals of their tables.
 *
 * A nest that takes a table point by point is skewed, which gives it the form that wavefront.c tiles:
 *
 *     repeat i in M { repeat j in N { h[i, j] = f(h[i - 1, j], h[i, j - 1]); } }
 *     repeat w in M + N - 1 { h[i, w - i] = f(h[i - 1, w - i], h[i, w - i - 1]) for i in ...; }
 *
 * A diagonal is strided, so it cannot fill a vector. Where the rounds go over a table many times, a CPU first copies it
 * so that each diagonal is a row. h[i, j] becomes h_skewed[i + j, i], and the rounds become plain maps. */
#include "transform/repeat/region.h"

#include <stdlib.h>

enum {
    SHORTEST_SIDE = 64,
    LEAST_REUSE = 32, /* operations for each element of the tables, which pay for their two copies */
    MOST_OBLONG = 4   /* the copy's size, over the table's */
};

/* The least skew under which every dependence goes to a later diagonal for each row that it crosses; 0 if there is
 * none. */
static int64_t least_skew(const region *r, ir_node *row, ir_node *column)
{
    call *c = r->c;
    region_accesses all = {0};
    list_each (leaf, r->leaves) {
        region_accesses own = region_accesses_of(c, leaf->work);
        list_each (access, own)
            list_push(c->pool, &all, *access);
    }
    int64_t skew = 1;
    list_each (store, all) {
        list_each (other, all) {
            if (store->read || other->array != store->array)
                continue;
            access_distance found = distance_between(c, store, other, row, column);
            if (found.kind != DISTANCE_CONSTANT)
                return 0;
            int64_t rows = llabs(found.first), back = found.first < 0 ? found.second : -found.second;
            while (rows && skew <= LARGEST_SKEW && (skew - 1) * rows < back)
                skew++;
        }
    }
    return skew <= LARGEST_SKEW ? skew : 0;
}

static bool is_table_of_points(const region *r)
{
    const step *outer = r->members.items[0];
    if (r->rounds.count != 2 || outer->body.count != 1 || outer->flags || outer->body.items[0]->flags ||
        !region_suits_one_launch(r, false))
        return false;
    list_each (range, r->rounds)
        if (ir_is_wild(range->lo) || ir_is_wild(range->hi) || region_varies(r, range->lo) ||
            region_varies(r, range->hi) || range->index->range.min < -IR_MAX_EXTENT ||
            range->index->range.max > IR_MAX_EXTENT || call_estimate_points(r->c, range, 1) < SHORTEST_SIDE)
            return false;
    list_each (leaf, r->leaves)
        if (leaf->work->ranges.count || leaf->work->update || step_nodes_of(r->c, leaf->work, IR_PART).count)
            return false;
    return true;
}

void repeat_take_diagonals(call *c, step *repeat, const ir_ranges *host_repeats)
{
    ir_graph *g = c->graph;
    region r = region_of(c, &repeat, 1, host_repeats);
    int64_t skew = is_table_of_points(&r) ? least_skew(&r, r.rounds.items[0].index, r.rounds.items[1].index) : 0;
    if (!skew)
        return;
    ir_range rows = r.rounds.items[0], columns = r.rounds.items[1];
    ir_range diagonals = repeat_range(c, "diagonal", ir_add(g, ir_times(g, rows.lo, skew), columns.lo),
                                      ir_add(g, ir_times(g, ir_plus(g, rows.hi, -1), skew), columns.hi));
    ir_node *ends[] = {columns.hi, columns.lo};
    for (int k = 0; k < 2; k++)
        ends[k] = ir_plus(g, ir_floordiv(g, ir_sub(g, diagonals.index, ends[k]), ir_index(g, skew)), 1);
    ir_node *lo = ir_max(g, rows.lo, ends[0]), *hi = ir_min(g, rows.hi, ends[1]);
    *repeat->ranges.items = diagonals;
    repeat->body = repeat->body.items[0]->body;
    repeat->is_recut = true;
    list_each (work, repeat->body) {
        ir_range points = range_of_length(c, rows.index->name, lo, hi);
        ir_node *row = ir_add(g, lo, points.index);
        ir_map moved = {.pool = c->pool};
        ir_map_put(&moved, rows.index, row);
        ir_map_put(&moved, columns.index, ir_sub(g, diagonals.index, ir_times(g, row, skew)));
        step_substitute(c, *work, &moved);
        list_push(c->pool, &(*work)->ranges, points);
        (*work)->is_recut = true;
    }
    call_explain(c, "line %d takes a table point by point, so it goes by diagonals instead", repeat->line);
}

/* The columns that the access moves for each row, as its step's one index grows; 0 unless that is a diagonal. */
static int64_t slope_of(call *c, const step *work, const region_access *access)
{
    if (work->ranges.count != 1 || access->array->rank != 2)
        return 0;
    int64_t rows = index_factor(c, access->subscripts[0], work->ranges.items->index);
    int64_t columns = index_factor(c, access->subscripts[1], work->ranges.items->index);
    return (rows == 1 || rows == -1) && columns >= -LARGEST_SKEW && columns <= LARGEST_SKEW ? rows * columns : 0;
}

/* The slope that all accesses to the array have; or 0. */
static int64_t common_slope(const region *r, const step_array *array)
{
    int64_t slope = 0;
    list_each (leaf, r->leaves) {
        region_accesses accesses = region_accesses_of(r->c, leaf->work);
        list_each (access, accesses) {
            if (access->array != array)
                continue;
            int64_t own = slope_of(r->c, leaf->work, access);
            if (!own || (slope && own != slope) || ir_is_wild(access->subscripts[0]) ||
                ir_is_wild(access->subscripts[1]) || leaf->work->update)
                return 0;
            slope = own;
        }
    }
    return slope;
}

typedef struct skewed {
    const step_array *table, *copy;
    int64_t slope;
} skewed;

/* Elements outside the table have places of their own, if any, which no read looks at. */
static void place_in_copy(call *c, const skewed *each, ir_node *const *subscripts, ir_node **place)
{
    ir_graph *g = c->graph;
    ir_node *row = subscripts[0];
    ir_node *rows_before = each->slope < 0 ? row : ir_sub(g, ir_plus(g, each->table->extents[0], -1), row);
    place[0] = ir_add(g, subscripts[1], ir_times(g, rows_before, llabs(each->slope)));
    place[1] = row;
}

static void use_copy(call *c, const skewed *each, step *work, bool reads, bool stores)
{
    ir_graph *g = c->graph;
    ir_map moved = {.pool = c->pool};
    ir_nodes all = reads ? step_all_reads(c, work) : (ir_nodes){0};
    list_each (read, all) {
        if ((*read)->ref != each->table)
            continue;
        ir_node *place[2];
        ir_node *at[] = {ir_substitute(g, (*read)->args[0], &moved), ir_substitute(g, (*read)->args[1], &moved)};
        place_in_copy(c, each, at, place);
        ir_map_put(&moved, *read,
                   ir_select(g, step_array_contains(c, each->table, at), step_read(c, each->copy, place),
                             ir_const(g, each->table->type, (ir_value){0})));
    }
    step_substitute(c, work, &moved);
    list_each (store, work->stores) {
        if (!stores || store->array != each->table)
            continue;
        place_in_copy(c, each, (ir_node *[]){store->subscripts[0], store->subscripts[1]}, store->subscripts);
        store->array = each->copy;
    }
    work->is_recut = true;
}

static step *copy_table(const region *r, const skewed *each, bool is_back)
{
    step *work = step_over_array(r->c, each->table, r->members.items[0], is_back ? "unskew" : "skew");
    work->stores.items->value = step_read(r->c, each->table, work->stores.items->subscripts);
    use_copy(r->c, each, work, is_back, !is_back);
    return work;
}

static void skew_table(const region *r, const step_array *table, steps *before, steps *after)
{
    call *c = r->c;
    skewed each = {table, .slope = common_slope(r, table)};
    if (!each.slope || table->is_let || table->is_empty || region_resizes(r, table))
        return;
    ir_node *extents[] = {ir_add(c->graph, table->extents[1], ir_times(c->graph, table->extents[0], llabs(each.slope))),
                          table->extents[0]};
    if (call_estimate(c, extents[1], 1) < SHORTEST_SIDE ||
        call_estimate(c, extents[0], 1) > MOST_OBLONG * call_estimate(c, table->extents[1], 1))
        return;
    each.copy = step_array_derive(c, table, "skewed", "the diagonals of", table->type, extents, 2);
    list_push(c->pool, before, copy_table(r, &each, false));
    if (region_writes(r, table))
        list_push(c->pool, after, copy_table(r, &each, true));
    list_each (leaf, r->leaves)
        use_copy(c, &each, leaf->work, true, true);
    call_explain(c, "line %d goes over the diagonals of %s often, so it works on a copy whose rows they are",
                 r->members.items[0]->line, table->name);
}

void repeat_skew_tables(const region *r, steps *before, steps *after)
{
    if (r->c->style != STYLE_CPU || !region_suits_one_launch(r, true))
        return;
    LIST(const step_array *) tables = {0};
    double elements = 0;
    list_each (leaf, r->leaves) {
        region_accesses accesses = region_accesses_of(r->c, leaf->work);
        list_each (access, accesses) {
            bool is_new = slope_of(r->c, leaf->work, access);
            list_each (table, tables)
                is_new &= *table != access->array;
            if (!is_new)
                continue;
            list_push(r->c->pool, &tables, access->array);
            elements += (double)call_estimate(r->c, step_array_elements(r->c->graph, access->array), 1);
        }
    }
    if (r->operations < LEAST_REUSE * elements)
        return;
    list_each (table, tables)
        skew_table(r, *table, before, after);
}
