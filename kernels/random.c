/* oclk_random(), over the kernels of random.oclk. */
#include "kernels/op.h"

#include <math.h>

static bool check_scalar(op_call *op, const char *name, const oclk_arg *scalar)
{
    if (op_check(op, name, scalar, OP_SCALAR) && (view_is_complex(scalar) || !isfinite(op_part(scalar, 0))))
        op_refuse(op, "argument '%s' must be real and finite", name);
    return !op->status;
}

oclk_status oclk_random(oclk_context *context, cl_command_queue queue, oclk_distribution distribution, uint64_t seed,
                        uint64_t first, oclk_arg a, oclk_arg b, oclk_arg y, cl_uint wait_count,
                        const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    if (distribution != OCLK_UNIFORM && distribution != OCLK_NORMAL)
        op_refuse(&op, "'distribution' is %d, which is not an oclk_distribution", (int)distribution);
    if (!check_scalar(&op, "a", &a) || !check_scalar(&op, "b", &b) || !op_check(&op, "y", &y, OP_ANY_RANK))
        return op_end(&op);
    y = view_flattened(&y);
    if (view_is_complex(&y) && y.rank < OCLK_MAX_RANK) {
        y = view_parts(&y);
        y = view_flattened(&y);
    }
    bool is_integer = ir_type_is_integer(ir_load_type((ir_type)y.type));
    if (distribution == OCLK_NORMAL || !is_integer)
        op_check_float(&op, "y", &y);
    if (distribution == OCLK_NORMAL ? op_part(&b, 0) < 0 : op_part(&b, 0) < op_part(&a, 0))
        op_refuse(&op, distribution == OCLK_NORMAL ? "the deviation 'b' is negative"
                                                   : "the bound 'b' is below the bound 'a'");
    while (y.rank < OCLK_MAX_RANK)
        y = view_with_axis(&y, 0);
    return OP_RUN(&op,
                  distribution == OCLK_NORMAL ? "random_normal"
                  : is_integer                ? "random_integers"
                                              : "random_uniform",
                  oclk_scalar(OCLK_U64, &seed), oclk_scalar(OCLK_U64, &first), a, b, y);
}
