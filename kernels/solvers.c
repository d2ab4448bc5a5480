/* The triangular solve and the factorisations of <oclk/ops.h>, over the kernels of solvers.oclk. */
#include "kernels/op.h"

/* Makes `b` a matrix, and `a` a square one for each of its batch. */
static bool check_system(op_call *op, const char *name, oclk_arg *a, int allowed, oclk_arg *b, oclk_arg *batch)
{
    int own = b->rank < a->rank ? 1 : 2;
    if (!op_check_batch(op, "b", b, own, 0, batch) || !op_check_batched(op, name, a, 2, allowed, batch))
        return false;
    if (own == 1)
        *b = view_with_axis(b, b->rank);
    return op_check_inexact(op, name, a) && op_check_square(op, name, a) &&
           op_check_extent(op, "b", b, batch->rank, a->extents[batch->rank], "to match the matrix");
}

/* Whether the kernels of small_solvers.oclk suit. */
static bool is_small(const oclk_arg *a)
{
    enum { LARGEST = 16 };
    return a->extents[a->rank - 1] <= LARGEST && a->extents[a->rank - 2] == a->extents[a->rank - 1];
}

/* A constant extent needs a program of its own, which pays only for a large batch. */
static oclk_arg small_size(const oclk_arg *a)
{
    enum { LEAST_BATCH = 1024 };
    double count = 1;
    for (int axis = 0; axis < a->rank - 2; axis++)
        count *= (double)a->extents[axis];
    return count >= LEAST_BATCH ? caller_constant(a->extents[a->rank - 1]) : oclk_i64(a->extents[a->rank - 1]);
}

/* Whether `trsv` suits. A matrix that fits the cache shares its program with the calls that have more columns. */
static bool is_long_vector(const oclk_arg *b)
{
    enum { SHORTEST = 256 };
    return b->extents[b->rank - 1] == 1 && b->extents[b->rank - 2] >= SHORTEST;
}

static oclk_arg by_columns(const oclk_arg *a)
{
    return caller_constant(view_is_by_columns(a));
}

oclk_status oclk_trsm(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg b,
                      cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (op_check(&op, "alpha", &alpha, OP_SCALAR) &&
        check_system(&op, "a", &a, OP_ALL_FLAGS & ~OP_MIRRORS, &b, &batch) && !(a.flags & OP_TRIANGLES))
        op_refuse(&op, "argument 'a' must be flagged OCLK_LOWER or OCLK_UPPER");
    if (op.status)
        return op_end(&op);
    if (op_is_zero(&alpha)) {
        oclk_arg no_rows = b;
        a.flags = 0;
        a.extents[a.rank - 1] = no_rows.extents[b.rank - 2] = 0;
        return oclk_gemm(context, queue, alpha, a, no_rows, alpha, b, wait_count, wait_list, event, error);
    }
    oclk_arg upper = caller_constant((a.flags & OCLK_UPPER) != 0);
    oclk_arg unit = op_flag(&a, OCLK_UNIT_DIAGONAL), conj_a = op_flag(&a, OCLK_CONJUGATE);
    return is_long_vector(&b) ? OP_RUN(&op, "trsv", upper, by_columns(&a), unit, conj_a, alpha, a, b)
                              : OP_RUN(&op, is_small(&a) ? "small_trsm" : "trsm", upper, unit, conj_a, alpha, a, b);
}

/* The transpose of a = u' u is l l' for the l that is the transpose of u, with no conjugate. */
oclk_status oclk_cholesky(oclk_context *context, cl_command_queue queue, oclk_arg a, oclk_arg info, cl_uint wait_count,
                          const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (!op_check_batch(&op, "a", &a, 2, OP_TRIANGLES | (view_is_complex(&a) ? OCLK_HERMITIAN : OP_MIRRORS), &batch) ||
        !op_check_inexact(&op, "a", &a) || !op_check_square(&op, "a", &a) ||
        !op_check_results(&op, "info", &info, &batch))
        return op_end(&op);
    if (a.flags & OCLK_UPPER)
        a = view_transposed(&a);
    return is_small(&a) ? OP_RUN(&op, "small_cholesky", small_size(&a), a, info) : OP_RUN(&op, "cholesky", a, info);
}

oclk_status oclk_cholesky_solve(oclk_context *context, cl_command_queue queue, oclk_arg factor, oclk_arg b,
                                cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (!check_system(&op, "factor", &factor, OP_TRIANGLES | OP_MIRRORS, &b, &batch))
        return op_end(&op);
    oclk_arg l = factor.flags & OCLK_UPPER ? oclk_flagged(view_transposed(&factor), OCLK_CONJUGATE) : factor;
    oclk_arg adjoint = view_transposed(&l), conj_l = op_flag(&l, OCLK_CONJUGATE);
    return is_long_vector(&b)
               ? OP_RUN(&op, "vector_cholesky_solve", by_columns(&l), conj_l, l, adjoint, b)
               : OP_RUN(&op, is_small(&l) ? "small_cholesky_solve" : "cholesky_solve", conj_l, l, adjoint, b);
}

oclk_status oclk_lu(oclk_context *context, cl_command_queue queue, oclk_arg a, oclk_arg pivots, oclk_arg info,
                    cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (op_check_batch(&op, "a", &a, 2, 0, &batch) && op_check_inexact(&op, "a", &a) &&
        op_check(&op, "pivots", &pivots, batch.rank + 1))
        op_check_results(&op, "info", &info, &batch);
    if (!op.status && is_small(&a))
        return OP_RUN(&op, "small_lu", small_size(&a), a, pivots, info);
    return op.status ? op_end(&op) : OP_RUN(&op, "lu", by_columns(&a), a, pivots, info);
}

oclk_status oclk_lu_solve(oclk_context *context, cl_command_queue queue, oclk_transpose transpose, oclk_arg factors,
                          oclk_arg pivots, oclk_arg b, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                          oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (transpose < OCLK_NO_TRANSPOSE || transpose > OCLK_CONJUGATE_TRANSPOSE)
        op_refuse(&op, "'transpose' is %d, which is not an oclk_transpose", (int)transpose);
    if (!check_system(&op, "factors", &factors, 0, &b, &batch) ||
        !op_check_batched(&op, "pivots", &pivots, 1, 0, &batch))
        return op_end(&op);
    if (transpose != OCLK_NO_TRANSPOSE)
        factors = oclk_flagged(view_transposed(&factors), transpose == OCLK_TRANSPOSE ? 0 : OCLK_CONJUGATE);
    oclk_arg transposed = caller_constant(transpose != OCLK_NO_TRANSPOSE), conj_a = op_flag(&factors, OCLK_CONJUGATE);
    return is_long_vector(&b)
               ? OP_RUN(&op, "vector_lu_solve", transposed, by_columns(&factors), conj_a, factors, pivots, b)
               : OP_RUN(&op, is_small(&factors) ? "small_lu_solve" : "lu_solve", transposed, conj_a, factors, pivots,
                        b);
}
