/* What the cases of the suite of stalls share. Each runs in a process of its own, with the caches that it is given. */
#ifndef OCLK_TOOLS_BENCH_STALLS_H
#define OCLK_TOOLS_BENCH_STALLS_H

#include "tools/command/command.h"

#include <oclk/oclk.h>

typedef struct stalls {
    invocation *call;
    oclk_context *context;
    cl_command_queue queue;
    const char *driver_cache;
    double late_compiles; /* by oclk or the driver, after a case has said that there should be none */
} stalls;

/* Full of zeros. It lasts until the process ends. */
cl_mem stalls_buffer(const stalls *s, int64_t floats);
/* The programs that the context has, and the files of machine code in PoCL's cache. */
int64_t stalls_count_compiles(const stalls *s);

/* A language model's kernels, planned over every length of prompt and context, and then run at many. */
void stalls_run_model(stalls *s);

#endif
