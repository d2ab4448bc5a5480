/* A model of what a kernel's accesses cost a GPU, from their real addresses: conflicts between the banks of local
 * memory, and sectors of global memory. It takes a kernel whose width is bound, before or after the other passes. */
#ifndef OCLK_PASSES_TRAFFIC_H
#define OCLK_PASSES_TRAFFIC_H

#include "ir/group/group.h"
#include "ir/value/walk.h"

enum { TRAFFIC_BANKS = 32, TRAFFIC_WORD_BYTES = 4, TRAFFIC_SECTOR_BYTES = 32, TRAFFIC_WIDEST_WARP = 64 };

/* Of all the loads, or all the stores, of one buffer. */
typedef struct traffic {
    int bytes;      /* the most that an item moves in one instruction; 0 if none was sampled */
    bool irregular; /* some addresses depend on data, and are left out */

    /* Local memory serves a warp in phases of as many items as move 128 bytes. The degree of a phase is the most
     * different words that it asks of one bank, which is how many passes it takes. */
    int degree;          /* the worst */
    double passes;       /* that one warp takes in the whole kernel */
    LIST(int64_t) words; /* those of a worst phase, counted from the start of the buffer */

    /* Global memory: what the most wasteful instruction of a warp touches, and the fewest that hold as many bytes.
     * One that runs far less often than another, as before a sweep, does not count. */
    int sectors, least_sectors;
    double most_times; /* that one of the instructions runs */
} traffic;

typedef struct buffer_traffic {
    traffic loads, stores;
} buffer_traffic;

typedef struct traffic_options {
    int warp_size;
    int samples;          /* for each access, of its combinations of a warp and loops' trips */
    const ir_map *values; /* a constant for each parameter that is known; may be NULL */
    int64_t group;        /* the one that is modelled */
} traffic_options;

/* A stage of a launch, and what the model of the banks says of it. */
typedef struct stage_report {
    const char *launch, *name;
    ir_type type;
    stage_layout layout;
    buffer_traffic traffic;
} stage_report;

typedef struct stage_reports {
    stage_report *items;
    int count, capacity;
} stage_reports;

buffer_traffic traffic_of(group_kernel *kernel, const group_buffer *buffer, const traffic_options *options);

#endif
