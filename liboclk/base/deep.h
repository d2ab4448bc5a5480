/* The parser, the compiler, the interpreter and a driver's compiler recurse over expressions, which may be 2,000
 * operations deep. A caller's thread may have as little as 128 KiB of stack, and then they run on a thread of their own
 * while the caller waits. */
#ifndef OCLK_BASE_DEEP_H
#define OCLK_BASE_DEEP_H

#include "base/arena.h"

/* Calls work(data) on a large stack. Returns false, without calling it, if no thread can be started. */
bool deep_call(void (*work)(void *data), void *data);
/* The same on a thread for each core, or on `most` if that is fewer, or on none if none can be started. */
void deep_call_on_cores(void (*work)(void *data), void *data, int most);
/* arena_run() on a large stack. */
oclk_status arena_run_deep(arena *pool, void (*work)(void *data), void *data, oclk_error *error);
/* The same from inside an arena_run() on `pool`, to which a failure is passed on. */
void arena_call_deep(arena *pool, void (*work)(void *data), void *data);

#endif
