/* The type and the value of expressions, by the rules of docs/language.md. */
#include "tests/front/front_test.h"

#include <stdio.h>
#include <string.h>

typedef struct example {
    const char *expression, *type, *value;
} example;

/* Scalars are 3, sizes are 4, and arrays hold 1, 2, 3, 4. */
static void check(const example *examples, int count)
{
    int wrong = 0;
    for (const example *each = examples; each < examples + count; each++) {
        char source[1000];
        snprintf(source, sizeof source,
                 "kernel k(i: i32, u: u32, l: i64, w: u64, f: f32, h: f16, x: f32[N], b: bool[N], s: i8[N], t: u8[N],"
                 " hs: f16[N], z: c64[N], out y: %s[]) { let v[_ in 1] = %s; y[] = v[0]; }",
                 each->type, each->expression);
        trial t;
        trial_accept(&t, source, IR_NO_TYPE);
        const ir_array *last = t.kernel->arrays.items[t.kernel->arrays.count - 1];
        const char *type = strcmp(last->name, "v") == 0 ? ir_type_name(last->type)
                           : last->type == IR_F32       ? "c64"
                                                        : "c128";
        const char *value = trial_outputs(&t);
        if (strcmp(type, each->type) != 0 || strcmp(value, each->value) != 0) {
            print_error("%s is the %s %s, and not the %s %s\n", each->expression, type, value, each->type, each->value);
            wrong++;
        }
        trial_end(&t);
    }
    assert_int_equal(wrong, 0);
}

#define CHECK(...)                                                                                                     \
    (void)state;                                                                                                       \
    static const example examples[] = {__VA_ARGS__};                                                                   \
    check(examples, COUNT_OF(examples))

/* clang-format off */
static void precedence_is_that_of_c(void **state)
{
    CHECK({"1 + 2 * i", "i32", "7"},
          {"10 - i - 2", "i32", "5"},
          {"24 / i / 2", "i32", "4"},
          {"1 << i + 1", "i32", "16"},
          {"1 | i ^ 6 & 12", "i32", "7"},
          {"i < 1 << 2", "bool", "1"},
          {"(i & 1) == 1", "bool", "1"},
          {"1 || 0 && 0", "bool", "1"},
          {"i ? 1 : 0 ? 2 : 5", "i32", "1"},
          {"-i % 2", "i32", "-1"},
          {"!i + 1", "i32", "1"},
          {"~i", "i32", "-4"},
          {"i > 2 ? i >= 4 : true", "bool", "0"},
          {"sum(k for k in i > 0 ? 1 : 0..i > 0 ? 4 : 0 if k == 1 ? 0 : 1)", "i64", "5"});
}

static void numbers_are_read_as_written(void **state)
{
    CHECK({"0xfF", "i32", "255"},
          {"0x1e+1", "i32", "31"},
          {"1. + .5", "f32", "1.5"},
          {"2.5f + 1e1f + 25E-2", "f32", "12.75"},
          {"sum(k for k in 1..N)", "i64", "6"},
          {"-inf", "f32", "-inf"},
          {"nan", "f32", "nan"},
          {"pi", "f32", "3.1415927"},
          {"f64(pi)", "f64", "3.141592653589793"},
          {"-0.0", "f32", "-0"},
          {"f32(-0)", "f32", "0"},
          /* Just above a tie between two floats, but a tie once it is a double. */
          {"1.00000005960464477539062500001", "f32", "1.0000001"},
          {"i /* a */ + // b\n 1", "i32", "4"});
}

static void literals_take_the_type_that_they_meet(void **state)
{
    CHECK({"7", "i32", "7"},
          {"-2147483648", "i32", "-2147483648"},
          {"u + 4294967292", "u32", "4294967295"},
          {"l + 5000000000", "i64", "5000000003"},
          {"l * -(+(5000000000))", "i64", "-15000000000"},
          {"w | 0xffffffffffffffff", "u64", "18446744073709551615"},
          {"i64(-9223372036854775808)", "i64", "-9223372036854775808"},
          {"l + (2000000000 + 2000000000)", "i64", "-294967293"},
          {"f / 2", "f32", "1.5"},
          {"f * (1 / 2)", "f32", "0"},
          {"s[2] * 0.125", "f32", "0.375"},
          {"1.0 / N", "f32", "0.25"},
          {"1.0 / i", "f64", "0.3333333333333333"},
          {"f64(f * 0.1)", "f64", "0.30000001192092896"},
          {"i32(2.9)", "i32", "2"},
          {"i < 3.5", "bool", "1"},
          {"t[0] + 300", "i32", "301"},
          {"i ? 1 : 0.5", "f32", "1"},
          {"i ? 5000000000 : l", "i64", "5000000000"},
          {"min(l, 5000000000)", "i64", "3"},
          {"x[5000000000]", "f32", "0"},
          {"f16(0.1)", "f32", "0.099975586"},
          {"sqrt(i * 3)", "f32", "3"},
          {"sqrt(2)", "f64", "1.4142135623730951"});
}

static void the_usual_conversions_apply(void **state)
{
    CHECK({"hs[0] + h", "f32", "4"},
          {"t[0] - t[1]", "i32", "-1"},
          {"b[1] + b[2]", "i32", "2"},
          {"-true", "i32", "-1"},
          {"i - u - 1", "u32", "4294967295"},
          {"-i < u", "bool", "0"},
          {"u - l - 1", "i64", "-1"},
          {"l - w - 1", "u64", "18446744073709551615"},
          {"w + f", "f32", "6"},
          {"f + f64(i)", "f64", "6"},
          {"N", "i64", "4"},
          {"u << l", "u32", "24"},
          {"1 << l + 30", "i32", "2"},
          {"l << 40", "i64", "3298534883328"},
          {"-i >> 1", "i32", "-2"},
          {"x[i * 1431655766]", "f32", "3"},
          {"x[u - 4]", "f32", "0"},
          {"x[i > 0]", "f32", "2"});
}

static void some_things_are_bool(void **state)
{
    CHECK({"!f", "bool", "0"},
          {"f && nan", "bool", "1"},
          {"0.0 || -0.0", "bool", "0"},
          {"(i > 0) & (i < 0)", "bool", "0"},
          {"(i > 0) ^ (i < 0)", "bool", "1"},
          {"(i > 0) | 2", "i32", "3"},
          {"(i > 0) + (i > 0)", "i32", "2"},
          {"i ? true : 0", "i32", "1"},
          {"isnan(f) | isinf(f / 0)", "bool", "1"},
          {"any(x[k] > 3 for k in N)", "bool", "1"},
          {"all(x[k] - 1 for k in N)", "bool", "0"},
          {"bool(0.5) + bool(i - 1)", "i32", "2"});
}

static void casts_are_a_store_and_a_load(void **state)
{
    CHECK({"u8(i * 100)", "i32", "44"},
          {"i8(i * 50)", "i32", "-106"},
          {"u8(f * 100)", "i32", "255"},
          {"i32(-f * 1e20)", "i32", "-2147483648"},
          {"u32(f * nan)", "u32", "0"},
          {"f16(f * 30000)", "f32", "inf"},
          {"f16(2046 + f)", "f32", "2048"},
          {"bf16(f * 86.5)", "f32", "260"},
          {"f8e4m3(f * 1000)", "f32", "nan"},
          {"bitcast<f32>(u32(0xff800000))", "f32", "-inf"},
          {"bitcast<u32>(1.0)", "u32", "1065353216"},
          {"bitcast<u16>(hs[0])", "i32", "15360"},
          {"bitcast<u16>((h))", "i32", "16896"},
          {"bitcast<i32>(hs[0] + 0)", "i32", "1065353216"},
          {"bitcast<f16>(u16(0x4000))", "f32", "2"},
          {"bitcast<u8>(i8(-i))", "i32", "253"},
          {"bitcast<u8>(b[3]) + bitcast<bool>(t[3])", "i32", "2"});
}

static void arithmetic_is_total(void **state)
{
    CHECK({"i + 2147483647", "i32", "-2147483646"},
          {"(i - 3 - 2147483647 - 1) / (2 - i)", "i32", "-2147483648"},
          {"-7 / i", "i32", "-2"},
          {"-7 % i", "i32", "-1"},
          {"floordiv(-7, i)", "i32", "-3"},
          {"mod(-7, i)", "i32", "2"},
          {"-7.5 % f", "f32", "-1.5"},
          {"mod(-7.5, f)", "f32", "1.5"},
          {"i / (i - 3) + i % (i - 3)", "i32", "0"},
          {"i << 33", "i32", "6"},
          {"i ? f : nan", "f32", "3"});
}

static void functions_keep_or_make_their_types(void **state)
{
    CHECK({"abs(-i)", "i32", "3"},
          {"abs(u)", "u32", "3"},
          {"max(i, l + 1)", "i64", "4"},
          {"clamp(i * 9, 0, 10)", "i32", "10"},
          {"clamp(i, 3.5, 10)", "f32", "3.5"},
          {"popcount(-l)", "i64", "63"},
          {"clz(t[0])", "i32", "31"},
          {"mulhi(u, 0x80000000)", "u32", "1"},
          {"fmin(i, 2)", "f32", "2"},
          {"floor(i)", "f32", "3"},
          {"min(f, nan)", "f32", "nan"},
          {"fmax(f, nan)", "f32", "3"},
          {"round(f - 0.5) * 10 + rint(f - 0.5)", "f32", "32"},
          {"floor(-f / 2) * 100 + ceil(f / 2) * 10 + trunc(-f / 2)", "f32", "-181"},
          {"fma(f, 2, i)", "f32", "9"},
          {"pow(2, i) + exp2(f) + log2(f + 1) + rsqrt(f + 1)", "f32", "18.5"},
          {"exp(f / 3)", "f32", "2.7182817"},
          {"expm1(f / 3)", "f32", "1.7182819"},
          {"log(f)", "f32", "1.0986123"},
          {"log1p(f)", "f32", "1.3862944"},
          {"sin(f)", "f32", "0.14112"},
          {"cos(f)", "f32", "-0.9899925"},
          {"tan(f)", "f32", "-0.14254655"},
          {"tanh(f)", "f32", "0.9950548"},
          {"erf(f / 3)", "f32", "0.8427008"},
          {"atan2(f, 0)", "f32", "1.5707964"});
}

/* z holds 1+2i, 3+4i, 5+6i, 7+8i. */
static void complex_numbers_are_pairs(void **state)
{
    CHECK({"z[0] + z[1]", "c64", "4 6"},
          {"1 - z[0]", "c64", "0 -2"},
          {"-z[0] - 0.5", "c64", "-1.5 -2"},
          {"z[0] * z[1]", "c64", "-5 10"},
          {"i * complex(inf, 1)", "c64", "inf 3"},
          {"complex(-5, 10) / z[0]", "c64", "3 4"},
          {"z[1] / complex(2, 1)", "c64", "2 1"},
          {"5 / z[0]", "c64", "1 -2"},
          {"z[1] / 2", "c64", "1.5 2"},
          {"z[1] * exp2(100) / complex(0, exp2(100))", "c64", "4 -3"},
          {"z[0] / c64(0)", "c64", "inf inf"},
          {"abs(z[1])", "f32", "5"},
          {"real(z[1]) * 10 + imag(z[1]) + imag(f)", "f32", "34"},
          {"conj(z[0])", "c64", "1 -2"},
          {"z[0] == complex(1, 2) && z[0] != 1 && c64(f) == 3", "bool", "1"},
          {"!complex(0, f)", "bool", "0"},
          {"i ? f : z[0]", "c64", "3 0"},
          {"z[0] * f64(2)", "c128", "2 4"},
          {"z[9]", "c64", "0 0"},
          {"sum(z[k] for k in N)", "c64", "16 20"},
          {"prod(z[k] for k in 3)", "c64", "-85 20"},
          {"prod(z[k] for k in 0)", "c64", "1 0"});
}

static void folds_have_their_types_and_neutral_elements(void **state)
{
    CHECK({"sum(2147483647 for k in N)", "i64", "8589934588"},
          {"sum(u32(4294967295) for k in N)", "u64", "17179869180"},
          {"sum(b[k] for k in N)", "i64", "4"},
          {"prod(t[k] * 1000 for k in N)", "i64", "24000000000000"},
          {"sum(hs[k] for k in N if k != 1)", "f32", "8"},
          {"sum(j * 10 + k for j in 3, k in j)", "i64", "51"},
          {"sum(k for k in s[0]..s[3])", "i64", "6"},
          {"sum(k for k in -2..1)", "i64", "-3"},
          {"sum(x[k] for k in 3..1)", "f32", "0"},
          {"min(t[k] for k in 0)", "i32", "2147483647"},
          {"max(u for k in 0)", "u32", "0"},
          {"max(hs[k] for k in 0)", "f32", "-inf"},
          {"fmin(k for k in 0)", "f32", "nan"},
          {"all(false for k in 0) && !any(true for k in 0)", "bool", "1"},
          {"max(k == 1 ? nan : x[k] for k in N)", "f32", "nan"},
          {"fmax(k == 3 ? nan : x[k] for k in N)", "f32", "3"},
          {"argmax(min(x[k], 2) for k in N)", "i64", "1"},
          {"argmin(-s[k] for k in 1..3)", "i64", "2"},
          {"argmin(k % 2 ? nan : x[k] for k in N)", "i64", "1"},
          {"argmax(-inf for k in 2..N)", "i64", "2"},
          {"argmin(2147483647 for k in N)", "i64", "0"},
          {"argmax(x[k] for k in N if x[k] > 9)", "i64", "-1"});
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(precedence_is_that_of_c),
        cmocka_unit_test(numbers_are_read_as_written),
        cmocka_unit_test(literals_take_the_type_that_they_meet),
        cmocka_unit_test(the_usual_conversions_apply),
        cmocka_unit_test(some_things_are_bool),
        cmocka_unit_test(casts_are_a_store_and_a_load),
        cmocka_unit_test(arithmetic_is_total),
        cmocka_unit_test(functions_keep_or_make_their_types),
        cmocka_unit_test(complex_numbers_are_pairs),
        cmocka_unit_test(folds_have_their_types_and_neutral_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
