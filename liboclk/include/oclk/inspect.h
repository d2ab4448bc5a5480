/* Asking about a kernel: its parameters, the shapes of its outputs, and what the compiler makes of it. Bindings for
 * other languages start here. Nothing is built or run. The rules at the top of <oclk/oclk.h> hold here too. */
#ifndef OCLK_INSPECT_H
#define OCLK_INSPECT_H

#include <oclk/oclk.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum oclk_role { OCLK_ROLE_IN = 1, OCLK_ROLE_OUT = 2, OCLK_ROLE_INOUT = 3 } oclk_role;

/* Its strings live as long as the kernel. */
typedef struct oclk_parameter {
    const char *name;
    const char *type_name; /* as it is declared, such as "f32" or "T" */
    oclk_type type;        /* 0 where it is a type parameter */
    oclk_role role;        /* a scalar's is OCLK_ROLE_IN */
    int32_t rank;          /* -1 for a scalar */
    int32_t reserved[5];   /* zero */
} oclk_parameter;

/* Borrowed from `kernel`. */
OCLK_API const char *oclk_kernel_name(const oclk_kernel *kernel);
/* Returns the number of parameters, and writes the first `capacity` of them. */
OCLK_API size_t oclk_kernel_parameters(const oclk_kernel *kernel, oclk_parameter *parameters, size_t capacity);

/* A value for a size, or an oclk_type for a type parameter. */
typedef struct oclk_binding {
    const char *name;
    int64_t value;
} oclk_binding;

/* Completes the arguments of a call. Set an array's oclk_arg to all zeros to leave it out, as you would an `out` array.
 * It then becomes a row-major view of the right type and shape, for you to give a buffer. Scalars are converted to
 * their parameters' types. All is checked as a call would check it, but for buffers, which are not looked at.
 *
 * Sizes and types follow from the arguments that you give. `bindings` supplies those that do not, such as the number
 * of a histogram's bins. After a failure `args` is as it was. */
OCLK_API oclk_status oclk_kernel_infer(oclk_kernel *kernel, oclk_arg *args, size_t arg_count,
                                       const oclk_binding *bindings, size_t binding_count, oclk_error *error);

/* All these texts are for people, and may change between versions. */
typedef enum oclk_text_kind {
    OCLK_TEXT_SUMMARY = 1,     /* as `oclk explain` prints */
    OCLK_TEXT_EXPLANATION = 2, /* as `oclk explain --full` does */
    OCLK_TEXT_ARRAY_IR = 3,    /* these five are the stages of `oclk emit` */
    OCLK_TEXT_STEPS = 4,
    OCLK_TEXT_TILE_IR = 5,
    OCLK_TEXT_GROUP_IR = 6,
    OCLK_TEXT_OPENCL = 7
} oclk_text_kind;

typedef struct oclk_describe_options {
    size_t struct_size;  /* sizeof(oclk_describe_options) */
    const char *setting; /* as in oclk_plan_options */
    const char *target;  /* a built-in description, such as "nvidia-sm90"; default: the kernel's device */
} oclk_describe_options;

/* Compiles `kernel` as far as OpenCL C for arguments like `args`, whose buffers may be NULL, and describes the result.
 * Release the text with oclk_text_release(). */
OCLK_API oclk_status oclk_kernel_describe(oclk_kernel *kernel, const oclk_arg *args, size_t arg_count,
                                          oclk_text_kind kind, const oclk_describe_options *options, char **result,
                                          oclk_error *error);
OCLK_API void oclk_text_release(char *chars);

#ifdef __cplusplus
}
#endif

#endif
