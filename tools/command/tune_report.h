/* What `oclk tune` shows: progress on standard error, and results on standard output. */
#ifndef OCLK_TOOLS_TUNE_REPORT_H
#define OCLK_TOOLS_TUNE_REPORT_H

#include "autotune/search.h"

#include <jansson.h>

/* A bar that is redrawn on a terminal, and a line for each candidate elsewhere. */
typedef struct progress_meter {
    bool is_terminal;
    double start, budget;
    int candidates;
    double best_seconds, default_seconds;
} progress_meter;

progress_meter meter_begin(const char *title, double start, double budget);
void meter_redraw(void *meter);
void meter_note(progress_meter *meter, const oclk_tune_progress *progress);
void meter_end(void *meter);

/* `file` is NULL where the result was not stored. */
void tune_report_print(const char *title, const search_result *result, double elapsed, const char *file);
json_t *tune_report_json(const char *kernel, const char *title, const search_result *result, double elapsed,
                         const char *file);

#endif
