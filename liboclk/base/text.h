/* A growing string in an arena. */
#ifndef OCLK_BASE_TEXT_H
#define OCLK_BASE_TEXT_H

#include "base/arena.h"

/* Start from {.pool = pool}. */
typedef struct text {
    arena *pool;
    char *chars;
    size_t length, capacity;
} text;

void text_add(text *out, const char *string);
/* Never give it %f or %g, which follow the locale: see base/number.h. */
void text_format(text *out, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_string(const text *out);

#endif
