#include "runtime/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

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

oclk_status error_set_file(oclk_error *error, int cause, const char *action, const char *path)
{
    char words[200];
    if (strerror_r(cause, words, sizeof words) != 0)
        snprintf(words, sizeof words, "error %d", cause);
    return error_set(error, cause == ENOMEM ? OCLK_ERROR_MEMORY : OCLK_ERROR_FILE, "cannot %s %s: %s", action, path,
                     words);
}

int file_make_parents(const char *path)
{
    char folder[PATH_SIZE];
    if (!path_format(folder, "%s", path))
        return ENAMETOOLONG;
    for (char *slash = strchr(folder + (folder[0] == '/'), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return errno;
        *slash = '/';
    }
    return 0;
}

/* The size is only a hint, since pipes have none. */
static int read_all(int descriptor, size_t hint, size_t limit, char **bytes, size_t *length)
{
    for (size_t capacity = hint + 2;; capacity *= 2) {
        char *grown = realloc(*bytes, capacity);
        if (!grown)
            return ENOMEM;
        *bytes = grown;
        while (*length < capacity - 1) {
            ssize_t count = read(descriptor, grown + *length, capacity - 1 - *length);
            if (count < 0 && errno != EINTR)
                return errno;
            if (count == 0) {
                grown[*length] = '\0';
                return 0;
            }
            *length += count > 0 ? (size_t)count : 0;
        }
        if (*length > limit)
            return EFBIG;
    }
}

int file_read(const char *path, size_t limit, char **bytes, size_t *length)
{
    *bytes = NULL;
    *length = 0;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    struct stat about;
    int cause;
    if (fstat(descriptor, &about) != 0)
        cause = errno;
    else if ((uint64_t)about.st_size > limit)
        cause = EFBIG;
    else
        cause = read_all(descriptor, (size_t)about.st_size, limit, bytes, length);
    close(descriptor);
    if (cause) {
        free(*bytes);
        *bytes = NULL;
    }
    return cause;
}

static int write_and_close(int descriptor, const char *bytes, size_t length, bool durable)
{
    int cause = 0;
    while (length && !cause) {
        ssize_t count = write(descriptor, bytes, length);
        if (count >= 0) {
            bytes += count;
            length -= (size_t)count;
        } else if (errno != EINTR) {
            cause = errno;
        }
    }
    if (!cause && durable && fsync(descriptor) != 0 && errno != EINVAL)
        cause = errno;
    if (close(descriptor) != 0 && !cause)
        cause = errno;
    return cause;
}

/* Not mkstemp(), whose files only their owner can read. Machines that share a folder may share process ids too. */
static int open_temporary(const char *path, char temporary[PATH_SIZE])
{
    for (int attempt = 0; attempt < 100; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        if (!path_format(temporary, "%s.%ld-%ld.tmp", path, (long)getpid(), now.tv_nsec + attempt)) {
            errno = ENAMETOOLONG;
            return -1;
        }
        int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

static int write_and_rename(int descriptor, const char *temporary, const char *path, const void *bytes, size_t length,
                            bool durable)
{
    if (descriptor < 0)
        return errno;
    int cause = write_and_close(descriptor, bytes, length, durable);
    if (!cause && rename(temporary, path) != 0)
        cause = errno;
    if (cause)
        unlink(temporary);
    return cause;
}

int file_replace(const char *path, const void *bytes, size_t length, bool durable)
{
    char temporary[PATH_SIZE];
    int descriptor = open_temporary(path, temporary);
    return write_and_rename(descriptor, temporary, path, bytes, length, durable);
}

int file_replace_locked(const char *path, const void *bytes, size_t length)
{
    char temporary[PATH_SIZE];
    if (!path_format(temporary, "%s.tmp", path))
        return ENAMETOOLONG;
    unlink(temporary);
    int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return write_and_rename(descriptor, temporary, path, bytes, length, true);
}

int file_append(const char *path, const void *bytes, size_t length)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return descriptor < 0 ? errno : write_and_close(descriptor, bytes, length, false);
}

int file_lock(const char *path, int *descriptor)
{
    char lock_path[PATH_SIZE];
    if (!path_format(lock_path, "%s.lock", path))
        return ENAMETOOLONG;
    *descriptor = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*descriptor < 0)
        return errno;
    /* flock() and not fcntl(), whose locks do not keep out other threads. */
    while (flock(*descriptor, LOCK_EX) != 0) {
        int cause = errno;
        if (cause != EINTR) {
            close(*descriptor);
            return cause;
        }
    }
    return 0;
}
