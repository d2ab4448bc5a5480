/* Whether strided views share memory. An answer of "no" is a proof; "may" is also given when a proof takes too long. */
#ifndef OCLK_RUNTIME_OVERLAP_H
#define OCLK_RUNTIME_OVERLAP_H

#include <oclk/arg.h>
#include <stdbool.h>

/* The views have passed ir_bind() and are not empty. A `first` is the address of the view's lowest byte. */
bool view_may_overlap_itself(const oclk_arg *view);
bool views_may_overlap(const oclk_arg *a, int64_t a_first, const oclk_arg *b, int64_t b_first);

#endif
