/* The calls of <oclk/ops.h> that take arrays of any rank. Their axes are sorted into rows and columns, and merged where
 * they can be, so that most calls run the very kernel that `oclk tune` knows by name. */
#include "kernels/fold.h"
#include "kernels/integer_bins.h"
#include "kernels/op.h"

#include <math.h>

static bool check_alike(op_call *op, const oclk_arg *x, const oclk_arg *y)
{
    if (op_check(op, "x", x, OP_ANY_RANK) && op_check(op, "y", y, x->rank))
        for (int axis = 0; axis < x->rank; axis++)
            op_check_extent(op, "y", y, axis, x->extents[axis], "to match 'x'");
    return !op->status;
}

/* Makes x and y rows along `axis`, which becomes their last, behind at least `least` others. */
static bool make_rows(op_call *op, int axis, int least, oclk_arg *x, oclk_arg *y)
{
    if (!check_alike(op, x, y) || !op_check_axis(op, x, &axis))
        return false;
    view_set pair = views_begin(x, y, NULL);
    views_append(&pair, view_all_axes(x) & ~(1U << axis), least);
    views_append(&pair, 1U << axis, 1);
    *x = pair.to[0];
    *y = pair.to[1];
    return true;
}

static bool reorder(op_call *op, const int *axes, oclk_arg *x)
{
    oclk_arg moved = view_start(x);
    axis_set seen = 0;
    for (int k = 0; k < x->rank; k++) {
        int axis = axes[k];
        if (!op_check_axis(op, x, &axis))
            return false;
        if (seen >> axis & 1)
            return op_refuse(op, "'axes' names axis %d twice", axis);
        seen |= 1U << axis;
        view_add_axis(&moved, x->extents[axis], x->strides[axis]);
    }
    *x = moved;
    return true;
}

oclk_status oclk_permute(oclk_context *context, cl_command_queue queue, const int *axes, oclk_arg x, oclk_arg y,
                         cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!op_check(&op, "x", &x, OP_ANY_RANK) || (axes && !reorder(&op, axes, &x)) || !check_alike(&op, &x, &y))
        return op_end(&op);
    if (x.type == y.type)
        x.type = y.type = view_type_to_move(x.type);
    view_set pair = views_begin(&x, &y, NULL);
    views_append(&pair, view_all_axes(&x), 1);
    return op_run(&op, "convert", pair.to, 2);
}

static bool check_fold(op_call *op, oclk_fold fold, oclk_fold last, oclk_type type)
{
    if (fold < OCLK_SUM || fold > last)
        return op_refuse(op, "'fold' is %d, but must be from OCLK_SUM to %s", (int)fold,
                         last == OCLK_MAX ? "OCLK_MAX" : "OCLK_ARGMAX");
    if (fold > OCLK_PROD && (type == OCLK_C64 || type == OCLK_C128))
        return op_refuse(op, "argument 'x' is complex, so it has no %s", fold_name(fold));
    return true;
}

static axis_set reduced_axes(op_call *op, const oclk_arg *x, const oclk_arg *y)
{
    axis_set reduced = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (y->rank && y->extents[axis] != 1)
            op_check_extent(op, "y", y, axis, x->extents[axis], "to match 'x', or 1 to reduce that axis");
        else if (x->extents[axis] != 1)
            reduced |= 1U << axis;
    }
    return reduced;
}

oclk_status oclk_reduce(oclk_context *context, cl_command_queue queue, oclk_fold fold, oclk_arg x, oclk_arg y,
                        cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!op_check(&op, "x", &x, OP_ANY_RANK) || !op_check(&op, "y", &y, y.rank ? x.rank : 0) ||
        !check_fold(&op, fold, OCLK_ARGMAX, x.type))
        return op_end(&op);
    axis_set reduced = reduced_axes(&op, &x, &y);
    if (fold >= OCLK_ARGMIN && (reduced & (reduced - 1)))
        op_refuse(&op, "an index is along one axis, but the extents of 'y' reduce several");
    if (op.status)
        return op_end(&op);
    view_set pair = views_begin(&x, &y, NULL);
    fold_kernel wanted = {FOLD_REDUCE, fold, x.type, .row_axes = views_append(&pair, view_all_axes(&x) & ~reduced, 0)};
    if (pair.to[0].rank == OCLK_MAX_RANK) {
        op_refuse(&op, "'y' reduces none of the %d axes of 'x': use oclk_permute()", OCLK_MAX_RANK);
        return op_end(&op);
    }
    pair.from[1] = NULL;
    wanted.folded_axes = views_append(&pair, reduced, 1);
    return op_run_made(&op, fold_key(&wanted), fold_make, &wanted, pair.to, 2);
}

static oclk_status scan(op_call *op, fold_form form, oclk_fold fold, int axis, oclk_arg x, oclk_arg y)
{
    if (!make_rows(op, axis, 0, &x, &y) || !check_fold(op, fold, OCLK_MAX, x.type))
        return op_end(op);
    fold_kernel wanted = {form, fold, x.type, x.rank - 1, 1};
    return op_run_made(op, fold_key(&wanted), fold_make, &wanted, (oclk_arg[]){x, y}, 2);
}

oclk_status oclk_scan(oclk_context *context, cl_command_queue queue, oclk_fold fold, int axis, oclk_arg x, oclk_arg y,
                      cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    return scan(&op, FOLD_SCAN, fold, axis, x, y);
}

oclk_status oclk_exclusive_scan(oclk_context *context, cl_command_queue queue, oclk_fold fold, int axis, oclk_arg x,
                                oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    return scan(&op, FOLD_EXCLUSIVE_SCAN, fold, axis, x, y);
}

oclk_status oclk_bincount(oclk_context *context, cl_command_queue queue, oclk_arg key, oclk_arg count,
                          cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (op_check(&op, "key", &key, OP_ANY_RANK) && op_check(&op, "count", &count, 1) &&
        !ir_type_is_integer(ir_load_type((ir_type)key.type)))
        op_refuse(&op, "argument 'key' must hold integers, but is of type %s: use oclk_histogram()",
                  ir_type_name((ir_type)key.type));
    if (op.status)
        return op_end(&op);
    return OP_RUN(&op, "count_keys", view_flattened(&key), count);
}

/* A scalar in the precision that the elements of `x` are computed in. */
static oclk_arg real_like(const oclk_arg *x, double value)
{
    return x->type == OCLK_F64 ? oclk_f64(value) : oclk_f32((float)value);
}

static oclk_status count_integers(op_call *op, double low, double high, oclk_arg x, oclk_arg count)
{
    x = view_flattened(&x);
    integer_bins bins = {0};
    /* The kernel refuses too many bins. */
    if (count.extents[0] > INT32_MAX || !integer_bins_find((ir_type)x.type, low, high, count.extents[0], &bins))
        x.extents[0] = 0;
    oclk_arg args[] = {x,
                       oclk_scalar(OCLK_U64, &bins.first),
                       oclk_scalar(OCLK_U64, &bins.span),
                       oclk_i32(bins.up),
                       oclk_scalar(OCLK_U64, &bins.slope),
                       oclk_scalar(OCLK_U64, &bins.offset),
                       oclk_i32(bins.down),
                       count};
    return op_run(op, "integer_histogram", args, COUNT_OF(args));
}

oclk_status oclk_histogram(oclk_context *context, cl_command_queue queue, double low, double high, oclk_arg x,
                           oclk_arg count, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                           oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!op_check(&op, "x", &x, OP_ANY_RANK) || !op_check(&op, "count", &count, 1))
        return op_end(&op);
    if (view_is_complex(&x))
        op_refuse(&op, "argument 'x' must be real, but is of type %s", ir_type_name((ir_type)x.type));
    bool is_float = ir_type_is_float((ir_type)x.type), in_f32 = is_float && x.type != OCLK_F64;
    if (in_f32) {
        low = (float)low;
        high = (float)high;
    }
    if (!(isfinite(low) && isfinite(high) && low < high))
        op_refuse(&op, "'low' must be below 'high', and both must be finite%s", in_f32 ? ", once rounded to f32" : "");
    if (op.status)
        return op_end(&op);
    if (!is_float)
        return count_integers(&op, low, high, x, count);
    return OP_RUN(&op, "range_histogram", view_flattened(&x), real_like(&x, low), real_like(&x, high), count);
}

oclk_status oclk_softmax(oclk_context *context, cl_command_queue queue, int axis, oclk_arg x, oclk_arg y,
                         cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (make_rows(&op, axis, 1, &x, &y))
        op_check_float(&op, "x", &x);
    return OP_RUN(&op, "softmax", x, y);
}

oclk_status oclk_layer_norm(oclk_context *context, cl_command_queue queue, int axis, double epsilon, oclk_arg x,
                            oclk_arg gain, oclk_arg bias, oclk_arg y, cl_uint wait_count, const cl_event *wait_list,
                            cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!make_rows(&op, axis, 1, &x, &y) || !op_check_float(&op, "x", &x) || !op_check(&op, "gain", &gain, 1) ||
        !op_check(&op, "bias", &bias, 1))
        return op_end(&op);
    op_check_extent(&op, "gain", &gain, 0, x.extents[x.rank - 1], "to match that axis of 'x'");
    op_check_extent(&op, "bias", &bias, 0, x.extents[x.rank - 1], "to match that axis of 'x'");
    oclk_arg args[] = {x, gain, bias, real_like(&x, epsilon), y};
    /* The standard kernel widens its scalar too, but this call's stored settings are under the hash of an f32 one. */
    return op_run_call(&op,
                       &(standard_call){"layer_norm", args, COUNT_OF(args), oclk_type_size(x.type) < sizeof(float)});
}
