/* The suites of matrix products. */
#include "tools/bench/gemm.h"

#include "tools/bench/deepbench_gemm.h"
#include "tools/bench/peers.h"

const char *gemm_case_name(arena *pool, const gemm_case *shape)
{
    const char *name = arena_format(pool, "%dx%dx%d %s", shape->m, shape->n, shape->k, shape->transposes);
    return shape->type == IR_F32 ? name : arena_format(pool, "%s %s", name, ir_type_name(shape->type));
}

static char order_of(const gemm_case *shape, int operand)
{
    return shape->is_column_major != (operand < 2 && shape->transposes[operand] == 'T') ? 'F' : 'C';
}

problem *gemm_problem(bench *b, const gemm_case *shape)
{
    return bench_problem(b, "gemm",
                         arena_format(b->call->pool, "T=%s M=%d N=%d K=%d beta=0 a.order=%c b.order=%c c.order=%c",
                                      ir_type_name(shape->type), shape->m, shape->n, shape->k, order_of(shape, 0),
                                      order_of(shape, 1), order_of(shape, 2)));
}

double gemm_flops(const gemm_case *shape)
{
    return (ir_part_type(shape->type) == shape->type ? 2.0 : 8.0) * shape->m * shape->n * shape->k;
}

blas_call gemm_as_blas_call(const gemm_case *shape)
{
    bool swaps = !shape->is_column_major;
    blas_call call = {.transposes = {shape->transposes[swaps], shape->transposes[!swaps]},
                      .m = swaps ? shape->n : shape->m,
                      .n = swaps ? shape->m : shape->n,
                      .k = shape->k,
                      .operands = {swaps ? GEMM_B : GEMM_A, swaps ? GEMM_A : GEMM_B}};
    call.leading[0] = call.transposes[0] == 'N' ? call.m : call.k;
    call.leading[1] = call.transposes[1] == 'N' ? call.k : call.n;
    return call;
}

typedef struct blas_peer {
    fortran_gemm gemm;
    blas_call call;
    const problem *p;
    void *buffers[GEMM_PARAMETERS];
} blas_peer;

static double run_blas(void *self)
{
    const blas_peer *peer = self;
    const blas_call *call = &peer->call;
    double start = seconds_now();
    peer->gemm(&call->transposes[0], &call->transposes[1], &call->m, &call->n, &call->k,
               peer->p->args[GEMM_ALPHA].value, peer->buffers[call->operands[0]], &call->leading[0],
               peer->buffers[call->operands[1]], &call->leading[1], peer->p->args[GEMM_BETA].value,
               peer->buffers[GEMM_C], &call->m);
    return seconds_now() - start;
}

static race start_race(bench *b, const gemm_case *shape, session *s, const reference *expected)
{
    return bench_start_race(b, s, expected, gemm_flops(shape), shape->target);
}

void gemm_against_blas(bench *b, const void *data)
{
    static const char *const symbols[IR_TYPE_COUNT] = {
        [IR_F32] = "sgemm_", [IR_F64] = "dgemm_", [IR_C64] = "cgemm_", [IR_C128] = "zgemm_"};
    const gemm_case *shape = data;
    const problem *p = gemm_problem(b, shape);
    if (bench_race_rival(b, p, gemm_flops(shape)))
        return;
    const reference *expected = bench_reference(b, p);
    race r = start_race(b, shape, bench_session(b, p), expected);
    blas_peer peers[2];
    int count = 0;
    for (peer_id id = PEER_OPENBLAS; id <= PEER_BLIS; id++) {
        blas_peer *peer = &peers[count];
        *peer = (blas_peer){(fortran_gemm)peer_find(b, id, symbols[shape->type]), gemm_as_blas_call(shape), p,
                            .buffers = {[GEMM_A] = p->arrays[GEMM_A].data, [GEMM_B] = p->arrays[GEMM_B].data}};
        if (!peer->gemm)
            continue;
        peer->buffers[GEMM_C] = arena_alloc(b->call->pool, p->arrays[GEMM_C].bytes, 1);
        run_blas(peer);
        bench_check(b, expected, peer_name(id), peer->buffers);
        r.peers[count++] = (contender){peer_name(id), run_blas, peer, gemm_flops(shape), .spins = true};
    }
    bench_race(b, &r);
}

typedef int (*clblast_sgemm)(int, int, int, size_t, size_t, size_t, float, cl_mem, size_t, size_t, cl_mem, size_t,
                             size_t, float, cl_mem, size_t, size_t, cl_command_queue *, cl_event *);

typedef struct clblast_peer {
    clblast_sgemm sgemm;
    blas_call call;
    session *s; /* lends its buffers */
} clblast_peer;

static double run_clblast(void *self)
{
    enum { COLUMN_MAJOR = 102, AS_IT_IS = 111, TRANSPOSED = 112 };
    const clblast_peer *peer = self;
    const blas_call *call = &peer->call;
    session *s = peer->s;
    double start = seconds_now();
    int code = peer->sgemm(COLUMN_MAJOR, call->transposes[0] == 'T' ? TRANSPOSED : AS_IT_IS,
                           call->transposes[1] == 'T' ? TRANSPOSED : AS_IT_IS, (size_t)call->m, (size_t)call->n,
                           (size_t)call->k, 1, s->args[call->operands[0]].buffer, 0, (size_t)call->leading[0],
                           s->args[call->operands[1]].buffer, 0, (size_t)call->leading[1], 0, s->args[GEMM_C].buffer, 0,
                           (size_t)call->m, &s->queue, NULL);
    if (code != 0 || (code = clFinish(s->queue)) != CL_SUCCESS)
        arena_fail(s->call->pool, OCLK_ERROR_OPENCL, "CLBlast failed with the code %d", code);
    return seconds_now() - start;
}

static void against_clblast(bench *b, const void *data)
{
    const gemm_case *shape = data;
    clblast_peer peer = {(clblast_sgemm)peer_find(b, PEER_CLBLAST, "CLBlastSgemm"), .call = gemm_as_blas_call(shape)};
    if (!peer.sgemm)
        return;
    const problem *p = gemm_problem(b, shape);
    const reference *expected = bench_reference(b, p);
    peer.s = bench_session(b, p);
    race r = start_race(b, shape, peer.s, expected);
    session_restore(peer.s);
    run_clblast(&peer);
    bench_check(b, expected, peer_name(PEER_CLBLAST), session_download(peer.s));
    r.peers[0] = (contender){peer_name(PEER_CLBLAST), run_clblast, &peer, .work = gemm_flops(shape)};
    bench_race(b, &r);
}

static void with_epilogue(bench *b, const void *data)
{
    static const char layer[] =
        "kernel layer(input: f32[Rows, Depth], weights: f32[Depth, Units], bias: f32[Units],\n"
        "             out result: f32[Rows, Units]) {\n"
        "    result[r, u] = max(sum(input[r, d] * weights[d, u] for d in Depth) + bias[u], 0);\n"
        "}\n";
    const gemm_case *shape = data;
    const char *sizes =
        arena_format(b->call->pool, "Rows=%d Units=%d Depth=%d input.order=%c weights.order=%c result.order=%c",
                     shape->m, shape->n, shape->k, order_of(shape, 0), order_of(shape, 1), order_of(shape, 2));
    const problem *own = bench_problem(b, layer, sizes);
    if (bench_race_rival(b, own, gemm_flops(shape)))
        return;
    const problem *standard = gemm_problem(b, shape);
    race r = start_race(b, shape, bench_session(b, own), bench_reference(b, own));
    r.peers[0] = start_race(b, shape, bench_session(b, standard), bench_reference(b, standard)).ours;
    r.peers[0].name = "oclk's gemm";
    bench_race(b, &r);
}

static void measure_scratch(bench *b, const void *shape)
{
    const problem *p = gemm_problem(b, shape);
    double operands = (double)(p->arrays[GEMM_A].bytes + p->arrays[GEMM_B].bytes + p->arrays[GEMM_C].bytes);
    bench_limit(b, (double)oclk_plan_scratch_bytes(bench_session(b, p)->plan) / operands, 1, "of the operands' size");
}

typedef void (*case_runner)(bench *b, const void *shape);

static void each_square(bench *b, case_runner work, double target)
{
    static const int sides[] = {512, 1001, 1536, 2048};
    static const char *const transposes[] = {"NN", "NT", "TN", "TT"};
    for (int k = 0; k < COUNT_OF(sides) * COUNT_OF(transposes); k++) {
        int side = sides[k / COUNT_OF(transposes)];
        gemm_case shape = {side, side, side, transposes[k % COUNT_OF(transposes)], false, IR_F32, target};
        bench_case(b, gemm_case_name(b->call->pool, &shape), work, &shape);
    }
}

static void each_deepbench(bench *b, case_runner work, double target, int least_side)
{
    for (int k = 0; k < COUNT_OF(deepbench_gemms); k++) {
        gemm_case shape = {deepbench_gemms[k].m,
                           deepbench_gemms[k].n,
                           deepbench_gemms[k].k,
                           deepbench_gemms[k].transposes,
                           true,
                           IR_F32,
                           target};
        if (shape.m >= least_side && shape.n >= least_side)
            bench_case(b, gemm_case_name(b->call->pool, &shape), work, &shape);
    }
}

static void each_large(bench *b, case_runner work, double target)
{
    each_square(b, work, target);
    each_deepbench(b, work, target, 128);
}

static void run_gemm(bench *b)
{
    each_large(b, gemm_against_blas, 0.75);
}

static void run_deepbench(bench *b)
{
    each_deepbench(b, gemm_against_blas, 0.7, 1);
}

static void run_epilogue(bench *b)
{
    each_large(b, with_epilogue, 0);
}

static void run_clblast_cases(bench *b)
{
    each_large(b, against_clblast, 0);
}

static void run_scratch(bench *b)
{
    each_square(b, measure_scratch, 0);
    each_deepbench(b, measure_scratch, 0, 1);
}

static void run_types(bench *b)
{
    static const gemm_case shapes[] = {
        {1001, 1001, 1001, "NN", false, IR_F64, 0.85},
        {2048, 2048, 2048, "NN", false, IR_F64, 0.85},
        {1001, 1001, 1001, "NN", false, IR_C64, 0.85},
        {2048, 2048, 2048, "NN", false, IR_C64, 0.85},
    };
    for (int k = 0; k < COUNT_OF(shapes); k++)
        bench_case(b, gemm_case_name(b->call->pool, &shapes[k]), gemm_against_blas, &shapes[k]);
}

static void run_cublas(bench *b)
{
    static const gemm_case shapes[] = {
        {512, 512, 512, "NN", false, IR_F32, 0},    {1001, 1001, 1001, "NN", false, IR_F32, 0},
        {2048, 2048, 2048, "NN", false, IR_F32, 0}, {4096, 4096, 4096, "NN", false, IR_F32, 0},
        {4096, 4096, 4096, "NT", false, IR_F32, 0}, {2048, 2048, 2048, "NN", false, IR_F64, 0},
        {2048, 2048, 2048, "NN", false, IR_C64, 0}, {1024, 1024, 1024, "NT", false, IR_F16, 0},
        {4096, 4096, 4096, "NN", false, IR_F16, 0}, {4096, 4096, 4096, "NT", false, IR_BF16, 0},
    };
    for (int k = 0; k < COUNT_OF(shapes); k++)
        bench_case(b, gemm_case_name(b->call->pool, &shapes[k]), gemm_against_cublas, &shapes[k]);
    each_deepbench(b, gemm_against_cublas, 0, 1);
}

const suite cublas_suite = {"cublas", "squares of five types, and DeepBench, against cuBLAS", run_cublas, 0,
                            .is_paired = false};
const suite types_suite = {"types", "f64 and c64 GEMM, against OpenBLAS and BLIS", run_types, 0, .is_paired = true};
const suite gemm_suite = {"gemm", "f32 squares, and DeepBench from 128 by 128 up, against OpenBLAS and BLIS", run_gemm,
                          0.9, .is_paired = true};
const suite deepbench_suite = {"deepbench", "every DeepBench GEMM, against OpenBLAS and BLIS", run_deepbench, 1,
                               .is_paired = true};
const suite epilogue_suite = {"epilogue", "a user's GEMM with a bias and ReLU, against the standard one", run_epilogue,
                              0.9, .is_paired = true};
const suite clblast_suite = {"clblast", "the cases of gemm, against CLBlast as shipped", run_clblast_cases, 5,
                             .is_paired = false};
const suite scratch_suite = {"scratch", "a GEMM's temporary memory, against the size of its operands", run_scratch, 0,
                             .is_paired = false};
