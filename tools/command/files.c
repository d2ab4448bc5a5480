/* Reading whole files, and writing them by renaming. */
#include "tools/command/files.h"

#include "runtime/file.h"

#include <errno.h>
#include <string.h>

static _Noreturn void fail_on_file(arena *pool, int cause, const char *action, const char *path)
{
    oclk_error error;
    error_set_file(&error, cause, action, path);
    arena_fail_with(pool, &error);
}

typedef struct reading {
    arena *pool;
    const char *path;
    size_t limit, size;
    os_file file;
    char *bytes;
} reading;

static void read_to_end(void *data)
{
    reading *r = data;
    os_facts facts;
    os_describe(r->path, &facts);
    for (uint64_t wanted = facts.bytes ? facts.bytes + 1 : 1 << 16;; wanted *= 2) {
        size_t room = wanted > r->limit ? r->limit + 1 : (size_t)wanted;
        char *grown = arena_alloc(r->pool, room + 1, 1);
        if (r->size)
            memcpy(grown, r->bytes, r->size);
        r->bytes = grown;
        for (size_t count = 1; count && r->size < room; r->size += count) {
            int cause = os_read(r->file, r->bytes + r->size, room - r->size, &count);
            if (cause)
                fail_on_file(r->pool, cause, "read", r->path);
        }
        if (r->size < room || r->size > r->limit)
            return;
    }
}

char *files_read(arena *pool, const char *path, size_t limit, size_t *size)
{
    reading r = {pool, path, .limit = limit};
    int cause = os_open(path, OS_READ, &r.file);
    if (cause)
        fail_on_file(pool, cause, "read", path);
    oclk_error error;
    oclk_status status = arena_run(pool, read_to_end, &r, &error);
    os_close(r.file);
    if (status)
        arena_fail_with(pool, &error);
    *size = r.size;
    return r.bytes;
}

/* Returns 0, or an errno having left nothing behind. */
static int write_draft(char draft[PATH_SIZE], const char *path, const file_contents *contents)
{
    os_file file;
    int cause = file_is_folder(path) ? EISDIR : file_open_temporary(path, draft, &file);
    if (cause)
        return cause;
    os_copy_permissions(file, path);
    cause = os_write(file, contents->header, contents->header_bytes);
    if (!cause)
        cause = os_write(file, contents->body, contents->body_bytes);
    if (!cause)
        cause = os_sync(file);
    int closing = os_close(file);
    if (cause || closing)
        os_remove(draft);
    return cause ? cause : closing;
}

static _Noreturn void abandon(arena *pool, char **drafts, int count, const char *path, int cause)
{
    for (int k = 0; k < count; k++)
        os_remove(drafts[k]);
    fail_on_file(pool, cause, "write", path);
}

void files_write_all(arena *pool, const char *folder, const file_contents *files, int count)
{
    char **paths = arena_array(pool, char *, count), **drafts = arena_array(pool, char *, count);
    for (int k = 0; k < count; k++) {
        paths[k] = arena_format(pool, "%s/%s", folder, files[k].name);
        drafts[k] = arena_alloc(pool, PATH_SIZE, 1);
    }
    int cause = file_make_parents(arena_format(pool, "%s/", folder));
    if (cause)
        fail_on_file(pool, cause, "make the folder", folder);
    for (int k = 0; k < count; k++)
        if ((cause = write_draft(drafts[k], paths[k], &files[k])))
            abandon(pool, drafts, k, paths[k], cause);
    for (int k = 0; k < count; k++)
        if ((cause = os_rename(drafts[k], paths[k], k == count - 1)))
            abandon(pool, drafts + k, count - k, paths[k], cause);
}
