/* Kernel text, and messages that point into it. */
#ifndef OCLK_FRONT_SOURCE_H
#define OCLK_FRONT_SOURCE_H

#include "base/text.h"

enum { MAX_SOURCE_BYTES = 1 << 20 };

/* Terminated, with no byte-order mark, and with lines that end in LF alone. */
typedef struct source_file {
    const char *name, *chars;
    int length;
} source_file;

typedef struct source_place {
    int offset;
    int line; /* from 1; 0 for what the builder made, which has no text yet */
} source_place;

/* Copies UTF-8 or UTF-16 text as any editor may have saved it. */
source_file source_load(arena *pool, const char *name, const char *bytes, size_t length);
/* The character at `chars` and its length in bytes; a byte that is not UTF-8 gives -1 and 1. */
int32_t source_character(const char *chars, int *length);

/* Writes "file:line:column: severity: message", the line, and a caret under the place. Returns the column. */
int source_report(text *out, const source_file *file, source_place place, const char *severity, const char *message);
_Noreturn void source_fail(arena *pool, const source_file *file, source_place place, const char *format, ...)
    PRINTF_LIKE(4, 5);

#endif
