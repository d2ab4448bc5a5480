/* The benchmark's results: a table printed as they arrive, and the same as JSON. */
#ifndef OCLK_TOOLS_BENCH_REPORT_H
#define OCLK_TOOLS_BENCH_REPORT_H

#include "tools/bench/bench.h"

typedef struct report report;

typedef struct race_result {
    int peer_count;
    double seconds, peer_seconds[MOST_PEERS]; /* medians */
    double ratio;                             /* to the fastest peer */
    double untuned_ratio;                     /* 0 without --tuned */
} race_result;

/* With `as_json` the table goes to standard error, and report_finish() prints the JSON. */
report *report_create(invocation *call, const char *device, bool as_json);
void report_start_suite(report *out, const suite *started);
void report_race(report *out, const char *name, const race *r, const race_result *result);
/* `target` is for the geometric mean of the suite's ratios; 0 for none. */
void report_end_suite(report *out, double target);
void report_finish(report *out);

#endif
