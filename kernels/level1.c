/* The calls of <oclk/ops.h> that follow BLAS's first level. */
#include "kernels/op.h"

/* For a call on each element of x and y, which are given as few axes as their strides allow. */
static bool check_pair(op_call *op, oclk_arg *x, oclk_arg *y)
{
    oclk_arg batch;
    if (!op_check_batch(op, "y", y, 1, 0, &batch) || !op_check_batched(op, "x", x, 1, 0, &batch) ||
        !op_check_extent(op, "y", y, batch.rank, x->extents[batch.rank], "to match 'x'"))
        return false;
    view_set pair = views_begin(x, y, NULL);
    views_append(&pair, view_all_axes(x), 1);
    *x = pair.to[0];
    *y = pair.to[1];
    return true;
}

/* So that a real factor does not bring in 0 times an infinity. */
static oclk_arg as_reals(const oclk_arg *x)
{
    return view_is_complex(x) && x->rank < OCLK_MAX_RANK ? view_parts(x) : *x;
}

oclk_status oclk_axpy(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg x, oclk_arg y,
                      cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!op_check(&op, "alpha", &alpha, OP_SCALAR) || !check_pair(&op, &x, &y))
        return op_end(&op);
    if (op_is_zero(&alpha))
        x.extents[0] = y.extents[0] = 0;
    return OP_RUN(&op, "axpy", alpha, x, y);
}

oclk_status oclk_scal(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg x, cl_uint wait_count,
                      const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (!op_check(&op, "alpha", &alpha, OP_SCALAR) || !op_check(&op, "x", &x, OP_ANY_RANK))
        return op_end(&op);
    if (!view_is_complex(&alpha))
        x = as_reals(&x);
    return OP_RUN(&op, "scal", alpha, view_flattened(&x));
}

oclk_status oclk_swap(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg y, cl_uint wait_count,
                      const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (check_pair(&op, &x, &y) && x.type == y.type)
        x.type = y.type = view_type_to_move(x.type);
    return OP_RUN(&op, "swap", x, y);
}

oclk_status oclk_dot(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg y, oclk_arg r,
                     cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    bool x_leads = x.rank >= y.rank;
    if (!op_check_batch(&op, x_leads ? "x" : "y", x_leads ? &x : &y, 1, OCLK_CONJUGATE, &batch) ||
        !op_check_batched(&op, x_leads ? "y" : "x", x_leads ? &y : &x, 1, OCLK_CONJUGATE, &batch) ||
        !op_check_results(&op, "r", &r, &batch))
        return op_end(&op);
    bool is_wider = oclk_type_size(r.type) > oclk_type_size(x.type) && view_is_complex(&r) == view_is_complex(&x) &&
                    ir_type_is_float((ir_type)r.type) == ir_type_is_float((ir_type)x.type);
    if (r.type != x.type && !is_wider)
        op_refuse(&op, "argument 'r' is of type %s, but needs that of 'x', %s, or a wider one of its kind",
                  ir_type_name((ir_type)r.type), ir_type_name((ir_type)x.type));
    bool conjugates = view_is_complex(&x) && (x.flags || y.flags);
    if (!batch.rank && !is_wider && !conjugates)
        return OP_RUN(&op, "dot", x, y, r);
    return OP_RUN(&op, "batched_dot", caller_constant(conjugates && x.flags), caller_constant(conjugates && y.flags), x,
                  y, r);
}

/* For a call that folds the real and imaginary parts of each vector alike. */
static bool check_parts(op_call *op, oclk_arg *x, oclk_arg *r)
{
    oclk_arg batch;
    if (!op_check_batch(op, "x", x, 1, 0, &batch) || !op_check_results(op, "r", r, &batch))
        return false;
    *x = as_reals(x);
    return op_check_float(op, "x", x);
}

oclk_status oclk_nrm2(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg r, cl_uint wait_count,
                      const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    check_parts(&op, &x, &r);
    return OP_RUN(&op, r.rank ? "batched_nrm2" : "nrm2", x, r);
}

oclk_status oclk_asum(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg r, cl_uint wait_count,
                      const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    check_parts(&op, &x, &r);
    return OP_RUN(&op, "asum", x, r);
}

oclk_status oclk_iamax(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg r, cl_uint wait_count,
                       const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (op_check_batch(&op, "x", &x, 1, 0, &batch) && op_check_inexact(&op, "x", &x) &&
        op_check_results(&op, "r", &r, &batch) && op_check_index(&op, "r", &r) &&
        oclk_type_size(r.type) == sizeof(int32_t) && x.extents[batch.rank] > INT32_MAX)
        op_refuse(&op, "argument 'r' needs 64 bits for the positions of 'x'");
    return OP_RUN(&op, "iamax", x, r);
}

/* An array of coefficients has one for each member of the batch, or one for all. */
static bool check_coefficient(op_call *op, const char *name, oclk_arg *arg, const oclk_arg *batch)
{
    return batch->rank ? op_check_batched(op, name, arg, 0, 0, batch) : op_check_results(op, name, arg, batch);
}

oclk_status oclk_rot(oclk_context *context, cl_command_queue queue, oclk_arg c, oclk_arg s, oclk_arg x, oclk_arg y,
                     cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (!op_check_batch(&op, "x", &x, 1, 0, &batch) || !op_check(&op, "y", &y, x.rank) ||
        !op_check_inexact(&op, "x", &x))
        return op_end(&op);
    if (view_is_complex(&c) || (view_is_complex(&s) && !view_is_complex(&x)))
        op_refuse(&op, "argument '%s' must be real", view_is_complex(&c) ? "c" : "s");
    if (c.kind == OCLK_ARG_ARRAY) {
        check_coefficient(&op, "c", &c, &batch);
        check_coefficient(&op, "s", &s, &batch);
        return OP_RUN(&op, "batched_rot", c, s, x, y);
    }
    if (!view_is_complex(&s) && x.type == y.type) {
        x = as_reals(&x);
        y = as_reals(&y);
    }
    check_pair(&op, &x, &y);
    return OP_RUN(&op, "rot", c, s, x, y);
}

/* For a call on each element of its first array. */
static bool check_elements(op_call *op, const char *const *names, oclk_arg *args, int count, oclk_arg *batch)
{
    op_check_batch(op, names[0], &args[0], 0, 0, batch);
    for (int k = 1; k < count; k++)
        op_check_results(op, names[k], &args[k], batch);
    return !op->status;
}

oclk_status oclk_rotg(oclk_context *context, cl_command_queue queue, oclk_arg a, oclk_arg b, oclk_arg c, oclk_arg s,
                      cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch, args[] = {a, b, c, s};
    if (check_elements(&op, (const char *[]){"a", "b", "c", "s"}, args, COUNT_OF(args), &batch) &&
        op_check_inexact(&op, "a", &a))
        op_check_float(&op, "c", &c);
    return op_run(&op, view_is_complex(&a) ? "complex_rotg" : "rotg", args, COUNT_OF(args));
}

oclk_status oclk_rotm(oclk_context *context, cl_command_queue queue, oclk_arg h, oclk_arg x, oclk_arg y,
                      cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch;
    if (op_check_batch(&op, "x", &x, 1, 0, &batch) && op_check(&op, "y", &y, x.rank) && op_check_float(&op, "x", &x))
        op_check_batched(&op, "h", &h, 1, 0, &batch);
    return OP_RUN(&op, "rotm", h, x, y);
}

oclk_status oclk_rotmg(oclk_context *context, cl_command_queue queue, oclk_arg d1, oclk_arg d2, oclk_arg x, oclk_arg y,
                       oclk_arg h, cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_arg batch, args[] = {d1, d2, x, y, h};
    if (check_elements(&op, (const char *[]){"d1", "d2", "x", "y"}, args, COUNT_OF(args) - 1, &batch) &&
        op_check_float(&op, "d1", &d1))
        op_check(&op, "h", &h, batch.rank + 1);
    return op_run(&op, "rotmg", args, COUNT_OF(args));
}
