/* Launches are timed by the device's own clock, on a profiling queue. An event's times are added to its launch's row in
 * a callback, so a repeat of a million rounds needs no more memory than one round does. */
#include "tools/command/profile.h"

#include "runtime/describe.h"
#include "tools/command/work.h"

#include <stdatomic.h>
#include <stdio.h>

/* One launch of the list, with its totals over the rounds of the repeats around it. */
typedef struct row {
    const launch_step *launch;
    bool is_repeated;
    atomic_llong nanoseconds, timed, failed, enqueued; /* in the call at hand */
    double seconds;                                    /* in the best call */
} row;

typedef struct profile {
    session *s;
    cl_command_queue own_queue; /* the session's, while it has the profiling one */
    LIST(row *) rows;
} profile;

static void add_rows(profile *p, const launch_steps *steps, bool is_repeated)
{
    list_each (step, *steps) {
        if (step->is_repeat) {
            add_rows(p, &step->body, true);
            continue;
        }
        row *added = arena_new(p->s->call->pool, row);
        added->launch = step;
        added->is_repeated = is_repeated;
        list_push(p->s->call->pool, &p->rows, added);
    }
}

static void CL_CALLBACK add_time(cl_event event, cl_int status, void *data)
{
    row *own = data;
    cl_ulong start = 0, end = 0;
    if (status != CL_COMPLETE ||
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) ||
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL)) {
        own->failed++;
        return;
    }
    own->nanoseconds += (long long)(end - start);
    own->timed++;
}

static void observe(const launch_step *launch, cl_event event, void *data)
{
    list_each (each, ((profile *)data)->rows) {
        if ((*each)->launch != launch)
            continue;
        (*each)->enqueued++;
        if (clSetEventCallback(event, CL_COMPLETE, add_time, *each) != CL_SUCCESS)
            (*each)->failed++;
    }
}

/* Callbacks may run a moment after the queue has finished. */
static void await_callbacks(const profile *p)
{
    list_each (each, p->rows)
        while ((*each)->timed + (*each)->failed < (*each)->enqueued)
            clFinish(p->s->queue);
}

static void stop_profiling(void *data)
{
    profile *p = data;
    clFinish(p->s->queue);
    await_callbacks(p);
    context_observe_launches(p->s->context, NULL, NULL);
    clReleaseCommandQueue(p->s->queue);
    p->s->queue = p->own_queue;
}

static void start_profiling(profile *p)
{
    session *s = p->s;
    cl_int code;
    cl_command_queue queue = clCreateCommandQueue(oclk_context_opencl(s->context), oclk_context_device(s->context),
                                                  CL_QUEUE_PROFILING_ENABLE, &code);
    if (!queue)
        command_try(s->call, error_set_opencl(&s->call->error, code, "making a profiling queue"));
    p->own_queue = s->queue;
    s->queue = queue;
    context_observe_launches(s->context, observe, p);
    command_defer(s->call, stop_profiling, p);
}

/* Keeps the times of the call whose launches took least in all. */
static void time_calls(profile *p)
{
    enum { FEWEST_CALLS = 3 };
    const double shortest_seconds = 0.2;
    double start = seconds_now();
    long long best = INT64_MAX;
    for (int calls = 0; calls < FEWEST_CALLS || seconds_now() - start < shortest_seconds; calls++) {
        list_each (each, p->rows)
            (*each)->nanoseconds = (*each)->timed = (*each)->enqueued = 0;
        session_restore(p->s);
        session_call(p->s);
        await_callbacks(p);
        long long total = 0;
        list_each (each, p->rows) {
            if ((*each)->failed)
                arena_fail(p->s->call->pool, OCLK_ERROR_OPENCL, "the driver gives no times for its launches");
            total += (*each)->nanoseconds;
        }
        if (total >= best)
            continue;
        best = total;
        list_each (each, p->rows)
            (*each)->seconds = (double)(*each)->nanoseconds * 1e-9;
    }
}

/* Each array that the launch is given counts once. */
static double launch_bytes(const problem *p, const launch_list *list, const launch_step *launch, const ir_value *slots)
{
    double bytes = 0;
    list_each (buffer, launch->buffers) {
        const launch_scratch *scratch = buffer->is_scratch ? &list->scratch.items[buffer->position] : NULL;
        bytes += scratch ? (double)ir_formula_run(scratch->elements, slots).i * ir_type_bytes(scratch->type)
                         : (double)p->arrays[buffer->position].bytes;
    }
    return bytes;
}

/* A line's operations are shared by all its launches, so their rate is given once, beside the longest. */
static double line_flop_rate(const profile *p, const row *own, const int *host_lines)
{
    double seconds = 0;
    list_each (each, p->rows) {
        if ((*each)->launch->line != own->launch->line)
            continue;
        if ((*each)->seconds > own->seconds)
            return 0;
        seconds += (*each)->seconds;
    }
    return work_line_flops(p->s->call->pool, p->s->p, host_lines, own->launch->line) / seconds;
}

json_t *profile_measure(session *s)
{
    arena *pool = s->call->pool;
    const launch_list *list = plan_launch_list(s->plan);
    profile *p = arena_new(pool, profile);
    p->s = s;
    add_rows(p, &list->steps, false);
    start_profiling(p);
    time_calls(p);

    ir_value *slots = arena_array(pool, ir_value, list->slot_count);
    for (int k = 0; k < s->p->kernel->slot_count; k++)
        slots[k] = s->p->slots[k];
    const int *host_lines = summary_host_lines(pool, s->p->kernel, list);
    json_t *launches = command_keep_json(s->call, json_array());
    list_each (each, p->rows) {
        const row *own = *each;
        if (!own->enqueued)
            continue;
        json_t *entry =
            json_pack("{si ss sI sf}", "line", own->launch->line, "entry", list->entries.items[own->launch->entry],
                      "count", (json_int_t)own->enqueued, "seconds", own->seconds);
        /* A round often touches a small part of its arrays, and the list does not say which. */
        if (own->seconds > 0 && !own->is_repeated)
            json_object_set_new(entry, "gbytes_per_second",
                                json_real(launch_bytes(s->p, list, own->launch, slots) / own->seconds * 1e-9));
        double flop_rate = own->seconds > 0 ? line_flop_rate(p, own, host_lines) : 0;
        if (flop_rate > 0)
            json_object_set_new(entry, "gflops", json_real(flop_rate * 1e-9));
        json_array_append_new(launches, entry);
    }
    return launches;
}

static double number(const json_t *entry, const char *key)
{
    return json_number_value(json_object_get(entry, key));
}

static void print_rate(double rate)
{
    if (rate > 0)
        printf(" %9.4g", rate);
    else
        printf(" %9s", "-");
}

void profile_print(const json_t *launches)
{
    double total = 0;
    for (size_t k = 0; k < json_array_size(launches); k++)
        total += number(json_array_get(launches, k), "seconds");
    printf("\n%5s %9s %11s %6s %9s %9s  %s\n", "line", "launches", "ms", "share", "GFLOP/s", "GB/s", "entry point");
    for (size_t k = 0; k < json_array_size(launches); k++) {
        const json_t *entry = json_array_get(launches, k);
        double seconds = number(entry, "seconds");
        printf("%5.0f %9.0f %11.4f %5.0f%%", number(entry, "line"), number(entry, "count"), seconds * 1e3,
               total > 0 ? 100 * seconds / total : 0);
        print_rate(number(entry, "gflops"));
        print_rate(number(entry, "gbytes_per_second"));
        printf("  %s\n", json_string_value(json_object_get(entry, "entry")));
    }
}
