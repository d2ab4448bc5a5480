/* The space of a job's settings, explored with the compiler alone: nothing here touches a device. */
#ifndef OCLK_AUTOTUNE_SPACE_H
#define OCLK_AUTOTUNE_SPACE_H

#include "autotune/job.h"

/* A setting that compiles. */
typedef struct point {
    const char *setting; /* complete */
    const setting_part *parts;
    int part_count;
    uint64_t fingerprint; /* equal where the source and the launches are */
    uint64_t program;     /* equal where the source is */
    double cycles;        /* by the cost model */
} point;

/* One key of one part given another value, or with no key, the part given to another family. */
typedef struct move {
    int part;
    const char *key, *value;
    int rank; /* among the key's values, as the family offers them */
} move;
typedef LIST(move) moves;

typedef struct space {
    arena *pool;
    const tune_job *job;
    const ir_target *target;
} space;

/* `setting` may be overrides. NULL if the compiler refuses it, and then `why`, which may be NULL, is filled. */
const point *space_point(const space *settings, const char *setting, oclk_error *why);
/* What a call would make of a neighbour's setting, or NULL. */
const point *space_borrow(const space *settings, const char *setting);
moves space_moves(const space *settings, const point *from);
/* The setting that a move leads to, which may not compile. */
const char *space_apply(const space *settings, const point *from, move change);
/* Makes the moves that the cost model finds clearly faster, until there are none or it is `deadline`, on seconds_now().
 */
const point *space_descend(const space *settings, const point *from, double deadline);
/* Makes `length` random moves, passing over those that do not compile. */
const point *space_wander(const space *settings, const point *from, int length, uint64_t *seed);

#endif
