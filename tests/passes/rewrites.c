/* Text in, text out. Each file named on the command line has the passes to run on its first line, then a kernel, the
 * line "// becomes", and what the printer must give afterwards. */
#include "../ir/graph_test.h"
#include "front/group_parse.h"
#include "passes/passes.h"

#include <stdio.h>
#include <string.h>

enum { MAX_BYTES = 1 << 16, MAX_FILES = 64 };

static const char SEPARATOR[] = "// becomes\n";

static void run_passes(group_kernel *kernel, const char *names)
{
    bool is_gpu = strstr(names, "gpu");
    pass_options options = {.target = &(ir_target){.is_gpu = is_gpu, .vector_bytes = is_gpu ? 0 : 32},
                            .coalesce = true};
    if (strstr(names, "bind_width"))
        pass_bind_width(kernel);
    if (strstr(names, "unroll"))
        pass_unroll(kernel);
    if (strstr(names, "simplify"))
        pass_simplify(kernel);
    if (strstr(names, "lower_accesses"))
        pass_lower_accesses(kernel, &options);
    if (strstr(names, "coalesce"))
        pass_coalesce(kernel, &options);
}

typedef struct rewrite {
    arena pool;
    char source[MAX_BYTES];
} rewrite;

static void check_rewrite(void *data)
{
    rewrite *r = data;
    char *kernel_text = r->source + strcspn(r->source, "\n"), *expected = strstr(r->source, SEPARATOR);
    if (!expected)
        arena_fail(&r->pool, OCLK_ERROR_FILE, "the file lacks the line %s", SEPARATOR);
    *kernel_text++ = *expected = '\0';
    group_kernel *kernel = group_parse(ir_graph_create(&r->pool), kernel_text);
    group_validate(kernel, OCLK_ERROR_SOURCE);
    run_passes(kernel, r->source);
    group_validate(kernel, OCLK_ERROR_INTERNAL);
    text out = {.pool = &r->pool};
    group_print(&out, kernel);
    if (strcmp(text_string(&out), expected + strlen(SEPARATOR)) != 0) {
        fputs(text_string(&out), stdout);
        arena_fail(&r->pool, OCLK_ERROR_INTERNAL, "the passes gave the kernel above, which is not the one expected");
    }
}

static void check_file(void **state)
{
    rewrite r = {0};
    FILE *file = fopen(*state, "r");
    assert_non_null(file);
    assert_in_range(fread(r.source, 1, sizeof r.source, file), 1, sizeof r.source - 1);
    fclose(file);
    oclk_error error;
    oclk_status status = arena_run(&r.pool, check_rewrite, &r, &error);
    arena_release(&r.pool);
    if (status != OCLK_OK)
        fail_msg("%s", error.message);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[MAX_FILES] = {{0}};
    if (argc < 2 || argc > MAX_FILES)
        return 2;
    for (int k = 1; k < argc; k++)
        tests[k - 1] = (struct CMUnitTest){.name = argv[k], .test_func = check_file, .initial_state = argv[k]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
