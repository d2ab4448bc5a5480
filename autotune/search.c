/* First the default, the cached settings and the five layouts; then what the explorer proposes, until only time for
 * the final race is left. Each candidate races the best so far, since times taken minutes apart cannot be compared. */
#include "autotune/search.h"

#include "autotune/explore.h"
#include "base/os.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum { FINALISTS = 4, FINAL_ROUNDS = 3, FRUITLESS_PROPOSALS = 300, STYLES_AFTER = 14 };

/* A gain smaller than this is noise, and the default keeps its place. */
static const double least_gain = 1.015, least_gain_unconfirmed = 1.05;

typedef struct search {
    const search_request *request;
    arena *pool;
    explorer explore;
    search_result result;
    candidate_trial *best, *standard, *stored;
    double trial_seconds; /* spent on all trials */
    double slowest_admission;
    text tried;
} search;

static double seconds_left(const search *s)
{
    return s->request->start + s->request->budget - seconds_now();
}

static double usual_trial_seconds(const search *s)
{
    return s->result.trials.count ? s->trial_seconds / s->result.trials.count : 0;
}

static double final_seconds(const search *s)
{
    double fewest = s->best ? (FINAL_ROUNDS + 1) * FINALISTS * s->best->seconds : 0;
    return fmax(fmin(0.08 * s->request->budget, 5), fmin(fewest, 0.3 * s->request->budget));
}

static bool may_go_on(const search *s)
{
    if (s->result.was_stopped)
        return false;
    return seconds_left(s) > final_seconds(s) + usual_trial_seconds(s) / 2;
}

/* Long enough for a slow compile and a slow candidate, but not far past the end of the budget. */
static double patience(const search *s)
{
    if (!s->best)
        return fmax(s->result.trials.count ? 20 : 120, 2 * s->request->budget);
    double generous = 5 + 5 * s->slowest_admission + 30 * s->best->seconds;
    return fmin(generous, fmax(seconds_left(s), 0) + 2 + 2 * s->slowest_admission + 10 * s->best->seconds);
}

static void report(search *s, const candidate_trial *trial)
{
    const search_request *request = s->request;
    oclk_tune_progress progress = {.elapsed_seconds = seconds_now() - request->start,
                                   .budget_seconds = request->budget,
                                   .candidates = s->result.trials.count,
                                   .setting = trial->at->setting,
                                   .seconds = trial->seconds,
                                   .failure = trial->failure,
                                   .best_setting = s->best ? s->best->at->setting : NULL,
                                   .best_seconds = s->best ? s->best->seconds : 0,
                                   .default_seconds = s->standard ? s->standard->seconds : trial->seconds};
    if (request->progress && request->progress(&progress, request->progress_data))
        s->result.was_stopped = true;
}

static const char *describe_failure(arena *pool, trial_outcome outcome, const char *detail)
{
    const char *what = outcome == TRIAL_WRONG     ? "wrong answer"
                       : outcome == TRIAL_CRASHED ? "crashed"
                       : outcome == TRIAL_HUNG    ? "timed out"
                                                  : "refused";
    return arena_format(pool, "%s: %s", what, detail);
}

static trial_outcome race_the_best(search *s, candidate_trial *trial, oclk_error *why)
{
    const judge *referee = &s->request->referee;
    const char *settings[] = {trial->at->setting, s->best ? s->best->at->setting : NULL};
    race_rules rules = {.seconds = fmin(0.25, 0.02 * s->request->budget), .fewest_rounds = 2, .cuts_first = true};
    timing times[2];
    trial_outcome outcome = referee->race(referee->data, settings, s->best ? 2 : 1, rules, 2 * patience(s), times, why);
    if (outcome == TRIAL_FINE) {
        trial->cost = s->best ? s->best->cost * times[0].typical / times[1].typical : 1;
        trial->seconds = times[0].best;
    }
    return outcome;
}

static const char *mark_of(char mark[9], const point *at)
{
    snprintf(mark, 9, "%08" PRIx32, (uint32_t)XXH3_64bits(at->setting, strlen(at->setting)));
    return mark;
}

static candidate_trial *find_trial(const search *s, const point *at)
{
    list_each (trial, s->result.trials)
        if ((*trial)->at->fingerprint == at->fingerprint)
            return *trial;
    return NULL;
}

/* NULL if the search is stopped meanwhile. */
static candidate_trial *run_trial(search *s, const point *at)
{
    const judge *referee = &s->request->referee;
    candidate_trial *trial = arena_new(s->pool, candidate_trial);
    trial->at = at;
    oclk_error why;
    double start = seconds_now();
    trial->outcome = referee->admit(referee->data, at->setting, patience(s), &why);
    if (trial->outcome == TRIAL_FINE) {
        s->slowest_admission = fmax(s->slowest_admission, seconds_now() - start);
        trial->outcome = race_the_best(s, trial, &why);
    }
    if (trial->outcome == TRIAL_STOPPED) {
        s->result.was_stopped = true;
        return NULL;
    }
    s->trial_seconds += seconds_now() - start;
    list_push(s->pool, &s->result.trials, trial);
    char mark[9];
    text_format(&s->tried, "%s%s", s->tried.length ? " " : "", mark_of(mark, at));
    if (trial->outcome != TRIAL_FINE) {
        trial->failure = describe_failure(s->pool, trial->outcome, why.message);
    } else {
        explorer_add(&s->explore, trial);
        s->best = !s->best || trial->cost < s->best->cost ? trial : s->best;
    }
    report(s, trial);
    return trial;
}

static candidate_trial *try_point(search *s, const point *at)
{
    candidate_trial *earlier = at ? find_trial(s, at) : NULL;
    return earlier || !at || s->result.was_stopped ? earlier : run_trial(s, at);
}

static bool was_tried_before(const search *s, const point *at)
{
    char mark[9];
    return s->request->tried && strstr(s->request->tried, mark_of(mark, at));
}

static void try_seed(search *s, const char *setting)
{
    const point *at = may_go_on(s) ? space_point(&s->request->settings, setting, NULL) : NULL;
    if (at && !was_tried_before(s, at))
        try_point(s, at);
}

/* Whatever the budget, since the winner replaces what is stored. */
static bool try_incumbents(search *s)
{
    const search_request *request = s->request;
    oclk_error why;
    const point *at = space_point(&request->settings, request->default_setting, &why);
    if (!at)
        arena_fail_with(s->pool, &why);
    s->standard = try_point(s, at);
    at = request->stored ? space_point(&request->settings, request->stored, NULL) : NULL;
    s->stored = try_point(s, at);
    return s->standard && (s->stored || !at);
}

/* Its place in the order of the first step that has stages. One that is not offered comes last. */
static int layout_rank(const point *at, const char *name)
{
    for (int k = 0; k < at->part_count; k++) {
        list_each (knob, at->parts[k].knobs) {
            if (strcmp(knob->key, "layout") != 0)
                continue;
            list_each (offered, knob->alternatives)
                if (strcmp(*offered, name) == 0)
                    return 1 + (int)(offered - knob->alternatives.items);
            return strcmp(knob->value, name) == 0 ? 0 : LAYOUT_COUNT;
        }
    }
    return LAYOUT_COUNT;
}

static void try_layouts(search *s, const candidate_trial *by_layout[LAYOUT_COUNT])
{
    const point *points[LAYOUT_COUNT];
    for (int k = 0; k < LAYOUT_COUNT; k++) {
        points[k] = space_point(&s->request->settings, arena_format(s->pool, "layout=%s", layout_names[k]), NULL);
        s->result.has_layouts |= points[k] && points[k]->fingerprint != s->standard->at->fingerprint;
    }
    for (int rank = 0; rank <= LAYOUT_COUNT && s->result.has_layouts; rank++)
        for (int k = 0; k < LAYOUT_COUNT; k++)
            if (points[k] && layout_rank(s->standard->at, layout_names[k]) == rank)
                by_layout[k] = may_go_on(s) ? try_point(s, points[k]) : find_trial(s, points[k]);
}

static void try_styles(search *s)
{
    if (s->request->keeps_to_moves)
        return;
    if (!s->request->settings.target->is_gpu)
        try_seed(s, "style=cpu");
    try_seed(s, "style=gpu");
}

/* The other style is seldom the better and is slow to compile, so it waits until the first has had its chance. */
static void explore(search *s)
{
    bool has_tried_styles = false;
    for (int fruitless = 0; fruitless < FRUITLESS_PROPOSALS && may_go_on(s); fruitless++) {
        if (!has_tried_styles &&
            (s->result.trials.count >= STYLES_AFTER || !s->best || fruitless == FRUITLESS_PROPOSALS / 2)) {
            has_tried_styles = true;
            try_styles(s);
            continue;
        }
        const point *at = explorer_propose(&s->explore);
        if (!at || find_trial(s, at) || was_tried_before(s, at))
            continue;
        const candidate_trial *trial = run_trial(s, at);
        if (trial)
            explorer_learn(&s->explore, trial, trial == s->best);
        fruitless = 0;
    }
}

static bool add_finalist(candidate_trial **finalists, int *count, candidate_trial *trial)
{
    for (int k = 0; k < *count; k++)
        if (finalists[k] == trial)
            return false;
    if (trial && !trial->failure)
        finalists[(*count)++] = trial;
    return true;
}

static int choose_finalists(const search *s, candidate_trial **finalists)
{
    int count = 0;
    add_finalist(finalists, &count, s->standard);
    add_finalist(finalists, &count, s->stored);
    double passed = 0;
    for (int place = 1; place < FINALISTS; place++) {
        candidate_trial *next = NULL;
        list_each (trial, s->result.trials)
            if (!(*trial)->failure && (*trial)->cost > passed && (!next || (*trial)->cost < next->cost))
                next = *trial;
        if (!next || next->cost > 1.15 * s->best->cost)
            break;
        add_finalist(finalists, &count, next);
        passed = next->cost;
    }
    return count;
}

/* Returns false if the race did not come off, which leaves the earlier measurements to go by. */
static bool run_final(search *s)
{
    candidate_trial *finalists[MAX_RACERS];
    const char *settings[MAX_RACERS];
    int count = choose_finalists(s, finalists);
    if (count < 1)
        return false;
    double round_seconds = 0;
    for (int k = 0; k < count; k++) {
        settings[k] = finalists[k]->at->setting;
        round_seconds += finalists[k]->seconds;
    }
    double seconds = fmax(0.05, fmin(seconds_left(s) - 2 * round_seconds, final_seconds(s)));
    race_rules rules = {.seconds = seconds,
                        .fewest_rounds = FINAL_ROUNDS * round_seconds < 2 * seconds ? FINAL_ROUNDS : 1};
    timing times[MAX_RACERS];
    oclk_error why;
    const judge *referee = &s->request->referee;
    double waited = seconds + count * (5 + 5 * s->slowest_admission) + 30 * round_seconds;
    if (referee->race(referee->data, settings, count, rules, waited, times, &why) != TRIAL_FINE)
        return false;
    s->best = finalists[0];
    for (int k = 0; k < count; k++) {
        finalists[k]->cost = times[k].typical / times[0].typical;
        finalists[k]->seconds = times[k].best;
        s->best = finalists[k]->cost < s->best->cost ? finalists[k] : s->best;
    }
    return true;
}

static void conclude(search *s, const candidate_trial *const by_layout[LAYOUT_COUNT])
{
    search_result *result = &s->result;
    const candidate_trial *standard = s->standard;
    /* As multiples of the default's, so that the machine's drift since they were measured does not show. */
    for (int k = 0; k < LAYOUT_COUNT; k++)
        if (by_layout[k] && !by_layout[k]->failure)
            result->layout_seconds[k] = standard->failure ? by_layout[k]->seconds : by_layout[k]->cost;
    bool is_confirmed = !result->was_stopped && run_final(s);
    if (!standard->failure) {
        /* On a busy machine a slower setting can win most rounds, but its best call gives it away. */
        bool is_belied = is_confirmed && s->best->seconds > standard->seconds * least_gain_unconfirmed;
        if (is_belied || standard->cost < s->best->cost * (is_confirmed ? least_gain : least_gain_unconfirmed))
            s->best = s->standard;
        result->default_seconds = standard->seconds;
        result->speed_up = standard->cost / s->best->cost;
        for (int k = 0; k < LAYOUT_COUNT; k++)
            result->layout_seconds[k] *= standard->seconds;
    }
    result->setting = s->best->at->setting;
    result->seconds = s->best->seconds;
    result->tried = text_string(&s->tried);
}

search_result search_run(const search_request *request)
{
    arena *pool = request->settings.pool;
    search s = {.request = request, .pool = pool, .explore.settings = &request->settings, .tried.pool = pool};
    text_add(&s.tried, request->tried ? request->tried : "");
    /* A later search of the same class should not retrace this one. */
    s.explore.seed = request->stored ? XXH3_64bits(request->stored, strlen(request->stored)) : 0;
    if (!try_incumbents(&s))
        return s.result;
    for (const char *const *neighbour = request->neighbours; *neighbour; neighbour++) {
        const point *fitted = space_borrow(&request->settings, *neighbour);
        if (fitted)
            try_seed(&s, fitted->setting);
    }
    const candidate_trial *by_layout[LAYOUT_COUNT] = {0};
    if (!request->keeps_to_moves)
        try_layouts(&s, by_layout);
    explore(&s);
    if (s.best)
        conclude(&s, by_layout);
    else if (!s.result.was_stopped)
        arena_fail(pool, OCLK_ERROR_UNSUPPORTED, "none of the %d settings tried works; the default: %s",
                   s.result.trials.count, s.standard->failure);
    return s.result;
}
