/* The search, on the real space of a matrix product but with a judge that makes up times, so nothing depends on the
 * clock: each search is ended by its count of candidates. */
#include "autotune/search.h"
#include "base/os.h"
#include "kernels/standard.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

typedef struct world {
    arena pool;
    oclk_builder *module;
    search_request request;
    const point *start, *goal;
    int candidates; /* to stop after; negative to let the budget run out there instead */
    trial_outcome default_outcome;
    bool fails_often, lies_before_final, slows_default;
    LIST(uint64_t) admitted;
} world;

static const char *value_of(const point *at, const char *key)
{
    list_each (knob, at->parts[0].knobs)
        if (strcmp(knob->key, key) == 0)
            return knob->value;
    return "";
}

/* Each key that differs from the goal's costs a fifth. */
static double time_of(const world *w, const char *setting)
{
    const point *at = space_point(&w->request.settings, setting, NULL);
    double seconds = 1e-3;
    list_each (knob, w->goal->parts[0].knobs)
        seconds *= strcmp(value_of(at, knob->key), knob->value) == 0 ? 1 : 1.2;
    return seconds;
}

static trial_outcome admit(void *data, const char *setting, double patience, oclk_error *why)
{
    world *w = data;
    assert_true(patience > 0);
    uint64_t fingerprint = space_point(&w->request.settings, setting, NULL)->fingerprint;
    list_each (earlier, w->admitted)
        assert_int_not_equal(*earlier, fingerprint);
    list_push(&w->pool, &w->admitted, fingerprint);
    error_set(why, OCLK_ERROR_INTERNAL, "as planned");
    if (fingerprint == w->start->fingerprint)
        return w->default_outcome;
    return w->fails_often && w->admitted.count % 2 ? (trial_outcome)(TRIAL_WRONG + w->admitted.count % 3) : TRIAL_FINE;
}

static trial_outcome race(void *data, const char *const *settings, int count, race_rules rules, double patience,
                          timing *times, oclk_error *why)
{
    (void)patience, (void)why;
    const world *w = data;
    for (int k = 0; k < count; k++) {
        double seconds = time_of(w, settings[k]) / (k == 0 && rules.cuts_first && w->lies_before_final ? 2 : 1);
        bool is_slowed = w->slows_default && strcmp(settings[k], w->start->setting) == 0;
        times[k] = (timing){is_slowed ? 2 * seconds : seconds, is_slowed ? seconds / 1.1 : seconds};
    }
    return TRIAL_FINE;
}

static int count_down(const oclk_tune_progress *progress, void *data)
{
    world *w = data;
    if (progress->candidates == -w->candidates)
        w->request.start -= w->request.budget;
    return progress->candidates == w->candidates;
}

static int open_world(void **state)
{
    static world made;
    world *w = *state = &made;
    *w = (world){.default_outcome = TRIAL_FINE};
    static ir_target target = {.compute_units = 4,
                               .max_group_size = 4096,
                               .vector_bytes = 32,
                               .local_bytes = 1 << 19,
                               .parameter_bytes = 1024};
    target_complete(&target, "", "");
    const front_kernel *definition;
    assert_int_equal(standard_kernel_parse("gemm", &w->module, NULL), OCLK_OK);
    assert_int_equal(front_find(w->module, "gemm", &definition, NULL), OCLK_OK);
    oclk_arg square = oclk_matrix(NULL, OCLK_F32, 1000, 1000);
    oclk_arg args[] = {oclk_f32(1), square, square, oclk_f32(0), square};
    w->request = (search_request){.settings = {&w->pool, job_create(&w->pool, w->module, definition, args, 5), &target},
                                  .referee = {admit, race, w, .builders = 2},
                                  .budget = 1e6,
                                  .progress = count_down,
                                  .progress_data = w};
    w->goal = w->start = space_point(&w->request.settings, NULL, NULL);
    return 0;
}

static int close_world(void **state)
{
    world *w = *state;
    arena_release(&w->pool);
    front_release(w->module);
    return 0;
}

static search_result search_for(world *w, int candidates)
{
    w->candidates = candidates;
    w->admitted.count = 0;
    w->request.start = seconds_now();
    w->request.default_setting = w->start->setting;
    return search_run(&w->request);
}

/* Changes one key, after passing over some that could have been changed. */
static const point *move_away(world *w, const point *from, int skipped_keys)
{
    const char *last_key = "";
    moves choices = space_moves(&w->request.settings, from);
    list_each (change, choices) {
        if (!change->key || strcmp(change->key, last_key) == 0 || strncmp(change->key, "layout", 6) == 0)
            continue;
        const point *to = space_point(&w->request.settings, space_apply(&w->request.settings, from, *change), NULL);
        if (!to || to->fingerprint == from->fingerprint)
            continue;
        last_key = change->key;
        if (skipped_keys-- == 0)
            return to;
    }
    fail_msg("the space has too few keys");
    return NULL;
}

static void it_climbs_to_a_goal_two_keys_away(void **state)
{
    world *w = *state;
    w->goal = move_away(w, move_away(w, w->start, 1), 2);
    search_result result = search_for(w, -70);
    assert_true(time_of(w, w->start->setting) > 1.4e-3);
    assert_true(result.seconds == 1e-3);
    assert_true(result.speed_up > 1.4);
    assert_false(result.was_stopped);
    for (int k = 0; k < LAYOUT_COUNT; k++)
        assert_true(result.layout_seconds[k] > 0);
}

static void the_final_race_overrules_lucky_timings(void **state)
{
    world *w = *state;
    w->lies_before_final = true;
    search_result result = search_for(w, -12);
    assert_string_equal(result.setting, w->start->setting);
    assert_true(result.speed_up == 1);
}

static void a_winner_must_match_the_defaults_best_call(void **state)
{
    world *w = *state;
    w->slows_default = true;
    search_result result = search_for(w, -12);
    assert_string_equal(result.setting, w->start->setting);
    assert_true(result.speed_up == 1);
}

static void failing_candidates_are_reported_and_never_win(void **state)
{
    world *w = *state;
    w->fails_often = true;
    w->default_outcome = TRIAL_CRASHED;
    search_result result = search_for(w, -12);
    assert_int_equal(result.trials.count, 12);
    assert_string_equal(result.trials.items[0]->failure, "crashed: as planned");
    assert_true(result.default_seconds == 0);
    int failures = 0;
    list_each (trial, result.trials) {
        failures += (*trial)->failure != NULL;
        assert_false((*trial)->failure && strcmp((*trial)->at->setting, result.setting) == 0);
    }
    assert_int_equal(failures, 6);
}

static void a_stopped_search_resumes(void **state)
{
    world *w = *state;
    search_result first = search_for(w, 15);
    assert_true(first.was_stopped);
    w->request.stored = first.setting;
    w->request.tried = first.tried;
    search_result second = search_for(w, 15);
    int repeats = 0;
    list_each (old, first.trials)
        list_each (trial, second.trials)
            repeats += (*old)->at->fingerprint == (*trial)->at->fingerprint;
    assert_in_range(repeats, 1, LAYOUT_COUNT);
}

static void a_stored_setting_is_replaced_only_after_a_race(void **state)
{
    world *w = *state;
    w->goal = move_away(w, move_away(w, w->start, 1), 2);
    w->request.stored = w->goal->setting;
    assert_null(search_for(w, 1).setting);
    assert_string_equal(search_for(w, -1).setting, w->goal->setting);
}

/* On this target the fill of A has conflicts unless its stage is padded or swizzled. */
static void layouts_come_in_the_order_of_the_bank_model(void **state)
{
    static const char *const free_of_conflicts[] = {"layout=padded-rows", "layout=padded-blocks",
                                                    "layout=swizzled-blocks"};
    world *w = *state;
    w->request.settings.target = target_named("nvidia-sm90");
    w->goal = w->start = space_point(&w->request.settings, NULL, NULL);
    search_for(w, 3);
    int next = 1;
    for (int k = 0; k < COUNT_OF(free_of_conflicts) && next < 3; k++)
        next += space_point(&w->request.settings, free_of_conflicts[k], NULL)->fingerprint == w->admitted.items[next];
    assert_int_equal(next, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(it_climbs_to_a_goal_two_keys_away, open_world, close_world),
        cmocka_unit_test_setup_teardown(the_final_race_overrules_lucky_timings, open_world, close_world),
        cmocka_unit_test_setup_teardown(a_winner_must_match_the_defaults_best_call, open_world, close_world),
        cmocka_unit_test_setup_teardown(failing_candidates_are_reported_and_never_win, open_world, close_world),
        cmocka_unit_test_setup_teardown(a_stopped_search_resumes, open_world, close_world),
        cmocka_unit_test_setup_teardown(a_stored_setting_is_replaced_only_after_a_race, open_world, close_world),
        cmocka_unit_test_setup_teardown(layouts_come_in_the_order_of_the_bank_model, open_world, close_world),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
