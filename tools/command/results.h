/* What becomes of a call's outputs. `results` has the contents of each parameter that is one. */
#ifndef OCLK_TOOLS_RESULTS_H
#define OCLK_TOOLS_RESULTS_H

#include "target/target.h"
#include "tools/command/problem.h"

/* Prints the type, the shape and the first few elements of each. */
void results_print(const problem *p, void *const *results);
/* Prints the accesses outside an array, and then either the verdict or fails with it. `device` made the
 * results, and may be NULL. */
void results_check(invocation *call, const problem *p, void *const *results, const ir_target *device);
void results_save(invocation *call, const problem *p, void *const *results, const char *folder);

#endif
