/* A kernel's assignments: `TARGET = value` and `TARGET OP= value`. */
#include "front/elaborate.h"

#include <string.h>

typedef struct target {
    const syntax *element;
    elab_array *array; /* NULL for `_` */
    ir_node *subscripts[OCLK_MAX_RANK];
    const elab_value *value;
} target;

typedef LIST(target) targets;

static elab_array *writable_array(const elaborator *e, const syntax *element)
{
    elab_array *array = elab_array_of(e, element);
    if (array->role == IR_ROLE_IN)
        elab_fail(e, element->at.main, "`%s` is read-only: expected it to be marked `out` or `inout`", element->name);
    if (array->role == IR_ROLE_LET)
        elab_fail(e, element->at.main, "`%s` is a `let`, which is immutable: expected a `var`", element->name);
    return array;
}

static bool is_bound_by_for(const syntax *assignment, const char *name)
{
    list_each (range, assignment->items)
        if (strcmp((*range)->name, name) == 0)
            return true;
    return false;
}

static void declare_new_indices(elaborator *e, const syntax *node, const target *part, ir_ranges *ranges)
{
    for (int axis = 0; axis < part->array->rank; axis++) {
        const syntax *subscript = part->element->items.items[axis];
        if (!elab_is_new_name(e, subscript) || is_bound_by_for(node, subscript->name))
            continue;
        ir_node *index = ir_var(e->g, subscript->name, IR_I64, 1);
        elab_declare_index(e, subscript, index, KNOWN_ON_DEVICE);
        ir_range range = {index, ir_int(e->g, IR_I64, 0), part->array->real->extents[axis]};
        elab_review_range(e, range);
        list_push(e->pool, ranges, range);
    }
}

/* Declares the statement's indices, the target's new ones first, and gives the parts of its target. */
static targets open_targets(elaborator *e, const syntax *node, ir_statement *statement)
{
    targets parts = {0};
    bool any = false;
    for (int k = 0; k < syntax_part_count(node->target); k++) {
        target part = {.element = syntax_part(node->target, k)};
        if (part.element->kind == SYNTAX_ELEMENT) {
            part.array = writable_array(e, part.element);
            declare_new_indices(e, node, &part, &statement->ranges);
            any = true;
        }
        list_push(e->pool, &parts, part);
    }
    if (!any)
        elab_fail(e, node->at.main, "this discards everything: expected an array's element in the target");
    elab_ranges(e, &node->items, false, &statement->ranges);
    list_each (part, parts)
        for (int axis = 0; part->array && axis < part->array->rank; axis++)
            part->subscripts[axis] = elab_subscript(e, part->array, part->element, axis);
    return parts;
}

/* `values` are the part's one node, or its real and imaginary parts. */
static void add_stores(elaborator *e, const target *part, ir_node *const *values, int count, ir_statement *statement)
{
    for (int k = 0; k < count; k++) {
        ir_store store = {.value = values[k]};
        if (part->array) {
            store.array = part->array->real;
            memcpy(store.subscripts, part->subscripts, sizeof part->subscripts);
            if (count == 2)
                store.subscripts[part->array->rank] = ir_int(e->g, IR_I64, k);
        }
        list_push(e->pool, &statement->stores, store);
    }
}

ir_store *elab_assign_all(elaborator *e, ir_statement *statement, const ir_array *array, int rank)
{
    ir_store store = {.array = array};
    for (int axis = 0; axis < rank; axis++) {
        ir_range range = {ir_var(e->g, "i", IR_I64, 1), ir_int(e->g, IR_I64, 0), array->extents[axis]};
        list_push(e->pool, &statement->ranges, range);
        store.subscripts[axis] = range.index;
    }
    list_push(e->pool, &statement->stores, store);
    return statement->stores.items;
}

static void fill_real_parts(elaborator *e, const elab_array *array, ir_node *value)
{
    ir_store *store = elab_assign_all(e, array->real_fill, array->real, array->rank);
    store->subscripts[array->rank] = ir_int(e->g, IR_I64, 0);
    store->value = value;
}

/* If `node` is the first statement of an `out` or a `var`, that starts as `neutral`, which is in the load type. */
static void start_as(elaborator *e, const syntax *node, const target *part, const elab_value *neutral)
{
    elab_array *array = part->array;
    if (!array || !array->fill || array->first_statement)
        return;
    if (array->start && (array->start->node != neutral->node || array->start->imaginary != neutral->imaginary))
        elab_fail(e, part->element->at.main, "`%s` would start as two different neutral elements: assign it first",
                  part->element->name);
    if (array->start)
        return;
    array->start = neutral;
    ir_nodes nodes = {0};
    elab_store(e, neutral, array->type, node, &nodes);
    array->fill->stores.items[0].value = nodes.items[nodes.count - 1];
    if (nodes.items[0] != nodes.items[nodes.count - 1])
        fill_real_parts(e, array, nodes.items[0]);
}

static bool is_known(const target *part)
{
    return part->array && part->array->type != IR_NO_TYPE;
}

static void assign(elaborator *e, const syntax *node, targets parts, ir_statement *statement)
{
    list_each (part, parts) {
        if (!is_known(part))
            continue;
        ir_nodes values = {0};
        elab_store(e, part->value, part->array->type, node->value, &values);
        add_stores(e, part, values.items, values.count, statement);
    }
}

static const elab_value *builtin_neutral(elaborator *e, ir_op op, ir_type storage)
{
    if (op != IR_MIN && op != IR_MAX)
        return elab_real(e, ir_int(e->g, IR_I32, op == IR_MUL));
    ir_node *extreme = ir_type_extreme(e->g, storage, op == IR_MIN);
    return elab_load(e, storage, &extreme);
}

static void update_builtin(elaborator *e, const syntax *node, ir_op op, targets parts, ir_statement *statement)
{
    elab_types types = {0};
    list_each (part, parts) {
        if (!is_known(part))
            continue;
        ir_type storage = part->array->type;
        if ((op == IR_MIN || op == IR_MAX) && elab_is_complex(storage))
            elab_fail(e, node->at.second, "`%s=` expected a real target, but `%s` is %s", node->name,
                      part->element->name, ir_type_name(storage));
        ir_nodes values = {0};
        elab_store(e, part->value, ir_load_type(storage), node->value, &values);
        for (int k = 0; op == IR_SUB && k < values.count; k++)
            values.items[k] = ir_unary(e->g, IR_NEG, values.items[k]);
        add_stores(e, part, values.items, values.count, statement);
        list_push(e->pool, &types, ir_load_type(storage));
        start_as(e, node, part, builtin_neutral(e, op, storage));
    }
    const char *name = op == IR_MIN || op == IR_MAX ? node->name : op == IR_MUL ? "prod" : "sum";
    statement->update = elab_builtin_operator(e, name, op == IR_SUB ? IR_ADD : op, types);
}

/* An update gathers in its targets' load types, so those bind the op's types. */
static elab_instance bind_to_targets(elaborator *e, const syntax_definition *op, targets parts)
{
    elab_values models = {0};
    list_each (part, parts) {
        const elab_value *model =
            part->array ? elab_convert(e, elab_unknown(), part->array->type, part->element) : part->value;
        list_push(e->pool, &models, model);
    }
    return elab_bind(e, op, models);
}

static void update_user(elaborator *e, const syntax *node, const syntax_definition *op, const elab_value *value,
                        targets parts, ir_statement *statement)
{
    elab_instance instance = bind_to_targets(e, op, parts);
    if (!elab_is_bound(&instance))
        return;
    ir_nodes values = {0};
    elab_user_operand(e, &instance, value, node->value, &values);
    statement->update = elab_user_operator(e, &instance, node);
    for (int k = 0, at = 0; k < parts.count; k++) {
        const target *part = &parts.items[k];
        ir_type type = ir_load_type(elab_parameter_type(e, &instance, k));
        int count = elab_is_complex(type) ? 2 : 1;
        if (is_known(part) && ir_load_type(part->array->type) != type)
            elab_fail(e, part->element->at.main,
                      "`%s` joins values in %s, but `%s` loads as %s: expected the same type", op->name,
                      ir_type_name(type), part->element->name, ir_type_name(ir_load_type(part->array->type)));
        add_stores(e, part, values.items + at, count, statement);
        if (is_known(part))
            start_as(e, node, part, elab_load(e, type, statement->update->neutral + at));
        at += count;
    }
}

static void update(elaborator *e, const syntax *node, const elab_value *value, targets parts, ir_statement *statement)
{
    ir_op op;
    const syntax_definition *user = elab_update(e, node, &op);
    list_each (part, parts)
        if (is_known(part))
            elab_refuse_truncation(e, part->value, part->array->type, node->value);
    if (user)
        update_user(e, node, user, value, parts, statement);
    else
        update_builtin(e, node, op, parts, statement);
}

/* Whether each point of the statement has an element of its own, because each `for` index is a whole subscript. */
static bool never_collides(const elaborator *e, const syntax *node, const target *part)
{
    for (int k = part->array->block_ranges; k < e->block_indices.count; k++) {
        bool is_subscript = false;
        for (int axis = 0; axis < part->array->rank; axis++)
            is_subscript |= part->subscripts[axis] == e->block_indices.items[k]->node;
        if (!is_subscript)
            return false;
    }
    list_each (range, node->items) {
        bool is_subscript = false;
        list_each (subscript, part->element->items)
            is_subscript |= syntax_is_name(*subscript, (*range)->name);
        if (!is_subscript)
            return false;
    }
    return true;
}

static const elab_value *element_of(elaborator *e, const elab_array *array, const target *part)
{
    ir_node *subscripts[IR_MAX_RANK];
    memcpy(subscripts, part->subscripts, sizeof part->subscripts);
    return elab_read(e, array, subscripts, part->element);
}

static void assign_quotient(elaborator *e, const syntax *node, target part, ir_statement *statement)
{
    const elab_value *divisor = part.value;
    ir_type type = ir_load_type(part.array->type);
    divisor = elab_convert(e, divisor, divisor->imaginary ? type : ir_part_type(type), node->value);
    part.value = elab_arithmetic(e, IR_DIV, "/=", element_of(e, part.array, &part), divisor, node);
    assign(e, node, (targets){&part, 1, 1}, statement);
}

/* Has `statement`, the last of `body`, gather the product of each element's divisors, and then divides by that. */
static void divide_by_products(elaborator *e, const syntax *node, target part, ir_statement *statement,
                               ir_statements *body)
{
    target gathered = part;
    int block_ranges = e->block_indices.count;
    e->block_indices.count = part.array->block_ranges; /* points that share the target share the products */
    body->count--;
    gathered.array = elab_scratch_like(e, part.array, ir_load_type(part.array->type), node, body);
    list_push(e->pool, body, statement);
    update_builtin(e, node, IR_MUL, (targets){&gathered, 1, 1}, statement);

    ir_statement *division = elab_add_statement(e, IR_ASSIGN, node, body);
    memcpy(part.subscripts, elab_assign_all(e, division, part.array->real, part.array->rank)->subscripts,
           sizeof part.subscripts);
    division->stores.count = 0;
    part.value = element_of(e, gathered.array, &part);
    const elab_value *one = elab_real(e, ir_int(e->g, IR_I32, 1));
    division->condition = elab_truth(e, elab_arithmetic(e, IR_SUB, "/=", part.value, one, node));
    assign_quotient(e, node, part, division);
    e->block_indices.count = block_ranges;
}

/* Division does not commute, and a product with a reciprocal would round twice, so `/=` is no update in array IR. */
static void divide(elaborator *e, const syntax *node, targets parts, ir_statement *statement, ir_statements *body)
{
    const target *part = parts.items;
    if (parts.count > 1)
        elab_fail(e, node->at.second, "in a kernel, `/=` expected one target, and not a tuple");
    if (!is_known(part))
        return;
    if (!ir_type_is_float(ir_part_type(part->array->type)))
        elab_fail(e, node->at.second, "in a kernel, `/=` expected a float target, but `%s` is %s: write `=` and `/`",
                  part->element->name, ir_type_name(part->array->type));
    start_as(e, node, part, builtin_neutral(e, IR_MUL, part->array->type));
    if (never_collides(e, node, part))
        assign_quotient(e, node, *part, statement);
    else
        divide_by_products(e, node, *part, statement, body);
}

void elab_assignment(elaborator *e, const syntax *node, ir_statements *body)
{
    ir_statement *statement = elab_add_statement(e, IR_ASSIGN, node, body);
    int mark = elab_mark(e);
    e->assignment = node;
    targets parts = open_targets(e, node, statement);
    const elab_value *value = elab_expression(e, node->value);
    statement->condition = elab_condition(e, node->condition);
    e->assignment = NULL;
    elab_forget(e, mark);

    elab_values values = elab_parts(e, value, parts.count, node->value, "this target");
    for (int k = 0; k < parts.count; k++)
        parts.items[k].value = values.items[k];
    e->at = node;
    if (node->name[0] == '/')
        divide(e, node, parts, statement, body);
    else if (node->name[0])
        update(e, node, value, parts, statement);
    else
        assign(e, node, parts, statement);
    list_each (part, parts)
        if (part->array && !part->array->first_statement)
            part->array->first_statement = node;
}
