/* The front end. A module is an oclk_builder that holds definitions, from text or from the public builder; a kernel
 * of it becomes array IR once its type parameters are bound. A finished module is immutable, so threads may share it.
 */
#ifndef OCLK_FRONT_FRONT_H
#define OCLK_FRONT_FRONT_H

#include "ir/array/kernel.h"

#include <oclk/arg.h>

typedef struct oclk_builder oclk_builder;

typedef struct front_parameter {
    const char *name;
    int rank; /* -1 for a scalar */
    ir_role role;
    ir_type type;       /* IR_NO_TYPE where it is a type parameter */
    int type_parameter; /* its position, or -1 */
} front_parameter;

typedef struct front_kernel {
    const char *name;
    LIST(const char *) type_parameters;
    LIST(front_parameter) parameters;
    const struct syntax_definition *definition;
    /* Only standard kernels have these; kernels/standard.c says why. */
    bool has_wide_scalars;                /* a scalar of an array's type is f32 where that is a narrow float */
    const struct front_kernel *hashed_as; /* in the same module, with the same type parameters; or NULL */
} front_kernel;

/* Gives a finished module. `file` is for messages. */
oclk_status front_parse(const char *source, size_t length, const char *file, oclk_builder **module, oclk_error *error);
/* Reports the builder's first error, or checks all that does not depend on a type parameter and freezes it. */
oclk_status front_finish(oclk_builder *module, oclk_error *error);
/* Modules are counted: whoever keeps one retains it. Safe from any thread. */
void front_retain(oclk_builder *module);
void front_release(oclk_builder *module);

/* Parses the module of the standard kernel `name`, or gives NULL if there is none. kernels/standard.c defines it. */
oclk_status front_import(const char *name, oclk_builder **module, oclk_error *error);

/* A NULL name asks for the module's only kernel. */
oclk_status front_find(const oclk_builder *module, const char *name, const front_kernel **kernel, oclk_error *error);
/* The module's kernels in turn; NULL past the last. */
const front_kernel *front_kernel_at(const oclk_builder *module, int position);
/* The module as kernel text that parses back: the user's own, where it came from text. */
void front_print(text *out, const oclk_builder *module);

/* Checks the arguments' number, kinds, ranks and array types, and gives `types` a type for each type parameter. */
oclk_status front_bind_types(const front_kernel *kernel, const oclk_arg *args, size_t count, ir_type *types,
                             oclk_error *error);

/* Both fail through `pool`. `types` has a type for each type parameter. The result needs the module to stay alive. */
const ir_kernel *front_instantiate(arena *pool, const oclk_builder *module, const front_kernel *kernel,
                                   const ir_type *types);
/* Writes the warnings of `oclk check`, and returns how many there are. `types` is NULL, or is such that
 * front_instantiate() succeeds. */
int front_warn(text *out, const oclk_builder *module, const front_kernel *kernel, const ir_type *types);

#endif
