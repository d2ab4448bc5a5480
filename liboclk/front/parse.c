/* The grammar of definitions and statements. Which of them may stand where is the builder's business. */
#include "front/parser.h"

#include <string.h>

static void parse_block(parser *p);

/* A misspelt keyword reads as a name, and the trouble shows only after it. */
static void fail_if_near_keyword(const parser *p, const token *word, const char *const *keywords, int count)
{
    name_guess guess = {.wanted = word->text};
    for (int k = 0; word->kind == TOKEN_NAME && k < count; k++)
        names_offer(&guess, keywords[k]);
    if (guess.best)
        PARSE_FAIL(p, word->place, "unexpected `%s`%s", word->text, names_hint(p->lex.pool, &guess));
}

static void end_statement(parser *p)
{
    parse_expect(p, ";", "`;` at the end of the statement");
}

/* What follows the name of a parameter or a scratch array. */
static void parse_declaration(parser *p, const char *mark, const token *name)
{
    parse_expect(p, ":", "`:` and a type");
    token type = parse_name(p, "a type");
    bool is_array = parse_accept(p, "[");
    if (!is_array && strcmp(mark, "in") != 0)
        PARSE_FAIL(p, type.place, "`%s` is for arrays: expected `%s[...]`, or `%s[]` for one element%s", mark,
                   type.text, type.text, mark[0] == 'v' ? "; in a fn, write `var x = value`" : "");
    parsed_values dimensions = is_array ? parse_bracketed(p) : (parsed_values){0};
    p->builder->at.second = type.place;
    if (is_array)
        oclk_build_array(parse_at(p, name->place), mark, name->text, type.text, dimensions.items,
                         (size_t)dimensions.count);
    else
        oclk_build_scalar(parse_at(p, name->place), name->text, type.text);
}

static oclk_value parse_names(parser *p)
{
    if (parse_sees(p, "("))
        return parse_primary(p);
    token name = parse_name(p, "a name, or a tuple of names");
    return oclk_build_name(parse_at(p, name.place), name.text);
}

static void parse_let(parser *p, source_place place)
{
    oclk_value names = parse_names(p);
    parsed_values ranges = {0};
    if (parse_accept(p, "[")) {
        ranges = parse_ranges(p);
        parse_expect(p, "]", "`,` or `]`");
    }
    parse_expect(p, "=", "`=`");
    oclk_value value = parse_expression(p);
    oclk_build_let(parse_at(p, place), names, ranges.items, (size_t)ranges.count, value);
}

static void parse_var(parser *p, source_place place)
{
    token name = p->next;
    oclk_value names = parse_names(p);
    if (name.kind == TOKEN_NAME && parse_sees(p, ":")) {
        parse_declaration(p, "var", &name);
        return;
    }
    parse_expect(p, "=", "`:` and an array type, or in a fn `=` and a value");
    oclk_value value = parse_expression(p);
    oclk_build_var(parse_at(p, place), names, value);
}

static void parse_repeat(parser *p, source_place place)
{
    oclk_value range = parse_range(p);
    oclk_value condition = parse_condition(p, "while");
    oclk_build_repeat(parse_at(p, place), range, condition);
    parse_block(p);
}

static oclk_value parse_table_or_expression(parser *p, int axes)
{
    source_place place = p->next.place;
    if (!parse_accept(p, "["))
        return parse_expression(p);
    if (axes == OCLK_MAX_RANK)
        PARSE_FAIL(p, place, "this table has more than %d axes, which is the limit", OCLK_MAX_RANK);
    parsed_values items = {0};
    do
        list_push(p->lex.pool, &items, parse_table_or_expression(p, axes + 1));
    while (parse_accept(p, ",") && !parse_sees(p, "]"));
    parse_expect(p, "]", "`,` or `]`");
    return oclk_build_apply(parse_at(p, place), "[]", items.items, (size_t)items.count);
}

static void parse_const(parser *p)
{
    token name = parse_name(p, "the constant's name");
    parse_expect(p, "=", "`=` after the constant's name, which has no type");
    oclk_value value = parse_table_or_expression(p, 0);
    oclk_build_const(parse_at(p, name.place), name.text, value);
}

static void parse_require(parser *p, source_place place)
{
    int start = p->next.place.offset;
    oclk_value condition = parse_expression(p);
    p->builder->at.start = start;
    p->builder->at.end = p->previous.end;
    oclk_build_require(parse_at(p, place), condition);
}

static const char *parse_update(parser *p)
{
    static const char expected[] = "`=`, `+=`, `-=`, `*=`, `/=`, `min=`, `max=` or an op's name and `=`";
    static const char *const updates[][2] = {{"=", ""}, {"+=", "+"}, {"-=", "-"}, {"*=", "*"}, {"/=", "/"}};
    for (int k = 0; k < COUNT_OF(updates); k++)
        if (parse_accept(p, updates[k][0]))
            return updates[k][1];
    lexer ahead = p->lex;
    if (p->next.kind != TOKEN_NAME || strcmp(lex_next(&ahead).text, "=") != 0)
        parse_fail_expected(p, expected);
    const char *name = parse_advance(p).text;
    parse_advance(p);
    return name;
}

static void parse_assignment_or_call(parser *p, source_place place)
{
    static const char *const keywords[] = {"let", "var", "const", "repeat", "require", "return"};
    token first = p->next;
    if (parse_sees(p, "if"))
        PARSE_FAIL(p, place,
                   "expected a statement: `if` follows the assignment that it governs, as in `y[i] = x[i] if i > 0;`");
    if (first.kind != TOKEN_NAME && !parse_sees(p, "("))
        parse_fail_expected(p, "a statement or `}`");
    oclk_value target = parse_primary(p);
    if (target && p->builder->values.items[target - 1]->kind == SYNTAX_CALL && !strchr(p->next.text, '=')) {
        oclk_build_call(parse_at(p, place), target);
        return;
    }
    bool is_bare_name = p->previous.end == first.end;
    if (is_bare_name && p->next.kind != TOKEN_SYMBOL && p->builder->open->kind == DEFINITION_KERNEL)
        fail_if_near_keyword(p, &first, keywords, COUNT_OF(keywords));
    source_place update_place = p->next.place;
    const char *update = parse_update(p);
    oclk_value value = parse_expression(p);
    parsed_values ranges = parse_accept(p, "for") ? parse_ranges(p) : (parsed_values){0};
    oclk_value condition = parse_condition(p, "if");
    p->builder->at.second = update_place;
    oclk_build_assign(parse_at(p, place), target, update, value, ranges.items, (size_t)ranges.count, condition);
}

static void parse_statement(parser *p)
{
    source_place place = p->next.place;
    if (parse_accept(p, "repeat")) {
        parse_repeat(p, place);
        return;
    }
    if (parse_accept(p, "for")) {
        parsed_values ranges = parse_ranges(p);
        oclk_build_for(parse_at(p, place), ranges.items, (size_t)ranges.count);
        parse_block(p);
        return;
    }
    if (parse_accept(p, "let")) {
        parse_let(p, place);
    } else if (parse_accept(p, "var")) {
        parse_var(p, place);
    } else if (parse_accept(p, "const")) {
        parse_const(p);
    } else if (parse_accept(p, "require")) {
        parse_require(p, place);
    } else if (parse_accept(p, "return")) {
        oclk_value value = parse_expression(p);
        oclk_build_return(parse_at(p, place), value);
    } else {
        parse_assignment_or_call(p, place);
    }
    end_statement(p);
}

static void parse_block(parser *p)
{
    parse_expect(p, "{", "`{`");
    while (!parse_sees(p, "}"))
        parse_statement(p);
    oclk_build_end(parse_at(p, p->next.place));
    parse_advance(p);
}

/* Returns how many there are. */
static int parse_parameters(parser *p)
{
    static const char *const marks[] = {"out", "inout"};
    int count = 0;
    do {
        const char *mark = parse_accept(p, "out") ? "out" : parse_accept(p, "inout") ? "inout" : "in";
        if (parse_sees(p, ":") && p->previous.kind == TOKEN_KEYWORD)
            PARSE_FAIL(p, p->previous.place, "`%s` is a keyword, and cannot be a name", mark);
        token name = parse_name(p, "a parameter's name");
        if (p->next.kind == TOKEN_NAME)
            fail_if_near_keyword(p, &name, marks, COUNT_OF(marks));
        parse_declaration(p, mark, &name);
        count++;
    } while (parse_accept(p, ","));
    return count;
}

static void parse_type_parameters(parser *p)
{
    do {
        const char *star = parse_accept(p, "*") ? "*" : "";
        token name = parse_name(p, "a type parameter's name");
        oclk_build_type_parameter(parse_at(p, name.place), arena_format(p->lex.pool, "%s%s", star, name.text));
    } while (parse_accept(p, ","));
    parse_expect(p, ">", "`,` or `>`");
}

static void parse_results(parser *p)
{
    parse_expect(p, "->", "`->` and the type of the result");
    bool is_tuple = parse_accept(p, "(");
    do {
        token type = parse_name(p, "a type");
        p->builder->at.second = type.place;
        oclk_build_result(parse_at(p, type.place), type.text);
    } while (is_tuple && parse_accept(p, ","));
    if (is_tuple)
        parse_expect(p, ")", "`,` or `)`");
}

static void parse_op_signature(parser *p)
{
    int left = parse_parameters(p);
    source_place middle = p->next.place;
    parse_expect(p, ";", "`,`, or `;` between the left operand and the right");
    int right = parse_parameters(p);
    if (left != right)
        PARSE_FAIL(p, middle, "expected as many parameters on each side of `;`, but there are %d and %d", left, right);
    parse_expect(p, ")", "`,` or `)`");
    source_place place = p->next.place;
    parse_expect(p, "neutral", "`neutral` and the op's neutral element");
    oclk_value neutral = parse_expression(p);
    oclk_build_neutral(parse_at(p, place), neutral);
}

static const char *parse_definition_keyword(parser *p)
{
    static const char *const keywords[] = {"kernel", "fn", "op", "commutative"};
    if (parse_accept(p, "commutative")) {
        parse_expect(p, "op", "`op`");
        return "commutative op";
    }
    for (int k = 0; k < COUNT_OF(keywords); k++)
        if (parse_accept(p, keywords[k]))
            return keywords[k];
    fail_if_near_keyword(p, &p->next, keywords, COUNT_OF(keywords));
    parse_fail_expected(p, "`kernel`, `fn`, `op` or `const`");
}

/* The body of a `group kernel` is read when its types and its setting are known. Here it is only cut out. */
static void keep_group_body(parser *p)
{
    const source_file *file = p->lex.file;
    source_place start = p->next.place;
    if (!parse_sees(p, "{"))
        parse_fail_expected(p, "`{`");
    p->lex.in_group_ir = true;
    for (int depth = 1; depth > 0; depth += parse_sees(p, "{") - parse_sees(p, "}")) {
        parse_advance(p);
        if (p->next.kind == TOKEN_END)
            PARSE_FAIL(p, start, "this body never ends: expected `}`");
    }
    p->lex.in_group_ir = false;
    int column = 0;
    while (column < start.offset && file->chars[start.offset - column - 1] != '\n')
        column++;
    p->builder->open->group_text =
        arena_format(&p->builder->pool, "%*s%.*s", column, "", p->next.end - start.offset, file->chars + start.offset);
    p->builder->open->group_line = start.line;
    oclk_build_end(parse_at(p, p->next.place));
    parse_advance(p);
}

static void parse_definition(parser *p)
{
    if (parse_accept(p, "const")) {
        parse_const(p);
        end_statement(p);
        return;
    }
    bool in_group_ir = p->next.kind == TOKEN_NAME && strcmp(p->next.text, "group") == 0;
    if (in_group_ir) {
        parse_advance(p);
        if (!parse_sees(p, "kernel"))
            parse_fail_expected(p, "`kernel`, and after its name the parameters, which a printed `group` lacks");
    }
    const char *keyword = parse_definition_keyword(p);
    token name = parse_name(p, "a name");
    oclk_build_begin(parse_at(p, name.place), keyword, name.text);
    if (parse_accept(p, "<"))
        parse_type_parameters(p);
    parse_expect(p, "(", "`(` and the parameters");
    definition_kind kind = p->builder->open->kind;
    if (kind == DEFINITION_OP) {
        parse_op_signature(p);
    } else {
        if (!parse_sees(p, ")"))
            parse_parameters(p);
        parse_expect(p, ")", "`,` or `)`");
    }
    if (kind == DEFINITION_FN)
        parse_results(p);
    (in_group_ir ? keep_group_body : parse_block)(p);
}

void syntax_parse(arena *scratch, oclk_builder *module)
{
    parser p = {.lex = {.pool = scratch, .file = &module->file, .place = {.line = 1}}, .builder = module};
    p.next.place.line = 1;
    parse_advance(&p);
    while (p.next.kind != TOKEN_END)
        parse_definition(&p);
}
