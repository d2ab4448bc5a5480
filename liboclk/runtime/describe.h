/* The texts of `oclk emit` and `oclk explain`, for the command and for oclk_kernel_describe(). All fail through `pool`.
 */
#ifndef OCLK_RUNTIME_DESCRIBE_H
#define OCLK_RUNTIME_DESCRIBE_H

#include "runtime/runtime.h"

#include <oclk/inspect.h>

/* `context` is NULL where request.target is a built-in one. `title` names the call. The request's texts are set here.
 */
const char *describe_call(arena *pool, oclk_context *context, compile_request request, const char *title,
                          oclk_text_kind kind);
/* One line on where the call falls to a slow path, and why. NULL if it does not, or does not compile; this alone does
 * not fail. */
const char *describe_slow_path(arena *pool, oclk_context *context, compile_request request);
/* Such as "gemm T=f32 M=4 K=5 N=6". */
const char *describe_title(arena *pool, const front_kernel *definition, const ir_type *types, const ir_kernel *kernel,
                           const ir_value *slots);
/* The names of the built-in targets, with spaces between them. */
const char *describe_targets(arena *pool);

/* What `oclk explain` opens with. */
void summary_write(text *out, const compile_request *request, const launch_list *list);
/* For each assignment of the kernel, in the order of the text, the source line whose launches do its work. That is its
 * own unless it was fused, and 0 if it does no work. */
int *summary_host_lines(arena *pool, const ir_kernel *kernel, const launch_list *list);

#endif
