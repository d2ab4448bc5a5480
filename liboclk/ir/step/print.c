/* Steps for people, before they are flattened. They are written as the statements of array IR that they would be. */
#include "ir/step/step.h"

static const ir_array *as_array(call *c, const step_array *array)
{
    return array ? arena_copy(c->pool, &(ir_array){.name = array->name, .rank = array->rank}, 1, sizeof(ir_array))
                 : NULL;
}

static ir_statements as_statements(call *c, const steps *block, ir_map *reads);

static ir_statement *as_statement(call *c, step *work, ir_map *reads)
{
    ir_graph *g = c->graph;
    ir_nodes own = work->kind == IR_REPEAT ? (ir_nodes){0} : step_all_reads(c, work);
    list_each (read, own) {
        ir_node *rebuilt = ir_substitute(g, *read, reads);
        if (rebuilt->ref == (*read)->ref)
            ir_map_put(
                reads, *read,
                ir_opaque(g, IR_READ, rebuilt->type, as_array(c, rebuilt->ref), 0, rebuilt->args, rebuilt->arg_count));
    }
    ir_statement *statement = arena_new(c->pool, ir_statement);
    *statement = (ir_statement){
        .kind = work->kind, .condition = ir_substitute(g, work->condition, reads), .update = work->update};
    list_each (range, work->ranges)
        list_push(c->pool, &statement->ranges,
                  (ir_range){range->index, ir_substitute(g, range->lo, reads), ir_substitute(g, range->hi, reads)});
    list_each (line, work->lines)
        list_push(c->pool, &statement->ranges, *line);
    list_each (store, work->stores) {
        ir_store copy = {.array = as_array(c, store->array), .value = ir_substitute(g, store->value, reads)};
        for (int axis = 0; store->array && axis < store->array->rank; axis++)
            copy.subscripts[axis] = ir_substitute(g, store->subscripts[axis], reads);
        list_push(c->pool, &statement->stores, copy);
    }
    statement->flags = as_array(c, work->flags);
    statement->body = as_statements(c, &work->body, reads);
    return statement;
}

static ir_statements as_statements(call *c, const steps *block, ir_map *reads)
{
    ir_statements statements = {0};
    list_each (work, *block) {
        if ((*work)->region) {
            ir_statements members = as_statements(c, &(*work)->body, reads);
            list_each (member, members)
                list_push(c->pool, &statements, *member);
            continue;
        }
        ir_statement *statement = as_statement(c, *work, reads);
        list_push(c->pool, &statements, statement);
    }
    return statements;
}

void steps_print(call *c, text *out, const steps *block)
{
    ir_statements statements = as_statements(c, block, &(ir_map){.pool = c->pool});
    ir_statements_print(out, &statements);
}
