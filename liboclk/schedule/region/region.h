/* The region family runs the steps of a region one after another on each tile of its grid: see transform/region.h.
 *
 * A local let keeps its extents, and so its bounds tests, but takes the strides of a tile and an offset that moves with
 * it. A column fold adds each tile's rows to partial results that its task owns, which a second launch joins. */
#ifndef OCLK_SCHEDULE_REGION_REGION_H
#define OCLK_SCHEDULE_REGION_REGION_H

#include "lower/lower.h"
#include "schedule/family.h"
#include "transform/region.h"

enum { REGION_LARGEST_SIDE = 1 << 20 };

typedef struct tiling {
    call *c;
    const step_region *region;
    launch *l;
    int items, lanes;
    int64_t tiles_each; /* of a task, which is a group in GPU style */
    int64_t sides[IR_MAX_RANK];
    ir_node *origins[IR_MAX_RANK]; /* variables, which stand for the tile's first point */
} tiling;

/* The most points that a tile takes of one range of a local member. */
int64_t tiling_span_points(const tiling *t, const region_member *member, int position);
double tiling_local_bytes(const tiling *t);
/* The part of a range that the tile takes. */
ir_range tiling_part_of(const tiling *t, ir_range range, const region_span *span);
double tiling_estimate_tiles(const tiling *t);
/* The tiles for each task of a region that ends in a column fold. Few tasks have few partial results, and short ones
 * keep their digits. */
int64_t tiling_tiles_for_partials(const tiling *t, int64_t fewest);
/* Writes the launch. `lower_member` runs a flat member on the tile whose origins `s` binds. */
void tiling_lower(tiling *t, void (*lower_member)(const scope *s, const tiling *t, const region_member *member));

/* Gives each member its own launches. */
void region_lower_apart(call *c, step *work);
void region_cpu_lower(call *c, step *work, knobs *k);
void region_gpu_lower(call *c, step *work, knobs *k);

#endif
