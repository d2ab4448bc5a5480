/* The dense routines of Fortran's BLAS over <oclk/ops.h>, for Netlib's testers to load with LD_PRELOAD. Each call
 * copies its arrays to the device and all of them back, so the testers see any stray write. It checks no arguments. */
#include <complex.h>
#include <oclk/ops.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef const int *integer;
typedef const char *letter;
typedef const void *scalar;

static oclk_context *context;
static cl_command_queue queue;
static oclk_error error;
static long calls;

static struct copy {
    void *host;
    size_t bytes;
    cl_mem buffer;
} copies[5];
static int copy_count;

static void demand(oclk_status status)
{
    if (status) {
        fprintf(stderr, "%s\n", error.message);
        _Exit(EXIT_FAILURE);
    }
}

/* Not at load, since the driver's linker inherits this library. */
static void open_device(void)
{
    if (!context)
        demand(oclk_context_open(NULL, NULL, &context, &queue, &error));
}

__attribute__((destructor)) static void report(void)
{
    if (calls)
        printf("oclk made %ld calls\n", calls);
}

static cl_mem upload(oclk_type type, const void *host, int elements)
{
    open_device();
    struct copy *copy = &copies[copy_count++];
    *copy = (struct copy){(void *)host, .bytes = (size_t)elements * oclk_type_size(type)};
    demand(oclk_buffer_create(context, copy->bytes, host, &copy->buffer, &error));
    return copy->buffer;
}

static void finish(oclk_status status)
{
    demand(status);
    for (; copy_count; copy_count--) {
        const struct copy *copy = &copies[copy_count - 1];
        demand(oclk_buffer_read(queue, copy->buffer, copy->bytes, copy->host, &error));
        clReleaseMemObject(copy->buffer);
    }
    calls++;
}

#define RUN(name, ...) (open_device(), finish(oclk_##name(context, queue, __VA_ARGS__, 0, NULL, NULL, &error)))

static oclk_arg number(oclk_type type, const void *host)
{
    return oclk_array(upload(type, host, 1), type, 0, NULL, NULL);
}

static oclk_arg vector(oclk_type type, int n, const void *host, int increment)
{
    n = n < 0 ? 0 : n;
    return oclk_blas_vector(upload(type, host, n ? 1 + (n - 1) * abs(increment) : 0), type, n, 0, increment);
}

/* The extents are those after `transpose`, and the triangle is the one before it. */
static oclk_arg matrix(oclk_type type, char transpose, int rows, int columns, const void *host, integer leading,
                       int flags)
{
    int stored_rows = transpose == 'N' ? rows : columns, stored_columns = transpose == 'N' ? columns : rows;
    cl_mem buffer = upload(type, host, rows && columns ? *leading * (stored_columns - 1) + stored_rows : 0);
    oclk_arg stored =
        oclk_blas_matrix(buffer, type, OCLK_COLUMN_MAJOR, OCLK_NO_TRANSPOSE, stored_rows, stored_columns, 0, *leading);
    stored = oclk_flagged(stored, flags | (transpose == 'C' ? OCLK_CONJUGATE : 0));
    return transpose == 'N' ? stored : oclk_transposed(stored);
}

static int triangle(letter uplo, letter diagonal)
{
    return (*uplo == 'U' ? OCLK_UPPER : OCLK_LOWER) | (diagonal && *diagonal == 'U' ? OCLK_UNIT_DIAGONAL : 0);
}

/* BLAS lets a copy write one element again and again, which oclk refuses. */
static oclk_arg last_if(bool only_last, oclk_arg x)
{
    if (only_last && x.extents[0]) {
        x.offset += (x.extents[0] - 1) * x.strides[0];
        x.extents[0] = 1;
    }
    return x;
}

static oclk_arg column(oclk_arg x)
{
    return oclk_transposed(oclk_batch(x, 1, 0));
}

static oclk_arg adjoint(oclk_arg a, int mirror)
{
    a.flags ^= mirror == OCLK_HERMITIAN ? OCLK_CONJUGATE : 0;
    return oclk_transposed(a);
}

static oclk_arg on_side(letter side, oclk_arg a)
{
    return *side == 'L' ? a : oclk_transposed(a);
}

#define ONE oclk_i32(1)
#define ZERO oclk_i32(0)
#define X(T) vector(T, *n, x, *incx)
#define Y(T) vector(T, *n, y, *incy)
#define VECTOR_X integer n, void *x, integer incx
#define VECTORS VECTOR_X, void *y, integer incy

/* NOLINTBEGIN(bugprone-macro-parentheses,misc-use-internal-linkage) */
#define ROUTINE(type, name, ...)                                                                                       \
    OCLK_API type name(__VA_ARGS__);                                                                                   \
    type name(__VA_ARGS__)

#define DOT(name, type, T, R, flags)                                                                                   \
    ROUTINE(type, name, VECTORS)                                                                                       \
    {                                                                                                                  \
        type r = 0;                                                                                                    \
        RUN(dot, oclk_flagged(X(T), flags), Y(T), number(R, &r));                                                      \
        return r;                                                                                                      \
    }

#define SCAL(name, T, S)                                                                                               \
    ROUTINE(void, name, integer n, scalar alpha, void *x, integer incx)                                                \
    {                                                                                                                  \
        RUN(scal, oclk_scalar(S, alpha), X(T));                                                                        \
    }

#define GER(name, T, mirror)                                                                                           \
    ROUTINE(void, name, integer m, integer n, scalar alpha, void *x, integer incx, void *y, integer incy, void *a,     \
            integer lda)                                                                                               \
    {                                                                                                                  \
        RUN(gemm, oclk_scalar(T, alpha), column(vector(T, *m, x, *incx)), adjoint(column(Y(T)), mirror), ONE,          \
            matrix(T, 'N', *m, *n, a, lda, 0));                                                                        \
    }

/* Of the real kind R, and with the prefix `rp` where the result is real. */
#define FOR_EVERY_TYPE(p, rp, real, T, R)                                                                              \
    SCAL(p##scal_, T, T)                                                                                               \
    ROUTINE(void, p##axpy_, integer n, scalar alpha, void *x, integer incx, void *y, integer incy)                     \
    {                                                                                                                  \
        RUN(axpy, oclk_scalar(T, alpha), X(T), Y(T));                                                                  \
    }                                                                                                                  \
    ROUTINE(void, p##copy_, VECTORS)                                                                                   \
    {                                                                                                                  \
        RUN(permute, NULL, last_if(!*incy, X(T)), last_if(!*incy, Y(T)));                                              \
    }                                                                                                                  \
    ROUTINE(void, p##swap_, VECTORS)                                                                                   \
    {                                                                                                                  \
        RUN(swap, X(T), Y(T));                                                                                         \
    }                                                                                                                  \
    ROUTINE(real, rp##nrm2_, VECTOR_X)                                                                                 \
    {                                                                                                                  \
        real r = 0;                                                                                                    \
        RUN(nrm2, X(T), number(R, &r));                                                                                \
        return r;                                                                                                      \
    }                                                                                                                  \
    ROUTINE(real, rp##asum_, VECTOR_X)                                                                                 \
    {                                                                                                                  \
        real r = 0;                                                                                                    \
        RUN(asum, X(T), number(R, &r));                                                                                \
        return r;                                                                                                      \
    }                                                                                                                  \
    ROUTINE(int, i##p##amax_, VECTOR_X)                                                                                \
    {                                                                                                                  \
        int r = 0;                                                                                                     \
        RUN(iamax, X(T), number(OCLK_I32, &r));                                                                        \
        return r + 1;                                                                                                  \
    }                                                                                                                  \
    ROUTINE(void, p##gemv_, letter t, integer m, integer n, scalar alpha, void *a, integer lda, void *x, integer incx, \
            scalar beta, void *y, integer incy)                                                                        \
    {                                                                                                                  \
        int rows = *t == 'N' ? *m : *n, columns = *t == 'N' ? *n : *m;                                                 \
        if (columns) /* BLAS does not scale y otherwise */                                                             \
            RUN(gemv, oclk_scalar(T, alpha), matrix(T, *t, rows, columns, a, lda, 0), vector(T, columns, x, *incx),    \
                oclk_scalar(T, beta), vector(T, rows, y, *incy));                                                      \
    }                                                                                                                  \
    ROUTINE(void, p##trmv_, letter uplo, letter t, letter diagonal, integer n, void *a, integer lda, void *x,          \
            integer incx)                                                                                              \
    {                                                                                                                  \
        oclk_arg both = X(T);                                                                                          \
        RUN(gemv, ONE, matrix(T, *t, *n, *n, a, lda, triangle(uplo, diagonal)), both, ZERO, both);                     \
    }                                                                                                                  \
    ROUTINE(void, p##trsv_, letter uplo, letter t, letter diagonal, integer n, void *a, integer lda, void *x,          \
            integer incx)                                                                                              \
    {                                                                                                                  \
        RUN(trsm, ONE, matrix(T, *t, *n, *n, a, lda, triangle(uplo, diagonal)), X(T));                                 \
    }                                                                                                                  \
    ROUTINE(void, p##gemm_, letter ta, letter tb, integer m, integer n, integer k, scalar alpha, void *a, integer lda, \
            void *b, integer ldb, scalar beta, void *c, integer ldc)                                                   \
    {                                                                                                                  \
        RUN(gemm, oclk_scalar(T, alpha), matrix(T, *ta, *m, *k, a, lda, 0), matrix(T, *tb, *k, *n, b, ldb, 0),         \
            oclk_scalar(T, beta), matrix(T, 'N', *m, *n, c, ldc, 0));                                                  \
    }                                                                                                                  \
    ROUTINE(void, p##trmm_, letter side, letter uplo, letter t, letter diagonal, integer m, integer n, scalar alpha,   \
            void *a, integer lda, void *b, integer ldb)                                                                \
    {                                                                                                                  \
        int size = *side == 'L' ? *m : *n;                                                                             \
        oclk_arg factor = matrix(T, *t, size, size, a, lda, triangle(uplo, diagonal)),                                 \
                 both = matrix(T, 'N', *m, *n, b, ldb, 0);                                                             \
        RUN(gemm, oclk_scalar(T, alpha), *side == 'L' ? factor : both, *side == 'L' ? both : factor, ZERO, both);      \
    }                                                                                                                  \
    ROUTINE(void, p##trsm_, letter side, letter uplo, letter t, letter diagonal, integer m, integer n, scalar alpha,   \
            void *a, integer lda, void *b, integer ldb)                                                                \
    {                                                                                                                  \
        int size = *side == 'L' ? *m : *n;                                                                             \
        RUN(trsm, oclk_scalar(T, alpha), on_side(side, matrix(T, *t, size, size, a, lda, triangle(uplo, diagonal))),   \
            on_side(side, matrix(T, 'N', *m, *n, b, ldb, 0)));                                                         \
    }

/* `kind` is sy or he, and S is the type of the scalars that a Hermitian result needs to be real. */
#define MIRRORED_LEVEL_2(p, kind, T, S, mirror)                                                                        \
    ROUTINE(void, p##kind##mv_, letter uplo, integer n, scalar alpha, void *a, integer lda, void *x, integer incx,     \
            scalar beta, void *y, integer incy)                                                                        \
    {                                                                                                                  \
        RUN(gemv, oclk_scalar(T, alpha), matrix(T, 'N', *n, *n, a, lda, triangle(uplo, NULL) | mirror), X(T),          \
            oclk_scalar(T, beta), Y(T));                                                                               \
    }                                                                                                                  \
    ROUTINE(void, p##kind##r_, letter uplo, integer n, scalar alpha, void *x, integer incx, void *a, integer lda)      \
    {                                                                                                                  \
        oclk_arg tall = column(X(T));                                                                                  \
        RUN(gemm, oclk_scalar(S, alpha), tall, adjoint(tall, mirror), ONE,                                             \
            matrix(T, 'N', *n, *n, a, lda, triangle(uplo, NULL) | mirror));                                            \
    }                                                                                                                  \
    ROUTINE(void, p##kind##r2_, letter uplo, integer n, scalar alpha, void *x, integer incx, void *y, integer incy,    \
            void *a, integer lda)                                                                                      \
    {                                                                                                                  \
        RUN(syr2k, oclk_scalar(T, alpha), column(X(T)), adjoint(column(Y(T)), mirror), ONE,                            \
            matrix(T, 'N', *n, *n, a, lda, triangle(uplo, NULL) | mirror));                                            \
    }

#define MIRRORED_LEVEL_3(p, kind, T, S, mirror)                                                                        \
    ROUTINE(void, p##kind##mm_, letter side, letter uplo, integer m, integer n, scalar alpha, void *a, integer lda,    \
            void *b, integer ldb, scalar beta, void *c, integer ldc)                                                   \
    {                                                                                                                  \
        int size = *side == 'L' ? *m : *n;                                                                             \
        oclk_arg factor = matrix(T, 'N', size, size, a, lda, triangle(uplo, NULL) | mirror),                           \
                 other = matrix(T, 'N', *m, *n, b, ldb, 0);                                                            \
        RUN(gemm, oclk_scalar(T, alpha), *side == 'L' ? factor : other, *side == 'L' ? other : factor,                 \
            oclk_scalar(T, beta), matrix(T, 'N', *m, *n, c, ldc, 0));                                                  \
    }                                                                                                                  \
    ROUTINE(void, p##kind##rk_, letter uplo, letter t, integer n, integer k, scalar alpha, void *a, integer lda,       \
            scalar beta, void *c, integer ldc)                                                                         \
    {                                                                                                                  \
        oclk_arg tall = matrix(T, *t, *n, *k, a, lda, 0);                                                              \
        RUN(gemm, oclk_scalar(S, alpha), tall, adjoint(tall, mirror), oclk_scalar(S, beta),                            \
            matrix(T, 'N', *n, *n, c, ldc, triangle(uplo, NULL) | mirror));                                            \
    }                                                                                                                  \
    ROUTINE(void, p##kind##r2k_, letter uplo, letter t, integer n, integer k, scalar alpha, void *a, integer lda,      \
            void *b, integer ldb, scalar beta, void *c, integer ldc)                                                   \
    {                                                                                                                  \
        RUN(syr2k, oclk_scalar(T, alpha), matrix(T, *t, *n, *k, a, lda, 0),                                            \
            adjoint(matrix(T, *t, *n, *k, b, ldb, 0), mirror), oclk_scalar(S, beta),                                   \
            matrix(T, 'N', *n, *n, c, ldc, triangle(uplo, NULL) | mirror));                                            \
    }

#define FOR_REALS(p, real, T)                                                                                          \
    FOR_EVERY_TYPE(p, p, real, T, T)                                                                                   \
    MIRRORED_LEVEL_2(p, sy, T, T, OCLK_SYMMETRIC)                                                                      \
    MIRRORED_LEVEL_3(p, sy, T, T, OCLK_SYMMETRIC)                                                                      \
    DOT(p##dot_, real, T, T, 0)                                                                                        \
    GER(p##ger_, T, OCLK_SYMMETRIC)                                                                                    \
    ROUTINE(void, p##rot_, VECTORS, scalar c, scalar s)                                                                \
    {                                                                                                                  \
        RUN(rot, oclk_scalar(T, c), oclk_scalar(T, s), X(T), Y(T));                                                    \
    }                                                                                                                  \
    ROUTINE(void, p##rotg_, void *a, void *b, void *c, void *s)                                                        \
    {                                                                                                                  \
        RUN(rotg, number(T, a), number(T, b), number(T, c), number(T, s));                                             \
    }                                                                                                                  \
    ROUTINE(void, p##rotm_, VECTORS, void *h)                                                                          \
    {                                                                                                                  \
        RUN(rotm, vector(T, 5, h, 1), X(T), Y(T));                                                                     \
    }                                                                                                                  \
    ROUTINE(void, p##rotmg_, void *d1, void *d2, void *x, void *y, void *h)                                            \
    {                                                                                                                  \
        RUN(rotmg, number(T, d1), number(T, d2), number(T, x), number(T, y), vector(T, 5, h, 1));                      \
    }

#define FOR_COMPLEX(p, r, real, T, R)                                                                                  \
    FOR_EVERY_TYPE(p, r##p, real, T, R)                                                                                \
    MIRRORED_LEVEL_2(p, he, T, R, OCLK_HERMITIAN)                                                                      \
    MIRRORED_LEVEL_3(p, he, T, R, OCLK_HERMITIAN)                                                                      \
    MIRRORED_LEVEL_3(p, sy, T, T, OCLK_SYMMETRIC)                                                                      \
    DOT(p##dotu_, real complex, T, T, 0)                                                                               \
    DOT(p##dotc_, real complex, T, T, OCLK_CONJUGATE)                                                                  \
    SCAL(p##r##scal_, T, R)                                                                                            \
    GER(p##geru_, T, OCLK_SYMMETRIC)                                                                                   \
    GER(p##gerc_, T, OCLK_HERMITIAN)

FOR_REALS(s, float, OCLK_F32)
FOR_REALS(d, double, OCLK_F64)
FOR_COMPLEX(c, s, float, OCLK_C64, OCLK_F32)
FOR_COMPLEX(z, d, double, OCLK_C128, OCLK_F64)
DOT(dsdot_, double, OCLK_F32, OCLK_F64, 0)

ROUTINE(float, sdsdot_, integer n, const float *addend, void *x, integer incx, void *y, integer incy)
{
    return (float)((double)*addend + dsdot_(n, x, incx, y, incy));
}
/* NOLINTEND(bugprone-macro-parentheses,misc-use-internal-linkage) */
