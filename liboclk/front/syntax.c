#include "front/syntax.h"

#include <string.h>

/* `>` and `>=` are `<` and `<=` with their operands swapped. */
static const syntax_operator operators[] = {
    {"?:", 3, PRECEDENCE_CHOICE, IR_SELECT}, {"||", 2, PRECEDENCE_OR, IR_OR},
    {"&&", 2, PRECEDENCE_AND, IR_AND},       {"|", 2, PRECEDENCE_BIT_OR, IR_OR},
    {"^", 2, PRECEDENCE_BIT_XOR, IR_XOR},    {"&", 2, PRECEDENCE_BIT_AND, IR_AND},
    {"==", 2, PRECEDENCE_EQUALITY, IR_EQ},   {"!=", 2, PRECEDENCE_EQUALITY, IR_NE},
    {"<", 2, PRECEDENCE_ORDER, IR_LT},       {"<=", 2, PRECEDENCE_ORDER, IR_LE},
    {">", 2, PRECEDENCE_ORDER, IR_LT},       {">=", 2, PRECEDENCE_ORDER, IR_LE},
    {"<<", 2, PRECEDENCE_SHIFT, IR_SHL},     {">>", 2, PRECEDENCE_SHIFT, IR_SHR},
    {"+", 2, PRECEDENCE_SUM, IR_ADD},        {"-", 2, PRECEDENCE_SUM, IR_SUB},
    {"*", 2, PRECEDENCE_PRODUCT, IR_MUL},    {"/", 2, PRECEDENCE_PRODUCT, IR_DIV},
    {"%", 2, PRECEDENCE_PRODUCT, IR_REM},    {"+", 1, PRECEDENCE_PREFIX, IR_ADD},
    {"-", 1, PRECEDENCE_PREFIX, IR_NEG},     {"!", 1, PRECEDENCE_PREFIX, IR_EQ},
    {"~", 1, PRECEDENCE_PREFIX, IR_NOT},
};

const syntax_operator *syntax_find_operator(const char *symbol, int operands)
{
    for (int k = 0; k < COUNT_OF(operators); k++) {
        const syntax_operator *op = &operators[k];
        if (op->operands == operands && op->symbol[0] == symbol[0] && strcmp(op->symbol, symbol) == 0)
            return op;
    }
    return NULL;
}

bool syntax_is_comparison(precedence level)
{
    return level == PRECEDENCE_EQUALITY || level == PRECEDENCE_ORDER;
}

bool syntax_refuses_comparison(precedence level)
{
    return level >= PRECEDENCE_BIT_OR && level <= PRECEDENCE_ORDER;
}

int syntax_part_count(const syntax *node)
{
    return node->kind == SYNTAX_TUPLE ? node->items.count : 1;
}

const syntax *syntax_part(const syntax *node, int part)
{
    return node->kind == SYNTAX_TUPLE ? node->items.items[part] : node;
}

bool syntax_is_name(const syntax *node, const char *name)
{
    return node->kind == SYNTAX_NAME && strcmp(node->name, name) == 0;
}

bool syntax_is_operator(const syntax *node, const char *symbol)
{
    return node->kind == SYNTAX_OPERATOR && strcmp(node->op->symbol, symbol) == 0;
}

const char *syntax_definition_keyword(const syntax_definition *definition)
{
    static const char *const keywords[] = {"kernel", "fn", "op", "const"};
    return definition->commutative ? "commutative op" : keywords[definition->kind];
}
