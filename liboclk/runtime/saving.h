/* When a built program is written to the binary cache. On most drivers that is at once.
 *
 * PoCL puts in a binary only the machine code that launches have made so far, and compiles each kernel once more when
 * it is asked for one. Neither a first call nor a release should wait for that, and PoCL's own cache already spares a
 * later process the compile. So a program waits until it has run, and a release saves only as many as it can in a
 * moment.
 *
 * A folder that OCLK_CACHE_DIR names may be meant for shipping, and must be whole. What a release leaves of its
 * programs is saved as the process exits. */
#ifndef OCLK_RUNTIME_SAVING_H
#define OCLK_RUNTIME_SAVING_H

#include "runtime/program.h"

/* For a program that has just been built, with its lock held. */
void saving_begin(oclk_context *context, program *built);
/* Saves all the programs that wait and have run, or with `even_unused` all that wait. */
void saving_finish(oclk_context *context, bool even_unused);
/* Saves a few, the smallest first, and puts off the rest. */
void saving_finish_promptly(oclk_context *context);
/* Leaves a program to the process's exit, or unsaved. These two need its lock, unless it has no other user. */
void saving_put_off(oclk_context *context, program *waiting);
void saving_cancel(program *waiting);

#endif
