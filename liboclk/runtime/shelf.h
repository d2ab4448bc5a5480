/* The kernels that a context keeps for the calls of <oclk/ops.h>. Each keeps the context alive, so the shelf is cleared
 * when the caller's own reference to the context ends. */
#ifndef OCLK_RUNTIME_SHELF_H
#define OCLK_RUNTIME_SHELF_H

#include "base/os.h"
#include "runtime/binary_cache.h"
#include "runtime/runtime.h"

enum { SHELF_PLACES = 256 };

typedef struct kernel_shelf {
    os_mutex lock;
    struct shelf_place {
        digest key;
        oclk_kernel *kernel;
    } places[SHELF_PLACES]; /* the most recently used first */
    int count;
} kernel_shelf;

typedef oclk_status kernel_maker(oclk_context *context, const void *data, oclk_kernel **result, oclk_error *error);

void shelf_open(kernel_shelf *shelf);
void shelf_close(kernel_shelf *shelf);
/* Gives the kernel that has this key, made now if need be. The caller releases it. */
oclk_status shelf_find(oclk_context *context, digest key, kernel_maker *make, const void *data, oclk_kernel **result,
                       oclk_error *error);

#endif
