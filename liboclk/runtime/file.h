/* Files as the caches and the command need them: read whole, replaced in one step, and locked between writers. Those
 * that return an int give 0 or an errno value. */
#ifndef OCLK_RUNTIME_FILE_H
#define OCLK_RUNTIME_FILE_H

#include "base/error.h"
#include "base/os.h"

/* False, leaving an empty path, if it would be too long. */
bool path_format(char path[PATH_SIZE], const char *format, ...) PRINTF_LIKE(2, 3);
/* What follows the last separator. */
const char *path_name(const char *path);
/* Reports "cannot ACTION PATH: cause", and returns the status. */
oclk_status error_set_file(oclk_error *error, int cause, const char *action, const char *path);

bool file_exists(const char *path);
bool file_is_folder(const char *path);
/* Makes the folders that lead to `path`. On the way to the user's own cache they are private, as XDG asks. A folder
 * that the user names may be meant for sharing or shipping, so there the umask decides. */
int file_make_parents(const char *path);
/* `*bytes` is the caller's to free, and has a zero after its `*length` bytes. A longer file gives EFBIG. */
int file_read(const char *path, size_t limit, char **bytes, size_t *length);
/* Creates a file with a name of its own beside `path`, to be renamed over it. */
int file_open_temporary(const char *path, char temporary[PATH_SIZE], os_file *file);
/* Whatever happens, readers see the old file or the new one. If `durable`, that holds after a power cut too. */
int file_replace(const char *path, const void *bytes, size_t length, bool durable);
/* In one write, so that what several processes add is not mixed. */
int file_append(const char *path, const void *bytes, size_t length);

/* The lock that writers of one file share. */
typedef struct file_lock {
    os_file file;
    char marker[PATH_SIZE]; /* where the file system has no locks, the file whose existence is the lock; else empty */
} file_lock;

/* Waits for the lock of `path`. It ends if its process dies, though a marker takes half a minute to. */
int file_lock_take(const char *path, file_lock *lock);
void file_lock_release(file_lock *lock);
/* A durable file_replace() for the lock's holder, who can clear away what a killed writer left. */
int file_replace_locked(const file_lock *lock, const char *path, const void *bytes, size_t length);

#endif
