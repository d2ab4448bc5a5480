#include "front/source.h"

#include <stdio.h>
#include <string.h>

/* A long line is shown as this many characters on each side of the caret, and a long file name by its end. */
enum { SHOWN_CHARACTERS = 80, SHOWN_NAME_BYTES = 300, MESSAGE_BYTES = 800 };

static size_t put_utf8(char *out, uint32_t code)
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t k = length - 1; k > 0; k--, code >>= 6)
        out[k] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(leads[length] | code);
    return length;
}

static uint32_t utf16_unit(const unsigned char *bytes, bool big_endian)
{
    return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

static const char *from_utf16(arena *pool, const unsigned char *bytes, size_t *length, bool big_endian)
{
    char *out = arena_alloc(pool, *length, 2);
    size_t written = 0;
    for (size_t k = 0; k + 1 < *length; k += 2) {
        uint32_t code = utf16_unit(bytes + k, big_endian);
        uint32_t next = k + 3 < *length ? utf16_unit(bytes + k + 2, big_endian) : 0;
        if (code >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            k += 2;
        }
        written += put_utf8(out + written, code);
    }
    *length = written;
    return out;
}

/* UTF-16 shows itself by its byte-order mark, or by the zero beside its first character. */
static const char *as_utf8(arena *pool, const char *chars, size_t *length)
{
    const unsigned char *bytes = (const unsigned char *)chars;
    if (*length < 2 || *length % 2)
        return chars;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return from_utf16(pool, bytes, length, false);
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
        return from_utf16(pool, bytes, length, true);
    return chars;
}

source_file source_load(arena *pool, const char *name, const char *bytes, size_t length)
{
    size_t name_length = strlen(name);
    name = name_length > SHOWN_NAME_BYTES ? arena_format(pool, "...%s", name + name_length - SHOWN_NAME_BYTES)
                                          : arena_format(pool, "%s", name);
    if (length > MAX_SOURCE_BYTES)
        arena_fail(pool, OCLK_ERROR_SOURCE, "%s: error: the source has %zu bytes, and the limit is %d", name, length,
                   MAX_SOURCE_BYTES);
    bytes = as_utf8(pool, bytes, &length);
    char *chars = arena_alloc(pool, length + 1, 1);
    int count = 0;
    for (size_t k = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; k < length; k++) {
        if (bytes[k] != '\r')
            chars[count++] = bytes[k];
        else if (k + 1 == length || bytes[k + 1] != '\n')
            chars[count++] = '\n';
    }
    return (source_file){name, chars, count};
}

int32_t source_character(const char *chars, int *length)
{
    static const int32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)chars;
    *length = 1;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return -1;
    int count = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    int32_t code = bytes[0] & (0x7f >> count);
    for (int k = 1; k < count; k++) {
        if ((bytes[k] & 0xc0) != 0x80)
            return -1;
        code = code << 6 | (bytes[k] & 0x3f);
    }
    if (code < smallest[count] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return -1;
    *length = count;
    return code;
}

/* The columns that a terminal gives a character. wcwidth() would depend on the locale. */
static int shown_width(int32_t code)
{
    static const struct {
        int32_t first, last;
        int width;
    } blocks[] = {
        {0x300, 0x36f, 0},   {0x1100, 0x115f, 2}, {0x200b, 0x200f, 0},   {0x2e80, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2}, {0xf900, 0xfaff, 2}, {0xfe00, 0xfe0f, 0},   {0xfeff, 0xfeff, 0},
        {0xff00, 0xff60, 2}, {0xffe0, 0xffe6, 2}, {0x1f300, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };
    for (int k = 0; k < COUNT_OF(blocks); k++)
        if (code >= blocks[k].first && code <= blocks[k].last)
            return blocks[k].width;
    return 1;
}

static const char *skip_characters(const char *chars, int count)
{
    for (int length; count > 0; count--, chars += length)
        source_character(chars, &length);
    return chars;
}

/* Control characters and stray bytes never reach the user's terminal. */
static void show_line(text *out, const char *first, const char *caret, const char *end, const char *lead)
{
    text under = {.pool = out->pool};
    text_format(out, "\n    %s", lead);
    text_format(&under, "\n    %*s", (int)strlen(lead), "");
    const char *c = first;
    for (int length, after = 0; c < end && *c != '\n' && after < SHOWN_CHARACTERS; c += length) {
        int32_t code = source_character(c, &length);
        if (code == '\t' || (code >= ' ' && code < 0x7f) || code >= 0xa0)
            text_format(out, "%.*s", length, c);
        else
            text_add(out, "?");
        if (c >= caret)
            after++;
        else if (code == '\t')
            text_add(&under, "\t");
        else
            text_format(&under, "%*s", shown_width(code), "");
    }
    text_format(out, "%s%s^", c < end && *c != '\n' ? "..." : "", text_string(&under));
}

int source_report(text *out, const source_file *file, source_place place, const char *severity, const char *message)
{
    const char *caret = file->chars + place.offset, *first = caret;
    while (first > file->chars && first[-1] != '\n')
        first--;
    int column = 1;
    for (const char *c = first; c < caret; c = skip_characters(c, 1))
        column++;
    text_format(out, "%s:%d:%d: %s: %s", file->name, place.line, column, severity, message);
    int hidden = column - 1 - SHOWN_CHARACTERS;
    show_line(out, skip_characters(first, hidden), caret, file->chars + file->length, hidden > 0 ? "..." : "");
    return column;
}

void source_fail(arena *pool, const source_file *file, source_place place, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (!place.line)
        arena_fail(pool, OCLK_ERROR_SOURCE, "builder: error: %s", message);

    text report = {.pool = pool};
    int column = source_report(&report, file, place, "error", message);
    oclk_error error;
    error_set(&error, OCLK_ERROR_SOURCE, "%s", text_string(&report));
    error.line = place.line;
    error.column = column;
    arena_fail_with(pool, &error);
}
