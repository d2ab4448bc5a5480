/* The order of the passes. */
#include "passes/passes.h"

static void check(const group_kernel *kernel, const pass_options *options)
{
    if (options->validate)
        group_validate(kernel, OCLK_ERROR_INTERNAL);
}

void passes_prepare(group_kernel *kernel, const pass_options *options)
{
    if (kernel->hand_written)
        group_validate(kernel, OCLK_ERROR_SOURCE);
    else
        check(kernel, options);
    pass_bind_width(kernel);
    check(kernel, options);
    pass_lower_collectives(kernel, options->target);
    check(kernel, options);
    pass_place_barriers(kernel);
    check(kernel, options);
    pass_lay_out_stages(kernel);
    check(kernel, options);
    /* Facts can make a count of trips constant, and what they remove need not be copied. */
    pass_simplify(kernel);
    check(kernel, options);
    if (pass_unroll(kernel)) {
        check(kernel, options);
        pass_simplify(kernel);
    }
    check(kernel, options);
}

void passes_finish(group_kernel *kernel, const pass_options *options)
{
    pass_interleave(kernel, options);
    check(kernel, options);
    pass_lower_accesses(kernel, options);
    check(kernel, options);
    pass_coalesce(kernel, options);
    check(kernel, options);
    pass_pack_words(kernel);
    check(kernel, options);
}

void passes_run(group_kernel *kernel, const pass_options *options)
{
    passes_prepare(kernel, options);
    passes_finish(kernel, options);
}
