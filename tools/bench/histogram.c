/* Histograms, against a kernel of global atomics. */
#include "base/random.h"
#include "tools/bench/exact.h"
#include "tools/bench/naive.h"

#include <stdlib.h>
#include <string.h>

enum { KEYS = 1 << 26, KEY = 0, COUNT = 1 };

typedef struct histogram_case {
    const char *name;
    int bins;
    bool has_equal_keys;
    double target;
} histogram_case;

static bool counts_are_right(const problem *p, const void *result)
{
    const npy_array *key = &p->arrays[KEY];
    uint32_t *count = calloc(p->arrays[COUNT].bytes, 1);
    for (int k = 0; count && k < KEYS; k++)
        count[key->type == IR_U8 ? ((const uint8_t *)key->data)[k] : ((const int32_t *)key->data)[k]]++;
    bool is_right = count && memcmp(count, result, p->arrays[COUNT].bytes) == 0;
    free(count);
    return is_right;
}

static void make_keys(arena *pool, npy_array *key, const histogram_case *shape)
{
    uint64_t seed = 1;
    key->data = arena_alloc(pool, key->bytes, 1);
    for (int k = 0; k < KEYS; k++) {
        uint64_t bin = shape->has_equal_keys ? 77 : (random_bits(&seed) >> 32) * (uint64_t)shape->bins >> 32;
        if (key->type == IR_U8)
            ((uint8_t *)key->data)[k] = (uint8_t)bin;
        else
            ((int32_t *)key->data)[k] = (int32_t)bin;
    }
}

static contender checked_atomics(bench *b, session *s)
{
    const char *source =
        arena_format(b->call->pool,
                     "__kernel void naive(__global const %s *key, __global uint *count, int n, int bins)\n"
                     "{\n"
                     "    uint bin = key[get_global_id(0)];\n"
                     "    if (bin < bins)\n"
                     "        atomic_inc(&count[bin]);\n"
                     "}\n",
                     s->p->arrays[KEY].type == IR_U8 ? "uchar" : "int");
    contender peer = naive_contender(s, &(naive_kernel){"atomics", source, {KEYS}, .needs_zeros = true}, KEYS);
    peer.run(peer.self);
    exact_check(b, counts_are_right, s->p, peer.name, session_download(s)[COUNT]);
    return peer;
}

static void against_atomics(bench *b, const void *data)
{
    const histogram_case *shape = data;
    arena *pool = b->call->pool;
    bool has_bytes = shape->bins <= 256;
    problem *p = bench_bare_problem(b, has_bytes ? "histogram" : "bincount",
                                    arena_format(pool, "N=%d BINS=%d", KEYS, shape->bins));
    make_keys(pool, &p->arrays[KEY], shape);
    session *s = bench_session(b, p);
    exact_check_session(b, counts_are_right, s);
    contender peer = b->rival ? (contender){0} : checked_atomics(b, s);
    bench_race(b, &(race){bench_contender(s, KEYS), {peer}, "Gkeys/s", shape->target, oclk_plan_setting(s->plan)});
}

static void run_histogram(bench *b)
{
    static const histogram_case cases[] = {
        {"256 bins: uniform", 256, false, 40},
        {"256 bins: equal", 256, true, 40},
        {"a million bins: uniform", 1000000, false, 1},
        {"a million bins: equal", 1000000, true, 1},
    };
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, cases[k].name, against_atomics, &cases[k]);
}

const suite histogram_suite = {"histogram", "2^26 keys, against a kernel of global atomics", run_histogram, 0,
                               .is_paired = true};
