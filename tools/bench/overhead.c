/* The suite of what the run-time adds to a call, and what a large setting cache adds to a plan. */
#include "autotune/store.h"
#include "tools/bench/bench.h"

enum { CALLS = 100, CACHE_ENTRIES = 10000 };

/* What a hand-written caller of the same program would do: its arguments are worked out beforehand. */
typedef struct bare_launch {
    cl_program program;
    cl_kernel kernel;
    size_t items, group_size;
    LIST(struct bare_argument {
        size_t size;
        uint64_t bytes;
    })
    arguments;
} bare_launch;

typedef struct caller {
    session *s;
    const bare_launch *bare; /* or else through oclk */
    bool is_planned;
    rival_session *rival; /* if not NULL, in oclk's place */
} caller;

/* This thread's own time, which other work on the machine does not add to. */
static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void check(session *s, cl_int code)
{
    if (code != CL_SUCCESS)
        command_try(s->call, error_set_opencl(&s->call->error, code, "the bare launch"));
}

static void release_bare(void *data)
{
    const bare_launch *bare = data;
    clReleaseKernel(bare->kernel);
    clReleaseProgram(bare->program);
}

static const bare_launch *make_bare(session *s)
{
    arena *pool = s->call->pool;
    const launch_list *list = plan_launch_list(s->plan);
    if (list->steps.count != 1 || list->scratch.count)
        arena_fail(pool, OCLK_ERROR_UNSUPPORTED, "this case needs a setting with one launch and no scratch");
    const launch_step *step = list->steps.items;
    bare_launch *bare = arena_new(pool, bare_launch);
    cl_int code;
    bare->program =
        clCreateProgramWithSource(oclk_context_opencl(s->context), 1, (const char *[]){list->source}, NULL, &code);
    check(s, code ? code : clBuildProgram(bare->program, 0, NULL, "", NULL, NULL));
    bare->kernel = clCreateKernel(bare->program, list->entries.items[step->entry], &code);
    check(s, code);
    command_defer(s->call, release_bare, bare);
    bare->group_size = (size_t)step->group_size;
    bare->items = bare->group_size * (size_t)ir_formula_run(step->groups, s->p->slots).i;
    list_each (buffer, step->buffers)
        list_push(pool, &bare->arguments,
                  (struct bare_argument){sizeof(cl_mem), (uintptr_t)s->args[buffer->position].buffer});
    list_each (scalar, step->scalars) {
        struct bare_argument argument = {(size_t)ir_type_bytes(scalar->type), 0};
        ir_value_store(scalar->type, &argument.bytes, ir_formula_run(scalar->value, s->p->slots));
        list_push(pool, &bare->arguments, argument);
    }
    return bare;
}

static void enqueue(const caller *who)
{
    session *s = who->s;
    const bare_launch *bare = who->bare;
    size_t count = (size_t)s->p->count;
    if (who->rival) {
        rival_enqueue(who->rival, who->is_planned);
        return;
    }
    if (!bare) {
        oclk_error *error = &s->call->error;
        command_try(s->call, who->is_planned
                                 ? oclk_plan_enqueue(s->plan, s->queue, s->args, count, NULL, 0, NULL, NULL, error)
                                 : oclk_enqueue(s->kernel, s->queue, s->args, count, 0, NULL, NULL, error));
        return;
    }
    for (int k = 0; k < bare->arguments.count; k++)
        check(s,
              clSetKernelArg(bare->kernel, (cl_uint)k, bare->arguments.items[k].size, &bare->arguments.items[k].bytes));
    check(s, clEnqueueNDRangeKernel(s->queue, bare->kernel, 1, NULL, &bare->items, &bare->group_size, 0, NULL, NULL));
}

/* The queue is held meanwhile, so that the host's work is all that is timed. */
static double time_enqueues(void *self)
{
    const caller *who = self;
    session *s = who->s;
    cl_int code;
    cl_event gate = clCreateUserEvent(oclk_context_opencl(s->context), &code);
    check(s, code ? code : clEnqueueMarkerWithWaitList(s->queue, 1, &gate, NULL));
    double start = thread_seconds();
    for (int k = 0; k < CALLS; k++)
        enqueue(who);
    double seconds = thread_seconds() - start;
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    check(s, clFinish(s->queue));
    return seconds;
}

typedef struct enqueue_case {
    const char *name, *kernel, *assignments;
    bool is_planned;
} enqueue_case;

static void race_enqueue(bench *b, const void *data)
{
    const enqueue_case *chosen = data;
    session *s = bench_session(b, bench_problem(b, chosen->kernel, chosen->assignments));
    bench_check_session(b, bench_reference(b, s->p), s);
    caller ours = {s, .is_planned = chosen->is_planned};
    caller theirs = {s, b->rival ? NULL : make_bare(s), chosen->is_planned, bench_rival(b, s)};
    bench_race(b, &(race){{"oclk", time_enqueues, &ours, .work = 1},
                          {{b->rival ? RIVAL_NAME : "bare", time_enqueues, &theirs, .work = 1}},
                          .target = chosen->is_planned ? 1 / 1.3 : 0.5});
}

/* From a new kernel, so that the setting is looked up and the launch list compiled; the program is built already. */
static double time_plan(void *self)
{
    session *s = self;
    oclk_kernel_release(s->kernel);
    command_try(s->call, oclk_kernel_standard(s->context, "gemm", &s->kernel, &s->call->error));
    double start = thread_seconds();
    session_plan(s, NULL);
    return thread_seconds() - start;
}

static void release_context(void *context)
{
    oclk_context_release(context);
}

/* The worst case: every entry is of this kernel and near this shape, and none is of its class. */
static session *with_entries(bench *b, const problem *p, int count, const char *setting)
{
    invocation *call = b->call;
    oclk_context *context;
    oclk_context_options options = {sizeof options, .flags = OCLK_NO_SETTING_CACHE | OCLK_NO_BINARY_CACHE};
    command_try(call, oclk_context_create(oclk_context_opencl(b->context), oclk_context_device(b->context), &options,
                                          &context, &call->error));
    command_defer(call, release_context, context);
    tune_job *job = job_create(call->pool, p->module, p->definition, p->args, (size_t)p->count);
    json_t *all =
        command_keep_json(call, store_describe(call->pool, context, job, &(search_result){.setting = setting}));
    json_t *entries = json_object_get(all, "entries");
    json_t *model = command_keep_json(call, json_incref(json_array_get(entries, 0)));
    json_array_clear(entries);
    for (int k = 0; k < count; k++) {
        json_t *entry = json_copy(model);
        json_object_set_new(entry, "sizes", json_pack("[iii]", 10 + k % 22, 10 + k / 22 % 22, 10 + k / 22 / 22));
        json_array_append_new(entries, entry);
    }
    merge_report report;
    command_try(call, store_keep(context, all, &report, &call->error));
    return session_share(call, p, context, b->queue);
}

static void race_lookup(bench *b, const void *data)
{
    (void)data;
    const problem *p = bench_problem(b, "gemm", "M=64 N=64 K=64");
    const char *setting = oclk_plan_setting(bench_session(b, p)->plan);
    session *many = with_entries(b, p, CACHE_ENTRIES, setting);
    session *one = with_entries(b, p, 1, setting);
    time_plan(many);
    time_plan(one);
    bench_race(
        b,
        &(race){{"oclk", time_plan, many, .work = 1}, {{"one entry", time_plan, one, .work = 1}}, .target = 1 / 1.05});
}

static void run_overhead(bench *b)
{
    static const char twice[] = "kernel twice(x: f32[N], out y: f32[N]) { y[i] = 2 * x[i]; }";
    static const enqueue_case cases[] = {
        {"100 planned maps", twice, "N=64", true},
        {"100 planned GEMMs", "gemm", "M=16 N=16 K=16 beta=0", true},
        {"100 maps with no plan", twice, "N=64", false},
        {"100 GEMMs with no plan", "gemm", "M=16 N=16 K=16 beta=0", false},
    };
    for (int k = 0; k < COUNT_OF(cases); k++)
        bench_case(b, cases[k].name, race_enqueue, &cases[k]);
    if (!b->rival)
        bench_case(b, "a plan among 10,000 settings", race_lookup, NULL);
}

const suite overhead_suite = {"overhead", "the host's time to enqueue, and to look a setting up", run_overhead, 0,
                              .is_paired = true};
