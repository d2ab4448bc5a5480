/* The standard kernels: the .oclk files of this folder, built into the library as text. */
#ifndef OCLK_KERNELS_STANDARD_H
#define OCLK_KERNELS_STANDARD_H

#include "front/front.h"

typedef struct standard_kernel {
    const char *name;
    const char *file, *source; /* of the file that defines it, perhaps among others */
} standard_kernel;

/* NULL if there is none. */
const standard_kernel *standard_kernel_named(const char *name);
/* Parses the file that defines `name`, for front_find(). If there is none, the message lists those that there are. */
oclk_status standard_kernel_parse(const char *name, oclk_builder **module, oclk_error *error);
/* Makes the kernels of a finished module standard ones. Nothing else may be using the module yet. */
void standard_adopt(oclk_builder *module);
/* Whether `candidate` names the earlier text that the kernel `name` is hashed as. */
bool standard_is_released_form(const char *candidate, const char *name);

#endif
