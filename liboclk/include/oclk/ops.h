/* Common operations, for callers who want no kernel text. Each runs a standard kernel as oclk_enqueue() would, so the
 * rules in <oclk/oclk.h> hold here too, and the last four parameters mean the same.
 *
 * An array is a view with any offset and strides. Its extents give the sizes and its type gives the precision: arrays
 * share one type unless a call says otherwise. The output comes last, and may overlap the inputs. A negative `axis`
 * counts from the end. */
#ifndef OCLK_OPS_H
#define OCLK_OPS_H

#include <oclk/oclk.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Views, as BLAS describes them. Like oclk_array(), these leave any error to the call that is given them. ---- */

/* The values are CBLAS's and CLBlast's. */
typedef enum oclk_order { OCLK_ROW_MAJOR = 101, OCLK_COLUMN_MAJOR = 102 } oclk_order;
typedef enum oclk_transpose { OCLK_NO_TRANSPOSE = 111, OCLK_TRANSPOSE = 112 } oclk_transpose;

/* `rows` and `columns` are those of the matrix after `transpose`, as a GEMM's m, n and k are. */
OCLK_API oclk_arg oclk_blas_matrix(cl_mem buffer, oclk_type type, oclk_order order, oclk_transpose transpose,
                                   int64_t rows, int64_t columns, int64_t offset, int64_t leading_dimension);
/* With a negative increment, `offset` is that of the last element. */
OCLK_API oclk_arg oclk_blas_vector(cl_mem buffer, oclk_type type, int64_t length, int64_t offset, int64_t increment);
/* `count` arrays like this one, `stride` elements apart, along a new first axis. */
OCLK_API oclk_arg oclk_batch(oclk_arg array, int64_t count, int64_t stride);

/* ---- Linear algebra. `alpha` and `beta` are converted to the arrays' type, or to f32 if that is a narrow float. ----
 */

/* c = alpha a b + beta c, for a[M, K], b[K, N] and c[M, N]. If c is a batch, then each of a and b is a batch, or one
 * matrix for all. With beta = 0, c is not read. With alpha = 0 or K = 0, a and b are not, and need no buffers. */
OCLK_API oclk_status oclk_gemm(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg b,
                               oclk_arg beta, oclk_arg c, cl_uint wait_count, const cl_event *wait_list,
                               cl_event *event, oclk_error *error);
/* y = alpha a x + beta y, for a[M, N], x[N] and y[M], with the same rules for zeros. */
OCLK_API oclk_status oclk_gemv(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg x,
                               oclk_arg beta, oclk_arg y, cl_uint wait_count, const cl_event *wait_list,
                               cl_event *event, oclk_error *error);
/* y = alpha x + y, for vectors. With alpha = 0, x is not read. */
OCLK_API oclk_status oclk_axpy(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg x, oclk_arg y,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* The sum of x[i] y[i], with no conjugate. `r` is an array of one element, of any rank. */
OCLK_API oclk_status oclk_dot(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg y, oclk_arg r,
                              cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* The Euclidean norm of a vector, which overflows or underflows only if the result does. `r` is an array of one
 * element, and is real if x is complex. */
OCLK_API oclk_status oclk_nrm2(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg r,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);

/* ---- Arrays of any rank ---- */

/* Copies x to y, whose axis k is axis axes[k] of x; NULL keeps the order. The types may differ. */
OCLK_API oclk_status oclk_permute(oclk_context *context, cl_command_queue queue, const int *axes, oclk_arg x,
                                  oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                  oclk_error *error);
/* NumPy's einsum, such as "ij,jk->ik". The types may differ, and y has the type and shape of NumPy's result. */
OCLK_API oclk_status oclk_einsum(oclk_context *context, cl_command_queue queue, const char *subscripts,
                                 const oclk_arg *operands, size_t count, oclk_arg y, cl_uint wait_count,
                                 const cl_event *wait_list, cl_event *event, oclk_error *error);

/* As in the kernel language: a NaN wins a minimum or a maximum, the first of equals is the one whose index is given,
 * and no elements give 0, 1, the type's greatest or least value, or the index -1. */
typedef enum oclk_fold {
    OCLK_SUM = 1,
    OCLK_PROD = 2,
    OCLK_MIN = 3,
    OCLK_MAX = 4,
    OCLK_ARGMIN = 5, /* only for oclk_reduce(), along one axis */
    OCLK_ARGMAX = 6
} oclk_fold;

/* y has the extents of x, but 1 on each axis to be reduced; or it has rank 0, for all of them. Here and in the scans
 * the types may differ: the result is converted as it is stored. */
OCLK_API oclk_status oclk_reduce(oclk_context *context, cl_command_queue queue, oclk_fold fold, oclk_arg x, oclk_arg y,
                                 cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* y[i] is the fold of x[0] to x[i] along `axis`, or for an exclusive scan of x[0] to x[i - 1]. */
OCLK_API oclk_status oclk_scan(oclk_context *context, cl_command_queue queue, oclk_fold fold, int axis, oclk_arg x,
                               oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                               oclk_error *error);
OCLK_API oclk_status oclk_exclusive_scan(oclk_context *context, cl_command_queue queue, oclk_fold fold, int axis,
                                         oclk_arg x, oclk_arg y, cl_uint wait_count, const cl_event *wait_list,
                                         cl_event *event, oclk_error *error);

/* count[k] is how many of the integers in `key` equal k. Keys outside `count`, a vector of any type, are dropped. */
OCLK_API oclk_status oclk_bincount(oclk_context *context, cl_command_queue queue, oclk_arg key, oclk_arg count,
                                   cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* The same for equal bins from `low` to `high`, the last of which includes `high`. Integers are binned exactly if the
 * ends are whole and (high - low) times the number of bins is below 2^53, and otherwise as finely as in f64. Floats are
 * binned in f64 if that is their type and otherwise in f32, so one within rounding of an inner edge may fall on either
 * side. */
OCLK_API oclk_status oclk_histogram(oclk_context *context, cl_command_queue queue, double low, double high, oclk_arg x,
                                    oclk_arg count, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                    oclk_error *error);

/* ---- Neural networks ---- */

OCLK_API oclk_status oclk_softmax(oclk_context *context, cl_command_queue queue, int axis, oclk_arg x, oclk_arg y,
                                  cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* y = (x - mean) / sqrt(variance + epsilon) * gain + bias, where `gain` and `bias` are vectors along `axis`. */
OCLK_API oclk_status oclk_layer_norm(oclk_context *context, cl_command_queue queue, int axis, double epsilon,
                                     oclk_arg x, oclk_arg gain, oclk_arg bias, oclk_arg y, cl_uint wait_count,
                                     const cl_event *wait_list, cl_event *event, oclk_error *error);

/* Set `struct_size` and leave zero whatever you don't need. Element 0 of each array is for the first spatial axis. */
typedef struct oclk_convolve_options {
    size_t struct_size;       /* sizeof(oclk_convolve_options) */
    int64_t groups;           /* default 1; the number of channels for a depthwise convolution */
    int64_t stride[3];        /* default 1 */
    int64_t dilation[3];      /* default 1 */
    int64_t padding[3];       /* zeros before and after */
    int64_t extra_padding[3]; /* more zeros after, or if negative fewer */
} oclk_convolve_options;

/* Cross-correlation along 1 to 3 spatial axes, as neural networks use it. The views' axes are in this order, and their
 * strides say whether memory holds NCHW, NHWC or anything else:
 *     x[batch, channel, spatial...], w[filter, channel within its group, spatial...], y[batch, filter, spatial...]
 * A spatial extent of y is (x + 2 padding + extra_padding - dilation (w - 1) - 1) / stride + 1. */
OCLK_API oclk_status oclk_convolve(oclk_context *context, cl_command_queue queue, const oclk_convolve_options *options,
                                   oclk_arg x, oclk_arg w, oclk_arg y, cl_uint wait_count, const cl_event *wait_list,
                                   cl_event *event, oclk_error *error);

#ifdef __cplusplus
}
#endif

#endif
