/* Matrix instructions, whose code is in target/matrix_units.c, and NVIDIA's ldmatrix and asynchronous copies. Those two
 * are inline PTX, and need compute capability 8.0. */
#include "emit/emit.h"
#include "emit/writer.h"
#include "ir/group/matrix.h"

_Noreturn static void refuse(const c_writer *w)
{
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
    if (!w->program->target->has_ampere_ptx)
        refuse(w);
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

/* Narrow elements are passed as the bits of 32-bit words. */
static const char *word_type(c_writer *w, const ir_node *word)
{
    c_type type = {word->type, word->lanes};
    return c_type_name(w->program, word->lanes > 1 ? (c_type){IR_U32, c_type_bytes(type) / 4} : type);
}

void c_write_mma(c_writer *w, const group_statement *statement)
{
    const matrix_instruction *instruction = statement->collective->instruction;
    if (!target_runs(w->program->target, instruction))
        refuse(w);
    fragments f = fragments_of(instruction);
    w->sub_group_size = instruction->needs_sub_group_size ? f.warp : 0;
    const ir_nodes *values = &statement->collective->values;
    int which = instruction->shape->is_swapped, a_words = f.values[which] / matrix_word_lanes(instruction, which);
    text parameters = {.pool = w->pool}, arguments = parameters;
    for (int k = 0; k < values->count - 1; k++) {
        const char *type = word_type(w, values->items[k]);
        text_format(&parameters, "%s %c%d, ", type, k < a_words ? 'a' : 'b', k < a_words ? k : k - a_words);
        text_format(&arguments, "as_%s(%s), ", type, c_value_of(w, values->items[k]).text);
    }
    text_add(&parameters, "$T sums");
    c_node *result = c_node_of(w, statement->results.items[0]);
    const char *helper = c_use(w->program, &(c_helper){.name = EMIT_MMA "$0",
                                                       .returns = "$T",
                                                       .parameters = text_string(&parameters),
                                                       .body = instruction->code,
                                                       .type = result->type,
                                                       .words = {ir_type_name(instruction->element)}});
    const char *call = arena_format(w->pool, "%s(%s%s)", helper, text_string(&arguments),
                                    c_value_as(w, values->items[values->count - 1], result->type).text);
    result->name = c_declare(w, w->scope, "sums", (c_value){call, C_PRIMARY, result->type}).text;
    c_write_followers(w, result);
}

/* It reads `bytes`, and fills the rest with zeros. Only a copy of 16 can go past the L1 cache. */
const char *c_async_copy(c_program *program, int size)
{
    return c_use(program,
                 &(c_helper){.name = "copy_async_$0",
                             .returns = "void",
                             .parameters = "__local void *to, const __global void *from, int bytes",
                             .body = "__asm__ volatile(\"cp.async.$1.shared.global [%0], [%1], $0, %2;\"\n"
                                     "    :: \"r\"((uint)(size_t)to), \"l\"(from), \"r\"(bytes) : \"memory\");",
                             .type = {IR_U8, 1},
                             .words = {arena_format(program->pool, "%d", size), size == 16 ? "cg" : "ca"}});
}

void c_write_await(c_writer *w, const group_statement *statement)
{
    if (!w->program->target->has_ampere_ptx)
        return;
    const char *helper = c_use(
        w->program,
        &(c_helper){.name = "await_copies_$0",
                    .returns = "void",
                    .parameters = "void",
                    .body = "__asm__ volatile(\"cp.async.commit_group; cp.async.wait_group $0;\" ::: \"memory\");",
                    .type = {IR_U8, 1},
                    .words = {arena_format(w->pool, "%d", statement->pending)}});
    c_line(w->scope, "%s();", helper);
}
