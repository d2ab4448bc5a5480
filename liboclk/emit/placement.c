/* Decides where each pure node is computed: in the innermost scope around all its uses, but outside every loop that it
 * does not vary with. So each is written once. Also decides which indices are held in 32 bits. */
#include "emit/writer.h"
#include "ir/group/collective.h"
#include "ir/group/walk.h"
#include "ir/value/index.h"

#include <limits.h>
#include <stdlib.h>

enum { SMALL_INDEX = 1 << 24 };

typedef struct placer {
    c_writer *w;
    c_scope *scope;
    ir_map seen, wide;
    ir_nodes order; /* operands first */
    int variables, epoch;
} placer;

bool c_fits_int(ir_interval range)
{
    return range.min > INT32_MIN && range.max <= INT32_MAX;
}

static bool is_small(ir_interval range)
{
    return range.min >= -SMALL_INDEX && range.max <= SMALL_INDEX;
}

/* An index as the sum of what is the same in every lane, and the rest. */
static void split_lanes(ir_graph *g, ir_node *index, ir_node **common, ir_node **rest)
{
    *common = ir_index(g, index->op == IR_LINEAR ? index->value.i : 0);
    *rest = ir_index(g, 0);
    for (int k = 0; k < (index->op == IR_LINEAR ? index->arg_count : 1); k++) {
        ir_node *term = ir_unsplat(index->op == IR_LINEAR ? index->args[k] : index);
        ir_node **sum = term->lanes == 1 ? common : rest;
        *sum = ir_add(g, *sum, ir_times(g, term, index->op == IR_LINEAR ? index->factors[k] : 1));
    }
}

/* base + stepvector < n needs 64 bits in every lane, but stepvector < clamp(n - base) needs only 32. */
static ir_node *narrow_comparison(ir_graph *g, ir_node *less)
{
    ir_node *common, *rest;
    split_lanes(g, ir_sub(g, less->args[0], less->args[1]), &common, &rest);
    if (rest->lanes == 1 || !is_small(rest->range) || is_small(common->range))
        return less;
    ir_node *above = ir_max(g, ir_times(g, common, -1), ir_index(g, rest->range.min));
    ir_node *limit = ir_cast(g, IR_I32, ir_min(g, above, ir_index(g, rest->range.max + 1)));
    return ir_lt(g, ir_cast(g, IR_I32, rest), limit);
}

/* -1 < i && i < n is one unsigned comparison. A driver cannot tell that n is not negative, and would branch twice. */
static ir_node *joint_comparison(ir_graph *g, ir_node *both)
{
    for (int k = 0; k < 2; k++) {
        ir_node *above = both->args[k], *below = both->args[!k];
        if (above->op == IR_LT && below->op == IR_LT && above->args[0]->type == IR_INDEX &&
            ir_is_int(above->args[0], -1) && above->args[1] == below->args[0] && below->args[1]->range.min >= 0)
            return ir_lt(g, ir_cast(g, IR_U64, below->args[0]), ir_cast(g, IR_U64, below->args[1]));
    }
    return both;
}

static ir_node *simpler(c_writer *w, ir_node *node)
{
    if (node->arg_count == 0 || w->kernel->narrow_indices)
        return node;
    ir_node *result = ir_map_get(&w->simpler, node);
    if (result)
        return result;
    ir_node **args = arena_array(w->pool, ir_node *, node->arg_count);
    bool changed = false;
    for (int k = 0; k < node->arg_count; k++) {
        args[k] = simpler(w, node->args[k]);
        changed |= args[k] != node->args[k];
    }
    result = changed ? ir_rebuild(w->graph, node, args) : node;
    if (result->op == IR_LT && result->lanes > 1 && result->args[0]->type == IR_INDEX)
        result = narrow_comparison(w->graph, result);
    if (result->op == IR_AND && result->lanes == 1 && !w->program->target->is_gpu)
        result = joint_comparison(w->graph, result);
    ir_map_put(&w->simpler, node, result);
    return result;
}

c_node *c_node_of(c_writer *w, ir_node *node)
{
    c_node *known = ir_map_get(&w->nodes, node);
    return known ? known : ir_map_get(&w->nodes, simpler(w, node));
}

c_buffer *c_buffer_of(c_writer *w, const group_buffer *buffer)
{
    list_each (known, w->buffers)
        if (known->buffer == buffer)
            return known;
    arena_fail(w->pool, OCLK_ERROR_INTERNAL, "%s is not a buffer of %s", buffer->name, w->kernel->name);
}

c_address c_address_of(c_writer *w, const group_access *access)
{
    ir_graph *g = w->graph;
    c_address address = {.base = access->subscripts[0]};
    if (access->gate && !ir_is_true(ir_unsplat(access->gate)))
        address.gate = ir_unsplat(access->gate);
    if (address.base->lanes == 1)
        return address;

    ir_node *step = ir_step(g, IR_INDEX, address.base->lanes), *offsets, *stride, *rest;
    split_lanes(g, access->subscripts[0], &address.base, &offsets);
    if (offsets == step)
        return address;
    bool masked = address.gate && address.gate->lanes > 1;
    bool strided = !masked && ir_split_linear(g, offsets, step, &stride, &rest) && ir_is_int(ir_unsplat(rest), 0) &&
                   ir_unsplat(stride)->lanes == 1;
    address.pattern = strided ? C_STRIDED : C_SCATTERED;
    address.spread = strided ? ir_unsplat(stride) : offsets;
    return address;
}

/* Whether 32 bits hold the index, its operands, and every step between. */
static bool works_in_int(const ir_node *node)
{
    if (!c_fits_int(node->range))
        return false;
    int64_t bound = node->op == IR_LINEAR ? llabs(node->value.i / 2) * 2 + 1 : 0;
    for (int k = 0; k < node->arg_count; k++) {
        ir_interval range = node->args[k]->range;
        if (node->args[k]->type != IR_INDEX)
            continue;
        if (!c_fits_int(range) || bound > INT32_MAX)
            return false;
        if (node->op != IR_LINEAR)
            continue;
        if (!c_fits_int((ir_interval){node->factors[k], node->factors[k]}))
            return false;
        bound += llabs(node->factors[k]) * (range.max > -range.min ? range.max : -range.min);
    }
    return bound <= INT32_MAX;
}

static ir_type index_type(const c_writer *w, const c_node *info)
{
    const ir_node *node = info->node;
    bool shifts = node->op == IR_SHL || node->op == IR_SHR;
    if (shifts && (node->args[1]->range.min < 0 || node->args[1]->range.max > 31))
        return IR_I64;
    if (w->kernel->narrow_indices)
        return !info->unbounded || works_in_int(node) ? IR_I32 : IR_I64;
    return node->lanes > 1 && works_in_int(node) ? IR_I32 : IR_I64;
}

static c_node *add_node(c_writer *w, ir_node *node, c_scope *home, bool unbounded)
{
    c_node *info = arena_new(w->pool, c_node);
    *info = (c_node){.node = node, .type = {node->type, node->lanes}, .home = home, .unbounded = unbounded};
    info->epoch = INT_MAX;
    for (int k = 0; k < node->arg_count; k++) {
        const c_node *arg = ir_map_get(&w->nodes, node->args[k]);
        if (arg->home->depth > info->home->depth)
            info->home = arg->home;
        if (arg->last_variable &&
            (!info->last_variable || arg->last_variable->position > info->last_variable->position))
            info->last_variable = arg->last_variable;
        info->unbounded |= arg->unbounded;
        info->epoch = arg->epoch < info->epoch ? arg->epoch : info->epoch;
    }
    info->unbounded = node->type == IR_INDEX && (info->unbounded || group_index_is_foreign(node));
    list_each (scalar, w->kernel->narrow_scalars)
        info->unbounded &= *scalar != node;
    if (node->type == IR_INDEX)
        info->type.element = index_type(w, info);
    ir_map_put(&w->nodes, node, info);
    return info;
}

static void define(placer *p, ir_node *variable, bool unbounded)
{
    unbounded = unbounded || ir_map_get(&p->wide, variable);
    c_node *info = add_node(p->w, variable, p->scope, unbounded);
    if (unbounded) /* a loop's last step passes the range of its index */
        info->type.element = IR_I64;
    info->last_variable = info;
    info->position = ++p->variables;
}

static void define_visited(ir_node **variable, void *data)
{
    define(data, *variable, false);
}

static c_scope *common_scope(c_scope *a, c_scope *b)
{
    while (a && a != b) {
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return b;
}

static void count_use(c_node *info, c_scope *scope, int position)
{
    info->uses++;
    info->place = common_scope(info->place, scope);
    info->waits |= info->last_variable && info->last_variable->position != position;
}

static void mark_old_loads(const placer *p, const ir_node *node)
{
    c_node *info = ir_map_get(&p->w->nodes, node);
    if (info->epoch >= p->epoch || info->searched == p->epoch)
        return;
    info->searched = p->epoch;
    info->outlives_barrier = node->op == IR_VAR;
    for (int k = 0; k < node->arg_count; k++)
        mark_old_loads(p, node->args[k]);
}

static void use(placer *p, ir_node *node)
{
    if (!node)
        return;
    c_writer *w = p->w;
    node = simpler(w, node);
    int first = p->order.count;
    ir_collect(node, &p->seen, &p->order);
    for (int k = first; k < p->order.count; k++) {
        ir_node *met = p->order.items[k];
        if (met->op != IR_VAR)
            add_node(w, met, w->scopes.items[0], false);
        else if (!ir_map_get(&w->nodes, met))
            arena_fail(w->pool, OCLK_ERROR_INTERNAL, "%s uses %s, which nothing defines", w->kernel->name, met->name);
    }
    count_use(ir_map_get(&w->nodes, node), p->scope, p->variables);
    mark_old_loads(p, node);
}

static void use_all(placer *p, const ir_nodes *nodes)
{
    list_each (node, *nodes)
        use(p, *node);
}

static void open_scope(placer *p, bool is_loop)
{
    c_scope *scope = arena_new(p->w->pool, c_scope);
    *scope = (c_scope){p->scope, p->scope ? p->scope->depth + 1 : 1, is_loop, {.pool = p->w->pool}};
    list_push(p->w->pool, &p->w->scopes, scope);
    p->scope = scope;
}

static void place_statement(placer *p, group_statement *statement);

static void place_and_close(placer *p, const group_block *block)
{
    list_each (statement, block->statements)
        place_statement(p, *statement);
    use_all(p, &block->yields);
    p->scope = p->scope->parent;
}

static void place_loop(placer *p, const group_statement *loop)
{
    use(p, loop->range.lo);
    use(p, loop->range.hi);
    use_all(p, &loop->initial);
    open_scope(p, true);
    p->epoch += group_has_barrier(&loop->body);
    define(p, loop->range.index,
           c_node_of(p->w, loop->range.lo)->unbounded || c_node_of(p->w, loop->range.hi)->unbounded);
    list_each (state, loop->states)
        define(p, *state, false);
    use(p, loop->condition);
    place_and_close(p, &loop->body);
}

static void place_access(placer *p, const group_statement *statement)
{
    c_address address = c_address_of(p->w, &statement->access);
    use(p, address.base);
    use(p, address.spread);
    use(p, address.gate);
    if (statement->kind != GROUP_LOAD)
        use(p, statement->access.value);
    if (statement->kind == GROUP_ATOMIC)
        use_all(p, &statement->collective->values);
    c_buffer *buffer = c_buffer_of(p->w, statement->access.buffer);
    buffer->loaded |= statement->kind != GROUP_STORE;
    buffer->stored |= statement->kind == GROUP_STORE || statement->kind == GROUP_ATOMIC;
}

static void place_statement(placer *p, group_statement *statement)
{
    if (statement->access.buffer) {
        place_access(p, statement);
    } else if (statement->kind == GROUP_LOOP) {
        place_loop(p, statement);
    } else if (statement->kind == GROUP_IF) {
        use(p, statement->condition);
        open_scope(p, false);
        place_and_close(p, &statement->body);
        open_scope(p, false);
        place_and_close(p, &statement->otherwise);
    } else if (statement->kind == GROUP_MMA || statement->kind == GROUP_SUB_GROUP) {
        use_all(p, &statement->collective->values);
    } else if (statement->kind != GROUP_BARRIER && statement->kind != GROUP_AWAIT) {
        arena_fail(p->w->pool, OCLK_ERROR_INTERNAL, "%s has a group operation that was not lowered",
                   p->w->kernel->name);
    }
    group_visit_results(statement, define_visited, p);
    p->epoch += statement->kind == GROUP_BARRIER;
    if (statement->kind == GROUP_LOAD)
        c_node_of(p->w, statement->access.value)->epoch = p->epoch;
}

static void hoist(c_writer *w, c_node *info)
{
    for (c_scope *scope = info->place; scope != info->home; scope = scope->parent) {
        if (!scope->parent)
            arena_fail(w->pool, OCLK_ERROR_INTERNAL, "%s uses a value outside its block", w->kernel->name);
        if (scope->is_loop) {
            info->place = scope->parent;
            info->hoisted = true;
        }
    }
}

/* Drivers keep much of the order that they are given. A register tile whose sums all came after all its loads would
 * need twice the registers. A product stays with its sum, to be fused. */
static bool runs_early(const c_node *info)
{
    const ir_node *node = info->node;
    bool joins = node->op >= IR_ADD && node->op <= IR_SELECT && node->op != IR_MUL;
    return joins && info->waits && info->place == info->home && node->type != IR_INDEX && node->type != IR_BOOL;
}

void c_place_nodes(c_writer *w)
{
    const group_kernel *kernel = w->kernel;
    placer p = {.w = w, .seen = {.pool = w->pool}, .wide = {.pool = w->pool}};
    list_each (variable, kernel->wide_indices)
        ir_map_put(&p.wide, *variable, *variable);
    open_scope(&p, false);
    define(&p, kernel->group_id, false);
    define(&p, kernel->local_id, false);
    list_each (parameter, kernel->parameters)
        define(&p, *parameter, false);
    list_each (buffer, kernel->buffers)
        use(&p, (*buffer)->start);
    place_and_close(&p, &kernel->body);

    for (int k = p.order.count - 1; k >= 0; k--) {
        c_node *info = ir_map_get(&w->nodes, p.order.items[k]);
        hoist(w, info);
        for (int arg = 0; arg < info->node->arg_count; arg++)
            count_use(ir_map_get(&w->nodes, info->node->args[arg]), info->place,
                      info->last_variable ? info->last_variable->position : 0);
    }
    list_each (node, p.order) {
        c_node *info = ir_map_get(&w->nodes, *node);
        if (runs_early(info))
            list_push(w->pool, &info->last_variable->followers, info);
    }
}
