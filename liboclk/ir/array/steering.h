/* Which parameters steer a kernel: their values reach a subscript, a bound or a dimension. */
#ifndef OCLK_IR_ARRAY_STEERING_H
#define OCLK_IR_ARRAY_STEERING_H

#include "ir/array/kernel.h"

/* Sets `steers` in each parameter. */
void steering_mark_parameters(arena *pool, ir_kernel *kernel);

#endif
