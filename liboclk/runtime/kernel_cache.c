#include "runtime/kernel_cache.h"

#include "runtime/kernel.h"

#include <string.h>

void kernel_cache_open(kernel_cache *cache)
{
    *cache = (kernel_cache){.lock = OS_MUTEX_INITIALIZER};
}

void kernel_cache_close(kernel_cache *cache)
{
    while (cache->count)
        oclk_kernel_release(cache->places[--cache->count].kernel);
    os_mutex_destroy(&cache->lock);
}

/* Making a kernel only parses it, so the lock is held meanwhile, and threads that start together share one. */
oclk_status kernel_cache_find(oclk_context *context, digest key, kernel_maker *make, const void *data,
                              oclk_kernel **result, oclk_error *error)
{
    kernel_cache *cache = &context->kernels;
    oclk_kernel *evicted = NULL;
    oclk_status status = OCLK_OK;
    os_mutex_lock(&cache->lock);
    int at = 0;
    while (at < cache->count && !XXH128_isEqual(cache->places[at].key, key))
        at++;
    if (at < cache->count)
        *result = cache->places[at].kernel;
    else
        status = make(context, data, result, error);
    if (!status) {
        if (at == CACHED_KERNELS)
            evicted = cache->places[--at].kernel;
        else if (at == cache->count)
            cache->count++;
        memmove(&cache->places[1], &cache->places[0], (size_t)at * sizeof *cache->places);
        cache->places[0] = (struct cached_kernel){key, *result};
        kernel_retain(*result);
    }
    os_mutex_unlock(&cache->lock);
    oclk_kernel_release(evicted);
    return status;
}
