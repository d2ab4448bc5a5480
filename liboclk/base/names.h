/* Tables of names, and finding the name that a misspelt one was meant to be. */
#ifndef OCLK_BASE_NAMES_H
#define OCLK_BASE_NAMES_H

#include "base/arena.h"

enum { MAX_NAME_LENGTH = 128 };

typedef struct name_entry {
    const char *name;
    void *value;
} name_entry;

/* Start from {.pool = pool}. It borrows its names. */
typedef struct name_table {
    arena *pool;
    name_entry *entries;
    size_t count, capacity;
} name_table;

void *names_get(const name_table *table, const char *name); /* NULL if absent */
/* A NULL value removes the name. */
void names_put(name_table *table, const char *name, void *value);

/* Start from {.wanted = name}, then offer every name that would have done. */
typedef struct name_guess {
    const char *wanted, *best;
    int distance;
} name_guess;

void names_offer(name_guess *guess, const char *candidate);
void names_offer_all(name_guess *guess, const name_table *table);
/* "; did you mean `x`?", or nothing if no name was near. */
const char *names_hint(arena *pool, const name_guess *guess);

#endif
