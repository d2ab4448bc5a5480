/* Type names, and the templates of helper functions. */
#include "emit/program.h"

#include "emit/emit.h"

#include <string.h>

static const char *const element_names[IR_TYPE_COUNT] = {
    [IR_F64] = "double",   [IR_F32] = "float",  [IR_F16] = "ushort", [IR_BF16] = "ushort", [IR_F8E4M3] = "uchar",
    [IR_F8E5M2] = "uchar", [IR_I64] = "long",   [IR_U64] = "ulong",  [IR_I32] = "int",     [IR_U32] = "uint",
    [IR_I16] = "short",    [IR_U16] = "ushort", [IR_I8] = "char",    [IR_U8] = "uchar",    [IR_BOOL] = "int"};

const char *c_type_name(c_program *program, c_type type)
{
    const char *element = element_names[type.element];
    if (!element || type.lanes == IR_OPEN_LANES)
        arena_fail(program->pool, OCLK_ERROR_INTERNAL, "OpenCL C has no type for %d lanes of %s", type.lanes,
                   ir_type_name(type.element));
    program->uses_f64 |= type.element == IR_F64;
    return type.lanes == 1 ? element : arena_format(program->pool, "%s%d", element, type.lanes);
}

ir_type c_integer(int bytes, bool is_signed)
{
    switch (bytes) {
    case 1: return is_signed ? IR_I8 : IR_U8;
    case 2: return is_signed ? IR_I16 : IR_U16;
    case 4: return is_signed ? IR_I32 : IR_U32;
    default: return is_signed ? IR_I64 : IR_U64;
    }
}

static int element_bytes(ir_type element)
{
    return element == IR_BOOL ? 4 : ir_type_bytes(element);
}

int c_type_bytes(c_type type)
{
    return element_bytes(type.element) * type.lanes;
}

bool c_is_narrow_float(ir_type type)
{
    return ir_type_is_float(type) && ir_type_bytes(type) < 4;
}

static bool is_new(c_program *program, const char *name)
{
    list_each (known, program->helper_names)
        if (strcmp(*known, name) == 0)
            return false;
    list_push(program->pool, &program->helper_names, name);
    return true;
}

/* A CPU driver's convert_T() goes lane by lane, and leaves the optimiser to put the vector together again. */
const char *c_converter(c_program *program, c_type to)
{
    const char *type = c_type_name(program, to);
    if (to.lanes == 1)
        return arena_format(program->pool, "(%s)", type);
    if (program->target->is_gpu)
        return arena_format(program->pool, "convert_%s", type);
    const char *name = arena_format(program->pool, "to_%s", type);
    if (is_new(program, name))
        text_format(&program->helpers,
                    "#ifdef " C_NATIVE "\n#define %s(x) __builtin_convertvector(x, %s)\n"
                    "#else\n#define %s(x) convert_%s(x)\n#endif\n\n",
                    name, type, name, type);
    return name;
}

typedef struct expansion {
    c_program *program;
    const c_helper *helper;
    int lane;
} expansion;

static const char *filled(c_program *program, const c_helper *helper, const char *template);

static const char *placeholder(const expansion *x, char letter)
{
    c_program *program = x->program;
    c_type type = x->helper->type;
    int bytes = element_bytes(type.element);
    switch (letter) {
    case 'T': return c_type_name(program, type);
    case 't': return c_type_name(program, (c_type){type.element, 1});
    case 'S': return c_type_name(program, (c_type){c_integer(bytes, true), type.lanes});
    case 's': return c_type_name(program, (c_type){c_integer(bytes, true), 1});
    case 'U': return c_type_name(program, (c_type){c_integer(bytes, false), type.lanes});
    case 'u': return c_type_name(program, (c_type){c_integer(bytes, false), 1});
    case 'M': return c_type_name(program, (c_type){IR_BOOL, type.lanes});
    case 'N': return type.lanes == 1 ? "" : arena_format(program->pool, "%d", type.lanes);
    case 'P': return x->helper->space;
    case 'l': return arena_format(program->pool, "%d", x->lane);
    case 'h': return arena_format(program->pool, "%x", x->lane);
    default: return filled(program, x->helper, x->helper->words[letter - '0']);
    }
}

static void fill(text *out, expansion *x, const char *at, const char *end)
{
    while (at < end) {
        if (*at != '$') {
            int length = (int)strcspn(at, "$");
            text_format(out, "%.*s", length, at);
            at += length;
        } else if (at[1] == '[') {
            const char *separator = strstr(at, "$|"), *close = strstr(at, "$]");
            for (x->lane = 0; x->lane < x->helper->type.lanes; x->lane++) {
                if (x->lane > 0)
                    fill(out, x, separator + 2, close);
                fill(out, x, at + 2, separator);
            }
            at = close + 2;
        } else {
            text_add(out, placeholder(x, at[1]));
            at += 2;
        }
    }
}

static const char *filled(c_program *program, const c_helper *helper, const char *template)
{
    text out = {.pool = program->pool};
    fill(&out, &(expansion){program, helper, 0}, template, template + strlen(template));
    return text_string(&out);
}

static ir_type element_named(const char *name, size_t length)
{
    ir_type type = IR_TYPE_COUNT - 1;
    while (type > IR_NO_TYPE && !(element_names[type] && strlen(element_names[type]) == length &&
                                  strncmp(element_names[type], name, length) == 0))
        type--;
    return type;
}

static void write_body(text *out, c_program *program, const c_helper *helper, const char *template)
{
    const char *at = filled(program, helper, template);
    text_add(out, "    ");
    while (*at) {
        size_t length = strcspn(at, "@\n");
        text_format(out, "%.*s", (int)length, at);
        at += length;
        if (*at == '\n') {
            text_add(out, "\n    ");
            at++;
        } else if (*at == '@') {
            length = strcspn(++at, "(");
            text_add(out, c_converter(program, (c_type){element_named(at, length), helper->type.lanes}));
            at += length;
        }
    }
    text_add(out, "\n");
}

const char *c_use(c_program *program, const c_helper *helper)
{
    const char *name = filled(program, helper, helper->name);
    if (!is_new(program, name))
        return name;
    /* Apart from the program's text, since converters that it needs must come before it. */
    text out = {.pool = program->pool};
    const char *returns = filled(program, helper, helper->returns);
    text_format(&out, "OCLK_HELPER %s %s(%s)\n{\n", returns, name, filled(program, helper, helper->parameters));
    bool guarded = false;
    for (int k = 0; k < COUNT_OF(helper->variants) && !program->target->is_gpu; k++) {
        if (!helper->variants[k].body)
            continue;
        text_format(&out, "#%s defined(%s)\n", guarded ? "elif" : "if", helper->variants[k].macro);
        write_body(&out, program, helper, helper->variants[k].body);
        guarded = true;
    }
    text_add(&out, guarded ? "#else\n" : "");
    write_body(&out, program, helper, helper->body);
    text_format(&program->helpers, "%s%s}\n\n", text_string(&out), guarded ? "#endif\n" : "");
    return name;
}

/* LLVM splits 512-bit vectors in two unless a function says that it wants them. */
static const char cpu_prelude[] =
    "#if defined(__clang__) && __clang_major__ >= 14 && (defined(__SSE4_1__) || defined(__aarch64__))\n"
    "#define " C_NATIVE "\n"
    "#if defined(__AVX2__) && defined(__F16C__) && defined(__FMA__)\n"
    "#define " C_AVX2 "\n"
    "#endif\n"
    "#if defined(__AVX512VL__) && defined(__AVX512BW__) && defined(__AVX512DQ__)\n"
    "#define " C_AVX512 "\n"
    "#endif\n"
    "#endif\n"
    "#if defined(" C_POCL ") && __clang_major__ >= 16\n"
    "#define " C_NEW_POCL "\n"
    "#define " C_IN_GROUP "(size) (get_local_id(0) < size)\n"
    "#else\n"
    "#define " C_IN_GROUP "(size) 1\n"
    "#endif\n"
    "#ifdef " C_AVX512 "\n"
    "#define OCLK_WIDE __attribute__((min_vector_width(512)))\n"
    "#else\n"
    "#define OCLK_WIDE\n"
    "#endif\n"
    "#define OCLK_KERNEL __kernel OCLK_WIDE\n"
    "#ifdef " C_POCL "\n"
    "#define " C_TASK " OCLK_WIDE __attribute__((noinline))\n"
    "#define " C_RESTRICT " restrict\n"
    "#else\n"
    "#define " C_TASK " static OCLK_WIDE __attribute__((always_inline))\n"
    "#define " C_RESTRICT "\n"
    "#endif\n";

static const char sub_group_prelude[] = "#if defined(cl_khr_subgroups) && __OPENCL_C_VERSION__ >= 200\n"
                                        "#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n"
                                        "#define " EMIT_SUB_GROUPS "\n"
                                        "#elif defined(__opencl_c_subgroups) || defined(cl_intel_subgroups)\n"
                                        "#define " EMIT_SUB_GROUPS "\n"
                                        "#endif\n";

void c_write_prelude(text *out, const c_program *program)
{
    if (program->uses_f64)
        text_add(out, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    if (program->uses_int64_atomics)
        text_add(out, "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n");
    /* Some drivers count warnings on the caller's standard error. */
    text_add(out, "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Weverything\"\n#endif\n");
    text_add(out, program->uses_sub_groups ? sub_group_prelude : "");
    text_add(out, program->target->is_gpu ? "#define OCLK_KERNEL __kernel\n" : cpu_prelude);
    if (program->helpers.length > 0)
        text_add(out, "#define OCLK_HELPER static __attribute__((always_inline))\n");
    text_format(out, "\n%s", text_string(&program->helpers));
}
