/* The interpreter and the checker with no device, for the Python tests. */
#include "interpret/interpret.h"
#include "tools/command/files.h"
#include "tools/command/results.h"

static void *load_result(invocation *call, const problem *p, int k)
{
    const char *name = p->kernel->parameters.items[k].name;
    const char *path = arena_format(call->pool, "%s/%s.npy", command_option(call, "judge"), name);
    size_t size;
    char *contents = files_read(call->pool, path, SIZE_MAX / 4, &size);
    npy_array result = npy_parse(call->pool, path, contents, size);
    if (result.bytes != p->arrays[k].bytes)
        command_misuse(call, "%s has the wrong size", path);
    return result.data;
}

static void run(invocation *call)
{
    const problem *p = problem_create(call, call->words.items, call->words.count, PROBLEM_RUN);
    bool judges = command_option(call, "judge");
    void **buffers = problem_buffers(call->pool, p);
    for (int k = 0; k < p->count; k++)
        if (problem_is_output(p, k) && (judges || !buffers[k]))
            buffers[k] = judges ? load_result(call, p, k) : arena_alloc(call->pool, p->arrays[k].bytes, 1);
    if (judges) {
        results_check(call, p, buffers, NULL);
        return;
    }
    interpret_run(call->pool, &(interpret_call){p->kernel, p->slots, buffers});
    results_save(call, p, buffers, "results");
}

int main(int argc, char **argv)
{
    static const option options[] = {{"judge", "DIR", "check the outputs in DIR instead"}, {0}};
    static const command interpret = {.summary = "Interpret a kernel, and write its outputs to results/.",
                                      .words = "KERNEL [NAME=VALUE ...]",
                                      .options = options,
                                      .examples = "",
                                      .run = run};
    return command_main(&interpret, "reference", argv[0], argv + 1, argc - 1);
}
