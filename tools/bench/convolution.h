/* A convolution of the standard kernel `conv2d`, and the peers that can run one. */
#ifndef OCLK_TOOLS_BENCH_CONVOLUTION_H
#define OCLK_TOOLS_BENCH_CONVOLUTION_H

#include "tools/bench/bench.h"

typedef struct convolution_shape {
    int width, height, channels, batch, filters, filter_width, filter_height, pad, stride;
} convolution_shape;

/* The arrays are dense, in NCHW order. */
typedef struct convolution {
    convolution_shape shape;
    int output_width, output_height;
    float *input, *weights, *output;
} convolution;

/* Its `run` is NULL if the library is not installed. */
contender onednn_contender(bench *b, const convolution *job);

#endif
