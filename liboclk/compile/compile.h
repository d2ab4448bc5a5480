/* From array IR to a launch list: a pure function of a kernel, a call's slots, a target and a setting. */
#ifndef OCLK_COMPILE_COMPILE_H
#define OCLK_COMPILE_COMPILE_H

#include "ir/step/request.h"
#include "passes/traffic.h"
#include "schedule/setting.h"

/* Fails through `pool`, and with OCLK_ERROR_SETTING where the setting is at fault. The result lives in `pool`. */
const launch_list *compile_kernel(arena *pool, const compile_request *request);

#endif
