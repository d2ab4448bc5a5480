/* The C library does the rounding. Its only use of the locale is the decimal point, so it is never given one,
 * and the one that it prints is skipped. */
#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* No boundary between two doubles has more significant digits than this; later ones only break a tie. */
enum { KEPT_DIGITS = 780, HUGE_EXPONENT = 1000000000 };

/* The integer `digits`, times ten to the `exponent`. */
typedef struct decimal {
    char digits[KEPT_DIGITS + 32];
    int count;
    long long exponent;
} decimal;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static double decimal_value(decimal *number, bool single)
{
    if (!number->count)
        return 0;
    snprintf(number->digits + number->count, sizeof number->digits - (size_t)number->count, "e%lld", number->exponent);
    return single ? (double)strtof(number->digits, NULL) : strtod(number->digits, NULL);
}

static void round_to_digits(decimal *number, double magnitude, int count)
{
    char printed[64];
    snprintf(printed, sizeof printed, "%.*e", count - 1, magnitude);
    const char *exponent = strrchr(printed, 'e');
    number->count = 0;
    for (const char *c = printed; c < exponent; c++)
        if (is_digit(*c))
            number->digits[number->count++] = *c;
    number->exponent = strtol(exponent + 1, NULL, 10) - (count - 1);
}

static void write_decimal(char *out, size_t size, const decimal *number)
{
    static const char zeros[] = "0000000000000000";
    const char *digits = number->digits;
    int count = number->count;
    int point = (int)number->exponent + count; /* how many digits come before it */
    if (point > 16 || point < -3)
        snprintf(out, size, "%c%s%.*se%d", digits[0], count > 1 ? "." : "", count - 1, digits + 1, point - 1);
    else if (point <= 0)
        snprintf(out, size, "0.%.*s%.*s", -point, zeros, count, digits);
    else if (point >= count)
        snprintf(out, size, "%.*s%.*s.0", count, digits, point - count, zeros);
    else
        snprintf(out, size, "%.*s.%.*s", point, digits, count - point, digits + point);
}

const char *number_format(char out[NUMBER_TEXT_SIZE], double value, bool single)
{
    if (single)
        value = (double)(float)value;
    if (!isfinite(value)) {
        snprintf(out, NUMBER_TEXT_SIZE, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return out;
    }
    decimal number = {.count = 0};
    for (int count = 1; count <= 17; count++) {
        round_to_digits(&number, fabs(value), count);
        if (decimal_value(&number, single) == fabs(value))
            break;
    }
    size_t sign = signbit(value) ? 1 : 0;
    out[0] = '-';
    write_decimal(out + sign, NUMBER_TEXT_SIZE - sign, &number);
    return out;
}

/* Each reader returns where it stopped, or NULL if it found no digit. */
static const char *read_digits(const char *c, const char *end, decimal *number)
{
    bool after_point = false, any = false, lost = false;
    for (; c < end && (is_digit(*c) || (*c == '.' && !after_point)); c++) {
        if (*c == '.') {
            after_point = true;
            continue;
        }
        any = true;
        number->exponent -= after_point;
        if (number->count == KEPT_DIGITS) {
            number->exponent++;
            lost |= *c != '0';
        } else if (number->count || *c != '0') {
            number->digits[number->count++] = *c;
        }
    }
    if (lost) {
        number->digits[number->count++] = '1';
        number->exponent--;
    }
    return any ? c : NULL;
}

static const char *read_sign(const char *c, const char *end, bool *negative)
{
    *negative = c < end && *c == '-';
    return c < end && (*c == '-' || *c == '+') ? c + 1 : c;
}

static const char *read_exponent(const char *c, const char *end, decimal *number)
{
    bool negative;
    const char *first = read_sign(c, end, &negative);
    long long exponent = 0;
    for (c = first; c < end && is_digit(*c); c++)
        if (exponent < HUGE_EXPONENT)
            exponent = 10 * exponent + (*c - '0');
    number->exponent += negative ? -exponent : exponent;
    return c > first ? c : NULL;
}

bool number_parse(const char *chars, size_t length, bool single, double *value)
{
    bool negative;
    const char *end = chars + length;
    const char *c = read_sign(chars, end, &negative);
    double magnitude;
    if (end - c == 3 && memcmp(c, "inf", 3) == 0) {
        magnitude = (double)INFINITY;
    } else if (end - c == 3 && memcmp(c, "nan", 3) == 0) {
        magnitude = (double)NAN;
    } else {
        decimal number = {.count = 0};
        c = read_digits(c, end, &number);
        if (c && c < end && (*c == 'e' || *c == 'E'))
            c = read_exponent(c + 1, end, &number);
        if (!c || c != end)
            return false;
        magnitude = decimal_value(&number, single);
    }
    *value = negative ? -magnitude : magnitude;
    return true;
}
