/* A `group kernel`: an ordinary signature, and a body in group IR. The body is checked here, for sizes and strides that
 * could be anything, and is read again for each call that is compiled. */
#include "front/elaborate.h"
#include "front/group_parse.h"

#include <ctype.h>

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

bool group_text_is_sort(const char *body)
{
    const char *wanted = "{sort;}";
    for (; *body; body++)
        if (!isspace((unsigned char)*body) && *body != *wanted++)
            return false;
    return true;
}

static bool has_rows_of(const ir_parameter *parameter, const ir_array *x)
{
    const ir_array *array = parameter->array;
    bool has_rows = array && !elab_is_complex(parameter->type) && array->rank == x->rank && x->rank > 0 &&
                    array->role == (array == x ? IR_ROLE_IN : IR_ROLE_INOUT);
    for (int axis = 0; has_rows && axis < x->rank - 1; axis++)
        has_rows = array->extents[axis] == x->extents[axis];
    return has_rows;
}

static void check_sort(elaborator *e, const syntax_definition *definition)
{
    const ir_parameter *given = e->kernel->parameters.items;
    const ir_array *x =
        e->kernel->parameters.count == 4 && given[0].type == IR_BOOL && !given[0].array ? given[1].array : NULL;
    if (!x || !has_rows_of(&given[1], x) || !has_rows_of(&given[2], x) || !has_rows_of(&given[3], x) ||
        given[2].type != x->type || !ir_type_is_integer(given[3].type) || ir_type_bytes(given[3].type) < 4)
        elab_fail(e, definition->place,
                  "a sort expected a `bool`, real rows, and `inout` rows for their values and for "
                  "their positions, which are integers of 32 or 64 bits");
    ir_graph *g = e->g;
    ir_node *length = x->extents[x->rank - 1];
    ir_node *longest = ir_max(g, given[2].array->extents[x->rank - 1], given[3].array->extents[x->rank - 1]);
    elab_require(e, ir_le(g, longest, length), definition->parameters.items[1],
                 "that no output is longer than the rows");
    elab_require(e, ir_le(g, length, ir_int(g, IR_I64, INT32_MAX)), definition->parameters.items[1],
                 "that a row has fewer than 2^31 elements");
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
    if (group_text_is_sort(kernel->group_text))
        check_sort(e, definition);
    else
        check_body(e->pool, kernel);
}
