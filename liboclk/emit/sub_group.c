/* Sub-group operations. Where the driver's compiler does not declare them, each item is a sub-group of its own. */
#include "emit/emit.h"
#include "emit/writer.h"
#include "ir/group/collective.h"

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

static const char *exchange(c_program *program, c_type type)
{
    c_helper helper = {.name = "exchange_$t", .returns = "$t", .parameters = "$t x, int bits", .type = type};
    if (type.element == IR_U32) {
        helper.body =
            "__asm__ volatile(\"shfl.sync.bfly.b32 %0, %0, %1, 31, -1;\" : \"+r\"(x) : \"r\"(bits));\nreturn x;";
        return c_use(program, &helper);
    }
    helper.words[0] = exchange(program, (c_type){IR_U32, 1});
    helper.body = c_type_bytes(type) == 4
                      ? "return as_$t($0(as_uint(x), bits));"
                      : "return as_$t((uint2)($0(as_uint2(x).s0, bits), $0(as_uint2(x).s1, bits)));";
    return c_use(program, &helper);
}

void c_write_sub_group(c_writer *w, const group_statement *statement)
{
    const group_collective *asked = statement->collective;
    c_node *result = c_node_of(w, statement->results.items[0]);
    bool exchanges = asked->action == SUB_GROUP_EXCHANGE;
    w->program->uses_sub_groups |= !exchanges;
    text operands = {.pool = w->pool};
    list_each (value, asked->values)
        text_format(&operands, "%s%s", operands.length ? ", " : "", c_value_of(w, *value).text);
    const char *function = exchanges ? exchange(w->program, result->type) : built_in(w, asked, result->type);
    const char *call = arena_format(w->pool, "%s(%s)", function, text_string(&operands));
    result->name = c_declare(w, w->scope, "sub", (c_value){call, C_PRIMARY, result->type}).text;
    c_write_followers(w, result);
}
