/* The part of a plan that serves ranges of sizes: a variant for each piece of their partition, all built beforehand. */
#ifndef OCLK_RUNTIME_RANGES_H
#define OCLK_RUNTIME_RANGES_H

#include "compile/partition.h"
#include "runtime/kernel.h"

enum { MOST_RANGES = 8 };

typedef struct plan_ranges {
    oclk_range given[MOST_RANGES]; /* with the kernel's own copies of the names */
    int slots[MOST_RANGES];
    int count;
    call_set whole; /* typical at the greatest sizes */
    partition cut;
    variant **variants; /* by piece; the first is for the largest calls */
    size_t scratch_bytes;
} plan_ranges;

/* `request` has the example call, whose slots this changes. Start from zeros, and release even after a failure. */
oclk_status ranges_create(plan_ranges *ranges, arena *pool, variant_request request, const oclk_plan_options *options,
                          oclk_error *error);
void ranges_release(plan_ranges *ranges, oclk_context *context);

/* Whether a call's extent or stride on an axis may differ from the example's. */
bool ranges_free_extent(const plan_ranges *ranges, const ir_array *array, int axis);
bool ranges_free_stride(const plan_ranges *ranges, const ir_array *array, int axis);
/* The stride that an axis must have otherwise, in the caller's elements. */
int64_t ranges_stride(const plan_ranges *ranges, const ir_parameter *parameter, int axis);
/* Refuses a call outside the ranges. Otherwise it makes room for the slots of the variant that it chooses. */
oclk_status ranges_choose(const plan_ranges *ranges, call *bound, variant **chosen, oclk_error *error);

#endif
