/* Text as people save it, where messages point, and the stated limits. */
#include "front/syntax.h"
#include "tests/front/front_test.h"

#include <pthread.h>
#include <string.h>

static void saved_forms_read_like_clean_text(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "kernel k(out y: i32[2]) {\n// one\ny[i] = i + 1;\ny[0] += oops;\n}",
        "\xef\xbb\xbfkernel k(out y: i32[2]) {\r\n// one\r\ny[i] = i + 1;\r\ny[0] += oops;\r\n}\r\n\x1a",
        "kernel k(out y: i32[2]) {\r// one\ry[i] = i + 1;\ry[0] += oops;\r}\r",
        "kernel\tk(out\xc2\xa0y:i32[2]){/*\xce\xb1\n\xe9 \xe8\xa1\x8c*/\ny[i]=i+1;\f\ny[0] += oops;}//",
    };
    for (int k = 0; k < COUNT_OF(forms); k++) {
        trial t;
        trial_parse(&t, forms[k], IR_F32);
        assert_string_equal(strtok(t.error.message, "\n"), "test.oclk:4:9: error: unknown name `oops`");
        char mended[200];
        memcpy(mended, forms[k], strlen(forms[k]) + 1);
        memcpy(strstr(mended, "oops"), (char[]){'1', '0', '0', '0'}, 4);
        trial_accept(&t, mended, IR_F32);
        assert_string_equal(trial_outputs(&t), "1001 2");
        trial_end(&t);
    }
}

static void utf16_is_read(void **state)
{
    (void)state;
    static const uint16_t units[] = u"\ufeffkernel k() {} // \u03b1 \U0001f600\r\n";
    for (int form = 0; form < 4; form++) {
        int big_endian = form & 1, first = form >> 1;
        unsigned char bytes[sizeof units];
        size_t length = 0;
        for (int k = first; units[k]; k++, length += 2) {
            bytes[length + (size_t)big_endian] = (unsigned char)units[k];
            bytes[length + (size_t)!big_endian] = (unsigned char)(units[k] >> 8);
        }
        trial t = {0};
        assert_int_equal(front_parse((const char *)bytes, length, "wide", &t.module, NULL), OCLK_OK);
        assert_string_equal(t.module->file.chars, "kernel k() {} // \xce\xb1 \xf0\x9f\x98\x80\n");
        trial_end(&t);
    }
}

static void the_caret_is_under_the_place(void **state)
{
    (void)state;
    trial t;
    trial_parse(&t, "kernel k() {\n\t/* \xce\xb1\xe8\xa1\x8c\x1b */\t@ }", IR_F32);
    assert_string_equal(t.error.message, "test.oclk:2:12: error: unexpected character `@`\n"
                                         "    \t/* \xce\xb1\xe8\xa1\x8c? */\t@ }\n"
                                         "    \t          \t^");
    trial_parse(&t, "kernel k(out y: f32[]) {\n    y[] = 1\n\n}", IR_F32);
    assert_string_equal(t.error.message,
                        "test.oclk:2:12: error: expected `;` at the end of the statement, but found `}`\n"
                        "        y[] = 1\n"
                        "               ^");
    assert_int_equal(t.error.line, 2);
    assert_int_equal(t.error.column, 12);
}

static void a_nul_does_not_end_the_text(void **state)
{
    (void)state;
    static const char source[] = "kernel a() {}\0kernel b() {}";
    oclk_builder *module;
    oclk_error error;
    assert_int_equal(front_parse(source, sizeof source - 1, "nul", &module, &error), OCLK_ERROR_SOURCE);
    assert_contains(error.message, "nul:1:14: error: unexpected byte 0x00");
}

static void kernels_are_found_by_name(void **state)
{
    (void)state;
    trial t;
    const front_kernel *kernel;
    trial_accept(&t, "kernel first() {} kernel second<T>(a: T, inout b: u8[N, 2]) {}", IR_F32);
    assert_int_equal(front_find(t.module, NULL, &kernel, &t.error), OCLK_ERROR_ARGUMENT);
    assert_contains(t.error.message, "first, second");
    assert_int_equal(front_find(t.module, "secnod", &kernel, &t.error), OCLK_ERROR_ARGUMENT);
    assert_contains(t.error.message, "did you mean `second`?");
    assert_int_equal(front_find(t.module, "second", &kernel, NULL), OCLK_OK);
    const front_parameter *a = kernel->parameters.items, *b = a + 1;
    assert_true(a->rank == -1 && a->type == IR_NO_TYPE && a->type_parameter == 0);
    assert_true(b->rank == 2 && b->type == IR_U8 && b->type_parameter == -1 && b->role == IR_ROLE_INOUT);
    trial_end(&t);
    trial_accept(&t, "// nothing", IR_F32);
    assert_int_equal(front_find(t.module, NULL, &kernel, &t.error), OCLK_ERROR_SOURCE);
    assert_contains(t.error.message, "holds no kernel");
    trial_end(&t);
}

/* start, `count` copies of `open`, middle, as many of `close`, end. In a copy, $ is its number and ^ is the next. */
typedef struct pattern {
    const char *start, *open, *middle, *close, *end;
    int fits, too_many;
    const char *message;
} pattern;

static void add_copies(text *out, const char *piece, int count)
{
    for (int k = 0; k < count; k++)
        for (const char *c = piece; *c; c++)
            if (*c == '$' || *c == '^')
                text_format(out, "%d", k + (*c == '^'));
            else
                text_add(out, (char[]){*c, '\0'});
}

typedef struct attempt {
    arena pool;
    const pattern *pattern;
    int count;
    size_t source_bytes, printed_bytes;
    oclk_error error;
} attempt;

static void compile(void *data)
{
    attempt *a = data;
    text source = {.pool = &a->pool}, printed = {.pool = &a->pool};
    text_add(&source, a->pattern->start);
    add_copies(&source, a->pattern->open, a->count);
    text_format(&source, a->pattern->middle, a->count);
    add_copies(&source, a->pattern->close, a->count);
    text_add(&source, a->pattern->end);
    trial t;
    trial_parse(&t, source.chars, IR_F32);
    a->error = t.error;
    if (t.kernel) {
        ir_kernel_print(&printed, t.kernel);
        ir_kernel_hash(&a->pool, t.kernel);
        front_warn(&(text){.pool = &a->pool}, t.module, front_kernel_at(t.module, 0), NULL);
    }
    a->source_bytes = source.length;
    a->printed_bytes = printed.length;
    trial_end(&t);
}

static void *compile_in_arena(void *data)
{
    attempt *a = data;
    arena_run(&a->pool, compile, a, &a->error);
    arena_release(&a->pool);
    return NULL;
}

/* On the smallest stack that the manual promises to work with. A sanitizer's frames are larger. */
static attempt try_pattern(const pattern *p, int count)
{
#ifdef __SANITIZE_ADDRESS__
    enum { STACK_BYTES = 8 << 20 };
#else
    enum { STACK_BYTES = 1 << 20 };
#endif
    attempt a = {.pattern = p, .count = count};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    assert_int_equal(pthread_create(&thread, &attributes, compile_in_arena, &a), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    return a;
}

#define HEAD "kernel k(n: i32, x: i32[N], out y: i32[N]) { "

/* clang-format off */
static const pattern patterns[] = {
    {HEAD "y[i] = ", "(", "n", ")", "; }", 200, 201, "nested more than 200"},
    {HEAD "y[i] = ", "(", "n", "", "", 0, 500000, "nested more than 200"},
    {HEAD "y[i] = ", "x[", "n", "]", "; }", 200, 201, "nested more than 200"},
    {HEAD "y[i] = ", "~", "n", "", "; }", 200, 500000, "nested more than 200"},
    {HEAD "y[i] = ", "n == $ ? x[$] : ", "n", "", "; }", 199, 10000, "nested more than 200"},
    {HEAD "y[i] = ", "sum(n * ", "n", " for k$ in N)", "; }", 199, 10000, "nested more than 200"},
    {HEAD "y[i] = ", "n || n && n | n & n << n + n * (", "n", ")", "; }", 140, 200, "chain of more than 1024"},
    {HEAD "y[i] = ", "x[i + $] + ", "n", "", "; }", 1000, 50000, "chain of more than 1024"},
    {HEAD, "repeat r$ in N { ", "y[i] = 1;", "}", "}", 32, 33, "nested more than 32"},
    {HEAD, "y[i] += x[i + $];\n", "", "", "}", 20000, 60000, "the limit is 1048576"},
    {HEAD "let t0 = n; ", "let t^ = t$ * t$ + n;", "y[i] = t%d;", "", "}", 700, 2000, "chain of more than 1500"},
    {HEAD "let ", "a", " = 1; }", "", "", 128, 129, "128 characters"},
    {HEAD "y[i] = sum(1 for ", "k$ in 2, ", "k in 2); }", "", "", 63, 64, "the limit is 64"},
    {HEAD "let (", "t$, ", "t) = (", "$, ", "0); }", 63, 64, "the limit is 64"},
    {"kernel k(", "x$: f32[N], ", "out y: f32[N]) { y[i] = ", "x$[i] + ", "0; }", 200, 1024, "more than 1024 parameters"},
    {HEAD "const C = [", "$, ", "0]; y[i] = C[x[i]]; }", "", "", 1023, 1024, "the limit is 1024"},
    {HEAD "const C = [", "[$, 1], ", "]; }", "", "", 512, 513, "more than 1024 elements"},
    {HEAD "y[i] = C0; }", "const C$ = C^ + C^;", "const C%d = 0;", "", "", 60, 10000, "nested more than 64"},
    {HEAD "k0(y); }", "kernel k$(inout y: i32[N]) { k^(y); k^(y); }", "kernel k%d(inout y: i32[N]) { y[i] += 1; }", "", "", 4, 60, "more than 500000 operations"},
    {HEAD "k0(); }", "kernel k$() { repeat r in 2 { k^(); } }", "kernel k%d() {}", "", "", 32, 33, "nested more than 32"},
    {"kernel k(", "x$: f32[N$ + N^], ", "y: f32[N%d]) {}", "", "", 100, 1000, "more than 500000 operations"},
    /* Equal calls are one, so doubling them costs nothing; calls that differ meet the limit. */
    {HEAD "y[i] = f0(n); }", "fn f$(v: i32) -> i32 { return f^(v) * f^(v); }", "fn f%d(v: i32) -> i32 { return v; }", "", "", 60, 100, "nested more than 64"},
    {HEAD "y[i] = f0(n); }", "fn f$(v: i32) -> i32 { return f^(f^(v) * v) + f^(v * 3 + 1); }", "fn f%d(v: i32) -> i32 { return 1 - v; }", "", "", 5, 40, "which is the limit"},
    {HEAD "y[i] = f0(n); }", "fn f$(v: i32) -> i32 { return f^(v / 3) + f^(v / 5); }", "fn f%d(v: i32) -> i32 { return v; }", "", "", 8, 40, "more than 500000 operations"},
    {HEAD "y[i] = f0(n for k in N); }", "op f$(a: i32; b: i32) neutral 0 { return f^(a for k in 2) + f^(b for k in 2); }", "op f%d(a: i32; b: i32) neutral 0 { return a; }", "", "", 4, 40, "more than 500000 operations"},
};
/* clang-format on */

static void limits_are_met_exactly_and_nothing_blows_up(void **state)
{
    (void)state;
    for (const pattern *p = patterns; p < patterns + COUNT_OF(patterns); p++) {
        attempt within = try_pattern(p, p->fits), past = try_pattern(p, p->too_many);
        if (p->fits && within.error.status != OCLK_OK)
            fail_msg("%d of '%s' were refused: %s", p->fits, p->open, within.error.message);
        assert_true(within.printed_bytes < 20 * within.source_bytes);
        assert_int_equal(past.error.status, OCLK_ERROR_SOURCE);
        assert_contains(past.error.message, p->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saved_forms_read_like_clean_text),
        cmocka_unit_test(utf16_is_read),
        cmocka_unit_test(the_caret_is_under_the_place),
        cmocka_unit_test(a_nul_does_not_end_the_text),
        cmocka_unit_test(kernels_are_found_by_name),
        cmocka_unit_test(limits_are_met_exactly_and_nothing_blows_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
