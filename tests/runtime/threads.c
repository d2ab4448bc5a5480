/* Threads that share a context, and contexts that work side by side. tools/test-long runs this under ThreadSanitizer.
 */
#include "tests/runtime/fixture.h"

#include <oclk/ops.h>
#include <oclk/tune.h>

enum { THREADS = 8, N = 1000, ROUNDS = 50 };

typedef struct adder {
    pthread_t thread;
    pthread_barrier_t *start;
    oclk_context *context;
    cl_command_queue queue;
    cl_mem y;
    oclk_status status;
} adder;

/* Each call's input overlaps its output, so the scratch buffers are raced too. */
static void *add(void *data)
{
    adder *a = data;
    pthread_barrier_wait(a->start);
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
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    adder threads[THREADS];
    for (int k = 0; k < THREADS; k++) {
        oclk_context *context = sides[k % 2]->context;
        threads[k] =
            (adder){.start = &start,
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
        assert_int_equal(sides[k]->context->shelf.count, 1);
    }
    pthread_barrier_destroy(&start);
    fixture_release(&other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {device_test(threads_share_the_operations_of_two_cold_contexts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
