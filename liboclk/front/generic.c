/* Type parameters. A generic fn, op or called kernel is elaborated again for each use, in a frame that declares the
 * types which that use binds. */
#include "front/elaborate.h"

#include <string.h>

int elab_type_position(const syntax_definition *definition, const syntax *declaration)
{
    for (int k = 0; k < definition->type_parameters.count; k++)
        if (strcmp(definition->type_parameters.items[k]->name, declaration->type) == 0)
            return k;
    return -1;
}

elab_instance elab_bind(elaborator *e, const syntax_definition *definition, elab_values arguments)
{
    elab_instance instance = {.definition = definition};
    elab_values given[MAX_TYPE_PARAMETERS] = {{0}};
    for (int k = 0; k < arguments.count && k < definition->parameters.count; k++) {
        int which = elab_type_position(definition, definition->parameters.items[k]);
        if (which >= 0)
            list_push(e->pool, &given[which], arguments.items[k]);
    }
    for (int k = 0; k < definition->type_parameters.count; k++)
        instance.types[k] = elab_common_type(e, given[k].items, given[k].count, false);
    return instance;
}

bool elab_is_bound(const elab_instance *instance)
{
    for (int k = 0; k < instance->definition->type_parameters.count; k++)
        if (instance->types[k] == IR_NO_TYPE)
            return false;
    return true;
}

ir_type elab_parameter_type(const elaborator *e, const elab_instance *instance, int position)
{
    const syntax *parameter = instance->definition->parameters.items[position];
    int which = elab_type_position(instance->definition, parameter);
    if (which >= 0)
        return instance->types[which];
    /* A signature does not see its caller's type parameters. */
    elaborator outside = *e;
    outside.frame = &(elab_frame){.definition = instance->definition};
    return elab_type(&outside, parameter);
}

static void declare_type(elaborator *e, const syntax *node, ir_type type)
{
    elab_declare(e, SYMBOL_TYPE, node, NULL)->type = type;
    list_each (parameter, e->frame->definition->parameters)
        if (strcmp((*parameter)->type, node->name) == 0)
            return;
    elab_fail(e, node->at.main, "no argument can bind `%s`: expected a parameter of that type", node->name);
}

static bool has_double(const elaborator *e, const syntax_list *declarations)
{
    list_each (declaration, *declarations)
        if (ir_part_type(elab_type(e, *declaration)) == IR_F64)
            return true;
    return false;
}

static const char *describe_binding(const elaborator *e, const elab_instance *instance)
{
    const syntax_list *names = &instance->definition->type_parameters;
    text binding = {.pool = e->pool};
    for (int k = 0; k < names->count; k++)
        text_format(&binding, "%s%s = %s", k ? ", " : " (with ", names->items[k]->name,
                    ir_type_name(instance->types[k]));
    if (e->frame->caller)
        text_format(&binding, ", as line %d gives", elab_line(e, e->at));
    text_add(&binding, ")");
    return text_string(&binding);
}

void elab_enter_instance(elaborator *e, elab_frame *frame, const elab_instance *instance)
{
    const syntax_definition *definition = instance->definition;
    elab_enter(e, frame, definition);
    for (int k = 0; k < definition->type_parameters.count; k++)
        declare_type(e, definition->type_parameters.items[k], instance->types[k]);
    if (has_double(e, &definition->parameters) || has_double(e, &definition->results))
        frame->default_float = IR_F64;
    if (!elab_is_bound(instance))
        e->types_unknown = true;
    else if (definition->type_parameters.count)
        e->binding = describe_binding(e, instance);
}
