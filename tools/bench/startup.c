/* The suite of cold and warm starts. */
#include "tools/bench/startup.h"

#include "runtime/runtime.h"
#include "tools/bench/baseline.h"

#include <errno.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): only some C libraries declare it */

/* Prints the seconds from a plan, or from the baseline's source, to the end of its first launch. */
static void probe(invocation *call)
{
    bench b = {.call = call, .case_name = "a first launch"};
    const problem *p = bench_problem(&b, "gemm", STARTUP_SIZES);
    setenv("OCLK_CACHE_DIR", command_option(call, "oclk-cache"), 1);
    setenv("POCL_CACHE_DIR", command_option(call, "driver-cache"), 1);
    session *s = session_open(call, p);
    b.context = s->context;
    const char *against = command_option(call, "against");
    rival_session *other = against ? rival_share(rival_open(call, against, s->context, 0), s) : NULL;
    double start = seconds_now();
    if (command_option(call, "baseline")) {
        baseline_build_and_run(s);
    } else if (other) {
        rival_plan(other, command_option(call, "setting"));
        rival_call(other);
    } else {
        session_plan(s, command_option(call, "setting"));
        session_call(s);
    }
    double seconds = seconds_now() - start;
    bench_check(&b, bench_reference(&b, p), "the result", session_download(s));
    printf("%.9f\n", seconds);
}

static const option probe_options[] = {
    {"oclk-cache", "DIR", ""},
    {"driver-cache", "DIR", ""},
    {"baseline", NULL, ""},
    {"against", "LIBRARY", ""},
    OPTION_DEVICE,
    OPTION_SETTING,
    {0},
};

const command startup_probe = {
    .summary = "For the startup suite.", .words = "", .options = probe_options, .examples = "", .run = probe};

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *empty_folder(invocation *call)
{
    const char *parent = getenv("TMPDIR");
    char *path = arena_format(call->pool, "%s/oclk-bench-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(path))
        arena_fail(call->pool, OCLK_ERROR_FILE, "cannot make %s: %s", path, strerror(errno));
    command_defer(call, remove_folder, path);
    return path;
}

void spawn_for_numbers(invocation *call, char *const *words, double *numbers, int count)
{
    int ends[2], status = -1;
    if (pipe(ends) != 0)
        arena_fail(call->pool, OCLK_ERROR_FILE, "cannot make a pipe: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child;
    if (posix_spawnp(&child, words[0], &actions, NULL, words, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    char line[256] = "", *at = line;
    ssize_t length = read(ends[0], line, sizeof line - 1);
    close(ends[0]);
    if (status != 0 || length <= 0)
        arena_fail(call->pool, OCLK_ERROR_INTERNAL, "%s %s failed", words[0], words[1]);
    for (int k = 0; k < count; k++)
        numbers[k] = strtod(at, &at);
}

typedef struct starter {
    bench *b;
    bool is_baseline;
    const char *warm_cache; /* oclk's; NULL for an empty one each time */
    bool is_rival;
} starter;

static double start_process(void *self)
{
    const starter *how = self;
    invocation *call = how->b->call;
    const char *device = command_option(call, "device");
    char *words[] = {
        (char *)call->program,
        STARTUP_PROBE,
        arena_format(call->pool, "--oclk-cache=%s", how->warm_cache ? how->warm_cache : empty_folder(call)),
        arena_format(call->pool, "--driver-cache=%s", empty_folder(call)),
        arena_format(call->pool, "--device=%s", device ? device : ""),
        how->is_baseline ? "--baseline"
                         : arena_format(call->pool, "--setting=%s", how->b->setting ? how->b->setting : ""),
        how->is_rival ? arena_format(call->pool, "--against=%s", command_option(call, "against")) : NULL,
        NULL,
    };
    double seconds;
    spawn_for_numbers(call, words, &seconds, 1);
    return seconds;
}

static contender process_contender(const char *name, starter how)
{
    return (contender){name, start_process, arena_copy(how.b->call->pool, &how, 1, sizeof how), .is_cold = true};
}

contender startup_cold(bench *b)
{
    return process_contender("cold", (starter){.b = b});
}

static void race_cold(bench *b, const void *data)
{
    (void)data;
    contender peer = b->rival ? process_contender(RIVAL_NAME, (starter){b, .is_rival = true})
                              : process_contender("hand-written", (starter){b, .is_baseline = true});
    bench_race(b, &(race){startup_cold(b), {peer}, .target = 0.5});
}

static contender warmed(bench *b, const char *name, bool is_rival)
{
    contender warm = process_contender(name, (starter){b, .warm_cache = empty_folder(b->call), .is_rival = is_rival});
    warm.run(warm.self);
    return warm;
}

static void race_warm(bench *b, const void *data)
{
    (void)data;
    contender peer = b->rival ? warmed(b, RIVAL_NAME, true) : startup_cold(b);
    bench_race(b, &(race){warmed(b, "warm", false), {peer}, .target = 20});
}

static void count_new_size(bench *b, const void *data)
{
    (void)data;
    session *s = bench_session(b, bench_problem(b, "gemm", "M=1000 N=1000 K=1000 beta=0"));
    context_counts before = context_count(b->context);
    for (int k = 0; k < s->p->count; k++) {
        oclk_arg *view = &s->args[k];
        if (view->kind == OCLK_ARG_ARRAY)
            *view = oclk_matrix(view->buffer, view->type, 996, 996);
    }
    session_plan(s, b->setting);
    session_call(s);
    context_counts after = context_count(b->context);
    int64_t compiles = after.programs_built - before.programs_built + after.programs_loaded - before.programs_loaded;
    bench_limit(b, (double)compiles, 0, "programs built");
}

static void run_startup(bench *b)
{
    bench_case(b, "every cache empty", race_cold, NULL);
    bench_case(b, "oclk's binary cache warm", race_warm, NULL);
    if (!b->rival)
        bench_case(b, "a new size in the same class", count_new_size, NULL);
}

const suite startup_suite = {"startup", "from a GEMM's plan to its first finished launch, in a new process",
                             run_startup, 0, .is_paired = true};
