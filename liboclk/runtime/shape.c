#include "runtime/shape.h"

#include "compile/compile.h"

#include <stdlib.h>

static size_t size_room(const ir_kernel *kernel)
{
    return (size_t)(kernel->sizes.count + kernel->parameters.count) * sizeof(int64_t);
}

size_t shape_room(const ir_kernel *kernel)
{
    return size_room(kernel) + (size_t)kernel->parameters.count * (2 * IR_MAX_RANK + 1) + 1;
}

static char *describe_strides(char *out, const ir_value *strides, int rank)
{
    for (int axis = 0; axis < rank; axis++) {
        int64_t magnitude = llabs(strides[axis].i);
        int lesser = 0;
        for (int other = 0; other < rank; other++)
            lesser += llabs(strides[other].i) > 1 && llabs(strides[other].i) < magnitude;
        if (strides[axis].i < 0)
            *out++ = '-';
        *out++ = (char)(magnitude <= 1 ? '0' + magnitude : 'a' + lesser);
    }
    return out;
}

static int64_t clamped(ir_type type, ir_value value)
{
    if (value.i > IR_MAX_EXTENT || (type == IR_U64 && value.i < 0))
        return IR_MAX_EXTENT;
    return value.i < -IR_MAX_EXTENT ? -IR_MAX_EXTENT : value.i;
}

call_shape shape_describe(const ir_kernel *kernel, const ir_value *slots, void *room)
{
    call_shape shape = {.sizes = room, .strides = (char *)room + size_room(kernel)};
    list_each (size, kernel->sizes)
        shape.sizes[shape.size_count++] = slots[(*size)->slot].i;
    char *end = shape.strides;
    list_each (parameter, kernel->parameters) {
        const ir_array *array = parameter->array;
        if (array && array->rank) {
            if (end != shape.strides)
                *end++ = ' ';
            end = describe_strides(end, slots + array->first_slot + 1, array->rank);
        } else if (!array && ir_type_is_integer(parameter->parts[0]->type)) {
            const ir_node *scalar = parameter->parts[0];
            if (!parameter->steers && shape.size_count < 64)
                shape.ignored |= UINT64_C(1) << shape.size_count;
            shape.sizes[shape.size_count++] = parameter->steers ? clamped(scalar->type, slots[scalar->slot]) : 0;
        }
    }
    *end = '\0';
    return shape;
}

int64_t signed_class(int64_t value)
{
    return value < 0 ? -size_class(-value) : size_class(value);
}
