/* The OpenCL kernel that one would write first, with a work-item for each element, as a peer. */
#ifndef OCLK_TOOLS_BENCH_NAIVE_H
#define OCLK_TOOLS_BENCH_NAIVE_H

#include "tools/bench/bench.h"

typedef struct naive_kernel {
    const char *name;
    /* A kernel named `naive`, which takes the problem's arrays and then its sizes as ints, both in order. */
    const char *source;
    size_t items[3];  /* the rest are 0 where there are fewer dimensions */
    bool needs_zeros; /* each call starts by clearing the outputs */
} naive_kernel;

/* Builds it, to run on the buffers of `s`. The outputs are cleared, so that oclk's results cannot pass for its own. */
contender naive_contender(session *s, const naive_kernel *kernel, double work);

#endif
