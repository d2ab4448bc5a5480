/* Contractions over many indices, against NumPy. */
#include "tools/bench/python_peer.h"
#include "tools/command/work.h"

typedef struct einsum_case {
    const char *subscripts, *extents;
} einsum_case;

/* The default 24 of the TCCG benchmark v0.1, by Springer and Bientinesi, in row-major order. */
static const einsum_case cases[] = {
    {"adb,cd->cba", "a=384 b=384 c=24 d=384"},
    {"acd,db->cba", "a=384 b=24 c=376 d=384"},
    {"aebd,ce->dcba", "a=96 b=84 c=24 d=96 e=96"},
    {"aced,eb->dcba", "a=96 b=24 c=84 d=96 e=84"},
    {"dabe,ec->dcba", "a=96 b=84 c=24 d=84 e=96"},
    {"dabfe,fc->edcba", "a=48 b=36 c=24 d=36 e=48 f=36"},
    {"afbce,df->edcba", "a=48 b=36 c=36 d=24 e=48 f=48"},
    {"dacfe,fb->edcba", "a=48 b=24 c=36 d=36 e=48 f=36"},
    {"ae,dcbe->dcba", "a=96 b=84 c=84 d=84 e=96"},
    {"be,dcea->dcba", "a=96 b=84 c=84 d=84 e=96"},
    {"ce,deba->dcba", "a=96 b=84 c=84 d=84 e=96"},
    {"ca,bc->ba", "a=7248 b=7240 c=7248"},
    {"dca,cbd->ba", "a=384 b=376 c=376 d=384"},
    {"dac,bcd->ba", "a=384 b=376 c=384 d=384"},
    {"dca,bd->cba", "a=384 b=376 c=376 d=384"},
    {"cda,db->cba", "a=384 b=384 c=376 d=376"},
    {"ceda,dbe->cba", "a=96 b=84 c=84 d=84 e=96"},
    {"fbea,ecfd->dcba", "a=96 b=84 c=84 d=96 e=84 f=84"},
    {"fbea,cedf->dcba", "a=96 b=84 c=84 d=84 e=84 f=96"},
    {"dfae,cebf->dcba", "a=96 b=84 c=84 d=84 e=96 f=96"},
    {"aged,cbfg->fedcba", "a=24 b=20 c=20 d=24 e=20 f=20 g=24"},
    {"bged,cafg->fedcba", "a=24 b=20 c=20 d=24 e=20 f=20 g=24"},
    {"cged,bafg->fedcba", "a=24 b=20 c=20 d=24 e=20 f=20 g=24"},
    {"bgfd,caeg->fedcba", "a=24 b=20 c=20 d=24 e=20 f=20 g=24"},
};

static void against_numpy(bench *b, const void *data)
{
    const einsum_case *shape = data;
    const problem *p = bench_problem(b, arena_format(b->call->pool, "einsum:%s", shape->subscripts), shape->extents);
    double flops = work_flops(b->call->pool, p);
    if (bench_race_rival(b, p, flops))
        return;
    contender peer = python_contender(b, p, "numpy", shape->subscripts, flops);
    if (!peer.name)
        return;
    const reference *expected = bench_reference(b, p);
    race r = bench_start_race(b, bench_session(b, p), expected, flops, 0.8);
    bench_check(b, expected, peer.name, (void *[]){NULL, NULL, python_result(&peer)});
    r.peers[0] = peer;
    bench_race(b, &r);
}

static void run_einsum(bench *b)
{
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, arena_format(b->call->pool, "%02d %s", k + 1, cases[k].subscripts), against_numpy, &cases[k]);
}

const suite einsum_suite = {"einsum", "the TCCG contractions, against numpy.einsum(optimize=True)", run_einsum, 1.5,
                            .is_paired = true};
