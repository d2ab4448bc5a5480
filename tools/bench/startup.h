/* Timing from a plan to its first finished launch, which takes a new process each time. */
#ifndef OCLK_TOOLS_BENCH_STARTUP_H
#define OCLK_TOOLS_BENCH_STARTUP_H

#include "tools/bench/bench.h"

/* The program starts itself with this as its first argument, to run startup_probe. */
#define STARTUP_PROBE "--probe"
extern const command startup_probe;

/* Likewise for the suite of stalls. */
#define STALLS_PROBE "--stalls-probe"
extern const command stalls_probe;

/* A folder that is removed when the invocation ends. */
const char *empty_folder(invocation *call);
/* Runs a program, and reads numbers from the line that it prints. */
void spawn_for_numbers(invocation *call, char *const *words, double *numbers, int count);

#define STARTUP_SIZES "M=384 N=384 K=384 beta=0"

/* The standard `gemm` at STARTUP_SIZES, with every cache empty. */
contender startup_cold(bench *b);

#endif
