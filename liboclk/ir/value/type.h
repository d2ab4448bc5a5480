/* Scalar types, and values of them on the host. */
#ifndef OCLK_IR_VALUE_TYPE_H
#define OCLK_IR_VALUE_TYPE_H

#include <oclk/types.h>
#include <stdbool.h>

/* Up to IR_C128 these equal oclk_type. Arithmetic is on f64, f32, the 32- and 64-bit integers and index. A value of
 * a narrow type is only loaded, stored, cast, bitcast, selected or moved between lanes. No node is complex. */
typedef enum ir_type {
    IR_NO_TYPE,
    IR_F64,
    IR_F32,
    IR_F16,
    IR_BF16,
    IR_F8E4M3,
    IR_F8E5M2,
    IR_I64,
    IR_U64,
    IR_I32,
    IR_U32,
    IR_I16,
    IR_U16,
    IR_I8,
    IR_U8,
    IR_BOOL,
    IR_C64,
    IR_C128,
    IR_INDEX, /* a signed integer whose arithmetic is known never to wrap; only schedules introduce it */
    IR_TUPLE, /* a fold or a loop, read through IR_PART */
    IR_TYPE_COUNT
} ir_type;

/* f64 and f32 are in `f`. Integers, bool and index are in `i`, extended as their signedness says.
 * Narrow floats are their bit pattern, in `u`. */
typedef union ir_value {
    int64_t i;
    uint64_t u;
    double f;
} ir_value;

const char *ir_type_name(ir_type type);
ir_type ir_type_named(const char *name, size_t length); /* IR_NO_TYPE if there is none */
int ir_type_bytes(ir_type type);
bool ir_type_is_float(ir_type type);   /* narrow floats too, complex not */
bool ir_type_is_integer(ir_type type); /* index too, bool not */
bool ir_type_is_signed(ir_type type);  /* of integers */
ir_type ir_load_type(ir_type type);    /* f32 for narrow floats, i32 for bool and narrow integers, else itself */
ir_type ir_part_type(ir_type type);    /* f32 for c64, f64 for c128, else itself */

/* A value as memory holds it, in the low bits, and back. Integers wrap. */
uint64_t ir_value_bits(ir_type type, ir_value value);
ir_value ir_value_from_bits(ir_type type, uint64_t bits);
/* One element of memory, at any alignment. */
ir_value ir_value_load(ir_type type, const void *memory);
void ir_value_store(ir_type type, void *memory, ir_value value);
/* The language's conversion on a store. */
ir_value ir_value_cast(ir_type from, ir_type to, ir_value value);

#endif
