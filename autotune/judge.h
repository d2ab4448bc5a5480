/* What the search asks of a device. The library answers in its own process, and the command through a worker. */
#ifndef OCLK_AUTOTUNE_JUDGE_H
#define OCLK_AUTOTUNE_JUDGE_H

#include "base/error.h"

#include <stdbool.h>

enum { MAX_RACERS = 8, LARGEST_BATCH = 32 };

typedef enum trial_outcome {
    TRIAL_FINE,
    TRIAL_REFUSED, /* by the driver, which would not build or launch it */
    TRIAL_WRONG,
    TRIAL_CRASHED,
    TRIAL_HUNG,
    TRIAL_STOPPED /* the search was cancelled meanwhile */
} trial_outcome;

typedef struct timing {
    double typical; /* for comparing: the lower quartile of the rounds, with short calls batched */
    double best;    /* for reporting: the least time of one whole call */
} timing;

typedef struct race_rules {
    double seconds; /* to aim for, once the fewest rounds are done */
    int fewest_rounds;
    bool cuts_first; /* the race ends as soon as the first racer has clearly lost */
} race_rules;

/* `patience` is the seconds after which a judge that can give up does. `why` is filled unless the outcome is fine. */
typedef struct judge {
    /* Builds a setting, runs it once and checks its results. */
    trial_outcome (*admit)(void *data, const char *setting, double patience, oclk_error *why);
    /* Times settings that were admitted, turn and turn about. */
    trial_outcome (*race)(void *data, const char *const *settings, int count, race_rules rules, double patience,
                          timing *times, oclk_error *why);
    void *data;
    /* Builds settings on all cores, so that admitting them is quick, and returns once nothing is compiling. A setting
     * that is not fine here need not be admitted. May be NULL. */
    void (*build)(void *data, const char *const *settings, int count, double patience, trial_outcome *outcomes,
                  oclk_error *whys);
    int builders; /* that work at once */
} judge;

#endif
