/* What the run-time's tests share: a device with a cache folder of its own, and float buffers. */
#ifndef OCLK_TESTS_RUNTIME_FIXTURE_H
#define OCLK_TESTS_RUNTIME_FIXTURE_H

#include "runtime/context.h"

#include <setjmp.h>

#include <cmocka.h>

typedef struct fixture {
    char folder[PATH_SIZE];
    oclk_context *context;
    cl_command_queue queue;
    LIST(cl_mem) buffers;
    LIST(oclk_kernel *) kernels;
    arena pool;
    oclk_error error;
} fixture;

/* As cmocka's set-up and tear-down. The context has no binary cache, which would cost PoCL a second compile. */
int fixture_open(void **state);
int fixture_close(void **state);
#define device_test(test) cmocka_unit_test_setup_teardown(test, fixture_open, fixture_close)
/* Everything but the folder. */
void fixture_release(fixture *f);
/* Releases the kernels and the context, and makes a new one with `options` and the same folder, queue and buffers. */
void fixture_reopen(fixture *f, oclk_context_options options);

/* These last until the test ends. */
oclk_kernel *fixture_kernel(fixture *f, const char *source_or_name);
cl_mem fixture_keep(fixture *f, cl_mem buffer);
cl_mem fixture_floats(fixture *f, const float *values, size_t count);
cl_mem fixture_ramp(fixture *f, size_t count, float first, float step);
float *fixture_read(fixture *f, cl_mem buffer, size_t count);
const char *fixture_path(fixture *f, const char *name);

void check_ok(const fixture *f, oclk_status status, const char *file, int line);
void check_fails(const fixture *f, oclk_status status, oclk_status wanted, const char *words, const char *file,
                 int line);
void check_ramp(fixture *f, cl_mem buffer, size_t count, float first, float step, const char *file, int line);
#define assert_ok(f, call) check_ok((f), (call), __FILE__, __LINE__)
/* The message must contain `words`. */
#define assert_fails(f, call, wanted, words) check_fails((f), (call), (wanted), (words), __FILE__, __LINE__)
#define assert_ramp(f, buffer, count, first, step)                                                                     \
    check_ramp((f), (buffer), (count), (first), (step), __FILE__, __LINE__)

/* oclk_enqueue() on the fixture's queue. */
#define RUN(f, kernel, ...)                                                                                            \
    oclk_enqueue((kernel), (f)->queue, (oclk_arg[]){__VA_ARGS__},                                                      \
                 sizeof((oclk_arg[]){__VA_ARGS__}) / sizeof(oclk_arg), 0, NULL, NULL, &(f)->error)

#define TWICE "kernel twice(x: f32[N], out y: f32[N]) { y[i] = 2 * x[i]; }"
/* Two launches with scratch between them, whatever is fused: the second reads all of the first. */
#define MIRRORED                                                                                                       \
    "kernel mirrored(x: f32[N], out y: f32[N]) { var t: f32[N]; t[i] = x[i] + 1; t[i] = 2 * t[N - 1 - i]; y[i] = "     \
    "t[N - 1 - i]; }"

/* Counts down, and waits for the other threads to. macOS has no pthread_barrier_t. */
void start_together(atomic_int *unstarted);
oclk_arg floats(cl_mem buffer, int64_t count, int64_t offset, int64_t stride);
/* Doubles 0, 1, 2, ... with `kernel`, and checks the result. */
void fixture_run_twice(fixture *f, oclk_kernel *kernel, int64_t count);
/* Stores a setting for calls like this one, as a search would. */
void fixture_plant(fixture *f, oclk_kernel *kernel, const oclk_arg *args, size_t count, const char *setting);

#endif
