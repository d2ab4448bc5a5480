/* The public builder. */
#include "tests/front/front_test.h"

#include <math.h>
#include <oclk/builder.h>

#define VALUES(...) (oclk_value[]){__VA_ARGS__}, sizeof(oclk_value[]){__VA_ARGS__} / sizeof(oclk_value)
#define NAME(name) oclk_build_name(b, name)
#define INT(value) oclk_build_int(b, value)
#define APPLY(operation, ...) oclk_build_apply(b, operation, VALUES(__VA_ARGS__))
#define ELEMENT(array, ...) oclk_build_element(b, array, VALUES(__VA_ARGS__))
#define TUPLE(...) oclk_build_tuple(b, VALUES(__VA_ARGS__))

static void build_op(oclk_builder *b)
{
    oclk_build_begin(b, "commutative op", "both");
    oclk_build_scalar(b, "a", "u64");
    oclk_build_scalar(b, "b", "u64");
    oclk_build_neutral(b, oclk_build_number(b, "0xffffffffffffffff"));
    oclk_build_return(b, APPLY("&", NAME("a"), NAME("b")));
    oclk_build_end(b);
}

static void build_fn(oclk_builder *b)
{
    oclk_value v = NAME("v"), n = NAME("n");
    oclk_build_begin(b, "fn", "halve");
    oclk_build_scalar(b, "start", "f32");
    oclk_build_result(b, "f32");
    oclk_build_result(b, "i32");
    oclk_build_var(b, TUPLE(v, n), TUPLE(NAME("start"), INT(0)));
    oclk_build_repeat(b, oclk_build_step(b, oclk_build_range(b, "k", OCLK_NO_VALUE, INT(9)), INT(2)),
                      APPLY(">", v, INT(1)));
    oclk_build_assign(b, v, "*", oclk_build_float(b, 0.5), NULL, 0, OCLK_NO_VALUE);
    oclk_build_assign(b, n, "", APPLY("-", n, APPLY("-", APPLY("-", INT(-1)))), NULL, 0, OCLK_NO_VALUE);
    oclk_build_end(b);
    oclk_build_return(b, TUPLE(v, n));
    oclk_build_end(b);
}

static void build_kernel(oclk_builder *b)
{
    oclk_value size = NAME("N"), i = NAME("i"), k = NAME("k"), over_i = oclk_build_range(b, "i", INT(1), size);
    oclk_build_begin(b, "kernel", "every");
    oclk_build_type_parameter(b, "T");
    oclk_build_array(b, "in", "x", "T", &size, 1);
    oclk_build_array(b, "out", "y", "T", &size, 1);
    oclk_build_array(b, "inout", "mask", "u64", NULL, 0);
    oclk_build_require(b, APPLY("==", APPLY("&", size, INT(1)), INT(0)));
    oclk_value odd = APPLY("&", APPLY("!=", k, INT(0)), APPLY("<", k, INT(9)));
    oclk_value total =
        oclk_build_fold(b, "sum", ELEMENT("x", k), VALUES(oclk_build_range(b, "k", 0, APPLY("+", i, INT(1)))), odd);
    oclk_build_let(b, TUPLE(NAME("_"), NAME("steps")), &over_i, 1, APPLY("halve", total));
    oclk_build_array(b, "var", "t", "f16", NULL, 0);
    oclk_value t = oclk_build_element(b, "t", NULL, 0);
    oclk_build_assign(b, t, "max", oclk_build_float(b, -(double)INFINITY), NULL, 0, OCLK_NO_VALUE);
    oclk_value scaled = APPLY("*", APPLY("+", ELEMENT("steps", i), INT(1)), INT(10));
    oclk_build_assign(b, ELEMENT("y", i), "", APPLY("?:", APPLY("?:", i, i, INT(0)), scaled, t), NULL, 0,
                      OCLK_NO_VALUE);
    oclk_build_assign(b, oclk_build_element(b, "mask", NULL, 0), "both", oclk_build_bitcast(b, "u64", i), &over_i, 1,
                      APPLY("%", i, INT(2)));
    oclk_build_end(b);
}

static void it_says_all_that_text_can(void **state)
{
    (void)state;
    oclk_builder *b = oclk_builder_create();
    build_op(b);
    build_fn(b);
    build_kernel(b);
    trial t = {.module = b, .type = IR_F32};
    assert_int_equal(oclk_builder_finish(b, &t.error), OCLK_OK);
    assert_string_equal(oclk_builder_text(b),
                        "commutative op both(a: u64; b: u64) neutral 0xffffffffffffffff {\n"
                        "    return a & b;\n"
                        "}\n\n"
                        "fn halve(start: f32) -> (f32, i32) {\n"
                        "    var (v, n) = (start, 0);\n"
                        "    repeat k in 9 step 2 while v > 1 {\n"
                        "        v *= 0.5;\n"
                        "        n = n - -(-(-1));\n"
                        "    }\n"
                        "    return (v, n);\n"
                        "}\n\n"
                        "kernel every<T>(x: T[N], out y: T[N], inout mask: u64[]) {\n"
                        "    require (N & 1) == 0;\n"
                        "    let (_, steps)[i in 1 .. N] = halve(sum(x[k] for k in i + 1 if (k != 0) & (k < 9)));\n"
                        "    var t: f16[];\n"
                        "    t[] max= -inf;\n"
                        "    y[i] = (i ? i : 0) ? (steps[i] + 1) * 10 : t[];\n"
                        "    mask[] both= bitcast<u64>(i) for i in 1 .. N if i % 2;\n"
                        "}\n");
    trial_instantiate(&t);
    assert_string_equal(trial_outputs(&t), "-inf 20 40 50 | 1");

    assert_int_equal(NAME("late"), OCLK_NO_VALUE);
    assert_int_equal(oclk_builder_finish(b, NULL), OCLK_OK);
    trial_end(&t);
}

static void it_makes_constants_and_calls(void **state)
{
    (void)state;
    oclk_builder *b = oclk_builder_create();
    oclk_value size = APPLY("*", INT(2), NAME("H")), i = NAME("i"),
               over_i = oclk_build_range(b, "i", OCLK_NO_VALUE, size);
    oclk_build_const(b, "T", APPLY("[]", APPLY("[]", INT(1), INT(-2))));
    oclk_build_begin(b, "kernel", "k");
    oclk_build_array(b, "out", "y", "f32", &size, 1);
    oclk_build_const(b, "A", INT(3));
    oclk_build_let(b, NAME("x"), &over_i, 1, APPLY("f32", ELEMENT("T", INT(0), i)));
    oclk_build_call(b, APPLY("axpy", NAME("A"), NAME("x"), NAME("y")));
    oclk_build_end(b);
    trial t = {.module = b};
    assert_int_equal(oclk_builder_finish(b, &t.error), OCLK_OK);
    assert_string_equal(oclk_builder_text(b), "const T = [[1, -2]];\n\n"
                                              "kernel k(out y: f32[2 * H]) {\n"
                                              "    const A = 3;\n"
                                              "    let x[i in 2 * H] = f32(T[0, i]);\n"
                                              "    axpy(A, x, y);\n"
                                              "}\n");
    trial_instantiate(&t);
    assert_string_equal(trial_outputs(&t), "3 -6 0 0 0 0 0 0");
    trial_end(&t);
}

static oclk_builder *open_kernel(void)
{
    oclk_builder *b = oclk_builder_create();
    oclk_build_begin(b, "kernel", "k");
    oclk_build_array(b, "out", "y", "f32", NULL, 0);
    return b;
}

static void expect_failure(oclk_builder *b, const char *message)
{
    oclk_error error;
    for (int again = 0; again < 2; again++) {
        assert_int_equal(oclk_builder_finish(b, &error), OCLK_ERROR_SOURCE);
        assert_contains(error.message, message);
    }
    oclk_builder_release(b);
}

#define REFUSES(message, ...)                                                                                          \
    do {                                                                                                               \
        oclk_builder *b = open_kernel();                                                                               \
        __VA_ARGS__;                                                                                                   \
        oclk_build_end(b);                                                                                             \
        expect_failure(b, message);                                                                                    \
    } while (0)

static void names_never_become_code(void **state)
{
    (void)state;
    REFUSES("`x]; y[` is not a name", NAME("x]; y["));
    REFUSES("is not a name", NAME(""));
    REFUSES("is a keyword", oclk_build_scalar(b, "for", "f32"));
    REFUSES("is not a name", oclk_build_scalar(b, "a", "f32, b: f32"));
    REFUSES("is not a number", oclk_build_number(b, "1 + 1"));
    REFUSES("is not a number", oclk_build_number(b, "-1"));
    REFUSES("is not a number", oclk_build_number(b, ""));
    REFUSES("nor an operator of 2 operands", APPLY("**", INT(1), INT(2)));
    REFUSES("nor an operator", APPLY("", INT(1)));
    REFUSES("is not an update", oclk_build_assign(b, NAME("_"), "%", INT(1), NULL, 0, OCLK_NO_VALUE));
}

static void misuse_is_an_error_and_the_first_sticks(void **state)
{
    (void)state;
    REFUSES("NULL", NAME(NULL));
    REFUSES("NULL", oclk_build_apply(b, "+", NULL, 2));
    REFUSES("OCLK_NO_VALUE", APPLY("-", OCLK_NO_VALUE));
    REFUSES("not a value of this builder", APPLY("-", 99));
    REFUSES("a range where it needs an expression", APPLY("-", oclk_build_range(b, "i", 0, INT(1))));
    REFUSES("where it needs a range", oclk_build_repeat(b, INT(1), OCLK_NO_VALUE));
    REFUSES("where it needs a range", oclk_build_step(b, INT(1), INT(1)));
    REFUSES("already has a step",
            oclk_build_step(b, oclk_build_step(b, oclk_build_range(b, "i", 0, INT(1)), INT(2)), INT(2)));
    REFUSES("where it needs a call", oclk_build_call(b, INT(1)));
    REFUSES("expected an expression", oclk_build_require(b, APPLY("[]", INT(1))));
    REFUSES("must be marked", oclk_build_array(b, "output", "z", "f32", NULL, 0));
    REFUSES("begins inside", oclk_build_begin(b, "fn", "f"));
    REFUSES("nothing to end", oclk_build_end(b));
    REFUSES("still open", oclk_build_repeat(b, oclk_build_range(b, "i", 0, INT(1)), OCLK_NO_VALUE));
    REFUSES("after its first statement", (oclk_build_require(b, INT(1)), oclk_build_scalar(b, "a", "f32")));
    REFUSES("`1st`", (NAME("1st"), NAME("2nd")));

    assert_int_equal(oclk_build_int(NULL, 1), OCLK_NO_VALUE);
    assert_int_equal(oclk_builder_finish(NULL, NULL), OCLK_ERROR_ARGUMENT);
    assert_string_equal(oclk_builder_text(NULL), "");
    oclk_builder_release(NULL);
}

static void errors_of_meaning_point_into_the_text(void **state)
{
    (void)state;
    REFUSES("builder:2:13: error: unknown name `x`\n        require x;", oclk_build_require(b, NAME("x")));
}

static oclk_value doubled(oclk_builder *b, int times)
{
    oclk_value value = INT(1);
    for (int k = 0; k < times; k++)
        value = APPLY("+", value, value);
    return value;
}

static void shared_values_cannot_blow_up(void **state)
{
    (void)state;
    REFUSES("with `let`", oclk_build_require(b, doubled(b, 100)));
    REFUSES("chain of more than 1024", doubled(b, 100000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_says_all_that_text_can),
        cmocka_unit_test(it_makes_constants_and_calls),
        cmocka_unit_test(names_never_become_code),
        cmocka_unit_test(misuse_is_an_error_and_the_first_sticks),
        cmocka_unit_test(errors_of_meaning_point_into_the_text),
        cmocka_unit_test(shared_values_cannot_blow_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
