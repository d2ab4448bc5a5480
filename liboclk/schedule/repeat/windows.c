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
 * A CPU's cache does that by itself, unless the rows are a large power of two apart and so compete for a few sets.
 *
 * The small matrices of a batch go to their stages and back in the same way. */
#include "schedule/repeat/repeat.h"

#include <string.h>

enum {
    GPU_CHUNK = 16,
    COPIED_CHUNK = 32,
    CPU_CHUNK = 64,
    WIDEST_HALO = 4,
    CPU_WINDOW_BYTES = 32 << 10,
    COLLIDING_BYTES = 1024
};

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
static const step_array *find_room(repeat_plan *plan, const step_array *array, int64_t width, int group,
                                   const taken_windows *taken)
{
    call *c = plan->c;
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
        const step_array *local = each->is_irregular ? NULL : find_room(plan, each->first.array, width, group, &taken);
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

/* Puts the ranges of a stage's copy in the order of the array's memory. Returns whether a window would help it. */
static bool order_copy(repeat_plan *plan, step *copy, const step_array *array, ir_node *const *subscripts)
{
    call *c = plan->c;
    const ir_ranges *lines = &plan->launch->lines;
    ir_node *offset = step_flat_store(c, array, subscripts, NULL).offset;
    double points = call_estimate_points(c, copy->ranges.items, copy->ranges.count);
    if (points <= 2 || points > MOST_WINDOWED_POINTS ||
        call_estimate_stride(c, offset, lines->items[lines->count - 1].index) <= 2)
        return false;
    int64_t *strides = arena_array(c->pool, int64_t, copy->ranges.count);
    list_each (range, copy->ranges) {
        range->hi = stages_constant_if_small(plan, range->hi);
        strides[range - copy->ranges.items] = call_estimate_stride(c, offset, range->index);
    }
    ranges_sort_by_falling_keys(&copy->ranges, strides);
    return true;
}

/* The half of a chunk's copy that is between the window and the array, or else between the window and the stage. */
static step *half_of_copy(const repeat_plan *plan, const step *whole, const step_array *local, ir_node *first,
                          ir_node *length, bool is_far)
{
    call *c = plan->c;
    ir_graph *g = c->graph;
    step *half = step_copy(c, whole);
    ir_range rows = step_range(c, "row", ir_index(g, 0), plan->window_rows);
    ir_range columns = step_range(c, "column", ir_index(g, 0), length);
    ir_map moved = {.pool = c->pool};
    ir_node *rest = ir_add(g, first, columns.index);
    for (int k = whole->ranges.count - 1; k >= 0; k--) {
        ir_map_put(&moved, whole->ranges.items[k].index, ir_mod(g, rest, whole->ranges.items[k].hi));
        rest = ir_floordiv(g, rest, whole->ranges.items[k].hi);
    }
    ir_node *has_line = is_far ? lines_of_row(plan, rows.index, &moved) : ir_bool(g, true);
    half->ranges = (ir_ranges){0};
    step_substitute(c, half, &moved);
    half->condition = has_line;
    half->takes_groups = is_far;
    if (is_far)
        list_push(c->pool, &half->ranges, rows);
    list_push(c->pool, &half->ranges, columns);
    ir_node *near[] = {is_far ? rows.index : plan->item, columns.index};
    step_store *store = half->stores.items;
    if (is_far == whole->fills_stage)
        *store = (step_store){local, {near[0], near[1]}, .value = store->value};
    else
        store->value = step_read(c, local, near);
    return half;
}

static void push_chunk(const repeat_plan *plan, const step *copy, const step_array *local, ir_node *number,
                       ir_node *points, steps *block)
{
    ir_graph *g = plan->c->graph;
    ir_node *first = ir_times(g, number, COPIED_CHUNK), *zero = ir_index(g, 0);
    ir_node *length = ir_max(g, ir_min(g, ir_sub(g, points, first), ir_index(g, COPIED_CHUNK)), zero);
    list_push(g->pool, block, half_of_copy(plan, copy, local, first, length, copy->fills_stage));
    list_push(g->pool, block, half_of_copy(plan, copy, local, first, length, !copy->fills_stage));
}

/* Where the size is constant each chunk has steps of its own, so that a private stage keeps its constant subscripts. */
static void push_copy_through_window(repeat_plan *plan, step *original, int group, steps *block)
{
    call *c = plan->c;
    ir_graph *g = c->graph;
    step *copy = step_copy(c, original);
    const step_store *store = copy->stores.items;
    const step_array *array = copy->fills_stage ? store->value->ref : store->array;
    bool helps = order_copy(plan, copy, array, copy->fills_stage ? store->value->args : store->subscripts);
    ir_node *points = ranges_points(g, copy->ranges.items, copy->ranges.count);
    int64_t width = clamp(points->range.max, 1, COPIED_CHUNK) | 1;
    const step_array *local = helps ? find_room(plan, array, width, group, &(taken_windows){0}) : NULL;
    if (!local) {
        list_push(c->pool, block, original);
    } else if (points->op == IR_CONST) {
        for (int64_t number = 0; number * COPIED_CHUNK < points->value.i; number++)
            push_chunk(plan, copy, local, ir_index(g, number), points, block);
    } else {
        points = ir_min(g, points, ir_index(g, IR_MAX_EXTENT));
        ir_range chunks = repeat_range(c, "chunk", ir_index(g, 0), ir_ceildiv(g, points, ir_index(g, COPIED_CHUNK)));
        list_push(c->pool, block, repeat_around(c, copy, NULL, chunks, NULL));
        push_chunk(plan, copy, local, chunks.index, points, &block->items[block->count - 1]->body);
    }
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
    steps body = {0};
    list_each (work, plan->launch->body) {
        if (is_gpu && ((*work)->fills_stage || (*work)->empties_stage))
            push_copy_through_window(plan, *work, group, &body);
        else
            list_push(c->pool, &body, *work);
    }
    plan->launch->body = body;
}
