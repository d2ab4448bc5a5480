#include "ir/array/bind.h"

#include "base/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Far beyond any buffer, and small enough that offsets in bytes, and sums of a few of them, cannot overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 56)

static oclk_status refuse(oclk_error *error, const char *format, ...) PRINTF_LIKE(2, 3);
static oclk_status refuse(oclk_error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_set_list(error, OCLK_ERROR_ARGUMENT, format, args);
    va_end(args);
    return OCLK_ERROR_ARGUMENT;
}

static bool is_complex(ir_type type)
{
    return type == IR_C64 || type == IR_C128;
}

oclk_status ir_bind_form(const char *name, int rank, const oclk_arg *arg, oclk_error *error)
{
    if (!arg->kind && arg->flags == IR_ARG_BAD_ORDER)
        return refuse(error,
                      "argument '%s' has the order %" PRId64 " and the transpose %" PRId64
                      ", which are not an oclk_order and an oclk_transpose",
                      name, arg->extents[0], arg->extents[1]);
    if (!arg->kind && arg->flags == IR_ARG_SHORT_LEADING)
        return refuse(error, "argument '%s' has the leading dimension %" PRId64 ", but needs at least %" PRId64, name,
                      arg->extents[0], arg->extents[1]);
    if (arg->kind == OCLK_ARG_ARRAY && arg->flags > 0 && arg->flags < 2 * OCLK_HERMITIAN)
        return refuse(error, "argument '%s' is not a valid oclk_arg here: only linear algebra takes its flags", name);
    if ((arg->kind != OCLK_ARG_SCALAR && arg->kind != OCLK_ARG_ARRAY) || arg->flags ||
        (arg->reserved[0] | arg->reserved[1] | arg->reserved[2] | arg->reserved[3]))
        return refuse(error,
                      "argument '%s' is not a valid oclk_arg: make it with oclk_array(), oclk_scalar() or the "
                      "like, from pointers that are not NULL",
                      name);
    if (arg->type < OCLK_F64 || arg->type > OCLK_C128)
        return refuse(error, "argument '%s' has the type %d, which is not an oclk_type", name, (int)arg->type);
    if (rank < 0 && arg->kind != OCLK_ARG_SCALAR)
        return refuse(error, "argument '%s' must be a scalar, but is an array", name);
    if (rank >= 0 && arg->kind != OCLK_ARG_ARRAY)
        return refuse(error, "argument '%s' must be an array of rank %d, but is a scalar", name, rank);
    if (rank >= 0 && arg->rank != rank)
        return refuse(error, "argument '%s' must have rank %d, but has rank %d", name, rank, (int)arg->rank);
    return OCLK_OK;
}

oclk_status ir_bind_type(const char *name, ir_type type, const oclk_arg *arg, oclk_error *error)
{
    if ((ir_type)arg->type == type)
        return OCLK_OK;
    return refuse(error, "argument '%s' must be of type %s, but is of type %s", name, ir_type_name(type),
                  ir_type_name((ir_type)arg->type));
}

oclk_status ir_bind_count(const char *kernel_name, int parameters, const oclk_arg *args, size_t count,
                          oclk_error *error)
{
    if (count != (size_t)parameters)
        return refuse(error, "kernel '%s' takes %d argument%s, but was given %zu", kernel_name, parameters,
                      parameters == 1 ? "" : "s", count);
    return count && !args ? refuse(error, "the arguments of kernel '%s' are NULL", kernel_name) : OCLK_OK;
}

static bool is_negative(ir_type type, ir_value value)
{
    return ir_type_is_integer(type) && ir_type_is_signed(type) && value.i < 0;
}

static oclk_status check_integer_fits(const ir_parameter *parameter, ir_type from, ir_value value, oclk_error *error)
{
    ir_type to = parameter->type;
    if (!ir_type_is_integer(to))
        return OCLK_OK;
    ir_value converted = ir_value_cast(from, to, value);
    bool negative = is_negative(from, value);
    if (converted.u == value.u && is_negative(to, converted) == negative)
        return OCLK_OK;
    return refuse(error, "argument '%s' is %s%" PRIu64 ", which its type %s cannot hold", parameter->name,
                  negative ? "-" : "", negative ? 0 - value.u : value.u, ir_type_name(to));
}

oclk_status ir_bind_scalar(const ir_parameter *parameter, const oclk_arg *arg, ir_value *slots, oclk_error *error)
{
    oclk_status status = ir_bind_form(parameter->name, -1, arg, error);
    if (status)
        return status;
    ir_type given = (ir_type)arg->type;
    ir_type from = ir_part_type(given);
    ir_type to = ir_part_type(parameter->type);
    if ((is_complex(given) && !is_complex(parameter->type)) || (ir_type_is_float(from) && !ir_type_is_float(to)))
        return ir_bind_type(parameter->name, parameter->type, arg, error);
    for (int part = 0; part < (is_complex(parameter->type) ? 2 : 1); part++) {
        /* Zero is all zero bits in every type. */
        ir_value value = {0};
        if (part == 0 || is_complex(given))
            value = ir_value_load(from, arg->value + part * ir_type_bytes(from));
        if (from != to) {
            status = check_integer_fits(parameter, from, value, error);
            if (status)
                return status;
            value = ir_value_cast(from, to, value);
        }
        const ir_node *variable = parameter->parts[part];
        slots[variable->slot] = variable->type == to ? value : ir_value_cast(to, variable->type, value);
    }
    return OCLK_OK;
}

/* As a formula would compute it, but noticing a division by zero in an arm that counts. */
static ir_value evaluate_strictly(const ir_node *node, const ir_value *slots, bool *divides_by_zero)
{
    if (node->op == IR_CONST)
        return node->value;
    if (node->op == IR_VAR)
        return slots[node->slot];
    if (node->op == IR_SELECT) {
        bool condition = evaluate_strictly(node->args[0], slots, divides_by_zero).i != 0;
        return evaluate_strictly(node->args[condition ? 1 : 2], slots, divides_by_zero);
    }
    ir_value args[3] = {{0}};
    for (int k = 0; k < node->arg_count && k < COUNT_OF(args); k++)
        args[k] = evaluate_strictly(node->args[k], slots, divides_by_zero);
    bool divides = node->op == IR_DIV || node->op == IR_REM || node->op == IR_FLOORDIV || node->op == IR_MOD;
    if (divides && ir_type_is_integer(node->type) && args[1].i == 0)
        *divides_by_zero = true;
    return ir_eval_op(node, args);
}

static bool divides_by_zero(const ir_node *extent, const ir_value *slots)
{
    /* The walk treats the graph as a tree, which only a chain of `let`s makes large. */
    enum { DEEPEST = 20 };
    bool found = false;
    if (extent->depth <= DEEPEST)
        evaluate_strictly(extent, slots, &found);
    return found;
}

oclk_status ir_bind_extent(const ir_array *array, int axis, const ir_value *slots, int64_t *extent, oclk_error *error)
{
    const ir_node *node = array->extents[axis];
    *extent = node->op == IR_VAR ? slots[node->slot].i : ir_formula_run(array->extent_formulas[axis], slots).i;
    if (node->arg_count && array->role != IR_ROLE_LET && divides_by_zero(node, slots))
        return refuse(error, "dimension %d of '%s' divides by zero", axis, array->name);
    if (*extent < 0)
        return refuse(error, "dimension %d of '%s' is negative: %" PRId64, axis, array->name, *extent);
    if (*extent > IR_MAX_EXTENT)
        return refuse(error, "dimension %d of '%s' is %" PRId64 ", and the limit is %" PRId64, axis, array->name,
                      *extent, IR_MAX_EXTENT);
    return OCLK_OK;
}

static bool is_empty(const oclk_arg *arg)
{
    for (int axis = 0; axis < arg->rank; axis++)
        if (arg->extents[axis] == 0)
            return true;
    return false;
}

static bool is_too_many(const int64_t *extents, int rank)
{
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        if (extents[axis] && (__builtin_mul_overflow(count, extents[axis], &count) || count > MAX_ELEMENTS))
            return true;
    return false;
}

oclk_status ir_bind_reach(const char *name, const oclk_arg *arg, ir_interval *reach, oclk_error *error)
{
    *reach = (ir_interval){0, -1};
    for (int axis = 0; axis < arg->rank; axis++)
        if (arg->extents[axis] < 0 || arg->extents[axis] > IR_MAX_EXTENT)
            return refuse(error, "axis %d of argument '%s' has the extent %" PRId64 ", outside 0 to %" PRId64, axis,
                          name, arg->extents[axis], IR_MAX_EXTENT);
    if (is_too_many(arg->extents, arg->rank))
        return refuse(error, "the extents of argument '%s' multiply to more than 2^56", name);
    if (is_empty(arg))
        return OCLK_OK;
    *reach = (ir_interval){arg->offset, arg->offset};
    bool overflows = false;
    for (int axis = 0; axis < arg->rank; axis++) {
        int64_t distance;
        overflows |= __builtin_mul_overflow(arg->extents[axis] - 1, arg->strides[axis], &distance);
        int64_t *end = distance < 0 ? &reach->min : &reach->max;
        overflows |= __builtin_add_overflow(*end, distance, end);
    }
    if (overflows || reach->max > MAX_ELEMENTS)
        return refuse(error, "the offset and strides of argument '%s' reach past the end of any buffer", name);
    if (reach->min < 0)
        return refuse(error, "argument '%s' reaches element %" PRId64 ", before the start of its buffer", name,
                      reach->min);
    return OCLK_OK;
}

static void bind_view(const ir_parameter *parameter, const oclk_arg *arg, bool empty, ir_value *slots)
{
    ir_value *view = slots + parameter->array->first_slot;
    int64_t parts = is_complex(parameter->type) ? 2 : 1;
    view[0].i = empty ? 0 : arg->offset * parts;
    if (parts == 2)
        view[1 + arg->rank].i = 1;
    int64_t merging = parts;
    for (int axis = arg->rank - 1; axis >= 0; axis--) {
        int64_t stride = empty || arg->extents[axis] == 1 ? merging : arg->strides[axis] * parts;
        view[1 + axis].i = stride;
        merging = arg->extents[axis] ? stride * arg->extents[axis] : stride;
    }
}

static bool is_size(const ir_kernel *kernel, const ir_node *node)
{
    list_each (size, kernel->sizes)
        if (*size == node)
            return true;
    return false;
}

static oclk_status bind_array(const ir_parameter *parameter, const oclk_arg *arg, ir_value *slots, oclk_error *error)
{
    const ir_array *array = parameter->array;
    ir_interval reach;
    oclk_status status = ir_bind_form(parameter->name, array->rank - is_complex(parameter->type), arg, error);
    if (!status)
        status = ir_bind_type(parameter->name, parameter->type, arg, error);
    if (!status)
        status = ir_bind_reach(parameter->name, arg, &reach, error);
    if (!status)
        bind_view(parameter, arg, reach.max < reach.min, slots);
    return status;
}

/* Sizes start at -1, so that the first argument to have one as a dimension binds it. */
static void bind_sizes(const ir_kernel *kernel, const ir_array *array, const oclk_arg *arg, ir_value *slots)
{
    for (int axis = 0; axis < arg->rank; axis++) {
        const ir_node *extent = array->extents[axis];
        if (extent->op == IR_VAR && slots[extent->slot].i < 0 && is_size(kernel, extent))
            slots[extent->slot].i = arg->extents[axis];
    }
}

oclk_status ir_bind_linear_size(const ir_linear_size *linear, int64_t extent, ir_value *slots, oclk_error *error)
{
    const ir_formula *dimension = linear->array->extent_formulas[linear->axis];
    ir_value *size = &slots[linear->size->slot];
    size->i = 0;
    ir_value offset = ir_formula_run(dimension, slots);
    size->i = 1;
    ir_value division[] = {{.u = (uint64_t)extent - offset.u}, {.u = ir_formula_run(dimension, slots).u - offset.u}};
    *size = ir_eval(IR_DIV, IR_I64, IR_I64, division);
    if (size->i >= 0 && size->i <= IR_MAX_EXTENT && ir_formula_run(dimension, slots).i == extent)
        return OCLK_OK;
    return refuse(error,
                  "axis %d of argument '%s' has the extent %" PRId64 ", but its dimension is %" PRId64
                  " * %s + %" PRId64 ", and no size gives that",
                  linear->axis, linear->array->name, extent, division[1].i, linear->size->name, offset.i);
}

static oclk_status refuse_extent(const ir_kernel *kernel, const oclk_arg *args, const ir_array *array, int axis,
                                 int64_t wanted, oclk_error *error)
{
    const ir_node *size = array->extents[axis];
    int64_t given = args[array->parameter].extents[axis];
    if (is_size(kernel, size))
        list_each (binder, kernel->parameters)
            for (int other = 0; binder->array && other < binder->array->rank; other++)
                if (binder->array->extents[other] == size)
                    return refuse(error,
                                  "axis %d of argument '%s' has the extent %" PRId64 ", but it is %s, which axis %d "
                                  "of '%s' makes %" PRId64,
                                  axis, array->name, given, size->name, other, binder->name, wanted);
    return refuse(error, "axis %d of argument '%s' has the extent %" PRId64 ", but its dimension is %" PRId64, axis,
                  array->name, given, wanted);
}

static oclk_status check_extents(const ir_kernel *kernel, const oclk_arg *args, const ir_array *array,
                                 const ir_value *slots, oclk_error *error)
{
    const oclk_arg *arg = array->parameter >= 0 ? &args[array->parameter] : NULL;
    int64_t extents[IR_MAX_RANK];
    for (int axis = 0; axis < (arg ? arg->rank : array->rank); axis++) {
        oclk_status status = ir_bind_extent(array, axis, slots, &extents[axis], error);
        if (status)
            return status;
        if (arg && arg->extents[axis] != extents[axis])
            return refuse_extent(kernel, args, array, axis, extents[axis], error);
    }
    if (!arg && is_too_many(extents, array->rank))
        return refuse(error, "the dimensions of '%s' multiply to more than 2^56", array->name);
    return OCLK_OK;
}

/* Appends ", NAME = VALUE" for each size and integer scalar that `formula` reads. */
static void list_values(const ir_kernel *kernel, const ir_formula *formula, const ir_value *slots, oclk_error *error)
{
    list_each (size, kernel->sizes)
        if (ir_formula_reads(formula, (*size)->slot))
            refuse(error, "%s, %s = %" PRId64, error->message, (*size)->name, slots[(*size)->slot].i);
    list_each (parameter, kernel->parameters) {
        const ir_node *scalar = parameter->array ? NULL : parameter->parts[0];
        if (!scalar || is_complex(parameter->type) || !ir_formula_reads(formula, scalar->slot))
            continue;
        ir_value value = slots[scalar->slot];
        char digits[NUMBER_TEXT_SIZE];
        if (ir_type_is_float(scalar->type))
            number_format(digits, value.f, scalar->type == IR_F32);
        else if (scalar->type == IR_U64)
            snprintf(digits, sizeof digits, "%" PRIu64, value.u);
        else
            snprintf(digits, sizeof digits, "%" PRId64, value.i);
        refuse(error, "%s, %s = %s", error->message, parameter->name, digits);
    }
}

static oclk_status check_requirements(const ir_kernel *kernel, const ir_value *slots, oclk_error *error)
{
    list_each (requirement, kernel->requirements) {
        if (ir_formula_run(requirement->holds, slots).i)
            continue;
        refuse(error, "kernel '%s' requires %s (line %d), which is false", kernel->name, requirement->text,
               requirement->line);
        if (error) {
            list_values(kernel, requirement->holds, slots, error);
            error->line = requirement->line;
        }
        return OCLK_ERROR_ARGUMENT;
    }
    return OCLK_OK;
}

oclk_status ir_bind(const ir_kernel *kernel, const oclk_arg *args, ir_value *slots, oclk_error *error)
{
    oclk_status status = OCLK_OK;
    memset(slots, 0, (size_t)kernel->slot_count * sizeof *slots);
    list_each (size, kernel->sizes)
        slots[(*size)->slot].i = -1;
    for (int k = 0; k < kernel->parameters.count && !status; k++) {
        const ir_parameter *parameter = &kernel->parameters.items[k];
        status = parameter->array ? bind_array(parameter, &args[k], slots, error)
                                  : ir_bind_scalar(parameter, &args[k], slots, error);
        if (!status && parameter->array)
            bind_sizes(kernel, parameter->array, &args[k], slots);
    }
    list_each (linear, kernel->linear_sizes)
        if (!status)
            status = ir_bind_linear_size(linear, args[linear->array->parameter].extents[linear->axis], slots, error);
    /* A requirement is the author's own account of what is wrong, so it goes first. */
    if (!status)
        status = check_requirements(kernel, slots, error);
    for (int k = 0; k < kernel->arrays.count && !status; k++)
        status = check_extents(kernel, args, kernel->arrays.items[k], slots, error);
    return status;
}
