/* What the command, the tuner and the tests may know of the run-time beyond the public interface. */
#ifndef OCLK_RUNTIME_RUNTIME_H
#define OCLK_RUNTIME_RUNTIME_H

#include "compile/compile.h"
#include "front/front.h"

#include <oclk/oclk.h>

enum { DEVICE_NAME_SIZE = 256 };

typedef struct device_facts {
    char name[DEVICE_NAME_SIZE], driver_version[DEVICE_NAME_SIZE];
    char platform_name[DEVICE_NAME_SIZE], platform_version[DEVICE_NAME_SIZE];
    uint64_t memory_bytes, largest_buffer_bytes;
    ir_target target;
    const char *sub_group_options; /* for the build of a program that uses them */
    bool compiles_at_launch; /* makes machine code at a kernel's first launch, one kernel at a time, as PoCL does */
    const char *lack;        /* something that oclk needs and the device does not have; else NULL */
} device_facts;

oclk_status device_describe(cl_device_id device, device_facts *facts, oclk_error *error);
/* Reports that an OpenCL call gave `code`; the format says what was being done. Returns the status. */
oclk_status error_set_opencl(oclk_error *error, cl_int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* All of these are borrowed from the handle. */
const device_facts *context_facts(const oclk_context *context);
const ir_target *context_target(const oclk_context *context);
oclk_context *kernel_context(const oclk_kernel *kernel);
const oclk_builder *kernel_module(const oclk_kernel *kernel);
const front_kernel *kernel_definition(const oclk_kernel *kernel);
const ir_kernel *plan_kernel(const oclk_plan *plan);
const launch_list *plan_launch_list(const oclk_plan *plan);

/* Has the driver make now any machine code that it would leave to the plan's first call. */
oclk_status plan_make_code(oclk_plan *plan, oclk_error *error);

/* As compile_kernel(), but as a call would: a small one shares its list, a neighbour's setting fails if the cost model
 * prefers the default, and matrix instructions are used only if the device passes their self-check.
 * `context` is NULL for a built-in target. */
const launch_list *context_compile(oclk_context *context, arena *pool, compile_request request);

/* Has `observe` called after each launch that the context enqueues, with an event that it borrows. NULL ends that. No
 * call may be in progress. */
typedef void (*launch_observer)(const launch_step *launch, cl_event event, void *data);
void context_observe_launches(oclk_context *context, launch_observer observe, void *data);

/* "default", "tuned" or "given". */
const char *origin_name(oclk_origin origin);

typedef struct context_counts {
    int64_t lists_compiled;  /* calls of compile_kernel() */
    int64_t programs_built;  /* from source */
    int64_t programs_loaded; /* from the binary cache */
    int64_t scratch_buffers_made;
} context_counts;

/* What the context has done since it was made. */
context_counts context_count(oclk_context *context);

#endif
