/* oclk_attention(): sorts the heads into groups, and compiles the masks in. */
#include "kernels/op.h"

#include <inttypes.h>
#include <math.h>

/* Counted from the last axis. */
enum { FEATURES = 1, TOKENS, HEADS };

static void check_like(op_call *op, const char *name, const oclk_arg *arg, int from_end, const oclk_arg *model,
                       int model_from_end, const char *why)
{
    op_check_extent(op, name, arg, arg->rank - from_end, model->extents[model->rank - model_from_end], why);
}

static bool check_shapes(op_call *op, oclk_arg *q, oclk_arg *k, oclk_arg *v, oclk_arg *bias, const oclk_arg *y)
{
    oclk_arg batch;
    if (!op_check_batch(op, "y", y, HEADS, 0, &batch) || !op_check_float(op, "y", y) ||
        !op_check_batched(op, "q", q, HEADS, 0, &batch) || !op_check_batched(op, "k", k, HEADS, 0, &batch) ||
        !op_check_batched(op, "v", v, HEADS, 0, &batch) ||
        (bias && !op_check_batched(op, "bias", bias, HEADS, 0, &batch)))
        return false;
    if (y->rank == OCLK_MAX_RANK)
        op_refuse(op, "a batch has at most %d axes here", OCLK_MAX_RANK - HEADS - 1);
    int64_t heads = q->extents[batch.rank], groups = k->extents[batch.rank];
    if (groups ? heads % groups : heads)
        op_refuse(op, "the %" PRId64 " heads of 'q' must divide among the %" PRId64 " of 'k'", heads, groups);
    check_like(op, "y", y, HEADS, q, HEADS, "for the heads of 'q'");
    check_like(op, "y", y, TOKENS, q, TOKENS, "for the queries");
    check_like(op, "y", y, FEATURES, v, FEATURES, "to match 'v'");
    check_like(op, "k", k, FEATURES, q, FEATURES, "to match 'q'");
    check_like(op, "v", v, TOKENS, k, TOKENS, "for the keys");
    if (bias) {
        check_like(op, "bias", bias, HEADS, q, HEADS, "for the heads of 'q'");
        check_like(op, "bias", bias, TOKENS, q, TOKENS, "for the queries");
        check_like(op, "bias", bias, FEATURES, k, TOKENS, "for the keys");
    }
    return !op->status;
}

oclk_status oclk_attention(oclk_context *context, cl_command_queue queue, const oclk_attention_options *options,
                           oclk_arg q, oclk_arg k, oclk_arg v, oclk_arg y, cl_uint wait_count,
                           const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_attention_options chosen;
    op.status = options_read(&chosen, sizeof chosen, options, "oclk_attention_options", error);
    if (op.status)
        return op_end(&op);
    oclk_arg bias = chosen.bias ? *chosen.bias : (oclk_arg){0};
    if (chosen.window < 0)
        op_refuse(&op, "the option 'window' is negative");
    if (!check_shapes(&op, &q, &k, &v, chosen.bias ? &bias : NULL, &y))
        return op_end(&op);
    int heads = y.rank - HEADS;
    int64_t keys = k.extents[y.rank - TOKENS], features = q.extents[y.rank - FEATURES];
    if (!chosen.bias) {
        bias = q;
        bias.extents[y.rank - TOKENS] = 0;
        bias.extents[y.rank - FEATURES] = keys;
    }
    double scale = chosen.scale != 0 ? chosen.scale : 1 / sqrt((double)(features ? features : 1));
    int64_t groups = k.extents[heads];
    return OP_RUN(&op, "attention", caller_constant(chosen.causal != 0),
                  caller_constant(chosen.window < IR_MAX_EXTENT ? chosen.window : 0),
                  caller_constant(chosen.bias != NULL), oclk_f64(scale), view_groups(&q, heads, groups), k, v,
                  view_groups(&bias, heads, groups), view_groups(&y, heads, groups));
}
