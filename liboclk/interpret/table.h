/* A hash table from a fixed number of integers to a pointer. */
#ifndef OCLK_INTERPRET_TABLE_H
#define OCLK_INTERPRET_TABLE_H

#include "base/arena.h"

/* Start from {.pool = pool, .key_length = n}. */
typedef struct key_table {
    arena *pool;
    int key_length;
    int64_t count, capacity;
    int64_t *keys;
    void **values;
} key_table;

/* Where the key's value is kept, until the next call. For a new key it holds NULL, which the caller must replace. */
void **key_table_find(key_table *table, const int64_t *key);
void key_table_clear(key_table *table);

#endif
