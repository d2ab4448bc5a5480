#include "autotune/job.h"

#include "base/deep.h"
#include "ir/array/bind.h"

#include <inttypes.h>

enum { OFFSET_PERIOD = 256 };

static void rebase(arena *pool, tune_job *job, int k)
{
    oclk_arg *arg = &job->args[k];
    oclk_error error;
    ir_interval reach;
    if (ir_bind_reach(job->definition->parameters.items[k].name, arg, &reach, &error))
        arena_fail_with(pool, &error);
    int64_t shift = reach.min / OFFSET_PERIOD * OFFSET_PERIOD;
    arg->buffer = NULL;
    arg->offset -= shift;
    job->bytes[k] = saturated_size((uint64_t)(reach.max + 1 - shift), oclk_type_size(arg->type));
}

typedef struct instantiation {
    arena *pool;
    tune_job *job;
} instantiation;

static void instantiate(void *data)
{
    arena *pool = ((instantiation *)data)->pool;
    tune_job *job = ((instantiation *)data)->job;
    job->kernel = front_instantiate(pool, job->module, job->definition, job->types);
    job->hash = ir_kernel_hash(pool, job->kernel);
}

tune_job *job_create(arena *pool, oclk_builder *module, const front_kernel *definition, const oclk_arg *args,
                     size_t count)
{
    oclk_error error;
    ir_type *types = arena_array(pool, ir_type, definition->type_parameters.count);
    if (front_bind_types(definition, args, count, types, &error))
        arena_fail_with(pool, &error);
    tune_job *job = arena_new(pool, tune_job);
    *job = (tune_job){.module = module, .definition = definition, .types = types, .count = (int)count};
    arena_call_deep(pool, instantiate, &(instantiation){pool, job});
    job->slots = arena_array(pool, ir_value, job->kernel->slot_count);
    job->args = arena_copy(pool, args, count, sizeof *args);
    job->bytes = arena_array(pool, size_t, count);
    job->data = arena_array(pool, void *, count);
    for (int k = 0; k < job->count; k++)
        if (args[k].kind == OCLK_ARG_ARRAY)
            rebase(pool, job, k);
    if (ir_bind(job->kernel, job->args, job->slots, &error))
        arena_fail_with(pool, &error);
    job->shape = shape_describe(job->kernel, job->slots, arena_alloc(pool, shape_room(job->kernel), 1));
    return job;
}

bool job_has_role(const tune_job *job, int parameter, ir_role role)
{
    const ir_array *array = job->kernel->parameters.items[parameter].array;
    return array && array->role == role;
}

const char *job_lacking_data(const tune_job *job)
{
    for (int k = 0; k < job->count; k++) {
        const ir_parameter *parameter = &job->kernel->parameters.items[k];
        if (parameter->steers && job->bytes[k] && !job->data[k] && !job_has_role(job, k, IR_ROLE_OUT) &&
            ir_type_is_integer(parameter->type))
            return parameter->name;
    }
    return NULL;
}

const char *job_title(arena *pool, const tune_job *job)
{
    text title = {.pool = pool};
    text_add(&title, job->kernel->name);
    for (int k = 0; k < job->definition->type_parameters.count; k++)
        text_format(&title, " %s=%s", job->definition->type_parameters.items[k], ir_type_name(job->types[k]));
    list_each (size, job->kernel->sizes)
        text_format(&title, " %s=%" PRId64, (*size)->name, job->slots[(*size)->slot].i);
    return text_string(&title);
}
