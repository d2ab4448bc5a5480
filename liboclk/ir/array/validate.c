/* Checks the rules of ir/array/kernel.h. Nodes check their own operands' types as they are built, so what is left is
 * scopes, slots, and the types and ranks around arrays, folds and loops. Takes time linear in the kernel. */
#include "ir/array/kernel.h"
#include "ir/value/walk.h"

/* Variables that are bound together. Scopes open once each, and those that are open nest. */
typedef struct scope {
    int number;
    bool is_open;
} scope;

/* The scopes of a node's free variables, innermost first. */
typedef struct scope_list {
    const scope *scope;
    const struct scope_list *outer;
} scope_list;

typedef struct checked_node {
    const scope_list *free;
    bool reads;
} checked_node;

typedef struct validator {
    arena *pool;
    const ir_kernel *kernel;
    ir_map nodes, operators;
    int scope_count, line;
    bool *slot_is_taken;
    bool *has_value; /* of each array: whether it may be read here */
    LIST(const ir_array *) locals;
} validator;

static _Noreturn void reject(const validator *v, const char *rule)
{
    arena_fail(v->pool, OCLK_ERROR_INTERNAL, "the array IR of '%s' is not valid at line %d: %s", v->kernel->name,
               v->line, rule);
}

static void demand(const validator *v, bool holds, const char *rule)
{
    if (!holds)
        reject(v, rule);
}

static scope *open_scope(validator *v)
{
    scope *opened = arena_new(v->pool, scope);
    *opened = (scope){v->scope_count++, true};
    return opened;
}

static const scope_list *prepend(validator *v, const scope *inner, const scope_list *outer)
{
    return arena_copy(v->pool, &(scope_list){inner, outer}, 1, sizeof(scope_list));
}

static void bind(validator *v, const scope *where, const ir_node *variable)
{
    demand(v, variable && variable->op == IR_VAR && !ir_map_get(&v->nodes, variable), "a variable is bound once");
    checked_node *checked = arena_new(v->pool, checked_node);
    checked->free = prepend(v, where, NULL);
    ir_map_put(&v->nodes, variable, checked);
}

static const scope_list *merge(validator *v, const scope_list *a, const scope_list *b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    if (a->scope->number < b->scope->number)
        return merge(v, b, a);
    const scope_list *outer = merge(v, a->outer, a->scope == b->scope ? b->outer : b);
    return outer == a->outer ? a : prepend(v, a->scope, outer);
}

static const checked_node *check_node(validator *v, const ir_node *node);

static void include(validator *v, checked_node *whole, const ir_node *part, ir_type type, const char *rule)
{
    demand(v, part && part->type == type, rule);
    const checked_node *checked = check_node(v, part);
    whole->free = merge(v, whole->free, checked->free);
    whole->reads |= checked->reads;
}

/* Closes the scopes that `whole` binds, which are all from the `first` on. */
static void close_scopes(checked_node *whole, scope *const *scopes, int count)
{
    for (int k = 0; k < count; k++)
        scopes[k]->is_open = false;
    while (whole->free && !whole->free->scope->is_open)
        whole->free = whole->free->outer;
}

static scope **open_ranges(validator *v, checked_node *whole, const ir_range *ranges, int count)
{
    scope **scopes = arena_array(v->pool, scope *, count);
    for (int k = 0; k < count; k++) {
        include(v, whole, ranges[k].lo, IR_I64, "bounds are i64");
        include(v, whole, ranges[k].hi, IR_I64, "bounds are i64");
        scopes[k] = open_scope(v);
        bind(v, scopes[k], ranges[k].index);
        demand(v, ranges[k].index->type == IR_I64, "indices are i64");
    }
    return scopes;
}

static void check_operator(validator *v, const ir_operator *op)
{
    if (!op || op->count <= 0) /* the static analyser does not follow demand() this deep */
        reject(v, "an operator has components");
    if (ir_map_get(&v->operators, op->left[0]) == op)
        return;
    ir_map_put(&v->operators, op->left[0], (void *)op);
    scope *operands = open_scope(v);
    for (int k = 0; k < op->count; k++) {
        bind(v, operands, op->left[k]);
        bind(v, operands, op->right[k]);
    }
    checked_node whole = {0};
    for (int k = 0; k < op->count; k++) {
        ir_type type = op->left[k]->type;
        demand(v, op->right[k]->type == type, "an operator's operands have the same types");
        demand(v, op->neutral[k]->op == IR_CONST && op->neutral[k]->type == type, "a neutral element is a constant");
        include(v, &whole, op->results[k], type, "an operator's results have the types of its operands");
    }
    close_scopes(&whole, &operands, 1);
    demand(v, !whole.free && !whole.reads, "an operator's results are over its operands alone");
}

static void check_fold(validator *v, checked_node *whole, const ir_node *node)
{
    ir_fold fold = ir_fold_of(v->pool, node);
    demand(v, fold.ranges.count > 0, "a fold has a range");
    check_operator(v, fold.op);
    scope **scopes = open_ranges(v, whole, fold.ranges.items, fold.ranges.count);
    include(v, whole, fold.condition, IR_BOOL, "a condition is bool");
    for (int k = 0; k < fold.op->count; k++)
        include(v, whole, fold.values[k], fold.op->left[k]->type, "a fold's values have its operator's types");
    close_scopes(whole, scopes, fold.ranges.count);
}

static void check_loop(validator *v, checked_node *whole, const ir_node *node)
{
    static const char rule[] = "a loop's state keeps its type";
    ir_loop loop = ir_loop_of(node);
    for (int k = 0; k < loop.count; k++)
        include(v, whole, loop.initial[k], loop.states[k]->type, rule);
    scope **scopes = open_ranges(v, whole, &loop.range, 1);
    for (int k = 0; k < loop.count; k++)
        bind(v, scopes[0], loop.states[k]);
    include(v, whole, loop.condition, IR_BOOL, "a condition is bool");
    for (int k = 0; k < loop.count; k++)
        include(v, whole, loop.next[k], loop.states[k]->type, rule);
    close_scopes(whole, scopes, 1);
}

static void check_is_listed(const validator *v, const ir_array *array)
{
    demand(v,
           array && array->number >= 0 && array->number < v->kernel->arrays.count &&
               v->kernel->arrays.items[array->number] == array,
           "an array is in the kernel's list, at its number");
}

static void check_read(validator *v, checked_node *whole, const ir_node *node)
{
    const ir_array *array = node->ref;
    check_is_listed(v, array);
    demand(v, node->type == array->type && node->arg_count == array->rank, "a read has its array's type and rank");
    demand(v, v->has_value[array->number], "an array is read only once it has a value");
    for (int k = 0; k < node->arg_count; k++)
        include(v, whole, node->args[k], IR_I64, "subscripts are i64");
    whole->reads = true;
}

static const checked_node *check_node(validator *v, const ir_node *node)
{
    checked_node *checked = ir_map_get(&v->nodes, node);
    if (checked) {
        demand(v, !checked->free || checked->free->scope->is_open, "a variable is used only where it is bound");
        return checked;
    }
    demand(v, node->op != IR_VAR, "a variable is used only where it is bound");
    demand(v, node->lanes == 1 && node->type != IR_INDEX && node->op != IR_FETCH && node->op != IR_STEP,
           "vectors, fetches and the index type are for schedules");
    checked = arena_new(v->pool, checked_node);
    if (node->op == IR_FOLD)
        check_fold(v, checked, node);
    else if (node->op == IR_LOOP)
        check_loop(v, checked, node);
    else if (node->op == IR_READ)
        check_read(v, checked, node);
    else
        for (int k = 0; k < node->arg_count; k++)
            include(v, checked, node->args[k], node->args[k]->type, "an operand exists");
    ir_map_put(&v->nodes, node, checked);
    return checked;
}

static void take_slot(validator *v, int slot)
{
    demand(v, slot >= 0 && slot < v->kernel->slot_count && !v->slot_is_taken[slot], "each slot has one owner");
    v->slot_is_taken[slot] = true;
}

/* Where only slot variables are in scope. */
static void check_extents(validator *v, const ir_array *array)
{
    demand(v, array->rank >= 0 && array->rank <= IR_MAX_RANK, "an array's rank is within the limit");
    demand(v, array->type >= IR_F64 && array->type <= IR_BOOL, "an array holds real scalars");
    checked_node whole = {0};
    for (int axis = 0; axis < array->rank; axis++) {
        include(v, &whole, array->extents[axis], IR_I64, "extents are i64");
        demand(v, array->extent_formulas[axis] && !whole.reads, "an extent is a formula over slots");
    }
}

static void give_value(validator *v, const ir_array *array)
{
    demand(v, !v->has_value[array->number], "an array is filled or defined once");
    v->has_value[array->number] = true;
    list_push(v->pool, &v->locals, array);
}

static void check_fill(validator *v, const ir_statement *statement)
{
    demand(v, statement->stores.count == 1 && !statement->ranges.count, "a fill has one store and no range");
    const ir_store *store = statement->stores.items;
    check_is_listed(v, store->array);
    demand(v, store->array->role == IR_ROLE_OUT || store->array->role == IR_ROLE_VAR, "only an out or a var is filled");
    demand(v, store->value->op == IR_CONST && store->value->type == store->array->type,
           "a fill is a constant of its array's type");
    check_extents(v, store->array);
    give_value(v, store->array);
}

static void check_let(validator *v, const ir_statement *statement, const ir_store *store)
{
    const ir_array *array = store->array;
    demand(v, !statement->update && ir_is_true(statement->condition) && statement->ranges.count == array->rank,
           "a let is a plain assignment with a range for each axis");
    for (int axis = 0; axis < array->rank; axis++) {
        const ir_range *range = &statement->ranges.items[axis];
        demand(v,
               store->subscripts[axis] == range->index && ir_is_int(range->lo, 0) && range->hi == array->extents[axis],
               "a let's ranges are its axes");
    }
}

static void check_store(validator *v, const ir_statement *statement, int position)
{
    const ir_store *store = &statement->stores.items[position];
    const ir_array *array = store->array;
    checked_node whole = {0};
    if (statement->update)
        include(v, &whole, store->value, statement->update->left[position]->type, "an update has its operator's types");
    if (statement->update && !array)
        return;
    check_is_listed(v, array);
    if (statement->update)
        demand(v, store->value->type == ir_load_type(array->type), "an update gathers in its array's load type");
    else
        include(v, &whole, store->value, array->type, "a stored value has its array's type");
    for (int axis = 0; axis < array->rank; axis++)
        include(v, &whole, store->subscripts[axis], IR_I64, "subscripts are i64");
    if (array->role == IR_ROLE_LET)
        check_let(v, statement, store);
    else
        demand(v, array->role != IR_ROLE_IN && v->has_value[array->number],
               "a target is writable, and has been filled");
}

static void check_assignment(validator *v, const ir_statement *statement)
{
    demand(v, statement->stores.count > 0, "an assignment has a store");
    if (statement->update) {
        check_operator(v, statement->update);
        demand(v, statement->update->commutative && statement->update->count == statement->stores.count,
               "an update commutes, and has a component for each store");
    }
    checked_node whole = {0};
    scope **scopes = open_ranges(v, &whole, statement->ranges.items, statement->ranges.count);
    include(v, &whole, statement->condition, IR_BOOL, "a condition is bool");
    for (int k = 0; k < statement->stores.count; k++)
        check_store(v, statement, k);
    close_scopes(&whole, scopes, statement->ranges.count);
    list_each (store, statement->stores) {
        if (store->array && store->array->role == IR_ROLE_LET) {
            check_extents(v, store->array);
            give_value(v, store->array);
        }
    }
}

static void check_statements(validator *v, const ir_statements *statements);

static void check_repeat(validator *v, const ir_statement *statement)
{
    demand(v, statement->ranges.count == 1, "a repeat has one range");
    checked_node whole = {0};
    scope **scopes = open_ranges(v, &whole, statement->ranges.items, 1);
    demand(v, !whole.reads, "a repeat's bounds are over slots");
    demand(v, !statement->flags || v->has_value[statement->flags->number], "a repeat's flags have been filled");
    take_slot(v, statement->ranges.items[0].index->slot);
    int outer_locals = v->locals.count;
    check_statements(v, &statement->body);
    while (v->locals.count > outer_locals)
        v->has_value[v->locals.items[--v->locals.count]->number] = false;
    close_scopes(&whole, scopes, 1);
}

static void check_statements(validator *v, const ir_statements *statements)
{
    list_each (item, *statements) {
        v->line = (*item)->line;
        switch ((*item)->kind) {
        case IR_FILL: check_fill(v, *item); break;
        case IR_ASSIGN: check_assignment(v, *item); break;
        case IR_REPEAT: check_repeat(v, *item); break;
        }
    }
}

static void bind_slot(validator *v, const scope *call, const ir_node *variable, ir_type type)
{
    bind(v, call, variable);
    demand(v, variable->type == type, "a size is i64, and a scalar has its load type");
    take_slot(v, variable->slot);
}

static void check_parameter(validator *v, const scope *call, const ir_parameter *parameter)
{
    const ir_array *array = parameter->array;
    ir_type part = ir_part_type(parameter->type);
    if (!array) {
        for (int k = 0; k < (part == parameter->type ? 1 : 2); k++)
            bind_slot(v, call, parameter->parts[k], ir_load_type(part));
        return;
    }
    check_is_listed(v, array);
    demand(v,
           array->type == part && array->role <= IR_ROLE_INOUT &&
               array->parameter == parameter - v->kernel->parameters.items,
           "a parameter and its array agree");
    for (int k = 0; k <= array->rank; k++)
        take_slot(v, array->first_slot + k);
    v->has_value[array->number] = array->role != IR_ROLE_OUT;
}

void ir_kernel_validate(arena *pool, const ir_kernel *kernel)
{
    validator v = {
        .pool = pool,
        .kernel = kernel,
        .nodes = {.pool = pool},
        .operators = {.pool = pool},
        .slot_is_taken = arena_array(pool, bool, kernel->slot_count),
        .has_value = arena_array(pool, bool, kernel->arrays.count),
    };
    const scope *call = open_scope(&v);
    list_each (size, kernel->sizes)
        bind_slot(&v, call, *size, IR_I64);
    list_each (parameter, kernel->parameters)
        check_parameter(&v, call, parameter);
    list_each (parameter, kernel->parameters)
        if (parameter->array)
            check_extents(&v, parameter->array);
    list_each (requirement, kernel->requirements)
        demand(&v, requirement->holds && requirement->text, "a requirement has a formula and its text");
    check_statements(&v, &kernel->body);
    list_each (parameter, kernel->parameters)
        demand(&v, !parameter->array || kernel->group_text || v.has_value[parameter->array->number],
               "an out array is filled at the top of the kernel");
}
