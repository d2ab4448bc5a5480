/* Convolutions, against im2col with OpenBLAS and against oneDNN. */
#include "tools/bench/convolution.h"

#include "tools/bench/peers.h"

#include <string.h>

/* The parameters of the standard kernel. */
enum { X, W, STRIDE, PAD, DILATION, Y, PARAMETER_COUNT };

/* A sample of the convolutions in DeepBench, by Baidu Research. */
static const convolution_shape shapes[] = {
    {700, 161, 1, 4, 32, 20, 5, 0, 2}, {341, 79, 32, 4, 32, 10, 5, 0, 2}, {480, 48, 1, 16, 16, 3, 3, 1, 1},
    {108, 108, 3, 8, 64, 3, 3, 1, 2},  {56, 56, 64, 8, 64, 3, 3, 1, 1},   {7, 7, 2048, 8, 512, 1, 1, 3, 2},
    {224, 224, 3, 1, 64, 7, 7, 3, 2},  {28, 28, 192, 1, 32, 5, 5, 2, 1},  {7, 7, 512, 1, 512, 3, 3, 1, 1},
};

typedef struct im2col_peer {
    const convolution *job;
    fortran_gemm sgemm;
    float *columns; /* for one image */
} im2col_peer;

/* What one tap of the filter sees along an output row. `row` is NULL in the padding; `first` is the first column. */
static void unfold_row(const convolution *job, const float *row, int first, float *to)
{
    int stride = job->shape.stride, width = job->output_width;
    int begin = first < 0 ? (stride - 1 - first) / stride : 0, end = (job->shape.width - first + stride - 1) / stride;
    end = end < width ? end : width;
    if (!row || end <= begin) {
        memset(to, 0, (size_t)width * sizeof *to);
        return;
    }
    for (int j = 0; j < begin; j++)
        to[j] = 0;
    if (stride == 1)
        memcpy(to + begin, row + first + begin, (size_t)(end - begin) * sizeof *to);
    else
        for (int j = begin; j < end; j++)
            to[j] = row[first + j * stride];
    for (int j = end; j < width; j++)
        to[j] = 0;
}

static void unfold_image(const convolution *job, const float *image, float *to)
{
    const convolution_shape *shape = &job->shape;
    for (ptrdiff_t channel = 0; channel < shape->channels; channel++) {
        for (int r = 0; r < shape->filter_height; r++) {
            for (int s = 0; s < shape->filter_width; s++) {
                for (int i = 0; i < job->output_height; i++, to += job->output_width) {
                    int at = i * shape->stride + r - shape->pad;
                    bool is_inside = at >= 0 && at < shape->height;
                    unfold_row(job, is_inside ? image + (channel * shape->height + at) * shape->width : NULL,
                               s - shape->pad, to);
                }
            }
        }
    }
}

static int depth_of(const convolution_shape *shape)
{
    return shape->channels * shape->filter_height * shape->filter_width;
}

static double run_im2col(void *self)
{
    const im2col_peer *peer = self;
    const convolution *job = peer->job;
    const convolution_shape *shape = &job->shape;
    const int pixels = job->output_height * job->output_width, depth = depth_of(shape);
    const float one = 1, zero = 0;
    double start = seconds_now();
    for (ptrdiff_t image = 0; image < shape->batch; image++) {
        unfold_image(job, job->input + image * shape->channels * shape->height * shape->width, peer->columns);
        peer->sgemm("N", "N", &pixels, &shape->filters, &depth, &one, peer->columns, &pixels, job->weights, &depth,
                    &zero, job->output + image * shape->filters * pixels, &pixels);
    }
    return seconds_now() - start;
}

static contender im2col_contender(bench *b, const convolution *job)
{
    im2col_peer *peer = arena_new(b->call->pool, im2col_peer);
    *peer = (im2col_peer){
        job, (fortran_gemm)peer_find(b, PEER_OPENBLAS, "sgemm_"),
        arena_array(b->call->pool, float, depth_of(&job->shape) * job->output_height * job->output_width)};
    return (contender){"im2col", peer->sgemm ? run_im2col : NULL, peer, .spins = true};
}

typedef struct convolution_case {
    const convolution_shape *shape;
    contender (*make_peer)(bench *b, const convolution *job);
} convolution_case;

static void against_peer(bench *b, const void *data)
{
    const convolution_case *chosen = data;
    const convolution_shape *shape = chosen->shape;
    convolution job = {*shape, (shape->width + 2 * shape->pad - shape->filter_width) / shape->stride + 1,
                       .output_height = (shape->height + 2 * shape->pad - shape->filter_height) / shape->stride + 1};
    const problem *p = bench_problem(
        b, "conv2d",
        arena_format(b->call->pool, "B=%d C=%d H=%d W=%d F=%d R=%d S=%d P=%d Q=%d stride=%d pad=%d dilation=1",
                     shape->batch, shape->channels, shape->height, shape->width, shape->filters, shape->filter_height,
                     shape->filter_width, job.output_height, job.output_width, shape->stride, shape->pad));
    double flops = 2.0 * depth_of(shape) * shape->batch * shape->filters * job.output_height * job.output_width;
    if (bench_race_rival(b, p, flops))
        return;
    job.input = p->arrays[X].data;
    job.weights = p->arrays[W].data;
    job.output = arena_alloc(b->call->pool, p->arrays[Y].bytes, 1);
    contender peer = chosen->make_peer(b, &job);
    if (!peer.run)
        return;
    peer.work = flops;
    const reference *expected = bench_reference(b, p);
    race r = bench_start_race(b, bench_session(b, p), expected, peer.work, 0);
    peer.run(peer.self);
    bench_check(b, expected, peer.name, (void *[PARAMETER_COUNT]){[Y] = job.output});
    r.peers[0] = peer;
    bench_race(b, &r);
}

static void each_shape(bench *b, contender (*make_peer)(bench *b, const convolution *job))
{
    for (const convolution_shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++)
        bench_case(b,
                   arena_format(b->call->pool, "%dx%dx%dx%d %dx%dx%d/%d", shape->batch, shape->channels, shape->height,
                                shape->width, shape->filters, shape->filter_height, shape->filter_width, shape->stride),
                   against_peer, &(convolution_case){shape, make_peer});
}

static void run_convolution(bench *b)
{
    each_shape(b, im2col_contender);
}

static void run_onednn(bench *b)
{
    each_shape(b, onednn_contender);
}

const suite convolution_suite = {"convolution", "DeepBench's convolutions, against im2col with OpenBLAS",
                                 run_convolution, 1.2, .is_paired = true};
const suite onednn_suite = {"onednn", "the same convolutions, against oneDNN on the same layout", run_onednn, 0.7,
                            .is_paired = false};
