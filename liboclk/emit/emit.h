/* The only code that writes OpenCL C. */
#ifndef OCLK_EMIT_EMIT_H
#define OCLK_EMIT_EMIT_H

#include "ir/group/group.h"
#include "target/target.h"

/* Writes one OpenCL C 1.2 program, to be built with no options. The kernels have been through passes_run(), and their
 * names, which the schedule makes, are the entry points. Equal kernels give equal text. */
void emit_program(text *out, const group_kernel *const *kernels, int count, const ir_target *target);

/* A source that has this word calls sub-group functions where its compiler declares them. */
#define EMIT_SUB_GROUPS "OCLK_SUB_GROUPS"

/* A matrix instruction is a function whose name is this and then its element's. */
#define EMIT_MMA "mma_"

/* The same, but a kernel with the code of an earlier one is left out. `firsts` gets the position of that one for each
 * kernel, or else its own. */
void emit_distinct_kernels(text *out, const group_kernel *const *kernels, int count, const ir_target *target,
                           int *firsts);

#endif
