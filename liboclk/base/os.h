/* All that oclk asks of the operating system. os_posix.c and os_windows.c each implement it, and no other source of the
 * library or the command tests which system it is on, but for oclk.h, where it finds OpenCL's header. Paths and other
 * strings are UTF-8. A function that returns an int gives 0 or an errno value. */
#ifndef OCLK_BASE_OS_H
#define OCLK_BASE_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define OS_SEPARATORS "/\\"
#define OS_HOME_VARIABLE "LOCALAPPDATA"
typedef struct os_mutex {
    void *state; /* an SRWLOCK */
} os_mutex;
#define OS_MUTEX_INITIALIZER                                                                                           \
    {                                                                                                                  \
        0                                                                                                              \
    }
#else
#include <pthread.h>
#define OS_SEPARATORS "/"
#define OS_HOME_VARIABLE "HOME"
typedef pthread_mutex_t os_mutex;
#define OS_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#endif

/* A CPU device is the host's own processor, and OpenCL has no question about its registers. */
#ifdef __aarch64__
#define OS_IS_AARCH64 true
#else
#define OS_IS_AARCH64 false
#endif

enum { PATH_SIZE = 4096, OS_MOST_THREADS = 64 };

/* Threads and time. */

void os_mutex_lock(os_mutex *mutex);
void os_mutex_unlock(os_mutex *mutex);
void os_mutex_destroy(os_mutex *mutex);
/* Calls work(data) on a new thread that nothing waits for. `wanted` must last until the work has begun. */
typedef struct os_work {
    void (*work)(void *data);
    void *data;
} os_work;
bool os_start_thread(os_work *wanted);
/* Calls work(data) on up to `count` threads at once, and waits for them. Returns how many were started. */
int os_call_on_threads(void (*work)(void *data), void *data, int count, size_t stack_bytes);
/* The bytes that are left of this thread's stack, or 0 if that is not known. */
size_t os_stack_room(void);
/* The cores that the process may run on. */
int os_core_count(void);
/* Has `work` called when the process exits. Returns false where it could not then use threads and other libraries. */
bool os_at_exit(void (*work)(void));
/* On a monotonic clock. */
double seconds_now(void);
void os_sleep(int milliseconds);

/* The functions for which a system's usual library is not exact enough to fold constants or to judge a device. */
typedef struct os_math {
    double (*sqrt)(double), (*sin)(double), (*cos)(double), (*tan)(double);
    double (*pow)(double, double);
    double (*fma)(double, double, double);
    float (*fmaf)(float, float, float);
} os_math;

const os_math *os_exact_math(void);

/* The environment. */

/* NULL if the variable is unset or empty. The result may be in `room`. */
const char *os_variable(const char *name, char room[PATH_SIZE]);
/* The system's usual place for oclk's caches; empty if OS_HOME_VARIABLE is needed and not set. */
void os_cache_folder(char path[PATH_SIZE]);
long os_process_id(void);
void os_describe_error(int cause, char *words, size_t size);

/* Files. Child processes do not inherit them. */

typedef intptr_t os_file;

typedef enum os_access {
    OS_READ,
    OS_CREATE, /* for writing; EEXIST if it is there already */
    OS_APPEND, /* each write goes whole to the end; this and the next create a missing file */
    OS_LOCK    /* for os_lock() */
} os_access;

/* A path that opens the standard input on every system. */
#define OS_STANDARD_INPUT "/dev/stdin"

int os_open(const char *path, os_access access, os_file *file);
/* `*count` is 0 only at the end. */
int os_read(os_file file, void *bytes, size_t room, size_t *count);
int os_write(os_file file, const void *bytes, size_t length);
/* Makes what was written survive a power cut. */
int os_sync(os_file file);
/* Waits until no other thread or process has the lock, which lasts until the file is closed. ENOSYS means that the file
 * system has no locks. */
int os_lock(os_file file);
/* Gives the file the permissions of the one at `model`, if there is one. */
void os_copy_permissions(os_file file, const char *model);
int os_close(os_file file);

typedef enum os_kind { OS_REGULAR, OS_FOLDER, OS_SPECIAL } os_kind;

typedef struct os_facts {
    os_kind kind;
    uint64_t bytes;
    int64_t modified; /* in nanoseconds since 1970, by the file system's clock */
} os_facts;

int os_describe(const char *path, os_facts *facts);
/* Sets the time of last change to now. */
void os_touch(const char *path);
/* Replaces `to` in one step. If `durable`, the change survives a power cut. */
int os_rename(const char *from, const char *to, bool durable);
int os_remove(const char *path);
/* Only its owner can enter a private one. */
int os_make_folder(const char *path, bool is_private);

typedef struct os_folder os_folder;

/* NULL if it cannot be read. */
os_folder *os_folder_open(const char *path);
/* The name of another entry, which lasts until the next call; NULL after the last. */
const char *os_folder_next(os_folder *folder);
void os_folder_close(os_folder *folder);

/* For programs only: the library leaves its process alone. */

/* The first call in main(). Makes the arguments and the standard streams UTF-8, and a write past a limit on the size of
 * files an error that can be reported. */
void os_start_program(int *argc, char ***argv);
/* A variable that is set already stays as it is, unless `replaces`. */
void os_set_variable(const char *name, const char *value, bool replaces);
/* Whether the process is known to be allowed on every core. */
bool os_has_all_cores(void);
/* Whether the standard error is a terminal that obeys ANSI's escapes. */
bool os_error_is_terminal(void);
/* The first Ctrl-C or request to end calls `handler`, as a signal would. A second acts as usual. */
void os_catch_interrupt(void (*handler)(int));

/* A child process, and a two-way channel to it. All zeros is none. */
typedef struct os_child {
    intptr_t process;
    intptr_t job; /* on Windows, what ends the child when this process ends */
    os_file channel;
} os_child;

/* `words` are the program and its arguments, then NULL. With `is_self` the program is this one, whatever its name.
 * Ctrl-C does not reach the child, and its standard output goes to the standard error, which keeps a driver's chatter
 * out of the results. Its end of the channel is descriptor 3, or on Windows its standard input. */
int os_spawn(const char *const *words, bool is_self, os_child *child);
/* In the child, returns its end of the channel. From then on it crashes quietly, and does not outlive its parent. */
os_file os_become_child(void);
/* os_write() for a channel, whose other end may have gone. */
int os_send(os_file channel, const void *bytes, size_t length);
/* Whether os_read() of the channel would return at once, after waiting for so long at most. */
bool os_await(const os_child *child, int milliseconds);
/* Kills the child if there is one, and says how it ended, which tells if it had died already. `words` may be NULL if
 * `size` is 0. */
void os_stop(os_child *child, char *words, size_t size);

#endif
