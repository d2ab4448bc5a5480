/* The graph: its table of shared nodes, its leaves, and the shorthands. */
#include "ir/value/rules.h"

#include <string.h>

enum { FIRST_CAPACITY = 256 };

typedef struct table_entry {
    uint32_t hash;
    int number; /* the node's id plus 1; 0 if the entry is free */
} table_entry;

struct ir_table {
    ir_nodes nodes; /* by id */
    table_entry *entries;
    uint32_t capacity;
};

ir_graph *ir_graph_create(arena *pool)
{
    ir_graph *g = arena_new(pool, ir_graph);
    g->pool = pool;
    g->table = arena_new(pool, struct ir_table);
    g->table->capacity = FIRST_CAPACITY;
    g->table->entries = arena_array(pool, table_entry, FIRST_CAPACITY);
    return g;
}

bool ir_graph_owns(const ir_graph *g, const ir_node *node)
{
    return node->id < g->node_count && g->table->nodes.items[node->id] == node;
}

static int factor_count(const ir_node *node)
{
    return !node->factors ? 0 : node->op == IR_LINEAR ? node->arg_count : node->lanes;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint32_t hash_of(const ir_node *node)
{
    uint64_t hash = mix(0, (uint64_t)node->op << 16 | (uint64_t)node->type << 8 | (uint64_t)node->lanes);
    hash = mix(mix(hash, node->value.u), (uintptr_t)node->ref);
    for (int k = 0; k < node->arg_count; k++)
        hash = mix(hash, (uint64_t)node->args[k]->id);
    for (int k = 0; node->factors && k < factor_count(node); k++)
        hash = mix(hash, (uint64_t)node->factors[k]);
    return (uint32_t)hash;
}

static bool same_node(const ir_node *a, const ir_node *b)
{
    if (a->op != b->op || a->type != b->type || a->lanes != b->lanes || a->value.u != b->value.u || a->ref != b->ref ||
        a->arg_count != b->arg_count)
        return false;
    for (int k = 0; k < a->arg_count; k++)
        if (a->args[k] != b->args[k])
            return false;
    return !a->factors || !b->factors ||
           memcmp(a->factors, b->factors, (size_t)factor_count(a) * sizeof *a->factors) == 0;
}

static void insert(struct ir_table *table, table_entry entry)
{
    uint32_t at = entry.hash & (table->capacity - 1);
    while (table->entries[at].number)
        at = (at + 1) & (table->capacity - 1);
    table->entries[at] = entry;
}

static void grow_table(ir_graph *g)
{
    struct ir_table *table = g->table;
    const table_entry *old = table->entries;
    uint32_t old_capacity = table->capacity;
    table->capacity *= 4;
    table->entries = arena_array(g->pool, table_entry, table->capacity);
    for (uint32_t k = 0; k < old_capacity; k++)
        if (old[k].number)
            insert(table, old[k]);
}

static ir_node *find(const struct ir_table *table, const ir_node *model, uint32_t hash)
{
    for (uint32_t at = hash & (table->capacity - 1); table->entries[at].number; at = (at + 1) & (table->capacity - 1)) {
        table_entry entry = table->entries[at];
        if (entry.hash == hash && same_node(table->nodes.items[entry.number - 1], model))
            return table->nodes.items[entry.number - 1];
    }
    return NULL;
}

static ir_node *add_node(ir_graph *g, const ir_node *model)
{
    if (g->node_count >= IR_MAX_NODES)
        arena_fail(g->pool, OCLK_ERROR_UNSUPPORTED, "the kernel is too large: it has more than %d operations",
                   IR_MAX_NODES);
    ir_node *node = arena_copy(g->pool, model, 1, sizeof *model);
    node->id = g->node_count;
    node->slot = IR_NO_SLOT;
    node->depth = 0;
    node->var_mask = node->op == IR_VAR || node->op == IR_STEP ? UINT64_C(1) << node->id % 64 : 0;
    node->args = arena_copy(g->pool, model->args, (size_t)model->arg_count, sizeof *model->args);
    if (factor_count(model))
        node->factors = arena_copy(g->pool, model->factors, (size_t)factor_count(model), sizeof *model->factors);
    for (int k = 0; k < node->arg_count; k++) {
        node->var_mask |= node->args[k]->var_mask;
        if (node->depth <= node->args[k]->depth)
            node->depth = node->args[k]->depth + 1;
    }
    if (node->depth > IR_MAX_DEPTH)
        arena_fail(g->pool, OCLK_ERROR_UNSUPPORTED, "an expression is too deep: it chains more than %d operations",
                   IR_MAX_DEPTH);
    list_push(g->pool, &g->table->nodes, node);
    g->node_count++;
    return node;
}

ir_node *ir_intern(ir_graph *g, const ir_node *model)
{
    uint32_t hash = hash_of(model);
    ir_node *node = find(g->table, model, hash);
    if (node)
        return node;
    ir_node bounded = *model;
    ir_infer_bounds(&bounded);
    if (ir_op_is_lanewise(model->op) && interval_is_point(bounded.range))
        return ir_splat(g, ir_int(g, model->type, bounded.range.min), model->lanes);
    node = add_node(g, &bounded);
    if (2 * (uint32_t)g->node_count > g->table->capacity)
        grow_table(g);
    insert(g->table, (table_entry){hash, node->id + 1});
    return node;
}

int ir_common_lanes(ir_graph *g, ir_node *const *args, int count)
{
    int lanes = 1;
    for (int k = 0; k < count; k++) {
        if (lanes != 1 && args[k]->lanes != 1 && args[k]->lanes != lanes)
            arena_fail(g->pool, OCLK_ERROR_INTERNAL, "operands have different widths, %d and %d", lanes,
                       args[k]->lanes);
        if (args[k]->lanes != 1)
            lanes = args[k]->lanes;
    }
    return lanes;
}

void ir_check_lanes(ir_graph *g, int lanes)
{
    if (lanes < 0 || lanes > IR_MAX_LANES || (lanes & (lanes - 1)))
        arena_fail(g->pool, OCLK_ERROR_INTERNAL, "a vector has 2, 4, 8 or 16 lanes, not %d", lanes);
}

ir_node *ir_make(ir_graph *g, ir_op op, ir_type type, ir_node *const *args, int count)
{
    int lanes = ir_common_lanes(g, args, count);
    return ir_intern(g,
                     &(ir_node){.op = op, .type = type, .lanes = lanes, .args = (ir_node **)args, .arg_count = count});
}

ir_node *ir_make_binary(ir_graph *g, ir_op op, ir_node *a, ir_node *b)
{
    return ir_make(g, op, ir_op_is_test(op) ? IR_BOOL : a->type, (ir_node *[]){a, b}, 2);
}

ir_node *ir_opaque(ir_graph *g, ir_op op, ir_type type, const void *ref, int64_t value, ir_node *const *args, int count)
{
    ir_node model = {
        .op = op, .type = type, .ref = ref, .value.i = value, .args = (ir_node **)args, .arg_count = count};
    model.lanes = op == IR_READ || op == IR_FETCH ? ir_common_lanes(g, args, count) : 1;
    return ir_intern(g, &model);
}

ir_node *ir_const(ir_graph *g, ir_type type, ir_value value)
{
    value = type == IR_BOOL ? (ir_value){.i = value.i != 0} : ir_value_from_bits(type, ir_value_bits(type, value));
    return ir_intern(g, &(ir_node){.op = IR_CONST, .type = type, .lanes = 1, .value = value});
}

ir_node *ir_int(ir_graph *g, ir_type type, int64_t value)
{
    return ir_const(g, type, ir_value_cast(IR_I64, type, (ir_value){.i = value}));
}

ir_node *ir_float(ir_graph *g, ir_type type, double value)
{
    return ir_const(g, type, ir_value_cast(IR_F64, type, (ir_value){.f = value}));
}

ir_node *ir_index(ir_graph *g, int64_t value)
{
    return ir_intern(g, &(ir_node){.op = IR_CONST, .type = IR_INDEX, .lanes = 1, .value.i = value});
}

ir_node *ir_bool(ir_graph *g, bool value)
{
    return ir_int(g, IR_BOOL, value);
}

ir_node *ir_var(ir_graph *g, const char *name, ir_type type, int lanes)
{
    ir_check_lanes(g, lanes);
    ir_node model = {.op = IR_VAR, .type = type, .lanes = lanes, .range = interval_of_type(type), .modulus = 1};
    model.name = name ? arena_copy(g->pool, name, strlen(name) + 1, 1) : "";
    return add_node(g, &model);
}

ir_node *ir_index_var(ir_graph *g, const char *name, ir_interval range, int64_t multiple)
{
    ir_node *var = ir_var(g, name, IR_INDEX, 1);
    var->modulus = multiple > 1 ? multiple : 1;
    if (range.min != INT64_MIN)
        range.min = interval_scale((ir_interval){int_ceildiv(range.min, var->modulus), INT64_MAX}, var->modulus).min;
    if (range.max != INT64_MAX)
        range.max = interval_scale((ir_interval){INT64_MIN, int_floordiv(range.max, var->modulus)}, var->modulus).max;
    /* The index of an empty loop has no value, so any range is true of it. */
    var->range = range.min <= range.max ? range : (ir_interval){range.min, range.min};
    return var;
}

ir_node *ir_var_like(ir_graph *g, const ir_node *model, int lanes)
{
    ir_node *var = ir_var(g, model->name, model->type, lanes);
    var->range = model->range;
    var->modulus = model->modulus;
    var->residue = model->residue;
    return var;
}

ir_node *ir_in_slot(ir_node *var, int slot)
{
    var->slot = slot;
    return var;
}

ir_node *ir_add(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_ADD, a, b);
}

ir_node *ir_sub(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_SUB, a, b);
}

ir_node *ir_mul(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_MUL, a, b);
}

ir_node *ir_min(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_MIN, a, b);
}

ir_node *ir_max(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_MAX, a, b);
}

ir_node *ir_floordiv(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_FLOORDIV, a, b);
}

ir_node *ir_mod(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_MOD, a, b);
}

ir_node *ir_lt(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_LT, a, b);
}

ir_node *ir_le(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_LE, a, b);
}

ir_node *ir_eq(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_EQ, a, b);
}

ir_node *ir_and(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_AND, a, b);
}

ir_node *ir_or(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_binary(g, IR_OR, a, b);
}

ir_node *ir_ceildiv(ir_graph *g, ir_node *a, ir_node *b)
{
    return ir_floordiv(g, ir_add(g, a, ir_plus(g, b, -1)), b);
}

ir_node *ir_not(ir_graph *g, ir_node *a)
{
    return ir_unary(g, IR_NOT, a);
}

ir_node *ir_plus(ir_graph *g, ir_node *a, int64_t b)
{
    return ir_add(g, a, ir_int(g, a->type, b));
}

ir_node *ir_times(ir_graph *g, ir_node *a, int64_t b)
{
    return ir_mul(g, a, ir_int(g, a->type, b));
}

bool ir_is_int(const ir_node *node, int64_t value)
{
    if (node->op == IR_SPLAT)
        node = node->args[0];
    return node->op == IR_CONST && !ir_type_is_float(node->type) && node->value.i == value;
}

bool ir_is_true(const ir_node *node)
{
    return node->type == IR_BOOL && ir_is_int(node, 1);
}

bool ir_is_false(const ir_node *node)
{
    return node->type == IR_BOOL && ir_is_int(node, 0);
}
