#include "kernels/op.h"

#include "ir/array/bind.h"

#include <inttypes.h>

bool op_refuse(op_call *op, const char *format, ...)
{
    if (!op->status) {
        va_list args;
        va_start(args, format);
        op->status = error_set_list(op->error, OCLK_ERROR_ARGUMENT, format, args);
        va_end(args);
    }
    return false;
}

bool op_check(op_call *op, const char *name, const oclk_arg *arg, int rank)
{
    if (rank == OP_ANY_RANK && (arg->rank < 0 || arg->rank > OCLK_MAX_RANK))
        op_refuse(op, "argument '%s' has rank %d, outside 0 to %d", name, (int)arg->rank, OCLK_MAX_RANK);
    if (!op->status)
        op->status = ir_bind_form(name, rank == OP_ANY_RANK ? arg->rank : rank, arg, op->error);
    ir_interval reach;
    if (!op->status && rank != OP_SCALAR)
        op->status = ir_bind_reach(name, arg, &reach, op->error);
    return !op->status;
}

bool op_check_float(op_call *op, const char *name, const oclk_arg *arg)
{
    if (!op->status && !ir_type_is_float((ir_type)arg->type))
        op_refuse(op, "argument '%s' must hold floats, but is of type %s", name, ir_type_name((ir_type)arg->type));
    return !op->status;
}

bool op_check_extent(op_call *op, const char *name, const oclk_arg *arg, int axis, int64_t wanted, const char *why)
{
    if (!op->status && arg->extents[axis] != wanted)
        op_refuse(op, "axis %d of argument '%s' has the extent %" PRId64 ", but needs %" PRId64 " %s", axis, name,
                  arg->extents[axis], wanted, why);
    return !op->status;
}

oclk_status op_end(op_call *op)
{
    if (op->event)
        *op->event = NULL;
    return op->status;
}

oclk_status op_run_made(op_call *op, digest key, kernel_maker *make, const void *data, const oclk_arg *args,
                        size_t count)
{
    oclk_kernel *kernel = NULL;
    if (!op->status)
        op->status = op->context ? kernel_cache_find(op->context, key, make, data, &kernel, op->error)
                                 : error_null(op->error, "context");
    if (op->status)
        return op_end(op);
    oclk_status status =
        oclk_enqueue(kernel, op->queue, args, count, op->wait_count, op->wait_list, op->event, op->error);
    oclk_kernel_release(kernel);
    return status;
}

oclk_status op_run_call(op_call *op, const standard_call *call)
{
    oclk_arg launched[CALLER_MOST_ARGUMENTS];
    size_t count = 0;
    for (const oclk_arg *arg = call->args; arg < call->args + call->count; arg++)
        if (!caller_is_constant(arg))
            launched[count++] = *arg;
    return op_run_made(op, caller_key(call), caller_make, call, launched, count);
}

oclk_status op_run(op_call *op, const char *kernel, const oclk_arg *args, size_t count)
{
    return op_run_call(op, &(standard_call){kernel, args, count, false});
}

oclk_arg view_start(const oclk_arg *array)
{
    oclk_arg start = oclk_array(array->buffer, array->type, 0, NULL, NULL);
    start.offset = array->offset;
    return start;
}

void view_add_axis(oclk_arg *view, int64_t extent, int64_t stride)
{
    view->extents[view->rank] = extent;
    view->strides[view->rank++] = stride;
}
