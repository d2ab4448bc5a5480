#include "tools/command/workload.h"

#include "autotune/store.h"
#include "base/number.h"
#include "kernels/standard.h"
#include "tools/command/files.h"
#include "tools/command/work.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { LARGEST_FILE = 256 << 20 };

static const char standard_set[] =
    "{\"kernel\": \"gemm\", \"args\": {\"M\": 1024, \"N\": 1024, \"K\": 1024}}\n"
    "{\"kernel\": \"gemm\", \"args\": {\"M\": 1024, \"N\": 1024, \"K\": 1024, \"b.order\": \"F\"}}\n"
    "{\"kernel\": \"gemm\", \"args\": {\"M\": 128, \"N\": 128, \"K\": 128}}\n"
    "{\"kernel\": \"batched_gemm\", \"args\": {\"B\": 32, \"M\": 128, \"N\": 128, \"K\": 128}}\n"
    "{\"kernel\": \"conv2d\", \"args\": {\"B\": 4, \"C\": 64, \"H\": 56, \"W\": 56, \"F\": 64, \"R\": 3, \"S\": 3, "
    "\"P\": 56, \"Q\": 56}}\n"
    "{\"kernel\": \"gemv\", \"args\": {\"M\": 2048, \"N\": 2048}}\n"
    "{\"kernel\": \"gemv\", \"args\": {\"M\": 2048, \"N\": 2048, \"a.order\": \"F\"}}\n"
    "{\"kernel\": \"transpose\", \"args\": {\"M\": 2048, \"N\": 2048}}\n"
    "{\"kernel\": \"softmax\", \"args\": {\"M\": 1024, \"N\": 1024}}\n"
    "{\"kernel\": \"layer_norm\", \"args\": {\"M\": 1024, \"N\": 1024}}\n"
    "{\"kernel\": \"row_sums\", \"args\": {\"M\": 1024, \"N\": 1024}}\n"
    "{\"kernel\": \"column_sums\", \"args\": {\"M\": 1024, \"N\": 1024}}\n"
    "{\"kernel\": \"histogram\", \"args\": {\"N\": 4000000, \"BINS\": 256}}\n"
    "{\"kernel\": \"axpy\", \"args\": {\"N\": 4000000}}\n"
    "{\"kernel\": \"dot\", \"args\": {\"N\": 4000000}}\n"
    "{\"kernel\": \"nrm2\", \"args\": {\"N\": 4000000}}\n"
    "{\"kernel\": \"sum\", \"args\": {\"N\": 4000000}}\n"
    "{\"kernel\": \"cumsum\", \"args\": {\"N\": 4000000}}\n";

static _Noreturn void refuse(invocation *call, const char *name, const char *wanted)
{
    arena_fail(call->pool, OCLK_ERROR_FILE, "\"%s\" must be %s", name, wanted);
}

static int read_integers(invocation *call, const json_t *array, const char *name, int64_t values[OCLK_MAX_RANK])
{
    bool fine = json_is_array(array) && json_array_size(array) <= OCLK_MAX_RANK;
    for (size_t k = 0; fine && k < json_array_size(array); k++) {
        fine = json_is_whole(json_array_get(array, k));
        values[k] = json_whole_value(json_array_get(array, k));
    }
    if (!fine)
        refuse(call, name, "an array of at most 8 whole numbers");
    return (int)json_array_size(array);
}

static oclk_arg read_array(invocation *call, const json_t *json, oclk_type type)
{
    int64_t extents[OCLK_MAX_RANK] = {0};
    int64_t strides[OCLK_MAX_RANK];
    const json_t *given_strides = json_object_get(json, "strides");
    const json_t *offset = json_object_get(json, "offset");
    int rank = read_integers(call, json_object_get(json, "extents"), "extents", extents);
    if (given_strides && read_integers(call, given_strides, "strides", strides) != rank)
        refuse(call, "strides", "as long as \"extents\"");
    if (offset && !json_is_whole(offset))
        refuse(call, "offset", "a whole number");
    oclk_arg arg = oclk_array(NULL, type, rank, extents, given_strides ? strides : NULL);
    /* Only the offset's low bits are logged. Negative strides need room below it. */
    uint64_t below = 0;
    for (int axis = 0; axis < rank; axis++)
        if (arg.strides[axis] < 0 && extents[axis] > 0)
            below -= (uint64_t)arg.strides[axis] * (uint64_t)(extents[axis] - 1);
    arg.offset = (int64_t)((uint64_t)json_whole_value(offset) + (below + 255) / 256 * 256);
    return arg;
}

static void read_part(invocation *call, const json_t *json, ir_type type, unsigned char *bytes)
{
    bool is_float = ir_type_is_float(type);
    ir_value given = is_float ? (ir_value){.f = json_number_value(json)} : (ir_value){.i = json_whole_value(json)};
    ir_value value = ir_value_cast(is_float ? IR_F64 : IR_I64, type, given);
    if (is_float ? !json_is_number(json) : !json_is_whole(json) || value.i != given.i)
        refuse(call, "value", arena_format(call->pool, "a number of type %s", ir_type_name(type)));
    ir_value_store(type, bytes, value);
}

static oclk_arg read_arg(invocation *call, const json_t *json)
{
    const char *name = json_string_value(json_object_get(json, "type"));
    ir_type type = name ? ir_type_named(name, strlen(name)) : IR_NO_TYPE;
    if (type == IR_NO_TYPE || type > IR_C128)
        refuse(call, "type", "the name of a type, such as \"f32\"");
    const json_t *value = json_object_get(json, "value");
    if (!value)
        return read_array(call, json, (oclk_type)type);
    ir_type part = ir_part_type(type);
    oclk_arg arg = {.kind = OCLK_ARG_SCALAR, .type = (oclk_type)type};
    read_part(call, part == type ? value : json_array_get(value, 0), part, arg.value);
    if (part != type)
        read_part(call, json_array_get(value, 1), part, arg.value + ir_type_bytes(part));
    return arg;
}

static tune_job *recorded_job(invocation *call, kernel_source source, const json_t *given)
{
    const front_kernel *definition = source_kernel(call, source);
    int count = definition->parameters.count;
    oclk_arg *args = arena_array(call->pool, oclk_arg, count);
    for (int k = 0; k < count; k++) {
        const char *name = definition->parameters.items[k].name;
        if (!json_is_object(json_object_get(given, name)))
            refuse(call, name, "in \"args\", and an object, since another argument is one");
        args[k] = read_arg(call, json_object_get(given, name));
    }
    return job_create(call->pool, source.module, definition, args, json_object_size(given));
}

static assignments read_assignments(invocation *call, json_t *given)
{
    assignments read = {0};
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at)) {
        const json_t *json = json_object_iter_value(at);
        char digits[NUMBER_TEXT_SIZE];
        const char *value = json_string_value(json);
        if (json_is_whole(json))
            value = arena_format(call->pool, "%" PRId64, json_whole_value(json));
        else if (json_is_real(json))
            value = arena_format(call->pool, "%s", number_format(digits, json_real_value(json), false));
        else if (!value)
            refuse(call, json_object_iter_key(at), "a number or a string");
        list_push(call->pool, &read, (assignment){json_object_iter_key(at), value, false});
    }
    return read;
}

tune_job *problem_job(invocation *call, const problem *p)
{
    tune_job *job = job_create(call->pool, p->module, p->definition, p->args, (size_t)p->count);
    job->data = problem_buffers(call->pool, p);
    return job;
}

static tune_job *open_job(invocation *call, const json_t *json, problem_mode mode)
{
    const char *kernel = json_string_value(json_object_get(json, "kernel"));
    const json_t *kernel_text = json_object_get(json, "source");
    json_t *given = json_object_get(json, "args");
    if (!kernel)
        arena_fail(call->pool, OCLK_ERROR_FILE, "expected a call, such as %.*s", (int)strcspn(standard_set, "\n"),
                   standard_set);
    if (kernel_text && !json_is_string(kernel_text))
        refuse(call, "source", "a string");
    if (given && !json_is_object(given))
        refuse(call, "args", "an object");
    kernel_source source =
        kernel_text ? source_from_text(call, json_string_value(kernel_text)) : source_open(call, kernel);
    source.name = kernel_text ? kernel : source.name;
    if (json_is_true(json_object_get(json, "standard")))
        standard_adopt(source.module);
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        if (json_is_object(json_object_iter_value(at)))
            return recorded_job(call, source, given);
    return problem_job(call, problem_from_source(call, source, read_assignments(call, given), mode));
}

tune_job *workload_job(invocation *call, const workload_item *item)
{
    return open_job(call, item->call, PROBLEM_MEASURE);
}

tune_job *workload_outline(invocation *call, const workload_item *item)
{
    return open_job(call, item->call, PROBLEM_OUTLINE);
}

oclk_plan_options workload_plan_options(invocation *call, const workload_item *item)
{
    json_t *setting = json_object_get(item->call, "setting"), *given = json_object_get(item->call, "ranges");
    if (setting && !json_is_string(setting))
        refuse(call, "setting", "a string");
    if (given && !json_is_object(given))
        refuse(call, "ranges", "an object, such as {\"N\": [1, 4096]}");
    LIST(oclk_range) ranges = {0};
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at)) {
        const json_t *ends = json_object_iter_value(at), *least = json_array_get(ends, 0),
                     *greatest = json_array_get(ends, 1);
        if (json_array_size(ends) != 2 || !json_is_whole(least) || !json_is_whole(greatest))
            refuse(call, json_object_iter_key(at), "two whole numbers in \"ranges\", such as [1, 4096]");
        list_push(call->pool, &ranges,
                  (oclk_range){json_object_iter_key(at), json_whole_value(least), json_whole_value(greatest)});
    }
    return (oclk_plan_options){sizeof(oclk_plan_options), json_string_value(setting), ranges.items,
                               (size_t)ranges.count};
}

/* Floats that are scalars never change a program. */
static uint64_t mix_call(uint64_t key, const tune_job *job, oclk_plan_options options)
{
    for (int k = 0; k < job->count; k++)
        if (job->args[k].kind == OCLK_ARG_ARRAY || ir_type_is_integer((ir_type)job->args[k].type))
            key = XXH3_64bits_withSeed(&job->args[k], sizeof job->args[k], key);
    for (const oclk_range *range = options.ranges; options.range_count--; range++)
        key = XXH3_64bits_withSeed(
            range->name, strlen(range->name),
            XXH3_64bits_withSeed((int64_t[]){range->least, range->greatest}, 2 * sizeof(int64_t), key));
    return options.setting ? XXH3_64bits_withSeed(options.setting, strlen(options.setting), key) : key;
}

typedef struct reader {
    invocation *call;
    oclk_context *context;
    workload_merging merging;
    json_t *calls; /* owns them all */
    workload items;
    workload_item item; /* in hand */
} reader;

static double rough_seconds(arena *pool, const tune_job *job)
{
    double bytes = 0;
    for (int k = 0; k < job->count; k++)
        bytes += (double)job->bytes[k];
    double flops = work_flops(pool, &(problem){.kernel = job->kernel, .slots = job->slots, .count = job->count});
    return 1e-5 + flops / 1e11 + bytes / 2e10;
}

static void size_up(invocation *inner, void *data)
{
    reader *r = data;
    const tune_job *job = open_job(inner, r->item.call, PROBLEM_OUTLINE);
    const json_t *calls = json_object_get(r->item.call, "calls");
    if (calls && !(json_number_value(calls) > 0))
        refuse(inner, "calls", "a positive number");
    r->item.title = arena_format(r->call->pool, "%s", job_title(inner->pool, job));
    r->item.key = XXH3_64bits_withSeed(job->shape.strides, strlen(job->shape.strides), job->hash);
    for (int k = 0; k < job->shape.size_count; k++)
        r->item.key = size_classes_add(r->item.key, job->shape.sizes[k]);
    oclk_plan_options planned = workload_plan_options(inner, &r->item);
    if (r->merging == WORKLOAD_CALLS)
        r->item.key = mix_call(r->item.key, job, planned);
    r->item.call_cost = r->item.cost = rough_seconds(inner->pool, job) * (calls ? json_number_value(calls) : 1);
    r->item.is_tuned = store_has_finished(r->context, job);
}

static void size_up_apart(void *data)
{
    command_nest(((reader *)data)->call, size_up, data);
}

static void add_call(reader *r, const json_t *json, const char *place)
{
    invocation *call = r->call;
    r->item = (workload_item){.call = json, .place = place};
    oclk_error error;
    if (arena_run(call->pool, size_up_apart, r, &error)) {
        call->is_usage_error = false;
        arena_fail(call->pool, OCLK_ERROR_FILE, "%s: %s", place, error.message);
    }
    list_each (same, r->items) {
        if (same->key != r->item.key)
            continue;
        double cost = same->cost + r->item.cost;
        *same = same->call_cost >= r->item.call_cost ? *same : r->item;
        same->cost = cost;
        return;
    }
    list_push(call->pool, &r->items, r->item);
}

static const json_t *keep(reader *r, json_t *json)
{
    if (json_array_append_new(r->calls, json) != 0)
        arena_fail(r->call->pool, OCLK_ERROR_MEMORY, "out of host memory");
    return json;
}

static int count_lines(const char *chars, size_t length)
{
    int lines = 0;
    for (size_t k = 0; k < length; k++)
        lines += chars[k] == '\n' || (chars[k] == '\r' && chars[k + 1] != '\n');
    return lines;
}

/* One JSON value after another, however they are spread over lines. Each is a call, or an array of calls. */
static void read_calls(reader *r, const char *name, const char *chars, size_t length)
{
    arena *pool = r->call->pool;
    for (int line = 1; length;) {
        /* Files that were joined have a byte-order mark at each seam. */
        command_try(r->call, json_text_start(&chars, &length, name, &r->call->error));
        size_t taken = strspn(chars, " \t\r\n");
        if (!taken && length) {
            json_error_t complaint;
            json_t *json = json_loadb(chars, length, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &complaint);
            if (!json)
                arena_fail(pool, OCLK_ERROR_FILE, "%s:%d: %s; a workload is JSON, with an object for each call", name,
                           line + (complaint.line > 0 ? complaint.line - 1 : 0), complaint.text);
            keep(r, json);
            if (json_is_object(json))
                add_call(r, json, arena_format(pool, "%s:%d", name, line));
            for (size_t k = 0; k < json_array_size(json); k++)
                add_call(r, json_array_get(json, k), arena_format(pool, "%s:%d: call %zu", name, line, k + 1));
            taken = (size_t)complaint.position;
        }
        line += count_lines(chars, taken);
        chars += taken;
        length -= taken;
    }
}

static int costliest_first(const void *left, const void *right)
{
    const workload_item *a = left;
    const workload_item *b = right;
    if (a->cost != b->cost)
        return a->cost > b->cost ? -1 : 1;
    return (a->key > b->key) - (a->key < b->key);
}

workload workload_open(invocation *call, oclk_context *context, const char *path, workload_merging merging)
{
    reader r = {call, context, merging, .calls = command_keep_json(call, json_array())};
    if (path) {
        size_t length;
        const char *chars = files_read(call->pool, path, LARGEST_FILE, &length);
        if (length > LARGEST_FILE)
            arena_fail(call->pool, OCLK_ERROR_FILE, "%s is too large: a workload has at most 256 MiB", path);
        read_calls(&r, path, chars, length);
    } else {
        read_calls(&r, "the standard set", standard_set, strlen(standard_set));
    }
    if (!r.items.count)
        arena_fail(call->pool, OCLK_ERROR_FILE, "%s holds no calls", path);
    qsort(r.items.items, (size_t)r.items.count, sizeof *r.items.items, costliest_first);
    return r.items;
}

void workload_shard(workload *items, int first, int count)
{
    int kept = 0;
    for (int k = 0; k < items->count; k++)
        if (k % count == first)
            items->items[kept++] = items->items[k];
    items->count = kept;
}
