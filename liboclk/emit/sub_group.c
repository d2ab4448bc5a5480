/* Sub-group operations. Where the driver's compiler does not declare them, each item is a sub-group of its own. */
#include "emit/emit.h"
#include "emit/writer.h"
#include "ir/collective.h"

static const char *built_in(c_writer *w, const group_collective *asked, c_type type)
{
    static const char *const alone[] = {[SUB_GROUP_ID] = "get_local_id(0)",
                                        [SUB_GROUP_LANE] = "0",
                                        [SUB_GROUP_SIZE] = "1",
                                        [SUB_GROUP_REDUCE] = "x",
                                        [SUB_GROUP_SCAN] = "$1"};
    bool joins = asked->values.count > 0;
    ir_node *neutral = asked->atomic == IR_ADD ? ir_int(w->graph, type.element, 0)
                                               : ir_type_extreme(w->graph, type.element, asked->atomic == IR_MIN);
    const char *body = arena_format(w->pool, "#ifdef " EMIT_SUB_GROUPS "\nreturn $0(%s);\n#else\nreturn %s;\n#endif",
                                    joins ? "x" : "", alone[asked->action]);
    return c_use(w->program, &(c_helper){.name = "oclk_$0_$t",
                                         .returns = "$t",
                                         .parameters = joins ? "$t x" : "void",
                                         .body = body,
                                         .type = type,
                                         .words = {group_sub_group_function(w->pool, asked),
                                                   c_literal(w, type, neutral->value).text}});
}

void c_write_sub_group(c_writer *w, const group_statement *statement)
{
    const group_collective *asked = statement->collective;
    c_node *result = c_node_of(w, statement->results.items[0]);
    w->program->uses_sub_groups = true;
    const char *operand = asked->values.count ? c_value_of(w, asked->values.items[0]).text : "";
    const char *call = arena_format(w->pool, "%s(%s)", built_in(w, asked, result->type), operand);
    result->name = c_declare(w, w->scope, "sub", (c_value){call, C_PRIMARY, result->type}).text;
    c_write_followers(w, result);
}
