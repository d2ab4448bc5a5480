/* Which scalar accesses merge. A result is written as offset:width for each access to `a`, in order of offset, with
 * `?` after one that has a scalar gate and `??` after one with a gate for each lane. */
#include "../ir/graph_test.h"
#include "front/group_parse.h"
#include "passes/passes.h"

#include <stdlib.h>
#include <string.h>

static const ir_target GPU = {.is_gpu = true}, HALF8_GPU = {.is_gpu = true, .has_half8 = true};
static const ir_target CPU = {.vector_bytes = 32}, PLAIN_CPU = {0};

/* In `each`, which is repeated for the offsets, # stands for the offset and @ for a name of its own. */
typedef struct example {
    const char *name, *expected;
    const char *base;    /* NULL is 4 * i */
    const char *offsets; /* NULL is 0 1 2 3 */
    const char *buffer;  /* NULL is global a: f32 align 16 */
    const char *each;    /* NULL is LOAD(""); $ stands for the subscript */
    const ir_target *target;
    bool unaligned, turned_off;
} example;

#define LOAD(gate) "let @ = load a[$]" gate "; store sink[# + 2] = f32(@) * 2.0;"
#define COPY "let @ = load a[$]; store tile[8 * i + #] = @;"
#define EIGHT .base = "8 * i", .offsets = "0 1 2 3 4 5 6 7"
#define SCALARS "0:1 1:1 2:1 3:1"

static const example examples[] = {
    {"C1", .expected = "0:4"},
    {"C2", "0:4 4:4", EIGHT},
    {"C3", "0:4 4:2 6:1", .base = "8 * i", .offsets = "0 1 2 3 4 5 6"},
    {"C4", "1:1 2:2 4:4", .base = "8 * i", .offsets = "1 2 3 4 5 6 7"},
    {"C4, unaligned allowed", "1:1 2:2 4:4", .base = "8 * i", .offsets = "1 2 3 4 5 6 7", .unaligned = true},
    {"C5", "0:2 2:2", .base = "2 * i"},
    {"C6", SCALARS, .base = "i"},
    {"C6, unaligned allowed", "0:4", .base = "i", .unaligned = true},
    {"C7", "0:2 2:2 4:2", .base = "6 * i", .offsets = "0 1 2 3 4 5"},
    {"C8", "0:2 3:1 4:2", .base = "8 * i", .offsets = "0 1 3 4 5"},
    {"C9", "0:1 2:1 4:1 6:1", .base = "8 * i", .offsets = "0 2 4 6"},
    {"C10", "0:4", .offsets = "3 1 0 2"},
    {"C11", "2:2 4:4 8:2", .base = "0", .offsets = "2 3 4 5 6 7 8 9"},
    {"C12", "-2:2 0:4", .offsets = "-2 -1 0 1 2 3"},
    {"C13", SCALARS, .base = "n * j + 4 * i"},
    {"C13, unaligned allowed", "0:4", .base = "n * j + 4 * i", .unaligned = true},
    {"C14", "0:4", .base = "quads * j + 4 * i"},
    {"C15", "0:4?", .each = LOAD(" if i < n")},
    {"C16", "0:4??", .each = LOAD(" if $ < n")},
    {"C16, a multiple of 4", "0:4?", .each = LOAD(" if $ < quads")},
    {"C16, both ends", "0:4??", .each = LOAD(" if j <= $ && $ < n && j < 9")},
    {"C16, unrelated gates", "0:1? 1:1? 2:1? 3:1?", .each = LOAD(" if mod(j, 5) == #")},
    {"C17", "0:4?", .each = LOAD(" if $ < 400")},
    {"C18", "0:2? 2:2?", .each = LOAD(" if $ < 402")},
    {"C19", "0:2? 2:2", .each = LOAD(" if # > 1 || i < n")},
    {"C20", SCALARS, .buffer = "global a: f64 align 32"},
    {"C20, in registers", "0:4", .buffer = "global a: f64 align 32", .target = &CPU},
    {"C21", "0:4 4:4", EIGHT, .buffer = "global a: f16 align 16", .target = &HALF8_GPU},
    {"C22", "0:4", .each = "store a[$] = f32(j + #);"},
    {"C23", "0:4", .base = "(4 * i ^ 4 * j)"},
    {"C24", "0:1 1:2 3:4 7:1", EIGHT, .buffer = "global a: f32 align 16 phase 4"},
    {"C25", "0:2 2:4 6:2", EIGHT, .buffer = "global a: f32 align 16 phase 8"},
    {"C26", "0:2 2:2", .buffer = "global a: f32 align 8"},
    {"C28", "0:8", EIGHT, .buffer = "global a: f16 align 16", .each = COPY, .target = &HALF8_GPU},
    {"C28, no wide halves", "0:4 4:4", EIGHT, .buffer = "global a: f16 align 16", .each = COPY},
    {"C28, the stores", "0:8", EIGHT, .buffer = "global from: f16; local a: f16[512]",
     .each = "let @ = load from[$]; store a[$] = @;", .target = &HALF8_GPU},
    {"C29", "0:4", .offsets = "0 1 1 2 3"},
    {"C31, volatile", SCALARS, .buffer = "global a: f32 align 16 volatile"},
    {"C31, private", SCALARS, .buffer = "private a: f32[512]"},
    {"C32", "0:2 2:2", .buffer = "local a: f32[512]", .offsets = "0 1 | 2 3"},
    {"C34", "0:2", .buffer = "global a: f32 align 16; global b: f32 align 16",
     .each = "let @ = load a[$] if # < 2; let @b = load b[$] if # > 1; store sink[# + 2] = @ + @b;"},
    {"updates in place", "0:4 0:4", .each = "let @ = load a[$]; store a[$] = @ * 2.0;"},
    {"a store that may alias", "0:1 0:1 1:1 1:1", .offsets = "0 1",
     .each = "let @ = load a[$]; store a[2 * j + #] = @;"},
    {"a CPU ignores the phase", "0:8", EIGHT, .buffer = "global a: f32 align 16 phase 4", .target = &CPU},
    {"unknown registers", "0:4 4:4", EIGHT, .buffer = "global a: f32", .target = &PLAIN_CPU},
    {"bf16 on a GPU", "0:4", .buffer = "global a: bf16 align 16"},
    {"bf16 on a CPU", SCALARS, .buffer = "global a: bf16 align 16", .target = &CPU},
    {"computed doubles", SCALARS, .buffer = "global a: f64", .each = "store a[$] = f64(j + #);", .target = &CPU},
    {"bytes read alone", SCALARS, .buffer = "global a: u8", .target = &CPU},
    {"copied bytes", "0:8", EIGHT, .buffer = "global a: u8; global b: u8", .each = "let @ = load a[$]; store b[$] = @;",
     .target = &CPU},
    {"broadcast loads", SCALARS,
     .each = "let @ = load a[$]; store sink[8 * # + stepvector(8)] = (@ + 1.0) * f32(stepvector(8));", .target = &CPU},
    {"turned off", SCALARS, .turned_off = true},
};

static void add_access(text *out, const example *e, long offset, int number)
{
    for (const char *c = e->each ? e->each : LOAD(""); *c; c++) {
        if (*c == '$')
            text_format(out, "%s + %ld", e->base ? e->base : "4 * i", offset);
        else if (*c == '#')
            text_format(out, "%ld", offset);
        else if (*c == '@')
            text_format(out, "v%d", number);
        else
            text_format(out, "%c", *c);
    }
    text_add(out, "\n");
}

static group_kernel *kernel_of(ir_graph *g, const example *e)
{
    text out = {.pool = g->pool};
    text_format(&out,
                "group k { size 2; %s; private sink: f32[128]; local tile: f16[512]; param i: index; param j: index;"
                "param n: index; param quads: index multiple 4;\n",
                e->buffer ? e->buffer : "global a: f32 align 16");
    char *rest = (char *)(e->offsets ? e->offsets : "0 1 2 3");
    for (int number = 0; *rest; number++) {
        if (strncmp(rest, " |", 2) == 0) {
            text_add(&out, "barrier;\n");
            rest += 2;
        }
        add_access(&out, e, strtol(rest, &rest, 10), number);
    }
    text_add(&out, "}");
    return group_parse(g, text_string(&out));
}

static const char *coalesced(group_kernel *kernel, const example *e)
{
    pass_coalesce(kernel, &(pass_options){e->target ? e->target : &GPU, .coalesce = !e->turned_off,
                                          .unaligned_vectors = e->unaligned});
    text out = {.pool = kernel->graph->pool};
    for (int offset = -2; offset < 10; offset++) {
        list_each (statement, kernel->body.statements) {
            const group_access *access = &(*statement)->access;
            if (!access->buffer || strcmp(access->buffer->name, "a") != 0 || access->subscripts[0]->value.i != offset)
                continue;
            const char *gate = ir_is_true(access->gate) ? "" : access->gate->lanes == 1 ? "?" : "??";
            text_format(&out, "%s%d:%d%s", out.length ? " " : "", offset, access->value->lanes, gate);
        }
    }
    return text_string(&out);
}

static void examples_merge_as_expected(ir_graph *g)
{
    for (const example *e = examples; e < examples + COUNT_OF(examples); e++) {
        group_kernel *kernel = kernel_of(g, e);
        const char *result = coalesced(kernel, e);
        if (strcmp(result, e->expected) != 0)
            fail_msg("%s gives %s, not %s", e->name, result, e->expected);
        group_validate(kernel, OCLK_ERROR_INTERNAL);
    }
}

static void nothing_merges_off_an_element_boundary(ir_graph *g) /* C27 */
{
    const example e = {.unaligned = true};
    group_kernel *kernel = kernel_of(g, &e);
    ((group_buffer *)kernel->buffers.items[0])->phase = 2;
    assert_string_equal(coalesced(kernel, &e), SCALARS);
}

static const example TWO_STORES = {.offsets = "0 1 1", .each = "store a[$] = f32(j + #);"};

static void store_twice(ir_graph *g)
{
    coalesced(kernel_of(g, &TWO_STORES), &TWO_STORES);
}

static void use_two_subscripts(ir_graph *g)
{
    const example e = {.buffer = "local a: f32[8, 8]", .each = "store a[0, #] = 1.0;"};
    coalesced(kernel_of(g, &e), &e);
}

static void only_hand_written_kernels_are_refused(ir_graph *g) /* C30 */
{
    graph_test_fails(store_twice, OCLK_ERROR_SOURCE, "two stores write a[4 * i + 1]");
    graph_test_fails(use_two_subscripts, OCLK_ERROR_SOURCE, "'a' has 2");
    group_kernel *kernel = kernel_of(g, &TWO_STORES);
    kernel->hand_written = false;
    assert_string_equal(coalesced(kernel, &TWO_STORES), "0:2 1:1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(examples_merge_as_expected),
        GRAPH_TEST(nothing_merges_off_an_element_boundary),
        GRAPH_TEST(only_hand_written_kernels_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
