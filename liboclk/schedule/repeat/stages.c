/* A stage holds one block's lines of an array, side by side, so that a vector's lanes or a warp's items are contiguous
 * and the next block finds the same memory in cache:
 *
 *     m[n, i, j]    becomes    m_stage[owner, i, j, lane]
 *
 * A small stage of constant size is private, and can stay in registers. An array that only this launch uses moves there
 * for good. Another is copied in and out, if the rounds go over it often enough to pay for that. On a GPU a
 * copy also coalesces the accesses to a batch of small matrices, however few they are: see windows.c. */
#include "schedule/repeat/repeat.h"

#include <math.h>
#include <string.h>

enum {
    LEAST_REUSE = 3,             /* accesses of each element that pay for its copies */
    LEAST_CONTIGUOUS_REUSE = 16, /* the same where the lines are side by side already, and only their rows are apart */
    LARGEST_SMALL_SIZE = 32,     /* such a size has a class of its own, so a constant for it costs no program */
    CPU_PRIVATE_BYTES = 16 << 10,
    GPU_PRIVATE_BYTES = 704
};

typedef struct staged {
    const step_array *array;
    ir_node *lines[IR_MAX_RANK]; /* the subscript of each axis that runs along the launch's lines */
    ir_node *extents[IR_MAX_RANK];
    double elements, touches; /* of one line */
    const step *last_reader;  /* the further reads of a single point are usually of registers */
    bool is_local, is_irregular;
    bool is_only_coalesced; /* the rounds do not reuse it */
    step_array *stage;
} staged;

typedef LIST(staged) staged_arrays;

static bool is_local(const step *launch, const step_array *array)
{
    list_each (local, launch->locals)
        if (*local == array)
            return true;
    return false;
}

/* Whether an axis has one element for each line: a line plus what the host knows. */
static bool runs_along_lines(const repeat_plan *plan, ir_node *subscript, const ir_range *line)
{
    call *c = plan->c;
    int64_t factor = index_factor(c, subscript, line->index);
    ir_node *rest = factor ? ir_replace(c->graph, subscript, line->index, ir_index(c->graph, 0)) : subscript;
    return factor == 1 && call_is_uniform(c, rest) &&
           !step_varies(c, rest, plan->launch->lines.items, plan->launch->lines.count);
}

/* Each of the launch's lines must have an axis, and the same subscript in every access. A step that runs for one line
 * alone names it by a constant, which is as good where the array is written, since the lines are independent. */
static void note_access(const repeat_plan *plan, const region *r, staged *found, const region_access *access)
{
    list_each (line, plan->launch->lines) {
        int axis = 0;
        while (axis < access->array->rank && !runs_along_lines(plan, access->subscripts[axis], line))
            axis++;
        if (axis == access->array->rank) {
            found->is_irregular = true;
            continue;
        }
        for (int other = 0; other < access->array->rank; other++)
            found->is_irregular |= found->lines[other] && ir_depends(r->c->graph, found->lines[other], line->index) &&
                                   (other != axis || found->lines[other] != access->subscripts[axis]);
        found->is_irregular |= region_varies(r, access->subscripts[axis]) && !found->is_local;
        found->lines[axis] = access->subscripts[axis];
    }
}

static bool gains_by_coalescing(const repeat_plan *plan, const staged *each)
{
    call *c = plan->c;
    bool is_apart = c->style == STYLE_GPU && each->elements > 2 && each->elements <= MOST_WINDOWED_POINTS &&
                    4 * each->touches >= each->elements;
    for (int axis = 0; axis < each->array->rank; axis++)
        is_apart &= each->lines[axis] ? call_estimate(c, each->array->strides[axis], 0) > 2
                                      : call_estimate(c, each->extents[axis], 1) <= LARGEST_SMALL_SIZE;
    return is_apart;
}

static staged_arrays survey(const repeat_plan *plan, bool copies)
{
    call *c = plan->c;
    region r = region_of(c, &plan->launch, 1, &plan->launch->host_repeats);
    double least_reuse = plan->kind == BLOCK_AS_RANGE ? LEAST_CONTIGUOUS_REUSE : LEAST_REUSE;
    staged_arrays all = {0}, chosen = {0};
    list_each (leaf, r.leaves) {
        step_nesting nesting = step_find_nesting(c, leaf->work);
        region_accesses accesses = region_accesses_of(c, leaf->work);
        list_each (access, accesses) {
            int at = 0;
            while (at < all.count && all.items[at].array != access->array)
                at++;
            if (at == all.count) {
                list_push(c->pool, &all, (staged){access->array, .is_local = is_local(plan->launch, access->array)});
                all.items[at].is_irregular = !leaf_box(&r, leaf, access->array, all.items[at].extents);
            }
            note_access(plan, &r, &all.items[at], access);
            ir_ranges around = access->read ? nesting_ranges_around(c, &nesting, access->read) : leaf->work->ranges;
            bool slides = access->read && !around.count && all.items[at].last_reader == leaf->work;
            all.items[at].touches += slides ? 0 : leaf->runs * call_estimate_points(c, around.items, around.count);
            all.items[at].last_reader = access->read ? leaf->work : NULL;
        }
    }
    list_each (each, all) {
        each->elements = 1;
        for (int axis = 0; axis < each->array->rank; axis++)
            each->elements *= each->lines[axis] ? 1 : (double)call_estimate(c, each->extents[axis], 1);
        bool is_reused = copies && plan->launch->lines.count && each->touches >= least_reuse * each->elements;
        if (each->is_irregular || each->array->rank + 2 > IR_MAX_RANK || each->array->is_empty)
            continue;
        if (each->is_local || is_reused)
            list_push(c->pool, &chosen, *each);
        else
            each->is_only_coalesced = copies && plan->launch->lines.count && gains_by_coalescing(plan, each);
    }
    list_each (each, all) /* these have the last claim on private memory */
        if (each->is_only_coalesced)
            list_push(c->pool, &chosen, *each);
    return chosen;
}

double stages_line_bytes(const repeat_plan *plan, bool copies)
{
    staged_arrays all = survey(plan, copies);
    double bytes = 0;
    list_each (each, all)
        bytes += each->is_only_coalesced ? 0 : each->elements * ir_type_bytes(each->array->type);
    return bytes;
}

ir_node *stages_constant_if_small(repeat_plan *plan, ir_node *extent)
{
    call *c = plan->c;
    ir_nodes sizes = nodes_of(c, extent, IR_VAR);
    list_each (size, sizes) {
        if (!call_is_fixed(c, *size) || call_estimate(c, *size, INT64_MAX) > LARGEST_SMALL_SIZE)
            continue;
        ir_node *value = ir_index(c->graph, call_value(c, *size));
        if (call_assume_equal(c, *size, value))
            ir_map_put(&plan->constants, *size, value);
    }
    return ir_substitute(c->graph, extent, &plan->constants);
}

/* A GPU's items own the stage's last axis, which keeps their accesses together. */
static int stage_place(const repeat_plan *plan, const staged *each, ir_node *const *own, ir_node *owner, ir_node *lane,
                       ir_node **place)
{
    bool owner_is_last = plan->c->style == STYLE_GPU && plan->items == 1;
    int rank = 0;
    if (!owner_is_last)
        place[rank++] = owner;
    for (int axis = 0; axis < each->array->rank; axis++)
        if (!each->lines[axis])
            place[rank++] = own[axis];
    place[rank++] = owner_is_last ? owner : lane;
    return rank;
}

static void create_stage(repeat_plan *plan, staged *each, ir_node *owners, int64_t *private_bytes)
{
    call *c = plan->c;
    ir_node *extents[IR_MAX_RANK], *one = ir_index(c->graph, 1), *block = ir_index(c->graph, plan->block);
    double bytes = (double)plan->block * ir_type_bytes(each->array->type);
    bool is_private = plan->items == 1 && each->elements * bytes <= (double)*private_bytes;
    for (int axis = 0; is_private && axis < each->array->rank; axis++) {
        if (each->lines[axis])
            continue;
        each->extents[axis] = stages_constant_if_small(plan, each->extents[axis]);
        is_private = each->extents[axis]->op == IR_CONST && each->extents[axis]->value.i > 0;
    }
    int rank = stage_place(plan, each, each->extents, is_private ? one : owners, block, extents);
    each->stage =
        step_array_create(c, arena_format(c->pool, "%s_stage", each->array->name), each->array->type, extents, rank);
    if (!is_private)
        return;
    *private_bytes -= (int64_t)(each->elements * bytes);
    each->stage->offset = ir_index(c->graph, 0);
    list_push(c->pool, &plan->private_stages, each->stage);
}

static void place_in_stage(const repeat_plan *plan, const staged *each, ir_node *const *subscripts, ir_node **place)
{
    ir_node *zero = ir_index(plan->c->graph, 0);
    stage_place(plan, each, subscripts, ir_is_int(each->stage->offset, 0) ? zero : plan->owner, plan->lane, place);
}

/* The stage's own bounds leave out only the axes that are as they were. */
static ir_node *read_stage(const repeat_plan *plan, const region_leaf *leaf, const staged *each,
                           ir_node *const *subscripts)
{
    call *c = plan->c;
    ir_graph *g = c->graph;
    ir_node *place[IR_MAX_RANK], *inside = ir_bool(g, true);
    place_in_stage(plan, each, subscripts, place);
    for (int axis = 0; axis < each->array->rank; axis++) {
        ir_node *extent = each->array->extents[axis];
        if (each->lines[axis] || ir_substitute(g, extent, (ir_map *)&plan->constants) !=
                                     ir_substitute(g, each->extents[axis], (ir_map *)&plan->constants))
            inside = ir_and(g, inside,
                            ir_and(g, ir_le(g, ir_index(g, 0), subscripts[axis]), ir_lt(g, subscripts[axis], extent)));
    }
    return ir_select(g, leaf_simplify(c, leaf, inside), step_read(c, each->stage, place),
                     ir_const(g, each->array->type, (ir_value){0}));
}

static void redirect(const repeat_plan *plan, const region_leaf *leaf, const staged *each)
{
    call *c = plan->c;
    ir_map moved = {.pool = c->pool};
    ir_nodes reads = step_all_reads(c, leaf->work);
    list_each (read, reads) {
        ir_node *subscripts[IR_MAX_RANK] = {0};
        for (int axis = 0; (*read)->ref == each->array && axis < (*read)->arg_count; axis++)
            subscripts[axis] = ir_substitute(c->graph, (*read)->args[axis], &moved);
        if ((*read)->ref == each->array)
            ir_map_put(&moved, *read, read_stage(plan, leaf, each, subscripts));
    }
    step_substitute(c, leaf->work, &moved);
    list_each (store, leaf->work->stores) {
        if (store->array != each->array)
            continue;
        step_store before = *store;
        memset(store->subscripts, 0, sizeof store->subscripts);
        place_in_stage(plan, each, before.subscripts, store->subscripts);
        store->array = each->stage;
    }
}

static step *copy_lines(const repeat_plan *plan, const staged *each, bool is_back)
{
    call *c = plan->c;
    step *copy = step_beside(c, plan->launch, NULL);
    copy->fills_stage = !is_back;
    copy->empties_stage = is_back;
    ir_node *own[IR_MAX_RANK] = {0}, *place[IR_MAX_RANK] = {0};
    for (int axis = 0; axis < each->array->rank; axis++) {
        ir_range range = step_range(c, "i", ir_index(c->graph, 0), each->array->extents[axis]);
        own[axis] = each->lines[axis] ? each->lines[axis] : range.index;
        if (!each->lines[axis])
            list_push(c->pool, &copy->ranges, range);
    }
    place_in_stage(plan, each, own, place);
    step_store store = {is_back ? each->array : each->stage,
                        .value = step_read(c, is_back ? each->stage : each->array, is_back ? place : own)};
    memcpy(store.subscripts, is_back ? own : place, sizeof own);
    list_push(c->pool, &copy->stores, store);
    return copy;
}

/* Whether the first step to use the array is a fill of all its lines. */
static bool starts_filled(const region *r, const step_array *array)
{
    list_each (leaf, r->leaves)
        if (step_writes(leaf->work, array) || step_reads(r->c, leaf->work, array))
            return leaf->work->kind == IR_FILL && leaf->repeats.count == r->host_repeats + 1 &&
                   ir_is_int(r->rounds.items->hi, 1) && ir_is_int(r->rounds.items->lo, 0);
    return false;
}

void stages_add(repeat_plan *plan, ir_node *owners, bool copies)
{
    call *c = plan->c;
    step *launch = plan->launch;
    staged_arrays all = survey(plan, copies);
    ir_ranges around = launch->host_repeats;
    around.capacity = 0;
    list_each (line, launch->lines)
        list_push(c->pool, &around, *line);
    region r = region_of(c, &launch, 1, &around);
    int64_t private_bytes = c->style == STYLE_GPU ? GPU_PRIVATE_BYTES : CPU_PRIVATE_BYTES;
    steps before = {0}, after = {0};
    list_each (each, all) {
        create_stage(plan, each, owners, &private_bytes);
        if (!each->is_local && !starts_filled(&r, each->array))
            list_push(c->pool, &before, copy_lines(plan, each, false));
        if (!each->is_local && step_writes(launch, each->array))
            list_push(c->pool, &after, copy_lines(plan, each, true));
        list_each (leaf, r.leaves)
            redirect(plan, leaf, each);
        call_explain(c, "  %s stays in %s", each->array->name,
                     ir_is_int(each->stage->offset, 0) ? "private memory" : "a stage");
    }
    if (!before.count && !after.count)
        return;
    list_push(c->pool, &before, arena_copy(c->pool, launch, 1, sizeof *launch));
    list_each (copy, after)
        list_push(c->pool, &before, *copy);
    plan->launch =
        repeat_around(c, launch, NULL, repeat_range(c, "once", ir_index(c->graph, 0), ir_index(c->graph, 1)), NULL);
    plan->launch->body = before;
    plan->launch->lines = launch->lines;
    plan->launch->host_repeats = launch->host_repeats;
}

static void declare(launch *l, const step_array *array, group_space space)
{
    int64_t elements = step_array_elements(l->g, array)->value.i;
    group_buffer *buffer = group_add_buffer(l->b, array->name, space, array->type, 1, &elements);
    buffer->hand_synchronised = space == GROUP_LOCAL;
    list_push(l->c->pool, &l->arrays, (launch_array){array, buffer});
}

void stages_declare(const repeat_plan *plan, launch *l)
{
    list_each (each, plan->private_stages)
        declare(l, *each, GROUP_PRIVATE);
    list_each (each, plan->windows)
        declare(l, *each, plan->c->style == STYLE_GPU ? GROUP_LOCAL : GROUP_PRIVATE);
}

void stages_undeclare(launch *l)
{
    int kept = 0;
    list_each (used, l->arrays)
        if (used->buffer->space == GROUP_GLOBAL)
            l->arrays.items[kept++] = *used;
    l->arrays.count = kept;
}
