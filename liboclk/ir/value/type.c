/* Scalar types, and the exact conversions between their values. */
#include "ir/value/type.h"

#include <math.h>
#include <string.h>

typedef enum type_kind { KIND_OTHER, KIND_FLOAT, KIND_SIGNED, KIND_UNSIGNED } type_kind;

static const struct {
    const char *name;
    int bytes;
    type_kind kind;
    int fraction_bits, bias; /* of a narrow float */
} types[IR_TYPE_COUNT] = {
    [IR_NO_TYPE] = {"none", 0, KIND_OTHER, 0, 0},   [IR_F64] = {"f64", 8, KIND_FLOAT, 0, 0},
    [IR_F32] = {"f32", 4, KIND_FLOAT, 0, 0},        [IR_F16] = {"f16", 2, KIND_FLOAT, 10, 15},
    [IR_BF16] = {"bf16", 2, KIND_FLOAT, 7, 127},    [IR_F8E4M3] = {"f8e4m3", 1, KIND_FLOAT, 3, 7},
    [IR_F8E5M2] = {"f8e5m2", 1, KIND_FLOAT, 2, 15}, [IR_I64] = {"i64", 8, KIND_SIGNED, 0, 0},
    [IR_U64] = {"u64", 8, KIND_UNSIGNED, 0, 0},     [IR_I32] = {"i32", 4, KIND_SIGNED, 0, 0},
    [IR_U32] = {"u32", 4, KIND_UNSIGNED, 0, 0},     [IR_I16] = {"i16", 2, KIND_SIGNED, 0, 0},
    [IR_U16] = {"u16", 2, KIND_UNSIGNED, 0, 0},     [IR_I8] = {"i8", 1, KIND_SIGNED, 0, 0},
    [IR_U8] = {"u8", 1, KIND_UNSIGNED, 0, 0},       [IR_BOOL] = {"bool", 1, KIND_OTHER, 0, 0},
    [IR_C64] = {"c64", 8, KIND_OTHER, 0, 0},        [IR_C128] = {"c128", 16, KIND_OTHER, 0, 0},
    [IR_INDEX] = {"index", 8, KIND_SIGNED, 0, 0},   [IR_TUPLE] = {"tuple", 0, KIND_OTHER, 0, 0},
};

const char *ir_type_name(ir_type type)
{
    return types[(unsigned)type < IR_TYPE_COUNT ? type : IR_NO_TYPE].name;
}

ir_type ir_type_named(const char *name, size_t length)
{
    for (int type = IR_F64; type <= IR_INDEX; type++)
        if (strlen(types[type].name) == length && memcmp(types[type].name, name, length) == 0)
            return (ir_type)type;
    return IR_NO_TYPE;
}

int ir_type_bytes(ir_type type)
{
    return types[type].bytes;
}

bool ir_type_is_float(ir_type type)
{
    return types[type].kind == KIND_FLOAT;
}

bool ir_type_is_integer(ir_type type)
{
    return types[type].kind == KIND_SIGNED || types[type].kind == KIND_UNSIGNED;
}

bool ir_type_is_signed(ir_type type)
{
    return types[type].kind == KIND_SIGNED;
}

ir_type ir_load_type(ir_type type)
{
    if (types[type].bytes == 0 || types[type].bytes >= 4)
        return type;
    return ir_type_is_float(type) ? IR_F32 : IR_I32;
}

ir_type ir_part_type(ir_type type)
{
    return type == IR_C64 ? IR_F32 : type == IR_C128 ? IR_F64 : type;
}

static uint64_t low_bits(int count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

uint64_t ir_value_bits(ir_type type, ir_value value)
{
    if (type != IR_F32)
        return value.u & low_bits(8 * types[type].bytes);
    if (isnan(value.f)) { /* by hand, since the processor would quieten a signalling NaN */
        uint64_t fraction = value.u >> 29 & low_bits(23);
        return (value.u >> 63) << 31 | 0x7f800000 | (fraction ? fraction : 0x400000);
    }
    float single = (float)value.f;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return bits;
}

ir_value ir_value_from_bits(ir_type type, uint64_t bits)
{
    uint64_t mask = low_bits(8 * types[type].bytes);
    bits &= mask;
    if (type == IR_BOOL)
        return (ir_value){.i = bits != 0};
    if (type != IR_F32)
        return (ir_value){.u = ir_type_is_signed(type) && bits > mask / 2 ? bits | ~mask : bits};
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (ir_value){.u = (bits >> 31) << 63 | UINT64_C(0x7ff) << 52 | (bits & low_bits(23)) << 29};
    uint32_t word = (uint32_t)bits;
    float single;
    memcpy(&single, &word, sizeof single);
    return (ir_value){.f = single};
}

typedef union element {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} element;

ir_value ir_value_load(ir_type type, const void *memory)
{
    element e;
    switch (types[type].bytes) {
    case 1: memcpy(&e, memory, 1); return ir_value_from_bits(type, e.u8);
    case 2: memcpy(&e, memory, 2); return ir_value_from_bits(type, e.u16);
    case 4: memcpy(&e, memory, 4); return ir_value_from_bits(type, e.u32);
    default: memcpy(&e, memory, 8); return ir_value_from_bits(type, e.u64);
    }
}

void ir_value_store(ir_type type, void *memory, ir_value value)
{
    uint64_t bits = ir_value_bits(type, value);
    switch (types[type].bytes) {
    case 1: memcpy(memory, &(uint8_t){(uint8_t)bits}, 1); break;
    case 2: memcpy(memory, &(uint16_t){(uint16_t)bits}, 2); break;
    case 4: memcpy(memory, &(uint32_t){(uint32_t)bits}, 4); break;
    default: memcpy(memory, &bits, 8); break;
    }
}

/* The first pattern past the finite ones: infinity, or the NaN of f8e4m3. */
static uint64_t narrow_limit(ir_type type)
{
    uint64_t all = low_bits(8 * types[type].bytes - 1);
    return type == IR_F8E4M3 ? all : all & ~low_bits(types[type].fraction_bits);
}

static double narrow_to_double(ir_type type, uint64_t bits)
{
    int sign_bit = 8 * types[type].bytes - 1, fraction_bits = types[type].fraction_bits;
    uint64_t magnitude = bits & low_bits(sign_bit), fraction = bits & low_bits(fraction_bits);
    int exponent = (int)(magnitude >> fraction_bits);
    double value;
    if (magnitude >= narrow_limit(type))
        value = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        value = ldexp((double)fraction, 1 - types[type].bias - fraction_bits);
    else
        value = ldexp((double)(fraction + low_bits(fraction_bits) + 1), exponent - types[type].bias - fraction_bits);
    return bits >> sign_bit & 1 ? -value : value;
}

static uint64_t narrow_from_double(ir_type type, double value)
{
    int fraction_bits = types[type].fraction_bits, least_exponent = 1 - types[type].bias;
    uint64_t sign = (low_bits(8 * types[type].bytes - 1) + 1) * (signbit(value) != 0), limit = narrow_limit(type);
    if (isnan(value))
        return sign | limit | (low_bits(fraction_bits) + 1) / 2;
    if (isinf(value))
        return sign | limit;
    int exponent = value == 0 || ilogb(value) < least_exponent ? least_exponent : ilogb(value);
    double scaled = ldexp(fabs(value), fraction_bits - exponent);
    uint64_t units = (uint64_t)scaled;
    double excess = scaled - (double)units;
    units += excess > 0.5 || (excess == 0.5 && units % 2);
    /* The leading bit of `units`, and any carry out of it, land in the exponent. */
    uint64_t magnitude = (uint64_t)(exponent - least_exponent) * (low_bits(fraction_bits) + 1) + units;
    return sign | (magnitude < limit ? magnitude : limit);
}

/* Rounds to odd, so that a second rounding, to a shorter float, gives what one rounding would. */
static double integer_to_sticky_double(ir_type from, ir_value value)
{
    bool negative = ir_type_is_signed(from) && value.i < 0;
    uint64_t magnitude = negative ? 0 - value.u : value.u;
    if (magnitude >> 53 && magnitude & low_bits(11))
        magnitude = (magnitude & ~low_bits(11)) | UINT64_C(1) << 11;
    return negative ? -(double)magnitude : (double)magnitude;
}

static ir_value saturate(ir_type to, double value)
{
    int bits = 8 * types[to].bytes - ir_type_is_signed(to);
    double limit = ldexp(1, bits);
    if (isnan(value))
        return (ir_value){.i = 0};
    if (value >= limit)
        return (ir_value){.u = low_bits(bits)};
    if (!ir_type_is_signed(to))
        return (ir_value){.u = value > 0 ? (uint64_t)value : 0};
    return (ir_value){.i = (int64_t)(value > -limit ? value : -limit)};
}

static ir_value from_double(ir_type to, double value)
{
    if (to == IR_F64)
        return (ir_value){.f = value};
    if (to == IR_F32)
        return (ir_value){.f = (float)value};
    if (to == IR_BOOL)
        return (ir_value){.i = value != 0};
    return ir_type_is_float(to) ? (ir_value){.u = narrow_from_double(to, value)} : saturate(to, value);
}

ir_value ir_value_cast(ir_type from, ir_type to, ir_value value)
{
    if (from == to)
        return value;
    if (ir_type_is_float(from))
        return from_double(to, types[from].fraction_bits ? narrow_to_double(from, value.u) : value.f);
    if (to == IR_F64)
        return (ir_value){.f = from == IR_U64 ? (double)value.u : (double)value.i};
    if (ir_type_is_float(to))
        return from_double(to, integer_to_sticky_double(from, value));
    return to == IR_BOOL ? (ir_value){.i = value.i != 0} : ir_value_from_bits(to, value.u);
}
