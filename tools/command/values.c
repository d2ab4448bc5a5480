/* Parsing scalars. */
#include "tools/command/values.h"

#include "base/number.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool parse_float(const char *chars, size_t length, ir_type type, void *element)
{
    bool is_negative = length && *chars == '-';
    size_t sign = length && (*chars == '-' || *chars == '+');
    double value;
    if (length == sign || chars[sign] == '-' || !number_parse(chars + sign, length - sign, type == IR_F32, &value))
        return false;
    ir_value_store(type, element, ir_value_cast(IR_F64, type, (ir_value){.f = is_negative ? -value : value}));
    return true;
}

static bool parse_complex(const char *string, ir_type part, char *element)
{
    size_t length = strlen(string);
    memset(element, 0, 2 * (size_t)ir_type_bytes(part));
    if (parse_float(string, length, part, element))
        return true;
    if (length == 0 || (string[length - 1] != 'j' && string[length - 1] != 'i'))
        return false;
    size_t split = length - 1;
    while (split > 0 && !((string[split] == '+' || string[split] == '-') && tolower(string[split - 1]) != 'e'))
        split--;
    return (split == 0 || parse_float(string, split, part, element)) &&
           parse_float(string + split, length - 1 - split, part, element + ir_type_bytes(part));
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

bool value_parse(const char *string, ir_type type, void *element)
{
    if (ir_part_type(type) != type)
        return parse_complex(string, ir_part_type(type), element);
    if (ir_type_is_float(type))
        return parse_float(string, strlen(string), type, element);
    if (type == IR_BOOL && (strcmp(string, "true") == 0 || strcmp(string, "false") == 0))
        string = *string == 't' ? "1" : "0";
    return parse_integer(string, type, element);
}
