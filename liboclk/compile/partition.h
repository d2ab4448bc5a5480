/* Cutting a plan's ranges into the few pieces that are worth a launch list each.
 *
 * Each range of a size is cut at 0, 1, 8, 64 and so on, which makes a grid of cells. They are visited from the largest
 * down. A cell gets a piece of its own if that needs no new program, or if the cost model finds it much faster there
 * than the pieces so far. A piece serves every call up to its cell's greatest corner, so later cells can use it. */
#ifndef OCLK_COMPILE_PARTITION_H
#define OCLK_COMPILE_PARTITION_H

#include "ir/step/request.h"

typedef struct partition_axis {
    int slot;
    LIST(int64_t) ends; /* the greatest size of each cell, rising */
} partition_axis;

typedef struct partition {
    LIST(partition_axis) axes;
    LIST(call_set) pieces; /* the last may be a general one, for calls with an empty array that the others refuse */
    int *cells;            /* the piece of each */
} partition;

/* `request->calls` is all of the ranges, and is typical at its greatest. The result is in `pool`. */
partition partition_create(arena *pool, const compile_request *request);
/* The position of the piece for a call inside the ranges. */
int partition_find(const partition *cut, const ir_value *slots);

#endif
