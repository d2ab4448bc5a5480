/* What `oclk explain` says of a launch: its stages, how each buffer is accessed, and its largest inner loop. */
#ifndef OCLK_LOWER_EXPLAIN_H
#define OCLK_LOWER_EXPLAIN_H

#include "lower/launch.h"

typedef struct access_survey access_survey;

/* Before the passes. */
void explain_launch(const launch *l);
/* After passes_prepare(): lowering makes most patterns look alike. */
access_survey *explain_survey(const launch *l);
/* After passes_finish(). */
void explain_accesses(const launch *l, const access_survey *asked);

#endif
