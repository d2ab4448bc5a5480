/* A hand-written SGEMM, whose compile time is the yardstick for oclk's. */
#ifndef OCLK_TOOLS_BENCH_BASELINE_H
#define OCLK_TOOLS_BENCH_BASELINE_H

#include "tools/command/session.h"

/* Builds it, and runs it to the end on the row-major buffers of a session of the standard `gemm`, with beta = 0. */
void baseline_build_and_run(session *s);

#endif
