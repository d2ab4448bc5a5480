/* Parsing scalars, and noticing when a float does not survive its type. */
#include "tools/command/values.h"

#include "base/number.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static value_fate fate_of(const char *chars, size_t length, double stored)
{
    if (isalpha((unsigned char)*chars)) /* inf or nan */
        return VALUE_KEPT;
    if (!isfinite(stored))
        return VALUE_TOO_LARGE;
    size_t mantissa = strspn(chars, "0123456789."), digits = strspn(chars, "0123456789");
    if (stored == 0 && strspn(chars, "0.") < (mantissa < length ? mantissa : length))
        return VALUE_ROUNDED_AWAY;
    double whole;
    bool is_whole = digits >= length && number_parse(chars, length, false, &whole);
    return is_whole && whole != stored ? VALUE_ROUNDED_AWAY : VALUE_KEPT;
}

static value_fate parse_float(const char *chars, size_t length, ir_type type, void *element)
{
    bool is_negative = length && *chars == '-';
    size_t sign = length && (*chars == '-' || *chars == '+');
    double value;
    if (length == sign || chars[sign] == '-' || !number_parse(chars + sign, length - sign, type == IR_F32, &value))
        return VALUE_MALFORMED;
    ir_value stored = ir_value_cast(IR_F64, type, (ir_value){.f = is_negative ? -value : value});
    ir_value_store(type, element, stored);
    return fate_of(chars + sign, length - sign, fabs(ir_value_cast(type, IR_F64, stored).f));
}

static value_fate parse_complex(const char *string, ir_type part, char *element)
{
    size_t length = strlen(string);
    memset(element, 0, 2 * (size_t)ir_type_bytes(part));
    value_fate real = parse_float(string, length, part, element);
    if (real != VALUE_MALFORMED || length == 0 || (string[length - 1] != 'j' && string[length - 1] != 'i'))
        return real;
    size_t split = length - 1;
    while (split > 0 && !((string[split] == '+' || string[split] == '-') && tolower(string[split - 1]) != 'e'))
        split--;
    real = split ? parse_float(string, split, part, element) : VALUE_KEPT;
    value_fate imaginary = parse_float(string + split, length - 1 - split, part, element + ir_type_bytes(part));
    return real > imaginary ? real : imaginary;
}

static bool parse_integer(const char *string, ir_type type, void *element)
{
    bool is_negative = *string == '-';
    const char *digits = string + (*string == '-' || *string == '+');
    if (!isdigit((unsigned char)*digits))
        return false;
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, digits[0] == '0' && tolower(digits[1]) == 'x' ? 16 : 10);
    uint64_t largest = type == IR_BOOL ? 1 : UINT64_MAX >> (64 - 8 * ir_type_bytes(type));
    if (type != IR_BOOL && ir_type_is_signed(type))
        largest = largest / 2 + is_negative;
    else if (is_negative)
        largest = 0;
    if (*end || errno || magnitude > largest)
        return false;
    ir_value_store(type, element, (ir_value){.u = is_negative ? 0 - magnitude : magnitude});
    return true;
}

value_fate value_read(const char *string, ir_type type, void *element)
{
    if (ir_part_type(type) != type)
        return parse_complex(string, ir_part_type(type), element);
    if (ir_type_is_float(type))
        return parse_float(string, strlen(string), type, element);
    if (type == IR_BOOL && (strcmp(string, "true") == 0 || strcmp(string, "false") == 0))
        string = *string == 't' ? "1" : "0";
    return parse_integer(string, type, element) ? VALUE_KEPT : VALUE_MALFORMED;
}

bool value_parse(const char *string, ir_type type, void *element)
{
    return value_read(string, type, element) < VALUE_TOO_LARGE;
}
