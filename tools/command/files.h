/* The user's files. Everything here fails through `pool`. */
#ifndef OCLK_TOOLS_FILES_H
#define OCLK_TOOLS_FILES_H

#include "base/arena.h"

/* Reads a file or a pipe to its end, or until it has more than `limit` bytes. A NUL follows them. */
char *files_read(arena *pool, const char *path, size_t limit, size_t *size);

typedef struct file_contents {
    const char *name;
    const void *header, *body;
    size_t header_bytes, body_bytes;
} file_contents;

/* Makes `folder` if need be. No file is replaced until all of them have been written in full. */
void files_write_all(arena *pool, const char *folder, const file_contents *files, int count);

#endif
