/* Which parameters steer a kernel: their values reach a subscript, a bound or a dimension. */
#ifndef OCLK_IR_ARRAY_STEERING_H
#define OCLK_IR_ARRAY_STEERING_H

#include "ir/array/kernel.h"

/* A flag for each parameter. */
const bool *steering_parameters(arena *pool, const ir_kernel *kernel);

#endif
