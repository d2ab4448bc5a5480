/* Lists of calls to tune or compile: from a file, whose format is in docs/tuning.md, or the standard set. */
#ifndef OCLK_TOOLS_WORKLOAD_H
#define OCLK_TOOLS_WORKLOAD_H

#include "autotune/job.h"
#include "tools/command/problem.h"

#include <jansson.h>

/* One class of calls. */
typedef struct workload_item {
    const json_t *call; /* the costliest call of the class */
    const char *place;  /* FILE:LINE */
    const char *title;
    uint64_t key;
    double cost, call_cost; /* rough seconds, of all its calls and of that one, the same on every machine */
    bool is_tuned;
} workload_item;
typedef LIST(workload_item) workload;

/* What calls are merged by: their class, or being the same in all but their count. */
typedef enum workload_merging { WORKLOAD_CLASSES, WORKLOAD_CALLS } workload_merging;

/* The costliest first. `path` is NULL for the standard set. The context tells which have been tuned. */
workload workload_open(invocation *call, oclk_context *context, const char *path, workload_merging merging);
/* Keeps every `count`th item, from the one at `first`. */
void workload_shard(workload *items, int first, int count);

tune_job *workload_job(invocation *call, const workload_item *item);
/* The same with no data. */
tune_job *workload_outline(invocation *call, const workload_item *item);
/* The setting and the ranges of the plan that the call was made through, if it has any. */
oclk_plan_options workload_plan_options(invocation *call, const workload_item *item);
tune_job *problem_job(invocation *call, const problem *p);

#endif
