/* The search for a job's fastest setting. It fails through the space's arena. */
#ifndef OCLK_AUTOTUNE_SEARCH_H
#define OCLK_AUTOTUNE_SEARCH_H

#include "autotune/judge.h"
#include "autotune/space.h"
#include "ir/group/layout.h"

#include <oclk/tune.h>

enum { MAX_NEIGHBOURS = 3, DEFAULT_BUDGET_SECONDS = 60 };
/* Of the budget, for working out the results to expect. */
#define REFERENCE_SHARE 0.15

typedef struct candidate_trial {
    const point *at;
    trial_outcome outcome;
    const char *failure; /* NULL if the outcome is fine */
    double cost;         /* its time as a multiple of the first that worked, through a chain of races */
    double seconds;
} candidate_trial;

typedef struct search_request {
    space settings;
    judge referee;
    double start, budget; /* on seconds_now() */
    const char *default_setting;
    bool keeps_to_moves; /* tries no overrides, which start from the real defaults whatever `default_setting` is */

    /* From the cache. */
    const char *stored;                         /* the setting of the job's own class, or NULL */
    const char *tried;                          /* by a search of it that was stopped, or NULL */
    const char *neighbours[MAX_NEIGHBOURS + 1]; /* ended by NULL */

    int (*progress)(const oclk_tune_progress *progress, void *data);
    void *progress_data;
} search_request;

typedef struct search_result {
    const char *setting; /* NULL if the search was stopped before it knew anything worth storing */
    double seconds, default_seconds, speed_up; /* the last two are 0 if the default failed */
    double layout_seconds[LAYOUT_COUNT];       /* with the other keys at their defaults; 0 where not measured */
    bool has_layouts;
    LIST(candidate_trial *) trials;
    int hopeless; /* settings that the cost model dropped */
    bool was_stopped;
    const char *tried; /* for resuming */
} search_result;

/* Fails if no setting works. */
search_result search_run(const search_request *request);

#endif
