/* The relatives of a matrix product, each against what a user would otherwise run. */
#include "tools/bench/naive.h"
#include "tools/bench/peers.h"

typedef struct naive_case {
    const char *name, *kernel, *naive, *sizes;
    double target;
} naive_case;

static const char masked[] = "kernel masked(flags: f32[Z, K], a: f32[Y, K], b: f32[X, K], out r: f32[Z, Y, X]) {\n"
                             "    r[z, y, x] = sum(flags[z, k] < 9 ? a[y, k] * b[x, k] : 0 for k in K);\n"
                             "}\n";
static const char naive_masked[] =
    "__kernel void naive(__global const float *flags, __global const float *a, __global const float *b,\n"
    "                    __global float *r, int Z, int K, int Y, int X)\n"
    "{\n"
    "    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);\n"
    "    float total = 0;\n"
    "    for (int k = 0; k < K; k++)\n"
    "        total += flags[z * K + k] < 9 ? a[y * K + k] * b[x * K + k] : 0;\n"
    "    r[(z * Y + y) * X + x] = total;\n"
    "}\n";

static const char min_plus[] = "kernel min_plus(a: f32[M, K], b: f32[K, N], out c: f32[M, N]) {\n"
                               "    c[i, j] = min(a[i, k] + b[k, j] for k in K);\n"
                               "}\n";
static const char naive_min_plus[] =
    "__kernel void naive(__global const float *a, __global const float *b, __global float *c, int M, int K, int N)\n"
    "{\n"
    "    int j = get_global_id(0), i = get_global_id(1);\n"
    "    float least = INFINITY;\n"
    "    for (int k = 0; k < K; k++)\n"
    "        least = min(least, a[i * K + k] + b[k * N + j]);\n"
    "    c[i * N + j] = least;\n"
    "}\n";

static const char distances[] = "kernel distances(a: f32[M, K], b: f32[N, K], out d: f32[M, N]) {\n"
                                "    d[i, j] = sum((a[i, k] - b[j, k]) * (a[i, k] - b[j, k]) for k in K);\n"
                                "}\n";
static const char naive_distances[] =
    "__kernel void naive(__global const float *a, __global const float *b, __global float *d, int M, int K, int N)\n"
    "{\n"
    "    int j = get_global_id(0), i = get_global_id(1);\n"
    "    float total = 0;\n"
    "    for (int k = 0; k < K; k++)\n"
    "        total += (a[i * K + k] - b[j * K + k]) * (a[i * K + k] - b[j * K + k]);\n"
    "    d[i * N + j] = total;\n"
    "}\n";

/* Two operations for each step of each output's fold. */
static double flops_of(const problem *p)
{
    double flops = 2;
    list_each (size, p->kernel->sizes)
        flops *= (double)p->slots[(*size)->slot].i;
    return flops;
}

static void against_naive(bench *b, const void *data)
{
    const naive_case *shape = data;
    const problem *p = bench_problem(b, shape->kernel, shape->sizes);
    if (shape->kernel == masked) { /* from 0 to 10, so that a tenth of the steps are masked */
        float *flags = p->arrays[0].data;
        for (size_t k = 0; k < p->arrays[0].bytes / sizeof *flags; k++)
            flags[k] = 5 + 5 * flags[k];
    }
    if (bench_race_rival(b, p, flops_of(p)))
        return;
    const reference *expected = bench_reference(b, p);
    session *s = bench_session(b, p);
    race r = bench_start_race(b, s, expected, flops_of(p), shape->target);

    naive_kernel naive = {"an item each", .source = shape->naive};
    const npy_array *output = &p->arrays[p->count - 1];
    for (int axis = 0; axis < output->rank; axis++)
        naive.items[axis] = (size_t)output->extents[output->rank - 1 - axis];
    r.peers[0] = naive_contender(s, &naive, flops_of(p));
    r.peers[0].run(r.peers[0].self);
    bench_check(b, expected, naive.name, session_download(s));
    bench_race(b, &r);
}

static race checked_race(bench *b, const char *kernel, const char *sizes, double target)
{
    const problem *p = bench_problem(b, kernel, sizes);
    const reference *expected = bench_reference(b, p);
    return bench_start_race(b, bench_session(b, p), expected, flops_of(p), target);
}

static void against_gemm(bench *b, const char *kernel, const char *sizes, double target)
{
    race r = checked_race(b, kernel, sizes, target);
    if (!b->rival) {
        r.peers[0] = checked_race(b, "gemm", arena_format(b->call->pool, "%s beta=0 b.order=F", sizes), 0).ours;
        r.peers[0].name = "oclk's gemm";
    }
    bench_race(b, &r);
}

static void dense_against_gemm(bench *b, const void *sizes)
{
    static const char dense[] =
        "fn gelu(v: f32) -> f32 { let scaled = v * 0.70710678; return 0.5 * v * (1 + erf(scaled)); }\n"
        "kernel dense(x: f16[M, K], w: f16[N, K], bias: f32[N], out y: f16[M, N]) {\n"
        "    y[i, j] = gelu(sum(x[i, k] * w[j, k] for k in K) + bias[j]);\n"
        "}\n";
    against_gemm(b, dense, sizes, 0.85);
}

static void bytes_against_gemm(bench *b, const void *sizes)
{
    static const char bytes[] = "kernel bytes(a: i8[M, K], b: i8[N, K], out c: i32[M, N]) {\n"
                                "    c[i, j] = sum(a[i, k] * b[j, k] for k in K);\n"
                                "}\n";
    against_gemm(b, bytes, sizes, 1.4);
}

typedef struct openblas_peer {
    peer_function routine;
    const problem *p;
    float *result;
} openblas_peer;

typedef struct openblas_case {
    const char *name, *kernel, *sizes, *symbol;
    double (*run)(void *peer);
    double flops, target;
} openblas_case;

enum { BATCH = 10000, SMALL_SIDE = 16, SYRK_SIDE = 2000 };
static const float one = 1, zero = 0;

/* BLAS is column-major, so it computes each product's transpose. */
static double run_sgemm_loop(void *self)
{
    const openblas_peer *peer = self;
    const float *a = peer->p->arrays[1].data, *b = peer->p->arrays[2].data;
    const int side = SMALL_SIDE, area = side * side;
    double start = seconds_now();
    for (int at = 0; at < BATCH * area; at += area)
        ((fortran_gemm)peer->routine)("N", "N", &side, &side, &side, &one, b + at, &side, a + at, &side, &zero,
                                      peer->result + at, &side);
    return seconds_now() - start;
}

/* The lower triangle in row-major order is the upper one in column-major. */
static double run_ssyrk(void *self)
{
    typedef void (*fortran_syrk)(const char *, const char *, const int *, const int *, const float *, const float *,
                                 const int *, const float *, float *, const int *);
    const openblas_peer *peer = self;
    const int side = SYRK_SIDE;
    double start = seconds_now();
    ((fortran_syrk)peer->routine)("U", "T", &side, &side, &one, peer->p->arrays[1].data, &side, &zero, peer->result,
                                  &side);
    return seconds_now() - start;
}

static void against_openblas(bench *b, const void *data)
{
    const openblas_case *shape = data;
    const problem *p = bench_problem(b, shape->kernel, shape->sizes);
    if (bench_race_rival(b, p, shape->flops))
        return;
    openblas_peer peer = {.routine = peer_find(b, PEER_OPENBLAS, shape->symbol), .p = p};
    if (!peer.routine)
        return;
    const reference *expected = bench_reference(b, p);
    race r = bench_start_race(b, bench_session(b, p), expected, shape->flops, shape->target);
    void **results = problem_buffers(b->call->pool, p);
    const npy_array *output = &p->arrays[p->count - 1];
    results[p->count - 1] = peer.result = arena_copy(b->call->pool, output->data, output->bytes, 1);
    shape->run(&peer);
    bench_check(b, expected, peer_name(PEER_OPENBLAS), results);
    r.peers[0] = (contender){peer_name(PEER_OPENBLAS), shape->run, &peer, shape->flops, .spins = true};
    bench_race(b, &r);
}

static void run_relatives(bench *b)
{
    static const char cube[] = "M=1024 N=1024 K=1024";
    static const naive_case naive_cases[] = {
        {"masked 1020x64x64x512", masked, naive_masked, "Z=1020 Y=64 X=64 K=512", 30},
        {"masked 1001x61x67x509", masked, naive_masked, "Z=1001 Y=61 X=67 K=509", 30},
        {"min-plus 1024", min_plus, naive_min_plus, cube, 25},
        {"distances 1024", distances, naive_distances, cube, 25},
    };
    static const openblas_case openblas_cases[] = {
        {"batch of 16x16", "batched_gemm", "B=10000 M=16 N=16 K=16 beta=0", "sgemm_", run_sgemm_loop,
         2.0 * BATCH * SMALL_SIDE * SMALL_SIDE * SMALL_SIDE, 2},
        {"syrk 2000", "syrk", "N=2000 K=2000 beta=0", "ssyrk_", run_ssyrk, (SYRK_SIDE + 1.0) * SYRK_SIDE * SYRK_SIDE,
         0.75},
    };
    for (int k = 0; k < COUNT_OF(naive_cases); k++)
        bench_case(b, naive_cases[k].name, against_naive, &naive_cases[k]);
    bench_case(b, "dense 1024", dense_against_gemm, cube);
    bench_case(b, "bytes 512x2048x2048", bytes_against_gemm, "M=512 N=2048 K=2048");
    for (int k = 0; k < COUNT_OF(openblas_cases); k++)
        bench_case(b, openblas_cases[k].name, against_openblas, &openblas_cases[k]);
}

const suite relatives_suite = {"relatives", "masks, semirings, a fused layer, small batches and syrk", run_relatives, 0,
                               .is_paired = true};
