/* Open addressing, at most half full. */
#include "interpret/table.h"

#include "base/random.h"

#include <string.h>

static void **claim(key_table *table, const int64_t *key)
{
    uint64_t hash = 0;
    for (int k = 0; k < table->key_length; k++) {
        uint64_t state = hash ^ (uint64_t)key[k];
        hash = random_bits(&state);
    }
    size_t key_bytes = (size_t)table->key_length * sizeof *key;
    for (;; hash++) {
        int64_t at = (int64_t)(hash & (uint64_t)(table->capacity - 1));
        int64_t *kept = table->keys + at * table->key_length;
        if (!table->values[at]) {
            memcpy(kept, key, key_bytes);
            table->count++;
            return &table->values[at];
        }
        if (memcmp(kept, key, key_bytes) == 0)
            return &table->values[at];
    }
}

void **key_table_find(key_table *table, const int64_t *key)
{
    if (2 * table->count >= table->capacity) {
        key_table old = *table;
        table->capacity = old.capacity ? 2 * old.capacity : 16;
        table->count = 0;
        table->keys = arena_array(table->pool, int64_t, table->capacity * table->key_length);
        table->values = arena_array(table->pool, void *, table->capacity);
        for (int64_t at = 0; at < old.capacity; at++)
            if (old.values[at])
                *claim(table, old.keys + at * old.key_length) = old.values[at];
    }
    return claim(table, key);
}

void key_table_clear(key_table *table)
{
    if (table->count)
        memset(table->values, 0, (size_t)table->capacity * sizeof *table->values);
    table->count = 0;
}
