/* oclk-bench times oclk beside its peers. */
#include "runtime/runtime.h"
#include "tools/bench/report.h"
#include "tools/bench/startup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const suite *const suites[] = {
    &gemm_suite,       &deepbench_suite,   &epilogue_suite,    &clblast_suite,   &cublas_suite,    &scratch_suite,
    &types_suite,      &relatives_suite,   &convolution_suite, &onednn_suite,    &einsum_suite,    &memory_suite,
    &histogram_suite,  &recurrence_suite,  &libraries_suite,   &growth_suite,    &startup_suite,   &stalls_suite,
    &compiler_suite,   &overhead_suite,    &tuner_suite,       &planted_suite,   &science_suite,   &loops_suite,
    &more_loops_suite, &loop_growth_suite, &programs_suite,    &solvers_suite,   &spellings_suite, &functions_suite,
    &indexed_suite,    &attention_suite,   &chains_suite,      &quantised_suite, &blas3_suite,     &blas12_suite,
    &lapack_suite,     &sort_suite,
};

static const suite *find_suite(invocation *call, const char *name)
{
    for (int k = 0; k < COUNT_OF(suites); k++)
        if (strcmp(suites[k]->name, name) == 0)
            return suites[k];
    command_misuse(call, "unknown suite '%s': with no arguments, the suites are listed", name);
}

static void close_device(void *data)
{
    bench *b = data;
    clReleaseCommandQueue(b->queue);
    oclk_context_release(b->untuned_context);
    oclk_context_release(b->context);
}

static bench *open_device(invocation *call)
{
    bench *b = arena_new(call->pool, bench);
    *b = (bench){.call = call, .setting = command_option(call, "setting")};
    const char *against = command_option(call, "against");
    if (against && command_option(call, "tuned"))
        command_misuse(call, "--against compares two builds' defaults, so it cannot be used with --tuned");
    oclk_context_options options = {.struct_size = sizeof options,
                                    .flags = command_option(call, "tuned") ? 0 : OCLK_NO_SETTING_CACHE};
    if (against) /* saving each program would compile it again */
        options.flags |= OCLK_NO_BINARY_CACHE;
    command_try(call,
                oclk_context_open(command_option(call, "device"), &options, &b->context, &b->queue, &call->error));
    command_defer(call, close_device, b);
    if (command_option(call, "tuned")) {
        options.flags = OCLK_NO_SETTING_CACHE;
        command_try(call, oclk_context_create(oclk_context_opencl(b->context), oclk_context_device(b->context),
                                              &options, &b->untuned_context, &call->error));
    }
    if (against)
        b->rival = rival_open(call, against, b->context, options.flags);
    b->report = report_create(call, context_facts(b->context)->name, command_option(call, "json"));
    const char *affinity = getenv("POCL_AFFINITY");
    bench_note(b, "POCL_AFFINITY is %s", affinity ? affinity : "not set");
    if (against)
        bench_note(b, "every case's only peer is " RIVAL_NAME ", %s", against);
    return b;
}

typedef struct pending_suite {
    bench inner;
    const suite *chosen;
} pending_suite;

/* What a suite's cases share can be gigabytes, so it ends with the suite. */
static void run_suite(invocation *inner, void *data)
{
    pending_suite *pending = data;
    pending->inner.call = inner;
    pending->chosen->run(&pending->inner);
}

static void run(invocation *call)
{
    LIST(const suite *) chosen = {0};
    list_each (name, call->words) {
        bool is_all = strcmp(*name, "all") == 0;
        for (int k = 0; k < (is_all ? COUNT_OF(suites) : 1); k++) {
            const suite *named = is_all ? suites[k] : find_suite(call, *name);
            if (named->is_paired || !command_option(call, "against"))
                list_push(call->pool, &chosen, named);
            else if (!is_all)
                command_misuse(call, "the suite '%s' cannot be paired with another build; 'all' runs those that can",
                               *name);
        }
    }
    if (chosen.count == 0) {
        for (int k = 0; k < COUNT_OF(suites); k++)
            printf("%-12s %s\n", suites[k]->name, suites[k]->summary);
        return;
    }
    bench *b = open_device(call);
    list_each (each, chosen) {
        report_start_suite(b->report, *each);
        command_nest(call, run_suite, &(pending_suite){*b, *each});
        report_end_suite(b->report, b->rival ? RIVAL_MEAN_TARGET : (*each)->mean_target);
    }
    report_finish(b->report);
}

static const option options[] = {
    {"filter", "TEXT,...", "only the cases whose names contain one of these"},
    OPTION_DEVICE,
    OPTION_SETTING,
    {"budget", "SECONDS",
     "of each search in the suites of the tuner (default: 20); with --tuned, tune each case first"},
    {"tuned", NULL, "use tuned settings where there are any, and show the untuned ratio too"},
    {"against", "LIBRARY", "make another build's liboclk.so the only peer of every case"},
    {"json", NULL, "print one JSON object, and send the table to standard error"},
    {0},
};

static const command benchmark = {
    .summary = "Time oclk beside its peers. With no SUITE, list the suites; 'all' runs every one.",
    .words = "[SUITE ...]",
    .options = options,
    .examples = "oclk-bench gemm\n"
                "oclk-bench gemm deepbench --filter 1001,1760x128 --setting layout=blocks --json\n"
                "oclk-bench all --against ../release/build/liboclk/install/liboclk.so\n",
    .run = run,
};

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], STARTUP_PROBE) == 0)
        return command_main(&startup_probe, "oclk-bench " STARTUP_PROBE, argv[0], argv + 2, argc - 2);
    if (argc > 1 && strcmp(argv[1], STALLS_PROBE) == 0)
        return command_main(&stalls_probe, "oclk-bench " STALLS_PROBE, argv[0], argv + 2, argc - 2);
    return command_main(&benchmark, "oclk-bench", argv[0], argv + 1, argc - 1);
}
