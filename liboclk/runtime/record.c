#include "runtime/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* No more of an offset than this can matter to a launch list. */
enum { OFFSET_PERIOD = 256 };

/* JSON has no infinity or NaN, and neither changes how long a kernel takes. */
static json_t *scalar_part(ir_type type, const unsigned char *bytes)
{
    ir_value value = ir_value_load(type, bytes);
    if (!ir_type_is_float(type))
        return json_integer(value.i);
    double real = ir_value_cast(type, IR_F64, value).f;
    return json_real(isfinite(real) ? real : 1);
}

static json_t *describe_arg(const oclk_arg *arg)
{
    ir_type type = (ir_type)arg->type;
    ir_type part = ir_part_type(type);
    if (arg->kind == OCLK_ARG_ARRAY)
        return json_pack("{s:s, s:o, s:o, s:I}", "type", ir_type_name(type), "extents",
                         json_integers(arg->extents, arg->rank), "strides", json_integers(arg->strides, arg->rank),
                         "offset", (json_int_t)(arg->offset & (OFFSET_PERIOD - 1)));
    json_t *value = scalar_part(part, arg->value);
    if (part != type)
        value = json_pack("[o, o]", value, scalar_part(part, arg->value + ir_type_bytes(part)));
    return json_pack("{s:s, s:o}", "type", ir_type_name(type), "value", value);
}

typedef struct module_text {
    const oclk_builder *module;
    text out;
} module_text;

static void print_module(void *data)
{
    module_text *printing = data;
    front_print(&printing->out, printing->module);
}

/* Comments may be in any encoding, and JSON only in UTF-8. */
static json_t *source_string(text *source)
{
    json_t *string = json_string(text_string(source));
    for (size_t k = 0; !string && k < source->length; k++)
        if ((unsigned char)source->chars[k] > '~')
            source->chars[k] = '?';
    return string ? string : json_string(text_string(source));
}

static bool add_source(json_t *line, const oclk_kernel *kernel)
{
    arena pool = {0};
    module_text printing = {kernel->module, {.pool = &pool}};
    bool added = arena_run(&pool, print_module, &printing, NULL) == OCLK_OK &&
                 json_object_set_new(line, "source", source_string(&printing.out)) == 0;
    arena_release(&pool);
    return added;
}

static bool add_plan(json_t *line, const oclk_plan_options *planned)
{
    bool added = !planned->setting || json_object_set_new(line, "setting", json_string(planned->setting)) == 0;
    if (added && planned->range_count)
        added = json_object_set_new(line, "ranges", json_object()) == 0;
    for (size_t k = 0; added && k < planned->range_count; k++) {
        const oclk_range *range = &planned->ranges[k];
        added = json_object_set_new(json_object_get(line, "ranges"), range->name,
                                    json_integers((int64_t[]){range->least, range->greatest}, 2)) == 0;
    }
    return added;
}

void record_call(const oclk_kernel *kernel, const oclk_arg *args, int64_t number, const oclk_plan_options *planned)
{
    if (!kernel->context->record_file[0] || number & (number - 1))
        return;
    json_t *line = json_pack("{s:s, s:I, s:{}}", "kernel", kernel->definition->name, "calls",
                             (json_int_t)((number + 1) / 2), "args");
    bool whole = line && (kernel->origin == KERNEL_STANDARD || add_source(line, kernel));
    if (whole && kernel->origin == KERNEL_CALLS_STANDARD)
        whole = json_object_set_new(line, "standard", json_true()) == 0;
    whole = whole && (!planned || add_plan(line, planned));
    for (int k = 0; whole && k < kernel->definition->parameters.count; k++)
        whole = json_object_set_new(json_object_get(line, "args"), kernel->definition->parameters.items[k].name,
                                    describe_arg(&args[k])) == 0;
    size_t length = whole ? json_dumpb(line, NULL, 0, 0) : 0;
    char *bytes = length ? malloc(length + 1) : NULL;
    if (bytes && json_dumpb(line, bytes, length, 0) == length) {
        bytes[length] = '\n';
        file_append(kernel->context->record_file, bytes, length + 1);
    }
    free(bytes);
    json_decref(line);
}
