/* The parser's cursor, and its grammar of expressions. */
#include "front/parser.h"

#include <string.h>

token parse_advance(parser *p)
{
    if (p->builder->error.status != OCLK_OK)
        arena_fail_with(p->lex.pool, &p->builder->error);
    p->previous = p->next;
    p->next = lex_next(&p->lex);
    return p->previous;
}

bool parse_sees(const parser *p, const char *word)
{
    return p->next.kind >= TOKEN_KEYWORD && p->next.text[0] == word[0] && strcmp(p->next.text, word) == 0;
}

bool parse_accept(parser *p, const char *word)
{
    if (!parse_sees(p, word))
        return false;
    parse_advance(p);
    return true;
}

void parse_fail_expected(const parser *p, const char *expected)
{
    /* What is missing at the end of a line or of the text is shown there, and not at whatever follows. */
    source_place after_previous = {p->previous.end, p->previous.place.line};
    if (p->next.kind == TOKEN_END)
        PARSE_FAIL(p, after_previous, "expected %s, but the text ends", expected);
    bool ends_line = strncmp(expected, "`;`", 3) == 0 && p->next.place.line > after_previous.line;
    PARSE_FAIL(p, ends_line ? after_previous : p->next.place, "expected %s, but found %s`%.40s`", expected,
               p->next.kind == TOKEN_KEYWORD ? "the keyword " : "", p->next.text);
}

void parse_expect(parser *p, const char *word, const char *expected)
{
    if (!parse_accept(p, word))
        parse_fail_expected(p, expected);
}

token parse_name(parser *p, const char *expected)
{
    if (p->next.kind != TOKEN_NAME)
        parse_fail_expected(p, expected);
    return parse_advance(p);
}

oclk_builder *parse_at(parser *p, source_place place)
{
    p->builder->at.main = place;
    return p->builder;
}

static void nest(parser *p)
{
    if (p->nesting++ > MAX_NESTING)
        PARSE_FAIL(p, p->next.place, "this expression is nested more than %d deep, which is the limit", MAX_NESTING);
}

/* Pushes the expressions that follow commas, and takes the closing bracket. */
static void parse_rest_of_list(parser *p, parsed_values *list, const char *close)
{
    while (parse_accept(p, ","))
        list_push(p->lex.pool, list, parse_expression(p));
    parse_expect(p, close, close[0] == ')' ? "`,` or `)`" : "`,` or `]`");
}

parsed_values parse_bracketed(parser *p)
{
    parsed_values list = {0};
    if (!parse_sees(p, "]"))
        list_push(p->lex.pool, &list, parse_expression(p));
    parse_rest_of_list(p, &list, "]");
    if (parse_sees(p, "["))
        PARSE_FAIL(p, p->next.place, "expected one pair of brackets, with commas between the axes: `a[i, j]`");
    return list;
}

oclk_value parse_range(parser *p)
{
    token index = parse_name(p, "a range such as `i in N`");
    parse_expect(p, "in", "`in` after the index");
    oclk_value lo = OCLK_NO_VALUE, hi = parse_expression(p);
    if (parse_accept(p, "..")) {
        lo = hi;
        hi = parse_expression(p);
    }
    oclk_value range = oclk_build_range(parse_at(p, index.place), index.text, lo, hi);
    if (!parse_accept(p, "step"))
        return range;
    oclk_value step = parse_expression(p);
    return oclk_build_step(parse_at(p, index.place), range, step);
}

parsed_values parse_ranges(parser *p)
{
    parsed_values ranges = {0};
    do
        list_push(p->lex.pool, &ranges, parse_range(p));
    while (parse_accept(p, ","));
    if (parse_sees(p, "for"))
        PARSE_FAIL(p, p->next.place, "expected `,` between ranges, and only one `for`");
    return ranges;
}

oclk_value parse_condition(parser *p, const char *keyword)
{
    return parse_accept(p, keyword) ? parse_expression(p) : OCLK_NO_VALUE;
}

static oclk_value parse_call_or_fold(parser *p, const token *name)
{
    parsed_values list = {0};
    if (!parse_sees(p, ")"))
        list_push(p->lex.pool, &list, parse_expression(p));
    if (!list.count || !parse_accept(p, "for")) {
        parse_rest_of_list(p, &list, ")");
        return oclk_build_apply(parse_at(p, name->place), name->text, list.items, (size_t)list.count);
    }
    parsed_values ranges = parse_ranges(p);
    oclk_value condition = parse_condition(p, "if");
    parse_expect(p, ")", "`)` at the end of the fold");
    return oclk_build_fold(parse_at(p, name->place), name->text, list.items[0], ranges.items, (size_t)ranges.count,
                           condition);
}

/* `bitcast` is not reserved, but as a user's name it cannot start `bitcast < T >`, a chained comparison. */
static bool sees_type_argument(const parser *p)
{
    lexer ahead = p->lex;
    return parse_sees(p, "<") && lex_next(&ahead).kind == TOKEN_NAME && strcmp(lex_next(&ahead).text, ">") == 0;
}

static oclk_value parse_bitcast(parser *p, const token *name)
{
    parse_advance(p);
    token type = parse_advance(p);
    parse_advance(p);
    parse_expect(p, "(", "`(`");
    oclk_value value = parse_expression(p);
    parse_expect(p, ")", "`)`");
    p->builder->at.second = type.place;
    return oclk_build_bitcast(parse_at(p, name->place), type.text, value);
}

static oclk_value parse_parenthesised(parser *p)
{
    source_place open = p->previous.place;
    parsed_values parts = {0};
    list_push(p->lex.pool, &parts, parse_expression(p));
    parse_rest_of_list(p, &parts, ")");
    return parts.count == 1 ? parts.items[0] : oclk_build_tuple(parse_at(p, open), parts.items, (size_t)parts.count);
}

oclk_value parse_primary(parser *p)
{
    if (parse_accept(p, "("))
        return parse_parenthesised(p);
    if (p->next.kind != TOKEN_NAME && p->next.kind != TOKEN_NUMBER)
        parse_fail_expected(p, "an expression");
    token first = parse_advance(p);
    if (first.kind == TOKEN_NUMBER)
        return oclk_build_number(parse_at(p, first.place), first.text);
    if (parse_accept(p, "("))
        return parse_call_or_fold(p, &first);
    if (strcmp(first.text, "bitcast") == 0 && sees_type_argument(p))
        return parse_bitcast(p, &first);
    if (!parse_accept(p, "["))
        return oclk_build_name(parse_at(p, first.place), first.text);
    parsed_values subscripts = parse_bracketed(p);
    return oclk_build_element(parse_at(p, first.place), first.text, subscripts.items, (size_t)subscripts.count);
}

static const syntax_operator *next_operator(const parser *p, int operands)
{
    return p->next.kind == TOKEN_SYMBOL ? syntax_find_operator(p->next.text, operands) : NULL;
}

static oclk_value parse_prefixed(parser *p)
{
    const syntax_operator *op = next_operator(p, 1);
    if (!op)
        return parse_primary(p);
    source_place place = parse_advance(p).place;
    const char *chars = p->lex.file->chars + place.offset;
    if ((*chars == '-' || *chars == '+') && chars[1] == *chars && strchr("0123456789.(", chars[2]) == NULL)
        PARSE_FAIL(p, place, "there is no `%.2s`: expected `x %c 1`, or parentheses between two signs", chars, *chars);
    nest(p);
    oclk_value operand = parse_prefixed(p);
    p->nesting--;
    return oclk_build_apply(parse_at(p, place), op->symbol, &operand, 1);
}

/* An operand, and the operator at its top that no parentheses enclose. */
typedef struct operand {
    oclk_value value;
    precedence precedence;
} operand;

static void check_operand(const parser *p, const syntax_operator *op, source_place place, operand side)
{
    if (!syntax_is_comparison(side.precedence) || !syntax_refuses_comparison(op->precedence))
        return;
    if (syntax_is_comparison(op->precedence))
        PARSE_FAIL(p, place, "comparisons cannot be chained: expected `&&` between them, or parentheses");
    PARSE_FAIL(p, place, "a comparison binds tighter than `%s`: expected parentheses, as in `(a %s 1) == 0`",
               op->symbol, op->symbol);
}

static operand parse_binary(parser *p, int loosest)
{
    operand left = {parse_prefixed(p), PRECEDENCE_ATOM};
    for (const syntax_operator *op = next_operator(p, 2); op && (int)op->precedence >= loosest;
         op = next_operator(p, 2)) {
        source_place place = parse_advance(p).place;
        if (op->op == IR_MUL && parse_sees(p, "*"))
            PARSE_FAIL(p, place, "there is no `**`: expected `pow(x, y)`");
        operand right = parse_binary(p, (int)op->precedence + 1);
        check_operand(p, op, place, left);
        check_operand(p, op, place, right);
        oclk_value operands[] = {left.value, right.value};
        bool is_chained = left.precedence == op->precedence;
        left = (operand){oclk_build_apply(parse_at(p, place), op->symbol, operands, 2), op->precedence};
        if (is_chained && left.value != OCLK_NO_VALUE)
            ((syntax *)p->builder->values.items[left.value - 1])->is_chained = true;
    }
    return left;
}

oclk_value parse_expression(parser *p)
{
    nest(p);
    oclk_value operands[3] = {parse_binary(p, PRECEDENCE_OR).value};
    if (parse_accept(p, "?")) {
        source_place place = p->previous.place;
        operands[1] = parse_expression(p);
        parse_expect(p, ":", "the `:` of `?:`");
        operands[2] = parse_expression(p);
        operands[0] = oclk_build_apply(parse_at(p, place), "?:", operands, 3);
    }
    p->nesting--;
    return operands[0];
}
