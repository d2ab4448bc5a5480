/* Tuning kernels inside an application, and using tunings made elsewhere. The rules at the top of <oclk/oclk.h> hold
 * here too. A new setting serves later calls of oclk_enqueue() and later plans; a plan keeps the one it has. */
#ifndef OCLK_TUNE_H
#define OCLK_TUNE_H

#include <oclk/oclk.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's, valid during the callback. Later versions may add to its end. */
typedef struct oclk_tune_progress {
    double elapsed_seconds, budget_seconds;
    int32_t candidates; /* tried so far */
    /* The candidate that was just tried, and the time of a call with it. If it was of no use, the time is 0 and
     * `failure`, which is otherwise NULL, says why. */
    const char *setting;
    double seconds;
    const char *failure;
    /* The best so far, or NULL and 0. */
    const char *best_setting;
    double best_seconds;
    double default_seconds; /* 0 if the default failed */
} oclk_tune_progress;

typedef struct oclk_tune_options {
    size_t struct_size;    /* sizeof(oclk_tune_options) */
    double budget_seconds; /* compiling included; default 60. The candidate in hand is always finished */
    /* Called on your thread after each candidate. Return 0 to go on, or anything else to stop and keep the best so
     * far; the next search then resumes from there. */
    int (*progress)(const oclk_tune_progress *progress, void *data);
    void *progress_data;
} oclk_tune_options;

typedef struct oclk_tune_result {
    size_t struct_size;              /* you set it: sizeof(oclk_tune_result) */
    double seconds, default_seconds; /* of one whole call; the default's is 0 if it failed */
    int32_t candidates;
    int32_t was_stopped; /* by the callback */
} oclk_tune_result;

/* Searches for the fastest setting for calls like this one, checking each candidate's results. The context then uses
 * the winner, and it is merged into the device's cache file unless the context has none. oclk_plan_setting() tells what
 * it is. If only the file cannot be written, the status is OCLK_ERROR_FILE, and the rest is still done.
 *
 * The search runs on buffers and a queue of its own. An input that has a buffer is read once, so finish any work that
 * writes to it; one that has none is given random data, unless it serves as bounds or subscripts. A driver that crashes
 * takes your process with it, which the `oclk tune` command guards against. `result` may be NULL. */
OCLK_API oclk_status oclk_tune(oclk_kernel *kernel, const oclk_arg *args, size_t arg_count,
                               const oclk_tune_options *options, oclk_tune_result *result, oclk_error *error);

/* Adds shipped tunings to the context, ahead of those that it has, and writes nothing. `path` is a file from
 * `oclk cache export`, or a copy of a whole cache folder, whose compiled programs are then used too, in place of those
 * of any folder loaded before. A file for another device is an error that changes nothing. */
OCLK_API oclk_status oclk_cache_load(oclk_context *context, const char *path, oclk_error *error);
/* The same from the contents of such a file. */
OCLK_API oclk_status oclk_cache_load_memory(oclk_context *context, const void *bytes, size_t length, oclk_error *error);

/* Kernels run with their defaults when the device's cache file is damaged or unreadable. In that case this fails, and
 * says why; no file at all is not a failure. */
OCLK_API oclk_status oclk_cache_check(oclk_context *context, oclk_error *error);

/* On PoCL, saving a program costs another compile, so it is put off, and oclk_context_release() saves only a few. This
 * saves now all those that have run. */
OCLK_API void oclk_cache_save_programs(oclk_context *context);

#ifdef __cplusplus
}
#endif

#endif
