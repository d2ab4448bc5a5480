/* SmolLM2-135M's kernels at its sizes, on zeros. S tokens are added at a time, to a context of L. */
#include "tools/bench/stalls.h"

#include <string.h>

enum {
    LONGEST = 4096,
    WIDTH = 576,
    HIDDEN = 1536,
    WORDS = 49152,
    GROUPS = 3,
    GROUP_HEADS = 3,
    HEAD = 64,
    MOST_ARGS = 8
};

static const char source[] =
    "kernel embed<W>(token: i32[S], table: W[V, D], out x: f32[S, D]) { x[s, d] = table[token[s], d]; }\n"
    "kernel norm_linear<W>(x: f32[S, D], g: f32[D], w: W[N, D], out y: f32[S, N]) {\n"
    "    let r[s in S] = rsqrt(sum(x[s, d] * x[s, d] for d in D) / D + 1e-5);\n"
    "    y[s, n] = sum(x[s, d] * r[s] * g[d] * w[n, d] for d in D);\n"
    "}\n"
    "fn rotate(a: f32, b: f32, c: f32, s: f32, low: bool) -> f32 { return low ? a * c - b * s : a * c + b * s; }\n"
    "kernel rope_store(pos: i32, cs: f32[P, F], sn: f32[P, F], inout q: f32[S, H, E], k: f32[S, G, E], v: f32[S, G, "
    "E],\n"
    "                  inout kc: f32[G, P, E], inout vc: f32[G, P, E]) {\n"
    "    q[s, h, e] = rotate(q[s, h, e], q[s, h, (e + F) % E], cs[pos + s, e % F], sn[pos + s, e % F], e < F);\n"
    "    kc[g, pos + s, e] = rotate(k[s, g, e], k[s, g, (e + F) % E], cs[pos + s, e % F], sn[pos + s, e % F], e < F) "
    "for s in S;\n"
    "    vc[g, pos + s, e] = v[s, g, e] for s in S;\n"
    "}\n"
    "kernel attend(q: f32[S, G, R, E], k: f32[G, L, E], v: f32[G, L, E], out o: f32[S, G, R, E]) {\n"
    "    let score[g in G, r in R, i in S, j in L] = sum(q[i, g, r, e] * k[g, j, e] for e in E) * rsqrt(E);\n"
    "    let top[g in G, r in R, i in S] = max(score[g, r, i, j] for j in L - S + i + 1);\n"
    "    let total[g in G, r in R, i in S] = sum(exp(score[g, r, i, j] - top[g, r, i]) for j in L - S + i + 1);\n"
    "    o[i, g, r, e] = sum(exp(score[g, r, i, j] - top[g, r, i]) * v[g, j, e] for j in L - S + i + 1) / total[g, r, "
    "i];\n"
    "}\n"
    "kernel add_linear<W>(a: f32[S, D], w: W[N, D], inout x: f32[S, N]) { x[s, n] += sum(a[s, d] * w[n, d] for d in "
    "D); }\n"
    "fn silu(v: f32) -> f32 { return v / (1 + exp(-v)); }\n"
    "kernel norm_swiglu<W>(x: f32[S, D], g: f32[D], gate: W[N, D], up: W[N, D], out y: f32[S, N]) {\n"
    "    let r[s in S] = rsqrt(sum(x[s, d] * x[s, d] for d in D) / D + 1e-5);\n"
    "    let h[s in S, d in D] = x[s, d] * r[s] * g[d];\n"
    "    y[s, n] = silu(sum(h[s, d] * gate[n, d] for d in D)) * sum(h[s, d] * up[n, d] for d in D);\n"
    "}\n"
    "kernel greedy(logits: f32[S, V], out token: i32[S]) { token[s] = argmax(logits[s, v] for v in V); }\n";

typedef struct model_call {
    const char *kernel;
    int count;
    oclk_arg args[MOST_ARGS];
} model_call;

typedef struct model {
    cl_mem weights, input, output, keys, values;
} model;

enum { CALLS = 10, ATTEND = 4 };

static oclk_arg dense(cl_mem buffer, int64_t a, int64_t b, int64_t c, int64_t d)
{
    return oclk_array(buffer, OCLK_F32, d ? 4 : c ? 3 : b ? 2 : 1, (int64_t[]){a, b, c, d}, NULL);
}

static oclk_arg first_rows(cl_mem cache, int64_t length)
{
    oclk_arg view = dense(cache, GROUPS, LONGEST, HEAD, 0);
    view.extents[1] = length;
    return view;
}

static model_call make_call(const model *m, int position, int64_t tokens, int64_t length)
{
    oclk_arg x = dense(m->input, tokens, WIDTH, 0, 0), y = dense(m->output, tokens, WIDTH, 0, 0);
    oclk_arg gain = dense(m->weights, WIDTH, 0, 0, 0), square = dense(m->weights, WIDTH, WIDTH, 0, 0);
    oclk_arg angles = dense(m->weights, LONGEST, HEAD / 2, 0, 0), fresh = dense(m->input, tokens, GROUPS, HEAD, 0);
    oclk_arg wide = dense(m->weights, HIDDEN, WIDTH, 0, 0), table = dense(m->weights, WORDS, WIDTH, 0, 0);
    const model_call calls[CALLS] = {
        {"embed", 3, {oclk_vector(m->input, OCLK_I32, tokens), table, y}},
        {"norm_linear", 4, {x, gain, square, y}},
        {"norm_linear",
         4,
         {x, gain, dense(m->weights, GROUPS * HEAD, WIDTH, 0, 0), dense(m->output, tokens, GROUPS * HEAD, 0, 0)}},
        {"rope_store",
         8,
         {oclk_i32((int32_t)(length - tokens)), angles, angles, dense(m->output, tokens, GROUPS * GROUP_HEADS, HEAD, 0),
          fresh, fresh, first_rows(m->keys, LONGEST), first_rows(m->values, LONGEST)}},
        {"attend",
         4,
         {dense(m->input, tokens, GROUPS, GROUP_HEADS, HEAD), first_rows(m->keys, length),
          first_rows(m->values, length), dense(m->output, tokens, GROUPS, GROUP_HEADS, HEAD)}},
        {"add_linear", 3, {x, square, y}},
        {"norm_swiglu", 5, {x, gain, wide, wide, dense(m->output, tokens, HIDDEN, 0, 0)}},
        {"add_linear", 3, {dense(m->input, tokens, HIDDEN, 0, 0), dense(m->weights, WIDTH, HIDDEN, 0, 0), y}},
        /* Only the last token's logits are needed. */
        {"norm_linear", 4, {dense(m->input, 1, WIDTH, 0, 0), gain, table, dense(m->output, 1, WORDS, 0, 0)}},
        {"greedy", 2, {dense(m->input, 1, WORDS, 0, 0), oclk_vector(m->output, OCLK_I32, 1)}},
    };
    return calls[position];
}

static oclk_plan *make_plan(stalls *s, const model *m, int position)
{
    model_call example = make_call(m, position, 2, 2);
    oclk_range ranges[] = {{"S", 1, position < CALLS - 2 ? LONGEST : 1}, {"L", 1, LONGEST}};
    oclk_plan_options options = {sizeof options, .ranges = ranges, .range_count = position == ATTEND ? 2 : 1};
    oclk_kernel *kernel;
    oclk_plan *plan;
    command_try(s->call, oclk_kernel_parse(s->context, source, example.kernel, &kernel, &s->call->error));
    command_try(s->call,
                oclk_plan_create(kernel, example.args, (size_t)example.count, &options, &plan, &s->call->error));
    oclk_kernel_release(kernel);
    return plan;
}

static void run_call(stalls *s, const model *m, oclk_plan *const *plans, int position, int64_t tokens, int64_t length)
{
    model_call made = make_call(m, position, tokens, length);
    command_try(s->call, oclk_plan_enqueue(plans[position], s->queue, made.args, (size_t)made.count, NULL, 0, NULL,
                                           NULL, &s->call->error));
}

void stalls_run_model(stalls *s)
{
    model m = {stalls_buffer(s, (int64_t)WORDS * WIDTH), stalls_buffer(s, (int64_t)LONGEST * HIDDEN),
               stalls_buffer(s, (int64_t)LONGEST * HIDDEN), stalls_buffer(s, (int64_t)GROUPS * LONGEST * HEAD),
               stalls_buffer(s, (int64_t)GROUPS * LONGEST * HEAD)};
    oclk_plan *plans[CALLS];
    for (int k = 0; k < CALLS; k++)
        plans[k] = make_plan(s, &m, k);
    int64_t planned = stalls_count_compiles(s);
    for (int64_t length = 1; length <= LONGEST; length++)
        run_call(s, &m, plans, ATTEND, 1, length);
    for (int64_t tokens = 1; tokens <= LONGEST; tokens = tokens < 32 ? tokens + 1 : 2 * tokens)
        for (int k = 0; k < CALLS; k++)
            run_call(s, &m, plans, k, tokens, tokens % 2 ? LONGEST : tokens);
    s->late_compiles = (double)(stalls_count_compiles(s) - planned);
    for (int k = 0; k < CALLS; k++)
        oclk_plan_release(plans[k]);
}
