/* A libFuzzer harness for the .npy reader. What it accepts must lie inside the file, and survive being written. */
#include "tools/command/npy.h"

#include <stdlib.h>
#include <string.h>

typedef struct attempt {
    arena pool;
    char *contents;
    size_t size;
    bool is_parsed;
} attempt;

static void read_and_write(void *data)
{
    attempt *a = data;
    npy_array first = npy_parse(&a->pool, "input", a->contents, a->size);
    a->is_parsed = true;
    size_t header_bytes;
    const char *header = npy_header(&a->pool, &first, &header_bytes);
    char *written = arena_alloc(&a->pool, header_bytes + first.bytes, 1);
    memcpy(written, header, header_bytes);
    memcpy(written + header_bytes, first.data, first.bytes);
    npy_array second = npy_parse(&a->pool, "output", written, header_bytes + first.bytes);
    if (second.type != first.type || second.rank != first.rank || second.is_column_major != first.is_column_major ||
        memcmp(second.extents, first.extents, sizeof first.extents) != 0 || second.bytes != first.bytes ||
        memcmp(second.data, first.data, first.bytes) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* Not in the arena, where a read past the end would go unseen. */
    attempt a = {.contents = malloc(size + !size), .size = size};
    memcpy(a.contents, bytes, size);
    oclk_status status = arena_run(&a.pool, read_and_write, &a, NULL);
    if (status && (a.is_parsed || status != OCLK_ERROR_FILE))
        abort();
    arena_release(&a.pool);
    free(a.contents);
    return 0;
}
