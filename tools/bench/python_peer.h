/* A peer that peers.py runs, in a process of its own, which times its own calls. */
#ifndef OCLK_TOOLS_BENCH_PYTHON_PEER_H
#define OCLK_TOOLS_BENCH_PYTHON_PEER_H

#include "tools/bench/bench.h"

/* Gives the problem's input arrays to the peer from `package`, with `detail` to say what it computes. The contender
 * has no name if Python or the package is missing. The process ends with the case. */
contender python_contender(bench *b, const problem *p, const char *package, const char *detail, double work);
/* Makes a call, and returns what it gives for the problem's last parameter. */
void *python_result(const contender *peer);

#endif
