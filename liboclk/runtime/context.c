#include "runtime/context.h"

#include "runtime/saving.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    KNOWN_FLAGS = OCLK_NO_BINARY_CACHE | OCLK_NO_SETTING_CACHE | OCLK_NO_ENVIRONMENT | OCLK_VALIDATE | OCLK_SPECIALIZE,
    DEFAULT_BINARY_CACHE_BYTES = 256 << 20,
    LARGEST_OPTIONS = 4096
};

const char *oclk_version(void)
{
    return OCLK_VERSION_TEXT;
}

oclk_status options_read(void *options, size_t size, const void *given, const char *name, oclk_error *error)
{
    memset(options, 0, size);
    if (!given)
        return OCLK_OK;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size || given_size > LARGEST_OPTIONS || given_size % sizeof given_size)
        return error_set(error, OCLK_ERROR_ARGUMENT, "struct_size is %zu, but should be sizeof(%s)", given_size, name);
    for (size_t k = size; k < given_size; k++)
        if (((const unsigned char *)given)[k])
            return error_set(error, OCLK_ERROR_UNSUPPORTED, "%s sets an option that is newer than oclk %s", name,
                             oclk_version());
    memcpy(options, given, given_size < size ? given_size : size);
    return OCLK_OK;
}

/* The result may be in `room`. */
static const char *option_or_variable(const oclk_context_options *options, const char *option, const char *name,
                                      char room[PATH_SIZE])
{
    if (option && *option)
        return option;
    return options->flags & OCLK_NO_ENVIRONMENT ? NULL : os_variable(name, room);
}

void cache_dir_choose(const oclk_context_options *options, char path[PATH_SIZE])
{
    char room[PATH_SIZE];
    const char *chosen = option_or_variable(options, options->cache_dir, "OCLK_CACHE_DIR", room);
    if (chosen)
        path_format(path, "%s", chosen);
    else
        os_cache_folder(path);
}

static oclk_status check_membership(cl_context opencl, cl_device_id device, oclk_error *error)
{
    size_t size = 0;
    cl_int code = clGetContextInfo(opencl, CL_CONTEXT_DEVICES, 0, NULL, &size);
    cl_device_id *members = calloc(1, size + 1);
    if (!members)
        return error_memory(error);
    if (code == CL_SUCCESS)
        code = clGetContextInfo(opencl, CL_CONTEXT_DEVICES, size, members, NULL);
    /* Some drivers list a sub-device's parent in its place. */
    bool found = false;
    for (cl_device_id sought = device; code == CL_SUCCESS && sought && !found;) {
        for (size_t k = 0; k < size / sizeof(cl_device_id); k++)
            found |= members[k] == sought;
        if (!found)
            code = clGetDeviceInfo(sought, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id), &sought, NULL);
    }
    free(members);
    if (code != CL_SUCCESS)
        return error_set_opencl(error, code, "asking for the context's devices");
    return found ? OCLK_OK : error_set(error, OCLK_ERROR_ARGUMENT, "'device' is not one of the devices of 'context'");
}

static bool is_switched_on(const oclk_context_options *options, uint64_t flag, const char *variable)
{
    char room[PATH_SIZE];
    const char *value = option_or_variable(options, NULL, variable, room);
    return (options->flags & flag) || (value && strcmp(value, "0") != 0);
}

bool context_specializes(const oclk_context *context)
{
    return context ? context->specializes
                   : is_switched_on(&(oclk_context_options){0}, OCLK_SPECIALIZE, "OCLK_SPECIALIZE");
}

static void apply_options(oclk_context *context, const oclk_context_options *options)
{
    char room[PATH_SIZE];
    context->validate = is_switched_on(options, OCLK_VALIDATE, "OCLK_VALIDATE");
    context->specializes = is_switched_on(options, OCLK_SPECIALIZE, "OCLK_SPECIALIZE");
    const char *record_file = option_or_variable(options, options->record_file, "OCLK_RECORD", room);
    path_format(context->record_file, "%s", record_file ? record_file : "");
    cache_dir_choose(options, context->cache_dir);
    context->fills_folder =
        !(options->cache_dir && *options->cache_dir) && option_or_variable(options, NULL, "OCLK_CACHE_DIR", room);

    binary_cache_open(&context->binaries, options->flags & OCLK_NO_BINARY_CACHE ? "" : context->cache_dir,
                      options->binary_cache_bytes ? options->binary_cache_bytes : DEFAULT_BINARY_CACHE_BYTES);
    settings_open(&context->settings, options->flags & OCLK_NO_SETTING_CACHE ? "" : context->cache_dir,
                  &context->facts);
}

static oclk_status attach(oclk_context *context, oclk_error *error)
{
    oclk_status status = check_membership(context->opencl, context->device, error);
    if (!status)
        status = device_describe(context->device, &context->facts, error);
    if (status)
        return status;
    if (context->facts.lack)
        return error_set(error, OCLK_ERROR_UNSUPPORTED, "oclk needs %s, which %s (%s) does not have",
                         context->facts.lack, context->facts.name, context->facts.platform_name);
    cl_int code = clRetainContext(context->opencl);
    return code == CL_SUCCESS ? OCLK_OK : error_set_opencl(error, code, "retaining the context");
}

oclk_status oclk_context_create(cl_context context, cl_device_id device, const oclk_context_options *options,
                                oclk_context **result, oclk_error *error)
{
    if (result)
        *result = NULL;
    if (!context || !device || !result)
        return error_null(error, !context ? "context" : !device ? "device" : "result");
    oclk_context_options chosen;
    oclk_status status = options_read(&chosen, sizeof chosen, options, "oclk_context_options", error);
    if (status)
        return status;
    if (chosen.flags & ~(uint64_t)KNOWN_FLAGS)
        return error_set(error, OCLK_ERROR_UNSUPPORTED, "oclk %s does not know the flags 0x%" PRIx64, oclk_version(),
                         chosen.flags & ~(uint64_t)KNOWN_FLAGS);

    oclk_context *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(error);
    made->references = 1;
    made->opencl = context;
    made->device = device;
    status = attach(made, error);
    if (status) {
        free(made);
        return status;
    }
    programs_open(&made->programs);
    scratch_open(&made->scratch);
    kernel_cache_open(&made->kernels);
    apply_options(made, &chosen);
    *result = made;
    return OCLK_OK;
}

void context_retain(oclk_context *context)
{
    context->references++;
}

void context_drop(oclk_context *context)
{
    if (--context->references > 0)
        return;
    programs_close(context);
    scratch_close(&context->scratch);
    settings_close(&context->settings);
    binary_cache_close(&context->binaries);
    clReleaseContext(context->opencl);
    free(context);
}

void oclk_context_release(oclk_context *context)
{
    if (!context)
        return;
    /* Now, since a kernel that is never released would keep the context for ever. */
    saving_finish_promptly(context);
    kernel_cache_close(&context->kernels);
    context_drop(context);
}

cl_context oclk_context_opencl(const oclk_context *context)
{
    return context ? context->opencl : NULL;
}

cl_device_id oclk_context_device(const oclk_context *context)
{
    return context ? context->device : NULL;
}

const device_facts *context_facts(const oclk_context *context)
{
    return &context->facts;
}

const ir_target *context_target(const oclk_context *context)
{
    return &context->facts.target;
}

void context_observe_launches(oclk_context *context, launch_observer observe, void *data)
{
    context->observe = observe;
    context->observer_data = data;
}

context_counts context_count(oclk_context *context)
{
    return (context_counts){context->lists_compiled, context->programs_built, context->programs_loaded,
                            context->scratch_buffers_made};
}
