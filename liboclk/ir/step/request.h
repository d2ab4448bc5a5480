/* What the compiler is asked for. */
#ifndef OCLK_IR_STEP_REQUEST_H
#define OCLK_IR_STEP_REQUEST_H

#include "ir/array/kernel.h"
#include "target/target.h"

/* The values that a slot takes. With a `multiple` of 0 it is as in the request's own call. */
typedef struct slot_bounds {
    int64_t least, greatest, multiple;
} slot_bounds;

typedef enum call_set_kind {
    CALLS_SIMILAR,  /* they get the same estimates, and their guards as usual */
    CALLS_GENERAL,  /* nothing is assumed of their sizes and strides, and the code is scalar */
    CALLS_IN_RANGES /* only what holds throughout the bounds is assumed */
} call_set_kind;

/* The calls that a list is for, where those are more than one class: see compile/sharing.h and compile/partition.h. */
typedef struct call_set {
    call_set_kind kind;
    ir_value *typical;   /* slots, for estimates */
    slot_bounds *bounds; /* by slot */
    bool may_be_empty;   /* of CALLS_GENERAL: any array may have no elements */
} call_set;

typedef struct compile_request {
    const ir_kernel *kernel;
    const ir_value *slots;
    const ir_target *target;
    const char *setting; /* complete, or overrides; NULL or empty for the defaults */
    bool is_borrowed;    /* the setting was tuned for other sizes */
    bool aligned;        /* every parameter's buffer starts on a 16-byte boundary */
    bool validate;       /* after every pass */
    /* Where to write for people; each may be NULL. */
    text *steps, *tile_ir, *group_ir, *explanation;
    text *slow_paths;             /* a line for each step that falls to one */
    struct stage_reports *stages; /* filled only along with the explanation */
    const call_set *calls;        /* NULL for the class of `slots` */
} compile_request;

#endif
