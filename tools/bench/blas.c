/* BLAS and LAPACK through <oclk/ops.h>, against OpenBLAS on the same column-major data. Each routine is a row of a
 * table, with its Fortran call and oclk's. The two results must agree. */
#include "base/random.h"
#include "tools/bench/peers.h"

#include <math.h>
#include <oclk/ops.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Matrices, vectors, one number, and integers: the pivots, and a status. */
enum { A, B, C, X, Y, R, P, I, OPERANDS, MOST_ARGUMENTS = 13, MOST_THREADS = 256 };
static const char operand_names[] = "ABCXYRPI";

typedef struct routine {
    const char *name;
    /* The Fortran arguments: an operand, n, 1, a scalar of the table below, or a quoted letter. */
    const char *arguments;
    double work; /* in multiples of n^3 operations, or of an operand's bytes */
    int result;
    bool spoils_result; /* so that it must be restored before each call */
} routine;

typedef struct blas_case {
    const routine *routine;
    oclk_type type;
    int n, batch;
    bool counts_bytes;
    double target;
} blas_case;

typedef struct trial {
    bench *b;
    blas_case what;
    peer_function peer;
    size_t bytes[OPERANDS];
    void *host[OPERANDS], *initial;
    oclk_arg views[OPERANDS];
} trial;

static const struct {
    char name;
    float narrow;
    double wide;
} scalars[] = {{'u', 1, 1}, {'z', 0, 0}, {'m', -1, -1}, {'c', 0.6F, 0.6}, {'s', 0.8F, 0.8}};

static bool is(const trial *t, const char *name)
{
    return strncmp(t->what.routine->name, name, strlen(name)) == 0;
}

#define CALL(name, ...) oclk_##name(t->b->context, t->b->queue, __VA_ARGS__, 0, NULL, NULL, &t->b->call->error)

/* The letters of a call with a structured matrix give that its flags. */
static oclk_arg structured(const trial *t, int operand, int flags)
{
    const char *arguments = t->what.routine->arguments;
    oclk_arg view = oclk_flagged(t->views[operand], flags | (strstr(arguments, "'U") ? OCLK_UPPER : OCLK_LOWER));
    return operand == A && strstr(arguments, "'T") ? oclk_transposed(view) : view;
}

static oclk_status enqueue_level_1(const trial *t)
{
    const oclk_arg *v = t->views;
    return is(t, "axpy")   ? CALL(axpy, oclk_i32(1), v[X], v[Y])
           : is(t, "scal") ? CALL(scal, oclk_i32(-1), v[X])
           : is(t, "copy") ? CALL(permute, NULL, v[X], v[Y])
           : is(t, "swap") ? CALL(swap, v[X], v[Y])
           : is(t, "rot")  ? CALL(rot, oclk_f64(0.6), oclk_f64(0.8), v[X], v[Y])
           : is(t, "dot")  ? CALL(dot, v[X], v[Y], v[R])
           : is(t, "nrm2") ? CALL(nrm2, v[X], v[R])
           : is(t, "asum") ? CALL(asum, v[X], v[R])
                           : CALL(iamax, v[X], v[I]);
}

static oclk_status enqueue_level_2(const trial *t)
{
    const oclk_arg *v = t->views, one = oclk_i32(1), zero = oclk_i32(0);
    oclk_arg column = oclk_transposed(oclk_batch(v[X], 1, 0)), row = oclk_batch(v[is(t, "syr ") ? X : Y], 1, 0);
    return is(t, "gemv")   ? CALL(gemv, one, is(t, "gemv T") ? oclk_transposed(v[A]) : v[A], v[X], zero, v[Y])
           : is(t, "symv") ? CALL(gemv, one, structured(t, A, OCLK_SYMMETRIC), v[X], zero, v[Y])
           : is(t, "trmv") ? CALL(gemv, one, structured(t, A, 0), v[X], zero, v[X])
           : is(t, "trsv") ? CALL(trsm, one, structured(t, A, 0), v[X])
           : is(t, "ger")  ? CALL(gemm, one, column, row, one, v[C])
           : is(t, "syr2") ? CALL(syr2k, one, column, row, one, structured(t, C, OCLK_SYMMETRIC))
                           : CALL(gemm, one, column, row, one, structured(t, C, 0));
}

/* An operation from the right is its transpose from the left. */
static oclk_status enqueue_level_3(const trial *t)
{
    const oclk_arg *v = t->views, one = oclk_i32(1), zero = oclk_i32(0);
    oclk_arg a = structured(t, A, is(t, "symm") ? OCLK_SYMMETRIC : 0), b = v[B], c = v[C];
    if (strstr(t->what.routine->arguments, "'R")) {
        a = oclk_transposed(a);
        b = oclk_transposed(b);
        c = oclk_transposed(c);
    }
    oclk_arg tall = is(t, "syrk UT") ? oclk_transposed(v[A]) : v[A];
    return is(t, "gemm")   ? CALL(gemm, one, v[A], b, zero, c)
           : is(t, "symm") ? CALL(gemm, one, a, b, zero, c)
           : is(t, "trmm") ? CALL(gemm, one, a, b, zero, b)
           : is(t, "trsm") ? CALL(trsm, one, a, b)
           : is(t, "syrk") ? CALL(gemm, one, tall, oclk_transposed(tall), zero, structured(t, C, 0))
                           : CALL(syr2k, one, v[A], oclk_transposed(b), zero, structured(t, C, OCLK_SYMMETRIC));
}

static oclk_status enqueue_factorisation(const trial *t)
{
    const oclk_arg *v = t->views;
    if (is(t, "potrf"))
        return CALL(cholesky, structured(t, A, 0), v[I]);
    oclk_status status = CALL(lu, v[B], v[P], v[I]);
    return status || is(t, "getrf") ? status : CALL(lu_solve, OCLK_NO_TRANSPOSE, v[B], v[P], v[X]);
}

static void upload(const trial *t, int operand, const void *data)
{
    invocation *call = t->b->call;
    command_try(call, oclk_buffer_write(t->b->queue, t->views[operand].buffer, t->bytes[operand], data, &call->error));
}

/* A solve also overwrites its matrices, which then start from A. */
static double call_oclk(void *self)
{
    const trial *t = self;
    const routine *r = t->what.routine;
    if (r->spoils_result)
        upload(t, r->result, t->initial);
    if (t->what.batch)
        upload(t, B, t->host[A]);
    double start = seconds_now();
    command_try(t->b->call, t->bytes[I] && !is(t, "iamax") ? enqueue_factorisation(t)
                            : !t->what.counts_bytes        ? enqueue_level_3(t)
                            : t->bytes[A] || t->bytes[C]   ? enqueue_level_2(t)
                                                           : enqueue_level_1(t));
    clFinish(t->b->queue);
    return seconds_now() - start;
}

static const void *argument_named(const trial *t, const char *word, int member)
{
    static const int one = 1;
    const char *operand = strchr(operand_names, *word);
    if (operand) {
        size_t k = (size_t)(operand - operand_names);
        return (char *)t->host[k] + (member ? t->bytes[k] / (size_t)t->what.batch * (size_t)member : 0);
    }
    for (int k = 0; k < COUNT_OF(scalars); k++)
        if (*word == scalars[k].name)
            return t->what.type == OCLK_F32 ? (const void *)&scalars[k].narrow : &scalars[k].wide;
    return *word == 'n' ? &t->what.n : *word == '1' ? &one : (const void *)(word + 1);
}

#define POINTERS const void *, const void *, const void *, const void *
#define ARGUMENTS a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]

/* Every Fortran argument is a pointer, and the caller clears away those that are not used. */
static void call_fortran(const trial *t, int member)
{
    const void *a[MOST_ARGUMENTS] = {0};
    int count = 0;
    for (const char *word = t->what.routine->arguments; *word; word += strcspn(word, " "), word += *word == ' ')
        a[count++] = argument_named(t, word, member);
    if (is(t, "iamax"))
        *(int *)t->host[I] = ((int (*)(POINTERS, POINTERS, POINTERS, const void *))t->peer)(ARGUMENTS)-1;
    else if (t->what.routine->result == R && t->what.type == OCLK_F32)
        *(float *)t->host[R] = ((float (*)(POINTERS, POINTERS, POINTERS, const void *))t->peer)(ARGUMENTS);
    else if (t->what.routine->result == R)
        *(double *)t->host[R] = ((double (*)(POINTERS, POINTERS, POINTERS, const void *))t->peer)(ARGUMENTS);
    else
        ((void (*)(POINTERS, POINTERS, POINTERS, const void *))t->peer)(ARGUMENTS);
}

typedef struct share {
    const trial *t;
    int first, end;
    pthread_t thread;
} share;

static void *solve_share(void *data)
{
    const share *own = data;
    for (int member = own->first; member < own->end; member++)
        call_fortran(own->t, member);
    return NULL;
}

/* A batch is a loop of calls on every core, each of which uses one thread. */
static void solve_on_all_cores(const trial *t)
{
    void (*set_threads)(int) = (void (*)(int))peer_find(t->b, PEER_OPENBLAS, "openblas_set_num_threads");
    int cores = (int)fmin((double)sysconf(_SC_NPROCESSORS_ONLN), MOST_THREADS);
    share shares[MOST_THREADS];
    set_threads(1);
    for (int k = 0; k < cores; k++) {
        shares[k] = (share){t, t->what.batch * k / cores, .end = t->what.batch * (k + 1) / cores};
        if (pthread_create(&shares[k].thread, NULL, solve_share, &shares[k]))
            abort();
    }
    for (int k = 0; k < cores; k++)
        pthread_join(shares[k].thread, NULL);
    set_threads(cores);
}

static double call_openblas(void *self)
{
    const trial *t = self;
    const routine *r = t->what.routine;
    if (r->spoils_result)
        memcpy(t->host[r->result], t->initial, t->bytes[r->result]);
    if (t->what.batch)
        memcpy(t->host[B], t->host[A], t->bytes[B]);
    double start = seconds_now();
    if (t->what.batch)
        solve_on_all_cores(t);
    else
        call_fortran(t, 0);
    return seconds_now() - start;
}

static void release_buffer(void *buffer)
{
    clReleaseMemObject(buffer);
}

static double element(oclk_type type, const void *data, size_t at)
{
    return type == OCLK_F32   ? (double)((const float *)data)[at]
           : type == OCLK_F64 ? ((const double *)data)[at]
                              : ((const int *)data)[at];
}

/* A has a heavy diagonal, so that its triangles are well conditioned and it is positive definite. A batch has heavy
 * antidiagonals instead, and a lone B nothing, so both need pivoting. */
static void make_operand(trial *t, int k, uint64_t *state)
{
    size_t n = (size_t)t->what.n, batch = t->what.batch ? (size_t)t->what.batch : 1;
    size_t each = k <= C ? n * n : k == R || k == I ? 1 : n;
    oclk_type type = k >= P ? OCLK_I32 : t->what.type;
    t->bytes[k] = each * batch * oclk_type_size(type);
    t->host[k] = arena_alloc(t->b->call->pool, t->bytes[k], 1);
    for (size_t at = 0; k < P && at < each * batch; at++) {
        double value = 2 * random_unit(state) - 1;
        if (type == OCLK_F32)
            ((float *)t->host[k])[at] = (float)value;
        else
            ((double *)t->host[k])[at] = value;
    }
    for (size_t column = 0; k == A && column < n * batch; column++) {
        size_t at = column * n + (t->what.batch ? n - 1 - column % n : column);
        ir_value_store((ir_type)type, (char *)t->host[k] + at * oclk_type_size(type), (ir_value){.f = (double)n});
    }
    cl_mem buffer;
    command_try(t->b->call, oclk_buffer_create(t->b->context, t->bytes[k], t->host[k], &buffer, &t->b->call->error));
    command_defer(t->b->call, release_buffer, buffer);
    t->views[k] = k <= C      ? oclk_transposed(oclk_matrix(buffer, type, t->what.n, t->what.n))
                  : each == 1 ? oclk_array(buffer, type, 0, NULL, NULL)
                              : oclk_vector(buffer, type, t->what.n);
    if (t->what.batch)
        t->views[k] = oclk_batch(t->views[k], t->what.batch, (int64_t)each);
}

/* The tolerance is that of OpenBLAS's sums of f32, which are not blocked. */
static void compare(trial *t)
{
    int k = t->what.routine->result;
    oclk_type type = t->views[k].type;
    void *ours = arena_alloc(t->b->call->pool, t->bytes[k], 1);
    call_oclk(t);
    call_openblas(t);
    command_try(t->b->call, oclk_buffer_read(t->b->queue, t->views[k].buffer, t->bytes[k], ours, &t->b->call->error));
    double error = 0, size = 0, tolerance = type == OCLK_F32 ? (k == R ? 2e-3 : 1e-5) : 1e-10;
    for (size_t at = 0; at < t->bytes[k] / oclk_type_size(type); at++) {
        double theirs = element(type, t->host[k], at), difference = element(type, ours, at) - theirs;
        error += difference * difference;
        size += theirs * theirs;
    }
    if (!(sqrt(error) <= tolerance * sqrt(size)))
        arena_fail(t->b->call->pool, OCLK_ERROR_INTERNAL, "oclk and OpenBLAS differ by %g on %s", sqrt(error / size),
                   t->b->case_name);
}

static void run_case(bench *b, const void *data)
{
    trial t = {.b = b, .what = *(const blas_case *)data};
    const routine *r = t.what.routine;
    const char *stem = is(&t, "iamax") ? "amax" : r->name;
    t.peer = peer_find(b, PEER_OPENBLAS,
                       arena_format(b->call->pool, "%s%c%.*s_", stem == r->name ? "" : "i",
                                    t.what.type == OCLK_F32 ? 's' : 'd', (int)strcspn(stem, " "), stem));
    if (!t.peer)
        return;
    uint64_t state = 1;
    for (int k = 0; k < OPERANDS; k++)
        if (k == r->result || strchr(r->arguments, operand_names[k]) || (k == A && t.what.batch))
            make_operand(&t, k, &state);
    if (r->spoils_result)
        t.initial = arena_copy(b->call->pool, t.host[r->result], t.bytes[r->result], 1);
    compare(&t);
    double n = t.what.n, largest = (double)(t.bytes[A] + t.bytes[C] ? t.bytes[A] + t.bytes[C] : t.bytes[X]);
    double work = r->work * (t.what.counts_bytes ? largest : n * n * n * fmax(t.what.batch, 1));
    bench_race(b, &(race){{"oclk", call_oclk, &t, .work = work},
                          {{"OpenBLAS", call_openblas, &t, work, .spins = true}},
                          t.what.counts_bytes ? "GB/s" : "GFLOP/s",
                          .target = t.what.target});
}

static void run_routines(bench *b, const routine *routines, int count, blas_case model)
{
    for (int k = 0; k < count; k++) {
        model.routine = &routines[k];
        const char *type = ir_type_name((ir_type)model.type);
        bench_case(b, arena_format(b->call->pool, "%s %s %d", type, routines[k].name, model.n), run_case, &model);
    }
}

static void run_level_3(bench *b)
{
    static const routine routines[] = {
        {"gemm", "'N 'N n n n u A n B n z C n", 2, C, false},  {"symm LL", "'L 'L n n u A n B n z C n", 2, C, false},
        {"symm RU", "'R 'U n n u A n B n z C n", 2, C, false}, {"syrk LN", "'L 'N n n u A n z C n", 1, C, false},
        {"syrk UT", "'U 'T n n u A n z C n", 1, C, false},     {"syr2k LN", "'L 'N n n u A n B n z C n", 2, C, false},
        {"trmm LLN", "'L 'L 'N 'N n n u A n B n", 1, B, true}, {"trmm RUN", "'R 'U 'N 'N n n u A n B n", 1, B, true},
        {"trsm LLN", "'L 'L 'N 'N n n u A n B n", 1, B, true}, {"trsm LUN", "'L 'U 'N 'N n n u A n B n", 1, B, true},
        {"trsm RLT", "'R 'L 'T 'N n n u A n B n", 1, B, true},
    };
    for (oclk_type type = OCLK_F32; type >= OCLK_F64; type--)
        run_routines(b, routines, COUNT_OF(routines), (blas_case){.type = type, .n = 2000, .target = 0.75});
}

static void run_levels_1_and_2(bench *b)
{
    static const routine vectors[] = {
        {"axpy", "n u X 1 Y 1", 3, Y, false}, {"scal", "n m X 1", 2, X, false},      {"copy", "n X 1 Y 1", 2, Y, false},
        {"swap", "n X 1 Y 1", 4, Y, false},   {"rot", "n X 1 Y 1 c s", 4, Y, false}, {"dot", "n X 1 Y 1", 2, R, false},
        {"nrm2", "n X 1", 1, R, false},       {"asum", "n X 1", 1, R, false},        {"iamax", "n X 1", 1, I, false},
    };
    static const routine matrices[] = {
        {"gemv N", "'N n n u A n X 1 z Y 1", 1, Y, false}, {"gemv T", "'T n n u A n X 1 z Y 1", 1, Y, false},
        {"symv L", "'L n u A n X 1 z Y 1", 0.5, Y, false}, {"symv U", "'U n u A n X 1 z Y 1", 0.5, Y, false},
        {"trmv LN", "'L 'N 'N n A n X 1", 0.5, X, true},   {"trmv UT", "'U 'T 'N n A n X 1", 0.5, X, true},
        {"trsv LN", "'L 'N 'N n A n X 1", 0.5, X, true},   {"trsv LT", "'L 'T 'N n A n X 1", 0.5, X, true},
        {"ger", "n n u X 1 Y 1 C n", 2, C, false},         {"syr L", "'L n u X 1 C n", 1, C, false},
        {"syr2 U", "'U n u X 1 Y 1 C n", 1, C, false},
    };
    for (oclk_type type = OCLK_F32; type >= OCLK_F64; type--) {
        blas_case model = {
            .type = type, .n = type == OCLK_F32 ? 1 << 25 : 1 << 24, .counts_bytes = true, .target = 0.6};
        run_routines(b, vectors, COUNT_OF(vectors), model);
        model.n = type == OCLK_F32 ? 7000 : 5000;
        run_routines(b, matrices, COUNT_OF(matrices), model);
    }
}

static void run_lapack(bench *b)
{
    static const routine large[] = {{"potrf L", "'L n A n I", 1.0 / 3, A, true},
                                    {"potrf U", "'U n A n I", 1.0 / 3, A, true},
                                    {"getrf", "n n B n P I", 2.0 / 3, B, true}};
    static const routine small = {"gesv of 50000 times", "n 1 B n P X n I", 2.0 / 3, X, true};
    run_routines(b, large, COUNT_OF(large), (blas_case){.type = OCLK_F64, .n = 3000, .target = 0.7});
    run_routines(b, &small, 1, (blas_case){.type = OCLK_F64, .n = 8, .batch = 50000, .target = 3});
}

const suite blas3_suite = {"blas3", "BLAS's third level against OpenBLAS", run_level_3, .mean_target = 0.95};
const suite blas12_suite = {"blas12", "its first two levels, on arrays larger than the cache", run_levels_1_and_2,
                            .mean_target = 0.9};
const suite lapack_suite = {"lapack", "Cholesky, LU and many small solves against OpenBLAS's LAPACK",
                            .run = run_lapack};
