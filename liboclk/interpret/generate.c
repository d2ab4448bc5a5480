#include "interpret/generate.h"

#include "base/random.h"

void values_generate(ir_type type, void *elements, size_t count, uint64_t seed)
{
    ir_type part = ir_part_type(type);
    size_t bytes = (size_t)ir_type_bytes(part), parts = part == type ? count : 2 * count;
    if (part == IR_F32) { /* by far the most common, and arrays can be gigabytes */
        for (size_t k = 0; k < parts; k++)
            ((float *)elements)[k] = (float)(int32_t)(random_bits(&seed) >> 40) * 0x1p-23f - 1;
        return;
    }
    bool is_float = ir_type_is_float(part), is_signed = !is_float && part != IR_BOOL && ir_type_is_signed(part);
    for (size_t k = 0; k < parts; k++) {
        ir_value value;
        if (is_float)
            value = ir_value_cast(IR_F64, part, (ir_value){.f = 2 * random_unit(&seed) - 1});
        else
            value.i = is_signed ? random_below(&seed, 201) - 100 : random_below(&seed, part == IR_BOOL ? 2 : 256);
        ir_value_store(part, (char *)elements + k * bytes, value);
    }
}
