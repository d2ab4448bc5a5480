/* Finding the kernel that a KERNEL argument names. */
#ifndef OCLK_TOOLS_SOURCE_H
#define OCLK_TOOLS_SOURCE_H

#include "front/front.h"
#include "tools/command/command.h"
#include "tools/command/npy.h"

typedef struct kernel_source {
    oclk_builder *module;     /* lives until the subcommand ends */
    const char *name;         /* NULL for a bare file */
    const npy_array **loaded; /* by parameter, the files that were read to make the kernel; may be NULL */
} kernel_source;

/* Has the module released when the subcommand ends. */
kernel_source source_adopt(invocation *call, kernel_source source);
kernel_source source_open(invocation *call, const char *argument);
/* Kernel text that a program holds. */
kernel_source source_from_text(invocation *call, const char *kernel_text);
/* A bare file must hold just one kernel. */
const front_kernel *source_kernel(invocation *call, kernel_source source);

#endif
