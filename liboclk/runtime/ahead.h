/* Making machine code ahead of a call. PoCL makes it at a kernel's first launch, once for small grids and once for
 * large ones. So the kernel is launched idle: in two dimensions, which makes a group of one work-item return at once.
 * Larger groups have no such exit, since PoCL miscompiles some branches around barriers. They are not the default on a
 * CPU. */
#ifndef OCLK_RUNTIME_AHEAD_H
#define OCLK_RUNTIME_AHEAD_H

#include "runtime/variant.h"

/* For the launches of a call with these slots, which include the list's own. With NULL, for each entry point that has
 * no code yet. It waits for the driver, on a queue of its own. Other drivers need nothing. */
oclk_status ahead_make_code(oclk_context *context, const variant *built, ir_value *slots, oclk_error *error);

#endif
