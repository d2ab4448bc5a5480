/* What the calls of <oclk/ops.h> share: checking views, and running a standard kernel. */
#ifndef OCLK_KERNELS_OP_H
#define OCLK_KERNELS_OP_H

#include "kernels/caller.h"
#include "runtime/context.h"

#include <oclk/ops.h>

/* One call. Its first failure sticks, and what follows then does nothing. */
typedef struct op_call {
    oclk_context *context;
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event *wait_list;
    cl_event *event;
    oclk_error *error;
    oclk_status status;
} op_call;

enum { OP_SCALAR = -1, OP_ANY_RANK = -2 };

/* These tell whether the call can go on. */
bool op_refuse(op_call *op, const char *format, ...) PRINTF_LIKE(2, 3);
/* Afterwards the argument's fields, and products of its extents, are safe to compute with. */
bool op_check(op_call *op, const char *name, const oclk_arg *arg, int rank);
bool op_check_float(op_call *op, const char *name, const oclk_arg *arg);
bool op_check_extent(op_call *op, const char *name, const oclk_arg *arg, int axis, int64_t wanted, const char *why);

/* Each ends the call, and returns its status. op_end() is for one that has failed. */
oclk_status op_end(op_call *op);
/* Runs a standard kernel, at the ranks of these arguments. Some may be from caller_constant(). */
oclk_status op_run(op_call *op, const char *kernel, const oclk_arg *args, size_t count);
#define OP_RUN(op, kernel, ...) op_run(op, kernel, (oclk_arg[]){__VA_ARGS__}, COUNT_OF(((oclk_arg[]){__VA_ARGS__})))
oclk_status op_run_call(op_call *op, const standard_call *call);
oclk_status op_run_made(op_call *op, digest key, kernel_maker *make, const void *data, const oclk_arg *args,
                        size_t count);

/* The same start and type, with rank 0. */
oclk_arg view_start(const oclk_arg *array);
void view_add_axis(oclk_arg *view, int64_t extent, int64_t stride);

#endif
