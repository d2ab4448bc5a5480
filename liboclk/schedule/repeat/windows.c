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
 */
#include "schedule/repeat/repeat.h"

#include <string.h>

enum { CHUNK = 16, WIDEST_HALO = 4 };

typedef struct window {
    region_access first; /* the others differ from it by a constant along `axis` */
    int axis, direction;
    int64_t least, most;               /* of those constants */
    int64_t least_stored, most_stored; /* the same for the stores, if any */
    bool is_stored, is_irregular;
} window;

typedef LIST(window) windows;

static window open_window(const repeat_plan *plan, ir_node *round, const region_access *access)
{
    call *c = plan->c;
    ir_node *line = plan->launch->lines.items->index;
    window opened = {.first = *access, .axis = -1};
    bool has_line = false;
    for (int axis = 0; axis < access->array->rank; axis++) {
        ir_node *subscript = access->subscripts[axis];
        int64_t factor = index_factor(c, subscript, round);
        bool is_swept = (factor == 1 || factor == -1) && ir_is_int(access->array->strides[axis], 1) &&
                        !ir_depends(c->graph, subscript, line);
        opened.is_irregular |= !call_is_uniform(c, subscript) || ir_is_wild(subscript) ||
                               (!is_swept && ir_depends(c->graph, subscript, round)) ||
                               ir_depends(c->graph, subscript, plan->owner);
        has_line |= index_factor(c, subscript, line) == 1;
        opened.axis = is_swept ? axis : opened.axis;
        opened.direction = is_swept ? (int)factor : opened.direction;
    }
    opened.is_irregular |= opened.axis < 0 || !has_line;
    return opened;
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
            while (at < all.count && all.items[at].first.array != access->array)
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

static step *move_window(const repeat_plan *plan, const step *repeat, const window *each, const step_array *local,
                         bool is_back)
{
    call *c = plan->c;
    ir_graph *g = c->graph;
    const ir_range *rounds = repeat->ranges.items, *lines = plan->launch->lines.items;
    int64_t least = is_back ? each->least_stored : each->least, most = is_back ? each->most_stored : each->most;
    step *copy = step_beside(c, repeat, NULL);
    ir_range rows = step_range(c, "row", ir_index(g, 0), local->extents[0]);
    ir_range columns =
        step_range(c, "column", ir_index(g, 0), ir_plus(g, ir_sub(g, rounds->hi, rounds->lo), most - least));
    list_push(c->pool, &copy->ranges, rows);
    list_push(c->pool, &copy->ranges, columns);
    ir_node *line = ir_add(g, plan->group_line, rows.index), *far[IR_MAX_RANK] = {0};
    ir_node *near[IR_MAX_RANK] = {rows.index, ir_plus(g, columns.index, least - each->least)};
    for (int axis = 0; axis < each->first.array->rank; axis++)
        far[axis] = ir_replace(g, each->first.subscripts[axis], lines->index, line);
    far[each->axis] = ir_plus(g, ir_add(g, chunk_start(c, each, rounds), columns.index), least);
    step_store store = {is_back ? each->first.array : local,
                        .value = step_read(c, is_back ? local : each->first.array, is_back ? near : far)};
    memcpy(store.subscripts, is_back ? far : near, sizeof far);
    list_push(c->pool, &copy->stores, store);
    copy->condition = ir_lt(g, line, lines->hi);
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
            if ((*read)->ref != array)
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

static void add_windows(repeat_plan *plan, step *repeat, int group, int64_t *bytes)
{
    call *c = plan->c;
    windows all =
        call_estimate_points(c, repeat->ranges.items, 1) >= 2 * CHUNK ? find_windows(plan, repeat) : (windows){0};
    step *inner = step_copy(c, repeat), *chunks = NULL;
    steps after = {0};
    list_each (inner_work, repeat->body)
        if ((*inner_work)->kind == IR_REPEAT)
            add_windows(plan, *inner_work, group, bytes);
    list_each (each, all) {
        const step_array *array = each->first.array;
        int64_t width = (CHUNK + each->most - each->least) | 1; /* an odd width spreads the rows over the banks */
        int64_t size = group * width * ir_type_bytes(array->type);
        if (each->is_irregular || size > *bytes)
            continue;
        *bytes -= size;
        chunks = chunks ? chunks : repeat_strip_mine(c, inner, CHUNK);
        step_array *local = step_array_create(c, arena_format(c->pool, "%s_window", array->name), array->type,
                                              (ir_node *[]){ir_index(c->graph, group), ir_index(c->graph, width)}, 2);
        local->offset = ir_index(c->graph, 0);
        list_push(c->pool, &plan->windows, local);
        list_push(c->pool, &chunks->body, move_window(plan, inner, each, local, false));
        if (each->is_stored)
            list_push(c->pool, &after, move_window(plan, inner, each, local, true));
        look_through(plan, inner, each, local);
        call_explain(c, "  the rows of %s pass through local memory", array->name);
    }
    if (!chunks)
        return;
    list_push(c->pool, &chunks->body, inner);
    list_each (copy, after)
        list_push(c->pool, &chunks->body, *copy);
    repeat->ranges = chunks->ranges;
    repeat->body = chunks->body;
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
    int64_t bytes = c->target->local_bytes;
    if (plan->launch->lines.count != 1 || plan->launch->has_tiles || group == 1 || has_a_while(plan->launch))
        return;
    plan->item = repeat_range(c, "item", ir_index(c->graph, 0), ir_index(c->graph, group)).index;
    plan->group_line = repeat_range(c, "first", plan->launch->lines.items->lo, plan->launch->lines.items->hi).index;
    add_windows(plan, plan->launch, group, &bytes);
}
