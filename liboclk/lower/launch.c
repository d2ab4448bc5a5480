#include "lower/launch.h"

#include "ir/group/walk.h"
#include "lower/explain.h"
#include "passes/passes.h"

/* With more tasks than this for each compute unit, any way of dealing them out is even enough. */
enum { MANY_TASKS = 64 };

launch *launch_begin(call *c, const char *name, int group_size, ir_node *groups)
{
    if (group_size > c->target->max_group_size)
        arena_fail(c->pool, OCLK_ERROR_SETTING, "the setting needs groups of %d work-items, and the device allows %d",
                   group_size, c->target->max_group_size);
    launch *l = arena_new(c->pool, launch);
    *l = (launch){
        .c = c,
        .g = c->graph,
        .b = group_begin(c->graph, arena_format(c->pool, "%s_%d", name, c->kernels.count), group_size),
        .computed = {.pool = c->pool},
        .parameters = {.pool = c->pool},
        .bit_masks = {.pool = c->pool},
        .groups = groups,
    };
    return l;
}

/* Some drivers hand a thread a run of consecutive groups at a time, which gives a few large tasks all to one core.
 * There each task is padded with groups that do nothing, so that a run holds one task. */
launch *launch_begin_tasks(call *c, const char *name, ir_node *tasks)
{
    ir_graph *g = c->graph;
    launch *l = launch_begin(c, name, 1, tasks);
    l->task = l->b->kernel->group_id;
    if (c->target->group_run <= 1 || ir_is_int(tasks, 1))
        return l;
    ir_node *few = ir_and(g, ir_lt(g, ir_index(g, 1), tasks),
                          ir_le(g, tasks, ir_index(g, (int64_t)MANY_TASKS * c->target->compute_units)));
    ir_node *spacing = ir_select(g, few, ir_index(g, c->target->group_run), ir_index(g, 1));
    l->groups = ir_mul(g, tasks, spacing);
    spacing = launch_uniform(l, "spacing", spacing);
    ir_node *place = launch_take_digit(l, &l->task, spacing);
    l->active = group_if(l->b, ir_eq(g, place, ir_floordiv(g, spacing, ir_index(g, 2))));
    return l;
}

void launch_keep_locally(launch *l, const step_array *array, int64_t elements)
{
    group_buffer *buffer = group_add_buffer(l->b, array->name, GROUP_LOCAL, array->type, 1, &elements);
    list_push(l->c->pool, &l->arrays, (launch_array){array, buffer});
}

group_buffer *launch_buffer_of(launch *l, const step_array *array)
{
    list_each (known, l->arrays)
        if (known->array == array)
            return known->buffer;
    group_buffer *buffer = group_add_buffer(l->b, array->name, GROUP_GLOBAL, array->type, 1, NULL);
    if (array->parameter < 0 || l->c->request->aligned)
        buffer->align = 16;
    list_push(l->c->pool, &l->arrays, (launch_array){array, buffer});
    return buffer;
}

void launch_stream_targets(launch *l, const step *work)
{
    list_each (store, work->stores)
        launch_buffer_of(l, store->array)->streamed = true;
}

ir_node *launch_uniform(launch *l, const char *name, ir_node *index)
{
    return index->op == IR_CONST || index->op == IR_VAR ? index : launch_hidden(l, name, index);
}

ir_node *launch_hidden(launch *l, const char *name, ir_node *index)
{
    ir_node *parameter = ir_map_get(&l->parameters, index);
    if (!parameter) {
        int64_t multiple = index->residue == 0 && index->modulus > 1 ? index->modulus : 1;
        parameter = index->type == IR_INDEX ? ir_index_var(l->g, name, index->range, multiple)
                                            : ir_var(l->g, name, index->type, 1);
        ir_map_put(&l->parameters, index, parameter);
        ir_map_put(&l->computed, parameter, index);
        list_push(l->c->pool, &l->made, parameter);
    }
    return parameter;
}

ir_node *launch_setting(launch *l, const char *name, int64_t value)
{
    ir_node *parameter = ir_index_var(l->g, name, (ir_interval){1, INT32_MAX}, 1);
    ir_map_put(&l->computed, parameter, ir_index(l->g, value));
    list_push(l->c->pool, &l->made, parameter);
    return parameter;
}

ir_node *launch_take_digit(launch *l, ir_node **flat, ir_node *extent)
{
    extent = launch_uniform(l, "extent", ir_max(l->g, extent, ir_index(l->g, 1)));
    ir_node *digit = ir_mod(l->g, *flat, extent);
    *flat = ir_floordiv(l->g, *flat, extent);
    return digit;
}

ir_node *index_round_up(ir_graph *g, ir_node *index, int64_t unit)
{
    return ir_times(g, ir_ceildiv(g, index, ir_index(g, unit)), unit);
}

typedef struct node_search {
    ir_map seen;
    ir_nodes found;
} node_search;

static void collect_operand(ir_node **node, void *data)
{
    node_search *search = data;
    ir_collect(*node, &search->seen, &search->found);
}

static void collect_operands(group_statement *statement, void *data)
{
    group_visit_operands(statement, collect_operand, data);
}

void launch_find_parameters(launch *l)
{
    group_kernel *kernel = l->b->kernel;
    node_search search = {.seen = {.pool = l->c->pool}};
    group_visit(&kernel->body, collect_operands, &search);
    kernel->parameters.count = 0;
    list_each (node, search.found)
        if ((*node)->op == IR_VAR && ((*node)->slot != IR_NO_SLOT || ir_map_get(&l->computed, *node)))
            list_push(l->c->pool, &kernel->parameters, *node);
}

ir_map launch_resolve_parameters(launch *l)
{
    ir_map resolved = {.pool = l->c->pool};
    list_each (parameter, l->made)
        ir_map_put(&resolved, *parameter, ir_substitute(l->g, ir_map_get(&l->computed, *parameter), &resolved));
    return resolved;
}

static int scratch_position(call *c, const step_array *array)
{
    list_each (known, c->list->scratch)
        if (known->offset_slot == array->offset->slot)
            return (int)(known - c->list->scratch.items);
    /* Counted in floating point, so that an absurd size saturates and is refused rather than wraps. */
    ir_node *elements = ir_float(c->graph, IR_F64, 1);
    ir_node *exact = ranges_points(c->graph, NULL, 0);
    for (int axis = 0; axis < array->rank; axis++) {
        elements = ir_mul(c->graph, elements, ir_cast(c->graph, IR_F64, array->extents[axis]));
        exact = ir_mul(c->graph, exact, array->extents[axis]);
    }
    launch_scratch scratch = {array->name,         array->purpose ? array->purpose : "intermediate results",
                              array->type,         ir_formula_create(c->pool, ir_cast(c->graph, IR_I64, elements)),
                              array->offset->slot, 0};
    list_push(c->pool, &c->list->scratch, scratch);
    text size = {.pool = c->pool};
    if (c->request->explanation)
        ir_describe(&size, exact);
    call_explain(c, "  scratch %s: %s elements of %s", array->name, text_string(&size), ir_type_name(array->type));
    return c->list->scratch.count - 1;
}

static void check_memory(const launch *l)
{
    const group_kernel *kernel = l->b->kernel;
    const ir_target *target = l->c->target;
    int64_t local = group_space_bytes(kernel, GROUP_LOCAL);
    if (local > target->local_bytes)
        arena_fail(l->c->pool, OCLK_ERROR_SETTING,
                   "the setting needs %lld bytes of local memory, and the device has %lld", (long long)local,
                   (long long)target->local_bytes);
    int64_t private = group_space_bytes(kernel, GROUP_PRIVATE) * kernel->group_size;
    if (private > target->private_bytes)
        arena_fail(l->c->pool, OCLK_ERROR_SETTING,
                   "the setting needs %lld bytes of private memory for each group, and the target allows %lld",
                   (long long)private, (long long)target->private_bytes);
}

typedef struct read_search {
    const group_buffer *buffer;
    bool found;
} read_search;

static void note_read(group_statement *statement, void *data)
{
    read_search *search = data;
    search->found |= statement->access.buffer == search->buffer && statement->kind != GROUP_STORE;
}

static launch_step describe(launch *l)
{
    call *c = l->c;
    const group_kernel *kernel = l->b->kernel;
    launch_step entry = {
        .entry = c->kernels.count,
        .group_size = kernel->group_size,
        .groups = ir_formula_create(c->pool, l->groups),
    };
    list_each (used, l->arrays) {
        if (used->buffer->space != GROUP_GLOBAL)
            continue;
        const step_array *array = used->array;
        read_search reads = {used->buffer, false};
        group_visit(&kernel->body, note_read, &reads);
        launch_buffer buffer = {array->parameter < 0,
                                array->parameter < 0 ? scratch_position(c, array) : array->parameter, reads.found};
        list_push(c->pool, &entry.buffers, buffer);
    }
    ir_map resolved = launch_resolve_parameters(l);
    list_each (parameter, kernel->parameters) {
        ir_node *value = ir_substitute(l->g, *parameter, &resolved);
        launch_scalar scalar = {value->type == IR_INDEX ? IR_I64 : value->type, ir_formula_create(c->pool, value)};
        list_push(c->pool, &entry.scalars, scalar);
    }
    return entry;
}

static void put_under_gate(launch *l, const step_array *gate)
{
    group_block whole = l->b->kernel->body;
    l->b->kernel->body = (group_block){0};
    ir_node *flag = group_load(l->b, launch_buffer_of(l, gate), &gate->offset, NULL);
    group_statement *open = group_if(l->b, ir_cast(l->g, IR_BOOL, flag));
    *l->b->block = whole;
    group_end_if(l->b, open, NULL);
}

void launch_end(launch *l)
{
    call *c = l->c;
    group_kernel *kernel = l->b->kernel;
    if (l->active)
        group_end_if(l->b, l->active, NULL);
    if (c->gate)
        put_under_gate(l, c->gate);
    check_memory(l);
    launch_find_parameters(l);
    if (c->request->explanation)
        explain_launch(l);
    if (c->request->group_ir)
        group_print(c->request->group_ir, kernel);
    if (c->request->validate && !kernel->hand_written)
        group_validate(kernel, OCLK_ERROR_INTERNAL);

    int declared = kernel->buffers.count;
    const group_buffer **before = arena_copy(c->pool, kernel->buffers.items, (size_t)declared, sizeof *before);
    pass_options options = {c->target, c->coalesce, c->unaligned_vectors, c->request->validate};
    passes_prepare(kernel, &options);
    access_survey *asked = c->request->explanation ? explain_survey(l) : NULL;
    passes_finish(kernel, &options);
    if (asked)
        explain_accesses(l, asked);
    check_memory(l);
    launch_find_parameters(l);
    if (c->request->explanation && kernel->group_size > 1)
        launch_explain_traffic(l, before, declared);
    if (c->style == STYLE_GPU && !kernel->hand_written)
        launch_narrow_indices(l);
    list_push(c->pool, c->steps, describe(l));
    list_push(c->pool, &c->kernels, kernel);
}
