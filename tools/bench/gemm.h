/* Matrix products, for any suite that has some. */
#ifndef OCLK_TOOLS_BENCH_GEMM_H
#define OCLK_TOOLS_BENCH_GEMM_H

#include "tools/bench/bench.h"

typedef struct gemm_case {
    int m, n, k;
    const char *transposes; /* "NN" to "TT": whether A, then B, is in the other order than C */
    bool is_column_major;
    ir_type type; /* f32, f64, c64 or c128 */
    double target;
} gemm_case;

const char *gemm_case_name(arena *pool, const gemm_case *shape);
/* For bench_case(): races the standard `gemm` against OpenBLAS and BLIS. */
void gemm_against_blas(bench *b, const void *shape);

#endif
