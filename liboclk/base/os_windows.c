/* os.h for Windows 10 and later. Strings cross to the system as UTF-16, and its errors come back as errno values. */
#include "base/os.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <math.h>
#include <process.h>
#include <shellapi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum {
    LARGEST_TRANSFER = 1 << 30,
    LONGEST_PLAIN_PATH = MAX_PATH - 12, /* a folder must leave room for a short name */
    LONGEST_COMMAND = 32768,
    PIPE_BYTES = 1 << 16,
    POLL_MILLISECONDS = 10,
    BUSY_ATTEMPTS = 200
};

_Static_assert(sizeof(os_mutex) == sizeof(SRWLOCK), "an os_mutex is an SRWLOCK");

static int last_cause(void)
{
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_DELETE_PENDING: return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return EBUSY;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY: return ENOMEM;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
    case ERROR_INVALID_NAME:
    case ERROR_INVALID_PARAMETER: return EINVAL;
    case ERROR_INVALID_FUNCTION:
    case ERROR_NOT_SUPPORTED: return ENOSYS;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
    case ERROR_PIPE_NOT_CONNECTED: return EPIPE;
    default: return EIO;
    }
}

static int outcome(BOOL succeeded)
{
    return succeeded ? 0 : last_cause();
}

static HANDLE handle_of(intptr_t number)
{
    return (HANDLE)number; /* NOLINT(performance-no-int-to-ptr): the C library gives handles as integers. */
}

static bool widen(const char *string, wchar_t *wide, int room)
{
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, string, -1, wide, room) > 0;
}

/* Returns the bytes written, with the final zero, or those needed if `room` is 0. */
static int narrow(const wchar_t *wide, char *string, int room)
{
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, string, room, NULL, NULL);
}

/* A long path works only when it is absolute, and has a prefix that turns off the system's parsing. */
static bool widen_path(const char *path, wchar_t wide[PATH_SIZE])
{
    enum { PREFIX_ROOM = 8 };
    wchar_t full[PATH_SIZE - PREFIX_ROOM];
    if (!widen(path, wide, PATH_SIZE))
        return false;
    DWORD length = GetFullPathNameW(wide, PATH_SIZE - PREFIX_ROOM, full, NULL);
    if (length < LONGEST_PLAIN_PATH || length >= PATH_SIZE - PREFIX_ROOM || wcsncmp(full, L"\\\\?\\", 4) == 0)
        return true;
    bool is_share = wcsncmp(full, L"\\\\", 2) == 0;
    wcscpy(wide, is_share ? L"\\\\?\\UNC" : L"\\\\?\\");
    wcscat(wide, full + is_share);
    return true;
}

void os_mutex_lock(os_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void os_mutex_unlock(os_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void os_mutex_destroy(os_mutex *mutex)
{
    (void)mutex;
}

static unsigned __stdcall start_work(void *data)
{
    const os_work *started = data;
    started->work(started->data);
    return 0;
}

int os_call_on_threads(void (*work)(void *data), void *data, int count, size_t stack_bytes)
{
    os_work wanted = {work, data};
    HANDLE threads[OS_MOST_THREADS];
    int started = 0;
    for (; started < count && started < OS_MOST_THREADS; started++) {
        threads[started] = handle_of((intptr_t)_beginthreadex(NULL, (unsigned)stack_bytes, start_work, &wanted,
                                                              STACK_SIZE_PARAM_IS_A_RESERVATION, NULL));
        if (!threads[started])
            break;
    }
    for (int k = 0; k < started; k++) {
        WaitForSingleObject(threads[k], INFINITE);
        CloseHandle(threads[k]);
    }
    return started;
}

/* Stacks have 1 MiB as a rule, which is too little to be worth asking about. */
size_t os_stack_room(void)
{
    return 0;
}

int os_core_count(void)
{
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return (int)system.dwNumberOfProcessors;
}

/* A DLL's exit handlers hold the loader's lock. */
bool os_at_exit(void (*work)(void))
{
    (void)work;
    return false;
}

bool os_start_thread(os_work *wanted)
{
    HANDLE thread = handle_of((intptr_t)_beginthreadex(NULL, 0, start_work, wanted, 0, NULL));
    if (thread)
        CloseHandle(thread);
    return thread != NULL;
}

double seconds_now(void)
{
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

void os_sleep(int milliseconds)
{
    Sleep((DWORD)milliseconds);
}

/* MinGW's own fma() and sqrt() round twice, and its sin() and pow() lose digits of large arguments. The Universal C
 * Runtime is part of the system, and these functions keep no state, so they can be mixed with any other C library. */
static os_math exact_math = {sqrt, sin, cos, tan, pow, fma, fmaf};

static BOOL CALLBACK load_exact_math(INIT_ONCE *once, void *parameter, void **result)
{
    (void)once, (void)parameter, (void)result;
    HMODULE runtime = LoadLibraryExW(L"ucrtbase.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
#define FUNCTION(name) ((__typeof__(name) *)(void (*)(void))GetProcAddress(runtime, #name))
    if (runtime)
        exact_math = (os_math){FUNCTION(sqrt), FUNCTION(sin), FUNCTION(cos), FUNCTION(tan),
                               FUNCTION(pow),  FUNCTION(fma), FUNCTION(fmaf)};
#undef FUNCTION
    return TRUE;
}

const os_math *os_exact_math(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, load_exact_math, NULL, NULL);
    return &exact_math;
}

const char *os_variable(const char *name, char room[PATH_SIZE])
{
    wchar_t wide_name[MAX_PATH], value[PATH_SIZE];
    DWORD length = widen(name, wide_name, MAX_PATH) ? GetEnvironmentVariableW(wide_name, value, PATH_SIZE) : 0;
    if (length == 0)
        return NULL;
    /* A value that does not fit must not pass for an unset one. This names no file and no device. */
    if (length >= PATH_SIZE || !narrow(value, room, PATH_SIZE))
        snprintf(room, PATH_SIZE, "<%s is too long>", name);
    return room;
}

void os_cache_folder(char path[PATH_SIZE])
{
    char room[PATH_SIZE];
    const char *home = os_variable(OS_HOME_VARIABLE, room);
    if (!home || snprintf(path, PATH_SIZE, "%s\\oclk", home) >= PATH_SIZE)
        path[0] = '\0';
}

long os_process_id(void)
{
    return (long)GetCurrentProcessId();
}

void os_describe_error(int cause, char *words, size_t size)
{
    snprintf(words, size, "%s", strerror(cause)); /* which has a buffer for each thread here */
}

/* A file is briefly out of reach while another process, such as a virus scanner, reads or replaces it. */
static bool waited_while_busy(int cause, int *attempts)
{
    if ((cause != EACCES && cause != EBUSY) || ++*attempts > BUSY_ATTEMPTS)
        return false;
    Sleep(POLL_MILLISECONDS);
    return true;
}

static bool has_attribute(const wchar_t *path, DWORD attribute)
{
    DWORD attributes = GetFileAttributesW(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute);
}

static int open_wide(const wchar_t *path, DWORD rights, DWORD disposition, DWORD flags, os_file *file)
{
    HANDLE opened = CreateFileW(path, rights, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, disposition,
                                flags, NULL);
    *file = (os_file)opened;
    return outcome(opened != INVALID_HANDLE_VALUE);
}

static int copy_standard_input(os_file *file)
{
    HANDLE self = GetCurrentProcess(), copy = INVALID_HANDLE_VALUE;
    BOOL copied = DuplicateHandle(self, GetStdHandle(STD_INPUT_HANDLE), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
    *file = (os_file)copy;
    return outcome(copied);
}

int os_open(const char *path, os_access access, os_file *file)
{
    static const struct {
        DWORD rights, disposition;
    } ways[] = {[OS_READ] = {GENERIC_READ, OPEN_EXISTING},
                [OS_CREATE] = {GENERIC_WRITE, CREATE_NEW},
                [OS_APPEND] = {FILE_APPEND_DATA | SYNCHRONIZE, OPEN_ALWAYS},
                [OS_LOCK] = {GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS}};
    if (strcmp(path, OS_STANDARD_INPUT) == 0)
        return copy_standard_input(file);
    wchar_t wide[PATH_SIZE];
    if (!widen_path(path, wide))
        return last_cause();
    for (int attempts = 0;;) {
        int cause = open_wide(wide, ways[access].rights, ways[access].disposition, FILE_ATTRIBUTE_NORMAL, file);
        if (cause && has_attribute(wide, FILE_ATTRIBUTE_DIRECTORY))
            return EISDIR;
        /* A refusal to write is far more often for good, as in a folder that is shipped read-only. */
        if ((cause == EACCES && access != OS_READ) || !waited_while_busy(cause, &attempts))
            return cause;
    }
}

static DWORD transfer_size(size_t length)
{
    return length < LARGEST_TRANSFER ? (DWORD)length : LARGEST_TRANSFER;
}

int os_read(os_file file, void *bytes, size_t room, size_t *count)
{
    DWORD done = 0;
    int cause = outcome(ReadFile(handle_of(file), bytes, transfer_size(room), &done, NULL));
    *count = done;
    return cause == EPIPE ? 0 : cause;
}

int os_write(os_file file, const void *bytes, size_t length)
{
    DWORD done;
    for (const char *at = bytes; length; at += done, length -= done)
        if (!WriteFile(handle_of(file), at, transfer_size(length), &done, NULL))
            return last_cause();
    return 0;
}

int os_sync(os_file file)
{
    int cause = outcome(FlushFileBuffers(handle_of(file)));
    return cause == ENOSYS ? 0 : cause;
}

int os_lock(os_file file)
{
    OVERLAPPED from_the_start = {0};
    return outcome(LockFileEx(handle_of(file), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &from_the_start));
}

/* A new file has the permissions of its folder. */
void os_copy_permissions(os_file file, const char *model)
{
    (void)file, (void)model;
}

/* Closing ends a lock too, but only when the system gets round to it. */
int os_close(os_file file)
{
    UnlockFile(handle_of(file), 0, 0, 1, 0);
    return outcome(CloseHandle(handle_of(file)));
}

static int open_attributes(const char *path, DWORD rights, os_file *file)
{
    wchar_t wide[PATH_SIZE];
    *file = (os_file)INVALID_HANDLE_VALUE;
    return widen_path(path, wide) ? open_wide(wide, rights, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, file)
                                  : last_cause();
}

/* A FILETIME counts tenths of microseconds since 1601. */
static int64_t nanoseconds_since_1970(FILETIME time)
{
    const uint64_t ticks_until_1970 = UINT64_C(11644473600) * 10000000;
    return (int64_t)((((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) - ticks_until_1970) * 100);
}

int os_describe(const char *path, os_facts *facts)
{
    *facts = (os_facts){0};
    os_file file;
    int cause = open_attributes(path, FILE_READ_ATTRIBUTES, &file);
    if (cause)
        return cause;
    BY_HANDLE_FILE_INFORMATION about;
    if (GetFileType(handle_of(file)) != FILE_TYPE_DISK)
        facts->kind = OS_SPECIAL;
    else if (!(cause = outcome(GetFileInformationByHandle(handle_of(file), &about))))
        *facts = (os_facts){about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? OS_FOLDER : OS_REGULAR,
                            (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow,
                            nanoseconds_since_1970(about.ftLastWriteTime)};
    CloseHandle(handle_of(file));
    return cause;
}

void os_touch(const char *path)
{
    os_file file;
    if (open_attributes(path, FILE_WRITE_ATTRIBUTES, &file) != 0)
        return;
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    SetFileTime(handle_of(file), NULL, NULL, &now);
    CloseHandle(handle_of(file));
}

int os_rename(const char *from, const char *to, bool durable)
{
    wchar_t wide_from[PATH_SIZE], wide_to[PATH_SIZE];
    if (!widen_path(from, wide_from) || !widen_path(to, wide_to))
        return last_cause();
    if (has_attribute(wide_to, FILE_ATTRIBUTE_DIRECTORY))
        return EISDIR;
    DWORD flags = MOVEFILE_REPLACE_EXISTING | (durable ? MOVEFILE_WRITE_THROUGH : 0);
    int cause, attempts = 0;
    do
        cause = outcome(MoveFileExW(wide_from, wide_to, flags));
    while (waited_while_busy(cause, &attempts));
    return cause;
}

int os_remove(const char *path)
{
    wchar_t wide[PATH_SIZE];
    return outcome(widen_path(path, wide) && DeleteFileW(wide));
}

/* The user's own cache is under LOCALAPPDATA, whose permissions already keep others out. */
int os_make_folder(const char *path, bool is_private)
{
    (void)is_private;
    wchar_t wide[PATH_SIZE];
    return outcome(widen_path(path, wide) && CreateDirectoryW(wide, NULL));
}

struct os_folder {
    HANDLE search;
    bool has_begun;
    WIN32_FIND_DATAW found;
    char name[3 * MAX_PATH];
};

os_folder *os_folder_open(const char *path)
{
    char pattern[PATH_SIZE];
    wchar_t wide[PATH_SIZE];
    if (!*path || snprintf(pattern, sizeof pattern, "%s\\*", path) >= PATH_SIZE || !widen_path(pattern, wide))
        return NULL;
    os_folder *folder = calloc(1, sizeof *folder);
    if (folder && (folder->search = FindFirstFileW(wide, &folder->found)) != INVALID_HANDLE_VALUE)
        return folder;
    free(folder);
    return NULL;
}

const char *os_folder_next(os_folder *folder)
{
    if (folder->has_begun && !FindNextFileW(folder->search, &folder->found))
        return NULL;
    folder->has_begun = true;
    return narrow(folder->found.cFileName, folder->name, sizeof folder->name) ? folder->name : NULL;
}

void os_folder_close(os_folder *folder)
{
    FindClose(folder->search);
    free(folder);
}

/* They last as long as the process. Where memory runs out, the arguments stay in the local code page. */
static void read_arguments(int *argc, char ***argv)
{
    int count;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    char **words = wide ? calloc((size_t)count + 1, sizeof *words) : NULL;
    bool whole = words != NULL;
    for (int k = 0; whole && k < count; k++) {
        int size = narrow(wide[k], NULL, 0);
        whole = (words[k] = malloc((size_t)size)) && narrow(wide[k], words[k], size);
    }
    LocalFree(wide);
    if (whole) {
        *argc = count;
        *argv = words;
        return;
    }
    for (int k = 0; words && k < count; k++)
        free(words[k]);
    free(words);
}

static UINT original_code_page;

/* The console outlives the program. */
static void restore_console(void)
{
    fflush(NULL);
    SetConsoleOutputCP(original_code_page);
}

void os_start_program(int *argc, char ***argv)
{
    read_arguments(argc, argv);
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    original_code_page = GetConsoleOutputCP();
    if (original_code_page && original_code_page != CP_UTF8 && SetConsoleOutputCP(CP_UTF8))
        atexit(restore_console);
}

void os_set_variable(const char *name, const char *value, bool replaces)
{
    if (replaces || !getenv(name))
        _putenv_s(name, value);
}

bool os_has_all_cores(void)
{
    return false;
}

bool os_error_is_terminal(void)
{
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode;
    return GetConsoleMode(console, &mode) && SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

/* The C library resets a handler when it calls it. */
void os_catch_interrupt(void (*handler)(int))
{
    signal(SIGINT, handler);
    signal(SIGBREAK, handler);
}

/* As CommandLineToArgvW() undoes it: backslashes are doubled only before a quotation mark. */
static bool join_words(const char *const *words, char line[LONGEST_COMMAND])
{
    size_t length = 0;
    for (; *words; words++) {
        if (length + 2 * strlen(*words) + 4 > LONGEST_COMMAND)
            return false;
        line[length++] = '"';
        for (const char *at = *words; *at; at++) {
            char after_backslashes = at[strspn(at, "\\")];
            if (after_backslashes == '"' || after_backslashes == '\0')
                line[length++] = '\\';
            line[length++] = *at;
        }
        line[length++] = '"';
        line[length++] = words[1] ? ' ' : '\0';
    }
    return true;
}

/* Only a named pipe goes both ways. It takes one client, which is opened here for the child to inherit. */
static int open_channel(HANDLE *ours, HANDLE *theirs)
{
    char name[MAX_PATH];
    snprintf(name, sizeof name, "\\\\.\\pipe\\oclk-%ld-%.7f", os_process_id(), seconds_now());
    *ours = CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_REJECT_REMOTE_CLIENTS, 1,
                             PIPE_BYTES, PIPE_BYTES, 0, NULL);
    if (*ours == INVALID_HANDLE_VALUE)
        return last_cause();
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    *theirs = CreateFileA(name, GENERIC_READ | GENERIC_WRITE, 0, &inherited, OPEN_EXISTING, 0, NULL);
    int cause = outcome(*theirs != INVALID_HANDLE_VALUE);
    if (cause)
        CloseHandle(*ours);
    return cause;
}

/* The system ends a job's processes when the last handle to it closes. NULL if there can be none. */
static HANDLE tie_to_this_process(HANDLE process)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    if (job && SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits))
        AssignProcessToJobObject(job, process);
    return job;
}

int os_spawn(const char *const *words, bool is_self, os_child *child)
{
    *child = (os_child){0};
    char line[LONGEST_COMMAND];
    wchar_t wide_line[LONGEST_COMMAND], self[PATH_SIZE];
    if (!join_words(words, line))
        return E2BIG;
    if (!widen(line, wide_line, LONGEST_COMMAND) || !GetModuleFileNameW(NULL, self, PATH_SIZE))
        return last_cause();
    HANDLE ours, theirs = NULL;
    int cause = open_channel(&ours, &theirs);
    if (cause)
        return cause;
    HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
    STARTUPINFOW streams = {.cb = sizeof streams,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdInput = theirs,
                            .hStdOutput = errors,
                            .hStdError = errors};
    PROCESS_INFORMATION started;
    cause = outcome(CreateProcessW(is_self ? self : NULL, wide_line, NULL, NULL, TRUE, CREATE_NEW_PROCESS_GROUP, NULL,
                                   NULL, &streams, &started));
    CloseHandle(theirs);
    if (cause) {
        CloseHandle(ours);
        return cause;
    }
    CloseHandle(started.hThread);
    *child = (os_child){(intptr_t)started.hProcess, (intptr_t)tie_to_this_process(started.hProcess), (os_file)ours};
    return 0;
}

static LONG WINAPI end_quietly(EXCEPTION_POINTERS *crash)
{
    TerminateProcess(GetCurrentProcess(), crash->ExceptionRecord->ExceptionCode);
    return EXCEPTION_EXECUTE_HANDLER;
}

os_file os_become_child(void)
{
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    SetUnhandledExceptionFilter(end_quietly);
    return (os_file)GetStdHandle(STD_INPUT_HANDLE);
}

int os_send(os_file channel, const void *bytes, size_t length)
{
    return os_write(channel, bytes, length);
}

/* A pipe cannot be waited on without reading from it. */
bool os_await(const os_child *child, int milliseconds)
{
    for (double end = seconds_now() + milliseconds / 1000.0;; Sleep(POLL_MILLISECONDS)) {
        DWORD waiting;
        if (!PeekNamedPipe(handle_of(child->channel), NULL, 0, NULL, &waiting, NULL) || waiting)
            return true;
        if (seconds_now() >= end)
            return false;
    }
}

void os_stop(os_child *child, char *words, size_t size)
{
    DWORD status = 0;
    if (child->process) {
        HANDLE process = handle_of(child->process);
        TerminateProcess(process, EXIT_FAILURE);
        CloseHandle(handle_of(child->channel));
        WaitForSingleObject(process, INFINITE);
        GetExitCodeProcess(process, &status);
        CloseHandle(process);
    }
    if (child->job)
        CloseHandle(handle_of(child->job));
    *child = (os_child){0};
    bool is_exception = status >= ERROR_SEVERITY_WARNING;
    snprintf(words, size, is_exception ? "exception 0x%lX" : "exit status %lu", status);
}
