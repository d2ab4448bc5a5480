/* Reading whole files, and writing them by renaming. */
#include "tools/command/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct reading {
    arena *pool;
    FILE *file;
    const char *path;
    size_t limit, size;
    char *bytes;
} reading;

static void read_to_end(void *data)
{
    reading *r = data;
    struct stat facts;
    size_t room = fstat(fileno(r->file), &facts) == 0 && facts.st_size > 0 ? (size_t)facts.st_size + 1 : 1 << 16;
    for (;; room *= 2) {
        room = room > r->limit ? r->limit + 1 : room;
        char *grown = arena_alloc(r->pool, room + 1, 1);
        if (r->size)
            memcpy(grown, r->bytes, r->size);
        r->bytes = grown;
        r->size += fread(r->bytes + r->size, 1, room - r->size, r->file);
        if (ferror(r->file))
            arena_fail(r->pool, OCLK_ERROR_FILE, "cannot read %s: %s", r->path, strerror(errno));
        if (r->size < room || r->size > r->limit)
            return;
    }
}

char *files_read(arena *pool, const char *path, size_t limit, size_t *size)
{
    reading r = {pool, fopen(path, "rb"), path, .limit = limit};
    if (!r.file)
        arena_fail(pool, OCLK_ERROR_FILE, "cannot read %s: %s", path, strerror(errno));
    oclk_error error;
    oclk_status status = arena_run(pool, read_to_end, &r, &error);
    fclose(r.file);
    if (status)
        arena_fail_with(pool, &error);
    *size = r.size;
    return r.bytes;
}

static void make_folder(arena *pool, const char *folder)
{
    char *path = arena_format(pool, "%s/", folder);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        struct stat facts;
        if (mkdir(path, 0777) != 0) {
            int cause = errno == EEXIST ? ENOTDIR : errno;
            if (stat(path, &facts) != 0 || !S_ISDIR(facts.st_mode))
                arena_fail(pool, OCLK_ERROR_FILE, "cannot make the folder %s: %s", path, strerror(cause));
        }
        *slash = '/';
    }
}

static bool write_fully(int descriptor, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            return false;
        bytes += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* Completes the template `draft` to a new file's name. Returns 0, or an errno having left nothing behind. */
static int write_draft(char *draft, const char *path, const file_contents *file)
{
    mode_t mask = umask(0);
    umask(mask);
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    if (replaces && S_ISDIR(old.st_mode))
        return EISDIR;
    int descriptor = mkstemp(draft);
    if (descriptor < 0)
        return errno;
    fchmod(descriptor, replaces ? old.st_mode & 0777 : 0666 & ~mask);
    bool is_written = write_fully(descriptor, file->header, file->header_bytes) &&
                      write_fully(descriptor, file->body, file->body_bytes) && fsync(descriptor) == 0;
    int cause = is_written ? 0 : errno;
    if (close(descriptor) != 0 && !cause)
        cause = errno;
    if (cause)
        unlink(draft);
    return cause;
}

static _Noreturn void abandon(arena *pool, char **drafts, int count, const char *path, int cause)
{
    for (int k = 0; k < count; k++)
        unlink(drafts[k]);
    arena_fail(pool, OCLK_ERROR_FILE, "cannot write %s: %s", path, strerror(cause));
}

void files_write_all(arena *pool, const char *folder, const file_contents *files, int count)
{
    char **paths = arena_array(pool, char *, count), **drafts = arena_array(pool, char *, count);
    for (int k = 0; k < count; k++) {
        paths[k] = arena_format(pool, "%s/%s", folder, files[k].name);
        drafts[k] = arena_format(pool, "%s/.%s.XXXXXX", folder, files[k].name);
    }
    make_folder(pool, folder);
    for (int k = 0; k < count; k++) {
        int cause = write_draft(drafts[k], paths[k], &files[k]);
        if (cause)
            abandon(pool, drafts, k, paths[k], cause);
    }
    for (int k = 0; k < count; k++)
        if (rename(drafts[k], paths[k]) != 0)
            abandon(pool, drafts + k, count - k, paths[k], errno);
}
