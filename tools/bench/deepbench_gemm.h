/* A sample of the GEMM shapes in DeepBench, by Baidu Research: m, n, k, and the transpositions of A and B.
 * C is m by n, and column-major. */
#ifndef OCLK_TOOLS_BENCH_DEEPBENCH_GEMM_H
#define OCLK_TOOLS_BENCH_DEEPBENCH_GEMM_H

static const struct {
    int m, n, k;
    const char *transposes;
} deepbench_gemms[] = {
    {1760, 16, 1760, "NN"},   {1760, 128, 1760, "NN"}, {1760, 7000, 1760, "NN"}, {2048, 64, 2048, "NN"},
    {4096, 32, 4096, "NN"},   {2560, 64, 2560, "TN"},  {3072, 128, 1024, "TN"},  {7680, 16, 2560, "TN"},
    {35, 8457, 1760, "NN"},   {35, 8457, 2048, "TN"},  {5124, 9124, 2560, "NN"}, {1760, 7133, 1760, "NT"},
    {3072, 7435, 1024, "NT"}, {512, 16, 512, "NT"},    {1024, 700, 512, "TN"},   {512, 8, 500000, "NN"},
    {5124, 700, 2048, "NN"},  {35, 700, 2048, "NN"},   {7680, 1, 2560, "NN"},    {3072, 4, 1024, "NN"},
    {512, 1, 500000, "NN"},   {512, 2, 512, "NN"},     {64, 1, 1216, "NN"},      {128, 1500, 1280, "NN"},
    {3072, 1500, 128, "NN"},  {176, 1500, 1408, "NN"}, {4224, 1, 128, "NN"},
};

#endif
