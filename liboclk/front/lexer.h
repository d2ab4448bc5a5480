/* Splits kernel text into tokens. */
#ifndef OCLK_FRONT_LEXER_H
#define OCLK_FRONT_LEXER_H

#include "front/source.h"

typedef enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_KEYWORD, TOKEN_SYMBOL } token_kind;

typedef struct token {
    token_kind kind;
    source_place place;
    int end;          /* the offset just past it */
    const char *text; /* terminated */
} token;

/* Start from {.pool = pool, .file = file, .place = {.line = 1}}. */
typedef struct lexer {
    arena *pool;
    const source_file *file;
    source_place place;
    bool in_group_ir; /* where `else` is a keyword */
} lexer;

token lex_next(lexer *lex);

/* Each gives NULL if all of `chars` is one such token, and otherwise says why it is not. */
const char *lex_check_name(const char *chars);
const char *lex_check_number(const char *chars);

/* Of a valid number. An integer's value is put in `integer`; a float's text is its first `length` characters. */
bool lex_number_is_float(const char *chars, uint64_t *integer, size_t *length);

#endif
