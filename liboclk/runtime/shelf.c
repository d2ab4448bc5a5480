#include "runtime/shelf.h"

#include "runtime/kernel.h"

#include <string.h>

void shelf_open(kernel_shelf *shelf)
{
    *shelf = (kernel_shelf){.lock = OS_MUTEX_INITIALIZER};
}

void shelf_close(kernel_shelf *shelf)
{
    while (shelf->count)
        oclk_kernel_release(shelf->places[--shelf->count].kernel);
    os_mutex_destroy(&shelf->lock);
}

/* Making a kernel only parses it, so the lock is held meanwhile, and threads that start together share one. */
oclk_status shelf_find(oclk_context *context, digest key, kernel_maker *make, const void *data, oclk_kernel **result,
                       oclk_error *error)
{
    kernel_shelf *shelf = &context->shelf;
    oclk_kernel *evicted = NULL;
    oclk_status status = OCLK_OK;
    os_mutex_lock(&shelf->lock);
    int at = 0;
    while (at < shelf->count && !XXH128_isEqual(shelf->places[at].key, key))
        at++;
    if (at < shelf->count)
        *result = shelf->places[at].kernel;
    else
        status = make(context, data, result, error);
    if (!status) {
        if (at == SHELF_PLACES)
            evicted = shelf->places[--at].kernel;
        else if (at == shelf->count)
            shelf->count++;
        memmove(&shelf->places[1], &shelf->places[0], (size_t)at * sizeof *shelf->places);
        shelf->places[0] = (struct shelf_place){key, *result};
        kernel_retain(*result);
    }
    os_mutex_unlock(&shelf->lock);
    oclk_kernel_release(evicted);
    return status;
}
