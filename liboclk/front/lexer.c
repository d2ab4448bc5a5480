#include "front/lexer.h"

#include "base/names.h"
#include "base/number.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

enum { END_OF_FILE_MARK = 0x1a, NO_BREAK_SPACE = 0xa0, BYTE_ORDER_MARK = 0xfeff };

static const char *const keywords[] = {"kernel", "fn",  "op",  "commutative", "neutral", "out",
                                       "inout",  "let", "var", "repeat",      "require", "return",
                                       "for",    "in",  "if",  "while",       "step",    "const"};
static const char *const reserved_words[] = {"else", "import", "loop"};
/* Longer ones first. */
static const char *const symbols[] = {
    "||", "&&", "==", "!=", "<=", ">=", "<<", ">>", "..", "->", "+=", "-=", "*=", "/=", "(", ")", "[", "]", "{",
    "}",  ",",  ";",  ":",  "?",  "=",  "<",  ">",  "+",  "-",  "*",  "/",  "%",  "!",  "~", "&", "|", "^"};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

static bool is_among(const char *word, const char *const *words, int count)
{
    for (int k = 0; k < count; k++)
        if (word[0] == words[k][0] && strcmp(word, words[k]) == 0)
            return true;
    return false;
}

static size_t name_length(const char *chars)
{
    size_t length = 0;
    while (is_name_character(chars[length]))
        length++;
    return length;
}

const char *lex_check_name(const char *chars)
{
    size_t length = name_length(chars);
    if (!length || chars[length] || is_digit(chars[0]))
        return "is not a name: expected ASCII letters, digits and `_`, with no digit first";
    if (length > MAX_NAME_LENGTH)
        return "is too long: the limit for a name is 128 characters";
    if (is_among(chars, keywords, COUNT_OF(keywords)))
        return "is a keyword, and cannot be a name";
    if (is_among(chars, reserved_words, COUNT_OF(reserved_words)))
        return "is a reserved word, and cannot be a name";
    return NULL;
}

static bool is_hexadecimal(const char *chars)
{
    return chars[0] == '0' && (chars[1] == 'x' || chars[1] == 'X');
}

/* Returns false if it needs more than 64 bits. */
static bool integer_value(const char *chars, uint64_t *value)
{
    uint64_t base = is_hexadecimal(chars) ? 16 : 10;
    *value = 0;
    for (const char *c = base == 16 ? chars + 2 : chars; *c; c++) {
        uint64_t digit = (uint64_t)(is_digit(*c) ? *c - '0' : (*c | 0x20) - 'a' + 10);
        if (*value > (UINT64_MAX - digit) / base)
            return false;
        *value = *value * base + digit;
    }
    return true;
}

bool lex_number_is_float(const char *chars, uint64_t *integer, size_t *length)
{
    if (is_hexadecimal(chars) || !chars[strspn(chars, DIGITS)]) {
        integer_value(chars, integer);
        return false;
    }
    *length = strlen(chars);
    *length -= chars[*length - 1] == 'f';
    return true;
}

const char *lex_check_number(const char *chars)
{
    static const char malformed[] = "is not a number: expected a form such as 12, 0xff, 1.5 or 2e-3";
    uint64_t integer;
    size_t digits = strspn(chars, DIGITS), length;
    if (is_hexadecimal(chars) ? !chars[2] || chars[2 + strspn(chars + 2, HEX_DIGITS)] : !digits && chars[0] != '.')
        return malformed;
    if (digits > 1 && chars[0] == '0')
        return "has a leading zero, which a number may not";
    if (!lex_number_is_float(chars, &integer, &length))
        return integer_value(chars, &integer) ? NULL : "does not fit in 64 bits";
    if (length == digits)
        return "is not a number: a float needs a point or an exponent before its `f`";
    double value;
    if (!number_parse(chars, length, false, &value))
        return malformed;
    return isinf(value) ? "is too large for any float: write `inf` for an infinity" : NULL;
}

/* Takes every character that could belong to a number, so that `1f` or `1.2.3` is one bad token. */
static size_t number_length(const char *chars)
{
    for (size_t k = 1;; k++) {
        bool is_point = chars[k] == '.' && chars[k + 1] != '.';
        bool is_sign = (chars[k] == '+' || chars[k] == '-') && (chars[k - 1] | 0x20) == 'e' && !is_hexadecimal(chars);
        if (!is_name_character(chars[k]) && !is_point && !is_sign)
            return k;
    }
}

static const char *here(const lexer *lex)
{
    return lex->file->chars + lex->place.offset;
}

static bool at_end(const lexer *lex)
{
    return lex->place.offset >= lex->file->length;
}

static void step(lexer *lex)
{
    lex->place.line += *here(lex) == '\n';
    lex->place.offset++;
}

static void skip_block_comment(lexer *lex)
{
    source_place start = lex->place;
    lex->place.offset += 2;
    while (!at_end(lex) && strncmp(here(lex), "*/", 2) != 0)
        step(lex);
    if (at_end(lex))
        source_fail(lex->pool, lex->file, start, "this comment never ends: expected `*/`");
    lex->place.offset += 2;
}

static void skip_blanks(lexer *lex)
{
    while (!at_end(lex)) {
        int length;
        int32_t code = source_character(here(lex), &length);
        if (code == ' ' || (code >= '\t' && code <= '\r')) {
            step(lex);
        } else if (code == NO_BREAK_SPACE || code == BYTE_ORDER_MARK ||
                   (code == END_OF_FILE_MARK && lex->place.offset + 1 == lex->file->length)) {
            lex->place.offset += length;
        } else if (strncmp(here(lex), "//", 2) == 0) {
            while (!at_end(lex) && *here(lex) != '\n')
                step(lex);
        } else if (strncmp(here(lex), "/*", 2) == 0) {
            skip_block_comment(lex);
        } else {
            return;
        }
    }
}

static _Noreturn void fail_on_character(const lexer *lex)
{
    int length;
    int32_t code = source_character(here(lex), &length);
    if (code <= 0)
        source_fail(lex->pool, lex->file, lex->place, "unexpected byte 0x%02x: expected text in UTF-8",
                    (unsigned char)*here(lex));
    if (code > ' ' && code < 0x7f)
        source_fail(lex->pool, lex->file, lex->place, "unexpected character `%c`%s", code,
                    code == '#' ? ": a comment starts with `//`" : "");
    source_fail(lex->pool, lex->file, lex->place,
                "unexpected character U+%04X: outside comments, only printable ASCII is allowed", (unsigned)code);
}

static token take_word(lexer *lex, token_kind kind, size_t length)
{
    char *word = arena_alloc(lex->pool, length + 1, 1);
    memcpy(word, here(lex), length);
    if (is_among(word, keywords, COUNT_OF(keywords)) || (lex->in_group_ir && strcmp(word, "else") == 0))
        kind = TOKEN_KEYWORD;
    const char *fault = kind == TOKEN_NAME     ? lex_check_name(word)
                        : kind == TOKEN_NUMBER ? lex_check_number(word)
                                               : NULL;
    if (fault)
        source_fail(lex->pool, lex->file, lex->place, "`%.40s%s` %s", word, length > 40 ? "..." : "", fault);
    return (token){kind, lex->place, lex->place.offset + (int)length, word};
}

static token take_token(lexer *lex)
{
    const char *c = here(lex);
    if (at_end(lex))
        return (token){TOKEN_END, lex->place, lex->place.offset, ""};
    if (is_digit(c[0]) || (c[0] == '.' && is_digit(c[1])))
        return take_word(lex, TOKEN_NUMBER, number_length(c));
    if (is_name_character(c[0]))
        return take_word(lex, TOKEN_NAME, name_length(c));
    /* `0...5` could be 0. .. 5 or 0 .. .5 */
    if (strncmp(c, "...", 3) == 0)
        source_fail(lex->pool, lex->file, lex->place, "unexpected `...`: a range is written `lo..hi`");
    for (int k = 0; k < COUNT_OF(symbols); k++)
        if (c[0] == symbols[k][0] && (!symbols[k][1] || c[1] == symbols[k][1]))
            return (token){TOKEN_SYMBOL, lex->place, lex->place.offset + (int)strlen(symbols[k]), symbols[k]};
    fail_on_character(lex);
}

token lex_next(lexer *lex)
{
    skip_blanks(lex);
    token next = take_token(lex);
    lex->place.offset = next.end;
    return next;
}
