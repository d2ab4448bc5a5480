/* Binds a kernel's type parameters from the types of a call's arguments. */
#include "front/front.h"
#include "ir/array/bind.h"

static oclk_status bind_array_type(const front_kernel *kernel, const front_parameter *parameter, const oclk_arg *arg,
                                   ir_type *types, oclk_error *error)
{
    int which = parameter->type_parameter;
    if (which < 0)
        return ir_bind_type(parameter->name, parameter->type, arg, error);
    if (types[which] == IR_NO_TYPE)
        types[which] = (ir_type)arg->type;
    if (types[which] == (ir_type)arg->type)
        return OCLK_OK;
    const front_parameter *binder = kernel->parameters.items;
    while (binder->rank < 0 || binder->type_parameter != which)
        binder++;
    return error_set(error, OCLK_ERROR_ARGUMENT, "argument '%s' is of type %s, but its type is %s, which '%s' makes %s",
                     parameter->name, ir_type_name((ir_type)arg->type), kernel->type_parameters.items[which],
                     binder->name, ir_type_name(types[which]));
}

oclk_status front_bind_types(const front_kernel *kernel, const oclk_arg *args, size_t count, ir_type *types,
                             oclk_error *error)
{
    if (ir_bind_count(kernel->name, kernel->parameters.count, args, count, error))
        return OCLK_ERROR_ARGUMENT;
    for (int k = 0; k < kernel->type_parameters.count; k++)
        types[k] = IR_NO_TYPE;
    for (size_t k = 0; k < count; k++) {
        const front_parameter *parameter = &kernel->parameters.items[k];
        oclk_status status = ir_bind_form(parameter->name, parameter->rank, &args[k], error);
        if (!status && parameter->rank >= 0)
            status = bind_array_type(kernel, parameter, &args[k], types, error);
        if (status)
            return status;
    }
    for (size_t k = 0; k < count; k++) {
        int which = kernel->parameters.items[k].type_parameter;
        if (which >= 0 && types[which] == IR_NO_TYPE)
            types[which] = (ir_type)args[k].type;
    }
    for (int k = 0; k < kernel->type_parameters.count; k++)
        if (types[k] == IR_NO_TYPE)
            return error_set(error, OCLK_ERROR_ARGUMENT, "no argument of kernel '%s' gives the type %s", kernel->name,
                             kernel->type_parameters.items[k]);
    return OCLK_OK;
}
