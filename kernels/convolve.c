/* oclk_convolve(): checks the geometry, and picks the kernel of convolve.oclk that has it. */
#include "kernels/op.h"

#include <inttypes.h>

enum { BATCH, CHANNEL, FIRST_SPATIAL, MAX_SPATIAL = 3 };

static void check_option(op_call *op, const char *name, int64_t value, int64_t least)
{
    if (value < least || value > INT32_MAX)
        op_refuse(op, "the option '%s' has the value %" PRId64 ", outside %" PRId64 " to %d", name, value, least,
                  INT32_MAX);
}

static bool complete_options(op_call *op, oclk_convolve_options *options, int spatial)
{
    options->groups += !options->groups;
    check_option(op, "groups", options->groups, 1);
    for (int k = 0; k < spatial && !op->status; k++) {
        options->stride[k] += !options->stride[k];
        options->dilation[k] += !options->dilation[k];
        check_option(op, "stride", options->stride[k], 1);
        check_option(op, "dilation", options->dilation[k], 1);
        check_option(op, "padding", options->padding[k], 0);
        check_option(op, "extra_padding", options->extra_padding[k], -INT32_MAX);
    }
    return !op->status;
}

static void check_channels(op_call *op, int64_t groups, const oclk_arg *x, const oclk_arg *w, const oclk_arg *y)
{
    if (x->extents[CHANNEL] % groups || w->extents[0] % groups)
        op_refuse(op,
                  "the %" PRId64 " channels of 'x' and the %" PRId64 " filters of 'w' must each divide into %" PRId64
                  " groups",
                  x->extents[CHANNEL], w->extents[0], groups);
    op_check_extent(op, "w", w, CHANNEL, x->extents[CHANNEL] / groups, "for the channels in a group of 'x'");
    op_check_extent(op, "y", y, BATCH, x->extents[BATCH], "for the batch of 'x'");
    op_check_extent(op, "y", y, CHANNEL, w->extents[0], "for the filters of 'w'");
}

static void check_spatial(op_call *op, const oclk_convolve_options *options, int k, const oclk_arg *x,
                          const oclk_arg *w, const oclk_arg *y)
{
    int axis = FIRST_SPATIAL + k;
    int64_t padded = x->extents[axis] + 2 * options->padding[k] + options->extra_padding[k];
    int64_t span;
    if (w->extents[axis] == 0)
        op_refuse(op, "axis %d of argument 'w' is empty", axis);
    else if (__builtin_mul_overflow(options->dilation[k], w->extents[axis] - 1, &span) || span >= padded)
        op_check_extent(op, "y", y, axis, 0, "since the dilated filter is longer than the padded 'x'");
    else
        op_check_extent(op, "y", y, axis, (padded - span - 1) / options->stride[k] + 1,
                        "for this filter, stride, padding and dilation");
}

/* Splits one axis in two, the first of which is the group. */
static oclk_arg view_groups(const oclk_arg *array, int split, int64_t groups)
{
    oclk_arg view = view_start(array);
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t extent = array->extents[axis] / (axis == split ? groups : 1), group_stride;
        /* A product can overflow only where it is never used: with one group, or no elements. */
        if (axis == split)
            view_add_axis(&view, groups,
                          __builtin_mul_overflow(extent, array->strides[axis], &group_stride) ? 0 : group_stride);
        view_add_axis(&view, extent, array->strides[axis]);
    }
    return view;
}

static bool is_plain_2d(const oclk_convolve_options *options, int spatial)
{
    return spatial == 2 && options->groups == 1 && options->stride[0] == options->stride[1] &&
           options->padding[0] == options->padding[1] && options->dilation[0] == options->dilation[1];
}

static oclk_status run(op_call *op, const oclk_convolve_options *options, const oclk_arg *x, const oclk_arg *w,
                       const oclk_arg *y)
{
    static const char *const grouped[] = {"grouped_conv1d", "grouped_conv2d", "grouped_conv3d"};
    int spatial = x->rank - FIRST_SPATIAL;
    bool is_plain = is_plain_2d(options, spatial);
    oclk_arg args[3 + 3 * MAX_SPATIAL];
    size_t count = 0;
    args[count++] = is_plain ? *x : view_groups(x, CHANNEL, options->groups);
    args[count++] = is_plain ? *w : view_groups(w, 0, options->groups);
    for (int k = 0; k < (is_plain ? 1 : spatial); k++) {
        args[count++] = oclk_i64(options->stride[k]);
        args[count++] = oclk_i64(options->padding[k]);
        args[count++] = oclk_i64(options->dilation[k]);
    }
    args[count++] = is_plain ? *y : view_groups(y, CHANNEL, options->groups);
    return op_run(op, is_plain ? "conv2d" : grouped[spatial - 1], args, count);
}

oclk_status oclk_convolve(oclk_context *context, cl_command_queue queue, const oclk_convolve_options *options,
                          oclk_arg x, oclk_arg w, oclk_arg y, cl_uint wait_count, const cl_event *wait_list,
                          cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    oclk_convolve_options chosen;
    op.status = options_read(&chosen, sizeof chosen, options, "oclk_convolve_options", error);
    if (!op_check(&op, "x", &x, OP_ANY_RANK))
        return op_end(&op);
    int spatial = x.rank - FIRST_SPATIAL;
    if (spatial < 1 || spatial > MAX_SPATIAL) {
        op_refuse(&op, "argument 'x' has rank %d, but needs a batch, a channel and 1 to 3 spatial axes", (int)x.rank);
        return op_end(&op);
    }
    if (!op_check(&op, "w", &w, x.rank) || !op_check(&op, "y", &y, x.rank) || !complete_options(&op, &chosen, spatial))
        return op_end(&op);
    check_channels(&op, chosen.groups, &x, &w, &y);
    for (int k = 0; k < spatial; k++)
        check_spatial(&op, &chosen, k, &x, &w, &y);
    return op.status ? op_end(&op) : run(&op, &chosen, &x, &w, &y);
}
