/* Messages between a process and its child, over the channel of os_spawn(). A text crosses as its length, then its
 * characters. */
#ifndef OCLK_TOOLS_CHANNEL_H
#define OCLK_TOOLS_CHANNEL_H

#include "base/arena.h"
#include "base/os.h"

/* False if the other end has gone. */
bool channel_send(os_file channel, const void *bytes, size_t length);
bool channel_send_text(os_file channel, const void *bytes, size_t length);
bool channel_receive(os_file channel, void *bytes, size_t length);
/* NULL if the other end has gone. A NUL follows the text. `length` may be NULL. */
char *channel_receive_text(arena *pool, os_file channel, size_t *length);

#endif
