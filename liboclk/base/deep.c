#include "base/deep.h"

#include "base/os.h"

enum { DEEP_STACK_BYTES = 16 << 20, ENOUGH_STACK_BYTES = 7 << 20 };

bool deep_call(void (*work)(void *data), void *data)
{
    if (os_stack_room() < ENOUGH_STACK_BYTES)
        return os_call_on_threads(work, data, 1, DEEP_STACK_BYTES) > 0;
    work(data);
    return true;
}

void deep_call_on_cores(void (*work)(void *data), void *data, int most)
{
    os_call_on_threads(work, data, most < os_core_count() ? most : os_core_count(), DEEP_STACK_BYTES);
}

typedef struct arena_work {
    arena *pool;
    void (*work)(void *data);
    void *data;
    oclk_error *error;
    oclk_status status;
} arena_work;

static void run_in_arena(void *data)
{
    arena_work *run = data;
    run->status = arena_run(run->pool, run->work, run->data, run->error);
}

oclk_status arena_run_deep(arena *pool, void (*work)(void *data), void *data, oclk_error *error)
{
    arena_work run = {pool, work, data, error, OCLK_OK};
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
