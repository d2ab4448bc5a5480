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

static const char *flag_name(int flags)
{
    static const char *const names[] = {"OCLK_CONJUGATE",     "OCLK_LOWER",     "OCLK_UPPER",
                                        "OCLK_UNIT_DIAGONAL", "OCLK_SYMMETRIC", "OCLK_HERMITIAN"};
    return names[__builtin_ctz((unsigned)flags)];
}

bool op_check_flagged(op_call *op, const char *name, const oclk_arg *arg, int rank, int allowed)
{
    oclk_arg plain = *arg;
    int flags = arg->kind == OCLK_ARG_ARRAY ? arg->flags & OP_ALL_FLAGS : 0;
    int triangles = flags & OP_TRIANGLES, kinds = flags & (OCLK_UNIT_DIAGONAL | OP_MIRRORS);
    plain.flags &= ~flags;
    if (!op_check(op, name, &plain, rank))
        return false;
    if (flags & ~allowed)
        return op_refuse(op, "argument '%s' has the flag %s, which this call does not take there", name,
                         flag_name(flags & ~allowed));
    int clash = triangles == OP_TRIANGLES ? triangles : kinds & (kinds - 1) ? kinds : 0;
    if (clash)
        return op_refuse(op, "argument '%s' has both %s and %s", name, flag_name(clash),
                         flag_name(clash & (clash - 1)));
    if (kinds && !triangles)
        return op_refuse(op, "argument '%s' has the flag %s, so it needs OCLK_LOWER or OCLK_UPPER too", name,
                         flag_name(kinds));
    return true;
}

bool op_check_batch(op_call *op, const char *name, const oclk_arg *arg, int own, int allowed, oclk_arg *batch)
{
    *batch = (oclk_arg){0};
    if (!op_check_flagged(op, name, arg, arg->rank < own ? own : OP_ANY_RANK, allowed))
        return false;
    for (int axis = 0; axis < arg->rank - own; axis++)
        view_add_axis(batch, arg->extents[axis], 0);
    return true;
}

bool op_check_batched(op_call *op, const char *name, oclk_arg *arg, int own, int allowed, const oclk_arg *batch)
{
    if (batch->rank + own > OCLK_MAX_RANK)
        return op_refuse(op, "a batch of %d axes leaves no room for the %d of argument '%s'", (int)batch->rank, own,
                         name);
    for (int axis = arg->rank == own ? batch->rank : 0; axis-- > 0;)
        *arg = oclk_batch(*arg, batch->extents[axis], 0);
    op_check_flagged(op, name, arg, batch->rank + own, allowed);
    for (int axis = 0; axis < batch->rank; axis++)
        op_check_extent(op, name, arg, axis, batch->extents[axis], "for the batch");
    return !op->status;
}

bool op_check_results(op_call *op, const char *name, oclk_arg *arg, const oclk_arg *batch)
{
    if (batch->rank)
        return op_check(op, name, arg, batch->rank) && op_check_batched(op, name, arg, 0, 0, batch);
    op_check(op, name, arg, OP_ANY_RANK);
    for (int axis = 0; !op->status && axis < arg->rank; axis++)
        op_check_extent(op, name, arg, axis, 1, "to hold one result");
    *arg = view_start(arg);
    return !op->status;
}

bool op_check_axis(op_call *op, const oclk_arg *x, int *axis)
{
    if (*axis < -x->rank || *axis >= x->rank)
        return op_refuse(op, "there is no axis %d, since 'x' has rank %d", *axis, (int)x->rank);
    *axis += *axis < 0 ? x->rank : 0;
    return true;
}

bool op_check_inexact(op_call *op, const char *name, const oclk_arg *arg)
{
    return view_is_complex(arg) ? !op->status : op_check_float(op, name, arg);
}

bool op_check_index(op_call *op, const char *name, const oclk_arg *arg)
{
    if (!op->status && (!ir_type_is_integer((ir_type)arg->type) || oclk_type_size(arg->type) < sizeof(int32_t)))
        op_refuse(op, "argument '%s' must hold integers of 32 or 64 bits, but is of type %s", name,
                  ir_type_name((ir_type)arg->type));
    return !op->status;
}

bool op_check_square(op_call *op, const char *name, const oclk_arg *arg)
{
    return !op->status && op_check_extent(op, name, arg, arg->rank - 1, arg->extents[arg->rank - 2], "to be square");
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

double op_part(const oclk_arg *scalar, int part)
{
    ir_type type = ir_part_type((ir_type)scalar->type);
    if (part && !view_is_complex(scalar))
        return 0;
    return ir_value_cast(type, IR_F64, ir_value_load(type, scalar->value + part * ir_type_bytes(type))).f;
}

bool op_is_zero(const oclk_arg *scalar)
{
    return op_part(scalar, 0) == 0 && op_part(scalar, 1) == 0;
}

oclk_arg op_flag(const oclk_arg *view, int flag)
{
    int idle = view_is_complex(view) ? 0 : OCLK_CONJUGATE | OCLK_HERMITIAN;
    return oclk_scalar(OCLK_BOOL, &(unsigned char){(view->flags & flag & ~idle) != 0});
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
    for (const oclk_arg *arg = call->args; arg < call->args + call->count; arg++) {
        launched[count] = *arg;
        if (arg->kind == OCLK_ARG_ARRAY)
            launched[count].flags &= ~OP_ALL_FLAGS;
        count += !caller_is_constant(arg);
    }
    return op_run_made(op, caller_key(call), caller_make, call, launched, count);
}

oclk_status op_run(op_call *op, const char *kernel, const oclk_arg *args, size_t count)
{
    return op_run_call(op, &(standard_call){kernel, args, count, false});
}
