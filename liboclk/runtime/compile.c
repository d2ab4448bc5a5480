/* Compiling for a context: what a call's list depends on besides its request. */
#include "compile/model.h"
#include "compile/sharing.h"
#include "runtime/context.h"
#include "runtime/matrix_check.h"

/* The model's own noise, from sampling. */
static const double model_resolution = 1.05;

static const launch_list *compile_checked(oclk_context *context, arena *pool, compile_request request)
{
    ir_target *target = arena_copy(pool, request.target, 1, sizeof *target);
    request.target = target;
    target->failed_matrix_types |= context->failed_matrix_types;
    const launch_list *list = compile_kernel(pool, &request);
    if (!matrix_check_refuses(context, list->source))
        return list;
    text *texts[] = {request.tile_ir, request.group_ir, request.explanation, request.steps, request.slow_paths};
    for (int k = 0; k < COUNT_OF(texts); k++)
        if (texts[k])
            *texts[k] = (text){.pool = texts[k]->pool};
    if (request.stages)
        request.stages->count = 0;
    return compile_checked(context, pool, request);
}

static void refuse_if_slower(oclk_context *context, arena *pool, const compile_request *request,
                             const launch_list *borrowed)
{
    compile_request plain = {request->kernel, request->slots, request->target, .aligned = request->aligned,
                             .calls = request->calls};
    const launch_list *standard = compile_checked(context, pool, plain);
    if (model_cycles(pool, request, borrowed, request->slots) >
        model_resolution * model_cycles(pool, request, standard, request->slots))
        arena_fail(pool, OCLK_ERROR_SETTING, "setting: it was tuned at other sizes, and looks slower than the default");
}

const launch_list *context_compile(oclk_context *context, arena *pool, compile_request request)
{
    if (!context_specializes(context))
        sharing_apply(pool, &request);
    if (!context)
        return compile_kernel(pool, &request);
    const launch_list *list = compile_checked(context, pool, request);
    if (request.is_borrowed)
        refuse_if_slower(context, pool, &request, list);
    return list;
}
