/* A kernel's signature, and the two ways into elaboration: checking a definition, and instantiating a kernel. */
#include "front/elaborate.h"
#include "ir/array/steering.h"

#include <string.h>

ir_array *elab_add_array(elaborator *e, const char *name, ir_role role, ir_type type, int rank)
{
    ir_array *array = arena_new(e->pool, ir_array);
    *array = (ir_array){
        .name = name,
        .number = e->kernel->arrays.count,
        .role = role,
        .type = type,
        .rank = rank,
        .parameter = -1,
        .first_slot = IR_NO_SLOT,
    };
    list_push(e->pool, &e->kernel->arrays, array);
    return array;
}

elab_array *elab_create_array(elaborator *e, const syntax *declaration, ir_statements *body)
{
    elab_array *array = arena_new(e->pool, elab_array);
    *array =
        (elab_array){.role = declaration->role, .type = elab_type(e, declaration), .rank = declaration->items.count};
    bool is_complex = elab_is_complex(array->type);
    array->real =
        elab_add_array(e, declaration->name, array->role, ir_part_type(array->type), array->rank + is_complex);
    if (is_complex)
        array->real->extents[array->rank] = ir_int(e->g, IR_I64, 2);
    if (array->role != IR_ROLE_OUT && array->role != IR_ROLE_VAR)
        return array;
    array->fill = elab_add_statement(e, IR_FILL, declaration, body);
    ir_node *zero = array->type == IR_NO_TYPE ? NULL : ir_int(e->g, array->real->type, 0);
    list_push(e->pool, &array->fill->stores, (ir_store){.array = array->real, .value = zero});
    if (is_complex)
        array->real_fill = elab_add_statement(e, IR_ASSIGN, declaration, body);
    return array;
}

/* A launch finds every other division by zero, but this one leaves nothing in the IR to find. */
static void refuse_zero_divisor(elaborator *e, const syntax *node)
{
    bool is_call = node->kind == SYNTAX_CALL && !elab_describe_name(e, node->name) &&
                   (strcmp(node->name, "floordiv") == 0 || strcmp(node->name, "mod") == 0);
    if (is_call || syntax_is_operator(node, "/") || syntax_is_operator(node, "%")) {
        const elab_value *divisor = elab_scalar(e, node->items.items[1]);
        if (divisor->literal ? !elab_is_inexact(divisor) && !divisor->literal->magnitude
                             : divisor->node && ir_is_int(divisor->node, 0))
            elab_fail(e, node->at.main, "this dimension divides by zero");
    }
    list_each (item, node->items)
        refuse_zero_divisor(e, *item);
}

void elab_set_dimensions(elaborator *e, const syntax *declaration, elab_array *array)
{
    e->in_dimension = true;
    for (int axis = 0; axis < array->rank; axis++) {
        const syntax *dimension = declaration->items.items[axis];
        elab_begin_early(e);
        ir_node *extent = elab_index(e, dimension, "a dimension");
        elab_end_early(e, KNOWN_EACH_ROUND, "a dimension uses only sizes and integer scalars");
        /* No launch can check a dimension for every round. */
        array->real->extents[axis] =
            e->stage == KNOWN_EACH_ROUND ? ir_max(e->g, extent, ir_int(e->g, IR_I64, 0)) : extent;
        refuse_zero_divisor(e, dimension);
    }
    e->in_dimension = false;
}

static ir_node *new_slot(elaborator *e, const char *name, ir_type type)
{
    return ir_in_slot(ir_var(e->g, name, type, 1), e->kernel->slot_count++);
}

static const elab_value *scalar_parameter(elaborator *e, ir_parameter *parameter)
{
    ir_type type = parameter->type;
    if (type == IR_NO_TYPE)
        return elab_unknown();
    for (int part = 0; part < (elab_is_complex(type) ? 2 : 1); part++)
        parameter->parts[part] = new_slot(e, parameter->name, ir_load_type(ir_part_type(type)));
    const elab_value *value = elab_load(e, ir_load_type(type), parameter->parts);
    if (ir_load_type(type) == type)
        return value;
    if (type == IR_BOOL)
        return elab_convert(e, value, type, e->at);
    /* The slot holds what the narrow value loads as, and only a bitcast or a copy wants it narrow again. */
    elab_value *narrow = arena_copy(e->pool, value, 1, sizeof *value);
    narrow->stored = ir_cast(e->g, type, value->node);
    return narrow;
}

static void declare_parameter(elaborator *e, const syntax *node)
{
    ir_kernel *kernel = e->kernel;
    e->at = node;
    ir_parameter parameter = {.name = node->name, .type = elab_type(e, node)};
    if (strcmp(node->name, "_") == 0)
        elab_fail(e, node->at.main, "`_` discards a value: expected a name for this parameter");
    if (ir_part_type(parameter.type) == IR_F64)
        e->frame->default_float = IR_F64;
    if (node->kind == SYNTAX_SCALAR) {
        elab_declare(e, SYMBOL_PARAMETER, node, scalar_parameter(e, &parameter));
    } else {
        elab_array *array = elab_create_array(e, node, &kernel->body);
        array->real->parameter = kernel->parameters.count;
        array->real->first_slot = kernel->slot_count;
        kernel->slot_count += 1 + array->real->rank;
        parameter.array = array->real;
        elab_declare(e, SYMBOL_ARRAY, node, NULL)->array = array;
    }
    list_push(e->pool, &kernel->parameters, parameter);
}

static void declare_sizes(elaborator *e, const syntax *parameter)
{
    list_each (dimension, parameter->items) {
        if (!elab_is_new_name(e, *dimension))
            continue;
        ir_node *size = new_slot(e, (*dimension)->name, IR_I64);
        list_push(e->pool, &e->kernel->sizes, size);
        elab_declare(e, SYMBOL_SIZE, *dimension, elab_real(e, size));
    }
}

static void declare_type(elaborator *e, const syntax *node, ir_type type)
{
    elab_declare(e, SYMBOL_TYPE, node, NULL)->type = type;
    list_each (parameter, e->frame->definition->parameters)
        if (strcmp((*parameter)->type, node->name) == 0)
            return;
    elab_fail(e, node->at.main, "no argument can bind `%s`: expected a parameter of that type", node->name);
}

/* `types` is NULL while they are unknown. */
static void elaborate_kernel(elaborator *e, const syntax_definition *definition, const ir_type *types)
{
    e->kernel = arena_new(e->pool, ir_kernel);
    *e->kernel = (ir_kernel){.name = definition->name, .graph = e->g};
    e->types_unknown = definition->type_parameters.count && !types;
    elab_enter(e, arena_new(e->pool, elab_frame), definition);
    /* The parameters decide, since a type parameter may be a double or may hide the name of one. */
    e->frame->default_float = IR_F32;
    for (int k = 0; k < definition->type_parameters.count; k++)
        declare_type(e, definition->type_parameters.items[k], types ? types[k] : IR_NO_TYPE);
    list_each (parameter, definition->parameters)
        declare_parameter(e, *parameter);
    list_each (parameter, definition->parameters)
        declare_sizes(e, *parameter);
    list_each (parameter, definition->parameters)
        if ((*parameter)->kind == SYNTAX_ARRAY)
            elab_set_dimensions(e, *parameter, elab_local(e, (*parameter)->name)->array);
    elab_statements(e, &definition->body, &e->kernel->body);
    if (definition->group_text && !e->types_unknown)
        elab_group_body(e, definition, types);
}

static elaborator new_elaborator(arena *pool, const oclk_builder *module)
{
    return (elaborator){
        .pool = pool,
        .g = ir_graph_create(pool),
        .module = module,
        .binding = "",
        .operation_limit = MAX_DEFINITION_OPERATIONS,
        .calls = {.pool = pool},
        .reads = {.pool = pool},
    };
}

/* Uses a fn or an op once, from a frame that has only its name and place. */
static void check_function(elaborator *e, const syntax_definition *definition)
{
    syntax *use = arena_new(e->pool, syntax);
    *use = (syntax){.kind = SYNTAX_NAME, .at.main = definition->place};
    e->at = use;
    syntax_definition *caller = arena_new(e->pool, syntax_definition);
    *caller = (syntax_definition){.name = definition->name, .place = definition->place};
    elab_enter(e, arena_new(e->pool, elab_frame), caller);
    if (definition->kind == DEFINITION_OP) {
        elab_user_operator(e, definition, use);
        return;
    }
    elab_values arguments = {0};
    for (int k = 0; k < definition->parameters.count; k++)
        list_push(e->pool, &arguments, elab_unknown());
    elab_inline(e, definition, arguments, use);
}

void elab_check(arena *pool, const oclk_builder *module, const syntax_definition *definition, int *operations)
{
    elaborator e = new_elaborator(pool, module);
    if (MAX_MODULE_OPERATIONS - *operations < e.operation_limit)
        e.operation_limit = MAX_MODULE_OPERATIONS - *operations;
    if (definition->kind == DEFINITION_KERNEL)
        elaborate_kernel(&e, definition, NULL);
    else
        check_function(&e, definition);
    *operations += e.operations;
}

static const char *describe_binding(arena *pool, const front_kernel *kernel, const ir_type *types)
{
    text binding = {.pool = pool};
    for (int k = 0; k < kernel->type_parameters.count; k++) {
        const char *name = kernel->type_parameters.items[k];
        if (!types || types[k] < IR_F64 || types[k] > IR_C128)
            arena_fail(pool, OCLK_ERROR_ARGUMENT, "nothing gives kernel '%s' its type %s", kernel->name, name);
        text_format(&binding, "%s%s = %s%s", k ? ", " : " (with ", name, ir_type_name(types[k]),
                    k + 1 == kernel->type_parameters.count ? ")" : "");
    }
    return text_string(&binding);
}

static bool is_narrow_like_an_array(const front_kernel *kernel, const front_parameter *scalar, const ir_type *types)
{
    int which = scalar->type_parameter;
    if (scalar->rank >= 0 || which < 0 || types[which] == IR_F32 || ir_load_type(types[which]) != IR_F32)
        return false;
    list_each (parameter, kernel->parameters)
        if (parameter->rank >= 0 && parameter->type_parameter == which)
            return true;
    return false;
}

/* The definition with those scalars declared as f32; or itself, if there are none. */
static const syntax_definition *widen_scalars(arena *pool, const front_kernel *kernel, const ir_type *types)
{
    syntax_definition *wide = arena_copy(pool, kernel->definition, 1, sizeof *wide);
    wide->parameters = (syntax_list){0};
    bool has_changed = false;
    for (int k = 0; k < kernel->parameters.count; k++) {
        syntax *parameter = arena_copy(pool, kernel->definition->parameters.items[k], 1, sizeof *parameter);
        if (is_narrow_like_an_array(kernel, &kernel->parameters.items[k], types)) {
            parameter->type = "f32";
            has_changed = true;
        }
        list_push(pool, &wide->parameters, parameter);
    }
    return has_changed ? wide : kernel->definition;
}

static ir_kernel *instantiate(arena *pool, const oclk_builder *module, const syntax_definition *definition,
                              const ir_type *types, const char *binding)
{
    elaborator e = new_elaborator(pool, module);
    e.binding = binding;
    elaborate_kernel(&e, definition, types);
    list_each (item, e.kernel->arrays) {
        ir_array *array = (ir_array *)*item;
        for (int axis = 0; axis < array->rank; axis++)
            array->extent_formulas[axis] = ir_formula_create(pool, array->extents[axis]);
    }
    ir_kernel_validate(pool, e.kernel);
    steering_mark_parameters(pool, e.kernel);
    return e.kernel;
}

const ir_kernel *front_instantiate(arena *pool, const oclk_builder *module, const front_kernel *kernel,
                                   const ir_type *types)
{
    const char *binding = describe_binding(pool, kernel, types);
    const syntax_definition *hashed = (kernel->hashed_as ? kernel->hashed_as : kernel)->definition;
    const syntax_definition *run = kernel->has_wide_scalars ? widen_scalars(pool, kernel, types) : kernel->definition;
    ir_kernel *made = instantiate(pool, module, run, types, binding);
    if (hashed != run)
        made->hashed_as = instantiate(pool, module, hashed, types, binding);
    return made;
}
