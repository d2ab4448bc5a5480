/* The bodies of fns and ops, which are run on symbols at each use. A `var` holds the node of its latest value, and a
 * `repeat` becomes a loop node whose states are the vars that it assigns. */
#include "front/elaborate.h"

typedef LIST(elab_symbol *) symbol_list;

static void run_statements(elaborator *e, const syntax_list *statements);

static void run_declaration(elaborator *e, const syntax *node)
{
    int count = syntax_part_count(node->target);
    elab_values parts = elab_parts(e, elab_expression(e, node->value), count, node->value,
                                   count == 1 ? "one name, since a tuple needs a name for each part" : "these names");
    for (int k = 0; k < count; k++) {
        const elab_value *value = elab_settle(e, parts.items[k]);
        if (node->kind == SYNTAX_VAR && value->stored)
            value = elab_convert(e, value, IR_I32, node);
        elab_declare(e, node->kind == SYNTAX_VAR ? SYMBOL_VAR : SYMBOL_LET, syntax_part(node->target, k), value);
    }
}

/* NULL for `_`. */
static elab_symbol *assigned_var(elaborator *e, const syntax *name)
{
    if (syntax_is_name(name, "_"))
        return NULL;
    elab_symbol *symbol = elab_local(e, name->name);
    if (symbol && symbol->kind == SYMBOL_VAR)
        return symbol;
    if (symbol)
        elab_fail(e, name->at.main, "`%s` is %s, which is immutable: expected a `var`", name->name,
                  elab_describe_name(e, name->name));
    name_guess guess = {.wanted = name->name};
    names_offer_all(&guess, &e->frame->names);
    elab_fail(e, name->at.main, "unknown `var` `%s`%s", name->name, names_hint(e->pool, &guess));
}

/* What `vars OP= operands` gives. */
static elab_values updated(elaborator *e, const syntax *node, symbol_list vars, elab_values operands)
{
    ir_op op;
    const syntax_definition *user = elab_update(e, node, &op);
    elab_values values = {0};
    for (int k = 0; k < vars.count; k++) {
        if (!vars.items[k])
            elab_fail(e, syntax_part(node->target, k)->at.main, "`_` has no value for `%s=` to update", node->name);
        const elab_value *old = vars.items[k]->value;
        elab_refuse_truncation(e, operands.items[k], old->type, node->value);
        list_push(e->pool, &values, user ? old : elab_arithmetic(e, op, node->name, old, operands.items[k], node));
    }
    if (!user)
        return values;
    elab_parts(e, elab_tuple(e, values), user->parameters.count / 2, node->target, "this op");
    list_each (operand, operands)
        list_push(e->pool, &values, *operand);
    return elab_parts(e, elab_inline(e, user, values, node), vars.count, node, "this op");
}

static const elab_value *as_var_of(elaborator *e, const elab_value *value, ir_type type, const syntax *at)
{
    elab_refuse_truncation(e, value, type, at);
    value = elab_convert(e, value, type, at);
    return value->stored ? elab_real(e, value->node) : value;
}

static void run_assignment(elaborator *e, const syntax *node)
{
    symbol_list vars = {0};
    for (int k = 0; k < syntax_part_count(node->target); k++) {
        elab_symbol *var = assigned_var(e, syntax_part(node->target, k));
        list_each (earlier, vars)
            if (var && *earlier == var)
                elab_fail(e, syntax_part(node->target, k)->at.main, "`%s` is assigned twice in one statement",
                          var->declaration->name);
        list_push(e->pool, &vars, var);
    }
    elab_values values = elab_parts(e, elab_expression(e, node->value), vars.count, node->value, "this target");
    e->at = node;
    if (node->name[0])
        values = updated(e, node, vars, values);
    for (int k = 0; k < vars.count; k++)
        if (vars.items[k])
            vars.items[k]->value = as_var_of(e, values.items[k], vars.items[k]->value->type, node->value);
}

/* The vars now in scope that `statements` assign, in order of their first assignment. */
static void find_states(elaborator *e, const syntax_list *statements, name_table *seen, symbol_list *states)
{
    list_each (item, *statements) {
        const syntax *statement = *item;
        elab_spend(e, 1);
        find_states(e, &statement->body, seen, states);
        for (int k = 0; statement->kind == SYNTAX_ASSIGN && k < syntax_part_count(statement->target); k++) {
            const char *name = syntax_part(statement->target, k)->name;
            elab_symbol *symbol = elab_local(e, name);
            if (symbol && symbol->kind == SYMBOL_VAR && symbol->value->kind != VALUE_UNKNOWN &&
                !names_get(seen, name)) {
                names_put(seen, name, symbol);
                list_push(e->pool, states, symbol);
            }
        }
    }
}

static ir_nodes values_of(elaborator *e, symbol_list vars)
{
    ir_nodes nodes = {0};
    list_each (var, vars)
        elab_flatten(e, (*var)->value, &nodes);
    return nodes;
}

static void set_values(elaborator *e, symbol_list vars, ir_node *const *nodes)
{
    elab_spend(e, vars.count);
    list_each (var, vars) {
        bool is_complex = (*var)->value->imaginary;
        (*var)->value = is_complex ? elab_complex(e, nodes[0], nodes[1]) : elab_real(e, nodes[0]);
        nodes += is_complex ? 2 : 1;
    }
}

static ir_nodes new_states(elaborator *e, symbol_list vars)
{
    ir_nodes states = {0};
    list_each (var, vars)
        for (int part = 0; part < ((*var)->value->imaginary ? 2 : 1); part++)
            list_push(e->pool, &states, ir_var(e->g, (*var)->declaration->name, (*var)->value->node->type, 1));
    return states;
}

static void run_repeat(elaborator *e, const syntax *node)
{
    symbol_list vars = {0};
    find_states(e, &node->body, &(name_table){.pool = e->pool}, &vars);
    elab_range range = elab_bounds(e, node->items.items[0], ORDER_KEPT);
    ir_loop loop = {.range = range.counter};
    ir_nodes states = new_states(e, vars);
    loop.count = states.count;
    loop.states = states.items;
    loop.initial = values_of(e, vars).items;
    set_values(e, vars, loop.states);

    int mark = elab_mark(e);
    elab_declare_index(e, node->items.items[0], range.index, KNOWN_AT_LAUNCH);
    loop.condition = elab_condition(e, node->condition);
    run_statements(e, &node->body);
    elab_forget(e, mark);
    if (!loop.count)
        return;

    e->at = node;
    e->binders++;
    loop.next = values_of(e, vars).items;
    ir_node *whole = ir_loop_node(e->g, &loop);
    ir_node **finals = arena_array(e->pool, ir_node *, loop.count);
    for (int k = 0; k < loop.count; k++)
        finals[k] = ir_part(e->g, whole, k);
    set_values(e, vars, finals);
}

/* Stops at the `return`. */
static void run_statements(elaborator *e, const syntax_list *statements)
{
    e->depth++;
    list_each (item, *statements) {
        const syntax *statement = *item;
        if (statement->kind == SYNTAX_REPEAT)
            run_repeat(e, statement);
        else if (statement->kind == SYNTAX_ASSIGN)
            run_assignment(e, statement);
        else if (statement->kind == SYNTAX_CONST)
            elab_declare_constant(e, statement);
        else if (statement->kind != SYNTAX_RETURN)
            run_declaration(e, statement);
    }
    e->depth--;
}

/* The value of `node` in the types that a fn returns, or that an op joins. */
static const elab_value *as_result(elaborator *e, const syntax *node, const char *what)
{
    const syntax_definition *definition = e->frame->definition;
    bool is_op = definition->kind == DEFINITION_OP;
    const syntax_list *types = is_op ? &definition->parameters : &definition->results;
    elab_values parts = elab_parts(e, elab_expression(e, node), is_op ? types->count / 2 : types->count, node, what);
    for (int k = 0; k < parts.count; k++)
        parts.items[k] = elab_convert(e, parts.items[k], elab_type(e, types->items[k]), node);
    return elab_tuple(e, parts);
}

static const elab_value *run_body(elaborator *e, const elab_instance *instance, elab_values arguments)
{
    const syntax_definition *definition = instance->definition;
    elab_frame frame;
    elab_enter_instance(e, &frame, instance);
    for (int k = 0; k < arguments.count; k++)
        elab_declare(e, SYMBOL_PARAMETER, definition->parameters.items[k], arguments.items[k]);
    run_statements(e, &definition->body);
    const elab_value *result = as_result(e, definition->body.items[definition->body.count - 1]->value, "the result");
    elab_leave(e);
    return result;
}

const elab_value *elab_inline(elaborator *e, const syntax_definition *definition, elab_values arguments,
                              const syntax *at)
{
    text key = {.pool = e->pool};
    text_format(&key, "%p", (const void *)definition);
    elab_instance instance = elab_bind(e, definition, arguments);
    for (int k = 0; k < arguments.count; k++) {
        const syntax *argument_at = at->kind == SYNTAX_CALL ? at->items.items[k] : at;
        elab_review_argument(e, argument_at, arguments.items[k], &instance, k);
        const elab_value *value =
            elab_convert(e, arguments.items[k], elab_parameter_type(e, &instance, k), argument_at);
        const ir_node *second = value->imaginary ? value->imaginary : value->stored;
        text_format(&key, " %d %d", value->node ? value->node->id : -1, second ? second->id : -1);
        arguments.items[k] = value;
    }
    elab_spend(e, arguments.count);
    const elab_value *result = names_get(&e->calls, key.chars);
    if (result)
        return result;
    int binders = e->binders;
    e->at = at;
    result = run_body(e, &instance, arguments);
    /* Each fold and loop has variables of its own. */
    if (e->binders == binders)
        names_put(&e->calls, key.chars, (void *)result);
    return result;
}

void elab_user_operand(elaborator *e, const elab_instance *instance, const elab_value *value, const syntax *at,
                       ir_nodes *nodes)
{
    const syntax_definition *op = instance->definition;
    elab_values parts = elab_parts(e, value, op->parameters.count / 2, at, arena_format(e->pool, "`%s`", op->name));
    for (int k = 0; k < parts.count; k++) {
        ir_type type = elab_parameter_type(e, instance, k);
        elab_store(e, elab_convert(e, parts.items[k], type, at), ir_load_type(type), at, nodes);
    }
}

static ir_node **neutral_element(elaborator *e, const elab_instance *instance)
{
    const syntax_definition *op = instance->definition;
    elab_frame frame;
    elab_enter_instance(e, &frame, instance);
    ir_nodes nodes = {0};
    const elab_value *neutral = as_result(e, op->neutral, "the neutral element");
    if (elab_is_bound(instance))
        elab_user_operand(e, instance, neutral, op->neutral, &nodes);
    elab_leave(e);
    list_each (node, nodes)
        if ((*node)->op != IR_CONST)
            elab_fail(e, op->neutral->at.main, "expected constants, with no fold or `repeat`, for the neutral element");
    return nodes.items;
}

const ir_operator *elab_user_operator(elaborator *e, const elab_instance *instance, const syntax *at)
{
    const syntax_definition *op = instance->definition;
    int count = op->parameters.count / 2;
    elab_types flat = {0};
    for (int k = 0; k < count; k++) {
        ir_type type = elab_parameter_type(e, instance, k);
        const syntax *left = op->parameters.items[k], *right = op->parameters.items[count + k];
        if (elab_parameter_type(e, instance, count + k) != type ||
            elab_type_position(op, left) != elab_type_position(op, right))
            elab_fail(e, right->at.second, "expected %s, the type of `%s`: an op's two operands have the same types",
                      left->type, left->name);
        elab_flatten_type(e, ir_load_type(type), &flat);
    }
    if (!elab_is_bound(instance)) {
        neutral_element(e, instance);
        return NULL;
    }
    ir_operator *result = ir_operator_create(e->g, op->name, flat.items, flat.count);
    result->commutative = op->commutative;
    elab_values arguments = {0};
    for (int side = 0; side < 2; side++) {
        ir_node **operand = side ? result->right : result->left;
        for (int k = 0; k < count; k++) {
            ir_type type = ir_load_type(elab_parameter_type(e, instance, k));
            list_push(e->pool, &arguments, elab_load(e, type, operand));
            operand += elab_is_complex(type) ? 2 : 1;
        }
    }
    ir_nodes results = {0};
    elab_user_operand(e, instance, elab_inline(e, op, arguments, at), at, &results);
    result->results = results.items;
    e->at = at;
    result->neutral = neutral_element(e, instance);
    return result;
}
