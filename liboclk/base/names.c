#include "base/names.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* An edit costs 2, so that a change of case can cost less. */
enum { CASE_COST = 1, EDIT_COST = 2, MOST_EDITS = 3 };

static name_entry *find_entry(const name_table *table, const char *name)
{
    size_t at = (size_t)XXH64(name, strlen(name), 0) & (table->capacity - 1);
    while (table->entries[at].name && strcmp(table->entries[at].name, name) != 0)
        at = (at + 1) & (table->capacity - 1);
    return &table->entries[at];
}

void *names_get(const name_table *table, const char *name)
{
    return table->capacity ? find_entry(table, name)->value : NULL;
}

static void grow(name_table *table)
{
    name_table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 8;
    table->entries = arena_array(table->pool, name_entry, table->capacity);
    for (size_t k = 0; k < old.capacity; k++)
        if (old.entries[k].name)
            *find_entry(table, old.entries[k].name) = old.entries[k];
}

void names_put(name_table *table, const char *name, void *value)
{
    if (2 * table->count >= table->capacity)
        grow(table);
    name_entry *entry = find_entry(table, name);
    table->count += !entry->name;
    *entry = (name_entry){name, value};
}

static int least(int a, int b)
{
    return a < b ? a : b;
}

static int lower_case(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int rows[3][MAX_NAME_LENGTH + 1] = {{0}};
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = j * EDIT_COST;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3];
        const int *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i * EDIT_COST;
        for (int j = 1; j <= b_length; j++) {
            int change = a[i - 1] == b[j - 1]                           ? 0
                         : lower_case(a[i - 1]) == lower_case(b[j - 1]) ? CASE_COST
                                                                        : EDIT_COST;
            row[j] = least(above[j - 1] + change, least(above[j], row[j - 1]) + EDIT_COST);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = least(row[j], two_above[j - 2] + EDIT_COST);
        }
    }
    return rows[a_length % 3][b_length];
}

void names_offer(name_guess *guess, const char *candidate)
{
    if (strlen(guess->wanted) > MAX_NAME_LENGTH || strlen(candidate) > MAX_NAME_LENGTH)
        return;
    int wanted = (int)strlen(guess->wanted), length = (int)strlen(candidate);
    if (abs(wanted - length) > MOST_EDITS)
        return;
    /* Any two single letters are one edit apart, which says nothing. */
    int allowed = wanted == 1 && length == 1 ? CASE_COST : EDIT_COST * least(MOST_EDITS, (wanted + 2) / 3) + CASE_COST;
    int distance = edit_distance(guess->wanted, wanted, candidate, length);
    if (distance == 0 || distance > allowed)
        return;
    if (!guess->best || distance < guess->distance ||
        (distance == guess->distance && strcmp(candidate, guess->best) < 0))
        *guess = (name_guess){guess->wanted, candidate, distance};
}

void names_offer_all(name_guess *guess, const name_table *table)
{
    for (size_t k = 0; k < table->capacity; k++)
        if (table->entries[k].value)
            names_offer(guess, table->entries[k].name);
}

const char *names_hint(arena *pool, const name_guess *guess)
{
    return guess->best ? arena_format(pool, "; did you mean `%s`?", guess->best) : "";
}
