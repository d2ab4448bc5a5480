/* What OpenCL's embedded profile adds to an error bound: some of its functions are less exact, and its f32 arithmetic
 * may round towards zero. Each function here takes the full profile's estimate, and returns it as it is unless `device`
 * has the embedded profile. `device` may be NULL. */
#ifndef OCLK_INTERPRET_EMBEDDED_H
#define OCLK_INTERPRET_EMBEDDED_H

#include "interpret/tally.h"
#include "target/target.h"

/* These follow estimate_cast(), estimate_apply() and tally_result(). */
estimate embedded_cast(const ir_target *device, ir_type from, ir_type to, estimate x, estimate result);
estimate embedded_apply(const ir_target *device, const ir_node *node, const estimate *args, bool regrouped,
                        estimate result);
estimate embedded_tally(const ir_target *device, const tally *gathered, const ir_node *join, bool unblocked,
                        estimate result);

#endif
