/* A launch list made ready to be played again and again, by any number of threads. */
#ifndef OCLK_RUNTIME_SCRIPT_H
#define OCLK_RUNTIME_SCRIPT_H

#include "runtime/call.h"
#include "runtime/memo.h"

typedef struct script_step {
    const launch_step *step;
    memo values;              /* of a launch: its scalars, then its groups. The program's lock guards it */
    struct script_step *body; /* of a repeat */
} script_step;

typedef struct script {
    const launch_list *list;
    script_step *steps;
    bool *scratch_varies; /* from round to round */
    os_mutex lock;        /* guards what follows */
    memo guards, preferences, scratch;
    int64_t *regions; /* of scratch: their sizes and then their offsets, while they are laid out */
} script;

/* Fails through `pool`. Start from {.lock = OS_MUTEX_INITIALIZER}. */
void script_prepare(script *made, arena *pool, const launch_list *list);
/* The call has room for the list's slots. */
bool script_serves(script *ready, const call *bound);
/* Whether it is also the list that the call would get for itself. */
bool script_suits(script *ready, const call *bound);
/* The bytes of scratch that a call needs. Puts the offset of each part in its slot. With no context, no size is
 * refused. */
oclk_status script_lay_out_scratch(script *ready, call *bound, const oclk_context *context, size_t *bytes,
                                   oclk_error *error);

enum { SCRATCH_ALIGNMENT = 256 };

#endif
