/* NumPy's .npy format: versions 1 to 3, in either order and either byte order. Failures go through `pool`. */
#ifndef OCLK_TOOLS_NPY_H
#define OCLK_TOOLS_NPY_H

#include "base/arena.h"
#include "ir/value/type.h"

/* A dense array in the host's byte order. */
typedef struct npy_array {
    ir_type type;
    int rank;
    int64_t extents[OCLK_MAX_RANK];
    bool is_column_major;
    void *data;
    size_t bytes;
} npy_array;

/* The result points into `contents`, whose byte order it may change. `path` is for messages. */
npy_array npy_parse(arena *pool, const char *path, char *contents, size_t size);
/* All that goes before the data. */
const char *npy_header(arena *pool, const npy_array *array, size_t *size);
/* The type itself, or if NumPy lacks it the unsigned integer of its width. */
ir_type npy_carrier(ir_type type);

#endif
