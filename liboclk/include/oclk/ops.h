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
typedef enum oclk_transpose {
    OCLK_NO_TRANSPOSE = 111,
    OCLK_TRANSPOSE = 112,
    OCLK_CONJUGATE_TRANSPOSE = 113
} oclk_transpose;

/* `rows` and `columns` are those of the matrix after `transpose`, as a GEMM's m, n and k are. */
OCLK_API oclk_arg oclk_blas_matrix(cl_mem buffer, oclk_type type, oclk_order order, oclk_transpose transpose,
                                   int64_t rows, int64_t columns, int64_t offset, int64_t leading_dimension);
/* With a negative increment, `offset` is that of the last element. */
OCLK_API oclk_arg oclk_blas_vector(cl_mem buffer, oclk_type type, int64_t length, int64_t offset, int64_t increment);
/* `count` arrays like this one, `stride` elements apart, along a new first axis. */
OCLK_API oclk_arg oclk_batch(oclk_arg array, int64_t count, int64_t stride);

/* ---- Linear algebra ----
 *
 * Axes before those that a call names are a batch, and an input that lacks them all serves the whole batch. A result
 * `r` or `info` has the batch's extents, or with no batch is one element, of any rank. Positions count from 0.
 * `alpha` and `beta` are converted to the arrays' type, or to f32 if that is a narrow float. */

/* c = alpha a b + beta c, for a[M, K], b[K, N] and c[M, N]. With beta = 0, c is not read. With alpha = 0 or K = 0, a
 * and b are not, and need no buffers. Both may be conjugated, and one of the three may be flagged as a triangle.
 * - If a or b is symmetric or Hermitian, this is symm or hemm.
 * - If it is only a triangle, this is trmm, and c may be the other operand.
 * - Of a flagged c only that triangle is computed: syrk, herk and gemmt, and with K = 1, syr and her. */
OCLK_API oclk_status oclk_gemm(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg b,
                               oclk_arg beta, oclk_arg c, cl_uint wait_count, const cl_event *wait_list,
                               cl_event *event, oclk_error *error);
/* y = alpha a x + beta y, for a[M, N], x[N] and y[M], with the same flags and rules: gemv, symv, hemv and trmv. */
OCLK_API oclk_status oclk_gemv(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg x,
                               oclk_arg beta, oclk_arg y, cl_uint wait_count, const cl_event *wait_list,
                               cl_event *event, oclk_error *error);
/* c = p + p' + beta c, where p = alpha a b, for a[N, K] and b[K, N], with the same rules. `c` is flagged as a symmetric
 * or a Hermitian triangle, and for the second p' is conjugated too: syr2k and her2k, and with K = 1, syr2 and her2. */
OCLK_API oclk_status oclk_syr2k(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg b,
                                oclk_arg beta, oclk_arg c, cl_uint wait_count, const cl_event *wait_list,
                                cl_event *event, oclk_error *error);
/* Replaces b by the solution x of a x = alpha b, where a[M, M] is flagged as a triangle. Here and in the solves below,
 * b is [M, N], or [M] if its rank is less than that of `a`. For x a = alpha b, transpose both. With alpha = 0, b
 * becomes 0. */
OCLK_API oclk_status oclk_trsm(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg a, oclk_arg b,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);

/* Replaces a triangle of the Hermitian a[N, N] by the l of a = l l', or if it is flagged OCLK_UPPER by the u of
 * a = u' u. `info` is i32, and gets 0, or the order of the first leading minor that is not positive definite. */
OCLK_API oclk_status oclk_cholesky(oclk_context *context, cl_command_queue queue, oclk_arg a, oclk_arg info,
                                   cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* Replaces b by the solution x of a x = b, from the factor that oclk_cholesky() left, flagged as it was there. */
OCLK_API oclk_status oclk_cholesky_solve(oclk_context *context, cl_command_queue queue, oclk_arg factor, oclk_arg b,
                                         cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                         oclk_error *error);
/* Replaces a[M, N] by the l and u of p a = l u, by partial pivoting. The unit diagonal of l is not stored. Step k
 * exchanged the rows k and pivots[k], for k below min(M, N). `info` gets 0, or k + 1 for the first u[k, k] that is 0.
 * Both are i32. */
OCLK_API oclk_status oclk_lu(oclk_context *context, cl_command_queue queue, oclk_arg a, oclk_arg pivots, oclk_arg info,
                             cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* Replaces b by the solution x of a x = b, or of that with `a` transposed, from what oclk_lu() left. */
OCLK_API oclk_status oclk_lu_solve(oclk_context *context, cl_command_queue queue, oclk_transpose transpose,
                                   oclk_arg factors, oclk_arg pivots, oclk_arg b, cl_uint wait_count,
                                   const cl_event *wait_list, cl_event *event, oclk_error *error);

/* y = alpha x + y, for arrays of one shape. With alpha = 0, x is not read. */
OCLK_API oclk_status oclk_axpy(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg x, oclk_arg y,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* x = alpha x. A real alpha scales both parts of a complex x. */
OCLK_API oclk_status oclk_scal(oclk_context *context, cl_command_queue queue, oclk_arg alpha, oclk_arg x,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
OCLK_API oclk_status oclk_swap(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg y,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* The sum of x[i] y[i]. Either may be flagged as conjugated. If the type of `r` is wider, the sum is taken in that. */
OCLK_API oclk_status oclk_dot(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg y, oclk_arg r,
                              cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* The Euclidean norm of a vector, which overflows or underflows only if the result does. `r` is real. */
OCLK_API oclk_status oclk_nrm2(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg r,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* The sum of |real| + |imaginary| over a vector, which is real; and the position of the first greatest such term, or
 * -1, in integers of 32 or 64 bits. */
OCLK_API oclk_status oclk_asum(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg r,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
OCLK_API oclk_status oclk_iamax(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg r,
                                cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
/* (x, y) = (c x + s y, c y - conj(s) x). `c` is real. It and `s` are scalars, or results of oclk_rotg(). */
OCLK_API oclk_status oclk_rot(oclk_context *context, cl_command_queue queue, oclk_arg c, oclk_arg s, oclk_arg x,
                              oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                              oclk_error *error);
/* For each element, finds the rotation that takes (a, b) to (r, 0), and puts r in a. A real b becomes BLAS's z. */
OCLK_API oclk_status oclk_rotg(oclk_context *context, cl_command_queue queue, oclk_arg a, oclk_arg b, oclk_arg c,
                               oclk_arg s, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                               oclk_error *error);
/* The same two for BLAS's modified rotations, which are real. h[5] is its `param`. */
OCLK_API oclk_status oclk_rotm(oclk_context *context, cl_command_queue queue, oclk_arg h, oclk_arg x, oclk_arg y,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);
OCLK_API oclk_status oclk_rotmg(oclk_context *context, cl_command_queue queue, oclk_arg d1, oclk_arg d2, oclk_arg x,
                                oclk_arg y, oclk_arg h, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                oclk_error *error);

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

/* Sorting is stable, and takes any real type. -0 equals 0, and NaNs come last in either direction. An axis has fewer
 * than 2^31 elements, and positions are integers of 32 or 64 bits. */
typedef enum oclk_direction { OCLK_ASCENDING = 1, OCLK_DESCENDING = 2 } oclk_direction;

OCLK_API oclk_status oclk_sort(oclk_context *context, cl_command_queue queue, oclk_direction direction, int axis,
                               oclk_arg x, oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                               oclk_error *error);
OCLK_API oclk_status oclk_argsort(oclk_context *context, cl_command_queue queue, oclk_direction direction, int axis,
                                  oclk_arg x, oclk_arg positions, cl_uint wait_count, const cl_event *wait_list,
                                  cl_event *event, oclk_error *error);
/* The first k values of that order, and their positions. k is their extent along `axis`, and may be all of it. */
OCLK_API oclk_status oclk_top_k(oclk_context *context, cl_command_queue queue, oclk_direction direction, int axis,
                                oclk_arg x, oclk_arg y, oclk_arg positions, cl_uint wait_count,
                                const cl_event *wait_list, cl_event *event, oclk_error *error);
/* Along the last axis, copies the elements of x whose `keep` is not 0 to the front of y, in order. The rest of y is
 * left as it is, and what does not fit is dropped. `keep` has any real type. `count` gets how many were marked, for
 * each row. */
OCLK_API oclk_status oclk_compact(oclk_context *context, cl_command_queue queue, oclk_arg x, oclk_arg keep, oclk_arg y,
                                  oclk_arg count, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                  oclk_error *error);

typedef enum oclk_distribution {
    OCLK_UNIFORM = 1, /* floats from a up to but not including b; integers from a to b, both included */
    OCLK_NORMAL = 2   /* floats with the mean a and the standard deviation b */
} oclk_distribution;

/* Element n of y, in row-major order, takes draw number `first` + n of the seed, from Philox4x32-10. A complex number
 * is two elements. `a` and `b` are real scalars. The numbers do not depend on the strides. */
OCLK_API oclk_status oclk_random(oclk_context *context, cl_command_queue queue, oclk_distribution distribution,
                                 uint64_t seed, uint64_t first, oclk_arg a, oclk_arg b, oclk_arg y, cl_uint wait_count,
                                 const cl_event *wait_list, cl_event *event, oclk_error *error);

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

/* The same, plus bias[filter]. */
OCLK_API oclk_status oclk_convolve_bias(oclk_context *context, cl_command_queue queue,
                                        const oclk_convolve_options *options, oclk_arg x, oclk_arg w, oclk_arg bias,
                                        oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                        oclk_error *error);
/* Its gradients, from dy, the gradient for y. That for the bias is a sum of dy, which oclk_reduce() takes. */
OCLK_API oclk_status oclk_convolve_input_gradient(oclk_context *context, cl_command_queue queue,
                                                  const oclk_convolve_options *options, oclk_arg dy, oclk_arg w,
                                                  oclk_arg dx, cl_uint wait_count, const cl_event *wait_list,
                                                  cl_event *event, oclk_error *error);
OCLK_API oclk_status oclk_convolve_filter_gradient(oclk_context *context, cl_command_queue queue,
                                                   const oclk_convolve_options *options, oclk_arg x, oclk_arg dy,
                                                   oclk_arg dw, cl_uint wait_count, const cl_event *wait_list,
                                                   cl_event *event, oclk_error *error);

typedef enum oclk_pooling {
    OCLK_POOL_MAX = 1,           /* the padding takes no part */
    OCLK_POOL_AVERAGE = 2,       /* nor here */
    OCLK_POOL_AVERAGE_PADDED = 3 /* the padding counts, as zeros */
} oclk_pooling;

/* Pools each channel of floats over windows. `window` has an extent for each spatial axis, and the axes and options are
 * a convolution's, so the stride is 1 by default. `groups` is not used. */
OCLK_API oclk_status oclk_pool(oclk_context *context, cl_command_queue queue, oclk_pooling pooling,
                               const int64_t *window, const oclk_convolve_options *options, oclk_arg x, oclk_arg y,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event, oclk_error *error);

/* Set `struct_size` and leave zero whatever you don't need. The last query lines up with the last key. */
typedef struct oclk_attention_options {
    size_t struct_size;   /* sizeof(oclk_attention_options) */
    double scale;         /* of the scores; default 1 / sqrt(E) */
    int64_t causal;       /* if not 0, a query sees no later key */
    int64_t window;       /* if not 0, it sees no key that is so many or more before its own */
    const oclk_arg *bias; /* [batch..., H, L, S], added to the scores; strides of 0 share it, and -inf masks */
} oclk_attention_options;

/* y = softmax(scale q k') v, for q[batch..., H, L, E], k[batch..., G, S, E], v[batch..., G, S, F] and
 * y[batch..., H, L, F]. Each run of H / G heads shares keys and values. A query that sees no key gives NaN. */
OCLK_API oclk_status oclk_attention(oclk_context *context, cl_command_queue queue,
                                    const oclk_attention_options *options, oclk_arg q, oclk_arg k, oclk_arg v,
                                    oclk_arg y, cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                                    oclk_error *error);

#ifdef __cplusplus
}
#endif

#endif
