/* Costs are logarithms of times, so 0.1 is about 10%. The move that is expected to end cheapest goes first, and not
 * knowing counts in a move's favour, so every key is tried before any is tried again.
 *
 * Settings that have the same keys make a niche. A move into another, such as turning a stage on, mostly loses at
 * first, since the other keys suit the old one. So each niche's best is explored further, and learns its lessons
 * afresh. */
#include "autotune/explore.h"

#include "base/random.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

/* After so many moves with no gain, one proposal in three is a jump of a few moves at once. */
enum { PATIENT_STEPS = 12 };

static const double failure_effect = 0.7, hopeless = 0.5;
/* The share of its loss that counts against the best of a niche. */
static const double niche_share = 0.15;
/* How far the cost model is believed, and what is expected of a jump besides. */
static const double model_share = 0.3, jump_effect = 0.06;

typedef struct base {
    const candidate_trial *trial;
    moves untried;
    uint64_t niche;
} base;

typedef struct lesson {
    uint64_t niche; /* of the part that was changed */
    move change;
    double effect;
} lesson;

static uint64_t niche_of(const setting_part *parts, int count)
{
    uint64_t hash = 0;
    for (const setting_part *part = parts; part < parts + count; part++) {
        hash = XXH3_64bits_withSeed(part->family, strlen(part->family), hash);
        list_each (knob, part->knobs)
            hash = XXH3_64bits_withSeed(knob->key, strcspn(knob->key, "."), hash);
    }
    return hash;
}

void explorer_add(explorer *e, const candidate_trial *trial)
{
    moves untried = space_moves(e->settings, trial->at);
    list_push(e->settings->pool, &e->bases, (base){trial, untried, niche_of(trial->at->parts, trial->at->part_count)});
}

static bool is_same_key(const lesson *learnt, uint64_t niche, move change)
{
    return learnt->change.part == change.part && learnt->niche == niche &&
           strcmp(learnt->change.key ? learnt->change.key : "", change.key ? change.key : "") == 0;
}

static double expected_effect(const explorer *e, uint64_t niche, move change)
{
    double same = 0;
    double best_of_key = INFINITY;
    int same_count = 0;
    int key_count = 0;
    list_each (learnt, e->lessons) {
        if (!is_same_key(learnt, niche, change))
            continue;
        key_count++;
        best_of_key = fmin(best_of_key, learnt->effect);
        if (strcmp(learnt->change.value, change.value) == 0) {
            same += learnt->effect;
            same_count++;
        }
    }
    /* A move that did nothing elsewhere is worth less than one never made. */
    if (same_count)
        return same / same_count + 0.06 * same_count;
    /* The style that is made for the device nearly always wins, and compiles sooner. */
    if (!key_count && change.key && strcmp(change.key, "style") == 0)
        return (strcmp(change.value, "gpu") == 0) == e->settings->target->is_gpu ? -0.5 : 0.05;
    /* Fusing replaces several parts, so tuning those first would be wasted. */
    if (!key_count && change.key && strcmp(change.key, "fuse") == 0 && strcmp(change.value, "on") == 0)
        return -0.6;
    if (!key_count)
        return -0.05;
    return 0.015 * key_count + (best_of_key < 0 ? best_of_key : 0.1 * fmin(best_of_key, failure_effect));
}

/* Of those in the same niche as `like`, or with NULL of all. */
static const base *cheapest_base(const explorer *e, const base *like)
{
    const base *cheapest = like ? like : e->bases.items;
    list_each (each, e->bases)
        if (each->trial->cost < cheapest->trial->cost && (!like || each->niche == like->niche))
            cheapest = each;
    return cheapest;
}

/* Below 1. Layouts are offered with the most promising first. */
static double tie_break(explorer *e, move change)
{
    double luck = random_unit(&e->seed);
    bool ranked = change.key && strncmp(change.key, "layout", strlen("layout")) == 0;
    return ranked ? (change.rank + luck) / LAYOUT_COUNT : luck;
}

static double handicap_of(const explorer *e, const base *from)
{
    const base *cheapest = cheapest_base(e, NULL), *leader = cheapest_base(e, from);
    return (leader == cheapest ? 0 : 0.04 + niche_share * log(leader->trial->cost / cheapest->trial->cost)) +
           (from == leader ? 0 : 0.1 + log(from->trial->cost / leader->trial->cost));
}

static bool take_best_move(explorer *e, proposal *proposed)
{
    base *chosen_base = NULL;
    move *chosen = NULL;
    double least = hopeless;
    list_each (each, e->bases) {
        double handicap = handicap_of(e, each);
        list_each (change, each->untried) {
            /* Among equals, the launches are tuned in their order. */
            double expected = handicap +
                              expected_effect(e, niche_of(&each->trial->at->parts[change->part], 1), *change) +
                              0.01 * fmin(change->part, 3) + 0.01 * tie_break(e, *change);
            if (expected < least) {
                least = expected;
                chosen_base = each;
                chosen = change;
            }
        }
    }
    if (!chosen)
        return false;
    *proposed = (proposal){.from = chosen_base->trial, .change = *chosen};
    *chosen = chosen_base->untried.items[--chosen_base->untried.count];
    return true;
}

proposal explorer_propose(explorer *e)
{
    proposal proposed = {0};
    if (!e->bases.count)
        return proposed;
    bool jumps = e->steps_since_gain >= PATIENT_STEPS && random_below(&e->seed, 3) == 0;
    if (!jumps && take_best_move(e, &proposed))
        proposed.at = space_point(e->settings, space_apply(e->settings, proposed.from->at, proposed.change), NULL);
    else
        proposed.at =
            space_wander(e->settings, cheapest_base(e, NULL)->trial->at, 2 + (int)random_below(&e->seed, 3), &e->seed);
    return proposed;
}

double explorer_expect(const explorer *e, const proposal *proposed)
{
    const base *from = cheapest_base(e, NULL);
    list_each (each, e->bases)
        from = each->trial == proposed->from ? each : from;
    double modelled =
        model_share * log((proposed->at->cycles + 1) / (from->trial->at->cycles + 1)) / (1 + proposed->waited);
    if (!proposed->from)
        return modelled + jump_effect;
    return modelled + handicap_of(e, from) +
           expected_effect(e, niche_of(&from->trial->at->parts[proposed->change.part], 1), proposed->change);
}

void explorer_learn(explorer *e, const proposal *proposed, const candidate_trial *trial, bool is_new_best)
{
    e->steps_since_gain = is_new_best ? 0 : e->steps_since_gain + 1;
    if (!proposed->from)
        return;
    double effect = trial->failure ? failure_effect : log(trial->cost / proposed->from->cost);
    list_push(e->settings->pool, &e->lessons,
              (lesson){niche_of(&proposed->from->at->parts[proposed->change.part], 1), proposed->change, effect});
}
