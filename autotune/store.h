/* Between a search and the setting cache. */
#ifndef OCLK_AUTOTUNE_STORE_H
#define OCLK_AUTOTUNE_STORE_H

#include "autotune/search.h"
#include "runtime/settings_file.h"

/* Fills in what the request takes from the cache. */
void store_recall(oclk_context *context, search_request *request);
/* Whether a search of the job's class has been finished and stored. */
bool store_has_finished(oclk_context *context, const tune_job *job);

/* A cache file with the result as its one entry, for the caller to release. Fails through `pool`. */
json_t *store_describe(arena *pool, const oclk_context *context, const tune_job *job, const search_result *result);
/* Gives such a file's entries to the context, and merges them into the context's own file if it has one. */
oclk_status store_keep(oclk_context *context, const json_t *file, merge_report *report, oclk_error *error);

#endif
