/* Running a statement for some of its target's elements. A range whose index is a bare subscript of every target can
 * be pinned to one value, and that decides the elements with that subscript and no others. */
#include "base/random.h"
#include "interpret/runner.h"

enum { FEWEST_POINTS = 16, MOST_POINTS = 16384, EDGE_WIDTH = 32 };

/* The extent that the range's pins lie in, or -1 if it cannot be pinned. */
static int64_t pin_extent(const runner *r, const span *range)
{
    int64_t extent = -1;
    for (int k = 0; k < r->statement->stores.count; k++) {
        const target *to = &r->targets[k];
        if (!to->array)
            continue;
        int axis = target_axis(to, range);
        if (axis < 0)
            return -1;
        for (const target *other = r->targets; other < to; other++)
            if (other->array == to->array && target_axis(other, range) != axis)
                return -1;
        extent = to->array->extents[axis] > extent ? to->array->extents[axis] : extent;
    }
    return extent;
}

/* The first points are corners. After that each subscript has a fair chance to be at or near an edge, where tiles are
 * partial. */
static int64_t choose_pin(uint64_t *seed, int64_t extent, int attempt, int pinned_before, int pinned_count)
{
    int corner_bits = pinned_count < 3 ? pinned_count : 3;
    if (attempt < 1 << corner_bits)
        return attempt >> pinned_before % corner_bits & 1 ? extent - 1 : 0;
    int64_t near = random_below(seed, extent < EDGE_WIDTH ? extent : EDGE_WIDTH);
    switch (random_below(seed, 12)) {
    case 0: return 0;
    case 1: return extent - 1;
    case 2: return near;
    case 3: return extent - 1 - near;
    default: return random_below(seed, extent);
    }
}

typedef struct sampler {
    runner *r;
    sample *taken;
    int64_t *extents;
    int pinned_count, attempts;
    key_table seen;
    uint64_t seed;
} sampler;

static void visit_new_point(sampler *s)
{
    arena *pool = s->seen.pool;
    int64_t *pins = arena_array(pool, int64_t, s->seen.key_length);
    void **kept;
    do {
        for (int k = 0, pinned = 0; k < s->seen.key_length; k++)
            pins[k] =
                s->extents[k] < 0 ? -1 : choose_pin(&s->seed, s->extents[k], s->attempts, pinned++, s->pinned_count);
        s->attempts++;
    } while (*(kept = key_table_find(&s->seen, pins)));
    *kept = pins;
    list_push(pool, &s->taken->points, pins);
    s->r->pins = pins;
    runner_visit(s->r);
    s->r->pins = NULL;
}

/* Returns false as soon as it seems that the whole can be afforded. The cost of a point is measured anew as the sample
 * doubles, since the first ones pay for the scans and `let`s that the rest share. */
static bool take_sample(sampler *s, double all_points, int64_t budget)
{
    const machine *host = s->r->code->host;
    int64_t start = host->steps;
    for (int goal = FEWEST_POINTS; goal <= MOST_POINTS; goal *= 2) {
        if (goal > all_points)
            return false;
        int64_t steps_before = host->steps;
        int points_before = s->taken->points.count;
        while (s->taken->points.count < goal) {
            if (points_before && host->steps - start > budget)
                return true;
            visit_new_point(s);
        }
        if ((double)(host->steps - steps_before) / (goal - points_before) * all_points <= (double)budget)
            return false;
    }
    return true;
}

const sample *runner_sample(runner *r, int64_t budget, uint64_t seed)
{
    arena *pool = r->code->host->pool;
    int count = r->statement->ranges.count;
    sampler s = {r, arena_new(pool, sample), arena_array(pool, int64_t, count), .seen = {pool, .key_length = count},
                 .seed = seed};
    s.taken->of = r;
    double all_points = 1;
    for (int k = 0; k < count; k++) {
        s.extents[k] = pin_extent(r, &r->spans[k]);
        s.pinned_count += s.extents[k] >= 0;
        all_points *= s.extents[k] < 0 ? 1 : (double)s.extents[k];
    }
    runner_start(r, true);
    if (take_sample(&s, all_points, budget))
        return s.taken;

    list_each (read, r->code->reads)
        (*read)->strays = 0;
    for (int k = 0; k < r->statement->stores.count; k++)
        r->targets[k].strays = 0;
    runner_start(r, true);
    runner_visit(r);
    return NULL;
}
