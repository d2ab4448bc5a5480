/* The inside of an oclk_kernel: its instances, one for each binding of its types, and a table from each class of
 * calls to its variant. Classes that share a variant find it under a second key. */
#ifndef OCLK_RUNTIME_KERNEL_H
#define OCLK_RUNTIME_KERNEL_H

#include "runtime/variant.h"

enum { VARIANT_BUCKETS = 256 };

/* A workload records a standard kernel by its name alone, and the others with their text. */
typedef enum kernel_origin { KERNEL_OF_USER, KERNEL_STANDARD, KERNEL_CALLS_STANDARD } kernel_origin;

struct oclk_kernel {
    atomic_int references;
    oclk_context *context;
    oclk_builder *module;
    const front_kernel *definition;
    kernel_origin origin;

    /* Held while an instance or a variant is made, so that threads that want the same one wait for the first. */
    os_mutex making;
    _Atomic(instance *) instances; /* only added to */

    os_mutex lock; /* guards what follows, and is never held for long */
    struct class_entry *buckets[VARIANT_BUCKETS];
    int variant_count;
    uint64_t clock;
};

/* Checks the arguments that every way of making a kernel has. */
oclk_status kernel_check_making(const oclk_context *context, const void *origin, const char *origin_name,
                                oclk_kernel **result, oclk_error *error);
/* Makes a kernel of a finished module, and releases the module whatever the outcome. */
oclk_status kernel_adopt_module(oclk_context *context, oclk_builder *module, const char *name, oclk_kernel **result,
                                oclk_error *error);
void kernel_retain(oclk_kernel *kernel);
/* Finds or makes the instance that has a type for each type parameter. */
oclk_status kernel_instance(oclk_kernel *kernel, const ir_type *types, const instance **typed, oclk_error *error);
/* The same for the arguments' types, and binds the call to it. */
oclk_status kernel_bind(oclk_kernel *kernel, call *bound, const oclk_arg *args, size_t count, bool planning,
                        const instance **typed, oclk_error *error);
/* Finds or makes the variant for a call, which the caller then releases. `setting` may be NULL. Unless `number` is
 * NULL, the call is counted, and that gets its number among those of its class. */
oclk_status kernel_variant(oclk_kernel *kernel, const instance *typed, call *bound, const char *setting,
                           variant **result, int64_t *number, oclk_error *error);

#endif
