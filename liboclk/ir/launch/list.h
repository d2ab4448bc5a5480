/* A launch list is what the compiler gives the run-time: OpenCL C, and the launches and repeats that run it, with
 * formulas over a call's slots for their sizes. It is plain data, so the run-time knows no family. */
#ifndef OCLK_IR_LAUNCH_LIST_H
#define OCLK_IR_LAUNCH_LIST_H

#include "ir/value/eval.h"

/* Elements of `type`. The run-time puts their offset in its buffer, a multiple of 256 bytes, in `offset_slot`.
 * Inside a repeat the count may change from round to round, and the greatest is needed. */
typedef struct launch_scratch {
    const char *name, *purpose; /* the second is for people */
    ir_type type;
    const ir_formula *elements;
    int offset_slot;
    int region; /* arrays in one region are never needed together, and start at the same offset */
} launch_scratch;

typedef struct launch_buffer {
    bool is_scratch;
    int position; /* in the list's scratch, or in the kernel's parameters */
    bool is_read;
} launch_buffer;

typedef struct launch_scalar {
    ir_type type; /* f64, f32, i64, u64, i32 or u32 */
    const ir_formula *value;
} launch_scalar;

/* The most work-items in one OpenCL launch: ROCm refuses 2^32, and NVIDIA's grids have fewer than 2^31 groups. A step
 * with more runs as slices of LAUNCH_MOST_ITEMS / group_size groups, each with its number as the global offset. */
enum { LAUNCH_MOST_ITEMS = INT32_MAX };

/* The language allows 32, and tiling may double them. */
enum { LAUNCH_DEEPEST_REPEAT = 72 };

typedef LIST(struct launch_step) launch_steps;

typedef struct launch_step {
    bool is_repeat;
    int line; /* of the source, for people */

    int entry; /* position in the list's entries */
    int group_size;
    const ir_formula *groups;    /* nothing is launched unless this is positive */
    LIST(launch_buffer) buffers; /* the kernel's arguments: these, then the scalars */
    LIST(launch_scalar) scalars;

    int index_slot; /* a repeat puts lo, lo + 1, ... below hi here, and plays its body */
    const ir_formula *lo, *hi;
    launch_steps body;
    int gate_slot; /* if not 0, the offset in scratch of an i32: once that is 0, the remaining rounds do nothing */
} launch_step;

/* A key of a setting, with values that are worth trying in its place. Not every combination of them compiles. */
typedef struct setting_knob {
    const char *key, *value;
    const char *neutral; /* what a complete setting means by leaving the key out */
    LIST(const char *) alternatives;
} setting_knob;

typedef struct setting_part {
    const char *family;
    const char *step; /* the name of the step that it is for; NULL if it needs none */
    LIST(setting_knob) knobs;
    LIST(const char *) other_families; /* that also take this step */
} setting_part;

typedef struct launch_pair {
    int input, output; /* parameters */
} launch_pair;

/* It serves every call of the same kernel whose sizes and strides are in the same classes, whose `aligned` is the
 * same, and for which all the guards hold. It assumes that no output overlaps an input, except as `in_place` allows. */
typedef struct launch_list {
    const char *source; /* OpenCL C; empty if there is nothing to launch */
    LIST(const char *) entries;
    const struct group_kernel **kernels; /* by entry, for the cost model; NULL in a copy */
    bool needs_elements;                 /* in a plan's ranges some array may be empty, and a guard then fails */
    int slot_count;                      /* the kernel's slots, then the list's own */
    LIST(const ir_formula *) guards;
    LIST(const ir_formula *)
    preferences; /* it serves a call for which one of these fails, but another would be faster */
    LIST(launch_scratch) scratch;
    int scratch_regions;
    LIST(launch_pair) in_place; /* pairs that may be the very same view */
    launch_steps steps;
    const char *setting;      /* complete */
    LIST(setting_part) parts; /* the same, as the tuner's space */
} launch_list;

/* Sizes with the same class get the same defaults and share tunings. A class is named by its greatest member. */
int64_t size_class(int64_t size);

#endif
