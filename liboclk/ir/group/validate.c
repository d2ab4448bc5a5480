/* The rules of group IR. They hold before and after every pass. */
#include "ir/group/collective.h"
#include "ir/group/divergence.h"
#include "ir/group/matrix.h"
#include "ir/group/walk.h"
#include "ir/value/op.h"

#include <inttypes.h>

typedef struct scope {
    int depth;
    bool closed;
} scope;

typedef struct finding {
    const scope *home; /* the innermost that defines one of its variables */
    unsigned poison;   /* a bit for each lane */
} finding;

typedef struct validator {
    const group_kernel *kernel;
    ir_graph *graph;
    oclk_status status;
    group_divergence *divergence, *warp_divergence;
    ir_map findings;
    scope *outermost, *scope;
    const group_statement *statement;
    bool divergent, splits_warps; /* the control around the statement */
} validator;

#define REQUIRE(v, condition, ...)                                                                                     \
    ((condition) ? (void)0 : group_fail((v)->kernel, (v)->statement, (v)->status, __VA_ARGS__))

static int lanes_of(const validator *v, const ir_node *node)
{
    return node->lanes == IR_OPEN_LANES ? v->kernel->width : node->lanes;
}

static const finding *examine(validator *v, ir_node *node);

static unsigned poison_of(validator *v, const ir_node *node)
{
    unsigned all = (1U << lanes_of(v, node)) - 1, poison = 0;
    if (node->op == IR_STEP)
        return all & ~((1U << ir_step_limit(node->type)) - 1);
    for (int k = 0, first = 0; k < node->arg_count; first += lanes_of(v, node->args[k++])) {
        unsigned own = examine(v, node->args[k])->poison;
        bool moves = node->op == IR_SHUFFLE || node->op == IR_PACK;
        poison |= moves ? own << first : own && node->args[k]->lanes == 1 ? all : own;
    }
    if (node->op != IR_SHUFFLE)
        return poison;
    unsigned picked = 0;
    for (int lane = 0; lane < node->lanes; lane++)
        picked |= (poison >> node->factors[lane] & 1) << lane;
    return picked;
}

static const finding *examine(validator *v, ir_node *node)
{
    finding *found = ir_map_get(&v->findings, node);
    if (found)
        return found;
    REQUIRE(v, node->op != IR_VAR, "`%s` is used before it is defined", node->name);
    REQUIRE(v, !ir_op_is_opaque(node->op), "a %s belongs to array IR", ir_op_name(node->op));
    found = arena_new(v->graph->pool, finding);
    found->home = v->outermost;
    for (int k = 0; k < node->arg_count; k++) {
        const scope *home = examine(v, node->args[k])->home;
        if (home->closed || (!found->home->closed && home->depth > found->home->depth))
            found->home = home;
    }
    found->poison = poison_of(v, node);
    ir_map_put(&v->findings, node, found);
    return found;
}

static void use_lanes(validator *v, ir_node *node, ir_node *gate)
{
    const finding *found = examine(v, node);
    REQUIRE(v, !found->home->closed, "a value is used outside the block that defines it");
    for (int lane = 0; lane < IR_MAX_LANES; lane++)
        REQUIRE(v, !(found->poison >> lane & 1) || (gate && ir_is_false(ir_lane(v->graph, gate, lane))),
                "lane %d comes from a stepvector whose type cannot hold that lane's number", lane);
}

static void use(ir_node **node, void *data)
{
    validator *v = data;
    bool stored = v->statement && v->statement->kind == GROUP_STORE && node == &v->statement->access.value;
    use_lanes(v, *node, stored ? v->statement->access.gate : NULL);
}

static void define(ir_node **node, void *data)
{
    validator *v = data;
    REQUIRE(v, (*node)->op == IR_VAR, "only a variable can be defined");
    REQUIRE(v, !ir_map_get(&v->findings, *node), "`%s` is defined twice", (*node)->name);
    ir_map_put(&v->findings, *node, arena_copy(v->graph->pool, &(finding){.home = v->scope}, 1, sizeof(finding)));
}

static void require_type(validator *v, const ir_node *node, ir_type type, const char *role)
{
    REQUIRE(v, node, "%s is missing", role);
    REQUIRE(v, node->type == type, "%s is %s: expected %s", role, ir_type_name(node->type), ir_type_name(type));
}

static void require_scalar(validator *v, const ir_node *node, ir_type type, const char *role)
{
    require_type(v, node, type, role);
    REQUIRE(v, node->lanes == 1, "%s is a vector: expected a scalar", role);
}

static void require_like(validator *v, const ir_nodes *nodes, const ir_nodes *models, const char *role)
{
    REQUIRE(v, nodes->count == models->count, "%d values are %s: expected %d", nodes->count, role, models->count);
    for (int k = 0; k < nodes->count; k++) {
        require_type(v, nodes->items[k], models->items[k]->type, "a value that is carried or chosen");
        REQUIRE(v, nodes->items[k]->lanes == models->items[k]->lanes, "a value of %d lanes is %s: expected %d",
                lanes_of(v, nodes->items[k]), role, lanes_of(v, models->items[k]));
    }
}

static void require_declared(validator *v, const group_buffer *buffer)
{
    bool declared = false;
    list_each (known, v->kernel->buffers)
        declared |= *known == buffer;
    REQUIRE(v, declared, "`%s` is not a buffer of the kernel", buffer->name);
}

static void check_access(validator *v, const group_access *access)
{
    const group_buffer *buffer = access->buffer;
    int lanes = access->value ? access->value->lanes : access->subscripts[0] ? access->subscripts[0]->lanes : 1;
    require_declared(v, buffer);
    for (int axis = 0; axis <= buffer->rank; axis++) {
        bool is_gate = axis == buffer->rank;
        const ir_node *node = is_gate ? access->gate : access->subscripts[axis];
        require_type(v, node, is_gate ? IR_BOOL : IR_INDEX, is_gate ? "the gate" : "a subscript");
        REQUIRE(v, node->lanes == 1 || node->lanes == lanes, "a subscript or the gate is not as wide as the value");
    }
    if (access->value)
        require_type(v, access->value, buffer->type, "the value");
}

static void check_atomic(validator *v, const group_statement *atomic)
{
    const group_buffer *buffer = atomic->access.buffer;
    ir_op op = atomic->collective->atomic;
    REQUIRE(v, buffer, "an atomic needs a buffer");
    require_scalar(v, atomic->access.value, buffer->type, "the value");
    REQUIRE(v, buffer->space != GROUP_PRIVATE, "an atomic needs a global or local buffer");
    if (op == GROUP_COMPARE_SWAP) {
        require_scalar(v, atomic->collective->values.items[0], buffer->type, "the expected value");
        return;
    }
    bool narrow = buffer->type == IR_I32 || buffer->type == IR_U32;
    bool any_width = op == IR_ADD,
         on_narrow = op == IR_MIN || op == IR_MAX || op == IR_AND || op == IR_OR || op == IR_XOR;
    REQUIRE(v, narrow ? any_width || on_narrow : any_width && (buffer->type == IR_I64 || buffer->type == IR_U64),
            "there is no atomic %s on %s", ir_op_name(op), ir_type_name(buffer->type));
}

static void require_all_items(validator *v, const char *what)
{
    REQUIRE(v, !v->divergent, "%s stands under control that differs between work-items, and all must reach it", what);
}

static void require_uniform_index(validator *v, ir_node *node, const char *role)
{
    require_scalar(v, node, IR_INDEX, role);
    REQUIRE(v, !group_diverges(v->divergence, node), "%s differs between work-items", role);
}

static void check_operands(validator *v, const group_collective *collective)
{
    const ir_operator *op = collective->op;
    REQUIRE(v, collective->values.count == op->count, "`%s` takes %d values", op->name, op->count);
    for (int k = 0; k < op->count; k++)
        require_type(v, collective->values.items[k], op->left[k]->type, "an operand");
}

static void check_fold(validator *v, const group_collective *fold)
{
    int size = v->kernel->group_size;
    require_all_items(v, "a reduction or a scan");
    check_operands(v, fold);
    REQUIRE(v, fold->segment > 0 && size % fold->segment == 0, "the segment, %d, does not divide the group size, %d",
            fold->segment, size);
    require_scalar(v, fold->width, IR_INDEX, "the width");
    REQUIRE(v, fold->width->range.max <= fold->segment, "the width may be larger than the %d work-items of a %s",
            fold->segment, fold->segment == size ? "group" : "segment");
}

static void check_arrays(validator *v, const group_collective *collective)
{
    bool placed = collective->placement.count > 0;
    list_each (array, collective->arrays) {
        require_declared(v, *array);
        int rank = placed ? 1 : collective->extents.count;
        REQUIRE(v, (*array)->rank == rank, "`%s` has %d axes: expected %d", (*array)->name, (*array)->rank, rank);
        REQUIRE(v, (*array)->space == collective->arrays.items[0]->space,
                "the arrays are in different kinds of memory");
        for (int axis = 0; axis < rank && !placed && (*array)->space != GROUP_GLOBAL; axis++)
            REQUIRE(v, collective->extents.items[axis]->range.max <= (*array)->extents[axis],
                    "an extent may be larger than that of `%s`, %" PRId64, (*array)->name, (*array)->extents[axis]);
    }
}

static void check_combine(validator *v, const group_statement *combine)
{
    const group_collective *collective = combine->collective;
    require_all_items(v, "a combine");
    list_each (extent, collective->extents)
        require_uniform_index(v, *extent, "an extent");
    check_arrays(v, collective);
    REQUIRE(v, collective->arrays.items[0]->space == GROUP_LOCAL, "a combine fills local arrays");
    REQUIRE(v, combine->body.yields.count == collective->arrays.count, "a combine yields a value for each array");
    for (int k = 0; k < collective->arrays.count; k++)
        require_scalar(v, combine->body.yields.items[k], collective->arrays.items[k]->type, "the value of a cell");
}

static void check_destinations(validator *v, const group_collective *update)
{
    const ir_operator *op = update->op;
    const group_buffer *first = update->arrays.items[0];
    if (update->arrays.count != op->count) {
        REQUIRE(v, update->arrays.count == 1 && first->type == group_word_type(op),
                "`%s` needs an array for each of its %d components, or one of words that hold them all", op->name,
                op->count);
        return;
    }
    for (int k = 0; k < op->count; k++) {
        const group_buffer *array = update->arrays.items[k];
        ir_type type = op->left[k]->type;
        REQUIRE(v, array->type == type || ir_load_type(array->type) == type, "`%s` holds %s: expected %s", array->name,
                ir_type_name(array->type), ir_type_name(type));
        REQUIRE(v, array->type != IR_BOOL || array->space != GROUP_GLOBAL, "a global bool cannot change atomically");
    }
    bool copied = update->copies == v->kernel->group_size || (update->copies > 0 && group_word_type(op) != IR_NO_TYPE);
    bool unshared =
        first->space == GROUP_PRIVATE || (first->space == GROUP_LOCAL && (v->kernel->group_size == 1 || copied));
    REQUIRE(v, unshared || group_operator_separates(v->graph, op),
            "the components of `%s` depend on each other: they need one array of words, or local arrays with copies",
            op->name);
}

static void check_gen_reduce(validator *v, const group_collective *update)
{
    check_operands(v, update);
    REQUIRE(v, update->op->commutative, "`%s` is not declared commutative", update->op->name);
    REQUIRE(v, update->copies >= 0 && update->copies <= v->kernel->group_size, "there are %d copies for %d work-items",
            update->copies, v->kernel->group_size);
    list_each (value, update->values)
        require_scalar(v, *value, (*value)->type, "an operand");
    const ir_nodes *indices[] = {&update->bucket, &update->extents, &update->placement};
    for (int k = 0; k < COUNT_OF(indices); k++) {
        list_each (index, *indices[k]) {
            if (k > 0 && update->copies > 0)
                require_uniform_index(v, *index, "an extent, offset or stride");
            require_scalar(v, *index, IR_INDEX, "a bucket, extent, offset or stride");
        }
    }
    check_arrays(v, update);
    check_destinations(v, update);
    REQUIRE(v, update->copies == 0 || update->arrays.items[0]->space != GROUP_PRIVATE, "a private array has no copies");
    int64_t cells = update->copies;
    list_each (extent, update->extents)
        REQUIRE(v,
                update->copies == 0 ||
                    (!__builtin_mul_overflow(cells, (*extent)->range.max, &cells) && cells <= INT32_MAX),
                "copies need extents with a small known bound");
}

static void check_matrix(validator *v, const group_statement *matrix)
{
    REQUIRE(v, !v->splits_warps,
            "a matrix operation stands under control that differs between work-items of a warp, and all must reach it");
    for (int k = 0; matrix->collective && k < matrix->collective->arrays.count; k++)
        require_declared(v, matrix->collective->arrays.items[k]);
    const char *fault = matrix_fault(v->kernel, matrix);
    REQUIRE(v, !fault, "%s", fault);
}

static void check_control(validator *v, const group_statement *statement)
{
    if (statement->kind == GROUP_LOOP) {
        require_scalar(v, statement->range.lo, IR_INDEX, "a bound");
        require_scalar(v, statement->range.hi, IR_INDEX, "a bound");
        REQUIRE(v, statement->step > 0, "a loop's step must be positive");
        require_like(v, &statement->initial, &statement->states, "given at the start");
        require_like(v, &statement->results, &statement->states, "results");
    } else {
        require_like(v, &statement->otherwise.yields, &statement->results, "yielded");
    }
    require_like(v, &statement->body.yields, &statement->results, "yielded");
}

static void check_rules(validator *v, const group_statement *statement)
{
    if (statement->condition)
        require_scalar(v, statement->condition, IR_BOOL, "the condition");
    const group_buffer *buffer = statement->access.buffer;
    if (buffer)
        check_access(v, &statement->access);
    if (buffer && statement->access.is_async)
        REQUIRE(v, statement->kind == GROUP_STORE && buffer->space == GROUP_LOCAL && buffer->hand_synchronised,
                "only a store to a local array that is hand_synchronised can be asynchronous");
    if (statement->access.ldmatrix)
        check_matrix(v, statement);
    switch (statement->kind) {
    case GROUP_LOOP:
    case GROUP_IF: check_control(v, statement); break;
    case GROUP_BARRIER: require_all_items(v, "a barrier"); break;
    case GROUP_SUB_GROUP: require_all_items(v, "a sub-group operation"); break;
    case GROUP_COMBINE: check_combine(v, statement); break;
    case GROUP_REDUCE:
    case GROUP_SCAN: check_fold(v, statement->collective); break;
    case GROUP_GEN_REDUCE: check_gen_reduce(v, statement->collective); break;
    case GROUP_ATOMIC: check_atomic(v, statement); break;
    case GROUP_MATRIX:
    case GROUP_MMA: check_matrix(v, statement); break;
    default: break;
    }
}

static void check_statement(validator *v, group_statement *statement);

static void check_block(validator *v, group_statement *owner, const group_block *block)
{
    scope *outer = v->scope;
    bool was_divergent = v->divergent, split_warps = v->splits_warps;
    v->scope = arena_copy(v->graph->pool, &(scope){.depth = outer->depth + 1}, 1, sizeof(scope));
    v->divergent |= group_splits_items(v->divergence, owner);
    v->splits_warps |= group_splits_items(v->warp_divergence, owner);
    group_visit_bound(owner, define, v);
    if (owner->condition)
        use(&owner->condition, v);
    list_each (statement, block->statements)
        check_statement(v, *statement);
    v->statement = owner;
    list_each (yield, block->yields)
        use(yield, v);
    v->scope->closed = true;
    v->scope = outer;
    v->divergent = was_divergent;
    v->splits_warps = split_warps;
}

static void check_statement(validator *v, group_statement *statement)
{
    v->statement = statement;
    group_visit_inputs(statement, use, v);
    check_rules(v, statement);
    if (statement->kind == GROUP_LOOP || statement->kind == GROUP_IF || statement->kind == GROUP_COMBINE)
        check_block(v, statement, &statement->body);
    if (statement->kind == GROUP_IF)
        check_block(v, statement, &statement->otherwise);
    group_visit_results(statement, define, v);
}

static void check_buffer(validator *v, const group_buffer *buffer)
{
    REQUIRE(v, buffer->align >= ir_type_bytes(buffer->type) || buffer->space == GROUP_GLOBAL,
            "`%s` is aligned to less than an element", buffer->name);
    REQUIRE(v, buffer->align > 0 && (buffer->align & (buffer->align - 1)) == 0 && buffer->phase < buffer->align,
            "the alignment of `%s` is not a power of two above its phase", buffer->name);
    REQUIRE(v, buffer->phase == 0 || buffer->space == GROUP_GLOBAL, "only a global buffer has a phase");
    const char *fault = buffer->layout ? layout_fault(buffer->layout) : NULL;
    REQUIRE(v, !fault, "in the stage `%s`, %s", buffer->name, fault);
}

void group_validate(const group_kernel *kernel, oclk_status status)
{
    int warp = matrix_warp_of(kernel);
    scope outermost = {0};
    validator v = {.kernel = kernel,
                   .graph = kernel->graph,
                   .status = status,
                   .divergence = group_find_divergence(kernel),
                   .warp_divergence = group_find_warp_divergence(kernel, warp ? warp : LDMATRIX_WARP),
                   .findings = {.pool = kernel->graph->pool},
                   .outermost = &outermost,
                   .scope = &outermost};
    REQUIRE(&v, kernel->group_size > 0, "a group has at least one work-item");
    REQUIRE(&v, kernel->width > 0 && kernel->width <= IR_MAX_LANES && (kernel->width & (kernel->width - 1)) == 0,
            "the width is %d: expected 1, 2, 4, 8 or 16", kernel->width);
    list_each (buffer, kernel->buffers)
        check_buffer(&v, *buffer);
    ir_node *ids[] = {kernel->group_id, kernel->local_id};
    for (int k = 0; k < COUNT_OF(ids); k++)
        if (ids[k]->op == IR_VAR)
            define(&ids[k], &v);
    list_each (parameter, kernel->parameters) {
        require_scalar(&v, *parameter, ir_load_type((*parameter)->type), "a parameter");
        define(parameter, &v);
    }
    list_each (statement, kernel->body.statements)
        check_statement(&v, *statement);
}
