#include "tools/command/channel.h"

bool channel_send(os_file channel, const void *bytes, size_t length)
{
    return os_send(channel, bytes, length) == 0;
}

bool channel_send_text(os_file channel, const void *bytes, size_t length)
{
    return channel_send(channel, &length, sizeof length) && channel_send(channel, bytes, length);
}

bool channel_receive(os_file channel, void *bytes, size_t length)
{
    for (size_t done = 0, count; done < length; done += count)
        if (os_read(channel, (char *)bytes + done, length - done, &count) != 0 || count == 0)
            return false;
    return true;
}

char *channel_receive_text(arena *pool, os_file channel, size_t *length)
{
    size_t count;
    if (!channel_receive(channel, &count, sizeof count) || count == SIZE_MAX)
        return NULL;
    char *chars = arena_alloc(pool, count + 1, 1);
    if (length)
        *length = count;
    return channel_receive(channel, chars, count) ? chars : NULL;
}
