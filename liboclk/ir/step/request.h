/* What the compiler is asked for. */
#ifndef OCLK_IR_STEP_REQUEST_H
#define OCLK_IR_STEP_REQUEST_H

#include "ir/array/kernel.h"
#include "target/target.h"

typedef struct compile_request {
    const ir_kernel *kernel;
    const ir_value *slots;
    const ir_target *target;
    const char *setting; /* complete, or overrides; NULL or empty for the defaults */
    bool is_borrowed;    /* the setting was tuned for other sizes */
    bool aligned;        /* every parameter's buffer starts on a 16-byte boundary */
    bool validate;       /* after every pass */
    /* Where to write for people; each may be NULL. */
    text *steps, *group_ir, *explanation;
    struct stage_reports *stages; /* filled only along with the explanation */
} compile_request;

#endif
