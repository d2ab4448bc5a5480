/* Helpers for vector loads and stores. A lane that is masked off touches no memory, in every variant. */
#include "emit/program.h"

enum { MOST_LANES_WRITTEN_OUT = 4 }; /* on a CPU; more lanes take a loop, which compiles faster */

const char *c_space_name(group_space space)
{
    return space == GROUP_GLOBAL ? "__global" : space == GROUP_LOCAL ? "__local" : "__private";
}

/* $0 is the type of the stride or of one offset. */
static c_helper access_helper(c_program *program, c_access access)
{
    static const char *const verbs[][2] = {[C_CONSECUTIVE] = {"load", "store"},
                                           [C_STRIDED] = {"load_strided_$0", "store_strided_$0"},
                                           [C_SCATTERED] = {"gather_$0", "scatter_$0"}};
    static const char *const places[] = {
        [C_CONSECUTIVE] = "", [C_STRIDED] = ", $0 stride", [C_SCATTERED] = ", $0$N at"};
    arena *pool = program->pool;
    const char *space = c_space_name(access.space);
    return (c_helper){
        .name = arena_format(pool, "%s%s%s_%s_$T", access.streamed ? "stream" : verbs[access.pattern][access.stores],
                             access.masked ? "_masked" : "", access.is_volatile ? "_volatile" : "", space + 2),
        .returns = access.stores ? "void" : "$T",
        .parameters = arena_format(pool, "%s$P $t *p%s%s%s", access.stores ? "" : "const ", places[access.pattern],
                                   access.masked ? ", $M on" : "", access.stores ? ", $T x" : ""),
        .type = access.type,
        .space = access.is_volatile ? arena_format(pool, "volatile %s", space) : space,
        .words = {access.pattern == C_CONSECUTIVE ? "" : c_type_name(program, (c_type){access.offset_type, 1})}};
}

static const char *by_lanes(c_program *program, c_access access)
{
    static const char *const elements[] = {
        [C_CONSECUTIVE] = "p[$l]", [C_STRIDED] = "p[$l * stride]", [C_SCATTERED] = "p[at.s$h]"};
    const char *element = elements[access.pattern];
    if (access.stores)
        return arena_format(program->pool, "$[%s%s = x.s$h;$|\n$]", access.masked ? "if (on.s$h) " : "", element);
    if (access.masked)
        return arena_format(program->pool, "return ($T)($[on.s$h ? %s : ($t)0$|,\n    $]);", element);
    return arena_format(program->pool, "return ($T)($[%s$|, $]);", element);
}

static const char *masked_lanes(c_program *program, c_access access)
{
    if (program->target->is_gpu || access.type.lanes <= MOST_LANES_WRITTEN_OUT)
        return by_lanes(program, access);
    bool scattered = access.pattern == C_SCATTERED;
    const char *element = scattered ? "p[offsets.lanes[l]]" : "p[l]";
    return arena_format(program->pool,
                        "union { $M all; int lanes[$N]; } mask = {on};\n"
                        "union { $T all; $t lanes[$N]; } values = {%s};\n%s"
                        "#pragma unroll 1\n"
                        "for (int l = 0; l < $N; l++)\n"
                        "    if (mask.lanes[l])\n"
                        "        %s = %s;%s",
                        access.stores ? "x" : "($T)(0)",
                        scattered ? "union { $0$N all; $0 lanes[$N]; } offsets = {at};\n" : "",
                        access.stores ? element : "values.lanes[l]", access.stores ? "values.lanes[l]" : element,
                        access.stores ? "" : "\nreturn values.all;");
}

/* A CPU driver's vstoreN() comes apart into several stores. */
static const char *consecutive(c_program *program, c_access access)
{
    c_helper helper = access_helper(program, access);
    helper.body = access.stores ? "vstore$N(x, 0, p);" : "return vload$N(0, p);";
    helper.variants[0] = (c_variant){
        C_NATIVE, arena_format(program->pool, "typedef $T unaligned __attribute__((aligned(sizeof($t))));\n%s",
                               access.stores ? "*($P unaligned *)p = x;" : "return *(const $P unaligned *)p;")};
    return c_use(program, &helper);
}

static const char *streamed(c_program *program, c_access access)
{
    c_helper helper = access_helper(program, access);
    access.streamed = false;
    helper.words[1] = consecutive(program, access);
    helper.body = "$1(p, x);";
    helper.variants[0] = (c_variant){C_AVX2, "if ((size_t)p % sizeof x == 0)\n"
                                             "    __builtin_nontemporal_store(x, ($P $T *)p);\n"
                                             "else\n"
                                             "    $1(p, x);"};
    return c_use(program, &helper);
}

/* A statement that runs the unmasked access, and returns, if every lane is on. */
static const char *when_all_on(c_program *program, c_access access)
{
    const char *all = c_use(program, &(c_helper){.name = "all_$T",
                                                 .returns = "int",
                                                 .parameters = "$T on",
                                                 .variants = {{C_NATIVE, "return __builtin_reduce_and(on) < 0;"}},
                                                 .body = "return all(on);",
                                                 .type = {IR_BOOL, access.type.lanes}});
    access.masked = false;
    const char *whole = c_vector_access(program, access), *at = access.pattern == C_SCATTERED ? ", at" : "";
    if (access.stores)
        return arena_format(program->pool, "if (%s(on)) {\n    %s(p%s, x);\n    return;\n}\n", all, whole, at);
    return arena_format(program->pool, "if (%s(on))\n    return %s(p%s);\n", all, whole, at);
}

/* x86 builtins come in fixed widths, so a wider access is cut into pieces, each named by a swizzle. */
typedef struct piece {
    const char *type;  /* as the builtin wants it: floats, or signed integers */
    const char *value; /* the lanes of x, of that type */
    const char *swizzle;
    int first, lanes, element_bytes;
} piece;

/* Returns the call of a builtin. */
typedef const char *piece_writer(arena *pool, c_access access, const piece *part);

static const char *in_pieces(c_program *program, c_access access, int most_lanes, piece_writer *write)
{
    arena *pool = program->pool;
    int bytes = ir_type_bytes(access.type.element);
    piece part = {.lanes = access.type.lanes < most_lanes ? access.type.lanes : most_lanes, .element_bytes = bytes};
    const char *element = bytes == 8 ? "double" : bytes == 4 ? "float" : bytes == 2 ? "short" : "char";
    part.type = arena_format(pool, "%s%d", element, part.lanes);
    text out = {.pool = pool};
    if (!access.stores)
        text_format(&out, "return as_$T((%s$N)(", element);
    for (; part.first < access.type.lanes; part.first += part.lanes) {
        bool whole = part.lanes == access.type.lanes;
        part.swizzle = whole ? "" : arena_format(pool, ".s%.*s", part.lanes, &"0123456789abcdef"[part.first]);
        part.value = arena_format(pool, "as_%s(x%s)", part.type, part.swizzle);
        const char *call = write(pool, access, &part);
        if (access.stores)
            text_format(&out, "%s%s;", part.first > 0 ? "\n" : "", call);
        else
            text_format(&out, "%sas_%s(%s)", part.first > 0 ? ",\n    " : "", part.type, call);
    }
    text_add(&out, access.stores ? "" : "));");
    return text_string(&out);
}

static const char *mask_register(arena *pool, const piece *part)
{
    if (part->lanes == 2)
        return arena_format(pool, "__builtin_ia32_cvtd2mask128((int4)(on%s, 0, 0))", part->swizzle);
    return arena_format(pool, "__builtin_ia32_cvtd2mask%d(on%s)", 32 * part->lanes, part->swizzle);
}

static const char *mask_vector(arena *pool, const piece *part)
{
    if (part->element_bytes == 4)
        return arena_format(pool, "on%s", part->swizzle);
    return arena_format(pool, "__builtin_convertvector(on%s, long%d)", part->swizzle, part->lanes);
}

static const char *avx512_masked(arena *pool, c_access access, const piece *part)
{
    static const char *const kinds[] = {[1] = "dquqi", [2] = "dquhi", [4] = "ups", [8] = "upd"};
    const char *value = access.stores ? part->value : arena_format(pool, "(%s)(0)", part->type);
    return arena_format(pool, "__builtin_ia32_%s%s%d_mask(($P void *)(p + %d), %s, %s)",
                        access.stores ? "store" : "load", kinds[part->element_bytes],
                        8 * part->element_bytes * part->lanes, part->first, value, mask_register(pool, part));
}

static const char *avx2_masked(arena *pool, c_access access, const piece *part)
{
    return arena_format(pool, "__builtin_ia32_mask%sp%c%s(($P void *)(p + %d), %s%s%s)",
                        access.stores ? "store" : "load", part->element_bytes == 4 ? 's' : 'd',
                        part->element_bytes * part->lanes == 32 ? "256" : "", part->first, mask_vector(pool, part),
                        access.stores ? ", " : "", access.stores ? part->value : "");
}

static const char *avx512_gather(arena *pool, c_access access, const piece *part)
{
    return arena_format(pool, "__builtin_ia32_gather%civ%s((%s)(0), ($P void *)p, at%s, %s, %d)",
                        access.offset_type == IR_I32 ? 's' : 'd', part->element_bytes == 4 ? "16sf" : "8df", part->type,
                        part->swizzle, mask_register(pool, part), part->element_bytes);
}

static const char *avx2_gather(arena *pool, c_access access, const piece *part)
{
    return arena_format(pool, "__builtin_ia32_gather%c_p%c256((%s)(0), ($P void *)p, at%s, as_%s(%s), %d)",
                        access.offset_type == IR_I32 ? 'd' : 'q', part->element_bytes == 4 ? 's' : 'd', part->type,
                        part->swizzle, part->type, mask_vector(pool, part), part->element_bytes);
}

static void add_native_gathers(c_program *program, c_helper *helper, c_access access)
{
    int bytes = ir_type_bytes(access.type.element), widest = access.offset_type == IR_I64 ? 8 : bytes;
    if (access.stores || bytes < 4)
        return;
    if (access.type.lanes >= 64 / widest)
        helper->variants[0] = (c_variant){C_AVX512, in_pieces(program, access, 64 / widest, avx512_gather)};
    if (access.type.lanes >= 32 / widest)
        helper->variants[1] = (c_variant){C_AVX2, in_pieces(program, access, 32 / widest, avx2_gather)};
}

/* Before AVX-512 a masked store is slow on some processors, so whole vectors go round it. */
static void add_native_masks(c_program *program, c_helper *helper, c_access access, const char *all_on)
{
    int bytes = ir_type_bytes(access.type.element);
    if (c_type_bytes(access.type) < 16)
        return;
    helper->variants[0] = (c_variant){C_AVX512, in_pieces(program, access, 64 / bytes, avx512_masked)};
    if (bytes >= 4)
        helper->variants[1] = (c_variant){C_AVX2, arena_format(program->pool, "%s%s", access.stores ? all_on : "",
                                                               in_pieces(program, access, 32 / bytes, avx2_masked))};
}

static const char *masked(c_program *program, c_access access)
{
    c_helper helper = access_helper(program, access);
    const char *all_on = access.pattern == C_CONSECUTIVE ? when_all_on(program, access) : "";
    helper.body = arena_format(program->pool, "%s%s", all_on, masked_lanes(program, access));
    if (access.pattern == C_CONSECUTIVE)
        add_native_masks(program, &helper, access, all_on);
    else
        add_native_gathers(program, &helper, access);
    return c_use(program, &helper);
}

const char *c_vector_access(c_program *program, c_access access)
{
    access.streamed = access.streamed && access.stores && access.pattern == C_CONSECUTIVE && !access.masked &&
                      !access.is_volatile && c_type_bytes(access.type) >= 16 && !program->target->is_gpu;
    if (access.streamed)
        return streamed(program, access);
    if (access.masked && !access.is_volatile)
        return masked(program, access);
    if (access.pattern == C_CONSECUTIVE && !access.is_volatile)
        return consecutive(program, access);
    c_helper helper = access_helper(program, access);
    helper.body = by_lanes(program, access);
    return c_use(program, &helper);
}

/* Swaps the word around the element, and tries again while only its neighbours have changed. */
static const char narrow_compare_swap[] =
    "volatile $P uint *word = (volatile $P uint *)((volatile $P uchar *)p - (size_t)p % 4);\n"
    "union { uint all; $t parts[4 / sizeof($t)]; } seen = {0}, wanted;\n"
    "const size_t at = (size_t)p % 4 / sizeof($t);\n"
    "seen.parts[at] = expected;\n"
    "uint assumed;\n"
    "do {\n"
    "    wanted.all = assumed = seen.all;\n"
    "    wanted.parts[at] = x;\n"
    "    seen.all = atomic_cmpxchg(word, assumed, wanted.all);\n"
    "} while (seen.all != assumed && seen.parts[at] == expected);\n"
    "return seen.parts[at];";

const char *c_compare_swap(c_program *program, ir_type type, group_space space)
{
    int bytes = ir_type_bytes(type);
    program->uses_int64_atomics |= bytes == 8;
    const char *body =
        bytes < 4 ? narrow_compare_swap : "return as_$t($1_cmpxchg((volatile $P $u *)p, as_$u(expected), as_$u(x)));";
    return c_use(program, &(c_helper){.name = "compare_swap_$0_$t",
                                      .returns = "$t",
                                      .parameters = "volatile $P $t *p, $t expected, $t x",
                                      .body = body,
                                      .type = {type, 1},
                                      .space = c_space_name(space),
                                      .words = {c_space_name(space) + 2, bytes == 8 ? "atom" : "atomic"}});
}
