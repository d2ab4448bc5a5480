/* The tuner's candidates run in another process, so that a driver's crash or hang costs one candidate. The worker is
 * this same program, spawned and not forked, since OpenCL does not survive a fork. It is started again when lost.
 *
 * A worker builds a batch on threads. PoCL compiles one kernel at a time in a process, so there each further core has a
 * worker that only builds, and the first finds the code in PoCL's cache. */
#ifndef OCLK_TOOLS_WORKER_H
#define OCLK_TOOLS_WORKER_H

#include "autotune/job.h"
#include "autotune/judge.h"
#include "tools/command/channel.h"
#include "tools/command/command.h"

#include <signal.h>

typedef struct worker {
    invocation *call;
    const tune_job *job;
    double reference_seconds;
    const volatile sig_atomic_t *is_cancelled;
    void (*waiting)(void *data); /* called a few times a second while it works */
    void *waiting_data;

    bool only_builds;
    LIST(struct worker) builders; /* the further workers */

    os_child child;
    bool is_starting; /* it has yet to answer the greeting */
    const char *reply_text;
} worker;

/* Starts it and so many further builders, and gives the job's default setting: NULL where building that lost the
 * worker, or was cancelled. Fails through the invocation if the job cannot be set up. The worker is ended when the
 * invocation is. */
const char *worker_begin(worker *helper, int builders);
judge worker_judge(worker *helper);

/* Both ends are one program, so structs cross as they are.  */
#define WORKER_COMMAND "tune-worker"

/* Followed by the device, the kernel's name and its source as texts; then for each parameter its oclk_arg, and its data
 * as a text, which is empty where that is to be made up. */
typedef struct worker_greeting {
    int parameter_count;
    double reference_seconds;
    bool only_builds;
} worker_greeting;

typedef enum worker_task { WORKER_DEFAULT, WORKER_BUILD, WORKER_ADMIT, WORKER_RACE } worker_task;

/* Followed by its settings as texts. */
typedef struct worker_request {
    worker_task task;
    int setting_count;
    race_rules rules;
} worker_request;

/* To the greeting and to each request. Followed by a text: the default setting, or nothing. */
typedef struct worker_reply {
    trial_outcome outcome;
    timing times[MAX_RACERS];
    oclk_error why;
} worker_reply;

#endif
