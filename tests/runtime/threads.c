/* Threads that share a context, and contexts that work side by side. tools/test-long runs this under ThreadSanitizer.
 */
#include "tests/runtime/fixture.h"

#include <oclk/ops.h>
#include <oclk/tune.h>
#include <pthread.h>

enum { THREADS = 8, N = 1000, ROUNDS = 50 };

typedef struct adder {
    pthread_t thread;
    atomic_int *unstarted;
    oclk_context *context;
    cl_command_queue queue;
    cl_mem y;
    oclk_status status;
} adder;

/* Each call's input overlaps its output, so the scratch buffers are raced too. */
static void *add(void *data)
{
    adder *a = data;
    start_together(a->unstarted);
    for (int round = 0; round < ROUNDS && !a->status; round++) {
        a->status = oclk_axpy(a->context, a->queue, oclk_f32(1), floats(a->y, N, 1, 1), floats(a->y, N, 0, 1), 0, NULL,
                              NULL, NULL);
        a->status |= oclk_axpy(a->context, a->queue, oclk_f32(-0.5F), floats(a->y, N, 0, 1), floats(a->y, N, 0, 1), 0,
                               NULL, NULL, NULL);
        a->status |= oclk_cache_check(a->context, NULL);
        oclk_cache_save_programs(a->context);
    }
    clFinish(a->queue);
    return NULL;
}

/* Two OpenCL contexts, with four threads each and one cache folder. */
static void threads_share_the_operations_of_two_cold_contexts(void **state)
{
    fixture *f = *state, other = {0};
    fixture *sides[] = {f, &other};
    fixture_reopen(f, (oclk_context_options){.record_file = fixture_path(f, "calls.jsonl")});
    oclk_context_options options = {sizeof options, .cache_dir = f->folder};
    assert_ok(f, oclk_context_open(NULL, &options, &other.context, &other.queue, &f->error));
    atomic_int unstarted = THREADS;
    adder threads[THREADS];
    for (int k = 0; k < THREADS; k++) {
        oclk_context *context = sides[k % 2]->context;
        threads[k] =
            (adder){.unstarted = &unstarted,
                    .context = context,
                    .queue = clCreateCommandQueue(oclk_context_opencl(context), oclk_context_device(context), 0, NULL),
                    .y = fixture_ramp(sides[k % 2], N + 1, 0, 1)};
        assert_int_equal(pthread_create(&threads[k].thread, NULL, add, &threads[k]), 0);
    }
    for (int k = 0; k < THREADS; k++) {
        pthread_join(threads[k].thread, NULL);
        assert_int_equal(threads[k].status, OCLK_OK);
        assert_ramp(sides[k % 2], threads[k].y, N - ROUNDS, 0.5F * ROUNDS, 1);
        clReleaseCommandQueue(threads[k].queue);
    }
    for (int k = 0; k < COUNT_OF(sides); k++) {
        context_counts counts = context_count(sides[k]->context);
        bool minds_alignment = context_target(sides[k]->context)->is_gpu;
        assert_int_equal(counts.programs_built + counts.programs_loaded, 1 + minds_alignment);
        assert_int_equal(sides[k]->context->kernels.count, 1);
    }
    fixture_release(&other);
}

typedef struct long_sum_job {
    fixture *f;
    const char *source;
    cl_mem x, y;
    oclk_status status;
} long_sum_job;

static void *parse_run_and_tune(void *data)
{
    long_sum_job *d = data;
    fixture *f = d->f;
    oclk_arg args[] = {floats(d->x, N, 0, 1), floats(d->y, N, 0, 1)};
    oclk_tune_options briefly = {.struct_size = sizeof briefly, .budget_seconds = 1};
    oclk_kernel *kernel = NULL;
    d->status = oclk_kernel_parse(f->context, d->source, NULL, &kernel, &f->error);
    if (!d->status)
        d->status = oclk_enqueue(kernel, f->queue, args, 2, 0, NULL, NULL, &f->error);
    if (!d->status)
        d->status = oclk_tune(kernel, args, 2, &briefly, NULL, &f->error);
    clFinish(f->queue);
    oclk_cache_save_programs(f->context);
    oclk_kernel_release(kernel);
    return NULL;
}

static void a_long_sum_compiles_on_a_small_stack(void **state)
{
    enum { TERMS = 1000, STACK_BYTES = 128 << 10 };
    fixture *f = *state;
    fixture_reopen(f, (oclk_context_options){0});
    text source = {.pool = &f->pool};
    text_add(&source, "kernel k(x: f32[N], out y: f32[N]) { y[i] = x[i]");
    for (int k = 1; k < TERMS; k++)
        text_add(&source, " + x[i]");
    text_add(&source, "; }");
    long_sum_job d = {f, text_string(&source), fixture_ramp(f, N, 0, 1), fixture_ramp(f, N, 0, 0), OCLK_OK};
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    assert_int_equal(pthread_attr_setstacksize(&small, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &small, parse_run_and_tune, &d), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small);
    assert_ok(f, d.status);
    assert_ramp(f, d.y, N, 0, TERMS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {device_test(threads_share_the_operations_of_two_cold_contexts),
                                       device_test(a_long_sum_compiles_on_a_small_stack)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
