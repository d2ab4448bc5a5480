/* A job set up on a device, with buffers of its own and the results to expect: a judge in this process. It goes through
 * the public interface, in a context of its own that has no caches, so that no candidate is ever saved. */
#ifndef OCLK_AUTOTUNE_HARNESS_H
#define OCLK_AUTOTUNE_HARNESS_H

#include "autotune/job.h"
#include "autotune/judge.h"
#include "interpret/interpret.h"

typedef struct harness {
    arena pool;
    const tune_job *job;
    oclk_context *context;
    cl_command_queue queue;
    oclk_kernel *kernel;
    oclk_plan *default_plan;

    /* By parameter. */
    oclk_arg *args;
    void **inputs, **results;
    cl_mem *originals; /* of the `inout` arrays */

    bool has_inout;
    double reference_seconds;
    const reference *expected; /* NULL where the interpreter would take too long */
    void **default_results;    /* which then stand in for it */
} harness;

/* `reference_seconds` is roughly what may be spent on working out the results. Close it even if this fails. */
oclk_status harness_open(harness *opened, cl_context context, cl_device_id device, const tune_job *job,
                         double reference_seconds, oclk_error *error);
/* The same with no buffers and no results, which is enough to build settings. */
oclk_status harness_open_to_build(harness *opened, cl_context context, cl_device_id device, const tune_job *job,
                                  oclk_error *error);
void harness_close(harness *closed);
judge harness_judge(harness *opened);
/* The setting that an untuned call gets, after any stepping down. */
oclk_status harness_default(harness *opened, const char **setting, oclk_error *error);

/* For race.c. Each waits for the device. */
oclk_status harness_plan(harness *opened, const char *setting, oclk_plan **plan, oclk_error *error);
oclk_status harness_restore(harness *opened, oclk_error *error);
oclk_status harness_call(harness *opened, oclk_plan *plan, cl_mem scratch, int times, oclk_error *error);
trial_outcome harness_race(void *opened, const char *const *settings, int count, race_rules rules, double patience,
                           timing *times, oclk_error *why);

#endif
