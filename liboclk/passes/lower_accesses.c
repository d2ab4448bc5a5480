/* Turns vector subscripts into the cheapest accesses that touch the same memory. Afterwards a scalar subscript means
 * consecutive elements, and only gathers and scatters have a vector one. */
#include "ir/group/walk.h"
#include "ir/value/index.h"
#include "passes/passes.h"
#include "passes/pattern.h"

enum { MAX_SHUFFLED_STRIDE = 4, MIN_SHUFFLED_LANES = 4 };

typedef struct lowering {
    ir_graph *graph;
    const ir_target *target;
    group_builder *builder;
    LIST(const group_buffer *) written;
    ir_map values; /* what stands for each load that was replaced */
    ir_map narrowed;
} lowering;

static void add_contiguous(lowering *l, group_statement *statement, ir_node *first)
{
    group_access *access = &statement->access;
    access->subscripts[0] = first;
    access->aligned |= access->value->lanes > 1 && access_is_aligned(access->buffer, first, access->value->lanes);
    group_append(l->builder, statement);
}

static ir_node *add_load(lowering *l, const group_access *like, ir_node *first, ir_node *gate, int lanes)
{
    group_statement *load = group_new_access(l->builder, GROUP_LOAD, like->buffer, &first, gate);
    load->access.value = ir_var_like(l->graph, like->value, lanes);
    add_contiguous(l, load, first);
    return load->access.value;
}

static ir_node *reversed(ir_graph *g, ir_node *vector)
{
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < vector->lanes; lane++)
        picks[lane] = vector->lanes - 1 - lane;
    return ir_shuffle(g, vector, NULL, picks, vector->lanes);
}

static ir_node *reversed_gate(ir_graph *g, ir_node *gate)
{
    ir_nodes clauses = {0};
    ir_node *result = ir_bool(g, true), *step = ir_step(g, IR_INDEX, gate->lanes);
    ir_node *backwards = ir_sub(g, ir_index(g, gate->lanes - 1), step);
    ir_clauses(g, gate, &clauses);
    list_each (clause, clauses)
        result =
            ir_and(g, result,
                   lanes_test_is_linear(g, *clause) ? ir_replace(g, *clause, step, backwards) : reversed(g, *clause));
    return result;
}

static void add_reversed(lowering *l, group_statement *statement, ir_node *base)
{
    ir_graph *g = l->graph;
    group_access *access = &statement->access;
    int lanes = access->value->lanes;
    ir_node *first = ir_plus(g, base, 1 - lanes);
    access->gate = reversed_gate(g, access->gate);
    if (statement->kind == GROUP_LOAD) {
        ir_map_put(&l->values, access->value, reversed(g, add_load(l, access, first, access->gate, lanes)));
    } else {
        access->value = reversed(g, access->value);
        add_contiguous(l, statement, first);
    }
}

static ir_node *any_lane(ir_graph *g, ir_node *gate)
{
    ir_nodes clauses = {0};
    ir_node *scalar = ir_bool(g, true), *vector = scalar, *any = ir_bool(g, false);
    ir_clauses(g, gate, &clauses);
    list_each (clause, clauses) {
        ir_node **part = (*clause)->lanes == 1 ? &scalar : &vector;
        *part = ir_and(g, *part, *clause);
    }
    for (int lane = 0; lane < vector->lanes; lane++) {
        ir_node *here = ir_lane(g, vector, lane);
        if (ir_proves(g, ir_assume(g, NULL, any), here))
            any = here;
        else if (!ir_proves(g, ir_assume(g, NULL, here), any))
            any = ir_or(g, any, here);
    }
    return ir_and(g, scalar, any);
}

static void add_broadcast(lowering *l, group_statement *statement, ir_node *base)
{
    ir_graph *g = l->graph;
    group_access *access = &statement->access;
    int lanes = access->value->lanes;
    if (statement->kind == GROUP_LOAD) {
        ir_node *value = add_load(l, access, base, any_lane(g, access->gate), 1);
        if (access->gate->lanes != 1)
            value = ir_select(g, access->gate, value, ir_int(g, value->type, 0));
        ir_map_put(&l->values, access->value, ir_splat(g, value, lanes));
    } else if (access->gate->lanes == 1) {
        access->value = ir_lane(g, access->value, lanes - 1);
        add_contiguous(l, statement, base);
    } else {
        group_append(l->builder, statement);
    }
}

/* Reading between the lanes is safe where nothing else in the kernel may be writing there. */
static bool may_shuffle(const lowering *l, const group_statement *statement, const ir_node *stride)
{
    const group_access *access = &statement->access;
    if (statement->kind != GROUP_LOAD || l->target->vector_bytes == 0 || stride->op != IR_CONST ||
        access->gate->lanes != 1 || access->value->lanes < MIN_SHUFFLED_LANES ||
        stride->value.i > MAX_SHUFFLED_STRIDE || stride->value.i < -MAX_SHUFFLED_STRIDE)
        return false;
    list_each (buffer, l->written)
        if (*buffer == access->buffer)
            return false;
    return true;
}

/* Covers the span from the lowest lane to the highest with vectors, the last of which is moved back to end with it. */
static void add_shuffled(lowering *l, const group_access *access, ir_node *base, int stride)
{
    ir_graph *g = l->graph;
    int lanes = access->value->lanes, lowest = stride < 0 ? stride * (lanes - 1) : 0;
    int span = (stride < 0 ? -stride : stride) * (lanes - 1) + 1;
    ir_node *value = NULL;
    int64_t picks[IR_MAX_LANES] = {0};
    for (int covered = 0; covered < span; covered += lanes) {
        int start = lowest + (covered + lanes <= span ? covered : span - lanes);
        ir_node *part = add_load(l, access, ir_plus(g, base, start), access->gate, lanes);
        for (int lane = 0; lane < lanes; lane++) {
            int within = stride * lane - start;
            if (within >= 0 && within < lanes)
                picks[lane] = value ? lanes + within : within;
        }
        value = value ? ir_shuffle(g, value, part, picks, lanes) : part;
        for (int lane = 0; lane < lanes && value != part; lane++)
            picks[lane] = lane;
    }
    ir_map_put(&l->values, access->value, value);
}

/* Masked accesses are quick where the target has them for the type: stores, and narrow loads, need 64-byte vectors. */
static bool may_spread(const lowering *l, const group_statement *statement, const ir_node *stride)
{
    const group_access *access = &statement->access;
    bool modest = statement->kind == GROUP_LOAD && ir_type_bytes(access->buffer->type) >= 4;
    return l->target->vector_bytes >= (modest ? 32 : 64) && stride->op == IR_CONST && stride->value.i > 1 &&
           stride->value.i <= MAX_SHUFFLED_STRIDE && access->value->lanes >= MIN_SHUFFLED_LANES;
}

/* Covers the lanes' span with masked vectors, which touch no element between the lanes or behind a closed gate. */
static void add_spread(lowering *l, const group_statement *statement, ir_node *base, int stride)
{
    ir_graph *g = l->graph;
    const group_access *access = &statement->access;
    int lanes = access->value->lanes;
    ir_node *closed = ir_splat(g, ir_bool(g, false), lanes), *value = NULL;
    for (int piece = 0; piece < stride; piece++) {
        int start = piece * lanes;
        int64_t owners[IR_MAX_LANES], gates[IR_MAX_LANES], picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            int within = stride * lane - start;
            owners[lane] = (start + lane) / stride;
            gates[lane] = (start + lane) % stride ? lanes + lane : owners[lane];
            picks[lane] = within >= 0 && within < lanes ? (value ? lanes : 0) + within : lane;
        }
        ir_node *first = ir_plus(g, base, start);
        ir_node *gate = ir_shuffle(g, ir_splat(g, access->gate, lanes), closed, gates, lanes);
        if (statement->kind == GROUP_STORE) {
            group_statement *store = group_new_access(l->builder, GROUP_STORE, access->buffer, &first, gate);
            store->access.value = ir_shuffle(g, access->value, NULL, owners, lanes);
            add_contiguous(l, store, first);
        } else {
            ir_node *part = add_load(l, access, first, gate, lanes);
            value = value ? ir_shuffle(g, value, part, picks, lanes) : ir_shuffle(g, part, NULL, picks, lanes);
        }
    }
    if (value)
        ir_map_put(&l->values, access->value, value);
}

/* The term of a subscript that is a whole vector's positions, XOR a scalar; or NULL. `*first` is the lowest of them. */
static ir_node *find_exchange(ir_graph *g, ir_node *subscript, ir_node **first, ir_node **partner)
{
    bool is_sum = subscript->op == IR_LINEAR;
    for (int k = 0; k < (is_sum ? subscript->arg_count : 1); k++) {
        ir_node *term = is_sum ? subscript->args[k] : subscript, *xor = term->op == IR_CAST ? term->args[0] : term;
        if (xor->op != IR_XOR || xor->lanes == 1 || ir_type_bytes(xor->type) != 8 ||
            (is_sum && subscript->factors[k] != 1))
            continue;
        bool scalar_leads = xor->args[0]->lanes == 1;
        ir_node *positions = xor->args[scalar_leads];
        positions = positions->op == IR_CAST ? positions->args[0] : positions;
        *partner = xor->args[!scalar_leads];
        *first = positions->type == IR_INDEX ? ir_unsplat(ir_sub(g, positions, ir_step(g, IR_INDEX, xor->lanes)))
                                             : positions;
        if ((*partner)->lanes == 1 && (*first)->lanes == 1 && ir_is_multiple(*first, xor->lanes))
            return term;
    }
    return NULL;
}

/* A butterfly's partners, x[i ^ d], are one contiguous vector with its lanes exchanged by the low bits of d. */
static bool add_exchanged(lowering *l, const group_access *access)
{
    ir_graph *g = l->graph;
    int lanes = access->value->lanes;
    ir_node *first = NULL, *partner = NULL, *term = find_exchange(g, access->subscripts[0], &first, &partner);
    ir_node *zero = ir_index(g, 0), *rest = term ? ir_unsplat(ir_replace(g, access->subscripts[0], term, zero)) : NULL;
    if (!rest || rest->lanes > 1 || ir_unsplat(ir_replace(g, access->gate, term, ir_var_like(g, term, 1)))->lanes > 1)
        return false;
    partner = ir_cast(g, IR_I64, partner);
    ir_node *start = ir_binary(g, IR_XOR, ir_cast(g, IR_I64, first), ir_and(g, partner, ir_int(g, IR_I64, -lanes)));
    /* Positions that far out are in no array, and a bound keeps the sum exact. */
    start = ir_min(g, ir_max(g, ir_cast(g, IR_INDEX, start), ir_index(g, -2 * IR_MAX_EXTENT)),
                   ir_index(g, 2 * IR_MAX_EXTENT));
    ir_node *gate = ir_replace(g, access->gate, term, ir_add(g, start, ir_step(g, IR_INDEX, lanes)));
    ir_node *is_whole = ir_bool(g, true), *at = ir_add(g, rest, start);
    for (int k = 0; k < lanes; k++) { /* the ends come first, and usually imply the rest */
        ir_node *here = ir_unsplat(ir_replace(g, access->gate, term, ir_plus(g, start, (k + lanes - 1) % lanes)));
        is_whole = ir_and(g, is_whole, ir_simplify(g, ir_assume(g, NULL, is_whole), here));
    }
    group_statement *branch = group_if(l->builder, is_whole);
    ir_node *value = add_load(l, access, at, ir_bool(g, true), lanes);
    group_else(l->builder, branch, &value, 1);
    value = add_load(l, access, at, ir_unsplat(lanes_narrow(g, gate, &l->narrowed)), lanes);
    value = group_end_if(l->builder, branch, &value)[0];
    for (int bit = 1; bit < lanes; bit *= 2) {
        int64_t picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++)
            picks[lane] = lane ^ bit;
        ir_node *is_set = ir_cast(g, IR_BOOL, ir_and(g, partner, ir_int(g, IR_I64, bit)));
        value = ir_select(g, is_set, ir_shuffle(g, value, NULL, picks, lanes), value);
    }
    ir_map_put(&l->values, access->value, value);
    return true;
}

static void add_prefetches(lowering *l, const group_access *access, access_kind kind)
{
    int count = kind == ACCESS_STRIDED || kind == ACCESS_GATHER ? access->subscripts[0]->lanes : 1;
    for (int lane = 0; lane < count; lane++)
        group_prefetch(l->builder, access->buffer, (ir_node *[]){ir_lane(l->graph, access->subscripts[0], lane)});
}

static void add_access(lowering *l, group_statement *statement)
{
    group_access *access = &statement->access;
    if (access->buffer->rank != 1)
        arena_fail(l->graph->pool, OCLK_ERROR_INTERNAL, "'%s' must be laid out before its accesses are lowered",
                   access->buffer->name);
    access->gate = ir_unsplat(access->gate);
    access_pattern p = access_classify(l->graph, access);
    bool movable = !access->buffer->is_volatile; /* a volatile access keeps its lanes, their count and their order */
    if (statement->kind == GROUP_PREFETCH)
        add_prefetches(l, access, p.kind);
    else if (p.kind == ACCESS_CONTIGUOUS)
        add_contiguous(l, statement, p.base);
    else if (movable && p.kind == ACCESS_BROADCAST)
        add_broadcast(l, statement, p.base);
    else if (movable && p.kind == ACCESS_REVERSED)
        add_reversed(l, statement, p.base);
    else if (movable && p.kind == ACCESS_STRIDED && may_shuffle(l, statement, p.stride))
        add_shuffled(l, access, p.base, (int)p.stride->value.i);
    else if (movable && p.kind == ACCESS_STRIDED && may_spread(l, statement, p.stride))
        add_spread(l, statement, p.base, (int)p.stride->value.i);
    else if (!movable || p.kind != ACCESS_GATHER || statement->kind != GROUP_LOAD || !l->target->vector_bytes ||
             !add_exchanged(l, access))
        group_append(l->builder, statement);
}

static void use_values(ir_node **node, void *data)
{
    lowering *l = data;
    if (l->values.count > 0)
        *node = ir_substitute(l->graph, *node, &l->values);
}

static void lower_block(lowering *l, group_block *block)
{
    group_block old = *block;
    *block = (group_block){.yields = old.yields};
    group_enter(l->builder, block);
    list_each (item, old.statements) {
        group_statement *statement = *item;
        lower_block(l, &statement->body);
        lower_block(l, &statement->otherwise);
        group_visit_operands(statement, use_values, l);
        if (statement->kind == GROUP_LOAD || statement->kind == GROUP_STORE || statement->kind == GROUP_PREFETCH)
            add_access(l, statement);
        else
            group_append(l->builder, statement);
    }
    group_leave(l->builder);
}

static void note_written(group_statement *statement, void *data)
{
    lowering *l = data;
    if (statement->kind != GROUP_STORE && statement->kind != GROUP_ATOMIC)
        return;
    list_each (buffer, l->written)
        if (*buffer == statement->access.buffer)
            return;
    list_push(l->graph->pool, &l->written, statement->access.buffer);
}

static void narrow_node(ir_node **node, void *data)
{
    lowering *l = data;
    *node = lanes_narrow(l->graph, *node, &l->narrowed);
}

static void narrow_statement(group_statement *statement, void *data)
{
    group_visit_operands(statement, narrow_node, data);
}

void pass_lower_accesses(group_kernel *kernel, const pass_options *options)
{
    ir_graph *g = kernel->graph;
    lowering l = {.graph = g,
                  .target = options->target,
                  .builder = group_builder_at(kernel, &kernel->body),
                  .values = {.pool = g->pool},
                  .narrowed = {.pool = g->pool}};
    group_visit(&kernel->body, note_written, &l);
    lower_block(&l, &kernel->body);
    group_visit(&kernel->body, narrow_statement, &l);
}
