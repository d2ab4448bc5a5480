#include "tools/bench/python_peer.h"

#include "tools/command/channel.h"

#include <stdlib.h>

typedef struct python_peer {
    arena *pool;
    const char *package;
    size_t result_bytes;
    os_child child;
} python_peer;

static void demand(const python_peer *peer, bool was_heard)
{
    if (!was_heard)
        arena_fail(peer->pool, OCLK_ERROR_INTERNAL, "the peer from %s stopped", peer->package);
}

static void ask(const python_peer *peer, char request, void *answer, size_t bytes)
{
    demand(peer, channel_send(peer->child.channel, &request, 1) && channel_receive(peer->child.channel, answer, bytes));
}

static double run_python(void *self)
{
    double seconds;
    ask(self, 'r', &seconds, sizeof seconds);
    return seconds;
}

void *python_result(const contender *peer)
{
    const python_peer *python = peer->self;
    void *result = arena_alloc(python->pool, python->result_bytes, 1);
    run_python(peer->self);
    ask(python, 'o', result, python->result_bytes);
    return result;
}

static void stop(void *data)
{
    os_stop(&((python_peer *)data)->child, NULL, 0);
}

static void send_inputs(const python_peer *peer, const problem *p)
{
    for (const npy_array *array = p->arrays; array < p->arrays + p->count - 1; array++) {
        size_t size;
        const char *header = npy_header(peer->pool, array, &size);
        demand(peer, channel_send(peer->child.channel, header, size) &&
                         channel_send(peer->child.channel, array->data, array->bytes));
    }
}

/* Debian's packages are installed for the system's Python, which need not be first on the path. */
const char *bench_python(void)
{
    return getenv("PYTHON") ? getenv("PYTHON") : "/usr/bin/python3";
}

contender python_contender(bench *b, const problem *p, const char *package, const char *detail, double work)
{
    arena *pool = b->call->pool;
    const char *python = bench_python();
    const char *words[] = {python, BENCH_FOLDER "/peers.py", package, detail, arena_format(pool, "%d", p->count - 1),
                           NULL};
    python_peer *peer = arena_new(pool, python_peer);
    *peer = (python_peer){pool, package, .result_bytes = p->arrays[p->count - 1].bytes};
    char is_installed = 0;
    if (os_spawn(words, false, &peer->child) == 0) {
        command_defer(b->call, stop, peer);
        demand(peer, channel_receive(peer->child.channel, &is_installed, 1));
    }
    if (!is_installed) {
        bench_note(b, "%s has no %s (on Debian: python3-%s); PYTHON names another", python, package, package);
        return (contender){0};
    }
    send_inputs(peer, p);
    return (contender){package, run_python, peer, work, .spins = true};
}
