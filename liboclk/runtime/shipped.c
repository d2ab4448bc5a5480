/* The public functions on a context's caches. */
#include "runtime/context.h"
#include "runtime/saving.h"

#include <oclk/tune.h>

static oclk_status adopt(oclk_context *context, json_t *root, oclk_error *error)
{
    oclk_status status = root ? settings_add(&context->settings, json_object_get(root, "entries"), error) : OCLK_OK;
    json_decref(root);
    return status;
}

oclk_status oclk_cache_load(oclk_context *context, const char *path, oclk_error *error)
{
    if (!context || !path)
        return error_null(error, context ? "path" : "context");
    bool is_folder = file_is_folder(path);
    char inside[PATH_SIZE];
    settings_file_path(inside, path, context->facts.platform_name, context->facts.name);
    json_t *root;
    oclk_status status = settings_file_read(is_folder ? inside : path, &context->facts, is_folder, &root, error);
    if (!status)
        status = adopt(context, root, error);
    if (!status && is_folder)
        binary_cache_ship(&context->binaries, path);
    return status;
}

oclk_status oclk_cache_load_memory(oclk_context *context, const void *bytes, size_t length, oclk_error *error)
{
    if (!context || !bytes)
        return error_null(error, context ? "bytes" : "context");
    json_t *root;
    oclk_status status = settings_file_parse(bytes, length, "<memory>", &context->facts, &root, error);
    return status ? status : adopt(context, root, error);
}

oclk_status oclk_cache_check(oclk_context *context, oclk_error *error)
{
    return context ? settings_check(&context->settings, error) : error_null(error, "context");
}

void oclk_cache_save_programs(oclk_context *context)
{
    if (context)
        saving_finish(context, false);
}
