/* Finds the standard kernels by name, and gives them two properties that a user's kernels lack.
 *
 * - A scalar that has the type of the arrays, such as gemm's `alpha: T`, is f32 where T is a narrow float. Callers
 *   expect an alpha of 1e-8 to scale an f16 product, as it does in a vendor's BLAS.
 * - Stored settings are keyed on a kernel's hash, so that must outlive a correction of the kernel. The hash is taken
 *   with the scalars as they are declared, and from the text of `released_NAME` if the file has such a kernel. */
#include "kernels/standard.h"

#include "front/syntax.h"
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

static const char *current_name(const char *name)
{
    return strncmp(name, STANDARD_RELEASED, strlen(STANDARD_RELEASED)) == 0 ? name + strlen(STANDARD_RELEASED) : name;
}

void standard_adopt(oclk_builder *module)
{
    list_each (kernel, module->kernels) {
        kernel->has_wide_scalars = true;
        list_each (other, module->kernels)
            if (other != kernel && strcmp(current_name(other->name), kernel->name) == 0 &&
                other->type_parameters.count == kernel->type_parameters.count)
                kernel->hashed_as = other;
    }
}

oclk_status standard_kernel_parse(const char *name, oclk_builder **module, oclk_error *error)
{
    const standard_kernel *found = standard_kernel_named(name);
    if (found) {
        oclk_status status = front_parse(found->source, strlen(found->source), found->file, module, error);
        if (!status)
            standard_adopt(*module);
        return status;
    }

    char names[sizeof error->message] = "";
    size_t length = 0;
    for (const standard_kernel *kernel = standard_kernels; kernel->name && length < sizeof names; kernel++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", length ? ", " : "", kernel->name);
    *module = NULL;
    return error_set(error, OCLK_ERROR_ARGUMENT, "no standard kernel is named '%.200s'; there are: %s", name, names);
}

/* A file is parsed with all that it calls, so the files of this folder may not call each other in a cycle. */
oclk_status front_import(const char *name, oclk_builder **module, oclk_error *error)
{
    *module = NULL;
    name = current_name(name);
    return standard_kernel_named(name) ? standard_kernel_parse(name, module, error) : OCLK_OK;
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
        (*result)->origin = KERNEL_STANDARD;
    return status;
}
