/* What whole kernels compute. Sizes are 4, scalars are 3, and inputs hold 1, 2, 3, ... */
#include "tests/front/front_test.h"

#include <string.h>

typedef struct example {
    const char *source, *outputs;
} example;

static void check(const example *examples, int count, ir_type type)
{
    int wrong = 0;
    for (const example *each = examples; each < examples + count; each++) {
        trial t;
        trial_accept(&t, each->source, type);
        const char *outputs = trial_outputs(&t);
        if (t.error.status ? !strstr(outputs, each->outputs) : strcmp(outputs, each->outputs) != 0) {
            print_error("%s\ngave %s, and not %s\n", each->source, outputs, each->outputs);
            wrong++;
        }
        trial_end(&t);
    }
    assert_int_equal(wrong, 0);
}

#define CHECK(type, ...)                                                                                               \
    (void)state;                                                                                                       \
    static const example examples[] = {__VA_ARGS__};                                                                   \
    check(examples, COUNT_OF(examples), type)

/* clang-format off */
static void dimensions_are_expressions(void **state)
{
    CHECK(IR_F32,
          {"kernel k(out y: i32[N - n + 1], x: f32[N], n: u8) { y[i] = N; }", "4 4"},
          {"kernel k(x: f32[N], out y: i32[floordiv(N + 1, 2)], out z: f32[]) { z[] = 1; }", "0 0 | 1"},
          {"kernel k(x: f32[N], out y: i32[N - 5]) {}", "is negative"},
          {"kernel k(x: f32[N], n: i32, out y: i32[N / (n - 3)]) {}", "divides by zero"},
          {"kernel k(x: f32[N], n: i32, out y: i32[n == 3 ? 1 : N / (n - 3)]) {}", "0"},
          {"kernel k(x: f32[N]) { var t: f32[N - 5]; }", "is negative"},
          {"kernel k(x: f32[N], a: f32) { let twice = 2 * a; require twice <\n    N; }", "requires twice < N"},
          {"kernel k(x: f32[N], out y: i8[]) { require N % 2 == 0; y[] = 1; }", "1"});
}

static void targets_declare_indices(void **state)
{
    CHECK(IR_F32,
          {"kernel k(out y: i32[2, 3]) { y[i, j] = 10 * i + j; }", "0 1 2 10 11 12"},
          {"kernel k(out y: i32[2, 3]) { y[i, i] = 7; }", "7 0 0 0 7 0"},
          {"kernel k(out y: i32[3, 2]) { y[j + 1, j] = 7; }", "0 0 7 0 0 7"},
          {"kernel k(pos: i32, inout y: i32[N]) { y[pos] = 0; }", "1 2 3 0"},
          {"kernel k(out y: i32[N]) { y[i] = i + 1 for i in 1..3; }", "0 2 3 0"},
          {"kernel k(out y: i32[N]) { y[i] = 5 if i % 2; }", "0 5 0 5"},
          {"kernel k(out y: i32[N]) { y[i] += j for j in i; }", "0 0 1 3"},
          {"kernel k(out a: i32[2], out b: i32[3]) { (a[i], b[i]) = (1, 2); }", "1 1 | 2 2 0"},
          {"kernel k(out y: i32[2]) { (_, y[i]) = i ? (1.5, 2) : (3, 4); }", "4 2"},
          {"kernel k(out y: i32[2]) { y[i - 1] = i for i in 9; }", "1 2"},
          {"kernel k(out y: i32[2]) { y[true] = 1; }", "0 1"});
}

static void statements_read_before_they_write(void **state)
{
    CHECK(IR_F32,
          {"kernel k(inout y: i32[N]) { y[i] = y[i - 1]; }", "0 1 2 3"},
          {"kernel k(inout a: i32[2], inout b: f32[2]) { a[i] *= 5; (a[i], b[i]) = (b[i], a[i]); }", "1 2 | 5 10"},
          {"kernel k(inout y: i32[N]) { let old = y[0]; y[0] = 9; y[1] = old; y[2] = y[0]; }", "9 1 9 4"},
          {"kernel k(inout y: i32[N]) { let t[i in N] = y[i]; y[i] = 0; y[i] += t[3 - i]; }", "4 3 2 1"},
          {"kernel k(inout y: i32[N]) { repeat i in 1..N { y[i] = y[i] + y[i - 1]; } }", "1 3 6 10"});
}

static void outputs_start_as_their_first_statement_says(void **state)
{
    CHECK(IR_F32,
          {"kernel k(out y: u8[2]) { y[0] min= 7; }", "7 255"},
          {"kernel k(out y: i16[2]) { y[0] max= -7; }", "-7 -32768"},
          {"kernel k(out y: f16[2]) { y[0] min= 7; }", "7 inf"},
          {"kernel k(out y: f8e4m3[2]) { y[0] max= 7; }", "7 -448"},
          {"kernel k(out y: bool[2]) { y[0] min= false; }", "0 1"},
          {"kernel k(out y: f32[2]) { y[0] *= 7; y[0] += 1; }", "8 1"},
          {"kernel k(out y: u32[2]) { y[0] -= 1; }", "4294967295 0"},
          {"kernel k(out y: c64[2]) { y[0] *= complex(0, 2) for i in 3; }", "-0 -8 1 0"},
          {"kernel k(inout y: c64[1]) { y[0] -= complex(3, 1); }", "-2 1"},
          {"kernel k(out y: f32[2]) { y[0] = 1; y[i] *= 7; }", "7 0"},
          {"kernel k(out y: f32[1]) { repeat r in 0 { y[0] *= 2; } y[0] += 2; }", "3"},
          {"kernel k(out y: i32[3]) { repeat r in 3 { var t: i32[]; t[] += 5; y[r] = t[]; } }", "5 5 5"},
          {"kernel k(out y: i32[3]) { var t: i32[]; repeat r in 3 { t[] += 5; y[r] = t[]; } }", "5 10 15"},
          {"kernel k(out y: i64[3]) { repeat r in 3 { var t: i8[r - 1]; t[i] = 1; y[r] = t[0]; } }", "0 0 1"});
}

static void updates_gather_in_the_load_type(void **state)
{
    CHECK(IR_F32,
          {"kernel k(out y: f16[]) { y[] += 1 for i in 3000; }", "3000"},
          {"kernel k(out y: u8[]) { y[] += 300; }", "44"},
          {"kernel k(out y: bool[]) { y[] += 128 for i in 2; }", "1"},
          {"kernel k(key: u8[N], out n: u32[3]) { n[key[i] / 2] += 1 for i in N; }", "1 2 1"},
          {"kernel k(out a: i32[], out b: f32[]) { (a[], _, b[]) += (i, 0, 0.5) for i in 4; }", "6 | 2"},
          {"commutative op both(a: u32; b: u32) neutral 0xffffffff { return a & b; }"
           "kernel k(out y: u32[2]) { y[0] both= 6 + i for i in 2; }", "6 4294967295"},
          {"commutative op best(a: f32, i: i64; b: f32, j: i64) neutral (-inf, -1) { return a > b ? (a, i) : (b, j); }"
           "kernel k(x: f32[N], out at: i64[3]) { (_, at[i % 2]) best= (x[i], i) for i in N; }", "2 3 -1"});
}

static void lets_keep_their_indices(void **state)
{
    CHECK(IR_F32,
          {"kernel k(out y: i32[5]) { let t[i in -1..2] = i + 10; y[i] = t[i - 2]; }", "0 9 10 11 0"},
          {"kernel k(n: i32, out y: i32[2]) { let t[i in n..1] = 7; let u[i in 1 - n] = 7; y[i] = t[i + 2] + u[i]; }", "0 0"},
          {"kernel k(out y: f32[2]) { let (a, _, b)[i in 2] = (i, 0, 0.5); y[i] = a[i] + b[i]; }", "0.5 1.5"},
          {"kernel k(x: f32[N], out y: f32[]) { let (s, n) = sum((x[i], 1) for i in N); y[] = s / n; }", "2.5"},
          {"kernel k(z: c64[2], out y: c64[2]) { let w[i in 2] = conj(z[i]); let s = w[1]; y[i] = w[i] + s; }", "4 -6 6 -8"},
          {"kernel k(x: f32[N], out y: i64[]) { let half = N / 2; repeat r in half..N { let n = r + 1; let t[i in n] = 1; y[] += t[i] for i in 9; } }", "7"},
          {"kernel k(x: i32[N], out y: i32[N], out z: i32[N]) { y[i] = sum(x[k] for k in i); z[i] = sum(x[k] for k in i..N); }", "0 1 3 6 | 10 9 7 4"});
}

static void fns_are_inlined(void **state)
{
    CHECK(IR_F32,
          {"kernel k(out y: f32[2]) { (y[0], y[1]) = f(2); } fn f(v: f32) -> (f32, i32) { return (v / 4, v * 1.4); }", "0.5 2"},
          {"fn f(v: u8) -> i8 { return v; } kernel k(n: i32, out y: i32[]) { y[] = f(n * 150); }", "-62"},
          {"fn third() -> f32 { return 1.0 / 3; } kernel k(out y: f64[2]) { (y[0], y[1]) = (third(), 1.0 / 3); }", "0.3333333432674408 0.3333333333333333"},
          {"fn third() -> f64 { return 1.0 / 3; } kernel k(out y: bool[]) { y[] = third() == f64(1) / 3; }", "1"},
          {"fn f(n: i32) -> i32 { var (a, b) = (0, 1); repeat k in n { (a, b) = (b, a + b); } return a; }"
           "kernel k(out y: i32[7]) { y[i] = f(i); }", "0 1 1 2 3 5 8"},
          {"fn f(n: i32) -> i32 { var v = n; repeat k in 9 while v < 5 { v *= 2; } return v; }"
           "kernel k(out y: i32[7]) { y[i] = f(i); }", "0 8 8 6 8 5 6"},
          {"fn f(n: i64) -> i64 { var m = n; repeat j in m { repeat k in 1..3 { var t = k; t += j; m += t; } } return m; }"
           "kernel k(out y: i32[3]) { y[i] = f(i); }", "0 4 10"},
          {"fn f(p: bool) -> i32 { var n = p; var b = !p; n += 4; b = n; n max= 2; return n * 10 + b; }"
           "kernel k(out y: i32[2]) { y[i] = f(i); }", "41 51"},
          {"fn f(c: c64) -> c64 { var z = c; repeat k in 2 { z = z * z; } return z + sum(k for k in 3); }"
           "kernel k(out y: c64[]) { y[] = f(complex(1, 1)); }", "-1 0"},
          {"commutative op gather(a: i32; b: i32) neutral 0 { return a | b; }"
           "fn f(v: i32) -> i32 { var m = 8; m gather= v; return m; } kernel k(out y: i32[]) { y[] = f(1); }", "9"},
          {"op join(a: i64, n: i64; b: i64, m: i64) neutral (0, 1) { return (a * m + b, n * m); }"
           "kernel k(out y: i64[]) { (y[], _) = join((i * 2 + j + 1, 10) for i in 2, j in 2); }", "1234"});
}

/* Such a fn has no load or fold, so the host runs it. */
static void a_loop_may_give_a_bound(void **state)
{
    CHECK(IR_F32,
          {"fn bits(n: i64) -> i64 { var b = 0; repeat k in 64 while 1 << b < n { b += 1; } return b; }"
           "kernel k(x: f32[N], out y: i32[bits(N + 1)]) { require bits(N) == 2; let n = bits(N); repeat r in n { y[r] = 1; } }", "1 1 0"},
          {"fn f(n: i64) -> i64 { var (a, b) = (n, i64(1)); repeat j in n { repeat k in j { (a, b) = (b + n * 2, a); } } return a + n * 2; }"
           "kernel k(x: f32[N], out y: i8[]) { require f(N) == 36 && f(N - 3) == 3 && f(N - 5) == -3; y[] = 1; }", "1"});
}

static void users_names_shadow_built_in_ones(void **state)
{
    CHECK(IR_F32,
          {"kernel k(pi: i32, exp: f32[N], out sum: f32[]) { sum[] = pi + exp[0]; }", "4"},
          {"fn sqrt(v: f32) -> f32 { return -v; } kernel k(out y: f32[]) { y[] = sqrt(4); }", "-4"},
          {"op sum(a: i32; b: i32) neutral 1 { return a * b; } kernel k(out y: i32[]) { y[] = sum(i for i in 1..5); }", "24"},
          {"kernel sum(x: f32[N], out y: f32[]) { y[] = sum(x[i] for i in N); }", "10"},
          {"fn k(v: f32) -> f32 { return v; } kernel k(out y: f32[]) { y[] = k(2); }", "2"},
          {"kernel k(bitcast: i32, local: i32, out half: i32[2]) { half[inf] = bitcast < local + inf; }", "0 1"});
}

static void type_parameters_reach_casts_and_the_default_float(void **state)
{
    CHECK(IR_F64,
          {"kernel k<T>(a: T, out y: bool[]) { y[] = 1.0 / 3 == T(1) / a; }", "1"},
          {"kernel k<T>(a: T, out y: u64[]) { y[] = bitcast<u64>(sqrt(4)) >> 60; }", "4"},
          {"kernel k<T>(a: T, out y: T[2]) { var t: T[]; t[] = 0.1; y[i] = t[]; }", "0.1 0.1"});
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dimensions_are_expressions),
        cmocka_unit_test(targets_declare_indices),
        cmocka_unit_test(statements_read_before_they_write),
        cmocka_unit_test(outputs_start_as_their_first_statement_says),
        cmocka_unit_test(updates_gather_in_the_load_type),
        cmocka_unit_test(lets_keep_their_indices),
        cmocka_unit_test(fns_are_inlined),
        cmocka_unit_test(a_loop_may_give_a_bound),
        cmocka_unit_test(users_names_shadow_built_in_ones),
        cmocka_unit_test(type_parameters_reach_casts_and_the_default_float),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
