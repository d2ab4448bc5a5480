/* Feeding a long repeat to the device in batches, so that the call neither waits nor holds every round's commands.
 *
 * The caller's queue gets the first batch, and then a marker that waits for a user event. A thread plays the rest on a
 * queue of its own, a batch or two ahead of the device, and then completes that event. Between batches it reads the
 * gates of the repeats that it is in, and leaves those that have ended. */
#ifndef OCLK_RUNTIME_FEED_H
#define OCLK_RUNTIME_FEED_H

#include "runtime/play.h"

/* Takes over from where `playing` has stopped, and keeps all that it needs alive. A later failure shows as a negative
 * status of the chain's last event. */
oclk_status feed_rest(const player *playing);

#endif
