#include "base/deep.h"

#include <pthread.h>

enum { DEEP_STACK_BYTES = 16 << 20 };

typedef struct deep_work {
    void (*work)(void *data);
    void *data;
} deep_work;

static void *start_work(void *data)
{
    const deep_work *started = data;
    started->work(started->data);
    return NULL;
}

bool deep_call(void (*work)(void *data), void *data)
{
    deep_work wanted = {work, data};
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    bool started = pthread_attr_setstacksize(&attributes, DEEP_STACK_BYTES) == 0 &&
                   pthread_create(&thread, &attributes, start_work, &wanted) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
        pthread_join(thread, NULL);
    return started;
}

typedef struct arena_work {
    arena *pool;
    deep_work wanted;
    oclk_error *error;
    oclk_status status;
} arena_work;

static void run_in_arena(void *data)
{
    arena_work *run = data;
    run->status = arena_run(run->pool, run->wanted.work, run->wanted.data, run->error);
}

oclk_status arena_run_deep(arena *pool, void (*work)(void *data), void *data, oclk_error *error)
{
    arena_work run = {pool, {work, data}, error, OCLK_OK};
    if (!deep_call(run_in_arena, &run))
        return error_set(error, OCLK_ERROR_MEMORY, "out of host memory or threads: cannot start the compiler's thread");
    return run.status;
}

void arena_call_deep(arena *pool, void (*work)(void *data), void *data)
{
    oclk_error error;
    if (arena_run_deep(pool, work, data, &error))
        arena_fail_with(pool, &error);
}
