/* An arena owns everything that one piece of compiler work allocates, and is also that work's way out:
 * a failure, running out of memory included, unwinds to the enclosing arena_run(). Code under arena_run()
 * therefore checks no allocation, and must hold nothing that the arena does not own. */
#ifndef OCLK_BASE_ARENA_H
#define OCLK_BASE_ARENA_H

#include "base/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* All zeros is an empty arena. */
typedef struct arena {
    struct arena_block *blocks;
    struct arena_escape *escape;
} arena;

/* Calls work(data), and returns the status that it failed with or OCLK_OK. Runs may nest. */
oclk_status arena_run(arena *pool, void (*work)(void *data), void *data, oclk_error *error);
_Noreturn void arena_fail(arena *pool, oclk_status status, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void arena_fail_with(arena *pool, const oclk_error *error);
void arena_release(arena *pool);

/* Zeroed, aligned for any type, and never NULL. A count that a 32-bit host cannot hold fails, and does not wrap. */
void *arena_alloc(arena *pool, uint64_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(arena *pool, const void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *arena_format_list(arena *pool, const char *format, va_list args) PRINTF_LIKE(2, 0)
    __attribute__((returns_nonnull));
char *arena_format(arena *pool, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));
#define arena_new(pool, type) ((type *)arena_alloc((pool), 1, sizeof(type)))
#define arena_array(pool, type, count) ((type *)arena_alloc((pool), (uint64_t)(count), sizeof(type)))

/* The size of so many items; SIZE_MAX, which no allocation or buffer accepts, if the host cannot hold it. */
static inline size_t saturated_size(uint64_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A growing array in an arena. All zeros is empty. */
#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        int count, capacity;                                                                                           \
    } /* NOLINT(bugprone-macro-parentheses) */
void *list_grow(arena *pool, void *items, int count, int *capacity, size_t size) __attribute__((returns_nonnull));
/* The value must not push to the same list. */
#define list_push(pool, list, ...)                                                                                     \
    ((list)->items = list_grow((pool), (list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items),        \
     (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)
/* `item` points at each element in turn. */
#define list_each(item, list)                                                                                          \
    for (__typeof__ (&*(list).items)(item) = (list).items; (item) && (item) < (list).items + (list).count; (item)++)

#endif
