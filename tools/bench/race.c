/* Timing on a noisy machine. Only ratios between neighbouring measurements mean much, so the contenders take turns,
 * in an order that reverses each round, and the result is the median of each round's ratio. How a case is timed never
 * depends on its result. */
#include "tools/bench/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 7, SLOW_ROUNDS = 3 };
static const double slow_call_seconds = 1, batch_seconds = 0.05;
static const struct timespec spin_pause = {0, 250 * 1000 * 1000};

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(const double *values, int count)
{
    double sorted[ROUNDS];
    memcpy(sorted, values, (size_t)count * sizeof *values);
    qsort(sorted, (size_t)count, sizeof *sorted, compare_doubles);
    return sorted[count / 2];
}

/* The mean of a batch of calls. The first call wakes threads and fills caches, and counts only if it is long. */
static double take_turn(const contender *who)
{
    double seconds = who->run(who->self);
    if (!who->is_cold && seconds < 4 * batch_seconds) {
        int calls = 0;
        for (seconds = 0; seconds < batch_seconds; calls++)
            seconds += who->run(who->self);
        seconds /= calls;
    }
    if (who->spins)
        nanosleep(&spin_pause, NULL);
    return seconds;
}

static double work_of(const contender *who)
{
    return who->work > 0 ? who->work : 1;
}

static race_result run_rounds(const race *r, int peer_count, const contender *untuned)
{
    double ours[ROUNDS], theirs[MOST_PEERS][ROUNDS], ratios[MOST_PEERS][ROUNDS], untuned_shares[ROUNDS];
    int rounds = ROUNDS;
    for (int round = 0; round < rounds; round++) {
        bool peers_lead = round % 2;
        for (int k = peer_count - 1; peers_lead && k >= 0; k--)
            theirs[k][round] = take_turn(&r->peers[k]);
        double slowest = ours[round] = take_turn(&r->ours);
        untuned_shares[round] = untuned->self ? ours[round] / take_turn(untuned) : 1;
        for (int k = 0; k < peer_count; k++) {
            if (!peers_lead)
                theirs[k][round] = take_turn(&r->peers[k]);
            ratios[k][round] = work_of(&r->ours) / ours[round] / (work_of(&r->peers[k]) / theirs[k][round]);
            slowest = fmax(slowest, theirs[k][round]);
        }
        if (round == SLOW_ROUNDS - 1 && slowest > slow_call_seconds)
            rounds = SLOW_ROUNDS;
    }
    race_result result = {.peer_count = peer_count, .seconds = median(ours, rounds), .ratio = INFINITY};
    for (int k = 0; k < peer_count; k++) {
        result.peer_seconds[k] = median(theirs[k], rounds);
        result.ratio = fmin(result.ratio, median(ratios[k], rounds));
    }
    result.untuned_ratio = result.ratio * median(untuned_shares, rounds);
    return result;
}

static race against_rival(const bench *b, race r)
{
    rival_session *twin = bench_rival(b, r.ours.self);
    contender other = twin ? (contender){RIVAL_NAME, rival_call, twin, .work = r.ours.work} : r.peers[0];
    return (race){r.ours, {other}, r.unit, RIVAL_TARGET, r.setting};
}

double bench_race(bench *b, const race *given)
{
    const race chosen = b->rival ? against_rival(b, *given) : *given, *r = &chosen;
    int peer_count = 0;
    while (peer_count < MOST_PEERS && r->peers[peer_count].name)
        peer_count++;
    if (peer_count && r->peers[peer_count - 1].spins)
        nanosleep(&spin_pause, NULL); /* it has probably just been run, to be checked */
    contender untuned = r->ours;
    untuned.self = bench_untuned(b, r->ours.self);
    race_result result = run_rounds(r, peer_count, &untuned);
    if (!b->untuned_context)
        result.untuned_ratio = 0;
    report_race(b->report, b->case_name, r, &result);
    return result.ratio;
}

static double growth_of(const contender pair[2])
{
    double small = take_turn(&pair[0]);
    return take_turn(&pair[1]) / small;
}

static double relative_growth(const contender ours[2], const contender peer[2])
{
    double ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double own = growth_of(ours);
        ratios[round] = own / growth_of(peer);
    }
    return median(ratios, ROUNDS);
}

void bench_growth(bench *b, const contender ours[2], const contender peer[2], double limit)
{
    bench_limit(b, relative_growth(ours, peer), limit,
                arena_format(b->call->pool, "times the growth of %s", peer->name));
}
