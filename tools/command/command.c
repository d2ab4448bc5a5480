/* Parsing a command line, printing its help, and turning failures into exit statuses. */
#include "tools/command/command.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char kernel_help[] =
    "KERNEL is file.oclk, file.oclk:name, the name of a standard kernel such as gemm, or einsum:ij,jk->ik.\n"
    "NAME=VALUE gives an array its .npy file, a scalar its value, a size its extent, or a type parameter its type.\n"
    "Inputs with no file are seeded random data, scalars with no value are 1, and types are f32.\n"
    "NAME.order=F makes an array that has no file column-major.\n";

static void print_help(const command *subcommand, const char *title)
{
    printf("%s\n\nusage: %s%s%s", subcommand->summary, title, *subcommand->words ? " " : "", subcommand->words);
    for (const option *each = subcommand->options; each && each->name; each++)
        printf(" [--%s%s%s]", each->name, each->value ? " " : "", each->value ? each->value : "");
    printf("\n\n");
    if (subcommand->takes_kernel)
        printf("%s\n", kernel_help);
    for (const option *each = subcommand->options; each && each->name; each++)
        printf("  --%s %-*s %s\n%s", each->name, 18 - (int)strlen(each->name), each->value ? each->value : "",
               each->help, each[1].name ? "" : "\n");
    printf("examples:\n");
    for (const char *line = subcommand->examples; *line; line = strchr(line, '\n') + 1)
        printf("  %.*s\n", (int)strcspn(line, "\n"), line);
}

static int find_option(const command *subcommand, const char *name, size_t length)
{
    for (int k = 0; subcommand->options && subcommand->options[k].name; k++)
        if (strlen(subcommand->options[k].name) == length && memcmp(subcommand->options[k].name, name, length) == 0)
            return k;
    return -1;
}

const char *command_option(const invocation *call, const char *name)
{
    int position = find_option(call->subcommand, name, strlen(name));
    return position < 0 ? NULL : call->values[position];
}

void command_misuse(invocation *call, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_set_list(&call->error, OCLK_ERROR_ARGUMENT, format, args);
    va_end(args);
    call->is_usage_error = true;
    arena_fail_with(call->pool, &call->error);
}

void command_try(invocation *call, oclk_status status)
{
    if (status != OCLK_OK)
        arena_fail_with(call->pool, &call->error);
}

void command_defer(invocation *call, void (*release)(void *thing), void *thing)
{
    list_push(call->pool, &call->cleanups, (deferred){release, thing});
}

static void clean_up(invocation *call)
{
    for (int k = call->cleanups.count - 1; k >= 0; k--)
        call->cleanups.items[k].release(call->cleanups.items[k].thing);
    arena_release(call->pool);
}

typedef struct nested {
    invocation inner;
    void (*work)(invocation *inner, void *data);
    void *data;
} nested;

static void run_nested(void *data)
{
    nested *n = data;
    n->work(&n->inner, n->data);
}

void command_nest(invocation *call, void (*work)(invocation *inner, void *data), void *data)
{
    arena pool = {0};
    nested n = {*call, work, data};
    n.inner.pool = &pool;
    memset(&n.inner.cleanups, 0, sizeof n.inner.cleanups);
    oclk_status status = arena_run(&pool, run_nested, &n, &call->error);
    call->is_usage_error = n.inner.is_usage_error;
    clean_up(&n.inner);
    command_try(call, status);
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *command_keep_json(invocation *call, json_t *value)
{
    if (!value)
        arena_fail(call->pool, OCLK_ERROR_MEMORY, "out of host memory");
    command_defer(call, release_json, value);
    return value;
}

void command_print_json(invocation *call, json_t *value)
{
    if (!value)
        arena_fail(call->pool, OCLK_ERROR_INTERNAL, "the result cannot be written as JSON");
    json_dumpf(value, stdout, JSON_REAL_PRECISION(6));
    json_decref(value);
    putchar('\n');
}

typedef struct command_line {
    invocation *call;
    const char *title;
    char **words;
    int count;
} command_line;

/* Returns how many words it took: the value is after an `=`, or is the next word. */
static int parse_option(invocation *call, const char *word, const char *next)
{
    int length = (int)strcspn(word, "=");
    int position = word[1] == '-' ? find_option(call->subcommand, word + 2, (size_t)length - 2) : -1;
    if (position < 0)
        command_misuse(call, "unknown option '%.*s'", length, word);
    if (call->values[position])
        command_misuse(call, "%.*s is given twice", length, word);
    const char *wanted = call->subcommand->options[position].value;
    if (!wanted && word[length])
        command_misuse(call, "%.*s takes no value", length, word);
    if (wanted && !word[length] && (!next || strncmp(next, "--", 2) == 0))
        command_misuse(call, "%s needs a value, as in %s %s", word, word, wanted);
    call->values[position] = !wanted ? "" : word[length] ? word + length + 1 : next;
    return wanted && !word[length] ? 2 : 1;
}

static void parse_words(const command_line *line)
{
    invocation *call = line->call;
    int option_count = 0;
    while (call->subcommand->options && call->subcommand->options[option_count].name)
        option_count++;
    call->values = arena_array(call->pool, const char *, option_count);
    bool takes_options = true;
    for (int k = 0; k < line->count; k++) {
        const char *word = line->words[k];
        if (takes_options && strcmp(word, "--") == 0)
            takes_options = false;
        else if (takes_options && word[0] == '-' && word[1])
            k += parse_option(call, word, k + 1 < line->count ? line->words[k + 1] : NULL) - 1;
        else
            list_push(call->pool, &call->words, word);
    }
    if (call->words.count && !*call->subcommand->words)
        command_misuse(call, "unexpected argument '%s'", call->words.items[0]);
}

static bool asks_for_help(const command_line *line)
{
    for (int k = 0; k < line->count && strcmp(line->words[k], "--") != 0; k++)
        if (strcmp(line->words[k], "--help") == 0 || strcmp(line->words[k], "-h") == 0)
            return true;
    return false;
}

static void run_line(void *data)
{
    const command_line *line = data;
    invocation *call = line->call;
    if (asks_for_help(line)) {
        print_help(call->subcommand, line->title);
    } else {
        parse_words(line);
        call->subcommand->run(call);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        arena_fail(call->pool, OCLK_ERROR_FILE, "cannot write to standard output: %s", strerror(errno));
}

int command_main(const command *subcommand, const char *title, const char *program, char **words, int count)
{
    arena pool = {0};
    invocation call = {.pool = &pool, .program = program, .subcommand = subcommand};
    oclk_error error;
    command_pin_driver_threads();
    oclk_status status = arena_run(&pool, run_line, &(command_line){&call, title, words, count}, &error);
    fflush(stdout);
    /* An error in a kernel starts with its file and line, which editors look for. */
    if (status == OCLK_ERROR_SOURCE && error.line)
        fprintf(stderr, "%s\n", error.message);
    else if (status)
        fprintf(stderr, "%s: %s\n", title, error.message);
    if (status && call.is_usage_error)
        fprintf(stderr, "See '%s --help'.\n", title);
    clean_up(&call);
    return !status ? EXIT_SUCCESS : call.is_usage_error ? EXIT_USAGE : EXIT_FAILURE;
}
