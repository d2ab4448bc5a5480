/* From array IR to a launch list: a pure function of a kernel, a call's slots, a target and a setting. */
#ifndef OCLK_SCHEDULE_COMPILE_H
#define OCLK_SCHEDULE_COMPILE_H

#include "ir/kernel.h"
#include "ir/target.h"
#include "passes/traffic.h"

/* A stage of a launch, and what the model of the banks says of it. */
typedef struct stage_report {
    const char *launch, *name;
    ir_type type;
    stage_layout layout;
    buffer_traffic traffic;
} stage_report;

typedef LIST(stage_report) stage_reports;

typedef struct compile_request {
    const ir_kernel *kernel;
    const ir_value *slots;
    const ir_target *target;
    const char *setting; /* complete, or overrides; NULL or empty for the defaults */
    bool aligned;        /* every parameter's buffer starts on a 16-byte boundary */
    bool validate;       /* after every pass */
    /* Where to write for people; each may be NULL. */
    text *group_ir, *explanation;
    stage_reports *stages; /* filled only along with the explanation */
} compile_request;

/* Elements of `type`. The run-time puts their offset in its buffer, a multiple of 256 bytes, in `offset_slot`.
 * Inside a repeat the count may change from round to round, and the greatest is needed. */
typedef struct launch_scratch {
    const char *name;
    ir_type type;
    const ir_formula *elements;
    int offset_slot;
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

typedef LIST(struct launch_step) launch_steps;

typedef struct launch_step {
    bool is_repeat;

    int entry; /* position in the list's entries */
    int group_size;
    const ir_formula *groups;    /* nothing is launched unless this is positive */
    LIST(launch_buffer) buffers; /* the kernel's arguments: these, then the scalars */
    LIST(launch_scalar) scalars;

    int index_slot; /* a repeat puts lo, lo + 1, ... below hi here, and plays its body */
    const ir_formula *lo, *hi;
    launch_steps body;
} launch_step;

/* A key of a setting, with values that are worth trying in its place. Not every combination of them compiles. */
typedef struct setting_knob {
    const char *key, *value;
    const char *neutral; /* what a complete setting means by leaving the key out */
    LIST(const char *) alternatives;
} setting_knob;

typedef struct setting_part {
    const char *family;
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
    int slot_count; /* the kernel's slots, then the list's own */
    LIST(const ir_formula *) guards;
    LIST(const ir_formula *) setbacks; /* it serves a call for which one of these fails, but another would be faster */
    LIST(launch_scratch) scratch;
    LIST(launch_pair) in_place; /* pairs that may be the very same view */
    launch_steps steps;
    const char *setting;      /* complete */
    LIST(setting_part) parts; /* the same, as the tuner's space */
} launch_list;

/* Fails through `pool`, and with OCLK_ERROR_SETTING where the setting is at fault. The result lives in `pool`. */
const launch_list *compile_kernel(arena *pool, const compile_request *request);

/* Sizes with the same class get the same defaults and share tunings. A class is named by its greatest member. */
int64_t size_class(int64_t size);

/* Writes a complete setting. A part with no knobs is written as "family:*", which asks for that family's defaults. */
void setting_print(text *out, const setting_part *parts, int count);

#endif
