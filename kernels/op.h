/* What the calls of <oclk/ops.h> share: checking views, and running a standard kernel. */
#ifndef OCLK_KERNELS_OP_H
#define OCLK_KERNELS_OP_H

#include "kernels/caller.h"
#include "kernels/views.h"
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
enum {
    OP_TRIANGLES = OCLK_LOWER | OCLK_UPPER,
    OP_MIRRORS = OCLK_SYMMETRIC | OCLK_HERMITIAN,
    OP_ALL_FLAGS = OCLK_CONJUGATE | OP_TRIANGLES | OCLK_UNIT_DIAGONAL | OP_MIRRORS
};

/* These tell whether the call can go on. */
bool op_refuse(op_call *op, const char *format, ...) PRINTF_LIKE(2, 3);
/* Afterwards the argument's fields, and products of its extents, are safe to compute with. */
bool op_check(op_call *op, const char *name, const oclk_arg *arg, int rank);
/* The same for an argument that may have some flags. */
bool op_check_flagged(op_call *op, const char *name, const oclk_arg *arg, int rank, int allowed);
/* For the first array of a call, with `own` last axes. Any before them are the batch, which `batch` then has. */
bool op_check_batch(op_call *op, const char *name, const oclk_arg *arg, int own, int allowed, oclk_arg *batch);
/* For its other arrays. One with only `own` axes is made to serve the whole batch. */
bool op_check_batched(op_call *op, const char *name, oclk_arg *arg, int own, int allowed, const oclk_arg *batch);
/* For one result for each member of the batch. With no batch it may have any rank, and is given rank 0. */
bool op_check_results(op_call *op, const char *name, oclk_arg *arg, const oclk_arg *batch);
/* Of `x`. A negative one is made to count from the start. */
bool op_check_axis(op_call *op, const oclk_arg *x, int *axis);
bool op_check_inexact(op_call *op, const char *name, const oclk_arg *arg);
bool op_check_index(op_call *op, const char *name, const oclk_arg *arg);
bool op_check_square(op_call *op, const char *name, const oclk_arg *arg);
bool op_check_float(op_call *op, const char *name, const oclk_arg *arg);
bool op_check_extent(op_call *op, const char *name, const oclk_arg *arg, int axis, int64_t wanted, const char *why);

/* The real part of a checked scalar, or with 1 the imaginary. */
double op_part(const oclk_arg *scalar, int part);
bool op_is_zero(const oclk_arg *scalar);
/* A scalar that says whether a view has this flag. For a real view, conjugating does nothing. */
oclk_arg op_flag(const oclk_arg *view, int flag);

/* Each ends the call, and returns its status. op_end() is for one that has failed. */
oclk_status op_end(op_call *op);
/* Runs a standard kernel, at the ranks of these arguments. Some may be from caller_constant(). It does not see the
 * flags of views. */
oclk_status op_run(op_call *op, const char *kernel, const oclk_arg *args, size_t count);
#define OP_RUN(op, kernel, ...) op_run(op, kernel, (oclk_arg[]){__VA_ARGS__}, COUNT_OF(((oclk_arg[]){__VA_ARGS__})))
oclk_status op_run_call(op_call *op, const standard_call *call);
oclk_status op_run_made(op_call *op, digest key, kernel_maker *make, const void *data, const oclk_arg *args,
                        size_t count);

#endif
