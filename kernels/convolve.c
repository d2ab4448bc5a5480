/* Convolution, its gradients and pooling in <oclk/ops.h>: checks the geometry that they share, and picks a kernel. */
#include "kernels/op.h"

#include <inttypes.h>
#include <string.h>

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

/* The three arrays of a convolution, each under the name that the call gives it. */
typedef struct convolution {
    const char *x_name, *w_name, *y_name;
    oclk_arg x, w, y;
    oclk_convolve_options options;
    int spatial;
} convolution;

static void check_channels(op_call *op, const convolution *c)
{
    int64_t groups = c->options.groups, channels = c->x.extents[CHANNEL], filters = c->w.extents[0];
    if (channels % groups || filters % groups)
        op_refuse(op,
                  "the %" PRId64 " channels of '%s' and the %" PRId64 " filters of '%s' must each divide into %" PRId64
                  " groups",
                  channels, c->x_name, filters, c->w_name, groups);
    op_check_extent(op, c->w_name, &c->w, CHANNEL, channels / groups, "for the channels in a group");
    op_check_extent(op, c->y_name, &c->y, CHANNEL, filters, "for the filters");
}

static void check_spatial(op_call *op, const convolution *c, int k)
{
    const oclk_convolve_options *options = &c->options;
    int axis = FIRST_SPATIAL + k;
    int64_t padded = c->x.extents[axis] + 2 * options->padding[k] + options->extra_padding[k];
    int64_t span;
    if (c->w.extents[axis] == 0)
        op_refuse(op, "axis %d of argument '%s' is empty", axis, c->w_name);
    else if (__builtin_mul_overflow(options->dilation[k], c->w.extents[axis] - 1, &span) || span >= padded)
        op_check_extent(op, c->y_name, &c->y, axis, 0, "since the dilated window is longer than the padded input");
    else
        op_check_extent(op, c->y_name, &c->y, axis, (padded - span - 1) / options->stride[k] + 1,
                        "for this window, stride, padding and dilation");
}

/* All but what rests on `w`. */
static bool check_images(op_call *op, convolution *c, const oclk_convolve_options *options)
{
    op->status = options_read(&c->options, sizeof c->options, options, "oclk_convolve_options", op->error);
    if (!op_check(op, c->x_name, &c->x, OP_ANY_RANK))
        return false;
    c->spatial = c->x.rank - FIRST_SPATIAL;
    if (c->spatial < 1 || c->spatial > MAX_SPATIAL)
        return op_refuse(op, "argument '%s' has rank %d, but needs a batch, a channel and 1 to 3 spatial axes",
                         c->x_name, (int)c->x.rank);
    return op_check(op, c->y_name, &c->y, c->x.rank) && complete_options(op, &c->options, c->spatial) &&
           op_check_extent(op, c->y_name, &c->y, BATCH, c->x.extents[BATCH], "for the batch");
}

static bool check_convolution(op_call *op, convolution *c, const oclk_convolve_options *options)
{
    if (!check_images(op, c, options) || !op_check(op, c->w_name, &c->w, c->x.rank))
        return false;
    check_channels(op, c);
    for (int k = 0; k < c->spatial; k++)
        check_spatial(op, c, k);
    return !op->status;
}

static bool is_plain_2d(const oclk_convolve_options *options, int spatial)
{
    return spatial == 2 && options->groups == 1 && options->stride[0] == options->stride[1] &&
           options->padding[0] == options->padding[1] && options->dilation[0] == options->dilation[1];
}

static oclk_status convolve(op_call *op, const oclk_convolve_options *options, const oclk_arg *x, const oclk_arg *w,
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
    convolution c = {"x", "w", "y", x, w, .y = y};
    return check_convolution(&op, &c, options) ? convolve(&op, &c.options, &x, &w, &y) : op_end(&op);
}

static oclk_arg view_3d(const oclk_arg *array)
{
    oclk_arg view = *array;
    while (view.rank < FIRST_SPATIAL + MAX_SPATIAL)
        view = view_with_axis(&view, FIRST_SPATIAL);
    return view;
}

static oclk_arg grouped_3d(const convolution *c, const oclk_arg *array, int channels)
{
    oclk_arg view = view_3d(array);
    return view_groups(&view, channels, c->options.groups);
}

/* Runs a kernel of network.oclk, which takes `inputs`, then the steps along three axes, and then `output`. */
static oclk_status run_3d(op_call *op, const char *kernel, const convolution *c, const oclk_arg *inputs, size_t count,
                          oclk_arg output)
{
    oclk_arg args[CALLER_MOST_ARGUMENTS];
    memcpy(args, inputs, count * sizeof *args);
    for (int k = c->spatial - MAX_SPATIAL; k < c->spatial; k++) {
        args[count++] = caller_constant(k < 0 ? 1 : c->options.stride[k]);
        args[count++] = caller_constant(k < 0 ? 0 : c->options.padding[k]);
        args[count++] = caller_constant(k < 0 ? 1 : c->options.dilation[k]);
    }
    args[count++] = output;
    return op_run(op, kernel, args, count);
}

oclk_status oclk_convolve_bias(oclk_context *context, cl_command_queue queue, const oclk_convolve_options *options,
                               oclk_arg x, oclk_arg w, oclk_arg bias, oclk_arg y, cl_uint wait_count,
                               const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    convolution c = {"x", "w", "y", x, w, .y = y};
    if (!check_convolution(&op, &c, options) || !op_check(&op, "bias", &bias, 1) ||
        !op_check_extent(&op, "bias", &bias, 0, w.extents[0], "for the filters"))
        return op_end(&op);
    oclk_arg inputs[] = {grouped_3d(&c, &x, CHANNEL), grouped_3d(&c, &w, 0), view_groups(&bias, 0, c.options.groups)};
    return run_3d(&op, "biased_conv", &c, inputs, COUNT_OF(inputs), grouped_3d(&c, &y, CHANNEL));
}

oclk_status oclk_convolve_input_gradient(oclk_context *context, cl_command_queue queue,
                                         const oclk_convolve_options *options, oclk_arg dy, oclk_arg w, oclk_arg dx,
                                         cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                         oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    convolution c = {"dx", "w", "dy", dx, w, .y = dy};
    if (!check_convolution(&op, &c, options))
        return op_end(&op);
    oclk_arg inputs[] = {grouped_3d(&c, &dy, CHANNEL), grouped_3d(&c, &w, 0)};
    return run_3d(&op, "conv_input_gradient", &c, inputs, COUNT_OF(inputs), grouped_3d(&c, &dx, CHANNEL));
}

oclk_status oclk_convolve_filter_gradient(oclk_context *context, cl_command_queue queue,
                                          const oclk_convolve_options *options, oclk_arg x, oclk_arg dy, oclk_arg dw,
                                          cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                          oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    convolution c = {"x", "dw", "dy", x, dw, .y = dy};
    if (!check_convolution(&op, &c, options))
        return op_end(&op);
    oclk_arg inputs[] = {grouped_3d(&c, &x, CHANNEL), grouped_3d(&c, &dy, CHANNEL)};
    return run_3d(&op, "conv_filter_gradient", &c, inputs, COUNT_OF(inputs), grouped_3d(&c, &dw, 0));
}

static bool check_pooling(op_call *op, convolution *c, oclk_pooling pooling, const int64_t *window)
{
    if (pooling < OCLK_POOL_MAX || pooling > OCLK_POOL_AVERAGE_PADDED)
        return op_refuse(op, "'pooling' is %d, which is not an oclk_pooling", (int)pooling);
    if (!window)
        return op_refuse(op, "'window' is NULL");
    op_check_float(op, "x", &c->x);
    op_check_extent(op, "y", &c->y, CHANNEL, c->x.extents[CHANNEL], "for the channels");
    for (int k = 0; k < c->spatial && !op->status; k++) {
        check_option(op, "window", window[k], 1);
        c->w.extents[FIRST_SPATIAL + k] = op->status ? 1 : window[k];
        check_spatial(op, c, k);
    }
    return !op->status;
}

oclk_status oclk_pool(oclk_context *context, cl_command_queue queue, oclk_pooling pooling, const int64_t *window,
                      const oclk_convolve_options *options, oclk_arg x, oclk_arg y, cl_uint wait_count,
                      const cl_event *wait_list, cl_event *event, oclk_error *error)
{
    op_call op = {context, queue, wait_count, wait_list, event, error, OCLK_OK};
    convolution c = {"x", "window", "y", x, .y = y};
    if (!check_images(&op, &c, options) || !check_pooling(&op, &c, pooling, window))
        return op_end(&op);
    oclk_arg inputs[2 + MAX_SPATIAL];
    size_t count = 0;
    if (pooling != OCLK_POOL_MAX)
        inputs[count++] = caller_constant(pooling == OCLK_POOL_AVERAGE_PADDED);
    inputs[count++] = view_3d(&x);
    for (int k = c.spatial - MAX_SPATIAL; k < c.spatial; k++)
        inputs[count++] = caller_constant(k < 0 ? 1 : window[k]);
    return run_3d(&op, pooling == OCLK_POOL_MAX ? "max_pool" : "average_pool", &c, inputs, count, view_3d(&y));
}
