#include "runtime/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ATTEMPTS = 100, MARKER_POLL_MILLISECONDS = 5, MARKER_LIFE_SECONDS = 30 };

bool path_format(char path[PATH_SIZE], const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, PATH_SIZE, format, args);
    va_end(args);
    if (length >= 0 && length < PATH_SIZE)
        return true;
    path[0] = '\0';
    return false;
}

const char *path_name(const char *path)
{
    for (const char *separator; (separator = strpbrk(path, OS_SEPARATORS));)
        path = separator + 1;
    return path;
}

oclk_status error_set_file(oclk_error *error, int cause, const char *action, const char *path)
{
    char words[200];
    os_describe_error(cause, words, sizeof words);
    return error_set(error, cause == ENOMEM ? OCLK_ERROR_MEMORY : OCLK_ERROR_FILE, "cannot %s %s: %s", action, path,
                     words);
}

bool file_exists(const char *path)
{
    os_facts facts;
    return os_describe(path, &facts) == 0;
}

bool file_is_folder(const char *path)
{
    os_facts facts;
    return os_describe(path, &facts) == 0 && facts.kind == OS_FOLDER;
}

/* From the end, so that a drive or a server's share needs no parsing: it exists. */
static int make_parents(char *path, bool is_private)
{
    size_t length = (size_t)(path_name(path) - path);
    if (length <= 1)
        return 0;
    char separator = path[length - 1];
    path[length - 1] = '\0';
    int cause = 0;
    if (!file_is_folder(path) && !(cause = make_parents(path, is_private)))
        cause = os_make_folder(path, is_private);
    if (cause == EEXIST)
        cause = file_is_folder(path) ? 0 : ENOTDIR;
    path[length - 1] = separator;
    return cause;
}

int file_make_parents(const char *path)
{
    char copy[PATH_SIZE];
    os_cache_folder(copy);
    size_t length = strlen(copy);
    bool is_private = length && strncmp(path, copy, length) == 0 && strspn(path + length, OS_SEPARATORS);
    return path_format(copy, "%s", path) ? make_parents(copy, is_private) : ENAMETOOLONG;
}

/* The size is only a hint, since pipes have none. */
static int read_all(os_file file, size_t hint, size_t limit, char **bytes, size_t *length)
{
    for (size_t capacity = hint + 2;; capacity *= 2) {
        char *grown = realloc(*bytes, capacity);
        if (!grown)
            return ENOMEM;
        *bytes = grown;
        while (*length < capacity - 1) {
            size_t count;
            int cause = os_read(file, grown + *length, capacity - 1 - *length, &count);
            if (cause || count == 0) {
                grown[*length] = '\0';
                return cause;
            }
            *length += count;
        }
        if (*length > limit)
            return EFBIG;
    }
}

int file_read(const char *path, size_t limit, char **bytes, size_t *length)
{
    *bytes = NULL;
    *length = 0;
    os_file file;
    int cause = os_open(path, OS_READ, &file);
    if (cause)
        return cause;
    os_facts facts;
    os_describe(path, &facts);
    cause = facts.bytes > limit ? EFBIG : read_all(file, (size_t)facts.bytes, limit, bytes, length);
    os_close(file);
    if (cause) {
        free(*bytes);
        *bytes = NULL;
    }
    return cause;
}

static int write_and_close(os_file file, const char *bytes, size_t length, bool durable)
{
    int cause = os_write(file, bytes, length);
    if (!cause && durable)
        cause = os_sync(file);
    int closing = os_close(file);
    return cause ? cause : closing;
}

/* Machines that share a folder may share process ids too. */
int file_open_temporary(const char *path, char temporary[PATH_SIZE], os_file *file)
{
    int cause = EEXIST;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && cause == EEXIST; attempt++) {
        long long moment = (long long)(seconds_now() * 1e9) % 1000000000 + attempt;
        cause = path_format(temporary, "%s.%ld-%lld.tmp", path, os_process_id(), moment)
                    ? os_open(temporary, OS_CREATE, file)
                    : ENAMETOOLONG;
    }
    return cause;
}

static int write_and_rename(os_file file, const char *temporary, const char *path, const void *bytes, size_t length,
                            bool durable)
{
    int cause = write_and_close(file, bytes, length, durable);
    if (!cause)
        cause = os_rename(temporary, path, durable);
    if (cause)
        os_remove(temporary);
    return cause;
}

int file_replace(const char *path, const void *bytes, size_t length, bool durable)
{
    char temporary[PATH_SIZE];
    os_file file;
    int cause = file_open_temporary(path, temporary, &file);
    return cause ? cause : write_and_rename(file, temporary, path, bytes, length, durable);
}

int file_replace_locked(const file_lock *lock, const char *path, const void *bytes, size_t length)
{
    /* A marker can be taken from a writer that is only slow, and two writers must never share a temporary file. */
    if (lock->marker[0])
        return file_replace(path, bytes, length, true);
    char temporary[PATH_SIZE];
    if (!path_format(temporary, "%s.tmp", path))
        return ENAMETOOLONG;
    os_remove(temporary);
    os_file file;
    int cause = os_open(temporary, OS_CREATE, &file);
    return cause ? cause : write_and_rename(file, temporary, path, bytes, length, true);
}

int file_append(const char *path, const void *bytes, size_t length)
{
    os_file file;
    int cause = os_open(path, OS_APPEND, &file);
    return cause ? cause : write_and_close(file, bytes, length, false);
}

/* The file server's clock may differ from this machine's, so the time is read from another file, just touched. */
static bool is_abandoned(const char *marker, const char *neighbour)
{
    os_facts held, now;
    os_touch(neighbour);
    return os_describe(neighbour, &now) == 0 && os_describe(marker, &held) == 0 &&
           llabs(now.modified / 1000000000 - held.modified / 1000000000) > MARKER_LIFE_SECONDS;
}

/* Creating a file that must be new is atomic even on file systems that have no locks. */
static int take_marker(const char *lock_path, file_lock *lock)
{
    if (!path_format(lock->marker, "%s.held", lock_path))
        return ENAMETOOLONG;
    for (;;) {
        int cause = os_open(lock->marker, OS_CREATE, &lock->file);
        if (cause != EEXIST)
            return cause;
        if (!is_abandoned(lock->marker, lock_path))
            os_sleep(MARKER_POLL_MILLISECONDS);
        else if ((cause = os_remove(lock->marker)) && cause != ENOENT)
            return cause;
    }
}

int file_lock_take(const char *path, file_lock *lock)
{
    lock->marker[0] = '\0';
    char lock_path[PATH_SIZE];
    int cause = path_format(lock_path, "%s.lock", path) ? os_open(lock_path, OS_LOCK, &lock->file) : ENAMETOOLONG;
    if (cause)
        return cause;
    cause = os_lock(lock->file);
    if (cause)
        os_close(lock->file);
    return cause == ENOSYS ? take_marker(lock_path, lock) : cause;
}

void file_lock_release(file_lock *lock)
{
    os_close(lock->file);
    if (lock->marker[0])
        os_remove(lock->marker);
}
