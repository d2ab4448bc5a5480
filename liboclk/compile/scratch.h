/* Scratch arrays that are never needed at the same time share a region of the scratch buffer. This is register
 * allocation by linear scan, over launches. A region is as large as its largest array, which only a call knows. */
#ifndef OCLK_COMPILE_SCRATCH_H
#define OCLK_COMPILE_SCRATCH_H

#include "ir/step/call.h"

/* Sets the region of each of the launch list's scratch arrays, and their count. */
void scratch_share_regions(call *c);

#endif
