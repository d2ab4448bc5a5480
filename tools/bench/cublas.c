/* Products by cuBLAS, on the first CUDA device. Its headers are not needed: this declares what it uses. */
#include "tools/bench/gemm.h"
#include "tools/bench/peers.h"

enum { TO_DEVICE = 1, TO_HOST = 2, SUMS_IN_F32 = 68, SUMS_IN_F64 = 70, ANY_ALGORITHM = -1, NO_NARROW_SUMS = 16 };

typedef int (*cublas_gemm)(void *handle, int, int, int m, int n, int k, const void *alpha, const void *a, int, int,
                           const void *b, int, int, const void *beta, void *c, int, int, int sums, int algorithm);

typedef struct cublas_peer {
    bench *owner;
    blas_call call;
    ir_type type;
    void *handle, *buffers[GEMM_PARAMETERS];
    cublas_gemm gemm;
    int (*wait)(void);
} cublas_peer;

static void require(const cublas_peer *peer, int status)
{
    if (status != 0)
        arena_fail(peer->owner->call->pool, OCLK_ERROR_INTERNAL, "CUDA or cuBLAS failed with the status %d", status);
}

static void copy(const cublas_peer *peer, void *to, const void *from, size_t bytes, int direction)
{
    peer_function routine = peer_find(peer->owner, PEER_CUDA, "cudaMemcpy");
    require(peer, ((int (*)(void *, const void *, size_t, int))routine)(to, from, bytes, direction));
}

static void release_peer(void *self)
{
    const cublas_peer *peer = self;
    for (int k = 0; k < GEMM_PARAMETERS; k++)
        ((int (*)(void *))peer_find(peer->owner, PEER_CUDA, "cudaFree"))(peer->buffers[k]);
    ((int (*)(void *))peer_find(peer->owner, PEER_CUBLAS, "cublasDestroy_v2"))(peer->handle);
}

static double run_cublas(void *self)
{
    static const int types[IR_TYPE_COUNT] = {[IR_F32] = 0, [IR_F64] = 1, [IR_F16] = 2, [IR_C64] = 4, [IR_BF16] = 14};
    static const float singles[] = {1, 0, 0};
    static const double doubles[] = {1, 0};
    const cublas_peer *peer = self;
    const blas_call *call = &peer->call;
    bool wide = peer->type == IR_F64;
    int type = types[peer->type];
    double start = seconds_now();
    require(peer, peer->gemm(peer->handle, call->transposes[0] == 'T', call->transposes[1] == 'T', call->m, call->n,
                             call->k, wide ? (const void *)doubles : singles, peer->buffers[call->operands[0]], type,
                             call->leading[0], peer->buffers[call->operands[1]], type, call->leading[1],
                             wide ? (const void *)(doubles + 1) : singles + 1, peer->buffers[GEMM_C], type, call->m,
                             wide ? SUMS_IN_F64 : SUMS_IN_F32, ANY_ALGORITHM));
    require(peer, peer->wait());
    return seconds_now() - start;
}

static bool open_peer(cublas_peer *peer)
{
    bench *b = peer->owner;
    peer->gemm = (cublas_gemm)peer_find(b, PEER_CUBLAS, "cublasGemmEx");
    peer->wait = (int (*)(void))peer_find(b, PEER_CUDA, "cudaDeviceSynchronize");
    if (!peer->gemm || !peer->wait)
        return false;
    if (peer->wait() != 0) {
        bench_note(b, "CUDA has no device");
        return false;
    }
    require(peer, ((int (*)(void **))peer_find(b, PEER_CUBLAS, "cublasCreate_v2"))(&peer->handle));
    command_defer(b->call, release_peer, peer);
    require(peer, ((int (*)(void *, int))peer_find(b, PEER_CUBLAS, "cublasSetMathMode"))(peer->handle, NO_NARROW_SUMS));
    return true;
}

void gemm_against_cublas(bench *b, const void *data)
{
    const gemm_case *shape = data;
    cublas_peer *peer = arena_new(b->call->pool, cublas_peer);
    *peer = (cublas_peer){b, gemm_as_blas_call(shape), .type = shape->type};
    if (!open_peer(peer))
        return;
    const problem *p = gemm_problem(b, shape);
    for (int k = 0; k < GEMM_PARAMETERS; k++) {
        size_t bytes = p->arrays[k].bytes;
        if (!bytes)
            continue;
        require(peer, ((int (*)(void **, size_t))peer_find(b, PEER_CUDA, "cudaMalloc"))(&peer->buffers[k], bytes));
        copy(peer, peer->buffers[k], p->arrays[k].data, bytes, TO_DEVICE);
    }
    const reference *expected = bench_reference(b, p);
    race r = bench_start_race(b, bench_session(b, p), expected, gemm_flops(shape), shape->target);
    void *results[GEMM_PARAMETERS] = {[GEMM_C] = arena_alloc(b->call->pool, p->arrays[GEMM_C].bytes, 1)};
    run_cublas(peer);
    copy(peer, results[GEMM_C], peer->buffers[GEMM_C], p->arrays[GEMM_C].bytes, TO_HOST);
    bench_check(b, expected, peer_name(PEER_CUBLAS), results);
    r.peers[0] = (contender){peer_name(PEER_CUBLAS), run_cublas, peer, .work = gemm_flops(shape)};
    bench_race(b, &r);
}
