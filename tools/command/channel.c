#include "tools/command/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

extern char **environ;

int channel_spawn(const char *program, const char *const *words, pid_t *process, int *channel)
{
    int ends[2];
    *process = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return errno;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], CHILD_CHANNEL);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child;
    int cause = posix_spawnp(&child, program, &actions, &attributes, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    if (cause) {
        close(ends[0]);
        return cause;
    }
    *process = child;
    *channel = ends[0];
    return 0;
}

bool channel_send(int channel, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = send(channel, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool channel_send_text(int channel, const void *bytes, size_t length)
{
    return channel_send(channel, &length, sizeof length) && channel_send(channel, bytes, length);
}

bool channel_receive(int channel, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = recv(channel, (char *)bytes + done, length - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

char *channel_receive_text(arena *pool, int channel, size_t *length)
{
    size_t count;
    if (!channel_receive(channel, &count, sizeof count) || count == SIZE_MAX)
        return NULL;
    char *chars = arena_alloc(pool, count + 1, 1);
    if (length)
        *length = count;
    return channel_receive(channel, chars, count) ? chars : NULL;
}
