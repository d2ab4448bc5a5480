/* Files as the caches need them. Those that return an int give 0 or an errno value. */
#ifndef OCLK_RUNTIME_FILE_H
#define OCLK_RUNTIME_FILE_H

#include "base/error.h"

#include <stdbool.h>

enum { PATH_SIZE = 4096 };

/* False, leaving an empty path, if it would be too long. */
bool path_format(char path[PATH_SIZE], const char *format, ...) PRINTF_LIKE(2, 3);
/* Reports "cannot ACTION PATH: cause", and returns the status. */
oclk_status error_set_file(oclk_error *error, int cause, const char *action, const char *path);

/* Makes the folders that lead to `path`. */
int file_make_parents(const char *path);
/* `*bytes` is the caller's to free, and has a zero after its `*length` bytes. A longer file gives EFBIG. */
int file_read(const char *path, size_t limit, char **bytes, size_t *length);
/* Whatever happens, readers see the old file or the new one. If `durable`, that holds after a power cut too. */
int file_replace(const char *path, const void *bytes, size_t length, bool durable);
/* In one write, so that what several processes add is not mixed. */
int file_append(const char *path, const void *bytes, size_t length);

/* Waits for the lock that writers of `path` share. It lasts until `*descriptor` is closed, or the process dies. */
int file_lock(const char *path, int *descriptor);
/* A durable file_replace() for the lock's holder, who can clear away what a killed writer left. */
int file_replace_locked(const char *path, const void *bytes, size_t length);

#endif
