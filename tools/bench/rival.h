/* The rival is another build of oclk, which --against names. It runs the same kernels on the same buffers and queue. */
#ifndef OCLK_TOOLS_BENCH_RIVAL_H
#define OCLK_TOOLS_BENCH_RIVAL_H

#include "tools/command/session.h"

#define RIVAL_NAME "the other build"

typedef struct rival rival;
typedef struct rival_session rival_session;

/* Loads the shared library, and gives it a context with these flags on the device of `beside`. */
const rival *rival_open(invocation *call, const char *path, const oclk_context *beside, uint64_t flags);
/* The rival's kernel for the problem of `s`. It is released when that session's invocation ends. */
rival_session *rival_share(const rival *other, session *s);
void rival_plan(rival_session *r, const char *setting);
/* Makes one call, with the plan or without, and does not wait. */
void rival_enqueue(rival_session *r, bool is_planned);
/* As session_call(), for a contender. */
double rival_call(void *r);

#endif
