/* What the rewrites of repeats share: a view of all the steps under some statements, and the dimensions along which
 * their points lie. launch.c says which rewrite is tried when. */
#ifndef OCLK_TRANSFORM_REPEAT_REGION_H
#define OCLK_TRANSFORM_REPEAT_REGION_H

#include "transform/dependence.h"
#include "transform/normal.h"

typedef struct region_access {
    const step_array *array;
    ir_node *const *subscripts;
    ir_node *read; /* NULL for a store */
} region_access;

typedef LIST(region_access) region_accesses;

/* A step that is not a repeat. The test of a `while` counts as one. */
typedef struct region_leaf {
    step *work;
    ir_ranges repeats; /* around it, outermost first: the host's, and then the region's own */
    double runs;       /* roughly, in one run of the region */
} region_leaf;

typedef struct region {
    call *c;
    steps members;
    int host_repeats;
    LIST(region_leaf) leaves;
    ir_ranges rounds; /* of all the repeats in it */
    double launches, operations;
} region;

enum { REGION_MOST_LEAVES = 24, LARGEST_SKEW = 3, GROUP_LINES = 16 /* contiguous ones that a GPU's group takes */ };

double repeat_typical_rounds(call *c, const step *repeat);
/* A region with more leaves than the limit is cut short, and must be left alone. */
region region_of(call *c, step *const *members, int count, const ir_ranges *host_repeats);
bool region_writes(const region *r, const step_array *array);
bool region_varies(const region *r, const ir_node *node); /* from round to round */
bool region_resizes(const region *r, const step_array *array);
/* Whether it is one repeat with no `while`, whose body holds no other. */
bool region_is_simple(const region *r);
/* The stores, and then the reads. */
region_accesses region_accesses_of(call *c, step *work);
ir_node *leaf_simplify(call *c, const region_leaf *leaf, ir_node *node);
/* A value that `index` does not pass at any point of the leaf, in any of the region's rounds; or NULL. */
ir_node *leaf_bound(const region *r, const region_leaf *leaf, ir_node *index, bool greatest);
/* The array's extents, each at its greatest over the rounds. Returns false if one has no known bound. */
bool leaf_box(const region *r, const region_leaf *leaf, const step_array *array, ir_node **extents);

/* x for max(x, 0): the same end for a range that starts at 0. */
ir_node *index_unclamped(ir_node *hi);
/* The factor of `leaf` in an index if that is a constant, and else 0. */
int64_t index_factor(call *c, ir_node *index, ir_node *leaf);
/* A range whose index counts as known to the host, as a repeat's does. */
ir_range repeat_range(call *c, const char *name, ir_node *lo, ir_node *hi);
/* A repeat that serves the statement of `from`, around one step or, with NULL, none yet. */
step *repeat_around(call *c, const step *from, const char *role, ir_range range, step *inner);
/* Cuts a repeat into blocks of so many rounds. The first is `missing` rounds short, unless that is NULL. Returns a
 * repeat over the blocks, whose body is left empty. */
step *repeat_strip_mine(call *c, step *repeat, int64_t rounds, ir_node *missing);

/* Has the step read slice `which` of `stack` in place of `array`. */
void step_read_slice(call *c, step *work, const step_array *array, const step_array *stack, ir_node *which);

/* How far apart two points are, along two indices, if one's store touches what the other's access does. */
typedef struct access_distance {
    enum {
        DISTANCE_UNKNOWN,
        DISTANCE_CONSTANT,   /* also, as 0 and 0, where they never meet */
        DISTANCE_ALONG_FIRST /* they meet only where the second index is the same */
    } kind;
    int64_t first, second;
} access_distance;

access_distance distance_between(call *c, const region_access *store, const region_access *other, ir_node *first,
                                 ir_node *second);

/* ---- dimension.c ---- */

/* Where a leaf's points lie: one of its indices plus or minus what the host knows, or all at one place. */
typedef struct placement {
    ir_node *position; /* NULL if it has no place */
    ir_node *index;    /* NULL if they are all at one */
} placement;

/* Position p of an array is at p + offset on this axis. */
typedef struct array_axis {
    const step_array *array;
    int axis;
    ir_node *offset;
} array_axis;

typedef struct dimension {
    placement *places; /* for each leaf */
    LIST(array_axis) axes;
} dimension;

typedef LIST(dimension) dimensions;

/* One for each axis of the target of the costliest leaf, followed through the leaves and the arrays that they write.
 * Without `with_offsets`, positions are subscripts. */
dimensions dimensions_of(const region *r, bool with_offsets);
const array_axis *dimension_axis(const dimension *along, const step_array *array);
/* The position that an access touches, or NULL if its array has no axis along the dimension. */
ir_node *dimension_position(call *c, const dimension *along, const region_access *access);
/* Bounds on the positions of all the leaves that have an index along it. False if there are none. */
bool dimension_bounds(const region *r, const dimension *along, ir_node **lo, ir_node **hi);
/* Makes the position the index itself, and keeps only the points from lo below hi; either may be NULL. Returns the
 * place that the step then has. */
placement step_restrict(call *c, step *work, placement place, ir_node *lo, ir_node *hi);

/* ---- The rewrites. Each takes a simple region, and returns what takes its repeat's place, or NULL. ---- */

step *repeat_block_folds(const region *r);
step *repeat_block_pivots(const region *r, int64_t size); /* the rounds of a block, or 0 to choose */
step *repeat_tile_stencil(const region *r);
step *repeat_tile_wavefront(const region *r);
/* Appends to `block` the steps that fill tables for all the rounds, and takes their work out of the repeat. */
void repeat_make_tables(const region *r, steps *block);
/* Appends the repeat to `block`, with what it needs before and after if it swaps buffers. */
void repeat_swap_buffers(call *c, step *repeat, const ir_ranges *host_repeats, steps *block);

/* ---- diagonals.c ---- */

/* Turns two nested repeats over single points into one over their diagonals, where no dependence forbids that. */
void repeat_take_diagonals(call *c, step *repeat, const ir_ranges *host_repeats);
/* Moves the tables that the rounds go over often, along diagonals, to copies whose rows are those diagonals. */
void repeat_skew_tables(const region *r, steps *before, steps *after);

/* ---- lines.c ---- */

/* The dimensions along which every point stays in its own line, with the one for vectors last; and how many lines. */
dimensions lines_find(const region *r, double *count);
/* Takes those dimensions out of the leaves, and makes them the lines of `launch`. */
void lines_take_out(const region *r, const dimensions *found, step *launch);
/* Whether the leaves run well as plain nests of loops. */
bool region_suits_one_launch(const region *r, bool may_resize);
/* Names a dependence that crosses lines. */
const char *region_explain_dependence(const region *r);

/* ---- launch.c ---- */

/* Whether several items can share the folds of each of its points. */
bool step_suits_teams(call *c, step *work);
/* Whether the items of so many groups can share a step's points: they need no atomics, and no item has a long fold. */
bool step_suits_a_group(call *c, step *work, double groups);

#endif
