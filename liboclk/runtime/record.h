/* Logging the calls that an application makes, as a workload for the tuner. The format is in docs/tuning.md. */
#ifndef OCLK_RUNTIME_RECORD_H
#define OCLK_RUNTIME_RECORD_H

#include "runtime/kernel.h"

/* Notes the `number`th call of one class. A line is added each time that this doubles, so the log stays short and
 * needs no closing. Trouble with the file is ignored: the call itself has worked. `planned` has a plan's setting and
 * ranges, or is NULL. */
void record_call(const oclk_kernel *kernel, const oclk_arg *args, int64_t number, const oclk_plan_options *planned);

#endif
