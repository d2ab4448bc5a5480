/* Building programs, or loading them from the binary cache. When one is saved is in saving.h. */
#include "runtime/program.h"

#include "base/deep.h"
#include "emit/emit.h"
#include "runtime/context.h"
#include "runtime/saving.h"

#include <stdlib.h>
#include <string.h>

enum { IDLE_PROGRAMS_KEPT = 32 };

void programs_open(program_table *table)
{
    *table = (program_table){.lock = OS_MUTEX_INITIALIZER};
}

static void unbuild(program *emptied)
{
    saving_cancel(emptied);
    for (int k = 0; k < emptied->entry_count; k++) {
        if (emptied->entries[k].kernel)
            clReleaseKernel(emptied->entries[k].kernel);
        free(emptied->entries[k].scalars);
    }
    free(emptied->entries);
    if (emptied->built)
        clReleaseProgram(emptied->built);
    emptied->built = NULL;
    emptied->entries = NULL;
    emptied->entry_count = 0;
}

static void destroy(oclk_context *context, program *destroyed)
{
    saving_put_off(context, destroyed);
    unbuild(destroyed);
    os_mutex_destroy(&destroyed->lock);
    free(destroyed);
}

void programs_close(oclk_context *context)
{
    saving_finish_promptly(context);
    for (program *next, *each = context->programs.first; each; each = next) {
        next = each->next;
        destroy(context, each);
    }
    os_mutex_destroy(&context->programs.lock);
}

static int count_scalars(const launch_steps *steps, int entry)
{
    int most = 0;
    list_each (each, *steps) {
        const launch_step *step = each;
        int count = step->is_repeat        ? count_scalars(&step->body, entry)
                    : step->entry == entry ? step->scalars.count
                                           : 0;
        most = count > most ? count : most;
    }
    return most;
}

static oclk_status make_entries(oclk_context *context, program *made, const launch_list *list, oclk_error *error)
{
    made->entries = calloc((size_t)list->entries.count + 1, sizeof *made->entries);
    if (!made->entries)
        return error_memory(error);
    made->entry_count = list->entries.count;
    for (int k = 0; k < made->entry_count; k++) {
        program_entry *entry = &made->entries[k];
        entry->scalars = calloc((size_t)count_scalars(&list->steps, k) + 1, sizeof *entry->scalars);
        if (!entry->scalars)
            return error_memory(error);
        cl_int code;
        entry->kernel = clCreateKernel(made->built, list->entries.items[k], &code);
        if (code == CL_SUCCESS)
            code = clGetKernelWorkGroupInfo(entry->kernel, context->device, CL_KERNEL_WORK_GROUP_SIZE,
                                            sizeof entry->group_limit, &entry->group_limit, NULL);
        if (code == CL_SUCCESS)
            code = clGetKernelWorkGroupInfo(entry->kernel, context->device, CL_KERNEL_LOCAL_MEM_SIZE,
                                            sizeof entry->local_bytes, &entry->local_bytes, NULL);
        if (code != CL_SUCCESS)
            return error_set_opencl(error, code, "making the OpenCL kernel %s", list->entries.items[k]);
    }
    return OCLK_OK;
}

typedef struct driver_build {
    const oclk_context *context;
    const program *made;
    cl_int code;
} driver_build;

static void build_in_driver(void *data)
{
    driver_build *asked = data;
    const oclk_context *context = asked->context;
    const char *options = strstr(asked->made->source, EMIT_SUB_GROUPS) ? context->facts.sub_group_options : NULL;
    asked->code = clBuildProgram(asked->made->built, 1, &context->device, options ? options : "", NULL, NULL);
}

static cl_int run_compiler(const oclk_context *context, const program *made)
{
    driver_build asked = {context, made, CL_OUT_OF_HOST_MEMORY};
    deep_call(build_in_driver, &asked);
    return asked.code;
}

static bool load(oclk_context *context, program *loaded, const launch_list *list)
{
    size_t size;
    unsigned char *binary = binary_cache_load(&context->binaries, loaded->key, &size);
    if (!binary)
        return false;
    cl_int code;
    loaded->built = clCreateProgramWithBinary(context->opencl, 1, &context->device, &size,
                                              (const unsigned char *[]){binary}, NULL, &code);
    free(binary);
    if (code == CL_SUCCESS && run_compiler(context, loaded) == CL_SUCCESS &&
        make_entries(context, loaded, list, NULL) == OCLK_OK) {
        context->programs_loaded++;
        return true;
    }
    unbuild(loaded);
    return false;
}

static oclk_status report_build(oclk_context *context, cl_program failed, cl_int code, oclk_error *error)
{
    error_set_opencl(error, code, "building the generated program for %s", context->facts.name);
    size_t size = 0;
    if (!error || clGetProgramBuildInfo(failed, context->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) != CL_SUCCESS)
        return OCLK_ERROR_OPENCL;
    char *log = calloc(1, size + 1);
    if (log && clGetProgramBuildInfo(failed, context->device, CL_PROGRAM_BUILD_LOG, size, log, NULL) == CL_SUCCESS &&
        *log) {
        error_set(error, OCLK_ERROR_OPENCL, "%s:\n%s", error->message, log);
        error->opencl_code = code;
    }
    free(log);
    return OCLK_ERROR_OPENCL;
}

static oclk_status build(oclk_context *context, program *made, const launch_list *list, oclk_error *error)
{
    cl_int code;
    made->built = clCreateProgramWithSource(context->opencl, 1, (const char *[]){made->source}, NULL, &code);
    if (!made->built)
        return error_set_opencl(error, code, "making an OpenCL program");
    context->programs_built++;
    code = run_compiler(context, made);
    if (code != CL_SUCCESS)
        return report_build(context, made->built, code, error);
    oclk_status status = make_entries(context, made, list, error);
    if (!status && context->binaries.folder[0])
        saving_begin(context, made);
    return status;
}

static program *find_or_add(program_table *table, digest key, const char *source)
{
    os_mutex_lock(&table->lock);
    program *found = table->first;
    while (found && !XXH128_isEqual(found->key, key))
        found = found->next;
    size_t size = strlen(source) + 1;
    if (!found && (found = malloc(sizeof *found + size))) {
        *found = (program){.next = table->first, .key = key, .lock = OS_MUTEX_INITIALIZER};
        memcpy(found->source, source, size);
        table->first = found;
    }
    if (found)
        found->users++;
    os_mutex_unlock(&table->lock);
    return found;
}

oclk_status program_acquire(oclk_context *context, const launch_list *list, program **result, oclk_error *error)
{
    program *found = find_or_add(&context->programs, binary_key(list->source, &context->facts), list->source);
    if (!found)
        return error_memory(error);
    os_mutex_lock(&found->lock);
    oclk_status status = found->built || load(context, found, list) ? OCLK_OK : build(context, found, list, error);
    if (status)
        unbuild(found);
    os_mutex_unlock(&found->lock);
    if (status)
        program_release(context, found);
    else
        *result = found;
    return status;
}

/* Moves `newest` to the front, and takes out of the table the oldest idle program if there are too many. */
static program *make_room(program_table *table, program *newest)
{
    program **link = &table->first;
    while (*link != newest)
        link = &(*link)->next;
    *link = newest->next;
    newest->next = table->first;
    table->first = newest;

    int idle = 0;
    for (link = &table->first; *link; link = &(*link)->next) {
        program *each = *link;
        if (each->users == 0 && ++idle > IDLE_PROGRAMS_KEPT) {
            *link = each->next;
            return each;
        }
    }
    return NULL;
}

void program_release(oclk_context *context, program *released)
{
    if (!released)
        return;
    os_mutex_lock(&context->programs.lock);
    program *evicted = --released->users == 0 ? make_room(&context->programs, released) : NULL;
    os_mutex_unlock(&context->programs.lock);
    if (evicted)
        destroy(context, evicted);
}
