/* The products of <oclk/ops.h>. The views' flags choose a kernel of products.oclk. Those have their structure on the
 * left or in the lower triangle, which transposing the whole problem, c' = b' a', or a mirrored operand, brings about.
 */
#include "kernels/op.h"

typedef struct product {
    oclk_arg alpha, a, b, beta, c;
} product;

static bool check_structure(op_call *op, const product *p)
{
    const oclk_arg *operands[] = {&p->a, &p->b, &p->c};
    static const char *const names[] = {"a", "b", "c"};
    const char *structured = NULL;
    for (int k = 0; k < COUNT_OF(operands); k++) {
        if (!(operands[k]->flags & OP_TRIANGLES))
            continue;
        if (structured)
            return op_refuse(op, "'%s' and '%s' are both flagged as triangles, and only one may be", structured,
                             names[k]);
        structured = names[k];
        op_check_square(op, structured, operands[k]);
    }
    return !op->status;
}

static bool check_product(op_call *op, product *p)
{
    oclk_arg batch;
    if (!op_check(op, "alpha", &p->alpha, OP_SCALAR) || !op_check(op, "beta", &p->beta, OP_SCALAR) ||
        !op_check_batch(op, "c", &p->c, 2, OP_TRIANGLES | OP_MIRRORS, &batch) ||
        !op_check_batched(op, "a", &p->a, 2, OP_ALL_FLAGS, &batch) ||
        !op_check_batched(op, "b", &p->b, 2, OP_ALL_FLAGS, &batch))
        return false;
    int rows = batch.rank, columns = rows + 1;
    op_check_extent(op, "b", &p->b, rows, p->a.extents[columns], "to match the columns of 'a'");
    op_check_extent(op, "c", &p->c, rows, p->a.extents[rows], "to match the rows of 'a'");
    op_check_extent(op, "c", &p->c, columns, p->b.extents[columns], "to match the columns of 'b'");
    return check_structure(op, p);
}

/* With no terms to sum, nothing is read, and not even an infinite alpha may reach the result. */
static void normalise(product *p)
{
    int rank = p->c.rank;
    if (p->a.extents[rank - 1] == 0 || op_is_zero(&p->alpha)) {
        p->alpha = oclk_i32(0);
        p->a.extents[rank - 1] = p->b.extents[rank - 2] = 0;
        p->a.flags = p->b.flags = 0;
        /* BLAS then leaves even the imaginary parts of a Hermitian diagonal. */
        if (p->c.flags && op_part(&p->beta, 0) == 1 && op_part(&p->beta, 1) == 0)
            p->a.extents[rank - 2] = p->b.extents[rank - 1] = p->c.extents[rank - 2] = p->c.extents[rank - 1] = 0;
    }
    if ((p->b.flags & OP_TRIANGLES) || (p->c.flags & OCLK_UPPER))
        *p = (product){p->alpha, view_transposed(&p->b), view_transposed(&p->a), p->beta, view_transposed(&p->c)};
}

/* The same symmetric or Hermitian matrices, through a view in which their triangle is the other. */
static oclk_arg mirrored(const oclk_arg *matrices)
{
    oclk_arg view = view_transposed(matrices);
    view.flags ^= view.flags & OCLK_HERMITIAN ? OCLK_CONJUGATE : 0;
    return view;
}

static oclk_arg only_column(oclk_arg matrix)
{
    matrix.rank--;
    return matrix;
}

static oclk_status multiply(op_call *op, product p, bool is_vector)
{
    normalise(&p);
    if ((p.a.flags & OP_MIRRORS) && (is_vector ? view_is_by_columns(&p.a) : p.a.flags & OCLK_UPPER))
        p.a = mirrored(&p.a);
    oclk_arg upper = caller_constant((p.a.flags & OCLK_UPPER) != 0), unit = op_flag(&p.a, OCLK_UNIT_DIAGONAL);
    oclk_arg conj_a = op_flag(&p.a, OCLK_CONJUGATE), conj_b = op_flag(&p.b, OCLK_CONJUGATE);
    if (p.c.flags)
        return OP_RUN(op, "gemmt", op_flag(&p.c, OCLK_HERMITIAN), conj_a, conj_b, p.alpha, p.a, p.b, p.beta, p.c);
    if ((p.a.flags & OP_MIRRORS) && is_vector)
        return OP_RUN(op, "symv", upper, op_flag(&p.a, OCLK_HERMITIAN), conj_a, conj_b, p.alpha, p.a, only_column(p.b),
                      p.beta, only_column(p.c));
    if (p.a.flags & OP_MIRRORS)
        return OP_RUN(op, "symm", op_flag(&p.a, OCLK_HERMITIAN), conj_a, conj_b, p.alpha, p.a, p.b, p.beta, p.c);
    if ((p.a.flags & OP_TRIANGLES) && is_vector && view_is_by_columns(&p.a))
        return OP_RUN(op, "trmv", upper, unit, conj_a, conj_b, p.alpha, p.a, only_column(p.b), p.beta,
                      only_column(p.c));
    if (p.a.flags & OP_TRIANGLES)
        return OP_RUN(op, "trmm", upper, unit, conj_a, conj_b, p.alpha, p.a, p.b, p.beta, p.c);
    if (!op_is_zero(&conj_a) || !op_is_zero(&conj_b))
        return OP_RUN(op, "conjugated_gemm", conj_a, conj_b, p.alpha, p.a, p.b, p.beta, p.c);
    if (is_vector && p.c.rank == 2)
        return OP_RUN(op, "gemv", p.alpha, p.a, only_column(p.b), p.beta, only_column(p.c));
    return OP_RUN(op, p.c.rank == 2 ? "gemm" : "batched_gemm", p.alpha, p.a, p.b, p.beta, p.c);
}

oclk_status oclk_gemm(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg b,
                      oclk_arg beta, oclk_arg c, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                      oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    product p = {alpha, a, b, beta, c};
    return check_product(&op, &p) ? multiply(&op, p, false) : op_end(&op);
}

oclk_status oclk_gemv(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg x,
                      oclk_arg beta, oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                      oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (!op_check(&op, "alpha", &alpha, OP_SCALAR) || !op_check_batch(&op, "y", &y, 1, 0, &batch) ||
        !op_check_batched(&op, "a", &a, 2, OP_ALL_FLAGS, &batch) ||
        !op_check_batched(&op, "x", &x, 1, OCLK_CONJUGATE, &batch) ||
        !op_check_extent(&op, "x", &x, batch.rank, a.extents[batch.rank + 1], "to match the columns of 'a'") ||
        !op_check_extent(&op, "y", &y, batch.rank, a.extents[batch.rank], "to match the rows of 'a'"))
        return op_end(&op);
    product p = {alpha, a, oclk_flagged(view_with_axis(&x, x.rank), x.flags), beta, view_with_axis(&y, y.rank)};
    return check_structure(&op, &p) ? multiply(&op, p, true) : op_end(&op);
}

oclk_status oclk_syr2k(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg b,
                       oclk_arg beta, oclk_arg c, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                       oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    product p = {alpha, a, b, beta, c};
    if (check_product(&op, &p) && !(c.flags & OP_MIRRORS))
        op_refuse(&op, "argument 'c' must be flagged as a triangle, with OCLK_SYMMETRIC or OCLK_HERMITIAN");
    if (op.status)
        return op_end(&op);
    normalise(&p);
    enum { DEEP = 256 };
    return OP_RUN(&op, p.a.extents[p.a.rank - 1] >= DEEP ? "deep_syr2k" : "syr2k", op_flag(&p.c, OCLK_HERMITIAN),
                  op_flag(&p.a, OCLK_CONJUGATE), op_flag(&p.b, OCLK_CONJUGATE), p.alpha, p.a, p.b, p.beta, p.c);
}
