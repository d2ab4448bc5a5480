/* Printing results. */
#include "tools/bench/report.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct report {
    invocation *call;
    FILE *table;
    json_t *all, *notes, *cases;
    int case_count, ratio_count, misses;
    double log_sum, untuned_log_sum, lowest;
    bool has_untuned;
};

static void release_json(void *value)
{
    json_decref(value);
}

report *report_create(invocation *call, const char *device, bool as_json)
{
    report *out = arena_new(call->pool, report);
    *out = (report){call, as_json ? stderr : stdout, .notes = json_array()};
    out->all = json_pack("{ss ss* so s[]}", "version", oclk_version(), "device", device, "notes", out->notes, "suites");
    command_defer(call, release_json, out->all);
    fprintf(out->table, "oclk %s on %s. A ratio above 1 means that oclk is faster.\n", oclk_version(), device);
    return out;
}

void bench_note(bench *b, const char *format, ...)
{
    char note[512];
    va_list args;
    va_start(args, format);
    vsnprintf(note, sizeof note, format, args);
    va_end(args);
    json_t *notes = b->report->notes;
    for (size_t k = 0; k < json_array_size(notes); k++)
        if (strcmp(json_string_value(json_array_get(notes, k)), note) == 0)
            return;
    json_array_append_new(notes, json_string(note));
    fprintf(b->report->table, "  note: %s\n", note);
}

void report_start_suite(report *out, const suite *started)
{
    out->cases = json_array();
    out->ratio_count = 0;
    out->log_sum = out->untuned_log_sum = 0;
    out->lowest = INFINITY;
    json_array_append_new(json_object_get(out->all, "suites"),
                          json_pack("{ss so}", "name", started->name, "cases", out->cases));
    fprintf(out->table, "\n%s: %s\n", started->name, started->summary);
}

/* Ends a line of the table, and completes its JSON. */
static void judge(report *out, json_t *entry, const char *relation, double target, bool is_met)
{
    if (relation) {
        fprintf(out->table, "  (%s %g%s)", relation, target, is_met ? "" : ": MISSED");
        json_object_set_new(entry, "target", json_real(target));
        json_object_set_new(entry, "met", json_boolean(is_met));
        out->misses += !is_met;
    }
    fprintf(out->table, "\n");
    fflush(out->table);
}

static json_t *add_case(report *out, const char *name)
{
    json_t *entry = json_pack("{ss}", "name", name);
    json_array_append_new(out->cases, entry);
    out->case_count++;
    fprintf(out->table, "  %-28s", name);
    return entry;
}

static json_t *add_timing(report *out, const contender *who, double seconds, const char *unit)
{
    fprintf(out->table, "  %s %8.2f", who->name, unit ? who->work / seconds * 1e-9 : seconds * 1e3);
    json_t *timing = json_pack("{ss sf}", "name", who->name, "seconds", seconds);
    if (unit)
        json_object_update_new(timing, json_pack("{sf ss}", "rate", who->work / seconds * 1e-9, "unit", unit));
    return timing;
}

void report_race(report *out, const char *name, const race *r, const race_result *result)
{
    json_t *entry = add_case(out, name), *peers = json_array();
    json_object_set_new(entry, "oclk", add_timing(out, &r->ours, result->seconds, r->unit));
    for (int k = 0; k < result->peer_count; k++)
        json_array_append_new(peers, add_timing(out, &r->peers[k], result->peer_seconds[k], r->unit));
    json_object_update_new(entry, json_pack("{so ss*}", "peers", peers, "setting", r->setting));
    fprintf(out->table, " %s", r->unit ? r->unit : "ms");
    if (result->peer_count) {
        fprintf(out->table, "  ratio %5.2f", result->ratio);
        json_object_set_new(entry, "ratio", json_real(result->ratio));
        out->ratio_count++;
        out->log_sum += log(result->ratio);
        out->lowest = fmin(out->lowest, result->ratio);
    }
    if (result->peer_count && result->untuned_ratio > 0) {
        fprintf(out->table, "  untuned %5.2f", result->untuned_ratio);
        json_object_set_new(entry, "untuned_ratio", json_real(result->untuned_ratio));
        out->untuned_log_sum += log(result->untuned_ratio);
        out->has_untuned = true;
    }
    judge(out, entry, result->peer_count && r->target > 0 ? "at least" : NULL, r->target, result->ratio >= r->target);
}

void bench_limit(bench *b, double value, double limit, const char *unit)
{
    json_t *entry = add_case(b->report, b->case_name);
    json_object_update_new(entry, json_pack("{sf ss}", "value", value, "unit", unit));
    fprintf(b->report->table, "  %10.4g %s", value, unit);
    judge(b->report, entry, "at most", limit, value <= limit);
}

void report_end_suite(report *out, double target)
{
    if (out->ratio_count == 0 || target == 0)
        return;
    json_t *suites = json_object_get(out->all, "suites"), *entry = json_array_get(suites, json_array_size(suites) - 1);
    double mean = exp(out->log_sum / out->ratio_count);
    json_object_update_new(entry, json_pack("{sf sf}", "geometric_mean", mean, "lowest", out->lowest));
    fprintf(out->table, "  %d cases: lowest ratio %.2f, geometric mean %.3f", out->ratio_count, out->lowest, mean);
    if (out->has_untuned) {
        double untuned = exp(out->untuned_log_sum / out->ratio_count);
        json_object_set_new(entry, "untuned_geometric_mean", json_real(untuned));
        fprintf(out->table, ", untuned %.2f", untuned);
    }
    judge(out, entry, "at least", target, mean >= target);
}

void report_finish(report *out)
{
    if (out->case_count == 0)
        arena_fail(out->call->pool, OCLK_ERROR_ARGUMENT,
                   "no case ran: check --filter, and that the peers are installed");
    fprintf(out->table, "\n%d target%s missed\n", out->misses, out->misses == 1 ? "" : "s");
    json_object_set_new(out->all, "missed", json_integer(out->misses));
    if (out->table != stdout)
        command_print_json(out->call, json_incref(out->all));
}
