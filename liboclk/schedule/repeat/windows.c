/* When each item sweeps a row of its own, a warp's accesses are a row apart, and each touches a sector for one element.
 * So the rounds are cut into chunks, and the group moves each chunk of its rows through local memory, along the rows:
 *
 *     repeat k in N { x[s, k] = x[s, k - 1] * a[s, k]; }
 *
 *     repeat each chunk k0..k1 {
 *         together: (x_window[r, c], a_window[r, c]) = (x[first + r, k0 - 1 + c], a[first + r, k0 + c]);
 *         repeat k in k0..k1 { x_window[item, k - k0 + 1] = x_window[item, k - k0] * a_window[item, k - k0]; }
 *         together: x[first + r, k0 + c] = x_window[r, c + 1];
 *     }
 *
 * A CPU's cache does that by itself, unless the rows are a large power of two apart and so compete for a few sets. */
#include "schedule/repeat/repeat.h"

#include <string.h>

enum { GPU_CHUNK = 16, CPU_CHUNK = 64, WIDEST_HALO = 4, CPU_WINDOW_BYTES = 32 << 10, COLLIDING_BYTES = 1024 };

typedef struct window {
    region_access first; /* the others differ from it by a constant along `axis` */
    int axis, direction;
    int64_t least, most;               /* of those constants */
    int64_t least_stored, most_stored; /* the same for the stores, if any */
    bool is_stored, is_irregular;
} window;

typedef LIST(window) windows;
typedef LIST(const step_array *) taken_windows;

static bool rows_collide(call *c, const step_array *array, int axis)
{
    ir_graph *g = c->graph;
    ir_node *period = ir_index(g, COLLIDING_BYTES / ir_type_bytes(array->type));
    return call_is_fixed(c, array->strides[axis]) &&
           call_prefer(c, ir_eq(g, ir_mod(g, array->strides[axis], period), ir_index(g, 0)));
}

static window open_window(const repeat_plan *plan, ir_node *round, const region_access *access)
{
    call *c = plan->c;
    const ir_ranges *lines = &plan->launch->lines;
    ir_node *line = lines->items[lines->count - 1].index;
    window opened = {.first = *access, .axis = -1};
    bool has_line = false;
    for (int axis = 0; axis < access->array->rank; axis++) {
        ir_node *subscript = access->subscripts[axis];
        int64_t factor = index_factor(c, subscript, round);
        bool is_swept = (factor == 1 || factor == -1) && ir_is_int(access->array->strides[axis], 1) &&
                        !step_varies(c, subscript, lines->items, lines->count);
        opened.is_irregular |= !call_is_uniform(c, subscript) || ir_is_wild(subscript) ||
                               (!is_swept && ir_depends(c->graph, subscript, round)) ||
                               ir_depends(c->graph, subscript, plan->owner);
        has_line |=
            index_factor(c, subscript, line) == 1 && (c->style == STYLE_GPU || rows_collide(c, access->array, axis));
        opened.axis = is_swept ? axis : opened.axis;
        opened.direction = is_swept ? (int)factor : opened.direction;
    }
    opened.is_irregular |= opened.axis < 0 || !has_line;
    return opened;
}

/* Whether the access is in the window's rows. An array that is only read may have several windows. */
static bool is_in_rows(const step *repeat, const window *each, const step_array *array, ir_node *const *subscripts)
{
    if (array != each->first.array || step_writes(repeat, array))
        return array == each->first.array;
    for (int axis = 0; axis < array->rank; axis++)
        if (axis != each->axis && subscripts[axis] != each->first.subscripts[axis])
            return false;
    return true;
}

static void widen(call *c, window *found, const region_access *access)
{
    for (int axis = 0; axis < access->array->rank && !found->is_irregular; axis++) {
        ir_node *gap = ir_is_wild(access->subscripts[axis])
                           ? access->subscripts[axis]
                           : ir_sub(c->graph, access->subscripts[axis], found->first.subscripts[axis]);
        int64_t reach = axis == found->axis ? WIDEST_HALO : 0, at = gap->value.i;
        found->is_irregular = gap->op != IR_CONST || at < -reach || at > reach;
        if (axis != found->axis)
            continue;
        found->least = at < found->least ? at : found->least;
        found->most = at > found->most ? at : found->most;
        if (access->read)
            continue;
        found->least_stored = found->is_stored && found->least_stored < at ? found->least_stored : at;
        found->most_stored = found->is_stored && found->most_stored > at ? found->most_stored : at;
        found->is_stored = true;
    }
}

static windows find_windows(const repeat_plan *plan, const step *repeat)
{
    call *c = plan->c;
    windows all = {0};
    list_each (work, repeat->body) {
        if ((*work)->kind == IR_REPEAT || (*work)->ranges.count || repeat->test)
            return (windows){0};
        region_accesses accesses = region_accesses_of(c, *work);
        list_each (access, accesses) {
            int at = 0;
            while (at < all.count && !is_in_rows(repeat, &all.items[at], access->array, access->subscripts))
                at++;
            if (at == all.count) {
                list_push(c->pool, &all, open_window(plan, repeat->ranges.items->index, access));
                all.items[at].first.subscripts =
                    arena_copy(c->pool, access->subscripts, (size_t)access->array->rank, sizeof(ir_node *));
            }
            widen(c, &all.items[at], access);
        }
    }
    return all;
}

/* The lowest position along the row that the chunk's first access has. */
static ir_node *chunk_start(call *c, const window *each, const ir_range *rounds)
{
    ir_node *round = each->direction > 0 ? rounds->lo : ir_plus(c->graph, rounds->hi, -1);
    return ir_replace(c->graph, each->first.subscripts[each->axis], rounds->index, round);
}

/* How far into a chunk the sweep starts, if chunks are to begin at multiples of their length along the row. */
static ir_node *rounds_into_chunk(call *c, const window *each, const ir_range *rounds, int chunk)
{
    ir_graph *g = c->graph;
    ir_node *start = ir_replace(g, each->first.subscripts[each->axis], rounds->index, rounds->lo);
    return ir_mod(g, each->direction > 0 ? start : ir_sub(g, ir_index(g, -1), start), ir_index(g, chunk));
}

/* Puts in `moved` the lines that a row of the windows has, and returns whether there are any such. A GPU's items count
 * through all the launch's lines, and a CPU's lanes through the last. */
static ir_node *lines_of_row(const repeat_plan *plan, ir_node *row, ir_map *moved)
{
    ir_graph *g = plan->c->graph;
    const ir_ranges *lines = &plan->launch->lines;
    ir_node *rest = ir_add(g, plan->group_line, row), *zero = ir_index(g, 0);
    const ir_range *line = &lines->items[lines->count - 1];
    for (; plan->c->style == STYLE_GPU && line > lines->items; line--) {
        ir_node *count = ir_max(g, ir_sub(g, line->hi, line->lo), ir_index(g, 1));
        ir_map_put(moved, line->index, ir_add(g, line->lo, ir_mod(g, rest, count)));
        rest = ir_floordiv(g, rest, count);
    }
    rest = ir_add(g, rest, plan->c->style == STYLE_GPU ? line->lo : zero);
    ir_map_put(moved, line->index, rest);
    return ir_lt(g, rest, line->hi);
}

static step *move_window(const repeat_plan *plan, const step *repeat, const window *each, const step_array *local,
                         bool is_back)
{
    call *c = plan->c;
    ir_graph *g = c->graph;
    const ir_range *rounds = repeat->ranges.items;
    int64_t least = is_back ? each->least_stored : each->least, most = is_back ? each->most_stored : each->most;
    step *copy = step_beside(c, repeat, NULL);
    ir_range rows = step_range(c, "row", ir_index(g, 0), plan->window_rows);
    ir_range columns =
        step_range(c, "column", ir_index(g, 0), ir_plus(g, ir_sub(g, rounds->hi, rounds->lo), most - least));
    list_push(c->pool, &copy->ranges, rows);
    list_push(c->pool, &copy->ranges, columns);
    ir_map moved = {.pool = c->pool};
    copy->condition = lines_of_row(plan, rows.index, &moved);
    ir_node *far[IR_MAX_RANK] = {0};
    ir_node *near[IR_MAX_RANK] = {rows.index, ir_plus(g, columns.index, least - each->least)};
    for (int axis = 0; axis < each->first.array->rank; axis++)
        far[axis] = ir_substitute(g, each->first.subscripts[axis], &moved);
    far[each->axis] = ir_plus(g, ir_add(g, chunk_start(c, each, rounds), columns.index), least);
    step_store store = {is_back ? each->first.array : local,
                        .value = step_read(c, is_back ? local : each->first.array, is_back ? near : far)};
    memcpy(store.subscripts, is_back ? far : near, sizeof far);
    list_push(c->pool, &copy->stores, store);
    copy->takes_groups = true;
    return copy;
}

/* A store outside the array stays in the window, so a read there must still give 0. */
static void look_through(const repeat_plan *plan, const step *repeat, const window *each, const step_array *local)
{
    call *c = plan->c;
    ir_graph *g = c->graph;
    const step_array *array = each->first.array;
    ir_node *start = ir_plus(g, chunk_start(c, each, repeat->ranges.items), each->least);
    list_each (work, repeat->body) {
        ir_map moved = {.pool = c->pool};
        ir_nodes reads = step_all_reads(c, *work);
        list_each (read, reads) {
            if (each->is_stored ? (*read)->ref != array : !is_in_rows(repeat, each, (*read)->ref, (*read)->args))
                continue;
            ir_node *value =
                step_read(c, local, (ir_node *[]){plan->item, ir_sub(g, (*read)->args[each->axis], start)});
            ir_node *inside = each->is_stored ? step_array_contains(c, array, (*read)->args) : ir_bool(g, true);
            ir_map_put(&moved, *read, ir_select(g, inside, value, ir_const(g, array->type, (ir_value){0})));
        }
        step_substitute(c, *work, &moved);
        list_each (store, (*work)->stores)
            if (store->array == array)
                *store = (step_store){
                    local, {plan->item, ir_sub(g, store->subscripts[each->axis], start)}, .value = store->value};
    }
}

/* A window that an earlier sweep has left, or else a new one; NULL if there is no room. */
static const step_array *find_room(repeat_plan *plan, const window *each, int64_t width, int group,
                                   const taken_windows *taken)
{
    call *c = plan->c;
    const step_array *array = each->first.array;
    int64_t bytes = group * width * ir_type_bytes(array->type);
    list_each (known, plan->windows) {
        bool fits = (*known)->type == array->type && (*known)->extents[1]->value.i >= width;
        list_each (other, *taken)
            fits &= *other != *known;
        if (fits)
            return *known;
        bytes += step_array_elements(c->graph, *known)->value.i * ir_type_bytes((*known)->type);
    }
    if (bytes > (c->style == STYLE_GPU ? c->target->local_bytes : CPU_WINDOW_BYTES))
        return NULL;
    step_array *local = step_array_create(c, arena_format(c->pool, "%s_window", array->name), array->type,
                                          (ir_node *[]){ir_index(c->graph, group), ir_index(c->graph, width)}, 2);
    local->offset = ir_index(c->graph, 0);
    list_push(c->pool, &plan->windows, local);
    return local;
}

/* A map along a row is a sweep too. A row of constant length may be in registers, and is left alone. */
static step *as_sweep(call *c, step *work)
{
    if (work->kind == IR_REPEAT || work->ranges.count != 1 || work->update || work->may_collide ||
        work->ranges.items->hi->op == IR_CONST || !call_is_uniform(c, work->ranges.items->lo) ||
        !call_is_uniform(c, work->ranges.items->hi))
        return work;
    const ir_range *row = work->ranges.items;
    step *point = step_copy(c, work);
    ir_range rounds = repeat_range(c, row->index->name, row->lo, row->hi);
    point->ranges.count = 0;
    step_replace(c, point, row->index, rounds.index);
    return repeat_around(c, work, NULL, rounds, point);
}

/* Returns whether the repeat itself has gained any. */
static bool add_windows(repeat_plan *plan, step *repeat, int group)
{
    call *c = plan->c;
    int chunk = c->style == STYLE_GPU ? GPU_CHUNK : CPU_CHUNK;
    const ir_range *rounds = repeat->ranges.items;
    const ir_ranges *lines = &plan->launch->lines;
    if (step_varies(c, rounds->lo, lines->items, lines->count) ||
        step_varies(c, rounds->hi, lines->items, lines->count))
        return false; /* the lines would differ in their chunks */
    windows all = call_estimate_points(c, rounds, 1) >= 2 * chunk ? find_windows(plan, repeat) : (windows){0};
    list_each (member, repeat->body) {
        step *sweep = as_sweep(c, *member);
        if (sweep->kind == IR_REPEAT && add_windows(plan, sweep, group))
            *member = sweep;
    }
    step *inner = step_copy(c, repeat), *chunks = NULL;
    steps after = {0};
    taken_windows taken = {0};
    list_each (each, all) {
        int64_t width = (chunk + each->most - each->least) | 1; /* an odd width spreads the rows over the banks */
        const step_array *local = each->is_irregular ? NULL : find_room(plan, each, width, group, &taken);
        if (!local)
            continue;
        list_push(c->pool, &taken, local);
        chunks = chunks ? chunks : repeat_strip_mine(c, inner, chunk, rounds_into_chunk(c, each, rounds, chunk));
        list_push(c->pool, &chunks->body, move_window(plan, inner, each, local, false));
        if (each->is_stored)
            list_push(c->pool, &after, move_window(plan, inner, each, local, true));
        look_through(plan, inner, each, local);
        call_explain(c, "  the rows of %s pass through %s memory", each->first.array->name,
                     c->style == STYLE_GPU ? "local" : "private");
    }
    if (!chunks)
        return false;
    list_push(c->pool, &chunks->body, inner);
    list_each (copy, after)
        list_push(c->pool, &chunks->body, *copy);
    repeat->ranges = chunks->ranges;
    repeat->body = chunks->body;
    return true;
}

static bool has_a_while(const step *repeat)
{
    bool found = repeat->test != NULL;
    list_each (inner, repeat->body)
        found = found || has_a_while(*inner);
    return found;
}

void windows_add(repeat_plan *plan, int group)
{
    call *c = plan->c;
    if (!plan->launch->lines.count || plan->launch->has_tiles || group == 1 || has_a_while(plan->launch))
        return;
    ir_node *zero = ir_index(c->graph, 0), *rows = ir_index(c->graph, group);
    bool is_gpu = c->style == STYLE_GPU;
    plan->item = is_gpu ? repeat_range(c, "item", zero, rows).index : plan->lane;
    plan->group_line =
        is_gpu ? repeat_range(c, "first", zero, ir_index(c->graph, IR_MAX_EXTENT)).index : plan->first_line;
    plan->window_rows = is_gpu ? rows : repeat_range(c, "rows", zero, ir_plus(c->graph, rows, 1)).index;
    add_windows(plan, plan->launch, group);
}
