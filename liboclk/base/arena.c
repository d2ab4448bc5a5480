#include "base/arena.h"

#include <inttypes.h>
#include <limits.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 8 << 10, LARGEST_BLOCK_BYTES = 256 << 10 };

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(max_align_t) unsigned char bytes[];
};

struct arena_escape {
    jmp_buf jump;
    oclk_error *error;
    volatile oclk_status status;
};

oclk_status arena_run(arena *pool, void (*work)(void *data), void *data, oclk_error *error)
{
    struct arena_escape escape = {.error = error, .status = OCLK_OK};
    struct arena_escape *outer = pool->escape;
    pool->escape = &escape;
    if (setjmp(escape.jump) == 0)
        work(data);
    pool->escape = outer;
    return escape.status;
}

void arena_fail_with(arena *pool, const oclk_error *error)
{
    if (pool->escape->error)
        *pool->escape->error = *error;
    pool->escape->status = error->status;
    longjmp(pool->escape->jump, 1);
}

void arena_fail(arena *pool, oclk_status status, const char *format, ...)
{
    oclk_error error;
    va_list args;
    va_start(args, format);
    error_set_list(&error, status, format, args);
    va_end(args);
    arena_fail_with(pool, &error);
}

void arena_release(arena *pool)
{
    while (pool->blocks) {
        struct arena_block *next = pool->blocks->next;
        free(pool->blocks);
        pool->blocks = next;
    }
}

static struct arena_block *add_block(arena *pool, size_t bytes)
{
    size_t size = pool->blocks ? 2 * pool->blocks->size : FIRST_BLOCK_BYTES;
    if (size > LARGEST_BLOCK_BYTES)
        size = LARGEST_BLOCK_BYTES;
    if (size < bytes)
        size = bytes;
    struct arena_block *block = calloc(1, sizeof *block + size);
    if (!block)
        arena_fail(pool, OCLK_ERROR_MEMORY, "out of host memory, asking for %zu bytes", size);
    block->size = size;
    block->next = pool->blocks;
    pool->blocks = block;
    return block;
}

void *arena_alloc(arena *pool, uint64_t count, size_t size)
{
    if (size && count > SIZE_MAX / 4 / size)
        arena_fail(pool, OCLK_ERROR_MEMORY, "out of host memory, asking for %" PRIu64 " items of %zu bytes", count,
                   size);
    size_t bytes = ((size_t)count * size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct arena_block *block = pool->blocks;
    if (!block || block->size - block->used < bytes)
        block = add_block(pool, bytes);
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void *arena_copy(arena *pool, const void *items, size_t count, size_t size)
{
    void *copy = arena_alloc(pool, count, size);
    if (count)
        memcpy(copy, items, count * size);
    return copy;
}

char *arena_format_list(arena *pool, const char *format, va_list args)
{
    char short_form[512];
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(short_form, sizeof short_form, format, again) + 1;
    va_end(again);
    if (size <= sizeof short_form)
        return arena_copy(pool, short_form, size, 1);
    char *formatted = arena_alloc(pool, size, 1);
    vsnprintf(formatted, size, format, args);
    return formatted;
}

char *arena_format(arena *pool, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *formatted = arena_format_list(pool, format, args);
    va_end(args);
    return formatted;
}

void *list_grow(arena *pool, void *items, int count, int *capacity, size_t size)
{
    if (items && count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        arena_fail(pool, OCLK_ERROR_MEMORY, "out of host memory: a list has %d items", count);
    int room = count < 2 ? 4 : 2 * count;
    void *grown = arena_alloc(pool, (size_t)room, size);
    if (items)
        memcpy(grown, items, (size_t)count * size);
    *capacity = room;
    return grown;
}
