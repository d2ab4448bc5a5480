#include "tools/command/tune_report.h"

#include "base/os.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BAR_WIDTH = 20 };

progress_meter meter_begin(const char *title, double start, double budget)
{
    fprintf(stderr, "tuning %s for %.3g s\n", title, budget);
    return (progress_meter){.is_terminal = os_error_is_terminal(), .start = start, .budget = budget};
}

void meter_end(void *meter)
{
    if (((progress_meter *)meter)->is_terminal)
        fputs("\r\033[K", stderr);
}

void meter_redraw(void *meter)
{
    const progress_meter *shown = meter;
    if (!shown->is_terminal)
        return;
    double elapsed = seconds_now() - shown->start;
    char bar[BAR_WIDTH + 1] = "";
    for (int k = 0; k < BAR_WIDTH; k++)
        bar[k] = k < elapsed / shown->budget * BAR_WIDTH - 0.5 ? '#' : '.';
    fprintf(stderr, "\r[%s] %.0f/%.0f s  %d tried", bar, elapsed, shown->budget, shown->candidates);
    if (shown->best_seconds > 0)
        fprintf(stderr, "  best %.4g ms", shown->best_seconds * 1e3);
    if (shown->default_seconds > 0)
        fprintf(stderr, ", default %.4g ms", shown->default_seconds * 1e3);
    fputs("\033[K", stderr);
}

static int first_line_length(const char *message)
{
    return (int)strcspn(message, "\n");
}

void meter_note(progress_meter *meter, const oclk_tune_progress *progress)
{
    meter->candidates = progress->candidates;
    meter->best_seconds = progress->best_seconds;
    meter->default_seconds = progress->default_seconds;
    if (progress->failure) {
        meter_end(meter);
        fprintf(stderr, "%6.1f s  skipped %s (%.*s)\n", progress->elapsed_seconds, progress->setting,
                first_line_length(progress->failure), progress->failure);
    } else if (!meter->is_terminal) {
        fprintf(stderr, "%6.1f s  %9.4f ms %s %s\n", progress->elapsed_seconds, progress->seconds * 1e3,
                progress->setting == progress->best_setting ? "*" : " ", progress->setting);
    }
    meter_redraw(meter);
}

static void print_layouts(const search_result *result)
{
    for (int k = 0; k < LAYOUT_COUNT && result->has_layouts; k++) {
        printf("%-9s%-16s", k ? "" : "layouts", layout_names[k]);
        if (result->layout_seconds[k] > 0)
            printf("%.4f ms\n", result->layout_seconds[k] * 1e3);
        else
            printf("not timed\n");
    }
    if (!result->has_layouts)
        printf("layouts  make no difference to the default\n");
}

void tune_report_print(const char *title, const search_result *result, double elapsed, const char *file)
{
    printf("%s\nsetting  %s\ntime     %.4f ms", title, result->setting, result->seconds * 1e3);
    if (result->speed_up > 0)
        printf(" at best, and the default's is %.4f ms; a speed-up of %.2fx in a typical call\n",
               result->default_seconds * 1e3, result->speed_up);
    else
        printf("; the default failed\n");
    print_layouts(result);
    printf("tried    %d setting%s in %.1f s%s\n", result->trials.count, result->trials.count == 1 ? "" : "s", elapsed,
           result->was_stopped ? "; stopped early, and the next run resumes" : "");
    list_each (trial, result->trials)
        if ((*trial)->failure)
            printf("skipped  %s (%.*s)\n", (*trial)->at->setting, first_line_length((*trial)->failure),
                   (*trial)->failure);
    if (file)
        printf("wrote    %s\n", file);
    fflush(stdout);
}

static json_t *measured(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

/* A driver's log or a path may be in any encoding. */
static json_t *any_string(const char *string)
{
    json_t *json = string ? json_string(string) : json_null();
    return json ? json : json_string("(not UTF-8)");
}

json_t *tune_report_json(const char *kernel, const char *title, const search_result *result, double elapsed,
                         const char *file)
{
    json_t *layouts = json_object();
    for (int k = 0; k < LAYOUT_COUNT && result->has_layouts; k++)
        json_object_set_new(layouts, layout_names[k], measured(result->layout_seconds[k]));
    json_t *candidates = json_array();
    list_each (trial, result->trials)
        json_array_append_new(candidates,
                              json_pack("{ss so so}", "setting", (*trial)->at->setting, "seconds",
                                        measured((*trial)->seconds), "failure", any_string((*trial)->failure)));
    return json_pack("{ss ss ss sf so so so sf sb so so}", "kernel", kernel, "call", title, "setting", result->setting,
                     "seconds", result->seconds, "default_seconds", measured(result->default_seconds), "speedup",
                     measured(result->speed_up), "layouts", layouts, "elapsed_seconds", elapsed, "stopped",
                     result->was_stopped, "file", any_string(file), "candidates", candidates);
}
