/* A `group kernel`: an ordinary signature, and a body in group IR. The body is checked here, for sizes and strides that
 * could be anything, and is read again for each call that is compiled. */
#include "front/elaborate.h"
#include "front/group_parse.h"

group_host group_host_of(ir_graph *g, const ir_kernel *kernel)
{
    group_host host = {.file = kernel->group_file, .line = kernel->group_line};
    list_each (type, kernel->group_types)
        list_push(g->pool, &host.given, (group_given){.name = type->name, .type = ir_part_type(type->type)});
    list_each (parameter, kernel->parameters) {
        const ir_node *scalar = parameter->parts[0];
        if (!scalar || parameter->parts[1])
            continue;
        ir_node *value = ir_in_slot(ir_var(g, parameter->name, scalar->type, 1), scalar->slot);
        list_push(g->pool, &host.given, (group_given){.name = parameter->name, .value = value});
    }
    return host;
}

static ir_node *any_index(group_builder *b, const char *name, ir_interval range)
{
    ir_node *index = ir_index_var(b->graph, name, range, 1);
    list_push(b->graph->pool, &b->kernel->parameters, index);
    return index;
}

static group_given any_array(group_builder *b, const ir_array *array)
{
    group_given given = {.name = array->name, .writable = array->role != IR_ROLE_IN, .rank = array->rank};
    given.buffer = group_add_buffer(b, array->name, GROUP_GLOBAL, array->type, 1, NULL);
    for (int axis = 0; axis < array->rank; axis++) {
        const ir_node *extent = array->extents[axis];
        given.extents[axis] = extent->op == IR_CONST ? ir_index(b->graph, extent->value.i)
                                                     : any_index(b, "extent", (ir_interval){0, IR_MAX_EXTENT});
    }
    for (int k = 0; k <= array->rank; k++)
        given.placement[k] = any_index(b, k == 0 ? "offset" : "stride", (ir_interval){INT64_MIN, INT64_MAX});
    return given;
}

static void check_body(arena *pool, const ir_kernel *kernel)
{
    ir_graph *g = ir_graph_create(pool);
    group_builder *b = group_begin(g, kernel->name, 1);
    group_host host = group_host_of(g, kernel);
    list_each (given, host.given)
        if (given->value)
            list_push(pool, &b->kernel->parameters, given->value);
    list_each (size, kernel->sizes) {
        ir_node *value = any_index(b, (*size)->name, (ir_interval){0, IR_MAX_EXTENT});
        list_push(pool, &host.given, (group_given){.name = (*size)->name, .value = value});
    }
    list_each (array, kernel->arrays)
        list_push(pool, &host.given, any_array(b, *array));
    group_parse_body(b, &host, kernel->group_text);
    group_validate(b->kernel, OCLK_ERROR_SOURCE);
}

void elab_group_body(elaborator *e, const syntax_definition *definition, const ir_type *types)
{
    ir_kernel *kernel = e->kernel;
    kernel->group_text = definition->group_text;
    kernel->group_file = e->module->file.name;
    kernel->group_line = definition->group_line;
    for (int k = 0; k < definition->type_parameters.count; k++)
        list_push(e->pool, &kernel->group_types,
                  (ir_parameter){.name = definition->type_parameters.items[k]->name, .type = types[k]});
    list_each (parameter, definition->parameters)
        if ((*parameter)->kind == SYNTAX_SCALAR && elab_is_complex(elab_type(e, *parameter)))
            elab_fail(e, (*parameter)->at.main, "group IR has no complex numbers: pass the two parts");
    check_body(e->pool, kernel);
}
