/* The arguments of a call: scalars, and strided views of OpenCL buffers. Needs no OpenCL header. */
#ifndef OCLK_ARG_H
#define OCLK_ARG_H

#include <oclk/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct _cl_mem; /* NOLINT(bugprone-reserved-identifier): what a cl_mem points at */

typedef enum oclk_arg_kind { OCLK_ARG_SCALAR = 1, OCLK_ARG_ARRAY = 2 } oclk_arg_kind;

/* How the linear algebra of <oclk/ops.h> is to read an array. Other calls, and your own kernels, refuse them. They are
 * about the last two axes of the view as it is, after any transposing. */
typedef enum oclk_flags {
    OCLK_CONJUGATE = 1, /* each element stands for its complex conjugate */
    OCLK_LOWER = 2,     /* only this triangle of a square matrix is touched; the other is zeros, unless mirrored */
    OCLK_UPPER = 4,
    /* With a triangle, at most one of these: */
    OCLK_UNIT_DIAGONAL = 8, /* the diagonal is ones, whatever memory holds */
    OCLK_SYMMETRIC = 16,    /* the other triangle mirrors this one */
    OCLK_HERMITIAN = 32     /* it mirrors the conjugate, and the diagonal is real */
} oclk_flags;

/* Make one with a function below, then change its fields as you need. It owns nothing.
 *
 * Element (i, j, ...) of an array is element `offset + i * strides[0] + j * strides[1] + ...` of its buffer. An input
 * may have any strides, zero and negative ones too. An array's type must be its parameter's.
 *
 * A scalar is converted to its parameter's type: an integer to any type that holds it, a float to any float or
 * complex type, and a complex number to either complex type. It binds a type parameter only if no array does. */
typedef struct oclk_arg {
    oclk_arg_kind kind;
    oclk_type type;
    int32_t rank;           /* 0 to OCLK_MAX_RANK */
    int32_t flags;          /* zero, or for linear algebra some oclk_flags */
    struct _cl_mem *buffer; /* a cl_mem; may be NULL if the array has no elements */
    int64_t offset;
    int64_t extents[OCLK_MAX_RANK];
    int64_t strides[OCLK_MAX_RANK];
    unsigned char value[16]; /* a scalar, as it would lie in an array of `type` */
    uint64_t reserved[4];    /* zero */
} oclk_arg;

OCLK_API oclk_arg oclk_f32(float value);
OCLK_API oclk_arg oclk_f64(double value);
OCLK_API oclk_arg oclk_i32(int32_t value);
OCLK_API oclk_arg oclk_i64(int64_t value);
/* Copies one element of any type from `value`. */
OCLK_API oclk_arg oclk_scalar(oclk_type type, const void *value);

/* Views from the start of `buffer`. A matrix is row-major, and so is an array whose `strides` are NULL.
 * These cannot fail: a bad type or rank is reported by the call that is given the result. */
OCLK_API oclk_arg oclk_vector(struct _cl_mem *buffer, oclk_type type, int64_t length);
OCLK_API oclk_arg oclk_matrix(struct _cl_mem *buffer, oclk_type type, int64_t rows, int64_t columns);
OCLK_API oclk_arg oclk_array(struct _cl_mem *buffer, oclk_type type, int rank, const int64_t *extents,
                             const int64_t *strides);
/* The same elements with the axes in reverse order. A lower triangle becomes an upper one. */
OCLK_API oclk_arg oclk_transposed(oclk_arg array);
/* The same view with these oclk_flags as well. */
OCLK_API oclk_arg oclk_flagged(oclk_arg array, int flags);

/* The bytes in one element; 0 if `type` is not an oclk_type. */
OCLK_API size_t oclk_type_size(oclk_type type);

#ifdef __cplusplus
}
#endif

#endif
