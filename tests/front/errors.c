/* What the language refuses, and what it warns of. An `@` in an example marks where the caret must be. */
#include "tests/front/front_test.h"

#include <stdio.h>
#include <string.h>

typedef struct example {
    const char *source, *message;
} example;

/* An example that is not a whole definition is the body of this kernel. Returns the column of the `@`, or 0. */
static int complete(char *source, size_t size, const char *example)
{
    bool is_whole = strstr(example, "kernel ") || strstr(example, "fn ") || strstr(example, "op ");
    snprintf(source, size,
             is_whole ? "%s"
                      : "kernel k(n: i32, f: f32, x: f32[N], w: f32[M], b: bool[N], z: c64[N], inout y: f32[N], "
                        "inout count: u8[N], out fresh: f32[N]) { %s }",
             example);
    char *mark = strchr(source, '@');
    if (mark)
        memmove(mark, mark + 1, strlen(mark));
    return mark ? (int)(mark - source) + 1 : 0;
}

static void check_errors(const example *examples, int count)
{
    int wrong = 0;
    for (const example *each = examples; each < examples + count; each++) {
        char source[1000];
        int column = complete(source, sizeof source, each->source);
        oclk_builder *module;
        oclk_error error = {0};
        front_parse(source, strlen(source), "test.oclk", &module, &error);
        if (module || error.status != OCLK_ERROR_SOURCE || error.line != 1 || error.column != column ||
            !strstr(error.message, each->message)) {
            print_error("%s\nshould say '%s' at column %d, but says:\n%s\n", each->source, each->message, column,
                        error.message);
            wrong++;
        }
        front_release(module);
    }
    assert_int_equal(wrong, 0);
}

static void check_warnings(const example *examples, int count)
{
    int wrong = 0;
    for (const example *each = examples; each < examples + count; each++) {
        char source[1000], place[40];
        int column = complete(source, sizeof source, each->source);
        snprintf(place, sizeof place, "test.oclk:1:%d: warning: ", column);
        trial t;
        trial_accept(&t, source, IR_F32);
        text out = {.pool = &t.pool};
        int warnings = front_warn(&out, t.module, front_kernel_at(t.module, 0), NULL);
        const char *said = text_string(&out);
        if (warnings != (column > 0) || (column && (!strstr(said, place) || !strstr(said, each->message)))) {
            print_error("%s\ngave %d warnings:\n%s\n", each->source, warnings, said);
            wrong++;
        }
        trial_end(&t);
    }
    assert_int_equal(wrong, 0);
}

#define CHECK(check, ...)                                                                                              \
    (void)state;                                                                                                       \
    static const example examples[] = {__VA_ARGS__};                                                                   \
    check(examples, COUNT_OF(examples))

/* clang-format off */
static void bad_tokens(void **state)
{
    CHECK(check_errors,
          {"y[i] = @1f;", "needs a point or an exponent"},
          {"y[i] = @010;", "leading zero"},
          {"y[i] = @01.5;", "leading zero"},
          {"y[i] = @0x;", "not a number"},
          {"y[i] = @1.2.3;", "not a number"},
          {"y[i] = @2e;", "not a number"},
          {"y[i] = @10u;", "not a number"},
          {"y[i] = @18446744073709551616;", "64 bits"},
          {"y[i] = @1e999;", "too large"},
          {"y[i] = 1 for j in 0@...5;", "`lo..hi`"},
          {"y[i] = 1; @/* open", "never ends"},
          {"@# comment", "starts with `//`"},
          {"y[i] = 1 @\xe2\x88\x92 2;", "U+2212"},
          {"y[i] = @\xff;", "UTF-8"},
          {"let @step = 1;", "keyword `step`"},
          {"let @import = 1;", "reserved"},
          {"let @const = 1;", "keyword `const`"},
          {"let @while = 1;", "keyword `while`"},
          {"kernel k(@out: f32[N]) {}", "keyword"},
          {"kernel k(@in: f32[N]) {}", "keyword `in`"});
}

static void bad_grammar(void **state)
{
    CHECK(check_errors,
          {"y[i] = 1 @y[i] = 2;", "expected `;`"},
          {"y[i] = (1 + 2@;", "expected `,` or `)`"},
          {"y[i] = 1 + @;", "expected an expression"},
          {"y[i] = n ? 1@;", "`:`"},
          {"y[i] @%= 2;", "expected `=`, `+=`"},
          {"y[i] = x[i] @** 2;", "pow(x, y)"},
          {"y[i] = x[i]@[0];", "`a[i, j]`"},
          {"y[i] = sum(1 for j in N @for k in N);", "only one `for`"},
          {"@if n { y[i] = 0; }", "follows the assignment"},
          {"@y = 1;", "an array's element"},
          {"@y(0) += 1;", "an array's element"},
          {"y[i] = 0 < n @< 2;", "chained"},
          {"y[i] = n @== 1 < 2;", "chained"},
          {"y[i] = n @& 1 == 0;", "parentheses"},
          {"y[i] = n < 1 @| n > 2;", "parentheses"},
          {"y[i] = x[@--n];", "`--`"},
          {"kernel k(x: f32[N]) { let a = 1;@", "but the text ends"},
          {"kernel k(out y: @f32) {}", "`f32[]`"},
          {"kernel k(@x: f32[1, 1, 1, 1, 1, 1, 1, 1, 1]) {}", "the limit is 8"},
          {"fn f(v: f32) @{ return v; }", "`->`"},
          {"op f(a: f32, b: f32@; c: f32) neutral 0 { return a; }", "as many"},
          {"op f(a: f32; b: f32) @{ return a; }", "`neutral`"});
}

static void statements_out_of_place(void **state)
{
    CHECK(check_errors,
          {"@return 1;", "not allowed in kernel"},
          {"@var t = 1;", "not allowed in kernel"},
          {"for r in N { let v[i in N, j in @i] = 1; }", "its own indices"},
          {"for r in N { var v: f32[@r]; }", "a dimension uses only"},
          {"for r in N, @p in i32(x[r]) { var v: f32[2]; }", "do not bound this range"},
          {"for i0 in 2, i1 in 2, i2 in 2, i3 in 2, i4 in 2 { for i5 in 2, i6 in 2, i7 in 2, @i8 in 2 { } }", "more than 8 indices"},
          {"fn f(@v: f32[2]) -> f32 { return 1; }", "an array is not allowed"},
          {"fn f(v: f32) -> f32 { @f(v); return 1; }", "a call that is a statement"},
          {"fn f(v: f32) -> f32 { @require v; return 1; }", "`require`"},
          {"fn f(v: f32) -> f32 { @let t[i in 2] = v; return 1; }", "with ranges"},
          {"fn f(v: f32) -> f32 { var t = v; @t = 1 if v; return t; }", "`for` or `if`"},
          {"fn f(v: f32) -> f32 { let t = v; @}", "expected a `return`"},
          {"fn f(v: f32) -> f32 { return v; @let t = v; }", "must be last"},
          {"fn f(v: f32) -> f32 { repeat k in 2 { @return v; } return v; }", "use `while`"});
}

static void misspelt_names_get_the_nearest(void **state)
{
    CHECK(check_errors,
          {"y[i] = @cuont[i];", "did you mean `count`?"},
          {"y[i] = @F;", "did you mean `f`?"},
          {"y[i] = @sqtr(f);", "did you mean `sqrt`?"},
          {"y[i] = @sqrtf(f);", "did you mean `sqrt`?"},
          {"y[i] = @arcsinh(f);", "did you mean `asinh`?"},
          {"y[i] = @fabs(f);", "did you mean `abs`?"},
          {"y[i] = @sqr(f);", "unknown function `sqr`\n"},
          {"y[i] = @exp10(f);", "unknown function `exp10`\n"},
          {"y[i] = @sinc(f);", "unknown function `sinc`\n"},
          {"y[i] = @modf(f);", "unknown function `modf`\n"},
          {"y[i] = @mean(x[j] for j in N);", "or an op\n"},
          {"fn gelu(v: f32) -> f32 { return @relu(v); }", "unknown function `relu`\n"},
          {"y[i] = @summ(x[j] for j in N);", "did you mean `sum`?"},
          {"y[i] @mni= f;", "did you mean `min`?"},
          {"y[i] = @True;", "did you mean `true`?"},
          {"@repaet r in N {}", "did you mean `repeat`?"},
          {"@kernal kernel k() {}", "did you mean `kernel`?"},
          {"kernel k(@inuot y: f32[N]) {}", "did you mean `inout`?"},
          {"kernel k(x: @float[N]) {}", "did you mean `f32`?"},
          {"kernel k<Real>(x: Real, y: @Rael) {}", "did you mean `Real`?"},
          {"fn gelu(v: f32) -> f32 { return v; } kernel k(out y: f32[]) { y[] = @gleu(1); }", "did you mean `gelu`?"});
}

static void names_and_scopes(void **state)
{
    CHECK(check_errors,
          {"y[i] = x[@j];", "unknown name `j`\n"},
          {"y[@j + 1] = 0;", "unknown name `j`"},
          {"y[i] = sum(x[i] for @i in N);", "already an index"},
          {"y[i] = sum(1 for @n in N);", "already a scalar parameter"},
          {"y[i] = sum(1 for j in @j);", "unknown name"},
          {"let t = 1; let @t = 2;", "already"},
          {"let @N = 1;", "already a size"},
          {"repeat r in N { let t = 1; } y[i] = @t;", "unknown name"},
          {"let t[i in N] = @t[i];", "unknown array"},
          {"y[i] = @x;", "`x[...]`"},
          {"y[i] = @f[i];", "expected an array"},
          {"y[i] = @x[i, i];", "rank 1"},
          {"y[i] = @_;", "has no value"},
          {"@_ = 1;", "discards everything"},
          {"let exp = 1; y[i] = @exp(f);", "hides the built-in"},
          {"kernel k(a: f32, @a: f32) {}", "already"},
          {"kernel k() {} kernel @k() {}", "defined twice"},
          {"kernel k<@T>(x: f32) {}", "no argument can bind"},
          {"kernel k(x: f32[@N * N]) {}", "linear in it"},
          {"kernel k(x: f32[@N + M]) {}", "a whole dimension"},
          {"kernel k(x: f32[@N / 2]) {}", "linear in it"},
          {"kernel k(a: f32, x: f32[i32(@a)]) {}", "integer scalars"},
          {"kernel k(a: i32[1], x: f32[@a[0]]) {}", "only sizes and integer scalars"},
          {"kernel k(x: f32[N, N @/ 0]) {}", "divides by zero"},
          {"fn g() -> f32 { return 1; } kernel k(out y: f32[N]) { y[@g] = 1; }", "shadows nothing"},
          {"fn g() -> f32 { return @n; } kernel k(n: f32, out y: f32[]) { y[] = g(); }", "unknown name `n`"});
}

static void reading_and_writing(void **state)
{
    CHECK(check_errors,
          {"@x[i] = 1;", "read-only"},
          {"count[i] @/= 2;", "a float target"},
          {"(y[i], fresh[i]) @/= (1, 2);", "one target"},
          {"y[i] /= @z[i];", "cannot be stored"},
          {"y[i] = @uniform(n, f);", "expected integers"},
          {"y[i] = @sign(z[i]);", "real numbers"},
          {"y[i] = 1 for i in N step @0;", "the step of `i` is 0"},
          {"y[i] = 1 for i in N step @f;", "an integer for a step"},
          {"let t[i in N step @2] = 1;", "has no `step`"},
          {"repeat r in N step @count[0] {}", "is an array"},
          {"repeat r in @count[0] step 2 {}", "is an array"},
          {"let t[i in N] = 1; @t[i] = 2;", "immutable"},
          {"fresh[i] = @fresh[i - 1] + 1;", "use a scan"},
          {"y[i] = @fresh[i];", "`inout`"},
          {"y[i] = @fresh[i]; fresh[i] = 1;", "in or before"},
          {"repeat r in N { fresh[r] += @fresh[r - 1]; }", "in or before"},
          {"var t: f32[N]; y[i] = @t[i];", "in or before"},
          {"let t[i in @count[0]] = 1;", "is an array"},
          {"let t[i in N, j in @i] = 1;", "is an index"},
          {"let m = count[0]; repeat r in @m {}", "comes from a load"},
          {"repeat r in @sum(1 for i in N) {}", "is a fold"},
          {"require @x[0] > 0;", "only sizes and scalars"},
          {"repeat r in N { let s = r; require @s < 9; }", "each round"});
}

static void bad_types(void **state)
{
    CHECK(check_errors,
          {"y[i] = u8(@300);", "300 does not fit in u8"},
          {"count[i] = @-1;", "-1 does not fit in u8"},
          {"y[i] = n + @2147483648;", "does not fit in i32"},
          {"y[i] = u32(n) > @-1;", "does not fit in u32"},
          {"let big = @5000000000;", "does not fit in i32"},
          {"y[i] = N + (@5000000000 + 1);", "does not fit in i32"},
          {"y[i] = f16(@100000);", "does not fit in f16"},
          {"fn f(v: i8) -> u8 { return @256; }", "does not fit in u8"},
          {"fn f(v: i8) -> u8 { return 1; } kernel k(out y: f32[]) { y[] = f(@128); }", "does not fit in i8"},
          {"y[i] = x[@f];", "expected an integer for a subscript"},
          {"y[i] = x[@1.0];", "expected an integer for a subscript"},
          {"y[i] = sum(1 for j in N @/ 2.0);", "expected an integer for a bound"},
          {"y[i] = @~(n > 0);", "expected `!`"},
          {"y[i] = @~b[i];", "expected `!`"},
          {"y[i] = f @& 1;", "expected integers"},
          {"y[i] = f @^ 2;", "a power is `pow`"},
          {"y[i] = n @<< 1.0;", "expected integers"},
          {"y[i] = @popcount(f);", "expected integers"},
          {"y[i] = @min(1, 2, 3);", "expected 2 arguments"},
          {"y[i] = @sum(f);", "is a fold"},
          {"y[i] = @bitcast<f32>(count[i]);", "u8 has 8 bits and f32 has 32"},
          {"y[i] = bitcast<f32>(@0xff800000);", "does not fit in i32"},
          {"count[i] += @f;", "would be truncated"},
          {"count[i] max= @1.0;", "would be truncated"},
          {"y[i] = @z[i];", "c64 cannot be stored in f32"},
          {"y[i] += @z[i];", "cannot be stored"},
          {"y[i] = z[i] @< 1;", "expected real numbers"},
          {"y[i] = abs(@sin(z[i]));", "expected real numbers"},
          {"y[i] = abs(@max(z[j] for j in N));", "expected real numbers"},
          {"y[i] = argmax(1 for j in N, @k in N);", "one range"},
          {"kernel k(out y: c64[]) { y[] @min= 1; }", "a real target"});
}

static void bad_tuples(void **state)
{
    CHECK(check_errors,
          {"y[i] = @(1, 2);", "expected one value"},
          {"(y[i], _, _) = @(1, 2);", "a tuple of 3"},
          {"(y[i], _) = (1, @(2, 3));", "do not nest"},
          {"let t = @(1, 2);", "a name for each part"},
          {"(y[i], _) = @(1, 2) + (3, 4);", "expected one value"},
          {"(y[i], _) = n ? (1, 2) : @3;", "a tuple of 2"},
          {"(y[i], _) = max(@(1, 2) for j in N);", "only `sum` and ops"});
}

static void bad_fns_and_ops(void **state)
{
    CHECK(check_errors,
          {"fn f(v: f32) -> f32 { return @f(v); }", "recursion"},
          {"fn f(v: f32) -> f32 { return g(v); } fn g(v: f32) -> f32 { return @f(v + 1); }", "recursion"},
          {"op f(a: f32; b: f32) neutral 0 { return @f(a for k in 2); }", "recursion"},
          {"fn f(v: f32) -> f32 { @v = 1; return v; }", "immutable"},
          {"fn f(v: f32) -> f32 { let t = v; @t += 1; return t; }", "immutable"},
          {"fn f(v: f32) -> f32 { var t = 0; t = @v; return t; }", "would be truncated"},
          {"fn f(v: f32) -> f32 { var t = 0; t += @v; return t; }", "would be truncated"},
          {"fn f(v: f32) -> f32 { var t = v; (t, @t) = (1, 2); return t; }", "twice"},
          {"fn f(v: f32) -> (f32, f32) { return @v; }", "a tuple of 2"},
          {"op f(a: f32; b: @f64) neutral 0 { return a; }", "the same types"},
          {"op f(a: f32; b: f32) neutral @a { return a; }", "unknown name"},
          {"op f(a: f32; b: f32) neutral @sum(1 for k in 2) { return a; }", "expected constants"},
          {"op f(a: f32; b: f32) neutral 0 { return a; } kernel k(out y: f32[]) { y[] = @f(1, 2); }", "only in a fold"},
          {"op f(a: f32; b: f32) neutral 0 { return a; } kernel k(out y: f32[]) { y[] @f= 1; }", "`commutative op`"},
          {"fn f(a: f32) -> f32 { return a; } kernel k(out y: f32[]) { y[] = @f(1 for i in 2); }", "expected an op"},
          {"commutative op f(a: f32; b: f32) neutral 0 { return a + b; } kernel k(out y: f64[]) { @y[] f= 1; }", "the same type"});
}

static void bad_generic_fns_and_ops(void **state)
{
    CHECK(check_errors,
          {"fn f<@T>(v: f32) -> T { return 1; }", "no argument can bind"},
          {"fn f<T>(v: T) -> T { var t = v; repeat k in 2 { t += @u; } return t; }", "unknown name"},
          {"fn f<T>(v: T) -> T { return v @<< 1; } kernel k(out y: f32[]) { y[] = f(0.5); }", "(with T = f32, as line 1 gives)"},
          {"op f<T, U>(a: T; b: @U) neutral 0 { return a; }", "the same types"},
          {"op f<T>(a: T; b: T) neutral @(0, 1) { return a; }", "one value"},
          {"op f<T>(a: T; b: T) neutral 0 { return @c; }", "unknown name"});
}

static void bad_constants(void **state)
{
    CHECK(check_errors,
          {"const C = @n;", "expected a constant"},
          {"const C = @complex(0, 1);", "is real"},
          {"const C@: f32 = 1;", "has no type"},
          {"const C = [[1, 2], @[3]];", "a row of 2"},
          {"const C = [1, @[3]];", "expected a number"},
          {"const C = [@];", "expected an expression"},
          {"const C = [[[[[[[[@[1]]]]]]]]];", "more than 8 axes"},
          {"const C = [1, 2]; y[i] = @C;", "1 subscript"},
          {"const C = 1; y[i] = @C[];", "no brackets"},
          {"const C = [1, 2]; @C[i] = 1;", "is a constant"},
          {"const C = [1, 300]; count[i] = @C[i];", "300 does not fit in u8"},
          {"const C = [1, 0.5]; y[i] = x[@C[0]];", "an integer"},
          {"const A = B; const B = @A; kernel k() {}", "used inside itself"},
          {"const A = 1; fn @A() -> f32 { return 1; }", "defined twice"},
          {"const A = 1; kernel k(out y: f32[]) { y[] = @A(1); }", "is a constant"},
          {"kernel k<T>(x: T) { const A = @T(1); }", "expected a constant"});
}

#define CALLEE "kernel c(n: i32, x: f32[N], out y: f32[N], out z: f32[2]) { repeat r in n {} } " \
               "kernel k(a: f32[N], inout b: f32[N], out two: f32[2], out four: f32[4], d: f64[N]) { "

static void bad_calls_of_kernels(void **state)
{
    CHECK(check_errors,
          {"@nothing(x);", "unknown kernel"},
          {"@x(y);", "is an array"},
          {"kernel k() { @k(); }", "recursion"},
          {CALLEE "@c(1, a, b); }", "expected 4 arguments"},
          {CALLEE "c(@1.5, a, b, two); }", "would be truncated"},
          {CALLEE "c(@a, a, b, two); }", "is an array"},
          {CALLEE "c(1, @a[0], b, two); }", "a whole array"},
          {CALLEE "c(1, @d, b, two); }", "is of type f64"},
          {CALLEE "c(1, b, @a, two); }", "read-only"},
          {CALLEE "c(1, a, b, @b); }", "cannot both be"},
          {CALLEE "c(1, @four, b, two); }", "in or before"},
          {CALLEE "c(1, a, b, @four); }", "has the extent 4, but `c` expected 2"},
          {CALLEE "var m: f32[2, 2]; c(1, a, b, @m); }", "has rank 1"},
          {CALLEE "repeat r in N { var t: f32[r]; c(1, a, @t, two); } }", "every round"},
          {"kernel c(n: i32) { repeat r in @n {} } kernel k(x: i32[1]) { c(x[0]); }", "comes from a load or a fold (in the call on line 1)"});
}

static void generic_kernels_are_checked_before_their_types_are_known(void **state)
{
    CHECK(check_errors,
          {"kernel k<T>(x: T[N], out y: T[N]) { y[i] = sqrt(x[i]) + @x[i, i]; }", "rank 1"},
          {"kernel k<T>(x: T[N], out y: T[N]) { let t[i in N] = sum(x[j] for j in i); y[i] = t[@0.5]; }", "an integer"});
}

/* No one type suits both parameters. */
static void the_rest_is_checked_when_they_are(void **state)
{
    (void)state;
    trial t;
    trial_parse(&t, "kernel k<T, I>(x: T[N], at: I[N], out y: T[N]) { y[i] += 0.5 * conj(x[at[i]]); }", IR_F32);
    assert_non_null(t.module);
    assert_contains(t.error.message, "expected an integer for a subscript, but this is f32 (with T = f32, I = f32)");
    t.type = IR_I32;
    trial_instantiate(&t);
    assert_contains(t.error.message, "would be truncated to i32");
    trial_end(&t);
}

static void warns_where_a_loop_was_meant(void **state)
{
    CHECK(check_warnings,
          {"y[i] = min(y[i], @y[k] + 1) for k in N;", "`for` is parallel"},
          {"y[0] = @y[0] + x[k] for k in N;", "`repeat`"},
          {"y[i] += @y[k] for k in N;", "every `k`"},
          {"y[count[k]] = @y[count[k]] + 1 for k in N;", "`repeat`"},
          {"y[k] = y[k - 1] for k in N;", NULL},
          {"y[i] += y[i] * x[k] for k in N;", NULL},
          {"y[i] = sum(y[k] for k in N);", NULL},
          {"repeat k in N { y[i] = min(y[i], y[k] + 1); }", NULL});
}

static void warns_of_an_index_over_another_size(void **state)
{
    CHECK(check_warnings,
          {"y[i] = w[@i];", "`i` runs over N, but this axis of `w` is M"},
          {"y[@j] = w[j] for j in M;", "`j` runs over M"},
          {"let t[j in M] = w[j]; y[i] = sum(t[@k] for k in N);", "`t` is M"},
          {"y[i] = w[@i] if x[i] > 0;", "`i` runs over N"},
          {"y[i] = i < M ? w[i] : 1;", NULL},
          {"y[i] = w[i] if i < M;", NULL},
          {"y[i] = i < M && w[i];", NULL},
          {"y[i] = w[i]; require N <= M;", NULL},
          {"y[i] = w[i + 1] + sum(w[k] for k in 3);", NULL});
}

static void warns_of_padding_under_an_extremum(void **state)
{
    CHECK(check_warnings,
          {"y[i] = max(@x[i + r - 1] for r in 3);", "the `max`"},
          {"y[i] = prod(2 * @x[i - r] for r in 3);", "the `prod`"},
          {"y[i] min= @x[i + 1];", "the `min`"},
          {"y[i] = min(x[i], @x[i + 1]);", "the `min`"},
          {"y[i] = max(x[i + r] for r in 3 if i + r < N);", NULL},
          {"y[i] = max(x[clamp(i + r, 0, N - 1)] for r in 3);", NULL},
          {"y[i] = max(sum(x[i + r] for r in 3), 0);", NULL},
          {"y[i] = max(x[j] for j in N) + x[i + 1];", NULL});
}

#define POOL(outputs, body) "kernel k(x: f32[N], out y: f32[" outputs "]) { " body " }"

static void does_not_warn_of_what_is_inside(void **state)
{
    CHECK(check_warnings,
          {POOL("N - 2", "y[i] = max(x[i + r] for r in 3);"), NULL},
          {POOL("N - 1", "y[i] = max(@x[i + r] for r in 3);"), "the `max`"},
          {POOL("N / 2", "const S = 2; y[i] = max(x[S * i + r] for r in S);"), NULL},
          {POOL("(N + 1) / 2", "y[i] = max(@x[2 * i + r] for r in 2);"), "the `max`"},
          {POOL("floordiv(N - 3, 2) + 1", "y[i] = max(x[2 * i + r] for r in 3);"), NULL},
          {POOL("(N - 3) / 2 + 1", "y[i] = max(@x[2 * i + r] for r in 3);"), "the `max`"},
          {"y[i] = min(x[i], x[i - 1]) for i in 1..N;", NULL},
          {"y[i] = min(x[i], @x[i - 2]) for i in 1..N;", "the `min`"},
          {"y[i] = max(x[N - 1 - k] for k in i + 1);", NULL},
          {"y[i] = max(x[i + r] for r in min(3, N - i));", NULL},
          {"y[i] = max(@x[i + r] for r in max(3, N - i));", "the `max`"},
          {"y[i] = max(@x[i + n] for r in 3);", "the `max`"},
          {"repeat r in N - 2..-1 step -1 { y[r] = min(y[r], y[r + 1]); }", NULL},
          {"y[i] = min(x[i], x[i + 1]) for i in N - 1 step 2;", NULL},
          {"let t[j in -1..N + 1] = f; y[i] = max(t[i + r] for r in -1..2);", NULL},
          {"let t[j in -1..N] = f; y[i] = max(@t[i + r] for r in -1..2);", "the `max`"});
}

static void warns_of_a_range_that_descends(void **state)
{
    CHECK(check_warnings,
          {"y[i] = sum(k for @k in 9..0);", "add `step -1`"},
          {"repeat @r in N - 1..-1 { y[r] = 1; }", "always empty"},
          {"fn f() -> i64 { return sum(k for @k in 3..1); } kernel k(out y: i64[]) { y[] = f() + f(); }", "always empty"},
          {"fn f(n: i32) -> i64 { return sum(k for k in 3..n); } kernel k(out y: i64[]) { y[] = f(1); }", NULL},
          {"y[i] = sum(k for k in 9..0 step -1);", NULL},
          {"y[i] = sum(j + k for j in 2..2, k in N..M);", NULL});
}

#define NARROW(type, value) "fn f(v: f32) -> f32 { return v; } fn g<T>(v: T) -> T { return v; }" \
    "op add(a: f32; b: f32) neutral 0 { return a + b; } kernel k(x: " type "[N], out y: f64[]) { y[] = " value "; }"

static void warns_of_a_double_that_is_narrowed(void **state)
{
    CHECK(check_warnings,
          {NARROW("f64", "f(@x[0])"), "this is f64, and `f` rounds it to f32"},
          {NARROW("f64", "add(@x[i] for i in N)"), "`add` rounds it"},
          {NARROW("f64", "f(f32(x[0])) + f(0.1) + g(x[0])"), NULL},
          {NARROW("f32", "f(x[0])"), NULL});
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_tokens),
        cmocka_unit_test(bad_grammar),
        cmocka_unit_test(statements_out_of_place),
        cmocka_unit_test(misspelt_names_get_the_nearest),
        cmocka_unit_test(names_and_scopes),
        cmocka_unit_test(reading_and_writing),
        cmocka_unit_test(bad_types),
        cmocka_unit_test(bad_tuples),
        cmocka_unit_test(bad_fns_and_ops),
        cmocka_unit_test(bad_generic_fns_and_ops),
        cmocka_unit_test(bad_constants),
        cmocka_unit_test(bad_calls_of_kernels),
        cmocka_unit_test(generic_kernels_are_checked_before_their_types_are_known),
        cmocka_unit_test(the_rest_is_checked_when_they_are),
        cmocka_unit_test(warns_where_a_loop_was_meant),
        cmocka_unit_test(warns_of_an_index_over_another_size),
        cmocka_unit_test(warns_of_padding_under_an_extremum),
        cmocka_unit_test(does_not_warn_of_what_is_inside),
        cmocka_unit_test(warns_of_a_range_that_descends),
        cmocka_unit_test(warns_of_a_double_that_is_narrowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
