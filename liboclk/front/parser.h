/* What the two halves of the parser share. It descends recursively, and calls the public builder for all it reads. */
#ifndef OCLK_FRONT_PARSER_H
#define OCLK_FRONT_PARSER_H

#include "front/lexer.h"
#include "front/syntax.h"

#include <oclk/builder.h>

typedef struct parser {
    lexer lex;
    oclk_builder *builder;
    token previous, next;
    int nesting;
} parser;

typedef LIST(oclk_value) parsed_values;

#define PARSE_FAIL(p, place, ...) source_fail((p)->lex.pool, (p)->lex.file, place, __VA_ARGS__)

token parse_advance(parser *p);
/* These take a symbol or a keyword. */
bool parse_sees(const parser *p, const char *word);
bool parse_accept(parser *p, const char *word);
void parse_expect(parser *p, const char *word, const char *expected);
_Noreturn void parse_fail_expected(const parser *p, const char *expected);
token parse_name(parser *p, const char *expected);
/* The builder, told where the next thing that it builds stands. */
oclk_builder *parse_at(parser *p, source_place place);

oclk_value parse_expression(parser *p);
/* A name, an element, a call, or something in parentheses. */
oclk_value parse_primary(parser *p);
/* The expressions after a `[`, and the `]`. */
parsed_values parse_bracketed(parser *p);
oclk_value parse_range(parser *p);
parsed_values parse_ranges(parser *p);
/* OCLK_NO_VALUE unless `keyword` comes next. */
oclk_value parse_condition(parser *p, const char *keyword);

#endif
