/* The kernels that should run at the speed of memory, against the driver's own copy. */
#include "runtime/runtime.h"
#include "tools/bench/exact.h"

#include <string.h>

enum { ELEMENTS = 1 << 26, GROWTH_ELEMENTS = 1 << 25, GROWTH = 10 };
/* Each parameter's data starts this much further into the same values. */
enum { STAGGER = 1009, SPARE = 8 * STAGGER };

typedef struct memory_case {
    const char *name, *kernel, *sizes;
    double target;
    exact_judge *is_right; /* NULL where the interpreter can judge a sample */
} memory_case;

typedef struct copy_peer {
    const bench *owner;
    cl_mem from, to;
    size_t bytes;
} copy_peer;

/* What a suite's cases share. */
typedef struct memory_run {
    const float *values;
    contender copies[2];
    const memory_case *current;
} memory_run;

static double run_copy(void *self)
{
    const copy_peer *copy = self;
    const bench *b = copy->owner;
    double start = seconds_now();
    cl_int code = clEnqueueCopyBuffer(b->queue, copy->from, copy->to, 0, 0, copy->bytes, 0, NULL, NULL);
    if (code != CL_SUCCESS || (code = clFinish(b->queue)) != CL_SUCCESS)
        command_try(b->call, error_set_opencl(&b->call->error, code, "copying a buffer"));
    return seconds_now() - start;
}

static void release_buffer(void *buffer)
{
    clReleaseMemObject(buffer);
}

static cl_mem make_buffer(bench *b, size_t bytes, const void *data)
{
    cl_mem buffer;
    command_try(b->call, oclk_buffer_create(b->context, bytes, data, &buffer, &b->call->error));
    command_defer(b->call, release_buffer, buffer);
    return buffer;
}

static contender copy_contender(bench *b, const float *values, size_t count)
{
    copy_peer *copy = arena_new(b->call->pool, copy_peer);
    *copy = (copy_peer){b, .bytes = count * sizeof *values};
    copy->from = make_buffer(b, copy->bytes, values);
    copy->to = make_buffer(b, copy->bytes, NULL);
    run_copy(copy);
    void *copied = arena_alloc(b->call->pool, copy->bytes, 1);
    command_try(b->call, oclk_buffer_read(b->queue, copy->to, copy->bytes, copied, &b->call->error));
    if (memcmp(copied, values, copy->bytes) != 0)
        arena_fail(b->call->pool, OCLK_ERROR_INTERNAL, "clEnqueueCopyBuffer is wrong");
    return (contender){"the copy", run_copy, copy, .work = 2.0 * (double)copy->bytes};
}

static const float *make_values(bench *b, size_t count)
{
    float *values = exact_values(b->call->pool, count + SPARE);
    values[count / 3 * 2] = 2; /* so that the greatest is not among the first */
    return values;
}

/* Each input and each output counts once. An `inout` array is both. */
static double bytes_moved(const problem *p)
{
    double bytes = 0;
    for (int k = 0; k < p->count; k++)
        bytes += (double)p->arrays[k].bytes * ((p->arrays[k].data != NULL) + problem_is_output(p, k));
    return bytes;
}

static session *checked_session(bench *b, const memory_run *run, const char *sizes)
{
    problem *p = bench_bare_problem(b, run->current->kernel, sizes);
    for (int k = 0; k < p->count; k++) {
        const ir_array *array = p->kernel->parameters.items[k].array;
        if (array && array->role != IR_ROLE_OUT)
            p->arrays[k].data = (void *)&run->values[(ptrdiff_t)k * STAGGER];
    }
    session *s = bench_session(b, p);
    if (run->current->is_right)
        exact_check_session(b, run->current->is_right, s);
    else
        bench_check_session(b, bench_reference(b, p), s);
    return s;
}

static void against_copy(bench *b, const void *data)
{
    const memory_run *run = data;
    session *s = checked_session(b, run, run->current->sizes);
    bench_race(b, &(race){bench_contender(s, bytes_moved(s->p)),
                          {run->copies[0]},
                          "GB/s",
                          run->current->target,
                          oclk_plan_setting(s->plan)});
}

static void measure_scratch(bench *b, const void *data)
{
    const memory_case *shape = data;
    const problem *p = bench_bare_problem(b, shape->kernel, shape->sizes);
    double scratch = (double)oclk_plan_scratch_bytes(bench_session(b, p)->plan);
    bench_limit(b, 100 * scratch / (double)p->arrays[0].bytes, 1, "% of the input");
}

#define VECTOR "N=67108864"
#define SQUARE "M=8192 N=8192"

static const char bell[] = "kernel bell(x: f32[N], mean: f32, width: f32, height: f32, out y: f32[N]) {\n"
                           "    y[i] = height * exp((x[i] - mean) * (x[i] - mean) * width) + x[i];\n"
                           "}\n";
static const char permute[] =
    "kernel permute(x: f32[A, B, C, D], out y: f32[D, B, A, C]) { y[d, b, a, c] = x[a, b, c, d]; }";

/* The second moment is kept positive, since every input here has both signs. */
static const char adam[] = "kernel adam(t: f32, g: f32[N], inout p: f32[N], inout m: f32[N], inout v: f32[N]) {\n"
                           "    m[i] = 0.9 * m[i] + 0.1 * g[i];\n"
                           "    v[i] = 0.999 * abs(v[i]) + 0.001 * g[i] * g[i];\n"
                           "    p[i] -= 1e-3 * m[i] / (1 - pow(0.9, t)) / (sqrt(v[i] / (1 - pow(0.999, t))) + 1e-8);\n"
                           "}\n";

static const memory_case cases[] = {
    {"axpy", "axpy", VECTOR " alpha=0.5", 0.8, NULL},
    {"map with exp", bell, VECTOR " mean=0.25 width=-2 height=3", 0.8, NULL},
    {"adam", adam, "N=8388608 t=10", 0.8, NULL},
    {"sum", "sum", VECTOR, 0.8, exact_sum},
    {"dot", "dot", VECTOR, 0.8, exact_dot},
    {"row sums", "row_sums", SQUARE, 0.8, NULL},
    {"column sums", "column_sums", SQUARE, 0.8, NULL},
    {"gemv N", "gemv", SQUARE " beta=0", 0.8, NULL},
    {"gemv T", "gemv", SQUARE " beta=0 a.order=F", 0.8, NULL},
    {"max", "max", VECTOR, 0.6, exact_max},
    {"argmax", "argmax", VECTOR, 0.6, exact_argmax},
    {"stencil", "laplace", SQUARE, 0.6, NULL},
    {"row sums of 3", "row_sums", "M=22369621 N=3", 0.6, NULL},
    {"row sums of 17", "row_sums", "M=3947580 N=17", 0.6, NULL},
    {"scan", "cumsum", VECTOR, 0.5, exact_cumsum},
    {"softmax of 128", "softmax", "M=524288 N=128", 0.5, NULL},
    {"softmax of 1000", "softmax", "M=67108 N=1000", 0.5, NULL},
    {"softmax of 16384", "softmax", "M=4096 N=16384", 0.5, NULL},
    {"layer norm of 128", "layer_norm", "M=524288 N=128 epsilon=1e-5", 0.5, NULL},
    {"layer norm of 1000", "layer_norm", "M=67108 N=1000 epsilon=1e-5", 0.5, NULL},
    {"layer norm of 16384", "layer_norm", "M=4096 N=16384 epsilon=1e-5", 0.5, NULL},
    {"transpose 8192", "transpose", SQUARE, 0.45, NULL},
    {"transpose 8191", "transpose", "M=8191 N=8191", 0.45, NULL},
    {"permute 4-D", permute, "A=64 B=128 C=64 D=128", 0.45, NULL},
};

static const memory_case scratch_cases[] = {
    {"scratch: sum", "sum", VECTOR, 0, NULL},           {"scratch: argmax", "argmax", VECTOR, 0, NULL},
    {"scratch: row sums", "row_sums", SQUARE, 0, NULL}, {"scratch: column sums", "column_sums", SQUARE, 0, NULL},
    {"scratch: scan", "cumsum", VECTOR, 0, NULL},       {"scratch: recurrence", "recurrence", VECTOR, 0, NULL},
};

static void run_memory(bench *b)
{
    memory_run run = {.values = make_values(b, ELEMENTS)};
    if (!b->rival)
        run.copies[0] = copy_contender(b, run.values, ELEMENTS);
    for (run.current = cases; run.current < cases + COUNT_OF(cases); run.current++)
        bench_case(b, run.current->name, against_copy, &run);
    for (int k = 0; k < COUNT_OF(scratch_cases) && !b->rival; k++)
        bench_case(b, scratch_cases[k].name, measure_scratch, &scratch_cases[k]);
}

/* A case that gives sizes is a matrix with rows of 4096, and grows in M. */
static session *grown_session(bench *b, const memory_run *run, int count)
{
    enum { ROW = 4096 };
    const char *sizes = run->current->sizes ? arena_format(b->call->pool, "M=%d %s", count / ROW, run->current->sizes)
                                            : arena_format(b->call->pool, "N=%d", count);
    return checked_session(b, run, sizes);
}

/* The rival is raced at the larger size alone. */
static void measure_growth(bench *b, const void *data)
{
    const memory_run *run = data;
    session *large = grown_session(b, run, GROWTH * GROWTH_ELEMENTS);
    if (b->rival) {
        bench_race(b, &(race){bench_contender(large, bytes_moved(large->p)), .unit = "GB/s",
                              .setting = oclk_plan_setting(large->plan)});
        return;
    }
    contender ours[] = {bench_contender(grown_session(b, run, GROWTH_ELEMENTS), 0), bench_contender(large, 0)};
    bench_growth(b, ours, run->copies, 1.25);
}

static void run_growth(bench *b)
{
    static const memory_case growing[] = {
        {"axpy", "axpy", NULL, 0, NULL},           {"sum", "sum", NULL, 0, exact_sum},
        {"scan", "cumsum", NULL, 0, exact_cumsum}, {"column sums", "column_sums", "N=4096", 0, NULL},
        {"softmax", "softmax", "N=4096", 0, NULL}, {"transpose", "transpose", "N=4096", 0, NULL},
    };
    const size_t most = (size_t)GROWTH * GROWTH_ELEMENTS;
    memory_run run = {.values = make_values(b, most)};
    if (!b->rival) {
        run.copies[0] = copy_contender(b, run.values, GROWTH_ELEMENTS);
        run.copies[1] = copy_contender(b, run.values, most);
    }
    for (run.current = growing; run.current < growing + COUNT_OF(growing); run.current++)
        bench_case(b, run.current->name, measure_growth, &run);
}

const suite memory_suite = {"memory", "maps, reductions and scans of 2^26 elements, against clEnqueueCopyBuffer",
                            run_memory, 0, .is_paired = true};
const suite growth_suite = {"growth", "the time for 2^25 elements and for ten times that, against the copy's",
                            run_growth, 0, .is_paired = true};
