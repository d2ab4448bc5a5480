/* The kernels that a context keeps for the calls of <oclk/ops.h>. Each keeps the context alive, so the cache is cleared
 * when the caller's own reference to the context ends. */
#ifndef OCLK_RUNTIME_KERNEL_CACHE_H
#define OCLK_RUNTIME_KERNEL_CACHE_H

#include "base/os.h"
#include "runtime/binary_cache.h"
#include "runtime/runtime.h"

enum { CACHED_KERNELS = 256 };

typedef struct kernel_cache {
    os_mutex lock;
    struct cached_kernel {
        digest key;
        oclk_kernel *kernel;
    } places[CACHED_KERNELS]; /* the most recently used first */
    int count;
} kernel_cache;

typedef oclk_status kernel_maker(oclk_context *context, const void *data, oclk_kernel **result, oclk_error *error);

void kernel_cache_open(kernel_cache *cache);
void kernel_cache_close(kernel_cache *cache);
/* Gives the kernel that has this key, made now if need be. The caller releases it. */
oclk_status kernel_cache_find(oclk_context *context, digest key, kernel_maker *make, const void *data,
                              oclk_kernel **result, oclk_error *error);

#endif
