/* First the default, the cached settings and the five layouts; then what the explorer proposes, until only time for
 * the final race is left. Each candidate races the best so far, since times taken minutes apart cannot be compared.
 *
 * Candidates are built in batches, on all cores, and then timed one by one with nothing else running. The explorer
 * proposes more than a batch holds. The cost model drops the hopeless, and has a say in which of the rest go first. */
#include "autotune/search.h"

#include "autotune/explore.h"
#include "base/os.h"
#include "ir/value/interval.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum {
    FINALISTS = 4,
    FINAL_ROUNDS = 3,
    FRUITLESS_PROPOSALS = 300,
    STYLES_AFTER = 48,
    BATCH_FOR_EACH_BUILDER = 2,
    CHOICE = 2
};

/* A gain smaller than this is noise, and the default keeps its place. */
static const double least_gain = 1.015, least_gain_unconfirmed = 1.05;
/* The cost model's ratio to the best so far from which a setting is not tried. It is rougher on a GPU. */
static const double hopeless_on_cpu = 4, hopeless_on_gpu = 16;

/* In seconds. The builds so far may all have come from the driver's cache. */
static const double slowest_build = 30;

static const double built_bonus = 0.1;
/* Of the budget, and in seconds, for following the cost model alone. */
static const double descent_share = 0.1, longest_descent = 3;

typedef LIST(proposal) proposals;

typedef struct search {
    const search_request *request;
    arena *pool;
    explorer explore;
    proposals waiting; /* for a place in a batch */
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
    return fmax(fmin(0.06 * s->request->budget, 5), fmin(fewest, 0.3 * s->request->budget));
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
    race_rules rules = {
        .seconds = fmin(0.25, 0.003 * s->request->budget + 0.01), .fewest_rounds = 2, .cuts_first = true};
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

/* NULL if the search is stopped meanwhile. `built` and `why` are what came of building it. */
static candidate_trial *run_trial(search *s, const point *at, trial_outcome built, oclk_error *why)
{
    const judge *referee = &s->request->referee;
    candidate_trial *trial = arena_new(s->pool, candidate_trial);
    trial->at = at;
    double start = seconds_now();
    trial->outcome = built == TRIAL_FINE ? referee->admit(referee->data, at->setting, patience(s), why) : built;
    if (trial->outcome == TRIAL_FINE) {
        s->slowest_admission = fmax(s->slowest_admission, seconds_now() - start);
        trial->outcome = race_the_best(s, trial, why);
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
        trial->failure = describe_failure(s->pool, trial->outcome, why->message);
    } else {
        explorer_add(&s->explore, trial);
        s->best = !s->best || trial->cost < s->best->cost ? trial : s->best;
    }
    if (!s->standard)
        s->standard = trial;
    report(s, trial);
    return trial;
}

static bool holds_point(const proposals *list, const point *at)
{
    list_each (each, *list)
        if (each->at->fingerprint == at->fingerprint)
            return true;
    return false;
}

static bool has_program(const search *s, const proposal *earlier, int count, const point *at)
{
    list_each (trial, s->result.trials)
        if ((*trial)->at->program == at->program)
            return true;
    for (int k = 0; k < count; k++)
        if (earlier[k].at->program == at->program)
            return true;
    return false;
}

/* What is built is timed even when little of the budget is left, since building was most of its cost. */
static void run_batch(search *s, const proposal *batch, int count, bool is_compulsory)
{
    const judge *referee = &s->request->referee;
    const char *settings[LARGEST_BATCH];
    trial_outcome outcomes[LARGEST_BATCH] = {TRIAL_FINE};
    oclk_error *whys = arena_array(s->pool, oclk_error, count + 1);
    int places[LARGEST_BATCH], builds = 0;
    for (int k = 0; k < count; k++) {
        places[k] = has_program(s, batch, k, batch[k].at) ? -1 : builds++;
        if (places[k] >= 0)
            settings[places[k]] = batch[k].at->setting;
    }
    double start = seconds_now();
    if (referee->build && builds)
        referee->build(referee->data, settings, builds, fmax(patience(s), fmin(slowest_build, seconds_left(s))),
                       outcomes, whys);
    s->trial_seconds += seconds_now() - start;
    s->slowest_admission =
        fmax(s->slowest_admission, (seconds_now() - start) / ceil((double)builds / fmax(referee->builders, 1) + 1e-9));
    for (int k = 0; k < count && !s->result.was_stopped; k++) {
        if (!is_compulsory && seconds_left(s) < final_seconds(s) / 2)
            return;
        int place = places[k] < 0 ? count : places[k];
        const candidate_trial *trial =
            run_trial(s, batch[k].at, places[k] < 0 ? TRIAL_FINE : outcomes[place], &whys[place]);
        if (trial && !is_compulsory)
            explorer_learn(&s->explore, &batch[k], trial, trial == s->best);
    }
}

/* The programs that the next batch may have, for the builders and the time that are left. */
static int batch_size(const search *s)
{
    double builders = fmax(s->request->referee.builders, 1),
           most = fmin(BATCH_FOR_EACH_BUILDER * builders, LARGEST_BATCH / 2.0);
    double affordable = (seconds_left(s) - final_seconds(s)) / (usual_trial_seconds(s) + 1e-9);
    /* As many as there are builders take no longer to build than one. */
    return (int)fmin(most, ceil(fmax(affordable, 1) / builders) * builders);
}

/* In their order, for as long as the budget lasts. */
static void try_in_order(search *s, const proposals *wanted)
{
    for (int done = 0, count; done < wanted->count && may_go_on(s); done += count) {
        count = (int)int_min(batch_size(s), wanted->count - done);
        run_batch(s, wanted->items + done, count, false);
    }
}

static bool was_tried_before(const search *s, const point *at)
{
    char mark[9];
    return s->request->tried && strstr(s->request->tried, mark_of(mark, at));
}

static bool is_hopeless(const search *s, const point *at)
{
    double limit = s->request->settings.target->is_gpu ? hopeless_on_gpu : hopeless_on_cpu;
    return s->best && at->cycles > limit * s->best->at->cycles;
}

/* Adds a proposal to a list, unless it is not worth a trial. */
static bool consider(search *s, proposals *list, proposal proposed)
{
    if (!proposed.at || find_trial(s, proposed.at) || holds_point(list, proposed.at) ||
        was_tried_before(s, proposed.at))
        return false;
    if (is_hopeless(s, proposed.at)) {
        s->result.hopeless++;
        return false;
    }
    list_push(s->pool, list, proposed);
    return true;
}

/* Whatever the budget, since the winner replaces what is stored. */
static bool try_incumbents(search *s)
{
    const search_request *request = s->request;
    oclk_error why;
    proposal both[] = {{.at = space_point(&request->settings, request->default_setting, &why)},
                       {.at = request->stored ? space_point(&request->settings, request->stored, NULL) : NULL}};
    if (!both[0].at)
        arena_fail_with(s->pool, &why);
    run_batch(s, both, both[1].at && both[1].at->fingerprint != both[0].at->fingerprint ? 2 : 1, true);
    s->stored = both[1].at ? find_trial(s, both[1].at) : NULL;
    return s->standard && (s->stored || !both[1].at);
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

/* The settings of tuned neighbours; the five layouts, which the report compares whatever the model thinks; and where
 * the model alone leads from the default, since a poor one may be many moves from anything better. */
static void try_seeds(search *s, const candidate_trial *by_layout[LAYOUT_COUNT])
{
    const space *settings = &s->request->settings;
    proposals seeds = {0};
    for (const char *const *neighbour = s->request->neighbours; *neighbour && may_go_on(s); neighbour++) {
        const point *fitted = space_borrow(settings, *neighbour);
        consider(s, &seeds, (proposal){.at = fitted ? space_point(settings, fitted->setting, NULL) : NULL});
    }
    const point *points[LAYOUT_COUNT] = {0};
    for (int k = 0; k < LAYOUT_COUNT && !s->request->keeps_to_moves; k++) {
        points[k] = space_point(settings, arena_format(s->pool, "layout=%s", layout_names[k]), NULL);
        s->result.has_layouts |= points[k] && points[k]->fingerprint != s->standard->at->fingerprint;
    }
    for (int rank = 0; rank <= LAYOUT_COUNT && s->result.has_layouts; rank++)
        for (int k = 0; k < LAYOUT_COUNT; k++)
            if (points[k] && layout_rank(s->standard->at, layout_names[k]) == rank && !find_trial(s, points[k]) &&
                !holds_point(&seeds, points[k]))
                list_push(s->pool, &seeds, (proposal){.at = points[k]});
    double deadline = seconds_now() + fmin(descent_share * s->request->budget, longest_descent);
    if (may_go_on(s))
        consider(s, &seeds, (proposal){.at = space_descend(settings, s->standard->at, deadline)});
    try_in_order(s, &seeds);
    for (int k = 0; k < LAYOUT_COUNT && s->result.has_layouts; k++)
        by_layout[k] = points[k] ? find_trial(s, points[k]) : NULL;
}

/* Returns how many it has put in the batch. */
static int propose_styles(search *s, proposal *batch)
{
    const space *settings = &s->request->settings;
    proposals styles = {.items = batch, .capacity = LARGEST_BATCH};
    if (s->request->keeps_to_moves)
        return 0;
    if (!settings->target->is_gpu)
        consider(s, &styles, (proposal){.at = space_point(settings, "style=cpu", NULL)});
    consider(s, &styles, (proposal){.at = space_point(settings, "style=gpu", NULL)});
    return styles.count;
}

/* A proposal that needs no new program costs a tenth as much to try, which counts in its favour. */
static proposal *most_promising(search *s)
{
    proposal *chosen = NULL;
    double least = INFINITY;
    list_each (each, s->waiting) {
        double expected = explorer_expect(&s->explore, each) - (has_program(s, NULL, 0, each->at) ? built_bonus : 0);
        chosen = !chosen || expected < least ? each : chosen;
        least = fmin(least, expected);
    }
    return chosen;
}

/* Fills the batch with the most promising of the waiting proposals. If the first need no new program they go alone, so
 * that what is built next follows from their results. */
static int fill_batch(search *s, proposal *batch, int count)
{
    int size = batch_size(s), programs = count;
    while (programs < size && count < (programs ? 2 * size : size) && s->waiting.count) {
        proposal *chosen = most_promising(s);
        bool is_built = has_program(s, batch, count, chosen->at);
        if (count && !programs && !is_built)
            break;
        batch[count] = *chosen;
        *chosen = s->waiting.items[--s->waiting.count];
        const point *at = batch[count].at;
        if (is_hopeless(s, at) || find_trial(s, at) || holds_point(&(proposals){batch, count, count}, at))
            continue;
        programs += !is_built;
        count++;
    }
    list_each (each, s->waiting)
        each->waited += programs > 0;
    return count;
}

/* The other style is seldom the better and is slow to compile, so it waits until the first has had its chance. */
static void explore(search *s)
{
    bool has_tried_styles = false;
    for (int fruitless = 0; may_go_on(s);) {
        int wanted = (s->waiting.count < CHOICE * batch_size(s) ? CHOICE : 1) * batch_size(s);
        for (int added = 0; added < wanted && fruitless < FRUITLESS_PROPOSALS && may_go_on(s);) {
            bool is_new = consider(s, &s->waiting, explorer_propose(&s->explore));
            added += is_new;
            fruitless = is_new ? 0 : fruitless + 1;
            if (fruitless % (FRUITLESS_PROPOSALS / 20) == 0 && fruitless && s->waiting.count)
                break;
        }
        proposal batch[LARGEST_BATCH];
        bool tries_styles = !has_tried_styles && (s->result.trials.count >= STYLES_AFTER || !s->waiting.count);
        has_tried_styles |= tries_styles;
        int count = may_go_on(s) ? fill_batch(s, batch, tries_styles ? propose_styles(s, batch) : 0) : 0;
        run_batch(s, batch, count, false);
        if (!count && has_tried_styles && fruitless >= FRUITLESS_PROPOSALS)
            return;
        fruitless = count ? 0 : fruitless;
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
    const candidate_trial *by_layout[LAYOUT_COUNT] = {0};
    try_seeds(&s, by_layout);
    explore(&s);
    if (s.best)
        conclude(&s, by_layout);
    else if (!s.result.was_stopped)
        arena_fail(pool, OCLK_ERROR_UNSUPPORTED, "none of the %d settings tried works; the default: %s",
                   s.result.trials.count, s.standard->failure);
    return s.result;
}
