/* The views and the calls of <oclk/ops.h> that follow BLAS. */
#include "ir/array/bind.h"
#include "kernels/op.h"

oclk_arg oclk_blas_matrix(cl_mem buffer, oclk_type type, oclk_order order, oclk_transpose transpose, int64_t rows,
                          int64_t columns, int64_t offset, int64_t leading_dimension)
{
    if ((order != OCLK_ROW_MAJOR && order != OCLK_COLUMN_MAJOR) ||
        (transpose != OCLK_NO_TRANSPOSE && transpose != OCLK_TRANSPOSE))
        return (oclk_arg){.flags = IR_ARG_BAD_ORDER, .extents = {order, transpose}};
    bool by_rows = (order == OCLK_ROW_MAJOR) == (transpose == OCLK_NO_TRANSPOSE);
    int64_t width = by_rows ? columns : rows;
    if (leading_dimension < width)
        return (oclk_arg){.flags = IR_ARG_SHORT_LEADING, .extents = {leading_dimension, width}};
    int64_t strides[] = {by_rows ? leading_dimension : 1, by_rows ? 1 : leading_dimension};
    oclk_arg matrix = oclk_array(buffer, type, 2, (int64_t[]){rows, columns}, strides);
    matrix.offset = offset;
    return matrix;
}

oclk_arg oclk_blas_vector(cl_mem buffer, oclk_type type, int64_t length, int64_t offset, int64_t increment)
{
    oclk_arg vector = oclk_array(buffer, type, 1, &length, &increment);
    int64_t back = 0;
    /* An offset that fits no buffer is refused later, by name. */
    if ((increment < 0 && length > 1 && __builtin_mul_overflow(length - 1, increment, &back)) ||
        __builtin_sub_overflow(offset, back, &vector.offset))
        vector.offset = INT64_MAX;
    return vector;
}

oclk_arg oclk_batch(oclk_arg array, int64_t count, int64_t stride)
{
    if (array.kind != OCLK_ARG_ARRAY || array.rank < 0 || array.rank > OCLK_MAX_RANK)
        return array;
    for (int axis = OCLK_MAX_RANK - 1; axis > 0; axis--) {
        array.extents[axis] = array.extents[axis - 1];
        array.strides[axis] = array.strides[axis - 1];
    }
    array.extents[0] = count;
    array.strides[0] = stride;
    array.rank++;
    return array;
}

static bool is_zero(const oclk_arg *scalar)
{
    ir_type part = ir_part_type((ir_type)scalar->type);
    for (size_t at = 0; at < oclk_type_size(scalar->type); at += (size_t)ir_type_bytes(part))
        if (ir_value_cast(part, IR_F64, ir_value_load(part, scalar->value + at)).f != 0)
            return false;
    return true;
}

/* With no terms to sum, nothing is read, and not even an infinite alpha may reach the result. */
static void apply_rules_for_zeros(oclk_arg *alpha, int64_t *left_depth, int64_t *right_depth)
{
    if (*left_depth == 0 || is_zero(alpha)) {
        *alpha = oclk_i32(0);
        *left_depth = *right_depth = 0;
    }
}

oclk_status oclk_gemm(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg b,
                      oclk_arg beta, oclk_arg c, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                      oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    int rank = c.rank == 3 ? 3 : 2;
    if (rank == 3 && a.rank == 2)
        a = oclk_batch(a, c.extents[0], 0);
    if (rank == 3 && b.rank == 2)
        b = oclk_batch(b, c.extents[0], 0);
    if (!op_check(&op, "alpha", &alpha, OP_SCALAR) || !op_check(&op, "c", &c, rank) || !op_check(&op, "a", &a, rank) ||
        !op_check(&op, "b", &b, rank) ||
        !op_check_extent(&op, "b", &b, rank - 2, a.extents[rank - 1], "to match the columns of 'a'"))
        return op_end(&op);
    apply_rules_for_zeros(&alpha, &a.extents[rank - 1], &b.extents[rank - 2]);
    return op_run(&op, rank == 3 ? "batched_gemm" : "gemm", (oclk_arg[]){alpha, a, b, beta, c}, 5);
}

oclk_status oclk_gemv(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg x,
                      oclk_arg beta, oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                      oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!op_check(&op, "alpha", &alpha, OP_SCALAR) || !op_check(&op, "a", &a, 2) || !op_check(&op, "x", &x, 1) ||
        !op_check_extent(&op, "x", &x, 0, a.extents[1], "to match the columns of 'a'"))
        return op_end(&op);
    apply_rules_for_zeros(&alpha, &a.extents[1], &x.extents[0]);
    return op_run(&op, "gemv", (oclk_arg[]){alpha, a, x, beta, y}, 5);
}

oclk_status oclk_axpy(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg x, oclk_arg y,
                      cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!op_check(&op, "alpha", &alpha, OP_SCALAR) || !op_check(&op, "x", &x, 1) || !op_check(&op, "y", &y, 1) ||
        !op_check_extent(&op, "y", &y, 0, x.extents[0], "to match 'x'"))
        return op_end(&op);
    if (is_zero(&alpha))
        x.extents[0] = y.extents[0] = 0;
    return op_run(&op, "axpy", (oclk_arg[]){alpha, x, y}, 3);
}

static bool check_single(op_call *op, const oclk_arg *r)
{
    op_check(op, "r", r, OP_ANY_RANK);
    for (int axis = 0; !op->status && axis < r->rank; axis++)
        op_check_extent(op, "r", r, axis, 1, "to hold one result");
    return !op->status;
}

oclk_status oclk_dot(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg y, oclk_arg r,
                     cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!check_single(&op, &r))
        return op_end(&op);
    return op_run(&op, "dot", (oclk_arg[]){x, y, view_start(&r)}, 3);
}

/* A complex vector as a real matrix of two columns. */
static oclk_arg view_parts(const oclk_arg *x)
{
    oclk_arg parts = view_start(x);
    parts.type = (oclk_type)ir_part_type((ir_type)x->type);
    parts.offset = x->extents[0] ? 2 * x->offset : 0;
    view_add_axis(&parts, x->extents[0], x->extents[0] > 1 ? 2 * x->strides[0] : 2);
    view_add_axis(&parts, 2, 1);
    return parts;
}

oclk_status oclk_nrm2(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg r, cl_uint wait_count,
                      const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!op_check(&op, "x", &x, 1) || !check_single(&op, &r))
        return op_end(&op);
    if (x.type == OCLK_C64 || x.type == OCLK_C128)
        x = view_parts(&x);
    op_check_float(&op, "x", &x);
    return op_run(&op, "nrm2", (oclk_arg[]){x, view_start(&r)}, 2);
}
