#include "base/text.h"

#include <stdio.h>
#include <string.h>

static char *reserve(text *out, size_t extra)
{
    if (out->length + extra >= out->capacity) {
        size_t capacity = 2 * (out->length + extra) + 64;
        char *grown = arena_alloc(out->pool, capacity, 1);
        if (out->length)
            memcpy(grown, out->chars, out->length);
        out->chars = grown;
        out->capacity = capacity;
    }
    out->length += extra;
    return out->chars + out->length - extra;
}

void text_add(text *out, const char *string)
{
    size_t length = strlen(string);
    memcpy(reserve(out, length), string, length + 1);
}

void text_format(text *out, const char *format, ...)
{
    char short_form[512];
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(short_form, sizeof short_form, format, args);
    va_end(args);
    char *end = reserve(out, length);
    if (length < sizeof short_form) {
        memcpy(end, short_form, length + 1);
        return;
    }
    va_start(args, format);
    vsnprintf(end, length + 1, format, args);
    va_end(args);
}

const char *text_string(const text *out)
{
    return out->chars ? out->chars : "";
}
