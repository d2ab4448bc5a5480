/* os.h for Linux, macOS and other POSIX systems. */
/* NOLINTBEGIN(bugprone-reserved-identifier): for flock(), sched_getaffinity() and F_FULLFSYNC */
#define _GNU_SOURCE
#define _DARWIN_C_SOURCE
/* NOLINTEND(bugprone-reserved-identifier) */
#include "base/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#include <mach-o/dyld.h>
#define environ (*_NSGetEnviron())
#define st_mtim st_mtimespec
#define CACHES "Library/Caches"
#else
extern char **environ; /* NOLINT(readability-redundant-declaration): not every C library declares it */
#define CACHES ".cache"
#endif

/* macOS has an option of the socket instead. */
#ifndef MSG_NOSIGNAL
#define MSG_NOSIGNAL 0
#endif

/* macOS refuses a read or a write of more than INT_MAX bytes. */
enum { LARGEST_TRANSFER = 1 << 30, CHILD_CHANNEL = 3, ORPHAN_CHECK_MILLISECONDS = 250 };

static int outcome(int result)
{
    return result == 0 ? 0 : errno;
}

void os_mutex_lock(os_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

void os_mutex_unlock(os_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

void os_mutex_destroy(os_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

static void *start_work(void *data)
{
    const os_work *started = data;
    started->work(started->data);
    return NULL;
}

int os_call_on_threads(void (*work)(void *data), void *data, int count, size_t stack_bytes)
{
    os_work wanted = {work, data};
    pthread_attr_t attributes;
    pthread_t threads[OS_MOST_THREADS];
    if (pthread_attr_init(&attributes) != 0)
        return 0;
    int started = 0;
    if (pthread_attr_setstacksize(&attributes, stack_bytes) == 0)
        while (started < count && started < OS_MOST_THREADS &&
               pthread_create(&threads[started], &attributes, start_work, &wanted) == 0)
            started++;
    pthread_attr_destroy(&attributes);
    for (int k = 0; k < started; k++)
        pthread_join(threads[k], NULL);
    return started;
}

size_t os_stack_room(void)
{
    /* Asking is slow on the main thread, where glibc reads the process's map. */
    static _Thread_local uintptr_t low, high;
    if (!high) {
#if defined(__APPLE__)
        high = (uintptr_t)pthread_get_stackaddr_np(pthread_self());
        low = high - pthread_get_stacksize_np(pthread_self());
#elif defined(__linux__)
        pthread_attr_t attributes;
        void *start = NULL;
        size_t size = 0;
        if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
            pthread_attr_getstack(&attributes, &start, &size);
            pthread_attr_destroy(&attributes);
        }
        low = (uintptr_t)start;
        high = low + size;
#endif
    }
    /* A coroutine has a stack elsewhere. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return here > low && here < high ? here - low : 0;
}

int os_core_count(void)
{
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (int)count : 1;
}

bool os_at_exit(void (*work)(void))
{
    return atexit(work) == 0;
}

bool os_start_thread(os_work *wanted)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, start_work, wanted) == 0 && pthread_detach(thread) == 0;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void os_sleep(int milliseconds)
{
    poll(NULL, 0, milliseconds);
}

const os_math *os_exact_math(void)
{
    static const os_math library = {sqrt, sin, cos, tan, pow, fma, fmaf};
    return &library;
}

const char *os_variable(const char *name, char room[PATH_SIZE])
{
    (void)room;
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void os_cache_folder(char path[PATH_SIZE])
{
    const char *xdg = os_variable("XDG_CACHE_HOME", path);
    const char *home = os_variable(OS_HOME_VARIABLE, path);
    int length = xdg && xdg[0] == '/' ? snprintf(path, PATH_SIZE, "%s/oclk", xdg)
                 : home               ? snprintf(path, PATH_SIZE, "%s/" CACHES "/oclk", home)
                                      : -1;
    if (length < 0 || length >= PATH_SIZE)
        path[0] = '\0';
}

long os_process_id(void)
{
    return (long)getpid();
}

void os_describe_error(int cause, char *words, size_t size)
{
#ifdef __GLIBC__ /* whose version may return a string of its own */
    const char *found = strerror_r(cause, words, size);
    if (found != words)
        snprintf(words, size, "%s", found);
#else
    if (strerror_r(cause, words, size) != 0)
        snprintf(words, size, "error %d", cause);
#endif
}

int os_open(const char *path, os_access access, os_file *file)
{
    static const int flags[] = {[OS_READ] = O_RDONLY,
                                [OS_CREATE] = O_WRONLY | O_CREAT | O_EXCL,
                                [OS_APPEND] = O_WRONLY | O_CREAT | O_APPEND,
                                [OS_LOCK] = O_RDWR | O_CREAT};
    *file = open(path, flags[access] | O_CLOEXEC, 0666);
    return outcome(*file < 0);
}

static size_t transfer_size(size_t length)
{
    return length < LARGEST_TRANSFER ? length : LARGEST_TRANSFER;
}

int os_read(os_file file, void *bytes, size_t room, size_t *count)
{
    ssize_t done;
    do
        done = read((int)file, bytes, transfer_size(room));
    while (done < 0 && errno == EINTR);
    *count = done > 0 ? (size_t)done : 0;
    return outcome(done < 0);
}

static int write_all(int descriptor, const char *bytes, size_t length, bool is_socket)
{
    while (length) {
        ssize_t done = is_socket ? send(descriptor, bytes, transfer_size(length), MSG_NOSIGNAL)
                                 : write(descriptor, bytes, transfer_size(length));
        if (done < 0 && errno != EINTR)
            return errno;
        bytes += done > 0 ? done : 0;
        length -= done > 0 ? (size_t)done : 0;
    }
    return 0;
}

int os_write(os_file file, const void *bytes, size_t length)
{
    return write_all((int)file, bytes, length, false);
}

int os_sync(os_file file)
{
#ifdef F_FULLFSYNC /* on macOS, fsync() leaves the data in the drive's cache */
    if (fcntl((int)file, F_FULLFSYNC) == 0)
        return 0;
#endif
    return outcome(fsync((int)file) != 0 && errno != EINVAL);
}

/* flock() and not fcntl(), whose locks do not keep out other threads. */
int os_lock(os_file file)
{
    int cause;
    do
        cause = outcome(flock((int)file, LOCK_EX));
    while (cause == EINTR);
    bool is_unsupported = cause == ENOLCK || cause == EINVAL;
    is_unsupported |= cause == ENOTSUP;
    is_unsupported |= cause == EOPNOTSUPP;
    return is_unsupported ? ENOSYS : cause;
}

void os_copy_permissions(os_file file, const char *model)
{
    struct stat about;
    if (stat(model, &about) == 0)
        fchmod((int)file, about.st_mode & 0777);
}

int os_close(os_file file)
{
    return outcome(close((int)file));
}

int os_describe(const char *path, os_facts *facts)
{
    struct stat about;
    *facts = (os_facts){0};
    if (stat(path, &about) != 0)
        return errno;
    facts->kind = S_ISREG(about.st_mode) ? OS_REGULAR : S_ISDIR(about.st_mode) ? OS_FOLDER : OS_SPECIAL;
    facts->bytes = (uint64_t)about.st_size;
    facts->modified = (int64_t)((uint64_t)about.st_mtim.tv_sec * 1000000000 + (uint64_t)about.st_mtim.tv_nsec);
    return 0;
}

void os_touch(const char *path)
{
    utimensat(AT_FDCWD, path, NULL, 0);
}

/* The file is in place by now, so a folder that cannot be opened or synced is no failure. */
static void sync_folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    char folder[PATH_SIZE];
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    os_file opened;
    if (os_open(folder, OS_READ, &opened) != 0)
        return;
    os_sync(opened);
    os_close(opened);
}

int os_rename(const char *from, const char *to, bool durable)
{
    int cause = outcome(rename(from, to));
    if (!cause && durable)
        sync_folder_of(to);
    return cause;
}

int os_remove(const char *path)
{
    return outcome(unlink(path));
}

int os_make_folder(const char *path, bool is_private)
{
    return outcome(mkdir(path, is_private ? 0700 : 0777));
}

os_folder *os_folder_open(const char *path)
{
    return (os_folder *)opendir(path);
}

const char *os_folder_next(os_folder *folder)
{
    const struct dirent *entry = readdir((DIR *)folder);
    return entry ? entry->d_name : NULL;
}

void os_folder_close(os_folder *folder)
{
    closedir((DIR *)folder);
}

void os_start_program(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter): Windows changes both */
{
    (void)argc, (void)argv;
    signal(SIGXFSZ, SIG_IGN);
}

void os_set_variable(const char *name, const char *value, bool replaces)
{
    setenv(name, value, replaces);
}

bool os_has_all_cores(void)
{
#ifdef __linux__
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == sysconf(_SC_NPROCESSORS_CONF);
#else
    return false;
#endif
}

bool os_error_is_terminal(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void os_catch_interrupt(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

/* `name` is as the program was started, which is the best guess where the system does not say. */
static const char *own_program(const char *name, char room[PATH_SIZE])
{
#ifdef __APPLE__
    return _NSGetExecutablePath(room, &(uint32_t){PATH_SIZE}) == 0 ? room : name;
#else
    snprintf(room, PATH_SIZE, "/proc/self/exe");
    return access(room, X_OK) == 0 ? room : name;
#endif
}

static int open_channel(int ends[2])
{
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return errno;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
#ifdef SO_NOSIGPIPE
    for (int k = 0; k < 2; k++)
        setsockopt(ends[k], SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
#endif
    return 0;
}

int os_spawn(const char *const *words, bool is_self, os_child *child)
{
    *child = (os_child){0};
    int ends[2];
    int cause = open_channel(ends);
    if (cause)
        return cause;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], CHILD_CHANNEL);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char room[PATH_SIZE];
    pid_t process;
    cause = posix_spawnp(&process, is_self ? own_program(words[0], room) : words[0], &actions, &attributes,
                         (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    if (cause)
        close(ends[0]);
    else
        *child = (os_child){.process = process, .channel = ends[0]};
    return cause;
}

/* A child that hangs in a driver would never see its channel close. */
static void *end_with_parent(void *parent)
{
    while (getppid() == *(const pid_t *)parent)
        os_sleep(ORPHAN_CHECK_MILLISECONDS);
    _exit(EXIT_FAILURE);
}

os_file os_become_child(void)
{
    static pid_t parent;
    parent = getppid();
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, end_with_parent, &parent) == 0)
        pthread_detach(watcher);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGTTOU, SIG_IGN); /* a driver's message must not stop it for being in the background */
    return CHILD_CHANNEL;
}

int os_send(os_file channel, const void *bytes, size_t length)
{
    return write_all((int)channel, bytes, length, true);
}

bool os_await(const os_child *child, int milliseconds)
{
    return poll(&(struct pollfd){.fd = (int)child->channel, .events = POLLIN}, 1, milliseconds) > 0;
}

void os_stop(os_child *child, char *words, size_t size)
{
    int status = 0;
    if (child->process) {
        kill((pid_t)child->process, SIGKILL);
        os_close(child->channel);
        while (waitpid((pid_t)child->process, &status, 0) < 0 && errno == EINTR)
            continue;
    }
    *child = (os_child){0};
    if (WIFSIGNALED(status))
        snprintf(words, size, "signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        snprintf(words, size, "exit status %d", WEXITSTATUS(status));
}
