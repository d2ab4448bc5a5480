/* Telling users where a kernel falls to a slow path, and why, so that they need not guess from its time. */
#ifndef OCLK_SCHEDULE_SLOW_H
#define OCLK_SCHEDULE_SLOW_H

#include "ir/step/step.h"

/* Why a flat step, as it was before `family` lowered it, runs far below the device's speed: a phrase that follows
 * "line 3", then a tab, then what to write instead. NULL if it does not, or has too little work to matter. */
const char *slow_path_cause(call *c, step *work, const char *family);

#endif
