#include "runtime/ahead.h"

enum { LARGE_GRID = 65535, SMALL_CODE = 1, LARGE_CODE = 2 };

typedef struct idler {
    oclk_context *context;
    program *code;
    ir_value *slots;
    cl_command_queue queue; /* made at the first need */
} idler;

/* With the program's lock held. */
static cl_int launch_idle(idler *idle, const launch_step *step, int kind)
{
    program_entry *entry = &idle->code->entries[step->entry];
    cl_int code = CL_SUCCESS;
    if (!idle->queue)
        idle->queue = clCreateCommandQueue(idle->context->opencl, idle->context->device, 0, &code);
    const uint64_t zero = 0;
    cl_uint position = 0;
    entry->known_scalars = 0;
    for (int k = 0; k < step->buffers.count && code == CL_SUCCESS; k++)
        code = clSetKernelArg(entry->kernel, position++, sizeof(cl_mem), NULL);
    for (int k = 0; k < step->scalars.count && code == CL_SUCCESS; k++)
        code = clSetKernelArg(entry->kernel, position++, (size_t)ir_type_bytes(step->scalars.items[k].type), &zero);
    size_t items[] = {kind == LARGE_CODE ? LARGE_GRID + 1 : LARGE_GRID - 1, 1}, group[] = {1, 1};
    idle->code->unsaved = idle->code->can_be_saved; /* again, for the new code */
    bool is_first = idle->code->unsaved && !entry->first_launch;
    if (code == CL_SUCCESS)
        code = clEnqueueNDRangeKernel(idle->queue, entry->kernel, 2, NULL, items, group, 0, NULL,
                                      is_first ? &entry->first_launch : NULL);
    entry->code_made |= code == CL_SUCCESS ? kind : 0;
    return code;
}

static cl_int make_for_launch(idler *idle, const launch_step *step)
{
    int64_t groups = idle->slots ? ir_formula_run(step->groups, idle->slots).i : 1;
    if (step->group_size != 1 || groups <= 0)
        return CL_SUCCESS;
    int kind = groups < LARGE_GRID ? SMALL_CODE : LARGE_CODE;
    os_mutex_lock(&idle->code->lock);
    int made = idle->code->entries[step->entry].code_made;
    cl_int code = (idle->slots ? made & kind : made) ? CL_SUCCESS : launch_idle(idle, step, kind);
    os_mutex_unlock(&idle->code->lock);
    return code;
}

/* A repeat's launches are largest or smallest in its first or last round, as a rule. Inner repeats follow the outer. */
static cl_int make_for_steps(idler *idle, const launch_steps *steps, bool in_last_round)
{
    cl_int code = CL_SUCCESS;
    for (const launch_step *step = steps->items;
         steps->count && step < steps->items + steps->count && code == CL_SUCCESS; step++) {
        if (step->is_repeat && idle->slots)
            idle->slots[step->index_slot].u =
                ir_formula_run(in_last_round ? step->hi : step->lo, idle->slots).u - in_last_round;
        code = step->is_repeat ? make_for_steps(idle, &step->body, in_last_round) : make_for_launch(idle, step);
    }
    return code;
}

oclk_status ahead_make_code(oclk_context *context, const variant *built, ir_value *slots, oclk_error *error)
{
    if (!context->facts.compiles_at_launch || context->facts.target.is_gpu || !built->code)
        return OCLK_OK;
    idler idle = {context, built->code, slots, NULL};
    cl_int code = make_for_steps(&idle, &built->list.steps, false);
    if (code == CL_SUCCESS)
        code = make_for_steps(&idle, &built->list.steps, true);
    if (idle.queue) {
        cl_int finished = clFinish(idle.queue);
        code = code == CL_SUCCESS ? finished : code;
        clReleaseCommandQueue(idle.queue);
    }
    return code == CL_SUCCESS ? OCLK_OK : error_set_opencl(error, code, "making a program's machine code");
}
