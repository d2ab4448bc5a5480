/* Matrix products, for any suite that has some. */
#ifndef OCLK_TOOLS_BENCH_GEMM_H
#define OCLK_TOOLS_BENCH_GEMM_H

#include "tools/bench/bench.h"

typedef struct gemm_case {
    int m, n, k;
    const char *transposes; /* "NN" to "TT": whether A, then B, is in the other order than C */
    bool is_column_major;
    ir_type type;
    double target;
} gemm_case;

/* The parameters of the standard kernel. */
enum { GEMM_ALPHA, GEMM_A, GEMM_B, GEMM_BETA, GEMM_C, GEMM_PARAMETERS };

/* A call as BLAS sees it. That is column-major, so a row-major C is computed as its transpose, with A and B swapped. */
typedef struct blas_call {
    char transposes[2];
    int m, n, k;
    int operands[2], leading[2];
} blas_call;

const char *gemm_case_name(arena *pool, const gemm_case *shape);
problem *gemm_problem(bench *b, const gemm_case *shape);
double gemm_flops(const gemm_case *shape);
blas_call gemm_as_blas_call(const gemm_case *shape);
/* For bench_case(): races the standard `gemm` against OpenBLAS and BLIS. */
void gemm_against_blas(bench *b, const void *shape);
void gemm_against_cublas(bench *b, const void *shape);

#endif
