/* Timing from a plan to its first finished launch, which takes a new process each time. */
#ifndef OCLK_TOOLS_BENCH_STARTUP_H
#define OCLK_TOOLS_BENCH_STARTUP_H

#include "tools/bench/bench.h"

/* The program starts itself with this as its first argument, to run startup_probe. */
#define STARTUP_PROBE "--probe"
extern const command startup_probe;

#define STARTUP_SIZES "M=384 N=384 K=384 beta=0"

/* The standard `gemm` at STARTUP_SIZES, with every cache empty. */
contender startup_cold(bench *b);

#endif
