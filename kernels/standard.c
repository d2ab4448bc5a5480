#include "kernels/standard.h"

#include "runtime/kernel.h"

#include <stdio.h>
#include <string.h>

/* Written by embed.py, and ended by an entry with no name. */
extern const standard_kernel standard_kernels[];

const standard_kernel *standard_kernel_named(const char *name)
{
    for (const standard_kernel *kernel = standard_kernels; kernel->name; kernel++)
        if (strcmp(kernel->name, name) == 0)
            return kernel;
    return NULL;
}

oclk_status standard_kernel_parse(const char *name, oclk_builder **module, oclk_error *error)
{
    const standard_kernel *found = standard_kernel_named(name);
    if (found)
        return front_parse(found->source, strlen(found->source), found->file, module, error);

    char names[sizeof error->message] = "";
    size_t length = 0;
    for (const standard_kernel *kernel = standard_kernels; kernel->name && length < sizeof names; kernel++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", length ? ", " : "", kernel->name);
    *module = NULL;
    return error_set(error, OCLK_ERROR_ARGUMENT, "no standard kernel is named '%.200s'; there are: %s", name, names);
}

oclk_status oclk_kernel_standard(oclk_context *context, const char *name, oclk_kernel **result, oclk_error *error)
{
    oclk_builder *module = NULL;
    oclk_status status = kernel_check_making(context, name, "name", result, error);
    if (!status)
        status = standard_kernel_parse(name, &module, error);
    if (!status)
        status = kernel_adopt_module(context, module, name, result, error);
    if (!status)
        (*result)->is_standard = true;
    return status;
}
