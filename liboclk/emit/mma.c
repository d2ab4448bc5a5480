/* NVIDIA's matrix instructions, as inline PTX. They need compute capability 8.0. */
#include "emit/emit.h"
#include "emit/writer.h"
#include "ir/group/collective.h"

/* $0 is the element's name, $1 the instruction's shape and types, and $2 the constraint of a sum's register. */
static const char mma_body[] =
    "$t d0 = sums.s0, d1 = sums.s1, d2 = sums.s2, d3 = sums.s3;\n"
    "__asm__ volatile(\"" EMIT_MMA "$1 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\"\n"
    "    : \"+$2\"(d0), \"+$2\"(d1), \"+$2\"(d2), \"+$2\"(d3)\n"
    "    : \"r\"(a0), \"r\"(a1), \"r\"(a2), \"r\"(a3), \"r\"(b0), \"r\"(b1));\n"
    "return ($T)(d0, d1, d2, d3);";

static const char *mma_helper(c_program *program, ir_type element, c_type sums)
{
    const char *form = element == IR_F16    ? "m16n8k16.row.col.f32.f16.f16.f32"
                       : element == IR_BF16 ? "m16n8k16.row.col.f32.bf16.bf16.f32"
                                            : "m16n8k32.row.col.s32.s8.s8.s32";
    return c_use(program, &(c_helper){.name = "mma_$0",
                                      .returns = "$T",
                                      .parameters = "uint a0, uint a1, uint a2, uint a3, uint b0, uint b1, $T sums",
                                      .body = mma_body,
                                      .type = sums,
                                      .words = {ir_type_name(element), form, element == IR_I8 ? "r" : "f"}});
}

static void require_instructions(const c_writer *w)
{
    if (!w->program->target->has_native_mma)
        arena_fail(w->pool, OCLK_ERROR_UNSUPPORTED, "%s has a matrix instruction, which the device does not have",
                   w->kernel->name);
}

/* A local pointer is an offset into shared memory. The clobber keeps the load between its barriers. */
static const char ldmatrix_body[] =
    "uint w0, w1, w2, w3;\n"
    "__asm__ volatile(\"ldmatrix.sync.aligned.m8n8.x4$1.shared.b16 {%0, %1, %2, %3}, [%4];\"\n"
    "    : \"=r\"(w0), \"=r\"(w1), \"=r\"(w2), \"=r\"(w3) : \"r\"((uint)(size_t)p) : \"memory\");\n"
    "return as_$T((uint4)(w0, w1, w2, w3));";

const char *c_ldmatrix(c_writer *w, const group_access *access, const char *pointer)
{
    require_instructions(w);
    bool transposed = access->ldmatrix == GROUP_LDMATRIX_TRANSPOSED;
    const char *helper =
        c_use(w->program, &(c_helper){.name = "ldmatrix$0_$T",
                                      .returns = "$T",
                                      .parameters = "const __local $t *p",
                                      .body = ldmatrix_body,
                                      .type = {access->buffer->type, access->value->lanes},
                                      .words = {transposed ? "_transposed" : "", transposed ? ".trans" : ""}});
    return arena_format(w->pool, "%s(%s)", helper, pointer);
}

void c_write_mma(c_writer *w, const group_statement *statement)
{
    require_instructions(w);
    const ir_nodes *values = &statement->collective->values;
    c_node *result = c_node_of(w, statement->results.items[0]);
    text call = {.pool = w->pool};
    text_format(&call, "%s(", mma_helper(w->program, values->items[0]->type, result->type));
    for (int k = 0; k < values->count - 1; k++)
        text_format(&call, "as_uint(%s), ", c_value_of(w, values->items[k]).text);
    text_format(&call, "%s)", c_value_as(w, values->items[values->count - 1], result->type).text);
    result->name = c_declare(w, w->scope, "sums", (c_value){text_string(&call), C_PRIMARY, result->type}).text;
    c_write_followers(w, result);
}
