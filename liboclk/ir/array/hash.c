/* The hash that stored tunings are keyed on, so it must not change from one release to the next.
 *
 * Each thing is hashed from a canonical serialisation: operations and types by their names, numbers as eight bytes
 * with the least first, and what it contains by its own hash. Operands that commute are put in order of hash. A bound
 * variable is known by its binder's depth and its place in it. So nothing depends on an enum's numbering, the host's
 * byte order, a user's names or lines, or the order in which nodes were made. */
#include "ir/array/kernel.h"
#include "ir/value/op.h"
#include "ir/value/walk.h"

#include <string.h>
#include <xxhash.h>

typedef struct hasher {
    arena *pool;
    ir_map hashes; /* from nodes to their uint64_t */
} hasher;

static uint64_t add_word(uint64_t hash, const char *word)
{
    return XXH64(word, strlen(word), hash);
}

static uint64_t add_number(uint64_t hash, uint64_t number)
{
    unsigned char bytes[8];
    for (int k = 0; k < 8; k++)
        bytes[k] = (unsigned char)(number >> (8 * k));
    return XXH64(bytes, sizeof bytes, hash);
}

static uint64_t start(const char *word, int number)
{
    return add_number(add_word(0, word), (uint64_t)number);
}

static void remember(hasher *h, const ir_node *node, uint64_t hash)
{
    ir_map_put(&h->hashes, node, arena_copy(h->pool, &hash, 1, sizeof hash));
}

static void bind(hasher *h, const ir_node *variable, uint64_t binder, int position)
{
    remember(h, variable, add_word(add_number(binder, (uint64_t)position), ir_type_name(variable->type)));
}

static uint64_t hash_node(hasher *h, const ir_node *node);

static uint64_t add_nodes(hasher *h, uint64_t hash, ir_node *const *nodes, int count)
{
    hash = add_number(hash, (uint64_t)count);
    for (int k = 0; k < count; k++)
        hash = add_number(hash, hash_node(h, nodes[k]));
    return hash;
}

static uint64_t hash_operator(hasher *h, const ir_operator *op)
{
    for (int k = 0; k < op->count; k++) {
        bind(h, op->left[k], start("left", 0), k);
        bind(h, op->right[k], start("right", 0), k);
    }
    uint64_t hash = add_nodes(h, start("operator", op->commutative), op->neutral, op->count);
    return add_nodes(h, hash, op->results, op->count);
}

static uint64_t constant_bits(const ir_node *node)
{
    bool is_nan = (node->type == IR_F32 || node->type == IR_F64) && node->value.f != node->value.f;
    return is_nan ? UINT64_C(0x7ff8000000000000) : node->value.u;
}

/* What tells a node from others with the same operation, type and operands. Binds its variables. */
static uint64_t hash_details(hasher *h, const ir_node *node)
{
    uint64_t binder = start("binder", node->depth);
    if (node->op == IR_FOLD) {
        ir_fold fold = ir_fold_of(h->pool, node);
        for (int k = 0; k < fold.ranges.count; k++)
            bind(h, fold.ranges.items[k].index, binder, k);
        return hash_operator(h, fold.op);
    }
    if (node->op == IR_LOOP) {
        ir_loop loop = ir_loop_of(node);
        bind(h, loop.range.index, binder, 0);
        for (int k = 0; k < loop.count; k++)
            bind(h, loop.states[k], binder, 1 + k);
    }
    switch (node->op) {
    case IR_CONST: return constant_bits(node);
    case IR_VAR: return (uint64_t)node->slot;
    case IR_READ: return (uint64_t)((const ir_array *)node->ref)->number;
    case IR_PART: return node->value.u;
    default: return 0;
    }
}

static uint64_t hash_node(hasher *h, const ir_node *node)
{
    const uint64_t *known = ir_map_get(&h->hashes, node);
    if (known)
        return *known;
    uint64_t hash = add_word(add_word(0, ir_op_name(node->op)), ir_type_name(node->type));
    hash = add_number(hash, hash_details(h, node));
    if (node->arg_count == 2 && ir_op_commutes(node->op, node->args[0]->type)) {
        uint64_t a = hash_node(h, node->args[0]), b = hash_node(h, node->args[1]);
        hash = add_number(add_number(hash, a < b ? a : b), a < b ? b : a);
    } else {
        hash = add_nodes(h, hash, node->args, node->arg_count);
    }
    remember(h, node, hash);
    return hash;
}

static uint64_t hash_store(hasher *h, const ir_statement *statement, const ir_store *store)
{
    uint64_t hash = start("store", store->array ? store->array->number : -1);
    if (store->array && statement->kind == IR_ASSIGN)
        hash = add_nodes(h, hash, store->subscripts, store->array->rank);
    return add_nodes(h, hash, &store->value, 1);
}

static uint64_t hash_statements(hasher *h, const ir_statements *statements)
{
    static const char *const kinds[] = {[IR_FILL] = "fill", [IR_ASSIGN] = "assign", [IR_REPEAT] = "repeat"};
    uint64_t hash = start("statements", statements->count);
    list_each (item, *statements) {
        const ir_statement *statement = *item;
        hash = add_word(hash, kinds[statement->kind]);
        for (int k = 0; k < statement->ranges.count; k++) {
            const ir_range *range = &statement->ranges.items[k];
            if (statement->kind == IR_ASSIGN)
                bind(h, range->index, start("index", 0), k);
            hash = add_nodes(h, hash, (ir_node *[]){range->index, range->lo, range->hi}, 3);
        }
        if (statement->kind == IR_ASSIGN)
            hash = add_nodes(h, hash, &statement->condition, 1);
        if (statement->flags)
            hash = add_number(hash, start("while", statement->flags->number));
        if (statement->update)
            hash = add_number(hash, hash_operator(h, statement->update));
        list_each (store, statement->stores)
            hash = add_number(hash, hash_store(h, statement, store));
        hash = add_number(hash, hash_statements(h, &statement->body));
    }
    return hash;
}

/* Requirements are left out: they only refuse calls, and change no launch. */
uint64_t ir_kernel_hash(arena *pool, const ir_kernel *kernel)
{
    static const char *const roles[] = {[IR_ROLE_IN] = "in",
                                        [IR_ROLE_OUT] = "out",
                                        [IR_ROLE_INOUT] = "inout",
                                        [IR_ROLE_LET] = "let",
                                        [IR_ROLE_VAR] = "var"};
    kernel = kernel->hashed_as ? kernel->hashed_as : kernel;
    hasher h = {.pool = pool, .hashes = {.pool = pool}};
    uint64_t hash = start("kernel", kernel->parameters.count);
    list_each (parameter, kernel->parameters)
        hash = add_word(add_word(hash, parameter->array ? "array" : "scalar"), ir_type_name(parameter->type));
    hash = add_number(hash, hash_statements(&h, &kernel->body));
    list_each (item, kernel->arrays) {
        const ir_array *array = *item;
        hash = add_word(add_word(hash, roles[array->role]), ir_type_name(array->type));
        hash = add_nodes(&h, hash, array->extents, array->rank);
    }
    return kernel->group_text ? add_word(hash, kernel->group_text) : hash;
}
