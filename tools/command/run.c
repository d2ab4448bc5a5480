/* `oclk run`: one call, checked and saved. */
#include "runtime/runtime.h"
#include "tools/command/results.h"
#include "tools/command/session.h"
#include "tools/command/subcommands.h"

static void run(invocation *call)
{
    const char *folder = command_option(call, "out");
    if (folder && !*folder)
        command_misuse(call, "--out needs the name of a folder");
    const problem *p = problem_create(call, call->words.items, call->words.count, PROBLEM_RUN);
    session *s = session_open(call, p);
    session_plan(s, command_option(call, "setting"));
    session_call(s);
    void **results = session_download(s);
    ir_target device = *context_target(s->context);
    session_close(s);
    results_print(p, results);
    if (command_option(call, "check"))
        results_check(call, p, results, &device);
    if (folder)
        results_save(call, p, results, folder);
}

static const option options[] = {
    OPTION_DEVICE,
    OPTION_SETTING,
    {"out", "DIR", "write each out and inout array to DIR/NAME.npy"},
    {"check", NULL, "compare with the interpreter, and count reads and writes outside an array"},
    {0},
};

const command run_command = {
    .name = "run",
    .summary = "Run a kernel once, on random data or, with nothing made up, on your .npy files.",
    .words = "KERNEL [NAME=VALUE ...]",
    .options = options,
    .takes_kernel = true,
    .examples = "oclk run gemm M=100 N=200 K=300 a.order=F --check\n"
                "oclk run gemm alpha=1 a=a.npy b=b.npy beta=0 c=c.npy --out results\n"
                "oclk run mine.oclk:softmax x=x.npy --out results --check\n",
    .run = run,
};
