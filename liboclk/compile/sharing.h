/* Which calls share a program. A program of its own costs a call a second of the driver's time, so it gets one only
 * where that can pay:
 *
 * - A tiny call takes about as long as its launch. All of a kernel's tiny calls run one scalar program.
 * - A size is slight if padding it to whole tiles would add little to the call, because the other sizes are small. All
 *   slight sizes get one estimate, so that such calls get the same schedule.
 *
 * The choice follows from the call's class alone, never from earlier calls, so results repeat bit for bit. */
#ifndef OCLK_COMPILE_SHARING_H
#define OCLK_COMPILE_SHARING_H

#include "ir/step/request.h"

/* Gives the request the set of calls that share its list, unless it has a set or a setting, or should have a list of
 * its own. */
void sharing_apply(arena *pool, compile_request *request);

#endif
