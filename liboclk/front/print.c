/* Writes a syntax tree as kernel text that parses back to the same tree, one statement to a line. */
#include "front/syntax.h"

static void print_node(text *out, const syntax *node);

static void print_items(text *out, const char *open, const syntax_list *items, const char *close)
{
    text_add(out, open);
    for (int k = 0; k < items->count; k++) {
        text_add(out, k ? ", " : "");
        print_node(out, items->items[k]);
    }
    text_add(out, close);
}

static void print_after(text *out, const char *words, const syntax *node)
{
    if (node) {
        text_add(out, words);
        print_node(out, node);
    }
}

static void print_operand(text *out, const syntax *parent, int position, int loosest)
{
    const syntax *operand = parent->items.items[position];
    precedence level = operand->kind == SYNTAX_OPERATOR ? operand->op->precedence : PRECEDENCE_ATOM;
    bool enclose =
        (int)level < loosest || (syntax_is_comparison(level) && syntax_refuses_comparison(parent->op->precedence));
    print_after(out, enclose ? "(" : "", operand);
    text_add(out, enclose ? ")" : "");
}

static void print_operator(text *out, const syntax *node)
{
    const syntax_operator *op = node->op;
    if (op->operands == 1) {
        text_add(out, op->symbol);
        print_operand(out, node, 0, PRECEDENCE_ATOM);
    } else if (op->operands == 2) {
        print_operand(out, node, 0, (int)op->precedence);
        text_format(out, " %s ", op->symbol);
        print_operand(out, node, 1, (int)op->precedence + 1);
    } else {
        print_operand(out, node, 0, PRECEDENCE_OR);
        print_after(out, " ? ", node->items.items[1]);
        print_after(out, " : ", node->items.items[2]);
    }
}

static void print_for_and_if(text *out, const syntax *node)
{
    if (node->items.count)
        print_items(out, " for ", &node->items, "");
    print_after(out, " if ", node->condition);
}

static void print_simple_statement(text *out, const syntax *node)
{
    if (node->kind == SYNTAX_REQUIRE || node->kind == SYNTAX_RETURN) {
        print_after(out, node->kind == SYNTAX_REQUIRE ? "require " : "return ", node->value);
    } else if (node->kind == SYNTAX_ASSIGN) {
        print_node(out, node->target);
        text_format(out, " %s", node->name);
        print_after(out, "= ", node->value);
        print_for_and_if(out, node);
    } else {
        print_after(out, node->kind == SYNTAX_LET ? "let " : "var ", node->target);
        if (node->items.count)
            print_items(out, "[", &node->items, "]");
        print_after(out, " = ", node->value);
    }
}

static void print_node(text *out, const syntax *node)
{
    static const char *const marks[] = {
        [IR_ROLE_IN] = "", [IR_ROLE_OUT] = "out ", [IR_ROLE_INOUT] = "inout ", [IR_ROLE_VAR] = "var "};
    /* Values that are used many times can stand for an enormous text. */
    if (out->length > MAX_SOURCE_BYTES)
        arena_fail(out->pool, OCLK_ERROR_SOURCE,
                   "builder: error: as text this has more than %d bytes, which is the limit; give a value that is "
                   "used many times a name, with `let`",
                   MAX_SOURCE_BYTES);
    switch (node->kind) {
    case SYNTAX_NUMBER:
    case SYNTAX_NAME:
    case SYNTAX_TYPE_PARAMETER: text_add(out, node->name); break;
    case SYNTAX_RESULT: text_add(out, node->type); break;
    case SYNTAX_OPERATOR: print_operator(out, node); break;
    case SYNTAX_TUPLE: print_items(out, "(", &node->items, ")"); break;
    case SYNTAX_TABLE: print_items(out, "[", &node->items, "]"); break;
    case SYNTAX_KERNEL_CALL: print_node(out, node->value); break;
    case SYNTAX_CONST:
        text_format(out, "const %s", node->name);
        print_after(out, " = ", node->value);
        break;
    case SYNTAX_SCALAR: text_format(out, "%s: %s", node->name, node->type); break;
    case SYNTAX_ELEMENT:
        text_add(out, node->name);
        print_items(out, "[", &node->items, "]");
        break;
    case SYNTAX_CALL:
        text_add(out, node->name);
        print_items(out, "(", &node->items, ")");
        break;
    case SYNTAX_BITCAST:
        text_format(out, "bitcast<%s>", node->type);
        print_after(out, "(", node->value);
        text_add(out, ")");
        break;
    case SYNTAX_FOLD:
        text_add(out, node->name);
        print_after(out, "(", node->value);
        print_for_and_if(out, node);
        text_add(out, ")");
        break;
    case SYNTAX_RANGE:
        text_format(out, "%s in ", node->name);
        print_after(out, "", node->target);
        /* Spaced, since a bound may start or end with a point. */
        print_after(out, node->target ? " .. " : "", node->value);
        print_after(out, " step ", node->step);
        break;
    case SYNTAX_ARRAY:
        text_format(out, "%s%s: %s", marks[node->role], node->name, node->type);
        print_items(out, "[", &node->items, "]");
        break;
    default: print_simple_statement(out, node);
    }
}

static void print_block(text *out, const syntax_list *body, int indent)
{
    text_add(out, " {\n");
    list_each (statement, *body) {
        text_format(out, "%*s", indent + 4, "");
        if ((*statement)->kind == SYNTAX_REPEAT || (*statement)->kind == SYNTAX_FOR) {
            print_items(out, (*statement)->kind == SYNTAX_FOR ? "for " : "repeat ", &(*statement)->items, "");
            print_after(out, " while ", (*statement)->condition);
            print_block(out, &(*statement)->body, indent + 4);
        } else {
            print_node(out, *statement);
            text_add(out, ";\n");
        }
    }
    text_format(out, "%*s}\n", indent, "");
}

static void print_definition(text *out, const syntax_definition *definition)
{
    if (definition->constant) {
        print_node(out, definition->constant);
        text_add(out, ";\n");
        return;
    }
    text_format(out, "%s%s %s", definition->group_text ? "group " : "", syntax_definition_keyword(definition),
                definition->name);
    if (definition->type_parameters.count || definition->packs.count) {
        print_items(out, "<", &definition->type_parameters, "");
        for (int k = 0; k < definition->packs.count; k++)
            print_after(out, k || definition->type_parameters.count ? ", *" : "*", definition->packs.items[k]);
        text_add(out, ">");
    }
    text_add(out, "(");
    for (int k = 0; k < definition->parameters.count; k++) {
        bool starts_right = definition->kind == DEFINITION_OP && 2 * k == definition->parameters.count;
        print_after(out, starts_right ? "; " : k ? ", " : "", definition->parameters.items[k]);
    }
    text_add(out, ")");
    bool is_tuple = definition->results.count > 1;
    if (definition->results.count)
        print_items(out, is_tuple ? " -> (" : " -> ", &definition->results, is_tuple ? ")" : "");
    print_after(out, " neutral ", definition->neutral);
    if (definition->group_text)
        text_format(out, "%s\n", definition->group_text);
    else
        print_block(out, &definition->body, 0);
}

void syntax_print(text *out, const oclk_builder *module)
{
    for (int k = 0; k < module->definitions.count; k++) {
        text_add(out, k ? "\n" : "");
        print_definition(out, module->definitions.items[k]);
    }
}
