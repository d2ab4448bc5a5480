/* Floats to and from text. */
#include "base/number.h"
#include "tests/front/front_test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void they_print_short_and_as_floats(void **state)
{
    (void)state;
    static const struct {
        double value;
        bool single;
        const char *text;
    } examples[] = {
        {0, false, "0.0"},
        {-0.0, false, "-0.0"},
        {1500, false, "1500.0"},
        {0.1, true, "0.1"},
        {-1.25, false, "-1.25"},
        {0.00012, false, "0.00012"},
        {1.5e-5, false, "1.5e-5"},
        {1e16, false, "1e16"},
        {5e-324, false, "5e-324"},
        {1e300, true, "inf"},
        {-INFINITY, false, "-inf"},
        {NAN, false, "nan"},
        {-1.7976931348623157e308, false, "-1.7976931348623157e308"},
    };
    char text[NUMBER_TEXT_SIZE];
    for (int k = 0; k < COUNT_OF(examples); k++)
        assert_string_equal(number_format(text, examples[k].value, examples[k].single), examples[k].text);
}

static void they_read_back_exactly(void **state)
{
    (void)state;
    uint64_t bits = 1;
    for (int k = 0; k < 4000; k++) {
        bits = bits * 6364136223846793005u + 1442695040888963407u;
        double value, read;
        float narrow;
        memcpy(&value, &bits, sizeof value);
        memcpy(&narrow, &(uint32_t){(uint32_t)(bits >> 32)}, sizeof narrow);
        bool single = k % 2;
        value = single ? (double)narrow : value;
        char text[NUMBER_TEXT_SIZE];
        number_format(text, value, single);
        assert_true(number_parse(text, strlen(text), single, &read));
        assert_true(isnan(value) ? isnan(read) : read == value);
        assert_true(isnan(value) || value == (single ? (double)strtof(text, NULL) : strtod(text, NULL)));
    }
}

static void a_distant_digit_breaks_a_tie(void **state)
{
    (void)state;
    char text[2000];
    double value;
    for (int last = 0; last < 2; last++) {
        snprintf(text, sizeof text, "9007199254740993.%01500d", last);
        assert_true(number_parse(text, strlen(text), false, &value));
        assert_true(value == 9007199254740992.0 + 2 * last);
    }
}

static void only_whole_decimals_are_read(void **state)
{
    (void)state;
    static const char *const refused[] = {"",   ".",  "-",  "1,5",  "1e",    "1e+",
                                          "e5", " 1", "1 ", "0x10", "1.2.3", "infinity"};
    double value;
    for (int k = 0; k < COUNT_OF(refused); k++)
        assert_false(number_parse(refused[k], strlen(refused[k]), false, &value));
    assert_true(number_parse("1e99999999999999999999", 22, false, &value) && isinf(value));
    assert_true(number_parse("-.5e1junk", 5, false, &value) && value == -5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(they_print_short_and_as_floats),
        cmocka_unit_test(they_read_back_exactly),
        cmocka_unit_test(a_distant_digit_breaks_a_tie),
        cmocka_unit_test(only_whole_decimals_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
