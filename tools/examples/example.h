/* What the examples share. Unlike the library, they stop at the first error. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <errno.h>
#include <oclk/oclk.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((format(printf, 1, 2))) static inline _Noreturn void fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

/* For a call whose last argument is &error. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        oclk_error error;                                                                                              \
        if ((call) != OCLK_OK)                                                                                         \
            fail("%s", error.message);                                                                                 \
    } while (0)

/* Zeroed. */
static inline void *allocate(int64_t count, size_t size)
{
    void *memory = calloc(count > 0 ? (size_t)count : 1, size);
    if (!memory)
        fail("there is no memory for %lld elements", (long long)count);
    return memory;
}

/* `data` may be NULL. */
static inline oclk_arg new_vector(oclk_context *oclk, oclk_type type, int64_t length, const void *data)
{
    cl_mem buffer;
    TRY(oclk_buffer_create(oclk, (size_t)length * oclk_type_size(type), data, &buffer, &error));
    return oclk_vector(buffer, type, length);
}

static inline oclk_arg new_matrix(oclk_context *oclk, oclk_type type, int64_t rows, int64_t columns, const void *data)
{
    return oclk_matrix(new_vector(oclk, type, rows * columns, data).buffer, type, rows, columns);
}

/* Copies the first `count` elements of an array's buffer into new memory. */
static inline void *fetch(cl_command_queue queue, oclk_arg array, int64_t count)
{
    void *data = allocate(count, oclk_type_size(array.type));
    TRY(oclk_buffer_read(queue, array.buffer, (size_t)count * oclk_type_size(array.type), data, &error));
    return data;
}

static inline int positive_number(const char *word, const char *name)
{
    char *end;
    errno = 0;
    long value = strtol(word, &end, 10);
    if (errno || *end || value < 1 || value > INT32_MAX)
        fail("%s must be a positive whole number, but is '%s'", name, word);
    return (int)value;
}

static inline double seconds_now(void)
{
#ifdef TIME_UTC
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#else /* MinGW's older C library, whose clock() gives the time that has passed */
    return (double)clock() / CLOCKS_PER_SEC;
#endif
}

#endif
