#include "autotune/store.h"

#include "runtime/context.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

void store_recall(oclk_context *context, search_request *request)
{
    const tune_job *job = request->settings.job;
    int count = settings_nearest(&context->settings, job->hash, &job->shape, request->neighbours, MAX_NEIGHBOURS);
    request->neighbours[count] = NULL;
    request->tried = settings_tried(&context->settings, job->hash, &job->shape);
    request->stored = request->tried ? request->neighbours[0] : NULL;
}

bool store_has_finished(oclk_context *context, const tune_job *job)
{
    const char *tried = settings_tried(&context->settings, job->hash, &job->shape);
    return tried && !*tried;
}

static json_int_t nanoseconds(double seconds)
{
    return llround(seconds * 1e9);
}

json_t *store_describe(arena *pool, const oclk_context *context, const tune_job *job, const search_result *result)
{
    const char *title = job_title(pool, job);
    const char *hash = arena_format(pool, "%016" PRIx64, job->hash);
    json_t *entry =
        json_pack("{s:s, s:s, s:s, s:o, s:s, s:I, s:I, s:s, s:I, s:s*}", "call", title, "kernel", hash, "strides",
                  job->shape.strides, "sizes", json_integers(job->shape.sizes, job->shape.size_count), "setting",
                  result->setting, "nanoseconds", nanoseconds(result->seconds), "default_nanoseconds",
                  nanoseconds(result->default_seconds), "driver", context->facts.driver_version, "time",
                  (json_int_t)time(NULL), "tried", result->was_stopped ? result->tried : NULL);
    json_t *file = settings_file_new(context->facts.platform_name, context->facts.name);
    if (json_array_append_new(json_object_get(file, "entries"), entry) != 0) {
        json_decref(file);
        arena_fail(pool, OCLK_ERROR_MEMORY, "out of host memory");
    }
    return file;
}

oclk_status store_keep(oclk_context *context, const json_t *file, merge_report *report, oclk_error *error)
{
    *report = (merge_report){0};
    oclk_status status = settings_add(&context->settings, json_object_get(file, "entries"), error);
    if (status || !context->settings.path[0])
        return status;
    return settings_file_merge(context->settings.path, file, true, report, error);
}
