/* An array while the interpreter runs. What is written goes to cells of its own, with its error, so the caller's
 * memory stays as it was. Cells come in pages, so that a sample of a huge array takes little room. */
#ifndef OCLK_INTERPRET_STORAGE_H
#define OCLK_INTERPRET_STORAGE_H

#include "interpret/estimate.h"
#include "ir/array/kernel.h"

/* One of the values that colliding writes may leave. */
typedef struct candidate {
    estimate value;
    const struct candidate *next;
} candidate;

typedef struct cell {
    estimate value; /* admits every candidate */
    const candidate *candidates;
    int64_t stamp; /* of the statement that wrote it */
} cell;

typedef struct storage {
    arena *pool;
    const ir_array *array;
    int64_t extents[IR_MAX_RANK];
    int64_t count;
    /* Of a parameter, in bytes. */
    const char *buffer;
    int64_t offset, strides[IR_MAX_RANK];

    cell **pages;
    int64_t page_count;
    int64_t first_stamp; /* older cells are stale */
    bool is_filled;      /* an element with no cell is `fill`, and not what the buffer holds */
    estimate fill;
    bool is_spoiled;          /* rounding decided where writes went, so any element may be anything */
    struct runner *postponed; /* the `let` that computes its elements when they are read */
} storage;

/* `buffer` is a parameter's. */
void storage_open(storage *s, arena *pool, const ir_array *array, const ir_value *slots, const void *buffer);
/* Works out the extents anew, and forgets every write before `stamp`. */
void storage_fill(storage *s, const ir_value *slots, estimate fill, int64_t stamp);

/* Elements are numbered in row-major order. The number is -1 outside the array. */
int64_t storage_element(const storage *s, const int64_t *subscripts);
void storage_subscripts(const storage *s, int64_t element, int64_t *subscripts);
int64_t storage_byte_offset(const storage *s, const int64_t *subscripts);

const cell *storage_written(const storage *s, int64_t element); /* NULL if nothing has been */
estimate storage_read(const storage *s, int64_t element, const int64_t *subscripts);
estimate storage_read_element(const storage *s, int64_t element);
/* Writes with the same stamp collide. */
void storage_write(storage *s, int64_t element, estimate value, chance happens, int64_t stamp);

/* The places that subscripts with errors may mean: how many, or 0 for too many, and each of them. The first is where
 * the reference went. */
int place_count(const estimate *subscripts, int rank);
void place_at(const estimate *subscripts, int rank, int position, int64_t *place);

#endif
