/* A child process, and a socket to talk to it through. A text crosses as its length, then its characters. */
#ifndef OCLK_TOOLS_CHANNEL_H
#define OCLK_TOOLS_CHANNEL_H

#include "base/arena.h"

#include <sys/types.h>

/* The child's descriptor for its end. */
enum { CHILD_CHANNEL = 3 };

/* The child has a process group of its own, which Ctrl-C does not reach, and its standard output goes to standard
 * error, which keeps a driver's chatter out of the results. Returns 0, or an errno value with `*process` 0. */
int channel_spawn(const char *program, const char *const *words, pid_t *process, int *channel);

/* False if the other end has gone. */
bool channel_send(int channel, const void *bytes, size_t length);
bool channel_send_text(int channel, const void *bytes, size_t length);
bool channel_receive(int channel, void *bytes, size_t length);
/* NULL if the other end has gone. A NUL follows the text. `length` may be NULL. */
char *channel_receive_text(arena *pool, int channel, size_t *length);

#endif
