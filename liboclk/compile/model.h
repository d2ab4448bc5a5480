/* A model of how long a launch list takes, for comparing schedules with no device. It reads the finished group IR, so
 * it knows no family: it follows a sample of work-items through their loops, one iteration of each, and counts what
 * they execute. It sees padding, scalar code, spills, chains of dependent operations, scattered accesses and idle
 * cores. It does not see caches. */
#ifndef OCLK_COMPILE_MODEL_H
#define OCLK_COMPILE_MODEL_H

#include "ir/launch/list.h"
#include "ir/step/request.h"

/* In cycles, for a call with the kernel's `slots`. The list is the compiler's own, not a copy. */
double model_cycles(arena *pool, const compile_request *request, const launch_list *list, const ir_value *slots);

#endif
