/* Sorting and compaction in <oclk/ops.h>. */
#include "kernels/op.h"

/* An output matches x, but along `axis` where it may be shorter. */
static bool check_output(op_call *op, const char *name, const oclk_arg *output, const oclk_arg *x, int shorter)
{
    op_check(op, name, output, x->rank);
    for (int axis = 0; !op->status && axis < x->rank; axis++)
        if (axis != shorter || output->extents[axis] > x->extents[axis])
            op_check_extent(op, name, output, axis, x->extents[axis], axis == shorter ? "or less" : "to match 'x'");
    return !op->status;
}

/* Either output may be NULL, and the kernel then gets an empty one. With both, they may be shorter than x. */
static oclk_status sort(op_call *op, oclk_direction direction, int axis, const oclk_arg *x, const oclk_arg *y,
                        const oclk_arg *positions)
{
    if (direction != OCLK_ASCENDING && direction != OCLK_DESCENDING)
        op_refuse(op, "'direction' is %d, which is not an oclk_direction", (int)direction);
    if (!op_check(op, "x", x, OP_ANY_RANK) || !op_check_axis(op, x, &axis))
        return op_end(op);
    if (view_is_complex(x))
        op_refuse(op, "argument 'x' is complex, so it has no order");
    if (y)
        check_output(op, "y", y, x, positions ? axis : -1);
    if (positions && check_output(op, "positions", positions, x, y ? axis : -1) &&
        op_check_index(op, "positions", positions) && y)
        op_check_extent(op, "positions", positions, axis, y->extents[axis], "to match 'y'");
    if (op->status)
        return op_end(op);
    view_set rows = views_begin(x, y ? y : positions, positions ? positions : y);
    views_append(&rows, view_all_axes(x) & ~(1U << axis), 1);
    views_append(&rows, 1U << axis, 1);
    oclk_arg *absent = !y ? &rows.to[1] : !positions ? &rows.to[2] : NULL;
    if (absent) {
        absent->type = y ? OCLK_I32 : x->type;
        absent->extents[absent->rank - 1] = 0;
    }
    return OP_RUN(op, "sort", oclk_scalar(OCLK_BOOL, &(unsigned char){direction == OCLK_DESCENDING}), rows.to[0],
                  rows.to[1], rows.to[2]);
}

oclk_status oclk_sort(oclk_context *context, cl_command_queue queue, oclk_direction direction, int axis, oclk_arg x,
                      oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    return sort(&op, direction, axis, &x, &y, NULL);
}

oclk_status oclk_argsort(oclk_context *context, cl_command_queue queue, oclk_direction direction, int axis, oclk_arg x,
                         oclk_arg positions, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                         oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    return sort(&op, direction, axis, &x, NULL, &positions);
}

oclk_status oclk_top_k(oclk_context *context, cl_command_queue queue, oclk_direction direction, int axis, oclk_arg x,
                       oclk_arg y, oclk_arg positions, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                       oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    return sort(&op, direction, axis, &x, &y, &positions);
}

oclk_status oclk_compact(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg keep, oclk_arg y,
                         oclk_arg count, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                         oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (op_check_batch(&op, "x", &x, 1, 0, &batch) && op_check_batched(&op, "keep", &keep, 1, 0, &batch) &&
        op_check(&op, "y", &y, x.rank) && op_check_results(&op, "count", &count, &batch) &&
        op_check_index(&op, "count", &count) && x.type == y.type)
        x.type = y.type = view_type_to_move(x.type);
    return OP_RUN(&op, "compact", x, keep, y, count);
}
