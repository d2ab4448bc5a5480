/* A kernel's signature, and the ways into elaboration: checking a definition, and reviewing or instantiating a kernel.
 */
#include "front/elaborate.h"
#include "front/review.h"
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

static elab_array *create_array(elaborator *e, const char *name, elab_array model, const syntax *at,
                                ir_statements *body)
{
    elab_array *array = arena_copy(e->pool, &model, 1, sizeof model);
    bool is_complex = elab_is_complex(array->type);
    array->repeats = e->repeats;
    array->block_ranges = e->block_indices.count;
    array->real = elab_add_array(e, name, array->role, ir_part_type(array->type), array->rank + is_complex);
    if (is_complex)
        array->real->extents[array->rank] = ir_int(e->g, IR_I64, 2);
    if (array->role != IR_ROLE_OUT && array->role != IR_ROLE_VAR)
        return array;
    array->fill = elab_add_statement(e, IR_FILL, at, body);
    ir_node *zero = array->type == IR_NO_TYPE ? NULL : ir_int(e->g, array->real->type, 0);
    list_push(e->pool, &array->fill->stores, (ir_store){.array = array->real, .value = zero});
    if (is_complex)
        array->real_fill = elab_add_statement(e, IR_ASSIGN, at, body);
    return array;
}

elab_array *elab_create_array(elaborator *e, const syntax *declaration, ir_statements *body)
{
    elab_array model = {.role = declaration->role, .type = elab_type(e, declaration), .rank = declaration->items.count};
    return create_array(e, declaration->name, model, declaration, body);
}

elab_array *elab_scratch_like(elaborator *e, const elab_array *model, ir_type type, const syntax *at,
                              ir_statements *body)
{
    elab_array shape = {.role = IR_ROLE_VAR, .type = type, .rank = model->rank};
    elab_array *array = create_array(e, model->real->name, shape, at, body);
    for (int axis = 0; axis < model->rank; axis++) {
        array->real->extents[axis] = model->real->extents[axis];
        array->stages[axis] = model->stages[axis];
    }
    return array;
}

/* A launch finds every other division by zero, but this one leaves nothing in the IR to find. */
static void refuse_zero_divisor(elaborator *e, const syntax *node)
{
    bool is_call = node->kind == SYNTAX_CALL && !elab_describe_name(e, node->name) &&
                   (strcmp(node->name, "floordiv") == 0 || strcmp(node->name, "mod") == 0);
    if (is_call || syntax_is_operator(node, "/") || syntax_is_operator(node, "%")) {
        const elab_value *divisor = elab_scalar(e, node->items.items[1]);
        if (divisor->literal ? !elab_is_inexact(divisor) && !divisor->literal->magnitude && !divisor->literal->lookup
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
        array->stages[axis] = e->stage;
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

static void declare_size(elaborator *e, const syntax *name, const syntax *parameter, int axis)
{
    ir_node *size = new_slot(e, name->name, IR_I64);
    list_push(e->pool, &e->kernel->sizes, size);
    elab_review_range(e, (ir_range){size, ir_int(e->g, IR_I64, 0), NULL});
    elab_declare(e, SYMBOL_SIZE, name, elab_real(e, size));
    if (parameter->items.items[axis] != name)
        list_push(e->pool, &e->kernel->linear_sizes,
                  (ir_linear_size){size, elab_local(e, parameter->name)->array->real, axis});
}

/* `types` is NULL while they are unknown. */
static void elaborate_kernel(elaborator *e, const syntax_definition *definition, const ir_type *types)
{
    e->kernel = arena_new(e->pool, ir_kernel);
    *e->kernel = (ir_kernel){.name = definition->name, .graph = e->g};
    elab_instance instance = {.definition = definition};
    for (int k = 0; types && k < definition->type_parameters.count; k++)
        instance.types[k] = types[k];
    elab_enter_instance(e, arena_new(e->pool, elab_frame), &instance);
    list_each (parameter, definition->parameters)
        declare_parameter(e, *parameter);
    elab_declare_sizes(e, declare_size);
    list_each (parameter, definition->parameters)
        if ((*parameter)->kind == SYNTAX_ARRAY)
            elab_set_dimensions(e, *parameter, elab_local(e, (*parameter)->name)->array);
    elab_statements(e, &definition->body, &e->kernel->body);
    if (e->has_blocks && !e->types_unknown)
        elab_expand_blocks(e);
    list_each (statement, e->kernel->body)
        list_push(e->pool, &e->tables, *statement);
    e->kernel->body = e->tables;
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
        .constants = {.pool = pool},
        .reads = {.pool = pool},
    };
}

/* Uses a fn, an op or a `const` once, from a frame that has only its name and place. */
static void check_function(elaborator *e, const syntax_definition *definition)
{
    syntax *use = arena_new(e->pool, syntax);
    *use = (syntax){.kind = SYNTAX_NAME, .name = definition->name, .at.main = definition->place};
    e->at = use;
    syntax_definition *caller = arena_new(e->pool, syntax_definition);
    *caller = (syntax_definition){.name = definition->name, .place = definition->place};
    elab_enter(e, arena_new(e->pool, elab_frame), caller);
    if (elab_constant_named(e, use))
        return;
    if (definition->kind == DEFINITION_OP && elab_user_operator(e, &(elab_instance){.definition = definition}, use))
        return;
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

const review *review_kernel(arena *pool, const oclk_builder *module, const syntax_definition *kernel,
                            const ir_type *types)
{
    elaborator e = new_elaborator(pool, module);
    e.review = arena_new(pool, review);
    *e.review = (review){.pool = pool, .warned.pool = pool, .inside.pool = pool, .ranges.pool = pool};
    elaborate_kernel(&e, kernel, types);
    return e.review;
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
                              const ir_type *types)
{
    elaborator e = new_elaborator(pool, module);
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
    for (int k = 0; k < kernel->type_parameters.count; k++)
        if (!types || types[k] < IR_F64 || types[k] > IR_C128)
            arena_fail(pool, OCLK_ERROR_ARGUMENT, "nothing gives kernel '%s' its type %s", kernel->name,
                       kernel->type_parameters.items[k]);
    const syntax_definition *hashed = (kernel->hashed_as ? kernel->hashed_as : kernel)->definition;
    const syntax_definition *run = kernel->has_wide_scalars ? widen_scalars(pool, kernel, types) : kernel->definition;
    ir_kernel *made = instantiate(pool, module, run, types);
    if (hashed != run)
        made->hashed_as = instantiate(pool, module, hashed, types);
    return made;
}
