/* Array IR: its printed form, its hash and its validator. */
#include "tests/front/front_test.h"

#include <stdio.h>

static void it_prints_shared_values_once(void **state)
{
    (void)state;
    trial t;
    trial_accept(&t,
                 "fn twice(v: f32) -> f32 { return sum(v for k in 2); }\n"
                 "op last(a: f32; b: f32) neutral 0 { return b == 0 ? a : b; }\n"
                 "kernel k(a: f32, x: f16[N], out y: f32[N]) {\n"
                 "    let s = a * a + 1;\n"
                 "    let t[i in 1..N] = last(twice(x[k]) for k in i + 1) / s;\n"
                 "    y[i] -= t[i] * s if i > 0;\n"
                 "}",
                 IR_F32);
    text out = {.pool = &t.pool};
    ir_kernel_print(&out, t.kernel);
    assert_string_equal(text_string(&out),
                        "kernel k(a: f32, x: f16[N], out y: f32[N]) {\n"
                        "    fill y = 0.0;\n"
                        "    let t: f32[%1];\n"
                        "        where %1 = max(N, 1) - 1\n"
                        "    t[i] = last(sum(f32(x[k]) for k#2 in 2) for k in i + 2) / %2 for i in %1;\n"
                        "        where %2 = a * a + 1.0\n"
                        "        where op last(left0; right0) neutral 0.0 = right0 == 0.0 ? left0 : right0\n"
                        "    y[i] sum= -(%2 * t[i - 1]) for i in N if 0 < i;\n"
                        "}\n");
    trial_end(&t);
}

static uint64_t hash_of(const char *source, ir_type type)
{
    trial t;
    trial_accept(&t, source, type);
    uint64_t hash = ir_kernel_hash(&t.pool, t.kernel);
    trial_end(&t);
    return hash;
}

static const char gemm[] =
    "kernel gemm<T>(alpha: T, a: T[M, K], b: T[K, N], beta: T, inout c: T[M, N]) {"
    "  c[i, j] = alpha * sum(a[i, k] * b[k, j] for k in K) + (beta == 0 ? 0 : beta * c[i, j]); }";

/* A change to these loses every user's stored tunings. Even one in how nodes are simplified may cause it. */
static void hashes_never_change(void **state)
{
    (void)state;
    assert_int_equal(hash_of(gemm, IR_F32), 0x34537dba56f97a5b);
    assert_int_equal(hash_of(gemm, IR_C128), 0x9b7e5a9ca506ca69);
    assert_int_equal(hash_of("fn f(n: i32) -> i32 { var v = n; repeat k in 9 while v < 5 { v *= 2; } return v; }"
                             "kernel k(x: f16[N], out y: u8[N]) { let t[i in N] = argmax(x[k - 1] for k in i + 1);"
                             "  repeat r in 2 { y[t[i]] max= f(r) for i in N if x[i] != 0.5; } }",
                             IR_F32),
                     0xb80eb127d8124190);
}

static void hashes_ignore_names_comments_and_lines(void **state)
{
    (void)state;
    assert_int_equal(
        hash_of(gemm, IR_F32),
        hash_of("// mine\nkernel mine(s: f32, p: f32[R, D], q: f32[D, C], t: f32, inout r: f32[R, C])\n{\n"
                "r[m, n] = s * sum(p[m, d]\n * q[d, n] for d in 0..D)\n + (t == 0.0 ? 0 : t * r[m, n]);\n}",
                IR_F32));
    assert_int_equal(
        hash_of("kernel k(x: i32[N], out y: i32[N]) { y[0] = x[0]; y[1] = x[1] * x[0] - (x[0] - x[0]); }", IR_F32),
        hash_of("kernel k(x: i32[N], out y: i32[N]) { y[0] = x[0];\ny[1] = x[1] * x[0] - (x[0] -\nx[0]); }", IR_F32));
}

static void a_step_of_one_is_no_step(void **state)
{
    (void)state;
    assert_int_equal(hash_of("kernel k(x: f32[N], out y: i64[N]) { repeat r in 1..3 {"
                             "  y[i] += argmax(x[k] for k in r..i) for i in N; } }",
                             IR_F32),
                     hash_of("kernel k(x: f32[N], out y: i64[N]) { repeat r in 1..3 step 1 {"
                             "  y[i] += argmax(x[k] for k in r..i step 1) for i in N step 2 - 1; } }",
                             IR_F32));
}

static void a_call_is_its_statements(void **state)
{
    (void)state;
    assert_int_equal(
        hash_of(gemm, IR_F32),
        hash_of("kernel k<T>(s: T, p: T[R, D], q: T[D, C], t: T, inout r: T[R, C]) { gemm(s, p, q, t, r); }", IR_F32));
    assert_int_equal(hash_of("kernel k(x: f32[N], inout r: f32[]) { r[] = sum(x[i] for i in N); }", IR_F32),
                     hash_of("kernel k(x: f32[N], inout r: f32[]) { sum(x, r); }", IR_F32));
}

static void hashes_tell_meanings_apart(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        "y[i, j] = a[i, j] - b[i, j];",
        "y[i, j] = b[i, j] - a[i, j];",
        "y[i, j] = a[j, i] - b[i, j];",
        "y[i, j] += a[i, j] - b[i, j];",
        "y[i, j] max= a[i, j] - b[i, j];",
        "y[i, j] = a[i, j] - b[i, j] if i < j;",
        "y[i, j] = 0.0;",
        "y[i, j] = -0.0;",
        "y[i, j] = sum(a[p, q] for p in N, q in N);",
        "y[i, j] = sum(a[q, p] for p in N, q in N);",
        "y[i, j] = max(a[p, q] for p in N, q in N);",
        "y[i, j] = sum(a[p, q] for p in N, q in p);",
        "y[i, j] = sum(max(a[p, q] for p in N) for q in N);",
        "y[i, j] = sum(max(a[q, p] for p in N) for q in N);",
        "repeat r in N { y[r, j] = 0; }",
        "y[r, j] = 0 for r in N;",
    };
    uint64_t hashes[COUNT_OF(bodies)];
    for (int k = 0; k < COUNT_OF(bodies); k++) {
        char source[200];
        snprintf(source, sizeof source, "kernel k(a: f32[N, N], b: f32[N, N], inout y: f32[N, N]) { %s }", bodies[k]);
        hashes[k] = hash_of(source, IR_F32);
        for (int other = 0; other < k; other++)
            assert_int_not_equal(hashes[k], hashes[other]);
    }
    assert_int_not_equal(hash_of(gemm, IR_F16), hash_of(gemm, IR_BF16));
}

static void validate(void *data)
{
    trial *t = data;
    ir_kernel_validate(&t->pool, t->kernel);
}

/* Returns the rule that the damage breaks, or NULL past the last kind. */
static const char *damage(ir_kernel *kernel, int kind)
{
    ir_statement **body = kernel->body.items, *let = body[1], *repeat = body[2], *update = repeat->body.items[0];
    ir_store *store = update->stores.items;
    switch (kind) {
    case 0: store->subscripts[0] = let->ranges.items[0].index; return "only where it is bound";
    case 1: store->value = let->stores.items[0].value; return "only where it is bound";
    case 2: store->subscripts[0] = ir_int(kernel->graph, IR_I32, 0); return "subscripts are i64";
    case 3: store->value = ir_int(kernel->graph, IR_F64, 0); return "its operator's types";
    case 4: store->array = kernel->arrays.items[0]; return "a target is writable";
    case 5: update->ranges.items[0].index = let->ranges.items[0].index; return "bound once";
    case 6: let->ranges.items[0].lo = ir_int(kernel->graph, IR_I64, 1); return "ranges are its axes";
    case 7: kernel->slot_count--; return "each slot has one owner";
    case 8:
        body[1] = repeat;
        body[2] = let;
        return "read only once it has a value";
    default: return NULL;
    }
}

static void the_validator_finds_damage(void **state)
{
    (void)state;
    const char *rule = "";
    for (int kind = 0; rule; kind++) {
        trial t;
        trial_accept(&t,
                     "kernel k(x: f32[N], out y: f32[N]) { let t[i in N] = sum(x[k] for k in i);"
                     "  repeat r in 2 { y[i] += t[i + r]; } }",
                     IR_F32);
        rule = damage((ir_kernel *)t.kernel, kind);
        assert_int_equal(arena_run(&t.pool, validate, &t, &t.error), rule ? OCLK_ERROR_INTERNAL : OCLK_OK);
        if (rule)
            assert_contains(t.error.message, rule);
        trial_end(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_prints_shared_values_once),
        cmocka_unit_test(hashes_never_change),
        cmocka_unit_test(hashes_ignore_names_comments_and_lines),
        cmocka_unit_test(a_step_of_one_is_no_step),
        cmocka_unit_test(a_call_is_its_statements),
        cmocka_unit_test(hashes_tell_meanings_apart),
        cmocka_unit_test(the_validator_finds_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
