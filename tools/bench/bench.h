/* The benchmark program's harness. A suite is a file with a function that runs cases; a case sets up oclk and its
 * peers, races them, and checks every result. To add a suite, declare it at the end of this file and list it in main.c
 * and meson.build. Everything here fails through the invocation. */
#ifndef OCLK_TOOLS_BENCH_H
#define OCLK_TOOLS_BENCH_H

#include "interpret/interpret.h"
#include "tools/bench/rival.h"

enum { MOST_PEERS = 4 };

typedef struct bench {
    invocation *call; /* inside bench_case(), one whose arena and releases end with the case */
    oclk_context *context;
    oclk_context *untuned_context; /* with --tuned: the same device, blind to tuned settings */
    const rival *rival;            /* with --against: the only peer. A case then sets up no other */
    LIST(struct twins) twins;      /* the case's sessions that have an untuned twin or a rival's */
    cl_command_queue queue;
    const char *setting; /* --setting, or NULL */
    const char *case_name;
    struct report *report;
} bench;

typedef struct suite {
    const char *name, *summary;
    void (*run)(bench *b);
    double mean_target; /* for the geometric mean of its ratios; 0 for none */
    bool is_paired;     /* --against applies: it times calls of the public interface, in cases of its own */
} suite;

/* Calls work(), unless --filter leaves the case out. */
void bench_case(bench *b, const char *name, void (*work)(bench *b, const void *data), const void *data);
/* Prints a remark about the peers or the machine, once, and keeps it for the JSON. */
void bench_note(bench *b, const char *format, ...) PRINTF_LIKE(2, 3);

typedef struct contender {
    const char *name;
    double (*run)(void *self); /* makes one whole call, waits for it, and returns the seconds that took */
    void *self;
    double work;  /* a call's operations or bytes, in the race's unit; ratios are of work per second */
    bool spins;   /* its threads stay busy after a call, so a pause must follow */
    bool is_cold; /* it must not be warmed or batched */
} contender;

typedef struct race {
    contender ours, peers[MOST_PEERS]; /* the peers end at one with no name, and there may be none */
    const char *unit;                  /* "GFLOP/s" or "GB/s"; NULL to show times */
    double target;                     /* the least ratio to the fastest peer; 0 for none */
    const char *setting;               /* oclk's, for the JSON */
} race;

/* The least ratios to the rival: of a case, and of a suite's geometric mean. */
#define RIVAL_TARGET 0.85
#define RIVAL_MEAN_TARGET 0.97

/* Reports and returns the median of paired ratios, from interleaved rounds. With --against, the rival's twin of the
 * session in `ours` takes the place of the peers; a case that times something else gives the rival's side as its one
 * peer. */
double bench_race(bench *b, const race *given);
/* Reports how many times more oclk's time grows than a peer's, from the first of each pair to the second. */
void bench_growth(bench *b, const contender ours[2], const contender peer[2], double limit);
/* Reports something counted rather than timed, which must not be more than `limit`. */
void bench_limit(bench *b, double value, double limit, const char *unit);

/* `kernel` is a standard kernel's name, or kernel text. `assignments` are NAME=VALUE words between spaces. Every input
 * is random: overwrite p->arrays[k].data to choose another before calling bench_session(). */
problem *bench_problem(bench *b, const char *kernel, const char *assignments);
/* The same with no data, for a case that brings its own. */
problem *bench_bare_problem(bench *b, const char *kernel, const char *assignments);
/* The interpreter that runs the peers that live in Python. */
const char *bench_python(void);
/* --budget, or the tuner's own. */
double bench_budget(const bench *b);
/* Uploads the problem, tunes it if there are both --tuned and --budget, and plans it with --setting. */
session *bench_session(bench *b, const problem *p);
contender bench_contender(session *s, double work);
/* The same buffers with the default setting, if `s` is a session that has a tuned one; otherwise NULL. */
session *bench_untuned(const bench *b, const void *s);
/* The same buffers in the rival's hands, if `s` is a session and there is a rival; otherwise NULL. */
rival_session *bench_rival(const bench *b, const void *s);

const reference *bench_reference(bench *b, const problem *p);
/* Each fails unless the results, by parameter, are right. The second makes a call of its own, from the inputs. */
void bench_check(bench *b, const reference *expected, const char *who, void *const *results);
void bench_check_session(bench *b, const reference *expected, session *s);
/* Calls the session and then its twins, each from the inputs and on spoiled outputs, and has each result judged. */
typedef void bench_judge(bench *b, const void *data, const char *who, void *const *results);
void bench_judge_session(bench *b, session *s, bench_judge *judge, const void *data);
/* Checks the session, and gives a race of it that has no peers yet. */
race bench_start_race(bench *b, session *s, const reference *expected, double flops, double target);

/* With --against, this is the whole of a case whose results the interpreter can judge: it checks both builds and races
 * them, and returns true. Otherwise it does nothing. */
bool bench_race_rival(bench *b, const problem *p, double flops);

extern const suite gemm_suite, deepbench_suite, epilogue_suite, clblast_suite, cublas_suite, scratch_suite;
extern const suite startup_suite, stalls_suite, compiler_suite;
extern const suite overhead_suite, tuner_suite, planted_suite;
extern const suite memory_suite, growth_suite, histogram_suite, recurrence_suite, libraries_suite;
extern const suite types_suite, relatives_suite, convolution_suite, onednn_suite, einsum_suite;
extern const suite science_suite, loops_suite, more_loops_suite, loop_growth_suite, programs_suite, solvers_suite,
    spellings_suite;
extern const suite functions_suite, indexed_suite, quantised_suite, attention_suite, chains_suite;
extern const suite blas3_suite, blas12_suite, lapack_suite, sort_suite;

#endif
