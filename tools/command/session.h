/* A problem on a device, through the public interface. Every function but the last fails through the invocation. */
#ifndef OCLK_TOOLS_SESSION_H
#define OCLK_TOOLS_SESSION_H

#include "tools/command/problem.h"

#include <oclk/oclk.h>

typedef struct session {
    invocation *call;
    const problem *p;
    oclk_context *context;
    cl_command_queue queue;
    bool owns_device;
    oclk_kernel *kernel;
    oclk_plan *plan;
    oclk_arg *args; /* the problem's, with buffers */
} session;

/* The device that --device names, with no problem on it. It is released when the subcommand ends. */
oclk_context *session_open_context(invocation *call);
/* Opens the device that --device names, and uploads the inputs. All is released when the subcommand ends. */
session *session_open(invocation *call, const problem *p);
/* The same on a device that is open, and stays so. */
session *session_share(invocation *call, const problem *p, oclk_context *context, cl_command_queue queue);
/* Makes the plan, or replaces it. `setting` may be NULL. */
void session_plan(session *s, const char *setting);
/* Makes a whole call and waits for it. Returns the seconds that took. */
double session_call(session *s);
typedef struct best_call {
    double seconds;
    int calls; /* that it was the best of */
} best_call;
/* The least time of warm calls, each on restored inputs, in a fifth of a second or in up to three for slow ones. */
best_call session_best_call(session *s);
/* Uploads the `inout` arrays again. */
void session_restore(session *s);
/* For each parameter that is an output, its contents. */
void **session_download(session *s);
/* Releases it early. */
void session_close(session *s);

#endif
