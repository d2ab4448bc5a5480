/* The standard kernels: the .oclk files of this folder, built into the library as text. */
#ifndef OCLK_KERNELS_STANDARD_H
#define OCLK_KERNELS_STANDARD_H

#include "front/front.h"

/* Before a kernel's name, this names the earlier text that it is hashed as. */
#define STANDARD_RELEASED "released_"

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

#endif
